//! The keys that the consumer reads, beyond those of the connections.

use kafka_cluster::properties::{
    Properties, PropertyError, canonical_name,
    values::{Parsed, choice, count, flag, millis, reply_limit, text},
};
use kafka_group::member::{self, Protocol};
use kafka_offsets::tracker::{self, AckMode, CommitPolicy};

use super::values::{assignors, reset_policy};
use crate::{Config, Isolation};

/// The three parts of a configuration while properties are applied to them.
pub(super) struct Draft<'a> {
    pub config: Config<'a>,
    pub group: member::Config<'a>,
    pub offsets: tracker::Config,
}

impl<'a> Draft<'a> {
    pub fn new(group_id: &'a str) -> Self {
        Self {
            config: Config::new(""),
            group: member::Config::new(group_id),
            offsets: tracker::Config::new(),
        }
    }
}

pub(super) struct Key {
    pub name: &'static str,
    pub apply: for<'a> fn(&mut Draft<'a>, &'a str) -> Parsed<()>,
}

/// A key whose value, as read by `$parse`, goes to each of the setters.
macro_rules! sets {
    ($name:literal, $parse:expr => $($part:ident.$setter:ident),+) => {
        Key {
            name: $name,
            apply: |draft, value| {
                let value = $parse(value)?;
                $(draft.$part = draft.$part.$setter(value);)+
                Ok(())
            },
        }
    };
}

/// Each name must also be in `CONSUMER` in `kafka-cluster/src/properties/keys.rs`, or it is refused as
/// unknown. That list lets the other clients accept a consumer's file.
pub(super) const KEYS: &[Key] = &[
    // These two are read by name when the configuration is made.
    Key { name: "group.id", apply: |_, _| Ok(()) },
    Key { name: "partition.assignment.strategy", apply: |_, value| assignors(value).map(drop) },
    sets!("client.rack", text => config.with_rack),
    sets!("group.instance.id", text => group.with_instance_id),
    sets!("group.protocol", protocol => group.with_protocol),
    sets!("group.remote.assignor", text => group.with_server_assignor),
    sets!("group.consumer.session.timeout.ms", millis => group.with_broker_session_timeout),
    sets!("session.timeout.ms", millis => group.with_session_timeout),
    sets!("heartbeat.interval.ms", millis => group.with_heartbeat_interval),
    sets!("max.poll.interval.ms", millis => group.with_max_poll_interval),
    sets!("auto.offset.reset", reset_policy => offsets.with_reset_policy),
    sets!("enable.auto.commit", commit_policy => offsets.with_commit_policy),
    sets!("enable.auto.offset.store", ack_mode => offsets.with_ack_mode),
    sets!("commit.acks", flag => offsets.with_commit_acks),
    sets!("enable.partition.eof", flag => offsets.with_partition_eof),
    sets!("auto.commit.interval.ms", millis => offsets.with_auto_commit_interval),
    sets!("default.api.timeout.ms", millis => offsets.with_commit_timeout),
    sets!("max.unfinished.records", count => offsets.with_max_unfinished),
    sets!("max.in.flight.records", count => offsets.with_max_in_flight_records),
    sets!("max.in.flight.bytes", count => offsets.with_max_in_flight_bytes),
    sets!("max.partitions", count => offsets.with_max_partitions),
    sets!("isolation.level", isolation => config.with_isolation),
    sets!("allow.auto.create.topics", flag => config.with_auto_create_topics),
    sets!("exclude.internal.topics", flag => config.with_exclude_internal_topics),
    sets!("fetch.min.bytes", count => config.with_fetch_min_bytes),
    sets!("fetch.max.bytes", count => config.with_fetch_max_bytes),
    sets!("max.partition.fetch.bytes", count => config.with_partition_fetch_bytes),
    Key { name: "receive.message.max.bytes", apply: limit_replies },
    sets!("fetch.max.wait.ms", millis => config.with_fetch_max_wait),
    sets!("max.buffered.bytes", count => config.with_max_buffered_bytes),
    Key { name: "queued.max.messages.kbytes", apply: lower_buffer_limit },
    sets!("max.decompressed.bytes", count => config.with_max_decompressed_bytes),
    #[cfg(feature = "share")]
    sets!("max.poll.records", count => config.with_max_poll_records),
    #[cfg(feature = "share")]
    sets!("share.acquire.mode", acquire_mode => config.with_acquire_mode),
    #[cfg(feature = "share")]
    sets!("share.acknowledgement.mode", share_ack_mode => offsets.with_ack_mode),
    sets!("request.timeout.ms", millis => group.with_request_timeout),
    sets!("retry.backoff.ms", millis => group.with_retry_backoff, offsets.with_retry_backoff),
    sets!("retry.backoff.max.ms", millis => group.with_retry_backoff_max, offsets.with_retry_backoff_max),
];

/// The keys that only a member of a group acts on.
pub(super) const ONLY_IN_GROUP: [&str; 8] = [
    "group.consumer.session.timeout.ms",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
];

/// The keys that have no effect, because the group is a share group or because it is not.
pub(super) fn of_other_groups(properties: &Properties) -> [&'static str; 3] {
    match properties.value("group.protocol").is_some_and(|it| it.eq_ignore_ascii_case("share")) {
        true => ["auto.commit.interval.ms", "commit.acks", "enable.partition.eof"],
        false => ["max.poll.records", "share.acknowledgement.mode", "share.acquire.mode"],
    }
}

/// Refuses a value that a key of the consumer cannot take.
pub(super) fn check(written: &str, value: &str) -> Result<(), PropertyError> {
    let Some(key) = canonical_name(written).and_then(find) else { return Ok(()) };
    (key.apply)(&mut Draft::new(""), value).map_err(|it| PropertyError::invalid(written, value, it))
}

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// librdkafka's limit on what is fetched ahead. It is applied after `max.buffered.bytes`, and the
/// lower of the two holds.
fn lower_buffer_limit(draft: &mut Draft<'_>, kibibytes: &str) -> Parsed<()> {
    let limit = count(kibibytes).ok().filter(|it| *it > 0).ok_or("a whole number from 1")?;
    let limit = limit.saturating_mul(1024).min(draft.config.tuning.max_buffered_bytes);
    draft.config = draft.config.with_max_buffered_bytes(limit);
    Ok(())
}

/// librdkafka's limit on a reply. It is applied after the sizes of a fetch, and lowers them so that an
/// eighth of a reply is left for what is not records.
fn limit_replies(draft: &mut Draft<'_>, bytes: &str) -> Parsed<()> {
    let (limit, tuning) = (reply_limit(bytes)?, &mut draft.config.tuning);
    let records = u32::try_from(limit - limit / 8).unwrap_or(u32::MAX);
    tuning.max_reply_bytes = Some(limit);
    tuning.fetch_max_bytes = tuning.fetch_max_bytes.min(records);
    tuning.partition_fetch_bytes = tuning.partition_fetch_bytes.min(records);
    Ok(())
}

fn protocol(value: &str) -> Parsed<Protocol> {
    let protocols = [
        ("classic", Protocol::Classic),
        ("consumer", Protocol::Consumer),
        #[cfg(feature = "share")]
        ("share", Protocol::Share),
    ];
    let expected =
        if cfg!(feature = "share") { "classic, consumer or share" } else { "classic or consumer" };
    choice(value, &protocols).ok_or(expected)
}

#[cfg(feature = "share")]
fn acquire_mode(value: &str) -> Parsed<crate::AcquireMode> {
    use crate::AcquireMode::{BatchOptimized, RecordLimit};
    choice(value, &[("record_limit", RecordLimit), ("batch_optimized", BatchOptimized)])
        .ok_or("record_limit or batch_optimized")
}

#[cfg(feature = "share")]
fn share_ack_mode(value: &str) -> Parsed<AckMode> {
    choice(value, &[("implicit", AckMode::InOrder), ("explicit", AckMode::Explicit)])
        .ok_or("implicit or explicit")
}

fn isolation(value: &str) -> Parsed<Isolation> {
    let levels = [
        ("read_uncommitted", Isolation::ReadUncommitted),
        ("read_committed", Isolation::ReadCommitted),
    ];
    choice(value, &levels).ok_or("read_uncommitted or read_committed")
}

fn commit_policy(value: &str) -> Parsed<CommitPolicy> {
    Ok(if flag(value)? { CommitPolicy::Automatic } else { CommitPolicy::Manual })
}

fn ack_mode(value: &str) -> Parsed<AckMode> {
    Ok(if flag(value)? { AckMode::InOrder } else { AckMode::Explicit })
}
