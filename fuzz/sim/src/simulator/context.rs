//! What every part of a run can reach: the clock, the cluster, and the records kept of the run.

use std::fmt;
use std::time::Duration;

use kafka_consumer::tracker::{PartitionView, Position};
use kafka_wire::{ApiKey, ErrorCode};

use super::Tally;
use super::ledger::{Incarnation, Ledger, RecordId};
use super::producer::OpenTransaction;
use super::random::Random;
use super::setup::{Setup, TOPICS};
use crate::{Cluster, Log};

/// Adds a line to the timeline, if one is kept.
macro_rules! note {
    ($cx:expr, $($line:tt)*) => {
        if let Some(timeline) = &mut $cx.timeline {
            timeline.push(format!("{:8.3}  {}", $cx.now.as_secs_f64(), format_args!($($line)*)));
        }
    };
}
pub(super) use note;

/// Fails the run unless `$holds`.
macro_rules! check {
    ($holds:expr, $($violation:tt)*) => {
        if !$holds {
            return Err(format!($($violation)*));
        }
    };
}
pub(super) use check;

/// As `check`, and counts the check under its rule.
macro_rules! verify {
    ($cx:expr, $rule:ident, $holds:expr, $($violation:tt)*) => {{
        if !$holds {
            return Err(format!($($violation)*));
        }
        $cx.tally.count_check($crate::simulator::rule::Rule::$rule);
    }};
}
pub(super) use verify;

/// A state of the cluster that a consumer may report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    MissingTopic(&'static str),
    FetchesRefused(Part),
    LeaderMoved(Part),
    HugeBatch(Part),
    /// On the way to this member.
    Damage(usize),
    /// At this offset.
    OpenTransaction(Part, i64),
    /// Some kind of request gets this error.
    Refusal(ErrorCode),
    /// Commits are refused as too large, whatever their size.
    SizeRefused,
    /// Replies leave out what was asked for.
    LeftOut,
    /// Metadata, or a commit, has a leader epoch that no leader has.
    FalseEpoch,
    /// An address leads this member to another cluster.
    OtherCluster(usize),
}

pub(super) struct Context {
    pub setup: Setup,
    pub now: Duration,
    /// Since when no fault has been in effect.
    pub fault_free_since: Option<Duration>,
    /// The group has settled after the fault phase, and the trials have begun.
    pub has_recovered: bool,
    /// Until when a trial's own fault can explain what goes wrong.
    pub disturbed_until: Duration,
    pub cluster: Cluster,
    /// Another cluster with the same topics, once an address has led to it.
    pub other_cluster: Option<Cluster>,
    /// How far the cluster's clock has jumped ahead.
    pub cluster_skew: Duration,
    pub ledger: Ledger,
    /// For each topic, the id of each incarnation.
    pub topic_ids: [Vec<[u8; 16]>; TOPICS.len()],
    /// When each partition last came into being.
    pub appeared_at: [Option<Duration>; Part::COUNT],
    /// When Metadata last stopped leaving topics out. To a pattern, they all appeared then.
    pub topics_listed_again_at: Option<Duration>,
    /// The member that last heard that it has each partition, and in which generation.
    pub grants: [Option<(usize, i32)>; Part::COUNT],
    /// The incarnation that last had an offset of a deleted topic committed to it by name.
    pub misplaced_commits: [Option<Incarnation>; Part::COUNT],
    /// When the group last began to count its generations anew.
    pub group_restarted_at: Option<Duration>,
    pub transactions: [Option<OpenTransaction>; Part::COUNT],
    /// Each trouble that there has been, with its beginning.
    pub troubles: Vec<(Trouble, Duration)>,
    /// The problems that applications have heard of.
    pub reports: Vec<Report>,
    /// Who has sent which request, while a trial wants to know.
    pub requests: Option<Vec<(usize, ApiKey)>>,
    /// What applications keep outside Kafka: a processed record, and the position after it.
    pub stored_positions: [Option<(RecordId, Position)>; Part::COUNT],
    pub noise: Random,
    pub tally: Tally,
    pub timeline: Option<Vec<String>>,
}

/// A problem, as an application heard it.
#[derive(Debug)]
pub(super) struct Report {
    pub at: Duration,
    pub member: usize,
    pub name: &'static str,
    pub topic: Option<String>,
    pub needs_attention: bool,
}

impl Context {
    pub fn new(setup: Setup, mut noise: Random, keeps_timeline: bool) -> Self {
        let cluster = setup.cluster(noise.seed());
        let missing = TOPICS.into_iter().filter(|topic| cluster.topic_id(topic).is_none());
        Self {
            setup,
            now: Duration::ZERO,
            fault_free_since: None,
            has_recovered: false,
            cluster_skew: Duration::ZERO,
            ledger: Ledger::default(),
            topic_ids: TOPICS.map(|topic| Vec::from_iter(cluster.topic_id(topic))),
            appeared_at: Default::default(),
            topics_listed_again_at: None,
            grants: Default::default(),
            group_restarted_at: None,
            misplaced_commits: Default::default(),
            transactions: Default::default(),
            troubles: missing.map(|topic| (Trouble::MissingTopic(topic), Duration::ZERO)).collect(),
            reports: Vec::new(),
            requests: None,
            stored_positions: Default::default(),
            disturbed_until: Duration::ZERO,
            cluster,
            other_cluster: None,
            noise,
            tally: Tally::default(),
            timeline: keeps_timeline.then(Vec::new),
        }
    }

    pub fn cluster_now(&self) -> Duration {
        self.now + self.cluster_skew
    }

    /// Whether the last fault is so long over that it explains nothing.
    pub fn is_fault_free(&self) -> bool {
        let is_long_over = |since| self.now > since + 5 * self.setup.timings().session;
        (self.has_recovered || self.fault_free_since.is_some_and(is_long_over))
            && self.now >= self.disturbed_until
    }

    pub fn note_group_restart(&mut self) {
        (self.grants, self.group_restarted_at) = (Default::default(), Some(self.now));
    }

    /// The partitions that exist.
    pub fn partitions(&self) -> impl Iterator<Item = Part> {
        Part::all().filter(|&part| self.log(part).is_some())
    }

    pub fn log(&self, part: Part) -> Option<&Log> {
        self.cluster.log(part.topic(), part.index()).ok()
    }

    pub fn log_end(&self, part: Part) -> i64 {
        self.log(part).expect("the partition exists").end()
    }

    /// The latest incarnation of a partition's topic, which may have been deleted.
    pub fn incarnation(&self, part: Part) -> Incarnation {
        self.topic_ids[part.topic_number()].len().saturating_sub(1)
    }

    /// The incarnation that a consumer means by a topic id, if it has one.
    pub fn incarnation_of(&self, part: Part, id: [u8; 16]) -> Option<Incarnation> {
        let ids = &self.topic_ids[part.topic_number()];
        if self.setup.has_topic_ids() { ids.iter().position(|known| *known == id) } else { Some(0) }
    }

    /// The present log, if it is that of this incarnation.
    pub fn log_of(&self, part: Part, incarnation: Incarnation) -> Option<&Log> {
        self.log(part).filter(|_| self.incarnation(part) == incarnation)
    }

    /// The partition that a request or a reply names, by its topic's name or else its id.
    pub fn find(&self, name: &str, id: [u8; 16], index: i32) -> Option<Part> {
        let mut topics = TOPICS.iter().zip(&self.topic_ids);
        let (topic, _) = topics.find(|(topic, ids)| **topic == name || ids.contains(&id))?;
        Some(Part::of(topic, index))
    }

    /// Whether a truncation, or the deletion of its topic, has taken away this position.
    pub fn is_cut_off(&self, part: Part, position: Position) -> bool {
        let incarnation = self.incarnation_of(part, position.topic_id());
        let incarnation = incarnation.unwrap_or(self.incarnation(part));
        let Some(log) = self.log_of(part, incarnation) else { return true };
        match log.end_of_epoch(position.leader_epoch()) {
            Some((_, end)) => end < position.offset(),
            None => (self.ledger.truncations(part, incarnation))
                .any(|taken| taken.start < position.offset()),
        }
    }
}

/// A partition, as a number that indexes tables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(pub usize);

impl Part {
    pub const COUNT: usize = TOPICS.len() * super::setup::MAX_PARTITIONS;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    pub fn all_of(topic: &str) -> impl Iterator<Item = Self> {
        Self::all().filter(move |part| part.topic() == topic)
    }

    pub fn of(topic: &str, index: i32) -> Self {
        let topic = TOPICS.iter().position(|name| *name == topic).expect("it is a topic of ours");
        Self(index as usize * TOPICS.len() + topic)
    }

    pub fn of_view(view: &PartitionView<'_>) -> Self {
        Self::of(view.topic(), view.partition())
    }

    pub fn topic(self) -> &'static str {
        TOPICS[self.topic_number()]
    }

    pub fn topic_number(self) -> usize {
        self.0 % TOPICS.len()
    }

    pub fn index(self) -> i32 {
        (self.0 / TOPICS.len()) as i32
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic(), self.index())
    }
}
