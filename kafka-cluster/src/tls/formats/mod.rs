//! Reading certificates and keys. The content decides the format, and never a name or a declared
//! type: Java too opens a PKCS #12 store under its default type, JKS.

mod jks;
mod pem;
mod pkcs12;

use std::{format, vec, vec::Vec};

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::certificate::X509Certificate;

use super::{TlsError, error::Fault};

/// Each costs a key derivation.
const MAX_KEYS: usize = 8;

pub(super) type Chain = Vec<CertificateDer<'static>>;

/// What a file holds, with its keys still encrypted.
#[derive(Default)]
pub(super) struct Contents {
    /// Those that the file does not tie to a key.
    pub certificates: Chain,
    pub keys: Vec<KeyEntry>,
}

pub(super) struct KeyEntry {
    pub key: Key,
    /// Its own certificate first. PEM ties none to a key.
    pub chain: Chain,
}

pub(super) enum Key {
    Plain(PrivateKeyDer<'static>),
    /// PKCS #8's `EncryptedPrivateKeyInfo`, from PEM or from a PKCS #12 store.
    Pkcs8(Vec<u8>),
    /// The same structure, with the cipher that only JKS has.
    Jks(Vec<u8>),
    /// OpenSSL's PEM from before PKCS #8, with a `DEK-Info` header.
    Traditional,
}

/// `None` if the bytes are in no known format. `password` is the store's.
pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Option<Contents>, TlsError> {
    let contents = if jks::is_store(bytes) {
        jks::read(bytes, password)?
    } else if x509_parser::parse_x509_certificate(bytes).is_ok_and(|(rest, _)| rest.is_empty()) {
        Contents { certificates: vec![bytes.to_vec().into()], keys: Vec::new() }
    } else if pkcs12::is_store(bytes) {
        pkcs12::read(bytes, password)?
    } else if bytes.starts_with(&jks::JCEKS_MAGIC) {
        return Err(TlsError::new(
            "it is a JCEKS store; convert it with keytool -importkeystore -deststoretype PKCS12",
        ));
    } else {
        return pem::read(bytes);
    };
    Ok(Some(contents))
}

/// As [`read`], for what must be in a known format.
pub(super) fn require(bytes: &[u8], password: Option<&str>) -> Result<Contents, TlsError> {
    read(bytes, password)?.ok_or_else(|| match bytes {
        [] => TlsError::new("it is empty"),
        _ => TlsError::new("it is not in PEM form, and is no PKCS #12 or JKS store"),
    })
}

pub(super) fn check_key_count(keys: &[KeyEntry]) -> Result<(), TlsError> {
    if keys.len() > MAX_KEYS {
        return Err(TlsError::new(format!("it has more than {MAX_KEYS} private keys")));
    }
    Ok(())
}

/// Unlike rustls's parser, this one takes X.509 version 1.
pub(super) fn parse_certificate(der: &[u8]) -> Result<X509Certificate<'_>, TlsError> {
    let parsed = x509_parser::parse_x509_certificate(der);
    parsed.map(|(_, it)| it).map_err(|_| TlsError::new("a certificate in it is damaged"))
}

impl Key {
    pub fn decrypt(&self, password: Option<&str>) -> Result<PrivateKeyDer<'static>, TlsError> {
        let text = password.unwrap_or_default();
        let decrypted = match self {
            Self::Plain(key) => return Ok(key.clone_key()),
            Self::Pkcs8(encrypted) => pkcs12::decrypt_key(encrypted, text)?,
            Self::Jks(encrypted) => jks::decrypt_key(encrypted, text)?,
            Self::Traditional => {
                return Err(TlsError::new(
                    "its key is encrypted in OpenSSL's traditional form, with a DEK-Info line; \
                     convert it with openssl pkcs8 -topk8, which keeps it encrypted",
                ));
            }
        };
        let key = decrypted.ok_or_else(|| TlsError::locked(Fault::KeyPassword, password))?;
        Ok(PrivateKeyDer::Pkcs8(key.into()))
    }
}
