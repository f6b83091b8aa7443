//! The keys that the producer reads, beyond those of the connections.

use std::time::Duration;

use kafka_cluster::properties::{
    PropertyError, canonical_name,
    values::{Parsed, choice, count, flag, millis, text},
};
use kafka_wire::records::Compression;

use crate::{
    config::{Acks, Config},
    partitioner::Partitioner,
};

pub(super) struct Key {
    pub name: &'static str,
    effect: Effect,
}

enum Effect {
    Sets(for<'a> fn(Config<'a>, &'a str) -> Parsed<Config<'a>>),
    /// The user would count on something that is not done, unless the value is one of these.
    Refused {
        unless: &'static [&'static str],
        advice: &'static str,
    },
}

impl Key {
    /// `written` is the name as the user wrote it.
    pub fn apply<'a>(
        &self,
        config: Config<'a>,
        written: &str,
        value: &'a str,
    ) -> Result<Config<'a>, PropertyError> {
        match self.effect {
            Effect::Sets(set) => {
                set(config, value).map_err(|it| PropertyError::invalid(written, value, it))
            }
            Effect::Refused { unless, .. }
                if unless.iter().any(|it| it.eq_ignore_ascii_case(value)) =>
            {
                Ok(config)
            }
            Effect::Refused { advice, .. } => Err(PropertyError::unusable(written, advice)),
        }
    }
}

/// A key whose value, as read by `$parse`, goes to a setter.
macro_rules! sets {
    ($name:literal, $parse:expr => $setter:ident) => {
        Key {
            name: $name,
            effect: Effect::Sets(|config, value| Ok(config.$setter($parse(value)?))),
        }
    };
}

/// They are applied in this order. Each name must also be in `PRODUCER` in
/// `kafka-cluster/src/properties/keys.rs`, which lets the other clients accept a producer's file.
pub(super) const KEYS: &[Key] = &[
    sets!("acks", acks => with_acks),
    sets!("enable.idempotence", flag => with_idempotence),
    sets!("retries", count => with_retries),
    sets!("max.in.flight.requests.per.connection", count => with_max_in_flight),
    sets!("compression.type", compression => with_compression),
    sets!("batch.size", count => with_batch_size),
    sets!("linger.ms", linger => with_linger),
    sets!("message.max.bytes", count => with_max_request_size),
    sets!("max.request.size", count => with_max_request_size),
    sets!("queue.buffering.max.kbytes", kibibytes => with_buffer_memory),
    sets!("buffer.memory", bytes => with_buffer_memory),
    sets!("delivery.timeout.ms", delivery_timeout => with_delivery_timeout),
    sets!("max.block.ms", millis => with_max_block),
    sets!("metadata.max.idle.ms", millis => with_metadata_max_idle),
    Key { name: "partitioner.class", effect: Effect::Sets(partitioner_class) },
    Key { name: "partitioner.ignore.keys", effect: Effect::Sets(ignore_keys) },
    sets!("partitioner", partitioner => with_partitioner),
    Key { name: "allow.auto.create.topics", effect: Effect::Sets(auto_create_topics) },
    sets!("transactional.id", text => with_transactional_id),
    sets!("transaction.timeout.ms", millis => with_transaction_timeout),
    Key {
        name: "interceptor.classes",
        effect: Effect::Refused {
            unless: &[],
            advice: "Java interceptors cannot run here, and they may encrypt, filter or audit records; \
                     do their work in your own code, and remove this key",
        },
    },
    Key {
        name: "enable.gapless.guarantee",
        effect: Effect::Refused {
            unless: &["false", "0"],
            advice: "the producer goes on after a record has failed, so later ones may be written \
                     without it; use a transaction, and remove this key",
        },
    },
    Key {
        name: "queuing.strategy",
        effect: Effect::Refused {
            unless: &["fifo"],
            advice: "only fifo is supported, which keeps each partition's records in order",
        },
    },
    Key {
        name: "transaction.two.phase.commit.enable",
        effect: Effect::Refused {
            unless: &["false"],
            advice: "a transaction cannot be prepared here, and the broker aborts one that times \
                     out; remove this key if no outside coordinator counts on that",
        },
    },
];

/// Refuses a value that a key of the producer cannot take.
pub(super) fn check(written: &str, value: &str) -> Result<(), PropertyError> {
    let Some(key) = canonical_name(written).and_then(find) else { return Ok(()) };
    key.apply(Config::new(""), written, value).map(drop)
}

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

fn acks(value: &str) -> Parsed<Acks> {
    choice(value, &[("all", Acks::All), ("-1", Acks::All), ("1", Acks::Leader), ("0", Acks::None)])
        .ok_or("all, -1, 1 or 0")
}

fn compression(value: &str) -> Parsed<Compression> {
    use Compression::{Gzip, Lz4, Snappy, Zstd};
    let codecs = [Compression::None, Gzip, Snappy, Lz4, Zstd].map(|codec| (codec.name(), codec));
    // librdkafka's word for its global setting, which gets here only if there is none.
    let inherited = || choice(value, &[("inherit", Compression::None)]);
    choice(value, &codecs).or_else(inherited).ok_or("none, gzip, snappy, lz4 or zstd")
}

/// librdkafka's may have a fraction.
fn linger(value: &str) -> Parsed<Duration> {
    let seconds = value.parse().map(|millis: f64| millis / 1000.0);
    seconds
        .ok()
        .and_then(|it| Duration::try_from_secs_f64(it).ok())
        .ok_or("a number of milliseconds")
}

/// In librdkafka, 0 is for ever.
fn delivery_timeout(value: &str) -> Parsed<Duration> {
    millis(value).map(|timeout| if timeout.is_zero() { Duration::MAX } else { timeout })
}

fn bytes(value: &str) -> Parsed<usize> {
    value.parse().map_err(|_| "a whole number of bytes")
}

fn kibibytes(value: &str) -> Parsed<usize> {
    Ok((count(value)? as usize).saturating_mul(1024))
}

fn partitioner(value: &str) -> Parsed<Partitioner> {
    let names = [
        ("murmur2_random", Partitioner::Java),
        ("murmur2", Partitioner::Murmur2),
        ("consistent_random", Partitioner::ConsistentRandom),
        ("consistent", Partitioner::Consistent),
        ("fnv1a_random", Partitioner::Fnv1aRandom),
        ("fnv1a", Partitioner::Fnv1a),
        ("random", Partitioner::Random),
    ];
    choice(value, &names).ok_or(
        "murmur2_random, murmur2, consistent_random, consistent, fnv1a_random, fnv1a or random",
    )
}

fn partitioner_class<'a>(config: Config<'a>, value: &str) -> Parsed<Config<'a>> {
    match value.strip_prefix("org.apache.kafka.clients.producer.").unwrap_or(value) {
        "internals.DefaultPartitioner" => Ok(config),
        "RoundRobinPartitioner" | "UniformStickyPartitioner" => {
            Ok(config.with_partitioner(Partitioner::Random))
        }
        _ => Err("one of Kafka's own; write yours in Rust, and give it to `with_partitioner`"),
    }
}

fn ignore_keys<'a>(config: Config<'a>, value: &str) -> Parsed<Config<'a>> {
    Ok(if flag(value)? { config.with_partitioner(Partitioner::Random) } else { config })
}

fn auto_create_topics<'a>(config: Config<'a>, value: &str) -> Parsed<Config<'a>> {
    Ok(config.with_cluster(config.cluster.with_auto_create_topics(flag(value)?)))
}
