//! The records since the last `records_consumed` line.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use kafka_consumer::driver::CommitReport;
use serde_json::{Value, json};

/// As many as one poll of Java's consumer gives.
const MOST_RECORDS: u64 = 500;
const MOST_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Tally {
    partitions: BTreeMap<(String, i32), Stretch>,
    count: u64,
    since: Option<Instant>,
}

#[derive(Debug)]
struct Stretch {
    count: u64,
    first: i64,
    last: i64,
}

impl Tally {
    pub fn add(&mut self, topic: String, partition: i32, offset: i64, started: Instant) {
        let stretch = Stretch { count: 0, first: offset, last: offset };
        let stretch = self.partitions.entry((topic, partition)).or_insert(stretch);
        stretch.count += 1;
        (stretch.first, stretch.last) = (stretch.first.min(offset), stretch.last.max(offset));
        self.count += 1;
        self.since.get_or_insert(started);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_due(&self) -> bool {
        self.count >= MOST_RECORDS || self.since.is_some_and(|since| since.elapsed() >= MOST_TIME)
    }

    pub fn consumed(&self) -> [(&'static str, Value); 2] {
        let partitions = self.partitions.iter().map(|((topic, partition), of)| {
            json!({"topic": topic, "partition": partition, "count": of.count, "minOffset": of.first, "maxOffset": of.last})
        });
        [("count", json!(self.count)), ("partitions", partitions.collect())]
    }

    /// What a commit did for these partitions. One that it leaves out was committed already, when
    /// it was handed over.
    pub fn committed(&self, report: &CommitReport) -> Vec<(&'static str, Value)> {
        let offsets = self.partitions.iter().map(|((topic, partition), of)| {
            let result =
                report.results().iter().find(|it| (&it.topic, it.partition) == (topic, *partition));
            let offset = result.map_or(of.last + 1, |result| result.offset.min(of.last + 1));
            json!({"topic": topic, "partition": partition, "offset": offset})
        });
        let mut fields = vec![("offsets", offsets.collect())];
        fields.extend((!report.is_success()).then(|| ("error", json!(report.to_string()))));
        fields.push(("success", json!(report.is_success())));
        fields
    }
}
