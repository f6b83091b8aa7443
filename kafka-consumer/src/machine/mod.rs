//! The consumer as one machine: the cluster, the member and the tracker, plus fetching.

#[macro_use]
mod trace;

mod commands;
mod coordinator;
mod event;
mod fetch;
mod group;
mod io;
mod metadata;
mod missing;
#[cfg(feature = "patterns")]
mod pattern;
mod reports;
mod routing;
mod statistics;
mod trouble;
mod waits;

use core::{fmt, time::Duration};

use kafka_cluster::{Cluster, KeyType, Route};
use kafka_group::member::{self, Member};
use kafka_offsets::tracker::{ResetPolicy, Tracker};

#[cfg(feature = "blocking")]
pub(crate) use self::fetch::Lease;
pub use self::{event::Event, statistics::Statistics};
use self::{
    fetch::Fetcher,
    group::{Life, Membership},
    metadata::TopicRefresh,
    reports::Reports,
    routing::Purpose,
    statistics::Counters,
    trouble::Troubles,
    waits::Waits,
};
use crate::{
    Config, ConfigError, Storage,
    config::Tuning,
    storage::{List, Text},
};

/// A Kafka consumer without I/O, clock or threads. See the [crate](crate) for the calling contract.
pub struct Consumer<S: Storage> {
    settings: Settings<S>,
    member: Member<S::Group>,
    tracker: Tracker<S::Offsets>,
    membership: Membership<S>,
    cluster: Cluster<S::Cluster, Purpose>,
    /// The route to the group's coordinator, if there is a group.
    coordinator: Option<Route>,
    /// The member's request that is in flight.
    member_request: Option<member::Ticket>,
    metadata: TopicRefresh,
    #[cfg(feature = "patterns")]
    pattern: Option<pattern::Pattern>,
    fetcher: Fetcher<S>,
    reports: Reports<S>,
    troubles: Troubles<S>,
    waits: Waits<S>,
    counters: Counters,
}

/// The consumer's own copy of its configuration.
struct Settings<S: Storage> {
    tuning: Tuning,
    rack: S::Name,
    request_timeout: Duration,
    retry_backoff: Duration,
    retry_backoff_max: Duration,
    metadata_max_age: Duration,
    reset_policy: ResetPolicy,
    /// One moment on the monotonic clock and on the wall clock.
    clocks: Option<(Duration, Duration)>,
}

impl<S: Storage> Settings<S> {
    fn wall_clock(&self, now: Duration) -> Duration {
        self.clocks.map_or(now, |(then, wall)| wall.saturating_add(now.saturating_sub(then)))
    }
}

impl<S: Storage> Consumer<S> {
    /// Makes a consumer that reads nothing yet. Member ids and jitter come from `seed`, so it must
    /// differ per instance.
    pub fn new(config: &Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let mut consumer = Self::vacant();
        consumer.configure(config, seed)?;
        Ok(consumer)
    }

    /// A consumer for a `static`. It counts as closed until [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            settings: Settings {
                tuning: Tuning::DEFAULT,
                rack: Text::EMPTY,
                request_timeout: Duration::ZERO,
                retry_backoff: Duration::ZERO,
                retry_backoff_max: Duration::ZERO,
                metadata_max_age: Duration::ZERO,
                reset_policy: ResetPolicy::Earliest,
                clocks: None,
            },
            member: Member::vacant(),
            tracker: Tracker::vacant(),
            membership: Membership::VACANT,
            cluster: Cluster::vacant(),
            coordinator: None,
            member_request: None,
            metadata: TopicRefresh::NEW,
            #[cfg(feature = "patterns")]
            pattern: None,
            fetcher: Fetcher::EMPTY,
            reports: Reports::NONE,
            troubles: Troubles::NONE,
            waits: Waits::NONE,
            counters: Counters::ZERO,
        }
    }

    /// Sets a [`vacant`](Self::vacant) consumer up in place, with no copy of it on the stack.
    pub fn configure(&mut self, config: &Config<'_>, seed: u64) -> Result<(), ConfigError> {
        const {
            assert!(<S::Links<u8>>::CAPACITY >= 3, "LINKS must be at least 3");
            assert!(<S::Frames<u8>>::CAPACITY > 0, "FRAMES must be at least 1");
        }
        if self.membership.life != Life::Vacant {
            return Err(ConfigError::AlreadyConfigured);
        }
        let mut random = fastrand::Rng::with_seed(seed);
        self.cluster.configure(&config.cluster_for_fetching(), random.u64(..))?;
        config.check()?;
        let settings = &mut self.settings;
        if settings.rack.set(config.rack).is_err() {
            return Err(ConfigError::TooLong {
                setting: "client.rack",
                capacity: S::Name::CAPACITY,
            });
        }
        settings.tuning = config.tuning;
        settings.request_timeout = config.cluster.request_timeout();
        settings.retry_backoff = config.cluster.retry_backoff();
        settings.retry_backoff_max = config.cluster.retry_backoff_max();
        settings.metadata_max_age = config.cluster.metadata_max_age();
        settings.reset_policy = config.offsets.reset_policy();
        self.reports.limit = settings.request_timeout;

        let offsets = config.offsets.with_stored_in_group(config.group.is_some());
        self.tracker.configure(offsets, random.u64(..)).map_err(ConfigError::Offsets)?;
        self.coordinator = None;
        if let Some(group) = config.group {
            let group = if config.rack.is_empty() { group } else { group.with_rack(config.rack) };
            self.member.configure(group, random.u64(..)).map_err(ConfigError::Group)?;
            self.membership.max_poll_interval = group.max_poll_interval();
            let route = self.cluster.route_to_coordinator(KeyType::GROUP, self.member.group_id());
            // There is always room for one route, so only the key can be too long.
            let too_long = ConfigError::Invalid {
                setting: "group.id",
                allowed: "at most 256 bytes on fixed storage",
            };
            self.coordinator = Some(route.map_err(|_| too_long)?);
        }
        self.fetcher.configure(&config.tuning);
        self.membership.life = Life::Running;
        Ok(())
    }

    /// When to call [`poll_transmit`](Self::poll_transmit) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        if !self.membership.life.is_live() {
            return None;
        }
        let timeouts = [
            self.member.poll_timeout().filter(|_| self.membership.subscribed),
            self.tracker.poll_timeout(),
            self.membership.timeout(),
            self.cluster.poll_timeout(),
            self.fetcher.timeout(),
            self.troubles.timeout(),
        ];
        timeouts.into_iter().flatten().min()
    }

    /// Lets time pass, which [`poll_transmit`](Self::poll_transmit) also does. Calling it early or
    /// often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        if !self.membership.life.is_live() {
            return;
        }
        if self.membership.subscribed {
            self.member.handle_timeout(now);
        }
        self.tracker.handle_timeout(now);
        self.cluster.handle_timeout(now);
        self.fetcher.handle_timeout(now);
        self.handle_trouble_timeout(now);
        self.follow_group(now);
    }
}

impl<S: Storage> fmt::Debug for Consumer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("member", &self.member.status())
            .field("partitions", &self.tracker.partitions())
            .finish_non_exhaustive()
    }
}
