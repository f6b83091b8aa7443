//! The cluster that copiers work on, which is theirs alone, so that its brokers can be restarted.

use std::fmt;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use interop::{Connection, WAIT_LIMIT};
use kafka_sim::{Broker, Config};
use kafka_wire::messages::MetadataRequest;
use xtask::kafka::{Cluster, Spec, Version};
use xtask::process::{Signal, wait_for};

use super::copiers::SESSION;

/// Every partition must keep a leader. Kafka 4.4.0 takes one that has none for deleted, and ends a
/// transaction without writing the marker there. The producer's next commit then takes in what was aborted.
const NODES: u16 = 3;
/// By default, Kafka looks for transactions that have timed out only every 10 s.
const TIMEOUT_CHECKS: &str = "transaction.abort.timed.out.transaction.cleanup.interval.ms";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kafka(Version),
    Embedded { transaction_version: u8 },
}

pub enum Site {
    Kafka(Box<Cluster>),
    Embedded(Broker),
}

impl Site {
    pub fn start(kind: Kind) -> Result<Self> {
        let session = SESSION.as_millis().to_string();
        Ok(match kind {
            Kind::Kafka(version) => {
                let mut spec = quick_to_abort(version)
                    .with_brokers(NODES.into())
                    .with_property("default.replication.factor", &NODES.to_string());
                if version == Version::V4_4 {
                    spec = spec.with_property("group.consumer.session.timeout.ms", &session);
                }
                Self::Kafka(Box::new(Cluster::start(spec)?))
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
            Self::Kafka(cluster) => cluster.bootstrap(),
            Self::Embedded(broker) => broker.bootstrap(),
        }
    }

    pub fn log(&self) -> Result<String> {
        match self {
            Self::Kafka(cluster) => cluster.log(),
            Self::Embedded(_) => Ok(String::new()),
        }
    }

    /// Stops a broker, and returns once it serves again. The brokers take turns.
    pub fn restart(&self, turn: usize) -> Result<()> {
        let node = turn % usize::from(NODES);
        match self {
            Self::Kafka(cluster) => {
                // After a crash, a broker fails to start while ZooKeeper still has its session.
                let may_crash = cluster.spec().version() == Version::V4_4 && turn.is_multiple_of(2);
                let signal = if may_crash { Signal::Kill } else { Signal::Terminate };
                cluster.signal_broker(node, signal)?;
                cluster.restart_broker(node)?;
                wait_for("the replicas to catch up", WAIT_LIMIT, || {
                    let mut broker = Connection::open(&cluster.address(node))?;
                    let topics =
                        broker.call(&MetadataRequest::new().with_topics(None), 4)?.topics();
                    let mut partitions = topics.iter().flat_map(|topic| topic.partitions());
                    let is_in_sync =
                        partitions.all(|it| it.isr_nodes().len() == it.replica_nodes().len());
                    Ok((is_in_sync && !topics.is_empty()).then_some(()))
                })
            }
            Self::Embedded(broker) => {
                let node = i32::try_from(node)?;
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
            Self::Kafka(version) => write!(f, "kafka/{version}"),
            Self::Embedded { transaction_version } => write!(f, "embedded/v{transaction_version}"),
        }
    }
}
