//! PEM, also where a properties file has joined its lines.

use std::vec::Vec;

use rustls::pki_types::PrivateKeyDer;

use super::{Contents, Key, KeyEntry};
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
            _ if block.headers().get("DEK-Info").is_some() => Key::Traditional,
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
