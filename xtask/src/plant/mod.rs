//! `cargo xtask plant`: the simulator's checks can fail.
//!
//! Each known fault is put into a copy of the checkout, where the simulator must catch it.

mod faults;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::{Arguments, checkout, process};

use self::faults::{FAULTS, Fault};

/// How many seeds a fault may survive.
const SEEDS: &str = "3000";

pub fn run(args: Arguments) -> Result<()> {
    let filter = xtask::finish_with_name(args)?.unwrap_or_default();
    let chosen: Vec<_> = FAULTS.iter().filter(|fault| fault.name.contains(&filter)).collect();
    ensure!(!chosen.is_empty(), "no fault's name holds {filter:?}");
    let copy = xtask::target_dir().join("plant");
    checkout::copy_to(&copy)?;
    let clean = simulate(&copy, "100")?;
    ensure!(clean.is_none(), "the simulator fails with no fault planted: {clean:?}");

    let mut missed = Vec::new();
    for fault in &chosen {
        let path = copy.join(fault.file);
        let source = fs::read_to_string(&path)?;
        fs::write(&path, fault.plant_in(&source)?)?;
        let outcome = simulate(&copy, SEEDS);
        fs::write(&path, source)?;
        match outcome? {
            Some(violation) => println!("caught  {}\n          {violation}", fault.name),
            None => {
                println!("MISSED  {}", fault.name);
                missed.push(fault.name);
            }
        }
    }
    ensure!(missed.is_empty(), "{SEEDS} seeds did not catch: {}", missed.join("; "));
    println!("all {} faults were caught", chosen.len());
    Ok(())
}

/// The first violation and its seed, if there is one.
fn simulate(copy: &Path, seeds: &str) -> Result<Option<String>> {
    let mut build = process::cargo();
    build.current_dir(copy).args(["build", "--package", "kafka-sim", "--bin", "sim"]);
    process::output(build.arg("--no-default-features").env("CARGO_INCREMENTAL", "1"))?;
    let output = Command::new(copy.join("target/debug/sim")).args(["--seeds", seeds]).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let after = |start| printed.split_once(start).and_then(|(_, rest)| rest.lines().next());
    let found = after("VIOLATION: ").zip(after("--from ").and_then(|rest| rest.split(' ').next()));
    ensure!(
        found.is_some() != output.status.success(),
        "the simulator ended with {}",
        output.status
    );
    Ok(found.map(|(violation, seed)| format!("seed {seed}: {violation}")))
}

impl Fault {
    fn plant_in(&self, source: &str) -> Result<String> {
        checkout::replace_once(source, self.right, self.wrong)
            .with_context(|| format!("{:?} has no place in {}", self.name, self.file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_still_has_its_place_in_the_code() {
        for fault in FAULTS {
            let source = fs::read_to_string(xtask::root().join(fault.file)).unwrap();
            assert_ne!(fault.plant_in(&source).unwrap(), source);
        }
    }
}
