//! The message codec against Java's own message classes.

use anyhow::Result;
use interop::Scenario;
use xtask::process;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("wire/messages", |cx| oracle(&["compare", cx.pick("5", "100")])),
        Scenario::new("wire/messages-vectors", |_| oracle(&["check-vectors"])),
    ]
}

/// A program of its own, because compiling every message would slow each build of this one.
fn oracle(args: &[&str]) -> Result<()> {
    let mut cargo = process::cargo();
    cargo.args(["run", "--quiet", "--manifest-path", "xtask/interop/Cargo.toml"]);
    process::run(cargo.args(["--bin", "message_oracle", "--"]).args(args))
}
