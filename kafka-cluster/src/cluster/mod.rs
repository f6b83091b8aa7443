//! The cluster as one machine.
//!
//! It keeps a table of connections, each with a fixed purpose. A broker serves one request of a
//! connection at a time, and parks both fetches and joins. So metadata, each coordinator and each
//! broker have a connection of their own.
//!
//! [`Cluster`] is made of parts that own their state and know nothing of it:
//!
//! | Part | Owns |
//! |---|---|
//! | `table` | the brokers, and each route's `connection` with its `health` and `attempts` |
//! | `bootstrap` | whose turn it is to be "any broker" |
//! | `coordinators` | the keys whose coordinators are wanted, and their lookups |
//! | `refresh` | when metadata is due |
//! | `identity` | the cluster's id, and topic ids that are yet to be confirmed |
//! | `settings` | the configuration and the login |
//! | `tokens` | when a token is due, and until when the last one will do |
//!
//! The rules that involve several parts are in `api`.

mod action;
mod api;
mod attempts;
mod bootstrap;
mod connection;
mod coordinators;
mod events;
mod health;
mod identity;
mod metadata;
mod refresh;
mod route;
mod settings;
mod table;
#[cfg(feature = "sasl-oauthbearer")]
mod tokens;

use core::{fmt, time::Duration};

#[cfg(feature = "admin")]
pub(crate) use self::metadata::FIRST_THAT_CAN_FORBID_CREATION;
pub use self::{
    action::Action,
    coordinators::KeyType,
    events::{Event, Received},
    metadata::{Metadata, Topics},
    route::Route,
};
use self::{
    attempts::LastSuccess,
    bootstrap::Bootstrap,
    connection::Connection,
    coordinators::Coordinators,
    identity::{Identity, NewTopicIds},
    refresh::Refresh,
    settings::Settings,
    table::Connections,
};
use crate::{
    Config, ConfigError, Disconnect, Login, Problem, Storage, problem::REASONS, reason::Reason,
    storage::List,
};

/// The connections to one Kafka cluster, for one owner. See the [crate](crate) for the calling
/// contract.
///
/// Each of the owner's requests carries a tag `T`, which comes back with its reply or its loss. The
/// cluster's own requests carry `T::default()`, and never come back. Up to `IN_FLIGHT` requests
/// wait on a connection at one time.
pub struct Cluster<S: Storage, T = (), const IN_FLIGHT: usize = 1> {
    settings: Settings<S>,
    connections: Connections<S, T, IN_FLIGHT>,
    coordinators: Coordinators<S>,
    controller: Option<i32>,
    bootstrap: Bootstrap,
    last_success: LastSuccess,
    identity: Identity<S>,
    new_topic_ids: NewTopicIds<S>,
    refresh: Refresh,
    #[cfg(feature = "sasl-oauthbearer")]
    tokens: tokens::Tokens,
    /// What the last broker to refuse a login has said.
    refusal: [Reason; REASONS],
    /// The frame of the last [`Cluster::send_shared`].
    #[cfg(feature = "bytes")]
    chunks: alloc::vec::Vec<bytes::Bytes>,
    statistics: Statistics,
    random: fastrand::Rng,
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
            connections: Connections::EMPTY,
            coordinators: Coordinators::NONE,
            controller: None,
            bootstrap: Bootstrap::START,
            last_success: LastSuccess::NONE,
            identity: Identity::UNKNOWN,
            new_topic_ids: NewTopicIds::NONE,
            refresh: Refresh::NEW,
            #[cfg(feature = "sasl-oauthbearer")]
            tokens: tokens::Tokens::NONE,
            refusal: [Reason::NONE; REASONS],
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
        self.connections.clear();
        self.coordinators.clear();
        self.forget_token();
        self.settings.set(config)?;
        self.identity.expect(config.cluster_id)?;
        self.random.seed(seed);
        self.connections.add_any_broker();
        Ok(())
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. With another mechanism that login fails, which is reported, and the
    /// connection is made again. An error changes nothing.
    pub fn set_login(&mut self, login: Login<'_>) -> Result<(), ConfigError> {
        self.settings.set_login(&login)?;
        self.forget_token();
        Ok(())
    }

    fn forget_token(&mut self) {
        #[cfg(feature = "sasl-oauthbearer")]
        {
            self.tokens = tokens::Tokens::NONE;
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let connections = self.connections.iter().map(Connection::timeout);
        #[cfg(feature = "sasl-oauthbearer")]
        let connections = connections.chain([self.tokens.timeout()]);
        connections.chain([self.coordinators.timeout(), self.refresh.timeout()]).flatten().min()
    }

    /// The next event. Take them all after any call that may have closed a connection: a route does
    /// not connect again before its owner has been told.
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        self.connections.poll_event()
    }

    /// The next problem, for the application. An owner with no room for one can leave it here, where
    /// the route's next failure brings it up to date, and an answer on the route ends it.
    pub fn poll_problem(&mut self) -> Option<Problem<'_>> {
        #[cfg(feature = "sasl-oauthbearer")]
        let problem = self.tokens.take_problem().or_else(|| self.connections.poll_problem());
        #[cfg(not(feature = "sasl-oauthbearer"))]
        let problem = self.connections.poll_problem();
        let reasons = self.refusal.iter();
        #[cfg(feature = "sasl-oauthbearer")]
        let reasons = reasons.chain([&self.tokens.reason]);
        problem.map(|it| it.with_reason(reasons.filter_map(|reason| reason.get(it.cause))))
    }

    /// What the broker or the token provider said, if the last login or token failed for `cause`. It
    /// is safe to print, and up to 256 bytes long.
    pub fn failure_reason(&self, cause: Disconnect) -> Option<&str> {
        #[cfg(feature = "sasl-oauthbearer")]
        if let Disconnect::NoToken(_) = cause {
            return self.tokens.reason.get(cause);
        }
        self.refusal.first()?.get(cause)
    }

    /// The node that a route leads to, if that is known.
    pub fn node(&self, route: Route) -> Option<i32> {
        self.connections.get(route)?.node()
    }

    /// The host and port that a route leads to, or last led to.
    pub fn address(&self, route: Route) -> Option<(&str, u16)> {
        self.connections.address(route)
    }

    /// Why a route's last connection failed, unless one has been answered since.
    pub fn last_failure(&self, route: Route) -> Option<Disconnect> {
        self.connections.get(route)?.health.last_failure()
    }

    /// Whether a route is failing, in a way that the cluster reports as needing a person if it lasts.
    pub fn is_trouble_timed(&self, route: Route) -> bool {
        self.connections.is_trouble_timed(route)
    }

    /// Whether a reply is arriving on a route, or its broker holds requests back for a quota. Neither
    /// counts towards a request's timeout.
    pub fn is_slowed(&self, now: Duration, route: Route) -> bool {
        self.connections.get(route).is_some_and(|it| it.is_slowed(now))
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
}

impl<S: Storage, T, const N: usize> fmt::Debug for Cluster<S, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("id", &self.identity.id()).finish_non_exhaustive()
    }
}
