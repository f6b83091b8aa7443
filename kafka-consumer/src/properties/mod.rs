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

mod error;
mod guards;
mod jaas;
mod keys;
mod security;
mod syntax;
#[cfg(feature = "rustls")]
mod tls;
#[cfg(feature = "rustls")]
mod tls_limits;
mod values;

use std::{collections::BTreeMap, fmt, string::String, vec::Vec};

use kafka_group::assignor::Assignor;

pub use self::error::PropertyError;
use self::{error::Cause, keys::Effect};
use crate::Config;

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Default, Clone)]
pub struct Properties {
    /// By the key's own name, never an alias.
    values: BTreeMap<&'static str, String>,
    assignors: Vec<&'static dyn Assignor>,
    /// The options of `sasl.jaas.config`.
    jaas: Vec<(String, String)>,
    jaas_extensions: String,
    #[cfg(feature = "rustls")]
    tls: tls::KeptTls,
}

impl Properties {
    /// No properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the text of a properties file.
    pub fn parse(text: &str) -> Result<Self, PropertyError> {
        let mut properties = Self::new();
        for entry in syntax::entries(text) {
            let entry = entry?;
            properties.set(&entry.key, &entry.value).map_err(|error| error.on_line(entry.line))?;
        }
        Ok(properties)
    }

    /// Reads a properties file as it was saved: in UTF-8, in UTF-16 with its byte order mark, or
    /// else in Java's ISO 8859-1.
    pub fn parse_bytes(bytes: &[u8]) -> Result<Self, PropertyError> {
        Self::parse(&syntax::decode(bytes))
    }

    /// Sets one property. Space around the value does not count.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self, PropertyError> {
        let value = value.trim();
        let known = keys::find(key)
            .ok_or_else(|| PropertyError::new(key, Cause::Unknown(keys::nearest(key))))?;
        let invalid =
            |expected| PropertyError::new(key, Cause::Invalid { value: value.into(), expected });
        match known.effect {
            Effect::Sets(apply) => apply(&mut keys::Draft::new("", ""), value).map_err(invalid)?,
            Effect::Assignors => self.assignors = values::assignors(value).map_err(invalid)?,
            Effect::Jaas => {
                let form = "write it as: LoginModule required username=\"...\" password=\"...\";";
                let malformed = || PropertyError::new(key, Cause::Unusable(form.into()));
                self.jaas = jaas::options(value).ok_or_else(malformed)?;
                self.jaas_extensions = security::extensions(&self.jaas);
            }
            Effect::Names | Effect::None => {}
        }
        self.values.insert(known.name, value.into());
        Ok(self)
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        if let Some(key) = keys::find(key) {
            self.values.remove(key.name);
            match key.effect {
                Effect::Assignors => self.assignors.clear(),
                Effect::Jaas => (self.jaas, self.jaas_extensions) = Default::default(),
                _ => {}
            }
        }
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(keys::find(key)?.name).map(String::as_str)
    }

    /// The properties that are set and have no effect: those that are real only in another Kafka
    /// client, and those of SASL or TLS when `security.protocol` has none.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        let is_foreign =
            |key| keys::find(key).is_some_and(|key| matches!(key.effect, Effect::None));
        self.values.keys().copied().filter(move |key| is_foreign(key) || self.is_switched_off(key))
    }

    /// The configuration that the properties describe, with any certificates read anew. How they
    /// fit together is checked when the consumer is made.
    ///
    /// A key of another client that guards data or secrets is refused here, if its value asks for
    /// something that this one does not do.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        let bootstrap = self.get("bootstrap.servers");
        let bootstrap =
            bootstrap.ok_or_else(|| PropertyError::new("bootstrap.servers", Cause::Missing))?;
        guards::check(self)?;
        let group_id = self.get("group.id");
        let mut draft = keys::Draft::new(bootstrap, group_id.unwrap_or_default());
        for (key, value) in &self.values {
            if let Some(Effect::Sets(apply)) = keys::find(key).map(|key| key.effect) {
                apply(&mut draft, value).map_err(|expected| {
                    PropertyError::new(key, Cause::Invalid { value: value.clone(), expected })
                })?;
            }
        }
        if !self.assignors.is_empty() {
            draft.group = draft.group.with_assignors(&self.assignors);
        }
        let config = self.secure(draft.config.with_offsets(draft.offsets))?;
        Ok(if group_id.is_some() { config.with_group(draft.group) } else { config })
    }
}

/// Shows the keys alone, since values may be secrets.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
