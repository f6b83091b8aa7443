//! The programs of `xtask/firmware`, and the emulator that runs three of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{bare_metal, cache, process};

/// A package, and the target that it is for.
pub type Board = (&'static str, &'static str);

/// QEMU's mps2-an386.
pub const CORTEX_M4: Board = ("cortex-m4", "thumbv7em-none-eabihf");
/// The same board, with Embassy and its TCP/IP stack.
pub const EMBASSY: Board = ("embassy", CORTEX_M4.1);
/// The producer, on the same board.
pub const SENSOR: Board = ("sensor", CORTEX_M4.1);
/// A module for Node.
pub const WASM: Board = ("wasm", "wasm32-unknown-unknown");

const LOG_DECODER: &str = "log-decoder";

/// The workspace's folder.
pub fn dir() -> PathBuf {
    crate::root().join("xtask/firmware")
}

/// `cargo SUBCOMMAND` for one board.
pub fn cargo(subcommand: &str, (package, target): Board) -> Result<Command> {
    let mut cargo = bare_metal::cargo(subcommand, target, &[crate::TERSE])?;
    cargo.arg("--manifest-path").arg(dir().join("Cargo.toml"));
    cargo.args(["--quiet", "--release", "--package", package]);
    Ok(cargo)
}

/// Builds a board's program, and gives its path.
pub fn build(board: Board) -> Result<PathBuf> {
    process::run(&mut cargo("build", board)?)?;
    let program = crate::target_dir().join(board.1).join("release").join(board.0);
    Ok(if board == WASM { program.with_extension("wasm") } else { program })
}

/// `cargo SUBCOMMAND` for the one program that runs on the host.
pub fn log_decoder_cargo(subcommand: &str) -> Command {
    let mut cargo = process::cargo();
    cargo.args([subcommand, "--quiet", "--package", LOG_DECODER]);
    cargo.arg("--manifest-path").arg(dir().join("Cargo.toml"));
    cargo
}

/// Builds the decoder, and gives the command that decodes the `defmt` log of `program`.
pub fn log_decoder(program: &Path) -> Result<Command> {
    process::run(&mut log_decoder_cargo("build"))?;
    let mut decoder = Command::new(crate::target_dir().join("debug").join(LOG_DECODER));
    decoder.arg(program);
    Ok(decoder)
}

/// `qemu-system-arm`: the installed one, or else Debian's, unpacked into the cache. Installing it
/// can make apt remove other packages.
pub fn emulator() -> Result<Command> {
    const NAME: &str = "qemu-system-arm";
    if Command::new(NAME).arg("--version").output().is_ok() {
        return Ok(Command::new(NAME));
    }
    let root = cache::entry(NAME, |root| {
        let plan = ["--simulate", "install", "--no-install-recommends", NAME];
        let plan = process::output(Command::new("apt-get").args(plan))?;
        let packages =
            plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        process::output(Command::new("apt-get").current_dir(root).arg("download").args(packages))?;
        for archive in root.read_dir()?.collect::<Result<Vec<_>, _>>()? {
            process::output(Command::new("dpkg").arg("-x").arg(archive.path()).arg(root))?;
        }
        Ok(())
    });
    let root = root.context("install qemu-system-arm, or on Debian run `apt-get update`")?;
    let triplet = format!("{}-linux-gnu", std::env::consts::ARCH);
    let libraries = ["usr/lib", "lib"].map(|folder| root.join(folder).join(&triplet));
    let mut qemu = Command::new(root.join("usr/bin").join(NAME));
    qemu.env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?);
    Ok(qemu)
}
