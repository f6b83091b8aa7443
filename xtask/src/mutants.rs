//! `cargo xtask mutants`: how many small changes to the three state machines no test notices.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{Arguments, cache, checkout, process};

const VERSION: &str = "27.1.0";
const SOURCES: [&str; 3] =
    ["kafka-group/src/member/**", "kafka-group/src/coordinator/**", "kafka-offsets/src/tracker/**"];
/// The greatest share of viable mutants that may survive, exclusive.
const LIMIT_PERCENT: usize = 10;

pub fn run(mut args: Arguments) -> Result<()> {
    let count: usize = args.opt_value_from_str("--count")?.unwrap_or(100);
    let seed: u64 = args.opt_value_from_str("--seed")?.unwrap_or(0);
    xtask::finish(args)?;
    let (tool, copy) = (tool()?, xtask::target_dir().join("mutants"));
    checkout::copy_to(&copy)?;
    let mutants = || {
        let mut mutants = Command::new(&tool);
        mutants.current_dir(&copy).args(["mutants", "--workspace", "--colors", "never"]);
        mutants.args(SOURCES.iter().flat_map(|glob| ["--file", glob]));
        mutants
    };
    let listed = process::output(mutants().arg("--list"))?;
    let mut names: Vec<String> = listed.lines().map(String::from).collect();
    let all = names.len();
    fastrand::Rng::with_seed(seed).shuffle(&mut names);
    names.truncate(count);

    // Each crate's own tests are quick to build, so only their survivors meet the simulator.
    let (chosen, mut unviable) = (names.len(), 0);
    for tests in [&["--all-features"][..], &["--test-package", "kafka-sim"]] {
        if names.is_empty() {
            break;
        }
        let mut round = mutants();
        round.args(["--in-place", "--no-shuffle", "--baseline=skip", "--timeout=240"]).args(tests);
        round.args(["--cargo-arg=--tests", "--caught"]).env("CARGO_INCREMENTAL", "1");
        round.args(names.iter().map(|name| format!("--re=^{}$", escape(name))));
        // 2 and 3 say that mutants survived or hung.
        let status = round.status()?;
        ensure!(matches!(status.code(), Some(0 | 2 | 3)), "cargo-mutants ended with {status}");
        unviable += outcome(&copy, "unviable", &names)?.len();
        names = outcome(&copy, "missed", &names)?;
        println!("{} mutants survive `cargo test {}`", names.len(), tests.join(" "));
    }
    names.iter().for_each(|name| println!("alive: {name}"));
    let viable = chosen - unviable;
    println!("{chosen} of {all} mutants by seed {seed}: {viable} viable, {} alive", names.len());
    ensure!(names.len() * 100 < viable * LIMIT_PERCENT, "{LIMIT_PERCENT}% or more are alive");
    Ok(())
}

fn tool() -> Result<PathBuf> {
    let root = cache::entry(&format!("cargo-mutants-{VERSION}"), |root| {
        let mut install = process::cargo();
        install.args(["install", "cargo-mutants", "--locked", "--debug", "--version", VERSION]);
        process::run(install.arg("--root").arg(root))
    })?;
    Ok(root.join("bin/cargo-mutants"))
}

/// Those of `names` that came to this end. The tool tries a few others whatever the filter.
fn outcome(copy: &Path, end: &str, names: &[String]) -> Result<Vec<String>> {
    let listed = fs::read_to_string(copy.join(format!("mutants.out/{end}.txt")))?;
    Ok(names.iter().filter(|name| listed.lines().any(|line| line == *name)).cloned().collect())
}

fn escape(name: &str) -> String {
    let special = |c: char| r"\.+*?()|[]{}^$".contains(c);
    name.chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
}
