//! One broker with a listener for each certificate, and consumers that try them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Consumer, ConsumerSpec, Context, Produced, Topic, WAIT_LIMIT, checks};
use xtask::kafka::{Cluster, Listener, Spec};
use xtask::{cache, process};

use super::hosted;

/// As in `make.sh`.
pub const STORE_PASSWORD: &str = "store-secret";

/// It wants a client certificate from `ca`.
pub const MUTUAL: Listener = ssl("MUTUAL");
/// Each shows the certificate of its name.
const HOME_MADE: [&str; 7] =
    ["SELF_SIGNED", "COMMON_NAME", "VERSION_1", "P521", "RSA_1024", "MARKED_CA", "OTHER_NAME"];

pub const fn ssl(name: &'static str) -> Listener {
    Listener::Custom { name, protocol: "SSL" }
}

pub struct Setup<'a> {
    pub cx: &'a Context<'a>,
    pub kafka: Arc<Cluster>,
    pub topic: Topic,
    pub produced: Produced,
    pub files: PathBuf,
}

impl<'a> Setup<'a> {
    pub fn new(cx: &'a Context<'a>) -> Result<Self> {
        let files = files()?;
        // The first gives the cluster its SCRAM user.
        let mut spec = Spec::default().with_listener(Listener::SaslPlaintext);
        let mutual = [("ssl.client.auth", "required")];
        spec = with_tls_listener(spec, &files, MUTUAL, "broker", &mutual)?;
        for name in HOME_MADE {
            let certificate = name.to_lowercase().replace('_', "-");
            spec = with_tls_listener(spec, &files, ssl(name), &certificate, &[])?;
        }
        let kafka = cx.cluster(hosted::with_listeners(spec, &files)?)?;
        let topic = cx.topic(&kafka, 1)?;
        Ok(Self { cx, produced: cx.fill(&topic, 10)?, kafka, topic, files })
    }

    pub fn file(&self, name: &str) -> String {
        self.files.join(name).display().to_string()
    }

    /// `lines` has spaces between its properties, and a relative location is one of the files.
    pub fn consumer(
        &self,
        client: Client,
        listener: Listener,
        lines: &str,
    ) -> Result<ConsumerSpec<'a>> {
        // Java takes a common name for a host name, and not for an address.
        let mut bootstrap = self.kafka.bootstrap_for(listener)?;
        if [ssl("COMMON_NAME"), ssl("VERSION_1")].contains(&listener) {
            bootstrap = bootstrap.replace("127.0.0.1", "localhost");
        }
        let topic = Topic { bootstrap, ..self.topic.clone() };
        let mut spec = self.cx.consumer(client, &topic, &self.cx.unique_name());
        spec = spec.property("security.protocol", listener.protocol());
        for line in lines.split_whitespace() {
            let (key, value) = line.split_once('=').context("a property has no value")?;
            let is_file = key.ends_with(".location");
            spec = spec.property(key, if is_file { self.file(value) } else { value.into() });
        }
        Ok(spec)
    }

    /// Checks that the client reads every record, and gives its log.
    pub fn reads(&self, client: Client, listener: Listener, lines: &str) -> Result<String> {
        let consumer = self.consumer(client, listener, lines)?.start()?;
        self.finish(&consumer).with_context(|| format!("{listener:?}, with {lines}"))?;
        println!("  {client} reads with {lines}");
        Ok(consumer.log())
    }

    pub fn finish(&self, consumer: &Consumer) -> Result<()> {
        consumer.wait_until("every record", |it| it.records.len() >= self.produced.len())?;
        ensure!(checks::nothing_lost([consumer], &self.produced)? == 0, "it repeated records");
        consumer.stop()
    }

    /// Checks that the client reads nothing, and gives `cause` as the reason.
    pub fn fails(
        &self,
        client: Client,
        listener: Listener,
        lines: &str,
        cause: &str,
    ) -> Result<()> {
        let consumer = self.consumer(client, listener, lines)?.start()?;
        let said = wait_for_line(&consumer, cause)?;
        ensure!(consumer.history().records.is_empty(), "it read records with {lines}");
        let shows = |secret| consumer.log().contains(secret);
        ensure!(!shows("-secret") && !shows("hunter2"), "its log shows a password");
        println!("  {client} fails as it should: {said}");
        Ok(())
    }
}

pub fn wait_for_line(consumer: &Consumer, text: &str) -> Result<String> {
    let line = process::wait_for(text, WAIT_LIMIT / 4, || {
        Ok(consumer.log().lines().find(|line| line.contains(text)).map(String::from))
    });
    line.with_context(|| format!("its log ends:\n{}", process::tail(&consumer.log(), 5)))
}

/// Adds a listener that shows `certificate`, and has further `properties`.
pub fn with_tls_listener(
    spec: Spec,
    files: &Path,
    listener: Listener,
    certificate: &str,
    properties: &[(&str, &str)],
) -> Result<Spec> {
    let Listener::Custom { name, .. } = listener else { anyhow::bail!("{listener:?} has no name") };
    let read = |extension| fs::read(files.join(format!("{certificate}.{extension}")));
    let (store, ca) = (files.join(format!("{certificate}.pem")), files.join("ca.crt"));
    fs::write(&store, [read("key")?, read("crt")?].concat())?;
    let (store, ca) = (store.to_string_lossy(), ca.to_string_lossy());
    let stores = [
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", &*store),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", &*ca),
    ];
    Ok(stores.iter().chain(properties).fold(spec.with_listener(listener), |spec, (key, value)| {
        spec.with_property(&format!("listener.name.{}.{key}", name.to_lowercase()), value)
    }))
}

/// Has OpenSSL and keytool make the files, once in a run, so that the scenarios share their broker.
fn files() -> Result<PathBuf> {
    static MADE: Mutex<bool> = Mutex::new(false);
    let dir = xtask::target_dir().join("interop/security-certificates-files");
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if !*made {
        cache::empty_dir(&dir)?;
        let script = xtask::root().join("kafka-cluster/tests/certificates/make.sh");
        process::output(Command::new("sh").arg(script).current_dir(&dir))?;
        *made = true;
    }
    Ok(dir)
}
