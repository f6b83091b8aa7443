//! What a seed chooses for the brokers, and for each member.

use std::time::Duration;

use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{self, AckMode};
use kafka_consumer::{AcquireMode, Config};
use kafka_wire::ApiKey;

use crate::Cluster;
use crate::simulator::random::Random;
use crate::simulator::setup::{BOOTSTRAP, GROUP, NODES, SMALL_BUFFER, TOPICS};

const KAFKA_4_1: &[(ApiKey, i16)] = &[(ApiKey::SHARE_FETCH, 1), (ApiKey::SHARE_ACKNOWLEDGE, 1)];
const SHORT_TIMINGS: &[(&str, &str)] = &[
    ("group.share.min.record.lock.duration.ms", "1000"),
    ("group.share.min.heartbeat.interval.ms", "1000"),
    ("group.share.heartbeat.interval.ms", "1000"),
    ("group.share.min.session.timeout.ms", "6000"),
    ("group.share.session.timeout.ms", "6000"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Members come and go, and nothing fails. So no lock may end unasked.
    FaultFree,
    Faulty,
    /// Replies are damaged too, so no member can know the truth. It must still not panic, and must close.
    Damaged,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub kind: Kind,
    /// The brokers have version 2, with acquire modes and renewal.
    pub is_current: bool,
    pub allows_renewal: bool,
    pub read_committed: bool,
    pub lock: Duration,
    pub delivery_limit: i16,
    max_locks: usize,
    partitions: [i32; 2],
}

/// How one member is set up, and how its application behaves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Habits {
    pub is_fixed: bool,
    pub ack_mode: AckMode,
    pub acquire_mode: AcquireMode,
    pub workers: usize,
    pub max_poll_records: u32,
    pub max_in_flight: u32,
    pub max_poll_interval: Duration,
    /// The most that a record usually takes.
    pub work_ms: usize,
    /// Some records take three times as long as a lock lasts.
    pub is_slow: bool,
    /// It releases, rejects and gives back as well.
    pub is_choosy: bool,
    pub commits: bool,
    /// It waits for a batch before it takes records.
    pub gathers: bool,
}

impl Settings {
    pub fn new(random: &mut Random) -> Self {
        use Kind::{Damaged, FaultFree, Faulty};
        Self {
            kind: random
                .pick(&[FaultFree, FaultFree, Faulty, Faulty, Faulty, Faulty, Faulty, Damaged]),
            is_current: !random.one_in(5),
            allows_renewal: !random.one_in(8),
            read_committed: random.one_in(2),
            lock: Duration::from_secs(random.pick(&[2, 4])),
            delivery_limit: random.pick(&[2, 5, 5, 10]),
            max_locks: random.pick(&[100, 2000]),
            partitions: [random.within(1..=3) as i32, random.within(1..=2) as i32],
        }
    }

    /// Whether a record may be held for longer than a lock lasts, which is a fault if nothing renews it.
    pub fn may_outlast_lock(&self) -> bool {
        self.kind != Kind::FaultFree || (self.is_current && self.allows_renewal)
    }

    pub fn cluster(&self, seed: u64) -> Cluster {
        let topics = Vec::from_iter(TOPICS.into_iter().zip(self.partitions));
        let config = crate::Config::new()
            .with_nodes(NODES as u16)
            .with_topics(&topics)
            .with_offsets_partitions(1)
            .with_properties(SHORT_TIMINGS)
            .with_max_versions(if self.is_current { &[] } else { KAFKA_4_1 });
        let mut cluster = Cluster::new(config, seed).expect("the cluster's settings are in range");
        let isolation = if self.read_committed { "read_committed" } else { "read_uncommitted" };
        for (name, value) in [
            ("share.auto.offset.reset", "earliest".into()),
            ("share.isolation.level", isolation.into()),
            ("share.renew.acknowledge.enable", self.allows_renewal.to_string()),
            ("share.record.lock.duration.ms", self.lock.as_millis().to_string()),
            ("share.delivery.count.limit", self.delivery_limit.to_string()),
            ("share.partition.max.record.locks", self.max_locks.to_string()),
        ] {
            cluster.set_group_setting(GROUP, name, &value).expect("it is in range");
        }
        cluster
    }
}

impl Habits {
    pub fn new(random: &mut Random, settings: &Settings) -> Self {
        use AcquireMode::{BatchOptimized, RecordLimit};
        let ack_mode = random.pick(&[AckMode::InOrder, AckMode::Explicit]);
        let is_impatient = settings.kind != Kind::FaultFree && random.one_in(3);
        Self {
            is_fixed: random.one_in(3),
            ack_mode,
            acquire_mode: random.pick(&[RecordLimit, RecordLimit, RecordLimit, BatchOptimized]),
            workers: if ack_mode == AckMode::InOrder { 1 } else { random.pick(&[1, 3, 12]) },
            max_poll_records: random.pick(&[1, 7, 500, 500]),
            max_in_flight: random.pick(&[1, 2, 10, 65_536, 65_536]),
            max_poll_interval: settings.lock * if is_impatient { 2 } else { 8 },
            work_ms: random.pick(&[0, 3, 20, if settings.may_outlast_lock() { 300 } else { 20 }]),
            is_slow: settings.may_outlast_lock() && random.one_in(3),
            is_choosy: random.one_in(2),
            commits: random.one_in(2),
            gathers: random.one_in(5),
        }
    }

    /// Whether the brokers acquire no more records than it asks for.
    pub fn is_exact(&self, settings: &Settings) -> bool {
        settings.is_current && self.acquire_mode == AcquireMode::RecordLimit
    }

    pub fn config(&self) -> Config<'static> {
        let timeout = Duration::from_secs(3);
        let group = member::Config::new(GROUP)
            .with_protocol(Protocol::Share)
            .with_max_poll_interval(self.max_poll_interval)
            .with_request_timeout(timeout);
        let offsets = tracker::Config::new()
            .with_ack_mode(self.ack_mode)
            .with_max_in_flight_records(self.max_in_flight);
        Config::new(BOOTSTRAP)
            .with_group(group)
            .with_offsets(offsets)
            .with_acquire_mode(self.acquire_mode)
            .with_max_poll_records(self.max_poll_records)
            .with_request_timeout(timeout)
            .with_connect_timeout(Duration::from_secs(2))
            .with_receive_capacity(if self.is_fixed { SMALL_BUFFER as u32 } else { u32::MAX })
    }
}
