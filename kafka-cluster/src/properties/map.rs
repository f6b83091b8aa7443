//! The values that are in effect. Each is kept under one name, by whichever alias it was set or is read.

use std::{collections::BTreeMap, string::String};

/// Java's or librdkafka's other names for the same things.
const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", "bootstrap.servers"),
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("request.required.acks", "acks"),
    ("message.send.max.retries", "retries"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("compression.codec", "compression.type"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.extensions", "sasl.extensions"),
];

/// librdkafka also takes the keys of its topic settings with `topic.` before them.
const TOPIC_KEYS: &str = "
    acks auto.commit.enable auto.commit.interval.ms auto.offset.reset compression.codec
    compression.level compression.type delivery.timeout.ms enable.auto.commit message.timeout.ms
    offset.store.method partitioner queuing.strategy request.required.acks request.timeout.ms";

pub(super) fn aliases() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    ALIASES.iter().chain(super::tls_keys::ALIASES)
}

pub(super) fn resolve_alias(name: &str) -> &str {
    let is_topic_key = |rest: &&str| TOPIC_KEYS.split_whitespace().any(|key| key == *rest);
    let name = name.strip_prefix("topic.").filter(is_topic_key).unwrap_or(name);
    aliases().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| real)
}

#[derive(Default, Clone)]
pub(super) struct PropertyMap(BTreeMap<&'static str, String>);

impl PropertyMap {
    /// `name` is the key's own, never an alias.
    pub fn insert(&mut self, name: &'static str, value: &str) {
        self.0.insert(name, value.into());
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(resolve_alias(key));
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(resolve_alias(key)).map(String::as_str)
    }

    /// In the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }
}
