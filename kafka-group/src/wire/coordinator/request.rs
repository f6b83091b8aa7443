//! Requests, from bytes.

use alloc::string::String;
use alloc::vec;

use kafka_wire::{ApiKey, Message, messages};

use super::{APIS, ReadError, strings};
use crate::coordinator::{
    Client, Committer, ConsumerHeartbeatRequest, GroupsRequest, HeartbeatRequest, Identity,
    JoinRequest, LeaveRequest, ListRequest, Protocol, Request, SyncRequest,
};

/// Reads the body of a request: what follows its header.
///
/// `client_id` is the header's, or empty. `client_host` is the peer's address, which Kafka
/// writes as `/127.0.0.1`.
pub fn read_request(
    api_key: ApiKey,
    version: i16,
    body: &[u8],
    client_id: &str,
    client_host: &str,
) -> Result<Request, ReadError> {
    let unsupported = ReadError::Unsupported { api_key, version };
    let apis = APIS.iter();
    #[cfg(feature = "share")]
    let apis = apis.chain(super::SHARE_APIS);
    if !{ apis }.any(|&(key, min, max)| key == api_key && (min..=max).contains(&version)) {
        return Err(unsupported);
    }
    let client = || Client::new(client_id, client_host);
    Ok(match api_key {
        ApiKey::JOIN_GROUP => {
            Request::Join(join(Message::decode(body, version)?, version, client()))
        }
        ApiKey::SYNC_GROUP => Request::Sync(sync(Message::decode(body, version)?, version)),
        ApiKey::HEARTBEAT => {
            let request = messages::HeartbeatRequest::decode(body, version)?;
            let member = Identity::new(request.member_id(), request.group_instance_id());
            let generation = request.generation_id();
            Request::Heartbeat(HeartbeatRequest::new(request.group_id(), member, generation))
        }
        ApiKey::LEAVE_GROUP => Request::Leave(leave(Message::decode(body, version)?, version)),
        ApiKey::CONSUMER_GROUP_HEARTBEAT => {
            let request = Message::decode(body, version)?;
            Request::ConsumerHeartbeat(consumer_heartbeat(request, version, client()))
        }
        ApiKey::DESCRIBE_GROUPS => {
            let request = messages::DescribeGroupsRequest::decode(body, version)?;
            Request::Describe(GroupsRequest::new(request.groups()))
        }
        ApiKey::CONSUMER_GROUP_DESCRIBE => {
            let request = messages::ConsumerGroupDescribeRequest::decode(body, version)?;
            Request::ConsumerDescribe(GroupsRequest::new(request.group_ids()))
        }
        ApiKey::LIST_GROUPS => {
            let request = messages::ListGroupsRequest::decode(body, version)?;
            let (states, types) = (request.states_filter(), request.types_filter());
            Request::List(ListRequest { states: strings(states), types: strings(types) })
        }
        ApiKey::DELETE_GROUPS => {
            let request = messages::DeleteGroupsRequest::decode(body, version)?;
            Request::Delete(GroupsRequest::new(request.groups_names()))
        }
        #[cfg(feature = "share")]
        ApiKey::SHARE_GROUP_HEARTBEAT => Request::ShareHeartbeat(super::share::read_heartbeat(
            Message::decode(body, version)?,
            client(),
        )),
        #[cfg(feature = "share")]
        ApiKey::SHARE_GROUP_DESCRIBE => {
            let request = messages::ShareGroupDescribeRequest::decode(body, version)?;
            Request::ShareDescribe(GroupsRequest::new(request.group_ids()))
        }
        _ => return Err(unsupported),
    })
}

/// Who sent an `OffsetCommit`.
pub fn committer<'a>(request: &messages::OffsetCommitRequest<'a>, version: i16) -> Committer<'a> {
    let generation = request.generation_id_or_member_epoch();
    Committer::new(request.group_id(), generation, request.member_id(), request.group_instance_id())
        .with_knows_epochs(version >= 9)
}

/// Who sent a `TxnOffsetCommit`.
pub fn txn_committer<'a>(
    request: &messages::TxnOffsetCommitRequest<'a>,
    version: i16,
) -> Committer<'a> {
    let generation = request.generation_id_or_member_epoch();
    Committer::new(request.group_id(), generation, request.member_id(), request.group_instance_id())
        .with_transactional(true)
        .with_knows_epochs(version >= 6)
}

fn join(request: messages::JoinGroupRequest<'_>, version: i16, client: Client) -> JoinRequest {
    let protocols = request.protocols().iter();
    JoinRequest {
        group: request.group_id().into(),
        member: Identity::new(request.member_id(), request.group_instance_id()),
        client,
        session_timeout_ms: request.session_timeout_ms(),
        rebalance_timeout_ms: request.rebalance_timeout_ms(),
        protocol_type: request.protocol_type().into(),
        protocols: protocols
            .map(|protocol| Protocol::new(protocol.name(), protocol.metadata()))
            .collect(),
        can_retry_with_id: version >= 4,
        can_skip_assignment: version >= 9,
    }
}

fn sync(request: messages::SyncGroupRequest<'_>, version: i16) -> SyncRequest {
    let assignments = request.assignments().iter();
    SyncRequest {
        group: request.group_id().into(),
        member: Identity::new(request.member_id(), request.group_instance_id()),
        generation: request.generation_id(),
        protocol_type: request.protocol_type().map(String::from),
        protocol: request.protocol_name().map(String::from),
        assignments: assignments.map(|a| (a.member_id().into(), a.assignment().into())).collect(),
        must_name_protocol: version >= 5,
    }
}

fn leave(request: messages::LeaveGroupRequest<'_>, version: i16) -> LeaveRequest {
    let members = if version >= 3 {
        let members = request.members().iter();
        members
            .map(|member| Identity::new(member.member_id(), member.group_instance_id()))
            .collect()
    } else {
        vec![Identity::new(request.member_id(), None)]
    };
    LeaveRequest::new(request.group_id(), members)
}

fn consumer_heartbeat(
    request: messages::ConsumerGroupHeartbeatRequest<'_>,
    version: i16,
    client: Client,
) -> ConsumerHeartbeatRequest {
    let owned = request.topic_partitions().map(|topics| {
        let topics = topics.iter();
        topics.flat_map(|t| t.partitions().iter().map(move |index| (t.topic_id(), index))).collect()
    });
    ConsumerHeartbeatRequest {
        group: request.group_id().into(),
        member: Identity::new(request.member_id(), request.instance_id()),
        client,
        epoch: request.member_epoch(),
        rack: request.rack_id().map(String::from),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms()).filter(|timeout| *timeout != -1),
        topics: request.subscribed_topic_names().map(strings),
        regex: request.subscribed_topic_regex().map(String::from),
        assignor: request.server_assignor().map(String::from),
        owned,
        can_receive_id: version == 0,
    }
}
