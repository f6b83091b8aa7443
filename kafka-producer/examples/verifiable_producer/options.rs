//! The command line of Apache Kafka's `VerifiableProducer`, and our additions to it.

use std::error::Error;

use kafka_producer::properties::{Properties, Source};
use lexopt::{Arg, ValueExt};

pub const USAGE: &str = "\
Produces records whose values count from 0, and prints each outcome as one JSON object on a line.

Usage: verifiable_producer --bootstrap-server HOST:PORT[,...] --topic TOPIC [OPTION]...

  --max-messages N          stop after so many records (default -1: at a signal)
  --throughput N            records a second (default -1: as fast as possible)
  --acks A                  -1 (default), 1 or 0
  --message-create-time MS  the first timestamp, in milliseconds since 1970 (default -1: now)
  --value-prefix N          values are N.0, N.1 and so on
  --repeating-keys N        keys count from 0 to N-1, again and again (default: null keys)
  --command-config FILE     Kafka properties, which override the flags
  --driver D                blocking (default) or tokio";

#[derive(Debug, Default)]
pub struct Options {
    pub properties: Properties,
    pub topic: String,
    pub max_messages: Option<u64>,
    pub throughput: Option<u64>,
    pub create_time: Option<u64>,
    pub value_prefix: Option<i64>,
    pub repeating_keys: Option<u64>,
    pub on_tokio: bool,
}

impl Options {
    /// Gives `None` when help is asked for, as it is by no arguments at all.
    pub fn from_env() -> Result<Option<Self>, Box<dyn Error>> {
        let (mut options, mut file, mut parser) =
            (Self::default(), None, lexopt::Parser::from_env());
        while let Some(argument) = parser.next()? {
            let flag = match argument {
                Arg::Short('h') | Arg::Long("help") => return Ok(None),
                Arg::Long(flag) => flag.to_owned(),
                other => return Err(other.unexpected().into()),
            };
            let mut value = || parser.value()?.string();
            let number = |text: String| {
                text.parse::<i64>().map_err(|error| format!("--{flag} {text:?}: {error}"))
            };
            let unless_negative = |text| number(text).map(|it| u64::try_from(it).ok());
            match flag.as_str() {
                "topic" => options.topic = value()?,
                "bootstrap-server" | "broker-list" => {
                    _ = options.properties.set("bootstrap.servers", &value()?)?
                }
                "acks" => _ = options.properties.set("acks", &value()?)?,
                "max-messages" => options.max_messages = unless_negative(value()?)?,
                "throughput" => options.throughput = unless_negative(value()?)?,
                "message-create-time" => options.create_time = unless_negative(value()?)?,
                "value-prefix" => options.value_prefix = Some(number(value()?)?),
                "repeating-keys" => {
                    options.repeating_keys = unless_negative(value()?)?.filter(|&it| it > 0)
                }
                "command-config" | "producer.config" if file.is_none() => file = Some(value()?),
                "command-config" | "producer.config" => {
                    return Err("give one of --command-config and --producer.config, once".into());
                }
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
        options.properties.get("bootstrap.servers").ok_or("--bootstrap-server is required")?;
        if options.topic.is_empty() {
            return Err("--topic is required".into());
        }
        if let Some(path) = file {
            let bytes = std::fs::read(&path).map_err(|error| format!("{path:?}: {error}"))?;
            options
                .properties
                .load(Source::file(&bytes))
                .map_err(|error| format!("{path:?}: {error}"))?;
        }
        Ok(Some(options))
    }
}
