use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_wire::messages::{ProduceRequest, ProduceResponse};
use kafka_wire::records::BatchHeader;
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, per_partition};
use crate::{Cluster, Error};

/// Kafka's `message.max.bytes`.
const MAX_BATCH_LEN: usize = 1_048_588;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ProduceRequest<'_> = call.request.decode()?;
    let results = per_partition(
        request.topic_data(),
        |topic| topic.partition_data(),
        |topic, data| (data.index(), append(cluster, call, request.acks(), topic, data)),
    );
    if request.acks() == 0 {
        // Hanging up is the only way to tell such a producer to look at its metadata.
        let mut results = results.into_iter().flat_map(|(_, partitions)| partitions);
        results.try_for_each(|(_, result)| result.map(drop))?;
        return Ok(Answer::Silence);
    }

    let partitions = per_partition(
        &results,
        |(_, partitions)| partitions,
        |_, (index, result)| {
            let (code, message) = Error::parts(result);
            let &(base_offset, log_start) = result.as_ref().unwrap_or(&(-1, -1));
            PartitionProduceResponse::new()
                .with_index(*index)
                .with_error_code(code)
                .with_error_message(message)
                .with_base_offset(base_offset)
                .with_log_start_offset(log_start)
        },
    );
    let topics = partitions.iter().map(|((topic, _), partitions)| {
        TopicProduceResponse::new()
            .with_name(topic.name())
            .with_topic_id(topic.topic_id())
            .with_partition_responses(List::of(partitions))
    });
    call.reply(&ProduceResponse::new().with_responses(List::from_iterator(&topics)))
}

/// Returns the batch's offset and the start of the log.
fn append(
    cluster: &mut Cluster,
    call: &Call<'_>,
    acks: i16,
    topic: TopicProduceData<'_>,
    data: PartitionProduceData<'_>,
) -> Result<(i64, i64), Error> {
    if !(-1..=1).contains(&acks) {
        return Err(Error::new(ErrorCode::INVALID_REQUIRED_ACKS, "acks must be -1, 0 or 1"));
    }
    let by_id = call.version() >= 13;
    let name = if by_id { cluster.topic_name(topic.topic_id())? } else { topic.name() }.to_owned();
    let log = cluster.user_log(&name, data.index())?;
    log.check_leader(call.node, -1).map_err(|code| Error::new(code, "another node leads it"))?;

    let batch = data.records().unwrap_or_default();
    if batch.len() > MAX_BATCH_LEN {
        let reason = format!("a batch can have {MAX_BATCH_LEN} bytes, not {}", batch.len());
        return Err(Error::new(ErrorCode::MESSAGE_TOO_LARGE, reason));
    }
    if let Ok(Some(header)) = BatchHeader::parse(batch)
        && (header.is_transactional() || header.is_control())
    {
        return Err(Error::new(ErrorCode::INVALID_RECORD, "this broker has no transactions"));
    }
    Ok((log.append(batch)?, log.start()))
}
