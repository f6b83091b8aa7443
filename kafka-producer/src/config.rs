//! The producer's settings.

use core::time::Duration;

use kafka_cluster::{ConfigError, Login};
use kafka_wire::records::Compression;

use crate::partitioner::Partitioner;

/// A leader remembers so many of a producer's batches, and so can tell a repeat of no older one.
pub(crate) const MAX_IN_FLIGHT: usize = 5;

/// Who must have a record before it counts as written (`acks`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Acks {
    /// Every in-sync replica.
    #[default]
    All = -1,
    /// The leader alone, so a change of leader can lose it.
    Leader = 1,
    /// As for `Leader`, but the broker gives no offset, and nothing is sent again.
    None = 0,
}

/// The settings of a [`Producer`](crate::Producer). Defaults are those of Kafka's own client.
///
/// The producer copies what it needs, so this only has to outlive its construction. To store the
/// settings or send them to another thread, convert them to an `OwnedConfig`.
#[derive(Debug, Clone, Copy)]
pub struct Config<'a> {
    pub(crate) cluster: kafka_cluster::Config<'a>,
    pub(crate) transactional_id: Option<&'a str>,
    pub(crate) tuning: Tuning,
}

/// The settings that borrow nothing.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    pub acks: Acks,
    /// `None` leaves it to the other settings.
    pub idempotence: Option<bool>,
    pub retries: u32,
    pub max_in_flight: u32,
    pub compression: Compression,
    pub partitioner: Partitioner,
    pub batch_size: u32,
    pub max_request_size: u32,
    pub buffer_memory: usize,
    pub linger: Duration,
    pub delivery_timeout: Duration,
    pub max_block: Duration,
    pub metadata_max_idle: Duration,
    pub transaction_timeout: Duration,
    /// What a driver says once, when it starts.
    #[cfg(feature = "std")]
    pub notice: Option<&'static str>,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        acks: Acks::All,
        idempotence: None,
        retries: u32::MAX,
        max_in_flight: MAX_IN_FLIGHT as u32,
        compression: Compression::None,
        partitioner: Partitioner::Java,
        batch_size: 16 << 10,
        max_request_size: 1 << 20,
        buffer_memory: 32 << 20,
        linger: Duration::from_millis(5),
        delivery_timeout: Duration::from_secs(120),
        max_block: Duration::from_secs(60),
        metadata_max_idle: Duration::from_secs(300),
        transaction_timeout: Duration::from_secs(60),
        #[cfg(feature = "std")]
        notice: None,
    };

    pub fn is_idempotent(&self) -> bool {
        self.idempotence != Some(false) && self.acks == Acks::All && self.retries > 0
    }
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

impl<'a> Config<'a> {
    /// The defaults, for the cluster at `bootstrap`: `host:port` pairs with commas between them
    /// (`bootstrap.servers`). A host alone means port 9092.
    ///
    /// As with Java, a missing topic is created if the broker allows that.
    pub const fn new(bootstrap: &'a str) -> Self {
        let cluster = kafka_cluster::Config::new(bootstrap).with_client_id("kafka-producer");
        Self {
            cluster: cluster.with_auto_create_topics(true),
            transactional_id: None,
            tuning: Tuning::DEFAULT,
        }
    }

    /// Replaces all settings of the connections, so that clients can share theirs. They include the
    /// bootstrap list, TLS, the timeout and back-off of requests, and whether topics are created.
    #[must_use]
    pub const fn with_cluster(mut self, cluster: kafka_cluster::Config<'a>) -> Self {
        self.cluster = cluster;
        self
    }

    /// The settings of the connections, to change some of them.
    pub const fn cluster(&self) -> kafka_cluster::Config<'a> {
        self.cluster
    }

    /// `client.id`, which brokers use in logs and quotas.
    #[must_use]
    pub const fn with_client_id(self, client_id: &'a str) -> Self {
        self.with_cluster(self.cluster.with_client_id(client_id))
    }

    /// Logs in to every broker with SASL.
    #[must_use]
    pub const fn with_login(self, login: Login<'a>) -> Self {
        self.with_cluster(self.cluster.with_login(login))
    }

    /// Has a driver speak TLS to every broker. The machine itself never sees it.
    #[cfg(feature = "rustls")]
    #[must_use]
    pub const fn with_tls(self, tls: &'a kafka_cluster::Tls) -> Self {
        self.with_cluster(self.cluster.with_tls(tls))
    }

    /// `enable.idempotence`: whether a broker can tell a batch that is sent again from a new one. By
    /// default it is on unless `acks` or `retries` rules it out, which is an error if you ask for it.
    ///
    /// Without it a retry can write a record twice, and each partition has one batch in flight, so
    /// that its order holds.
    #[must_use]
    pub const fn with_idempotence(mut self, idempotence: bool) -> Self {
        self.tuning.idempotence = Some(idempotence);
        self
    }

    /// `transactional.id`, which makes every record part of a [transaction](crate::transaction). No two
    /// producers may have the same one at a time: the newer fences the older.
    #[must_use]
    pub const fn with_transactional_id(mut self, transactional_id: &'a str) -> Self {
        self.transactional_id = Some(transactional_id);
        self
    }

    /// Where a record goes that names no partition. The default is [`Partitioner::Java`].
    #[must_use]
    pub const fn with_partitioner(mut self, partitioner: Partitioner) -> Self {
        self.tuning.partitioner = partitioner;
        // The only notice is that no partitioner was chosen.
        #[cfg(feature = "std")]
        {
            self.tuning.notice = None;
        }
        self
    }

    tuning_setters! {
        /// `acks`. The default is [`Acks::All`].
        with_acks(acks: Acks);
        /// `retries`: how often a batch is sent again. By default only the delivery timeout limits that.
        with_retries(retries: u32);
        /// `max.in.flight.requests.per.connection`. The default is 5, and more counts as 5.
        with_max_in_flight(max_in_flight: u32);
        /// `compression.type`. The default is none.
        with_compression(compression: Compression);
        /// `batch.size`, in bytes before compression. The default is 16 KiB. A larger record gets a
        /// batch of its own.
        with_batch_size(batch_size: u32);
        /// `max.request.size`, which also limits a record before compression. The default is 1 MiB.
        with_max_request_size(max_request_size: u32);
        /// `buffer.memory`: the most bytes that batches take on the heap. The default is 32 MiB.
        with_buffer_memory(buffer_memory: usize);
        /// `linger.ms`: how long a batch that is not full waits for more records. The default is 5 ms.
        with_linger(linger: Duration);
        /// `delivery.timeout.ms`: a record ends at most so long after it was accepted. The default is
        /// 2 minutes.
        with_delivery_timeout(delivery_timeout: Duration);
        /// `max.block.ms`: how long a driver's `send` waits for memory or for a new topic's metadata.
        /// The default is a minute.
        with_max_block(max_block: Duration);
        /// `metadata.max.idle.ms`: a topic that gets no record for so long, or for up to twice that, is
        /// forgotten. The default is 5 minutes.
        with_metadata_max_idle(metadata_max_idle: Duration);
        /// `transaction.timeout.ms`: the coordinator aborts a transaction so long after it has first
        /// heard of it. Until then, one that a dead producer left open holds its readers up. The default
        /// is a minute.
        with_transaction_timeout(transaction_timeout: Duration);
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let tuning = &self.tuning;
        let size = "from 128 to 2147483647";
        let rules = [
            (
                tuning.idempotence != Some(true) || tuning.is_idempotent(),
                "enable.idempotence",
                "false or unset, unless acks is all and retries is above 0",
            ),
            (
                self.transactional_id.is_none_or(|id| !id.is_empty() && tuning.is_idempotent()),
                "transactional.id",
                "unset, unless it has some text and the producer is idempotent",
            ),
            (
                (1..=i32::MAX as u128).contains(&tuning.transaction_timeout.as_millis()),
                "transaction.timeout.ms",
                "from 1 to 2147483647",
            ),
            (tuning.max_in_flight > 0, "max.in.flight.requests.per.connection", "at least 1"),
            (
                tuning.compression.is_available(),
                "compression.type",
                "a codec whose Cargo feature, which has its name, is on",
            ),
            ((128..=i32::MAX as u32).contains(&tuning.max_request_size), "max.request.size", size),
            (tuning.buffer_memory >= 128, "buffer.memory", "at least 128"),
            (tuning.delivery_timeout > tuning.linger, "delivery.timeout.ms", "above linger.ms"),
            (tuning.metadata_max_idle.as_secs() >= 5, "metadata.max.idle.ms", "at least 5000"),
        ];
        match rules.into_iter().find(|(holds, ..)| !holds) {
            Some((_, setting, allowed)) => Err(ConfigError::invalid(setting, allowed)),
            None => Ok(()),
        }
    }
}
