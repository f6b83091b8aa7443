//! The embedded broker as a command. `cargo xtask broker` runs it too.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;

use kafka_sim::{Broker, Config};
use pico_args::Arguments;

const HELP: &str = "\
A Kafka cluster in memory, for tests. It keeps nothing on disk and authenticates nobody.
It listens on 127.0.0.1, prints its bootstrap address once it is ready, and runs until it is killed.

Usage: kafka-sim [OPTIONS]

Options:
  --port P                 The first node's port, or 0 for free ports (9092)
  --nodes N                The number of nodes, on consecutive ports (1)
  --topic NAME:PARTITIONS  Create a topic; may be repeated
  --records N              Start each partition of those topics with N records (0)
  --set NAME=VALUE         Give a broker setting, by Kafka's name; may be repeated
  -h, --help               Print this help
  -V, --version            Print the version

Some settings, with their defaults:
  auto.create.topics.enable=true      Asking for a missing topic creates it
  num.partitions=1                    The partitions of such a topic
  message.max.bytes=1048588           The largest record batch
  group.initial.rebalance.delay.ms=0  How long a new group waits for more members
  group.min.session.timeout.ms=6000   The shortest session that a member may ask for
  transaction.version=2               Below 2, transactions are as before KIP-890
  sim.max.log.bytes=2147483648        The most memory that records may take

The repository's docs/embedded-broker-settings.md lists all, and those that have no effect.";

const BATCH: usize = 20;

fn main() -> ExitCode {
    let Err(error) = run(Arguments::from_env()) else { return ExitCode::SUCCESS };
    let reason = error.to_string().replace(char::is_control, "\u{fffd}");
    eprintln!("error: {reason}\nFor the options, run with --help.");
    ExitCode::FAILURE
}

fn run(mut args: Arguments) -> Result<(), Box<dyn Error>> {
    if args.contains(["-h", "--help"]) {
        return Ok(writeln!(io::stdout(), "{HELP}")?);
    }
    if args.contains(["-V", "--version"]) {
        return Ok(writeln!(io::stdout(), "kafka-sim {}", env!("CARGO_PKG_VERSION"))?);
    }
    let broker = start(args)?;
    writeln!(io::stdout(), "{}", broker.bootstrap())?;
    eprintln!("The embedded broker is up. It is for tests, and keeps nothing on disk.");
    loop {
        thread::park();
    }
}

fn start(mut args: Arguments) -> Result<Broker, Box<dyn Error>> {
    let port = values(&mut args, "--port", "a number from 0 to 65535", |it| it.parse().ok())?;
    let nodes = values(&mut args, "--nodes", "a number from 1 to 65535", |it| it.parse().ok())?;
    let records = values(&mut args, "--records", "a number", |it| it.parse().ok())?;
    let topics = values(&mut args, "--topic", "NAME:PARTITIONS", |text| {
        text.split_once(':').and_then(|(name, count)| Some((name.to_owned(), count.parse().ok()?)))
    })?;
    let properties = values(&mut args, "--set", "NAME=VALUE", |text| {
        text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    })?;
    if let Some(stray) = args.finish().first() {
        return Err(format!("unexpected argument {stray:?}").into());
    }

    let topics = Vec::from_iter(topics.iter().map(|(name, count)| (&**name, *count)));
    let properties = Vec::from_iter(properties.iter().map(|(name, value)| (&**name, &**value)));
    let config = Config::new()
        .with_nodes(*nodes.last().unwrap_or(&1))
        .with_auto_create_topics(true)
        .with_topics(&topics)
        .with_properties(&properties);
    let broker = Broker::serve(config, *port.last().unwrap_or(&9092))?;
    let records = *records.last().unwrap_or(&0);
    for &(topic, count) in &topics {
        (0..count).try_for_each(|partition| fill(&broker, topic, partition, records))?;
    }
    Ok(broker)
}

/// What the option was given, each time that it appears.
fn values<T>(
    args: &mut Arguments,
    option: &'static str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, Box<dyn Error>> {
    let parse = |text: String| {
        parse(&text).ok_or_else(|| format!("{option} takes {form}, not {text:?}").into())
    };
    args.values_from_str(option)?.into_iter().map(parse).collect()
}

fn fill(broker: &Broker, topic: &str, partition: i32, count: u32) -> Result<(), kafka_sim::Error> {
    (0..count).step_by(BATCH).try_for_each(|first| {
        let values = (first..count).take(BATCH).map(|offset| format!("{partition}-{offset}"));
        broker.with(|cluster, now| cluster.append(now, topic, partition, values)).map(drop)
    })
}
