//! The requests that our coordinator treats unlike Kafka on purpose. `docs/coordinator.md` gives
//! the reason for each.

use std::collections::BTreeSet;

use kafka_group::assignor::Subscription;
use kafka_group::coordinator::{
    ClassicDescription, ConsumerDescription, ConsumerHeartbeatRequest, ConsumerMember, Coordinator,
    GroupState, Identity, JoinRequest, Request, SyncRequest,
};

use super::frames::Call;
use super::pair::MAX_GROUP_SIZE;
use super::upgrades::{self, Subscriptions};

const FULL: &str = "a full group that is rebalancing or has static members";
const OTHER_INSTANCE: &str = "a member that joins again under another instance id";
const RESUBSCRIBED: &str = "a static member that returns with other topics";

/// `waiting` are the members whose requests are parked.
pub fn deliberate_difference(
    ours: &Coordinator,
    group: &str,
    waiting: &[&Identity],
    subscriptions: &Subscriptions<'_>,
    call: &Call,
) -> Option<&'static str> {
    let Call::Group(request) = call else { return None };
    match (ours.describe(group), ours.describe_consumer(group)) {
        (Ok(group), _) => in_classic_group(&group, waiting, subscriptions, request),
        (_, Ok(group)) => in_consumer_group(&group, request),
        _ => None,
    }
}

fn in_classic_group(
    group: &ClassicDescription,
    waiting: &[&Identity],
    subscriptions: &Subscriptions<'_>,
    request: &Request,
) -> Option<&'static str> {
    let is_waiting = |member: &Identity| {
        !member.member_id.is_empty() && waiting.iter().any(|it| it.member_id == member.member_id)
    };
    let may_be_waiting = |member: &Identity| {
        is_waiting(member) || member.member_id.is_empty() && !waiting.is_empty()
    };
    Some(match request {
        Request::Join(JoinRequest { member, .. }) | Request::Sync(SyncRequest { member, .. })
            if is_waiting(member) =>
        {
            "a request that supersedes a parked one"
        }
        Request::Leave(leave)
            if group.state == GroupState::CompletingRebalance
                && leave.members.iter().any(may_be_waiting) =>
        {
            "a leave while the member's sync is parked"
        }
        Request::Join(JoinRequest { member, .. })
        | Request::ConsumerHeartbeat(ConsumerHeartbeatRequest { member, .. })
            if group.members.len() >= MAX_GROUP_SIZE
                && (member.instance_id.is_some()
                    || group.state == GroupState::PreparingRebalance) =>
        {
            FULL
        }
        Request::Join(join)
            if join.member.member_id.is_empty() && group.state == GroupState::Stable =>
        {
            let instance = Some(join.member.instance_id.as_ref()?);
            let old =
                group.members.iter().find(|it| it.identity.instance_id.as_ref() == instance)?;
            return (topics_of(join)? != topics_in(&old.metadata)).then_some(RESUBSCRIBED);
        }
        Request::ConsumerHeartbeat(beat) if beat.epoch == 0 && !group.members.is_empty() => {
            let Identity { member_id, instance_id, .. } = &beat.member;
            let known = group.members.iter().find(|it| it.identity.member_id == *member_id);
            if !waiting.is_empty() && upgrades::is_refused(group, beat) {
                "an upgrade that is refused while requests are parked"
            } else if instance_id.is_some()
                && known.is_some_and(|it| it.identity.instance_id != *instance_id)
            {
                OTHER_INSTANCE
            } else {
                return subscriptions.difference(group, beat);
            }
        }
        _ => return None,
    })
}

fn in_consumer_group(group: &ConsumerDescription, request: &Request) -> Option<&'static str> {
    let by_id = |who: &Identity| group.members.iter().find(|it| it.id == who.member_id);
    let by_instance = |who: &Identity| {
        let instance = Some(who.instance_id.as_ref()?);
        group.members.iter().find(|it| it.metadata.instance_id.as_ref() == instance)
    };
    // Whether only classic members would be left without these, and not yet at their targets.
    let downgrades_early = |gone: &[&ConsumerMember], is_replaced: bool| {
        let mut staying = group.members.iter().filter(|it| !gone.contains(it));
        let lags = |it: &ConsumerMember| !it.current.assigned.keys().eq(&it.target);
        !gone.is_empty()
            && staying.clone().all(|it| it.metadata.classic.is_some())
            && (staying.any(lags)
                || is_replaced
                    && (gone.iter().any(|it| lags(it)) || group.state != GroupState::Stable))
    };
    let (member, topics, gone): (_, _, Vec<_>) = match request {
        Request::Join(join) => {
            // A KIP-848 member is also replaced by a classic join under its own id.
            let replaced = by_instance(&join.member).filter(|old| {
                let id = &join.member.member_id;
                id.is_empty() || *id == old.id && old.metadata.classic.is_none()
            });
            (Some(&join.member), topics_of(join), replaced.into_iter().collect())
        }
        Request::ConsumerHeartbeat(beat) if beat.epoch >= 0 => {
            let topics =
                beat.topics.as_ref().map(|names| names.iter().map(String::as_str).collect());
            (Some(&beat.member), topics, Vec::new())
        }
        Request::ConsumerHeartbeat(beat) if beat.epoch == -1 => {
            (None, None, by_id(&beat.member).into_iter().collect())
        }
        Request::Leave(leave) => {
            let find = |who: &Identity| {
                if who.member_id.is_empty() { by_instance(who) } else { by_id(who) }
            };
            let gone = leave.members.iter().filter_map(find);
            (None, None, gone.collect())
        }
        _ => return None,
    };
    let is_join = matches!(request, Request::Join(_));
    if downgrades_early(&gone, is_join) {
        return Some("a downgrade before every member has its target");
    }
    let member = member?;
    let modern = group.members.iter().filter(|it| it.metadata.classic.is_none());
    let resubscribes = |old: &ConsumerMember| {
        topics.as_ref().is_some_and(|new| !new.iter().eq(&old.metadata.topics))
    };
    Some(if group.members.len() >= MAX_GROUP_SIZE && member.instance_id.is_some() {
        FULL
    } else if gone.iter().copied().eq(modern) && gone.iter().any(|old| resubscribes(old)) {
        RESUBSCRIBED
    } else if group.state == GroupState::Assigning
        && by_id(member).is_none()
        && topics.is_some_and(|topics| topics.is_empty())
    {
        "a newcomer with no topics while a target is due"
    } else if member.instance_id.is_some()
        && matches!(request, Request::ConsumerHeartbeat(beat) if beat.epoch == 0)
        && by_id(member).is_some_and(|known| known.metadata.instance_id != member.instance_id)
    {
        OTHER_INSTANCE
    } else if is_join && group.members.is_empty() && !member.member_id.is_empty() {
        "a classic join with an unknown id to an empty KIP-848 group"
    } else {
        return None;
    })
}

fn topics_of(join: &JoinRequest) -> Option<BTreeSet<&str>> {
    join.protocols.first().map(|protocol| topics_in(&protocol.metadata))
}

fn topics_in(subscription: &[u8]) -> BTreeSet<&str> {
    Subscription::parse(subscription).into_iter().flat_map(|parsed| parsed.topics()).collect()
}
