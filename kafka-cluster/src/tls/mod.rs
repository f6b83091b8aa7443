//! TLS for the network, on rustls.

mod error;
mod formats;
mod handshake;
mod identity;
mod key_type;
mod limits;
mod renewal;
#[cfg(feature = "network")]
mod session;
mod source;
mod trust;

use std::{
    fmt,
    string::ToString,
    sync::{Arc, Once},
    vec::Vec,
};

use rustls::{ClientConfig, client::Resumption, crypto::CryptoProvider};

pub use self::error::TlsError;
#[cfg(feature = "network")]
pub(crate) use self::session::Session;
pub(crate) use self::{
    error::{Fault, Part},
    handshake::NameCheck,
    limits::Limits,
    source::{Source, Sources},
};
use self::{handshake::Handshakes, renewal::Credentials};

/// Whom to trust, and how to prove who we are. A broker's certificate must be valid for the host
/// name or address by which it is reached.
///
/// For stores, passwords and files that are renewed, use
/// [`Properties`](crate::properties::Properties). For anything else beyond the constructors, make
/// one from a [`rustls::ClientConfig`].
///
/// The cryptography is the process's default [`CryptoProvider`] if one is installed, and otherwise
/// `ring`.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    /// The same that `config` calls, unless that is the user's own.
    handshakes: Option<Arc<Handshakes>>,
}

impl Tls {
    /// Trusts the certificate authorities in `authorities`, which is PEM; or with `None`, those of
    /// the operating system.
    pub fn new(authorities: Option<&[u8]>) -> Result<Self, TlsError> {
        let sources = Sources { authorities: authorities.map(bytes), ..Sources::default() };
        Self::load(sources, &Limits::NONE, NameCheck::Made)
    }

    /// As [`new`](Self::new), and shows a client certificate. `chain` and `key` are PEM, and may be
    /// the same text. The key must not be encrypted.
    pub fn mutual(authorities: Option<&[u8]>, chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let sources = Sources {
            authorities: authorities.map(bytes),
            certificate: Some(bytes(chain)),
            key: Some(bytes(key)),
            ..Sources::default()
        };
        Self::load(sources, &Limits::NONE, NameCheck::Made)
    }

    pub(crate) fn load(
        sources: Sources,
        limits: &Limits<'_>,
        name_check: NameCheck,
    ) -> Result<Self, TlsError> {
        let mut provider = Arc::unwrap_or_clone(provider());
        provider.cipher_suites = limits.choose(&provider.cipher_suites);
        // A version is offered only with a suite of its own: the broker would pick it, and then fail.
        let mut versions = Vec::from(rustls::DEFAULT_VERSIONS);
        versions.retain(|version| provider.cipher_suites.iter().any(|it| it.version() == *version));
        let provider = Arc::new(provider);
        let has_files = sources.has_files();
        let handshakes = Arc::new(Handshakes {
            has_identity: sources.certificate.is_some() || sources.key.is_some(),
            credentials: Credentials::load(sources, Arc::clone(&provider))?,
            name_check,
            warning: Once::new(),
        });
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)
            .map_err(|error| TlsError::new(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(handshakes.clone())
            .with_client_cert_resolver(handshakes.clone());
        if has_files {
            // A resumed session exchanges no certificates, and so would go on under the old ones.
            config.resumption = Resumption::disabled();
        }
        Ok(Self { config: Arc::new(config), handshakes: Some(handshakes) })
    }

    /// The settings, for a driver of your own. They too pick up renewed files.
    pub fn client_config(&self) -> &Arc<ClientConfig> {
        &self.config
    }

    /// Why the files could not be used when they were last read, as they are for each connection.
    /// The last good certificates and keys stay in use until the files are mended.
    pub fn renewal_error(&self) -> Option<TlsError> {
        self.handshakes.as_ref()?.credentials.error()
    }

    /// Reads the files now.
    pub(crate) fn renew(&self) -> Result<(), TlsError> {
        if let Some(handshakes) = &self.handshakes {
            handshakes.credentials.renew();
        }
        self.renewal_error().map_or(Ok(()), Err)
    }
}

fn bytes(bytes: &[u8]) -> Source {
    Source::Bytes(bytes.into())
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    // rustls deprecates `ring` for its lack of post-quantum algorithms. It is by far the lighter to
    // build, and an application that wants those installs another provider as the default.
    #[allow(deprecated)]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    CryptoProvider::get_default().map_or_else(ring, Arc::clone)
}

impl From<ClientConfig> for Tls {
    fn from(config: ClientConfig) -> Self {
        Self { config: Arc::new(config), handshakes: None }
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
