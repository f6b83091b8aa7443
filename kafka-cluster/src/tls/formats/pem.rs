//! PEM, also where a properties file has joined its lines.

use std::{vec, vec::Vec};

use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit, block_padding::Pkcs7};
use der::{AnyRef, Decode};
use rustls::pki_types::PrivateKeyDer;

use super::contents::{Contents, Key, KeyEntry};
use crate::TlsError;

/// `None` if there is no block.
pub(super) fn read(bytes: &[u8]) -> Result<Option<Contents>, TlsError> {
    // This follows a byte order mark, as PowerShell writes one.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let begun = text.matches("-----BEGIN").count();
    if begun == 0 {
        return Ok(None);
    }
    // The parser passes over a last block that has no end, and its errors may quote a key.
    let blocks = pem::parse_many(&*text).ok().filter(|blocks| blocks.len() == begun);
    let blocks = blocks.ok_or_else(|| TlsError::new("it is not valid PEM, or is cut short"))?;
    let mut contents = Contents::default();
    for block in blocks {
        let der = block.contents().to_vec();
        let key = match block.tag() {
            "CERTIFICATE" => {
                contents.certificates.push(der.into());
                continue;
            }
            _ if let Some(dek_info) = block.headers().get("DEK-Info") => {
                Key::Traditional { dek_info: dek_info.into(), encrypted: der }
            }
            "ENCRYPTED PRIVATE KEY" => Key::Pkcs8(der),
            "PRIVATE KEY" => Key::Plain(PrivateKeyDer::Pkcs8(der.into())),
            "RSA PRIVATE KEY" => Key::Plain(PrivateKeyDer::Pkcs1(der.into())),
            "EC PRIVATE KEY" => Key::Plain(PrivateKeyDer::Sec1(der.into())),
            _ => continue,
        };
        contents.keys.push(KeyEntry { key, chain: Vec::new() });
    }
    Ok(Some(contents))
}

/// Decrypts a key in OpenSSL's traditional form, whose header is `CIPHER,IV`. `None` if the password
/// is wrong.
pub(super) fn decrypt_key(
    dek_info: &str,
    encrypted: &[u8],
    password: &str,
) -> Result<Option<PrivateKeyDer<'static>>, TlsError> {
    let unsupported = || {
        TlsError::new(
            "the cipher of its key is not supported; convert it with openssl pkcs8 -topk8",
        )
    };
    let (cipher, iv) = dek_info.trim().split_once(',').ok_or_else(unsupported)?;
    let decrypt = match cipher {
        "AES-128-CBC" => decrypt_cbc::<aes::Aes128>,
        "AES-192-CBC" => decrypt_cbc::<aes::Aes192>,
        "AES-256-CBC" => decrypt_cbc::<aes::Aes256>,
        "DES-EDE3-CBC" => decrypt_cbc::<des::TdesEde3>,
        _ => return Err(unsupported()),
    };
    let iv = hex::decode(iv).map_err(|_| unsupported())?;
    // Nothing but the padding and the structure can show that the password was right.
    let key = decrypt(encrypted, password, &iv).filter(|der| AnyRef::from_der(der).is_ok());
    Ok(key.and_then(|der| der.try_into().ok()))
}

fn decrypt_cbc<C: BlockCipherDecrypt + KeyInit>(
    encrypted: &[u8],
    password: &str,
    iv: &[u8],
) -> Option<Vec<u8>> {
    let (salt, mut key) = (iv.get(..8)?, vec![0; C::key_size()]);
    evpkdf::evpkdf::<md5::Md5>(password.as_bytes(), salt, 1, &mut key);
    let cipher = cbc::Decryptor::<C>::new_from_slices(&key, iv).ok()?;
    cipher.decrypt_padded_vec::<Pkcs7>(encrypted).ok()
}
