//! Each format of key and of trust store, on a listener that wants a client certificate.

use std::fs;
use std::process::Command;

use anyhow::Result;
use interop::Client::{Java, Librdkafka, Ours};
use interop::Context;
use xtask::process;

use super::setup::{MUTUAL, Setup};

const JAVA_TRUST: &str = "ssl.truststore.location=trust.jks ssl.truststore.password=store-secret";
const JAVA_KEY: &str = "ssl.keystore.location=keytool.jks ssl.keystore.password=store-secret";
const PEM_KEY: &str = "ssl.certificate.location=client.crt ssl.key.location=client.key";

pub fn key_stores(cx: &Context<'_>) -> Result<()> {
    let setup = Setup::new(cx)?;
    let store = |name: &str, more: &str| {
        let password = "ssl.keystore.password=store-secret";
        (Java, format!("{JAVA_TRUST} ssl.keystore.location={name} {password} {more}"))
    };
    let key_password = "ssl.key.password=key-secret";
    let pem = |certificate: &str, key: &str| {
        let files = format!("ssl.certificate.location={certificate} ssl.key.location={key}");
        (Librdkafka, format!("ssl.ca.location=ca.crt {files} {key_password}"))
    };
    let cases = [
        store("keytool.p12", ""),
        pem("client.crt", "aes.key"),
        store("keytool.jks", ""),
        store("keytool-legacy.p12", "ssl.keystore.type=PKCS12"),
        store("openssl.p12", "ssl.keystore.type=PKCS12"),
        store("openssl-legacy.p12", ""),
        store("key-password.jks", key_password),
        store("key-password.p12", key_password),
        store("two-keys.jks", ""),
        pem("client.crt", "des3.key"),
        pem("client.crt", "pbe-sha1.key"),
        pem("client.crt", "traditional.key"),
        pem("renewed.crt", "traditional-ec.key"),
        pem("version-1.crt", "version-1.key"),
    ];
    for (control, lines) in &cases[..cx.pick(2, cases.len())] {
        setup.reads(*control, MUTUAL, lines)?;
        setup.reads(Ours, MUTUAL, lines)?;
    }
    for ((_, lines), cause) in [
        (store("keytool.jks", "ssl.keystore.password=hunter2"), "the password is wrong"),
        (store("keytool.p12", "ssl.keystore.password=hunter2"), "the password is wrong"),
        (store("key-password.jks", "ssl.key.password=hunter2"), "password of its key is wrong"),
        (pem("stranger.crt", "stranger.key"), "a client certificate that it trusts"),
    ] {
        setup.fails(Ours, MUTUAL, &lines, cause)?;
    }
    Ok(())
}

pub fn trust_stores(cx: &Context<'_>) -> Result<()> {
    let setup = Setup::new(cx)?;
    let directory = cx.dir().join("authorities");
    fs::create_dir(&directory)?;
    for name in ["ca.crt", "other-ca.crt"] {
        fs::copy(setup.file(name), directory.join(name))?;
    }
    process::output(Command::new("openssl").arg("rehash").arg(&directory))?;
    let store =
        |name: &str, more: &str| format!("{JAVA_KEY} ssl.truststore.location={name} {more}");
    let password = "ssl.truststore.password=store-secret";
    for (control, lines) in [
        (Java, store("trust.jks", "")),
        (Java, store("trust.p12", password)),
        (Java, store("trust-open.p12", "ssl.truststore.type=PKCS12")),
        (Librdkafka, format!("{PEM_KEY} ssl.ca.location={}", directory.display())),
    ] {
        setup.reads(control, MUTUAL, &lines)?;
        setup.reads(Ours, MUTUAL, &lines)?;
    }
    // This has no control: Java finds nothing in it, since OpenSSL marks no certificate as trusted.
    setup.reads(Ours, MUTUAL, &store("openssl-trust.p12", password))?;
    probe(&setup)?;
    let wrong = store("trust.p12", "ssl.truststore.password=hunter2");
    setup.fails(Ours, MUTUAL, &wrong, "ssl.truststore.password: ")?;
    setup.fails(Ours, MUTUAL, &store("trust.p12", ""), "no password is set")
}

/// `SSL_CERT_FILE` makes our authority the system's. librdkafka is no control here, since it probes
/// a fixed list of the system's paths.
fn probe(setup: &Setup<'_>) -> Result<()> {
    let file = setup.cx.dir().join("probe.properties");
    let lines = format!("security.protocol=SSL ssl.ca.location=probe {JAVA_KEY}");
    fs::write(&file, lines.replace(' ', "\n"))?;
    let mut command = Command::new(interop::example("verifiable")?);
    command.current_dir(&setup.files).env("SSL_CERT_FILE", setup.file("ca.crt"));
    command.args(["--verbose", "--bootstrap-server", &setup.kafka.bootstrap_for(MUTUAL)?]);
    command.args(["--topic", &setup.topic.name, "--group-id", &setup.cx.unique_name()]);
    setup.finish(&setup.cx.adopt("ours", command.arg("--command-config").arg(file))?)?;
    println!("  ours reads with ssl.ca.location=probe");
    Ok(())
}
