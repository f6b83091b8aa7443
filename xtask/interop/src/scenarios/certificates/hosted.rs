//! The files of the manual's page on hosted services, each on a listener that is set up alike.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Context, Topic, admin};
use xtask::kafka::{Listener, SASL_PASSWORD, SASL_USER, Spec, Tool};
use xtask::process;

use super::setup::{MUTUAL, STORE_PASSWORD, Setup, with_tls_listener};

const PAGE: &str = "docs/guide/hosted.md";
const CONFLUENT: Listener = Listener::Custom { name: "CONFLUENT", protocol: "SASL_SSL" };
const MSK: Listener = Listener::Custom { name: "MSK", protocol: "SASL_SSL" };
const EVENT_HUBS: Listener = Listener::Custom { name: "EVENT_HUBS", protocol: "SASL_SSL" };
const CONNECTION_STRING: &str =
    "Endpoint=sb://localhost/;SharedAccessKeyName=orders;SharedAccessKey=c2VjcmV0+/0=";
const RECORDS: usize = 10;

pub fn with_listeners(mut spec: Spec, files: &Path) -> Result<Spec> {
    let module = |rest: &str| format!("org.apache.kafka.common.security.{rest};");
    let plain = |user: &str, password: &str| {
        module(&format!("plain.PlainLoginModule required user_{user}=\"{password}\""))
    };
    for (listener, mechanism, jaas, versions) in [
        (CONFLUENT, "PLAIN", plain(SASL_USER, SASL_PASSWORD), "TLSv1.2,TLSv1.3"),
        (MSK, "SCRAM-SHA-512", module("scram.ScramLoginModule required"), "TLSv1.2"),
        (EVENT_HUBS, "PLAIN", plain("$ConnectionString", CONNECTION_STRING), "TLSv1.2"),
    ] {
        let jaas_key = format!("{}.sasl.jaas.config", mechanism.to_lowercase());
        let properties = [
            ("sasl.enabled.mechanisms", mechanism),
            (&jaas_key, &jaas),
            ("ssl.enabled.protocols", versions),
        ];
        spec = with_tls_listener(spec, files, listener, "broker", &properties)?;
    }
    Ok(spec)
}

pub fn run(cx: &Context<'_>) -> Result<()> {
    let setup = Setup::new(cx)?;
    let page = fs::read_to_string(xtask::root().join(PAGE))?;
    let secret = |placeholder, value: &str| (placeholder, value.to_owned());
    let path = |placeholder, name| (placeholder, setup.file(name));
    let services = [
        (
            "Confluent Cloud",
            CONFLUENT,
            vec![secret("API_KEY", SASL_USER), secret("API_SECRET", SASL_PASSWORD)],
        ),
        (
            "Amazon MSK with SCRAM",
            MSK,
            vec![secret("USERNAME", SASL_USER), secret("PASSWORD", SASL_PASSWORD)],
        ),
        ("Azure Event Hubs", EVENT_HUBS, vec![secret("CONNECTION_STRING", CONNECTION_STRING)]),
        (
            "Aiven",
            MUTUAL,
            vec![
                path("ca.pem", "ca.crt"),
                path("service.cert", "client.crt"),
                path("service.key", "client.key"),
            ],
        ),
        (
            "Strimzi",
            MUTUAL,
            vec![
                path("/etc/cluster-ca/ca.p12", "trust.p12"),
                path("/etc/user/user.p12", "openssl.p12"),
                secret("CA_PASSWORD", STORE_PASSWORD),
                secret("USER_PASSWORD", STORE_PASSWORD),
            ],
        ),
    ];
    ensure!(page.matches("```properties").count() == services.len(), "{PAGE} has an untried file");
    for (heading, listener, replacements) in services {
        let address = setup.kafka.bootstrap_for(listener)?;
        let text = file_under(&page, heading, &address, &replacements)?;
        try_file(&setup, &address, &text).with_context(|| format!("the file for {heading}"))?;
        println!("  the file for {heading} works");
    }
    Ok(())
}

/// The page's file, with our address and the `replacements` put in.
fn file_under(
    page: &str,
    heading: &str,
    address: &str,
    replacements: &[(&str, String)],
) -> Result<String> {
    let block = || {
        let section = page.split_once(&format!("\n## {heading}\n"))?.1.split("\n## ").next()?;
        let block = section.split_once("```properties\nbootstrap.servers=")?.1;
        Some(block.split_once('\n')?.1.split_once("```")?.0)
    };
    let mut text = block().with_context(|| format!("{PAGE} has no file for {heading}"))?.to_owned();
    // No address of a real service may be left in it.
    ensure!(!text.contains("bootstrap.servers"), "the file for {heading} has two addresses");
    for (placeholder, value) in replacements {
        ensure!(text.contains(placeholder), "the file for {heading} has no {placeholder}");
        text = text.replace(placeholder, value);
    }
    Ok(format!("bootstrap.servers={address}\n{text}"))
}

/// The control and our producer write with the file, and our consumer reads with it.
fn try_file(setup: &Setup<'_>, address: &str, text: &str) -> Result<()> {
    let Setup { cx, kafka, .. } = setup;
    let topic = cx.topic(kafka, 1)?;
    let file = cx.dir().join(format!("{}.properties", topic.name));
    fs::write(&file, text)?;
    // Our authority stands in for the public ones, which a file need not name.
    let java_trust = format!(
        "-Djavax.net.ssl.trustStore={} -Djavax.net.ssl.trustStorePassword={STORE_PASSWORD}",
        setup.file("trust.jks")
    );
    let configure = |mut command: Command| {
        command.args(["--bootstrap-server", address, "--topic", &topic.name]);
        command.arg("--command-config").arg(&file);
        command.env("SSL_CERT_FILE", setup.file("ca.crt")).env("JAVA_TOOL_OPTIONS", &java_trust);
        command
    };
    let produce = |command| {
        process::output(configure(command).args(["--max-messages", &RECORDS.to_string()]))
    };

    produce(Command::new(interop::example("verifiable_producer")?))?;
    let mut written = RECORDS;
    // Java has no such key.
    if text.contains("ssl.ca.location") {
        let secure = Topic { bootstrap: address.into(), ..topic.clone() };
        let spec = cx.consumer(Client::Librdkafka, &secure, &cx.unique_name());
        let lines = text.lines().filter_map(|line| line.split_once('='));
        let control = lines.fold(spec, |spec, (key, value)| spec.property(key, value)).start()?;
        control.wait_until("every record", |it| it.records.len() == written)?;
        control.stop()?;
    } else {
        produce(kafka.jvm().command(Tool::VERIFIABLE_PRODUCER)?)?;
        written += RECORDS;
    }
    let end = admin::log_end(&topic, 0)?;
    ensure!(end == written as i64, "{end} of {written} records were written");

    let mut command = configure(Command::new(interop::example("verifiable")?));
    let consumer =
        cx.adopt("ours", command.args(["--verbose", "--group-id", &cx.unique_name()]))?;
    consumer.wait_until("every record", |it| it.records.len() == written)?;
    consumer.stop()
}
