//! What goes into a batch, and when it leaves.

use kafka_producer::{Compression, Fixed, Header, Heap, Record, Storage};
use kafka_wire::records::Decompressor;

use crate::rig::{Rig, config, ms};

#[test]
fn a_batch_lingers_unless_it_is_full_or_flushed() {
    let mut rig = Rig::new(config().with_linger(ms(500)));
    rig.send(1, 1);
    rig.finish();
    let mut delay = |count, size, flushes| {
        let (start, sent) = (rig.now, rig.sent.len());
        rig.send(count, size);
        if flushes {
            rig.producer.flush();
        }
        rig.run_for(ms(1000));
        rig.sent[sent].at - start
    };
    assert_eq!([delay(3, 1, false), delay(3, 1, true)], [ms(501), ms(1)]);
    assert_eq!([delay(17, 1000, false), delay(1, 20_000, false)], [ms(1); 2]);
    rig.assert_all_written();
}

#[test]
fn keys_headers_timestamps_and_nulls_arrive_in_every_codec() {
    use Compression::{Gzip, Lz4, Snappy, Zstd};
    for codec in [Compression::None, Gzip, Snappy, Lz4, Zstd] {
        let mut rig = Rig::new(config().with_compression(codec));
        while rig.producer.partition_count(rig.now, "t").is_err() {
            rig.run_for(ms(1));
        }
        let (now, headers) = (rig.now, [Header::new("a", Some(b"1")), Header::new("a", None)]);
        rig.producer.send(now, &Record::new("t", "")).unwrap();
        rig.producer.set_wall_clock(now, ms(1_700_000_000_000));
        rig.producer
            .send(now + ms(2), &Record::tombstone("t", "k").with_headers(&headers))
            .unwrap();
        rig.producer.send(now, &Record::new("t", "v").with_key("").with_timestamp(5)).unwrap();
        rig.run_for(ms(100));

        let (batch, mut scratch) =
            (rig.cluster.log("t", 0).unwrap().batches().next().unwrap(), vec![]);
        let records =
            Decompressor::new().records(&batch, &mut scratch).unwrap().map(Result::unwrap);
        let read =
            records.map(|it| (it.key(), it.value(), it.timestamp(), Vec::from_iter(it.headers())));
        let bytes = |text: &'static str| Some(text.as_bytes());
        let expected = [
            (None, bytes(""), -1, vec![]),
            (bytes("k"), None, 1_700_000_000_002, headers.to_vec()),
            (bytes(""), bytes("v"), 5, vec![]),
        ];
        assert_eq!(
            (batch.header().compression(), Vec::from_iter(read)),
            (codec, expected.to_vec())
        );
    }
}

#[test]
fn a_record_allocates_nothing() {
    fn allocations<S: Storage>(compression: Compression, records: usize) -> u64 {
        let brokers = kafka_sim::Config::new().with_topics(&[("t", 1)]);
        let mut rig = Rig::<S>::on(brokers, config().with_compression(compression), 1);
        rig.send(records, 100);
        rig.assert_all_written();
        let (record, now) = (Record::new("t", &[7; 100]).with_key("key"), rig.now);
        let send =
            || (0..records * 9 / 10).for_each(|_| _ = rig.producer.send(now, &record).unwrap());
        allocation_counter::measure(send).count_total
    }
    assert_eq!(allocations::<Heap>(Compression::None, 10_000), 0);
    assert_eq!(allocations::<Fixed>(Compression::Lz4, 20), 0);
}
