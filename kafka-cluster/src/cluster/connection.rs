//! One route's connection, from attempt to attempt.
//!
//! ```text
//! Down -> Wanted -> Connecting -> Handshaking -> Established
//!  ^                    |              |              |
//!  +------ Closing <----+--------------+--------------+
//! ```
//!
//! It does not leave `Down` before the owner has been told of every request that the last one lost.

use core::time::Duration;

use kafka_wire::{
    Request,
    connection::{self, Client},
};

use super::{
    Event, Route, attempts::Attempts, health::Health, metadata::Asked, settings::Settings,
};
use crate::{Disconnect, Link, Problem, Storage, storage::Text};

/// A connection that has brought bytes this recently is taken to be alive.
const RECENTLY: Duration = Duration::from_secs(1);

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
    /// The owner has a request for it, and the host has not been told.
    Wanted,
    Connecting {
        since: Duration,
        deadline: Duration,
    },
    /// Agreeing on versions, logging in, and asking which cluster the broker belongs to.
    Handshaking,
    Established,
    /// We have given it up, and the host has not been told.
    Closing,
}

/// A request that the cluster makes itself. It has its connection to itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnRequest {
    ClusterId,
    Metadata(Asked),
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
    last_received: Duration,
    /// How much of a frame has come, and when its first bytes did.
    partial_frame: Option<(usize, Duration)>,
    /// It has ended, and the owner has not been told.
    is_close_unreported: bool,

    pub client: Client<T, N>,
    pub attempts: Attempts,
    pub health: Health,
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
        last_received: Duration::ZERO,
        partial_frame: None,
        is_close_unreported: false,
        client: Client::new(),
        attempts: Attempts::NONE,
        health: Health::NEW,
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

    /// Points it at another broker, and starts afresh. The host name must fit.
    pub fn move_to(&mut self, (host, port): (&str, u16)) {
        self.host.set_clipped(host);
        (self.port, self.attempts) = (port, Attempts::NONE);
        self.health.forget_failures();
    }

    /// Points it at the next of several addresses, whose failures count together.
    pub fn try_next(&mut self, (host, port): (&str, u16)) {
        self.host.set_clipped(host);
        self.port = port;
        self.attempts.change_address();
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn link(&self, route: Route) -> Link {
        Link { index: route.index() as u16, generation: self.generation }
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

    /// A new connection would forget the lost requests, so the owner must have been told of them.
    pub fn can_connect(&self) -> bool {
        self.state == State::Down && self.health.backoff().is_over() && !self.is_close_unreported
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
        (self.state, self.last_received, self.partial_frame) = (State::Handshaking, now, None);
        Some(now.saturating_sub(since))
    }

    /// Whether the cluster's id is all that is left to ask.
    pub fn is_ready_to_identify(&self, now: Duration) -> bool {
        self.state == State::Handshaking && self.own_request.is_none() && self.client.is_ready(now)
    }

    pub fn establish(&mut self) {
        self.state = State::Established;
    }

    /// Writes a request of the cluster's own, and gives the length of its frame.
    pub fn send_own<'r>(
        &mut self,
        now: Duration,
        settings: &Settings<S>,
        own: OwnRequest,
        (request, version): (&impl Request<'r>, i16),
        buffer: &mut [u8],
    ) -> Result<usize, connection::Error>
    where
        T: Default,
    {
        let (config, timeout) = (settings.connection(), settings.tuning.request_timeout);
        let len =
            self.client.send(now, &config, request, version, timeout, T::default(), buffer)?;
        self.own_request = Some(own);
        Ok(len)
    }

    /// The route may serve another key by the time that the reply comes.
    pub fn cancel_lookup(&mut self, route: Route) {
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
            (self.partial_frame, self.last_received) = (Some((bytes, since)), now);
            self.client.handle_progress(now);
        }
    }

    /// A frame is whole. Gives how long it took from its first bytes.
    pub fn end_frame(&mut self, now: Duration) -> Duration {
        self.last_received = now;
        self.partial_frame.take().map_or(Duration::ZERO, |(_, since)| now.saturating_sub(since))
    }

    pub fn is_slowed(&self, now: Duration) -> bool {
        let is_arriving = self.partial_frame.is_some() && !self.is_silent_for(now, RECENTLY);
        self.is_open() && (is_arriving || self.client.is_throttled(now))
    }

    /// Whether it may have died silently, now that another has failed for `cause`.
    pub fn is_suspect(&self, now: Duration, cause: Disconnect) -> bool {
        match (self.role, cause) {
            // A coordinator may rightly hold a join for minutes.
            (Role::Coordinator, _) if self.client.in_flight() > 0 => false,
            // It is about to be asked who takes the lost broker's place.
            (Role::AnyBroker, _) if self.is_idle(now) => self.is_silent_for(now, RECENTLY),
            (_, Disconnect::Protocol(connection::Error::TimedOut { after, .. })) => {
                self.is_silent_for(now, after / 2)
            }
            _ => false,
        }
    }

    fn is_silent_for(&self, now: Duration, time: Duration) -> bool {
        self.is_open() && now.saturating_sub(self.last_received) >= time
    }

    /// Notes why the connection, or the attempt to make it, has failed. It must have a socket.
    pub fn record_failure(&mut self, cause: Disconnect) {
        if self.state != State::Established {
            let has_no_versions = self.client.versions().iter().next().is_none();
            self.attempts.fail(self.state == State::Handshaking && has_no_versions);
        }
        if cause == Disconnect::TimedOut {
            self.attempts.time_out();
        }
        self.health.record_failure(cause);
    }

    pub fn is_close_unreported(&self) -> bool {
        self.is_close_unreported
    }

    /// After a close, each lost request comes first, and then the close itself.
    pub fn poll_event(&mut self, route: Route) -> Option<Event<T>> {
        if !self.is_close_unreported {
            return self.health.take_has_recovered().then_some(Event::Recovered(route));
        }
        Some(self.client.poll_abandoned().map(Event::Lost).unwrap_or_else(|| {
            self.is_close_unreported = false;
            Event::Closed { route, has_failed: self.health.take_has_failed() }
        }))
    }

    pub fn poll_problem(&mut self) -> Option<Problem<'_>> {
        // An attempt that is under way may go to another address than the one that failed.
        if self.has_socket() {
            return None;
        }
        let (kind, cause) = self.health.take_problem()?;
        Some(Problem::new((&self.host, self.port), kind, cause))
    }

    /// Ends the connection, if there is one, and gives the cluster's own request that is lost.
    pub fn close(&mut self) -> Option<OwnRequest> {
        match self.state {
            State::Wanted => self.state = State::Down,
            State::Down | State::Closing => {}
            _ => (self.state, self.is_close_unreported) = (State::Closing, true),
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
            State::Down | State::Wanted | State::Closing => self.health.backoff().timeout(),
            State::Connecting { deadline, .. } => Some(deadline),
            State::Handshaking | State::Established => self.client.poll_timeout(),
        }
    }

    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), Disconnect> {
        self.health.handle_timeout(now);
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
