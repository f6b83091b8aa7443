//! Starting the peers in `peers/`, which speak the protocol of [`Contender::process`].

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use xtask::kafka::{Jvm, Version};
use xtask::process;

use crate::contender::Contender;

fn dir(language: &str) -> PathBuf {
    xtask::root().join("xtask/bench/peers").join(language)
}

/// Runs `peers/java/<class>.java` on Kafka 4.4's classes.
pub fn java(class: &str, args: &[&OsStr]) -> Result<Contender> {
    let sources = ["Sampler", class].map(|name| dir("java").join(format!("{name}.java")));
    let jvm = Jvm::new(Version::V4_4)?.compile(&sources)?;
    let mut java = Command::new("java");
    // `-Xbatch` compiles in the foreground, so that the warm-up in `Sampler` includes it.
    java.args(["-Xms1g", "-Xmx2g", "-XX:+UseParallelGC", "-Xbatch", "-cp"]).arg(jvm.class_path());
    Contender::process("java", java.arg(class).args(args), Duration::ZERO)
}

/// Runs the Go program in `peers/go/<package>`, which uses franz-go.
pub fn franz_go(package: &str, args: &[&OsStr]) -> Result<Contender> {
    let program = xtask::target_dir().join(format!("bench-go-{package}"));
    let mut go = Command::new("go");
    go.current_dir(dir("go")).args(["build", "-buildvcs=false", "-o"]).arg(&program);
    process::output(go.arg(format!("./{package}")))?;
    let mut peer = Command::new(program);
    Contender::process("franz-go", peer.env("GOGC", "400").args(args), Duration::from_millis(300))
}

/// Runs the Rust program in `peers/krafka`.
pub fn krafka(args: &[&str]) -> Result<Contender> {
    let mut cargo = process::cargo();
    cargo.args(["build", "--release", "--manifest-path"]).arg(dir("krafka").join("Cargo.toml"));
    process::run(&mut cargo)?;
    let mut peer = Command::new(xtask::target_dir().join("release/krafka-peer"));
    Contender::process("krafka", peer.args(args), Duration::ZERO)
}
