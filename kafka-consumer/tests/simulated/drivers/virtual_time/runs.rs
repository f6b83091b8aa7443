//! A reader takes most records without the lock. What happens meanwhile must still hold at once.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{Acked, Scope, Target};

use super::rig::*;

/// How the records are taken.
#[derive(Debug, Clone, Copy)]
enum Form {
    Borrowed,
    Owned,
}

/// Runs a story in which three records of a batch of 100 are out, and the first two are finished.
fn in_a_run(story: impl AsyncFn(&Rig, Consumer, kafka_sim::Process, Form)) {
    for form in [Form::Borrowed, Form::Owned] {
        on_both_drivers(async |rig| {
            println!("{form:?}");
            rig.append(0, 100);
            let (mut consumer, process) = rig.with_process(CONFIG);
            match form {
                Form::Borrowed => {
                    for _ in 0..3 {
                        consumer.recv().await.unwrap();
                    }
                }
                Form::Owned => {
                    let records = consumer.take(3).await;
                    consumer.ack_all(&records[..2]);
                }
            }
            story(&rig, consumer, process, form).await;
        });
    }
}

async fn next(consumer: &mut Consumer, form: Form) -> i64 {
    match form {
        Form::Borrowed => consumer.recv().await.unwrap().offset(),
        Form::Owned => consumer.owned().await.offset(),
    }
}

#[test]
fn a_pause_holds_from_the_next_record() {
    in_a_run(async |rig, mut consumer, _, form| {
        consumer.pause(Scope::Partition("t", 0)).unwrap();
        let (start, handle) = (rig.now(), consumer.clone());
        rig.after(secs(20), move |_| handle.resume(Scope::All).unwrap());
        assert_eq!((next(&mut consumer, form).await, rig.now() - start), (3, secs(20)));
    });
}

#[test]
fn a_seek_holds_from_the_next_record() {
    in_a_run(async |_, mut consumer, _, form| {
        for offset in [50, 1, 2, 99] {
            consumer.seek("t", 0, Target::offset(offset)).unwrap();
            assert_eq!(next(&mut consumer, form).await, offset);
        }
    });
}

#[test]
fn a_commit_covers_only_what_is_finished() {
    in_a_run(async |rig, mut consumer, _, form| {
        consumer.start_commit();
        assert_eq!(rig.committed(0), Some(2));
        assert_eq!(next(&mut consumer, form).await, 3);
    });
}

#[test]
fn a_close_holds_from_the_next_record() {
    in_a_run(async |rig, mut consumer, _, _| {
        consumer.start_close(CloseMode::Default, SECOND);
        assert_eq!(rig.committed(0), Some(2));
        assert!(consumer.recv().await.unwrap_err().is_closed());
    });
}

#[test]
fn a_revocation_comes_before_the_next_record() {
    in_a_run(async |_, mut consumer, _, _| {
        consumer.unsubscribe();
        assert_eq!(consumer.until(revoked).await, [0, 1]);
    });
}

#[test]
fn a_rebalance_that_starts_during_a_handler_repeats_and_skips_nothing() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 100));
        let mut consumer = rig.subscribed(CONFIG);
        consumer.until(assigned).await;
        let (other, mut seen) = (rig.add_member(), Vec::new());
        while seen.len() < 200 {
            if let Some(kafka_consumer::driver::Event::Record(it)) = consumer.poll(SECOND).await {
                seen.push((it.partition(), it.offset()));
                rig.sleep(Duration::from_millis(100)).await;
            }
            seen.extend(other.take());
        }
        seen.sort();
        assert_eq!(seen, Vec::from_iter((0..200).map(|at| (at / 100, i64::from(at % 100)))));
        assert_eq!(consumer.partitions().len(), 1);
    });
}

#[test]
fn after_a_freeze_the_loss_comes_before_the_next_record() {
    in_a_run(async |rig, mut consumer, process, _| {
        // The application wakes before the network does.
        process.freeze(secs(61));
        let other = rig.add_member();
        rig.sleep(secs(60)).await;
        assert_eq!(other.take().len(), 100);
        consumer.until(lost).await;
    });
}

#[test]
fn after_a_freeze_no_owned_record_of_a_lost_partition_comes() {
    on_both_drivers(async |rig| {
        rig.append(0, 100);
        let (mut consumer, process) = rig.with_process(CONFIG);
        let old = consumer.take(3).await;
        process.freeze(secs(61));
        rig.sleep(secs(60)).await;
        let new = consumer.owned().await;
        assert!(new.offset() == 0 && new.generation() > old[2].generation(), "{new:?}");
        assert_ne!(consumer.ack(old[2].receipt()), Acked::Late);
    });
}

#[test]
fn a_short_freeze_changes_nothing() {
    in_a_run(async |rig, mut consumer, process, form| {
        process.freeze(secs(3));
        rig.sleep(secs(2)).await;
        for offset in 3..100 {
            assert_eq!(next(&mut consumer, form).await, offset);
        }
    });
}
