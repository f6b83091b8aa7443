use kafka_consumer::driver::{BatchLimit, OwnedRecord};
use kafka_consumer::tracker::{Scope, Target};
use kafka_wire::records::Compression;
use tokio::time::timeout;

use super::rig::*;

/// Each partition has ten records, and none is delivered yet.
async fn joined(rig: &Rig) -> (Consumer, kafka_sim::Process) {
    (0..2).for_each(|partition| rig.append_as(Compression::Lz4, partition, 10));
    let (mut consumer, process) = rig.with_process(CONFIG);
    consumer.join().await;
    (consumer, process)
}

/// The offsets that a reader has seen since the last call, with -1 for its end.
fn seen(reader: &Seen<Option<OwnedRecord>>) -> Vec<i64> {
    reader.take().iter().map(|it| it.as_ref().map_or(-1, OwnedRecord::offset)).collect()
}

#[test]
fn a_split_partition_goes_to_its_reader_and_the_others_to_the_consumer() {
    on_both_drivers(async |rig| {
        let (mut consumer, _) = joined(&rig).await;
        let reader = consumer.split(1).read_apart(&rig);
        rig.after(SECOND, |rig| (0..2).for_each(|partition| rig.append(partition, 5)));
        let own = Vec::from_iter(consumer.batch(BatchLimit::new(100, secs(5))).await);
        let theirs = Vec::from_iter(reader.take().into_iter().flatten());
        for (partition, records) in [(0, &own), (1, &theirs)] {
            assert!(records.iter().all(|it| it.partition() == partition));
            assert_eq!(offsets(records), list(0..15));
        }
        consumer.ack_all(&theirs[..12]);
        assert_eq!(rig.committed_soon(1).await, Some(12));
    });
}

#[test]
fn readers_that_take_turns_each_get_their_own_records() {
    on_both_drivers(async |rig| {
        let (consumer, _) = joined(&rig).await;
        (0..4).for_each(|index| rig.append(index % 2, 10));
        let mut splits = [consumer.split(0), consumer.split(1)];
        for offset in 0..30 {
            for (partition, split) in (0..).zip(&mut splits) {
                let record = split.next().await.unwrap();
                assert_eq!((record.partition(), record.offset()), (partition, offset));
            }
        }
    });
}

#[test]
fn a_reader_that_is_stuck_holds_no_other_partition_up() {
    on_both_drivers(async |rig| {
        (0..200).for_each(|index| rig.append(index % 2, 10));
        let mut consumer = rig.subscribed(CONFIG.with_max_buffered_bytes(20_000));
        consumer.join().await;
        let (mut stuck, mut other) = (consumer.split(0), consumer.split(1));
        stuck.next().await.unwrap();
        for offset in 0..1000 {
            assert_eq!(other.next().await.unwrap().offset(), offset);
        }
        for offset in 1..1000 {
            assert_eq!(stuck.next().await.unwrap().offset(), offset);
        }
    });
}

#[test]
fn readers_take_turns_if_the_buffers_hold_only_one_batch() {
    on_both_drivers(async |rig| {
        (0..20).for_each(|index| rig.append(index % 2, 10));
        let mut consumer = rig.subscribed(CONFIG.with_max_buffered_bytes(1));
        consumer.join().await;
        let readers = [0, 1].map(|partition| consumer.split(partition).read_apart(&rig));
        rig.sleep(secs(2)).await;
        assert_eq!(readers.each_ref().map(seen), [list(0..100), list(0..100)]);
        let fetches = rig.with(|cluster, _| cluster.request_count(kafka_wire::ApiKey::FETCH));
        assert!(fetches < 40, "{fetches}");
    });
}

#[test]
fn a_reader_that_was_stuck_goes_on_beside_an_idle_partition() {
    on_both_drivers(async |rig| {
        (0..3).for_each(|_| rig.append(0, 10));
        let mut consumer = rig.subscribed(CONFIG.with_max_buffered_bytes(1));
        consumer.join().await;
        let mut split = consumer.split(0);
        for offset in 0..30 {
            let start = rig.now();
            assert_eq!(split.next().await.unwrap().offset(), offset);
            assert!(rig.now() - start < secs(2));
            rig.sleep(secs(3)).await;
        }
    });
}

#[test]
fn it_ends_when_its_partition_is_revoked_and_the_hand_over_waits_for_its_acks() {
    on_both_drivers(async |rig| {
        let (mut consumer, _) = joined(&rig).await;
        let readers = [0, 1].map(|partition| consumer.split(partition).read_apart(&rig));
        let other = rig.add_member();
        let gone = consumer.until(revoked).await[0];
        (0..2).for_each(|partition| rig.append(partition, 1));
        consumer.during(&rig, secs(5)).await;
        let mut records = readers[gone as usize].take();
        assert!(records.pop().unwrap().is_none());
        assert_eq!(offsets(records.iter().flatten()), list(0..10));
        assert_eq!(other.take(), []);

        consumer.ack_all(records.iter().flatten());
        consumer.during(&rig, secs(10)).await;
        assert_eq!(other.take(), [(gone, 10)]);
        assert_eq!(seen(&readers[1 - gone as usize]), list(0..11));
    });
}

#[test]
fn it_ends_when_its_partition_is_lost_and_stays_ended_when_that_comes_back() {
    on_both_drivers(async |rig| {
        let (mut consumer, process) = joined(&rig).await;
        let (mut busy, waiting) = (consumer.split(0), consumer.split(1).read_apart(&rig));
        busy.next().await.unwrap();
        process.freeze(secs(61));
        rig.sleep(secs(60)).await;
        assert!(busy.next().await.is_none());
        consumer.until(lost).await;
        assert_eq!(consumer.during(&rig, secs(30)).await.len(), 20);
        assert!(busy.next().await.is_none());
        assert_eq!(seen(&waiting), [list(0..10), vec![-1]].concat());
    });
}

#[test]
fn it_ends_when_the_consumer_closes_or_is_killed() {
    for is_killed in [false, true] {
        on_both_drivers(async |rig| {
            let (consumer, process) = joined(&rig).await;
            let (mut busy, waiting) = (consumer.split(0), consumer.split(1).read_apart(&rig));
            rig.sleep(SECOND).await;
            busy.next().await.unwrap();
            if is_killed {
                process.kill()
            } else {
                consumer.close().await
            }
            assert!(busy.next().await.is_none());
            rig.sleep(SECOND).await;
            assert_eq!(seen(&waiting).last(), Some(&-1));
        });
    }
}

#[test]
fn once_it_is_dropped_the_partition_waits_for_another_and_says_so() {
    on_both_drivers(async |rig| {
        let (mut consumer, _) = joined(&rig).await;
        let (mut split, _other) = (consumer.split(0), consumer.split(1));
        for _ in 0..3 {
            consumer.ack_all([&split.next().await.unwrap()]);
        }
        drop(split);
        let error = consumer.recv().await.unwrap_err().to_string();
        assert!(error.starts_with("t-0: has waited 30 s for a reader; "), "{error}");
        assert_eq!(rig.committed(0), Some(3));
        assert_eq!(consumer.split(0).next().await.unwrap().offset(), 3);
    });
}

#[test]
fn a_second_split_ends_the_first_and_goes_on_from_there() {
    on_both_drivers(async |rig| {
        let (consumer, _) = joined(&rig).await;
        let (mut busy, waiting) = (consumer.split(0), consumer.split(1).read_apart(&rig));
        rig.sleep(SECOND).await;
        busy.next().await.unwrap();
        let (mut second, _other) = (consumer.split(0), consumer.split(1));
        assert!(busy.next().await.is_none());
        drop(busy);
        assert_eq!(second.next().await.unwrap().offset(), 1);
        rig.sleep(SECOND).await;
        assert_eq!(seen(&waiting).last(), Some(&-1));
    });
}

#[test]
fn a_record_that_was_given_back_waits_for_a_reader_too_and_says_so() {
    on_both_drivers(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(CONFIG);
        consumer.join().await;
        let record = consumer.split(0).next().await.unwrap();
        consumer.give_back(&record, SECOND);
        let error = consumer.recv().await.unwrap_err().to_string();
        assert!(error.starts_with("t-0: has waited 30 s for a reader; "), "{error}");
        assert_eq!(consumer.split(0).next().await.unwrap().attempt(), 1);
    });
}

#[test]
fn a_partition_can_be_split_in_the_middle_of_a_run() {
    on_both_drivers(async |rig| {
        let (mut consumer, _) = joined(&rig).await;
        let partition = consumer.recv().await.unwrap().partition();
        let mut split = consumer.split(partition);
        assert_eq!(split.next().await.unwrap().offset(), 1);
        // The split's reader has not acked the consumer's record in hand.
        assert_eq!(rig.committed_soon(partition).await.unwrap_or(0), 0);
        assert_eq!(consumer.recv().await.unwrap().partition(), 1 - partition);
        assert_eq!(rig.committed_soon(partition).await, Some(1));
    });
}

#[test]
fn it_lasts_through_a_pause_a_seek_and_a_record_that_is_given_back() {
    on_both_drivers(async |rig| {
        let (consumer, _) = joined(&rig).await;
        let (mut split, handle) = (consumer.split(0), consumer.clone());
        split.next().await.unwrap();
        let start = rig.now();
        consumer.pause(Scope::All).unwrap();
        rig.after(secs(3), move |_| handle.resume(Scope::All).unwrap());
        assert_eq!((split.next().await.unwrap().offset(), rig.now() - start), (1, secs(3)));

        consumer.seek("t", 0, Target::offset(9)).unwrap();
        let (last, start) = (split.next().await.unwrap(), rig.now());
        consumer.give_back(&last, secs(7));
        let again = split.next().await.unwrap();
        assert_eq!((again.offset(), again.attempt(), rig.now() - start), (9, 1, secs(7)));
    });
}

#[test]
fn a_wait_that_is_cancelled_has_taken_no_record() {
    on_tokio(async |rig| {
        let (consumer, _) = joined(&rig).await;
        let mut split = consumer.split(0);
        for offset in 0..20 {
            if offset >= 10 {
                assert!(timeout(SECOND, split.next()).await.is_err());
                rig.append(0, 1);
            }
            assert_eq!(split.next().await.unwrap().offset(), offset);
        }
    });
}
