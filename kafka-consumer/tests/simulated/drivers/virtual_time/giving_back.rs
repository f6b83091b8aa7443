use std::time::Duration;

use kafka_consumer::driver::BatchLimit;
use kafka_consumer::tracker::{Acked, Scope, Target};

use super::rig::*;

#[test]
fn a_record_comes_again_after_its_delay_while_its_partition_goes_on() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(CONFIG);
        let mut records = consumer.take(4).await;
        let (mut record, mut start) = (records.pop().unwrap(), rig.now());
        assert!(consumer.give_back(&record, secs(30)));
        records.extend(consumer.take(6).await);
        assert_eq!((offsets(&records[3..]), rig.now()), (list(4..10), start));
        consumer.ack_all(&records);

        for attempt in 1..=3 {
            let again = consumer.owned().await;
            assert_eq!((again.offset(), again.attempt()), (3, attempt));
            assert_eq!((rig.now() - start, rig.committed(0)), (secs(30), Some(3)));
            assert_eq!(consumer.ack(record.receipt()), Acked::Stale);
            (record, start) = (again, rig.now());
            assert!(attempt == 3 || consumer.give_back(&record, secs(30)));
        }
        consumer.ack_all([&record]);
        assert_eq!(rig.committed_soon(0).await, Some(10));
    });
}

#[test]
fn records_come_again_in_the_order_of_their_times() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 3));
        let mut consumer = rig.subscribed(CONFIG);
        let (records, start) = (consumer.take(6).await, rig.now());
        let delays = [5, 0, 3, 1, 4, 2].map(secs);
        for (record, delay) in records.iter().zip(delays) {
            assert!(consumer.give_back(record, delay));
        }
        for at in [1, 3, 5, 2, 4, 0] {
            let again = consumer.owned().await;
            assert_eq!(again.partition(), records[at].partition());
            assert_eq!((again.offset(), rig.now() - start), (records[at].offset(), delays[at]));
        }
    });
}

#[test]
fn only_an_unfinished_record_can_be_given_back() {
    on_both_drivers(async |rig| {
        rig.append(0, 2);
        let mut consumer = rig.subscribed(CONFIG);
        let records = consumer.take(2).await;
        consumer.ack_all([&records[0]]);
        assert!(!consumer.give_back(&records[0], SECOND));
        assert!(consumer.give_back(&records[1], SECOND));
        assert!(!consumer.give_back(&records[1], SECOND));
        assert!(!consumer.is_unfinished(records[1].receipt()));
        assert_eq!(offsets(&consumer.during(&rig, secs(20)).await), [1]);
    });
}

#[test]
fn giving_back_from_elsewhere_wakes_the_reader() {
    on_both_drivers(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(CONFIG);
        let (record, handle, start) = (consumer.owned().await, consumer.clone(), rig.now());
        let delay = Duration::from_millis(1234);
        rig.after(delay, move |_| _ = handle.give_back(&record, Duration::ZERO));
        assert_eq!((consumer.owned().await.attempt(), rig.now() - start), (1, delay));
    });
}

#[test]
fn a_record_that_comes_again_borrowed_is_acked_by_the_next_call() {
    on_both_drivers(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(CONFIG);
        let record = consumer.owned().await;
        consumer.give_back(&record, SECOND);
        assert_eq!(consumer.recv().await.unwrap().attempt(), 1);
        assert_eq!(rig.committed_soon(0).await.unwrap_or(0), 0);
        assert_eq!(consumer.during(&rig, secs(6)).await.len(), 0);
        assert_eq!(rig.committed(0), Some(1));
    });
}

#[test]
fn acks_of_many_records_pass_over_one_that_was_given_back() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let (mut consumer, limit) = (rig.subscribed(CONFIG), BatchLimit::new(10, secs(20)));
        let batch = consumer.batch(limit).await;
        let records = Vec::from_iter(batch.clone());
        consumer.give_back(&records[4], secs(10));
        consumer.ack_batch(&batch);
        consumer.ack_through(records[9].receipt());
        rig.append(0, 2);
        let next = consumer.batch(limit).await;
        let seen = Vec::from_iter(next.iter().map(|it| (it.offset(), it.attempt())));
        assert_eq!(seen, [(4, 1), (10, 0), (11, 0)]);
        consumer.ack_batch(&batch);
        assert_eq!(rig.committed_soon(0).await, Some(4));
        consumer.ack_batch(&next);
        assert_eq!(rig.committed_soon(0).await, Some(12));
    });
}

#[test]
fn records_that_were_given_back_fill_a_batch() {
    for limit in [BatchLimit::new(5, secs(60)), BatchLimit::new(5, secs(60)).with_bytes(1 << 20)] {
        on_both_drivers(async |rig| {
            rig.append(0, 5);
            let mut consumer = rig.subscribed(CONFIG);
            let start = rig.now();
            for record in consumer.batch(limit).await {
                consumer.give_back(&record, secs(6 - record.offset() as u64));
            }
            assert_eq!(consumer.batch(limit).await.len(), 5);
            assert_eq!(rig.now() - start, secs(6));
        });
    }
}

#[test]
fn a_pause_holds_a_record_back_and_a_seek_drops_it() {
    on_both_drivers(async |rig| {
        rig.append(0, 3);
        let mut consumer = rig.subscribed(CONFIG);
        let records = consumer.take(3).await;
        consumer.give_back(&records[0], SECOND);
        consumer.give_back(&records[1], secs(30));
        consumer.pause(Scope::All).unwrap();
        assert_eq!(consumer.during(&rig, secs(10)).await.len(), 0);
        consumer.resume(Scope::All).unwrap();
        assert_eq!(offsets(&consumer.during(&rig, SECOND).await), [0]);
        consumer.seek("t", 0, Target::offset(2)).unwrap();
        assert_eq!(offsets(&consumer.during(&rig, secs(60)).await), [2]);
    });
}

#[test]
fn the_next_owner_starts_with_a_record_that_was_given_back() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 5));
        let mut consumer = rig.subscribed(CONFIG);
        for record in consumer.take(10).await {
            match record.offset() {
                3 => assert!(consumer.give_back(&record, secs(100))),
                _ => consumer.ack_all([&record]),
            }
        }
        let other = rig.add_member();
        let gone = consumer.until(revoked).await[0];
        assert_eq!(consumer.during(&rig, secs(20)).await.len(), 0);
        assert_eq!(other.take(), [(gone, 3), (gone, 4)]);
        let again = consumer.during(&rig, secs(200)).await;
        let again = Vec::from_iter(again.iter().map(|it| (it.partition(), it.offset())));
        assert_eq!(again, [(1 - gone, 3)]);
    });
}

#[test]
fn giving_back_during_a_hand_over_lets_it_end() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 1));
        let mut consumer = rig.subscribed(CONFIG);
        let (records, other) = (consumer.take(2).await, rig.add_member());
        let gone = consumer.until(revoked).await[0];
        let record = records.iter().find(|it| it.partition() == gone).unwrap();
        assert!(consumer.give_back(record, Duration::ZERO));
        assert_eq!(consumer.during(&rig, secs(10)).await.len(), 0);
        assert_eq!(other.take(), [(gone, 0)]);
    });
}

#[test]
fn a_delay_beyond_the_progress_deadline_costs_no_partition() {
    on_both_drivers(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(CONFIG);
        let record = consumer.owned().await;
        consumer.give_back(&record, secs(700));
        let again = consumer.owned().await;
        assert_eq!((again.attempt(), again.generation()), (1, record.generation()));
    });
}
