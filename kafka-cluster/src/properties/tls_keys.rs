//! The keys of TLS. They are known with or without the feature `rustls`.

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
