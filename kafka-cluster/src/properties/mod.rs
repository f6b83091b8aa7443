//! Configuration by Kafka's property names, as in a Java or librdkafka properties file.
//!
//! This module has the syntax, the other [sources](Source) of properties, and the keys of the
//! connections: addresses, timeouts, SASL and TLS. It accepts the keys of every client, and leaves it
//! to each to read its own.
//!
//! ```
//! use kafka_cluster::properties::Properties;
//!
//! let properties = Properties::parse("bootstrap.servers = localhost:9092\ngroup.id: billing\n")?;
//! assert!(properties.ignored().eq(["group.id"]));
//! let config = properties.config()?;
//! # Ok::<(), kafka_cluster::properties::PropertyError>(())
//! ```

mod backslashes;
#[cfg(feature = "serde")]
mod deserialize;
mod error;
mod filling;
mod guard;
mod guards;
mod jaas;
mod key;
mod keys;
mod lines;
mod login;
mod map;
#[cfg(feature = "oidc")]
mod oidc;
mod placeholders;
mod providers;
mod sasl_keys;
mod security;
mod setting;
mod source;
mod spring;
mod syntax;
#[cfg(feature = "rustls")]
mod tls;
mod tls_guards;
mod tls_keys;
#[cfg(feature = "rustls")]
mod tls_limits;
#[cfg(feature = "sasl-oauthbearer")]
mod tokens;
mod unknown;
pub mod values;

use std::{
    boxed::Box, collections::BTreeMap, fmt, format, string::String, sync::OnceLock, vec::Vec,
};

pub use self::{
    backslashes::Syntax,
    error::{MAX_BYTES, PropertyError},
    source::Source,
};
use self::{
    error::{Cause, Origin},
    jaas::Jaas,
    keys::Effect,
    map::PropertyMap,
};
use crate::Config;

/// Gives `set` each key and value of a file, which is read as by [`Properties::parse_bytes`]. An
/// error of `set` gets its line. This is for a client that checks keys of its own.
pub fn for_each_entry(
    file: &[u8],
    mut set: impl FnMut(&str, &str) -> Result<(), PropertyError>,
) -> Result<(), PropertyError> {
    syntax::entries(file, "", None).into_iter().try_for_each(|entry| {
        let syntax::Entry { line, key, value, may_be_stray } = entry?;
        let value = value.map_err(|cause| unknown::fault_in_entry(&key, cause));
        let result = value.and_then(|value| {
            // `set` cannot tell such a line from a key of another program.
            if may_be_stray && keys::find(&key).is_none() {
                unknown::check(&key, &value, true)?;
            }
            set(&key, &value)
        });
        result.map_err(|error| error.on_line(line))
    })
}

/// The name under which a key is kept, if it is known. Java and librdkafka have different names for
/// some keys.
pub fn canonical_name(key: &str) -> Option<&'static str> {
    keys::find(key).map(|key| key.name)
}

/// A client that has keys of its own, for [`Properties::for_client`].
#[derive(Debug, Clone, Copy)]
pub struct Client {
    name: &'static str,
    check: fn(&str, &str) -> Result<(), PropertyError>,
}

impl Client {
    /// `name` is that of its section in a Spring file, such as `consumer`. `check` is given each known
    /// key as it was written, with a value that is not empty and has no placeholder left.
    pub const fn new(
        name: &'static str,
        check: fn(&str, &str) -> Result<(), PropertyError>,
    ) -> Self {
        Self { name, check }
    }
}

/// `Admin`, which has no keys beyond those of the connections.
impl Default for Client {
    fn default() -> Self {
        Self::new("admin", |_, _| Ok(()))
    }
}

/// A property as it was given.
#[derive(Clone)]
struct Written {
    key: String,
    value: String,
    origin: Origin,
    /// It is a placeholder, and has replaced a value that an empty one must not replace.
    replaces_protection: bool,
}

/// A set of properties, each checked as it is set. A later value replaces an earlier one.
#[derive(Default, Clone)]
pub struct Properties {
    client: Client,
    /// Every known key that is set, under its own name.
    written: BTreeMap<&'static str, Written>,
    /// The keys of other programs and the settings of providers, with each value that could be read.
    foreign: BTreeMap<String, Option<String>>,
    /// A copy with the placeholders filled in.
    filled: OnceLock<Box<Self>>,
    /// In such a copy, what the providers have given, and for which key.
    provided: Vec<(&'static str, String)>,
    /// What is written, without the values that are empty or have a placeholder.
    values: PropertyMap,
    jaas: Jaas,
    logins: login::Logins,
    has_librdkafka_keys: bool,
    #[cfg(feature = "rustls")]
    tls: tls::TlsCache,
}

impl Properties {
    /// No properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// No properties, and each that is set is also checked by `client`.
    pub fn for_client(client: Client) -> Self {
        Self { client, ..Self::default() }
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
        self.set_all(source).map(|()| self)
    }

    /// Sets one property. Space around the value does not count, and an empty value is as good as
    /// none. A value with a placeholder is checked by [`config`](Self::config).
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self, PropertyError> {
        self.load(Source::pairs([(key, value)]))
    }

    /// Has `OAUTHBEARER` take its tokens from `provider`. It takes the place of every key that names a
    /// token, an identity provider or a Java class. The extensions and `sasl.login.*` still count.
    #[cfg(feature = "sasl-oauthbearer")]
    pub fn set_token_provider(&mut self, provider: crate::TokenProvider) -> &mut Self {
        self.logins.tokens.given = Some(provider);
        self.filled.take();
        self
    }

    /// Unsets a property.
    pub fn remove(&mut self, key: &str) {
        self.foreign.remove(key);
        self.filled.take();
        if let Some(key) = keys::find(key) {
            self.written.remove(key.name);
            self.logins.forget();
            self.values.remove(key.name);
            self.forget_tls();
            if let Effect::Jaas = key.effect {
                self.jaas = Jaas::default();
            }
        }
    }

    /// The value of a property, with any placeholder as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        match keys::find(key) {
            Some(known) => self.written.get(known.name).map(|written| &*written.value),
            None => self.foreign.get(key)?.as_deref(),
        }
    }

    /// The value that is in effect: none if it is empty, or if it has a placeholder and these
    /// properties are not the [`filled`](Self::filled) ones.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(key)
    }

    /// Whether any property has been set by a name that librdkafka has and Java has not.
    pub fn has_librdkafka_keys(&self) -> bool {
        self.has_librdkafka_keys
    }

    /// The properties that are set and have no effect on [`config`](Self::config): those of a
    /// consumer or another Kafka client, those of SASL or TLS when `security.protocol` has none, and
    /// then those of other programs.
    pub fn ignored(&self) -> impl Iterator<Item = &str> {
        self.ignored_unless(|_| false)
    }

    /// As [`ignored`](Self::ignored), for a client that says by `reads` which keys it acts on.
    pub fn ignored_unless(&self, reads: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        let values = &self.filled().unwrap_or(self).values;
        let is_unread = move |key: &str| {
            keys::find(key).is_some_and(|key| matches!(key.effect, Effect::None)) && !reads(key)
        };
        let known = self
            .written
            .keys()
            .filter(move |key| is_unread(key) || security::is_switched_off(values, key));
        let listed = self.get(providers::KEY).unwrap_or_default();
        let foreign = self.foreign.keys().filter(|key| !providers::is_setting(listed, key));
        known.copied().chain(foreign.map(String::as_str))
    }

    /// The configuration that the properties describe, with placeholders filled in and any
    /// certificates read anew. How they fit together is checked when a client is made.
    ///
    /// A key of another client that guards data or secrets is refused here, if its value asks for
    /// something that this one does not do.
    pub fn config(&self) -> Result<Config<'_>, PropertyError> {
        self.config_over(Config::new(""))
    }

    /// As [`config`](Self::config), for a client that has `defaults` of its own.
    pub fn config_over<'a>(&'a self, defaults: Config<'a>) -> Result<Config<'a>, PropertyError> {
        let filled = self.filled()?;
        filled.apply_to(defaults).map_err(|error| filled.without_provided(error))
    }

    fn bootstrap(&self) -> Result<&str, PropertyError> {
        const KEY: &str = "bootstrap.servers";
        // The addresses are checked when a client is made, where their line is no longer known.
        if let Some((hint, written)) =
            self.value(KEY).and_then(error::hint).zip(self.written.get(KEY))
        {
            return Err(PropertyError::unusable(&written.key, hint).at(written.origin.clone()));
        }
        self.values.get(KEY).ok_or_else(|| {
            let prefix_of = |key: &'_ String| {
                let start = unknown::with_dots(key).strip_suffix(KEY)?.len();
                Some(format!(
                    "it is set only under a prefix; load the keys with Source::with_prefix({:?})",
                    &key[..start]
                ))
            };
            let cause = self.foreign.keys().find_map(prefix_of).map(Cause::Unusable);
            PropertyError::new(KEY, cause.unwrap_or(Cause::Missing))
        })
    }

    fn apply_to<'a>(&'a self, defaults: Config<'a>) -> Result<Config<'a>, PropertyError> {
        let bootstrap = self.bootstrap()?;
        let foreign_keys = self.foreign.keys().map(String::as_str);
        guards::check_protocol_is_not_elsewhere(&self.values, foreign_keys)?;
        guards::check(&self.values)?;
        self.logins.check(&self.values, &self.jaas)?;
        let mut config = Config { bootstrap, ..defaults };
        for (key, value) in self.values.iter() {
            if let Some(Effect::Sets(apply)) = keys::find(key).map(|key| key.effect) {
                config =
                    apply(config, value).map_err(|it| PropertyError::invalid(key, value, it))?;
            }
        }
        security::check_plaintext_is_meant(&self.values)?;
        if security::has_sasl(&self.values) {
            config = config.with_login(self.logins.login(&self.values, &self.jaas)?);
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

impl TryFrom<Source<'_>> for Properties {
    type Error = PropertyError;

    fn try_from(source: Source<'_>) -> Result<Self, PropertyError> {
        let mut properties = Self::new();
        properties.load(source)?;
        Ok(properties)
    }
}

/// Shows Kafka's keys alone, since values may be secrets.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.written.keys()).finish()
    }
}
