//! The TLS versions and cipher suites that properties allow, as a broker is offered them.

use std::sync::Arc;

use kafka_consumer::properties::Properties;
use kafka_consumer::rustls::{CipherSuite, ClientConnection, server::Acceptor};

use CipherSuite::*;

fn parse(lines: &str) -> Properties {
    let text = format!("bootstrap.servers=a\nsecurity.protocol=SSL\n{lines}");
    let mut properties = Properties::parse(&text).unwrap();
    properties.set("ssl.ca.pem", include_str!("../authority.pem")).unwrap();
    properties
}

/// The suites in the first message of a handshake. Each belongs to one version.
fn offered(properties: &Properties) -> Vec<CipherSuite> {
    let config = Arc::clone(properties.config().unwrap().tls().unwrap().client_config());
    let mut client = ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
    let (mut hello, mut server) = (Vec::new(), Acceptor::default());
    client.write_tls(&mut hello).unwrap();
    server.read_tls(&mut &hello[..]).unwrap();
    let accepted = server.accept().map_err(|(error, _)| error).unwrap().unwrap();
    let mut suites = Vec::from(accepted.client_hello().cipher_suites());
    suites.retain(|suite| *suite != TLS_EMPTY_RENEGOTIATION_INFO_SCSV);
    suites
}

/// Whether TLS 1.2 is offered, and whether 1.3.
fn versions(properties: &Properties) -> (bool, bool) {
    let suites = offered(properties);
    (
        suites.contains(&TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
        suites.contains(&TLS13_AES_128_GCM_SHA256),
    )
}

#[test]
fn only_the_versions_that_both_keys_allow_are_offered() {
    for (lines, expected) in [
        ("", (true, true)),
        ("ssl.enabled.protocols=\nssl.protocol=\nssl.cipher.suites=", (true, true)),
        ("ssl.enabled.protocols=TLSv1.3", (false, true)),
        ("ssl.enabled.protocols=tlsv1.3 , TLSv1.2", (true, true)),
        ("ssl.enabled.protocols=TLSv1.2,TLSv1.1,TLSv1", (true, false)),
        ("ssl.protocol=TLS", (true, true)),
        ("ssl.protocol=TLSv1.3", (true, true)),
        ("ssl.protocol=TLSv1.2\nssl.enabled.protocols=TLSv1.2,TLSv1.3", (true, false)),
    ] {
        let properties = parse(lines);
        assert_eq!(versions(&properties), expected, "{lines}");
        assert_eq!(properties.ignored().count(), 0);
    }
}

#[test]
fn only_the_listed_suites_are_offered_and_in_their_order() {
    for (list, expected) in [
        (
            "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_RSA_WITH_AES_128_CBC_SHA,\
             tls_chacha20_poly1305_sha256",
            &[TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS13_CHACHA20_POLY1305_SHA256][..],
        ),
        (
            "ECDHE-RSA-CHACHA20-POLY1305:AES128-SHA:ECDHE-ECDSA-AES256-GCM-SHA384",
            &[TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384],
        ),
        (
            "TLS_AES_256_GCM_SHA384 ECDHE-RSA-AES128-GCM-SHA256\nssl.enabled.protocols=TLSv1.3",
            &[TLS13_AES_256_GCM_SHA384],
        ),
    ] {
        assert_eq!(offered(&parse(&format!("ssl.cipher.suites={list}"))), expected, "{list}");
    }
}

#[test]
fn limits_that_leave_nothing_or_cannot_be_read_are_refused() {
    for (lines, advice) in [
        ("ssl.enabled.protocols=TLSv1.1,TLSv1", "has TLSv1.2 or TLSv1.3"),
        ("ssl.enabled.protocols=TLSv1.2,TLS1.3", "has TLSv1.2 or TLSv1.3"),
        ("ssl.protocol=TLSv1.1", "TLSv1.3, TLSv1.2 or TLS"),
        ("ssl.protocol=TLSv1.2\nssl.enabled.protocols=TLSv1.3", "remove one of them"),
        ("ssl.cipher.suites=TLS_RSA_WITH_AES_128_CBC_SHA", "list one of TLS_AES_256_GCM_SHA384, "),
        (
            "ssl.cipher.suites=TLS_AES_256_GCM_SHA384\nssl.protocol=TLSv1.2",
            "list one of TLS_ECDHE_",
        ),
        ("ssl.cipher.suites=HIGH", "whole names"),
        ("ssl.cipher.suites=ECDHE-RSA-AES128-GCM-SHA256:!AES128", "whole names"),
        ("ssl.cipher.suites=TLS_AES_256_GCM_SHA384:-ECDHE-RSA-AES128-GCM-SHA256", "whole names"),
    ] {
        let error = parse(lines).config().expect_err(lines);
        assert!(lines.starts_with(error.key()) && error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn a_new_configuration_has_the_limits_that_are_set_now() {
    let mut properties = parse("");
    assert_eq!(versions(&properties), (true, true));
    properties.set("ssl.enabled.protocols", "TLSv1.3").unwrap();
    assert_eq!(versions(&properties), (false, true));
    properties.remove("ssl.enabled.protocols");
    properties.set("ssl.protocol", "TLSv1.2").unwrap();
    assert_eq!(versions(&properties), (true, false));
    properties.set("ssl.cipher.suites", "ECDHE-RSA-AES256-GCM-SHA384").unwrap();
    assert_eq!(offered(&properties), [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384]);
}
