//! The machine that sends the lookups of all partitions: OffsetFetch, ListOffsets and
//! OffsetForLeaderEpoch.
//!
//! Partitions that need the same lookup from the same broker share a request, and all share one
//! back-off. What an answer means for a partition is in `partition::answers`.

use core::{mem, time::Duration};

use super::{
    context::{Context, Dirty},
    message::{Answer, Destination, LastAnswer, RequestKind, Ticket},
    partition::{
        Partition,
        answers::{self, Verdict},
    },
    table::Table,
};
use crate::Storage;

#[derive(Debug)]
pub(crate) struct Lookups {
    /// The OffsetFetch in flight.
    at_coordinator: Option<Ticket>,
    backoff_until: Option<Duration>,
    /// How many requests in a row have failed for some partition.
    failures: u32,
    /// Some partition of the reply that is being handled has failed.
    must_retry: bool,
}

impl Lookups {
    pub const IDLE: Self =
        Self { at_coordinator: None, backoff_until: None, failures: 0, must_retry: false };

    pub fn at_coordinator(&self) -> Option<Ticket> {
        self.at_coordinator
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.backoff_until
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.backoff_until.take_if(|until| now >= *until);
    }

    pub fn due(&self, to: Destination, rows: &[Partition], cx: &Context) -> Option<RequestKind> {
        if !cx.is_marked(Dirty::Lookups) || self.backoff_until.is_some() {
            return None;
        }
        let mut lookups = rows.iter().filter_map(Partition::due_lookup);
        lookups.find(|&(_, destination)| destination == to).map(|(kind, _)| kind)
    }

    pub fn send(&mut self, ticket: Ticket, to: Destination, rows: &mut [Partition]) {
        for row in rows.iter_mut().filter(|row| row.due_lookup() == Some((ticket.kind(), to))) {
            row.send_lookup(ticket);
        }
        if to == Destination::Coordinator {
            self.at_coordinator = Some(ticket);
        }
    }

    /// Takes the answer for one partition, unless that has moved on since it asked.
    pub fn handle_answer<S: Storage>(
        &mut self,
        slot: usize,
        ticket: Ticket,
        answer: &Answer<'_>,
        has_other_brokers: bool,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        if table.rows()[slot].lookup_in_flight() == Some(ticket) {
            let partition = &mut table.partition_mut(slot, cx);
            self.must_retry |=
                answers::handle_answer(partition, answer, has_other_brokers) == Verdict::Retry;
        }
    }

    /// Ends a request. Partitions that got no answer count as having got `answer`.
    pub fn end_request<S: Storage>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        answer: LastAnswer,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        for slot in table.slots() {
            if table.rows()[slot].lookup_in_flight() == Some(ticket) {
                let partition = &mut table.partition_mut(slot, cx);
                self.must_retry |= answers::handle_failure(partition, answer) == Verdict::Retry;
            }
        }
        self.at_coordinator.take_if(|in_flight| *in_flight == ticket);
        if mem::take(&mut self.must_retry) {
            self.backoff_until = Some(cx.retry_at(now, self.failures));
            self.failures = self.failures.saturating_add(1);
        } else {
            self.failures = 0;
        }
    }
}

/// Whether a partition of ours has no leader.
pub(crate) fn lacks_leader(rows: &[Partition], cx: &Context) -> bool {
    cx.is_marked(Dirty::Lookups) && rows.iter().any(Partition::lacks_leader)
}

/// Clears the dirty flag once there is nothing to find, so that polls stop scanning.
pub(crate) fn clear_dirty_if_idle(rows: &[Partition], cx: &mut Context) {
    let has_need = |row: &Partition| row.lacks_leader() || row.due_lookup().is_some();
    if cx.is_marked(Dirty::Lookups) && !rows.iter().any(has_need) {
        cx.take(Dirty::Lookups);
    }
}
