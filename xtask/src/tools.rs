//! Cargo's add-ons, at pinned versions, in the cache.

use std::path::PathBuf;

use anyhow::Result;

use crate::{cache, process};

/// Builds the crate `name` once, and gives its program.
pub fn install(name: &str, version: &str) -> Result<PathBuf> {
    let root = cache::entry(&format!("{name}-{version}-built"), |root| {
        let mut install = process::cargo();
        install.args(["install", name, "--locked", "--debug", "--version", version]);
        process::run(install.env("CARGO_PROFILE_DEV_DEBUG", "false").arg("--root").arg(root))
    })?;
    Ok(root.join("bin").join(name))
}
