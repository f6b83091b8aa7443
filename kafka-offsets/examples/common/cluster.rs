//! Finding the broker to ask.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::{FindCoordinatorRequest, ListOffsetsRequest, MetadataRequest};
use kafka_wire::{ErrorCode, List};

use super::connection::Connection;

/// The timestamps that ask for the two ends of a log.
pub const START: i64 = -2;
pub const END: i64 = -1;

pub struct Cluster {
    bootstrap: String,
    connections: BTreeMap<String, Connection>,
}

impl Cluster {
    pub fn new(bootstrap: &str) -> Self {
        Self { bootstrap: bootstrap.into(), connections: BTreeMap::new() }
    }

    pub fn broker(&mut self, address: &str) -> Result<&mut Connection> {
        Ok(match self.connections.entry(address.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Connection::open(address)?),
        })
    }

    pub fn coordinator(&mut self, group: &str) -> Result<&mut Connection> {
        let broker = self.any_broker()?;
        let address = retry(|| {
            let found = broker.call(&FindCoordinatorRequest::new().with_key(group), 0)?;
            check(found.error_code()).context("cannot find the group's coordinator")?;
            Ok(address(found.host(), found.port()))
        })?;
        self.broker(&address)
    }

    /// The partitions of `topic` by the address of their leader.
    pub fn leaders(&mut self, topic: &str) -> Result<BTreeMap<String, Vec<i32>>> {
        let broker = self.any_broker()?;
        let version = broker.version::<MetadataRequest>(1..=12)?;
        let topics = [MetadataRequestTopic::new().with_name(Some(topic))];
        // Before version 4 there is no way to say no.
        let request = MetadataRequest::new().with_allow_auto_topic_creation(version < 4);
        let metadata = broker.call(&request.with_topics(Some(List::of(&topics))), version)?;
        let found = metadata.topics().first().context("the broker listed no topic")?;
        check(found.error_code()).with_context(|| format!("cannot look up topic {topic}"))?;
        let mut leaders = BTreeMap::<_, Vec<_>>::new();
        for partition in found.partitions() {
            let leader = metadata.brokers().iter().find(|b| b.node_id() == partition.leader_id());
            let leader = leader.ok_or(Refusal(ErrorCode::LEADER_NOT_AVAILABLE))?;
            let led = leaders.entry(address(leader.host(), leader.port())).or_default();
            led.push(partition.partition_index());
        }
        Ok(leaders)
    }

    /// The offset at [`START`] or [`END`] of each partition of `topic`.
    pub fn offsets(&mut self, topic: &str, timestamp: i64) -> Result<BTreeMap<i32, i64>> {
        let mut offsets = BTreeMap::new();
        for (leader, partitions) in self.leaders(topic)? {
            let broker = self.broker(&leader)?;
            let version = broker.version::<ListOffsetsRequest>(0..=7)?;
            let row = ListOffsetsPartition::new().with_timestamp(timestamp);
            let rows = partitions.iter().map(|&partition| row.with_partition_index(partition));
            let asked = ListOffsetsTopic::new().with_name(topic);
            let topics = [asked.with_partitions(List::from_iterator(&rows))];
            let request = ListOffsetsRequest::new().with_replica_id(-1);
            let response = broker.call(&request.with_topics(List::of(&topics)), version)?;
            for row in response.topics().iter().flat_map(|topic| topic.partitions()) {
                check(row.error_code())
                    .with_context(|| format!("cannot list offsets of {topic}"))?;
                let offset = row.old_style_offsets().first().unwrap_or(row.offset());
                offsets.insert(row.partition_index(), offset);
            }
        }
        Ok(offsets)
    }

    fn any_broker(&mut self) -> Result<&mut Connection> {
        self.broker(&self.bootstrap.clone())
    }
}

fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// An error code from a broker.
#[derive(Debug)]
pub struct Refusal(pub ErrorCode);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the broker answered {}", self.0)
    }
}

impl std::error::Error for Refusal {}

pub fn check(code: i16) -> Result<()> {
    ensure!(code == 0, Refusal(ErrorCode::new(code)));
    Ok(())
}

/// Repeats `attempt` for about five seconds while a broker gives a retriable error.
pub fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..25 {
        match attempt() {
            Err(error) if error.downcast_ref().is_some_and(|Refusal(code)| code.is_retriable()) => {
                thread::sleep(Duration::from_millis(200));
            }
            result => return result,
        }
    }
    attempt()
}
