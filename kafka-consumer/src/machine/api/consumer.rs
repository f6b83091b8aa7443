//! The consumer's parts, their construction, and the passing of time.

use core::{fmt, time::Duration};

use kafka_cluster::Cluster;
use kafka_group::{member::Member, rebalancer::Rebalancer};
use kafka_offsets::tracker::Tracker;

use crate::{
    Config, ConfigError, Storage,
    machine::{
        context::Context,
        coordinator::Coordinator,
        fetch::{Delivery, Fetcher},
        lifecycle::{Lifecycle, Stage},
        log_ends::LogEnds,
        metadata::MetadataRefresh,
        readiness_monitor::ReadinessMonitor,
        reports::Reports,
        settings::Settings,
        waits::Watchdog,
    },
    storage::List,
};

/// A Kafka consumer without I/O, clock or threads. See the [crate](crate) for the calling contract.
pub struct Consumer<S: Storage> {
    pub(super) cx: Context<S>,
    pub(super) coordinator: Coordinator,
    pub(super) metadata: MetadataRefresh<S>,
    pub(super) fetcher: Fetcher<S>,
    pub(super) delivery: Delivery,
    pub(super) log_ends: LogEnds<S>,
    pub(super) readiness: ReadinessMonitor,
    #[cfg(feature = "share")]
    pub(super) share: crate::machine::share::Share<S>,
    watchdog: Watchdog,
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
    // Inlined, and with a constant rebalancer, it takes 3 KiB less of a firmware's stack.
    #[inline(always)]
    pub const fn vacant() -> Self {
        Self {
            cx: Context {
                settings: Settings::VACANT,
                lifecycle: Lifecycle::VACANT,
                cluster: Cluster::vacant(),
                member: Member::vacant(),
                tracker: Tracker::vacant(),
                rebalancer: const { Rebalancer::new() },
                reports: Reports::NONE,
                #[cfg(feature = "share")]
                acquisitions: kafka_offsets::share::Acquisitions::vacant(),
            },
            coordinator: Coordinator::NONE,
            metadata: MetadataRefresh::NEW,
            fetcher: Fetcher::EMPTY,
            delivery: Delivery::new(),
            log_ends: LogEnds::NONE,
            readiness: ReadinessMonitor::NEW,
            #[cfg(feature = "share")]
            share: crate::machine::share::Share::EMPTY,
            watchdog: Watchdog::NEW,
        }
    }

    /// Sets a [`vacant`](Self::vacant) consumer up in place, with no copy of it on the stack.
    pub fn configure(&mut self, config: &Config<'_>, seed: u64) -> Result<(), ConfigError> {
        const {
            assert!(<S::Links<u8>>::CAPACITY >= 3, "LINKS must be at least 3");
            assert!(<S::Frames<u8>>::CAPACITY > 0, "FRAMES must be at least 1");
        }
        let cx = &mut self.cx;
        if cx.lifecycle.stage() != Stage::Vacant {
            return Err(ConfigError::AlreadyConfigured);
        }
        let mut random = fastrand::Rng::with_seed(seed);
        cx.cluster.configure(&config.cluster_for_fetching(), random.u64(..))?;
        config.check()?;
        cx.settings.configure(config)?;
        cx.reports.set_limit(cx.settings.request_timeout);

        let offsets = config.offsets.with_stored_in_group(config.group.is_some());
        #[cfg(feature = "share")]
        let offsets = self.share.configure(cx, config, seed).unwrap_or(offsets);
        cx.tracker.configure(offsets, random.u64(..)).map_err(ConfigError::Offsets)?;
        if let Some(group) = config.group {
            let group = if config.rack.is_empty() { group } else { group.with_rack(config.rack) };
            cx.member.configure(group, random.u64(..)).map_err(ConfigError::Group)?;
            self.coordinator.configure(cx)?;
        }
        self.delivery.set_decompression_limit(config.tuning.max_decompressed_bytes as usize);
        cx.lifecycle.start();
        Ok(())
    }

    /// When to call [`poll_transmit`](Self::poll_transmit) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let cx = &self.cx;
        let own = match cx.lifecycle.stage() {
            Stage::Running | Stage::Closing { .. } => cx.rebalancer.poll_timeout(),
            Stage::EndingFetchSessions { deadline } => Some(deadline),
            Stage::Vacant | Stage::Stopped | Stage::Finished => return None,
        };
        let timeouts = [
            own,
            cx.member.poll_timeout().filter(|_| cx.is_subscribed()),
            cx.tracker.poll_timeout(),
            cx.cluster.poll_timeout(),
            self.fetcher.table.poll_timeout(),
            self.watchdog.poll_timeout(),
            #[cfg(feature = "share")]
            self.share.poll_timeout(cx),
        ];
        timeouts.into_iter().flatten().min()
    }

    /// Lets time pass, which [`poll_transmit`](Self::poll_transmit) also does. Calling it early or
    /// often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        let Self { cx, coordinator, metadata, fetcher, log_ends, readiness, watchdog, .. } = self;
        if !cx.lifecycle.is_live() {
            return;
        }
        if cx.is_subscribed() {
            cx.member.handle_timeout(now);
        }
        cx.tracker.handle_timeout(now);
        cx.cluster.handle_timeout(now);
        fetcher.table.handle_timeout(now);
        #[cfg(feature = "share")]
        self.share.handle_timeout(now, cx);
        if watchdog.poll_due(now, cx) {
            #[cfg(feature = "share")]
            self.share.check(now, cx);
            watchdog.check(now, cx, coordinator, metadata, &mut fetcher.table);
            log_ends.check(now, cx, &fetcher.table);
            readiness.check(now, cx, &fetcher.table);
        }
        self.reconcile(now);
    }
}

impl<S: Storage> fmt::Debug for Consumer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("member", &self.cx.member.status())
            .field("partitions", &self.cx.tracker.partitions())
            .finish_non_exhaustive()
    }
}
