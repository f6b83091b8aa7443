//! TLS settings from properties. No error here shows a secret.

use std::{
    format,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    string::{String, ToString},
};

use super::{Properties, PropertyError, error::Cause, tls_limits, values::Parsed};
use crate::{
    Config, Tls,
    tls::{self, Limits},
};

/// What each set of certificates and limits has become. A `Config` borrows from here, so one
/// for renewed files or other limits goes after the others.
#[derive(Default, Clone)]
pub(super) struct KeptTls(std::sync::OnceLock<std::boxed::Box<Kept>>);

#[derive(Clone)]
struct Kept {
    digest: u64,
    tls: Tls,
    next: KeptTls,
}

impl KeptTls {
    fn place_for(&self, digest: u64) -> &Self {
        let mut place = self;
        while let Some(kept) = place.0.get().filter(|kept| kept.digest != digest) {
            place = &kept.next;
        }
        place
    }
}

impl Properties {
    pub(super) fn with_tls<'a>(&'a self, config: Config<'a>) -> Result<Config<'a>, PropertyError> {
        let limits = self.limits()?;
        let authorities = self.pem("ssl.ca.pem", "ssl.ca.location")?;
        let chain = self.pem("ssl.certificate.pem", "ssl.certificate.location")?;
        let key = self.pem("ssl.key.pem", "ssl.key.location")?;
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one((
            &authorities,
            &chain,
            &key,
            &limits,
        ));
        let place = self.tls.place_for(digest);
        if let Some(kept) = place.0.get() {
            return Ok(config.with_tls(&kept.tls));
        }
        let authorities = authorities.as_deref().map(str::as_bytes);
        // One text may hold both the chain and its key.
        let identity = chain.as_ref().or(key.as_ref());
        let identity = identity.map(|it| (it.as_bytes(), key.as_ref().unwrap_or(it).as_bytes()));
        let tls = Tls::within(&limits, authorities, identity);
        let tls = tls.map_err(|it| {
            PropertyError::new("security.protocol", Cause::Unusable(it.to_string()))
        })?;
        let kept = place.0.get_or_init(|| Kept { digest, tls, next: KeptTls::default() }.into());
        Ok(config.with_tls(&kept.tls))
    }

    /// The versions and suites that every key allows, if there are any.
    fn limits(&self) -> Result<Limits<'_>, PropertyError> {
        let enabled = self.read("ssl.enabled.protocols", tls_limits::enabled_protocols)?;
        let newest = self.read("ssl.protocol", tls_limits::newest_protocol)?;
        let limits = Limits {
            tls12: enabled.tls12 && newest.tls12,
            tls13: enabled.tls13 && newest.tls13,
            suites: self.read("ssl.cipher.suites", tls_limits::cipher_suites)?,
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
        &'a self,
        key: &str,
        parse: fn(&'a str) -> Parsed<T>,
    ) -> Result<T, PropertyError> {
        let value = self.get(key).unwrap_or_default();
        parse(value).map_err(|expected| PropertyError::invalid(key, value, expected))
    }

    /// The PEM that one key holds or the other names.
    fn pem(&self, inline: &str, location: &str) -> Result<Option<String>, PropertyError> {
        if let Some(text) = self.get(inline) {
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
        self.get(location).map(read).transpose()
    }
}
