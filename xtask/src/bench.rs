//! `cargo xtask bench`: builds and runs `xtask/bench`, which keeps its peers out of this workspace.

use std::process::Command;

use anyhow::Result;
use xtask::{Arguments, process};

pub fn run(args: Arguments) -> Result<()> {
    let filter = xtask::finish_with_name(args)?;
    let manifest = "xtask/bench/Cargo.toml";
    process::run(process::cargo().args([
        "build",
        "--release",
        "--bins",
        "--manifest-path",
        manifest,
    ]))?;
    process::run(Command::new(xtask::target_dir().join("release/bench")).args(filter))
}
