//! A large response read, a middling request written, and the smallest exchange.

use std::fs;
use std::hint::black_box;

use anyhow::Result;
use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages as theirs;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use kafka_wire::messages::metadata_response::*;
use kafka_wire::messages::offset_commit_request::*;
use kafka_wire::messages::{HeartbeatRequest, HeartbeatResponse};
use kafka_wire::{ApiKey, List, Message, Request, ResponseHeader, Sink};

use crate::contender::Contender;
use crate::peers;

const CLIENT: &str = "billing-7";
const GROUP: &str = "billing";
const MEMBER: &str = "billing-7-3f2c8a4e-9b1d-4c6f-8e57-0a1b2c3d4e5f";
const GENERATION: i32 = 12;

fn topic_name(index: i32) -> String {
    format!("orders.events.{index:06}")
}

/// Metadata v12 for 1,000 topics of 10 partitions with 3 replicas.
fn metadata() -> Result<Vec<u8>> {
    let broker = |id| MetadataResponseBroker::new().with_node_id(id).with_host("kafka.example");
    let brokers = [1, 2, 3].map(broker);
    let replicas = [[1, 2, 3], [2, 3, 1], [3, 1, 2]];
    let topics = |out: &mut Sink<MetadataResponseTopic>| {
        for index in 0..1000 {
            let partitions = (0..10).zip(replicas.iter().cycle()).map(|(index, nodes)| {
                MetadataResponsePartition::new()
                    .with_partition_index(index)
                    .with_leader_id(nodes[0])
                    .with_leader_epoch(5)
                    .with_replica_nodes(List::of(nodes))
                    .with_isr_nodes(List::of(nodes))
            });
            let topic = MetadataResponseTopic::new().with_topic_id([index as u8; 16]);
            let topic = topic.with_partitions(List::from_iterator(&partitions));
            out.push(topic.with_name(Some(&topic_name(index))));
        }
    };
    let response = MetadataResponse::new().with_brokers(List::of(&brokers));
    let mut body = Vec::new();
    response.with_topics(List::from_fn(&topics)).encode_to_vec(12, &mut body)?;
    Ok(body)
}

pub fn metadata_decode() -> Result<Vec<Contender>> {
    let body = Bytes::from(metadata()?);
    let (file, shared) = (xtask::target_dir().join("bench-metadata.bin"), body.clone());
    fs::write(&file, &body)?;
    Ok(vec![
        Contender::ours(move || {
            let mut sum = 0;
            for topic in MetadataResponse::decode(&body, black_box(12))?.topics() {
                sum += topic.name().map_or(0, str::len) as i32 + i32::from(topic.topic_id()[0]);
                for p in topic.partitions() {
                    sum += i32::from(p.error_code()) + p.partition_index();
                    sum += p.leader_id() + p.leader_epoch();
                    sum +=
                        p.replica_nodes().iter().sum::<i32>() + p.isr_nodes().iter().sum::<i32>();
                    sum += p.offline_replicas().iter().sum::<i32>();
                }
            }
            Ok(sum as u64)
        }),
        Contender::peer("kafka-protocol", move || {
            let total = |nodes: &[theirs::BrokerId]| nodes.iter().map(|id| id.0).sum::<i32>();
            let mut sum = 0;
            for topic in
                &theirs::MetadataResponse::decode(&mut shared.clone(), black_box(12))?.topics
            {
                sum += topic.name.as_ref().map_or(0, |name| name.len()) as i32;
                sum += i32::from(topic.topic_id.as_bytes()[0]);
                for p in &topic.partitions {
                    sum += i32::from(p.error_code) + p.partition_index;
                    sum += p.leader_id.0 + p.leader_epoch;
                    sum +=
                        total(&p.replica_nodes) + total(&p.isr_nodes) + total(&p.offline_replicas);
                }
            }
            Ok(sum as u64)
        }),
        peers::java("MetadataBench", &[file.as_ref()])?,
        peers::franz_go("metadata", &[file.as_ref()])?,
    ])
}

/// What each writer gives for its frame: the size, and a byte from near the end.
fn digest(frame: &[u8]) -> u64 {
    (frame.len() << 8) as u64 + u64::from(black_box(frame)[frame.len() - 10])
}

/// kafka-protocol writes no frames, so its users do this.
fn their_frame<M: Encodable + HeaderVersion>(
    out: &mut BytesMut,
    header: &theirs::RequestHeader,
    message: &M,
) -> Result<u64> {
    out.clear();
    out.put_u32(0);
    header.encode(out, M::header_version(header.request_api_version))?;
    message.encode(out, header.request_api_version)?;
    let size = out.len() as u32 - 4;
    out[..4].copy_from_slice(&size.to_be_bytes());
    Ok(digest(out))
}

fn their_header(key: ApiKey, version: i16) -> theirs::RequestHeader {
    theirs::RequestHeader::default()
        .with_request_api_key(key.code())
        .with_request_api_version(version)
        .with_correlation_id(1)
        .with_client_id(Some(StrBytes::from_static_str(CLIENT)))
}

/// OffsetCommit v8 for 10 topics of 10 partitions. The peers' messages are built beforehand; ours
/// is built from a flat table each time, as a consumer would do it.
pub fn offset_commit_encode() -> Result<Vec<Contender>> {
    let table: Vec<_> =
        (0..100).map(|n| (topic_name(n / 10), n % 10, i64::from(n) * 1001)).collect();

    use theirs::offset_commit_request as request;
    let topics = table.chunks(10).map(|rows| {
        let partitions = rows.iter().map(|&(_, index, offset)| {
            request::OffsetCommitRequestPartition::default()
                .with_partition_index(index)
                .with_committed_offset(offset)
                .with_committed_leader_epoch(5)
        });
        request::OffsetCommitRequestTopic::default()
            .with_name(StrBytes::from(rows[0].0.clone()).into())
            .with_partitions(partitions.collect())
    });
    let message = theirs::OffsetCommitRequest::default()
        .with_group_id(StrBytes::from_static_str(GROUP).into())
        .with_member_id(StrBytes::from_static_str(MEMBER))
        .with_generation_id_or_member_epoch(GENERATION)
        .with_topics(topics.collect());
    let header = their_header(ApiKey::OFFSET_COMMIT, 8);

    let (mut out, mut their_out) = (vec![0; 4096], BytesMut::new());
    Ok(vec![
        Contender::ours(move || {
            let topics = |out: &mut Sink<OffsetCommitRequestTopic>| {
                for rows in table.chunks(10) {
                    let partitions = rows.iter().map(|&(_, index, offset)| {
                        OffsetCommitRequestPartition::new()
                            .with_partition_index(index)
                            .with_committed_offset(offset)
                            .with_committed_leader_epoch(5)
                    });
                    let topic = OffsetCommitRequestTopic::new().with_name(&rows[0].0);
                    out.push(topic.with_partitions(List::from_iterator(&partitions)));
                }
            };
            let request = OffsetCommitRequest::new()
                .with_group_id(GROUP)
                .with_member_id(MEMBER)
                .with_generation_id_or_member_epoch(GENERATION)
                .with_topics(List::from_fn(&topics));
            let (version, client) = black_box((8, Some(CLIENT)));
            let size = black_box(&request).encode_frame(version, 1, client, &mut out)?;
            Ok(digest(&out[..size]))
        }),
        Contender::peer("kafka-protocol", move || their_frame(&mut their_out, &header, &message)),
        peers::krafka(&["offset-commit", CLIENT, GROUP, MEMBER])?,
    ])
}

/// Writes a Heartbeat v4 frame and reads the reply, which reports a rebalance.
pub fn heartbeat_codec() -> Result<Vec<Contender>> {
    const REPLY: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 27, 0];
    let request = HeartbeatRequest::new().with_group_id(GROUP).with_member_id(MEMBER);
    let inputs = (request.with_generation_id(GENERATION), 4, Some(CLIENT), REPLY);
    let message = theirs::HeartbeatRequest::default()
        .with_group_id(StrBytes::from_static_str(GROUP).into())
        .with_member_id(StrBytes::from_static_str(MEMBER))
        .with_generation_id(GENERATION);
    let header = their_header(ApiKey::HEARTBEAT, 4);

    let (mut out, mut their_out) = (vec![0; 256], BytesMut::new());
    Ok(vec![
        Contender::ours(move || {
            let &(ref request, version, client, reply) = black_box(&inputs);
            let size = request.encode_frame(version, 1, client, &mut out)?;
            let (header, body) = ResponseHeader::decode(reply, ApiKey::HEARTBEAT, version)?;
            let error_code = HeartbeatResponse::decode(body, version)?.error_code();
            Ok(digest(&out[..size]) + header.correlation_id() as u64 + error_code as u64)
        }),
        Contender::peer("kafka-protocol", move || {
            let written = their_frame(&mut their_out, &header, &message)?;
            let (mut reply, version) = (black_box(REPLY), header.request_api_version);
            let header_version = theirs::HeartbeatResponse::header_version(version);
            let header = theirs::ResponseHeader::decode(&mut reply, header_version)?;
            let error_code = theirs::HeartbeatResponse::decode(&mut reply, version)?.error_code;
            Ok(written + header.correlation_id as u64 + error_code as u64)
        }),
        peers::krafka(&["heartbeat", CLIENT, GROUP, MEMBER])?,
    ])
}
