use kafka_wire::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_wire::messages::{ListOffsetsRequest, ListOffsetsResponse};
use kafka_wire::{ErrorCode, List};

use super::repeats::{Distinct, per_distinct_partition};
use super::{Answer, Call, Failure, READ_COMMITTED};
use crate::{Cluster, Log};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ListOffsetsRequest<'_> = call.request.decode()?;
    let partitions = per_distinct_partition(
        request.topics(),
        |topic| topic.name(),
        |topic| topic.partitions(),
        |wanted| wanted.partition_index(),
        |topic, Distinct { item: wanted, is_repeated }| {
            let (index, epoch) = (wanted.partition_index(), wanted.current_leader_epoch());
            let answer = ListOffsetsPartitionResponse::new().with_partition_index(index);
            if is_repeated {
                return answer.with_error_code(ErrorCode::INVALID_REQUEST.code());
            }
            let log = match cluster.led_log(call.node, topic.name(), index, epoch) {
                Ok(log) => log,
                Err(code) => return answer.with_error_code(code.code()),
            };
            let is_committed = request.isolation_level() == READ_COMMITTED;
            let end = if is_committed { log.stable_end() } else { log.end() };
            let Some((offset, timestamp)) = find(log, wanted.timestamp(), end) else {
                return answer;
            };
            let epoch = if call.version() >= 4 { log.epoch_at(offset) } else { -1 };
            answer.with_offset(offset).with_timestamp(timestamp).with_leader_epoch(epoch)
        },
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        ListOffsetsTopicResponse::new()
            .with_name(topic.name())
            .with_partitions(List::of(partitions))
    });
    call.reply(&ListOffsetsResponse::new().with_topics(List::from_iterator(&topics)))
}

fn find(log: &Log, timestamp: i64, end: i64) -> Option<(i64, i64)> {
    let timestamp = match timestamp {
        LATEST => return Some((end, -1)),
        EARLIEST | EARLIEST_LOCAL => return Some((log.start(), -1)),
        MAX_TIMESTAMP => log.max_timestamp()?,
        0.. => timestamp,
        // The rest ask about tiered storage.
        _ => return None,
    };
    log.find_time(timestamp).filter(|&(offset, _)| offset < end)
}
