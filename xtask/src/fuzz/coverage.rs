//! Which hand-written lines of the libraries the fuzz corpora reach.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::metadata::Package;
use xtask::process::{self, rustc};
use xtask::{LIBRARIES, TempDir, conda};

use super::lines::{GOAL_PERCENT, Lines};
use super::targets::{self, Build, Targets};

/// The features that compile C. Every other one must be on, or its lines would not be counted.
const COMPILE_C: [&str; 3] = ["oidc", "rustls", "zstd-c"];

pub fn report(targets: &Targets, corpora: &Path) -> Result<()> {
    let build = targets.build("dev", &["-Cinstrument-coverage", "--cfg=fuzzing"])?;
    let lines = measure(targets, &build, corpora)?;
    lines.print_table();
    let folder = targets::dir().join("coverage");
    fs::create_dir_all(&folder)?;
    let list = folder.join("unreached.txt");
    fs::write(&list, lines.unreached(xtask::root())?)?;
    println!("\nThe unreached lines are listed in {}", list.display());

    let off = features_off(&build)?.join(", ");
    ensure!(off.is_empty(), "the lines of {off} are not counted: turn them on in fuzz/Cargo.toml");
    let under = lines.under_goal().join(", ");
    ensure!(!targets.are_all || under.is_empty(), "under {GOAL_PERCENT}%: {under}");
    Ok(())
}

fn measure(targets: &Targets, build: &Build, corpora: &Path) -> Result<Lines> {
    let llvm = llvm_tools()?;
    let scratch = TempDir::new("coverage")?;
    targets.run_each(|target| {
        let (mut run, start) = (Command::new(build.binaries.join(target)), Instant::now());
        run.current_dir(scratch.path()).env("LLVM_PROFILE_FILE", scratch.path().join(target));
        process::output(run.arg("-runs=0").arg(corpora.join(target)))?;
        eprintln!("{target}: ran its corpus in {:.1?}", start.elapsed());
        Ok(())
    })?;
    let tool = |name| {
        let mut command = Command::new(llvm.join(name));
        command.current_dir(scratch.path());
        command
    };
    let merge = ["merge", "--sparse", "-o", "all.profdata"];
    process::output(tool("llvm-profdata").args(merge).args(&targets.names))?;

    let mut export = tool("llvm-cov");
    export.args(["export", "--format=lcov", "--skip-functions", "--instr-profile=all.profdata"]);
    for target in &targets.names {
        export.arg("--object").arg(build.binaries.join(target));
    }
    // The linker leaves out the object files that no target calls. Their lines must count too, so
    // they are taken from each library's archive.
    for name in LIBRARIES {
        let files = artifact(build, name)?["filenames"].as_array().into_iter().flatten();
        let archive = files.filter_map(Value::as_str).find(|file| file.ends_with(".rlib"));
        let archive = archive.with_context(|| format!("{name} has no archive"))?;
        process::output(tool("llvm-ar").args(["x", archive]))?;
        let members = process::output(tool("llvm-ar").args(["t", archive]))?;
        let objects = members.lines().filter(|member| member.ends_with(".o"));
        export.args(objects.flat_map(|object| ["--object", object]));
    }
    let mut lines = Lines::from_lcov(&process::output(&mut export)?, xtask::root())?;
    lines.drop_generated(xtask::root());
    Ok(lines)
}

/// The libraries' features that compile no C and yet were off in `build`.
fn features_off(build: &Build) -> Result<Vec<String>> {
    let mut off = Vec::new();
    for Package { name, features, .. } in Package::all_in(xtask::root())? {
        if LIBRARIES.contains(&&*name) {
            let on = artifact(build, &name)?["features"].as_array().context("no features")?;
            let wanted = features.into_keys().filter(|feature| !COMPILE_C.contains(&&**feature));
            let missing = wanted.filter(|feature| on.iter().all(|other| other != feature));
            off.extend(missing.map(|feature| format!("{name}/{feature}")));
        }
    }
    Ok(off)
}

/// What cargo said about building a library.
fn artifact<'a>(build: &'a Build, library: &str) -> Result<&'a Value> {
    let name = library.replace('-', "_");
    let mut built = build.messages.iter().filter(|json| json["reason"] == "compiler-artifact");
    built
        .find(|json| json["target"]["name"] == *name)
        .with_context(|| format!("{library} was not built"))
}

/// The folder of LLVM's tools, which must be of the same release as rustc's LLVM.
fn llvm_tools() -> Result<PathBuf> {
    let installed = Path::new(&rustc(&["--print", "target-libdir"])?).with_file_name("bin");
    if installed.join("llvm-cov").exists() {
        return Ok(installed);
    }
    let about = rustc(&["--version", "--verbose"])?;
    let (_, version) = about.split_once("LLVM version: ").context("rustc has no LLVM")?;
    let prefix = conda::install("llvm-tools", version)?;
    Ok(prefix.context("llvm-cov is missing: run `rustup component add llvm-tools`")?.join("bin"))
}
