//! The offsets that the durable part of one log partition amounts to.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::request::{Action, Changes};
use super::stored::Stored;
use crate::log::{Marker, Producer, Record};

/// Offsets by topic and partition. No topic is left without partitions.
#[derive(Debug, Default)]
pub(super) struct Offsets(pub BTreeMap<Box<str>, BTreeMap<i32, Stored>>);

impl Offsets {
    pub fn get(&self, topic: &str, partition: i32) -> Option<&Stored> {
        self.0.get(topic)?.get(&partition)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32, &Stored)> {
        self.0.iter().flat_map(|(topic, all)| all.iter().map(|(&p, stored)| (&**topic, p, stored)))
    }

    fn remove(&mut self, topic: &str, partition: i32) {
        if let Some(partitions) = self.0.get_mut(topic) {
            partitions.remove(&partition);
            if partitions.is_empty() {
                self.0.remove(topic);
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Group {
    pub committed: Offsets,
    /// The producer epoch and the offsets of each open transaction, by producer id.
    pending: BTreeMap<i64, (i16, Offsets)>,
}

impl Group {
    pub fn pending(&self) -> impl Iterator<Item = &Offsets> {
        self.pending.values().map(|(_, offsets)| offsets)
    }

    fn is_empty(&self) -> bool {
        self.committed.0.is_empty() && self.pending.is_empty()
    }

    fn records<'a>(&'a self, id: &'a str) -> impl Iterator<Item = (Option<Producer>, Record<'a>)> {
        let pending = self.pending.iter().flat_map(|(&id, (epoch, offsets))| {
            offsets.iter().map(move |entry| (Some(Producer::new(id, *epoch)), entry))
        });
        let mut all: Vec<_> =
            self.committed.iter().map(|entry| (None, entry)).chain(pending).collect();
        all.sort_unstable_by_key(|(_, (_, _, stored))| stored.sequence);
        all.into_iter().map(move |(producer, (topic, partition, stored))| {
            (producer, Record::new(id, topic, partition, Some(stored.offset())))
        })
    }
}

/// No group is left without offsets.
#[derive(Debug, Default)]
pub(super) struct Table {
    pub groups: BTreeMap<Box<str>, Group>,
    /// The groups that each producer's open transaction has touched.
    transactions: BTreeMap<i64, BTreeSet<Box<str>>>,
    sequence: u64,
}

impl Table {
    pub fn apply(&mut self, producer: Option<Producer>, changes: &mut Changes) {
        for topic in &mut changes.topics {
            for row in topic.rows.iter().filter(|row| matches!(row.action, Action::Delete)) {
                self.remove(&changes.group, &topic.name, row.partition);
            }
            let values = topic.rows.iter_mut().filter_map(|row| match row.take() {
                Action::Put(stored) => Some((row.partition, stored)),
                Action::Delete | Action::Skip => None,
            });
            self.put(producer, &changes.group, &topic.name, values);
        }
    }

    pub fn replay(&mut self, producer: Option<Producer>, record: &Record<'_>) {
        let (group, topic, partition) = (record.group(), record.topic(), record.partition());
        match record.value() {
            Some(offset) => self.put(producer, group, topic, [(partition, Stored::new(offset))]),
            None => self.remove(group, topic, partition),
        }
    }

    pub fn end_transaction(&mut self, producer_id: i64, marker: Marker) {
        for id in self.transactions.remove(&producer_id).unwrap_or_default() {
            let Some(group) = self.groups.get_mut(&id) else { continue };
            if let (Some((_, offsets)), Marker::Commit) =
                (group.pending.remove(&producer_id), marker)
            {
                for (topic, partitions) in offsets.0 {
                    let committed = group.committed.0.entry(topic).or_default();
                    for (partition, stored) in partitions {
                        if committed.get(&partition).is_none_or(|c| c.sequence < stored.sequence) {
                            committed.insert(partition, stored);
                        }
                    }
                }
            }
            if group.is_empty() {
                self.groups.remove(&id);
            }
        }
    }

    /// Records that rebuild this table, in an order that keeps the outcome of open transactions.
    pub fn records(&self) -> impl Iterator<Item = (Option<Producer>, Record<'_>)> {
        self.groups.iter().flat_map(|(id, group)| group.records(id))
    }

    fn put(
        &mut self,
        producer: Option<Producer>,
        id: &str,
        topic: &str,
        values: impl IntoIterator<Item = (i32, Stored)>,
    ) {
        let mut values = values.into_iter().peekable();
        if values.peek().is_none() {
            return;
        }
        let Self { groups, transactions, sequence } = self;
        update(groups, id, |group| {
            let offsets = match producer {
                None => &mut group.committed,
                Some(producer) => {
                    transactions.entry(producer.id()).or_default().insert(id.into());
                    let (epoch, offsets) = group.pending.entry(producer.id()).or_default();
                    *epoch = producer.epoch();
                    offsets
                }
            };
            update(&mut offsets.0, topic, |partitions| {
                for (partition, stored) in values {
                    *sequence += 1;
                    partitions.insert(partition, Stored { sequence: *sequence, ..stored });
                }
            });
        });
    }

    /// A tombstone takes pending values with it, as compaction would.
    fn remove(&mut self, id: &str, topic: &str, partition: i32) {
        let Some(group) = self.groups.get_mut(id) else { return };
        group.committed.remove(topic, partition);
        group.pending.retain(|_, (_, offsets)| {
            offsets.remove(topic, partition);
            !offsets.0.is_empty()
        });
        if group.is_empty() {
            self.groups.remove(id);
        }
    }
}

/// Like `entry(key).or_default()`, but allocates the key only if it is new.
fn update<V: Default>(map: &mut BTreeMap<Box<str>, V>, key: &str, change: impl FnOnce(&mut V)) {
    match map.get_mut(key) {
        Some(value) => change(value),
        None => change(map.entry(key.into()).or_default()),
    }
}
