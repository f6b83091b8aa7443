//! Prints the offset commits in a cluster's `__consumer_offsets`, one a line, and then follows it.
//!
//! ```text
//! cargo run -p kafka-offsets --features wire --example offsets_log -- 127.0.0.1:9092 --json
//! ```
//!
//! Like Kafka's formatters, it also prints the commits of transactions that were aborted.

#[path = "../common/mod.rs"]
mod common;
mod tail;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use common::printable;
use kafka_offsets::log::{self, Format};
use kafka_offsets::wire::log::read_record;
use tail::Tail;

const USAGE: &str = "usage: offsets_log HOST:PORT [--json | --legacy-text] [--exit-at-end]";

fn main() -> ExitCode {
    common::run(offsets_log)
}

fn offsets_log(arguments: &[&str]) -> Result<()> {
    let Some((bootstrap, flags)) = arguments.split_first().filter(|(a, _)| !a.starts_with('-'))
    else {
        bail!(USAGE)
    };
    let (mut format, mut follow) = (Format::Text, true);
    for &flag in flags {
        match flag {
            "--json" => format = Format::Json,
            "--legacy-text" => format = Format::LegacyText,
            "--exit-at-end" => follow = false,
            _ => bail!("unknown argument {flag}; {USAGE}"),
        }
    }

    let mut out = io::stdout().lock();
    let mut tail = Tail::new(bootstrap, log::TOPIC)?;
    while follow || !tail.is_caught_up() {
        tail.poll(|partition, batch, record| {
            if batch.is_control() {
                return Ok(());
            }
            match read_record(record.key().unwrap_or_default(), record.value()) {
                Ok(Some(commit)) => {
                    let text = commit.display(format).to_string();
                    writeln!(out, "{}", printable(text.strip_suffix('\n').unwrap_or(&text)))?;
                }
                Ok(None) => {}
                Err(error) => eprintln!("skipped {partition}@{}: {error}", record.offset()),
            }
            Ok(())
        })?;
    }
    Ok(())
}
