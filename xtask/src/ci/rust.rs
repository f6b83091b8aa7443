//! The checks of the Rust code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use xtask::metadata::Package;
use xtask::process::{self, cargo};
use xtask::{LIBRARIES, conda, firmware, tools};

/// The manifest of each workspace.
fn workspaces() -> Result<Vec<PathBuf>> {
    let mut manifests = super::sources("Cargo.toml")?;
    manifests.retain(|path| {
        fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line == "[workspace]"))
    });
    Ok(manifests)
}

pub fn format() -> Result<()> {
    workspaces()?.iter().try_for_each(|manifest| {
        process::run(cargo().args(["fmt", "--all", "--check", "--manifest-path"]).arg(manifest))
    })
}

pub fn clippy() -> Result<()> {
    let deny = ["--", "-D", "warnings"];
    for manifest in workspaces()?.iter().filter(|path| !path.starts_with(firmware::dir())) {
        let mut clippy = cargo();
        clippy.args(["clippy", "--quiet", "--workspace", "--all-targets", "--all-features"]);
        process::run(clippy.arg("--manifest-path").arg(manifest).args(deny))?;
    }
    process::run(firmware::log_decoder_cargo("clippy").args(deny))?;
    let boards = [firmware::CORTEX_M4, firmware::EMBASSY, firmware::SENSOR, firmware::WASM];
    boards
        .into_iter()
        .try_for_each(|board| process::run(firmware::cargo("clippy", board)?.args(deny)))
}

pub fn docs() -> Result<()> {
    let mut doc = cargo();
    doc.args(["doc", "--quiet", "--workspace", "--no-deps", "--all-features"]);
    process::run(doc.env("RUSTDOCFLAGS", "-D warnings"))
}

pub fn test_all_features() -> Result<()> {
    let mut test = cargo();
    test.args(["test", "--quiet", "--all-features"]);
    process::run(test.args(LIBRARIES.iter().flat_map(|name| ["--package", name])))
}

/// The tests of the two libraries in which `--cfg kafka_terse` picks other code.
pub fn test_terse() -> Result<()> {
    let mut test = cargo();
    test.args([
        "test",
        "--quiet",
        "--tests",
        "--package",
        "kafka-wire",
        "--package",
        "kafka-group",
    ]);
    test.args([
        "--features",
        "kafka-group/wire,kafka-wire/zstd",
        "--config",
        "profile.dev.debug=false",
    ]);
    process::set_rustflags(&mut test, &[xtask::TERSE])?;
    process::run(&mut test)
}

/// Each library compiles, with no warning, with no feature and with each one alone.
pub fn each_feature() -> Result<()> {
    let mut packages = Package::all_in(xtask::root())?;
    packages.retain(|package| LIBRARIES.contains(&&*package.name));
    let mut failed = Vec::new();
    for Package { name, features, .. } in &packages {
        for feature in [""].into_iter().chain(features.keys().map(String::as_str)) {
            println!("{name} [{feature}]");
            let mut check = cargo();
            check.args(["check", "--quiet", "--package", name, "--no-default-features"]);
            // Denying warnings through RUSTFLAGS would build every dependency a second time.
            check.args(["--features", feature, "--message-format", "json"]);
            let output = check.env("CARGO_INCREMENTAL", "0").output()?;
            let complaints = diagnostics(&String::from_utf8_lossy(&output.stdout));
            if !output.status.success() || !complaints.is_empty() {
                eprint!("{complaints}{}", String::from_utf8_lossy(&output.stderr));
                failed.push(format!("{name} [{feature}]"));
            }
        }
    }
    ensure!(failed.is_empty(), "errors or warnings in {}", failed.join(", "));
    Ok(())
}

fn diagnostics(cargo_messages: &str) -> String {
    let messages =
        cargo_messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.filter_map(|json| Some(json["message"]["rendered"].as_str()?.to_owned())).collect()
}

/// The first three libraries do not depend on each other, the cluster needs only the codec, the
/// producer only those two, and the tests compile no C.
pub fn dependencies() -> Result<()> {
    let [wire, group, offsets, cluster, _consumer, producer] = LIBRARIES;
    for expected in
        [&[wire][..], &[group], &[offsets], &[cluster, wire], &[producer, cluster, wire]]
    {
        let (name, others) = (expected[0], &expected[1..]);
        let mut ours = tree(&["--package", name, "--edges", "no-dev"])?;
        ours.retain(|other| LIBRARIES.contains(&&**other));
        ours.dedup();
        ensure!(ours == expected, "with its default features {name} brings in {ours:?}");
        println!("of the others, {name} depends on {others:?}");
    }
    let compilers = ["cc", "cmake"].map(String::from);
    let tool = tree(&["--workspace"])?.into_iter().find(|name| compilers.contains(name));
    ensure!(tool.is_none(), "`cargo test --workspace` would compile C, through {tool:?}");
    println!("the workspace compiles no C by default");
    Ok(())
}

/// The licences and sources of all that the root workspace depends on, by `deny.toml`.
pub fn deny() -> Result<()> {
    let (name, version) = ("cargo-deny", "0.19.0");
    // A package saves the minutes that it takes to build.
    let program = match conda::install(name, version)? {
        Some(prefix) => prefix.join("bin").join(name),
        None => tools::install(name, version)?,
    };
    let checks = ["check", "licenses", "bans", "sources"];
    process::run(Command::new(program).current_dir(xtask::root()).args(checks))
}

fn tree(selection: &[&str]) -> Result<Vec<String>> {
    let tree = process::output(cargo().args(["tree", "--prefix", "none"]).args(selection))?;
    Ok(tree.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
}
