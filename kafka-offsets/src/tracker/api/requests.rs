//! The calls that give requests and take replies: which request is due, and which machine gets
//! each answer.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        code,
        context::Dirty,
        lookups,
        message::{Answer, Destination, LastAnswer, RequestKind, Ticket},
        request::Request,
        view::Rows,
    },
};

impl<S: Storage> Tracker<S> {
    /// What [`poll_request`](Self::poll_request) would give, so that a host can connect first.
    pub fn due_request(&self, destination: Destination) -> Option<RequestKind> {
        if destination == Destination::Coordinator {
            // One at a time, or a lookup could read an offset that our own commit then replaces.
            if self.committer.in_flight().is_some() || self.lookups.at_coordinator().is_some() {
                return None;
            }
            if self.committer.is_due() && !self.topic_check.is_waiting() {
                return Some(RequestKind::Commit);
            }
        }
        self.lookups.due(destination, self.table.rows(), &self.cx)
    }

    /// The next request for `destination`. Call it when that connection can take one, and for the
    /// coordinator only while the group accepts commits.
    pub fn poll_request(&mut self, now: Duration, destination: Destination) -> Option<Request<'_>> {
        self.handle_timeout(now);
        if self.due_request(destination) == Some(RequestKind::Commit) {
            let Self { committer, topic_check, hand_over, table, cx, .. } = self;
            committer.refresh(now, table, cx);
            topic_check.before_commit(now, hand_over.is_under_way(), table, cx);
        }
        let Some(kind) = self.due_request(destination) else {
            lookups::clear_dirty_if_idle(self.table.rows(), &mut self.cx);
            return None;
        };
        let ticket = Ticket::new(self.cx.next_serial(), kind);
        match kind {
            RequestKind::Commit => self.committer.send(ticket, self.table.rows_mut(), &mut self.cx),
            _ => self.lookups.send(ticket, destination, self.table.rows_mut()),
        }
        Some(Request::new(ticket, Rows::of(&self.table)))
    }

    /// Takes a reply. Partitions that it leaves out are asked again. One that three replies in a
    /// row to OffsetFetch leave out has no committed offset, and a commit that three leave out has
    /// failed.
    ///
    /// Returns the error code, if any, that concerns the coordinator or the membership (such as
    /// NOT_COORDINATOR or ILLEGAL_GENERATION), for the host to pass to its group member.
    pub fn handle_reply<'a>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        answers: impl IntoIterator<Item = Answer<'a>>,
    ) -> Option<i16> {
        if !self.awaits(ticket) {
            return None;
        }
        let (mut group_error, mut near) = (None, 0);
        for answer in answers {
            group_error = group_error.or(for_group(ticket, answer.error));
            let topic = self.table.topics.find_by_name_or_id(answer.topic, answer.topic_id, near);
            near = topic.unwrap_or(near);
            if let Some(slot) = topic.and_then(|topic| self.table.find(topic, answer.partition)) {
                self.handle_answer(slot, ticket, &answer);
            }
        }
        self.end_request(now, ticket, LastAnswer::LeftOut);
        group_error
    }

    /// The whole request failed: with a top-level error code, or with `None` when no usable reply
    /// came. Returns what [`handle_reply`](Self::handle_reply) does.
    pub fn handle_failure(
        &mut self,
        now: Duration,
        ticket: Ticket,
        error: Option<i16>,
    ) -> Option<i16> {
        if !self.awaits(ticket) {
            return None;
        }
        let error = error.filter(|&error| error != code::NONE);
        self.end_request(now, ticket, error.map_or(LastAnswer::None, LastAnswer::Error));
        for_group(ticket, error?)
    }

    fn awaits(&self, ticket: Ticket) -> bool {
        match ticket.kind() {
            RequestKind::Commit => self.committer.in_flight() == Some(ticket),
            RequestKind::FetchCommitted => self.lookups.at_coordinator() == Some(ticket),
            // Many of these can be in flight, so each partition remembers its own ticket.
            RequestKind::ListOffsets | RequestKind::Validate => true,
        }
    }

    fn handle_answer(&mut self, slot: usize, ticket: Ticket, answer: &Answer<'_>) {
        let Self { committer, lookups, hand_over, leader_check, table, cx, .. } = self;
        if ticket.kind() == RequestKind::Commit {
            let answer = LastAnswer::Error(answer.error);
            committer.handle_answer(slot, answer, hand_over.is_under_way(), table, cx);
        } else {
            lookups.handle_answer(
                slot,
                ticket,
                answer,
                leader_check.has_other_brokers(),
                table,
                cx,
            );
        }
    }

    /// Partitions that have got no answer count as having got `answer`.
    fn end_request(&mut self, now: Duration, ticket: Ticket, answer: LastAnswer) {
        let Self { committer, lookups, hand_over, table, cx, .. } = self;
        if ticket.kind() == RequestKind::Commit {
            for slot in table.slots() {
                committer.handle_answer(slot, answer, hand_over.is_under_way(), table, cx);
            }
            committer.end_request(now, table.rows_mut(), cx);
        } else {
            lookups.end_request(now, ticket, answer, table, cx);
            // The lookup may have found late work, or a position that a commit waits for.
            committer.advance(now, table.rows_mut(), cx);
        }
        cx.mark(Dirty::HandOver);
        lookups::clear_dirty_if_idle(table.rows(), cx);
    }
}

/// The error, if the group member must hear of it.
fn for_group(ticket: Ticket, error: i16) -> Option<i16> {
    let is_from_coordinator =
        matches!(ticket.kind(), RequestKind::Commit | RequestKind::FetchCommitted);
    (is_from_coordinator && code::concerns_group(error)).then_some(error)
}
