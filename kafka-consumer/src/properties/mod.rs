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

use std::{fmt, vec::Vec};

pub use kafka_cluster::properties::PropertyError;
use kafka_cluster::properties::{self, canonical_name};
use kafka_group::assignor::Assignor;

use self::keys::Draft;
use crate::Config;

const STRATEGY: &str = "partition.assignment.strategy";

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Default, Clone)]
pub struct Properties {
    /// It holds the values of the consumer's keys too.
    cluster: properties::Properties,
    /// The value of [`STRATEGY`], in a form that a configuration can borrow.
    assignors: Vec<&'static dyn Assignor>,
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
            let value = value.trim();
            (own.apply)(&mut Draft::new(""), value)
                .map_err(|expected| PropertyError::invalid(key, value, expected))?;
        }
        self.cluster.set(key, value)?;
        self.read_assignors();
        Ok(self)
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        self.cluster.remove(key);
        self.read_assignors();
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.cluster.get(key)
    }

    /// The properties that are set and have no effect: those that are real only in another Kafka
    /// client, and those of SASL or TLS when `security.protocol` has none.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        self.cluster.ignored().filter(|key| keys::find(key).is_none())
    }

    /// The configuration that the properties describe, with any certificates read anew. How they
    /// fit together is checked when the consumer is made.
    ///
    /// A key of another client that guards data or secrets is refused here, if its value asks for
    /// something that this one does not do.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        let group_id = self.get("group.id");
        let mut draft = Draft::new(group_id.unwrap_or_default());
        draft.config.cluster = self.cluster.config_over(draft.config.cluster)?;
        guards::check(&self.cluster)?;
        for key in keys::KEYS {
            if let Some(value) = self.get(key.name) {
                (key.apply)(&mut draft, value)
                    .map_err(|expected| PropertyError::invalid(key.name, value, expected))?;
            }
        }
        if !self.assignors.is_empty() {
            draft.group = draft.group.with_assignors(&self.assignors);
        }
        let config = draft.config.with_offsets(draft.offsets);
        Ok(if group_id.is_some() { config.with_group(draft.group) } else { config })
    }

    fn read_assignors(&mut self) {
        let assignors = self.get(STRATEGY).and_then(|value| values::assignors(value).ok());
        self.assignors = assignors.unwrap_or_default();
    }
}

/// Shows the keys alone, since values may be secrets.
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
            assert_eq!(canonical_name(key.name), Some(key.name));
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
