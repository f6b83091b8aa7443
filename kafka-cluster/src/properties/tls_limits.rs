//! Reading the keys that limit TLS to some versions and cipher suites.

use std::vec::Vec;

use super::values::{Parsed, choice};

/// Which of the two versions that are spoken here a value allows.
#[derive(Clone, Copy)]
pub(super) struct Versions {
    pub tls12: bool,
    pub tls13: bool,
}

impl Versions {
    const BOTH: Self = Self { tls12: true, tls13: true };
}

/// Java's names for what is too old for rustls. A list may allow them, to no effect.
const OBSOLETE: [&str; 5] = ["TLSv1.1", "TLSv1", "SSLv3", "SSLv2", "SSLv2Hello"];

/// `ssl.enabled.protocols`. As in Java, an empty list is no limit.
pub(super) fn enabled_protocols(value: &str) -> Parsed<Versions> {
    let names = list(value);
    let has = |version: &str| names.iter().any(|name| name.eq_ignore_ascii_case(version));
    let is_known = |name: &&str| {
        OBSOLETE.iter().chain(&["TLSv1.2", "TLSv1.3"]).any(|it| it.eq_ignore_ascii_case(name))
    };
    let versions = Versions { tls12: has("TLSv1.2"), tls13: has("TLSv1.3") };
    if names.is_empty() {
        Ok(Versions::BOTH)
    } else if names.iter().all(is_known) && (versions.tls12 || versions.tls13) {
        Ok(versions)
    } else {
        Err("a list of TLS versions that has TLSv1.2 or TLSv1.3; older ones are never spoken")
    }
}

/// `ssl.protocol`, which in Java is the newest version to use. Its default is `TLSv1.3`, and that
/// still falls back to 1.2.
pub(super) fn newest_protocol(value: &str) -> Parsed<Versions> {
    let (both, old) = (Versions::BOTH, Versions { tls12: true, tls13: false });
    choice(value, &[("", both), ("TLS", both), ("SSL", both), ("TLSv1.3", both), ("TLSv1.2", old)])
        .ok_or("TLSv1.3, TLSv1.2 or TLS; older versions are never spoken")
}

/// `ssl.cipher.suites`. OpenSSL also has a language of groups and exclusions, such as `HIGH:!SHA1`.
/// That is refused: to pass over an exclusion would allow what was forbidden.
pub(super) fn cipher_suites(value: &str) -> Parsed<Vec<&str>> {
    let is_name = |name: &&str| {
        name.contains(['_', '-'])
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
    };
    Some(list(value)).filter(|names| names.iter().all(is_name)).ok_or(
        "a list of whole names, such as TLS_AES_256_GCM_SHA384 or ECDHE-RSA-AES256-GCM-SHA384, \
         without OpenSSL's groups and operators",
    )
}

/// Java puts commas between the names, and OpenSSL colons or spaces too.
fn list(value: &str) -> Vec<&str> {
    let is_separator = |c: char| c == ',' || c == ':' || c.is_whitespace();
    value.split(is_separator).filter(|name| !name.is_empty()).collect()
}
