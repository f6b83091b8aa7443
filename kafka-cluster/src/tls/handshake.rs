//! What rustls asks during a handshake. Files are renewed from here, so that it also happens for a
//! driver that has only the [`ClientConfig`](rustls::ClientConfig).

use std::{
    fmt,
    sync::{Arc, Once},
    vec::Vec,
};

use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::{
        ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    sign::CertifiedKey,
};

use super::{renewal::Credentials, trust};

/// Whether a broker's certificate must list the name by which the broker is reached.
#[derive(Clone, Copy)]
pub(crate) enum NameCheck {
    Made,
    Skipped,
}

pub(super) struct Handshakes {
    pub credentials: Credentials,
    pub name_check: NameCheck,
    pub has_identity: bool,
    pub warning: Once,
}

impl Handshakes {
    fn algorithms(&self) -> &WebPkiSupportedAlgorithms {
        &self.credentials.provider.signature_verification_algorithms
    }
}

impl ServerCertVerifier for Handshakes {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.credentials.renew();
        let loaded = self.credentials.current();
        loaded.trust.verify_chain(own, intermediates, now, &self.credentials.provider)?;
        match self.name_check {
            NameCheck::Made => loaded.trust.verify_name(own, name)?,
            NameCheck::Skipped => self.warning.call_once(|| {
                crate::log::alert(
                    "ssl.endpoint.identification.algorithm turns the check of host names off, so \
                     anyone with a certificate from a trusted authority can pose as a broker",
                );
            }),
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signature, self.algorithms())
            .map_err(|error| trust::explain_signature(own, error))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signature, self.algorithms())
            .map_err(|error| trust::explain_signature(own, error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms().supported_schemes();
        // Unless it is offered, a broker with a P-521 key hangs up and gives no reason. This way it
        // shows its certificate, and the refusal can name the cause. It is the last choice.
        if !schemes.contains(&SignatureScheme::ECDSA_NISTP521_SHA512) {
            schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        }
        schemes
    }
}

impl ResolvesClientCert for Handshakes {
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        // The broker asks for this before its own certificate is verified.
        self.credentials.renew();
        self.credentials.current().identities.choose(issuers, schemes)
    }

    fn has_certs(&self) -> bool {
        self.has_identity
    }
}

/// rustls shows this in the `Debug` of its configuration.
impl fmt::Debug for Handshakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handshakes").finish_non_exhaustive()
    }
}
