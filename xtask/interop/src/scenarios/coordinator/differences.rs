//! The requests that our coordinator treats unlike Kafka on purpose. `docs/coordinator.md` gives
//! the reason for each.

use std::collections::BTreeSet;

use kafka_group::assignor::{Assignment, Subscription};
use kafka_group::coordinator::{
    ClassicDescription, ClassicMember, ConsumerDescription, ConsumerHeartbeatRequest,
    ConsumerMember, Coordinator, GroupState, Identity, JoinRequest, Request, SyncRequest,
};

use super::frames::Call;
use super::pair::MAX_GROUP_SIZE;

const FULL: &str = "a full group that is rebalancing or has static members";
const RESUBSCRIBED: &str = "a static member that returns with other topics";

/// Every partition that a classic join has named as owned.
#[derive(Default)]
pub struct Claims(BTreeSet<(String, i32)>);

impl Claims {
    pub fn note(&mut self, call: &Call) {
        let Call::Group(Request::Join(join)) = call else { return };
        for subscription in join.protocols.iter().flat_map(|it| Subscription::parse(&it.metadata)) {
            self.0.extend(subscription.owned().map(|(topic, index)| (topic.into(), index)));
        }
    }

    fn are_assigned_in(&self, group: &ClassicDescription) -> bool {
        let assignments = group.members.iter().flat_map(|it| Assignment::parse(&it.assignment));
        let assigned: BTreeSet<_> = assignments.flat_map(|it| it.partitions()).collect();
        self.0.iter().all(|(topic, index)| assigned.contains(&(topic.as_str(), *index)))
    }
}

/// `waiting` are the members whose requests are parked.
pub fn deliberate_difference(
    ours: &Coordinator,
    group: &str,
    waiting: &[&Identity],
    claims: &Claims,
    call: &Call,
) -> Option<&'static str> {
    let Call::Group(request) = call else { return None };
    match (ours.describe(group), ours.describe_consumer(group)) {
        (Ok(group), _) => in_classic_group(&group, waiting, claims, request),
        (_, Ok(group)) => in_consumer_group(&group, request),
        _ => None,
    }
}

fn in_classic_group(
    group: &ClassicDescription,
    waiting: &[&Identity],
    claims: &Claims,
    request: &Request,
) -> Option<&'static str> {
    let is_waiting = |member: &Identity| {
        !member.member_id.is_empty() && waiting.iter().any(|it| it.member_id == member.member_id)
    };
    let may_be_waiting = |member: &Identity| {
        is_waiting(member) || member.member_id.is_empty() && !waiting.is_empty()
    };
    let has_user_data = |member: &ClassicMember| {
        Assignment::parse(&member.assignment).is_ok_and(|it| it.user_data().is_some())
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
        Request::ConsumerHeartbeat(beat)
            if !waiting.is_empty()
                && (beat.regex.is_some() || group.members.iter().any(has_user_data)) =>
        {
            "an upgrade that is refused while requests are parked"
        }
        Request::ConsumerHeartbeat(beat) if beat.epoch == 0 && !group.members.is_empty() => {
            if !claims.are_assigned_in(group) {
                return Some("an upgrade while a claimed partition is in no assignment");
            }
            let replaces = group.members.iter().map(|it| &it.identity).any(|it| {
                it.member_id == beat.member.member_id
                    || it.instance_id.is_some() && it.instance_id == beat.member.instance_id
            });
            let changes_nothing = replaces || beat.topics.as_ref().is_some_and(Vec::is_empty);
            return changes_nothing.then_some("an upgrade that may change no subscription");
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
            let replaced = by_instance(&join.member).filter(|_| join.member.member_id.is_empty());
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
        "a member that joins again under another instance id"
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
