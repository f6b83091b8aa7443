//! What stays the same throughout a run: the cluster's shape, and each member's settings.

use std::time::Duration;

use kafka_consumer::assignor::{Assignor, CooperativeSticky, Range, RoundRobin, Sticky};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{self, CommitPolicy, ResetPolicy};
use kafka_consumer::{Config, Isolation};
use kafka_group::coordinator;
use kafka_wire::ApiKey;

use super::habits::Habits;
use super::random::Random;
use crate::Cluster;

pub(super) const GROUP: &str = "group";
pub(super) const TOPICS: [&str; 2] = ["a", "b"];
pub(super) const MAX_PARTITIONS: usize = 5;
pub(super) const MAX_MEMBERS: usize = 5;
pub(super) const NODES: usize = 3;
/// The receive buffer of a member on fixed storage.
pub(super) const SMALL_BUFFER: usize = 3072;
/// The capacities of fixed storage for each partition.
pub(super) const FIXED_ACK_BLOCKS: usize = 4;
pub(super) const FIXED_METADATA_BYTES: usize = 40;
pub(super) const FIXED_GIVEN_BACK: usize = 2;
/// The default of the broker's `offset.metadata.max.bytes`.
pub(super) const USUAL_METADATA_BYTES: usize = 4096;

/// The least that Kafka allows.
pub(super) const OFFSETS_RETENTION: Duration = Duration::from_mins(1);
pub(super) const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
pub(super) const BOOTSTRAP: &str = "node-0:9092,node-1:9093,node-2:9094";

/// The times that the checks and the faults go by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timings {
    pub session: Duration,
    pub max_poll: Duration,
    pub request_timeout: Duration,
    pub metadata_age: Duration,
    pub fault_phase: Duration,
    /// It outlasts a session and a rebalance.
    pub longest_fault: Duration,
    /// How long after the last fault has ended the group must have read everything.
    pub time_to_settle: Duration,
}

/// Kafka's timings, shrunk so that a short run crosses each of them many times.
const SHORT: Timings = Timings {
    session: Duration::from_secs(4),
    max_poll: Duration::from_secs(6),
    request_timeout: Duration::from_secs(3),
    metadata_age: Duration::from_secs(6),
    fault_phase: Duration::from_secs(24),
    longest_fault: Duration::from_secs(9),
    time_to_settle: Duration::from_secs(150),
};
const SHORT_HEARTBEAT: Duration = Duration::from_secs(1);

/// What a consumer has with no setting. New partitions are noticed after five minutes.
const REAL: Timings = Timings {
    session: Duration::from_secs(45),
    max_poll: Duration::from_mins(5),
    request_timeout: Duration::from_secs(30),
    metadata_age: Duration::from_mins(5),
    fault_phase: Duration::from_secs(60),
    longest_fault: Duration::from_secs(70),
    time_to_settle: Duration::from_mins(15),
};

const RACKS: [&str; NODES] = ["east", "west", "north"];
const NAMES: [&str; MAX_MEMBERS] = ["m0", "m1", "m2", "m3", "m4"];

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

/// What Kafka 4.1 lacks. From 2.8 until then topics have ids, and offsets go by name alone.
const VERSIONS_BY_NAME: &[(ApiKey, i16)] = &[(ApiKey::OFFSET_COMMIT, 9), (ApiKey::OFFSET_FETCH, 9)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Broker {
    Current,
    CommitsByName,
    NoTopicIds,
}

/// How partitions come to their readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// The classic protocol, with no assignor named.
    DefaultAssignors,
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
    /// Nobody is a member. Each partition is given to one consumer with `assign`, and its offsets
    /// are stored in the group.
    ByHand,
}

/// How much of a consumer's configuration is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Settings {
    Chosen,
    /// Timings and sizes are shrunk. Reset policy, isolation, creation of topics, assignors, ack
    /// mode and commit policy are left unset.
    DefaultPolicies,
    AddressAndGroup,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub style: Style,
    pub settings: Settings,
    pub is_static: bool,
    pub broker: Broker,
    /// What the checks expect of the consumers, whether it is set or is the default.
    pub read_committed: bool,
    /// The reset policy is latest. Otherwise the checks expect earliest.
    pub latest: bool,
    /// Only faults that leave hand-overs clean are injected.
    pub gentle: bool,
    /// Records and events take the applications time, by chance.
    pub has_delays: bool,
    /// Most of the consumers store acks with their commits.
    pub stores_acks: bool,
    /// The longest metadata that the coordinator takes with a commit.
    pub max_metadata: usize,
    /// A topic with none is missing at first.
    pub partitions: [i32; 2],
    pub initial_rebalance_delay: Duration,
    pub assignment_interval: Duration,
    pub load_delay: Duration,
}

/// What a member asks its group for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subscription {
    Topics(&'static [&'static str]),
    Pattern(&'static str),
}

impl Subscription {
    pub const ALL: Self = Self::Topics(&TOPICS);
    pub const ALL_BY_PATTERN: Self = Self::Pattern("[ab]");
}

/// The settings of one start of one member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Profile {
    pub fixed: bool,
    pub kip_848: bool,
    pub cooperative: bool,
    pub habits: Habits,
    pub commits: CommitPolicy,
    pub rack: Option<usize>,
    pub buffered_bytes: u32,
    pub subscription: Subscription,
    /// `allow.auto.create.topics`, which only a script with patterns sets.
    pub may_create_topics: bool,
}

impl Profile {
    /// A consumer with room for a single reply fetches from one node after the other.
    pub fn slowness_of_fetches(&self) -> u32 {
        let has_one_frame = self.fixed && self.habits.workers == 1;
        if has_one_frame || self.buffered_bytes < SMALL_BUFFER as u32 { NODES as u32 } else { 1 }
    }
}

impl Setup {
    pub fn new(random: &mut Random) -> Self {
        use Style::*;
        let settings = match random.below(64) {
            0..42 => Settings::Chosen,
            42..63 => Settings::DefaultPolicies,
            _ => Settings::AddressAndGroup,
        };
        let style = random.pick(match settings {
            Settings::Chosen => &[
                Range,
                RoundRobin,
                Sticky,
                Cooperative,
                Cooperative,
                EagerToCooperative,
                Uniform848,
                Uniform848,
                Range848,
                ByHand,
                Mixed,
            ],
            Settings::DefaultPolicies => {
                &[DefaultAssignors, DefaultAssignors, Uniform848, Uniform848, ByHand]
            }
            Settings::AddressAndGroup => &[DefaultAssignors, DefaultAssignors, ByHand],
        });
        let is_chosen = settings == Settings::Chosen;
        Self {
            style,
            settings,
            is_static: random.one_in(3) && style != ByHand && settings != Settings::AddressAndGroup,
            broker: match random.below(4) {
                0 if !matches!(style, Uniform848 | Range848 | Mixed) => Broker::NoTopicIds,
                1 => Broker::CommitsByName,
                _ => Broker::Current,
            },
            read_committed: random.one_in(2) || !is_chosen,
            latest: random.one_in(3) && is_chosen,
            gentle: random.one_in(5),
            has_delays: true,
            partitions: [random.within(1..=4) as i32, random.pick(&[1, 1, 1, 2, 2, 2, 2, 0])],
            initial_rebalance_delay: random.millis(0..=500),
            assignment_interval: random.millis(0..=1000),
            load_delay: random.millis(0..=400),
            stores_acks: random.one_in(2) && is_chosen,
            // That is room for one short range.
            max_metadata: if random.one_in(8) { 31 } else { USUAL_METADATA_BYTES },
        }
    }

    pub fn timings(&self) -> Timings {
        if self.settings == Settings::AddressAndGroup { REAL } else { SHORT }
    }

    /// A little longer than a consumer allows at first.
    pub fn slow_connect(&self) -> Duration {
        Duration::from_millis(if self.settings == Settings::AddressAndGroup {
            12_500
        } else {
            2500
        })
    }

    pub fn has_topic_ids(&self) -> bool {
        self.broker != Broker::NoTopicIds
    }

    pub fn protocol_name(&self) -> &'static str {
        match self.style {
            Style::DefaultAssignors => "classic, no assignor named",
            Style::Range => "eager, range",
            Style::RoundRobin => "eager, roundrobin",
            Style::Sticky => "eager, sticky",
            Style::Cooperative => "cooperative",
            Style::EagerToCooperative => "eager and cooperative mixed",
            Style::Uniform848 => "KIP-848, uniform",
            Style::Range848 => "KIP-848, range",
            Style::Mixed => "classic and KIP-848 mixed",
            Style::ByHand => "none: assigned by hand",
        }
    }

    pub fn settings_name(&self) -> &'static str {
        match (self.settings, self.latest, self.read_committed) {
            (Settings::AddressAndGroup, ..) => "nothing but address and group",
            (Settings::DefaultPolicies, ..) => "default policies",
            (Settings::Chosen, false, true) => "earliest, read_committed",
            (Settings::Chosen, false, false) => "earliest, read_uncommitted",
            (Settings::Chosen, true, true) => "latest, read_committed",
            (Settings::Chosen, true, false) => "latest, read_uncommitted",
        }
    }

    pub fn coordinator(&self) -> coordinator::Config {
        match self.settings {
            Settings::AddressAndGroup => coordinator::Config::new(),
            _ => coordinator::Config::new()
                .with_session_timeout_range(SHORT_HEARTBEAT, SHORT.max_poll)
                .with_initial_rebalance_delay(self.initial_rebalance_delay)
                .with_consumer_session_timeout(SHORT.session)
                .with_heartbeat_interval(SHORT_HEARTBEAT)
                .with_assignment_interval(self.assignment_interval),
        }
    }

    pub fn cluster(&self, seed: u64) -> Cluster {
        let topics = TOPICS.into_iter().zip(self.partitions);
        let topics: Vec<_> = topics.filter(|&(_, count)| count > 0).collect();
        let mut config = crate::Config::new()
            .with_nodes(NODES as u16)
            .with_racks(&RACKS)
            .with_topics(&topics)
            // As Kafka does by default, so that a consumer which allows it is found out.
            .with_auto_create_topics(true)
            .with_offsets_partitions(1)
            .with_offsets_retention(OFFSETS_RETENTION)
            .with_sweep_interval(SWEEP_INTERVAL)
            .with_coordinator(self.coordinator())
            .with_load_delay(self.load_delay)
            .with_max_versions(match self.broker {
                Broker::Current => &[],
                Broker::CommitsByName => VERSIONS_BY_NAME,
                Broker::NoTopicIds => OLD_VERSIONS,
            });
        config.max_commit_metadata = self.max_metadata;
        Cluster::new(config, seed).expect("the cluster's settings are in range")
    }

    pub fn profile(&self, random: &mut Random) -> Profile {
        use CommitPolicy::*;
        let (either, is_chosen) = (random.one_in(2), self.settings == Settings::Chosen);
        let is_tuned = self.settings != Settings::AddressAndGroup;
        let stores_acks = self.stores_acks && !random.one_in(8);
        Profile {
            // The eager sticky assignor needs a heap.
            fixed: random.one_in(2) && self.style != Style::Sticky && is_tuned,
            kip_848: matches!(self.style, Style::Uniform848 | Style::Range848)
                || (self.style == Style::Mixed && either),
            cooperative: matches!(self.style, Style::Cooperative | Style::Mixed)
                || (self.style == Style::EagerToCooperative && either),
            habits: if is_chosen { Habits::any(random, stores_acks) } else { Habits::IN_ORDER },
            commits: random.pick(match is_chosen {
                true => &[Automatic, Automatic, OnHandOver, Manual],
                false => &[Automatic],
            }),
            rack: (random.one_in(3) && is_tuned).then(|| random.below(NODES)),
            buffered_bytes: random.pick(if is_tuned { &[600, 1 << 20] } else { &[100 << 20] }),
            may_create_topics: false,
            subscription: match random.one_in(4) {
                true => Subscription::ALL_BY_PATTERN,
                false => Subscription::ALL,
            },
        }
    }

    pub fn config(&self, member: usize, profile: &Profile) -> Config<'static> {
        let mut config = Config::new(BOOTSTRAP);
        if self.settings == Settings::AddressAndGroup {
            return config.with_group(member::Config::new(GROUP));
        }
        let mut offsets = tracker::Config::new()
            .with_auto_commit_interval(Duration::from_millis(1500))
            .with_commit_timeout(Duration::from_secs(5))
            .with_max_unfinished(profile.habits.max_unfinished);
        if self.settings == Settings::Chosen {
            let reset = if self.latest { ResetPolicy::Latest } else { ResetPolicy::Earliest };
            offsets = profile.habits.apply_to(offsets).with_commit_policy(profile.commits);
            offsets = offsets.with_reset_policy(reset);
            config = config.with_isolation(match self.read_committed {
                true => Isolation::ReadCommitted,
                false => Isolation::ReadUncommitted,
            });
        }
        if profile.may_create_topics {
            config = config.with_auto_create_topics(true);
        }
        config
            .with_client_id(NAMES[member])
            .with_rack(profile.rack.map_or("", |rack| RACKS[rack]))
            .with_group(self.group_config(member, profile))
            .with_offsets(offsets)
            .with_request_timeout(SHORT.request_timeout)
            .with_connect_timeout(Duration::from_secs(2))
            .with_metadata_max_age(SHORT.metadata_age)
            .with_fetch_max_wait(Duration::from_secs(2))
            .with_partition_fetch_bytes(700)
            .with_max_buffered_bytes(profile.buffered_bytes)
            .with_receive_capacity(if profile.fixed { SMALL_BUFFER as u32 } else { u32::MAX })
    }

    fn group_config(&self, member: usize, profile: &Profile) -> member::Config<'static> {
        let mut group = member::Config::new(GROUP)
            .with_max_poll_interval(SHORT.max_poll)
            .with_request_timeout(SHORT.request_timeout);
        if self.is_static {
            group = group.with_instance_id(NAMES[member]);
        }
        if self.style == Style::Range848 {
            group = group.with_server_assignor("range");
        }
        if profile.kip_848 {
            let group = group.with_protocol(Protocol::Consumer);
            return group.with_broker_session_timeout(SHORT.session);
        }
        group = group.with_session_timeout(SHORT.session).with_heartbeat_interval(SHORT_HEARTBEAT);
        let assignors: &[&dyn Assignor] = match (self.style, profile.cooperative) {
            (Style::DefaultAssignors | Style::ByHand, _) => return group,
            (Style::EagerToCooperative, true) => &[&CooperativeSticky, &Range],
            (_, true) => &[&CooperativeSticky],
            (Style::RoundRobin, _) => &[&RoundRobin],
            (Style::Sticky, _) => &[&Sticky],
            _ => &[&Range],
        };
        group.with_assignors(assignors)
    }
}
