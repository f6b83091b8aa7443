//! Making topics, appending records and reading commits on any cluster, with no other client.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use kafka_wire::messages::create_topics_request::CreatableTopic;
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::{
    CreateTopicsRequest, FindCoordinatorRequest, ListOffsetsRequest, MetadataRequest,
    OffsetCommitRequest, OffsetFetchRequest, ProduceRequest,
};
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ErrorCode, List};
use xtask::process::wait_for;

use crate::{Connection, Topic, WAIT_LIMIT, now_ms};

/// Creates a topic with the cluster's default number of replicas. It needs Kafka 2.4.
pub fn create_topic(topic: &Topic) -> Result<()> {
    let wanted = CreatableTopic::new().with_name(&topic.name).with_replication_factor(-1);
    let wanted = [wanted.with_num_partitions(topic.partitions.try_into()?)];
    let request = CreateTopicsRequest::new().with_topics(List::of(&wanted));
    retry("the topic to be created", || {
        let mut any = Connection::open(&topic.bootstrap)?;
        let controller = any.call(&MetadataRequest::new(), 4)?.controller_id();
        let Some(mut broker) = connect(&mut any, controller)? else {
            return Ok(Err(ErrorCode::NOT_CONTROLLER.code()));
        };
        let version = broker.version::<CreateTopicsRequest>(4..=7)?;
        let reply = broker.call(&request, version)?.topics().first().context("an empty reply")?;
        Ok(outcome(reply.error_code(), ()))
    })
}

/// Appends one batch with these values, and returns the first one's offset.
pub fn append(topic: &Topic, partition: i32, values: &[impl AsRef<[u8]>]) -> Result<i64> {
    append_batch(topic, partition, &batch(values, &|builder| builder)?, None)
}

/// Sets the fields of a batch's header.
pub type SetUp<'a> = &'a dyn Fn(BatchBuilder<'_>) -> BatchBuilder<'_>;

/// Encodes a batch with these values.
pub fn batch(values: &[impl AsRef<[u8]>], set_up: SetUp<'_>) -> Result<Vec<u8>> {
    let payload: usize = values.iter().map(|value| value.as_ref().len() + 32).sum();
    let mut buffer = vec![0; payload + 128];
    let mut builder = set_up(BatchBuilder::new(&mut buffer)?);
    for value in values {
        builder.push(NewRecord::new(now_ms()).with_value(Some(value.as_ref())))?;
    }
    Ok(builder.finish().bytes().to_vec())
}

pub(crate) fn append_batch(
    topic: &Topic,
    partition: i32,
    batch: &[u8],
    transactional_id: Option<&str>,
) -> Result<i64> {
    let data = PartitionProduceData::new().with_index(partition);
    let data = [data.with_records(Some(batch))];
    let topics =
        [TopicProduceData::new().with_name(&topic.name).with_partition_data(List::of(&data))];
    let request = ProduceRequest::new().with_acks(-1).with_timeout_ms(30_000);
    let request =
        request.with_transactional_id(transactional_id).with_topic_data(List::of(&topics));
    retry("the records to be appended", || {
        let Some(mut leader) = leader(topic, partition)? else {
            return Ok(Err(ErrorCode::LEADER_NOT_AVAILABLE.code()));
        };
        let topic = leader.call(&request, 7)?.responses().first();
        let reply = topic.and_then(|topic| topic.partition_responses().first());
        let reply = reply.context("an empty reply")?;
        Ok(outcome(reply.error_code(), reply.base_offset()))
    })
}

/// A connection to a partition's leader, while it has one.
pub fn leader(topic: &Topic, partition: i32) -> Result<Option<Connection>> {
    let mut any = Connection::open(&topic.bootstrap)?;
    let names = [MetadataRequestTopic::new().with_name(Some(&topic.name))];
    let version = any.version::<MetadataRequest>(1..=4)?;
    let reply = any.call(&MetadataRequest::new().with_topics(Some(List::of(&names))), version)?;
    let mut rows = reply.topics().iter().flat_map(|topic| topic.partitions());
    let node = rows.find(|row| row.partition_index() == partition).map(|row| row.leader_id());
    connect(&mut any, node.unwrap_or(-1))
}

/// The first offset of a partition.
pub fn log_start(topic: &Topic, partition: i32) -> Result<i64> {
    list_offset(topic, partition, -2, false)
}

/// The offset after the last record of a partition that consumers can read.
pub fn log_end(topic: &Topic, partition: i32) -> Result<i64> {
    list_offset(topic, partition, -1, false)
}

/// The same for readers of committed records, who stop before the oldest open transaction.
pub fn stable_end(topic: &Topic, partition: i32) -> Result<i64> {
    list_offset(topic, partition, -1, true)
}

fn list_offset(topic: &Topic, partition: i32, timestamp: i64, is_stable: bool) -> Result<i64> {
    let wanted = ListOffsetsPartition::new().with_partition_index(partition);
    let partitions = [wanted.with_timestamp(timestamp)];
    let wanted = ListOffsetsTopic::new().with_name(&topic.name);
    let wanted = [wanted.with_partitions(List::of(&partitions))];
    let request = ListOffsetsRequest::new().with_replica_id(-1).with_topics(List::of(&wanted));
    let request = request.with_isolation_level(is_stable.into());
    retry("an offset", || {
        let Some(mut broker) = leader(topic, partition)? else {
            return Ok(Err(ErrorCode::LEADER_NOT_AVAILABLE.code()));
        };
        let version =
            broker.version::<ListOffsetsRequest>(if is_stable { 2..=2 } else { 0..=1 })?;
        let topic = broker.call(&request, version)?.topics().first();
        let row = topic.and_then(|topic| topic.partitions().first()).context("an empty reply")?;
        let offset = row.old_style_offsets().first().unwrap_or(row.offset());
        Ok(if row.error_code() == 0 { Ok(offset) } else { Err(row.error_code()) })
    })
}

/// The offsets that `group` has committed for `topic`, as its coordinator has them.
pub fn committed(topic: &Topic, group: &str) -> Result<BTreeMap<i32, i64>> {
    let partitions = Vec::from_iter(0..topic.partitions.try_into()?);
    let wanted = OffsetFetchRequestTopic::new().with_name(&topic.name);
    let wanted = [wanted.with_partition_indexes(List::of(&partitions))];
    let request = OffsetFetchRequest::new().with_group_id(group);
    let request = request.with_topics(Some(List::of(&wanted)));
    retry("the group's offsets", || {
        let mut coordinator = coordinator(&topic.bootstrap, group)?;
        let version = coordinator.version::<OffsetFetchRequest>(1..=5)?;
        let reply = coordinator.call(&request, version)?;
        let rows = || reply.topics().iter().flat_map(|topic| topic.partitions());
        // Version 1 has only the partitions' error codes.
        let code = rows().map(|row| row.error_code()).find(|&code| code != 0);
        let offsets = rows().map(|row| (row.partition_index(), row.committed_offset()));
        let offsets = offsets.filter(|&(_, offset)| offset >= 0).collect();
        Ok(outcome(code.unwrap_or(reply.error_code()), offsets))
    })
}

/// Commits an offset of partition 0 for a group that has no members.
pub fn commit(topic: &Topic, group: &str, offset: i64, leader_epoch: Option<i32>) -> Result<()> {
    let partition = OffsetCommitRequestPartition::new().with_committed_offset(offset);
    let partitions = [partition.with_committed_leader_epoch(leader_epoch.unwrap_or(-1))];
    let wanted = OffsetCommitRequestTopic::new().with_name(&topic.name);
    let wanted = [wanted.with_partitions(List::of(&partitions))];
    let request = OffsetCommitRequest::new().with_group_id(group).with_topics(List::of(&wanted));
    let version = if leader_epoch.is_some() { 6 } else { 2 };
    retry_until_ok("the offset to be committed", || {
        let mut coordinator = coordinator(&topic.bootstrap, group)?;
        let topic = coordinator.call(&request, version)?.topics().first();
        let row = topic.and_then(|topic| topic.partitions().first());
        Ok(row.context("an empty reply")?.error_code())
    })
}

/// A connection to the coordinator of `group`.
pub fn coordinator(bootstrap: &str, group: &str) -> Result<Connection> {
    let mut any = Connection::open(bootstrap)?;
    let version = any.version::<FindCoordinatorRequest>(0..=2)?;
    Connection::open(&retry("the group's coordinator", || {
        let found = any.call(&FindCoordinatorRequest::new().with_key(group), version)?;
        Ok(outcome(found.error_code(), address(found.host(), found.port())))
    })?)
}

fn connect(any: &mut Connection, node: i32) -> Result<Option<Connection>> {
    let no_topics = MetadataRequest::new().with_topics(Some(List::of(&[])));
    let version = any.version::<MetadataRequest>(1..=4)?;
    let broker =
        any.call(&no_topics, version)?.brokers().iter().find(|each| each.node_id() == node);
    broker.map(|broker| Connection::open(&address(broker.host(), broker.port()))).transpose()
}

fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn outcome<T>(code: i16, value: T) -> Result<T, i16> {
    if code == 0 { Ok(value) } else { Err(code) }
}

/// Repeats a request until it succeeds, unless its error code says that it is no use.
pub fn retry<T>(what: &str, mut request: impl FnMut() -> Result<Result<T, i16>>) -> Result<T> {
    wait_for(what, WAIT_LIMIT, || match request()?.map_err(ErrorCode::new) {
        Ok(value) => Ok(Some(value)),
        Err(error) => {
            ensure!(error.is_retriable(), "waiting for {what}: {error}");
            Ok(None)
        }
    })
}

/// As [`retry`], for a request that gives only an error code.
pub fn retry_until_ok(what: &str, mut request: impl FnMut() -> Result<i16>) -> Result<()> {
    retry(what, || Ok(outcome(request()?, ())))
}
