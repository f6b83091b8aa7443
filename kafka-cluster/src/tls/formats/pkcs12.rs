//! PKCS #12 stores, and encrypted PKCS #8 keys, which have the same ciphers.
//!
//! `p12-keystore` does all the cryptography, and bounds its cost. It opens a whole store with one
//! password, but a key may have its own, and a trust store may be given none. So a store is taken
//! apart here, and each part is handed over as a store by itself.

use std::{format, vec, vec::Vec};

use der::{
    Any, Decode, Encode,
    asn1::{ContextSpecific, OctetString},
    oid::ObjectIdentifier,
};
use p12_keystore::{CertificateBag, Pkcs12Archive, Pkcs12Limits, error::Error};
use pkcs5::pbes2;
use pkcs12::{
    AuthenticatedSafe, PKCS_12_CERT_BAG_OID, PKCS_12_KEY_BAG_OID, PKCS_12_PKCS8_KEY_BAG_OID,
    cms::content_info::ContentInfo,
    pbe_params::EncryptedPrivateKeyInfo,
    pfx::{Pfx, Version},
    safe_bag::{SafeBag, SafeContents},
};
use rustls::pki_types::PrivateKeyDer;

use super::contents::{Chain, Contents, Key, KeyEntry, MAX_KEYS, check_key_count};
use crate::tls::{Fault, TlsError};

/// In iterations of PBKDF2. It allows a MAC, certificates and a key at `p12-keystore`'s limit of a
/// million each, and holds scrypt under 200 MB.
const MAX_COST: u64 = 4_000_000;
const MAX_CHAIN_LEN: usize = 16;
const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
const LOCAL_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.21");

/// Whether it starts as a store does, even if it is cut short: a long sequence, and version 3.
pub(super) fn is_store(bytes: &[u8]) -> bool {
    matches!(bytes, [0x30, 0x80..=0x84, ..])
        && bytes.windows(3).take(7).any(|it| it == [0x02, 0x01, 0x03])
}

pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Contents, TlsError> {
    let locked = || TlsError::locked(Fault::StorePassword, password);
    let text = password.unwrap_or_default();
    let Parts { encrypted, mut plain, keys } = Parts::of(bytes).map_err(|_| damaged())?;
    // The MAC comes first. What fails after it may be a key with a password of its own. Without a
    // password Java checks no MAC either.
    let mut archive = match open(bytes, text) {
        Ok(archive) => archive,
        Err(Error::MacError(_)) if password.is_some() => return Err(locked()),
        Err(error) if !may_be_wrong_password(&error) => return Err(explain(&error)),
        Err(_) => {
            plain.extend(encrypted);
            let rest = store_of(plain).map_err(|_| damaged())?;
            open(&rest, text)
                .map_err(|it| if may_be_wrong_password(&it) { locked() } else { explain(&it) })?
        }
    };
    let bags = archive.certs;
    let entry = |key, id: Option<&[u8]>| KeyEntry { key, chain: chain(&bags, id) };
    let keys: Vec<_> = if archive.keys.len() >= keys.len() {
        archive.keys.truncate(MAX_KEYS + 1);
        let opened = archive.keys.iter().map(|bag| {
            let key = PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into());
            entry(Key::Plain(key), bag.local_key_id.as_ref().map(AsRef::as_ref))
        });
        opened.collect()
    } else {
        let keys = keys.into_iter().take(MAX_KEYS + 1);
        keys.map(|(key, id)| entry(Key::Pkcs8(key), id.as_deref())).collect()
    };
    check_key_count(&keys)?;
    // Java trusts only what keytool has marked, and not the issuers in a key's chain. OpenSSL marks
    // nothing, but a store that it writes without a key can have no other purpose.
    let trusted = bags.iter().filter(|bag| bag.trusted || keys.is_empty());
    Ok(Contents {
        certificates: trusted.map(|it| it.cert.as_der().to_vec().into()).collect(),
        keys,
    })
}

/// `None` if the password is wrong.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<Option<Vec<u8>>, TlsError> {
    let damaged = |_| TlsError::new("its encrypted key is damaged");
    let algorithm = EncryptedPrivateKeyInfo::from_der(encrypted).map_err(damaged)?;
    let algorithm = algorithm.encryption_algorithm;
    // Later, a cipher that is not known would look like a wrong password.
    let is_known = |parameters: Any| parameters.decode_as::<pbes2::Parameters>().is_ok();
    if algorithm.oid == pbes2::PBES2_OID && !algorithm.parameters.is_some_and(is_known) {
        return Err(explain(&Error::UnsupportedEncryptionScheme));
    }
    let bag = SafeBag {
        bag_id: PKCS_12_PKCS8_KEY_BAG_OID,
        bag_value: encrypted.to_vec(),
        bag_attributes: None,
    };
    let store = data(&vec![bag]).and_then(|safe| store_of(vec![safe])).map_err(damaged)?;
    match open(&store, password) {
        Ok(archive) => Ok(archive.keys.first().map(|bag| bag.key.as_der().to_vec())),
        Err(error) if may_be_wrong_password(&error) => Ok(None),
        Err(error) => Err(explain(&error)),
    }
}

/// A store's safes, with the encrypted keys taken out.
#[derive(Default)]
struct Parts {
    encrypted: Vec<ContentInfo>,
    plain: Vec<ContentInfo>,
    /// Each with the id that its certificate has too.
    keys: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Parts {
    fn of(store: &[u8]) -> der::Result<Self> {
        let octets = |info: &ContentInfo| info.content.decode_as::<OctetString>();
        let safes = octets(&Pfx::from_der(store)?.auth_safe)?;
        let mut parts = Self::default();
        for safe in AuthenticatedSafe::from_der(safes.as_bytes())? {
            if safe.content_type != DATA {
                parts.encrypted.push(safe);
                continue;
            }
            let mut kept = Vec::new();
            for bag in SafeContents::from_der(octets(&safe)?.as_bytes())? {
                // A bag is decoded with the tag around its value, and encoded without.
                let value = ContextSpecific::<Any>::from_der(&bag.bag_value)?.value.to_der()?;
                match bag.bag_id {
                    PKCS_12_PKCS8_KEY_BAG_OID => parts.keys.push((value, local_key_id(&bag))),
                    PKCS_12_CERT_BAG_OID | PKCS_12_KEY_BAG_OID => {
                        kept.push(SafeBag { bag_value: value, ..bag });
                    }
                    _ => {}
                }
            }
            parts.plain.push(data(&kept)?);
        }
        Ok(parts)
    }
}

fn local_key_id(bag: &SafeBag) -> Option<Vec<u8>> {
    let attribute = bag.bag_attributes.as_ref()?.iter().find(|it| it.oid == LOCAL_KEY_ID)?;
    Some(attribute.values.iter().next()?.value().to_vec())
}

fn data(content: &impl Encode) -> der::Result<ContentInfo> {
    let content = Any::encode_from(&OctetString::new(content.to_der()?)?)?;
    Ok(ContentInfo { content_type: DATA, content })
}

fn store_of(safes: Vec<ContentInfo>) -> der::Result<Vec<u8>> {
    Pfx { version: Version::V3, auth_safe: data(&safes)?, mac_data: None }.to_der()
}

fn open(store: &[u8], password: &str) -> Result<Pkcs12Archive, Error> {
    let limits = Pkcs12Limits::default().max_kdf_cost(MAX_COST);
    Pkcs12Archive::from_pkcs12_with_limits(store, password, &limits)
}

/// The certificate with this id, or else the first, and then its issuers.
fn chain(bags: &[CertificateBag], id: Option<&[u8]>) -> Chain {
    let own = bags.iter().find(|bag| id.is_some() && bag.local_key_id.as_deref() == id);
    let own = own.or_else(|| bags.iter().find(|bag| !bag.trusted)).map(|bag| &bag.cert);
    let chain = std::iter::successors(own, |last| {
        let issuer = bags.iter().map(|bag| &bag.cert).find(|it| it.subject() == last.issuer());
        issuer.filter(|_| last.subject() != last.issuer())
    });
    chain.take(MAX_CHAIN_LEN).map(|it| it.as_der().to_vec().into()).collect()
}

/// A wrong password mostly gives bad padding, and now and then good padding around nonsense.
fn may_be_wrong_password(error: &Error) -> bool {
    use Error::*;
    matches!(error, MacError(_) | Pkcs5Error(_) | UnpadError | DerError(_) | InvalidPrivateKey)
}

fn explain(error: &Error) -> TlsError {
    let reason = match error {
        Error::InvalidParameters => "its key derivation costs more than 1000000 iterations",
        Error::UnsupportedEncryptionScheme | Error::UnsupportedMacAlgorithm => {
            "its cipher or MAC is not supported"
        }
        _ => return damaged(),
    };
    TlsError::new(format!("{reason}; write it again with the defaults of openssl or keytool"))
}

fn damaged() -> TlsError {
    TlsError::new("it is a PKCS #12 store that is damaged, cut short, or not encoded in DER")
}
