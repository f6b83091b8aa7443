//! The cluster that copiers work on, which is theirs alone, so that its brokers can be restarted.

use std::fmt;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use kafka_sim::{Broker, Config};
use xtask::kafka::{Cluster, Spec, Version};
use xtask::process::Signal;

use super::copiers::SESSION;

const NODES: u16 = 3;
/// By default, Kafka looks for transactions that have timed out only every 10 s.
const TIMEOUT_CHECKS: &str = "transaction.abort.timed.out.transaction.cleanup.interval.ms";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kafka { version: Version, brokers: usize },
    Embedded { transaction_version: u8 },
}

pub enum Site {
    Kafka(Box<Cluster>, usize),
    Embedded(Broker),
}

impl Site {
    pub fn start(kind: Kind) -> Result<Self> {
        let session = SESSION.as_millis().to_string();
        Ok(match kind {
            Kind::Kafka { version, brokers } => {
                let mut spec = quick_to_abort(version).with_brokers(brokers);
                if version == Version::V4_4 {
                    spec = spec.with_property("group.consumer.session.timeout.ms", &session);
                }
                Self::Kafka(Box::new(Cluster::start(spec)?), brokers)
            }
            Kind::Embedded { transaction_version } => {
                let properties = [
                    ("transaction.version", &*transaction_version.to_string()),
                    (TIMEOUT_CHECKS, "500"),
                    ("group.min.session.timeout.ms", &session),
                    ("group.consumer.session.timeout.ms", &session),
                    ("group.consumer.heartbeat.interval.ms", "500"),
                ];
                let config = Config::new().with_nodes(NODES).with_properties(&properties);
                let config = config.with_load_delay(Duration::from_millis(200));
                Self::Embedded(Broker::serve(config, 0)?)
            }
        })
    }

    pub fn bootstrap(&self) -> String {
        match self {
            Self::Kafka(cluster, _) => cluster.bootstrap(),
            Self::Embedded(broker) => broker.bootstrap(),
        }
    }

    pub fn log(&self) -> Result<String> {
        match self {
            Self::Kafka(cluster, _) => cluster.log(),
            Self::Embedded(_) => Ok(String::new()),
        }
    }

    /// Stops a broker, and returns once it serves again. The brokers take turns.
    pub fn restart(&self, turn: usize) -> Result<()> {
        match self {
            Self::Kafka(cluster, brokers) => {
                // After a crash, a broker fails to start while ZooKeeper still has its session.
                let may_crash = cluster.spec().version() == Version::V4_4 && turn.is_multiple_of(2);
                let signal = if may_crash { Signal::Kill } else { Signal::Terminate };
                cluster.signal_broker(turn % brokers, signal)?;
                cluster.restart_broker(turn % brokers)
            }
            Self::Embedded(broker) => {
                let node = i32::try_from(turn % usize::from(NODES))?;
                broker.with(|cluster, now| cluster.stop_node(now, node))?;
                thread::sleep(Duration::from_secs(1));
                Ok(broker.with(|cluster, now| cluster.start_node(now, node))?)
            }
        }
    }
}

pub fn quick_to_abort(version: Version) -> Spec {
    Spec::default().with_version(version).with_property(TIMEOUT_CHECKS, "500")
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka { version, .. } => write!(f, "kafka/{version}"),
            Self::Embedded { transaction_version } => write!(f, "embedded/v{transaction_version}"),
        }
    }
}
