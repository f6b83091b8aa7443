use std::time::Duration;

use kafka_group::coordinator;
use kafka_wire::ApiKey;

use crate::limits::Limits;
use crate::{share, transactions};

/// The shape of a [`Cluster`](crate::Cluster).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Config<'a> {
    pub(crate) cluster_id: &'a str,
    pub(crate) nodes: u16,
    pub(crate) racks: &'a [&'a str],
    pub(crate) topics: &'a [(&'a str, i32)],
    pub(crate) properties: &'a [(&'a str, &'a str)],
    pub(crate) limits: Limits,
    pub(crate) default_partitions: i32,
    pub(crate) replication_factor: u16,
    pub(crate) offsets_partitions: u16,
    pub(crate) coordinator: coordinator::Config,
    pub(crate) transactions: transactions::Config,
    pub(crate) share: share::Config,
    pub(crate) load_delay: Duration,
    pub(crate) offsets_retention: Duration,
    pub(crate) max_commit_metadata: usize,
    pub(crate) sweep_interval: Duration,
    pub(crate) auto_create_topics: bool,
    pub(crate) max_versions: &'a [(ApiKey, i16)],
    pub(crate) wall_clock: i64,
    pub(crate) time_limit: Duration,
}

impl Default for Config<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Config<'a> {
    /// One node with Kafka's group settings, but no initial rebalance delay.
    pub const fn new() -> Self {
        Self {
            cluster_id: "a2Fma2Etc2ltLWNsdXN0ZQ",
            nodes: 1,
            racks: &[],
            topics: &[],
            properties: &[],
            limits: Limits::DEFAULT,
            default_partitions: 1,
            replication_factor: 3,
            offsets_partitions: 4,
            coordinator: coordinator::Config::new().with_initial_rebalance_delay(Duration::ZERO),
            transactions: transactions::Config::DEFAULT,
            share: share::Config::DEFAULT,
            load_delay: Duration::ZERO,
            offsets_retention: Duration::from_hours(7 * 24),
            max_commit_metadata: 4096,
            sweep_interval: Duration::from_mins(10),
            auto_create_topics: false,
            max_versions: &[],
            wall_clock: 1_700_000_000_000,
            time_limit: Duration::from_hours(1),
        }
    }

    /// The cluster's id. By default all clusters have the same.
    pub const fn with_cluster_id(mut self, id: &'a str) -> Self {
        self.cluster_id = id;
        self
    }

    /// The number of nodes (1). Their ids start at 0.
    pub const fn with_nodes(mut self, nodes: u16) -> Self {
        self.nodes = nodes;
        self
    }

    /// The racks that the nodes are put in, in turn (none).
    pub const fn with_racks(mut self, racks: &'a [&'a str]) -> Self {
        self.racks = racks;
        self
    }

    /// The topics that exist from the start, each with its number of partitions (none).
    pub const fn with_topics(mut self, topics: &'a [(&'a str, i32)]) -> Self {
        self.topics = topics;
        self
    }

    /// Broker settings by Kafka's names, such as `num.partitions` and `message.max.bytes`, and the
    /// cluster's limits (none). They override the other methods, and the manual lists them.
    pub const fn with_properties(mut self, properties: &'a [(&'a str, &'a str)]) -> Self {
        self.properties = properties;
        self
    }

    /// How many nodes can lead each partition (3, or all if there are fewer).
    pub const fn with_replication_factor(mut self, replicas: u16) -> Self {
        self.replication_factor = replicas;
        self
    }

    /// The partitions of `__consumer_offsets` (4). It overrides the coordinator's own setting.
    pub const fn with_offsets_partitions(mut self, partitions: u16) -> Self {
        self.offsets_partitions = partitions;
        self
    }

    /// The settings of each node's group coordinator. They replace all the defaults here, so
    /// `coordinator::Config::new()` brings back Kafka's initial rebalance delay of 3 s.
    pub const fn with_coordinator(mut self, coordinator: coordinator::Config) -> Self {
        self.coordinator = coordinator;
        self
    }

    /// `transaction.version`, from 0 to 2 (2). At 2, clients are told to use the protocol of
    /// KIP-890, as by Kafka 4. Below that they use the older one, as with Kafka 3.9.
    pub const fn with_transaction_version(mut self, version: i16) -> Self {
        self.transactions.version = version;
        self
    }

    /// `share.version`, 0 or 1 (1). At 0 the share APIs are still on offer, and answer
    /// `UNSUPPORTED_VERSION`, as Kafka's do.
    pub const fn with_share_version(mut self, version: i16) -> Self {
        self.share.version = version;
        self
    }

    /// `sim.transaction.marker.delay.ms`: how long each marker of a transaction takes to arrive,
    /// and after the last, how long the coordinator takes to finish (1 ms). Until then it answers
    /// `CONCURRENT_TRANSACTIONS`.
    pub const fn with_marker_delay(mut self, delay: Duration) -> Self {
        self.transactions.marker_delay = delay;
        self
    }

    /// How long a coordinator that has moved answers `COORDINATOR_LOAD_IN_PROGRESS` (not at all).
    pub const fn with_load_delay(mut self, delay: Duration) -> Self {
        self.load_delay = delay;
        self
    }

    /// `offsets.retention.minutes`: how long a commit that no group protects is kept (7 days).
    pub const fn with_offsets_retention(mut self, retention: Duration) -> Self {
        self.offsets_retention = retention;
        self
    }

    /// `offsets.retention.check.interval.ms`: how often expired commits are deleted (10 minutes).
    pub const fn with_sweep_interval(mut self, interval: Duration) -> Self {
        self.sweep_interval = interval;
        self
    }

    /// Whether Metadata makes a missing topic, with `num.partitions`, if the client allows it (no).
    pub const fn with_auto_create_topics(mut self, enabled: bool) -> Self {
        self.auto_create_topics = enabled;
        self
    }

    /// Plays an older broker, which has these APIs only up to these versions. -1 hides an API.
    pub const fn with_max_versions(mut self, max_versions: &'a [(ApiKey, i16)]) -> Self {
        self.max_versions = max_versions;
        self
    }

    /// The wall clock when `now` is zero, in milliseconds since 1970 (a moment in 2023).
    pub const fn with_wall_clock(mut self, unix_ms: i64) -> Self {
        self.wall_clock = unix_ms;
        self
    }

    /// When a `Simulation` stops its consumers, so that a test which waits in vain fails and does not
    /// hang. The default is an hour of virtual time.
    pub const fn with_time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }
}
