//! The command line of Apache Kafka's `VerifiableShareConsumer`, and our additions to it.

use std::time::Duration;

use kafka_consumer::{properties::Properties, share::AckType};
use lexopt::{Arg, ValueExt};

use crate::{Result, flags};

pub const USAGE: &str = "\
Consumes as a member of a share group, and prints what happens as one JSON object on each line.

Usage: verifiable_share --bootstrap-server HOST:PORT[,...] --topic TOPIC --group-id GROUP [OPTION]...

  --max-messages N              stop after so many acknowledgements have been confirmed
  --acknowledgement-mode M      auto (default), or sync or async for a commit after each batch
  --offset-reset-strategy S     earliest or latest; changes the group's share.auto.offset.reset first
  --ack-pattern LIST            of accept, release, reject and renew; a record takes the entry at its
                                offset modulo the length; needs sync or async
  --verbose                     print each record, with its delivery_count
  --command-config FILE         Kafka properties; the flags above override them
  --driver D                    blocking (default) or tokio
  --process-ms N                spend so long on each record

Locks are renewed automatically. So renew only keeps the record: it is processed and printed again, and
takes the next entry. No renewal is printed or counted.";

/// Whether a commit follows each `records_consumed` line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Sync,
    Async,
}

#[derive(Debug)]
pub struct Options {
    pub properties: Properties,
    pub topic: String,
    pub group: String,
    pub max_messages: Option<u64>,
    pub mode: Mode,
    pub offset_reset: Option<String>,
    pub pattern: Option<Vec<AckType>>,
    pub verbose: bool,
    pub on_tokio: bool,
    pub process_time: Duration,
}

impl Options {
    /// Gives `None` when help is asked for, as it is by no arguments at all.
    pub fn from_env() -> Result<Option<Self>> {
        if std::env::args_os().len() == 1 {
            return Ok(None);
        }
        let mut options = Self {
            properties: Properties::new(),
            topic: String::new(),
            group: String::new(),
            max_messages: None,
            mode: Mode::Auto,
            offset_reset: None,
            pattern: None,
            verbose: false,
            on_tokio: false,
            process_time: Duration::ZERO,
        };
        let mut servers = String::new();
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            let flag = match argument {
                Arg::Short('h') | Arg::Long("help") => return Ok(None),
                Arg::Long(flag) => flag.to_owned(),
                other => return Err(other.unexpected().into()),
            };
            let mut value = || parser.value()?.string();
            match flag.as_str() {
                "bootstrap-server" => servers = value()?,
                "topic" => options.topic = value()?,
                "group-id" => options.group = value()?,
                "max-messages" => options.max_messages = flags::max_messages(&value()?)?,
                "acknowledgement-mode" => options.mode = mode(&value()?)?,
                "offset-reset-strategy" => options.offset_reset = offset_reset(&value()?)?,
                "ack-pattern" => options.pattern = pattern(&value()?)?,
                "verbose" => options.verbose = true,
                "command-config" => options.properties = flags::read_properties(&value()?)?,
                "driver" => options.on_tokio = flags::is_tokio(&value()?)?,
                "process-ms" => {
                    options.process_time = Duration::from_millis(flags::number(&flag, &value()?)?);
                }
                _ => return Err(format!("unknown option {flag:?}; see --help").into()),
            }
        }
        let required = [
            ("bootstrap-server", &servers),
            ("topic", &options.topic),
            ("group-id", &options.group),
        ];
        if let Some((flag, _)) = required.iter().find(|(_, value)| value.is_empty()) {
            return Err(format!("--{flag} is required").into());
        }
        if options.pattern.is_some() && options.mode == Mode::Auto {
            return Err("--ack-pattern needs --acknowledgement-mode sync or async".into());
        }
        options.properties.set("bootstrap.servers", &servers)?.set("group.id", &options.group)?;
        options.properties.set("group.protocol", "share")?;
        if let Some(strategy) = &options.offset_reset {
            // Otherwise the consumer would warn of the start that was asked for.
            options.properties.set("auto.offset.reset", strategy)?;
        }
        Ok(Some(options))
    }

    /// What to do with a record, once it has been renewed so often.
    pub fn ack_type(&self, offset: i64, renewals: u64) -> AckType {
        let Some(pattern) = &self.pattern else { return AckType::Accept };
        pattern[((offset.unsigned_abs() + renewals) % pattern.len() as u64) as usize]
    }
}

fn mode(text: &str) -> Result<Mode> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(Mode::Auto),
        "sync" => Ok(Mode::Sync),
        "async" => Ok(Mode::Async),
        _ => Err(format!("--acknowledgement-mode {text:?} is not auto, sync or async").into()),
    }
}

fn offset_reset(text: &str) -> Result<Option<String>> {
    match text.to_ascii_lowercase().as_str() {
        "" => Ok(None),
        strategy @ ("earliest" | "latest") => Ok(Some(strategy.into())),
        _ => Err(format!("--offset-reset-strategy {text:?} is not earliest or latest").into()),
    }
}

fn pattern(text: &str) -> Result<Option<Vec<AckType>>> {
    if text.is_empty() {
        return Ok(None);
    }
    let entry = |name: &str| match name.trim().to_ascii_lowercase().as_str() {
        "accept" => Ok(AckType::Accept),
        "release" => Ok(AckType::Release),
        "reject" => Ok(AckType::Reject),
        "renew" => Ok(AckType::Renew),
        _ => Err(format!("--ack-pattern: {name:?} is not accept, release, reject or renew").into()),
    };
    let pattern = text.split(',').map(entry).collect::<Result<Vec<_>>>()?;
    if pattern.iter().all(|&entry| entry == AckType::Renew) {
        return Err("--ack-pattern needs an entry other than renew, or no record would end".into());
    }
    Ok(Some(pattern))
}
