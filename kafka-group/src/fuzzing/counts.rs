//! How far a conversation got.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::AddAssign;

use super::member::{Member, State, Topic, present};
use crate::coordinator::GroupType;

/// How far the members got. Add up those of many inputs to see what a campaign reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Requests and commits that were sent.
    pub requests: u64,
    /// Under the classic protocol.
    pub classic: Reached,
    /// Under KIP-848, where a group may have classic members too.
    pub consumer: Reached,
}

/// What was reached under one protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reached {
    /// Times that a group became stable: its members were in one generation or epoch, had nothing
    /// left to send, and held each partition of the first topic once.
    pub stable: u64,
    /// Those of them at which a partition had changed hands since the time before.
    pub rebalances: u64,
    /// Commits of members that were accepted.
    pub commits: u64,
}

impl Counts {
    pub(super) fn of(&mut self, protocol: GroupType) -> &mut Reached {
        match protocol {
            GroupType::Classic => &mut self.classic,
            GroupType::Consumer | GroupType::Share => &mut self.consumer,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        for (sum, more) in
            [(&mut self.classic, other.classic), (&mut self.consumer, other.consumer)]
        {
            sum.stable += more.stable;
            sum.rebalances += more.rebalances;
            sum.commits += more.commits;
        }
    }
}

/// How each group stood when it was last stable.
#[derive(Debug, Default)]
pub(super) struct Stability(BTreeMap<&'static str, Stable>);

#[derive(Debug, PartialEq, Eq)]
struct Stable {
    generation: i32,
    /// Who holds each partition of the first topic.
    holders: Vec<usize>,
}

impl Stability {
    /// Counts a group if it is stable, and stands otherwise than the last time.
    pub fn count(
        &mut self,
        counts: &mut Counts,
        members: &[Member],
        group: &'static str,
        topic: Option<&Topic>,
    ) {
        let former = self.0.get(group);
        let stable = topic.and_then(|topic| Stable::of(members, group, topic));
        let Some(stable) = stable.filter(|stable| former != Some(stable)) else { return };
        let is_classic = present(members, group).all(|it| it.1.protocol == GroupType::Classic);
        let reached = if is_classic { &mut counts.classic } else { &mut counts.consumer };
        let has_moved = |it: &Stable| it.holders.iter().zip(&stable.holders).any(|(a, b)| a != b);
        reached.stable += 1;
        reached.rebalances += u64::from(former.is_some_and(has_moved));
        self.0.insert(group, stable);
    }
}

impl Stable {
    fn of(members: &[Member], group: &str, topic: &Topic) -> Option<Self> {
        let present = || present(members, group);
        let generation = present().next()?.1.generation;
        if present().any(|(_, it)| it.state != State::Active || it.generation != generation) {
            return None;
        }
        let holder = |index| {
            let mut holders = present().filter(|it| it.1.assigned.contains(&(topic.id, index)));
            holders.next().filter(|_| holders.next().is_none()).map(|it| it.0)
        };
        Some(Self {
            generation,
            holders: (0..topic.partitions).map(holder).collect::<Option<_>>()?,
        })
    }
}
