//! What a reader of committed records sees, worked out from the batches and markers in the logs.

use std::collections::HashMap;

use kafka_wire::records::{Decompressor, Marker};

use crate::topics::OFFSETS_TOPIC;
use crate::{Cluster, Log};

/// A record's key and value, as text.
pub type Entry = (String, String);

/// The records of a topic's committed transactions, for each partition in the order of the log.
pub fn committed_records(cluster: &Cluster, topic: &str) -> Vec<Vec<Entry>> {
    logs(cluster, topic).map(read).collect()
}

/// Checks that no transaction is open in these topics, or in any group's offsets.
///
/// # Panics
///
/// If one is.
pub fn check_nothing_is_open(cluster: &Cluster, topics: &[&str]) {
    for topic in topics.iter().chain(&[OFFSETS_TOPIC]) {
        let is_stable = logs(cluster, topic).all(|log| log.stable_end() == log.end());
        assert!(is_stable, "a transaction is left open in {topic}");
    }
}

fn logs<'a>(cluster: &'a Cluster, topic: &'a str) -> impl Iterator<Item = &'a Log> {
    (0..).map_while(|partition| cluster.log(topic, partition).ok())
}

fn read(log: &Log) -> Vec<Entry> {
    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into();
    let (mut open, mut committed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for batch in log.batches() {
        let header = batch.header();
        assert!(header.is_transactional(), "a batch is in no transaction");
        let pending = open.entry(header.producer_id()).or_default();
        for record in Decompressor::new().records(&batch, &mut Vec::new()).unwrap() {
            let record = record.unwrap();
            if !header.is_control() {
                pending.push((record.offset(), (text(record.key()), text(record.value()))));
            } else if Marker::of(&record) == Some(Marker::Commit) {
                committed.append(pending);
            } else {
                pending.clear();
            }
        }
    }
    committed.sort_unstable();
    committed.into_iter().map(|(_, entry)| entry).collect()
}
