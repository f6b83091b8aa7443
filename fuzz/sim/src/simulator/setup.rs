//! What stays the same throughout a run: the cluster's shape, and each member's settings.

use std::time::Duration;

use kafka_consumer::assignor::{Assignor, CooperativeSticky, Range, RoundRobin, Sticky};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{self, AckMode, CommitPolicy, ResetPolicy};
use kafka_consumer::{Config, Isolation};
use kafka_group::coordinator;
use kafka_wire::ApiKey;

use super::dice::Dice;
use crate::Cluster;

pub(super) const GROUP: &str = "group";
pub(super) const TOPICS: [&str; 2] = ["a", "b"];
pub(super) const MOST_PARTITIONS: usize = 5;
pub(super) const MOST_MEMBERS: usize = 5;
pub(super) const NODES: usize = 3;
/// The receive buffer of a member on fixed storage.
pub(super) const SMALL_BUFFER: usize = 3072;

// Kafka's timings, shrunk so that a short run crosses each of them many times.
pub(super) const SESSION: Duration = Duration::from_secs(4);
pub(super) const MAX_POLL: Duration = Duration::from_secs(6);
const HEARTBEAT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

const RACKS: [&str; NODES] = ["east", "west", "north"];
const NAMES: [&str; MOST_MEMBERS] = ["m0", "m1", "m2", "m3", "m4"];

/// The versions of Kafka 2.4, which has neither topic ids nor KIP-848.
const OLD_VERSIONS: &[(ApiKey, i16)] = &[
    (ApiKey::FETCH, 11),
    (ApiKey::LIST_OFFSETS, 5),
    (ApiKey::METADATA, 9),
    (ApiKey::OFFSET_COMMIT, 8),
    (ApiKey::OFFSET_FETCH, 6),
    (ApiKey::FIND_COORDINATOR, 3),
    (ApiKey::JOIN_GROUP, 6),
    (ApiKey::SYNC_GROUP, 4),
    (ApiKey::LEAVE_GROUP, 4),
    (ApiKey::API_VERSIONS, 3),
    (ApiKey::OFFSET_FOR_LEADER_EPOCH, 3),
    (ApiKey::CONSUMER_GROUP_HEARTBEAT, -1),
];

/// How the group rebalances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Range,
    RoundRobin,
    Sticky,
    Cooperative,
    /// Each start of a member chooses between range alone and cooperative-sticky before range.
    EagerToCooperative,
    Uniform848,
    Range848,
    /// Each start of a member chooses between the classic protocol and KIP-848.
    Mixed,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub style: Style,
    pub is_static: bool,
    pub old_broker: bool,
    pub read_committed: bool,
    /// Only such faults strike as leave hand-overs clean.
    pub gentle: bool,
    pub members: usize,
    pub partitions: [i32; 2],
}

/// The settings of one start of one member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Profile {
    pub fixed: bool,
    pub modern: bool,
    pub cooperative: bool,
    /// With 1 it acks in order. With more it acks explicitly, in any order.
    pub workers: usize,
    pub commits: CommitPolicy,
    pub rack: Option<usize>,
    pub buffered_bytes: u32,
}

impl Setup {
    pub fn new(dice: &mut Dice) -> Self {
        use Style::*;
        let style = dice.pick(&[
            Range,
            RoundRobin,
            Sticky,
            Cooperative,
            Cooperative,
            EagerToCooperative,
            Uniform848,
            Uniform848,
            Range848,
            Mixed,
        ]);
        Self {
            style,
            is_static: dice.one_in(3),
            old_broker: dice.one_in(4) && !matches!(style, Uniform848 | Range848 | Mixed),
            read_committed: dice.one_in(2),
            gentle: dice.one_in(4),
            members: dice.pick(&[1, 2, 3, 3, 4, 4]),
            partitions: [dice.within(1..=4) as i32, dice.within(1..=2) as i32],
        }
    }

    pub fn protocol_name(&self) -> &'static str {
        match self.style {
            Style::Range => "eager, range",
            Style::RoundRobin => "eager, roundrobin",
            Style::Sticky => "eager, sticky",
            Style::Cooperative => "cooperative",
            Style::EagerToCooperative => "eager and cooperative mixed",
            Style::Uniform848 => "KIP-848, uniform",
            Style::Range848 => "KIP-848, range",
            Style::Mixed => "classic and KIP-848 mixed",
        }
    }

    pub fn cluster(&self, dice: &mut Dice) -> Cluster {
        let coordinator = coordinator::Config::new()
            .with_session_timeout_range(HEARTBEAT, MAX_POLL)
            .with_initial_rebalance_delay(dice.millis(0..=500))
            .with_consumer_session_timeout(SESSION)
            .with_heartbeat_interval(HEARTBEAT)
            .with_assignment_interval(dice.millis(0..=1000));
        let topics = [0, 1].map(|topic| (TOPICS[topic], self.partitions[topic]));
        let config = crate::Config::new()
            .with_nodes(NODES as u16)
            .with_racks(&RACKS)
            .with_topics(&topics)
            .with_offsets_partitions(1)
            .with_coordinator(coordinator)
            .with_load_delay(dice.millis(0..=400))
            .with_max_versions(if self.old_broker { OLD_VERSIONS } else { &[] });
        Cluster::new(config, dice.seed()).expect("the cluster's settings are in range")
    }

    pub fn profile(&self, dice: &mut Dice) -> Profile {
        use CommitPolicy::*;
        let either = dice.one_in(2);
        Profile {
            // The eager sticky assignor needs a heap.
            fixed: dice.one_in(2) && self.style != Style::Sticky,
            modern: matches!(self.style, Style::Uniform848 | Style::Range848)
                || (self.style == Style::Mixed && either),
            cooperative: matches!(self.style, Style::Cooperative | Style::Mixed)
                || (self.style == Style::EagerToCooperative && either),
            workers: dice.pick(&[1, 1, 3, 12]),
            commits: dice.pick(&[Automatic, Automatic, OnHandOver, Manual]),
            rack: dice.one_in(3).then(|| dice.below(NODES)),
            buffered_bytes: dice.pick(&[600, 1 << 20]),
        }
    }

    pub fn config(&self, member: usize, profile: &Profile) -> Config<'static> {
        let assignors: &[&dyn Assignor] = match (self.style, profile.cooperative) {
            (Style::EagerToCooperative, true) => &[&CooperativeSticky, &Range],
            (_, true) => &[&CooperativeSticky],
            (Style::RoundRobin, _) => &[&RoundRobin],
            (Style::Sticky, _) => &[&Sticky],
            _ => &[&Range],
        };
        let mut group = member::Config::new(GROUP)
            .with_max_poll_interval(MAX_POLL)
            .with_request_timeout(REQUEST_TIMEOUT);
        group = match profile.modern {
            true => group.with_protocol(Protocol::Consumer).with_broker_session_timeout(SESSION),
            false => group
                .with_assignors(assignors)
                .with_session_timeout(SESSION)
                .with_heartbeat_interval(HEARTBEAT),
        };
        if self.style == Style::Range848 {
            group = group.with_server_assignor("range");
        }
        if self.is_static {
            group = group.with_instance_id(NAMES[member]);
        }
        let offsets = tracker::Config::new()
            .with_ack_mode(if profile.workers > 1 { AckMode::Explicit } else { AckMode::InOrder })
            .with_commit_policy(profile.commits)
            .with_reset_policy(ResetPolicy::Earliest)
            .with_auto_commit_interval(Duration::from_millis(1500))
            .with_commit_timeout(Duration::from_secs(5))
            .with_max_unfinished(6);
        let isolation =
            if self.read_committed { Isolation::ReadCommitted } else { Isolation::ReadUncommitted };
        Config::new("node-0:9092,node-1:9093,node-2:9094")
            .with_client_id(NAMES[member])
            .with_rack(profile.rack.map_or("", |rack| RACKS[rack]))
            .with_group(group)
            .with_offsets(offsets)
            .with_isolation(isolation)
            .with_request_timeout(REQUEST_TIMEOUT)
            .with_connect_timeout(Duration::from_secs(2))
            .with_metadata_max_age(Duration::from_secs(6))
            .with_fetch_max_wait(Duration::from_secs(2))
            .with_partition_fetch_bytes(700)
            .with_max_buffered_bytes(profile.buffered_bytes)
            .with_receive_capacity(if profile.fixed { SMALL_BUFFER as u32 } else { u32::MAX })
    }
}
