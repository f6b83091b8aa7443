//! The settings that clients can change, with the defaults and ranges of Kafka 4.4.

use Inherits::{Broker, BrokerIfSet, Nothing};

use super::kind::Kind::{self, Bool, GzipLevel, Int, ListOf, Long, OneOf, Ratio, Replicas, Reset};

#[derive(Debug)]
pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) default: &'static str,
    pub(super) kind: Kind,
    pub(super) inherits: Inherits,
}

/// The broker's setting that counts while a topic or a group has no value of its own.
#[derive(Clone, Copy, Debug)]
pub(super) enum Inherits {
    Nothing,
    /// It has the same default.
    Broker(&'static str),
    /// It has no default.
    BrokerIfSet(&'static str),
}

impl Definition {
    pub(super) fn broker_name(&self) -> Option<&'static str> {
        match self.inherits {
            Nothing => None,
            Broker(name) | BrokerIfSet(name) => Some(name),
        }
    }
}

const fn define(
    name: &'static str,
    default: &'static str,
    kind: Kind,
    inherits: Inherits,
) -> Definition {
    Definition { name, default, kind, inherits }
}

const LONG_MAX: &str = "9223372036854775807";
const CODECS: &[&str] = &["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"];

#[rustfmt::skip]
pub(super) const TOPIC: &[Definition] = &[
    define("cleanup.policy", "delete", ListOf(&["compact", "delete"]), Broker("log.cleanup.policy")),
    define("compression.gzip.level", "-1", GzipLevel, Broker("compression.gzip.level")),
    define("compression.lz4.level", "9", Int(1, 17), Broker("compression.lz4.level")),
    define("compression.type", "producer", OneOf(CODECS), Broker("compression.type")),
    define("compression.zstd.level", "3", Int(-131_072, 22), Broker("compression.zstd.level")),
    define("delete.retention.ms", "86400000", Long(0), Broker("log.cleaner.delete.retention.ms")),
    define("errors.deadletterqueue.group.enable", "false", Bool, Nothing),
    define("file.delete.delay.ms", "60000", Long(0), Broker("log.segment.delete.delay.ms")),
    define("flush.messages", LONG_MAX, Long(1), Broker("log.flush.interval.messages")),
    define("flush.ms", LONG_MAX, Long(0), BrokerIfSet("log.flush.interval.ms")),
    define("follower.replication.throttled.replicas", "", Replicas, Nothing),
    define("index.interval.bytes", "4096", Int(0, i32::MAX), Broker("log.index.interval.bytes")),
    define("leader.replication.throttled.replicas", "", Replicas, Nothing),
    define("local.retention.bytes", "-2", Long(-2), Broker("log.local.retention.bytes")),
    define("local.retention.ms", "-2", Long(-2), Broker("log.local.retention.ms")),
    define("max.compaction.lag.ms", LONG_MAX, Long(1), Broker("log.cleaner.max.compaction.lag.ms")),
    define("max.decompressed.message.bytes", "2147483639", Int(1, 2_147_483_639), Broker("max.decompressed.message.bytes")),
    define("max.message.bytes", "1048588", Int(0, i32::MAX), Broker("message.max.bytes")),
    define("message.timestamp.after.max.ms", "3600000", Long(0), Broker("log.message.timestamp.after.max.ms")),
    define("message.timestamp.before.max.ms", LONG_MAX, Long(0), Broker("log.message.timestamp.before.max.ms")),
    define("message.timestamp.type", "CreateTime", OneOf(&["CreateTime", "LogAppendTime"]), Broker("log.message.timestamp.type")),
    define("min.cleanable.dirty.ratio", "0.5", Ratio, Broker("log.cleaner.min.cleanable.ratio")),
    define("min.compaction.lag.ms", "0", Long(0), Broker("log.cleaner.min.compaction.lag.ms")),
    define("min.insync.replicas", "1", Int(1, i32::MAX), Broker("min.insync.replicas")),
    define("preallocate", "false", Bool, Broker("log.preallocate")),
    define("remote.copy.lag.bytes", "-1", Long(-1), Broker("log.remote.copy.lag.bytes")),
    define("remote.copy.lag.ms", "0", Long(-1), Broker("log.remote.copy.lag.ms")),
    define("remote.log.copy.disable", "false", Bool, Nothing),
    define("remote.log.delete.on.disable", "false", Bool, Nothing),
    define("remote.storage.enable", "false", Bool, Nothing),
    define("retention.bytes", "-1", Long(i64::MIN), Broker("log.retention.bytes")),
    define("retention.ms", "604800000", Long(-1), BrokerIfSet("log.retention.ms")),
    define("segment.bytes", "1073741824", Int(1 << 20, i32::MAX), Broker("log.segment.bytes")),
    define("segment.index.bytes", "10485760", Int(4, i32::MAX), Broker("log.index.size.max.bytes")),
    define("segment.jitter.ms", "0", Long(0), BrokerIfSet("log.roll.jitter.ms")),
    define("segment.ms", "604800000", Long(1), BrokerIfSet("log.roll.ms")),
    define("unclean.leader.election.enable", "false", Bool, Broker("unclean.leader.election.enable")),
];

#[rustfmt::skip]
pub(super) const GROUP: &[Definition] = &[
    define("consumer.assignment.interval.ms", "1000", Int(0, 15_000), Broker("group.consumer.assignment.interval.ms")),
    define("consumer.heartbeat.interval.ms", "5000", Int(5000, 15_000), Broker("group.consumer.heartbeat.interval.ms")),
    define("consumer.session.timeout.ms", "45000", Int(45_000, 60_000), Broker("group.consumer.session.timeout.ms")),
    define("share.auto.offset.reset", "latest", Reset, Nothing),
    // The broker's settings narrow the ranges of these numbers.
    define("share.delivery.count.limit", "5", Kind::int_from(2), Broker("group.share.delivery.count.limit")),
    define("share.heartbeat.interval.ms", "5000", Kind::int_from(1), Broker("group.share.heartbeat.interval.ms")),
    define("share.isolation.level", "read_uncommitted", OneOf(&["read_committed", "read_uncommitted"]), Nothing),
    define("share.partition.max.record.locks", "2000", Kind::int_from(100), Broker("group.share.partition.max.record.locks")),
    define("share.record.lock.duration.ms", "30000", Kind::int_from(1000), Broker("group.share.record.lock.duration.ms")),
    define("share.renew.acknowledge.enable", "true", Bool, Nothing),
    define("share.session.timeout.ms", "45000", Kind::int_from(1), Broker("group.share.session.timeout.ms")),
];
