//! The consumer as one machine: the member and the tracker, plus routing and fetching.

#[macro_use]
mod trace;

mod backoff;
mod commands;
mod coordinator;
mod event;
mod fetch;
mod group;
mod io;
mod link;
mod metadata;
mod missing;
#[cfg(feature = "patterns")]
mod pattern;
mod reports;
mod statistics;
mod trouble;

use core::{fmt, time::Duration};

use kafka_group::member::Member;
use kafka_offsets::tracker::{ResetPolicy, Tracker};
use kafka_wire::connection;

#[cfg(feature = "blocking")]
pub(crate) use self::fetch::Lease;
use self::{
    backoff::Backoff,
    fetch::Fetcher,
    group::{Life, Membership},
    link::Links,
    metadata::Metadata,
    reports::Reports,
    statistics::Counters,
    trouble::Troubles,
};
pub use self::{event::Event, fetch::FrameId, io::Transmit, link::Link, statistics::Statistics};
use crate::{
    Config, ConfigError, Storage,
    config::Tuning,
    login::KeptLogin,
    storage::{List, Text},
};

/// A Kafka consumer without I/O, clock or threads. See the [crate](crate) for the calling contract.
pub struct Consumer<S: Storage> {
    settings: Settings<S>,
    member: Member<S::Group>,
    tracker: Tracker<S::Offsets>,
    membership: Membership<S>,
    links: Links<S>,
    metadata: Metadata,
    #[cfg(feature = "patterns")]
    pattern: Option<pattern::Pattern>,
    coordinator_lookup: Backoff,
    fetcher: Fetcher<S>,
    reports: Reports<S>,
    troubles: Troubles<S>,
    counters: Counters,
    random: fastrand::Rng,
}

/// The consumer's own copy of its configuration.
struct Settings<S: Storage> {
    tuning: Tuning,
    bootstrap: S::Text,
    client_id: S::Name,
    rack: S::Name,
    login: KeptLogin<S::Text>,
    has_group: bool,
    reset_policy: ResetPolicy,
    /// One moment on the monotonic clock and on the wall clock.
    clocks: Option<(Duration, Duration)>,
}

impl<S: Storage> Settings<S> {
    fn connection(&self) -> connection::Config<'_> {
        connection::Config::new(&self.client_id)
            .with_software(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
            .with_handshake_timeout(self.tuning.request_timeout)
    }

    /// Lends the settings for a call that may be a step of a login.
    fn with_login<R>(&self, call: impl FnOnce(&connection::Config<'_>) -> R) -> R {
        let config = self.connection();
        match self.login.get() {
            Some(login) => login.lend(|sasl| call(&sasl.map_or(config, |it| config.with_sasl(it)))),
            None => call(&config),
        }
    }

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
                bootstrap: Text::EMPTY,
                client_id: Text::EMPTY,
                rack: Text::EMPTY,
                login: KeptLogin::NONE,
                has_group: false,
                reset_policy: ResetPolicy::Earliest,
                clocks: None,
            },
            member: Member::vacant(),
            tracker: Tracker::vacant(),
            membership: Membership::VACANT,
            links: Links::EMPTY,
            metadata: Metadata::NEW,
            #[cfg(feature = "patterns")]
            pattern: None,
            coordinator_lookup: Backoff::NONE,
            fetcher: Fetcher::EMPTY,
            reports: Reports::NONE,
            troubles: Troubles::NONE,
            counters: Counters::ZERO,
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Sets a [`vacant`](Self::vacant) consumer up in place, with no copy of it on the stack.
    pub fn configure(&mut self, config: &Config<'_>, seed: u64) -> Result<(), ConfigError> {
        const {
            assert!(<S::Links<u8>>::CAPACITY > link::FIRST_BROKER, "LINKS must be at least 3");
            assert!(<S::Frames<u8>>::CAPACITY > 0, "FRAMES must be at least 1");
        }
        if self.membership.life != Life::Vacant {
            return Err(ConfigError::AlreadyConfigured);
        }
        config.check()?;
        let settings = &mut self.settings;
        copy(&mut settings.bootstrap, config.bootstrap, "bootstrap.servers")?;
        for (host, _) in crate::address::list(config.bootstrap) {
            copy(&mut settings.rack, host, "a host of bootstrap.servers")?;
        }
        copy(&mut settings.client_id, config.client_id, "client.id")?;
        copy(&mut settings.rack, config.rack, "client.rack")?;
        settings.tuning = config.tuning;
        settings.has_group = config.group.is_some();
        settings.reset_policy = config.offsets.reset_policy();
        self.reports.limit = config.tuning.request_timeout;

        self.random.seed(seed);
        let offsets = config.offsets.with_stored_in_group(settings.has_group);
        self.tracker.configure(offsets, self.random.u64(..)).map_err(ConfigError::Offsets)?;
        if let Some(group) = config.group {
            let group = if config.rack.is_empty() { group } else { group.with_rack(config.rack) };
            self.member.configure(group, self.random.u64(..)).map_err(ConfigError::Group)?;
            self.membership.max_poll_interval = group.max_poll_interval();
        }
        // Last of what can fail, since settings with no login would not replace it.
        config.login.iter().try_for_each(|login| self.settings.login.set(login))?;
        self.fetcher.configure(&config.tuning);
        self.links.configure();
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
            self.links.timeout(),
            self.metadata.timeout(),
            self.coordinator_lookup.timeout(),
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
        self.handle_link_timeouts(now);
        self.handle_metadata_timeout(now);
        self.coordinator_lookup.handle_timeout(now);
        self.fetcher.handle_timeout(now);
        self.handle_trouble_timeout(now);
        self.follow_group(now);
    }
}

fn copy<T: Text>(to: &mut T, text: &str, setting: &'static str) -> Result<(), ConfigError> {
    if to.set(text) { Ok(()) } else { Err(ConfigError::TooLong { setting, capacity: T::CAPACITY }) }
}

impl<S: Storage> fmt::Debug for Consumer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("member", &self.member.status())
            .field("partitions", &self.tracker.partitions())
            .finish_non_exhaustive()
    }
}
