//! Starting the peers in `peers/`, and our own programs in `src/bin`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use xtask::kafka::{Jvm, Version};
use xtask::process;

use crate::contender::Contender;

/// It is faster if glibc keeps the memory that it frees.
pub const KRAFKA_MALLOC: [(&str, &str); 2] =
    [("MALLOC_TRIM_THRESHOLD_", "268435456"), ("MALLOC_MMAP_THRESHOLD_", "33554432")];

fn dir(language: &str) -> PathBuf {
    xtask::root().join("xtask/bench/peers").join(language)
}

/// Runs `peers/java/<class>.java` on Kafka 4.4's classes.
pub fn java(class: &str, args: &[&OsStr]) -> Result<Contender> {
    // `-Xbatch` compiles in the foreground, so that the warm-up in `Sampler` includes it.
    let mut java = java_command(class, &["-Xms2g", "-Xmx4g", "-Xbatch"])?;
    Contender::process("java", java.args(args), Duration::ZERO)
}

pub fn java_command(class: &str, options: &[&str]) -> Result<Command> {
    let sources = ["Sampler", class].map(|name| dir("java").join(format!("{name}.java")));
    let jvm = Jvm::new(Version::V4_4)?.compile(&sources)?;
    let mut java = Command::new("java");
    java.args(options)
        .args(["-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]);
    java.arg("-cp").arg(jvm.class_path()).arg(class);
    Ok(java)
}

/// Runs the Go program in `peers/go/<package>`, which uses franz-go.
pub fn franz_go(package: &str, args: &[&OsStr]) -> Result<Contender> {
    Contender::process("franz-go", go_command(package)?.args(args), Duration::from_millis(300))
}

pub fn go_command(package: &str) -> Result<Command> {
    let program = xtask::target_dir().join(format!("bench-go-{package}"));
    let mut go = Command::new("go");
    go.current_dir(dir("go")).args(["build", "-buildvcs=false", "-o"]).arg(&program);
    process::output(go.arg(format!("./{package}")))?;
    let mut peer = Command::new(program);
    peer.env("GOGC", "400");
    Ok(peer)
}

/// Runs the Rust program in `peers/krafka`.
pub fn krafka(args: &[&str]) -> Result<Contender> {
    Contender::process("krafka", krafka_command()?.args(args), Duration::ZERO)
}

pub fn krafka_command() -> Result<Command> {
    let mut cargo = process::cargo();
    cargo.args(["build", "--quiet", "--release", "--manifest-path"]);
    process::run(cargo.arg(dir("krafka").join("Cargo.toml")))?;
    Ok(own("krafka-peer"))
}

/// The four peers as consumers, Java's first. `role` is their argument or package, and `class` Java's.
pub fn consumers(role: &str, class: &str) -> Result<Vec<(&'static str, Command)>> {
    let (mut in_c, mut krafka) = (own("librdkafka"), krafka_command()?);
    in_c.arg(role).arg(librdkafka()?);
    krafka.arg(role).envs(KRAFKA_MALLOC);
    Ok(vec![
        ("java", java_command(class, &["-Xmx256m"])?),
        ("librdkafka", in_c),
        ("franz-go", go_command(role)?),
        ("krafka", krafka),
    ])
}

/// A program that has been built beside this one.
pub fn own(name: &str) -> Command {
    Command::new(xtask::target_dir().join("release").join(name))
}

/// The library that its makers ship in the confluent-kafka wheel.
pub fn librdkafka() -> Result<PathBuf> {
    let requirements = xtask::peers::dir().join("python/requirements.txt");
    let mut python = Command::new(xtask::peers::python_environment(&requirements)?.join("python"));
    let packages =
        process::output(python.args(["-c", "import site; print(site.getsitepackages()[0])"]))?;
    let files = PathBuf::from(packages.trim()).join("confluent_kafka.libs").read_dir()?.flatten();
    let mut paths = files.map(|file| file.path());
    paths
        .find(|path| path.to_string_lossy().contains("/librdkafka"))
        .context("the wheel has no librdkafka")
}
