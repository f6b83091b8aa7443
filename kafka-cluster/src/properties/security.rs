//! Whether to use SASL and TLS, and which mechanism, from Java's properties or librdkafka's.
//! No error here shows a secret.

use std::format;

use super::{
    PropertyError,
    error::Cause,
    map::PropertyMap,
    values::{Parsed, choice},
};
use crate::Mechanism;

/// Whether it has SASL, and whether TLS.
pub(super) fn protocol(value: &str) -> Parsed<(bool, bool)> {
    let protocols = [
        ("plaintext", (false, false)),
        ("ssl", (false, true)),
        ("sasl_plaintext", (true, false)),
        ("sasl_ssl", (true, true)),
    ];
    choice(value, &protocols).ok_or("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
}

/// It is `None` for `AWS_MSK_IAM`. That and Kerberos are refused later, if they would be used.
pub(super) fn mechanism(value: &str) -> Parsed<Option<Mechanism>> {
    let known = Mechanism::from_name(value).map(Some).or(choice(value, &[("AWS_MSK_IAM", None)]));
    known.ok_or("PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
}

/// Whether a key is one of SASL or of TLS, and `security.protocol` or `sasl.mechanism` leaves it out.
pub(super) fn is_switched_off(map: &PropertyMap, key: &str) -> bool {
    let is_for_tokens = key.starts_with("sasl.oauthbearer.") || key.starts_with("sasl.login.");
    (key.starts_with("sasl.") && !has_sasl(map))
        || (key.starts_with("ssl.") && !has_tls(map))
        || (is_for_tokens && chosen_mechanism(map) != Some(Mechanism::OAuthBearer))
}

/// Other clients connect in plaintext when the one line that turns security on is forgotten.
pub(super) fn check_plaintext_is_meant(map: &PropertyMap) -> Result<(), PropertyError> {
    let unused = map.iter().find(|(key, it)| !it.is_empty() && is_switched_off(map, key));
    match unused {
        Some((key, _)) if map.get("security.protocol").is_none() => {
            // The key itself may have been written under another name.
            let family = key.split('.').next().unwrap_or(key);
            let reason = format!(
                "it is not set, so the {family}.* keys would have no effect and nothing would \
                 be encrypted; set it to SSL, SASL_SSL or SASL_PLAINTEXT, or to PLAINTEXT if \
                 that is meant"
            );
            Err(PropertyError::new("security.protocol", Cause::Unusable(reason)))
        }
        _ => Ok(()),
    }
}

pub(super) fn has_sasl(map: &PropertyMap) -> bool {
    chosen_protocol(map).0
}

pub(super) fn has_tls(map: &PropertyMap) -> bool {
    chosen_protocol(map).1
}

pub(super) fn chosen_mechanism(map: &PropertyMap) -> Option<Mechanism> {
    mechanism(map.get("sasl.mechanism")?).ok()?
}

fn chosen_protocol(map: &PropertyMap) -> (bool, bool) {
    map.get("security.protocol").and_then(|value| protocol(value).ok()).unwrap_or_default()
}
