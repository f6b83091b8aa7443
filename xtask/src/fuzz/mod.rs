//! `cargo xtask fuzz`: libFuzzer on stable Rust.
//!
//! The coverage flags go to cargo directly, which spares everyone a build of cargo-fuzz.

mod coverage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::metadata::Package;
use xtask::{Arguments, TempDir, process};

const INSTRUMENTATION: &[&str] = &[
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Cllvm-args=-simplifycfg-branch-fold-threshold=0",
    "--cfg=fuzzing",
];

/// An input that takes more memory or time than this is a finding.
const LIMITS: [&str; 3] = ["-rss_limit_mb=256", "-malloc_limit_mb=256", "-timeout=25"];

pub fn run(mut args: Arguments) -> Result<()> {
    let cfg: &[&str] = if args.contains("--terse") { &[xtask::TERSE] } else { &[] };
    if args.contains("--replay") {
        return xtask::finish(args).and_then(|()| replay_seeds(cfg));
    }
    let coverage = args.contains("--coverage");
    let seconds: u32 = args.opt_value_from_str("--seconds")?.unwrap_or(60);
    // To libFuzzer, 0 seconds means for ever.
    ensure!(seconds > 0, "--seconds must be at least 1");
    let mut targets = targets()?;
    if let Some(name) = xtask::finish_with_name(args)? {
        ensure!(targets.contains(&name), "no target {name:?}; there are: {}", targets.join(", "));
        targets = vec![name];
    }
    let corpora = dir().join("corpus");
    write_seeds(&corpora)?;
    if coverage {
        return coverage::report(&targets, &corpora, cfg);
    }
    let binaries = build(&targets, "release", &[INSTRUMENTATION, cfg].concat())?;
    let mut failed = Vec::new();
    for target in &targets {
        if !campaign(target, &binaries, &corpora.join(target), seconds)? {
            failed.push(target.as_str());
        }
    }
    ensure!(failed.is_empty(), "findings in {}", failed.join(", "));
    Ok(())
}

/// Runs every target once on each of its seeds, in an ordinary debug build.
fn replay_seeds(cfg: &[&str]) -> Result<()> {
    let corpora = TempDir::new("seeds")?;
    write_seeds(corpora.path())?;
    let targets = targets()?;
    let binaries = if cfg.is_empty() {
        // With no flags, it shares the libraries with the program that wrote the seeds.
        process::run(cargo("build").arg("--bins"))?;
        xtask::target_dir().join("debug")
    } else {
        build(&targets, "dev", cfg)?
    };
    for target in targets {
        let seeds = fs::read_dir(corpora.path().join(&target))
            .with_context(|| format!("{target} has no seeds: add some in fuzz/seeds"))?
            .map(|seed| Ok(seed?.path()))
            .collect::<Result<Vec<_>>>()?;
        let mut replay = Command::new(binaries.join(&target));
        process::output(replay.current_dir(corpora.path()).args(LIMITS).args(&seeds))?;
        println!("{target}: {} seeds replayed", seeds.len());
    }
    Ok(())
}

fn dir() -> PathBuf {
    xtask::root().join("fuzz")
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = process::cargo();
    cargo.args([subcommand, "--manifest-path", "fuzz/Cargo.toml"]);
    cargo
}

fn targets() -> Result<Vec<String>> {
    Ok(Package::all_in(&dir())?.into_iter().flat_map(|package| package.binaries).collect())
}

fn write_seeds(corpora: &Path) -> Result<()> {
    process::run(cargo("run").args(["--quiet", "--example", "seeds", "--"]).arg(corpora))
}

/// Returns the folder of the binaries.
fn build(targets: &[String], profile: &str, rustflags: &[&str]) -> Result<PathBuf> {
    let mut build = cargo("build");
    build.args(["--profile", profile]).args(targets.iter().flat_map(|target| ["--bin", target]));
    let profiles = process::set_rustflags(&mut build, rustflags)?;
    process::run(&mut build)?;
    Ok(profiles.join(if profile == "dev" { "debug" } else { profile }))
}

/// Returns whether the target came through without a finding.
fn campaign(target: &str, binaries: &Path, corpus: &Path, seconds: u32) -> Result<bool> {
    let artifacts = dir().join("artifacts").join(target);
    fs::create_dir_all(&artifacts)?;
    fs::create_dir_all(corpus)?;
    let log = artifacts.join("last-run.log");
    fs::write(&log, "")?;
    println!("{target}: fuzzing for {seconds} s, logging to {}", log.display());
    let mut fuzzer = Command::new(binaries.join(target));
    fuzzer.args(LIMITS).arg(format!("-max_total_time={seconds}"));
    fuzzer.arg(format!("-artifact_prefix={}/", artifacts.display())).arg(corpus);
    let status = process::Child::spawn(process::log_to(&mut fuzzer, &log)?)?.wait(Duration::MAX)?;
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    if status.success() {
        let summary = log.lines().rfind(|line| line.contains("DONE")).context("no summary")?;
        println!("{target}: no finding; {summary}");
    } else {
        println!("{target}: FAILED\n{}", process::tail(&log, 40));
        println!("reproduce with: {} FILE", binaries.join(target).display());
    }
    Ok(status.success())
}
