//! The chores of the workspace: `cargo xtask <command>`.

mod bench;
mod build_time;
mod ci;
mod codegen;
mod fuzz;
mod mutants;
mod no_std;
mod plant;
mod semver;
mod up_down;

use std::os::unix::process::CommandExt;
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
    Chore { name: "demo", usage: "[--bootstrap H:P | --kafka]", about: "show our consumers at work on the embedded broker, your cluster, or real Kafka started for it", run: |args| exec_binary("xtask/interop", "demo", &[], args) },
    Chore { name: "kafka", usage: "up [--version V] [--brokers N] [--sasl] [--topic NAME:PARTITIONS]... | down", about: "start or stop real Apache Kafka on loopback", run: up_down::run },
    Chore { name: "broker", usage: "[--port P] [--nodes N] [--topic NAME:PARTITIONS]... [--records N] [--set NAME=VALUE]...", about: "serve the embedded test broker on 127.0.0.1, until killed", run: |args| exec_binary("fuzz/sim", "kafka-sim", &[], args) },
    Chore { name: "bench", usage: "[FILTER]...", about: "measure our crates beside their peers; writes target/bench.json", run: bench::run },
    Chore { name: "interop", usage: "[FILTER] [--short] [--tokio] [--sasl-ssl] [--list]", about: "test against real Kafka and other clients; our consumers can use the tokio driver, and SASL_SSL", run: |args| exec_binary("xtask/interop", "interop", &[], args) },
    Chore { name: "sim", usage: "[--seeds N] [--from S] [--group] [--producer] [--transactions] [--pipeline] [--broker] [--share] [--keep-going] [--timeline]", about: "simulate groups of consumers, share groups, producers, transactions and pipelines under faults, a run for each seed", run: |args| exec_binary("fuzz/sim", "sim", &["--profile=sim", "--features=sim-command"], args) },
    Chore { name: "plant", usage: "[FILTER]", about: "put known faults into a copy of the code, one at a time, and see the simulator catch each", run: plant::run },
    Chore { name: "mutants", usage: "[--count N] [--seed S]", about: "have cargo-mutants change the member, the coordinator and the tracker, and count what the tests miss", run: mutants::run },
    Chore { name: "fuzz", usage: "[TARGET]... [--terse] [--jobs N] ([--fresh] [--seconds N] | --coverage | --replay)", about: "fuzz some targets or all, measure what the corpus covers, or only run the seeds; --fresh fuzzes from the seeds alone and then measures; --terse builds with --cfg kafka_terse", run: fuzz::run },
    Chore { name: "codegen", usage: "[--check | --growth]", about: "generate kafka-wire's messages from Kafka's schemas; or check that they are current, or that old programs still work", run: codegen::run },
    Chore { name: "build-time", usage: "", about: "time clean release builds of kafka-wire beside kafka-protocol", run: build_time::run },
    Chore { name: "no-std", usage: "[--alloc]", about: "build for bare metal and prove that no allocator is linked; --alloc shows the proof failing", run: no_std::run },
    Chore { name: "firmware", usage: "", about: "run the consumer on an emulated Cortex-M4, bare and on Embassy, and as WebAssembly, and the producer on the bare board, against real Kafka, and print their sizes", run: |args| scenarios("firmware", args) },
    Chore { name: "package", usage: "", about: "build and run a program outside the checkout, on the packaged crates and on a git URL", run: |args| scenarios("package", args) },
    Chore { name: "semver", usage: "COMMIT | --growth", about: "have cargo-semver-checks compare the public API with that of a commit, or try it on the ways in which the API is meant to grow", run: semver::run },
    Chore { name: "ci", usage: "[STEP]", about: "every check but `cargo test --workspace`, or one of them", run: ci::run },
    Chore { name: "help", usage: "", about: "print this list", run: help },
];

fn main() -> ExitCode {
    xtask::exit_code(dispatch(Arguments::from_env()))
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

/// Becomes the program `binary` of another workspace, so that signals reach it directly.
fn exec_binary(workspace: &str, binary: &str, options: &[&str], args: Arguments) -> Result<()> {
    let mut cargo = xtask::process::cargo();
    cargo.args(["run", "--manifest-path", &format!("{workspace}/Cargo.toml"), "--bin", binary]);
    Err(cargo.args(options).arg("--").args(args.finish()).exec().into())
}

/// Runs one family of the interop scenarios.
fn scenarios(family: &str, args: Arguments) -> Result<()> {
    xtask::finish(args)?;
    exec_binary("xtask/interop", "interop", &[], Arguments::from_vec(vec![family.into()]))
}

fn help(_: Arguments) -> Result<()> {
    for Chore { name, usage, about, .. } in CHORES {
        println!("cargo xtask {name} {usage}\n    {about}");
    }
    Ok(())
}
