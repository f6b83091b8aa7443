//! `cargo xtask codegen --growth`: what Kafka adds or drops breaks no program. One that was written for
//! the oldest release's messages must print the same on today's, and on those of a made-up future
//! release, in which every one of today's names must also keep its type.

mod future;
mod names;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xtask::{cache, process};

use super::merge::Protocol;
use super::{RELEASES, emit, load};

const PROGRAM: &str = include_str!("program.rs.in");

/// The codec and the messages alone: the rest of the crate may need the newest release.
const LIBRARY: &str = "#![allow(warnings)]
extern crate alloc;
mod codec;
pub mod messages;
pub use codec::*;
";

const MANIFEST: &str = r#"[package]
name = "kafka-wire"
edition = "2024"
[workspace]
[features]
default = ["alloc", "admin", "broker", "configs", "share", "streams", "transactions"]
alloc = []
admin = []
broker = []
configs = []
share = []
streams = []
transactions = []
[dependencies]
nom = { version = "8", default-features = false }
[profile.dev]
debug = false
incremental = false
"#;

pub fn check() -> Result<()> {
    let today = load(RELEASES)?;
    let names = names::uses_of_all(&today)?;
    let mut future = load(RELEASES)?;
    future.add(future::release(&future)?)?;

    let dir = xtask::target_dir().join("growth");
    let expected = run_program(&dir, &load(&RELEASES[..1])?, "")?;
    ensure!(!expected.is_empty(), "the program printed nothing");
    println!("today's messages have {} names", names.matches("let _").count());
    for (name, protocol) in [("today's messages", today), ("a future release", future)] {
        let output = run_program(&dir, &protocol, &names)?;
        ensure!(output == expected, "on {name} it prints\n{output}instead of\n{expected}");
        println!("{name}: it compiles and prints the same {} lines", output.lines().count());
    }
    Ok(())
}

fn run_program(dir: &Path, protocol: &Protocol, names: &str) -> Result<String> {
    let source = dir.join("src");
    cache::empty_dir(&source)?;
    copy(&xtask::root().join("kafka-wire/src/codec"), &source.join("codec"))?;
    super::write(&emit::files(protocol)?, &source.join("messages"))?;
    fs::write(source.join("lib.rs"), LIBRARY)?;
    fs::write(source.join("main.rs"), format!("{PROGRAM}\n{names}"))?;
    fs::write(dir.join("Cargo.toml"), MANIFEST)?;
    let mut cargo = process::cargo();
    process::output(cargo.args(["run", "--quiet", "--manifest-path"]).arg(dir.join("Cargo.toml")))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to)? } else { fs::write(to, fs::read(from)?)? }
    }
    Ok(())
}
