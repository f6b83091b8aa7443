//! `cargo xtask fuzz`: libFuzzer on stable Rust.
//!
//! The coverage flags go to cargo directly, which spares everyone a build of cargo-fuzz.

mod coverage;
mod lines;
mod targets;

use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use targets::{LIMITS, Targets, dir, write_seeds};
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

/// libFuzzer's flags for one target. A conversation has so many features that weighing them takes
/// longer than running it. For the coordinator, 640 bytes are enough for several rebalances.
const OWN_FLAGS: [(&str, &[&str]); 7] = [
    ("consumer", &["-entropic=0"]),
    ("drivers", &["-entropic=0"]),
    ("embedded", &["-entropic=0"]),
    ("group_coordinator", &["-entropic=0", "-max_len=640"]),
    ("share", &["-entropic=0"]),
    ("simulator", &["-entropic=0"]),
    ("transaction_coordinator", &["-entropic=0", "-max_len=640"]),
];

pub fn run(mut args: Arguments) -> Result<()> {
    let cfg: &[&str] = if args.contains("--terse") { &[xtask::TERSE] } else { &[] };
    let modes = ["--replay", "--coverage", "--fresh"].map(|flag| args.contains(flag));
    let seconds: Option<u32> = args.opt_value_from_str("--seconds")?;
    // To libFuzzer, 0 seconds means for ever.
    ensure!(seconds != Some(0), "--seconds must be at least 1");
    let jobs: Option<NonZero<usize>> = args.opt_value_from_str("--jobs")?;
    let jobs = jobs.map_or_else(thread::available_parallelism, Ok)?.get();
    let names = args.finish().into_iter().map(|name| name.to_string_lossy().into_owned());
    let targets = Targets::choose(names.collect(), jobs, cfg)?;
    let corpora = dir().join("corpus");
    match (modes, seconds) {
        ([false, false, false], _) => campaigns(&targets, &corpora, seconds),
        ([true, false, false], None) => replay_seeds(&targets),
        ([false, true, false], None) => {
            write_seeds(&corpora)?;
            coverage::report(&targets, &corpora)
        }
        ([false, false, true], _) => {
            let corpora = TempDir::new("corpus")?;
            campaigns(&targets, corpora.path(), seconds)?;
            coverage::report(&targets, corpora.path())
        }
        _ => bail!(
            "--replay, --coverage and --fresh exclude each other, and only the last takes --seconds"
        ),
    }
}

/// Runs each target once on each of its seeds, in an ordinary debug build.
fn replay_seeds(targets: &Targets) -> Result<()> {
    let corpora = TempDir::new("seeds")?;
    write_seeds(corpora.path())?;
    let binaries = targets.build("dev", &[])?.binaries;
    targets.run_each(|target| {
        let seeds = fs::read_dir(corpora.path().join(target))
            .context("it has no seeds: add some in fuzz/seeds")?
            .map(|seed| Ok(seed?.file_name()))
            .collect::<Result<Vec<_>>>()?;
        let (mut replay, start) = (Command::new(binaries.join(target)), Instant::now());
        replay.current_dir(corpora.path().join(target)).args(LIMITS).args(&seeds);
        process::output(&mut replay)?;
        println!("{target}: {} seeds replayed in {:.1?}", seeds.len(), start.elapsed());
        Ok(())
    })
}

fn campaigns(targets: &Targets, corpora: &Path, seconds: Option<u32>) -> Result<()> {
    write_seeds(corpora)?;
    let binaries = targets.build("release", INSTRUMENTATION)?.binaries;
    let seconds = seconds.unwrap_or(60);
    targets.run_each(|target| campaign(target, &binaries, &corpora.join(target), seconds))
}

/// Fuzzes one target. A finding is an error.
fn campaign(target: &str, binaries: &Path, corpus: &Path, seconds: u32) -> Result<()> {
    let artifacts = dir().join("artifacts").join(target);
    fs::create_dir_all(&artifacts)?;
    fs::create_dir_all(corpus)?;
    let log = artifacts.join("last-run.log");
    fs::write(&log, "")?;
    println!("{target}: fuzzing for {seconds} s, logging to {}", log.display());
    let mut fuzzer = Command::new(binaries.join(target));
    fuzzer.args(LIMITS).arg(format!("-max_total_time={seconds}"));
    fuzzer.args(OWN_FLAGS.iter().filter(|it| it.0 == target).flat_map(|it| it.1));
    fuzzer.arg(format!("-artifact_prefix={}/", artifacts.display())).arg(corpus);
    let status = process::Child::spawn(process::log_to(&mut fuzzer, &log)?)?.wait(Duration::MAX)?;
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    ensure!(
        status.success(),
        "a finding\n{}reproduce with: {} FILE",
        process::tail(&log, 40),
        binaries.join(target).display()
    );
    let (inputs, seconds) = inputs_and_seconds(&log).context("libFuzzer gave no summary")?;
    let rate = inputs / seconds.max(1);
    println!("{target}: no finding; {inputs} inputs in {seconds} s, {rate} inputs a second");
    Ok(())
}

/// Reads libFuzzer's last line, such as "Done 9000 runs in 61 second(s)".
fn inputs_and_seconds(log: &str) -> Option<(u64, u64)> {
    let summary = log.lines().rev().find_map(|line| line.strip_prefix("Done "))?;
    let (inputs, seconds) = summary.strip_suffix(" second(s)")?.split_once(" runs in ")?;
    Some((inputs.parse().ok()?, seconds.parse().ok()?))
}
