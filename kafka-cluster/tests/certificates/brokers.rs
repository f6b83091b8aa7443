//! Which certificates of a broker are accepted.

use std::{sync::Arc, time::Duration};

use kafka_cluster::Tls;
use kafka_cluster::rustls::{pki_types::UnixTime, time_provider::TimeProvider, version};

use crate::{handshake::Broker, properties, refusal, tls};

const CA: &str = "ssl.ca.location=ca.crt";
const ITSELF: &str = "ssl.ca.location=self-signed.crt";
const ALGORITHM: &str = "ssl.endpoint.identification.algorithm";

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, String>, cause: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_self_signed_authority_is_trusted_as_itself_under_its_own_names() {
    let broker = Broker::new("self-signed");
    broker.accept(&tls(ITSELF)).unwrap();
    broker.accept_as("127.0.0.1", &tls(ITSELF)).unwrap();
    assert_refused(broker.accept_as("elsewhere.example", &tls(ITSELF)), "not valid for name");
    assert_refused(broker.accept(&tls(CA)), "self-signed, and is not among those trusted");
    let for_clients = tls("ssl.ca.location=for-clients.crt");
    assert_refused(Broker::new("for-clients").accept(&for_clients), "InvalidPurpose");
}

#[test]
fn a_common_name_counts_in_a_certificate_that_is_trusted_as_itself_and_has_no_other_name() {
    let (broker, itself) = (Broker::new("localhost"), tls("ssl.ca.location=localhost.crt"));
    broker.accept(&itself).unwrap();
    assert_refused(broker.accept_as("127.0.0.1", &itself), "no subject alternative name");
    assert_refused(Broker::new("self-signed").accept_as("self-signed", &tls(ITSELF)), "not valid");
}

#[derive(Debug)]
struct Year(u64);

impl TimeProvider for Year {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_secs((self.0 - 1970) * 31_556_952)))
    }
}

#[test]
fn dates_are_checked_however_a_certificate_is_trusted() {
    for (name, trust) in [("self-signed", ITSELF), ("broker", CA)] {
        for (year, cause) in [(2000, "not valid yet"), (2300, "expired")] {
            let tls = tls(&format!("{trust} {ALGORITHM}=none"));
            let mut config = (**tls.client_config()).clone();
            config.time_provider = Arc::new(Year(year));
            assert_refused(Broker::new(name).accept(&Tls::from(config)), cause);
        }
    }
}

#[test]
fn a_trusted_certificate_is_of_no_use_without_its_key() {
    for version in [&version::TLS12, &version::TLS13] {
        Broker::with_key("self-signed", "self-signed", version).accept(&tls(ITSELF)).unwrap();
        let broker = Broker::with_key("self-signed", "broker", version);
        assert_refused(broker.accept(&tls(ITSELF)), "BadSignature");
    }
}

#[test]
fn other_home_made_certificates_are_refused_with_the_cause() {
    for (name, key, cause) in [
        ("common-name", "common-name", "no subject alternative name"),
        ("version-1", "version-1", "X.509 version 1"),
        ("sha1", "sha1", "such as with SHA-1"),
        ("marked-ca", "marked-ca", "CA:TRUE"),
        // `ring` cannot sign with these keys, so interop has the true handshakes.
        ("p521", "broker", "a P-521 key"),
        ("rsa-1024", "client", "fewer than 2048 bits"),
    ] {
        assert_refused(Broker::with_key(name, key, &version::TLS13).accept(&tls(CA)), cause);
    }
    Broker::new("marked-ca").accept(&tls("ssl.ca.location=marked-ca.crt")).unwrap();
}

#[test]
fn a_broker_that_is_trusted_as_itself_is_no_authority() {
    let tls = tls("ssl.ca.location=broker.crt");
    Broker::new("broker").accept(&tls).unwrap();
    assert_refused(Broker::new("by-broker").accept(&tls), "UnknownIssuer");
}

#[test]
fn none_skips_the_check_of_the_name_and_no_other() {
    for value in ["", "none", "NONE"] {
        let tls = tls(&format!("{CA} {ALGORITHM}={value}"));
        Broker::new("other-name").accept(&tls).unwrap();
        Broker::new("common-name").accept(&tls).unwrap();
        assert_refused(Broker::new("other-broker").accept(&tls), "UnknownIssuer");
        assert_refused(Broker::new("self-signed").accept(&tls), "not among those trusted");
    }
    for line in ["", &format!("{ALGORITHM}=HTTPS"), "enable.ssl.certificate.verification=false"] {
        let tls = tls(&format!("{CA} {line}"));
        assert_refused(Broker::new("other-name").accept(&tls), "not valid for name");
    }
    assert!(refusal(&properties(&format!("{CA} {ALGORITHM}=LDAPS"))).contains("must be https"));
}
