//! Turns a group of one kind into the other while its members carry on.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::classic::{self, ClassicGroup};
use super::consumer::{ConsumerGroup, FIRST_EPOCH};
use super::group::Group;
use super::reply::Refusal;
use super::step::{Shared, Step};
use super::{
    CONSUMER, ClassicMetadata, CurrentAssignment, Entry, GroupEpoch, GroupState, Identity,
    JoinReply, JoinRequest, MemberMetadata, MemberState, Partition, TargetEpoch, blobs,
};
use crate::assignor::{Assignment, Subscription};
use crate::code;

impl Group {
    /// Creates a KIP-848 group, or upgrades the classic one, for a member about to join.
    pub fn become_consumer_group(
        &mut self,
        step: &mut Step<'_>,
        joiner: &Identity,
    ) -> Result<(), Refusal> {
        let mut group = ConsumerGroup::new(step.shared.secret);
        match self {
            Self::Dead => step.check_room_for_group().map_err(|error| {
                Refusal::new(error, "The coordinator holds as many groups as it may.")
            })?,
            Self::Classic(classic) if !classic.is_empty() => {
                upgrade(classic, step.shared, joiner.instance_id.as_deref(), &mut group)
                    .map_err(|reason| Refusal::new(code::GROUP_ID_NOT_FOUND, reason))?;
                // Asked now, while a refusal still leaves the classic group as it was.
                group.find_predecessor(joiner, false)?;
            }
            _ => {}
        }
        self.refuse_parked(step, code::REBALANCE_IN_PROGRESS);
        self.erase(step);
        for entry in group.entries() {
            // The tombstone of the epoch undoes the whole group.
            step.write(entry, Entry::Epoch(None));
        }
        group.resume(step);
        *self = Self::Consumer(Box::new(group));
        Ok(())
    }

    /// Removes members of a KIP-848 group, and downgrades it if only classic ones remain.
    pub fn remove_consumers(&mut self, step: &mut Step<'_>, ids: &BTreeSet<String>) {
        let Self::Consumer(group) = self else { return };
        if ids.is_empty() {
            return;
        }
        let leaving = ids.iter().filter_map(|id| group.members.get(id));
        let classic_leaving = leaving.filter(|member| member.metadata.classic.is_some()).count();
        let remaining = group.members.len().saturating_sub(ids.len());
        let all_classic = group.classic_member_count() - classic_leaving == remaining;
        if remaining > 0 && all_classic && step.shared.config.downgrade {
            self.downgrade(step, ids, true);
        } else {
            group.remove(step, ids);
        }
    }

    /// A classic member joins a KIP-848 group. If it is static and takes the place of the last
    /// member that spoke KIP-848, the group is downgraded.
    pub fn join_consumers(
        &mut self,
        step: &mut Step<'_>,
        request: JoinRequest,
    ) -> Result<JoinReply, i16> {
        let Self::Consumer(group) = self else { return Err(code::UNKNOWN_MEMBER_ID) };
        let all_classic =
            |group: &ConsumerGroup| group.classic_member_count() == group.members.len();
        let may_downgrade = step.shared.config.downgrade
            && request.member.instance_id.is_some()
            && !all_classic(group);
        let reply = group.classic_join(step, request)?;
        if may_downgrade && all_classic(group) {
            let outdated = group.state() != GroupState::Stable;
            self.downgrade(step, &BTreeSet::new(), outdated);
        }
        Ok(reply)
    }

    fn downgrade(&mut self, step: &mut Step<'_>, leaving: &BTreeSet<String>, outdated: bool) {
        let Self::Consumer(group) = self else { return };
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
                assignment: blobs::write_assignment(
                    &step.shared.topics,
                    classic.protocols.first(),
                    held,
                ),
                is_new: false,
            };
            Some((id.clone(), member))
        });
        let members: Vec<_> = members.collect();
        let generation = group.epoch.epoch;
        self.erase(step);
        let group = ClassicGroup::adopt(step, generation, members.into_iter(), outdated);
        *self = Self::Classic(Box::new(group));
    }
}

/// Fills `group` with the members of `classic`, or says why that cannot be done.
fn upgrade(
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
    let mut has_unwanted = false;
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
        let is_wanted = |name: &str| subscription.topics().any(|topic| topic == name);
        has_unwanted |= assignment.partitions().any(|(topic, _)| !is_wanted(topic));
        claims.push((id, Vec::from_iter(blobs::by_id(&shared.topics, subscription.owned()))));
        let metadata = MemberMetadata {
            instance_id: member.instance_id.clone(),
            rack: subscription.rack().map(String::from),
            client: member.client.clone(),
            topics: subscription.topics().map(String::from).collect(),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            classic: Some(ClassicMetadata {
                session_timeout_ms: member.session_timeout_ms,
                protocols: member.protocols.clone(),
            }),
            ..MemberMetadata::default()
        };
        group.apply(Entry::Member(id.clone(), Some(metadata)));
        group.apply(Entry::Target(id.clone(), Some(assigned.keys().copied().collect())));
        let (epoch, previous_epoch) = (generation, generation);
        let current = CurrentAssignment { epoch, previous_epoch, assigned, ..Default::default() };
        group.apply(Entry::Current(id.clone(), Some(current)));
    }
    let has_orphans = !group.holds_everything(shared);
    claims.into_iter().for_each(|(id, owned)| keep_revoking(group, id, owned));
    let epoch = generation.max(FIRST_EPOCH);
    // In the middle of a rebalance some partitions may have no owner, or one that has dropped their
    // topic. A hash that matches nothing has the target computed afresh, even if the joining member
    // changes no subscription.
    let topics_hash = group.topics_hash(shared) ^ i64::from(has_orphans || has_unwanted);
    group.apply(Entry::Epoch(Some(GroupEpoch { epoch, topics_hash })));
    group.apply(Entry::TargetEpoch(Some(TargetEpoch { epoch, computed_at: 0 })));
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
    group.apply(Entry::Current(id.into(), Some(current)));
}
