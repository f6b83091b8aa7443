//! The chores of the workspace: `cargo xtask <command>`.

mod bench;
mod fuzz;
mod up_down;

use std::process::ExitCode;

use anyhow::{Result, bail};
use xtask::Arguments;

struct Chore {
    name: &'static str,
    usage: &'static str,
    about: &'static str,
    run: fn(Arguments) -> Result<()>,
}

#[rustfmt::skip]
const CHORES: &[Chore] = &[
    Chore { name: "kafka", usage: "up [--version V] [--brokers N] [--sasl] [--topic NAME:PARTITIONS]... | down", about: "start or stop real Apache Kafka on loopback", run: up_down::run },
    Chore { name: "bench", usage: "[FILTER]", about: "measure our crates beside their peers; writes target/bench.json", run: bench::run },
    Chore { name: "fuzz", usage: "[TARGET] [--seconds N] | --replay", about: "fuzz one target or each in turn, or only run them on their seeds", run: fuzz::run },
    Chore { name: "help", usage: "", about: "print this list", run: help },
];

fn main() -> ExitCode {
    match dispatch(Arguments::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(mut args: Arguments) -> Result<()> {
    if args.contains(["-h", "--help"]) {
        return help(args);
    }
    let name = args.subcommand()?.unwrap_or_else(|| "help".into());
    match CHORES.iter().find(|chore| chore.name == name) {
        Some(chore) => (chore.run)(args),
        None => bail!("there is no command {name:?}; see `cargo xtask help`"),
    }
}

fn help(_: Arguments) -> Result<()> {
    for Chore { name, usage, about, .. } in CHORES {
        println!("cargo xtask {name} {usage}\n    {about}");
    }
    Ok(())
}
