//! Keys of other clients that guard data or secrets, and that this one cannot act on.
//!
//! A value is accepted if it says what happens here anyway, or asks for less safety. Any other is
//! refused, since the user would count on something that is not done. No refusal quotes the value.

use kafka_wire::connection::frame::DEFAULT_MAX_LEN;

use super::{
    PropertyError,
    error::Cause,
    map::PropertyMap,
    security::{has_sasl, has_tls},
    tls_keys,
};

pub(super) struct Guard {
    /// With spaces between them.
    pub keys: &'static str,
    /// Other clients do not read a key either unless this is so.
    pub applies: fn(&PropertyMap) -> bool,
    /// It is not asked about an empty value, which is as good as none.
    pub accepts: fn(&PropertyMap, &str) -> bool,
    pub advice: &'static str,
}

const GUARDS: &[Guard] = &[
    Guard {
        keys: "config.providers",
        applies: always,
        accepts: never,
        advice: "placeholders are not filled in here, and would be sent as they are; look the \
                 values up yourself, give them to Properties::set, and remove this key",
    },
    Guard {
        keys: "security.providers",
        applies: |it| has_sasl(it) || has_tls(it),
        accepts: never,
        advice: "Java's providers cannot run here; install a rustls CryptoProvider as the \
                 process's default, and remove this key",
    },
    Guard {
        keys: "client.dns.lookup",
        applies: always,
        accepts: |_, value| is_one_of(value, &["use_all_dns_ips", "default"]),
        advice: "only use_all_dns_ips is supported, and a certificate is checked against the name \
                 as it is written; put the canonical names in bootstrap.servers, and remove this key",
    },
    Guard {
        keys: "receive.message.max.bytes",
        applies: always,
        accepts: |_, value| value.parse().is_ok_and(|limit: u64| limit >= DEFAULT_MAX_LEN as u64),
        advice: "a reply may have up to 268435456 bytes, and that cannot be lowered; limit what is \
                 asked for with fetch.max.bytes and max.buffered.bytes, and remove this key",
    },
];

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    GUARDS.iter().chain(tls_keys::GUARDS).flat_map(|guard| guard.keys.split_whitespace())
}

pub(super) fn check(properties: &PropertyMap) -> Result<(), PropertyError> {
    for guard in GUARDS.iter().chain(tls_keys::GUARDS).filter(|guard| (guard.applies)(properties)) {
        for key in guard.keys.split_whitespace() {
            let value = properties.get(key).filter(|value| !value.is_empty());
            if value.is_some_and(|value| !(guard.accepts)(properties, value)) {
                return Err(PropertyError::new(key, Cause::Unusable(guard.advice.into())));
            }
        }
    }
    Ok(())
}

fn always(_: &PropertyMap) -> bool {
    true
}

pub(super) fn never(_: &PropertyMap, _: &str) -> bool {
    false
}

pub(super) fn is_one_of(value: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(value))
}
