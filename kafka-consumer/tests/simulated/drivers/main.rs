//! The drivers of `kafka-consumer`, on the embedded broker.

mod back_pressure;
mod blocking;
mod draining;
mod embedded;
mod endings;
mod metrics;
mod runner;
mod runner_in_time;
mod tokio;
mod virtual_time;

use std::time::Duration;

use kafka_consumer::{Config, member};
use kafka_sim::Broker;
use kafka_wire::records::{BatchBuilder, Compression, Compressor, NewRecord};

/// It only bounds a failure.
const TIMEOUT: Duration = Duration::from_secs(60);
const BATCH: i64 = 100;

/// With so many batches in the one partition of `t`, every other one compressed. Each value is its
/// record's offset.
fn broker(batches: i64) -> Broker {
    let config = kafka_sim::Config::new().with_topics(&[("t", 1)]);
    let broker = Broker::serve(config, 0).unwrap();
    (0..batches).for_each(|index| append(&broker, index));
    broker
}

fn append(broker: &Broker, index: i64) {
    let (mut plain, mut packed) = ([0; 4096], Vec::new());
    let mut builder = BatchBuilder::new(&mut plain).unwrap();
    for offset in index * BATCH..(index + 1) * BATCH {
        builder.push(NewRecord::new(0).with_value(Some(&offset.to_be_bytes()))).unwrap();
    }
    let codec = [Compression::None, Compression::Lz4][index as usize % 2];
    let batch = Compressor::new(codec).compress(&builder.finish(), &mut packed).unwrap();
    broker.with(|cluster, now| cluster.append_batch(now, "t", 0, batch.bytes())).unwrap();
}

fn config(servers: &str) -> Config<'_> {
    Config::new(servers).with_group(member::Config::new("g"))
}

fn committed(broker: &Broker) -> Option<i64> {
    broker.with(|cluster, _| cluster.committed("g", "t", 0))
}

/// The offset of a record, once its value has been found to match.
#[track_caller]
fn checked(offset: i64, value: Option<&[u8]>) -> i64 {
    assert_eq!(value, Some(&offset.to_be_bytes()[..]));
    offset
}
