//! Replies on their way out.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::{DeleteReply, Reply, size};

/// One request. The serial number keeps apart requests that share a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    token: u64,
    serial: u64,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    issued: u64,
    /// The requests that are neither answered nor cancelled.
    open: BTreeSet<Ticket>,
    /// Each with its size.
    ready: VecDeque<(Ticket, Reply, usize)>,
    ready_bytes: usize,
    /// Deletions of several groups, whose parts become durable at different times.
    deletions: BTreeMap<Ticket, Deletion>,
}

#[derive(Debug)]
struct Deletion {
    groups: usize,
    results: Vec<(String, i16)>,
}

impl Outbox {
    pub fn open(&mut self, token: u64) -> Ticket {
        self.issued += 1;
        let ticket = Ticket { token, serial: self.issued };
        self.open.insert(ticket);
        ticket
    }

    pub fn cancel(&mut self, token: u64) {
        let tickets = Ticket { token, serial: 0 }..=Ticket { token, serial: u64::MAX };
        self.open.extract_if(tickets, |_| true).for_each(drop);
    }

    /// Gathers the replies to `ticket` into one, until they cover this many groups.
    pub fn expect_deletions(&mut self, ticket: Ticket, groups: usize) {
        self.deletions.insert(ticket, Deletion { groups, results: Vec::new() });
        self.push(ticket, Reply::Delete(DeleteReply::default()));
    }

    pub fn push(&mut self, ticket: Ticket, mut reply: Reply) {
        if let Reply::Delete(DeleteReply { groups: results }) = &mut reply
            && let Some(deletion) = self.deletions.get_mut(&ticket)
        {
            deletion.results.append(results);
            if deletion.results.len() < deletion.groups {
                return;
            }
            results.append(&mut deletion.results);
            self.deletions.remove(&ticket);
        }
        let bytes = size::reply(&reply);
        self.ready_bytes += bytes;
        self.ready.push_back((ticket, reply, bytes));
    }

    /// What the replies count for that the host has yet to take.
    pub fn bytes(&self) -> usize {
        self.ready_bytes
    }

    pub fn pop(&mut self) -> Option<(u64, Reply)> {
        loop {
            let (ticket, reply, bytes) = self.ready.pop_front()?;
            self.ready_bytes -= bytes;
            if self.open.remove(&ticket) {
                return Some((ticket.token, reply));
            }
        }
    }
}
