//! Reading certificates and keys. The content decides the format, and never a name or a declared
//! type: Java too opens a PKCS #12 store under its default type, JKS.

mod contents;
mod jks;
mod pem;
mod pkcs12;

use std::{vec, vec::Vec};

use rustls::pki_types::PrivateKeyDer;
use x509_parser::certificate::X509Certificate;

use self::contents::Key;
pub(super) use self::contents::{Chain, Contents, check_key_count};
use super::{TlsError, error::Fault};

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

/// Unlike rustls's parser, this one takes X.509 version 1.
pub(super) fn parse_certificate(der: &[u8]) -> Result<X509Certificate<'_>, TlsError> {
    let parsed = x509_parser::parse_x509_certificate(der);
    parsed.map(|(_, it)| it).map_err(|_| TlsError::new("a certificate in it is damaged"))
}

pub(super) fn decrypt(
    key: &Key,
    password: Option<&str>,
) -> Result<PrivateKeyDer<'static>, TlsError> {
    let text = password.unwrap_or_default();
    let pkcs8 = |der: Vec<u8>| PrivateKeyDer::Pkcs8(der.into());
    let decrypted = match key {
        Key::Plain(key) => Some(key.clone_key()),
        Key::Pkcs8(encrypted) => pkcs12::decrypt_key(encrypted, text)?.map(pkcs8),
        Key::Jks(encrypted) => jks::decrypt_key(encrypted, text)?.map(pkcs8),
        Key::Traditional { dek_info, encrypted } => pem::decrypt_key(dek_info, encrypted, text)?,
    };
    decrypted.ok_or_else(|| TlsError::locked(Fault::KeyPassword, password))
}
