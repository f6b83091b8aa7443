//! Certificates, keys and stores as OpenSSL and keytool write them, in handshakes with rustls's
//! server. `make.sh` has made the files.

mod brokers;
mod handshake;
mod renewal;
mod stores;

use std::{
    fs,
    path::{Path, PathBuf},
};

use kafka_cluster::{Tls, properties::Properties};

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/certificates/files").join(name)
}

/// `lines` has spaces between its properties, and a relative location is one of the files.
fn properties(lines: &str) -> Properties {
    let mut properties = Properties::parse("bootstrap.servers=a\nsecurity.protocol=SSL").unwrap();
    for (key, value) in lines.split_whitespace().map(|it| it.split_once('=').unwrap()) {
        let is_file = key.ends_with(".location") && !["", "probe"].contains(&value);
        let value = if is_file { file(value).to_str().unwrap().into() } else { value.to_owned() };
        properties.set(key, &value).unwrap();
    }
    properties
}

fn tls_of(properties: &Properties) -> Tls {
    properties.config().unwrap().tls().unwrap().clone()
}

fn tls(lines: &str) -> Tls {
    tls_of(&properties(lines))
}

fn refusal(properties: &Properties) -> String {
    let message = properties.config().map(drop).unwrap_err().to_string();
    assert!(!message.contains("-secret") && !message.contains("hunter2"), "{message}");
    message
}

/// An empty directory of a test's own.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        let name = format!("certificates-{name}-{}", std::process::id());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.join(name), bytes).unwrap();
    }

    fn copy(&self, from: &str, to: &str) {
        self.write(to, fs::read(file(from)).unwrap());
    }

    fn set(&self, properties: &mut Properties, key: &str, name: &str) {
        properties.set(key, self.0.join(name).to_str().unwrap()).unwrap();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
