//! The member's exchange with its coordinator: which broker that is, which reply is awaited, and what
//! has gone wrong since the last success.
//!
//! At most one request is in flight. A reply with any other ticket is never acted on.

use core::time::Duration;

use super::backoff::{Backoff, BackoffPolicy};
use super::ticket::{Api, Ticket};

/// What a request is for. Under KIP-848 one API serves all of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Join,
    Sync,
    Heartbeat,
    /// A static classic member that has restarted asks what the group holds.
    Describe,
    Leave,
    /// A static KIP-848 member frees its own instance id, which would otherwise refuse its join.
    FreeInstanceId,
}

#[derive(Clone, Copy)]
pub(super) struct SentRequest {
    pub(super) ticket: Ticket,
    pub(super) purpose: Purpose,
    pub(super) sent_at: Duration,
}

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub(super) api: Api,
    pub(super) code: i16,
    pub(super) at: Duration,
}

pub(super) struct Coordinator {
    node_id: Option<i32>,
    in_flight: Option<SentRequest>,
    /// A request that is no longer awaited, and may still block its connection.
    abandoned: Option<Ticket>,
    last_serial: u32,
    backoff: Backoff,
    /// The latest refusal, until the coordinator accepts the member.
    refusal: Option<Refusal>,
    /// The latest error code of any kind, until then.
    last_error: Option<i16>,
}

impl Coordinator {
    pub(super) const UNKNOWN: Self = Self {
        node_id: None,
        in_flight: None,
        abandoned: None,
        last_serial: 0,
        backoff: Backoff::NONE,
        refusal: None,
        last_error: None,
    };

    /// Tickets go on counting, so that one from before the reset stays stale.
    pub(super) fn reset(&mut self) {
        *self = Self { last_serial: self.last_serial, ..Self::UNKNOWN };
    }

    pub(super) fn node_id(&self) -> Option<i32> {
        self.node_id
    }

    pub(super) fn set_node_id(&mut self, node_id: Option<i32>) {
        self.node_id = node_id;
    }

    pub(super) fn send(
        &mut self,
        now: Duration,
        purpose: Purpose,
        api: Api,
        timeout: Duration,
    ) -> Ticket {
        self.last_serial = self.last_serial.wrapping_add(1);
        let ticket = Ticket::new(self.last_serial, api, timeout);
        self.in_flight = Some(SentRequest { ticket, purpose, sent_at: now });
        ticket
    }

    pub(super) fn in_flight(&self) -> Option<Ticket> {
        self.in_flight.map(|request| request.ticket)
    }

    pub(super) fn has_parked_request(&self) -> bool {
        self.in_flight().is_some_and(|ticket| ticket.api().may_be_parked())
    }

    pub(super) fn reply_deadline(&self) -> Option<Duration> {
        self.in_flight.map(|request| request.sent_at.saturating_add(request.ticket.timeout()))
    }

    /// Ends the wait for the request that has this ticket, if it is the one in flight.
    pub(super) fn take_request(&mut self, ticket: Ticket) -> Option<SentRequest> {
        self.in_flight.take_if(|request| request.ticket == ticket)
    }

    /// Stops waiting for the reply, and has the host drop the connection.
    pub(super) fn abandon_request(&mut self) -> Option<SentRequest> {
        self.in_flight.take().inspect(|request| self.abandoned = Some(request.ticket))
    }

    /// Stops waiting for the reply. Only a parked request is worth dropping the connection for.
    pub(super) fn ignore_reply(&mut self) {
        if self.has_parked_request() {
            self.abandon_request();
        }
        self.in_flight = None;
    }

    pub(super) fn is_abandoned(&self, ticket: Ticket) -> bool {
        self.abandoned == Some(ticket)
    }

    /// The time from which the next request may go.
    pub(super) fn retry_at(&self) -> Duration {
        self.backoff.until()
    }

    pub(super) fn is_failing(&self) -> bool {
        self.backoff.failures() > 0
    }

    pub(super) fn back_off(&mut self, now: Duration, policy: &mut BackoffPolicy) {
        self.backoff.fail(now, policy);
    }

    /// The first join after an eviction goes at once. A coordinator that keeps refusing gets waits.
    pub(super) fn back_off_after_eviction(&mut self, now: Duration, policy: &mut BackoffPolicy) {
        self.backoff.fail_without_first_wait(now, policy);
    }

    pub(super) fn skip_backoff(&mut self) {
        self.backoff.skip_wait();
    }

    pub(super) fn reset_backoff(&mut self) {
        self.backoff = Backoff::NONE;
    }

    /// The coordinator has accepted the member, so earlier trouble is over.
    pub(super) fn note_success(&mut self) {
        (self.backoff, self.refusal, self.last_error) = (Backoff::NONE, None, None);
    }

    pub(super) fn note_error(&mut self, code: i16) {
        self.last_error = Some(code);
    }

    /// Says whether the code differs from that of the refusal before.
    pub(super) fn note_refusal(&mut self, refusal: Refusal) -> bool {
        self.note_error(refusal.code);
        self.refusal.replace(refusal).is_none_or(|earlier| earlier.code != refusal.code)
    }

    pub(super) fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    pub(super) fn last_error(&self) -> Option<i16> {
        self.last_error
    }
}
