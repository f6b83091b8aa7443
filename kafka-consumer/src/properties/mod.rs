//! Configuration by Kafka's property names, as in a Java or librdkafka properties file.
//!
//! ```
//! use kafka_consumer::properties::Properties;
//!
//! let properties = Properties::parse("bootstrap.servers = localhost:9092\ngroup.id: billing\n")?;
//! let config = properties.config()?;
//!
//! let typo = Properties::parse("group.idd=billing").unwrap_err();
//! assert_eq!(typo.to_string(), "line 1: unknown property \"group.idd\"; did you mean group.id?");
//! # Ok::<(), kafka_consumer::properties::PropertyError>(())
//! ```

mod guards;
mod keys;
mod values;

use std::{fmt, sync::OnceLock, vec::Vec};

use kafka_cluster::properties::{self, Client};
pub use kafka_cluster::properties::{MAX_BYTES, PropertyError, Source, Syntax};
use kafka_group::assignor::Assignor;

use self::keys::Draft;
use crate::Config;

const STRATEGY: &str = "partition.assignment.strategy";

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Clone)]
pub struct Properties {
    /// It holds the values of the consumer's keys too.
    cluster: properties::Properties,
    /// The value of [`STRATEGY`], in a form that a configuration can borrow.
    assignors: OnceLock<Vec<&'static dyn Assignor>>,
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
        self.assignors.take();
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
        self.assignors.take();
        self.cluster.remove(key);
    }

    /// The value of a property, with any placeholder as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.cluster.get(key)
    }

    /// The properties that are set and have no effect: those that are real only in another Kafka
    /// client, those of SASL or TLS when `security.protocol` has none, those of a group's member when
    /// there is no `group.id`, those of another kind of group, and then those of other programs.
    pub fn ignored(&self) -> impl Iterator<Item = &str> {
        let filled = self.cluster.filled().unwrap_or(&self.cluster);
        let (has_group, idle) = (filled.value("group.id").is_some(), keys::of_other_groups(filled));
        self.cluster.ignored_unless(move |key| {
            keys::find(key).is_some()
                && !idle.contains(&key)
                && (has_group || !keys::ONLY_IN_GROUP.contains(&key))
        })
    }

    /// The configuration that the properties describe, with placeholders filled in and any
    /// certificates read anew. How they fit together is checked when the consumer is made.
    ///
    /// A key of another client that guards data or secrets is refused here, if its value asks for
    /// something that this one does not do.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        let filled = self.cluster.filled()?;
        let group_id = filled.value("group.id");
        let mut draft = Draft::new(group_id.unwrap_or_default());
        draft.config.cluster = self.cluster.config_over(draft.config.cluster)?;
        guards::check(filled)?;
        let idle = keys::of_other_groups(filled);
        for key in keys::KEYS.iter().filter(|key| !idle.contains(&key.name)) {
            if let Some(value) = filled.value(key.name) {
                (key.apply)(&mut draft, value)
                    .map_err(|expected| PropertyError::invalid(key.name, value, expected))?;
            }
        }
        if let Some(assignors) = filled.value(STRATEGY).and_then(|it| values::assignors(it).ok()) {
            draft.group = draft.group.with_assignors(self.assignors.get_or_init(|| assignors));
        }
        let config = draft.config.with_offsets(draft.offsets);
        Ok(if group_id.is_some() { config.with_group(draft.group) } else { config })
    }
}

impl Default for Properties {
    fn default() -> Self {
        let cluster = properties::Properties::for_client(Client::new("consumer", keys::check));
        Self { cluster, assignors: OnceLock::new() }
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
mod tests {
    use super::*;

    #[test]
    fn other_clients_accept_every_key_of_the_consumer() {
        for key in keys::KEYS {
            assert_eq!(properties::canonical_name(key.name), Some(key.name));
        }
    }

    #[test]
    fn the_manual_names_every_key() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/guide/configuration.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let names = keys::KEYS.iter().map(|key| key.name);
        let missing = names.filter(|name| !manual.contains(&std::format!("`{name}`")));
        assert_eq!(Vec::from_iter(missing), [""; 0]);
    }
}
