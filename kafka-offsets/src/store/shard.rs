//! One log partition: what is durable, and the writes on their way there.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

use super::commits::{Commits, QueuedKeys};
use super::request::{Changes, Reply};
use super::size::{Cost, Usage};
use super::table::{Table, update};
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

/// Each with the token of its request.
pub(super) type Replies = VecDeque<(u64, Reply)>;

/// A write that is not durable yet.
#[derive(Debug, Default)]
pub(super) struct Queued {
    pub serial: u64,
    /// Absent when nobody waits for a reply.
    pub token: Option<u64>,
    pub producer: Option<Producer>,
    pub marker: Option<Marker>,
    pub changes: Changes,
    pub cost: Cost,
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
    /// The sum over `queue`.
    cost: Cost,
    /// The commits in `queue`, by group.
    commits: BTreeMap<Box<str>, Commits>,
    /// How many of `queue` the host has been given.
    polled: usize,
}

impl Shard {
    pub fn usage(&self) -> Usage {
        Usage { held: self.table.bytes() + self.cost.growth, pending: self.cost.write }
    }

    /// What a group holds or may come to.
    pub fn bytes_of(&self, group: &str) -> u64 {
        self.table.groups.get(group).map_or(0, |it| it.bytes(group))
            + self.commits.get(group).map_or(0, |commits| commits.growth)
    }

    pub fn enqueue(&mut self, write: Queued) {
        self.cost.write += write.cost.write;
        self.cost.growth += write.cost.growth;
        if write.cost.growth > 0 {
            update(&mut self.commits, &write.changes.group, |commits| {
                commits.add(write.serial, &write.changes);
                commits.growth += write.cost.growth;
            });
        }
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

    pub fn durable(&mut self, position: i64, replies: &mut Replies) {
        let is_durable = |queued: &mut Queued| queued.end.is_some_and(|end| end <= position);
        while let Some(mut queued) = self.queue.pop_front_if(is_durable) {
            self.polled = self.polled.saturating_sub(1);
            self.uncount(&queued);
            match (queued.producer, queued.marker) {
                (Some(producer), Some(marker)) => self.table.end_transaction(producer.id(), marker),
                (producer, _) => self.table.apply(producer, &mut queued.changes),
            }
            replies.extend(queued.reply(code::NONE));
        }
    }

    pub fn fail(&mut self, error: i16, replies: &mut Replies) {
        (self.polled, self.cost, self.commits) = Default::default();
        replies.extend(self.queue.drain(..).filter_map(|queued| queued.reply(error)));
    }

    /// The reverse of `enqueue`, for the oldest write.
    fn uncount(&mut self, write: &Queued) {
        self.cost.write -= write.cost.write;
        self.cost.growth -= write.cost.growth;
        let group = &write.changes.group;
        if let Some(commits) = self.commits.get_mut(group).filter(|_| write.cost.growth > 0) {
            commits.remove(write.serial, &write.changes);
            commits.growth -= write.cost.growth;
            if commits.growth == 0 {
                self.commits.remove(group);
            }
        }
    }

    /// The partitions of `group` that have a commit which is not durable yet.
    pub fn queued(&self, group: &str) -> QueuedKeys<'_> {
        let Some(commits) = self.commits.get(group) else { return QueuedKeys::default() };
        let find = |serial| self.queue.binary_search_by_key(&serial, |queued| queued.serial).ok();
        commits.keys(commits.unindexed.and_then(find).map(|at| &self.queue[at].changes))
    }

    /// Every partition, of one topic or of all, for which `group` has a value or may get one.
    pub fn keys<'a>(&'a self, group: &str, topic: Option<&str>) -> BTreeSet<(&'a str, i32)> {
        let mut keys = self.queued(group).into_set(topic);
        keys.extend(self.table.groups.get(group).into_iter().flat_map(|group| group.keys(topic)));
        keys
    }

    /// Every group that has an offset or may get one, each once.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let new = self.commits.keys().filter(|id| !self.table.groups.contains_key(*id));
        self.table.groups.keys().chain(new).map(|id| &**id)
    }
}
