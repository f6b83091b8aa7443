//! The requests by which a producer adds to its transaction, and ends it.

use kafka_wire::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_wire::messages::{
    AddOffsetsToTxnRequest, AddOffsetsToTxnResponse, AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse, EndTxnRequest, EndTxnResponse,
};
use kafka_wire::{ErrorCode, List};

use super::repeats::per_distinct_partition;
use super::{Answer, Call, Failure};
use crate::Cluster;
use crate::topics::OFFSETS_TOPIC;
use crate::transactions::{Marker, Producer, Protocol};

/// It is the same for all three requests.
const FIRST_WITH_PRODUCER_FENCED: i16 = 2;
const FIRST_END_THAT_RAISES_EPOCH: i16 = 5;

pub(super) fn add_partitions(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AddPartitionsToTxnRequest<'_> = call.request.decode()?;
    let topics = request.v3_and_below_topics();
    let wanted = topics.iter().flat_map(|it| it.partitions().iter().map(move |p| (it.name(), p)));
    let refusal = |cluster: &Cluster, topic, index| cluster.find_log(topic, index).err();
    // All are added, or none.
    let result = if wanted.clone().any(|(topic, index)| refusal(cluster, topic, index).is_some()) {
        Err(ErrorCode::OPERATION_NOT_ATTEMPTED)
    } else {
        let producer = Producer::new(
            request.v3_and_below_producer_id(),
            request.v3_and_below_producer_epoch(),
        );
        let partitions = wanted.map(|(topic, index)| (topic.to_owned(), index)).collect();
        let id = request.v3_and_below_transactional_id();
        cluster.add_to_transaction(call.node, id, producer, partitions)
    };
    let code = code_for(result, call.version() >= FIRST_WITH_PRODUCER_FENCED);
    answer_add_partitions(call, |topic, index| {
        cluster.find_log(topic, index).err().map_or(code, ErrorCode::code)
    })
}

/// Gives each partition of the request its code.
pub(super) fn answer_add_partitions(
    call: &Call<'_>,
    code: impl Fn(&str, i32) -> i16,
) -> Result<Answer, Failure> {
    let request: AddPartitionsToTxnRequest<'_> = call.request.decode()?;
    let partitions = per_distinct_partition(
        request.v3_and_below_topics(),
        |topic| topic.name(),
        |topic| topic.partitions(),
        |&index| index,
        |topic, index| {
            AddPartitionsToTxnPartitionResult::new()
                .with_partition_index(index.item)
                .with_partition_error_code(code(topic.name(), index.item))
        },
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        AddPartitionsToTxnTopicResult::new()
            .with_name(topic.name())
            .with_results_by_partition(List::of(partitions))
    });
    let response = AddPartitionsToTxnResponse::new();
    call.reply(&response.with_results_by_topic_v3_and_below(List::from_iterator(&topics)))
}

pub(super) fn add_offsets(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AddOffsetsToTxnRequest<'_> = call.request.decode()?;
    let producer = Producer::new(request.producer_id(), request.producer_epoch());
    let partitions = vec![(OFFSETS_TOPIC.to_owned(), cluster.shard_of(request.group_id()))];
    let result =
        cluster.add_to_transaction(call.node, request.transactional_id(), producer, partitions);
    let code = code_for(result, call.version() >= FIRST_WITH_PRODUCER_FENCED);
    call.reply(&AddOffsetsToTxnResponse::new().with_error_code(code))
}

pub(super) fn end(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: EndTxnRequest<'_> = call.request.decode()?;
    let producer = Producer::new(request.producer_id(), request.producer_epoch());
    let marker = if request.committed() { Marker::Commit } else { Marker::Abort };
    let is_new = call.version() >= FIRST_END_THAT_RAISES_EPOCH;
    let protocol = if is_new { Protocol::New } else { Protocol::Old };
    let result =
        cluster.end_transaction(call.node, request.transactional_id(), producer, marker, protocol);
    let next = result.unwrap_or(Producer::new(-1, -1));
    let response = EndTxnResponse::new()
        .with_error_code(code_for(result, call.version() >= FIRST_WITH_PRODUCER_FENCED))
        .with_producer_id(next.id())
        .with_producer_epoch(next.epoch());
    call.reply(&response)
}

/// The error code of a reply, for a client that may predate `PRODUCER_FENCED` (KIP-588).
pub(super) fn code_for<T>(result: Result<T, ErrorCode>, knows_fenced: bool) -> i16 {
    match result {
        Ok(_) => ErrorCode::NONE.code(),
        Err(ErrorCode::PRODUCER_FENCED) if !knows_fenced => {
            ErrorCode::INVALID_PRODUCER_EPOCH.code()
        }
        Err(code) => code.code(),
    }
}
