//! Narrowing the versions and cipher suites that TLS may use.

use std::{format, string::String, vec::Vec};

use rustls::{ProtocolVersion, SupportedCipherSuite};

/// What a connection may use, of all that the provider has.
#[derive(Debug, Hash)]
pub(crate) struct Limits<'a> {
    pub tls12: bool,
    pub tls13: bool,
    /// IANA's or OpenSSL's names, best first. None means every suite.
    pub suites: Vec<&'a str>,
}

impl Limits<'_> {
    pub const NONE: Self = Self { tls12: true, tls13: true, suites: Vec::new() };

    /// Those of the provider's suites that are allowed, best first. Names that it lacks are passed
    /// over, since a list says what may be used and not what must be.
    pub fn choose(&self, available: &[SupportedCipherSuite]) -> Vec<SupportedCipherSuite> {
        let rank = |suite: &SupportedCipherSuite| {
            let iana = iana_name(suite);
            let names = [openssl_name(&iana), iana];
            self.suites.iter().position(|it| names.iter().any(|name| name.eq_ignore_ascii_case(it)))
        };
        let mut chosen = Vec::from(available);
        chosen.retain(|suite| {
            self.allows(suite) && (self.suites.is_empty() || rank(suite).is_some())
        });
        chosen.sort_by_key(rank);
        chosen
    }

    /// The names that a list could hold, for the versions that are allowed.
    pub fn possible_names(&self, available: &[SupportedCipherSuite]) -> String {
        Vec::from_iter(available.iter().filter(|it| self.allows(it)).map(iana_name)).join(", ")
    }

    fn allows(&self, suite: &SupportedCipherSuite) -> bool {
        if suite.version().version == ProtocolVersion::TLSv1_2 { self.tls12 } else { self.tls13 }
    }
}

/// rustls has IANA's names, except that it marks those of TLS 1.3.
fn iana_name(suite: &SupportedCipherSuite) -> String {
    format!("{:?}", suite.suite()).replace("TLS13_", "TLS_")
}

/// OpenSSL has names of its own for the suites of TLS 1.2, and IANA's for those of 1.3.
fn openssl_name(iana: &str) -> String {
    match iana.trim_start_matches("TLS_").split_once("_WITH_") {
        Some((exchange, cipher)) => {
            let cipher = cipher.replace("AES_", "AES").replace("POLY1305_SHA256", "POLY1305");
            format!("{exchange}_{cipher}").replace('_', "-")
        }
        None => iana.into(),
    }
}
