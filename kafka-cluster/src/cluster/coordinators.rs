//! Finding the coordinator of a group, a transactional id or a share partition.

use core::time::Duration;

use kafka_wire::{
    ErrorCode, List,
    messages::{FindCoordinatorRequest, FindCoordinatorResponse},
};

use super::{
    Action, Cluster, Received, Route,
    brokers::{check_host, usable_address},
    connection::{OwnRequest, Role},
};
use crate::{
    Error, Storage,
    backoff::Backoff,
    storage::{List as _, Text},
};

/// From this version a request has a list of keys (KIP-699).
const FIRST_WITH_LIST: i16 = 4;

/// What a coordinator is looked up by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyType(pub i8);

impl KeyType {
    /// A group id.
    pub const GROUP: Self = Self(0);
    /// A transactional id.
    pub const TRANSACTION: Self = Self(1);
    /// A share partition, as `group:topic id:partition`.
    pub const SHARE: Self = Self(2);
}

/// The search for one coordinator. Its node and address are kept with its route.
pub(super) struct Coordinator<S: Storage> {
    route: Route,
    key_type: KeyType,
    key: S::Key,
    is_wanted: bool,
    backoff: Backoff,
    /// How often the broker that was found has answered.
    answers: u8,
}

impl<S: Storage> Coordinator<S> {
    pub fn timeout(&self) -> Option<Duration> {
        self.backoff.timeout()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.backoff.handle_timeout(now);
    }
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The route to a key's coordinator, which lasts until it is [removed](Self::remove_coordinator).
    /// The lookup starts when the route is first wanted. Fixed storage gives its spare routes to
    /// brokers, so there call this before any metadata arrives.
    pub fn route_to_coordinator(&mut self, key_type: KeyType, key: &str) -> Result<Route, Error> {
        let mut known = self.coordinators.iter();
        if let Some(known) = known.find(|it| (it.key_type, &*it.key) == (key_type, key)) {
            return Ok(known.route);
        }
        if key.len() > S::Key::CAPACITY {
            return Err(Error::Full { table: "KEY_BYTES", capacity: S::Key::CAPACITY });
        }
        let (route, key) = (self.unused_route()?, Text::clipped(key));
        let coordinator = Coordinator {
            route,
            key_type,
            key,
            is_wanted: false,
            backoff: Backoff::NONE,
            answers: 0,
        };
        if let Err(full) = self.coordinators.append(coordinator) {
            return Err(Error::Full { table: "COORDINATORS", capacity: full.capacity });
        }
        self.connections[route.index()].set_role(Role::Coordinator);
        Ok(route)
    }

    /// The coordinator's node id. While it is not known, each call keeps the search going, and
    /// [`Received::Coordinator`] brings each answer.
    pub fn find_coordinator(&mut self, route: Route) -> Option<i32> {
        let node = self.node(route);
        if let Some(coordinator) = self.coordinator_mut(route) {
            coordinator.is_wanted = node.is_none() && coordinator.backoff.is_over();
        }
        node
    }

    /// The coordinator has moved, or may have. Its connection is closed.
    pub fn forget_coordinator(&mut self, route: Route) {
        let Some(coordinator) = self.coordinator_mut(route) else { return };
        // The last answer may be the very one that said "not me".
        if core::mem::take(&mut coordinator.answers) > 1 {
            coordinator.backoff.forget_attempts();
        }
        self.close(route);
        self.connections[route.index()].set_node(None);
    }

    /// Gives a coordinator's route up. Its connection is closed.
    pub fn remove_coordinator(&mut self, route: Route) {
        if let Some(index) = self.coordinators.iter().position(|it| it.route == route) {
            self.coordinators.remove_unordered(index);
            self.free(route);
            self.connections[Route::ANY_BROKER.index()].disown_lookup(route);
        }
    }

    pub(super) fn count_coordinator_answer(&mut self, route: Route) {
        if let Some(coordinator) = self.coordinator_mut(route) {
            coordinator.answers = coordinator.answers.saturating_add(1);
        }
    }

    /// An owner that still wants a coordinator asks again.
    pub(super) fn drop_lookups(&mut self) {
        self.coordinators.iter_mut().for_each(|coordinator| coordinator.is_wanted = false);
    }

    pub(super) fn poll_lookup(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let Some(index) = self.coordinators.iter().position(|it| it.is_wanted) else {
            return Ok(None);
        };
        if !self.poll_idle(now, Route::ANY_BROKER) {
            return Ok(None);
        }
        let (coordinator, tuning) = (&mut self.coordinators[index], &self.settings.tuning);
        let connection = &mut self.connections[Route::ANY_BROKER.index()];
        let oldest = i16::from(coordinator.key_type != KeyType::GROUP);
        let sent =
            connection.client.version::<FindCoordinatorRequest>(oldest..=6).and_then(|version| {
                let keys = [&*coordinator.key];
                let request = FindCoordinatorRequest::new().with_key_type(coordinator.key_type.0);
                let request = match version {
                    FIRST_WITH_LIST.. => request.with_coordinator_keys(List::of(&keys)),
                    _ => request.with_key(keys[0]),
                };
                let (config, timeout) = (self.settings.connection(), tuning.request_timeout);
                connection.client.send(
                    now,
                    &config,
                    &request,
                    version,
                    timeout,
                    T::default(),
                    buffer,
                )
            });
        if sent.is_ok() {
            connection.start_own_request(OwnRequest::FindCoordinator(Some(coordinator.route)));
            coordinator.is_wanted = false;
            // The wait starts now, as a lookup may succeed and name a broker that then says no.
            coordinator.backoff.start(now, tuning.retry_backoff, &mut self.random);
        }
        self.finish_send(now, Route::ANY_BROKER, sent.map(Some))
    }

    pub(super) fn handle_lookup<'f>(
        &mut self,
        route: Route,
        response: &FindCoordinatorResponse<'_>,
    ) -> Result<Received<'f, T>, Error> {
        let (code, node, host, port) = match response.coordinators().first() {
            Some(found) => (found.error_code(), found.node_id(), found.host(), found.port()),
            None => (response.error_code(), response.node_id(), response.host(), response.port()),
        };
        let found = match (ErrorCode::new(code), usable_address(node, host, port)) {
            (ErrorCode::NONE, Some(address)) => {
                check_host::<S>(host)?;
                self.aim(route, Role::Coordinator, node, address);
                // It may have been asked for again while this request was in flight.
                self.find_coordinator(route);
                Ok(node)
            }
            (ErrorCode::NONE, None) => Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
            (code, _) => Err(code),
        };
        Ok(Received::Coordinator { route, found })
    }

    fn coordinator_mut(&mut self, route: Route) -> Option<&mut Coordinator<S>> {
        self.coordinators.iter_mut().find(|coordinator| coordinator.route == route)
    }
}
