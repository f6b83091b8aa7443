//! Every key that is known, and what it does to the connections.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

pub(super) use super::key::{Effect, Key};
use super::{
    guards,
    map::{aliases, resolve_alias},
    sasl_keys, security, tls_keys,
    values::{Parsed, millis, reply_limit, text},
};

/// A key whose value, as read by `$parse`, goes to a setter. Without one it is only checked.
macro_rules! sets {
    ($name:literal, $parse:expr => $setter:ident) => {
        Key {
            name: $name,
            effect: Effect::Sets(|config, value| Ok(config.$setter($parse(value)?))),
        }
    };
    ($name:literal, $parse:expr) => {
        Key { name: $name, effect: Effect::Sets(|config, value| $parse(value).map(|_| config)) }
    };
}

const ACTIVE: &[Key] = &[
    Key { name: "bootstrap.servers", effect: Effect::ReadByName },
    Key { name: "config.providers", effect: Effect::ReadByName },
    sets!("security.protocol", security::protocol),
    sets!("client.id", text => with_client_id),
    sets!("cluster.id", text => with_cluster_id),
    sets!("default.api.timeout.ms", millis => with_api_timeout),
    sets!("metadata.max.age.ms", millis => with_metadata_max_age),
    // Keys are applied in the order of their names, so this one wins, as it does in librdkafka.
    sets!("topic.metadata.refresh.interval.ms", refresh_interval => with_metadata_max_age),
    sets!("receive.message.max.bytes", reply_limit => with_max_reply_bytes),
    sets!("request.timeout.ms", millis => with_request_timeout),
    sets!("socket.connection.setup.timeout.ms", millis => with_connect_timeout),
    sets!("socket.connection.setup.timeout.max.ms", millis => with_connect_timeout_max),
    sets!("retry.backoff.ms", millis => with_retry_backoff),
    sets!("retry.backoff.max.ms", millis => with_retry_backoff_max),
    sets!("reconnect.backoff.ms", millis => with_reconnect_backoff),
    sets!("reconnect.backoff.max.ms", millis => with_reconnect_backoff_max),
];

/// The keys that `kafka-consumer` reads or refuses. They are listed here so that one file serves
/// every client, while a misspelt key is still an error in each.
const CONSUMER: &str = "
    allow.auto.create.topics auto.commit.interval.ms auto.offset.reset client.rack commit.acks
    enable.auto.commit enable.auto.offset.store enable.partition.eof exclude.internal.topics
    fetch.max.bytes fetch.max.wait.ms fetch.min.bytes group.consumer.session.timeout.ms group.id
    group.instance.id group.protocol group.protocol.type group.remote.assignor
    heartbeat.interval.ms interceptor.classes
    internal.throw.on.fetch.stable.offset.unsupported isolation.level max.buffered.bytes
    max.decompressed.bytes max.in.flight.bytes max.in.flight.records max.partition.fetch.bytes
    max.partitions max.poll.interval.ms max.poll.records max.unfinished.records offset.store.method
    partition.assignment.strategy queued.max.messages.kbytes session.timeout.ms
    share.acknowledgement.mode share.acquire.mode";

/// The same for `kafka-producer`.
const PRODUCER: &str = "
    acks batch.size buffer.memory compression.type delivery.timeout.ms enable.idempotence linger.ms
    max.block.ms max.in.flight.requests.per.connection max.request.size message.max.bytes
    metadata.max.idle.ms partitioner partitioner.class partitioner.ignore.keys
    queue.buffering.max.kbytes retries transaction.timeout.ms transactional.id
    enable.gapless.guarantee queuing.strategy transaction.two.phase.commit.enable";

/// Keys of Java's and librdkafka's clients that a file may well hold, and that do nothing here.
/// No value of theirs asks for safety that is not given: CRCs and certificates are always checked,
/// and the rest are about speed, logs, or code that is the application's. A key that could ask for
/// more belongs in `guards`.
const IGNORED: &str = "
    api.version.fallback.ms api.version.request api.version.request.timeout.ms
    auto.include.jmx.reporter auto.register.schemas key.subject.name.strategy message.copy.max.bytes
    produce.offset.report use.latest.version value.subject.name.strategy
    basic.auth.credentials.source basic.auth.user.info batch.num.messages broker.address.family
    broker.address.ttl broker.version.fallback check.crcs client.software.name
    client.software.version compression.gzip.level compression.level compression.lz4.level
    compression.zstd.level connections.max.idle.ms coordinator.query.interval.ms debug
    delivery.report.only.error enable.metrics.push
    fetch.error.backoff.ms fetch.queue.backoff.ms key.deserializer key.serializer
    log.connection.close log.queue log.thread.name log_level
    metadata.recovery.rebootstrap.trigger.ms metadata.recovery.strategy metric.reporters
    metrics.num.samples metrics.recording.level metrics.sample.window.ms
    partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms
    queue.buffering.backpressure.threshold queue.buffering.max.messages queued.min.messages
    receive.buffer.bytes schema.registry.basic.auth.user.info schema.registry.url
    send.buffer.bytes socket.keepalive.enable socket.max.fails socket.nagle.disable
    socket.receive.buffer.bytes socket.send.buffer.bytes socket.timeout.ms specific.avro.reader
    statistics.interval.ms sticky.partitioning.linger.ms topic.metadata.propagation.max.ms
    topic.metadata.refresh.fast.interval.ms topic.metadata.refresh.fast.cnt
    topic.metadata.refresh.sparse value.deserializer value.serializer
    bootstrap.resolve.timeout.ms buffer.memory.allocation.strategy builtin.features
    consume.callback.max.messages enable.random.seed enabled_events internal.termination.signal
    metadata.cluster.check.enable offset.store.path offset.store.sync.interval.ms
    partitioner.rack.aware reconnect.backoff.jitter.ms socket.blocking.max.ms";

/// How the names start that librdkafka has and Java has not.
const ONLY_LIBRDKAFKA: &str = "
    api.version. auto.commit.enable batch.num. broker. compression.codec compression.level
    coordinator. debug delivery.report. enable.auto.offset. enable.partition.
    fetch.error. fetch.message. fetch.queue. fetch.wait. log message. metadata.broker. queue
    request.required. sasl.mechanisms sasl.password sasl.username socket.keepalive. socket.max.
    socket.nagle. socket.receive. socket.send. socket.timeout.
    statistics. sticky. topic. builtin. consume. enable.gapless. enable.random. enabled_events
    internal.termination. offset.store. plugin. produce. queuing. receive.message.
    reconnect.backoff.jitter. socket.blocking. enable.sasl. https. sasl.kerberos.keytab
    sasl.kerberos.principal sasl.oauthbearer.client.id sasl.oauthbearer.client.secret
    sasl.oauthbearer.config sasl.oauthbearer.extensions sasl.oauthbearer.method";

/// How the names start that Java has and librdkafka has not.
const ONLY_JAVA: &str = "
    bootstrap.controllers bootstrap.resolve. buffer.memory compression.gzip. compression.lz4.
    compression.zstd. config.providers default.api. exclude.internal. fetch.max.wait. interceptor.
    key.deserializer key.serializer max.block. max.request. metadata.cluster. metadata.max.idle.
    metric partitioner. receive.buffer. sasl.client. sasl.jaas. sasl.login. security.providers
    send.buffer. socket.connection.setup.timeout.max. ssl.enabled. ssl.keymanager.
    ssl.keystore.certificate. ssl.keystore.key ssl.keystore.type ssl.protocol ssl.trust
    transaction.two.phase. value.deserializer value.serializer";

/// librdkafka's -1 and 0 turn the refresh off. Here they give the longest time that Java allows.
fn refresh_interval(value: &str) -> Parsed<Duration> {
    let longest = Duration::from_millis(i32::MAX as u64);
    if matches!(value, "-1" | "0") { Ok(longest) } else { millis(value) }
}

/// `name` is a known key, as it was written.
pub(super) fn is_only_javas(name: &str) -> bool {
    ONLY_JAVA.split_whitespace().any(|start| name.starts_with(start))
}

pub(super) fn is_only_librdkafkas(name: &str) -> bool {
    name == "max.in.flight"
        || [ONLY_LIBRDKAFKA, tls_keys::ONLY_LIBRDKAFKA]
            .into_iter()
            .flat_map(str::split_whitespace)
            .any(|start| name.starts_with(start))
}

fn all() -> impl Iterator<Item = Key> {
    let ignored = [IGNORED, tls_keys::IGNORED, CONSUMER, PRODUCER]
        .into_iter()
        .flat_map(str::split_whitespace);
    let ignored = ignored.chain(guards::keys());
    let ignored = ignored.map(|name| Key { name, effect: Effect::None });
    let texts = tls_keys::READ.split_whitespace();
    let texts = texts.map(|name| Key { name, effect: Effect::ReadByName });
    ACTIVE.iter().copied().chain(sasl_keys::all()).chain(texts).chain(ignored)
}

/// Every key by each of its names. Where lists overlap, the first counts.
static BY_NAME: LazyLock<BTreeMap<&str, Key>> = LazyLock::new(|| {
    let mut keys = BTreeMap::new();
    all().for_each(|key| _ = keys.entry(key.name).or_insert(key));
    for (alias, real) in aliases() {
        if let Some(&key) = keys.get(real) {
            keys.insert(*alias, key);
        }
    }
    keys
});

pub(super) fn find(name: &str) -> Option<Key> {
    BY_NAME.get(resolve_alias(name)).copied()
}

/// The names of all keys, and their aliases.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied()
}
