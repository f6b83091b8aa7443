//! The broker settings that are fixed at the start. Each is another name for a part of [`Config`].

use std::time::Duration;

use super::kind::Kind;
use crate::limits::Limits;
use crate::{Config, share, transactions};

pub(super) struct Fixed {
    pub(super) name: &'static str,
    /// Kafka's, if Kafka has the setting.
    pub(super) default: i64,
    pub(super) kind: Kind,
    pub(super) get: fn(&Config<'_>) -> i64,
    /// The value is in the range of `kind`.
    pub(super) set: fn(&mut Config<'_>, i64),
}

impl Fixed {
    pub(super) fn text(&self, value: i64) -> String {
        if matches!(self.kind, Kind::Bool) { (value != 0).to_string() } else { value.to_string() }
    }
}

/// A setting that is a number in a field.
macro_rules! number {
    ($name:literal, $default:expr, $kind:expr, $($field:ident).+) => {
        Fixed {
            name: $name,
            default: $default,
            kind: $kind,
            get: |config| config.$($field).+ as i64,
            set: |config, value| config.$($field).+ = value as _,
        }
    };
}

/// A limit that Kafka does not have.
macro_rules! limit {
    ($name:literal, $field:ident) => {
        Fixed {
            name: $name,
            default: Limits::DEFAULT.$field as i64,
            kind: Kind::Long(0),
            get: |config| config.limits.$field as i64,
            set: |config, value| config.limits.$field = value.try_into().unwrap_or(usize::MAX),
        }
    };
}

/// A time of the coordinator's.
macro_rules! time {
    ($name:literal, $default:expr, $min:expr, $get:ident, $set:ident) => {
        Fixed {
            name: $name,
            default: $default,
            kind: Kind::int_from($min),
            get: |config| millis(config.coordinator.$get()),
            set: |config, value| config.coordinator = config.coordinator.$set(duration(value)),
        }
    };
}

/// A time that concerns transactions.
macro_rules! transaction_time {
    ($name:literal, $min:expr, $field:ident) => {
        Fixed {
            name: $name,
            default: transactions::Config::DEFAULT.$field.as_millis() as i64,
            kind: Kind::int_from($min),
            get: |config| millis(config.transactions.$field),
            set: |config, value| config.transactions.$field = duration(value),
        }
    };
}

/// A number that concerns share groups.
macro_rules! share {
    ($name:literal, $kind:expr, $($field:ident).+) => {
        number!($name, share::Config::DEFAULT.$($field).+ as i64, $kind, share.$($field).+)
    };
}

const NO_LIMIT: i64 = i32::MAX as i64;
const COUNT: Kind = Kind::int_from(1);
const SMALL_COUNT: Kind = Kind::Int(1, i16::MAX as i32);

#[rustfmt::skip]
pub(super) const FIXED: &[Fixed] = &[
    Fixed {
        name: "auto.create.topics.enable",
        default: 1,
        kind: Kind::Bool,
        get: |config| config.auto_create_topics.into(),
        set: |config, value| config.auto_create_topics = value != 0,
    },
    number!("num.partitions", 1, COUNT, default_partitions),
    number!("default.replication.factor", 1, SMALL_COUNT, replication_factor),

    time!("group.initial.rebalance.delay.ms", 3000, 0, initial_rebalance_delay, with_initial_rebalance_delay),
    time!("group.consumer.assignment.interval.ms", 1000, 0, assignment_interval, with_assignment_interval),
    time!("group.consumer.heartbeat.interval.ms", 5000, 1, heartbeat_interval, with_heartbeat_interval),
    time!("group.consumer.session.timeout.ms", 45_000, 1, consumer_session_timeout, with_consumer_session_timeout),
    Fixed {
        name: "group.min.session.timeout.ms",
        default: 6000,
        kind: COUNT,
        get: |config| millis(config.coordinator.session_timeout_range().0),
        set: |config, min| {
            let (_, max) = config.coordinator.session_timeout_range();
            config.coordinator = config.coordinator.with_session_timeout_range(duration(min), max);
        },
    },
    Fixed {
        name: "group.max.session.timeout.ms",
        default: 1_800_000,
        kind: COUNT,
        get: |config| millis(config.coordinator.session_timeout_range().1),
        set: |config, max| {
            let (min, _) = config.coordinator.session_timeout_range();
            config.coordinator = config.coordinator.with_session_timeout_range(min, duration(max));
        },
    },
    Fixed {
        name: "group.max.size",
        default: NO_LIMIT,
        kind: COUNT,
        get: |config| config.coordinator.max_group_size().try_into().unwrap_or(NO_LIMIT),
        set: |config, value| config.coordinator = config.coordinator.with_max_group_size(value as usize),
    },

    share!("share.version", Kind::Int(0, share::Config::MAX_VERSION as i32), version),
    share!("group.share.record.lock.duration.ms", Kind::Int(1000, 3_600_000), lock_ms.value),
    share!("group.share.min.record.lock.duration.ms", Kind::Int(1000, 3_600_000), lock_ms.min),
    share!("group.share.max.record.lock.duration.ms", Kind::Int(1000, 3_600_000), lock_ms.max),
    share!("group.share.delivery.count.limit", Kind::Int(2, 25), delivery_limit.value),
    share!("group.share.min.delivery.count.limit", Kind::Int(2, 25), delivery_limit.min),
    share!("group.share.max.delivery.count.limit", Kind::Int(2, 25), delivery_limit.max),
    share!("group.share.partition.max.record.locks", Kind::Int(100, 10_000), max_locks.value),
    share!("group.share.min.partition.max.record.locks", Kind::Int(100, 10_000), max_locks.min),
    share!("group.share.max.partition.max.record.locks", Kind::Int(100, 10_000), max_locks.max),
    share!("group.share.heartbeat.interval.ms", COUNT, heartbeat_ms.value),
    share!("group.share.min.heartbeat.interval.ms", COUNT, heartbeat_ms.min),
    share!("group.share.max.heartbeat.interval.ms", COUNT, heartbeat_ms.max),
    share!("group.share.session.timeout.ms", COUNT, session_ms.value),
    share!("group.share.min.session.timeout.ms", COUNT, session_ms.min),
    share!("group.share.max.session.timeout.ms", COUNT, session_ms.max),
    share!("group.share.assignment.interval.ms", Kind::int_from(0), assignment_interval_ms),
    share!("group.share.max.size", Kind::Int(1, 1000), max_size),
    share!("group.share.max.share.sessions", COUNT, max_sessions),

    number!("offsets.topic.num.partitions", 50, SMALL_COUNT, offsets_partitions),
    number!("offset.metadata.max.bytes", 4096, Kind::int_from(0), max_commit_metadata),
    Fixed {
        name: "offsets.retention.minutes",
        default: 10_080,
        kind: COUNT,
        get: |config| millis(config.offsets_retention) / 60_000,
        set: |config, value| config.offsets_retention = duration(value * 60_000),
    },
    Fixed {
        name: "offsets.retention.check.interval.ms",
        default: 600_000,
        kind: Kind::Long(1),
        get: |config| millis(config.sweep_interval),
        set: |config, value| config.sweep_interval = duration(value),
    },

    number!("transaction.version", 2, Kind::Int(0, transactions::Config::MAX_VERSION as i32), transactions.version),
    number!("transaction.state.log.num.partitions", 50, SMALL_COUNT, transactions.partitions),
    transaction_time!("transaction.max.timeout.ms", 1, max_timeout),
    transaction_time!("transaction.abort.timed.out.transaction.cleanup.interval.ms", 1, timeout_check_interval),
    transaction_time!("transactional.id.expiration.ms", 1, id_expiration),
    transaction_time!("add.partitions.to.txn.retry.backoff.max.ms", 0, max_produce_wait),
    transaction_time!("sim.transaction.marker.delay.ms", 0, marker_delay),

    number!("socket.request.max.bytes", 100 << 20, COUNT, limits.request_bytes),
    number!("fetch.max.bytes", 55 << 20, Kind::int_from(1024), limits.fetch_bytes),
    number!("max.connections", NO_LIMIT, Kind::int_from(0), limits.connections),
    number!("max.incremental.fetch.session.cache.slots", 1000, Kind::int_from(0), limits.fetch_sessions),
    limit!("sim.max.request.entries", request_entries),
    limit!("sim.max.reply.bytes", reply_bytes),
    limit!("sim.max.buffered.bytes", buffered_bytes),
    limit!("sim.max.fetch.session.partitions", fetch_session_partitions),
    limit!("sim.max.topics", topics),
    limit!("sim.max.partitions", partitions),
    limit!("sim.max.log.bytes", log_bytes),
    limit!("sim.max.settings.bytes", settings_bytes),
    limit!("sim.max.transactions.bytes", transactions_bytes),
    limit!("sim.max.share.bytes", share_bytes),
];

fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.unsigned_abs())
}
