//! `cargo xtask mutants`: how many small changes to the three state machines no test notices.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::{Arguments, checkout, process, tools};

const VERSION: &str = "27.1.0";
const SOURCES: [&str; 3] =
    ["kafka-group/src/member/**", "kafka-group/src/coordinator/**", "kafka-offsets/src/tracker/**"];
/// The packages whose tests run on the simulated cluster.
const SIMULATED_TESTS: &[&str] = &[
    "--test-package=kafka-sim",
    "--test-package=kafka-cluster-tests",
    "--test-package=kafka-consumer-tests",
];
/// The greatest share of viable mutants that may survive, exclusive.
const LIMIT_PERCENT: usize = 10;

pub fn run(mut args: Arguments) -> Result<()> {
    let count: usize = args.opt_value_from_str("--count")?.unwrap_or(100);
    let seed: u64 = args.opt_value_from_str("--seed")?.unwrap_or(0);
    xtask::finish(args)?;
    let (tool, copy) =
        (tools::install("cargo-mutants", VERSION)?, xtask::target_dir().join("mutants"));
    checkout::copy_to(&copy)?;
    let mutants = || {
        let mut mutants = Command::new(&tool);
        mutants.current_dir(&copy).args(["mutants", "--workspace", "--colors", "never"]);
        mutants.args(SOURCES.iter().flat_map(|glob| ["--file", glob]));
        mutants
    };
    let listed = process::output(mutants().arg("--list"))?;
    let mut chosen: Vec<_> = listed.lines().enumerate().collect();
    let all = chosen.len();
    fastrand::Rng::with_seed(seed).shuffle(&mut chosen);
    chosen.truncate(count);
    chosen.sort_unstable();

    let (mut viable, mut alive) = (0, 0);
    for (index, name) in &chosen {
        // Each crate's own tests are quick to build, so only their survivors meet the simulator.
        let mut outcome = "missed";
        for tests in [&["--all-features"][..], SIMULATED_TESTS] {
            if outcome == "missed" {
                // A filter by name lets other mutants through, and a shard of one does not.
                outcome = try_one(
                    mutants().arg(format!("--shard={index}/{all}")).args(tests),
                    &copy,
                    name,
                )?;
            }
        }
        println!("{outcome:<9}{name}");
        viable += usize::from(outcome != "unviable");
        alive += usize::from(outcome == "missed");
    }
    println!("{} of {all} mutants by seed {seed}: {viable} viable, {alive} alive", chosen.len());
    ensure!(alive * 100 < viable * LIMIT_PERCENT, "{LIMIT_PERCENT}% or more are alive");
    Ok(())
}

fn try_one(mutants: &mut Command, copy: &Path, name: &str) -> Result<&'static str> {
    mutants.args(["--in-place", "--no-shuffle", "--sharding=round-robin", "--baseline=skip"]);
    let output = mutants
        .args(["--timeout=180", "--cargo-arg=--tests"])
        .env("CARGO_INCREMENTAL", "1")
        .output()?;
    let is_its_outcome = |outcome: &&str| {
        let listed = fs::read_to_string(copy.join(format!("mutants.out/{outcome}.txt")));
        listed.is_ok_and(|listed| listed.trim() == name)
    };
    let outcome = ["caught", "timeout", "unviable", "missed"].into_iter().find(is_its_outcome);
    outcome.with_context(|| {
        format!("{name} was not tried: {}", String::from_utf8_lossy(&output.stderr))
    })
}
