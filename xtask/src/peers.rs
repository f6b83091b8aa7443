//! Builds the programs in Go and Python that stand for other clients.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache, process};

/// The folder of the interop peers' sources, with a folder for each language.
pub fn dir() -> PathBuf {
    crate::root().join("xtask/interop/peers")
}

/// Builds the Go module in the flat folder `module`, and returns its executable.
pub fn go_program(module: &Path) -> Result<PathBuf> {
    let files = fs::read_dir(module).with_context(|| module.display().to_string())?;
    let mut sources = files.map(|file| fs::read(file?.path())).collect::<Result<Vec<_>, _>>()?;
    sources.sort_unstable();
    let dir = cache::entry(&format!("go-{}", cache::key(sources)), |dir| {
        let mut go = Command::new("go");
        go.current_dir(module).args(["build", "-buildvcs=false", "-o"]).arg(dir.join("program"));
        process::output(&mut go).map(drop)
    })?;
    Ok(dir.join("program"))
}

/// A virtual environment with the packages of the file `requirements`. Returns its `bin` folder.
pub fn python_environment(requirements: &Path) -> Result<PathBuf> {
    let packages = fs::read(requirements).with_context(|| requirements.display().to_string())?;
    let dir = cache::entry(&format!("python-{}", cache::key(packages)), |dir| {
        process::output(Command::new("python3").args(["-m", "venv"]).arg(dir))?;
        let mut pip = Command::new(dir.join("bin/pip"));
        process::output(pip.args(["install", "--requirement"]).arg(requirements)).map(drop)
    })?;
    Ok(dir.join("bin"))
}
