//! Every key that is known, and what it does.

use kafka_group::member::{self, Protocol};
use kafka_offsets::tracker::{self, AckMode, CommitPolicy};

use super::{
    guards, security,
    values::{Parsed, choice, count, flag, millis, reset_policy},
};
use crate::{Config, Isolation};

/// The three parts of a configuration while properties are applied to them.
pub(super) struct Draft<'a> {
    pub config: Config<'a>,
    pub group: member::Config<'a>,
    pub offsets: tracker::Config,
}

impl<'a> Draft<'a> {
    pub fn new(bootstrap: &'a str, group_id: &'a str) -> Self {
        Self {
            config: Config::new(bootstrap),
            group: member::Config::new(group_id),
            offsets: tracker::Config::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Sets(for<'a> fn(&mut Draft<'a>, &'a str) -> Parsed<()>),
    /// Any text, which is read by name when the configuration is made.
    Names,
    Jaas,
    Assignors,
    None,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: &'static str,
    pub effect: Effect,
}

/// A key whose value, as read by `$parse`, goes to each of the setters.
macro_rules! sets {
    ($name:literal, $parse:expr => $($part:ident.$setter:ident),+) => {
        Key {
            name: $name,
            effect: Effect::Sets(|draft, value| {
                let value = $parse(value)?;
                $(draft.$part = draft.$part.$setter(value);)+
                Ok(())
            }),
        }
    };
}

const ACTIVE: &[Key] = &[
    Key { name: "bootstrap.servers", effect: Effect::Names },
    Key { name: "group.id", effect: Effect::Names },
    Key { name: "partition.assignment.strategy", effect: Effect::Assignors },
    Key {
        name: "security.protocol",
        effect: Effect::Sets(|_, it| security::protocol(it).map(drop)),
    },
    Key { name: "sasl.mechanism", effect: Effect::Sets(|_, it| security::mechanism(it).map(drop)) },
    Key { name: "sasl.jaas.config", effect: Effect::Jaas },
    sets!("client.id", text => config.with_client_id),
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
    sets!("auto.commit.interval.ms", millis => offsets.with_auto_commit_interval),
    sets!("default.api.timeout.ms", millis => offsets.with_commit_timeout),
    sets!("max.unfinished.records", count => offsets.with_max_unfinished),
    sets!("max.partitions", count => offsets.with_max_partitions),
    sets!("isolation.level", isolation => config.with_isolation),
    sets!("allow.auto.create.topics", flag => config.with_auto_create_topics),
    sets!("fetch.min.bytes", count => config.with_fetch_min_bytes),
    sets!("fetch.max.bytes", count => config.with_fetch_max_bytes),
    sets!("max.partition.fetch.bytes", count => config.with_partition_fetch_bytes),
    sets!("fetch.max.wait.ms", millis => config.with_fetch_max_wait),
    sets!("max.buffered.bytes", count => config.with_max_buffered_bytes),
    Key { name: "queued.max.messages.kbytes", effect: Effect::Sets(lower_buffer_limit) },
    sets!("max.decompressed.bytes", count => config.with_max_decompressed_bytes),
    sets!("metadata.max.age.ms", millis => config.with_metadata_max_age),
    sets!("request.timeout.ms", millis => config.with_request_timeout, group.with_request_timeout),
    sets!("socket.connection.setup.timeout.ms", millis => config.with_connect_timeout),
    sets!("retry.backoff.ms", millis
        => config.with_retry_backoff, group.with_retry_backoff, offsets.with_retry_backoff),
    sets!("retry.backoff.max.ms", millis
        => config.with_retry_backoff_max, group.with_retry_backoff_max, offsets.with_retry_backoff_max),
    sets!("reconnect.backoff.ms", millis => config.with_reconnect_backoff),
    sets!("reconnect.backoff.max.ms", millis => config.with_reconnect_backoff_max),
];

/// Java's or librdkafka's other names for the same things.
const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", "bootstrap.servers"),
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.extensions", "sasl.extensions"),
    ("ssl.truststore.location", "ssl.ca.location"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.location", "ssl.certificate.location"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
];

/// Read by name, and only when `security.protocol` calls for them.
const SECURITY: &str = "
    sasl.username sasl.password sasl.oauthbearer.token sasl.extensions ssl.ca.location ssl.ca.pem
    ssl.certificate.location ssl.certificate.pem ssl.key.location ssl.key.pem
    ssl.enabled.protocols ssl.protocol ssl.cipher.suites";

/// Keys of Java's and librdkafka's clients that a file may well hold, and that do nothing here.
/// No value of theirs asks for safety that is not given: CRCs and certificates are always checked,
/// and the rest are about speed, logs, producers, or code that is the application's. A key that
/// could ask for more belongs in `guards`.
const IGNORED: &str = "
    acks api.version.fallback.ms api.version.request api.version.request.timeout.ms
    basic.auth.credentials.source basic.auth.user.info batch.size broker.address.family
    broker.address.ttl broker.version.fallback buffer.memory check.crcs client.software.name
    client.software.version compression.codec compression.type connections.max.idle.ms
    coordinator.query.interval.ms debug delivery.timeout.ms enable.idempotence enable.metrics.push
    enable.partition.eof enable.ssl.certificate.verification fetch.error.backoff.ms
    fetch.queue.backoff.ms key.deserializer key.serializer linger.ms log.connection.close
    log.queue log.thread.name log_level max.block.ms max.in.flight
    max.in.flight.requests.per.connection max.poll.records max.request.size message.max.bytes
    message.timeout.ms metadata.recovery.rebootstrap.trigger.ms metadata.recovery.strategy
    metric.reporters metrics.num.samples metrics.recording.level metrics.sample.window.ms
    partitioner.class queue.buffering.max.ms queued.min.messages receive.buffer.bytes retries
    sasl.kerberos.service.name sasl.login.refresh.buffer.seconds
    sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor
    sasl.login.refresh.window.jitter schema.registry.basic.auth.user.info schema.registry.url
    send.buffer.bytes socket.connection.setup.timeout.max.ms socket.keepalive.enable
    socket.max.fails socket.nagle.disable socket.receive.buffer.bytes socket.send.buffer.bytes
    socket.timeout.ms specific.avro.reader statistics.interval.ms
    topic.metadata.propagation.max.ms topic.metadata.refresh.fast.interval.ms
    topic.metadata.refresh.interval.ms topic.metadata.refresh.sparse value.deserializer
    value.serializer";

fn all() -> impl Iterator<Item = Key> {
    let ignored = IGNORED.split_whitespace().chain(guards::keys());
    let ignored = ignored.map(|name| Key { name, effect: Effect::None });
    let texts = SECURITY.split_whitespace().map(|name| Key { name, effect: Effect::Names });
    ACTIVE.iter().copied().chain(texts).chain(ignored)
}

pub(super) fn find(name: &str) -> Option<Key> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| real);
    all().find(|key| key.name == name)
}

/// The real key that `name` is most like, if at least two thirds of it are the same.
pub(super) fn nearest(name: &str) -> Option<&'static str> {
    let name = name[..name.floor_char_boundary(100)].to_ascii_lowercase();
    let names = all().map(|key| key.name).chain(ALIASES.iter().map(|(alias, _)| *alias));
    let (distance, real) = names.map(|real| (strsim::osa_distance(&name, real), real)).min()?;
    (distance * 3 <= name.len().max(real.len())).then_some(real)
}

/// librdkafka's limit on what is fetched ahead. Keys are applied in alphabetical order, so this
/// follows `max.buffered.bytes`, and the lower of the two holds.
fn lower_buffer_limit(draft: &mut Draft<'_>, kibibytes: &str) -> Parsed<()> {
    let limit = count(kibibytes).ok().filter(|it| *it > 0).ok_or("a whole number from 1")?;
    let limit = limit.saturating_mul(1024).min(draft.config.tuning.max_buffered_bytes);
    draft.config = draft.config.with_max_buffered_bytes(limit);
    Ok(())
}

fn text(value: &str) -> Parsed<&str> {
    Ok(value)
}

fn protocol(value: &str) -> Parsed<Protocol> {
    choice(value, &[("classic", Protocol::Classic), ("consumer", Protocol::Consumer)])
        .ok_or("classic or consumer")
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
