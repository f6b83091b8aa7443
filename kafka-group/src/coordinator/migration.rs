//! Translates the members of one kind of group for the other, so that they can carry on.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::classic::{self, ClassicGroup};
use super::consumer::{ConsumerGroup, FIRST_EPOCH};
use super::step::Shared;
use super::{
    CONSUMER, ClassicMetadata, CurrentAssignment, Entry, GroupEpoch, MemberMetadata, MemberState,
    Partition, TargetEpoch, blobs,
};
use crate::assignor::{Assignment, Subscription};

/// Fills `group` with the members of `classic`, or says why that cannot be done.
pub(super) fn upgrade(
    classic: &ClassicGroup,
    shared: &Shared,
    instance_id: Option<&str>,
    group: &mut ConsumerGroup,
) -> Result<(), &'static str> {
    if !shared.config.upgrade {
        return Err("The group is classic, and this coordinator does not upgrade live groups.");
    }
    if classic.protocol_type != CONSUMER {
        return Err("The group is classic, and its members are not consumers.");
    }
    let has_place = instance_id.is_some_and(|id| classic.has_instance(id));
    if !has_place && classic.members.len() >= shared.config.max_group_size {
        return Err("The group is classic, and has no room for another member.");
    }
    let (generation, mut claims) = (classic.generation, Vec::new());
    let mut has_unsubscribed = false;
    for (id, member) in &classic.members {
        // Before the first rebalance ends, or in a later one, it may lack the elected protocol.
        let protocol = member.protocol(classic.protocol.as_deref()).or(member.protocols.first());
        let subscription = protocol
            .and_then(|protocol| Subscription::parse(&protocol.metadata).ok())
            .ok_or("The group is classic, and a member's subscription is unreadable.")?;
        let assignment = Assignment::parse(&member.assignment)
            .map_err(|_| "The group is classic, and a member's assignment is unreadable.")?;
        if assignment.user_data().is_some_and(|data| !data.is_empty()) {
            return Err("The group is classic, and its assignor passes data of its own.");
        }
        let assigned: BTreeMap<_, _> = blobs::by_id(&shared.topics, assignment.partitions())
            .map(|partition| (partition, generation))
            .collect();
        if assigned.keys().any(|partition| group.is_held(partition)) {
            return Err("The group is classic, and its assignor gives a partition to two members.");
        }
        let topics: BTreeSet<String> = subscription.topics().map(String::from).collect();
        has_unsubscribed |= assignment.partitions().any(|(topic, _)| !topics.contains(topic));
        claims.push((id, Vec::from_iter(blobs::by_id(&shared.topics, subscription.owned()))));
        let metadata = MemberMetadata {
            instance_id: member.instance_id.clone(),
            rack: subscription.rack().map(String::from),
            client: member.client.clone(),
            topics,
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            classic: Some(ClassicMetadata {
                session_timeout_ms: member.session_timeout_ms,
                protocols: member.protocols.clone(),
            }),
            ..MemberMetadata::default()
        };
        group.replay(Entry::Member(id.clone(), Some(metadata)));
        group.replay(Entry::Target(id.clone(), Some(assigned.keys().copied().collect())));
        let (epoch, previous_epoch) = (generation, generation);
        let current = CurrentAssignment { epoch, previous_epoch, assigned, ..Default::default() };
        group.replay(Entry::Current(id.clone(), Some(current)));
    }
    let has_unowned = !group.is_fully_assigned(shared);
    claims.into_iter().for_each(|(id, owned)| keep_revoking(group, id, owned));
    let epoch = generation.max(FIRST_EPOCH);
    // In the middle of a rebalance some partitions may have no owner, or one that has dropped their
    // topic. A hash that matches nothing has the target computed afresh, even if the joining member
    // changes no subscription.
    let topics_hash = group.topics_hash(shared) ^ i64::from(has_unowned || has_unsubscribed);
    group.replay(Entry::Epoch(Some(GroupEpoch { epoch, topics_hash })));
    group.replay(Entry::TargetEpoch(Some(TargetEpoch { epoch, computed_at: 0 })));
    Ok(())
}

/// Between the two rounds of a cooperative rebalance, a member still reads partitions that are in
/// no assignment. They stay its own until it rejoins without them.
fn keep_revoking(group: &mut ConsumerGroup, id: &str, mut owned: Vec<Partition>) {
    owned.retain(|partition| !group.is_held(partition));
    let Some(member) = group.members.get(id).filter(|_| !owned.is_empty()) else { return };
    let mut current = member.current.clone();
    current.state = MemberState::Unrevoked;
    current.revoking = owned.into_iter().map(|partition| (partition, current.epoch)).collect();
    group.replay(Entry::Current(id.into(), Some(current)));
}

/// The members of a KIP-848 group that are not `leaving`, as a classic group keeps them.
pub(super) fn classic_members(
    group: &ConsumerGroup,
    shared: &Shared,
    leaving: &BTreeSet<String>,
) -> Vec<(String, classic::Member)> {
    let staying = group.members.iter().filter(|(id, _)| !leaving.contains(*id));
    let members = staying.filter_map(|(id, member)| {
        let metadata = &member.metadata;
        let classic = metadata.classic.as_ref()?;
        let held = member.current.assigned.keys();
        let member = classic::Member {
            instance_id: metadata.instance_id.clone(),
            client: metadata.client.clone(),
            session_timeout_ms: classic.session_timeout_ms,
            rebalance_timeout_ms: metadata.rebalance_timeout_ms,
            protocols: classic.protocols.clone(),
            assignment: blobs::write_assignment(&shared.topics, classic.protocols.first(), held),
            is_new: false,
            is_loaded: false,
        };
        Some((id.clone(), member))
    });
    members.collect()
}
