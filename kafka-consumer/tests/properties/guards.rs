//! Other clients' keys that guard data or secrets.

use kafka_consumer::properties::Properties;

use crate::error;

const PLAIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
                     sasl.username=a\nsasl.password=b";
const OAUTH: &str =
    "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token=t";
const TLS: &str = "security.protocol=SSL";

fn parse(context: &str, line: &str) -> Properties {
    Properties::parse(&format!("bootstrap.servers=a\n{context}\n{line}")).unwrap()
}

#[test]
fn a_value_that_asks_for_what_is_not_done_is_refused_with_advice_and_not_shown() {
    for (context, line, advice) in [
        ("", "interceptor.classes=com.example.Decrypt", "in your own code"),
        ("", "bootstrap.controllers=c:1", "bootstrap.servers"),
        ("", "topic.blacklist=^audit", "narrower pattern"),
        ("", "plugin.library.paths=monitoring-interceptor", "in your own code"),
        ("", "rebalance_cb=0x1", "only a program"),
        ("", "internal.throw.on.fetch.stable.offset.unsupported=true", "Kafka 2.5"),
        ("", "group.protocol.type=connect", "kafka-group"),
        ("", "offset.store.method=file", "enable.auto.commit=false"),
        ("", "offset.store.method=none", "enable.auto.commit=false"),
        ("", "client.dns.lookup=resolve_canonical_bootstrap_servers_only", "canonical names"),
        (TLS, "security.providers=com.example.Fips", "CryptoProvider"),
        (PLAIN, "sasl.client.callback.handler.class=com.example.Vault", "set_login"),
        (TLS, "ssl.crl.location=revoked.crl", "revocation lists are not checked"),
        (TLS, "ssl.curves.list=X25519", "CryptoProvider"),
        (TLS, "ssl.sigalgs.list=ECDSA+SHA384", "CryptoProvider"),
        (TLS, "ssl.provider=BCJSSE", "CryptoProvider"),
        (TLS, "ssl.providers=default,fips", "CryptoProvider"),
        (TLS, "ssl.engine.location=hsm.so", "CryptoProvider"),
        (TLS, "ssl.engine.factory.class=com.example.Spiffe", "ClientConfig"),
        (TLS, "ssl.trustmanager.algorithm=Spiffe", "ClientConfig"),
        (TLS, "ssl.ca.certificate.stores=Intermediate", "ssl.ca.location"),
        (TLS, "ssl.keystore.type=PKCS11", "export the store"),
        (TLS, "ssl.truststore.type=Windows-ROOT", "export the store"),
    ] {
        let (key, value) = line.split_once('=').unwrap();
        let error = parse(context, line).config().expect_err(line);
        let shown = format!("{error} {error:?}");
        assert!(error.key() == key && shown.contains(advice) && !shown.contains(value), "{shown}");
    }
}

#[test]
fn a_value_that_asks_for_no_more_than_is_done_is_accepted_and_listed() {
    let mut cases = vec![
        ("", "interceptor.classes="),
        ("", "group.protocol.type=consumer"),
        ("", "offset.store.method=broker"),
        ("", "client.dns.lookup=use_all_dns_ips"),
        ("", "check.crcs=true"),
        ("", "check.crcs=false"),
        // No client reads these with this protocol or mechanism.
        ("", "security.providers=com.example.Fips"),
        (PLAIN, "sasl.oauthbearer.client.secret=hunter2"),
        (PLAIN, "ssl.keystore.password=hunter2"),
        (OAUTH, "sasl.oauthbearer.method=default"),
        (
            PLAIN,
            "sasl.client.callback.handler.class=\
             org.apache.kafka.common.security.authenticator.SaslClientCallbackHandler",
        ),
    ];
    let authority = include_str!("../authority.pem").replace('\n', "\\n");
    let tls = format!("{TLS}\nssl.ca.pem={authority}");
    if cfg!(feature = "rustls") {
        let lines = [
            "enable.ssl.certificate.verification=true",
            "enable.ssl.certificate.verification=false",
            "ssl.truststore.type=pem",
            "ssl.keystore.type=JKS",
            "ssl.keymanager.algorithm=SunX509",
            "ssl.trustmanager.algorithm=PKIX",
            "ssl.providers=default, legacy",
            "ssl.crl.location=",
        ];
        cases.extend(lines.map(|line| (tls.as_str(), line)));
    }
    for (context, line) in cases {
        let properties = parse(context, line);
        assert_eq!(properties.config().err(), None, "{line}");
        assert_eq!(Vec::from_iter(properties.ignored()), [line.split_once('=').unwrap().0]);
    }
}

#[test]
fn librdkafkas_limit_on_fetching_ahead_lowers_ours() {
    for (lines, bytes) in [
        ("queued.max.messages.kbytes=64", 65_536),
        ("queued.max.messages.kbytes=64\nmax.buffered.bytes=1000", 1000),
        ("max.buffered.bytes=1000000\nqueued.max.messages.kbytes=64", 65_536),
        ("queued.max.messages.kbytes=4294967295", 100 << 20),
    ] {
        let shown = format!("{:?}", parse("", lines).config().unwrap());
        assert!(shown.contains(&format!("max_buffered_bytes: {bytes},")), "{lines}: {shown}");
    }
    assert!(error("queued.max.messages.kbytes=0").ends_with("must be a whole number from 1"));
}

#[test]
fn security_settings_go_unused_only_if_the_protocol_is_named() {
    for line in ["sasl.password=hunter2", "ssl.ca.location=hunter2", "ssl.protocol=TLSv1.3"] {
        let key = line.split_once('=').unwrap().0;
        let message = parse("", line).config().expect_err(line).to_string();
        let family = key.split_once('.').unwrap().0;
        let start = format!("security.protocol: it is not set, so the {family}.* keys would have");
        assert!(message.starts_with(&start) && !message.contains("hunter2"), "{message}");

        let meant = parse("security.protocol=PLAINTEXT", line);
        assert_eq!((meant.config().err(), Vec::from_iter(meant.ignored())), (None, vec![key]));
    }
    assert_eq!(parse("", "sasl.password=").config().err(), None);
}
