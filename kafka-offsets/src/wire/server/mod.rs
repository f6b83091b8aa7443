//! Requests into the [store](crate::store), and its replies out.
//!
//! The `write_*` functions append the body of a response, and leave the buffer as it was if they
//! fail.

mod fetch;

use alloc::vec::Vec;

pub use fetch::write_fetch_reply;
use kafka_wire::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest, OffsetDeleteResponse,
    TxnOffsetCommitRequest, TxnOffsetCommitResponse, offset_commit_response as commit,
    offset_delete_response as delete, txn_offset_commit_response as txn,
};
use kafka_wire::{ApiKey, EncodeError, ErrorCode, List, Message, Sink};

use crate::code;
use crate::log::{Offset, Producer};
use crate::store::{Commit, Deletion, Reply, Topic};

/// Each API with the lowest and the highest version to offer. Version 0 of OffsetCommit and
/// OffsetFetch converts too, but its clients expect [ZooKeeper](crate::zookeeper) behind it.
pub const APIS: &[(ApiKey, i16, i16)] = &[
    (ApiKey::OFFSET_COMMIT, 1, 10),
    (ApiKey::OFFSET_FETCH, 1, 10),
    (ApiKey::TXN_OFFSET_COMMIT, 0, 6),
    (ApiKey::OFFSET_DELETE, 0, 0),
];

/// The offsets of an OffsetCommit request.
pub fn read_commit(request: &OffsetCommitRequest<'_>, version: i16) -> Commit {
    let mut commit = match request.retention_time_ms() {
        -1 => Commit::new(request.group_id()),
        ms => Commit::new(request.group_id()).with_retention_ms(ms),
    };
    for topic in request.topics() {
        let offsets = topic.partitions().iter().map(|p| {
            let offset =
                offset(p.committed_offset(), p.committed_leader_epoch(), p.committed_metadata());
            (p.partition_index(), offset.with_commit_time(p.commit_timestamp()))
        });
        commit.add(Topic::new(topic.name(), topic.topic_id(), version >= 10), offsets);
    }
    commit
}

/// The offsets and the producer of a TxnOffsetCommit request.
pub fn read_txn_commit(request: &TxnOffsetCommitRequest<'_>, version: i16) -> Commit {
    let producer = Producer::new(request.producer_id(), request.producer_epoch());
    let mut commit = Commit::new(request.group_id()).with_producer(producer);
    for topic in request.topics() {
        let offsets = topic.partitions().iter().map(|p| {
            let offset =
                offset(p.committed_offset(), p.committed_leader_epoch(), p.committed_metadata());
            (p.partition_index(), offset)
        });
        commit.add(Topic::new(topic.name(), topic.topic_id(), version >= 6), offsets);
    }
    commit
}

/// The partitions of an OffsetDelete request.
pub fn read_deletion(request: &OffsetDeleteRequest<'_>) -> Deletion {
    let mut deletion = Deletion::new(request.group_id());
    for topic in request.topics() {
        let partitions = topic.partitions().iter().map(|p| p.partition_index());
        deletion.add(Topic::Name(topic.name()), partitions);
    }
    deletion
}

/// Answers an OffsetCommit request.
pub fn write_commit_reply(
    reply: &Reply,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    use commit::{OffsetCommitResponsePartition as Partition, OffsetCommitResponseTopic as Topic};
    let topics = |out: &mut Sink<Topic>| {
        for topic in reply.topics() {
            let partitions = topic
                .partitions()
                .map(|(p, error)| Partition::new().with_partition_index(p).with_error_code(error));
            let head = Topic::new().with_name(topic.name()).with_topic_id(topic.id());
            out.push(head.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let response = OffsetCommitResponse::new().with_topics(List::from_fn(&topics));
    response.encode_to_vec(version, out).map(drop)
}

/// Answers a TxnOffsetCommit request.
pub fn write_txn_commit_reply(
    reply: &Reply,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    use txn::{
        TxnOffsetCommitResponsePartition as Partition, TxnOffsetCommitResponseTopic as Topic,
    };
    // Producers older than version 2 take a loading coordinator for a fatal error.
    let known = |error| match error {
        code::COORDINATOR_LOAD_IN_PROGRESS if version < 2 => {
            ErrorCode::COORDINATOR_NOT_AVAILABLE.code()
        }
        _ => error,
    };
    let topics = |out: &mut Sink<Topic>| {
        for topic in reply.topics() {
            let partitions = topic
                .partitions()
                .map(|(p, e)| Partition::new().with_partition_index(p).with_error_code(known(e)));
            let head = Topic::new().with_name(topic.name()).with_topic_id(topic.id());
            out.push(head.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let response = TxnOffsetCommitResponse::new().with_topics(List::from_fn(&topics));
    response.encode_to_vec(version, out).map(drop)
}

/// Answers an OffsetDelete request.
pub fn write_deletion_reply(
    reply: &Reply,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    use delete::{OffsetDeleteResponsePartition as Partition, OffsetDeleteResponseTopic as Topic};
    let listed = if reply.error() == code::NONE { reply.topics() } else { &[] };
    let topics = |out: &mut Sink<Topic>| {
        for topic in listed {
            let partitions = topic
                .partitions()
                .map(|(p, error)| Partition::new().with_partition_index(p).with_error_code(error));
            let head = Topic::new().with_name(topic.name());
            out.push(head.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let response = OffsetDeleteResponse::new().with_error_code(reply.error());
    response.with_topics(List::from_fn(&topics)).encode_to_vec(version, out).map(drop)
}

fn offset(offset: i64, leader_epoch: i32, metadata: Option<&str>) -> Offset<'_> {
    Offset::new(offset).with_leader_epoch(leader_epoch).with_metadata(metadata.unwrap_or(""))
}
