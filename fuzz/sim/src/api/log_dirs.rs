//! DescribeLogDirs and AlterReplicaLogDirs. Each node has one directory, which is its memory.

use kafka_wire::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_wire::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_wire::messages::{
    AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse, DescribeLogDirsRequest,
    DescribeLogDirsResponse,
};
use kafka_wire::{ErrorCode, List};

use super::repeats::per_distinct_partition;
use super::{Answer, Call, Failure, per_partition};
use crate::Cluster;

/// Nothing is written there.
pub(super) const LOG_DIR: &str = "/kafka-sim/memory";

pub(super) fn describe(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeLogDirsRequest<'_> = call.request.decode()?;
    let replica = |topic: &str, partition| {
        let log = cluster.find_log(topic, partition).ok()?;
        let answer = DescribeLogDirsPartition::new().with_partition_index(partition);
        log.replicas.contains(&call.node).then(|| answer.with_partition_size(log.size() as i64))
    };
    let found = match request.topics() {
        Some(topics) => per_distinct_partition(
            topics.iter().map(|it| (it.topic(), it.partitions())),
            |(name, _)| name,
            |(_, partitions)| partitions,
            |&partition| partition,
            |(name, _), partition| replica(name, partition.item),
        )
        .into_iter()
        .map(|((name, _), replicas)| (name, replicas))
        .collect(),
        None => per_partition(
            cluster.topics.keys().map(String::as_str),
            |name| 0..cluster.topics[name].logs.len() as i32,
            replica,
        ),
    };
    let found = found.into_iter().map(|(name, all)| (name, all.into_iter().flatten().collect()));
    let found: Vec<(_, Vec<_>)> = found.collect();
    let topics =
        found.iter().filter(|(_, replicas)| !replicas.is_empty()).map(|(name, replicas)| {
            DescribeLogDirsTopic::new().with_name(name).with_partitions(List::of(replicas))
        });
    let total = cluster.limits.log_bytes;
    let directory = [DescribeLogDirsResult::new()
        .with_log_dir(LOG_DIR)
        .with_total_bytes(total as i64)
        .with_usable_bytes(total.saturating_sub(cluster.log_bytes) as i64)
        .with_topics(List::from_iterator(&topics))];
    call.reply(&DescribeLogDirsResponse::new().with_results(List::of(&directory)))
}

pub(super) fn alter(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AlterReplicaLogDirsRequest<'_> = call.request.decode()?;
    let topics = request.dirs().iter().flat_map(|dir| dir.topics().iter().map(move |it| (dir, it)));
    let partitions = per_distinct_partition(
        topics.map(|(dir, topic)| (dir.path() == LOG_DIR, topic)),
        |(is_ours, topic)| (is_ours, topic.name()),
        |(_, topic)| topic.partitions(),
        |&partition| partition,
        |(is_ours, topic), partition| {
            let code = match cluster.find_log(topic.name(), partition.item) {
                _ if !is_ours => ErrorCode::LOG_DIR_NOT_FOUND,
                Ok(log) if log.replicas.contains(&call.node) => ErrorCode::NONE,
                Ok(_) => ErrorCode::REPLICA_NOT_AVAILABLE,
                Err(code) => code,
            };
            let answer = AlterReplicaLogDirPartitionResult::new();
            answer.with_partition_index(partition.item).with_error_code(code.code())
        },
    );
    let topics = partitions.iter().map(|((_, topic), partitions)| {
        let answer = AlterReplicaLogDirTopicResult::new().with_topic_name(topic.name());
        answer.with_partitions(List::of(partitions))
    });
    call.reply(&AlterReplicaLogDirsResponse::new().with_results(List::from_iterator(&topics)))
}
