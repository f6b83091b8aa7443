//! Which upgrades from the classic protocol to KIP-848 our coordinator treats unlike Kafka on
//! purpose. All others are played.

use std::collections::{BTreeMap, BTreeSet};

use kafka_group::assignor::{Assignment, Subscription};
use kafka_group::coordinator::{
    ClassicDescription, ClassicMember, ConsumerHeartbeatRequest, Coordinator, JoinRequest,
};

use super::pair::{Broker, MAX_GROUP_SIZE};

pub const PLAYED: &str = "upgrades played";
pub const SKIPPED: &str = "upgrades skipped";
pub const STILL_READ: &str = "an upgrade while a claimed partition is in no assignment";
pub const UNOWNED: &str = "an upgrade that changes no subscription while a partition has no owner";
pub const UNWANTED: &str =
    "an upgrade that changes no subscription while a member holds a dropped topic";

/// The subscription in each member's last accepted join. A description shows it only while the
/// group is stable.
pub struct Subscriptions<'a> {
    broker: &'a Broker,
    by_member: BTreeMap<String, Vec<u8>>,
}

impl<'a> Subscriptions<'a> {
    pub fn new(broker: &'a Broker) -> Self {
        Self { broker, by_member: BTreeMap::new() }
    }

    /// Notes a join that was not refused, given the group's members before and after it.
    pub fn note(&mut self, join: &JoinRequest, before: &BTreeSet<String>, after: BTreeSet<String>) {
        // The reply, which has a newcomer's id, may be parked.
        let id = after.difference(before).next().unwrap_or(&join.member.member_id);
        if let Some(protocol) = join.protocols.first() {
            self.by_member.insert(id.clone(), protocol.metadata.clone());
        }
    }

    /// Why `beat`, which would join a classic group that has members, must not be sent.
    pub fn difference(
        &self,
        group: &ClassicDescription,
        beat: &ConsumerHeartbeatRequest,
    ) -> Option<&'static str> {
        if is_malformed(beat) || is_refused(group, beat) {
            return None;
        }
        let assignments = group.members.iter().flat_map(|it| Assignment::parse(&it.assignment));
        let assigned: BTreeSet<_> = assignments.flat_map(|it| it.partitions()).collect();
        let subscriptions = || group.members.iter().filter_map(|member| self.of(member));
        if subscriptions().flat_map(|it| it.owned()).any(|claim| !assigned.contains(&claim)) {
            return Some(STILL_READ);
        }

        let replaced = group.members.iter().find(|ClassicMember { identity, .. }| {
            identity.member_id == beat.member.member_id
                || identity.instance_id.is_some() && identity.instance_id == beat.member.instance_id
        });
        let old = replaced.and_then(|it| self.of(it)).into_iter().flat_map(|it| it.topics());
        let new = beat.topics.iter().flatten().map(String::as_str);
        let changes_nothing = BTreeSet::from_iter(old) == BTreeSet::from_iter(new);
        let wanted: BTreeSet<_> = subscriptions().flat_map(|it| it.topics()).collect();
        let has_unowned = self.broker.topics.iter().any(|(topic, _)| {
            let name = topic.name.as_str();
            wanted.contains(name)
                && (0..topic.partitions as i32).any(|index| !assigned.contains(&(name, index)))
        });
        let has_unwanted = group.members.iter().any(|member| self.holds_dropped_topic(member));
        has_unowned
            .then_some(UNOWNED)
            .or(has_unwanted.then_some(UNWANTED))
            .filter(|_| changes_nothing)
    }

    fn holds_dropped_topic(&self, member: &ClassicMember) -> bool {
        let mut held =
            Assignment::parse(&member.assignment).into_iter().flat_map(|it| it.partitions());
        held.any(|(topic, _)| {
            self.of(member).is_some_and(|it| it.topics().all(|name| name != topic))
        })
    }

    fn of(&self, member: &ClassicMember) -> Option<Subscription<'_>> {
        Subscription::parse(self.by_member.get(&member.identity.member_id)?).ok()
    }
}

/// The ids of the group's members, under either protocol.
pub fn member_ids(ours: &Coordinator, group: &str) -> BTreeSet<String> {
    let classic = ours.describe(group).into_iter().flat_map(|it| it.members);
    let modern = ours.describe_consumer(group).into_iter().flat_map(|it| it.members);
    classic.map(|it| it.identity.member_id).chain(modern.map(|it| it.id)).collect()
}

/// Whether both refuse a story's join before they look at the group.
fn is_malformed(beat: &ConsumerHeartbeatRequest) -> bool {
    beat.group.is_empty()
        || beat.owned.is_none()
        || beat.topics.is_none()
        || beat.rebalance_timeout_ms.is_none()
        || beat.rack.as_deref() == Some("")
        || beat.assignor.as_deref().is_some_and(|name| name != "range")
}

/// Whether both refuse a well-formed join, and leave the group classic.
pub fn is_refused(group: &ClassicDescription, beat: &ConsumerHeartbeatRequest) -> bool {
    let has_user_data = |member: &ClassicMember| {
        Assignment::parse(&member.assignment).is_ok_and(|it| it.user_data().is_some())
    };
    // The only pattern that stories use is invalid.
    beat.regex.is_some()
        || group.protocol_type != "consumer"
        || group.members.len() >= MAX_GROUP_SIZE
        || group.members.iter().any(has_user_data)
}
