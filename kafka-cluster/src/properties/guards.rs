//! Keys of other clients that guard data or secrets, and that this one cannot act on.
//!
//! A value is accepted if it says what happens here anyway, or asks for less safety. Any other is
//! refused, since the user would count on something that is not done. No refusal quotes the value.

use super::{
    PropertyError,
    error::Cause,
    guard::{Guard, is_one_of, never},
    map::PropertyMap,
    security::{has_sasl, has_tls},
    tls_guards,
};

const GUARDS: &[Guard] = &[
    Guard {
        keys: "bootstrap.controllers",
        applies: always,
        accepts: never,
        advice: "only brokers are spoken to; set bootstrap.servers, and remove this key",
    },
    Guard {
        keys: "topic.blacklist",
        applies: always,
        accepts: never,
        advice: "no topic is hidden here; subscribe by name or with a narrower pattern, and remove \
                 this key",
    },
    Guard {
        keys: "plugin.library.paths interceptors",
        applies: always,
        accepts: never,
        advice: "librdkafka's plugins cannot run here, and they may encrypt, filter or audit \
                 records; do their work in your own code, and remove this key",
    },
    Guard {
        keys: "background_event_cb closesocket_cb connect_cb consume_cb default_topic_conf dr_cb \
               dr_msg_cb error_cb log_cb msg_order_cmp offset_commit_cb opaque open_cb \
               oauthbearer_token_refresh_cb partitioner_cb rebalance_cb resolve_cb socket_cb \
               stats_cb throttle_cb",
        applies: always,
        accepts: never,
        advice: "this is a pointer that only a program can give to librdkafka; remove this key",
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
];

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    GUARDS.iter().chain(tls_guards::GUARDS).flat_map(|guard| guard.keys.split_whitespace())
}

pub(super) fn check(properties: &PropertyMap) -> Result<(), PropertyError> {
    for guard in GUARDS.iter().chain(tls_guards::GUARDS).filter(|guard| (guard.applies)(properties))
    {
        for key in guard.keys.split_whitespace() {
            let value = properties.get(key).filter(|value| !value.is_empty());
            if value.is_some_and(|value| !(guard.accepts)(properties, value)) {
                return Err(PropertyError::new(key, Cause::Unusable(guard.advice.into())));
            }
        }
    }
    Ok(())
}

/// Refuses to connect in plaintext by default, when something else in the file asks for more.
pub(super) fn check_protocol_is_not_elsewhere<'a>(
    properties: &PropertyMap,
    mut foreign_keys: impl Iterator<Item = &'a str>,
) -> Result<(), PropertyError> {
    let is_secure = |address: &str| {
        let scheme = address.trim().split_once("://").map_or("", |(scheme, _)| scheme);
        is_one_of(scheme, &["SSL", "SASL_SSL", "SASL_PLAINTEXT"])
    };
    let reason = if properties.get("security.protocol").is_some() {
        return Ok(());
    } else if properties.get("bootstrap.servers").is_some_and(|it| it.split(',').any(is_secure)) {
        "it is not set, and the protocol before an address has no effect; set it to that protocol"
    } else if foreign_keys.any(|key| key.ends_with(".security.protocol")) {
        "it is set only under a prefix, where it has no effect; load the keys with \
         Source::with_prefix, or set it to PLAINTEXT if that is meant"
    } else {
        return Ok(());
    };
    Err(PropertyError::unusable("security.protocol", reason))
}

fn always(_: &PropertyMap) -> bool {
    true
}
