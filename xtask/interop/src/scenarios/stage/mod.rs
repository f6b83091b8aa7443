//! What each scenario of `defaults` and `faults` starts from: a cluster, a new group, and a way to
//! read.

pub mod brokers;
pub mod reader;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use interop::{Consumer, Context, Topic, WAIT_LIMIT, admin};
use kafka_consumer::properties::Properties;
use xtask::kafka::Version;
use xtask::process;

use self::brokers::Brokers;
use self::reader::Reader;

/// The session timeout of scenarios that wait for a session to end.
pub const SESSION: Duration = Duration::from_secs(6);
/// `request.timeout.ms` of scenarios that wait for trouble to have lasted.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(6);

/// The release of Kafka, and how the consumer gets its partitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Classic,
    /// Classic, with the cooperative sticky assignor.
    Cooperative,
    Kip848,
    /// By hand, with offsets stored in the group.
    Assign,
    /// Classic, on 0.10.0.1.
    Old,
    /// By hand, on 0.10.0.1.
    OldAssign,
}

impl Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classic => "classic",
            Self::Cooperative => "cooperative",
            Self::Kip848 => "kip-848",
            Self::Assign => "assign",
            Self::Old => "0.10.0.1",
            Self::OldAssign => "assign-0.10.0.1",
        })
    }
}

/// The driver of a child process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Blocking,
    Tokio,
}

impl Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocking => "blocking",
            Self::Tokio => "tokio",
        })
    }
}

pub struct Stage<'a> {
    pub cx: &'a Context<'a>,
    pub brokers: Brokers<'a>,
    pub variant: Variant,
    pub group: String,
}

impl<'a> Stage<'a> {
    pub fn new(cx: &'a Context<'a>, variant: Variant) -> Result<Self> {
        let version = match variant {
            Variant::Old | Variant::OldAssign => Version::V0_10,
            _ => Version::V4_4,
        };
        Ok(Self { cx, brokers: Brokers::get(cx, version)?, variant, group: cx.unique_name() })
    }

    /// A consumer with nothing set but the address, the group and its protocol.
    pub fn consumer(&self) -> Settings<'_> {
        let settings = Settings { stage: self, text: String::new() };
        let settings = settings.set("bootstrap.servers", self.brokers.cluster.bootstrap());
        let settings = settings.set("group.id", &self.group);
        match self.variant {
            Variant::Kip848 => settings.set("group.protocol", "consumer"),
            Variant::Cooperative => {
                settings.set("partition.assignment.strategy", "cooperative-sticky")
            }
            _ => settings,
        }
    }

    /// The same, with a session of [`SESSION`].
    pub fn consumer_with_short_session(&self) -> Result<Settings<'_>> {
        self.consumer_with_session(SESSION)
    }

    pub fn consumer_with_session(&self, session: Duration) -> Result<Settings<'_>> {
        if self.variant != Variant::Kip848 {
            return Ok(self.consumer().set("session.timeout.ms", session.as_millis()));
        }
        self.brokers.set_session(&self.group, session)?;
        Ok(self.consumer().set("group.consumer.session.timeout.ms", session.as_millis()))
    }

    /// The group's offset for partition 0.
    pub fn committed(&self, topic: &Topic) -> Result<Option<i64>> {
        Ok(admin::committed(topic, &self.group)?.remove(&0))
    }

    pub fn await_commit(&self, topic: &Topic, offset: i64) -> Result<()> {
        let mut last = None;
        let reached = process::wait_for(&format!("a commit of {offset}"), WAIT_LIMIT, || {
            last = self.committed(topic)?;
            Ok((last == Some(offset)).then_some(()))
        });
        reached.with_context(|| format!("the group's offset is {last:?}"))
    }
}

/// The properties of a consumer, which can start many.
#[derive(Clone)]
pub struct Settings<'a> {
    stage: &'a Stage<'a>,
    text: String,
}

impl Settings<'_> {
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.text += &format!("{key}={value}\n");
        self
    }

    /// Replaces `bootstrap.servers`.
    pub fn at(self, bootstrap: impl Display) -> Self {
        self.set("bootstrap.servers", bootstrap)
    }

    pub fn latest(self) -> Self {
        self.set("auto.offset.reset", "latest")
    }

    pub fn short_request_timeout(self) -> Self {
        self.set("request.timeout.ms", REQUEST_TIMEOUT.as_millis())
    }

    pub fn properties(&self) -> Result<Properties> {
        Ok(Properties::parse(&self.text)?)
    }

    /// Starts a consumer in this process. By hand, it reads partition 0 of each topic.
    pub fn read<'t>(&self, topics: impl IntoIterator<Item = &'t Topic>) -> Result<Reader> {
        let reader = Reader::new(&self.properties()?.config()?)?;
        let mut names = topics.into_iter().map(|topic| &topic.name);
        match self.stage.variant {
            Variant::Assign | Variant::OldAssign => {
                names.try_for_each(|name| reader.consumer.assign(name, 0))?;
            }
            _ => reader.consumer.subscribe(names)?,
        }
        Ok(reader)
    }

    /// Starts the program `application`, has it read `topic` as [`read`](Self::read) does, and gives
    /// it more `lines`.
    pub fn spawn(&self, driver: Driver, topic: &Topic, lines: &[&str]) -> Result<Consumer> {
        let child = self.spawn_idle(driver)?;
        let verb = match self.stage.variant {
            Variant::Assign | Variant::OldAssign => "assign",
            _ => "subscribe",
        };
        child.send_line(&format!("{verb} {}", topic.name))?;
        lines.iter().try_for_each(|line| child.send_line(line))?;
        Ok(child)
    }

    /// Starts the program `application`.
    pub fn spawn_idle(&self, driver: Driver) -> Result<Consumer> {
        let mut command = Command::new(application()?);
        self.stage.cx.adopt("application", command.args([&driver.to_string(), &self.text]))
    }
}

/// Builds the program, unless that has been done.
fn application() -> Result<PathBuf> {
    static BUILT: Mutex<bool> = Mutex::new(false);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !*built {
        let mut cargo = process::cargo();
        cargo.args(["build", "--quiet", "--manifest-path", "xtask/interop/Cargo.toml"]);
        process::run(cargo.args(["--bin", "application"]))?;
        *built = true;
    }
    Ok(xtask::target_dir().join("debug/application"))
}
