use kafka_wire::List;
use kafka_wire::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_wire::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::{Answer, Call, Failure, per_partition};
use crate::Cluster;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: OffsetForLeaderEpochRequest<'_> = call.request.decode()?;
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |topic, wanted| {
            let (index, current) = (wanted.partition(), wanted.current_leader_epoch());
            let answer = EpochEndOffset::new().with_partition(index);
            match cluster.led_log(call.node, topic.topic(), index, current) {
                Ok(log) => {
                    let (epoch, end) = log.end_of_epoch(wanted.leader_epoch()).unwrap_or((-1, -1));
                    answer.with_leader_epoch(epoch).with_end_offset(end)
                }
                Err(code) => answer.with_error_code(code.code()),
            }
        },
    );
    let topics = partitions.iter().map(|(topic, ends)| {
        OffsetForLeaderTopicResult::new().with_topic(topic.topic()).with_partitions(List::of(ends))
    });
    call.reply(&OffsetForLeaderEpochResponse::new().with_topics(List::from_iterator(&topics)))
}
