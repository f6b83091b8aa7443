//! Finding the coordinator, and sending it requests.

use core::time::Duration;

use crate::code;
use crate::member::coordinator::Purpose;
use crate::member::error::{Error, ErrorKind};
use crate::member::machine::Member;
use crate::member::protocol::is_final;
use crate::member::request::Request;
use crate::member::ticket::{Api, Ticket};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// The node id of the coordinator, to which all requests go.
    pub fn coordinator(&self) -> Option<i32> {
        self.common.coordinator.node_id()
    }

    /// Whether the member needs the host to look the coordinator up.
    pub fn wants_coordinator(&self) -> bool {
        self.coordinator().is_none() && self.common.lifecycle.needs_coordinator()
    }

    /// Gives the result of FindCoordinator.
    pub fn set_coordinator(&mut self, now: Duration, node_id: i32) {
        self.handle_timeout(now);
        if self.coordinator() != Some(node_id) {
            self.forget_coordinator(now);
            self.common.coordinator.set_node_id(Some(node_id));
        }
    }

    /// The host could not reach the coordinator, or heard that it has moved. This revokes nothing.
    pub fn forget_coordinator(&mut self, now: Duration) {
        self.handle_timeout(now);
        self.protocol.get_mut().lose_coordinator(&mut self.common);
        self.advance();
    }

    /// FindCoordinator gave an error code. Unless the error is final, the host asks again.
    pub fn handle_lookup_error(&mut self, now: Duration, code: i16) {
        self.handle_timeout(now);
        let api = Api::FindCoordinator;
        match code {
            code::NONE => {}
            // A lookup can outlast the member, whose last event may have been taken.
            _ if self.common.lifecycle.has_ended() => {}
            _ if is_final(code) => self.fail_to_join(Error::refused(api, code, "")),
            _ => self.common.note_refusal(api, code, ""),
        }
        self.advance();
    }

    /// Whether [`poll_request`](Self::poll_request) has something to send.
    pub fn request_due(&self, now: Duration) -> bool {
        self.due_request(now).is_some()
    }

    /// The request to send now, if any. There is at most one in flight.
    pub fn poll_request(&mut self, now: Duration) -> Option<(Ticket, Request<'_>)> {
        self.common.owned.accept_new_names();
        self.handle_timeout(now);
        let mut purpose = self.due_request(now)?;
        let prepared = self.protocol.get_mut().prepare_request(&mut self.common, purpose);
        if prepared.is_err() {
            self.fail_on_error(prepared);
            self.advance();
            // Only a leave can follow, and it needs no preparing.
            purpose = self.due_request(now)?;
        }
        let api = self.protocol.get().api(purpose);
        let timeout = self.reply_timeout(api, purpose);
        let ticket = self.common.coordinator.send(self.common.now, purpose, api, timeout);
        self.advance();
        Some((ticket, self.protocol.get_mut().write_request(&self.common, purpose)))
    }

    fn due_request(&self, now: Duration) -> Option<Purpose> {
        self.coordinator()?;
        let (purpose, at) = self.next_request()?;
        (at <= now.max(self.common.now)).then_some(purpose)
    }

    fn reply_timeout(&self, api: Api, purpose: Purpose) -> Duration {
        let usual = self.common.settings.request_timeout;
        match purpose {
            _ if api.may_be_parked() => self.common.rebalance_step_timeout(),
            Purpose::Heartbeat | Purpose::Describe => usual.min(self.longest_reply_time()),
            _ => usual,
        }
    }

    /// The longest timeout for a request that keeps heartbeats waiting, such as a commit on their
    /// connection. It leaves time to connect again before the session ends.
    pub fn longest_reply_time(&self) -> Duration {
        self.common.session.timeout() / 2
    }

    /// Whether the member still waits for the reply to this request.
    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.common.coordinator.in_flight() == Some(ticket)
    }

    /// Whether the member has given up on this request while it may still block the connection.
    ///
    /// A broker serves a connection's requests one at a time, so the host must reconnect before
    /// anything else can get through. The coordinator stays known.
    pub fn is_abandoned(&self, ticket: Ticket) -> bool {
        self.common.coordinator.is_abandoned(ticket)
    }

    /// The request will get no reply: its connection closed, or it timed out.
    pub fn handle_failure(&mut self, now: Duration, ticket: Ticket) {
        self.handle_timeout(now);
        if self.awaits(ticket) {
            self.forget_coordinator(now);
        }
    }

    /// A request or its reply takes `needed` bytes, more than the host's buffer can ever hold. The
    /// member leaves the group and fails, so that the other members can go on without it. For a
    /// reply, first ask whether the member still [awaits](Self::awaits) it.
    pub fn handle_oversize(&mut self, now: Duration, needed: usize) {
        self.handle_timeout(now);
        self.fail_on_error(Err(Error::new(ErrorKind::Oversize { needed }, "")));
        self.advance();
    }

    /// The request just polled is not on the connection, and is due again.
    #[cfg(feature = "wire")]
    pub(crate) fn take_back(&mut self) {
        let coordinator = &mut self.common.coordinator;
        if let Some(ticket) = coordinator.in_flight() {
            coordinator.take_request(ticket);
        }
        if self.protocol.classic().is_none() {
            // What the heartbeat would have said goes into the next.
            self.protocol.get_mut().handle_failure(Purpose::Heartbeat);
        }
    }

    /// The request just polled can never be sent to this broker.
    #[cfg(feature = "wire")]
    pub(crate) fn handle_unsendable(&mut self, error: Error) {
        self.take_back();
        self.fail_to_join(error);
        self.advance();
    }

    fn fail_to_join(&mut self, error: Error) {
        self.protocol.get().skip_leave_unless_admitted(&mut self.common);
        self.fail_on_error(Err(error));
    }
}
