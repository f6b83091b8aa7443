//! The command line of Apache Kafka's `VerifiableConsumer`, and our additions to it.

use std::{error::Error, time::Duration};

use kafka_consumer::properties::Properties;
use lexopt::{Arg, ValueExt};

use crate::flags;

pub const USAGE: &str = "\
Consumes as a member of a group, and prints what happens as one JSON object on each line.

Usage: verifiable --bootstrap-server HOST:PORT[,...] --topic TOPIC --group-id GROUP [OPTION]...

  --topic TOPIC                 may be repeated
  --group-protocol P            classic (default) or consumer
  --group-remote-assignor A     under the consumer protocol
  --assignment-strategy LIST    under the classic protocol; Java class names (default RangeAssignor)
  --group-instance-id ID        static membership
  --session-timeout MS          under the classic protocol
  --reset-policy P              earliest (default), latest or none
  --max-messages N              stop after so many records
  --enable-autocommit           commit on a timer, not after each batch
  --verbose                     print each record
  --command-config FILE         Kafka properties; the flags above and their defaults override them
  --close-timeout MS            default 30000
  --driver D                    blocking (default) or tokio
  --process-ms N                spend so long on each record
  --shuffle-acks N              keep up to N records unfinished, and finish them in random order

Lines on standard input: pause, resume, pause TOPIC PARTITION, resume TOPIC PARTITION.";

#[derive(Debug)]
pub struct Options {
    pub properties: Properties,
    pub topics: Vec<String>,
    pub max_messages: Option<u64>,
    pub auto_commit: bool,
    pub verbose: bool,
    pub on_tokio: bool,
    pub close_timeout: Duration,
    pub process_time: Duration,
    pub shuffle_acks: usize,
}

/// The flags that stand for a property.
const PROPERTY_FLAGS: [(&str, &str); 9] = [
    ("bootstrap-server", "bootstrap.servers"),
    ("broker-list", "bootstrap.servers"),
    ("group-id", "group.id"),
    ("group-protocol", "group.protocol"),
    ("group-remote-assignor", "group.remote.assignor"),
    ("assignment-strategy", "partition.assignment.strategy"),
    ("group-instance-id", "group.instance.id"),
    ("session-timeout", "session.timeout.ms"),
    ("reset-policy", "auto.offset.reset"),
];

impl Options {
    /// Gives `None` when help is asked for, as it is by no arguments at all.
    pub fn from_env() -> Result<Option<Self>, Box<dyn Error>> {
        let mut options = Self {
            properties: Properties::new(),
            topics: Vec::new(),
            max_messages: None,
            auto_commit: false,
            verbose: false,
            on_tokio: false,
            close_timeout: Duration::from_secs(30),
            process_time: Duration::ZERO,
            shuffle_acks: 0,
        };
        let mut flags = vec![
            ("group.protocol", "classic".to_owned()),
            ("auto.offset.reset", "earliest".into()),
        ];
        let mut file = None;
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            let flag = match argument {
                Arg::Short('h') | Arg::Long("help") => return Ok(None),
                Arg::Long(flag) => flag.to_owned(),
                other => return Err(other.unexpected().into()),
            };
            let mut value = || parser.value()?.string();
            let number = |text: String| flags::number(&flag, &text);
            match flag.as_str() {
                "topic" => options.topics.push(value()?),
                "max-messages" => options.max_messages = flags::max_messages(&value()?)?,
                "enable-autocommit" => options.auto_commit = true,
                "verbose" => options.verbose = true,
                "driver" => options.on_tokio = flags::is_tokio(&value()?)?,
                "close-timeout" => options.close_timeout = Duration::from_millis(number(value()?)?),
                "process-ms" => options.process_time = Duration::from_millis(number(value()?)?),
                "shuffle-acks" => options.shuffle_acks = number(value()?)?.try_into()?,
                "command-config" | "consumer.config" if file.is_none() => file = Some(value()?),
                "command-config" | "consumer.config" => {
                    return Err("give one of --command-config and --consumer.config, once".into());
                }
                _ => match PROPERTY_FLAGS.iter().find(|(name, _)| *name == flag) {
                    Some((_, key)) => flags.push((key, value()?)),
                    None => return Err(format!("unknown option {flag:?}; see --help").into()),
                },
            }
        }
        if std::env::args_os().len() == 1 {
            return Ok(None);
        }
        if let Some(path) = file {
            options.properties = flags::read_properties(&path)?;
        }
        options.apply(&flags)?;
        Ok(Some(options))
    }

    fn apply(&mut self, flags: &[(&str, String)]) -> Result<(), Box<dyn Error>> {
        let last =
            |key| flags.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value.as_str());
        for (flag, key) in [("bootstrap-server", "bootstrap.servers"), ("group-id", "group.id")] {
            last(key).ok_or(format!("--{flag} is required"))?;
        }
        self.topics.first().ok_or("--topic is required")?;

        // As in Java's tool, the flag for the other protocol's assignor is passed over.
        let classic =
            last("group.protocol").is_some_and(|name| name.eq_ignore_ascii_case("classic"));
        let unused =
            if classic { "group.remote.assignor" } else { "partition.assignment.strategy" };
        if classic {
            self.properties.set("partition.assignment.strategy", "range")?;
        } else {
            self.properties.remove("partition.assignment.strategy");
        }
        for (key, value) in flags.iter().filter(|(key, _)| *key != unused) {
            self.properties.set(key, value)?;
        }
        // A commit that is retried for the usual minute would outlast the time allowed for
        // shutdown.
        if self.properties.get("default.api.timeout.ms").is_none() {
            self.properties.set("default.api.timeout.ms", "15000")?;
        }
        Ok(())
    }
}
