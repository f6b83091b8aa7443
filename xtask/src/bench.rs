//! `cargo xtask bench`: builds and runs `xtask/bench`, which keeps its peers out of this workspace.

use anyhow::Result;
use xtask::{Arguments, process};

pub fn run(args: Arguments) -> Result<()> {
    let filter = xtask::finish_with_name(args)?;
    let mut cargo = process::cargo();
    cargo.args(["run", "--release", "--manifest-path", "xtask/bench/Cargo.toml", "--"]);
    process::run(cargo.args(filter))
}
