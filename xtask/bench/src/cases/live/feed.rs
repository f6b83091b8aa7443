//! Writing to a topic while clients read it, and checking what they have read.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench::following::wall_nanos;
use kafka_consumer::kafka_cluster::admin::NewTopic;
use kafka_consumer::kafka_cluster::{self, Admin};
use kafka_producer::{Config, Record, blocking};

use super::member::Arrival;
use crate::cases::consume::TOPIC;
use crate::cases::produce::values;

const VALUE_BYTES: usize = 100;

struct Sent {
    nanos: u64,
    checksum: u64,
}

/// The wall clock's nanoseconds when a record was sent, and when it was first handled.
pub struct Delivery {
    pub sent: u64,
    pub handled: u64,
}

pub struct Feed {
    producer: blocking::Producer,
    values: Vec<u8>,
    /// By partition and offset.
    sent: Mutex<Vec<Vec<Sent>>>,
}

impl Feed {
    /// Creates the topic with a record in each partition, by which a client shows that it reads all.
    pub fn new(servers: &str, partitions: usize) -> Result<Self> {
        let topic = NewTopic::new(TOPIC).with_partitions(partitions as i32);
        let admin = Admin::new(&kafka_cluster::Config::new(servers))?;
        admin.create_topics([topic.with_replication_factor(1)]).wait()?;
        let feed = Self {
            producer: blocking::Producer::new(&Config::new(servers))?,
            values: values(VALUE_BYTES),
            sent: Mutex::new((0..partitions).map(|_| Vec::new()).collect()),
        };
        feed.write(0..partitions, 1)?;
        Ok(feed)
    }

    /// Writes so many records to each of these partitions, and waits until they are stored.
    pub fn write(&self, partitions: Range<usize>, records: usize) -> Result<()> {
        for partition in partitions {
            let sent = &mut self.sent()[partition];
            for offset in sent.len()..sent.len() + records {
                let start = (partition + offset) * VALUE_BYTES % self.values.len();
                let (value, nanos) = (&self.values[start..][..VALUE_BYTES], wall_nanos());
                let (key, millis) = (&value[..8], (nanos / 1_000_000) as i64);
                let record = Record::new(TOPIC, value).with_key(key).with_timestamp(millis);
                self.producer.send(&record.with_partition(partition as i32))?;
                let checksum = bench::touch(offset as i64, millis, Some(key), Some(value), 0);
                sent.push(Sent { nanos, checksum });
            }
        }
        Ok(self.producer.flush()?)
    }

    /// The offset of each partition's next record.
    pub fn ends(&self) -> Vec<usize> {
        self.sent().iter().map(Vec::len).collect()
    }

    /// The records before `ends`, by partition and offset. It fails if one of them has not arrived, or if
    /// anything has arrived that was not sent.
    pub fn deliveries(&self, ends: &[usize], arrivals: &[Arrival]) -> Result<Vec<Vec<Delivery>>> {
        let sent = self.sent();
        let mut first: Vec<_> = ends.iter().map(|&end| vec![None::<u64>; end]).collect();
        for it in arrivals {
            let record = sent.get(it.partition).and_then(|records| records.get(it.offset));
            ensure!(record.is_some_and(|sent| sent.checksum == it.checksum), "{it:?} was not sent");
            if let Some(nanos) = first[it.partition].get_mut(it.offset) {
                *nanos = Some(nanos.unwrap_or(it.nanos).min(it.nanos));
            }
        }
        let partitions = first.iter().zip(&*sent).enumerate().map(|(partition, (first, sent))| {
            let delivery = |(nanos, sent): (&Option<u64>, &Sent)| {
                Some(Delivery { sent: sent.nanos, handled: (*nanos)? })
            };
            let deliveries: Option<Vec<_>> = first.iter().zip(sent).map(delivery).collect();
            deliveries.with_context(|| format!("a record of partition {partition} did not arrive"))
        });
        partitions.collect()
    }

    fn sent(&self) -> MutexGuard<'_, Vec<Vec<Sent>>> {
        self.sent.lock().expect("no holder panics")
    }
}

/// Counts from 0, one number in each period. After a delay it makes up for lost time.
pub fn ticks(period: Duration) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..)
        .inspect(move |&tick| thread::sleep((period * tick as u32).saturating_sub(start.elapsed())))
}
