//! The requests that reach [ZooKeeper's offsets](crate::zookeeper) through a broker, and those that
//! a migration needs beside them. Send all of them to the group's coordinator.
//!
//! A request borrows the stack on which it is built, so it is handed to `send`, with the version
//! in which it must go.

use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_wire::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest, OffsetFetchResponse,
};
use kafka_wire::{List, Sink};

use crate::code;
use crate::zookeeper::Location;

/// Asks for the offsets of `partitions`, each a topic and an index.
pub fn fetch_request<R>(
    location: Location,
    group: &str,
    partitions: &[(&str, i32)],
    send: impl FnOnce(&OffsetFetchRequest<'_>, i16) -> R,
) -> R {
    let topics = |out: &mut Sink<OffsetFetchRequestTopic>| {
        for run in partitions.chunk_by(|a, b| a.0 == b.0) {
            let indexes = run.iter().map(|&(_, partition)| partition);
            let topic = OffsetFetchRequestTopic::new().with_name(run[0].0);
            out.push(topic.with_partition_indexes(List::from_iterator(&indexes)));
        }
    };
    let request = OffsetFetchRequest::new().with_group_id(group);
    let version = match location {
        Location::ZooKeeper => 0,
        Location::Broker => 1,
    };
    send(&request.with_topics(Some(List::from_fn(&topics))), version)
}

/// Each topic and partition in the answer to a [`fetch_request`], with its offset, `None` if it has
/// none, or an error code.
pub fn read_fetch<'a>(
    location: Location,
    response: &OffsetFetchResponse<'a>,
) -> impl Iterator<Item = (&'a str, i32, Result<Option<i64>, i16>)> + use<'a> {
    response.topics().iter().flat_map(move |topic| {
        topic.partitions().iter().map(move |partition| {
            let found = match (partition.error_code(), location) {
                (code::NONE, _) => Ok(Some(partition.committed_offset()).filter(|&o| o >= 0)),
                // This is how version 0 reports a missing node.
                (code::UNKNOWN_TOPIC_OR_PARTITION, Location::ZooKeeper) => Ok(None),
                (error, _) => Err(error),
            };
            (topic.name(), partition.partition_index(), found)
        })
    })
}

/// Commits `offsets`, each a topic, a partition and an offset, from outside the group. ZooKeeper
/// takes them at any time; the broker only while the group has no members.
pub fn commit_request<R>(
    location: Location,
    group: &str,
    offsets: &[(&str, i32, i64)],
    send: impl FnOnce(&OffsetCommitRequest<'_>, i16) -> R,
) -> R {
    let topics = |out: &mut Sink<OffsetCommitRequestTopic>| {
        for run in offsets.chunk_by(|a, b| a.0 == b.0) {
            let partitions = run.iter().map(|&(_, partition, offset)| {
                let row = OffsetCommitRequestPartition::new().with_partition_index(partition);
                row.with_committed_offset(offset)
            });
            let topic = OffsetCommitRequestTopic::new().with_name(run[0].0);
            out.push(topic.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let request = OffsetCommitRequest::new().with_group_id(group);
    let version = match location {
        Location::ZooKeeper => 0,
        Location::Broker => 2,
    };
    send(&request.with_topics(List::from_fn(&topics)), version)
}

/// Each topic and partition that the answer to a [`commit_request`] refuses, with its error code.
pub fn read_refusals<'a>(
    response: &OffsetCommitResponse<'a>,
) -> impl Iterator<Item = (&'a str, i32, i16)> + use<'a> {
    response.topics().iter().flat_map(|topic| {
        let refused = topic.partitions().iter().filter(|p| p.error_code() != code::NONE);
        refused.map(move |p| (topic.name(), p.partition_index(), p.error_code()))
    })
}
