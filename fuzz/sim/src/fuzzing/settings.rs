//! The cluster that a script starts with, and the settings of our consumers on it.
//!
//! All times are short, because a fuzzer pays for every heartbeat and every empty fetch.

use std::time::Duration;

use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker;
use kafka_group::coordinator;
use kafka_wire::ApiKey;

use crate::{Cluster, Config};

/// The address of the first node.
pub const BOOTSTRAP: &str = "node-0:9092";
/// The one topic. It starts with two partitions, and can grow to four.
pub const TOPIC: &str = "orders";
/// The group that the other members join.
pub const GROUP: &str = "billing";
/// The broker's session timeout under KIP-848. A classic member may ask for this, or for more.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(4);

const FIRST_PARTITIONS: i32 = 2;
pub(super) const MAX_PARTITIONS: i32 = 4;
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

/// The highest versions of Kafka 4.0, whose commits have no topic ids.
const KAFKA_4_0: &[(ApiKey, i16)] =
    &[(ApiKey::FETCH, 17), (ApiKey::OFFSET_COMMIT, 9), (ApiKey::OFFSET_FETCH, 9)];

/// The highest versions of Kafka 2.3, which has neither topic ids nor flexible versions.
const KAFKA_2_3: &[(ApiKey, i16)] = &[
    (ApiKey::API_VERSIONS, 2),
    (ApiKey::CONSUMER_GROUP_HEARTBEAT, -1),
    (ApiKey::FETCH, 11),
    (ApiKey::FIND_COORDINATOR, 2),
    (ApiKey::HEARTBEAT, 3),
    (ApiKey::JOIN_GROUP, 5),
    (ApiKey::LEAVE_GROUP, 2),
    (ApiKey::LIST_OFFSETS, 5),
    (ApiKey::METADATA, 8),
    (ApiKey::OFFSET_COMMIT, 7),
    (ApiKey::OFFSET_FETCH, 5),
    (ApiKey::OFFSET_FOR_LEADER_EPOCH, 3),
    (ApiKey::SYNC_GROUP, 3),
];

/// What the first byte of an input chooses.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub protocol: Protocol,
    pub is_cooperative: bool,
    pub nodes: u8,
    pub is_older: bool,
    pub may_lie: bool,
}

impl Setup {
    pub fn new(byte: u8, protocols: &[Protocol]) -> Self {
        let protocol = protocols.iter().cycle().nth(usize::from(byte & 1));
        Self {
            protocol: protocol.copied().unwrap_or_default(),
            is_cooperative: byte & 2 != 0,
            nodes: [1, 1, 2, 3][usize::from(byte >> 2 & 3)],
            is_older: byte >> 4 & 3 == 3,
            may_lie: byte >> 6 == 3,
        }
    }

    pub fn cluster(self) -> Cluster {
        let coordinator = coordinator::Config::new()
            .with_initial_rebalance_delay(Duration::ZERO)
            .with_assignment_interval(Duration::ZERO)
            .with_heartbeat_interval(HEARTBEAT_INTERVAL)
            .with_consumer_session_timeout(SESSION_TIMEOUT)
            .with_session_timeout_range(SESSION_TIMEOUT, Duration::from_mins(30));
        let max_versions = match (self.is_older, self.protocol) {
            (false, _) => &[],
            (true, Protocol::Classic) => KAFKA_2_3,
            (true, _) => KAFKA_4_0,
        };
        let config = Config::new()
            .with_nodes(self.nodes.into())
            .with_racks(&["east", "west"])
            .with_topics(&[(TOPIC, FIRST_PARTITIONS)])
            .with_offsets_partitions(1)
            .with_coordinator(coordinator)
            .with_max_versions(max_versions);
        Cluster::new(config, 0).expect("these settings are valid")
    }
}

pub(super) fn group_config(protocol: Protocol) -> member::Config<'static> {
    let config = member::Config::new(GROUP)
        .with_protocol(protocol)
        .with_max_poll_interval(2 * SESSION_TIMEOUT)
        .with_request_timeout(REQUEST_TIMEOUT);
    match protocol {
        Protocol::Classic => {
            config.with_session_timeout(SESSION_TIMEOUT).with_heartbeat_interval(HEARTBEAT_INTERVAL)
        }
        _ => config.with_broker_session_timeout(SESSION_TIMEOUT),
    }
}

pub(super) fn consumer_config(group: member::Config<'_>) -> kafka_consumer::Config<'_> {
    let offsets = tracker::Config::new()
        .with_auto_commit_interval(Duration::from_secs(2))
        .with_commit_timeout(2 * REQUEST_TIMEOUT);
    kafka_consumer::Config::new(BOOTSTRAP)
        .with_group(group)
        .with_offsets(offsets)
        .with_fetch_max_wait(Duration::from_secs(2))
        .with_request_timeout(REQUEST_TIMEOUT)
        .with_metadata_max_age(Duration::from_secs(10))
}
