//! The replies of a [`BadAnswer`].

use kafka_wire::messages::find_coordinator_response::Coordinator;
use kafka_wire::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_wire::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_wire::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_wire::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, ErrorCode, List, Message, ResponseHeader};

use super::{Answer, Call, Failure, metadata, offsets, per_partition, transactions};
use crate::{BadAnswer, Cluster};

/// Gives `None` for a request that is to be served as usual.
pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Option<Result<Answer, Failure>> {
    match *cluster.faults.bad_answers.get(&call.request.api_key().code())? {
        BadAnswer::Error(code) => Some(refuse(cluster, call, code)),
        BadAnswer::LeftOut => Some(leave_out(cluster, call)),
        BadAnswer::ResetAbove(version) => {
            (call.version() > version).then(|| Err("it resets at this version".into()))
        }
    }
}

fn refuse(cluster: &mut Cluster, call: &Call<'_>, error: ErrorCode) -> Result<Answer, Failure> {
    let code = error.code();
    match call.request.api_key() {
        ApiKey::FETCH => call.reply(&FetchResponse::new().with_error_code(code)),
        ApiKey::JOIN_GROUP => call.reply(&JoinGroupResponse::new().with_error_code(code)),
        ApiKey::SYNC_GROUP => call.reply(&SyncGroupResponse::new().with_error_code(code)),
        ApiKey::HEARTBEAT => call.reply(&HeartbeatResponse::new().with_error_code(code)),
        ApiKey::CONSUMER_GROUP_HEARTBEAT => {
            call.reply(&ConsumerGroupHeartbeatResponse::new().with_error_code(code))
        }
        ApiKey::SHARE_GROUP_HEARTBEAT => {
            call.reply(&ShareGroupHeartbeatResponse::new().with_error_code(code))
        }
        ApiKey::SHARE_FETCH => call.reply(&ShareFetchResponse::new().with_error_code(code)),
        ApiKey::SHARE_ACKNOWLEDGE => {
            call.reply(&ShareAcknowledgeResponse::new().with_error_code(code))
        }
        ApiKey::FIND_COORDINATOR => refuse_coordinator(call, code),
        ApiKey::OFFSET_FETCH => answer_with_no_offsets(call, code),
        ApiKey::OFFSET_COMMIT => refuse_commit(call, code),
        ApiKey::LIST_OFFSETS => refuse_list_offsets(call, code),
        ApiKey::OFFSET_FOR_LEADER_EPOCH => refuse_epochs(call, code),
        ApiKey::INIT_PRODUCER_ID => {
            call.reply(&InitProducerIdResponse::new().with_error_code(code).with_producer_epoch(-1))
        }
        ApiKey::ADD_PARTITIONS_TO_TXN => transactions::answer_add_partitions(call, |_, _| code),
        ApiKey::ADD_OFFSETS_TO_TXN => {
            call.reply(&AddOffsetsToTxnResponse::new().with_error_code(code))
        }
        ApiKey::TXN_OFFSET_COMMIT => offsets::refuse_in_transaction(cluster, call, error),
        ApiKey::END_TXN => call.reply(&EndTxnResponse::new().with_error_code(code)),
        api => Err(format!("{api} cannot be refused").into()),
    }
}

fn leave_out(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    match call.request.api_key() {
        ApiKey::METADATA => metadata::reply(cluster, call, List::of(&[])),
        ApiKey::FETCH => call.reply(&FetchResponse::new()),
        ApiKey::LIST_OFFSETS => call.reply(&ListOffsetsResponse::new()),
        ApiKey::OFFSET_FOR_LEADER_EPOCH => call.reply(&OffsetForLeaderEpochResponse::new()),
        ApiKey::OFFSET_COMMIT => call.reply(&OffsetCommitResponse::new()),
        ApiKey::OFFSET_FETCH => match offsets::fetch(cluster, call)? {
            Answer::Frame(frame) if says_nothing(&frame, call.version())? => {
                answer_with_no_offsets(call, 0)
            }
            answer => Ok(answer),
        },
        api => Err(format!("{api} has nothing to leave out").into()),
    }
}

/// Whether a reply to OffsetFetch has neither an offset nor an error.
fn says_nothing(frame: &[u8], version: i16) -> Result<bool, Failure> {
    let (_, body) = ResponseHeader::decode(&frame[4..], ApiKey::OFFSET_FETCH, version)?;
    let reply = OffsetFetchResponse::decode(body, version)?;
    // The two layouts have the same fields in different types.
    macro_rules! is_empty {
        ($of:expr) => {{
            let mut partitions = $of.topics().into_iter().flat_map(|topic| topic.partitions());
            $of.error_code() == 0
                && partitions.all(|it| it.committed_offset() < 0 && it.error_code() == 0)
        }};
    }
    Ok(is_empty!(reply) && reply.groups().into_iter().all(|group| is_empty!(group)))
}

fn answer_with_no_offsets(call: &Call<'_>, code: i16) -> Result<Answer, Failure> {
    let request: OffsetFetchRequest<'_> = call.request.decode()?;
    if call.version() < 8 {
        return call.reply(&OffsetFetchResponse::new().with_error_code(code));
    }
    let groups = request.groups().into_iter().map(|group| {
        OffsetFetchResponseGroup::new().with_group_id(group.group_id()).with_error_code(code)
    });
    call.reply(&OffsetFetchResponse::new().with_groups(List::from_iterator(&groups)))
}

fn refuse_coordinator(call: &Call<'_>, code: i16) -> Result<Answer, Failure> {
    let request: FindCoordinatorRequest<'_> = call.request.decode()?;
    let response = FindCoordinatorResponse::new();
    if call.version() < 4 {
        return call.reply(&response.with_error_code(code).with_node_id(-1).with_port(-1));
    }
    let refusal = Coordinator::new().with_error_code(code).with_node_id(-1).with_port(-1);
    let refusals = request.coordinator_keys().into_iter().map(|key| refusal.with_key(key));
    call.reply(&response.with_coordinators(List::from_iterator(&refusals)))
}

fn refuse_commit(call: &Call<'_>, code: i16) -> Result<Answer, Failure> {
    let request: OffsetCommitRequest<'_> = call.request.decode()?;
    let refusal = OffsetCommitResponsePartition::new().with_error_code(code);
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |_, wanted| refusal.with_partition_index(wanted.partition_index()),
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        let answer = OffsetCommitResponseTopic::new().with_partitions(List::of(partitions));
        answer.with_name(topic.name()).with_topic_id(topic.topic_id())
    });
    call.reply(&OffsetCommitResponse::new().with_topics(List::from_iterator(&topics)))
}

fn refuse_list_offsets(call: &Call<'_>, code: i16) -> Result<Answer, Failure> {
    let request: ListOffsetsRequest<'_> = call.request.decode()?;
    let refusal = ListOffsetsPartitionResponse::new().with_error_code(code);
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |_, wanted| refusal.with_partition_index(wanted.partition_index()),
    );
    let topics = partitions.iter().map(|(topic, refusals)| {
        ListOffsetsTopicResponse::new().with_name(topic.name()).with_partitions(List::of(refusals))
    });
    call.reply(&ListOffsetsResponse::new().with_topics(List::from_iterator(&topics)))
}

fn refuse_epochs(call: &Call<'_>, code: i16) -> Result<Answer, Failure> {
    let request: OffsetForLeaderEpochRequest<'_> = call.request.decode()?;
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |_, wanted| EpochEndOffset::new().with_error_code(code).with_partition(wanted.partition()),
    );
    let topics = partitions.iter().map(|(topic, ends)| {
        OffsetForLeaderTopicResult::new().with_topic(topic.topic()).with_partitions(List::of(ends))
    });
    call.reply(&OffsetForLeaderEpochResponse::new().with_topics(List::from_iterator(&topics)))
}
