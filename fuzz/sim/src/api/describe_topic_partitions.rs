//! DescribeTopicPartitions: topics in the order of their names, a page at a time.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use kafka_wire::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as Partition,
    DescribeTopicPartitionsResponseTopic as Topic,
};
use kafka_wire::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use kafka_wire::{ErrorCode, List, Sink};

use super::{Answer, Call, Failure, TOPIC_OPERATIONS};
use crate::topics::{OFFSETS_TOPIC, check_name};
use crate::{Cluster, Error};

/// Kafka's `max.request.partition.size.limit`.
const MAX_PAGE: i32 = 2000;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeTopicPartitionsRequest<'_> = call.request.decode()?;
    let (cluster, response) = (&*cluster, DescribeTopicPartitionsResponse::new());
    let wanted = BTreeSet::from_iter(request.topics().iter().map(|topic| topic.name()));
    let cursor = request.cursor().map(|it| (it.topic_name(), it.partition_index()));
    if cursor
        .is_some_and(|(name, index)| index < 0 || !(wanted.is_empty() || wanted.contains(name)))
    {
        let refusal = Topic::new().with_error_code(ErrorCode::INVALID_REQUEST.code());
        let topics = request.topics().iter().map(|topic| refusal.with_name(Some(topic.name())));
        return call.reply(&response.with_topics(List::from_iterator(&topics)));
    }

    let (first_name, first_index) = cursor.unwrap_or_default();
    let all = cluster.topics.range::<str, _>((Bound::Included(first_name), Bound::Unbounded));
    let all = all.map(|(name, _)| name.as_str()).take_while(|_| wanted.is_empty());
    let mut room = request.response_partition_limit().clamp(1, MAX_PAGE) as usize;
    let (mut page, mut next) = (Vec::new(), None);
    for name in wanted.range(first_name..).copied().chain(all) {
        let count = cluster.topics.get(name).map_or(0, |topic| topic.logs.len());
        let start = if name == first_name { count.min(first_index as usize) } else { 0 };
        let end = count.min(start + room);
        if room > 0 {
            page.push((name, start..end));
        }
        if room == 0 || end < count {
            next = Some(Cursor::new().with_topic_name(name).with_partition_index(end as i32));
            break;
        }
        room -= end - start;
    }
    let topics = |out: &mut Sink<Topic<'_>>| {
        page.iter().for_each(|(name, indexes)| describe(cluster, name, indexes, out));
    };
    call.reply(&response.with_topics(List::from_fn(&topics)).with_next_cursor(next))
}

fn describe(cluster: &Cluster, name: &str, indexes: &Range<usize>, out: &mut Sink<Topic<'_>>) {
    let answer =
        Topic::new().with_name(Some(name)).with_topic_authorized_operations(TOPIC_OPERATIONS);
    let topic = check_name(name).and_then(|()| cluster.topic(name));
    let Ok(topic) = topic else { return out.push(answer.with_error_code(Error::parts(&topic).0)) };
    let partitions = |out: &mut Sink<Partition<'_>>| {
        for (index, log) in indexes.clone().zip(&topic.logs[indexes.clone()]) {
            let (in_sync, offline) =
                (cluster.replicas_that_run(log, true), cluster.replicas_that_run(log, false));
            out.push(
                Partition::new()
                    .with_partition_index(index as i32)
                    .with_leader_id(log.leader().unwrap_or(-1))
                    .with_leader_epoch(log.epoch())
                    .with_replica_nodes(List::of(&log.replicas))
                    .with_isr_nodes(List::from_iterator(&in_sync))
                    .with_eligible_leader_replicas(Some(List::new()))
                    .with_last_known_elr(Some(List::new()))
                    .with_offline_replicas(List::from_iterator(&offline)),
            );
        }
    };
    let answer = answer.with_topic_id(topic.id).with_is_internal(name == OFFSETS_TOPIC);
    out.push(answer.with_partitions(List::from_fn(&partitions)));
}
