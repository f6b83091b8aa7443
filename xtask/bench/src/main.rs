//! Measures our crates beside their peers: `cargo xtask bench [FILTER]...`.

mod allocations;
mod cases;
mod chart;
mod contender;
mod dialogue;
mod peers;
mod race;
mod report;
mod rounds;
mod socket;

use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cases::CASES;

fn main() -> Result<()> {
    let filters: Vec<_> = env::args().skip(1).collect();
    let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
    for filter in &filters {
        let is_known = names.iter().any(|name| name.contains(filter));
        ensure!(is_known, "no case matches {filter:?}; there are {}", names.join(", "));
    }
    let matches = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let chosen = CASES.iter().filter(|case| matches(case.name));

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
