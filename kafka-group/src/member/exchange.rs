//! The conversation with the coordinator: what to send next, and which reply is awaited.

use core::time::Duration;

use super::clocks::Backoff;
use super::consumer::{InstanceIdWait, Unsent};
use super::error::{Error, ErrorKind};
use super::event::Reason;
use super::ownership::Slot;
use super::refusal::is_routine;
use super::request::{Api, Request, Ticket};
use super::text::Field;
use super::{Member, Presence, Stage};
use crate::code;
use crate::storage::Storage;

/// What a parked request is allowed beyond the rebalance timeout.
const PARKING_MARGIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Join,
    Sync,
    Heartbeat,
    /// A static member that has returned asks what the group holds.
    Describe,
    Leave,
    /// A static KIP-848 member frees its own instance id, which would otherwise refuse its join.
    Vacate,
}

#[derive(Clone, Copy)]
pub(super) struct Flight {
    pub(super) ticket: Ticket,
    pub(super) step: Step,
    pub(super) sent: Duration,
}

pub(super) struct Link {
    pub(super) coordinator: Option<i32>,
    pub(super) flight: Option<Flight>,
    pub(super) serial: u32,
    pub(super) retry: Backoff,
    abandoned: Option<Ticket>,
}

impl Link {
    pub(super) const fn new(serial: u32) -> Self {
        Self { coordinator: None, flight: None, serial, retry: Backoff::NONE, abandoned: None }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.flight.map(|flight| flight.sent.saturating_add(flight.ticket.timeout()))
    }

    pub(super) fn is_parked(&self) -> bool {
        self.flight.is_some_and(|flight| flight.ticket.parks())
    }

    /// Stops waiting for the reply. Only a parked request is worth dropping the connection for.
    pub(super) fn abandon_parked(&mut self) {
        if let Some(flight) = self.flight.take().filter(|flight| flight.ticket.parks()) {
            self.abandoned = Some(flight.ticket);
        }
    }
}

impl<S: Storage> Member<S> {
    /// The node id of the coordinator, to which all requests go.
    pub fn coordinator(&self) -> Option<i32> {
        self.state.link.coordinator
    }

    /// Whether the member needs the host to look the coordinator up.
    pub fn wants_coordinator(&self) -> bool {
        self.coordinator().is_none() && !matches!(self.state.stage, Stage::Out | Stage::Ended)
    }

    /// Gives the result of FindCoordinator.
    pub fn set_coordinator(&mut self, now: Duration, node_id: i32) {
        self.handle_timeout(now);
        if self.coordinator() != Some(node_id) {
            self.forget_coordinator(now);
            self.state.link.coordinator = Some(node_id);
        }
    }

    /// The host could not reach the coordinator, or heard that it has moved. This revokes nothing.
    pub fn forget_coordinator(&mut self, now: Duration) {
        self.handle_timeout(now);
        self.lose_coordinator();
        self.settle();
    }

    /// Whether [`poll_request`](Self::poll_request) has something to send.
    pub fn request_due(&self, now: Duration) -> bool {
        self.due(now).is_some()
    }

    fn due(&self, now: Duration) -> Option<Step> {
        self.coordinator()?;
        let (step, at) = self.next_request()?;
        (at <= now.max(self.state.clocks.now)).then_some(step)
    }

    /// The next request, and the time from which it may go.
    pub(super) fn next_request(&self) -> Option<(Step, Duration)> {
        let state = &self.state;
        if state.link.flight.is_some() {
            return None;
        }
        let classic = self.settings.is_classic();
        let step = match state.stage {
            Stage::Out | Stage::Ended => return None,
            Stage::Joining
                if !classic && self.is_static() && state.presence == Presence::Present =>
            {
                Step::Vacate
            }
            Stage::Joining => Step::Join,
            Stage::Stable if self.is_ready_to_rejoin() => Step::Join,
            Stage::Stable if self.is_ready_to_inspect() => Step::Describe,
            Stage::Syncing => Step::Sync,
            Stage::Assigning { .. } if state.duty.is_ready() => Step::Sync,
            Stage::Assigning { .. } | Stage::Stable => Step::Heartbeat,
            Stage::Leaving { .. } => Step::Leave,
        };
        let routine = step == Step::Heartbeat && (classic || !state.unsent.any());
        let at = if routine { state.clocks.heartbeat_at } else { Duration::ZERO };
        Some((step, at.max(state.link.retry.until)))
    }

    /// The request to send now, if any. There is at most one in flight.
    pub fn poll_request(&mut self, now: Duration) -> Option<(Ticket, Request<'_>)> {
        self.handle_timeout(now);
        let mut step = self.due(now)?;
        if let Err(error) = self.prepare(step) {
            self.fail(error);
            self.settle();
            // Only a leave can follow, and it needs no preparing.
            step = self.due(now)?;
        }
        let ticket = self.launch(step);
        self.settle();
        let request = if self.settings.is_classic() {
            self.classic_request(step)
        } else {
            self.consumer_request(step)
        };
        Some((ticket, request))
    }

    fn prepare(&mut self, step: Step) -> Result<(), Error> {
        if step == Step::Join {
            if self.settings.is_classic() {
                self.prepare_join()?;
            }
            self.state.owes_round |= self.owned.slots.iter().any(Slot::is_held);
            (self.state.stage, self.state.presence) = (Stage::Joining, Presence::Present);
            self.state.has_let_commit_go_first = false;
            // A static member's first join only takes its place back, and starts no rebalance.
            let returns = self.is_static() && !self.fields.has(Field::MemberId);
            self.state.rejoin.take_if(|reason| !(returns && matches!(reason, Reason::Requested)));
            self.state.unsent = Unsent::ALL;
        } else if step == Step::Sync && self.state.stage != Stage::Syncing {
            self.prepare_sync()?;
            self.state.stage = Stage::Syncing;
        }
        Ok(())
    }

    fn launch(&mut self, step: Step) -> Ticket {
        let api = match step {
            _ if !self.settings.is_classic() => Api::ConsumerGroupHeartbeat,
            Step::Join => Api::JoinGroup,
            Step::Sync => Api::SyncGroup,
            Step::Heartbeat => Api::Heartbeat,
            Step::Describe => Api::DescribeGroups,
            Step::Leave | Step::Vacate => Api::LeaveGroup,
        };
        let usual = self.settings.request_timeout;
        let timeout = match api {
            Api::JoinGroup | Api::SyncGroup => self.patience(),
            _ if matches!(step, Step::Heartbeat | Step::Describe) => {
                usual.min(self.longest_reply_time())
            }
            _ => usual,
        };
        let state = &mut self.state;
        state.link.serial = state.link.serial.wrapping_add(1);
        let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX).max(1);
        let ticket = Ticket { serial: state.link.serial, timeout_ms, api };
        state.link.flight = Some(Flight { ticket, step, sent: state.clocks.now });
        ticket
    }

    /// The longest timeout for a request that keeps heartbeats waiting, such as a commit on their
    /// connection. It leaves time to connect again before the session ends.
    pub fn longest_reply_time(&self) -> Duration {
        self.session_timeout() / 2
    }

    /// How long one step of a classic rebalance may take before the member starts again.
    pub(super) fn patience(&self) -> Duration {
        self.settings.request_timeout.max(self.rebalance_timeout() + PARKING_MARGIN)
    }

    /// Whether the member has given up on this request while it may still block the connection.
    ///
    /// A broker serves a connection's requests one at a time, so the host must reconnect before
    /// anything else can get through. The coordinator stays known.
    pub fn is_abandoned(&self, ticket: Ticket) -> bool {
        self.state.link.abandoned == Some(ticket)
    }

    /// The request will get no reply: its connection closed, or it timed out.
    pub fn handle_failure(&mut self, now: Duration, ticket: Ticket) {
        self.handle_timeout(now);
        if self.awaits(ticket) {
            self.lose_coordinator();
            self.settle();
        }
    }

    /// A request or its reply takes `needed` bytes, more than the host's buffer can ever hold. The
    /// member leaves the group and fails, so that the other members can go on without it. For a
    /// reply, first ask whether the member still [awaits](Self::awaits) it.
    pub fn handle_oversize(&mut self, now: Duration, needed: usize) {
        self.handle_timeout(now);
        self.fail(Error::new(ErrorKind::Oversize { needed }, ""));
        self.settle();
    }

    /// Whether the member still waits for the reply to this request.
    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.state.link.flight.is_some_and(|flight| flight.ticket == ticket)
    }

    /// The request just polled is not on the connection, and is due again.
    #[cfg(feature = "wire")]
    pub(crate) fn take_back(&mut self) {
        self.state.link.flight = None;
        self.state.unsent = Unsent::ALL;
    }

    /// The request just polled can never be sent to this broker.
    #[cfg(feature = "wire")]
    pub(crate) fn handle_unsendable(&mut self, error: Error) {
        self.take_back();
        self.fail_unadmitted(error);
        self.settle();
    }

    /// The reply has an error code other than 0, and perhaps a message.
    ///
    /// For LeaveGroup v3 and later, pass the member's own code if the top-level one is 0.
    pub fn handle_error(
        &mut self,
        now: Duration,
        ticket: Ticket,
        code: i16,
        message: Option<&str>,
    ) {
        self.handle_reply(now, ticket, ticket.api, |member, flight| {
            member.react(flight, code, message.unwrap_or_default());
            Ok(())
        });
    }

    /// Runs `handle` if `ticket` is awaited and is for `api`. An error from it is final.
    pub(super) fn handle_reply(
        &mut self,
        now: Duration,
        ticket: Ticket,
        api: Api,
        handle: impl FnOnce(&mut Self, Flight) -> Result<(), Error>,
    ) {
        self.handle_timeout(now);
        let awaited = |flight: &mut Flight| flight.ticket == ticket && ticket.api == api;
        if let Some(flight) = self.state.link.flight.take_if(awaited) {
            if let Err(error) = handle(self, flight) {
                self.fail(error);
            }
            self.settle();
        }
    }

    pub(super) fn react(&mut self, flight: Flight, code: i16, message: &str) {
        (self.state.unsent, self.state.last_error) = (Unsent::ALL, Some(code));
        if flight.ticket.parks() {
            // The session stood still for as long as the coordinator held the request.
            let clocks = &mut self.state.clocks;
            clocks.session_from = clocks.session_from.saturating_add(clocks.now - flight.sent);
        }
        match code {
            _ if is_routine(code) => self.wait_for_coordinator(flight, code),
            _ if flight.step == Step::Describe => self.do_without_description(),
            // Whatever else the coordinator says to a leave, there is nothing more to be done.
            _ if flight.step == Step::Leave => self.finish_leave(true),
            _ if flight.step == Step::Vacate => self.state.presence = Presence::Absent,
            code::FENCED_INSTANCE_ID => self.fence(ErrorKind::Fenced),
            code::UNRELEASED_INSTANCE_ID => self.wait_for_instance_id(flight),
            code::UNKNOWN_MEMBER_ID | code::ILLEGAL_GENERATION | code::FENCED_MEMBER_EPOCH => {
                self.handle_eviction(code);
            }
            _ if self.settings.is_classic() => self.react_classic(flight, code),
            _ => self.react_consumer(flight, code, message),
        }
    }

    pub(super) fn handle_eviction(&mut self, code: i16) {
        if matches!(code, code::UNKNOWN_MEMBER_ID | code::GROUP_ID_NOT_FOUND) {
            self.state.presence = Presence::Absent;
            if self.settings.is_classic() {
                self.fields.clear(Field::MemberId);
            }
        }
        self.evict(Reason::Evicted { code });
        // The first rejoin goes at once; a coordinator that keeps refusing is not hammered.
        match self.state.link.retry.failures {
            0 => self.state.link.retry.failures = 1,
            _ => self.back_off(),
        }
    }

    pub(super) fn lose_coordinator(&mut self) {
        self.restart_wait_for_instance_id();
        self.state.link.coordinator = None;
        if let Some(flight) = self.state.link.flight.take() {
            self.state.link.abandoned = Some(flight.ticket);
            self.retry(flight.step);
        }
        self.state.clocks.heartbeat_at = Duration::ZERO;
    }

    /// The request failed, and may or may not have taken effect.
    pub(super) fn retry(&mut self, step: Step) {
        if step == Step::Sync {
            self.state.stage = Stage::Joining;
        }
        self.state.unsent = Unsent::ALL;
        self.back_off();
    }

    pub(super) fn back_off(&mut self) {
        let state = &mut self.state;
        state.link.retry.fail(state.clocks.now, &self.settings, &mut state.rng);
    }

    /// The coordinator restarted the session at `from` or later.
    pub(super) fn renew_session(&mut self, from: Duration) {
        let state = &mut self.state;
        state.clocks.session_from = from;
        state.clocks.heartbeat_at = from.saturating_add(self.settings.heartbeat_interval);
        state.history.last_heartbeat = Some(state.clocks.now);
        (state.link.retry, state.refusal, state.last_error) = (Backoff::NONE, None, None);
        (state.session_in_doubt, state.instance_id_wait) = (false, InstanceIdWait::None);
    }
}

pub(super) fn millis(time: Duration) -> i32 {
    i32::try_from(time.as_millis()).unwrap_or(i32::MAX)
}
