//! Reading every partition of a topic from its start.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kafka_wire::List;
use kafka_wire::messages::FetchRequest;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::records::{BatchHeader, Batches, Decompressor, Record};

use super::cluster::{Cluster, END, START, check, retry};

const MAX_WAIT_MS: i32 = 200;
const MAX_BYTES: i32 = 8 << 20;

pub struct Tail<'a> {
    cluster: Cluster,
    topic: &'a str,
    positions: BTreeMap<i32, i64>,
    ends: BTreeMap<i32, i64>,
}

impl<'a> Tail<'a> {
    pub fn new(bootstrap: &str, topic: &'a str) -> Result<Self> {
        let mut cluster = Cluster::new(bootstrap);
        let positions = retry(|| cluster.offsets(topic, START))?;
        let ends = retry(|| cluster.offsets(topic, END))?;
        Ok(Self { cluster, topic, positions, ends })
    }

    /// Whether all that was there at the start has been read.
    pub fn is_caught_up(&self) -> bool {
        self.ends.iter().all(|(partition, end)| self.positions.get(partition) >= Some(end))
    }

    /// Fetches once from each leader, and shows `visit` each new record with its partition and its
    /// batch. Markers and aborted records are among them.
    pub fn poll(
        &mut self,
        mut visit: impl FnMut(i32, &BatchHeader, Record<'_>) -> Result<()>,
    ) -> Result<()> {
        retry(|| {
            let leaders = self.cluster.leaders(self.topic)?;
            leaders.iter().try_for_each(|(leader, led)| self.fetch(leader, led, &mut visit))
        })
    }

    fn fetch(
        &mut self,
        leader: &str,
        partitions: &[i32],
        visit: &mut impl FnMut(i32, &BatchHeader, Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let rows = partitions.iter().map(|&partition| {
            let position = self.positions.get(&partition).copied().unwrap_or(0);
            let row = FetchPartition::new().with_partition(partition);
            row.with_fetch_offset(position).with_partition_max_bytes(MAX_BYTES)
        });
        let asked = FetchTopic::new().with_topic(self.topic);
        let topics = [asked.with_partitions(List::from_iterator(&rows))];
        let request = FetchRequest::new().with_max_wait_ms(MAX_WAIT_MS).with_min_bytes(1);
        let request = request.with_max_bytes(MAX_BYTES).with_topics(List::of(&topics));
        let broker = self.cluster.broker(leader)?;
        let response = broker.call(&request, broker.version::<FetchRequest>(2..=12)?)?;
        check(response.error_code())?;

        let (mut decompressor, mut scratch) = (Decompressor::new(), Vec::new());
        for data in response.responses().iter().flat_map(|topic| topic.partitions()) {
            let partition = data.partition_index();
            let place = || format!("in {}-{partition}", self.topic);
            check(data.error_code()).with_context(place)?;
            let position = self.positions.entry(partition).or_default();
            for batch in Batches::new(data.records().unwrap_or_default()) {
                let batch = batch.with_context(place)?;
                for record in decompressor.records(&batch, &mut scratch).with_context(place)? {
                    let record = record.with_context(place)?;
                    if record.offset() >= *position {
                        visit(partition, batch.header(), record)?;
                    }
                }
                *position = batch.header().next_offset().max(*position);
            }
        }
        Ok(())
    }
}
