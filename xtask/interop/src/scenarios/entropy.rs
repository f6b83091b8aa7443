//! Examples get copied, so none may give a machine randomness that can be predicted.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use interop::Scenario;
use xtask::process;

/// The calls that take SCRAM's entropy, or the seed of member ids.
const CALLS: [&str; 5] =
    ["client.open(", "handle_connected(", "Consumer::", "Member::", "Coordinator::new("];
const PREDICTABLE: [&str; 3] = ["fastrand", "SystemTime", "[0; 16]"];

pub fn scenarios() -> Vec<Scenario> {
    vec![Scenario::new("examples/entropy", |_| run())]
}

fn run() -> Result<()> {
    let mut git = Command::new("git");
    git.current_dir(xtask::root()).args(["ls-files", "kafka-*.rs", "docs/*.md", "README.md"]);
    let (mut calls, mut faults) = (0, Vec::new());
    for path in process::output(&mut git)?.lines() {
        let is_all_sample = path.contains("/examples/") || path.ends_with(".md");
        for line in fs::read_to_string(xtask::root().join(path))?.lines().map(str::trim) {
            let is_sample = is_all_sample || line.starts_with("//!") || line.starts_with("///");
            if is_sample && CALLS.iter().any(|call| line.contains(call)) {
                calls += 1;
                if PREDICTABLE.iter().any(|source| line.contains(source)) {
                    faults.push(format!("{path}: {line}"));
                }
            }
        }
    }
    ensure!(calls > 0, "no example makes any of the calls {CALLS:?}");
    ensure!(faults.is_empty(), "use getrandom in these:\n{}", faults.join("\n"));
    println!("{calls} lines of examples and samples were checked");
    Ok(())
}
