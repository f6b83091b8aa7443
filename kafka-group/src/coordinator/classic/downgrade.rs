//! A classic group that takes over from a KIP-848 group, whose members notice nothing.

use alloc::string::String;
use alloc::vec::Vec;

use super::stored::Stored;
use super::{ClassicGroup, Member, Phase};
use crate::coordinator::step::Step;
use crate::coordinator::{CONSUMER, ClassicState, Entry};

impl ClassicGroup {
    /// A stable group of these members, which must have a protocol in common.
    pub fn from_downgrade(
        step: &Step<'_>,
        generation: i32,
        members: Vec<(String, Member)>,
    ) -> Self {
        let mut group = Self::from_stored(step.shared.hash_key, ClassicState::default());
        members.into_iter().for_each(|(id, member)| group.insert(id, member));
        group.generation = generation;
        group.protocol_type = CONSUMER.into();
        group.protocol = group.votes().most_common().cloned();
        group.leader = group.members.keys().next().cloned();
        group.topics = group.read_topics();
        group.enter(step, Phase::Stable);
        group
    }

    /// Writes the group to the log, and rebalances it at once if it is `outdated`.
    pub fn take_over(&mut self, step: &mut Step<'_>, outdated: bool) {
        let mut state = self.to_stored();
        if outdated {
            // A restart must not forget the rebalance. With no leader stored, `resume` starts it
            // again. For Kafka, which does not, a generation that no member has yet mostly will.
            (state.leader, state.generation) = (None, self.generation.saturating_add(1));
        }
        self.stored = Stored::new(state);
        step.write(self.stored.to_entry(), Entry::Classic(None));
        self.resume(step);
        if outdated {
            self.rebalance(step);
        }
    }
}
