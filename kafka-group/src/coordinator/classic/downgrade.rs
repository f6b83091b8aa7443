//! A classic group that takes over from a KIP-848 group, whose members notice nothing.

use alloc::string::String;

use super::{ClassicGroup, Member, Phase};
use crate::coordinator::step::Step;
use crate::coordinator::{CONSUMER, ClassicState, Entry};

impl ClassicGroup {
    /// A stable group of these members, which must have a protocol in common. It is written to
    /// the log, and rebalanced at once if `outdated`.
    pub fn from_downgrade(
        step: &mut Step<'_>,
        generation: i32,
        members: impl Iterator<Item = (String, Member)>,
        outdated: bool,
    ) -> Self {
        let mut group = Self::from_stored(step.shared.hash_key, ClassicState::default());
        members.for_each(|(id, member)| group.insert(id, member));
        group.generation = generation;
        group.protocol_type = CONSUMER.into();
        group.protocol = group.elect_protocol();
        group.leader = group.members.keys().next().cloned();
        group.topics = group.read_topics();
        group.enter(step, Phase::Stable);
        group.stored = group.to_stored();
        if outdated {
            // A restart must not forget the rebalance. With no leader stored, `resume` starts it
            // again. For Kafka, which does not, a generation that no member has yet mostly will.
            (group.stored.leader, group.stored.generation) = (None, generation.saturating_add(1));
        }
        step.write(Entry::Classic(Some(group.stored.clone())), Entry::Classic(None));
        group.resume(step);
        if outdated {
            group.rebalance(step);
        }
        group
    }
}
