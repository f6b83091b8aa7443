//! The scripted members' requests as bytes, and replies from bytes: the reverse of
//! `wire::coordinator`.

use alloc::string::String;
use alloc::vec::Vec;

use kafka_wire::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::leave_group_request::MemberIdentity;
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_wire::{ApiKey, DecodeError, List, Message as _, messages};

use super::action::{CommitRequest, Message};
use crate::code;
use crate::coordinator::{
    ConsumerHeartbeatReply, ConsumerHeartbeatRequest, HeartbeatReply, Identity, JoinReply,
    JoinRequest, LeaveReply, Reply, Request, SyncReply, SyncRequest,
};
use crate::wire::coordinator::by_topic;

pub(super) enum Answer {
    Reply(Reply),
    Commit(Result<(), i16>),
}

pub(super) fn api(message: &Message) -> Option<ApiKey> {
    Some(match message {
        Message::Request(Request::Join(_)) => ApiKey::JOIN_GROUP,
        Message::Request(Request::Sync(_)) => ApiKey::SYNC_GROUP,
        Message::Request(Request::Heartbeat(_)) => ApiKey::HEARTBEAT,
        Message::Request(Request::Leave(_)) => ApiKey::LEAVE_GROUP,
        Message::Request(Request::ConsumerHeartbeat(_)) => ApiKey::CONSUMER_GROUP_HEARTBEAT,
        Message::Request(_) => return None,
        Message::Commit(_) => ApiKey::OFFSET_COMMIT,
    })
}

/// The frame of a message. What the version cannot carry is first taken out of the message, so that
/// the checks go by what the broker saw.
pub(super) fn write(message: &mut Message, version: i16, correlation_id: i32) -> Option<Vec<u8>> {
    let out = Out { version, correlation_id };
    match message {
        Message::Request(Request::Join(request)) => out.join(request),
        Message::Request(Request::Sync(request)) => out.sync(request),
        Message::Request(Request::Heartbeat(request)) => {
            let (member_id, instance_id) = out.ids(&mut request.member, 3);
            out.frame(
                messages::HeartbeatRequest::new()
                    .with_group_id(&request.group)
                    .with_generation_id(request.generation)
                    .with_member_id(member_id)
                    .with_group_instance_id(instance_id),
            )
        }
        Message::Request(Request::Leave(request)) => {
            let (id, instance_id) = out.ids(request.members.first_mut()?, 3);
            let members =
                [MemberIdentity::new().with_member_id(id).with_group_instance_id(instance_id)];
            let leave = messages::LeaveGroupRequest::new().with_group_id(&request.group);
            out.frame(match version {
                3.. => leave.with_members(List::of(&members)),
                _ => leave.with_member_id(id),
            })
        }
        Message::Request(Request::ConsumerHeartbeat(request)) => out.consumer_heartbeat(request),
        Message::Request(_) => None,
        Message::Commit(commit) => out.commit(commit),
    }
}

struct Out {
    version: i16,
    correlation_id: i32,
}

impl Out {
    fn frame<'a>(&self, request: impl kafka_wire::Request<'a>) -> Option<Vec<u8>> {
        let (mut frame, client_id) = (Vec::new(), Some("scripted"));
        request
            .encode_frame_to_vec(self.version, self.correlation_id, client_id, &mut frame)
            .ok()?;
        Some(frame)
    }

    /// The member id, and the instance id if the version is `since` or later.
    fn ids<'a>(&self, member: &'a mut Identity, since: i16) -> (&'a str, Option<&'a str>) {
        member.instance_id.take_if(|_| self.version < since);
        (&member.member_id, member.instance_id.as_deref())
    }

    fn join(&self, request: &mut JoinRequest) -> Option<Vec<u8>> {
        let (member_id, instance_id) = self.ids(&mut request.member, 5);
        let protocols = (request.protocols.iter()).map(|it| {
            JoinGroupRequestProtocol::new().with_name(&it.name).with_metadata(&it.metadata)
        });
        self.frame(
            messages::JoinGroupRequest::new()
                .with_group_id(&request.group)
                .with_member_id(member_id)
                .with_group_instance_id(instance_id)
                .with_session_timeout_ms(request.session_timeout_ms)
                .with_rebalance_timeout_ms(request.rebalance_timeout_ms)
                .with_protocol_type(&request.protocol_type)
                .with_protocols(List::from_iterator(&protocols)),
        )
    }

    fn sync(&self, request: &mut SyncRequest) -> Option<Vec<u8>> {
        let (member_id, instance_id) = self.ids(&mut request.member, 3);
        let assignments = (request.assignments.iter()).map(|it| {
            SyncGroupRequestAssignment::new().with_member_id(&it.0).with_assignment(&it.1)
        });
        self.frame(
            messages::SyncGroupRequest::new()
                .with_group_id(&request.group)
                .with_generation_id(request.generation)
                .with_member_id(member_id)
                .with_group_instance_id(instance_id)
                .with_protocol_type(request.protocol_type.as_deref())
                .with_protocol_name(request.protocol.as_deref())
                .with_assignments(List::from_iterator(&assignments)),
        )
    }

    fn consumer_heartbeat(&self, request: &mut ConsumerHeartbeatRequest) -> Option<Vec<u8>> {
        request.regex.take_if(|_| self.version < 1);
        let topics = request.topics.iter().flatten().map(String::as_str);
        let owned = by_topic(request.owned.iter().flatten());
        let owned = (owned.iter())
            .map(|it| TopicPartitions::new().with_topic_id(it.0).with_partitions(List::of(&it.1)));
        self.frame(
            messages::ConsumerGroupHeartbeatRequest::new()
                .with_group_id(&request.group)
                .with_member_id(&request.member.member_id)
                .with_member_epoch(request.epoch)
                .with_instance_id(request.member.instance_id.as_deref())
                .with_rack_id(request.rack.as_deref())
                .with_rebalance_timeout_ms(request.rebalance_timeout_ms.unwrap_or(-1))
                .with_subscribed_topic_names(
                    request.topics.as_ref().map(|_| List::from_iterator(&topics)),
                )
                .with_subscribed_topic_regex(request.regex.as_deref())
                .with_server_assignor(request.assignor.as_deref())
                .with_topic_partitions(request.owned.as_ref().map(|_| List::from_iterator(&owned))),
        )
    }

    fn commit(&self, commit: &mut CommitRequest) -> Option<Vec<u8>> {
        let (member_id, instance_id) = self.ids(&mut commit.member, 7);
        let partitions = [OffsetCommitRequestPartition::new()
            .with_partition_index(commit.partition)
            .with_committed_offset(commit.offset)];
        let topic = OffsetCommitRequestTopic::new().with_name(&commit.topic);
        let topics = [topic.with_topic_id(commit.topic_id).with_partitions(List::of(&partitions))];
        self.frame(
            messages::OffsetCommitRequest::new()
                .with_group_id(&commit.group)
                .with_generation_id_or_member_epoch(commit.generation)
                .with_member_id(member_id)
                .with_group_instance_id(instance_id)
                .with_topics(List::of(&topics)),
        )
    }
}

/// Reads the body of a reply. Gives nothing for one to a commit that lists no partition.
pub(super) fn read(api: ApiKey, version: i16, body: &[u8]) -> Result<Option<Answer>, DecodeError> {
    Ok(Some(Answer::Reply(match api {
        ApiKey::JOIN_GROUP => {
            Reply::Join(join(messages::JoinGroupResponse::decode(body, version)?))
        }
        ApiKey::SYNC_GROUP => {
            let response = messages::SyncGroupResponse::decode(body, version)?;
            let (error, assignment) = (response.error_code(), response.assignment().into());
            Reply::Sync(SyncReply { error, assignment, ..SyncReply::default() })
        }
        ApiKey::HEARTBEAT => {
            let error = messages::HeartbeatResponse::decode(body, version)?.error_code();
            Reply::Heartbeat(HeartbeatReply { error })
        }
        ApiKey::LEAVE_GROUP => {
            let response = messages::LeaveGroupResponse::decode(body, version)?;
            let members = (response.members().iter())
                .map(|it| (Identity::new(it.member_id(), it.group_instance_id()), it.error_code()));
            Reply::Leave(LeaveReply { error: response.error_code(), members: members.collect() })
        }
        ApiKey::CONSUMER_GROUP_HEARTBEAT => {
            let response = messages::ConsumerGroupHeartbeatResponse::decode(body, version)?;
            Reply::ConsumerHeartbeat(consumer_heartbeat(response))
        }
        _ => {
            let topics = messages::OffsetCommitResponse::decode(body, version)?.topics();
            let error =
                topics.first().and_then(|it| it.partitions().first()).map(|it| it.error_code());
            return Ok(
                error.map(|it| Answer::Commit(if it == code::NONE { Ok(()) } else { Err(it) }))
            );
        }
    })))
}

fn join(response: messages::JoinGroupResponse<'_>) -> JoinReply {
    let members = (response.members().iter())
        .map(|it| (Identity::new(it.member_id(), it.group_instance_id()), it.metadata().into()));
    JoinReply {
        error: response.error_code(),
        generation: response.generation_id(),
        protocol_type: response.protocol_type().map(String::from),
        protocol: response.protocol_name().map(String::from),
        leader: response.leader().into(),
        skip_assignment: response.skip_assignment(),
        member_id: response.member_id().into(),
        members: members.collect(),
    }
}

fn consumer_heartbeat(
    response: messages::ConsumerGroupHeartbeatResponse<'_>,
) -> ConsumerHeartbeatReply {
    let assignment = response.assignment().map(|assignment| {
        let topics = assignment.topic_partitions().iter();
        topics.flat_map(|t| t.partitions().iter().map(move |index| (t.topic_id(), index))).collect()
    });
    ConsumerHeartbeatReply {
        error: response.error_code(),
        error_message: None,
        member_id: response.member_id().map(String::from),
        epoch: response.member_epoch(),
        heartbeat_interval_ms: response.heartbeat_interval_ms(),
        assignment,
    }
}
