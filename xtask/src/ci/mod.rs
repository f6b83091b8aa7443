//! `cargo xtask ci`: every check but `cargo test --workspace`.

mod circles;
mod fuzzing_page;
mod peers;
mod released;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::{Arguments, process};

type Step = (&'static str, fn() -> Result<()>);

const STEPS: &[Step] = &[
    ("format", rust::format),
    ("dependencies", rust::dependencies),
    ("circles", circles::check),
    ("deny", rust::deny),
    ("clippy", rust::clippy),
    ("docs", rust::docs),
    ("features", rust::each_feature),
    ("tests", rust::test_all_features),
    ("terse", rust::test_terse),
    ("released", released::check),
    ("no-std", || chore(&["no-std"])),
    ("codegen", || chore(&["codegen", "--check"])),
    ("growth", || chore(&["codegen", "--growth"])),
    ("fuzz", || chore(&["fuzz", "--replay"])),
    ("fuzzing-page", fuzzing_page::check),
    ("demo", || chore(&["demo"])),
    ("go", peers::go),
    ("python", peers::python),
    ("java", peers::java),
    ("javascript", peers::javascript),
    ("interop", || chore(&["interop", "--short"])),
];

pub fn run(args: Arguments) -> Result<()> {
    let only = xtask::finish_with_name(args)?;
    let chosen = |(name, _): &&Step| only.as_ref().is_none_or(|only| only == name);
    let names: Vec<_> = STEPS.iter().map(|(name, _)| *name).collect();
    ensure!(STEPS.iter().any(|step| chosen(&step)), "the steps are {}", names.join(", "));

    let (mut summary, mut failed) = (String::new(), Vec::new());
    for (name, step) in STEPS.iter().filter(chosen) {
        println!("=== {name}");
        let start = Instant::now();
        let result = step();
        if let Err(error) = &result {
            eprintln!("error: {error:#}");
            failed.push(*name);
        }
        let verdict = if result.is_ok() { "ok" } else { "FAILED" };
        summary += &format!("{name:<14}{verdict:<7}{:>7.1} s\n", start.elapsed().as_secs_f64());
    }
    print!("\n{summary}");
    ensure!(failed.is_empty(), "failed: {}; run one with `cargo xtask ci STEP`", failed.join(", "));
    Ok(())
}

fn chore(args: &[&str]) -> Result<()> {
    process::run(process::cargo().arg("xtask").args(args))
}

/// The checkout's source files whose names end in `suffix`, so that a new one is checked unasked.
fn sources(suffix: &str) -> Result<Vec<PathBuf>> {
    fn walk(dir: &Path, suffix: &str, found: &mut Vec<PathBuf>) -> Result<()> {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || ["target", "corpus", "node_modules"].contains(&&*name) {
                continue;
            } else if entry.file_type()?.is_dir() {
                walk(&entry.path(), suffix, found)?;
            } else if name.ends_with(suffix) {
                found.push(entry.path());
            }
        }
        Ok(())
    }
    let mut found = Vec::new();
    walk(xtask::root(), suffix, &mut found)?;
    ensure!(!found.is_empty(), "no file's name ends in {suffix}");
    found.sort();
    Ok(found)
}
