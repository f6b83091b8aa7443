//! Parts of a toolchain from conda-forge, for a machine on which rustup cannot download them.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cache, process};

/// The prefix in which `package` is installed at `version`, or `None` if there is no `micromamba`.
pub fn install(package: &str, version: &str) -> Result<Option<PathBuf>> {
    if Command::new("micromamba").arg("--version").output().is_err() {
        return Ok(None);
    }
    let dir = cache::entry(&format!("{package}-{version}"), |dir| {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        micromamba.arg("--prefix").arg(dir.join("env")).arg(format!("{package}={version}"));
        process::output(&mut micromamba).map(drop)
    })?;
    Ok(Some(dir.join("env")))
}
