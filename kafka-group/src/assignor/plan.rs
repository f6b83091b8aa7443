//! The result of an assignor: no partition goes to two members, or to one that does not want it.

use core::fmt;

use super::scratch::NONE;
use super::{AssignError, Flaw, View};

/// In a plan: left without an owner on purpose.
const WITHHELD: u32 = NONE - 1;

/// The assignment that an [`Assignor`](super::Assignor) is making. It refuses whatever would make
/// it invalid.
pub struct Plan<'a> {
    view: &'a View<'a>,
    /// The member for each slot.
    members: &'a mut [u32],
}

impl<'a> Plan<'a> {
    /// `members` holds [`NONE`] for each slot.
    pub(super) fn new(view: &'a View<'a>, members: &'a mut [u32]) -> Self {
        Self { view, members }
    }

    /// Checks that every partition with a subscriber has been given out or withheld.
    pub(super) fn check_complete(&mut self) -> Result<(), AssignError> {
        let view = self.view;
        for topic in (0..view.topic_count()).filter(|&topic| !view.subscribers(topic).is_empty()) {
            let planned = self.topic_mut(topic);
            // `contains` is vectorised, and `position` is not.
            if planned.contains(&NONE) {
                let partition = planned.iter().take_while(|&&member| member != NONE).count();
                return Err(self.error(topic, partition as u32, Flaw::Forgotten));
            }
        }
        Ok(())
    }

    /// Gives a partition to one of its topic's subscribers.
    pub fn give(&mut self, member: u32, topic: u32, partition: u32) -> Result<(), AssignError> {
        let slot = self.open_slot(topic, partition)?;
        if self.view.subscribers(topic).binary_search(&member).is_err() {
            return Err(self.error(topic, partition, Flaw::NotSubscribed));
        }
        self.members[slot] = member;
        Ok(())
    }

    /// Leaves a partition without an owner, so that nobody reads it until the next rebalance.
    pub fn withhold(&mut self, topic: u32, partition: u32) -> Result<(), AssignError> {
        let slot = self.open_slot(topic, partition)?;
        self.members[slot] = WITHHELD;
        Ok(())
    }

    /// Unchecked access for the built-in assignors, by slot.
    pub(super) fn slots_mut(&mut self) -> &mut [u32] {
        self.members
    }

    /// Unchecked access for the built-in assignors, by partition.
    pub(super) fn topic_mut(&mut self, topic: u32) -> &mut [u32] {
        &mut self.members[self.view.numbering.slots(topic)]
    }

    fn open_slot(&self, topic: u32, partition: u32) -> Result<usize, AssignError> {
        match self.view.numbering.slot(topic, partition) {
            Some(slot) if self.members[slot] == NONE => Ok(slot),
            Some(_) => Err(self.error(topic, partition, Flaw::GivenTwice)),
            None => Err(self.error(topic, partition, Flaw::NoSuchPartition)),
        }
    }

    fn error(&self, topic: u32, partition: u32, flaw: Flaw) -> AssignError {
        let topic = *self.view.numbering.topics.get(topic as usize).unwrap_or(&topic) as usize;
        AssignError::InvalidPlan { topic, partition, flaw }
    }
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("partitions", &self.members.len()).finish_non_exhaustive()
    }
}
