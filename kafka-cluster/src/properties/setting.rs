//! Checking each property as it is set, and keeping it.

use super::{
    Properties, PropertyError, Source, Written,
    error::{Cause, MAX_BYTES, Origin},
    jaas::Jaas,
    keys::{self, Effect},
    placeholders,
    source::Item,
    unknown,
};
use crate::Config;

/// The most keys of other programs that are kept. Each is first compared with every real key.
const MAX_FOREIGN_KEYS: usize = 1000;

/// Java reads an empty value of this key as a choice, and not as none.
const EMPTY_IS_A_VALUE: &str = "ssl.endpoint.identification.algorithm";

/// If one of these were emptied, a client would check or encrypt less than its settings had said.
const PROTECTIONS: [&str; 4] =
    ["security.protocol", "ssl.ca.location", "ssl.ca.pem", EMPTY_IS_A_VALUE];

/// Templates, providers and the environment leave values empty by accident, which must not weaken
/// security. A value `is_explicit` if someone has written `key=` in a file or in code.
pub(super) fn check_empty(
    key: &str,
    is_explicit: bool,
    replaces_protection: bool,
) -> Result<(), PropertyError> {
    let reason = if replaces_protection {
        "an empty value would turn off what was set before; remove it, or write out what is meant"
    } else if key == EMPTY_IS_A_VALUE && !is_explicit {
        "an empty value would skip the check of host names; remove it, or write none if that is meant"
    } else {
        return Ok(());
    };
    Err(PropertyError::unusable(key, reason))
}

impl Properties {
    pub(super) fn set_all(&mut self, source: Source<'_>) -> Result<(), PropertyError> {
        for item in source.items_for(self.client.name)? {
            let Item { origin, key, value, may_be_stray } = item?;
            let result = match (keys::find(&key), value) {
                (Some(known), Ok(value)) => {
                    self.set_known(known.name, origin.clone(), &key, &value, may_be_stray)
                }
                (Some(_), Err(cause)) => Err(PropertyError::new(&key, cause)),
                (None, value) => {
                    let value = value.as_deref().ok();
                    self.check_foreign(&origin, &key, value, may_be_stray)
                        .and_then(|()| self.set_foreign(&key, value))
                }
            };
            result.map_err(|error| error.at(origin))?;
        }
        Ok(())
    }

    /// `name` is the key's own, and `key` the one that was written.
    fn set_known(
        &mut self,
        name: &'static str,
        origin: Origin,
        key: &str,
        value: &str,
        may_be_stray: bool,
    ) -> Result<(), PropertyError> {
        let replaces_protection = self.is_protection(name);
        if value.trim().is_empty() {
            let is_explicit = !may_be_stray && !matches!(origin, Origin::Variable(_));
            // Under its other name, the earlier value is kept.
            let is_same = self.written.get(name).is_some_and(|it| it.key == key);
            check_empty(key, is_explicit, is_same && replaces_protection)?;
        } else if value.len() > MAX_BYTES {
            return Err(PropertyError::new(key, Cause::TooLarge));
        } else if placeholders::has_any(value) {
            self.remove(key);
            self.note(name, origin, key, value.trim()).replaces_protection = replaces_protection;
            return Ok(());
        }
        self.set_literal(origin, key, value)
    }

    /// Takes `value` as it is, even if it looks like a placeholder.
    pub(super) fn set_literal(
        &mut self,
        origin: Origin,
        key: &str,
        value: &str,
    ) -> Result<(), PropertyError> {
        let known = keys::find(key).ok_or_else(|| PropertyError::new("", Cause::Stray))?;
        let (value, earlier) = (value.trim(), self.written.get(known.name));
        // With this, librdkafka's setting for topics defers to its global one, which is the same key.
        let inherits = known.name == "compression.type" && value.eq_ignore_ascii_case("inherit");
        // A template may have a line for Java's name and one for librdkafka's, and fill only one.
        if earlier.is_some_and(|earlier| inherits || (value.is_empty() && earlier.key != key)) {
            return Ok(());
        }
        if value.is_empty() && known.name != EMPTY_IS_A_VALUE {
            self.remove(key);
            self.note(known.name, origin, key, value);
            return Ok(());
        }
        (self.client.check)(key, value)?;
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
        self.logins.forget();
        self.values.insert(known.name, value);
        self.forget_tls();
        self.note(known.name, origin, key, value);
        Ok(())
    }

    fn is_protection(&self, name: &str) -> bool {
        let is_off =
            |value: &str| ["", "none", "plaintext"].iter().any(|it| it.eq_ignore_ascii_case(value));
        PROTECTIONS.contains(&name) && self.written.get(name).is_some_and(|it| !is_off(&it.value))
    }

    fn note(&mut self, name: &'static str, origin: Origin, key: &str, value: &str) -> &mut Written {
        self.has_librdkafka_keys |= keys::is_only_librdkafkas(key);
        self.filled.take();
        let written =
            Written { key: key.into(), value: value.into(), origin, replaces_protection: false };
        self.written.entry(name).insert_entry(written).into_mut()
    }

    fn check_foreign(
        &self,
        origin: &Origin,
        key: &str,
        value: Option<&str>,
        may_be_stray: bool,
    ) -> Result<(), PropertyError> {
        if self.foreign.contains_key(key) && !may_be_stray {
            return Ok(());
        }
        // Of a value that cannot be read, it only matters that there is one.
        match unknown::check(key, value.unwrap_or("?"), may_be_stray) {
            // A variable's name is no secret, whatever it looks like.
            Err(error) if error.is_stray() && matches!(origin, Origin::Variable(_)) => Ok(()),
            checked => checked,
        }
    }

    fn set_foreign(&mut self, key: &str, value: Option<&str>) -> Result<(), PropertyError> {
        if value.is_some_and(|value| value.len() > MAX_BYTES) {
            return Err(PropertyError::new(key, Cause::TooLarge));
        }
        if self.foreign.len() == MAX_FOREIGN_KEYS && !self.foreign.contains_key(key) {
            let reason = "there may be at most 1000 keys of other programs; give Kafka's a prefix";
            return Err(PropertyError::unusable(key, reason));
        }
        self.foreign.insert(key.into(), value.map(|value| value.trim().into()));
        self.filled.take();
        Ok(())
    }
}
