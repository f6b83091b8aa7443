use std::time::Duration;

use kafka_consumer::driver::{Batch, BatchLimit, Event};
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{Scope, Target};
use kafka_wire::records::Compression;
use tokio::time::timeout;

use super::rig::*;

const CODECS: [Compression; 2] = [Compression::None, Compression::Lz4];

fn offsets(batch: &Batch) -> Vec<i64> {
    batch.iter().map(|it| it.offset()).collect()
}

async fn joined(rig: &Rig) -> Consumer {
    let mut consumer = rig.subscribed(CONFIG);
    consumer.until(assigned).await;
    consumer
}

#[test]
fn a_full_batch_comes_at_once_and_the_rest_when_the_time_is_up() {
    on_both_drivers(async |rig| {
        (0..5).for_each(|index| rig.append_as(CODECS[index % 2], 0, 20));
        let (mut consumer, limit) = (joined(&rig).await, BatchLimit::new(30, secs(7)));
        let start = rig.now();
        for first in [0, 30, 60] {
            assert_eq!(offsets(&consumer.batch(limit).await), list(first..first + 30));
        }
        assert_eq!(rig.now(), start);
        assert_eq!(offsets(&consumer.batch(limit).await), list(90..100));
        assert_eq!(rig.now(), start + secs(7));
        assert!(consumer.batch(limit).await.is_empty());
        assert_eq!(rig.now(), start + secs(14));
    });
}

#[test]
fn a_batch_comes_with_the_record_that_fills_it() {
    on_both_drivers(async |rig| {
        let mut consumer = joined(&rig).await;
        let start = rig.now();
        for second in 1..=20 {
            rig.after(secs(second), move |rig| rig.append(second as i32 % 2, 1));
        }
        assert_eq!(consumer.batch(BatchLimit::new(12, secs(60))).await.len(), 12);
        // A fetch that waits for one partition may keep the other's from being sent.
        assert!((secs(12)..secs(13)).contains(&(rig.now() - start)), "{:?}", rig.now());
    });
}

#[test]
fn a_batch_stays_within_its_bytes() {
    for codec in CODECS {
        on_both_drivers(async |rig| {
            (0..5).for_each(|_| rig.append_as(codec, 0, 7));
            let mut consumer = joined(&rig).await;
            let limit = BatchLimit::new(1000, secs(5)).with_bytes(10 * VALUE + 50);
            for range in [0..10, 10..20, 20..30, 30..35] {
                assert_eq!(offsets(&consumer.batch(limit).await), list(range));
            }
            assert!(rig.now() <= secs(6), "records that had waited once waited again");
        });
    }
}

#[test]
fn a_record_above_the_limit_comes_alone() {
    for limit in [BatchLimit::new(0, secs(5))]
        .into_iter()
        .chain([0, 1, VALUE].map(|bytes| BatchLimit::new(10, secs(5)).with_bytes(bytes)))
    {
        on_both_drivers(async |rig| {
            rig.append(0, 3);
            let mut consumer = joined(&rig).await;
            for offset in 0..3 {
                assert_eq!(offsets(&consumer.batch(limit).await), [offset]);
            }
            assert!(consumer.batch(limit).await.is_empty());
        });
    }
}

#[test]
fn a_batch_may_have_no_time_or_no_end_of_it() {
    on_both_drivers(async |rig| {
        let mut consumer = joined(&rig).await;
        rig.after(secs(400), |rig| rig.append(0, 5));
        assert_eq!(consumer.batch(BatchLimit::new(3, Duration::MAX)).await.len(), 3);
        let at_once = BatchLimit::new(3, Duration::ZERO);
        assert_eq!(offsets(&consumer.batch(at_once).await), [3, 4]);
        assert!(consumer.batch(at_once).await.is_empty());
    });
}

#[test]
fn not_even_an_empty_record_joins_one_above_the_limit() {
    on_both_drivers(async |rig| {
        rig.with(|cluster, now| cluster.append(now, "t", 0, ["too large", ""])).unwrap();
        let (mut consumer, limit) =
            (joined(&rig).await, BatchLimit::new(10, secs(5)).with_bytes(3));
        for offset in 0..2 {
            let batch = loop {
                if let Event::Batch(batch) = consumer.poll_batch(limit).await {
                    break batch;
                }
            };
            assert_eq!(offsets(&batch), [offset]);
        }
    });
}

#[test]
fn a_batch_does_not_wait_for_more_than_the_buffers_hold() {
    on_both_drivers(async |rig| {
        (0..100).for_each(|_| rig.append(0, 10));
        let mut consumer = rig.subscribed(CONFIG.with_max_buffered_bytes(10_000));
        let mut seen = Vec::new();
        while seen.len() < 800 {
            seen.extend(offsets(&consumer.batch(BatchLimit::new(5000, secs(60))).await));
        }
        assert_eq!(seen, list(0..seen.len() as i64));
        assert!(rig.now() < secs(60), "{:?}", rig.now());
    });
}

#[test]
fn a_batch_gathers_over_many_fetches() {
    on_both_drivers(async |rig| {
        (0..50).for_each(|_| rig.append(0, 10));
        let mut consumer = rig.subscribed(CONFIG.with_partition_fetch_bytes(1000));
        assert_eq!(consumer.batch(BatchLimit::new(400, secs(60))).await.len(), 400);
        assert!(rig.now() < secs(60), "{:?}", rig.now());
    });
}

#[test]
fn one_call_acks_a_batch_and_nothing_else() {
    on_both_drivers(async |rig| {
        (0..4).for_each(|index| rig.append_as(CODECS[index / 2], index as i32 % 2, 10));
        let (mut consumer, limit) = (joined(&rig).await, BatchLimit::new(40, secs(1)));
        let first = consumer.batch(limit).await;
        (0..2).for_each(|partition| rig.append(partition, 5));
        let second = consumer.batch(limit).await;
        assert_eq!((first.len(), second.len()), (40, 10));
        consumer.ack_batch(&second);
        assert_eq!(rig.committed_soon(0).await.unwrap_or(0), 0);
        assert!(first.iter().all(|it| consumer.is_unfinished(it.receipt())));
        consumer.ack_batch(&first);
        assert_eq!((rig.committed_soon(0).await, rig.committed(1)), (Some(25), Some(25)));
    });
}

#[test]
fn the_records_of_a_batch_can_be_acked_one_by_one() {
    on_both_drivers(async |rig| {
        CODECS.into_iter().for_each(|codec| rig.append_as(codec, 0, 5));
        let mut consumer = joined(&rig).await;
        let batch = consumer.batch(BatchLimit::new(10, SECOND)).await;
        batch.iter().take(3).for_each(|record| _ = record.ack());
        assert_eq!(rig.committed_soon(0).await, Some(3));
        consumer.ack_all(&Vec::from_iter(batch)[3..8]);
        assert_eq!(rig.committed_soon(0).await, Some(8));
    });
}

#[test]
fn asking_for_a_batch_acks_the_borrowed_record_before_it() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = joined(&rig).await;
        consumer.recv().await.unwrap();
        assert_eq!(offsets(&consumer.batch(BatchLimit::new(4, SECOND)).await), list(1..5));
        assert_eq!(consumer.recv().await.unwrap().offset(), 5);
        assert_eq!(rig.committed_soon(0).await, Some(1));
    });
}

#[test]
fn a_seek_or_a_pause_takes_back_what_was_gathered() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 10));
        let mut consumer = joined(&rig).await;
        let handle = consumer.clone();
        rig.after(secs(2), move |_| {
            handle.seek("t", 0, Target::offset(7)).unwrap();
            handle.pause(Scope::Partition("t", 1)).unwrap();
        });
        let limit = BatchLimit::new(100, secs(5));
        assert_eq!(offsets(&consumer.batch(limit).await), [7, 8, 9]);
        consumer.resume(Scope::All).unwrap();
        assert_eq!(offsets(&consumer.batch(limit).await), list(0..10));
    });
}

#[test]
fn a_rebalance_does_not_wait_for_a_batch_that_is_being_gathered() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 10));
        let (mut consumer, limit) = (joined(&rig).await, BatchLimit::new(100, secs(100)));
        let (start, other) = (rig.now(), rig.add_member());
        let mut was_revoked = false;
        let batch = loop {
            match consumer.poll_batch(limit).await {
                Event::Batch(batch) => break batch,
                event => was_revoked |= revoked(event).is_some(),
            }
        };
        assert!(was_revoked);
        assert_eq!(rig.now(), start + secs(100), "events must not put the batch off");
        assert_eq!(offsets(&batch), list(0..10));
        let theirs = 1 - batch.iter().next().unwrap().partition();
        assert_eq!(other.take(), Vec::from_iter((0..10).map(|offset| (theirs, offset))));
    });
}

#[test]
fn a_hand_over_waits_for_the_ack_of_a_batch() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 10));
        let mut consumer = joined(&rig).await;
        let batch = consumer.batch(BatchLimit::new(20, SECOND)).await;
        let (other, handle) = (rig.add_member(), consumer.clone());
        rig.after(secs(20), move |_| handle.ack_batch(&batch));
        assert!(consumer.batch(BatchLimit::new(20, secs(40))).await.is_empty());
        assert_eq!(consumer.partitions().len(), 1);
        assert_eq!((rig.committed(0), rig.committed(1)), (Some(10), Some(10)));
        assert_eq!(other.take(), []);
    });
}

#[test]
fn a_close_ends_the_wait_for_a_batch() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = joined(&rig).await;
        let handle = consumer.clone();
        rig.after(SECOND, move |_| handle.start_close(CloseMode::Default, secs(5)));
        loop {
            match consumer.poll_batch(BatchLimit::new(100, secs(100))).await {
                Event::Closed => break,
                event => assert!(!matches!(event, Event::Batch(_))),
            }
        }
        assert!(rig.now() < secs(10));
        assert_eq!(rig.committed(0).unwrap_or(0), 0);
    });
}

#[test]
fn a_wait_that_is_cancelled_loses_no_record_and_no_time() {
    on_tokio(async |rig| {
        let (mut consumer, limit) = (joined(&rig).await, BatchLimit::new(100, secs(10)));
        let start = rig.now();
        let batch = loop {
            rig.append(0, 1);
            if let Ok(batch) = timeout(secs(3), consumer.batch(limit)).await {
                break batch;
            }
        };
        assert_eq!((offsets(&batch), rig.now() - start), (list(0..4), secs(10)));

        rig.append(0, 2);
        assert!(timeout(SECOND, consumer.batch(limit)).await.is_err());
        assert_eq!(consumer.owned().await.offset(), 4);
    });
}
