//! What an assignor may know of its group: members, topics, subscriptions, owners and racks.

use core::fmt;

use super::claims::Owners;
use super::numbering::{Numbering, RACKLESS};
use super::subscribers::SubscriberSets;
use super::{Subscription, Topic};

/// A group as an [`Assignor`](super::Assignor) sees it.
///
/// Members and topics are numbered from 0 in Kafka's order, whatever order they came in: static
/// members by instance id, then the others by member id, and topics by name. A number out of range
/// gives an empty answer.
pub struct View<'a> {
    pub(super) numbering: Numbering<'a>,
    pub(super) subscriber_sets: SubscriberSets<'a>,
    pub(super) owners: Owners<'a>,
    /// For each member, the index of its rack, `RACKLESS` or `REMOTE`. Empty if no broker has
    /// a rack.
    pub(super) racks: &'a [u32],
}

impl<'a> View<'a> {
    /// The number of members.
    pub fn member_count(&self) -> u32 {
        self.numbering.members.len() as u32
    }

    /// The member's id.
    pub fn member_id(&self, member: u32) -> &'a str {
        self.numbering.member(member).id
    }

    /// The member's `group.instance.id`.
    pub fn instance_id(&self, member: u32) -> Option<&'a str> {
        self.numbering.member(member).instance_id
    }

    /// The member's `client.rack`. For a classic member this reads its subscription.
    pub fn rack(&self, member: u32) -> Option<&'a str> {
        self.numbering.member(member).rack.or_else(|| self.subscription(member)?.rack())
    }

    /// Reads a classic member's subscription, with its user data.
    pub fn subscription(&self, member: u32) -> Option<Subscription<'a>> {
        Subscription::parse(self.numbering.member(member).subscription).ok()
    }

    /// The number of topics.
    pub fn topic_count(&self) -> u32 {
        self.numbering.topics.len() as u32
    }

    /// The topic's name and size.
    pub fn topic(&self, topic: u32) -> Topic<'a> {
        self.numbering.topic(topic)
    }

    /// The members that subscribe to the topic, in ascending order.
    pub fn subscribers(&self, topic: u32) -> &'a [u32] {
        self.subscriber_sets
            .of_topic(topic)
            .map_or(&[], |subscriber_set| self.subscriber_sets.members(subscriber_set))
    }

    /// The member that holds the partition now, though it may no longer subscribe.
    ///
    /// Known to cooperative assignors and under KIP-848. Of two claims the one of the later
    /// generation counts, and at equal generations neither.
    pub fn owner(&self, topic: u32, partition: u32) -> Option<u32> {
        self.owners.get(self.numbering.slot(topic, partition)?)
    }

    /// Whether the member names no rack, or the partition has a replica in it.
    pub fn is_local(&self, member: u32, topic: u32, partition: u32) -> bool {
        self.numbering.slot(topic, partition).is_some()
            && is_local_to(self.rack_index(member), self.replica_racks(topic, partition))
    }

    pub(super) fn rack_index(&self, member: u32) -> u32 {
        self.racks.get(member as usize).copied().unwrap_or(RACKLESS)
    }

    pub(super) fn replica_racks(&self, topic: u32, partition: u32) -> u64 {
        self.numbering
            .group
            .replica_racks(self.numbering.topics[topic as usize] as usize, partition)
    }

    /// The mask of the broker racks that `members` are in.
    pub(super) fn racks_of(&self, members: impl Iterator<Item = u32>) -> u64 {
        members.fold(0, |mask, member| mask | rack_bit(self.rack_index(member)))
    }

    /// KIP-881's test: heeding racks can help only if some replica is in one of `member_racks`,
    /// and not every partition is in the same racks.
    pub(super) fn racks_matter(
        &self,
        member_racks: u64,
        topics: impl Iterator<Item = u32>,
    ) -> bool {
        let (mut some, mut all) = (0, u64::MAX);
        member_racks != 0
            && topics
                .flat_map(|topic| (0..self.topic(topic).partitions).map(move |p| (topic, p)))
                .any(|(topic, partition)| {
                    let racks = self.replica_racks(topic, partition);
                    (some, all) = (some | racks, all & racks);
                    some & member_racks != 0 && some != all
                })
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("members", &self.member_count())
            .field("topics", &self.topic_count())
            .finish_non_exhaustive()
    }
}

fn rack_bit(rack: u32) -> u64 {
    1u64.checked_shl(rack).unwrap_or(0)
}

/// Whether a member in `rack` can read from one of `replica_racks` without leaving its own.
pub(super) fn is_local_to(rack: u32, replica_racks: u64) -> bool {
    rack == RACKLESS || rack_bit(rack) & replica_racks != 0
}

/// The racks of a mask, lowest first.
pub(super) fn racks_in(mut mask: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let rack = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(rack)
    })
}
