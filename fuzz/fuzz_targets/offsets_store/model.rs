//! What a log means, worked out from scratch for every question.

use std::collections::BTreeMap;

use kafka_offsets::log::{Marker, Offset, Producer};

/// A group, a topic and a partition.
pub type Key = (&'static str, &'static str, i32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Record(Option<Producer>, Key, Option<Offset<'static>>),
    Marker(i64, Marker),
}

/// How the record at `at` ended. Outside a transaction it is committed at once.
fn outcome(log: &[Entry], at: usize) -> Option<Marker> {
    let Entry::Record(Some(producer), ..) = log[at] else { return Some(Marker::Commit) };
    log[at..].iter().find_map(|entry| match *entry {
        Entry::Marker(id, marker) if id == producer.id() => Some(marker),
        _ => None,
    })
}

/// The values of `key` since its last tombstone, newest first, each with its outcome.
fn history(log: &[Entry], key: Key) -> impl Iterator<Item = (Offset<'static>, Option<Marker>)> {
    let records = log.iter().enumerate().rev().filter_map(move |(at, entry)| match *entry {
        Entry::Record(_, k, value) if k == key => Some((at, value)),
        _ => None,
    });
    records.map_while(|(at, value)| Some((value?, outcome(log, at))))
}

pub fn committed(log: &[Entry], key: Key) -> Option<Offset<'static>> {
    history(log, key).find(|(_, outcome)| *outcome == Some(Marker::Commit)).map(|(value, _)| value)
}

pub fn is_pending(log: &[Entry], key: Key) -> bool {
    history(log, key).any(|(_, outcome)| outcome.is_none())
}

/// The committed value of `key`, and the last that each open transaction has given it.
pub fn live(log: &[Entry], key: Key) -> impl Iterator<Item = Offset<'static>> {
    let since =
        log.iter().rposition(|entry| matches!(entry, Entry::Record(_, k, None) if *k == key));
    let mut open = BTreeMap::new();
    for (at, entry) in log.iter().enumerate().skip(since.unwrap_or(0)) {
        if let Entry::Record(Some(producer), k, Some(value)) = *entry
            && k == key
            && outcome(log, at).is_none()
        {
            open.insert(producer.id(), value);
        }
    }
    committed(log, key).into_iter().chain(open.into_values())
}

/// The log without aborted and replaced records. Like Kafka's cleaner, this stops at the first
/// record of an open transaction.
pub fn compacted(log: &[Entry]) -> Vec<Entry> {
    let stable = (0..log.len()).find(|&at| outcome(log, at).is_none()).unwrap_or(log.len());
    let counts = |at: usize, key| {
        matches!(log[at], Entry::Record(_, k, _) if k == key)
            && outcome(log, at) == Some(Marker::Commit)
    };
    let is_kept = |&at: &usize| match log[at] {
        Entry::Record(_, key, _) if at < stable => {
            counts(at, key) && !(at + 1..stable).any(|later| counts(later, key))
        }
        _ => true,
    };
    (0..log.len()).filter(is_kept).map(|at| log[at]).collect()
}
