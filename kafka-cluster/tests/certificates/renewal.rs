//! Files that change under a running client.

use std::{fs, sync::Arc};

use kafka_cluster::rustls::SignatureScheme::ECDSA_NISTP256_SHA256;
use kafka_cluster::{Tls, properties::Properties};

use crate::handshake::{Broker, chain};
use crate::{Scratch, file, properties, refusal, tls_of};

fn client(name: &str) -> (Scratch, Properties) {
    let (dir, mut properties) = (Scratch::new(name), properties(""));
    for (key, from, to) in [
        ("ssl.ca.location", "ca.crt", "ca"),
        ("ssl.certificate.location", "stranger.crt", "crt"),
        ("ssl.key.location", "stranger.key", "key"),
    ] {
        dir.copy(from, to);
        dir.set(&mut properties, key, to);
    }
    (dir, properties)
}

#[test]
fn the_next_connection_uses_the_new_files() {
    let (dir, properties) = client("next");
    let (tls, broker) = (tls_of(&properties), Broker::new("broker"));
    assert_eq!(broker.accept(&tls), Ok(chain("stranger")));
    dir.copy("renewed.crt", "crt");
    dir.copy("renewed.key", "key");
    assert_eq!(broker.accept(&tls), Ok(chain("renewed")));
    dir.copy("other-ca.crt", "ca");
    broker.accept(&tls).unwrap_err();
    Broker::new("other-broker").accept(&tls).unwrap();
}

#[test]
fn a_broken_renewal_keeps_the_last_good_files_and_is_reported() {
    let (dir, properties) = client("broken");
    let (tls, broker) = (tls_of(&properties), Broker::new("broker"));
    let expect = |cause: &str| {
        assert_eq!(broker.accept(&tls), Ok(chain("stranger")));
        let error = tls.renewal_error().unwrap().to_string();
        assert!(error.contains(cause) && refusal(&properties).ends_with(&error), "{error}");
    };
    let whole = fs::read(file("renewed.crt")).unwrap();
    fs::remove_file(dir.0.join("crt")).unwrap();
    expect("cannot read");
    dir.write("crt", "");
    expect("it is empty");
    dir.write("crt", [&whole, &whole[..100]].concat());
    expect("cut short");
    dir.write("crt", whole);
    expect("does not belong");
    dir.copy("renewed.key", "key");
    assert_eq!(broker.accept(&tls), Ok(chain("renewed")));
    assert_eq!(tls.renewal_error(), None);
}

#[test]
fn old_keys_are_freed() {
    let key = |tls: Tls| {
        let resolver = &tls.client_config().client_auth_cert_resolver;
        Arc::downgrade(&resolver.resolve(&[], &[ECDSA_NISTP256_SHA256]).unwrap())
    };
    let (dir, mut properties) = client("freed");
    let first = key(tls_of(&properties));
    assert!(first.ptr_eq(&key(tls_of(&properties))) && first.strong_count() == 1);
    dir.copy("renewed.crt", "crt");
    dir.copy("renewed.key", "key");
    let second = key(tls_of(&properties));
    assert_eq!((first.strong_count(), second.strong_count()), (0, 1));
    properties.set("ssl.key.pem", &fs::read_to_string(file("renewed.key")).unwrap()).unwrap();
    assert_eq!(second.strong_count(), 0);
    let third = key(tls_of(&properties));
    properties.remove("ssl.key.pem");
    assert_eq!(third.strong_count(), 0);
}
