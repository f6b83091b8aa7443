//! SASL and TLS, from Java's properties or librdkafka's. No error here shows a secret.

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

/// What each set of certificates that was read has become. A `Config` borrows from here, so one
/// for renewed files goes after the others.
#[cfg(feature = "rustls")]
#[derive(Default, Clone)]
pub(super) struct KeptTls(std::sync::OnceLock<std::boxed::Box<Kept>>);

#[cfg(feature = "rustls")]
#[derive(Clone)]
struct Kept {
    digest: u64,
    tls: crate::Tls,
    next: KeptTls,
}

#[cfg(feature = "rustls")]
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
    /// Whether a key is one of SASL or of TLS, and `security.protocol` leaves that out.
    pub(super) fn is_switched_off(&self, key: &str) -> bool {
        let (sasl, tls) = self.protocol();
        (key.starts_with("sasl.") && !sasl) || (key.starts_with("ssl.") && !tls)
    }

    pub(super) fn secure<'a>(
        &'a self,
        mut config: Config<'a>,
    ) -> Result<Config<'a>, PropertyError> {
        let (sasl, tls) = self.protocol();
        if sasl {
            config = config.with_login(self.login()?);
        }
        if tls { self.with_tls(config) } else { Ok(config) }
    }

    fn protocol(&self) -> (bool, bool) {
        self.get("security.protocol").and_then(|value| protocol(value).ok()).unwrap_or_default()
    }

    fn login(&self) -> Result<Login<'_>, PropertyError> {
        let missing = |key| PropertyError::new(key, Cause::Missing);
        let option = |name| self.jaas.iter().rfind(|(key, _)| key == name).map(|(_, it)| &**it);
        let either = |key, name| self.get(key).or(option(name)).ok_or_else(|| missing(key));
        let mechanism = self.get("sasl.mechanism").and_then(|value| mechanism(value).ok());
        let login = match mechanism.ok_or_else(|| missing("sasl.mechanism"))? {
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

    #[cfg(feature = "rustls")]
    fn with_tls<'a>(&'a self, config: Config<'a>) -> Result<Config<'a>, PropertyError> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        use std::string::ToString;

        use crate::Tls;

        let authorities = self.pem("ssl.ca.pem", "ssl.ca.location")?;
        let chain = self.pem("ssl.certificate.pem", "ssl.certificate.location")?;
        let key = self.pem("ssl.key.pem", "ssl.key.location")?;
        let digest =
            BuildHasherDefault::<DefaultHasher>::new().hash_one([&authorities, &chain, &key]);
        let place = self.tls.place_for(digest);
        if let Some(kept) = place.0.get() {
            return Ok(config.with_tls(&kept.tls));
        }
        let authorities = authorities.as_deref().map(str::as_bytes);
        let tls = match chain.as_ref().or(key.as_ref()) {
            Some(chain) => {
                Tls::mutual(authorities, chain.as_bytes(), key.as_ref().unwrap_or(chain).as_bytes())
            }
            None => Tls::new(authorities),
        };
        let tls = tls.map_err(|it| {
            PropertyError::new("security.protocol", Cause::Unusable(it.to_string()))
        })?;
        let kept = place.0.get_or_init(|| Kept { digest, tls, next: KeptTls::default() }.into());
        Ok(config.with_tls(&kept.tls))
    }

    /// The PEM that one key holds or the other names.
    #[cfg(feature = "rustls")]
    fn pem(&self, inline: &str, location: &str) -> Result<Option<String>, PropertyError> {
        if let Some(text) = self.get(inline) {
            // Continued lines in a properties file have lost their breaks.
            let text = text.replace("-----BEGIN", "\n\0BEGIN").replace("-----END", "\n\0END");
            return Ok(Some(text.replace("-----", "-----\n").replace('\0', "-----")));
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
