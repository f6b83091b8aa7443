//! The keys of TLS that may ask for safety that is not given.

use super::{
    guard::{Guard, is_one_of, never},
    security::has_tls,
};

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
