use kafka_wire::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_wire::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use kafka_wire::{ErrorCode, List};

use super::repeats::{Distinct, per_distinct_partition};
use super::{Answer, Call, Failure};
use crate::Cluster;

const HIGH_WATERMARK: i64 = -1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DeleteRecordsRequest<'_> = call.request.decode()?;
    let mut delete = |topic, index, offset| -> Result<i64, ErrorCode> {
        let end = cluster.led_log(call.node, topic, index, -1)?.end();
        let offset = if offset == HIGH_WATERMARK { end } else { offset };
        let start =
            cluster.change_log(topic, index, |log| log.delete_before(offset).map(|()| log.start()));
        start.map_err(|error| error.code())
    };
    let partitions = per_distinct_partition(
        request.topics(),
        |topic| topic.name(),
        |topic| topic.partitions(),
        |wanted| wanted.partition_index(),
        |topic, Distinct { item: wanted, .. }| {
            let start = delete(topic.name(), wanted.partition_index(), wanted.offset());
            DeleteRecordsPartitionResult::new()
                .with_partition_index(wanted.partition_index())
                .with_low_watermark(start.unwrap_or(-1))
                .with_error_code(start.err().unwrap_or(ErrorCode::NONE).code())
        },
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        DeleteRecordsTopicResult::new()
            .with_name(topic.name())
            .with_partitions(List::of(partitions))
    });
    call.reply(&DeleteRecordsResponse::new().with_topics(List::from_iterator(&topics)))
}
