//! `cargo xtask bench`: builds and runs `xtask/bench`, which keeps its peers out of this workspace.

use std::process::Command;

use anyhow::{Result, bail};
use xtask::{Arguments, process};

pub fn run(args: Arguments) -> Result<()> {
    let filters = args.finish();
    if let Some(flag) = filters.iter().find(|it| it.to_string_lossy().starts_with('-')) {
        bail!("unexpected argument {flag:?}; see `cargo xtask help`");
    }
    let manifest = "xtask/bench/Cargo.toml";
    process::run(process::cargo().args([
        "build",
        "--release",
        "--bins",
        "--manifest-path",
        manifest,
    ]))?;
    process::run(Command::new(xtask::target_dir().join("release/bench")).args(filters))
}
