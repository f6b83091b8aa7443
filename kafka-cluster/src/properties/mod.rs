//! Configuration by Kafka's property names, as in a Java or librdkafka properties file.
//!
//! This module has the syntax, and the keys of the connections: addresses, timeouts, SASL and TLS.
//! It accepts the keys of every client, and leaves it to each to read its own.
//!
//! ```
//! use kafka_cluster::properties::Properties;
//!
//! let properties = Properties::parse("bootstrap.servers = localhost:9092\ngroup.id: billing\n")?;
//! assert!(properties.ignored().eq(["group.id"]));
//! let config = properties.config()?;
//! # Ok::<(), kafka_cluster::properties::PropertyError>(())
//! ```

mod error;
mod guards;
mod jaas;
mod keys;
mod map;
mod sasl_keys;
mod security;
mod syntax;
#[cfg(feature = "rustls")]
mod tls;
mod tls_keys;
#[cfg(feature = "rustls")]
mod tls_limits;
pub mod values;

use std::fmt;

pub use self::error::PropertyError;
use self::{error::Cause, jaas::Jaas, keys::Effect, map::PropertyMap};
use crate::Config;

/// Gives `set` each key and value of a file, which is read as by [`Properties::parse_bytes`]. An
/// error of `set` gets its line. This is for a client that checks keys of its own.
pub fn for_each_entry(
    file: &[u8],
    mut set: impl FnMut(&str, &str) -> Result<(), PropertyError>,
) -> Result<(), PropertyError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
    syntax::entries(&text).try_for_each(|entry| {
        let entry = entry?;
        // Such bytes do no harm in a comment. In a name or a password they would be read wrongly.
        let is_garbled =
            is_malformed && [&entry.key, &entry.value].iter().any(|it| it.contains('\u{fffd}'));
        // UTF-32, and UTF-16 without its byte order mark, read as UTF-8 with NULs between letters.
        if is_garbled || entry.key.contains('\0') {
            return Err(PropertyError::new(&entry.key, Cause::NotUnicode).on_line(entry.line));
        }
        set(&entry.key, &entry.value).map_err(|error| error.on_line(entry.line))
    })
}

/// The name under which a key is kept, if it is known. Java and librdkafka have different names for
/// some keys.
pub fn canonical_name(key: &str) -> Option<&'static str> {
    keys::find(key).map(|key| key.name)
}

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Default, Clone)]
pub struct Properties {
    values: PropertyMap,
    jaas: Jaas,
    has_librdkafka_keys: bool,
    #[cfg(feature = "rustls")]
    tls: tls::TlsCache,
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
        for_each_entry(bytes, |key, value| properties.set(key, value).map(drop))?;
        Ok(properties)
    }

    /// Sets one property. Space around the value does not count.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self, PropertyError> {
        let value = value.trim();
        let known = keys::find(key)
            .ok_or_else(|| PropertyError::new(key, Cause::Unknown(keys::nearest(key))))?;
        match known.effect {
            Effect::Sets(apply) => {
                apply(Config::new(""), value)
                    .map_err(|it| PropertyError::invalid(key, value, it))?;
            }
            Effect::Jaas => {
                let form = "write it as: LoginModule required username=\"...\" password=\"...\";";
                self.jaas = Jaas::parse(value).ok_or_else(|| PropertyError::unusable(key, form))?;
            }
            Effect::ReadByName | Effect::None => {}
        }
        self.values.insert(known.name, value);
        self.forget_tls();
        self.has_librdkafka_keys |= keys::is_only_librdkafkas(key);
        Ok(self)
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        if let Some(key) = keys::find(key) {
            self.values.remove(key.name);
            self.forget_tls();
            if let Effect::Jaas = key.effect {
                self.jaas = Jaas::default();
            }
        }
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key)
    }

    /// Whether any property has been set by a name that librdkafka has and Java has not.
    pub fn has_librdkafka_keys(&self) -> bool {
        self.has_librdkafka_keys
    }

    /// The properties that are set and have no effect on [`config`](Self::config): those of a
    /// consumer or another Kafka client, and those of SASL or TLS when `security.protocol` has none.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        let is_foreign =
            |key| keys::find(key).is_some_and(|key| matches!(key.effect, Effect::None));
        let names = self.values.iter().map(|(name, _)| name);
        names.filter(move |key| is_foreign(key) || security::is_switched_off(&self.values, key))
    }

    /// The configuration that the properties describe, with any certificates read anew. How they
    /// fit together is checked when a client is made.
    ///
    /// A key of another client that guards data or secrets is refused here, if its value asks for
    /// something that this one does not do.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        self.config_over(Config::new(""))
    }

    /// As [`config`](Self::config), for a client that has `defaults` of its own.
    pub fn config_over<'a>(&'a self, defaults: Config<'a>) -> Result<Config<'a>, PropertyError> {
        let bootstrap = self.get("bootstrap.servers");
        let bootstrap =
            bootstrap.ok_or_else(|| PropertyError::new("bootstrap.servers", Cause::Missing))?;
        guards::check(&self.values)?;
        sasl_keys::check(&self.values)?;
        let mut config = Config { bootstrap, ..defaults };
        for (key, value) in self.values.iter() {
            if let Some(Effect::Sets(apply)) = keys::find(key).map(|key| key.effect) {
                config =
                    apply(config, value).map_err(|it| PropertyError::invalid(key, value, it))?;
            }
        }
        security::check_plaintext_is_meant(&self.values)?;
        if security::has_sasl(&self.values) {
            config = config.with_login(security::login(&self.values, &self.jaas)?);
        }
        if security::has_tls(&self.values) { self.with_tls(config) } else { Ok(config) }
    }

    /// Frees the keys that were loaded under earlier values, once no client has them.
    fn forget_tls(&mut self) {
        #[cfg(feature = "rustls")]
        drop(std::mem::take(&mut self.tls));
    }

    #[cfg(feature = "rustls")]
    fn with_tls<'a>(&'a self, config: Config<'a>) -> Result<Config<'a>, PropertyError> {
        Ok(config.with_tls(self.tls.get(&self.values, self.has_librdkafka_keys)?))
    }

    #[cfg(not(feature = "rustls"))]
    fn with_tls<'a>(&self, _: Config<'a>) -> Result<Config<'a>, PropertyError> {
        Err(PropertyError::unusable("security.protocol", "TLS needs the Cargo feature rustls"))
    }
}

/// Shows the keys alone, since values may be secrets.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.iter().map(|(name, _)| name)).finish()
    }
}
