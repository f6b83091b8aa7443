//! What every part of a run can reach: the clock, the cluster, and the records kept of the run.

use std::fmt;
use std::time::Duration;

use super::Tally;
use super::dice::Dice;
use super::ledger::Ledger;
use super::setup::{Setup, TOPICS};
use crate::Cluster;

/// Adds a line to the timeline, if one is kept.
macro_rules! note {
    ($stage:expr, $($line:tt)*) => {
        if let Some(timeline) = &mut $stage.timeline {
            timeline.push(format!("{:8.3}  {}", $stage.now.as_secs_f64(), format_args!($($line)*)));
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

pub(super) struct Stage {
    pub setup: Setup,
    pub now: Duration,
    /// Since when no fault has been in effect.
    pub calm_since: Option<Duration>,
    pub cluster: Cluster,
    /// How far the cluster's clock has jumped ahead.
    pub cluster_skew: Duration,
    pub ledger: Ledger,
    pub noise: Dice,
    pub tally: Tally,
    pub timeline: Option<Vec<String>>,
}

impl Stage {
    pub fn cluster_now(&self) -> Duration {
        self.now + self.cluster_skew
    }

    /// The partitions that exist.
    pub fn partitions(&self) -> impl Iterator<Item = Part> {
        Part::all().filter(|part| self.cluster.log(part.topic(), part.index()).is_ok())
    }
}

/// A partition, as a number that indexes tables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(pub usize);

impl Part {
    pub const COUNT: usize = TOPICS.len() * super::setup::MOST_PARTITIONS;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    pub fn of(topic: &str, index: i32) -> Self {
        let topic = TOPICS.iter().position(|name| *name == topic).expect("it is a topic of ours");
        Self(index as usize * TOPICS.len() + topic)
    }

    pub fn topic(self) -> &'static str {
        TOPICS[self.0 % TOPICS.len()]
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
