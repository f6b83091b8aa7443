//! Requests out and replies in: which is due, and where each answer goes.

use core::time::Duration;

use super::{Answer, Destination, LastAnswer, Request, RequestKind, Ticket, Tracker, code};
use crate::Storage;

impl<S: Storage> Tracker<S> {
    /// What [`poll_request`](Self::poll_request) would give, so that a host can connect first.
    pub fn due_request(&self, destination: Destination) -> Option<RequestKind> {
        if destination == Destination::Coordinator {
            // One at a time, or a lookup could read an offset that our own commit then replaces.
            if self.commits.in_flight.is_some() || self.lookups.at_coordinator.is_some() {
                return None;
            }
            if self.commits.is_due() && self.topic_check.timeout().is_none() {
                return Some(RequestKind::Commit);
            }
        }
        self.due_lookup(destination)
    }

    /// The next request for `destination`. Call it when that connection can take one, and for the
    /// coordinator only while the group accepts commits.
    pub fn poll_request(&mut self, now: Duration, destination: Destination) -> Option<Request<'_>> {
        self.handle_timeout(now);
        if self.due_request(destination) == Some(RequestKind::Commit) {
            self.refresh_commit(now);
            self.check_topics(now);
        }
        let Some(kind) = self.due_request(destination) else {
            self.calm_lookups();
            return None;
        };
        let ticket = Ticket { serial: self.next_serial() as u32, kind };
        match kind {
            RequestKind::Commit => self.send_commit(ticket),
            _ => self.send_lookup(ticket, destination),
        }
        Some(Request { ticket, rows: self.table.rows() })
    }

    /// Takes a reply. Partitions that it leaves out are asked again. One that three replies in a row
    /// to OffsetFetch leave out has no committed offset, and a commit that three leave out has failed.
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
            let topic = match answer.topic {
                "" => self.table.find_topic_by_id(answer.topic_id, near),
                name => self.table.find_topic(name),
            };
            near = topic.unwrap_or(near);
            match (topic.and_then(|topic| self.table.find(topic, answer.partition)), ticket.kind) {
                (Some(slot), RequestKind::Commit) => {
                    self.handle_commit_answer(slot, LastAnswer::Error(answer.error));
                }
                (Some(slot), _) => self.handle_lookup_answer(slot, ticket, &answer),
                (None, _) => {}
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
        match ticket.kind {
            RequestKind::Commit => self.commits.in_flight == Some(ticket),
            RequestKind::FetchCommitted => self.lookups.at_coordinator == Some(ticket),
            RequestKind::ListOffsets | RequestKind::Validate => true,
        }
    }

    fn end_request(&mut self, now: Duration, ticket: Ticket, answer: LastAnswer) {
        match ticket.kind {
            RequestKind::Commit => self.end_commit_request(now, answer),
            _ => self.end_lookup(now, ticket, answer),
        }
        self.hand_over.stir();
        self.calm_lookups();
    }
}

fn for_group(ticket: Ticket, error: i16) -> Option<i16> {
    let from_coordinator = matches!(ticket.kind, RequestKind::Commit | RequestKind::FetchCommitted);
    (from_coordinator && code::concerns_group(error)).then_some(error)
}
