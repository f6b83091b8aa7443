//! `cargo xtask codegen`: turns the schemas in Apache Kafka's jars into `kafka-wire/src/messages`.

mod emit;
mod family;
mod field_docs;
mod growth;
mod merge;
mod release;
mod roles;
mod schema;
#[cfg(test)]
mod tests;
mod version_set;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xtask::Arguments;

use field_docs::FieldDocs;
use merge::Protocol;

/// Oldest first. Append to this and never remove: the old ones supply dropped versions.
const RELEASES: &[&str] = &["3.9.2", "4.4.0"];

const OUTPUT: &str = "kafka-wire/src/messages";

/// Generated text by its path under [`OUTPUT`].
type Files = BTreeMap<PathBuf, String>;

pub fn run(mut args: Arguments) -> Result<()> {
    if args.contains("--growth") {
        return xtask::finish(args).and_then(|()| growth::check());
    }
    let check = args.contains("--check");
    xtask::finish(args)?;
    let protocol = load(RELEASES)?;
    FieldDocs::load().check(&protocol)?;
    let files = emit::files(&protocol)?;
    let output = xtask::root().join(OUTPUT);
    if check {
        let stale = differences(&files, &output)?;
        ensure!(stale.is_empty(), "run `cargo xtask codegen`; stale under {OUTPUT}: {stale:?}");
    } else {
        write(&files, &output)?;
    }
    println!(
        "{} APIs, {} request versions, {} record types, {} error codes: {} lines {}",
        protocol.requests.len(),
        protocol.requests.values().map(|request| request.versions.len()).sum::<u32>(),
        protocol.record_keys.len(),
        protocol.errors.len(),
        files.values().map(|text| text.lines().count()).sum::<usize>(),
        if check { "are up to date" } else { "written" },
    );
    Ok(())
}

fn load(releases: &[&str]) -> Result<Protocol> {
    let mut protocol = Protocol::default();
    for version in releases {
        let added = release::load(version).and_then(|mut release| {
            // An older release's unstable version may mean something else by now.
            if RELEASES.last() != Some(version) {
                release.keep_stable()?;
            }
            protocol.add(release)
        });
        added.with_context(|| format!("in Kafka {version}"))?;
    }
    Ok(protocol)
}

/// The files that are missing from `dir`, differ there, or do not belong there.
fn differences(files: &Files, dir: &Path) -> Result<Vec<PathBuf>> {
    let mut stale: Vec<_> = files
        .iter()
        .filter(|(path, text)| fs::read_to_string(dir.join(path)).ok().as_ref() != Some(text))
        .map(|(path, _)| path.clone())
        .collect();
    let mut folders = Vec::from_iter(dir.exists().then(|| dir.to_owned()));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let relative = path.strip_prefix(dir)?.to_owned();
            if path.is_dir() {
                folders.push(path);
            } else if !files.contains_key(&relative) {
                stale.push(relative);
            }
        }
    }
    Ok(stale)
}

fn write(files: &Files, dir: &Path) -> Result<()> {
    for relative in differences(files, dir)? {
        let path = dir.join(&relative);
        match files.get(&relative) {
            Some(text) => {
                fs::create_dir_all(path.parent().unwrap_or(dir))?;
                fs::write(path, text)?;
            }
            None => fs::remove_file(path)?,
        }
    }
    Ok(())
}
