//! The clients, and how each is built and started.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use xtask::kafka::{Jvm, Tool, Version};
use xtask::{peers, process};

/// A Kafka client library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// Our `verifiable` example. It only consumes.
    Ours,
    /// Apache Kafka's own, of the newest release.
    Java,
    /// Apache Kafka 3.9's, which also works with very old brokers.
    Java39,
    /// librdkafka, through the confluent-kafka wheel.
    Librdkafka,
    /// franz-go.
    FranzGo,
    /// sarama.
    Sarama,
}

/// How a group shares its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Classic and eager, with the range assignor.
    Range,
    /// Classic and eager, with the round-robin assignor.
    RoundRobin,
    /// Classic and eager, with the sticky assignor.
    Sticky,
    /// Classic and cooperative (KIP-429).
    CooperativeSticky,
    /// The broker assigns (KIP-848).
    Consumer,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// With the flags and events of `VerifiableConsumer`.
    Consume,
    /// The same for `--max-messages` records, each printed with its headers and timestamp.
    Read,
    /// Like `Read`, for all the committed records. Only Java does it.
    ReadCommitted,
    /// The records on standard input.
    Produce,
}

impl Client {
    /// The other people's clients, at their newest.
    pub const PEERS: [Self; 4] = [Self::Java, Self::Librdkafka, Self::FranzGo, Self::Sarama];

    /// Whether it can be in a group of that kind.
    pub fn supports(self, protocol: Protocol) -> bool {
        !matches!(
            (self, protocol),
            (Self::Librdkafka, Protocol::Sticky)
                | (Self::Sarama | Self::Java39, Protocol::Consumer)
        )
    }

    /// Builds or fetches it now, rather than when it is first started.
    pub fn prepare(self) -> Result<()> {
        self.command(Role::Consume).map(drop)
    }

    /// Builds or fetches the client, unless that has been done, and gives the command for `role`.
    pub(crate) fn command(self, role: Role) -> Result<Command> {
        let mut command = match self {
            Self::Ours => Command::new(example("verifiable")?),
            Self::Java => return java(Version::V4_4, role),
            Self::Java39 => return java(Version::V3_9, role),
            Self::Librdkafka => {
                let dir = peers::dir().join("python");
                let tools = peers::python_environment(&dir.join("requirements.txt"))?;
                let mut python = Command::new(tools.join("python"));
                python.arg(dir.join("librdkafka.py")).env("PYTHONUTF8", "1");
                python
            }
            Self::FranzGo | Self::Sarama => {
                let mut peer = Command::new(peers::go_program(&peers::dir().join("go"))?);
                peer.arg(self.to_string());
                peer
            }
        };
        match (self, role) {
            (Self::Ours, Role::Produce) => bail!("our `verifiable` does not produce"),
            (_, Role::ReadCommitted) => bail!("only Java reads to the end"),
            (Self::Ours, _) => command.arg("--verbose"),
            (_, Role::Produce) => command.arg("produce"),
            (_, Role::Consume | Role::Read) => command.args(["consume", "--verbose"]),
        };
        Ok(command)
    }
}

fn java(version: Version, role: Role) -> Result<Command> {
    let jvm = Jvm::new(version)?;
    let own = |jvm: Jvm| jvm.compile(&[peers::dir().join("java/RecordPeer.java")]);
    let (mut command, arg) = match role {
        Role::Consume => (jvm.command_logging(Tool::VERIFIABLE_CONSUMER, "info")?, "--verbose"),
        Role::Read => (own(jvm)?.command("RecordPeer")?, "read"),
        Role::ReadCommitted => (own(jvm)?.command("RecordPeer")?, "read-committed"),
        Role::Produce => (own(jvm)?.command("RecordPeer")?, "produce"),
    };
    command.arg(arg);
    Ok(command)
}

/// Whether the examples are built with TLS, which compiles C. The demo does without.
pub(crate) static WITH_TLS: AtomicBool = AtomicBool::new(false);

/// Builds the examples of the consumer and the producer, unless that has been done, and gives the path of one.
pub fn example(name: &str) -> Result<PathBuf> {
    static BUILT: Mutex<bool> = Mutex::new(false);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !*built {
        let mut cargo = process::cargo();
        let features = if WITH_TLS.load(Ordering::Relaxed) { "cli,rustls" } else { "cli" };
        cargo.args(["build", "--quiet", "-p", "kafka-consumer", "-p", "kafka-producer"]);
        cargo.args(["--features", features]);
        process::run(cargo.arg("--examples"))?;
        *built = true;
    }
    Ok(xtask::target_dir().join("debug/examples").join(name))
}

impl Protocol {
    /// Every one.
    pub const ALL: [Self; 5] =
        [Self::Range, Self::RoundRobin, Self::Sticky, Self::CooperativeSticky, Self::Consumer];
    /// One of each way to rebalance: eager, cooperative and KIP-848.
    pub const KINDS: [Self; 3] = [Self::Range, Self::CooperativeSticky, Self::Consumer];

    pub(crate) fn flags(self) -> [String; 2] {
        let class = match self {
            Self::Range => "RangeAssignor",
            Self::RoundRobin => "RoundRobinAssignor",
            Self::Sticky => "StickyAssignor",
            Self::CooperativeSticky => "CooperativeStickyAssignor",
            Self::Consumer => return ["--group-protocol".into(), "consumer".into()],
        };
        ["--assignment-strategy".into(), format!("org.apache.kafka.clients.consumer.{class}")]
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ours => "ours",
            Self::Java => "java",
            Self::Java39 => "java39",
            Self::Librdkafka => "librdkafka",
            Self::FranzGo => "franz-go",
            Self::Sarama => "sarama",
        })
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::Sticky => "sticky",
            Self::CooperativeSticky => "cooperative-sticky",
            Self::Consumer => "kip-848",
        })
    }
}
