//! One route's connection, from attempt to attempt.
//!
//! ```text
//! Down -> Wanted -> Connecting -> Handshaking -> Established
//!  ^                    |              |              |
//!  +------ Closing <----+--------------+--------------+
//! ```

use core::time::Duration;

use kafka_wire::connection::{self, Client};

use super::{Route, dialing::Attempts, events::Unreported, failures::RECENTLY};
use crate::{Disconnect, Link, Storage, TroubleTimer, backoff::Backoff, storage::Text};

/// What a place in the table is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unused,
    AnyBroker,
    Coordinator,
    Broker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Down,
    /// The owner has a request for it, and the host is yet to hear.
    Wanted,
    Connecting {
        since: Duration,
        deadline: Duration,
    },
    /// Agreeing on versions, logging in, and asking which cluster the broker belongs to.
    Handshaking,
    Established,
    /// We have given it up, and the host is yet to hear.
    Closing,
}

/// A request that the cluster makes itself. It has its connection to itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnRequest {
    ClusterId,
    Metadata(super::metadata::Asked),
    /// For this route, unless it has been given up since.
    FindCoordinator(Option<Route>),
}

pub(super) struct Connection<S: Storage, T, const N: usize> {
    role: Role,
    node: Option<i32>,
    host: S::Name,
    port: u16,
    state: State,
    generation: u32,
    own_request: Option<OwnRequest>,
    /// When the last bytes came, or the connection was made.
    last_heard: Duration,
    /// How much of a frame has come, and when its first bytes did.
    partial_frame: Option<(usize, Duration)>,
    last_failure: Option<Disconnect>,

    pub client: Client<T, N>,
    pub backoff: Backoff,
    pub attempts: Attempts,
    /// How long it has been failing while other connections were open.
    pub trouble: TroubleTimer,
    pub unreported: Unreported,
}

impl<S: Storage, T: Copy, const N: usize> Connection<S, T, N> {
    pub const UNUSED: Self = Self {
        role: Role::Unused,
        node: None,
        host: Text::EMPTY,
        port: 0,
        state: State::Down,
        generation: 0,
        own_request: None,
        last_heard: Duration::ZERO,
        partial_frame: None,
        last_failure: None,
        client: Client::new(),
        backoff: Backoff::NONE,
        attempts: Attempts::NONE,
        trouble: TroubleTimer::STOPPED,
        unreported: Unreported::NONE,
    };

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn set_role(&mut self, role: Role) {
        self.role = role;
    }

    pub fn node(&self) -> Option<i32> {
        self.node
    }

    pub fn set_node(&mut self, node: Option<i32>) {
        self.node = node;
    }

    pub fn address(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    /// The host name must fit.
    pub fn set_address(&mut self, (host, port): (&str, u16)) {
        self.host.set_clipped(host);
        self.port = port;
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn link(&self, route: Route) -> Link {
        Link { index: route.0, generation: self.generation }
    }

    /// Whether the host has a socket for it, and may still speak of `link`.
    pub fn is_link(&self, link: Link) -> bool {
        self.generation == link.generation && self.has_socket()
    }

    pub fn has_socket(&self) -> bool {
        self.is_open() || matches!(self.state, State::Connecting { .. })
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Handshaking | State::Established)
    }

    /// Whether it takes one of the owner's requests now.
    pub fn is_ready(&self, now: Duration) -> bool {
        self.state == State::Established && self.own_request.is_none() && self.client.is_ready(now)
    }

    /// Whether it is ready, with nothing in flight.
    pub fn is_idle(&self, now: Duration) -> bool {
        self.is_ready(now) && self.client.in_flight() == 0
    }

    /// A new connection would forget the lost requests, so the owner must have heard of them.
    pub fn can_connect(&self) -> bool {
        self.state == State::Down && self.backoff.is_over() && !self.unreported.is_closed
    }

    pub fn want(&mut self) {
        if self.can_connect() {
            self.state = State::Wanted;
        }
    }

    pub fn start_connecting(&mut self, now: Duration, timeout: Duration) {
        self.generation = self.generation.wrapping_add(1);
        self.state = State::Connecting { since: now, deadline: now.saturating_add(timeout) };
    }

    /// Gives how long connecting took, unless the connection was made already.
    pub fn open(&mut self, now: Duration, entropy: [u8; 16]) -> Option<Duration> {
        let State::Connecting { since, .. } = self.state else { return None };
        self.client.open(now, entropy);
        (self.state, self.last_heard, self.partial_frame) = (State::Handshaking, now, None);
        Some(now.saturating_sub(since))
    }

    /// Whether the cluster's id is all that is left to ask.
    pub fn is_ready_to_identify(&self, now: Duration) -> bool {
        self.state == State::Handshaking && self.own_request.is_none() && self.client.is_ready(now)
    }

    pub fn establish(&mut self) {
        self.state = State::Established;
    }

    pub fn start_own_request(&mut self, request: OwnRequest) {
        self.own_request = Some(request);
    }

    /// The route may serve another key by the time that the reply comes.
    pub fn disown_lookup(&mut self, route: Route) {
        if self.own_request == Some(OwnRequest::FindCoordinator(Some(route))) {
            self.own_request = Some(OwnRequest::FindCoordinator(None));
        }
    }

    pub fn take_own_request(&mut self) -> Option<OwnRequest> {
        self.own_request.take()
    }

    /// So many bytes of a frame have come. While that grows, no request times out.
    pub fn see_partial_frame(&mut self, now: Duration, bytes: usize) {
        let (before, since) = self.partial_frame.unwrap_or((0, now));
        if bytes > before {
            (self.partial_frame, self.last_heard) = (Some((bytes, since)), now);
            self.client.handle_progress(now);
        }
    }

    /// A frame is whole. Gives how long it took from its first bytes.
    pub fn end_frame(&mut self, now: Duration) -> Duration {
        self.last_heard = now;
        self.partial_frame.take().map_or(Duration::ZERO, |(_, since)| now.saturating_sub(since))
    }

    pub fn is_slowed(&self, now: Duration) -> bool {
        let is_arriving = self.partial_frame.is_some() && !self.is_silent_for(now, RECENTLY);
        self.is_open() && (is_arriving || self.client.is_throttled(now))
    }

    pub fn is_silent_for(&self, now: Duration, time: Duration) -> bool {
        self.is_open() && now.saturating_sub(self.last_heard) >= time
    }

    pub fn last_failure(&self) -> Option<Disconnect> {
        self.last_failure
    }

    pub fn set_last_failure(&mut self, cause: Option<Disconnect>) {
        self.last_failure = cause;
    }

    /// Ends the connection, if there is one, and gives the cluster's own request that is lost.
    pub fn close(&mut self) -> Option<OwnRequest> {
        match self.state {
            State::Wanted => self.state = State::Down,
            State::Down | State::Closing => {}
            _ => (self.state, self.unreported.is_closed) = (State::Closing, true),
        }
        self.client.close();
        // Its tag is not the owner's.
        self.own_request.take().inspect(|_| _ = self.client.poll_abandoned())
    }

    /// The host has closed its side, or is being told to. Says whether that was still to come.
    pub fn finish_closing(&mut self) -> bool {
        let is_closing = self.state == State::Closing;
        if is_closing {
            self.state = State::Down;
        }
        is_closing
    }

    pub fn timeout(&self) -> Option<Duration> {
        match self.state {
            State::Down | State::Wanted | State::Closing => self.backoff.timeout(),
            State::Connecting { deadline, .. } => Some(deadline),
            State::Handshaking | State::Established => self.client.poll_timeout(),
        }
    }

    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), Disconnect> {
        self.backoff.handle_timeout(now);
        match self.state {
            State::Connecting { deadline, .. } if now >= deadline => Err(Disconnect::TimedOut),
            _ if self.is_open() => self.client.handle_timeout(now).map_err(Disconnect::Protocol),
            _ => Ok(()),
        }
    }

    /// Writes the next frame of the negotiation or of a login.
    pub fn poll_handshake(
        &mut self,
        now: Duration,
        config: &connection::Config<'_>,
        buffer: &mut [u8],
    ) -> Result<Option<usize>, connection::Error> {
        let config = config.with_newest_api_versions(self.attempts.api_versions());
        self.client.poll_transmit(now, &config, buffer)
    }
}
