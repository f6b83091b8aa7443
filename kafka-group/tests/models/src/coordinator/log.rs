//! One partition of the coordinator's log, and what a replay of it must give.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_group::coordinator::{ClassicState, Config, Coordinator, Entry, Record, ShareEntry};

#[derive(Default)]
pub struct Log {
    pub records: Vec<Record>,
    /// Where each batch that is not durable yet ends.
    pub batches: Vec<usize>,
    pub durable: usize,
}

impl Log {
    pub fn lose_tail(&mut self) {
        self.records.truncate(self.durable);
        self.batches.clear();
    }

    /// The log must have no tail.
    pub fn compact(&mut self, cleaned: usize) {
        self.records = compacted(&self.records, cleaned).into_iter().cloned().collect();
        self.durable = self.records.len();
    }

    /// The log, the log half compacted, the log compacted and a snapshot all give the present state.
    pub fn check_replay(&self, live: &Coordinator, config: Config, now: Duration, partition: i32) {
        let snapshot = Vec::from_iter(live.snapshot(partition).unwrap());
        let (state, len) = (stored(&snapshot), self.records.len());
        let mut logs =
            Vec::from([0, len / 2, len].map(|cleaned| compacted(&self.records, cleaned)));
        // A cleaner that removes nothing leaves nothing new to check.
        logs.dedup_by_key(|log| log.len());
        let mut fresh = Coordinator::new(config, 0).unwrap();
        for records in logs.into_iter().chain([snapshot.iter().collect()]) {
            load(&mut fresh, now, partition, records);
            assert_eq!(stored(&Vec::from_iter(fresh.snapshot(partition).unwrap())), state);
        }
    }
}

pub fn load<'a>(
    coordinator: &mut Coordinator,
    now: Duration,
    partition: i32,
    records: impl IntoIterator<Item = &'a Record>,
) {
    coordinator.load(partition);
    for record in records {
        assert!(coordinator.replay(partition, record.clone()));
    }
    coordinator.finish_load(now, partition);
}

fn key(record: &Record) -> (u8, &str, &str) {
    let (kind, name) = match &record.entry {
        Entry::Classic(_) => (2, ""),
        Entry::Epoch(_) => (3, ""),
        Entry::Member(id, _) => (5, id.as_str()),
        Entry::TargetEpoch(_) => (6, ""),
        Entry::Target(id, _) => (7, id.as_str()),
        Entry::Current(id, _) => (8, id.as_str()),
        Entry::Regex(pattern, _) => (16, pattern.as_str()),
        Entry::Share(ShareEntry::Member(id, _)) => (10, id.as_str()),
        Entry::Share(ShareEntry::Epoch(_)) => (11, ""),
        Entry::Share(ShareEntry::TargetEpoch(_)) => (12, ""),
        Entry::Share(ShareEntry::Target(id, _)) => (13, id.as_str()),
        Entry::Share(ShareEntry::Current(id, _)) => (14, id.as_str()),
        _ => (4, ""),
    };
    (kind, name, &record.group)
}

/// Of the first `cleaned` records, keeps only the last of each key, as Kafka's cleaner does.
fn compacted(log: &[Record], cleaned: usize) -> Vec<&Record> {
    let (head, tail) = log.split_at(cleaned.min(log.len()));
    let mut seen = std::collections::BTreeSet::new();
    let mut kept = Vec::from_iter(head.iter().rev().filter(|record| seen.insert(key(record))));
    kept.reverse();
    kept.extend(tail);
    kept
}

/// A snapshot in no order. Leaves out groups that only a commit created: those live in the offset
/// store's records.
pub fn stored(snapshot: &[Record]) -> BTreeMap<(u8, &str, &str), &Entry> {
    let simple = Entry::Classic(Some(ClassicState::default()));
    snapshot.iter().filter(|record| record.entry != simple).map(|r| (key(r), &r.entry)).collect()
}
