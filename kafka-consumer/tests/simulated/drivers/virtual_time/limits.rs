use kafka_consumer::Config;
use kafka_consumer::driver::{BatchLimit, OwnedRecord};
use kafka_consumer::tracker::Target;
use kafka_wire::records::Compression;

use super::rig::*;

const fn in_flight(records: u32) -> Config<'static> {
    CONFIG.with_offsets(OFFSETS.with_max_in_flight_records(records))
}

/// Each fetch brings one batch.
const fn in_bytes(bytes: u32) -> Config<'static> {
    CONFIG.with_partition_fetch_bytes(1).with_offsets(OFFSETS.with_max_in_flight_bytes(bytes))
}

#[test]
fn the_limit_in_records_holds_over_all_partitions() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 20));
        let mut consumer = rig.subscribed(in_flight(25));
        let records = consumer.during(&rig, secs(10)).await;
        assert_eq!(records.len(), 25);
        consumer.ack_all(&records[5..8]);
        assert_eq!(consumer.during(&rig, secs(10)).await.len(), 3);
    });
}

#[test]
fn an_ack_from_elsewhere_wakes_a_reader_at_the_limit() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 10));
        let mut consumer = rig.subscribed(in_flight(2));
        consumer.join().await;
        let start = rig.now();
        for _ in 0..20 {
            let (record, handle) = (consumer.owned().await, consumer.clone());
            rig.after(SECOND / 10, move |_| _ = handle.ack(record.receipt()));
        }
        assert_eq!(rig.now() - start, SECOND * 9 / 10);
    });
}

#[test]
fn borrowed_records_pass_a_limit_of_one() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let offsets = OFFSETS.with_max_in_flight_records(1).with_max_in_flight_bytes(1);
        let mut consumer = rig.subscribed(CONFIG.with_offsets(offsets));
        for offset in 0..10 {
            assert_eq!(consumer.recv().await.unwrap().offset(), offset);
        }
    });
}

#[test]
fn a_batch_is_no_larger_than_the_limit() {
    on_both_drivers(async |rig| {
        rig.append(0, 100);
        let (mut consumer, limit) = (rig.subscribed(in_flight(30)), BatchLimit::new(50, secs(5)));
        let batch = consumer.batch(limit).await;
        assert_eq!((batch.len(), consumer.batch(limit).await.len()), (30, 0));
        consumer.ack_batch(&batch);
        assert_eq!(consumer.batch(limit).await.len(), 30);
    });
}

#[test]
fn a_record_that_was_given_back_comes_again_at_the_limit() {
    for config in [in_flight(1), in_bytes(1)] {
        on_both_drivers(async |rig| {
            rig.append(0, 1);
            let mut consumer = rig.subscribed(config);
            let record = consumer.owned().await;
            consumer.give_back(&record, SECOND);
            assert_eq!(consumer.owned().await.attempt(), 1);
        });
    }
}

#[test]
fn a_seek_frees_the_room_of_the_records_that_were_out() {
    on_both_drivers(async |rig| {
        rig.append(0, 20);
        let mut consumer = rig.subscribed(in_flight(5));
        consumer.take(5).await;
        consumer.seek("t", 0, Target::offset(10)).unwrap();
        assert_eq!(offsets(&consumer.during(&rig, secs(10)).await), list(10..15));
    });
}

#[test]
fn a_loss_frees_the_room_of_the_records_that_were_out() {
    on_both_drivers(async |rig| {
        rig.append(0, 20);
        let (mut consumer, process) = rig.with_process(in_flight(5));
        consumer.take(5).await;
        process.freeze(secs(30));
        consumer.until(lost).await;
        assert_eq!(consumer.during(&rig, secs(60)).await.len(), 5);
    });
}

/// Keeps the first record of each batch of 100, and acks the others, for as long as records come.
async fn keep_one_of_each(
    rig: &Rig,
    consumer: &mut Consumer,
    keep: fn(&OwnedRecord) -> OwnedRecord,
) -> Vec<OwnedRecord> {
    let (mut kept, end) = (Vec::new(), rig.now() + secs(20));
    while rig.now() < end {
        for record in consumer.batch(BatchLimit::new(100, SECOND)).await {
            match record.offset() % 100 {
                0 => kept.push(keep(&record)),
                _ => consumer.ack_all([&record]),
            }
        }
    }
    kept
}

#[test]
fn one_record_counts_for_the_whole_buffer_that_it_keeps_alive() {
    for codec in [Compression::None, Compression::Lz4] {
        on_both_drivers(async |rig| {
            (0..20).for_each(|_| rig.append_as(codec, 0, 100));
            // Three batches are over it, and two are not.
            let mut consumer = rig.subscribed(in_bytes(250 * VALUE as u32));
            let kept = keep_one_of_each(&rig, &mut consumer, OwnedRecord::clone).await;
            // A buffer to decompress into may be larger than its batch.
            let fewest = if codec == Compression::None { 3 } else { 2 };
            assert!((fewest..=3).contains(&kept.len()), "{:?}", offsets(&kept));
            let next = kept.len() as i64 * 100;

            // The same records are unfinished, and only their memory goes.
            let start = rig.now();
            rig.after(SECOND / 10, move |_| drop(kept));
            assert_eq!((consumer.owned().await.offset(), rig.now() - start), (next, SECOND / 10));
        });
    }
}

#[test]
fn compact_copies_keep_no_buffer_alive() {
    for codec in [Compression::None, Compression::Lz4] {
        on_both_drivers(async |rig| {
            (0..20).for_each(|_| rig.append_as(codec, 0, 100));
            let mut consumer = rig.subscribed(in_bytes(250 * VALUE as u32));
            let kept = keep_one_of_each(&rig, &mut consumer, OwnedRecord::compact).await;
            assert_eq!(kept.len(), 20);
            consumer.ack_all(&kept);
            assert_eq!(rig.committed_soon(0).await, Some(2000));
        });
    }
}

#[test]
fn records_that_are_acked_and_kept_stop_nothing() {
    on_both_drivers(async |rig| {
        (0..5).for_each(|_| rig.append(0, 10));
        let (mut consumer, mut kept) = (rig.subscribed(in_bytes(1)), Vec::new());
        for _ in 0..50 {
            let (record, handle) = (consumer.owned().await, consumer.clone());
            kept.push(record.clone());
            rig.after(SECOND, move |_| _ = handle.ack(record.receipt()));
        }
        assert_eq!(offsets(&kept), list(0..50));
    });
}

#[test]
fn the_readers_of_split_partitions_share_the_limit() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 20));
        let mut consumer = rig.subscribed(in_flight(6));
        consumer.join().await;
        let readers = [0, 1].map(|partition| consumer.split(partition).read_apart(&rig));
        let mut left = 40;
        while left > 0 {
            assert_eq!(consumer.during(&rig, secs(2)).await.len(), 0);
            let records = Vec::from_iter(readers.iter().flat_map(Seen::take).flatten());
            assert_eq!(records.len(), left.min(6));
            consumer.ack_all(&records);
            left -= records.len();
        }
    });
}

#[test]
fn a_split_reader_that_is_busy_takes_no_room_for_records_that_it_has_not_read() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 20));
        let mut consumer = rig.subscribed(in_flight(6));
        consumer.join().await;
        let (mut busy, mut other) = (consumer.split(0), consumer.split(1));
        busy.next().await.unwrap();
        let start = rig.now();
        for offset in 0..5 {
            assert_eq!(other.next().await.unwrap().offset(), offset);
        }
        assert_eq!(rig.now(), start);
    });
}

#[test]
fn small_compressed_batches_after_a_large_one_get_small_buffers() {
    on_both_drivers(async |rig| {
        rig.append_as(Compression::Lz4, 0, 2000);
        (0..200).for_each(|_| rig.append_as(Compression::Lz4, 0, 1));
        // The records have less than a quarter of that.
        let config = CONFIG.with_offsets(OFFSETS.with_max_in_flight_bytes(1 << 20));
        let mut consumer = rig.subscribed(config);
        assert_eq!(consumer.during(&rig, secs(10)).await.len(), 2200);
    });
}

#[test]
fn the_ack_of_a_borrowed_record_wakes_a_split_reader_at_the_limit() {
    on_both_drivers(async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 1));
        let mut consumer = rig.subscribed(in_flight(1));
        consumer.join().await;
        let split = consumer.split(1);
        consumer.recv().await.unwrap();
        let reader = split.read_apart(&rig);
        rig.sleep(SECOND * 5 / 4).await;
        assert_eq!(reader.take().len(), 0);
        assert!(consumer.during(&rig, SECOND / 100).await.is_empty());
        assert_eq!(reader.take().len(), 1);
    });
}
