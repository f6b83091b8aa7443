//! The consumer's settings.

use core::time::Duration;

use kafka_group::member;
use kafka_offsets::tracker;
use kafka_wire::connection::frame;

use crate::{ConfigError, Login};

/// Room in a fetch's reply for all that is not records.
const REPLY_MARGIN: usize = 64 << 20;

/// Which records of transactions are delivered (`isolation.level`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Isolation {
    /// All, including those of open and aborted transactions.
    ReadUncommitted,
    /// Only those outside transactions, and those of committed ones.
    #[default]
    ReadCommitted,
}

/// How strictly a broker keeps to the number of records that a fetch asks for (`share.acquire.mode`).
#[cfg(feature = "share")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum AcquireMode {
    /// It acquires whole batches, which may be thousands of records more. Kafka 4.1 has only this.
    BatchOptimized = 0,
    /// It acquires no more (KIP-1206), but sends a whole batch for each part of it.
    #[default]
    RecordLimit = 1,
}

/// The settings of a [`Consumer`](crate::Consumer). Defaults are those of Kafka's own client, except
/// that reading starts at the earliest offset, aborted records are left out, and no topic is created.
///
/// The consumer copies what it needs, so this only has to outlive its construction. To store the
/// settings or send them to another thread, convert them to an `OwnedConfig`.
#[derive(Debug, Clone, Copy)]
pub struct Config<'a> {
    pub(crate) cluster: kafka_cluster::Config<'a>,
    pub(crate) rack: &'a str,
    pub(crate) group: Option<member::Config<'a>>,
    pub(crate) offsets: tracker::Config,
    pub(crate) tuning: Tuning,
}

/// The settings that hold no text.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    pub isolation: Isolation,
    pub fetch_min_bytes: u32,
    pub fetch_max_bytes: u32,
    pub partition_fetch_bytes: u32,
    pub fetch_max_wait: Duration,
    pub max_buffered_bytes: u32,
    pub receive_capacity: u32,
    pub max_decompressed_bytes: u32,
    #[cfg(feature = "std")]
    pub exclude_internal_topics: bool,
    /// `None` leaves room for the largest fetch.
    #[cfg(feature = "std")]
    pub max_reply_bytes: Option<usize>,
    #[cfg(feature = "share")]
    pub max_poll_records: u32,
    #[cfg(feature = "share")]
    pub acquire_mode: AcquireMode,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        isolation: Isolation::ReadCommitted,
        fetch_min_bytes: 1,
        fetch_max_bytes: 50 << 20,
        partition_fetch_bytes: 1 << 20,
        fetch_max_wait: Duration::from_millis(500),
        max_buffered_bytes: 100 << 20,
        receive_capacity: u32::MAX,
        max_decompressed_bytes: 128 << 20,
        #[cfg(feature = "std")]
        exclude_internal_topics: true,
        #[cfg(feature = "std")]
        max_reply_bytes: None,
        #[cfg(feature = "share")]
        max_poll_records: 500,
        #[cfg(feature = "share")]
        acquire_mode: AcquireMode::RecordLimit,
    };
}

macro_rules! tuning_setters {
    ($($(#[$doc:meta])* $setter:ident($field:ident: $type:ty);)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub const fn $setter(mut self, $field: $type) -> Self {
            self.tuning.$field = $field;
            self
        }
    )*};
}

macro_rules! cluster_setters {
    ($($(#[$doc:meta])* $setter:ident($value:ident: $type:ty);)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub const fn $setter(mut self, $value: $type) -> Self {
            self.cluster = self.cluster.$setter($value);
            self
        }
    )*};
}

impl<'a> Config<'a> {
    /// The defaults, for the cluster at `bootstrap`: `host:port` pairs with commas between them
    /// (`bootstrap.servers`). A host alone means port 9092.
    ///
    /// Without [`with_group`](Self::with_group), partitions are assigned by
    /// hand and no offsets are stored.
    pub const fn new(bootstrap: &'a str) -> Self {
        Self {
            cluster: kafka_cluster::Config::new(bootstrap).with_client_id("kafka-consumer"),
            rack: "",
            group: None,
            offsets: tracker::Config::new(),
            tuning: Tuning::DEFAULT,
        }
    }

    /// The group that shares out partitions and stores offsets.
    #[must_use]
    pub const fn with_group(mut self, group: member::Config<'a>) -> Self {
        self.group = Some(group);
        self
    }

    /// `group.id`, if there is a group.
    pub fn group_id(&self) -> Option<&'a str> {
        self.group.map(|group| group.group_id())
    }

    /// Acks, commits and the reset policy.
    #[must_use]
    pub const fn with_offsets(mut self, offsets: tracker::Config) -> Self {
        self.offsets = offsets;
        self
    }

    /// The settings for acks, commits and the reset policy, to change some of them.
    pub const fn offsets(&self) -> tracker::Config {
        self.offsets
    }

    /// Replaces all settings of the connections, the bootstrap list and TLS among them, so that clients can
    /// share theirs.
    #[must_use]
    pub const fn with_cluster(mut self, cluster: kafka_cluster::Config<'a>) -> Self {
        self.cluster = cluster;
        self
    }

    /// The settings of the connections.
    pub const fn cluster(&self) -> kafka_cluster::Config<'a> {
        self.cluster
    }

    /// `client.rack`, for fetching from a near follower (KIP-392) and for assignment (KIP-881).
    #[must_use]
    pub const fn with_rack(mut self, rack: &'a str) -> Self {
        self.rack = rack;
        self
    }

    /// Has a driver speak TLS to every broker. The machine itself never sees it.
    #[cfg(feature = "rustls")]
    #[must_use]
    pub const fn with_tls(mut self, tls: &'a crate::Tls) -> Self {
        self.cluster = self.cluster.with_tls(tls);
        self
    }

    /// The TLS settings, for a driver of your own.
    #[cfg(feature = "rustls")]
    pub const fn tls(&self) -> Option<&'a crate::Tls> {
        self.cluster.tls()
    }

    tuning_setters! {
        /// `isolation.level`. The default is [`Isolation::ReadCommitted`].
        with_isolation(isolation: Isolation);
        /// `fetch.min.bytes`. The default is 1.
        with_fetch_min_bytes(fetch_min_bytes: u32);
        /// `fetch.max.bytes`. The default is 50 MiB.
        with_fetch_max_bytes(fetch_max_bytes: u32);
        /// `max.partition.fetch.bytes`. The default is 1 MiB.
        with_partition_fetch_bytes(partition_fetch_bytes: u32);
        /// `fetch.max.wait.ms`. The default is 500 ms. A fetch never waits longer than 5 s, because
        /// the requests that keep lag up to date wait behind it.
        with_fetch_max_wait(fetch_max_wait: Duration);
        /// The most record bytes that are held and asked for at one time, over all brokers. Only a
        /// single batch that is larger than a fetch may go beyond it. The default is 100 MiB.
        with_max_buffered_bytes(max_buffered_bytes: u32);
        /// The size of the host's receive buffer, if it cannot grow. Fetches ask for no more than
        /// fits, and a batch that never can is reported. It must be at least 1,024.
        with_receive_capacity(receive_capacity: u32);
        /// The most that one batch may decompress to. The default is 128 MiB.
        with_max_decompressed_bytes(max_decompressed_bytes: u32);
        /// `exclude.internal.topics`: whether a pattern leaves out topics such as `__consumer_offsets`.
        /// The default is true. Under KIP-848 the broker decides what a pattern matches.
        #[cfg(feature = "std")]
        with_exclude_internal_topics(exclude_internal_topics: bool);
        /// `max.poll.records`: in a share group, the most records that one fetch asks for. The default is
        /// 500. It asks for fewer if the application is slow.
        #[cfg(feature = "share")]
        with_max_poll_records(max_poll_records: u32);
        /// `share.acquire.mode`. The default is [`AcquireMode::RecordLimit`].
        #[cfg(feature = "share")]
        with_acquire_mode(acquire_mode: AcquireMode);
    }

    cluster_setters! {
        /// `client.id`, which brokers use in logs and quotas.
        with_client_id(client_id: &'a str);
        /// `cluster.id`: no broker of another cluster is used. By default it is the id of the first
        /// broker that answers.
        with_cluster_id(cluster_id: &'a str);
        /// Logs in to every broker with SASL.
        with_login(login: Login<'a>);
        /// `allow.auto.create.topics`. The default is false. The broker must allow it too.
        with_auto_create_topics(auto_create_topics: bool);
        /// The most brokers that growable storage remembers. The default is 4,096.
        with_max_brokers(max_brokers: u16);
        /// `metadata.max.age.ms`. The default is 5 minutes.
        with_metadata_max_age(metadata_max_age: Duration);
        /// `request.timeout.ms`, for all but the member's own requests. The default is 30 s.
        with_request_timeout(request_timeout: Duration);
        /// `socket.connection.setup.timeout.ms`. The default is 10 s.
        with_connect_timeout(connect_timeout: Duration);
        /// `socket.connection.setup.timeout.max.ms`, up to which that time doubles after it has run
        /// out. The default is 30 s.
        with_connect_timeout_max(connect_timeout_max: Duration);
        /// `retry.backoff.ms`, for metadata, finding the coordinator and fetches. The default is
        /// 100 ms. [`member::Config`] and [`tracker::Config`] have their own, and the property sets
        /// all three.
        with_retry_backoff(retry_backoff: Duration);
        /// `retry.backoff.max.ms`, up to which that wait doubles. The default is 1 s.
        with_retry_backoff_max(retry_backoff_max: Duration);
        /// `reconnect.backoff.ms`. The default is 50 ms.
        with_reconnect_backoff(reconnect_backoff: Duration);
        /// `reconnect.backoff.max.ms`, up to which that wait doubles. The default is 1 s.
        with_reconnect_backoff_max(reconnect_backoff_max: Duration);
    }

    /// Whether its group is a share group.
    pub fn is_share(&self) -> bool {
        #[cfg(feature = "share")]
        return self.group.is_some_and(|group| group.protocol() == member::Protocol::Share);
        #[cfg(not(feature = "share"))]
        false
    }

    /// The cluster's settings, with a limit on replies that the largest fetch fits.
    pub(crate) fn cluster_for_fetching(&self) -> kafka_cluster::Config<'a> {
        let records = self.tuning.fetch_max_bytes.max(self.tuning.partition_fetch_bytes) as usize;
        let longest = records.saturating_add(REPLY_MARGIN).max(frame::DEFAULT_MAX_LEN);
        #[cfg(feature = "std")]
        let longest = self.tuning.max_reply_bytes.unwrap_or(longest);
        let software = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        self.cluster.with_software(software).with_max_reply_bytes(longest)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let tuning = &self.tuning;
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u32::MAX);
        let field = &(0..=i32::MAX.unsigned_abs(), "from 0 to 2147483647");
        let size = &(1..=i32::MAX.unsigned_abs(), "from 1 to 2147483647");
        let positive = &(1..=u32::MAX, "at least 1");
        let ranges = [
            ("fetch.min.bytes", tuning.fetch_min_bytes, field),
            ("fetch.max.bytes", tuning.fetch_max_bytes, size),
            ("max.partition.fetch.bytes", tuning.partition_fetch_bytes, size),
            ("fetch.max.wait.ms", millis(tuning.fetch_max_wait), field),
            ("max.buffered.bytes", tuning.max_buffered_bytes, positive),
            ("max.decompressed.bytes", tuning.max_decompressed_bytes, positive),
            ("with_receive_capacity", tuning.receive_capacity, &(1024..=u32::MAX, "at least 1024")),
            #[cfg(feature = "share")]
            ("max.poll.records", tuning.max_poll_records, size),
        ];
        #[cfg(feature = "share")]
        if self.is_share() && self.offsets.commit_policy() == tracker::CommitPolicy::Manual {
            let allowed = "true in a share group, which sends each acknowledgement unasked; to decide \
                           on each record yourself, use share.acknowledgement.mode=explicit";
            return Err(ConfigError::Invalid { setting: "enable.auto.commit", allowed });
        }
        match ranges.into_iter().find(|(_, value, (range, _))| !range.contains(value)) {
            Some((setting, _, (_, allowed))) => Err(ConfigError::Invalid { setting, allowed }),
            None => Ok(()),
        }
    }
}
