//! The keys of TLS. They are known with or without the feature `rustls`.

use super::{
    guards::{Guard, is_one_of, never},
    security::has_tls,
};

/// Read by name, and only when `security.protocol` calls for them.
pub(super) const READ: &str = "
    ssl.ca.location ssl.ca.pem ssl.certificate.location ssl.certificate.pem ssl.key.location
    ssl.key.pem ssl.enabled.protocols ssl.protocol ssl.cipher.suites";

/// No value of these asks for safety that is not given.
pub(super) const IGNORED: &str = "enable.ssl.certificate.verification";

/// How the names start that librdkafka has and Java has not.
pub(super) const ONLY_LIBRDKAFKA: &str =
    "enable.ssl. ssl.ca. ssl.certificate. ssl.key.location ssl.key.pem";

/// Java's names for what librdkafka has too.
pub(super) const ALIASES: &[(&str, &str)] = &[
    ("ssl.truststore.location", "ssl.ca.location"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.location", "ssl.certificate.location"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
];

pub(super) const GUARDS: &[Guard] = &[
    Guard {
        keys: "ssl.endpoint.identification.algorithm",
        applies: has_tls,
        accepts: |_, value| is_one_of(value, &["https", "none"]),
        advice: "host names are always checked by the rules of https; set it to that, or make a \
                 Tls from your own rustls::ClientConfig",
    },
    Guard {
        keys: "ssl.keystore.type",
        applies: has_tls,
        accepts: |it, value| is_usable_store(value, it.get("ssl.keystore.location")),
        advice: ONLY_PEM,
    },
    Guard {
        keys: "ssl.truststore.type",
        applies: has_tls,
        accepts: |it, value| is_usable_store(value, it.get("ssl.truststore.location")),
        advice: ONLY_PEM,
    },
    Guard {
        keys: "ssl.keystore.password ssl.truststore.password",
        applies: has_tls,
        accepts: never,
        advice: "only PEM is read, which no password protects; convert the store with keytool or \
                 openssl pkcs12, limit who can read and write the file, and remove this key",
    },
    Guard {
        keys: "ssl.key.password",
        applies: has_tls,
        accepts: never,
        advice: "an encrypted key cannot be read; decrypt it with openssl pkey, give it as \
                 ssl.key.pem or in a file that only this program can read, and remove this key",
    },
];

const ONLY_PEM: &str =
    "only PEM is read; convert the store with keytool or openssl pkcs12, and set this key to PEM";

/// The type of a file means nothing when there is no file. Other types, such as PKCS11, need none.
fn is_usable_store(kind: &str, location: Option<&str>) -> bool {
    is_one_of(kind, &["PEM"]) || location.is_none() && is_one_of(kind, &["JKS", "PKCS12"])
}
