//! How far a conversation got.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use kafka_consumer::member::Protocol;

const MILESTONES: [Milestone; 3] =
    [Milestone::StableGroup, Milestone::Rebalance, Milestone::Commit];

/// Something that a fuzzer should get to, as the broker sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Milestone {
    /// The client is a member of a stable group, in a new generation.
    StableGroup,
    /// That group has more or fewer members than the stable group before it.
    Rebalance,
    /// The broker accepts a commit of the client's that raises the stored offset above 0.
    Commit,
}

/// How often one conversation reached each [`Milestone`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reached {
    protocol: Protocol,
    counts: [u32; MILESTONES.len()],
}

impl Reached {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, counts: [0; MILESTONES.len()] }
    }

    /// The protocol that the client last used in its group, or else the one that it was to use.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// How often the milestone was reached.
    pub fn count(&self, milestone: Milestone) -> u32 {
        self.counts[milestone as usize]
    }

    /// Prints a line to standard error for each milestone that this process has not announced
    /// under this protocol before, such as `reached a commit under KIP-848`.
    pub fn announce(&self) {
        static ANNOUNCED: [[AtomicBool; MILESTONES.len()]; 2] =
            [const { [const { AtomicBool::new(false) }; MILESTONES.len()] }; 2];
        let (announced, protocol) = match self.protocol {
            Protocol::Classic => (&ANNOUNCED[0], "the classic protocol"),
            _ => (&ANNOUNCED[1], "KIP-848"),
        };
        for (milestone, announced) in MILESTONES.into_iter().zip(announced) {
            if self.count(milestone) > 0 && !announced.swap(true, Ordering::Relaxed) {
                eprintln!("reached {milestone} under {protocol}");
            }
        }
    }

    pub(super) fn add(&mut self, milestone: Milestone) {
        self.counts[milestone as usize] += 1;
    }

    pub(super) fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }
}

impl fmt::Display for Milestone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StableGroup => "a stable group",
            Self::Rebalance => "a rebalance",
            Self::Commit => "a commit",
        })
    }
}
