//! One log partition: what is durable, and the writes on their way there.

use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

use super::request::{Action, Changes, Reply};
use super::table::{Group, Table};
use crate::code;
use crate::log::{Marker, Producer, Record};

/// Names a [`Write`] when the host reports where it landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteId {
    pub(super) partition: i32,
    pub(super) serial: u64,
}

/// One batch for the host to append, all of it or none.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    partition: i32,
    queued: &'a Queued,
}

impl<'a> Write<'a> {
    /// What to pass to [`Store::handle_appended`](super::Store::handle_appended).
    pub fn id(&self) -> WriteId {
        WriteId { partition: self.partition, serial: self.queued.serial }
    }

    /// The partition of the offsets log to append to.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The producer, if the batch is transactional.
    pub fn producer(&self) -> Option<Producer> {
        self.queued.producer
    }

    /// If set, this is a control batch that ends the producer's transaction, and has no records.
    pub fn marker(&self) -> Option<Marker> {
        self.queued.marker
    }

    /// The records, in order.
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + Clone + use<'a> {
        self.queued.changes.records()
    }
}

/// A write that is not durable yet.
#[derive(Debug, Default)]
pub(super) struct Queued {
    pub serial: u64,
    /// Absent when nobody waits for a reply.
    pub token: Option<u64>,
    pub producer: Option<Producer>,
    pub marker: Option<Marker>,
    pub changes: Changes,
    /// The log position after it, once it is appended.
    pub end: Option<i64>,
}

impl Queued {
    pub fn reply(self, error: i16) -> Option<(u64, Reply)> {
        Some((self.token?, Reply::new(error, self.changes)))
    }
}

/// A write reaches `table` only once it is durable. So no reader sees what may yet be lost, and
/// rolling back is forgetting the queue.
#[derive(Debug, Default)]
pub(super) struct Shard {
    pub loaded: bool,
    pub table: Table,
    /// While it loads: the name and id of each topic that has been deleted.
    pub deleted_topics: Vec<(Box<str>, [u8; 16])>,
    queue: VecDeque<Queued>,
    /// How many of `queue` are requests. The rest are tombstones, of which a sweep adds many.
    requests: usize,
    /// How many of `queue` the host has been given.
    polled: usize,
}

impl Shard {
    pub fn enqueue(&mut self, write: Queued) {
        self.requests += usize::from(write.token.is_some());
        self.queue.push_back(write);
    }

    pub fn has_write(&self) -> bool {
        self.polled < self.queue.len()
    }

    /// The serial number of the write that `poll_write` would give.
    pub fn next_serial(&self) -> Option<u64> {
        self.queue.get(self.polled).map(|queued| queued.serial)
    }

    pub fn poll_write(&mut self, partition: i32) -> Option<Write<'_>> {
        let queued = self.queue.get(self.polled)?;
        self.polled += 1;
        Some(Write { partition, queued })
    }

    pub fn appended(&mut self, serial: u64, end: i64) {
        if let Ok(at) = self.queue.binary_search_by_key(&serial, |queued| queued.serial) {
            self.queue[at].end = Some(end);
        }
    }

    pub fn durable(&mut self, position: i64, replies: &mut VecDeque<(u64, Reply)>) {
        let is_durable = |queued: &mut Queued| queued.end.is_some_and(|end| end <= position);
        while let Some(mut queued) = self.queue.pop_front_if(is_durable) {
            self.polled = self.polled.saturating_sub(1);
            self.requests -= usize::from(queued.token.is_some());
            match (queued.producer, queued.marker) {
                (Some(producer), Some(marker)) => self.table.end_transaction(producer.id(), marker),
                (producer, _) => self.table.apply(producer, &mut queued.changes),
            }
            replies.extend(queued.reply(code::NONE));
        }
    }

    pub fn fail(&mut self, error: i16, replies: &mut VecDeque<(u64, Reply)>) {
        (self.polled, self.requests) = (0, 0);
        replies.extend(self.queue.drain(..).filter_map(|queued| queued.reply(error)));
    }

    /// The partitions of `group` that may still get a new value: by an open transaction, or by a
    /// commit that is not durable yet.
    pub fn unstable(&self, group: &str) -> BTreeSet<(&str, i32)> {
        let pending = self.table.groups.get(group).into_iter().flat_map(Group::pending);
        let pending = pending.flat_map(|offsets| offsets.iter().map(|(topic, p, _)| (topic, p)));
        let requests = self.queue.iter().filter(|queued| queued.token.is_some());
        let queued = requests
            .take(self.requests)
            .filter(|queued| *queued.changes.group == *group)
            .flat_map(|queued| queued.changes.rows())
            .filter(|(_, row)| matches!(row.action, Action::Put(_)))
            .map(|(topic, row)| (&*topic.name, row.partition));
        pending.chain(queued).collect()
    }

    /// Every partition for which `group` has a value or may get one.
    pub fn keys(&self, group: &str) -> BTreeSet<(&str, i32)> {
        let mut keys = self.unstable(group);
        if let Some(group) = self.table.groups.get(group) {
            keys.extend(group.committed.iter().map(|(topic, partition, _)| (topic, partition)));
        }
        keys
    }

    /// Every group that has an offset or may get one.
    pub fn groups(&self) -> BTreeSet<&str> {
        let queued = self.queue.iter().filter(|queued| queued.marker.is_none());
        let queued = queued.map(|queued| &queued.changes.group);
        self.table.groups.keys().chain(queued).map(|id| &**id).collect()
    }
}
