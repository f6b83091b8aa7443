//! Plays both ends of an offset commit in memory, on two stack buffers: builds a nested request
//! from a flat table, dispatches on its header as a server would, and maps it to its response.

use std::error::Error;

use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_wire::messages::{OffsetCommitRequest, OffsetCommitResponse};
use kafka_wire::{
    ApiKey, EncodeError, ErrorCode, List, Message, Request, RequestHeader, Response,
    ResponseHeader, Sink,
};

/// The newest version that this program handles: the next one names topics by id.
const VERSION: i16 = 9;

/// Topic, partition and offset, sorted by topic.
const OFFSETS: &[(&str, i32, i64)] = &[("orders", 0, 41), ("orders", 1, 7), ("refunds", 0, 3)];

fn main() -> Result<(), Box<dyn Error>> {
    let (mut request, mut response) = ([0; 256], [0; 256]);
    let size = commit(&mut request)?;
    println!("the request takes {size} bytes");
    let size = serve(&request[4..size], &mut response)?;

    let (_, body) = ResponseHeader::decode(&response[4..size], ApiKey::OFFSET_COMMIT, VERSION)?;
    for topic in OffsetCommitResponse::decode(body, VERSION)?.topics() {
        for partition in topic.partitions() {
            let outcome = ErrorCode::new(partition.error_code());
            println!("{:?} partition {}: {outcome}", topic.name(), partition.partition_index());
        }
    }
    Ok(())
}

fn commit(buffer: &mut [u8]) -> Result<usize, EncodeError> {
    let topics = |out: &mut Sink<OffsetCommitRequestTopic>| {
        for rows in OFFSETS.chunk_by(|a, b| a.0 == b.0) {
            let partitions = rows.iter().map(|&(_, index, offset)| {
                let partition = OffsetCommitRequestPartition::new().with_partition_index(index);
                partition.with_committed_offset(offset)
            });
            let topic = OffsetCommitRequestTopic::new().with_name(rows[0].0);
            out.push(topic.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let request = OffsetCommitRequest::new().with_group_id("billing");
    request.with_topics(List::from_fn(&topics)).encode_frame(VERSION, 1, Some("example"), buffer)
}

/// A server that knows only the topic `orders`.
fn serve(frame: &[u8], buffer: &mut [u8]) -> Result<usize, Box<dyn Error>> {
    let (header, body) = RequestHeader::decode(frame)?;
    if header.api_key() != ApiKey::OFFSET_COMMIT {
        return Err(format!("{} is not served here", header.api_key()).into());
    }
    let request = OffsetCommitRequest::decode(body, header.api_version())?;
    let topics = |out: &mut Sink<OffsetCommitResponseTopic>| {
        for topic in request.topics() {
            let outcome = match topic.name() {
                "orders" => ErrorCode::NONE,
                _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            };
            let partitions = topic.partitions().iter().map(|partition| {
                OffsetCommitResponsePartition::new()
                    .with_partition_index(partition.partition_index())
                    .with_error_code(outcome.code())
            });
            let answer = OffsetCommitResponseTopic::new().with_name(topic.name());
            out.push(answer.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let response = OffsetCommitResponse::new().with_topics(List::from_fn(&topics));
    Ok(response.encode_frame(header.api_version(), header.correlation_id(), buffer)?)
}
