//! The requests, replies and records of share groups as Kafka's bytes.

use alloc::string::String;
use alloc::vec::Vec;

use kafka_wire::messages::coordinator::{
    self as layout, share_group_current_member_assignment_value as current_value,
    share_group_target_assignment_member_value as target_value,
};
use kafka_wire::messages::{
    self, share_group_describe_response as describe, share_group_heartbeat_response as heartbeat,
};
use kafka_wire::offsets_log::Record as Stored;
use kafka_wire::{EncodeError, List, Message, Sink};

use super::by_topic;
use super::stored::{Out, pair};
use super::strings;
use crate::code;
use crate::coordinator::{
    Client, ConsumerDescription, ConsumerHeartbeatReply, ConsumerMember, DescribeReply, Entry,
    GroupEpoch, MemberMetadata, Partition, Record, ShareAssignment, ShareEntry,
    ShareHeartbeatRequest, TargetEpoch,
};

pub(super) fn read_heartbeat(
    request: messages::ShareGroupHeartbeatRequest<'_>,
    client: Client,
) -> ShareHeartbeatRequest {
    ShareHeartbeatRequest {
        client,
        rack: request.rack_id().map(String::from),
        topics: request.subscribed_topic_names().map(strings),
        ..ShareHeartbeatRequest::new(
            request.group_id(),
            request.member_id(),
            request.member_epoch(),
        )
    }
}

pub(super) fn write_heartbeat(
    reply: &ConsumerHeartbeatReply,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<usize, EncodeError> {
    let topics = by_topic(reply.assignment.iter().flatten());
    let topics = topics.iter().map(|(id, indexes)| {
        heartbeat::TopicPartitions::new().with_topic_id(*id).with_partitions(List::of(indexes))
    });
    let assignment =
        heartbeat::Assignment::new().with_topic_partitions(List::from_iterator(&topics));
    messages::ShareGroupHeartbeatResponse::new()
        .with_error_code(reply.error)
        .with_error_message(reply.error_message.as_deref())
        .with_member_id(reply.member_id.as_deref())
        .with_member_epoch(reply.epoch)
        .with_heartbeat_interval_ms(reply.heartbeat_interval_ms)
        .with_assignment(reply.assignment.is_some().then_some(assignment))
        .encode_to_vec(version, out)
}

pub(super) fn write_description(
    reply: &DescribeReply<ConsumerDescription>,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<usize, EncodeError> {
    let groups = |sink: &mut Sink<'_, describe::DescribedGroup<'_>>| {
        reply.groups.iter().for_each(|(id, group)| describe_group(id, group, sink));
    };
    let response = messages::ShareGroupDescribeResponse::new();
    response.with_groups(List::from_fn(&groups)).encode_to_vec(version, out)
}

fn describe_group(
    id: &str,
    group: &Result<ConsumerDescription, i16>,
    sink: &mut Sink<'_, describe::DescribedGroup<'_>>,
) {
    let described = describe::DescribedGroup::new().with_group_id(id);
    let group = match group {
        Ok(group) => group,
        Err(error) => {
            let missing = *error == code::GROUP_ID_NOT_FOUND;
            let message = missing.then_some("There is no such share group.");
            return sink.push(described.with_error_code(*error).with_error_message(message));
        }
    };
    let members = |sink: &mut Sink<'_, describe::Member<'_>>| {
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
    sink: &mut Sink<'_, describe::Member<'_>>,
) {
    let names = member.metadata.topics.iter().map(String::as_str);
    let topics = by_topic(member.current.assigned.keys());
    let topics = topics.iter().filter_map(|(id, indexes)| {
        let topic = describe::TopicPartitions::new().with_topic_name(group.topic_names.get(id)?);
        Some(topic.with_topic_id(*id).with_partitions(List::of(indexes)))
    });
    let assignment = describe::Assignment::new();
    sink.push(
        describe::Member::new()
            .with_member_id(&member.id)
            .with_rack_id(member.metadata.rack.as_deref())
            .with_member_epoch(member.current.epoch)
            .with_client_id(&member.metadata.client.id)
            .with_client_host(&member.metadata.client.host)
            .with_subscribed_topic_names(List::from_iterator(&names))
            .with_assignment(assignment.with_topic_partitions(List::from_iterator(&topics))),
    );
}

/// `None` for a record that is not a share group's.
pub(super) fn read_record(stored: Stored<'_>) -> Option<Record> {
    let (group, entry) = match stored {
        Stored::ShareGroupMetadata(pair) => {
            let epoch = (pair.value())
                .map(|it| GroupEpoch { epoch: it.epoch(), topics_hash: it.metadata_hash() });
            (pair.key().group_id(), ShareEntry::Epoch(epoch))
        }
        Stored::ShareGroupMemberMetadata(pair) => {
            let metadata = pair.value().map(|value| MemberMetadata {
                rack: value.rack_id().map(String::from),
                client: Client::new(value.client_id(), value.client_host()),
                topics: value.subscribed_topic_names().iter().map(String::from).collect(),
                ..MemberMetadata::default()
            });
            (pair.key().group_id(), ShareEntry::Member(pair.key().member_id().into(), metadata))
        }
        Stored::ShareGroupTargetAssignmentMetadata(pair) => {
            let epoch = pair.value().map(|value| TargetEpoch {
                epoch: value.assignment_epoch(),
                computed_at: value.assignment_timestamp(),
            });
            (pair.key().group_id(), ShareEntry::TargetEpoch(epoch))
        }
        Stored::ShareGroupTargetAssignmentMember(pair) => {
            let target = pair.value().map(|value| {
                let topics = value.topic_partitions().iter();
                topics.flat_map(|it| partitions(it.topic_id(), it.partitions())).collect()
            });
            (pair.key().group_id(), ShareEntry::Target(pair.key().member_id().into(), target))
        }
        Stored::ShareGroupCurrentMemberAssignment(pair) => {
            let current = pair.value().map(|value| ShareAssignment {
                epoch: value.member_epoch(),
                previous_epoch: value.previous_member_epoch(),
                assigned: (value.assigned_partitions().iter())
                    .flat_map(|it| partitions(it.topic_id(), it.partitions()))
                    .collect(),
            });
            (pair.key().group_id(), ShareEntry::Current(pair.key().member_id().into(), current))
        }
        _ => return None,
    };
    Some(Record::new(group, Entry::Share(entry)))
}

fn partitions(topic: [u8; 16], indexes: List<'_, i32>) -> impl Iterator<Item = Partition> {
    indexes.iter().map(move |index| (topic, index))
}

pub(super) fn write_record(
    out: &mut Out<'_>,
    group: &str,
    entry: &ShareEntry,
) -> Result<bool, EncodeError> {
    match entry {
        ShareEntry::Epoch(epoch) => {
            let key = layout::ShareGroupMetadataKey::new().with_group_id(group);
            let value = epoch.map(|epoch| {
                let value = layout::ShareGroupMetadataValue::new();
                value.with_epoch(epoch.epoch).with_metadata_hash(epoch.topics_hash)
            });
            out.write(Stored::ShareGroupMetadata(pair(key, 0, value)))
        }
        ShareEntry::Member(id, metadata) => {
            let topics = metadata.iter().flat_map(|it| &it.topics).map(String::as_str);
            let value = metadata.as_ref().map(|metadata| {
                layout::ShareGroupMemberMetadataValue::new()
                    .with_rack_id(metadata.rack.as_deref())
                    .with_client_id(&metadata.client.id)
                    .with_client_host(&metadata.client.host)
                    .with_subscribed_topic_names(List::from_iterator(&topics))
            });
            let key = layout::ShareGroupMemberMetadataKey::new();
            let key = key.with_group_id(group).with_member_id(id);
            out.write(Stored::ShareGroupMemberMetadata(pair(key, 0, value)))
        }
        ShareEntry::TargetEpoch(epoch) => {
            let key = layout::ShareGroupTargetAssignmentMetadataKey::new().with_group_id(group);
            let value = epoch.map(|epoch| {
                layout::ShareGroupTargetAssignmentMetadataValue::new()
                    .with_assignment_epoch(epoch.epoch)
                    .with_assignment_timestamp(epoch.computed_at)
            });
            out.write(Stored::ShareGroupTargetAssignmentMetadata(pair(key, 0, value)))
        }
        ShareEntry::Target(id, target) => {
            let topics = by_topic(target.iter().flatten());
            let topics = topics.iter().map(|(id, indexes)| {
                let topic = target_value::TopicPartition::new();
                topic.with_topic_id(*id).with_partitions(List::of(indexes))
            });
            let value = target.as_ref().map(|_| {
                let value = layout::ShareGroupTargetAssignmentMemberValue::new();
                value.with_topic_partitions(List::from_iterator(&topics))
            });
            let key = layout::ShareGroupTargetAssignmentMemberKey::new();
            let key = key.with_group_id(group).with_member_id(id);
            out.write(Stored::ShareGroupTargetAssignmentMember(pair(key, 0, value)))
        }
        ShareEntry::Current(id, current) => {
            let topics = by_topic(current.iter().flat_map(|current| &current.assigned));
            let topics = topics.iter().map(|(id, indexes)| {
                let topic = current_value::TopicPartitions::new();
                topic.with_topic_id(*id).with_partitions(List::of(indexes))
            });
            let value = current.as_ref().map(|current| {
                layout::ShareGroupCurrentMemberAssignmentValue::new()
                    .with_member_epoch(current.epoch)
                    .with_previous_member_epoch(current.previous_epoch)
                    .with_assigned_partitions(List::from_iterator(&topics))
            });
            let key = layout::ShareGroupCurrentMemberAssignmentKey::new();
            let key = key.with_group_id(group).with_member_id(id);
            out.write(Stored::ShareGroupCurrentMemberAssignment(pair(key, 0, value)))
        }
    }
}
