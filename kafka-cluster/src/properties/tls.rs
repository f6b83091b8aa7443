//! TLS settings from properties. No error here shows a secret.

use std::{
    format,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    string::{String, ToString},
};

use super::{PropertyError, error::Cause, map::PropertyMap, tls_limits, values::Parsed};
use crate::{
    Config, Tls,
    tls::{self, Limits},
};

/// What each set of certificates and limits has become. A `Config` borrows from here, so one
/// for renewed files or other limits goes after the others.
#[derive(Default, Clone)]
pub(super) struct TlsCache(std::sync::OnceLock<std::boxed::Box<Cached>>);

#[derive(Clone)]
struct Cached {
    digest: u64,
    tls: Tls,
    next: TlsCache,
}

impl TlsCache {
    /// Reads the certificates anew, and gives `config` the TLS that the properties describe.
    pub fn configure<'a>(
        &'a self,
        map: &PropertyMap,
        config: Config<'a>,
    ) -> Result<Config<'a>, PropertyError> {
        let limits = limits(map)?;
        let authorities = read_pem(map, "ssl.ca.pem", "ssl.ca.location")?;
        let chain = read_pem(map, "ssl.certificate.pem", "ssl.certificate.location")?;
        let key = read_pem(map, "ssl.key.pem", "ssl.key.location")?;
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one((
            &authorities,
            &chain,
            &key,
            &limits,
        ));
        let place = self.place_for(digest);
        if let Some(cached) = place.0.get() {
            return Ok(config.with_tls(&cached.tls));
        }
        let authorities = authorities.as_deref().map(str::as_bytes);
        // One text may hold both the chain and its key.
        let identity = chain.as_ref().or(key.as_ref());
        let identity = identity.map(|it| (it.as_bytes(), key.as_ref().unwrap_or(it).as_bytes()));
        let tls = Tls::within(&limits, authorities, identity);
        let tls = tls.map_err(|it| {
            PropertyError::new("security.protocol", Cause::Unusable(it.to_string()))
        })?;
        let cached =
            place.0.get_or_init(|| Cached { digest, tls, next: TlsCache::default() }.into());
        Ok(config.with_tls(&cached.tls))
    }

    fn place_for(&self, digest: u64) -> &Self {
        let mut place = self;
        while let Some(cached) = place.0.get().filter(|cached| cached.digest != digest) {
            place = &cached.next;
        }
        place
    }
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

/// The PEM that one key holds or the other names.
fn read_pem(
    map: &PropertyMap,
    inline: &str,
    location: &str,
) -> Result<Option<String>, PropertyError> {
    if let Some(text) = map.get(inline) {
        // Continued lines in a properties file have lost their breaks, which rustls needs.
        let blocks = pem::parse_many(text)
            .map_err(|_| PropertyError::unusable(inline, "it is not valid PEM"))?;
        return Ok(Some(pem::encode_many(&blocks)));
    }
    let read = |path: &str| {
        // A key that was put here by mistake must not reach a log.
        let shown = if path.contains("-----") || path.len() > 300 { "..." } else { path };
        let cannot = |error| Cause::Unusable(format!("cannot read {shown:?}: {error}"));
        let bytes =
            std::fs::read(path).map_err(|error| PropertyError::new(location, cannot(error)))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    map.get(location).map(read).transpose()
}
