//! Writes that are not durable yet, and the replies that wait for them.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::outbox::{Outbox, Ticket};
use super::{Entry, Record, Reply, size};

/// Names a [`Write`] in [`Coordinator::handle_appended`](super::Coordinator::handle_appended).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriteId {
    pub(super) partition: i32,
    pub(super) serial: u64,
}

/// Records to append to the log as one batch: after a crash, all must be there or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub(super) id: WriteId,
    pub(super) records: Vec<Record>,
    pub(super) deletes_group: bool,
}

impl Write {
    /// Its name in [`Coordinator::handle_appended`](super::Coordinator::handle_appended).
    pub fn id(&self) -> WriteId {
        self.id
    }

    /// The partition of the log to append to.
    pub fn partition(&self) -> i32 {
        self.id.partition
    }

    /// The records, in order. There is at least one, and all are of one group.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The group that this write deletes. Append the tombstones of its offsets first.
    pub fn deleted_group(&self) -> Option<&str> {
        self.records.first().filter(|_| self.deletes_group).map(|record| record.group.as_str())
    }
}

/// The writes of one partition that are not durable yet, oldest first.
#[derive(Debug, Default)]
pub(super) struct PendingWrites {
    writes: VecDeque<PendingWrite>,
    /// The newest of them for each group. Other groups' replies do not wait.
    newest: BTreeMap<String, u64>,
    /// The [deferred](super::step::Step::defer) writes, which have no place in the order yet.
    deferred: BTreeMap<String, Waiting>,
    bytes: usize,
}

#[derive(Debug)]
struct PendingWrite {
    serial: u64,
    /// The log position just after it, once it has been appended.
    end: Option<i64>,
    group: String,
    waiting: Waiting,
}

/// What is kept until a write is durable.
#[derive(Debug, Default)]
struct Waiting {
    held: Vec<(Ticket, Reply)>,
    undo: Vec<Entry>,
    /// Of these two, and of the write's records.
    bytes: usize,
}

impl PendingWrites {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.deferred.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_writing(&self, group: &str) -> bool {
        self.newest.contains_key(group)
    }

    pub fn has_deferred(&self, group: &str) -> bool {
        self.deferred.contains_key(group)
    }

    pub fn defer(&mut self, group: &str, undo: Entry) {
        let bytes = size::entry(&undo) + group.len();
        self.bytes += bytes;
        let waiting = Waiting { held: Vec::new(), undo: alloc::vec![undo], bytes };
        self.deferred.insert(group.into(), waiting);
    }

    /// The write takes the place of the group's deferred one.
    pub fn begin(&mut self, serial: u64, group: &str, entries: &[Entry], undo: Vec<Entry>) {
        let copies_of_id = entries.len() + 2;
        let bytes = entries.iter().chain(&undo).map(size::entry).sum::<usize>()
            + copies_of_id * group.len();
        let mut waiting = self.deferred.remove(group).unwrap_or_default();
        waiting.undo.extend(undo);
        waiting.bytes += bytes;
        self.bytes += bytes;
        self.newest.insert(group.into(), serial);
        self.writes.push_back(PendingWrite { serial, end: None, group: group.into(), waiting });
    }

    /// Sends a reply about `group` as soon as all that was written about it is durable.
    pub fn send(&mut self, group: &str, ticket: Ticket, reply: Reply, outbox: &mut Outbox) {
        let newest = self.newest.get(group).and_then(|serial| find(&mut self.writes, *serial));
        let Some(waiting) = self.deferred.get_mut(group).or(newest.map(|it| &mut it.waiting))
        else {
            return outbox.push(ticket, reply);
        };
        let bytes = size::reply(&reply);
        waiting.held.push((ticket, reply));
        waiting.bytes += bytes;
        self.bytes += bytes;
    }

    pub fn appended(&mut self, serial: u64, end: i64) {
        if let Some(write) = find(&mut self.writes, serial) {
            write.end = Some(end);
        }
    }

    /// Returns the groups whose deferred write may now be made.
    pub fn durable(&mut self, position: i64, outbox: &mut Outbox) -> Vec<String> {
        let mut due = Vec::new();
        let durable = |write: &mut PendingWrite| write.end.is_some_and(|end| end <= position);
        while let Some(write) = self.writes.pop_front_if(durable) {
            if self.newest.get(&write.group) == Some(&write.serial) {
                self.newest.remove(&write.group);
                due.extend(Some(write.group).filter(|group| self.has_deferred(group)));
            }
            self.bytes -= write.waiting.bytes;
            write.waiting.held.into_iter().for_each(|(ticket, reply)| outbox.push(ticket, reply));
        }
        due
    }

    /// Answers all held replies with `error`. Returns each write's group and what undoes it, oldest
    /// first.
    pub fn abandon(&mut self, error: i16, outbox: &mut Outbox) -> Vec<(String, Vec<Entry>)> {
        let Self { writes, deferred, .. } = core::mem::take(self);
        let writes = writes.into_iter().map(|write| (write.group, write.waiting)).chain(deferred);
        let refuse = |(group, Waiting { held, undo, .. })| {
            held.into_iter().for_each(|(ticket, it)| outbox.push(ticket, it.into_error(error)));
            (group, undo)
        };
        writes.map(refuse).collect()
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self) {
        let all = self.writes.iter().map(|write| &write.waiting).chain(self.deferred.values());
        assert_eq!(self.bytes, all.map(|waiting| waiting.bytes).sum::<usize>());
    }
}

fn find(writes: &mut VecDeque<PendingWrite>, serial: u64) -> Option<&mut PendingWrite> {
    let index = writes.binary_search_by_key(&serial, |write| write.serial).ok()?;
    writes.get_mut(index)
}
