//! One request of a story, and its bytes for either coordinator.

use anyhow::{Result, bail};
use kafka_group::coordinator::{ConsumerHeartbeatRequest, Identity, Request};
use kafka_wire::List;
use kafka_wire::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::leave_group_request::MemberIdentity;
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_wire::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_wire::messages::{self, OffsetCommitRequest, OffsetFetchRequest};

use super::socket::Frame;

/// Member ids in it are those of our coordinator.
#[derive(Clone, Debug)]
pub enum Call {
    Group(Request),
    Commit { group: String, member: Identity, generation: i32, topic: String, partition: i32 },
    Fetch { group: String, member_id: Option<String>, epoch: i32 },
}

impl Call {
    /// `id` translates member ids.
    pub fn frame(
        &self,
        version: i16,
        client_id: &str,
        id: &dyn Fn(&str) -> String,
    ) -> Result<Frame> {
        match self {
            Self::Group(request) => group_frame(request, version, client_id, id),
            Self::Commit { group, member, generation, topic, partition } => {
                let member_id = id(&member.member_id);
                let partition =
                    OffsetCommitRequestPartition::new().with_partition_index(*partition);
                let partitions = [partition];
                let topic = OffsetCommitRequestTopic::new().with_name(topic);
                let topics = [topic.with_partitions(List::of(&partitions))];
                let request = OffsetCommitRequest::new()
                    .with_group_id(group)
                    .with_member_id(&member_id)
                    .with_group_instance_id(member.instance_id.as_deref())
                    .with_generation_id_or_member_epoch(*generation)
                    .with_topics(List::of(&topics));
                Frame::new(request, version, client_id)
            }
            Self::Fetch { group, member_id, epoch } => {
                let member_id = member_id.as_deref().map(id);
                let groups = [OffsetFetchRequestGroup::new()
                    .with_group_id(group)
                    .with_member_id(member_id.as_deref())
                    .with_member_epoch(*epoch)];
                Frame::new(
                    OffsetFetchRequest::new().with_groups(List::of(&groups)),
                    version,
                    client_id,
                )
            }
        }
    }
}

fn group_frame(
    request: &Request,
    version: i16,
    client_id: &str,
    id: &dyn Fn(&str) -> String,
) -> Result<Frame> {
    match request {
        Request::Join(join) => {
            let member_id = id(&join.member.member_id);
            let protocols = join.protocols.iter().map(|protocol| {
                let sent = JoinGroupRequestProtocol::new();
                sent.with_name(&protocol.name).with_metadata(&protocol.metadata)
            });
            let request = messages::JoinGroupRequest::new()
                .with_group_id(&join.group)
                .with_member_id(&member_id)
                .with_group_instance_id(join.member.instance_id.as_deref())
                .with_session_timeout_ms(join.session_timeout_ms)
                .with_rebalance_timeout_ms(join.rebalance_timeout_ms)
                .with_protocol_type(&join.protocol_type)
                .with_protocols(List::from_iterator(&protocols));
            Frame::new(request, version, client_id)
        }
        Request::Sync(sync) => {
            let member_id = id(&sync.member.member_id);
            let ids: Vec<_> = sync.assignments.iter().map(|(member, _)| id(member)).collect();
            let assignments = ids.iter().zip(&sync.assignments).map(|(member, (_, bytes))| {
                SyncGroupRequestAssignment::new().with_member_id(member).with_assignment(bytes)
            });
            let request = messages::SyncGroupRequest::new()
                .with_group_id(&sync.group)
                .with_member_id(&member_id)
                .with_group_instance_id(sync.member.instance_id.as_deref())
                .with_generation_id(sync.generation)
                .with_protocol_type(sync.protocol_type.as_deref())
                .with_protocol_name(sync.protocol.as_deref())
                .with_assignments(List::from_iterator(&assignments));
            Frame::new(request, version, client_id)
        }
        Request::Heartbeat(heartbeat) => {
            let member_id = id(&heartbeat.member.member_id);
            let request = messages::HeartbeatRequest::new()
                .with_group_id(&heartbeat.group)
                .with_member_id(&member_id)
                .with_group_instance_id(heartbeat.member.instance_id.as_deref())
                .with_generation_id(heartbeat.generation);
            Frame::new(request, version, client_id)
        }
        Request::Leave(leave) => {
            let ids: Vec<_> = leave.members.iter().map(|member| id(&member.member_id)).collect();
            let members = ids.iter().zip(&leave.members).map(|(member_id, member)| {
                let instance_id = member.instance_id.as_deref();
                MemberIdentity::new().with_member_id(member_id).with_group_instance_id(instance_id)
            });
            let request = messages::LeaveGroupRequest::new().with_group_id(&leave.group);
            let request = match version {
                ..3 => request.with_member_id(&ids[0]),
                _ => request.with_members(List::from_iterator(&members)),
            };
            Frame::new(request, version, client_id)
        }
        Request::ConsumerHeartbeat(heartbeat) => {
            consumer_frame(heartbeat, &id(&heartbeat.member.member_id), version, client_id)
        }
        Request::Describe(asked) => {
            let groups = asked.groups.iter().map(String::as_str);
            let request = messages::DescribeGroupsRequest::new();
            Frame::new(request.with_groups(List::from_iterator(&groups)), version, client_id)
        }
        Request::ConsumerDescribe(asked) => {
            let groups = asked.groups.iter().map(String::as_str);
            let request = messages::ConsumerGroupDescribeRequest::new();
            Frame::new(request.with_group_ids(List::from_iterator(&groups)), version, client_id)
        }
        Request::Delete(asked) => {
            let groups = asked.groups.iter().map(String::as_str);
            let request = messages::DeleteGroupsRequest::new();
            Frame::new(request.with_groups_names(List::from_iterator(&groups)), version, client_id)
        }
        Request::List(_) => Frame::new(messages::ListGroupsRequest::new(), version, client_id),
        other => bail!("no story sends {other:?}"),
    }
}

fn consumer_frame(
    heartbeat: &ConsumerHeartbeatRequest,
    member_id: &str,
    version: i16,
    client_id: &str,
) -> Result<Frame> {
    let names = heartbeat.topics.iter().flatten().map(String::as_str);
    let runs = heartbeat.owned.as_deref().unwrap_or_default().chunk_by(|a, b| a.0 == b.0);
    let runs: Vec<(_, Vec<_>)> =
        runs.map(|run| (run[0].0, run.iter().map(|(_, index)| *index).collect())).collect();
    let owned = runs.iter().map(|(topic, indexes)| {
        TopicPartitions::new().with_topic_id(*topic).with_partitions(List::of(indexes))
    });
    let request = messages::ConsumerGroupHeartbeatRequest::new()
        .with_group_id(&heartbeat.group)
        .with_member_id(member_id)
        .with_instance_id(heartbeat.member.instance_id.as_deref())
        .with_member_epoch(heartbeat.epoch)
        .with_rack_id(heartbeat.rack.as_deref())
        .with_rebalance_timeout_ms(heartbeat.rebalance_timeout_ms.unwrap_or(-1))
        .with_subscribed_topic_names(heartbeat.topics.as_ref().map(|_| List::from_iterator(&names)))
        .with_subscribed_topic_regex(heartbeat.regex.as_deref())
        .with_server_assignor(heartbeat.assignor.as_deref())
        .with_topic_partitions(heartbeat.owned.as_ref().map(|_| List::from_iterator(&owned)));
    Frame::new(request, version, client_id)
}
