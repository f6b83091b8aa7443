//! TLS for the network, on rustls.

mod limits;
#[cfg(feature = "network")]
mod session;

use std::{fmt, format, string::String, sync::Arc, vec::Vec};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub(crate) use self::limits::Limits;
#[cfg(feature = "network")]
pub(crate) use self::session::Session;

/// Whom to trust, and how to prove who we are. A broker's certificate must be valid for the host
/// name or address by which it is reached.
///
/// The cryptography is the process's default [`CryptoProvider`] if one is installed, and otherwise
/// `ring`. For anything beyond the constructors, make one from a [`rustls::ClientConfig`].
#[derive(Clone)]
pub struct Tls(Arc<ClientConfig>);

/// Certificates or a key cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsError(String);

impl Tls {
    /// Trusts the certificate authorities in `authorities`, which is PEM; or with `None`, those of
    /// the operating system.
    pub fn new(authorities: Option<&[u8]>) -> Result<Self, TlsError> {
        Self::within(&Limits::NONE, authorities, None)
    }

    /// As [`new`](Self::new), and shows a client certificate. `chain` and `key` are PEM, and may be
    /// the same text. The key must not be encrypted.
    pub fn mutual(authorities: Option<&[u8]>, chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        Self::within(&Limits::NONE, authorities, Some((chain, key)))
    }

    /// `identity` is the client's chain and its key.
    pub(crate) fn within(
        limits: &Limits<'_>,
        authorities: Option<&[u8]>,
        identity: Option<(&[u8], &[u8])>,
    ) -> Result<Self, TlsError> {
        let Some((chain, key)) = identity else {
            return Ok(trusting(limits, authorities)?.with_no_client_auth().into());
        };
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| {
            TlsError("the client key holds no unencrypted private key in PEM form".into())
        })?;
        let chain = certificates(chain, "the client certificate")?;
        let config = trusting(limits, authorities)?.with_client_auth_cert(chain, key);
        Ok(config.map_err(|error| TlsError(format!("the client key is refused: {error}")))?.into())
    }

    /// The settings, for a driver of your own.
    pub fn client_config(&self) -> &Arc<ClientConfig> {
        &self.0
    }
}

type Builder = rustls::ConfigBuilder<ClientConfig, rustls::client::WantsClientCert>;

fn trusting(limits: &Limits<'_>, authorities: Option<&[u8]>) -> Result<Builder, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match authorities {
        Some(pem) => certificates(pem, "the list of authorities")?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err(TlsError("no usable certificate authority was found".into()));
    }
    let mut provider = Arc::unwrap_or_clone(provider());
    provider.cipher_suites = limits.choose(&provider.cipher_suites);
    // A version is offered only with a suite of its own: the broker would pick it, and then fail.
    let mut versions = Vec::from(rustls::DEFAULT_VERSIONS);
    versions.retain(|version| provider.cipher_suites.iter().any(|it| it.version() == *version));
    let builder =
        ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(&versions);
    Ok(builder.map_err(|error| TlsError(format!("{error}")))?.with_root_certificates(roots))
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    // rustls deprecates `ring` for its lack of post-quantum algorithms. It is by far the lighter to
    // build, and an application that wants those installs another provider as the default.
    #[allow(deprecated)]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    CryptoProvider::get_default().map_or_else(ring, Arc::clone)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        TlsError(format!("{what} is not in PEM form; JKS and PKCS #12 stores must be converted"))
    })
}

impl From<ClientConfig> for Tls {
    fn from(config: ClientConfig) -> Self {
        Self(Arc::new(config))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for TlsError {}
