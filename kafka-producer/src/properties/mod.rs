//! Configuration by Kafka's property names, as in a Java or librdkafka properties file. The defaults
//! are Java's for both, and the same file can configure a consumer.
//!
//! ```
//! use kafka_producer::properties::Properties;
//!
//! let properties = Properties::parse("bootstrap.servers=localhost:9092\nlinger.ms=20\ngroup.id=billing")?;
//! assert!(properties.ignored().eq(["group.id"]));
//! let config = properties.config()?;
//! # Ok::<(), kafka_producer::properties::PropertyError>(())
//! ```

mod keys;

use std::fmt;

pub use kafka_cluster::properties::PropertyError;
use kafka_cluster::properties::{self, canonical_name};

use crate::config::Config;

/// Either of these chooses the partitioner.
const PARTITIONER_KEYS: [&str; 3] = ["partitioner", "partitioner.class", "partitioner.ignore.keys"];

const JAVA_PARTITIONER: &str = "these properties are librdkafka's and name no partitioner, so keys go \
    where Java sends them, and not where librdkafka does; set partitioner=consistent_random to keep \
    librdkafka's partitions, or partitioner=murmur2_random to confirm Java's";

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Default, Clone)]
pub struct Properties {
    /// It holds the values of the producer's keys too.
    cluster: properties::Properties,
}

impl Properties {
    /// No properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the text of a properties file.
    pub fn parse(text: &str) -> Result<Self, PropertyError> {
        Self::parse_bytes(text.as_bytes())
    }

    /// Reads a properties file as it was saved: in UTF-8, or in UTF-16 with its byte order mark. A
    /// key or value in any other encoding is refused, unless it is plain ASCII.
    pub fn parse_bytes(bytes: &[u8]) -> Result<Self, PropertyError> {
        let mut properties = Self::new();
        properties::for_each_entry(bytes, |key, value| properties.set(key, value).map(drop))?;
        Ok(properties)
    }

    /// Sets one property. Space around the value does not count.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self, PropertyError> {
        if let Some(own) = canonical_name(key).and_then(keys::find) {
            own.apply(Config::new(""), key, value.trim())?;
        }
        self.cluster.set(key, value)?;
        Ok(self)
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        self.cluster.remove(key);
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.cluster.get(key)
    }

    /// The properties that are set and have no effect: those of a consumer or of another Kafka client,
    /// and those of SASL or TLS when `security.protocol` has none.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        self.cluster.ignored().filter(|key| keys::find(key).is_none())
    }

    /// What the author of these properties should be told. A driver logs it once, when it starts.
    pub fn notice(&self) -> Option<&'static str> {
        let has_partitioner = PARTITIONER_KEYS.iter().any(|key| self.get(key).is_some());
        (self.cluster.has_librdkafka_keys() && !has_partitioner).then_some(JAVA_PARTITIONER)
    }

    /// The configuration that the properties describe, with any certificates read anew. How they
    /// fit together is checked when the producer is made.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        let mut config = Config::new("");
        config.cluster = self.cluster.config_over(config.cluster)?;
        for key in keys::KEYS {
            if let Some(value) = self.get(key.name) {
                config = key.apply(config, key.name, value)?;
            }
        }
        config.tuning.notice = self.notice();
        Ok(config)
    }
}

/// Shows the keys alone, since values may be secrets.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cluster.fmt(f)
    }
}

#[cfg(test)]
mod tests;
