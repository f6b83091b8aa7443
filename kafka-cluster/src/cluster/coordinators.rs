//! Finding the coordinator of a group, a transactional id or a share partition.
//!
//! Each key has one route. A lookup is sent only while the owner wants it, and each waits longer
//! than the last until a coordinator has kept answering.

use core::time::Duration;

use kafka_wire::{
    ErrorCode, List, connection,
    messages::{FindCoordinatorRequest, FindCoordinatorResponse},
};

use super::{
    Route,
    connection::{Connection, OwnRequest},
    settings::Settings,
    table::usable_address,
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

pub(super) struct Coordinators<S: Storage>(S::Coordinators<Coordinator<S>>);

/// The search for one coordinator. Its node and address are kept with its route.
struct Coordinator<S: Storage> {
    route: Route,
    key_type: KeyType,
    key: S::Key,
    is_wanted: bool,
    backoff: Backoff,
    /// How often the broker that was found has answered.
    answers: u8,
}

impl<S: Storage> Coordinators<S> {
    pub const NONE: Self = Self(crate::storage::List::EMPTY);

    pub fn clear(&mut self) {
        self.0.shorten(0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn route(&self, key_type: KeyType, key: &str) -> Option<Route> {
        self.0.iter().find(|it| (it.key_type, &*it.key) == (key_type, key)).map(|it| it.route)
    }

    /// Adds a key, on the route that `new_route` gives once the key is known to fit.
    pub fn add(
        &mut self,
        key_type: KeyType,
        key: &str,
        new_route: impl FnOnce() -> Result<Route, Error>,
    ) -> Result<Route, Error> {
        if key.len() > S::Key::CAPACITY {
            return Err(Error::Full { table: "KEY_BYTES", capacity: S::Key::CAPACITY });
        }
        let (route, key, backoff) = (new_route()?, Text::clipped(key), Backoff::NONE);
        let new = Coordinator { route, key_type, key, is_wanted: false, backoff, answers: 0 };
        match self.0.append(new) {
            Ok(()) => Ok(route),
            Err(full) => Err(Error::Full { table: "COORDINATORS", capacity: full.capacity }),
        }
    }

    /// Says whether the route was a coordinator's.
    pub fn remove(&mut self, route: Route) -> bool {
        let index = self.0.iter().position(|it| it.route == route);
        index.inspect(|&index| self.0.remove_unordered(index)).is_some()
    }

    /// The owner needs this coordinator, so a lookup is due unless it `is_known` or must wait.
    pub fn want(&mut self, route: Route, is_known: bool) {
        if let Some(coordinator) = self.get_mut(route) {
            coordinator.is_wanted = !is_known && coordinator.backoff.is_over();
        }
    }

    /// The coordinator may have moved. Says whether the route is a coordinator's.
    pub fn forget(&mut self, route: Route) -> bool {
        let Some(coordinator) = self.get_mut(route) else { return false };
        // The last answer may be the very one that said "not me".
        if core::mem::take(&mut coordinator.answers) > 1 {
            coordinator.backoff.forget_attempts();
        }
        true
    }

    pub fn count_answer(&mut self, route: Route) {
        if let Some(coordinator) = self.get_mut(route) {
            coordinator.answers = coordinator.answers.saturating_add(1);
        }
    }

    /// An owner that still wants a coordinator asks again.
    pub fn drop_lookups(&mut self) {
        self.0.iter_mut().for_each(|coordinator| coordinator.is_wanted = false);
    }

    pub fn is_lookup_due(&self) -> bool {
        self.0.iter().any(|coordinator| coordinator.is_wanted)
    }

    /// Writes the first lookup that is due, and gives the length of its frame.
    pub fn write_lookup<T: Copy + Default, const N: usize>(
        &mut self,
        now: Duration,
        connection: &mut Connection<S, T, N>,
        settings: &Settings<S>,
        random: &mut fastrand::Rng,
        buffer: &mut [u8],
    ) -> Result<Option<usize>, connection::Error> {
        let Some(coordinator) = self.0.iter_mut().find(|it| it.is_wanted) else { return Ok(None) };
        // Version 0 has no key type, and means a group.
        let oldest = i16::from(coordinator.key_type != KeyType::GROUP);
        let version = connection.client.version::<FindCoordinatorRequest>(oldest..=6)?;
        let keys = [&*coordinator.key];
        let request = FindCoordinatorRequest::new().with_key_type(coordinator.key_type.0);
        let request = match version {
            FIRST_WITH_LIST.. => request.with_coordinator_keys(List::of(&keys)),
            _ => request.with_key(keys[0]),
        };
        let own = OwnRequest::FindCoordinator(Some(coordinator.route));
        let len = connection.send_own(now, settings, own, (&request, version), buffer)?;
        coordinator.is_wanted = false;
        // The wait starts now, as a lookup may succeed and name a broker that then says no.
        coordinator.backoff.start(now, settings.tuning.retry_backoff, random);
        Ok(Some(len))
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.0.iter().filter_map(|coordinator| coordinator.backoff.timeout()).min()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.0.iter_mut().for_each(|coordinator| coordinator.backoff.handle_timeout(now));
    }

    fn get_mut(&mut self, route: Route) -> Option<&mut Coordinator<S>> {
        self.0.iter_mut().find(|coordinator| coordinator.route == route)
    }
}

/// The node id and address that a lookup has found.
pub(super) fn read_lookup<'a>(
    response: &FindCoordinatorResponse<'a>,
) -> Result<(i32, (&'a str, u16)), ErrorCode> {
    let (code, node, host, port) = match response.coordinators().first() {
        Some(found) => (found.error_code(), found.node_id(), found.host(), found.port()),
        None => (response.error_code(), response.node_id(), response.host(), response.port()),
    };
    match (ErrorCode::new(code), usable_address(node, host, port)) {
        (ErrorCode::NONE, Some(address)) => Ok((node, address)),
        (ErrorCode::NONE, None) => Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
        (code, _) => Err(code),
    }
}
