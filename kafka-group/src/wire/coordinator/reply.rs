//! Replies, as bytes.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use kafka_wire::messages::{
    self, consumer_group_describe_response as consumer_describe,
    consumer_group_heartbeat_response as consumer_heartbeat, delete_groups_response,
    describe_groups_response as describe, join_group_response, leave_group_response,
    list_groups_response,
};
use kafka_wire::{EncodeError, List, Message, Sink};

use super::by_topic;
use crate::code;
use crate::coordinator::{
    ClassicDescription, ConsumerDescription, ConsumerHeartbeatReply, ConsumerMember, JoinReply,
    LeaveReply, ListReply, Partition, Reply,
};

type Written = Result<usize, EncodeError>;

/// Appends the body of a response, in the version of its request, to `out`. The response header
/// goes before it.
pub fn write_reply(reply: &Reply, version: i16, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    body(reply, version, out).map(drop)
}

fn body(reply: &Reply, version: i16, out: &mut Vec<u8>) -> Written {
    match reply {
        Reply::Join(reply) => join(reply, version, out),
        Reply::Sync(reply) => messages::SyncGroupResponse::new()
            .with_error_code(reply.error)
            .with_protocol_type(reply.protocol_type.as_deref())
            .with_protocol_name(reply.protocol.as_deref())
            .with_assignment(&reply.assignment)
            .encode_to_vec(version, out),
        Reply::Heartbeat(reply) => messages::HeartbeatResponse::new()
            .with_error_code(reply.error)
            .encode_to_vec(version, out),
        Reply::Leave(reply) => leave(reply, version, out),
        Reply::ConsumerHeartbeat(reply) => consumer_heartbeat(reply, version, out),
        Reply::Describe(reply) => {
            let groups = |sink: &mut Sink<'_, describe::DescribedGroup<'_>>| {
                reply.groups.iter().for_each(|(id, group)| describe(id, group, version, sink));
            };
            let response = messages::DescribeGroupsResponse::new();
            response.with_groups(List::from_fn(&groups)).encode_to_vec(version, out)
        }
        Reply::ConsumerDescribe(reply) => {
            let groups = |sink: &mut Sink<'_, consumer_describe::DescribedGroup<'_>>| {
                reply.groups.iter().for_each(|(id, group)| describe_consumer(id, group, sink));
            };
            let response = messages::ConsumerGroupDescribeResponse::new();
            response.with_groups(List::from_fn(&groups)).encode_to_vec(version, out)
        }
        #[cfg(feature = "share")]
        Reply::ShareHeartbeat(reply) => super::share::write_heartbeat(reply, version, out),
        #[cfg(feature = "share")]
        Reply::ShareDescribe(reply) => super::share::write_description(reply, version, out),
        Reply::List(reply) => list(reply, version, out),
        Reply::Delete(reply) => {
            let results = reply.groups.iter().map(|(id, error)| {
                let result = delete_groups_response::DeletableGroupResult::new();
                result.with_group_id(id).with_error_code(*error)
            });
            let response = messages::DeleteGroupsResponse::new();
            response.with_results(List::from_iterator(&results)).encode_to_vec(version, out)
        }
    }
}

fn join(reply: &JoinReply, version: i16, out: &mut Vec<u8>) -> Written {
    let members = reply.members.iter().map(|(identity, metadata)| {
        join_group_response::JoinGroupResponseMember::new()
            .with_member_id(&identity.member_id)
            .with_group_instance_id(identity.instance_id.as_deref())
            .with_metadata(metadata)
    });
    messages::JoinGroupResponse::new()
        .with_error_code(reply.error)
        .with_generation_id(reply.generation)
        .with_protocol_type(reply.protocol_type.as_deref())
        .with_protocol_name(reply.protocol.as_deref().or((version < 7).then_some("")))
        .with_leader(&reply.leader)
        .with_skip_assignment(reply.skip_assignment)
        .with_member_id(&reply.member_id)
        .with_members(List::from_iterator(&members))
        .encode_to_vec(version, out)
}

fn leave(reply: &LeaveReply, version: i16, out: &mut Vec<u8>) -> Written {
    let response = messages::LeaveGroupResponse::new();
    if version < 3 {
        let error = reply.members.first().map_or(reply.error, |(_, error)| *error);
        return response.with_error_code(error).encode_to_vec(version, out);
    }
    let members = reply.members.iter().map(|(identity, error)| {
        leave_group_response::MemberResponse::new()
            .with_member_id(&identity.member_id)
            .with_group_instance_id(identity.instance_id.as_deref())
            .with_error_code(*error)
    });
    let response = response.with_error_code(reply.error);
    response.with_members(List::from_iterator(&members)).encode_to_vec(version, out)
}

fn consumer_heartbeat(reply: &ConsumerHeartbeatReply, version: i16, out: &mut Vec<u8>) -> Written {
    let topics = by_topic(reply.assignment.iter().flatten());
    let topics = topics.iter().map(|(id, indexes)| {
        let topic = consumer_heartbeat::TopicPartitions::new();
        topic.with_topic_id(*id).with_partitions(List::of(indexes))
    });
    let assignment =
        consumer_heartbeat::Assignment::new().with_topic_partitions(List::from_iterator(&topics));
    messages::ConsumerGroupHeartbeatResponse::new()
        .with_error_code(reply.error)
        .with_error_message(reply.error_message.as_deref())
        .with_member_id(reply.member_id.as_deref())
        .with_member_epoch(reply.epoch)
        .with_heartbeat_interval_ms(reply.heartbeat_interval_ms)
        .with_assignment(reply.assignment.is_some().then_some(assignment))
        .encode_to_vec(version, out)
}

fn describe(
    id: &str,
    group: &Result<ClassicDescription, i16>,
    version: i16,
    sink: &mut Sink<'_, describe::DescribedGroup<'_>>,
) {
    let described = describe::DescribedGroup::new().with_group_id(id);
    let group = match group {
        Ok(group) => group,
        // Before KIP-1043, the state alone said that there is no such group.
        Err(code::GROUP_ID_NOT_FOUND) if version < 6 => {
            return sink.push(described.with_group_state("Dead"));
        }
        Err(error @ code::GROUP_ID_NOT_FOUND) => {
            let described = described.with_error_message(Some("There is no such classic group."));
            return sink.push(described.with_group_state("Dead").with_error_code(*error));
        }
        Err(error) => return sink.push(described.with_error_code(*error)),
    };
    let members = group.members.iter().map(|member| {
        describe::DescribedGroupMember::new()
            .with_member_id(&member.identity.member_id)
            .with_group_instance_id(member.identity.instance_id.as_deref())
            .with_client_id(&member.client.id)
            .with_client_host(&member.client.host)
            .with_member_metadata(&member.metadata)
            .with_member_assignment(&member.assignment)
    });
    sink.push(
        described
            .with_group_state(group.state.name())
            .with_protocol_type(&group.protocol_type)
            .with_protocol_data(group.protocol.as_deref().unwrap_or_default())
            .with_members(List::from_iterator(&members)),
    );
}

fn describe_consumer(
    id: &str,
    group: &Result<ConsumerDescription, i16>,
    sink: &mut Sink<'_, consumer_describe::DescribedGroup<'_>>,
) {
    let described = consumer_describe::DescribedGroup::new().with_group_id(id);
    let group = match group {
        Ok(group) => group,
        Err(error) => {
            let missing = *error == code::GROUP_ID_NOT_FOUND;
            let message = missing.then_some("There is no such consumer group.");
            return sink.push(described.with_error_code(*error).with_error_message(message));
        }
    };
    let members = |sink: &mut Sink<'_, consumer_describe::Member<'_>>| {
        group.members.iter().for_each(|member| describe_member(group, member, sink));
    };
    sink.push(
        described
            .with_group_state(group.state.name())
            .with_group_epoch(group.epoch)
            .with_assignment_epoch(group.target_epoch)
            .with_assignor_name(&group.assignor)
            .with_members(List::from_fn(&members)),
    );
}

fn describe_member(
    group: &ConsumerDescription,
    member: &ConsumerMember,
    sink: &mut Sink<'_, consumer_describe::Member<'_>>,
) {
    let metadata = &member.metadata;
    let names = metadata.topics.iter().map(String::as_str);
    let assigned = named(group, BTreeSet::from_iter(member.current.held()));
    let target = named(group, &member.target);
    let assignment = |topics| consumer_describe::Assignment::new().with_topic_partitions(topics);
    sink.push(
        consumer_describe::Member::new()
            .with_member_id(&member.id)
            .with_instance_id(metadata.instance_id.as_deref())
            .with_rack_id(metadata.rack.as_deref())
            .with_member_epoch(member.current.epoch)
            .with_client_id(&metadata.client.id)
            .with_client_host(&metadata.client.host)
            .with_subscribed_topic_names(List::from_iterator(&names))
            .with_subscribed_topic_regex(Some(metadata.regex.as_deref().unwrap_or_default()))
            .with_assignment(assignment(List::from_fn(&assigned)))
            .with_target_assignment(assignment(List::from_fn(&target)))
            .with_member_type(metadata.classic.is_none().into()),
    );
}

/// Lists the partitions of those topics that still exist.
fn named<'a>(
    group: &'a ConsumerDescription,
    partitions: impl IntoIterator<Item = &'a Partition>,
) -> impl Fn(&mut Sink<'_, consumer_describe::TopicPartitions<'_>>) {
    let topics = by_topic(partitions);
    move |sink| {
        for (id, indexes) in &topics {
            if let Some(name) = group.topic_names.get(id) {
                let topic = consumer_describe::TopicPartitions::new().with_topic_id(*id);
                sink.push(topic.with_topic_name(name).with_partitions(List::of(indexes)));
            }
        }
    }
}

fn list(reply: &ListReply, version: i16, out: &mut Vec<u8>) -> Written {
    let listed = reply.groups.iter().map(|group| {
        list_groups_response::ListedGroup::new()
            .with_group_id(&group.group)
            .with_protocol_type(&group.protocol_type)
            .with_group_state(group.state.name())
            .with_group_type(group.group_type.name())
    });
    messages::ListGroupsResponse::new()
        .with_error_code(reply.error)
        .with_groups(List::from_iterator(&listed))
        .encode_to_vec(version, out)
}
