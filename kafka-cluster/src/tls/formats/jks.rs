//! Java's own stores.
//!
//! The crate `jks` checks the digest and decrypts keys. Its reader of entries is not used, since it
//! allocates whatever a length in the file says, and takes only ASCII passwords.

use std::vec::Vec;

use der::{Decode, oid::ObjectIdentifier};
use jks::{KeyStoreError, common, decoder::Decoder, keyprotector};
use pkcs12::pbe_params::EncryptedPrivateKeyInfo;
use rustls::pki_types::CertificateDer;

use super::contents::{Contents, Key, KeyEntry};
use crate::tls::{Fault, TlsError};

pub(super) const JCEKS_MAGIC: [u8; 4] = [0xce; 4];
const KEY_PROTECTOR: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.42.2.17.1.1");
const DIGEST_LEN: usize = 20;

pub(super) fn is_store(bytes: &[u8]) -> bool {
    bytes.starts_with(&common::MAGIC.to_be_bytes())
}

/// Certificates are not encrypted. So as in Java, without a password only the digest goes unchecked.
pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Contents, TlsError> {
    let mut reader = Reader(bytes);
    let contents = reader.store().ok_or_else(damaged)?;
    let body = &bytes[..bytes.len() - reader.0.len()];
    let mut digest = reader.take(DIGEST_LEN).ok_or_else(damaged)?;
    if let Some(text) = password {
        let mut decoder = Decoder::new(&mut digest);
        for part in [&utf16(text), common::WHITENER_MESSAGE, body] {
            decoder.update_digest(part);
        }
        decoder.verify_digest().map_err(|_| TlsError::locked(Fault::StorePassword, password))?;
    }
    Ok(contents)
}

/// `None` if the password is wrong.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<Option<Vec<u8>>, TlsError> {
    // `keyprotector` would panic on a structure that is not whole.
    let info = EncryptedPrivateKeyInfo::from_der(encrypted).map_err(|_| damaged())?;
    if info.encryption_algorithm.oid != KEY_PROTECTOR {
        return Err(damaged());
    }
    match keyprotector::decrypt(encrypted, &utf16(password), <[u8]>::to_vec) {
        Ok(key) => Ok(Some(key)),
        Err(KeyStoreError::InvalidDigest) => Ok(None),
        Err(_) => Err(damaged()),
    }
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn damaged() -> TlsError {
    TlsError::new("it is a JKS store that is damaged or cut short")
}

/// What is left to read. Every item takes some of it, so no count can outrun the file.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn store(&mut self) -> Option<Contents> {
        let (_magic, version, count) = (self.number()?, self.number()?, self.number()?);
        let mut contents = Contents::default();
        for _ in 0..count {
            let (tag, _alias, _created) = (self.number()?, self.text()?, self.take(8)?);
            match tag {
                common::TRUSTED_CERT_TAG => contents.certificates.push(self.certificate(version)?),
                common::PRIVATE_KEY_TAG => {
                    let key = Key::Jks(self.bytes()?.to_vec());
                    let chain = (0..self.number()?).map(|_| self.certificate(version));
                    contents.keys.push(KeyEntry { key, chain: chain.collect::<Option<_>>()? });
                }
                _ => return None,
            }
        }
        Some(contents)
    }

    fn certificate(&mut self, version: u32) -> Option<CertificateDer<'static>> {
        if version != common::VERSION_01 {
            let _type = self.text()?;
        }
        Some(self.bytes()?.to_vec().into())
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let len = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        self.take(len.into())
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.take(len.try_into().ok()?)
    }

    fn number(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }
}
