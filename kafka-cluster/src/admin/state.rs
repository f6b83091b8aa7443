//! The cluster behind a lock, between the callers and the network's thread.
//!
//! A caller writes its own request, as soon as its route is ready. So requests may borrow from the
//! caller, and the network's side only has to hand out what comes back.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    string::String,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Waker,
    time::Duration,
    vec::Vec,
};

use bytes::Bytes;
use kafka_wire::{ApiKey, List, Message};

use super::{
    Destination, Error, Reply,
    failure::{Cause, Failure},
    routing::{Router, describe},
};
use crate::{
    Action, Cluster, Config, Disconnect, Event, Heap, Link, Machine, Received, Route, Topics,
    Transmit,
    backoff::Doubling,
    network::{self, Clock, Driver, Failures, Frame, Network, Notifier, Shared as _},
};

/// The network's thread, which stops when this is dropped. Every client and every call holds it.
pub(super) struct Running(Arc<Shared>);

impl Running {
    pub fn start(config: &Config<'_>) -> Result<Self, Error> {
        let network = Network::new(config)?;
        let shared = Arc::new(Shared::new(config, network.notifier())?);
        network.start("kafka-admin", Arc::clone(&shared), ())?;
        Ok(Self(shared))
    }

    pub fn shared(&self) -> &Shared {
        &self.0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().0.is_stopped = true;
        self.0.notify();
    }
}

pub(super) struct Shared {
    state: Mutex<State>,
    notifier: Notifier,
    pub clock: Clock,
    pub request_timeout: Duration,
    pub retry_backoff: Doubling,
}

pub(super) struct State {
    /// One request is in flight on a route, so the route tells whose reply comes. A change that
    /// waits its turn here, and not in a socket, is known to be unmade if the connection ends.
    pub cluster: Cluster<Heap>,
    router: Router,
    pub waiters: BTreeMap<u64, Waiter>,
    pub next_waiter: u64,
    /// Requests that callers have written, for the network to take before anything else.
    pub outbox: VecDeque<(Action, Vec<u8>)>,
    /// Why the network has ended, once it has.
    pub end: Option<String>,
    failures: Failures,
    /// Some route may have become ready, or been found.
    has_changed: bool,
    is_stopped: bool,
}

/// A caller that waits for an exchange, or just for time to pass.
pub(super) struct Waiter {
    pub stage: Stage,
    pub deadline: Duration,
    /// There is none between its waking and its next look.
    pub waker: Option<Waker>,
}

pub(super) enum Stage {
    Sleeping,
    /// For this route to be ready, or to say where the request goes.
    Routing {
        route: Route,
        has_seen_metadata: bool,
    },
    Sent {
        route: Route,
        api: ApiKey,
        peer: String,
    },
    Done(Result<Reply, Failure>),
}

impl Shared {
    fn new(config: &Config<'_>, notifier: Notifier) -> Result<Self, Error> {
        let state = State {
            cluster: Cluster::new(&config.with_auto_create_topics(false), network::seed()?)?,
            router: Router::default(),
            waiters: BTreeMap::new(),
            next_waiter: 0,
            outbox: VecDeque::new(),
            end: None,
            failures: Failures::default(),
            has_changed: false,
            is_stopped: false,
        };
        Ok(Self {
            state: Mutex::new(state),
            notifier,
            clock: Clock::start(),
            request_timeout: config.tuning.request_timeout,
            retry_backoff: config.tuning.retry_backoff,
        })
    }

    pub fn notify(&self) {
        self.notifier.notify();
    }
}

impl network::Shared for Shared {
    type Driver = State;

    fn lock(&self) -> (MutexGuard<'_, State>, Duration) {
        (self.state.lock().unwrap_or_else(PoisonError::into_inner), self.clock.now())
    }
}

impl State {
    /// See [`Router::route`].
    pub fn route(
        &mut self,
        now: Duration,
        destination: Destination<'_>,
        since: Duration,
        has_seen_metadata: bool,
    ) -> Result<Option<Route>, Failure> {
        self.router.route(&mut self.cluster, now, destination, since, has_seen_metadata)
    }

    /// A broker has said that it is not this destination.
    pub fn forget(&mut self, now: Duration, destination: Destination<'_>) {
        self.router.forget(&mut self.cluster, now, destination);
    }

    /// Ends the attempts that depended on a connection which has closed. Says whether any had.
    fn take_events(&mut self) -> bool {
        let mut has_closed = false;
        while let Some(event) = self.cluster.poll_event() {
            if let Event::Closed { route, has_failed } = event {
                self.handle_closed_route(
                    route,
                    self.cluster.last_failure(route).filter(|_| has_failed),
                );
                has_closed = true;
            }
        }
        self.has_changed |= has_closed;
        has_closed
    }

    fn handle_closed_route(&mut self, closed: Route, failure: Option<Disconnect>) {
        let unreachable = failure.map(|cause| self.unreachable(closed, cause));
        for Waiter { stage, .. } in self.waiters.values_mut() {
            let failure = match stage {
                Stage::Routing { route, .. } if *route == closed => unreachable.clone(),
                Stage::Sent { route, peer, .. } if *route == closed => {
                    Some(Failure { peer: mem::take(peer), cause: Cause::Lost(failure) })
                }
                _ => None,
            };
            if let Some(failure) = failure {
                *stage = Stage::Done(Err(failure));
            }
        }
        if failure.is_some() && closed != Route::ANY_BROKER {
            self.router.forget_coordinators_behind(&mut self.cluster, closed);
        }
    }

    fn unreachable(&self, route: Route, cause: Disconnect) -> Failure {
        // A login that one broker refuses, all do. But one address may have another's certificate,
        // or lead to another cluster, while the next will do.
        let is_login =
            matches!(cause, Disconnect::Protocol(kafka_wire::connection::Error::Sasl { .. }));
        let is_final = cause.is_refusal() && (is_login || self.cluster.is_unreachable());
        // A token provider may well recover before the call's deadline.
        #[cfg(feature = "sasl-oauthbearer")]
        let is_final = is_final && !matches!(cause, Disconnect::NoToken(_));
        let detail = self.cluster.address(route).and_then(|it| self.failures.detail(it, cause));
        let detail = detail.or(self.cluster.failure_reason(cause));
        let cause = Cause::Unreachable { cause, detail: detail.map(String::from), is_final };
        Failure { peer: describe(&self.cluster, route), cause }
    }

    /// Gives a reply to its caller, unless that has gone.
    fn deliver(&mut self, from: Route, version: i16, body: impl FnOnce() -> Bytes) {
        for Waiter { stage, .. } in self.waiters.values_mut() {
            if let Stage::Sent { route, api, peer } = stage
                && *route == from
            {
                *stage = Stage::Done(Ok(Reply {
                    api: *api,
                    version,
                    body: body(),
                    peer: mem::take(peer),
                }));
                return;
            }
        }
    }

    fn is_routing(&self) -> bool {
        self.waiters.values().any(|waiter| matches!(waiter.stage, Stage::Routing { .. }))
    }
}

impl Machine for State {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, crate::Error> {
        if let Some((_, request)) = self.outbox.front() {
            let needed = request.len();
            buffer
                .get_mut(..needed)
                .ok_or(crate::Error::BufferTooSmall { needed })?
                .copy_from_slice(request);
            return Ok(self.outbox.pop_front().map(|(action, _)| self.cluster.transmit(action)));
        }
        self.has_changed |= self.cluster.poll_timeout().is_some_and(|at| at <= now);
        self.cluster.handle_timeout(now);
        self.take_events();
        let mut action = None;
        // Only the list of brokers is kept, and only a caller needs it fresh.
        if self.cluster.wants_metadata() && self.is_routing() {
            action = self.cluster.request_metadata(now, Topics::Named(List::new()), buffer)?;
        }
        if action.is_none() {
            action = self.cluster.poll_action(now, buffer)?;
        }
        Ok(action.map(|action| self.cluster.transmit(action)))
    }

    fn poll_timeout(&self) -> Option<Duration> {
        let asleep = self.waiters.values().filter(|waiter| waiter.waker.is_some());
        asleep.map(|waiter| waiter.deadline).chain(self.cluster.poll_timeout()).min()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.cluster.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.cluster.handle_closed(now, link, cause);
        self.take_events();
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.cluster.frame_len(now, link, received)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    fn handle_token(&mut self, now: Duration, answer: crate::TokenAnswer<'_>) {
        self.cluster.handle_token(now, answer);
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped
    }
}

impl Driver for State {
    fn machine(&mut self) -> &mut dyn Machine {
        self
    }

    fn failures(&mut self) -> &mut Failures {
        &mut self.failures
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>) {
        self.has_changed = true;
        match self.cluster.handle_frame(now, link, &frame) {
            Some(Received::Reply { route, reply, .. }) => {
                let (version, start) = (reply.version(), frame.len() - reply.body().len());
                self.deliver(route, version, || frame.keep().slice(start..));
            }
            Some(Received::Metadata(metadata)) => {
                self.cluster.accept_metadata();
                for waiter in self.waiters.values_mut() {
                    if let Stage::Routing { has_seen_metadata, .. } = &mut waiter.stage {
                        *has_seen_metadata = true;
                    }
                }
                self.deliver(Route::ANY_BROKER, metadata.version(), || {
                    let mut body = Vec::new();
                    // What was read at a version can be written at it.
                    _ = metadata.response().encode_to_vec(metadata.version(), &mut body);
                    body.into()
                });
            }
            Some(Received::Coordinator { route, found }) => {
                self.router.handle_lookup(now, route, found)
            }
            _ => {}
        }
        self.take_events();
    }

    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool {
        let has_closed = self.take_events();
        let has_changed = mem::take(&mut self.has_changed);
        for waiter in self.waiters.values_mut() {
            let is_due = match waiter.stage {
                Stage::Done(_) => true,
                Stage::Routing { .. } => has_changed,
                Stage::Sleeping | Stage::Sent { .. } => false,
            };
            wakers.extend(waiter.waker.take_if(|_| is_due || waiter.deadline <= now));
        }
        has_closed
    }

    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>) {
        self.end = Some(reason.into());
        wakers.extend(self.waiters.values_mut().filter_map(|waiter| waiter.waker.take()));
    }
}
