//! Writes that are not durable yet, and the replies that wait for them.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::outbox::{Outbox, Ticket};
use super::{Entry, Record, Reply};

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
}

#[derive(Debug)]
pub(super) struct PendingWrite {
    serial: u64,
    /// The log position just after it, once it has been appended.
    end: Option<i64>,
    held: Vec<(Ticket, Reply)>,
    pub group: String,
    pub undo: Vec<Entry>,
}

impl PendingWrites {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn begin(&mut self, serial: u64, group: &str, undo: Vec<Entry>) {
        self.newest.insert(group.into(), serial);
        let group = group.into();
        self.writes.push_back(PendingWrite { serial, end: None, held: Vec::new(), group, undo });
    }

    /// Sends replies about `group` as soon as all that was written about it is durable.
    pub fn send(&mut self, group: &str, replies: Vec<(Ticket, Reply)>, outbox: &mut Outbox) {
        match self.newest.get(group).copied().and_then(|serial| self.find(serial)) {
            Some(write) => write.held.extend(replies),
            None => replies.into_iter().for_each(|(ticket, reply)| outbox.push(ticket, reply)),
        }
    }

    pub fn appended(&mut self, serial: u64, end: i64) {
        if let Some(write) = self.find(serial) {
            write.end = Some(end);
        }
    }

    pub fn durable(&mut self, position: i64, outbox: &mut Outbox) {
        let durable = |write: &mut PendingWrite| write.end.is_some_and(|end| end <= position);
        while let Some(write) = self.writes.pop_front_if(durable) {
            if self.newest.get(&write.group) == Some(&write.serial) {
                self.newest.remove(&write.group);
            }
            write.held.into_iter().for_each(|(ticket, reply)| outbox.push(ticket, reply));
        }
    }

    /// Answers all held replies with `error`, and returns the writes, oldest first.
    pub fn abandon(&mut self, error: i16, outbox: &mut Outbox) -> VecDeque<PendingWrite> {
        let mut writes = core::mem::take(self).writes;
        for (ticket, reply) in writes.iter_mut().flat_map(|write| write.held.drain(..)) {
            outbox.push(ticket, reply.into_error(error));
        }
        writes
    }

    fn find(&mut self, serial: u64) -> Option<&mut PendingWrite> {
        let index = self.writes.binary_search_by_key(&serial, |write| write.serial).ok()?;
        self.writes.get_mut(index)
    }
}
