//! The keys of TLS. They are known with or without the feature `rustls`.

use super::{
    guards::{Guard, is_one_of, never},
    security::has_tls,
};

/// Read by name, and only when `security.protocol` calls for them.
pub(super) const READ: &str = "
    ssl.ca.location ssl.ca.pem ssl.certificate.location ssl.certificate.pem ssl.cipher.suites
    ssl.enabled.protocols ssl.endpoint.identification.algorithm ssl.key.location ssl.key.password
    ssl.key.pem ssl.keystore.password ssl.protocol ssl.truststore.password";

/// No value of these asks for safety that is not given: the chain is always verified, random
/// numbers are the operating system's, and an engine's id means nothing without its location.
pub(super) const IGNORED: &str =
    "enable.ssl.certificate.verification ssl.engine.id ssl.secure.random.implementation";

/// How the names start that librdkafka has and Java has not.
pub(super) const ONLY_LIBRDKAFKA: &str = "
    enable.ssl. ssl.ca. ssl.certificate. ssl.crl. ssl.curves. ssl.engine.id ssl.engine.location
    ssl.key.location ssl.key.pem ssl.providers ssl.sigalgs. ssl_";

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
        keys: "ssl.keystore.type ssl.truststore.type",
        applies: has_tls,
        accepts: |_, value| is_one_of(value, &["JKS", "PKCS12", "PEM"]),
        advice: "only files of JKS, PKCS12 and PEM are read; export the store to one of those, or \
                 make a Tls from your own rustls::ClientConfig",
    },
    Guard {
        keys: "ssl.crl.location",
        applies: has_tls,
        accepts: never,
        advice: "revocation lists are not checked; make a Tls from a rustls::ClientConfig whose \
                 verifier has the list, or remove this key",
    },
    Guard {
        keys: "ssl.curves.list ssl.sigalgs.list",
        applies: has_tls,
        accepts: never,
        advice: "these algorithms cannot be limited by a property; install a rustls CryptoProvider \
                 that has only those as the process's default, and remove this key",
    },
    Guard {
        keys: "ssl.provider ssl.providers ssl.engine.location",
        applies: has_tls,
        accepts: |_, value| {
            value
                .split(',')
                .all(|it| is_one_of(it.trim(), &["SunJSSE", "default", "base", "legacy"]))
        },
        advice: "the providers and engines of Java and OpenSSL cannot run here; install a rustls \
                 CryptoProvider as the process's default, and remove this key",
    },
    Guard {
        keys: "ssl.keymanager.algorithm ssl.trustmanager.algorithm",
        applies: has_tls,
        accepts: |_, value| {
            is_one_of(value, &["PKIX", "SunPKIX", "X509", "SunX509", "NewSunX509", "IbmX509"])
        },
        advice: NO_FOREIGN_CODE,
    },
    Guard {
        keys: "ssl.engine.factory.class",
        applies: has_tls,
        accepts: |_, value| value == "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory",
        advice: NO_FOREIGN_CODE,
    },
    Guard {
        keys: "ssl.certificate.verify_cb ssl_ca ssl_certificate ssl_engine_callback_data ssl_key",
        applies: has_tls,
        accepts: never,
        advice: NO_FOREIGN_CODE,
    },
    Guard {
        keys: "ssl.ca.certificate.stores",
        applies: has_tls,
        accepts: |_, value| is_one_of(value, &["Root"]),
        advice: "of Windows's stores only the trusted roots are read; export the authorities to a \
                 file for ssl.ca.location, and remove this key",
    },
];

const NO_FOREIGN_CODE: &str = "code and objects of Java or C cannot be used here; make a Tls from \
    your own rustls::ClientConfig, and remove this key";
