//! Shows a group's committed offset, log end, lag and owner for each partition. It needs Kafka
//! 0.10.2 or later. For a share group it shows the start offset and the number of members.
//!
//! ```text
//! cargo run -p kafka-cluster --features admin --example lag -- 127.0.0.1:9092 billing
//! ```
//!
//! On a terminal the table refreshes every two seconds. Into a pipe it is printed once, unless
//! `--every` is given. `--config` names a properties file with the login and TLS, such as a
//! consumer's.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, thread};

use kafka_cluster::Admin;
use kafka_cluster::admin::{Lag, TopicPartition};
use kafka_cluster::properties::Properties;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: lag HOST:PORT GROUP [--once | --every SECONDS] [--config FILE]";
/// A partition without a leader holds the table up for this long.
const TIMEOUT: Duration = Duration::from_secs(10);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    // As when piped into `head`.
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    if !error.downcast_ref().is_some_and(is_closed) {
        eprintln!("{error}");
    }
    ExitCode::FAILURE
}

fn run() -> Result {
    let arguments =
        env::args_os().skip(1).map(|it| it.into_string().or(Err("an argument is not UTF-8")));
    let arguments = arguments.collect::<std::result::Result<Vec<_>, _>>()?;
    let [servers, group, flags @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let is_terminal = io::stdout().is_terminal();
    let (mut interval, mut properties) =
        (is_terminal.then_some(Duration::from_secs(2)), Properties::new());
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            "--once" => interval = None,
            "--every" => {
                let seconds = flags.next().and_then(|it| it.parse().ok()).filter(|&it| it > 0.0);
                interval = Some(Duration::try_from_secs_f64(seconds.ok_or(USAGE)?)?);
            }
            "--config" => {
                let path = flags.next().ok_or(USAGE)?;
                let file =
                    fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
                properties = Properties::parse_bytes(&file)?;
            }
            _ => return Err(USAGE.into()),
        }
    }
    let admin =
        Admin::new(&properties.set("bootstrap.servers", servers)?.config()?)?.with_timeout(TIMEOUT);

    // A mistake in the arguments ends the program. Later trouble is shown until it passes.
    let mut screen = table(&admin.lag(group).wait()?);
    let Some(interval) = interval else { return Ok(write!(io::stdout(), "{screen}")?) };
    loop {
        writeln!(io::stdout(), "{}{screen}", if is_terminal { CLEAR_SCREEN } else { "" })?;
        thread::sleep(interval);
        screen =
            admin.lag(group).wait().map_or_else(|error| format!("{error}\n"), |lag| table(&lag));
    }
}

fn table(lag: &BTreeMap<TopicPartition, Lag>) -> String {
    let is_share_group = lag.values().any(|row| row.share.is_some());
    let [offset, who] = if is_share_group { ["START", "MEMBERS"] } else { ["COMMITTED", "OWNER"] };
    let mut lines = vec![["TOPIC", "PARTITION", offset, "END", "LAG", who].map(String::from)];
    for ((topic, partition), row) in lag {
        let numbers = [row.committed, row.end.as_ref().ok().copied(), row.offsets()];
        let [committed, end, behind] = numbers.map(|it| it.map_or("-".into(), |it| it.to_string()));
        let members = row.share.as_ref().map(|share| share.members.len().to_string());
        let who = members.as_deref().or(row.owner.as_deref()).unwrap_or("-");
        // Names come from peers, which must not drive the terminal.
        let [topic, who] = [topic, who].map(|it| it.escape_debug().to_string());
        lines.push([topic, partition.to_string(), committed, end, behind, who]);
    }
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3, 4].map(width);
    let mut text = String::new();
    for [cells @ .., who] in &lines {
        text.extend(cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")));
        text += &format!("{who}\n");
    }
    text.extend(
        lag.values().filter_map(|row| row.end.as_ref().err()).map(|error| format!("{error}\n")),
    );
    text
}
