//! Partitions that take turns record by record.

use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::OwnedRecord;
use kafka_consumer::{Config, tracker};
use kafka_sim::Broker;
use kafka_wire::records::{BatchBuilder, Compression, Compressor, NewRecord};

use crate::checked;

/// Every record is kept, so a batch that was decompressed again would lie somewhere else.
#[test]
fn a_batch_is_decompressed_once() {
    const RECORDS: i64 = 1000;
    let broker = Broker::serve(kafka_sim::Config::new().with_topics(&[("t", 2)]), 0).unwrap();
    let (mut plain, mut packed) = (vec![0; 32 << 10], Vec::new());
    let mut builder = BatchBuilder::new(&mut plain).unwrap();
    for offset in 0..RECORDS {
        builder.push(NewRecord::new(0).with_value(Some(&offset.to_be_bytes()))).unwrap();
    }
    let plain = builder.finish();
    let batch = Compressor::new(Compression::Lz4).compress(&plain, &mut packed).unwrap();
    let (servers, offsets) = (broker.bootstrap(), tracker::Config::new().with_max_unfinished(1));
    let mut consumer = Consumer::new(&Config::new(&servers).with_offsets(offsets)).unwrap();
    for at in 0..2 {
        broker.with(|cluster, now| cluster.append_batch(now, "t", at, batch.bytes())).unwrap();
        consumer.assign("t", at).unwrap();
    }

    let mut kept: [Vec<OwnedRecord>; 2] = Default::default();
    for offset in 0..RECORDS {
        // Each partition has to wait for its ack, so the other delivers in between.
        for record in [(); 2].map(|()| consumer.recv_owned().unwrap()) {
            assert_eq!(checked(record.offset(), record.value()), offset);
            consumer.ack(record.receipt());
            kept[record.partition() as usize].push(record);
        }
    }
    for records in kept {
        let place = |record: &OwnedRecord| record.value().unwrap().as_ptr().addr();
        let buffer = place(&records[0])..place(&records[0]) + plain.bytes().len();
        assert!(records.iter().all(|record| buffer.contains(&place(record))));
    }
}
