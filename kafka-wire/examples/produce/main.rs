//! Publishes the lines of standard input, each `KEY<tab>VALUE` or just `VALUE`.
//!
//! ```text
//! printf 'user-1\thello\n' | cargo run -p kafka-wire --example produce -- 127.0.0.1:9092 greetings
//! ```
//!
//! `producer.rs` uses only `core` and never allocates, so firmware can take it as it is and
//! replace `tcp.rs`. `--count-allocations` shows that. Give it an IP address, because the system's
//! resolver does allocate.

mod partitioner;
mod producer;
mod tcp;

use std::error::Error;
use std::io::{BufRead, Write};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, io};

use crate::producer::Producer;
use crate::tcp::Tcp;

const USAGE: &str =
    "usage: produce HOST:PORT TOPIC [--count-allocations] < lines of KEY<tab>VALUE or VALUE";

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("produce: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (bootstrap, topic, shows_allocations) = match &arguments[..] {
        [bootstrap, topic] => (bootstrap, topic, false),
        [bootstrap, topic, flag] if flag == "--count-allocations" => (bootstrap, topic, true),
        _ => return Err(USAGE.into()),
    };
    let (host, port) = bootstrap.rsplit_once(':').ok_or(USAGE)?;
    let bootstrap = (host.trim_matches(['[', ']']), port.parse().map_err(|_| USAGE)?);
    let mut allocations = 0;
    let mut producer =
        counted(&mut allocations, || Producer::new(Tcp::default(), bootstrap, topic));

    for (line, number) in io::stdin().lock().split(b'\n').zip(1..) {
        let line = line?;
        let line = line.strip_suffix(b"\r").unwrap_or(&line);
        let (key, value) = match line.iter().position(|&byte| byte == b'\t') {
            Some(tab) => (Some(&line[..tab]), &line[tab + 1..]),
            None => (None, line),
        };
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?;
        let stored = counted(&mut allocations, || producer.send(timestamp, key, value))
            .map_err(|failure| format!("line {number} was not confirmed: {failure}"))?;
        writeln!(
            io::stdout(),
            "partition {} offset {} after {} retries",
            stored.partition,
            stored.offset,
            stored.retries
        )?;
        if shows_allocations {
            writeln!(io::stdout(), "{allocations} allocations so far")?;
        }
    }
    Ok(())
}

/// Does `work`, and adds the number of its allocations to `total`.
fn counted<T>(total: &mut u64, work: impl FnOnce() -> T) -> T {
    let mut result = None;
    *total += allocation_counter::measure(|| result = Some(work())).count_total;
    result.expect("`measure` calls its argument")
}
