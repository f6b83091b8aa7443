//! The certificates that are trusted, and judging a broker's by them.

use std::{format, sync::Arc, vec::Vec};

use rustls::{
    CertificateError, Error, OtherError, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_parser::{time::ASN1Time, x509::X509Version};

use super::{
    TlsError,
    error::Part,
    formats::{self, Chain},
    key_type,
    source::Input,
};

pub(super) struct Trust {
    roots: RootCertStore,
    /// The same, whole. A broker may show one of them as its own.
    certificates: Chain,
}

#[cfg(feature = "oidc")]
impl super::Sources {
    /// The authorities as they are now, for a TLS client other than ours.
    pub fn trusted(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        let (inputs, password) = (self.read()?.authorities, self.trust_store_password.as_deref());
        let trusted = Trust::load(inputs.as_deref(), password)?.certificates;
        // That client takes each as an authority, and a server's own must then be self-signed to count.
        Ok(trusted.into_iter().filter(|it| may_issue(it) || is_self_signed(it)).collect())
    }
}

impl Trust {
    /// With no `inputs`, it trusts what the operating system does.
    pub fn load(inputs: Option<&[Input]>, password: Option<&str>) -> Result<Self, TlsError> {
        let mut certificates = Vec::new();
        for input in inputs.unwrap_or_default() {
            let found = trusted_in(input, password);
            certificates
                .extend(found.map_err(|it| it.about(&input.name).in_part(Part::Authorities))?);
        }
        if inputs.is_none() {
            certificates = rustls_native_certs::load_native_certs().certs;
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().filter(|it| may_issue(it)).cloned());
        // One that may not issue is still of use, as a broker's own.
        if roots.is_empty() && certificates.iter().all(|it| may_issue(it)) {
            let error = TlsError::new("no usable certificate authority was found");
            return Err(error.in_part(Part::Authorities));
        }
        Ok(Self { roots, certificates })
    }

    /// Checks all but the name.
    pub fn verify_chain(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
        provider: &CryptoProvider,
    ) -> Result<(), Error> {
        let parsed = ParsedCertificate::try_from(own).map_err(|error| explain_chain(own, error))?;
        // It needs no issuer, and may be marked as an authority, as `openssl req -x509` does. The
        // handshake still proves that the broker has its key.
        if self.has(own) {
            return verify_alone(own, now);
        }
        let algorithms = provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            algorithms,
        )
        .map_err(|error| explain_chain(own, error))
    }

    pub fn verify_name(
        &self,
        own: &CertificateDer<'_>,
        name: &ServerName<'_>,
    ) -> Result<(), Error> {
        let Err(error) = verify_server_name(&ParsedCertificate::try_from(own)?, name) else {
            return Ok(());
        };
        let parsed = formats::parse_certificate(own).ok();
        let Some(parsed) = parsed.filter(|it| matches!(it.subject_alternative_name(), Ok(None)))
        else {
            return Err(error);
        };
        // A common name escapes the name constraints of its issuers. So it counts only where no
        // issuer is relied on.
        let common_name =
            parsed.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
        if self.has(own) && common_name.is_some_and(|it| it.eq_ignore_ascii_case(&name.to_str())) {
            return Ok(());
        }
        Err(refusal(
            "has no subject alternative name, and its common name does not count for this host; \
             issue it again with the broker's name as subjectAltName, or set \
             ssl.endpoint.identification.algorithm to none",
        ))
    }

    fn has(&self, certificate: &CertificateDer<'_>) -> bool {
        self.certificates.iter().any(|trusted| trusted == certificate)
    }
}

/// rustls takes any trusted certificate as an authority. So whoever had the key of a broker's own could
/// issue one for any host. Old and home-made authorities are self-signed, and say nothing either way.
fn may_issue(certificate: &[u8]) -> bool {
    let Ok(parsed) = formats::parse_certificate(certificate) else { return true };
    match parsed.basic_constraints() {
        Ok(Some(constraints)) => constraints.value.ca,
        _ => parsed.subject() == parsed.issuer(),
    }
}

#[cfg(feature = "oidc")]
fn is_self_signed(certificate: &[u8]) -> bool {
    formats::parse_certificate(certificate).is_ok_and(|it| it.subject() == it.issuer())
}

fn trusted_in(input: &Input, password: Option<&str>) -> Result<Chain, TlsError> {
    let contents = if input.is_in_directory {
        formats::read(&input.bytes, password)?.unwrap_or_default()
    } else {
        formats::require(&input.bytes, password)?
    };
    // As in Java, a key's own certificate is trusted too.
    let own = contents.keys.into_iter().filter_map(|entry| entry.chain.into_iter().next());
    Ok(contents.certificates.into_iter().chain(own).collect())
}

/// What is left to check of a certificate that is trusted as itself: its dates and its purpose.
fn verify_alone(own: &[u8], time: UnixTime) -> Result<(), Error> {
    let own = formats::parse_certificate(own).map_err(|_| CertificateError::BadEncoding)?;
    let unix = |time: ASN1Time| {
        let seconds = time.timestamp().try_into().unwrap_or(0);
        UnixTime::since_unix_epoch(core::time::Duration::from_secs(seconds))
    };
    let (not_before, not_after) = (unix(own.validity().not_before), unix(own.validity().not_after));
    let purposes = own.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before }.into())
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after }.into())
    } else if purposes.is_some_and(|it| !it.value.server_auth) {
        Err(CertificateError::InvalidPurpose.into())
    } else {
        Ok(())
    }
}

/// rustls's words for a home-made certificate are those of a parser, and give no remedy.
fn explain_chain(own: &[u8], error: Error) -> Error {
    if let Error::InvalidCertificate(
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
    ) = error
    {
        return refusal(
            "or one of its issuers is signed in a way that is not supported, such as with SHA-1 or \
             a P-521 key; issue it again with SHA-256, from an authority with a key of RSA, P-256 \
             or P-384",
        );
    }
    let (Error::InvalidCertificate(CertificateError::Other(_)), Ok(own)) =
        (&error, formats::parse_certificate(own))
    else {
        return error;
    };
    if own.version() != X509Version::V3 {
        refusal(
            "is of X.509 version 1, and version 3 is needed; issue it again with the broker's name \
             as subjectAltName, as by openssl x509 -req -extfile",
        )
    } else if !own.is_ca() {
        error
    } else if own.subject() == own.issuer() {
        refusal("is self-signed, and is not among those trusted; add it to ssl.ca.location")
    } else {
        refusal(
            "is marked as an authority (CA:TRUE); issue it again with CA:FALSE, or add that very \
             certificate to ssl.ca.location",
        )
    }
}

/// For a handshake's signature that could not be verified.
pub(super) fn explain_signature(own: &[u8], error: Error) -> Error {
    let kind = formats::parse_certificate(own).ok().and_then(|own| key_type::unsupported(&own));
    kind.map_or(error, |kind| refusal(&format!("has {kind}; {}", key_type::REMEDY)))
}

fn refusal(reason: &str) -> Error {
    let error = TlsError::new(format!("the broker's certificate {reason}"));
    CertificateError::Other(OtherError(Arc::new(error))).into()
}
