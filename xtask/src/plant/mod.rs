//! `cargo xtask plant`: the simulator's checks can fail.
//!
//! The known faults are put into a copy of the checkout, each behind a switch, so that one build
//! serves nearly all. The simulator runs once for each with that switch on, and must catch it.

mod broker;
mod cluster;
mod faults;
mod producer;
mod records;
mod rules;
mod share;
mod transactions;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use xtask::{Arguments, checkout, process};

use self::faults::Fault;

/// How many seeds a fault may survive.
const SEEDS: &str = "3000";
const SWITCH: &str = "PLANTED";

/// Goes at the end of each crate that has a fault. The variable holds the name of the one that is
/// on.
const SWITCH_CODE: &str = r#"
extern crate std as host_std;
fn is_planted(name: &str) -> bool {
    static CHOSEN: host_std::sync::OnceLock<host_std::string::String> = host_std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| host_std::env::var("PLANTED").unwrap_or_default()) == name
}
"#;

pub fn run(args: Arguments) -> Result<()> {
    let filter = xtask::finish_with_name(args)?.unwrap_or_default();
    let chosen: Vec<_> = faults::all().filter(|fault| fault.name.contains(&filter)).collect();
    ensure!(!chosen.is_empty(), "no fault's name holds {filter:?}");
    let (switched, constant): (Vec<&Fault>, Vec<_>) = chosen.iter().partition(|it| it.has_switch());
    let copy = xtask::target_dir().join("plant");
    checkout::copy_to(&copy)?;
    add_switches(&copy)?;
    build(&copy)?;
    let clean = simulate(&copy, "", &["--seeds", "50"])?;
    ensure!(clean.is_none(), "the simulator fails with no fault planted: {clean:?}");

    let mut missed = try_in_parallel(&copy, &switched)?;
    for fault in constant {
        let path = copy.join(fault.file);
        let source = fs::read_to_string(&path)?;
        fs::write(&path, fault.plant_in(&source)?)?;
        let is_caught = build(&copy).and_then(|()| try_fault(&copy, fault));
        fs::write(&path, source)?;
        missed.extend((!is_caught?).then_some(fault.name));
    }
    ensure!(missed.is_empty(), "{SEEDS} seeds did not catch: {}", missed.join("; "));
    println!("all {} faults were caught", chosen.len());
    Ok(())
}

fn add_switches(copy: &Path) -> Result<()> {
    let mut crates = BTreeSet::new();
    for fault in faults::all().filter(|fault| fault.has_switch()) {
        let path = copy.join(fault.file);
        fs::write(&path, fault.plant_in(&fs::read_to_string(&path)?)?)?;
        crates.extend(fault.file.split("/src/").next());
    }
    for name in crates {
        let path = copy.join(name).join("src/lib.rs");
        fs::write(&path, fs::read_to_string(&path)? + SWITCH_CODE)?;
    }
    Ok(())
}

/// A little optimization makes seeds several times as fast, and more would cost more than it saves.
fn build(copy: &Path) -> Result<()> {
    let mut build = process::cargo();
    build.current_dir(copy).args(["build", "--package", "kafka-sim", "--bin", "sim"]);
    build.args([
        "--no-default-features",
        "--features=sim-command",
        "--config",
        "profile.dev.opt-level=1",
    ]);
    build.args(["--config", "profile.dev.debug=false"]).env("CARGO_INCREMENTAL", "1");
    process::output(&mut build).map(drop)
}

/// Gives the names of those that were missed.
fn try_in_parallel(copy: &Path, faults: &[&Fault]) -> Result<Vec<&'static str>> {
    let queue = Mutex::new(faults.iter());
    let next = || queue.lock().expect("nothing panics while it is held").next();
    let work = || -> Result<Vec<_>> {
        let mut missed = Vec::new();
        while let Some(fault) = next() {
            missed.extend((!try_fault(copy, fault)?).then_some(fault.name));
        }
        Ok(missed)
    };
    thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        let missed = workers.into_iter().map(|worker| worker.join().expect("it does not panic"));
        Ok(missed.collect::<Result<Vec<_>>>()?.concat())
    })
}

/// Says whether it was caught.
fn try_fault(copy: &Path, fault: &Fault) -> Result<bool> {
    let part = fault.part();
    let Some(violation) = simulate(copy, fault.name, &["--seeds", SEEDS, part])? else {
        println!("MISSED  {}", fault.name);
        return Ok(false);
    };
    // The scripts and the first seeds are known to pass, and a later seed might not.
    if let Some(seed) = violation.seed.as_deref().filter(|_| fault.has_switch()) {
        let clean = simulate(copy, "", &["--from", seed, "--seeds", "1", part])?;
        ensure!(clean.is_none(), "seed {seed} fails with no fault planted");
    }
    println!("caught  {}\n          {}", fault.name, violation.text);
    Ok(true)
}

#[derive(Debug)]
struct Violation {
    /// None in a script.
    seed: Option<String>,
    text: String,
}

/// The first violation, if there is one.
fn simulate(copy: &Path, switched_on: &str, args: &[&str]) -> Result<Option<Violation>> {
    let mut sim = Command::new(copy.join("target/debug/sim"));
    let output = sim.args(args).env(SWITCH, switched_on).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let after = |start| printed.split_once(start).and_then(|(_, rest)| rest.lines().next());
    let found = after("VIOLATION: ");
    ensure!(
        found.is_some() != output.status.success(),
        "the simulator ended with {}",
        output.status
    );
    let seed = after("--from ").and_then(|rest| rest.split(' ').next()).map(String::from);
    let place = seed.as_ref().map_or("a script".into(), |seed| format!("seed {seed}"));
    Ok(found.map(|words| Violation { seed, text: format!("{place}: {words}") }))
}

impl Fault {
    fn has_switch(&self) -> bool {
        self.wrong.contains(SWITCH)
    }

    /// The part of the simulator that is to catch it.
    fn part(&self) -> &'static str {
        match self.name.split_once(": ") {
            Some(("transactions", _)) => "--transactions",
            Some(("pipeline", _)) => "--pipeline",
            Some(("share", _)) => "--share",
            _ if self.file.starts_with("fuzz/sim") => "--broker",
            _ if self.file.starts_with("kafka-producer") => "--producer",
            _ => "--group",
        }
    }

    fn plant_in(&self, source: &str) -> Result<String> {
        let wrong = self.wrong.replace(SWITCH, &format!("crate::is_planted({:?})", self.name));
        checkout::replace_once(source, self.right, &wrong)
            .with_context(|| format!("{:?} has no place in {}", self.name, self.file))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_fault_still_has_its_place_in_the_code_beside_the_others() {
        let mut sources = BTreeMap::new();
        for fault in faults::all() {
            let read = || fs::read_to_string(xtask::root().join(fault.file)).unwrap();
            let source = sources.entry(fault.file).or_insert_with(read);
            let planted = fault.plant_in(source).unwrap();
            assert_ne!(planted, *source);
            *source = planted;
        }
    }

    #[test]
    fn no_name_switches_two_faults_on() {
        let names = BTreeSet::from_iter(faults::all().map(|fault| fault.name));
        assert_eq!(names.len(), faults::all().count());
    }
}
