//! What a file of any format holds.

use std::{format, string::String, vec::Vec};

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::TlsError;

/// Each costs a key derivation.
pub(super) const MAX_KEYS: usize = 8;

pub(crate) type Chain = Vec<CertificateDer<'static>>;

/// What a file holds, with its keys still encrypted.
#[derive(Default)]
pub(crate) struct Contents {
    /// Those that the file does not tie to a key.
    pub certificates: Chain,
    pub keys: Vec<KeyEntry>,
}

pub(crate) struct KeyEntry {
    pub key: Key,
    /// Its own certificate first. PEM ties none to a key.
    pub chain: Chain,
}

pub(crate) enum Key {
    Plain(PrivateKeyDer<'static>),
    /// PKCS #8's `EncryptedPrivateKeyInfo`, from PEM or from a PKCS #12 store.
    Pkcs8(Vec<u8>),
    /// The same structure, with the cipher that only JKS has.
    Jks(Vec<u8>),
    /// OpenSSL's PEM from before PKCS #8, with a `DEK-Info` header.
    Traditional {
        dek_info: String,
        encrypted: Vec<u8>,
    },
}

pub(crate) fn check_key_count(keys: &[KeyEntry]) -> Result<(), TlsError> {
    if keys.len() > MAX_KEYS {
        return Err(TlsError::new(format!("it has more than {MAX_KEYS} private keys")));
    }
    Ok(())
}
