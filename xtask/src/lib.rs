//! What the workspace's chores share: running programs, fetching tools, and real Kafka on loopback.
//!
//! Nothing here depends on the product's crates, so a chore still runs when they do not compile.

pub mod bare_metal;
pub mod cache;
pub mod checkout;
mod cleanup;
pub mod conda;
pub mod firmware;
pub mod kafka;
pub mod maven;
pub mod metadata;
pub mod peers;
pub mod process;
mod temp_dir;
pub mod tools;

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
pub use pico_args::Arguments;
pub use temp_dir::TempDir;

/// The product, each after those that it depends on. The first three are independent of each other.
pub const LIBRARIES: [&str; 6] = [
    "kafka-wire",
    "kafka-group",
    "kafka-offsets",
    "kafka-cluster",
    "kafka-consumer",
    "kafka-producer",
];

/// The flag of rustc that picks small code and short error texts in the libraries.
pub const TERSE: &str = "--cfg=kafka_terse";

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace's root")
}

/// Where cargo builds, for all the workspaces of the checkout.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Prints a chore's error, if any, and gives the status for `main` to return.
pub fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Refuses whatever a command has left unread in `args`.
pub fn finish(args: Arguments) -> Result<()> {
    match args.finish().first() {
        Some(extra) => bail!("unexpected argument {extra:?}; see `cargo xtask help`"),
        None => Ok(()),
    }
}

/// Reads a command's one optional positional argument, after its flags have been taken.
pub fn finish_with_name(mut args: Arguments) -> Result<Option<String>> {
    let name: Option<String> = args.opt_free_from_str()?;
    if let Some(flag) = name.as_ref().filter(|name| name.starts_with('-')) {
        bail!("unexpected argument {flag:?}; see `cargo xtask help`");
    }
    finish(args)?;
    Ok(name)
}
