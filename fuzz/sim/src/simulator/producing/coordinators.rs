//! The requests that a transaction makes of its coordinators, and refusals of them.

use std::time::Duration;

use kafka_producer::Storage;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_wire::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_wire::messages::{
    AddOffsetsToTxnResponse, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, EndTxnResponse,
    InitProducerIdResponse, TxnOffsetCommitRequest, TxnOffsetCommitResponse,
};
use kafka_wire::{ApiKey, ErrorCode, List, Sink};

use super::faults::{Fault, reply_to};
use super::rig::Rig;

pub(super) const APIS: [ApiKey; 5] = [
    ApiKey::INIT_PRODUCER_ID,
    ApiKey::ADD_PARTITIONS_TO_TXN,
    ApiKey::ADD_OFFSETS_TO_TXN,
    ApiKey::TXN_OFFSET_COMMIT,
    ApiKey::END_TXN,
];

/// A request to a coordinator.
#[derive(Debug, Clone, Copy)]
pub struct Asked {
    /// When it arrived, or would have.
    pub at: Duration,
    /// Its producer's [`Rig::instance`].
    pub instance: usize,
    /// Its API.
    pub api: ApiKey,
    /// Its version.
    pub version: i16,
    /// What happened to it.
    pub fault: Fault,
}

impl<S: Storage> Rig<S> {
    pub(super) fn note_if_for_coordinator(&mut self, request: &Incoming<'_>) -> Fault {
        let (api, version) = (request.api_key(), request.version());
        if !APIS.contains(&api) {
            return Fault::None;
        }
        let next = self.coordinator_faults.iter().position(|&(other, _)| other == api);
        let fault = next.map_or(Fault::None, |at| self.coordinator_faults.remove(at).1);
        self.asked.push(Asked { at: self.now, instance: self.instance, api, version, fault });
        fault
    }
}

pub(super) fn refusal(request: &Incoming<'_>, code: ErrorCode) -> Vec<u8> {
    let code = code.code();
    match request.api_key() {
        ApiKey::INIT_PRODUCER_ID => {
            reply_to(request, &InitProducerIdResponse::new().with_error_code(code))
        }
        ApiKey::ADD_PARTITIONS_TO_TXN => refuse_partitions(request, code),
        ApiKey::ADD_OFFSETS_TO_TXN => {
            reply_to(request, &AddOffsetsToTxnResponse::new().with_error_code(code))
        }
        ApiKey::TXN_OFFSET_COMMIT => refuse_offsets(request, code),
        _ => reply_to(request, &EndTxnResponse::new().with_error_code(code)),
    }
}

fn refuse_partitions(request: &Incoming<'_>, code: i16) -> Vec<u8> {
    let asked = request.decode::<AddPartitionsToTxnRequest<'_>>().unwrap();
    let answer = AddPartitionsToTxnPartitionResult::new().with_partition_error_code(code);
    let topics = |out: &mut Sink<AddPartitionsToTxnTopicResult>| {
        for topic in asked.v3_and_below_topics() {
            let answers = topic.partitions().iter().map(|it| answer.with_partition_index(it));
            let topic = AddPartitionsToTxnTopicResult::new().with_name(topic.name());
            out.push(topic.with_results_by_partition(List::from_iterator(&answers)));
        }
    };
    let response = AddPartitionsToTxnResponse::new();
    reply_to(request, &response.with_results_by_topic_v3_and_below(List::from_fn(&topics)))
}

fn refuse_offsets(request: &Incoming<'_>, code: i16) -> Vec<u8> {
    let asked = request.decode::<TxnOffsetCommitRequest<'_>>().unwrap();
    let answer = TxnOffsetCommitResponsePartition::new().with_error_code(code);
    let topics = |out: &mut Sink<TxnOffsetCommitResponseTopic>| {
        for topic in asked.topics() {
            let partitions = topic.partitions().iter();
            let answers = partitions.map(|it| answer.with_partition_index(it.partition_index()));
            let topic = TxnOffsetCommitResponseTopic::new().with_name(topic.name());
            out.push(topic.with_partitions(List::from_iterator(&answers)));
        }
    };
    reply_to(request, &TxnOffsetCommitResponse::new().with_topics(List::from_fn(&topics)))
}
