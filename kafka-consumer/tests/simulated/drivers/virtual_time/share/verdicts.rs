//! Only finished work is accepted.

use kafka_consumer::driver::BatchLimit;
use kafka_consumer::tracker::Acked;
use kafka_wire::records::{BatchBuilder, Compression, NewRecord};

use super::*;

#[test]
fn s01_a_close_or_a_drop_accepts_only_what_was_finished() {
    for is_dropped in [false, true] {
        in_share_group(async |rig| {
            rig.append(0, 10);
            let mut consumer = rig.subscribed(WHOLE);
            for offset in 0..5 {
                assert_eq!(consumer.recv().await.unwrap().offset(), offset);
            }
            if is_dropped {
                drop(consumer)
            } else {
                consumer.close().await
            }
            let again = rig.subscribed(SHARE).told(&rig, SECOND).await.records;
            assert_eq!(deliveries(&again), each(4..10, 2));
        });
    }
}

#[test]
fn s02_all_that_is_acquired_beyond_the_limit_is_delivered() {
    in_share_group(async |rig| {
        rig.append_as(Compression::Lz4, 0, 1000);
        let mut consumer = rig.subscribed(WHOLE);
        let first = consumer.take(1).await;
        assert_eq!(rig.locked(0).len(), 1000);
        let rest = consumer.take(999).await;
        assert_eq!(deliveries(first.iter().chain(&rest)), each(0..1000, 1));
    });
}

#[test]
fn s03_a_released_record_comes_again_alone_and_a_rejected_one_never() {
    in_share_group(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(SHARE);
        let records = consumer.take(10).await;
        assert_eq!(consumer.release(records[3].receipt()).unwrap(), Acked::Processed);
        assert_eq!(consumer.reject(records[4].receipt()).unwrap(), Acked::Processed);
        consumer.ack_all(records[..3].iter().chain(&records[5..]));
        let again = consumer.told(&rig, 2 * LOCK).await.records;
        assert_eq!(deliveries(&again), [(3, 2)]);
        assert_eq!(consumer.ack(records[3].receipt()), Acked::Stale, "it is of the first delivery");
        assert_eq!(rig.start(0), 3);
        consumer.ack_all(&again);
        consumer.commit().await.unwrap();
        assert_eq!(rig.start(0), 10);
    });
}

#[test]
fn s04_offsets_without_records_are_acknowledged_as_gaps() {
    in_share_group(async |rig| {
        let mut buffer = [0; 200];
        let mut builder = BatchBuilder::new(&mut buffer).unwrap();
        builder.push(NewRecord::new(0).with_offset(3)).unwrap();
        let compacted = builder.finish();
        rig.with(|cluster, now| cluster.append_batch(now, "t", 0, compacted.bytes())).unwrap();
        let told = rig.subscribed(SHARE).told(&rig, secs(2)).await;
        assert_eq!(offsets(&told.records), [3]);
        assert_eq!(told.acks, [0, 1, 2].map(|it| (it, AckType::Gap, Outcome::Confirmed)));
    });
}

#[test]
fn in_order_a_released_record_is_not_accepted_by_the_next_call() {
    in_share_group(async |rig| {
        rig.append(0, 3);
        let (mut consumer, mut counts) = (rig.subscribed(WHOLE), Vec::new());
        while let Some(event) = consumer.poll(2 * LOCK).await {
            if let Event::Record(record) = event
                && record.offset() == 1
            {
                counts.push(record.delivery_count());
                record.release().unwrap();
            }
        }
        assert_eq!(
            (counts, rig.start(0)),
            (vec![1, 2, 3, 4, 5], 3),
            "it stops at the delivery limit"
        );
    });
}

#[test]
fn a_record_that_is_given_back_keeps_its_lock_for_the_delay() {
    in_share_group(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(SHARE);
        let record = consumer.owned().await;
        assert!(consumer.give_back(&record, 2 * LOCK));
        assert!(consumer.told(&rig, 2 * LOCK - SECOND).await.records.is_empty());
        assert_eq!(deliveries(&consumer.told(&rig, secs(2)).await.records), [(0, 2)]);
    });
}

#[test]
fn a_batch_is_gathered_from_several_fetches_and_acked_whole() {
    in_share_group(async |rig| {
        rig.append(0, 2000);
        let (mut consumer, limit) = (rig.subscribed(SHARE), BatchLimit::new(1200, secs(60)));
        let (before, batch) = (rig.now(), consumer.batch(limit).await);
        assert!(batch.len() == 1200 && rig.now() < before + SECOND);
        consumer.close().await;
        // Those that come again are acked as a batch too.
        let mut consumer = rig.subscribed(SHARE);
        let batch = consumer.batch(BatchLimit::new(3000, secs(20))).await;
        assert_eq!(batch.iter().filter(|it| it.delivery_count() == 2).count(), 1200);
        consumer.ack_batch(&batch);
        consumer.commit().await.unwrap();
        assert_eq!((batch.len(), rig.start(0)), (2000, 2000));
    });
}

#[test]
fn a_drain_waits_for_the_records_that_are_out_and_releases_the_others() {
    in_share_group(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(WHOLE);
        let (out, handle) = (consumer.take(2).await, (*consumer).clone());
        rig.after(secs(40), move |_| _ = handle.ack_through(out[1].receipt()));
        rig.after(SECOND, |rig| assert_eq!(rig.locked(0), [0, 1]));
        consumer.drain_and_close(secs(100)).await.unwrap();
        assert!(rig.now() < secs(45));
        assert_eq!((rig.start(0), rig.locked(0)), (2, vec![]));
    });
}

#[test]
fn a_batch_keeps_its_deadline_and_asks_for_nothing_once_it_is_over() {
    in_share_group(async |rig| {
        rig.append(0, 1);
        let (mut consumer, time) = (rig.subscribed(SHARE), Duration::from_millis(50));
        assert_eq!(consumer.batch(BatchLimit::new(10, secs(10))).await.len(), 1);
        for _ in 0..10 {
            let start = rig.now();
            assert!(consumer.batch(BatchLimit::new(10, time)).await.is_empty());
            assert!(rig.now() - start < 2 * time);
        }
        rig.sleep(SECOND).await;
        rig.append(0, 5);
        rig.sleep(SECOND).await;
        assert_eq!(rig.locked(0), [0]);
    });
}

#[test]
fn a_drain_fails_if_a_lock_is_lost_during_it() {
    in_share_group(async |rig| {
        rig.append(0, 1);
        let mut consumer = rig.subscribed(SHARE);
        let _out = consumer.owned().await;
        rig.after(SECOND, |rig| rig.with(|cluster, _| cluster.forget_share_sessions()));
        let error = consumer.drain_and_close(secs(100)).await.unwrap_err();
        assert!(error.to_string().contains("the share session ended"), "{error}");
    });
}
