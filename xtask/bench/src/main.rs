//! Measures our crates beside their peers: `cargo xtask bench [FILTER]`.

mod allocations;
mod cases;
mod chart;
mod contender;
mod dialogue;
mod peers;
mod race;
mod report;
mod socket;

use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cases::CASES;

fn main() -> Result<()> {
    let filter = env::args().nth(1).unwrap_or_default();
    let chosen: Vec<_> = CASES.iter().filter(|case| case.name.contains(&filter)).collect();
    let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
    ensure!(!chosen.is_empty(), "no case matches {filter:?}; there are {}", names.join(", "));

    let mut results = Vec::new();
    report::print_heading();
    for case in chosen {
        let result = race::run(case).with_context(|| format!("in case {}", case.name))?;
        report::print(&result);
        results.push(result);
    }
    let path = xtask::target_dir().join("bench.json");
    fs::write(&path, report::json(&results)).with_context(|| path.display().to_string())?;
    fs::write(path.with_extension("svg"), chart::svg(&results))?;
    println!("wrote {}, and a chart beside it", path.display());
    results.iter().try_for_each(race::Outcome::check_allocations)
}
