//! TLS settings from properties. No error here shows a secret.

use std::{
    format,
    string::{String, ToString},
    sync::OnceLock,
};

use super::{
    PropertyError,
    error::Cause,
    map::PropertyMap,
    tls_keys, tls_limits,
    values::{Parsed, choice},
};
use crate::{
    Tls, TlsError,
    tls::{self, Fault, Limits, NameCheck, Part, Source, Sources},
};

/// What the properties have become, for a `Config` to borrow. It follows its files by itself, and
/// is dropped when a property changes.
#[derive(Default, Clone)]
pub(super) struct TlsCache(OnceLock<Tls>);

impl TlsCache {
    /// The TLS that the properties describe, with the files as they are now.
    pub fn get(&self, map: &PropertyMap, has_librdkafka_keys: bool) -> Result<&Tls, PropertyError> {
        let blame = |error| blame(&error, map, has_librdkafka_keys);
        if let Some(tls) = self.0.get() {
            return tls.renew().map(|()| tls).map_err(blame);
        }
        let tls = Tls::load(sources(map), &limits(map)?, name_check(map)?).map_err(blame)?;
        Ok(self.0.get_or_init(|| tls))
    }
}

/// The key that holds a part as text, which goes first, and the key that names its file.
fn keys_of(part: Part) -> (&'static str, &'static str) {
    match part {
        Part::Authorities => ("ssl.ca.pem", "ssl.ca.location"),
        Part::Certificate => ("ssl.certificate.pem", "ssl.certificate.location"),
        Part::Key => ("ssl.key.pem", "ssl.key.location"),
    }
}

fn sources(map: &PropertyMap) -> Sources {
    let source = |part| {
        let (inline, location) = keys_of(part);
        // With `probe` librdkafka looks for the operating system's authorities.
        let path = map.get(location).filter(|it| (part, *it) != (Part::Authorities, "probe"));
        let text = map.get(inline).map(|text| Source::Bytes(text.into()));
        text.or(path.map(|path| Source::Path(path.into())))
    };
    Sources {
        authorities: source(Part::Authorities),
        certificate: source(Part::Certificate),
        key: source(Part::Key),
        trust_store_password: map.get("ssl.truststore.password").map(String::from),
        key_store_password: map.get("ssl.keystore.password").map(String::from),
        key_password: map.get("ssl.key.password").map(String::from),
    }
}

/// Here alone an empty value means something: it is how Java writes librdkafka's `none`.
fn name_check(map: &PropertyMap) -> Result<NameCheck, PropertyError> {
    let key = "ssl.endpoint.identification.algorithm";
    let choices =
        [("https", NameCheck::Made), ("none", NameCheck::Skipped), ("", NameCheck::Skipped)];
    choice(map.get(key).unwrap_or("https"), &choices).ok_or_else(|| {
        PropertyError::unusable(key, "it must be https, or none to skip the check of host names")
    })
}

/// Names the key that is to be put right.
fn blame(error: &TlsError, map: &PropertyMap, has_librdkafka_keys: bool) -> PropertyError {
    let key = match (error.part, error.fault) {
        (None, _) => "security.protocol",
        (_, Fault::KeyPassword) => "ssl.key.password",
        (Some(Part::Authorities), Fault::StorePassword) => "ssl.truststore.password",
        (_, Fault::StorePassword) => "ssl.keystore.password",
        (Some(part), Fault::Content) => {
            let (inline, location) = keys_of(part);
            if map.get(inline).is_some() { inline } else { location }
        }
    };
    // A value is kept under librdkafka's name. If no such name was used, it was written as Java's.
    let javas = tls_keys::ALIASES.iter().find(|(_, kept)| *kept == key && !has_librdkafka_keys);
    PropertyError::unusable(javas.map_or(key, |(name, _)| name), &error.to_string())
}

/// The versions and suites that every key allows, if there are any.
fn limits(map: &PropertyMap) -> Result<Limits<'_>, PropertyError> {
    let enabled = read(map, "ssl.enabled.protocols", tls_limits::enabled_protocols)?;
    let newest = read(map, "ssl.protocol", tls_limits::newest_protocol)?;
    let limits = Limits {
        tls12: enabled.tls12 && newest.tls12,
        tls13: enabled.tls13 && newest.tls13,
        suites: read(map, "ssl.cipher.suites", tls_limits::cipher_suites)?,
    };
    if !limits.tls12 && !limits.tls13 {
        let reason = "it allows nothing newer than TLSv1.2, and ssl.enabled.protocols only \
                      TLSv1.3; remove one of them";
        return Err(PropertyError::new("ssl.protocol", Cause::Unusable(reason.into())));
    }
    let available = &tls::provider().cipher_suites;
    if !limits.suites.is_empty() && limits.choose(available).is_empty() {
        let reason = format!(
            "none of them can be spoken in the TLS versions that are enabled; list one of {}",
            limits.possible_names(available)
        );
        return Err(PropertyError::new("ssl.cipher.suites", Cause::Unusable(reason)));
    }
    Ok(limits)
}

/// A key that is not set reads as empty.
fn read<'a, T>(
    map: &'a PropertyMap,
    key: &str,
    parse: fn(&'a str) -> Parsed<T>,
) -> Result<T, PropertyError> {
    let value = map.get(key).unwrap_or_default();
    parse(value).map_err(|expected| PropertyError::invalid(key, value, expected))
}
