//! The command line of Apache Kafka's `TransactionalMessageCopier`, and our additions to it.

use std::error::Error;

use kafka_producer::properties::{PropertyError, Source};
use lexopt::{Arg, ValueExt};

pub const USAGE: &str = "\
Copies records exactly once, each to the partition with the same number, and prints its progress as one JSON
object on a line. It ends when it has copied what its partitions held when it got them.

Usage: copier --broker-list HOST:PORT[,...] --input-topic TOPIC --input-partition N --output-topic TOPIC
              --transactional-id ID [OPTION]...

  --consumer-group GROUP    the group that stores the offsets (default -1)
  --group-mode              share the topic's partitions in the group, and ignore --input-partition
  --use-group-metadata      accepted, but in group mode the group always fences a stale member
  --max-messages N          stop after so many records (default -1: no limit)
  --transaction-size N      the most records in a transaction (default 200)
  --transaction-timeout MS  transaction.timeout.ms (default 60000)
  --enable-random-aborts    abort one transaction in three
  --command-config FILE     Kafka properties for the consumer and the producer, which override the flags
  --driver D                blocking (default) or tokio";

#[derive(Debug, Default)]
pub struct Options {
    pub consumer: kafka_consumer::properties::Properties,
    pub producer: kafka_producer::properties::Properties,
    pub input_topic: String,
    /// There is none in group mode.
    pub input_partition: Option<i32>,
    pub output_topic: String,
    pub max_messages: Option<u64>,
    pub transaction_size: u32,
    pub has_random_aborts: bool,
    pub on_tokio: bool,
}

impl Options {
    /// Gives `None` when help is asked for, as it is by no arguments at all.
    pub fn from_env() -> Result<Option<Self>, Box<dyn Error + Send + Sync>> {
        let mut options = Self { transaction_size: 200, ..Self::default() };
        options.set("group.id", "-1")?;
        let (mut file, mut is_group_mode, mut parser) = (None, false, lexopt::Parser::from_env());
        while let Some(argument) = parser.next()? {
            let flag = match argument {
                Arg::Short('h') | Arg::Long("help") => return Ok(None),
                Arg::Long(flag) => flag.to_owned(),
                other => return Err(other.unexpected().into()),
            };
            let mut value = || parser.value()?.string();
            let bad_number = |error| format!("--{flag} needs a whole number: {error}");
            match flag.as_str() {
                "broker-list" | "bootstrap-server" => {
                    options.set("bootstrap.servers", &value()?)?
                }
                "transactional-id" => options.set("transactional.id", &value()?)?,
                "transaction-timeout" => options.set("transaction.timeout.ms", &value()?)?,
                "consumer-group" => options.set("group.id", &value()?)?,
                "input-topic" => options.input_topic = value()?,
                "output-topic" => options.output_topic = value()?,
                "input-partition" => {
                    options.input_partition = Some(value()?.parse().map_err(bad_number)?);
                }
                "max-messages" => {
                    options.max_messages =
                        value()?.parse::<i64>().map_err(bad_number)?.try_into().ok();
                }
                "transaction-size" => {
                    options.transaction_size = value()?.parse().map_err(bad_number)?
                }
                "enable-random-aborts" => options.has_random_aborts = true,
                "group-mode" => is_group_mode = true,
                "use-group-metadata" => {}
                "command-config" if file.is_none() => file = Some(value()?),
                "command-config" => return Err("give --command-config once".into()),
                "driver" => match value()?.as_str() {
                    name @ ("blocking" | "tokio") => options.on_tokio = name == "tokio",
                    other => {
                        return Err(format!("--driver {other:?} is not blocking or tokio").into());
                    }
                },
                _ => return Err(format!("unknown option {flag:?}; see --help").into()),
            }
        }
        if std::env::args_os().len() == 1 {
            return Ok(None);
        }
        if let Some(path) = file {
            let bytes = std::fs::read(&path).map_err(|error| format!("{path:?}: {error}"))?;
            let file = Source::file(&bytes);
            (options.consumer.load(file.clone()).and_then(|_| options.producer.load(file)))
                .map_err(|error| format!("{path:?}: {error}"))?;
        }
        options.check_required(is_group_mode)?;
        options.input_partition = options.input_partition.filter(|_| !is_group_mode);
        // As with Java's tool, a member that is killed holds the others up for 10 s and not for 45.
        let timers = ["session.timeout.ms", "heartbeat.interval.ms"];
        let is_classic = options
            .consumer
            .get("group.protocol")
            .is_none_or(|it| it.eq_ignore_ascii_case("classic"));
        if is_classic && timers.iter().all(|key| options.consumer.get(key).is_none()) {
            options.set("session.timeout.ms", "10000")?;
        }
        Ok(Some(options))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), PropertyError> {
        self.consumer.set(key, value)?;
        self.producer.set(key, value).map(drop)
    }

    fn check_required(&self, is_group_mode: bool) -> Result<(), String> {
        let required = [
            ("--broker-list", self.producer.get("bootstrap.servers").is_some()),
            ("--input-topic", !self.input_topic.is_empty()),
            ("--input-partition", is_group_mode || self.input_partition.is_some()),
            ("--output-topic", !self.output_topic.is_empty()),
            ("--transactional-id", self.producer.get("transactional.id").is_some()),
            ("a --transaction-size above 0", self.transaction_size > 0),
        ];
        let missing = required.into_iter().find(|(_, is_given)| !is_given);
        missing.map_or(Ok(()), |(flag, _)| Err(format!("{flag} is required")))
    }
}
