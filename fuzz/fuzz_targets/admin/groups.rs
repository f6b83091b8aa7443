//! The calls about groups and their offsets.

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::Unstructured;
use kafka_cluster::admin::{Destination, Reset};
use kafka_fuzz::{one_in, pick};
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_wire::messages::{
    ConsumerGroupHeartbeatRequest, HeartbeatRequest, HeartbeatResponse, JoinGroupRequest,
    JoinGroupResponse, SyncGroupRequest,
};
use kafka_wire::{ErrorCode, List, Message};

use crate::offsets::{Selection, time};
use crate::server::Server;
use crate::state::{GROUPS, State, group, partition, several};
use crate::trial::Trial;

/// Version 0, the topic `a`, and no user data. The assignment has partition 0.
const SUBSCRIPTION: &[u8] = b"\0\0\0\0\0\x01\0\x01a\xff\xff\xff\xff";
const ASSIGNMENT: &[u8] = b"\0\0\0\0\0\x01\0\x01a\0\0\0\x01\0\0\0\0\xff\xff\xff\xff";

/// Not a call: a group that has no member gets one, which reads the topic `a`.
pub fn join(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (server, group) = (&mut trial.server, pick(input, &GROUPS));
    if server.cluster.group(group).is_none_or(|group| group.members == 0) {
        let is_classic = trial.is_old || one_in(input, 2);
        if is_classic { join_classic(server, group) } else { join_consumer(server, group) }
    }
}

pub fn join_classic(server: &mut Server, group: &str) {
    let node = server.cluster.coordinator_node(group).unwrap();
    let protocols =
        [JoinGroupRequestProtocol::new().with_name("range").with_metadata(SUBSCRIPTION)];
    let join = JoinGroupRequest::new().with_group_id(group).with_session_timeout_ms(45_000);
    let join = join.with_protocol_type("consumer").with_protocols(List::of(&protocols));
    let reply = server.ask(node, &join, 0);
    let joined = JoinGroupResponse::decode(&reply, 0).unwrap();
    let share = SyncGroupRequestAssignment::new().with_member_id(joined.member_id());
    let shares = [share.with_assignment(ASSIGNMENT)];
    let sync = SyncGroupRequest::new().with_group_id(group).with_member_id(joined.member_id());
    let sync = sync.with_generation_id(joined.generation_id()).with_assignments(List::of(&shares));
    server.ask(node, &sync, 0);
}

pub fn join_consumer(server: &mut Server, group: &str) {
    let join = ConsumerGroupHeartbeatRequest::new()
        .with_group_id(group)
        .with_member_id("member")
        .with_rebalance_timeout_ms(45_000)
        .with_subscribed_topic_names(Some(List::of(&["a"])))
        .with_topic_partitions(Some(List::new()));
    server.ask(server.cluster.coordinator_node(group).unwrap(), &join, 1);
}

pub fn list(trial: &mut Trial, _: &mut Unstructured<'_>) {
    let result = trial.call(|admin| admin.list_groups());
    let result = result.map(|groups| Vec::from_iter(groups.into_iter().map(|group| group.id)));
    // A group can move from a broker that is yet to be asked to one that has answered.
    if result.is_err() || !trial.fault.as_ref().is_some_and(|plan| plan.moves_groups()) {
        trial.check_read(result, |state| Some(state.groups.keys().map(|&it| it.into()).collect()));
    }
}

pub fn describe(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let group = group(input);
    let result = trial.call(|admin| admin.describe_group(group)).map(|group| {
        let mut partitions = group.members.iter().flat_map(|member| &member.partitions);
        assert!(trial.was_lied_to() || partitions.all(|(topic, _)| topic == "a"), "{group:?}");
        (group.state, group.members.len())
    });
    trial.check_read(result, |state| {
        state.groups.get(group).map(|it| (it.state.name().into(), it.members))
    });
}

pub fn delete(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let groups: BTreeSet<_> = several(input, group);
    let results = trial.each(|admin| admin.delete_groups(&groups)).unwrap();
    for group in groups {
        let is_possible = trial.before.groups.get(group).is_some_and(|it| it.members == 0);
        let commits = |state: &State| state.data.commits.get(group).map_or(0, BTreeMap::len);
        trial.check_change(&results[group], is_possible, commits, 0);
    }
}

pub fn committed(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let group = group(input);
    let result = trial.call(|admin| admin.committed_offsets(group));
    let result =
        result.map(|all| all.into_iter().map(|(key, commit)| (key, commit.offset)).collect());
    trial.check_read(result, |state| state.data.commits.get(group).cloned());
}

pub fn lag(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let group = group(input);
    let result = trial.call(|admin| admin.lag(group));
    for (key, lag) in result.iter().flatten() {
        let behind =
            lag.end.as_ref().ok().zip(lag.committed).map(|(end, at)| end.saturating_sub(at));
        assert_eq!(lag.offsets(), behind);
        let is_invented_share_group = trial.was_lied_to() && lag.share.is_some();
        assert!(lag.committed.is_some() || lag.owner.is_some() || is_invented_share_group);
        trial.check_read(lag.end.clone(), |state| Some(state.log(key)?.end));
    }
    let result = result
        .map(|all| all.into_iter().filter_map(|(key, it)| Some((key, it.committed?))).collect());
    trial.check_read(result, |state| {
        state.groups.get(group).map(|_| state.data.commits[group].clone())
    });
}

pub fn set(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let group = group(input);
    let offsets: BTreeMap<_, _> =
        several(input, |it| (partition(it), pick(it, &[2, 0, 99, 5, -1])));
    let results = trial.each(|admin| admin.set_offsets(group, offsets.clone()));
    assert_eq!(results.is_none(), offsets.values().any(|&offset| offset < 0));
    for (key, result) in results.unwrap_or_default() {
        let is_possible = trial.before.log(&key).is_some() && !trial.before.has_members(group);
        trial.check_change(&result, is_possible, |it| it.commit(group, &key), Some(offsets[&key]));
    }
}

pub fn reset(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (group, selection, time) = (group(input), Selection::choose(input), time(input));
    let to = pick(input, &[Reset::First, Reset::End, Reset::Time(time)]);
    let results = trial.each(|admin| admin.reset_offsets(group, selection.argument(), to));
    for (key, result) in selection.results(trial, results, to == Reset::Time(-1)) {
        let wanted = trial.before.log(&key).map(|log| match to {
            Reset::First => log.start,
            Reset::End => log.end,
            _ => log.first_at(time).map_or(log.end, |(offset, _)| offset),
        });
        let is_possible = !trial.before.has_members(group);
        trial.check_change(&result, is_possible, |state| state.commit(group, &key), wanted);
    }
}

pub fn delete_offsets(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (group, selection) = (group(input), Selection::choose(input));
    let results = trial.each(|admin| admin.delete_offsets(group, selection.argument()));
    for (key, result) in selection.results(trial, results, false) {
        let before = &trial.before;
        let is_subscribed = before.has_members(group) && key.0 == "a";
        let is_possible =
            before.groups.contains_key(group) && before.log(&key).is_some() && !is_subscribed;
        trial.check_change(&result, is_possible, |state| state.commit(group, &key), None);
    }
}

/// A request of `kafka-wire` that may change something follows its coordinator.
pub fn send_to_coordinator(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let group = group(input);
    let request = HeartbeatRequest::new().with_group_id(group).with_member_id("nobody");
    match trial.call(|admin| admin.send(Destination::group(group), &request, 0..=4)) {
        Ok(reply) => {
            let code = reply.decode::<HeartbeatResponse<'_>>().unwrap().error_code();
            let is_planted = trial.fault.as_ref().is_some_and(|plan| plan.gives(code));
            assert_ne!(ErrorCode::new(code), ErrorCode::NOT_COORDINATOR);
            assert!(is_planted || ErrorCode::new(code) == ErrorCode::UNKNOWN_MEMBER_ID, "{code}");
        }
        Err(error) => trial.check_error(&error, true),
    }
}
