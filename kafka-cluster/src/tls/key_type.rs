//! Naming the keys that Java takes and `ring` does not, once a certificate has been refused.

use x509_parser::{
    certificate::X509Certificate,
    oid_registry::{OID_EC_P256, OID_NIST_EC_P384, OID_NIST_EC_P521},
    public_key::PublicKey,
};

pub(super) const REMEDY: &str = "issue it again with a key of RSA 2048 to 4096, P-256 or P-384";

/// The certificate's kind of key, if `ring` lacks it.
pub(super) fn unsupported(certificate: &X509Certificate<'_>) -> Option<&'static str> {
    let info = certificate.public_key();
    match info.parsed().ok()? {
        PublicKey::RSA(key) if key.modulus.len() < 2048 / 8 => {
            Some("an RSA key of fewer than 2048 bits")
        }
        PublicKey::RSA(key) if key.modulus.len() > 4096 / 8 + 1 => {
            Some("an RSA key of more than 4096 bits")
        }
        PublicKey::DSA(_) => Some("a DSA key"),
        PublicKey::EC(_) => match info.algorithm.parameters.as_ref()?.as_oid().ok()? {
            curve if curve == OID_EC_P256 || curve == OID_NIST_EC_P384 => None,
            curve if curve == OID_NIST_EC_P521 => Some(
                "a P-521 key, which works only if rustls's aws-lc-rs provider is installed as the \
                 process's default",
            ),
            _ => Some("a key on a curve that is not supported"),
        },
        _ => None,
    }
}
