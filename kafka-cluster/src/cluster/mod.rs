//! The cluster as one machine.
//!
//! It keeps a table of [`connection`]s, each with a fixed purpose. A broker serves one request of a
//! connection at a time, and parks both fetches and joins. So metadata, each coordinator and each
//! broker have a connection of their own.

mod bootstrap;
mod brokers;
mod connection;
mod coordinators;
mod dialing;
mod events;
mod failures;
mod identity;
mod metadata;
mod receiving;
mod sending;
mod settings;

use core::{fmt, time::Duration};

#[cfg(feature = "admin")]
pub(crate) use self::metadata::FIRST_THAT_CAN_FORBID_CREATION;
use self::{
    bootstrap::Bootstrap,
    connection::{Connection, Role},
    coordinators::Coordinator,
    dialing::Experience,
    identity::{Identity, NewTopicIds},
    metadata::Refresh,
    settings::Settings,
};
pub use self::{
    coordinators::KeyType,
    events::Event,
    metadata::{Metadata, Topics},
    receiving::Received,
    sending::Action,
};
use crate::{Config, ConfigError, Disconnect, Login, Storage, TroubleTimer, storage::List};

/// The connections to one Kafka cluster, for one owner. See the [crate](crate) for the calling
/// contract.
///
/// Each of the owner's requests carries a tag `T`, which comes back with its reply or its loss. The
/// cluster's own requests carry `T::default()`, and never come back. Up to `IN_FLIGHT` requests
/// wait on a connection at one time.
pub struct Cluster<S: Storage, T = (), const IN_FLIGHT: usize = 1> {
    settings: Settings<S>,
    /// By [`Route::index`].
    connections: S::Links<Connection<S, T, IN_FLIGHT>>,
    coordinators: S::Coordinators<Coordinator<S>>,
    controller: Option<i32>,
    bootstrap: Bootstrap,
    experience: Experience,
    identity: Identity<S>,
    new_topic_ids: NewTopicIds<S>,
    refresh: Refresh,
    /// How long no connection has been answered.
    outage: TroubleTimer,
    /// Some connection may have an event or a problem for the owner.
    may_have_events: bool,
    may_have_problems: bool,
    /// The frame of the last [`Cluster::send_shared`].
    #[cfg(feature = "bytes")]
    chunks: alloc::vec::Vec<bytes::Bytes>,
    statistics: Statistics,
    random: fastrand::Rng,
}

/// Where a request goes: to any broker, a node, the controller or a coordinator. Each route has a
/// connection of its own.
///
/// A route to a node or the controller holds until the next metadata arrives, so get it anew for
/// each request. The others last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route(u16);

impl Route {
    /// To whichever broker answers. It also carries Metadata and FindCoordinator, so it must not be
    /// given a request that a broker parks.
    pub const ANY_BROKER: Self = Self(0);

    /// A small number, so that the owner can keep its own facts of each route in an array. It is
    /// also the [`Link::index`](crate::Link::index) of the route's connections.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Counts since the cluster was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Bytes of requests.
    pub bytes_sent: u64,
    /// Bytes of replies.
    pub bytes_received: u64,
    /// Connections that failed or could not be made.
    pub disconnects: u64,
    /// How long brokers have said, in all, that they hold requests back for a quota.
    pub throttled: Duration,
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Makes a cluster, which connects once a route is wanted. Jitter comes from `seed`, so it
    /// should differ per instance.
    pub fn new(config: &Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let mut cluster = Self::vacant();
        cluster.configure(config, seed)?;
        Ok(cluster)
    }

    /// A cluster for a `static`. It has no routes until [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            settings: Settings::VACANT,
            connections: List::EMPTY,
            coordinators: List::EMPTY,
            controller: None,
            bootstrap: Bootstrap::START,
            experience: Experience::NONE,
            identity: Identity::UNKNOWN,
            new_topic_ids: NewTopicIds::NONE,
            refresh: Refresh::NEW,
            outage: TroubleTimer::STOPPED,
            may_have_events: false,
            may_have_problems: false,
            #[cfg(feature = "bytes")]
            chunks: alloc::vec::Vec::new(),
            statistics: Statistics {
                bytes_sent: 0,
                bytes_received: 0,
                disconnects: 0,
                throttled: Duration::ZERO,
            },
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Sets a [`vacant`](Self::vacant) cluster up in place, with no copy of it on the stack. After
    /// an error it can be called again, and it replaces all settings and routes.
    pub fn configure(&mut self, config: &Config<'_>, seed: u64) -> Result<(), ConfigError> {
        const {
            assert!(<S::Links<u8>>::CAPACITY > 1, "LINKS must be at least 2");
            assert!(N > 0, "IN_FLIGHT must be at least 1");
        }
        self.connections.shorten(0);
        self.coordinators.shorten(0);
        self.settings.set(config)?;
        self.identity.expect(config.cluster_id)?;
        self.random.seed(seed);
        // The list is empty, and its capacity was checked above.
        _ = self.connections.append(Connection::UNUSED);
        self.connections[0].set_role(Role::AnyBroker);
        Ok(())
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. With another mechanism that login fails, which is reported, and the
    /// connection is made again. An error changes nothing.
    pub fn set_login(&mut self, login: Login<'_>) -> Result<(), ConfigError> {
        self.settings.set_login(&login)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let connections = self.connections.iter().map(Connection::timeout);
        let lookups = self.coordinators.iter().map(Coordinator::timeout);
        connections.chain(lookups).chain([self.refresh.timeout()]).flatten().min()
    }

    /// Lets time pass. Calling it early or often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        for route in self.routes() {
            if let Err(cause) = self.connections[route.index()].handle_timeout(now) {
                self.fail(now, route, cause);
            }
        }
        self.coordinators.iter_mut().for_each(|coordinator| coordinator.handle_timeout(now));
        if self.refresh.handle_timeout(now) {
            self.start_periodic_refresh(now);
        }
    }

    /// The node that a route leads to, if that is known.
    pub fn node(&self, route: Route) -> Option<i32> {
        self.connections.get(route.index())?.node()
    }

    /// The host and port that a route leads to, or last led to.
    pub fn address(&self, route: Route) -> Option<(&str, u16)> {
        Some(self.connections.get(route.index())?.address()).filter(|(host, _)| !host.is_empty())
    }

    /// Why a route's last connection failed, unless one has been answered since.
    pub fn last_failure(&self, route: Route) -> Option<Disconnect> {
        self.connections.get(route.index())?.last_failure()
    }

    /// Whether a route is failing, in a way that the cluster reports as needing a person if it lasts.
    pub fn is_trouble_timed(&self, route: Route) -> bool {
        self.connections.get(route.index()).is_some_and(|it| {
            it.last_failure().is_some() && (it.trouble.is_running() || self.outage.is_running())
        })
    }

    /// Whether a reply is arriving on a route, or its broker holds requests back for a quota. Neither
    /// counts towards a request's timeout.
    pub fn is_slowed(&self, now: Duration, route: Route) -> bool {
        self.connections.get(route.index()).is_some_and(|it| it.is_slowed(now))
    }

    /// The cluster's id, once it is known. Brokers before Kafka 0.10.1 have none.
    pub fn id(&self) -> Option<&str> {
        self.identity.id()
    }

    /// The settings for another client of the same cluster: with the present login, and the
    /// cluster's id once that is known. They have no TLS, which is the host's.
    pub fn config(&self) -> Config<'_> {
        Config { cluster_id: self.id(), ..self.settings.config() }
    }

    /// Counts since the cluster was made.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    fn routes(&self) -> impl Iterator<Item = Route> + Clone + use<S, T, N> {
        (0..self.connections.len() as u16).map(Route)
    }
}

impl<S: Storage, T, const N: usize> fmt::Debug for Cluster<S, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("id", &self.identity.id()).finish_non_exhaustive()
    }
}
