//! `cargo xtask build-time`: clean release builds of `kafka-wire` beside `kafka-protocol`.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::{Arguments, TempDir, process};

const EVERYTHING: &[&str] =
    &["all-apis", "coordinator-records", "gzip", "snappy", "lz4", "zstd", "zstd-c"];

struct Cost {
    wall: f64,
    cpu: f64,
}

pub fn run(args: Arguments) -> Result<()> {
    xtask::finish(args)?;
    let path = xtask::root().join("kafka-wire");
    let ours =
        |features: &[&str]| format!("kafka-wire = {{ path = {path:?}, features = {features:?} }}");
    let peer = build("kafka-protocol, default features", "kafka-protocol = \"0.18\"")?;
    let mut missed = Vec::new();
    for (name, features, limit) in [
        ("kafka-wire, default features", &[][..], 1.0 / 3.0),
        ("kafka-wire, every API and codec", EVERYTHING, 1.0),
    ] {
        let cost = build(name, &ours(features))?;
        let (wall, cpu) = (cost.wall / peer.wall, cost.cpu / peer.cpu);
        println!(
            "    {cpu:.2} of the peer's CPU time (at most {limit:.2}), {wall:.2} of its wall time"
        );
        // Wall time depends on what else the machine is doing.
        missed.extend((cpu > limit).then_some(name));
    }
    ensure!(missed.is_empty(), "too slow to build: {}", missed.join("; "));
    Ok(())
}

/// Builds an empty crate with one dependency, from nothing but downloaded sources.
fn build(name: &str, dependency: &str) -> Result<Cost> {
    let dir = TempDir::new("build-time")?;
    let manifest = dir.path().join("Cargo.toml");
    let package =
        "[package]\nname = \"user\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]";
    fs::write(&manifest, format!("{package}\n[dependencies]\n{dependency}\n"))?;
    fs::write(dir.path().join("lib.rs"), "")?;
    let cargo = |args: &[&str]| {
        let mut cargo = process::cargo();
        cargo.args(args).arg("--manifest-path").arg(&manifest).env("RUSTC_WRAPPER", "");
        process::output(cargo.env("CARGO_TARGET_DIR", dir.path().join("target")))
    };
    cargo(&["fetch"])?;
    println!("building {name}");
    let (start, cpu_before) = (Instant::now(), cpu_of_children()?);
    cargo(&["build", "--release", "--offline"])?;
    let cost = Cost { wall: start.elapsed().as_secs_f64(), cpu: cpu_of_children()? - cpu_before };
    println!("    {:.1} s of CPU, {:.1} s of wall time", cost.cpu, cost.wall);
    Ok(cost)
}

/// Seconds used by all the processes that this one has waited for.
fn cpu_of_children() -> Result<f64> {
    // SAFETY: all zeroes are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0).then_some(usage)
    };
    let usage = usage.context("getrusage failed")?;
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(seconds(usage.ru_utime) + seconds(usage.ru_stime))
}
