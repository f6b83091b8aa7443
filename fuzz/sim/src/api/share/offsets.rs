//! DescribeShareGroupOffsets, AlterShareGroupOffsets and DeleteShareGroupOffsets. They go to the
//! group's coordinator.

use std::collections::BTreeSet;

use kafka_wire::messages::alter_share_group_offsets_response::{
    AlterShareGroupOffsetsResponsePartition, AlterShareGroupOffsetsResponseTopic,
};
use kafka_wire::messages::delete_share_group_offsets_response::DeleteShareGroupOffsetsResponseTopic;
use kafka_wire::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_wire::messages::describe_share_group_offsets_response::{
    DescribeShareGroupOffsetsResponseGroup, DescribeShareGroupOffsetsResponsePartition,
    DescribeShareGroupOffsetsResponseTopic,
};
use kafka_wire::messages::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsResponse, DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsResponse,
};
use kafka_wire::{ErrorCode, List, Sink};

use crate::Cluster;
use crate::api::{Answer, Call, Failure, distinct, per_partition};

const NO_ID: [u8; 16] = [0; 16];

pub(in crate::api) fn describe(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeShareGroupOffsetsRequest<'_> = call.request.decode()?;
    // A group that is named twice is answered once, so that a small request gets no huge reply.
    let groups = distinct(request.groups(), |group| group.group_id());
    let described = |out: &mut Sink<DescribeShareGroupOffsetsResponseGroup<'_>>| {
        groups.iter().for_each(|group| describe_group(cluster, call.node, group.item, out));
    };
    call.reply(&DescribeShareGroupOffsetsResponse::new().with_groups(List::from_fn(&described)))
}

fn describe_group(
    cluster: &Cluster,
    node: i32,
    wanted: DescribeShareGroupOffsetsRequestGroup<'_>,
    out: &mut Sink<DescribeShareGroupOffsetsResponseGroup<'_>>,
) {
    let group = wanted.group_id();
    let described = DescribeShareGroupOffsetsResponseGroup::new().with_group_id(group);
    let assigned = match cluster.nodes[node as usize].groups.coordinator().describe_share(group) {
        Ok(description) => Vec::from_iter(description.topic_names.into_keys()),
        Err(code) if code == ErrorCode::GROUP_ID_NOT_FOUND.code() => Vec::new(),
        Err(code) => return out.push(described.with_error_code(code)),
    };
    let topics: Vec<(&str, Vec<i32>)> = match wanted.topics() {
        Some(topics) => {
            topics.iter().map(|it| (it.topic_name(), it.partitions().iter().collect())).collect()
        }
        None => {
            let ids = cluster.shares.of_group(group).map(|(id, _)| id).chain(assigned);
            let names = BTreeSet::from_iter(ids.filter_map(|id| cluster.topic_names.get(&id)));
            let all = |name: &String| (0..cluster.topics[name].logs.len() as i32).collect();
            names.into_iter().map(|name| (name.as_str(), all(name))).collect()
        }
    };
    let topics = Vec::from_iter(topics.into_iter().map(|(name, indexes)| {
        let id = cluster.topic_id(name).unwrap_or(NO_ID);
        let partitions = indexes.into_iter().map(|index| {
            let state =
                cluster.share_partition_by_id(group, (id, index)).filter(|it| it.is_stored());
            let epoch = state.and(cluster.find_log(name, index).ok()).map_or(0, |log| log.epoch());
            DescribeShareGroupOffsetsResponsePartition::new()
                .with_partition_index(index)
                .with_start_offset(state.map_or(-1, |it| it.start()))
                .with_leader_epoch(epoch)
                .with_lag(state.map_or(-1, |it| it.lag()))
        });
        (name, id, Vec::from_iter(partitions))
    }));
    let topics = topics.iter().map(|(name, id, partitions)| {
        DescribeShareGroupOffsetsResponseTopic::new()
            .with_topic_name(name)
            .with_topic_id(*id)
            .with_partitions(List::of(partitions))
    });
    out.push(described.with_topics(List::from_iterator(&topics)));
}

pub(in crate::api) fn alter(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AlterShareGroupOffsetsRequest<'_> = call.request.decode()?;
    let (response, group) = (AlterShareGroupOffsetsResponse::new(), request.group_id());
    let groups = &mut cluster.nodes[call.node as usize].groups;
    if let Err(code) = groups.validate_share_offsets(cluster.now, group) {
        return call.reply(&response.with_error_code(code));
    }
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |topic, wanted| {
            let index = wanted.partition_index();
            let id = cluster.topic_id(topic.topic_name());
            let outcome = (id.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)).and_then(|id| {
                cluster.store_share_start(group, (id, index), wanted.start_offset())
            });
            AlterShareGroupOffsetsResponsePartition::new()
                .with_partition_index(index)
                .with_error_code(outcome.err().map_or(0, ErrorCode::code))
        },
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        AlterShareGroupOffsetsResponseTopic::new()
            .with_topic_name(topic.topic_name())
            .with_topic_id(cluster.topic_id(topic.topic_name()).unwrap_or(NO_ID))
            .with_partitions(List::of(partitions))
    });
    call.reply(&response.with_responses(List::from_iterator(&topics)))
}

pub(in crate::api) fn delete(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DeleteShareGroupOffsetsRequest<'_> = call.request.decode()?;
    let (response, group) = (DeleteShareGroupOffsetsResponse::new(), request.group_id());
    match cluster.nodes[call.node as usize].groups.coordinator().describe_share(group) {
        Ok(description) if description.members.is_empty() => {}
        Ok(_) => return call.reply(&response.with_error_code(ErrorCode::NON_EMPTY_GROUP.code())),
        Err(code) => return call.reply(&response.with_error_code(code)),
    }
    let stored = BTreeSet::from_iter(cluster.shares.of_group(group));
    let names = distinct(request.topics(), |topic| topic.topic_name());
    let topics = Vec::from_iter(names.iter().map(|topic| {
        let name = topic.item.topic_name();
        let id = cluster.topic_id(name).unwrap_or(NO_ID);
        let partitions = stored.range((id, 0)..=(id, i32::MAX));
        let deleted = partitions.map(|&partition| cluster.shares.delete(group, partition)).count();
        let code =
            if deleted > 0 { ErrorCode::NONE } else { ErrorCode::UNKNOWN_TOPIC_OR_PARTITION };
        DeleteShareGroupOffsetsResponseTopic::new()
            .with_topic_name(name)
            .with_topic_id(id)
            .with_error_code(code.code())
    }));
    call.reply(&response.with_responses(List::of(&topics)))
}
