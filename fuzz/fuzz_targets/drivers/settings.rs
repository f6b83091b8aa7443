//! The settings of the cluster, the consumers and the runners. Times are short, so that each runs out
//! in a short story.

use std::time::Duration;

use kafka_consumer::assignor::CooperativeSticky;
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::runner::Order;
use kafka_consumer::tracker::{self, AckMode, CommitPolicy, ResetPolicy};
use kafka_consumer::{Config, OwnedConfig};
use kafka_group::coordinator;

use crate::records::{self, LARGE_BATCH};
use crate::story::Choices;

pub const GROUP: &str = "g";
pub const DAY: Duration = Duration::from_hours(24);
const SESSION: Duration = Duration::from_secs(4);
const HEARTBEAT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub is_on_tokio: bool,
    pub style: Style,
    pub seed: u64,
    /// Whether the last step is followed by a long wait.
    pub lingers: bool,
}

/// How partitions come to their readers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Eager,
    Cooperative,
    Kip848,
    ByHand,
}

impl Setup {
    pub const NODES: u16 = 2;

    pub fn new(it: &mut Choices<'_>) -> Self {
        use Style::*;
        Self {
            is_on_tokio: !it.one_in(2),
            style: it.pick(&[Eager, Cooperative, Kip848, Kip848, ByHand]),
            seed: it.below(256) as u64,
            lingers: it.one_in(8),
        }
    }

    pub fn cluster() -> kafka_sim::Config<'static> {
        let coordinator = coordinator::Config::new()
            .with_initial_rebalance_delay(Duration::ZERO)
            .with_assignment_interval(Duration::ZERO)
            .with_session_timeout_range(SESSION, DAY)
            .with_consumer_session_timeout(SESSION)
            .with_heartbeat_interval(HEARTBEAT);
        kafka_sim::Config::new()
            .with_nodes(Self::NODES)
            .with_offsets_partitions(1)
            .with_topics(records::TOPICS)
            .with_coordinator(coordinator)
            .with_wall_clock(records::FIRST_TIMESTAMP)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub offsets: tracker::Config,
    pub max_in_flight: u32,
    pub instance_id: Option<&'static str>,
    pub has_pattern: bool,
    max_poll_interval: Duration,
    /// Whether it cannot decompress a large batch.
    pub has_little_room: bool,
    fetch_bytes: u32,
    /// The consumer refuses 0.
    pub buffered_bytes: u32,
}

impl Settings {
    pub fn new(it: &mut Choices<'_>) -> Self {
        use CommitPolicy::*;
        use ResetPolicy::{ByDuration, Earliest};
        let max_in_flight = it.pick(&[u32::MAX, u32::MAX, 20, 2]);
        let offsets = tracker::Config::new()
            .with_ack_mode(it.pick(&[AckMode::InOrder, AckMode::InOrder, AckMode::Explicit]))
            .with_commit_policy(it.pick(&[Automatic, Automatic, Automatic, OnHandOver, Manual]))
            .with_reset_policy(it.pick(&[Earliest, Earliest, ByDuration(DAY), ResetPolicy::None]))
            .with_commit_acks(it.one_in(4))
            .with_partition_eof(it.one_in(3))
            .with_max_unfinished(it.pick(&[1000, 1000, 10, 1]))
            .with_max_in_flight_records(max_in_flight)
            .with_max_in_flight_bytes(it.pick(&[1 << 30, 1 << 30, 3000, 1]))
            .with_auto_commit_interval(Duration::from_secs(1))
            .with_commit_timeout(2 * REQUEST_TIMEOUT);
        Self {
            offsets,
            max_in_flight,
            instance_id: it.one_in(5).then(|| it.pick(&["one", "two"])),
            has_pattern: it.one_in(8),
            max_poll_interval: it.millis(&[40_000, 4500]),
            has_little_room: it.one_in(6),
            fetch_bytes: it.pick(&[1 << 20, 1 << 20, 1500]),
            buffered_bytes: if it.one_in(64) { 0 } else { it.pick(&[1 << 20, 4000, 1]) },
        }
    }

    /// A static member may be fenced, and a short interval may run out.
    pub fn waits_for_drain(&self) -> bool {
        self.instance_id.is_none() && self.max_poll_interval > 2 * SESSION
    }

    pub fn config(&self, style: Style, bootstrap: &str) -> OwnedConfig {
        let group = member::Config::new(GROUP)
            .with_max_poll_interval(self.max_poll_interval)
            .with_request_timeout(REQUEST_TIMEOUT);
        let classic = group.with_session_timeout(SESSION).with_heartbeat_interval(HEARTBEAT);
        let group = match style {
            Style::Eager | Style::ByHand => classic,
            Style::Cooperative => classic.with_assignors(&[&CooperativeSticky]),
            Style::Kip848 => {
                group.with_protocol(Protocol::Consumer).with_broker_session_timeout(SESSION)
            }
        };
        let room = if self.has_little_room { LARGE_BATCH as u32 } else { 1 << 20 };
        Config::new(bootstrap)
            .with_group(self.instance_id.map_or(group, |id| group.with_instance_id(id)))
            .with_offsets(self.offsets)
            .with_request_timeout(REQUEST_TIMEOUT)
            .with_fetch_max_wait(Duration::from_secs(1))
            .with_metadata_max_age(Duration::from_secs(20))
            .with_partition_fetch_bytes(self.fetch_bytes)
            .with_max_buffered_bytes(self.buffered_bytes)
            .with_max_decompressed_bytes(room)
            .into()
    }
}

#[derive(Debug, Clone)]
pub struct RunnerSettings {
    pub order: Order,
    /// The runner refuses 0 for each of these three.
    pub concurrency: usize,
    pub backlog: u32,
    pub handler_timeout: Duration,
    pub retries: u32,
    pub backoff: Duration,
    pub drain_timeout: Duration,
    pub takes_events: bool,
    /// What the dead-letter handler does, if there is one.
    pub dead_letter: Option<Outcome>,
    /// The handler's calls take these times and end in these ways, in turn.
    pub calls: Vec<(Duration, Outcome)>,
    /// On tokio, when its future is dropped.
    pub patience: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Success,
    Error,
    Panic,
}

impl RunnerSettings {
    pub fn new(it: &mut Choices<'_>) -> Self {
        use Outcome::*;
        let call = |it: &mut Choices<'_>| {
            let time = it.millis(&[0, 0, 0, 5, 5, 80, 80, 1300]);
            (time, if it.one_in(32) { Panic } else { it.pick(&[Success, Success, Success, Error]) })
        };
        let is_usable = |it: &mut Choices<'_>| u32::from(!it.one_in(64));
        Self {
            order: it.pick(&[Order::Key, Order::Partition, Order::None]),
            concurrency: it.pick(&[2, 1, 4]) * is_usable(it) as usize,
            backlog: it.pick(&[1024, 8, 1]) * is_usable(it),
            handler_timeout: it.millis(&[60_000, 60_000, 1000]) * is_usable(it),
            retries: it.pick(&[5, 1, 0]),
            backoff: it.millis(&[20, 0, 800]),
            drain_timeout: it.millis(&[30_000, 500, 0]),
            takes_events: !it.one_in(4),
            dead_letter: it.pick(&[None, Some(Success), Some(Success), Some(Error)]),
            calls: it.list(6, call),
            patience: it.one_in(8).then(|| it.millis(&[1500, 6000])),
        }
    }

    /// Settings with which it [always drains](Self::always_drains).
    pub fn gentle(it: &mut Choices<'_>) -> Self {
        let calls = it.list(6, |it| (it.millis(&[80, 5, 0]), Outcome::Success));
        Self { calls, drain_timeout: DAY, patience: None, ..Self::new(it) }
    }

    /// Whether its handler is quick and sure enough for every drain to finish.
    pub fn always_drains(&self) -> bool {
        let is_quick =
            |it: &(Duration, Outcome)| it.0.as_millis() < 100 && it.1 == Outcome::Success;
        self.calls.iter().all(is_quick) && self.drain_timeout > SESSION && self.patience.is_none()
    }
}
