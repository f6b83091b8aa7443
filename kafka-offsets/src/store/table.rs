//! The offsets that the durable part of one log partition amounts to.

use alloc::boxed::Box;
use alloc::collections::btree_map::Entry;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Bound;

use super::request::{Action, Changes};
use super::size;
use super::stored::Stored;
use crate::log::{Marker, Producer, Record};

/// Offsets by topic and partition. No topic is left without partitions.
#[derive(Debug, Default)]
pub(super) struct Offsets {
    /// A map's node has room for eleven values, and is often half empty. Boxes keep that small.
    pub topics: BTreeMap<Box<str>, BTreeMap<i32, Box<Stored>>>,
    bytes: u64,
}

impl Offsets {
    pub fn get(&self, topic: &str, partition: i32) -> Option<&Stored> {
        self.topics.get(topic)?.get(&partition).map(|stored| &**stored)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32, &Stored)> {
        let topics = self.topics.iter();
        topics.flat_map(|(topic, all)| all.iter().map(|(&p, stored)| (&**topic, p, &**stored)))
    }

    /// There must be a value. None replaces one that was written after it.
    fn put(&mut self, topic: &str, values: impl Iterator<Item = (i32, Stored)>) {
        let Self { topics, bytes } = self;
        update(topics, topic, |partitions| {
            *bytes += if partitions.is_empty() { size::topic(topic) as u64 } else { 0 };
            for (partition, stored) in values {
                match partitions.entry(partition) {
                    Entry::Occupied(old) if old.get().sequence > stored.sequence => {}
                    Entry::Occupied(mut old) => {
                        *bytes += size::offset(&stored) as u64;
                        *bytes -= size::offset(old.get()) as u64;
                        **old.get_mut() = stored;
                    }
                    Entry::Vacant(new) => {
                        *bytes += size::offset(&stored) as u64;
                        new.insert(Box::new(stored));
                    }
                }
            }
        });
    }

    fn remove(&mut self, topic: &str, partition: i32) {
        let Some(partitions) = self.topics.get_mut(topic) else { return };
        self.bytes -= partitions.remove(&partition).map_or(0, |old| size::offset(&old) as u64);
        if partitions.is_empty() {
            self.topics.remove(topic);
            self.bytes -= size::topic(topic) as u64;
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Group {
    pub committed: Offsets,
    /// The producer epoch and the offsets of each open transaction, by producer id.
    pending: BTreeMap<i64, (i16, Offsets)>,
    /// The same by topic: each partition with a producer id.
    producers: BTreeMap<Box<str>, BTreeSet<(i32, i64)>>,
    /// The sum over `pending`.
    pending_bytes: u64,
}

impl Group {
    pub fn bytes(&self, id: &str) -> u64 {
        if self.is_empty() {
            return 0;
        }
        size::group(id) as u64
            + self.committed.bytes
            + size::PENDING as u64 * self.pending_bytes
            + size::transaction(id) as u64 * self.pending.len() as u64
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn is_pending(&self, topic: &str, partition: i32) -> bool {
        self.producers_of(topic, partition).next().is_some()
    }

    /// A partition's committed value, and those that open transactions have given it.
    pub fn values(&self, topic: &str, partition: i32) -> impl Iterator<Item = &Stored> {
        let pending = self.producers_of(topic, partition).filter_map(|id| self.pending.get(&id));
        let all = [&self.committed].into_iter().chain(pending.map(|(_, offsets)| offsets));
        all.filter_map(move |offsets| offsets.get(topic, partition))
    }

    /// The partitions with a [value](Self::values), of one topic or of all; some perhaps twice.
    pub fn keys<'a>(&'a self, topic: Option<&str>) -> impl Iterator<Item = (&'a str, i32)> {
        let bound = topic.map_or(Bound::Unbounded, Bound::Included);
        let committed = self.committed.topics.range::<str, _>((bound, bound));
        let pending = self.producers.range::<str, _>((bound, bound));
        (committed.flat_map(|(topic, all)| all.keys().map(|&p| (&**topic, p))))
            .chain(pending.flat_map(|(topic, all)| all.iter().map(|&(p, _)| (&**topic, p))))
    }

    fn producers_of(&self, topic: &str, partition: i32) -> impl Iterator<Item = i64> {
        let all = self.producers.get(topic).into_iter();
        all.flat_map(move |all| all.range((partition, i64::MIN)..=(partition, i64::MAX)))
            .map(|&(_, id)| id)
    }

    fn is_empty(&self) -> bool {
        self.committed.topics.is_empty() && self.pending.is_empty()
    }

    fn put_pending(
        &mut self,
        producer: Producer,
        topic: &str,
        values: impl Iterator<Item = (i32, Stored)>,
    ) {
        let (epoch, offsets) = self.pending.entry(producer.id()).or_default();
        *epoch = producer.epoch();
        self.pending_bytes -= offsets.bytes;
        update(&mut self.producers, topic, |all| {
            offsets.put(topic, values.inspect(|(p, _)| _ = all.insert((*p, producer.id()))));
        });
        self.pending_bytes += offsets.bytes;
    }

    /// Returns whether that was the producer's last offset.
    fn remove_pending(&mut self, producer_id: i64, topic: &str, partition: i32) -> bool {
        self.unindex(producer_id, topic, partition);
        let Some((_, offsets)) = self.pending.get_mut(&producer_id) else { return false };
        self.pending_bytes -= offsets.bytes;
        offsets.remove(topic, partition);
        self.pending_bytes += offsets.bytes;
        offsets.topics.is_empty() && self.pending.remove(&producer_id).is_some()
    }

    fn end_transaction(&mut self, producer_id: i64, marker: Marker) {
        let Some((_, offsets)) = self.pending.remove(&producer_id) else { return };
        self.pending_bytes -= offsets.bytes;
        for (topic, partitions) in offsets.topics {
            partitions.keys().for_each(|&partition| self.unindex(producer_id, &topic, partition));
            if marker == Marker::Commit {
                self.committed.put(&topic, partitions.into_iter().map(|(p, stored)| (p, *stored)));
            }
        }
    }

    fn unindex(&mut self, producer_id: i64, topic: &str, partition: i32) {
        let Some(all) = self.producers.get_mut(topic) else { return };
        all.remove(&(partition, producer_id));
        if all.is_empty() {
            self.producers.remove(topic);
        }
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
    /// The sum over `groups`.
    bytes: u64,
}

impl Table {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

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
            self.bytes -= group.bytes(&id);
            group.end_transaction(producer_id, marker);
            self.bytes += group.bytes(&id);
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
        let Self { groups, transactions, sequence, bytes } = self;
        let values = values.map(|(partition, stored)| {
            *sequence += 1;
            (partition, Stored { sequence: *sequence, ..stored })
        });
        update(groups, id, |group| {
            *bytes -= group.bytes(id);
            match producer {
                None => group.committed.put(topic, values),
                Some(producer) => {
                    transactions.entry(producer.id()).or_default().insert(id.into());
                    group.put_pending(producer, topic, values);
                }
            }
            *bytes += group.bytes(id);
        });
    }

    /// A tombstone takes pending values with it, as compaction would.
    fn remove(&mut self, id: &str, topic: &str, partition: i32) {
        let Some(group) = self.groups.get_mut(id) else { return };
        self.bytes -= group.bytes(id);
        group.committed.remove(topic, partition);
        for producer_id in Vec::from_iter(group.producers_of(topic, partition)) {
            if group.remove_pending(producer_id, topic, partition)
                && let Entry::Occupied(mut touched) = self.transactions.entry(producer_id)
            {
                touched.get_mut().remove(id);
                if touched.get().is_empty() {
                    touched.remove();
                }
            }
        }
        self.bytes += group.bytes(id);
        if group.is_empty() {
            self.groups.remove(id);
        }
    }
}

/// Like `entry(key).or_default()`, but allocates the key only if it is new.
pub(super) fn update<V: Default>(
    map: &mut BTreeMap<Box<str>, V>,
    key: &str,
    change: impl FnOnce(&mut V),
) {
    match map.get_mut(key) {
        Some(value) => change(value),
        None => change(map.entry(key.into()).or_default()),
    }
}
