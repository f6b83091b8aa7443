//! Whether to use SASL and TLS, and the login, from Java's properties or librdkafka's.
//! No error here shows a secret.

use std::{format, string::String, vec::Vec};

use super::{
    Properties, PropertyError,
    error::Cause,
    values::{Parsed, choice},
};
use crate::{Config, Login, Mechanism};

/// Whether it has SASL, and whether TLS.
pub(super) fn protocol(value: &str) -> Parsed<(bool, bool)> {
    let protocols = [
        ("plaintext", (false, false)),
        ("ssl", (false, true)),
        ("sasl_plaintext", (true, false)),
        ("sasl_ssl", (true, true)),
    ];
    choice(value, &protocols).ok_or("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
}

/// The SASL extensions among the options of `sasl.jaas.config`, as `sasl.extensions` lists them.
pub(super) fn extensions(options: &[(String, String)]) -> String {
    let extension = |(key, value): &(String, String)| match key.strip_prefix("extension_") {
        Some(key) => Some(format!("{key}={value}")),
        None => (key == "tokenauth" && value.eq_ignore_ascii_case("true"))
            .then(|| "tokenauth=true".into()),
    };
    Vec::from_iter(options.iter().filter_map(extension)).join(",")
}

pub(super) fn mechanism(value: &str) -> Parsed<Mechanism> {
    let known = Mechanism::from_name(value).filter(|it| *it != Mechanism::Gssapi);
    known.ok_or("PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
}

impl Properties {
    /// Whether a key is one of SASL or of TLS, and `security.protocol` leaves that out.
    pub(super) fn is_switched_off(&self, key: &str) -> bool {
        (key.starts_with("sasl.") && !self.has_sasl())
            || (key.starts_with("ssl.") && !self.has_tls())
    }

    pub(super) fn secure<'a>(
        &'a self,
        mut config: Config<'a>,
    ) -> Result<Config<'a>, PropertyError> {
        self.check_plaintext_is_meant()?;
        if self.has_sasl() {
            config = config.with_login(self.login()?);
        }
        if self.has_tls() { self.with_tls(config) } else { Ok(config) }
    }

    /// Other clients connect in plaintext when the one line that turns security on is forgotten.
    fn check_plaintext_is_meant(&self) -> Result<(), PropertyError> {
        let unused =
            self.values.iter().find(|(key, it)| !it.is_empty() && self.is_switched_off(key));
        match unused {
            Some((key, _)) if self.get("security.protocol").is_none() => {
                // The key itself may have been written under another name.
                let family = key.split('.').next().unwrap_or(key);
                let reason = format!(
                    "it is not set, so the {family}.* keys would have no effect and nothing would \
                     be encrypted; set it to SSL, SASL_SSL or SASL_PLAINTEXT, or to PLAINTEXT if \
                     that is meant"
                );
                Err(PropertyError::new("security.protocol", Cause::Unusable(reason)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_sasl(&self) -> bool {
        self.protocol().0
    }

    pub(super) fn has_tls(&self) -> bool {
        self.protocol().1
    }

    pub(super) fn mechanism(&self) -> Option<Mechanism> {
        mechanism(self.get("sasl.mechanism")?).ok()
    }

    fn protocol(&self) -> (bool, bool) {
        self.get("security.protocol").and_then(|value| protocol(value).ok()).unwrap_or_default()
    }

    fn login(&self) -> Result<Login<'_>, PropertyError> {
        let missing = |key| PropertyError::new(key, Cause::Missing);
        let option = |name| self.jaas.iter().rfind(|(key, _)| key == name).map(|(_, it)| &**it);
        let either = |key, name| self.get(key).or(option(name)).ok_or_else(|| missing(key));
        let login = match self.mechanism().ok_or_else(|| missing("sasl.mechanism"))? {
            it @ Mechanism::OAuthBearer => {
                Login::new(it, "", either("sasl.oauthbearer.token", "token")?)
            }
            it => Login::new(
                it,
                either("sasl.username", "username")?,
                either("sasl.password", "password")?,
            ),
        };
        Ok(login.with_extensions(self.get("sasl.extensions").unwrap_or(&self.jaas_extensions)))
    }

    #[cfg(not(feature = "rustls"))]
    fn with_tls<'a>(&self, _: Config<'a>) -> Result<Config<'a>, PropertyError> {
        let reason = String::from("TLS needs the Cargo feature rustls");
        Err(PropertyError::new("security.protocol", Cause::Unusable(reason)))
    }
}
