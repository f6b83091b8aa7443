//! The client's certificates and keys. A certificate must belong to its key, and all else about it
//! is for the broker to judge.

use std::{format, sync::Arc, vec::Vec};

use der::{Decode, Encode};
use pkcs12::safe_bag::PrivateKeyInfo;
use rustls::{
    SignatureScheme, crypto::CryptoProvider, pki_types::PrivateKeyDer, sign::CertifiedKey,
};

use super::{
    TlsError,
    error::{Fault, Part},
    formats::{self, Chain, Contents},
    key_type,
    source::{Input, Snapshot, Sources},
};

/// One for each usable key of a store.
#[derive(Default)]
pub(super) struct Identities(Vec<Arc<CertifiedKey>>);

impl Identities {
    pub fn load(
        snapshot: &Snapshot,
        sources: &Sources,
        provider: &CryptoProvider,
    ) -> Result<Self, TlsError> {
        let store_password = sources.key_store_password.as_deref();
        let read = |input: &Input, part| {
            formats::require(&input.bytes, store_password)
                .map_err(|error| error.about(&input.name).in_part(part))
        };
        let (input, part, certificate) = match (&snapshot.certificate, &snapshot.key) {
            (None, None) => return Ok(Self::default()),
            (Some(both), None) => (both, Part::Certificate, None),
            (certificate, Some(key)) => (key, Part::Key, certificate.as_ref()),
        };
        let mut contents = read(input, part)?;
        if let Some(certificate) = certificate {
            let Contents { certificates, keys } = read(certificate, Part::Certificate)?;
            let tied = keys.into_iter().map(|entry| entry.chain).find(|chain| !chain.is_empty());
            contents.certificates = tied.unwrap_or(certificates);
        }
        let password = sources.key_password.as_deref().or(store_password);
        Self::of(contents, password, provider).map_err(|it| it.about(&input.name).in_part(part))
    }

    fn of(
        Contents { certificates, keys }: Contents,
        password: Option<&str>,
        provider: &CryptoProvider,
    ) -> Result<Self, TlsError> {
        formats::check_key_count(&keys)?;
        let (mut usable, mut errors) = (Vec::new(), Vec::new());
        for entry in keys {
            let chain = if entry.chain.is_empty() { certificates.clone() } else { entry.chain };
            match formats::decrypt(&entry.key, password)
                .and_then(|key| certify(chain, key, provider))
            {
                Ok(identity) => usable.push(Arc::new(identity)),
                // As in Java. To go on without this key could mean to log in as someone else.
                Err(error) if error.fault == Fault::KeyPassword => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        if usable.is_empty() {
            let none = || TlsError::new("it holds no private key");
            return Err(errors.into_iter().next().unwrap_or_else(none));
        }
        Ok(Self(usable))
    }

    /// The first that comes from an issuer whom the broker names, or else the first that can sign.
    pub fn choose(
        &self,
        issuers: &[&[u8]],
        schemes: &[SignatureScheme],
    ) -> Option<Arc<CertifiedKey>> {
        let is_named = |der: &[u8]| {
            formats::parse_certificate(der).is_ok_and(|it| issuers.contains(&it.issuer().as_raw()))
        };
        let able = self.0.iter().filter(|it| it.key.choose_scheme(schemes).is_some());
        able.min_by_key(|it| !it.cert.iter().any(|der| is_named(der))).cloned()
    }
}

fn certify(
    chain: Chain,
    key: PrivateKeyDer<'static>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, TlsError> {
    let own = chain.first().ok_or_else(|| TlsError::new("no certificate comes with its key"))?;
    let own = formats::parse_certificate(own)?;
    let public = own.public_key();
    let mismatch = || TlsError::new("the key does not belong to the client certificate");
    let completed = with_public_key(&key, &public.subject_public_key.data);
    let load = |key| provider.key_provider.load_private_key(key).ok();
    let key = load(key).or_else(|| load(completed?)).ok_or_else(|| {
        key_type::unsupported(&own).map_or_else(mismatch, |kind| {
            TlsError::new(format!("the client certificate has {kind}; {}", key_type::REMEDY))
        })
    })?;
    if key.public_key().is_some_and(|it| *it != *public.raw) {
        return Err(mismatch());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// Java writes an elliptic-curve key without its public half, which `ring` needs. So it is taken
/// from the certificate, and `ring` checks that the two halves fit.
fn with_public_key(key: &PrivateKeyDer<'_>, public: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let info = PrivateKeyInfo::from_der(key.secret_der()).ok();
    let inner = info.as_ref().map_or(key.secret_der(), |info| info.private_key.as_bytes());
    let key = sec1::EcPrivateKey::from_der(inner).ok()?;
    let key = sec1::EcPrivateKey { public_key: Some(public), parameters: None, ..key };
    Some(PrivateKeyDer::Sec1(key.to_der().ok()?.into()))
}
