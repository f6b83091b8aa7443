//! The formats of keys and of what is trusted.

use std::fs;

use kafka_cluster::Tls;

use crate::handshake::{Broker, chain};
use crate::{Scratch, file, properties, refusal, tls, tls_of};

const CA: &str = "ssl.truststore.location=ca.crt";
const STORE: &str = "ssl.keystore.password=store-secret";
const BOTH: &str = "ssl.keystore.password=store-secret ssl.key.password=key-secret";

#[test]
fn every_key_store_gives_its_chain() {
    for (store, lines, owner) in [
        ("openssl.p12", STORE, "client"),
        ("openssl.p12", "ssl.keystore.password=store-secret ssl.keystore.type=JKS", "client"),
        ("openssl-legacy.p12", STORE, "client"),
        ("openssl-empty.p12", "ssl.keystore.password=", "client"),
        ("keytool.p12", STORE, "keytool"),
        ("keytool-legacy.p12", STORE, "client"),
        ("keytool.jks", "ssl.keystore.password=store-secret ssl.key.password=", "client"),
        ("key-password.jks", BOTH, "client"),
        ("key-password.p12", BOTH, "client"),
        ("unicode.jks", "ssl.keystore.password=gehe\u{ef}m-\u{5bc6}", "client"),
        ("two-keys.jks", STORE, "client"),
    ] {
        let tls = tls(&format!("{CA} ssl.keystore.location={store} {lines}"));
        assert!(Broker::new("broker").accept(&tls).unwrap().starts_with(&chain(owner)), "{store}");
    }
}

#[test]
fn a_key_in_pem_may_be_encrypted_and_its_certificate_of_version_1() {
    for (owner, key) in [
        ("client", "client"),
        ("client", "aes"),
        ("client", "des3"),
        ("client", "pbe-sha1"),
        ("client", "traditional"),
        ("renewed", "traditional-ec"),
        ("ed25519", "ed25519"),
        ("version-1", "version-1"),
    ] {
        let lines = format!("ssl.certificate.location={owner}.crt ssl.key.location={key}.key");
        let tls = tls(&format!("{CA} {lines} ssl.key.password=key-secret"));
        assert_eq!(Broker::new("broker").accept(&tls), Ok(chain(owner)), "{key}");
    }
}

#[test]
fn the_constructors_take_pem() {
    let read = |name| fs::read(file(name)).unwrap();
    let (ca, both) = (read("ca.crt"), [read("client.key"), read("client.crt")].concat());
    let broker = Broker::new("broker");
    assert_eq!(broker.accept(&Tls::new(Some(&ca)).unwrap()), Ok(vec![]));
    assert_eq!(broker.accept(&Tls::mutual(Some(&ca), &both, &both).unwrap()), Ok(chain("client")));
    assert_eq!(
        Tls::new(Some(b"")).unwrap_err().to_string(),
        "the list of authorities: it is empty"
    );
}

#[test]
fn every_trust_store_trusts_its_authority_alone() {
    for (store, password) in [
        ("trust.jks", "store-secret"),
        ("trust.jks", ""),
        ("trust.p12", "store-secret"),
        ("trust-open.p12", ""),
        ("openssl-trust.p12", "store-secret"),
        ("openssl-trust-plain.p12", ""),
    ] {
        let tls =
            tls(&format!("ssl.truststore.location={store} ssl.truststore.password={password}"));
        assert_eq!(Broker::new("broker").accept(&tls), Ok(vec![]), "{store}");
        Broker::new("other-broker").accept(&tls).unwrap_err();
    }
}

#[test]
fn the_issuers_of_a_key_are_not_trusted() {
    for store in ["openssl.p12", "keytool.jks"] {
        let tls = tls(&format!("ssl.ca.location={store} ssl.truststore.password=store-secret"));
        assert!(Broker::new("broker").accept(&tls).unwrap_err().contains("UnknownIssuer"));
    }
}

#[test]
fn a_refusal_names_the_key_and_the_cause() {
    let trust = |store, password| {
        format!("ssl.truststore.location={store} ssl.truststore.password={password}")
    };
    let store = |store, password, key_password| {
        format!(
            "{CA} ssl.keystore.location={store} ssl.keystore.password={password} \
             ssl.key.password={key_password}"
        )
    };
    let pem = |owner, key, password| {
        format!(
            "{CA} ssl.certificate.location={owner}.crt ssl.key.location={key}.key \
             ssl.key.password={password}"
        )
    };
    let (wrong, wrong_key, unset) =
        ("password is wrong", "of its key is wrong", "no password is set");
    for (lines, key, cause) in [
        (trust("trust.jks", "hunter2"), "truststore.password", wrong),
        (trust("trust.p12", "hunter2"), "truststore.password", wrong),
        (trust("trust.p12", ""), "truststore.password", unset),
        (trust("absent.p12", ""), "truststore.location", "cannot read"),
        (trust("../make.sh", ""), "truststore.location", "no PKCS #12 or JKS store"),
        (store("keytool.jks", "hunter2", ""), "keystore.password", wrong),
        (store("openssl-legacy.p12", "hunter2", ""), "keystore.password", wrong),
        (store("openssl.p12", "", ""), "keystore.password", unset),
        (store("key-password.jks", "store-secret", ""), "key.password", wrong_key),
        (store("key-password.p12", "store-secret", "hunter2"), "key.password", wrong_key),
        (store("trust.jks", "store-secret", ""), "keystore.location", "no private key"),
        (pem("client", "aes", "hunter2"), "key.password", wrong_key),
        (pem("client", "pbe-sha1", "hunter2"), "key.password", wrong_key),
        (pem("client", "aes", ""), "key.password", unset),
        (pem("client", "traditional", "hunter2"), "key.password", wrong_key),
        (pem("client", "camellia", "key-secret"), "key.location", "cipher or MAC is not supported"),
        (pem("client", "costly", "key-secret"), "key.location", "1000000 iterations"),
        (pem("client", "renewed", ""), "key.location", "does not belong"),
        (pem("version-1", "renewed", ""), "key.location", "does not belong"),
        (pem("p521", "p521", ""), "key.location", "a P-521 key"),
    ] {
        let message = refusal(&properties(&lines));
        assert!(message.starts_with(&format!("ssl.{key}: ")), "{lines}: {message}");
        assert!(message.contains(cause), "{lines}: {message}");
    }
}

#[test]
fn debug_shows_no_password() {
    let properties = properties(&format!("{CA} ssl.keystore.location=key-password.jks {BOTH}"));
    let (config, tls) = (properties.config(), tls_of(&properties));
    assert!(!format!("{properties:?} {config:?} {:?}", tls.client_config()).contains("-secret"));
}

#[test]
fn a_directory_is_read_whole_unless_it_has_hashed_names() {
    let (dir, mut properties) = (Scratch::new("directory"), properties(""));
    dir.set(&mut properties, "ssl.ca.location", "");
    assert!(refusal(&properties).contains("no usable certificate authority"));
    dir.write("README", "Our authorities.");
    dir.write("ours.der", &chain("ca")[0]);
    dir.copy("other-ca.crt", "theirs.pem");
    let tls = tls_of(&properties);
    let trusted = || ["broker", "other-broker"].map(|it| Broker::new(it).accept(&tls).is_ok());
    assert_eq!(trusted(), [true, true]);
    dir.copy("ca.crt", "5ad8a5d6.0");
    assert_eq!(trusted(), [true, false]);
}

#[test]
fn probe_and_an_empty_location_mean_the_systems_authorities() {
    let outcome = |lines| {
        let properties = properties(lines);
        let config = properties.config().map_err(|error| error.to_string().contains("no usable"));
        config.map(|config| Broker::new("broker").accept(config.tls().unwrap()))
    };
    assert_eq!(outcome("ssl.ca.location=probe"), outcome(""));
    assert_eq!(outcome("ssl.ca.location= ssl.keystore.location="), outcome(""));
}

#[test]
fn pem_may_be_saved_as_windows_does() {
    let text = format!("\u{feff}{}", fs::read_to_string(file("ca.crt")).unwrap());
    let text = text.replace('\n', "\r\n");
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        Broker::new("broker").accept(&Tls::new(Some(&bytes)).unwrap()).unwrap();
    }
}

#[test]
fn a_file_that_is_too_large_or_no_file_is_refused() {
    let (dir, mut properties) = (Scratch::new("large"), properties(CA));
    dir.write("large", vec![0; (8 << 20) + 1]);
    for (name, cause) in [("large", "limit of 8 MiB"), ("", "not a regular file")] {
        dir.set(&mut properties, "ssl.keystore.location", name);
        assert!(refusal(&properties).contains(cause));
    }
}

/// With no password to check a digest or a MAC by, damage reaches the parsers.
#[test]
fn no_damage_causes_a_panic_and_a_store_cut_short_is_refused() {
    let mut rng = fastrand::Rng::with_seed(1);
    let ca = fs::read(file("ca.crt")).unwrap();
    for name in ["keytool.jks", "trust.jks", "trust-open.p12"] {
        let whole = fs::read(file(name)).unwrap();
        for at in 0..whole.len() {
            assert!(Tls::new(Some(&whole[..at])).is_err(), "{name} cut at {at}");
            let mut bytes = whole.clone();
            bytes[at] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            _ = Tls::new(Some(&bytes));
            assert!(Tls::mutual(Some(&ca), &bytes, &bytes).is_err());
        }
    }
}
