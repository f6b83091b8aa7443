//! What our own assignors promise beyond the kit's checks, and shorthand for tests.

pub mod laws;

use std::collections::BTreeSet;

use kafka_group::assignor::{Assignor, WriteError};
pub use kafka_group::fuzzing::{Case, Joined, MemberCase, Outcome, TopicCase};

pub const RACKS: [&str; 4] = Case::RACKS;

/// A topic's index and a partition's number.
pub type Partition = (u32, i32);

pub trait CaseExt {
    /// One round as classic leader.
    fn run(&self, assignor: &dyn Assignor) -> Outcome;
    /// One round as KIP-848 coordinator.
    fn run_on_server(&self, assignor: &dyn Assignor) -> Outcome;
    /// The group as a KIP-848 coordinator knows it: no racks, and no rival claims.
    fn for_server(&self) -> Self;
    /// Judges outcomes of this group.
    fn scorer(&self) -> impl Fn(&Outcome) -> Score;
}

impl CaseExt for Case {
    fn run(&self, assignor: &dyn Assignor) -> Outcome {
        self.round(assignor).unwrap()
    }

    fn run_on_server(&self, assignor: &dyn Assignor) -> Outcome {
        self.assign_on_server(assignor).unwrap()
    }

    fn for_server(&self) -> Self {
        let (mut case, owners) = (self.clone(), self.owners());
        for (index, member) in case.members.iter_mut().enumerate() {
            member.owned.retain(|partition| owners.get(partition) == Some(&index));
            member.rack = None;
        }
        case
    }

    fn scorer(&self) -> impl Fn(&Outcome) -> Score {
        let (owners, wanted) = (self.owners(), self.wanted());
        let racks =
            |(topic, number): Partition| self.topics[topic as usize].replicas[number as usize];
        let bit = |member: &MemberCase| {
            let rack = Self::RACKS.iter().position(|rack| Some(*rack) == member.rack.as_deref());
            rack.map_or(0, |rack| 1 << rack)
        };
        // KIP-881 heeds racks only where they can make a difference.
        let layouts: BTreeSet<_> = wanted.iter().map(|&partition| racks(partition)).collect();
        let racks_matter = layouts.len() > 1
            && self
                .members
                .iter()
                .any(|member| layouts.iter().any(|racks| racks & bit(member) != 0));
        let is_foreign = move |member: usize, partition| {
            let member = &self.members[member];
            racks_matter && member.rack.is_some() && racks(partition) & bit(member) == 0
        };
        move |outcome| {
            let mut score = Score::default();
            for (member, partitions) in outcome.iter().enumerate() {
                score.squared_loads += partitions.len().pow(2);
                for &partition in partitions {
                    score.foreign += usize::from(is_foreign(member, partition));
                    if let Some(&owner) = owners.get(&partition).filter(|&&owner| owner != member) {
                        score.moves += 1;
                        score.local_moves += usize::from(!is_foreign(owner, partition));
                    }
                }
            }
            score
        }
    }
}

/// What the sticky assignors minimise, most important first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    pub squared_loads: usize,
    /// Partitions taken from an owner that was in one of their racks.
    pub local_moves: usize,
    /// Partitions whose member is in none of their racks.
    pub foreign: usize,
    pub moves: usize,
}

/// Asks a writer for its size, then gives it exactly that.
pub fn written(mut write: impl FnMut(&mut [u8]) -> Result<usize, WriteError>) -> Vec<u8> {
    let len = match write(&mut []) {
        Err(WriteError::BufferTooSmall { needed, .. }) => needed,
        other => other.unwrap(),
    };
    let mut out = vec![0xff; len];
    assert_eq!(write(&mut out), Ok(len));
    out
}
