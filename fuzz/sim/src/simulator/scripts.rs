//! Rare coincidences that once broke a promise, each as a fixed list of steps.
//!
//! A seed that found one plays something else as soon as a kind of fault is added. A script does
//! not, and it fails if its coincidence is no longer reached.

use std::time::Duration;

use kafka_consumer::tracker::CommitPolicy;

use super::application::Seek;
use super::cluster_scripts::CLUSTER_SCRIPTS;
use super::context::Part;
use super::habits::Habits;
use super::network::Direction;
use super::process::Command;
use super::producer::Batch;
use super::random::Random;
use super::record_scripts::RECORD_SCRIPTS;
use super::setup::{Broker, Profile, Settings, Setup, Style, Subscription, USUAL_METADATA_BYTES};
use super::step::Step;
use super::world::{Restarts, Scheduled, World};
use super::{Check, Failure, Tally, perform};

/// The first byte of a fuzzer's input that names a script.
const SCRIPT_MARK: u8 = u8::MAX;

/// A run with a fixed setup and fixed steps in place of the fault phase. All checks apply to it.
#[derive(Debug)]
pub struct Script {
    pub(super) name: &'static str,
    pub(super) setup: Setup,
    /// Each with its time in milliseconds.
    pub(super) steps: &'static [(u64, Step)],
    /// Parts of lines that the timeline must have, in this order.
    pub(super) reaches: &'static [&'static str],
}

impl Script {
    /// Every script.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        SCRIPTS.iter().chain(CLUSTER_SCRIPTS).chain(RECORD_SCRIPTS)
    }

    /// What it shows.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Plays it. It fails if it breaks a promise, or does not reach its coincidence.
    pub fn run(&self) -> Result<Tally, Failure> {
        perform(World::new(self.setup, Random::new(0, &[]), true), |world| {
            self.take_steps(world)?;
            // A broken promise says more than the line that is missing because of it.
            world.cx.ledger.check_repeats(&mut Tally::default())?;
            self.check_reached(world.cx.timeline.as_deref().unwrap_or_default())
        })
    }

    /// The input with which [`run_bytes`](super::run_bytes) plays it. The last byte is the seed of
    /// its delays and ids.
    pub fn bytes(&self) -> [u8; 3] {
        let index = Self::all().take_while(|other| other.name != self.name).count();
        [SCRIPT_MARK, index as u8, 0]
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<(&'static Self, u64)> {
        let &[SCRIPT_MARK, index, seed, ..] = bytes else { return None };
        Some((Self::all().nth(index.into())?, seed.into()))
    }

    /// Plays it with other delays and ids, with which it may miss its coincidence.
    pub(super) fn vary(&self, seed: u64, keeps_timeline: bool) -> Result<Tally, Failure> {
        let world = World::new(self.setup, Random::new(seed, &[]), keeps_timeline);
        perform(world, |world| self.take_steps(world))
    }

    fn take_steps(&self, world: &mut World) -> Check {
        world.restarts = Restarts::Never;
        let mut end = Duration::ZERO;
        for &(millis, step) in self.steps {
            end = end.max(Duration::from_millis(millis));
            world.schedule(Duration::from_millis(millis), Scheduled::Step(step));
        }
        world.run_for(end)?;
        world.recover()
    }

    fn check_reached(&self, timeline: &[String]) -> Check {
        let mut lines = timeline.iter();
        match self.reaches.iter().find(|&wanted| !lines.any(|line| line.contains(wanted))) {
            Some(missing) => Err(format!("the script did not reach \"{missing}\"")),
            None => Ok(()),
        }
    }
}

pub(super) const A0: Part = Part(0);
const B0: Part = Part(1);

pub(super) const fn setup(style: Style) -> Setup {
    Setup {
        style,
        settings: Settings::Chosen,
        is_static: false,
        broker: Broker::Current,
        read_committed: true,
        latest: false,
        gentle: false,
        has_delays: false,
        stores_acks: false,
        max_metadata: USUAL_METADATA_BYTES,
        partitions: [1, 1],
        initial_rebalance_delay: Duration::ZERO,
        assignment_interval: Duration::ZERO,
        load_delay: Duration::ZERO,
    }
}

pub(super) const EAGER: Profile = Profile {
    fixed: false,
    kip_848: false,
    cooperative: false,
    habits: Habits::IN_ORDER,
    commits: CommitPolicy::Automatic,
    rack: None,
    buffered_bytes: 1 << 20,
    subscription: Subscription::ALL,
    may_create_topics: false,
};
const COOPERATIVE: Profile = Profile { cooperative: true, ..EAGER };
pub(super) const KIP_848: Profile = Profile { kip_848: true, ..COOPERATIVE };
pub(super) const ONLY_A: Subscription = Subscription::Topics(&["a"]);

pub(super) const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const SCRIPTS: &[Script] = &[
    Script {
        name: "a seek is not committed to a topic that took the name of ours",
        setup: setup(Style::Uniform848),
        steps: &[
            (0, Step::Produce(A0, Batch::Plain(5))),
            (0, Step::Start(0, KIP_848)),
            // It hears of the new topic from metadata, and not yet from the coordinator.
            (1100, Step::RecreateTopic("a", 1, Duration::ZERO)),
            (1101, Step::Produce(A0, Batch::Plain(5))),
            (1200, Step::Start(1, Profile { subscription: ONLY_A, ..KIP_848 })),
            (1700, Step::Command(0, Command::Seek(A0, Seek::Offset(2)))),
            (1700, Step::Command(0, Command::Commit)),
        ],
        reaches: &[
            "m0 hears: a-0: the topic was deleted and made again",
            "m1 is assigned [a-0]",
            "m0 seeks a-0",
            "m0 could not commit a-0 at 2: the topic was deleted and made again",
            "m0 has revoked [a-0]",
        ],
    },
    Script {
        name: "an upgrade to KIP-848 waits for a cooperative hand-over",
        setup: setup(Style::Mixed),
        steps: &[
            (0, Step::Start(0, Profile { habits: Habits::WORKERS, ..COOPERATIVE })),
            (1600, Step::Start(1, Profile { subscription: ONLY_A, ..COOPERATIVE })),
            // These are committed by the timer, while the slow record holds up the hand-over.
            (1700, Step::Produce(A0, Batch::Plain(3))),
            (1700, Step::Produce(A0, Batch::Slow)),
            (2200, Step::Command(1, Command::Subscribe(Subscription::Topics(&[])))),
            (2300, Step::Start(2, Profile { subscription: ONLY_A, ..KIP_848 })),
            (9000, Step::Produce(A0, Batch::Plain(1))),
        ],
        reaches: &[
            "m0 has revoked [a-0]",
            "m2 starts",
            "m2 is assigned []",
            "m0 sends a commit of a-0 at 3",
            "m0 is Joining",
            "m2 is assigned [a-0]",
        ],
    },
    Script {
        name: "a loss during a hand-over fails its commit",
        setup: setup(Style::RoundRobin),
        steps: &[
            (0, Step::Start(0, Profile { habits: Habits::WORKERS, ..EAGER })),
            // All this lies between two automatic commits.
            (1600, Step::Produce(A0, Batch::Plain(5))),
            (1600, Step::Produce(B0, Batch::Slow)),
            (1700, Step::Command(0, Command::Rejoin)),
            // The coordinator drops it while the hand-over waits for the slow record.
            (1750, Step::JumpClusterClock(millis(4100))),
            (1800, Step::Start(1, EAGER)),
            (2100, Step::Command(0, Command::Subscribe(Subscription::Topics(&[])))),
            (12_000, Step::Produce(A0, Batch::Plain(1))),
        ],
        reaches: &[
            "m0 has revoked [a-0, b-0]",
            "JumpClusterClock",
            "m0 could not commit a-0 at 5: the partition was lost",
        ],
    },
    Script {
        name: "a seek on a partition that was lost while the handler ran does nothing",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::Start(0, EAGER)),
            (1600, Step::Produce(A0, Batch::Slow)),
            (1700, Step::Cut(0, None, Direction::ToNode, millis(5000))),
            (6500, Step::Command(0, Command::Seek(A0, Seek::Offset(0)))),
        ],
        reaches: &["m0 seeks a-0, which it has just lost", "m0 has lost [a-0, b-0]"],
    },
    Script {
        name: "a slow record after a truncation does not loop",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::Produce(A0, Batch::Plain(1))),
            (0, Step::Start(0, Profile { commits: CommitPolicy::Manual, ..EAGER })),
            // The new record ends at the very offset that is committed.
            (2000, Step::Truncate(A0, 0)),
            (2000, Step::Produce(A0, Batch::Slow)),
        ],
        reaches: &[
            "m0 sends a commit of a-0 at 1",
            "the log was truncated to offset 0 after we had read to 1",
            "m0 takes a-0@0",
            "m0 has lost [a-0, b-0]",
            "m0 resumes a-0 at 1, with Some(1) committed",
            "m0 sends a commit of a-0 at 1",
        ],
    },
    Script {
        name: "a classic member that rejoins unaware that it was dropped commits nothing",
        setup: setup(Style::Mixed),
        steps: &[
            (0, Step::Start(0, Profile { commits: CommitPolicy::OnHandOver, ..COOPERATIVE })),
            (
                200,
                Step::Start(1, Profile { subscription: Subscription::Topics(&["b"]), ..KIP_848 }),
            ),
            (3050, Step::Produce(A0, Batch::Plain(5))),
            // The coordinator drops it, and its join waits on the way until another has a-0.
            (3100, Step::Cut(0, None, Direction::ToNode, millis(1500))),
            (3100, Step::Command(0, Command::Rejoin)),
            (3100, Step::JumpClusterClock(millis(4500))),
            (3200, Step::Start(2, Profile { subscription: ONLY_A, ..KIP_848 })),
            (8000, Step::Produce(A0, Batch::Plain(1))),
        ],
        reaches: &[
            "m0 is Joining",
            "m2 is assigned [a-0]",
            "m0 has lost [a-0]: the coordinator dropped",
        ],
    },
    Script {
        name: "a record that is out when the log is truncated comes again",
        setup: setup(Style::Uniform848),
        steps: &[
            (0, Step::Produce(A0, Batch::Slow)),
            (0, Step::Produce(A0, Batch::Plain(2))),
            (0, Step::Produce(A0, Batch::Plain(2))),
            (0, Step::Start(0, Profile { habits: Habits::WORKERS, ..KIP_848 })),
            (1000, Step::Truncate(A0, 3)),
        ],
        reaches: &[
            "m0 takes a-0@0",
            "the log was truncated to offset 3 after we had read to 5",
            "m0 takes a-0@0",
        ],
    },
    Script {
        name: "an offset that was fetched before its topic's id is fetched again",
        setup: Setup { initial_rebalance_delay: millis(500), ..setup(Style::Range) },
        steps: &[
            (0, Step::MoveCoordinator(2)),
            (0, Step::Produce(A0, Batch::Plain(5))),
            (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
            (3000, Step::Start(1, Profile { subscription: ONLY_A, ..EAGER })),
            // The broker that gives it metadata is out of reach when it gets the partition.
            (5000, Step::Cut(1, Some(0), Direction::ToNode, millis(2500))),
            (5000, Step::Command(0, Command::Subscribe(Subscription::Topics(&["b"])))),
            (7000, Step::RecreateTopic("a", 1, Duration::ZERO)),
            (7001, Step::Produce(A0, Batch::Plain(9))),
            (9000, Step::Produce(A0, Batch::Plain(1))),
        ],
        reaches: &["m1 resumes a-0 at 5", "RecreateTopic", "m1 starts a-0 at 0"],
    },
];
