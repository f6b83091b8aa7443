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

use kafka_cluster::properties::{self, Client};
pub use kafka_cluster::properties::{MAX_BYTES, PropertyError, Source, Syntax};

use crate::config::Config;

/// Either of these chooses the partitioner.
const PARTITIONER_KEYS: [&str; 3] = ["partitioner", "partitioner.class", "partitioner.ignore.keys"];

const JAVA_PARTITIONER: &str = "these properties are librdkafka's and name no partitioner, so keys go \
    where Java sends them, and not where librdkafka does; set partitioner=consistent_random to keep \
    librdkafka's partitions, or partitioner=murmur2_random to confirm Java's";

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Clone)]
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

    /// Reads a properties file as it was saved. See [`Source::file`].
    pub fn parse_bytes(bytes: &[u8]) -> Result<Self, PropertyError> {
        Self::try_from(Source::file(bytes))
    }

    /// Reads the variables that start with `KAFKA_`, such as `KAFKA_BOOTSTRAP_SERVERS`.
    pub fn from_env() -> Result<Self, PropertyError> {
        Self::try_from(Source::env())
    }

    /// Sets each key to its value, in order.
    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, PropertyError> {
        Self::try_from(Source::pairs(pairs))
    }

    /// Sets the properties of `source`, up to the first that is refused.
    pub fn load(&mut self, source: Source<'_>) -> Result<&mut Self, PropertyError> {
        self.cluster.load(source)?;
        Ok(self)
    }

    /// Sets one property. Space around the value does not count, and an empty value is as good as
    /// none. A value with a placeholder is checked by [`config`](Self::config).
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self, PropertyError> {
        self.load(Source::pairs([(key, value)]))
    }

    /// Has `OAUTHBEARER` take its tokens from `provider`: see
    /// [`kafka_cluster::properties::Properties::set_token_provider`].
    #[cfg(feature = "sasl-oauthbearer")]
    pub fn set_token_provider(&mut self, provider: crate::TokenProvider) -> &mut Self {
        self.cluster.set_token_provider(provider);
        self
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        self.cluster.remove(key);
    }

    /// The value of a property, with any placeholder as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.cluster.get(key)
    }

    /// The properties that are set and have no effect: those of a consumer or of another Kafka client,
    /// those of SASL or TLS when `security.protocol` has none, and then those of other programs.
    pub fn ignored(&self) -> impl Iterator<Item = &str> {
        self.cluster.ignored_unless(|key| keys::find(key).is_some())
    }

    /// What the author of these properties should be told. A driver logs it once, when it starts.
    pub fn notice(&self) -> Option<&'static str> {
        let has_partitioner =
            PARTITIONER_KEYS.iter().any(|key| self.get(key).is_some_and(|it| !it.is_empty()));
        (self.cluster.has_librdkafka_keys() && !has_partitioner).then_some(JAVA_PARTITIONER)
    }

    /// The configuration that the properties describe, with placeholders filled in and any
    /// certificates read anew. How they fit together is checked when the producer is made.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        let mut config = Config::new("");
        config.cluster = self.cluster.config_over(config.cluster)?;
        let filled = self.cluster.filled()?;
        for key in keys::KEYS {
            if let Some(value) = filled.value(key.name) {
                config = key.apply(config, key.name, value)?;
            }
        }
        config.tuning.notice = self.notice();
        Ok(config)
    }
}

impl Default for Properties {
    fn default() -> Self {
        let cluster = properties::Properties::for_client(Client::new("producer", keys::check));
        Self { cluster }
    }
}

impl TryFrom<Source<'_>> for Properties {
    type Error = PropertyError;

    fn try_from(source: Source<'_>) -> Result<Self, PropertyError> {
        let mut properties = Self::new();
        properties.load(source)?;
        Ok(properties)
    }
}

/// Reads a map, as [`Source`] does.
#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Properties {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(Source::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// Shows Kafka's keys alone, since values may be secrets.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cluster.fmt(f)
    }
}

#[cfg(test)]
mod tests;
