//! `core` and `alloc` for targets that the toolchain was installed without.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process::{self, Child, rustc};
use crate::{TempDir, cache, conda};

/// `cargo SUBCOMMAND --target TARGET`, with `rustflags` for the target's crates.
///
/// A missing target is built once from the standard library's source: rustup's `rust-src` if that
/// is installed, or conda-forge's if there is `micromamba`. With neither, rustup downloads it. That
/// comes last because it hangs, rather than fails, where only package registries can be reached.
pub fn cargo(subcommand: &str, target: &str, rustflags: &[&str]) -> Result<Command> {
    let mut flags: Vec<_> = rustflags.iter().map(|&flag| flag.to_owned()).collect();
    if !Path::new(&rustc(&["--print", "target-libdir", "--target", target])?).exists() {
        match library_source()? {
            Some(source) => {
                flags.push(format!("--sysroot={}", sysroot(target, &source)?.display()))
            }
            None => add_with_rustup(target)?,
        }
    }
    let mut cargo = process::cargo();
    cargo.args([subcommand, "--target", target]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(cargo)
}

fn release() -> Result<String> {
    Ok(rustc(&["--version"])?.split(' ').nth(1).context("rustc gave no version")?.to_owned())
}

fn library_source() -> Result<Option<PathBuf>> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let installed = Path::new(&rustc(&["--print", "sysroot"])?).join(LIBRARY);
    if installed.exists() {
        return Ok(Some(installed));
    }
    Ok(conda::install("rust-src", &release()?)?.map(|prefix| prefix.join(LIBRARY)))
}

fn sysroot(target: &str, source: &Path) -> Result<PathBuf> {
    // Link-time optimisation needs the bitcode.
    const FLAGS: &str = "-Cembed-bitcode=yes";
    let name = format!("sysroot-{target}-{}", cache::key((rustc(&["--version"])?, FLAGS)));
    cache::entry(&name, |sysroot| {
        let scratch = TempDir::new("sysroot")?;
        let scratch = scratch.path();
        let manifest = "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n";
        fs::write(scratch.join("Cargo.toml"), manifest)?;
        fs::write(scratch.join("lib.rs"), "#![no_std]")?;
        let mut cargo = process::cargo();
        cargo.current_dir(scratch).args(["build", "--release", "-Zbuild-std=core,alloc"]);
        cargo.args(["--target", target, "--target-dir", "built"]).env("RUSTC_BOOTSTRAP", "1");
        cargo.env("CARGO_ENCODED_RUSTFLAGS", FLAGS);
        // Internal to cargo, and the only way to name the source without changing the toolchain.
        process::output(cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", source))?;

        let lib = sysroot.join("lib/rustlib").join(target).join("lib");
        fs::create_dir_all(&lib)?;
        for file in fs::read_dir(scratch.join("built").join(target).join("release/deps"))? {
            let (path, name) = file.map(|file| (file.path(), file.file_name()))?;
            let wanted = ["libcore-", "liballoc-", "libcompiler_builtins-"];
            if wanted.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                fs::copy(path, lib.join(name))?;
            }
        }
        Ok(())
    })
}

fn add_with_rustup(target: &str) -> Result<()> {
    let added = Child::spawn(Command::new("rustup").args(["target", "add", target]))
        .and_then(|mut rustup| rustup.wait(Duration::from_secs(120)));
    ensure!(
        added.is_ok_and(|status| status.success()),
        "the target {target} is missing: run `rustup target add {target}`, or install micromamba"
    );
    Ok(())
}
