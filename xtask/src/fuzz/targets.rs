//! The fuzz workspace: listing its targets, building them and writing their seeds.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};
use serde_json::Value;
use xtask::metadata::Package;
use xtask::process;

/// An input that takes more memory or time than this is a finding.
pub const LIMITS: [&str; 3] = ["-rss_limit_mb=256", "-malloc_limit_mb=256", "-timeout=25"];

/// The targets that a command works on.
pub struct Targets {
    pub names: Vec<String>,
    /// Whether no target is left out.
    pub are_all: bool,
    /// How many may run at a time.
    jobs: usize,
    /// Flags for rustc in every build.
    cfg: &'static [&'static str],
}

pub struct Build {
    /// The folder of the targets' programs.
    pub binaries: PathBuf,
    /// Cargo's JSON messages.
    pub messages: Vec<Value>,
}

impl Targets {
    /// The targets named, or all of them if none is.
    pub fn choose(names: Vec<String>, jobs: usize, cfg: &'static [&'static str]) -> Result<Self> {
        let packages = Package::all_in(&dir())?;
        let mut all: Vec<_> = packages.into_iter().flat_map(|package| package.binaries).collect();
        for name in &names {
            ensure!(all.contains(name), "no target {name:?}; there are: {}", all.join(", "));
        }
        let count = all.len();
        all.retain(|name| names.is_empty() || names.contains(name));
        Ok(Self { are_all: all.len() == count, names: all, jobs, cfg })
    }

    pub fn build(&self, profile: &str, rustflags: &[&str]) -> Result<Build> {
        let mut build = cargo("build");
        build.args(["--profile", profile, "--message-format", "json-render-diagnostics"]);
        build.args(self.names.iter().flat_map(|name| ["--bin", name]));
        let profiles = match &[rustflags, self.cfg].concat()[..] {
            // With no flags, it shares the libraries with the program that writes the seeds.
            [] => xtask::target_dir(),
            rustflags => process::set_rustflags(&mut build, rustflags)?,
        };
        // `process::output` would bury the compiler's errors under the JSON.
        let output = build.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the fuzz targets do not build");
        let messages = String::from_utf8(output.stdout)?;
        Ok(Build {
            binaries: profiles.join(if profile == "dev" { "debug" } else { profile }),
            messages: messages.lines().map(serde_json::from_str).collect::<Result<_, _>>()?,
        })
    }

    /// Does `work` for every target, several at a time, and fails at the end if any of it failed.
    pub fn run_each(&self, work: impl Fn(&str) -> Result<()> + Sync) -> Result<()> {
        let (waiting, failed) = (Mutex::new(self.names.iter()), Mutex::new(Vec::new()));
        let next = || waiting.lock().expect("nothing panics under the lock").next();
        let worker = || {
            while let Some(name) = next() {
                if let Err(error) = work(name) {
                    eprintln!("{name}: FAILED: {error:#}");
                    failed.lock().expect("nothing panics under the lock").push(name.as_str());
                }
            }
        };
        thread::scope(|scope| {
            for _ in 0..self.jobs.min(self.names.len()) {
                scope.spawn(worker);
            }
        });
        let failed = failed.into_inner().expect("nothing panics under the lock");
        ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
        Ok(())
    }
}

pub fn dir() -> PathBuf {
    xtask::root().join("fuzz")
}

/// Writes each target's seeds into a folder of its name in `corpora`.
pub fn write_seeds(corpora: &Path) -> Result<()> {
    process::run(cargo("run").args(["--quiet", "--example", "seeds", "--"]).arg(corpora))
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = process::cargo();
    cargo.args([subcommand, "--manifest-path", "fuzz/Cargo.toml"]);
    cargo
}
