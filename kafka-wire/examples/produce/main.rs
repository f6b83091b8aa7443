//! Publishes the lines of standard input, each `KEY<tab>VALUE` or just `VALUE`.
//!
//! ```text
//! printf 'user-1\thello\n' | cargo run -p kafka-wire --example produce -- 127.0.0.1:9092 greetings
//! ```
//!
//! `producer.rs` uses only `core` and never allocates, so firmware can take it as it is and
//! replace `tcp.rs`.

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

const USAGE: &str = "usage: produce HOST:PORT TOPIC < lines of KEY<tab>VALUE or VALUE";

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
    let [bootstrap, topic] = &arguments[..] else { return Err(USAGE.into()) };
    let (host, port) = bootstrap.rsplit_once(':').ok_or(USAGE)?;
    let bootstrap = (host.trim_matches(['[', ']']), port.parse().map_err(|_| USAGE)?);
    let mut producer = Producer::new(Tcp::default(), bootstrap, topic);

    for (line, number) in io::stdin().lock().split(b'\n').zip(1..) {
        let line = line?;
        let line = line.strip_suffix(b"\r").unwrap_or(&line);
        let (key, value) = match line.iter().position(|&byte| byte == b'\t') {
            Some(tab) => (Some(&line[..tab]), &line[tab + 1..]),
            None => (None, line),
        };
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?;
        let stored = producer
            .send(timestamp, key, value)
            .map_err(|failure| format!("line {number} was not confirmed: {failure}"))?;
        writeln!(
            io::stdout(),
            "partition {} offset {} after {} retries",
            stored.partition,
            stored.offset,
            stored.retries
        )?;
    }
    Ok(())
}
