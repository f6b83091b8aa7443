use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_wire::messages::{ProduceRequest, ProduceResponse};
use kafka_wire::records::BatchHeader;
use kafka_wire::{ErrorCode, List};

use super::repeats::per_distinct_partition;
use super::{Answer, Call, Failure, per_partition};
use crate::settings::Resource;
use crate::{Cluster, Error, batch};

#[derive(Clone, Copy)]
struct Appended {
    base_offset: i64,
    log_start: i64,
    log_append_time: i64,
}

impl Appended {
    const NOTHING: Self = Self { base_offset: -1, log_start: -1, log_append_time: -1 };
}

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ProduceRequest<'_> = call.request.decode()?;
    let results = per_distinct_partition(
        request.topic_data(),
        |topic| (topic.topic_id(), topic.name()),
        |topic| topic.partition_data(),
        |data| data.index(),
        |topic, data| (data.item.index(), append(cluster, call, request.acks(), topic, data.item)),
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
            let appended = result.as_ref().unwrap_or(&Appended::NOTHING);
            PartitionProduceResponse::new()
                .with_index(*index)
                .with_error_code(code)
                .with_error_message(message)
                .with_base_offset(appended.base_offset)
                .with_log_append_time_ms(appended.log_append_time)
                .with_log_start_offset(appended.log_start)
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

fn append(
    cluster: &mut Cluster,
    call: &Call<'_>,
    acks: i16,
    topic: TopicProduceData<'_>,
    data: PartitionProduceData<'_>,
) -> Result<Appended, Error> {
    if !(-1..=1).contains(&acks) {
        return Err(Error::new(ErrorCode::INVALID_REQUIRED_ACKS, "acks must be -1, 0 or 1"));
    }
    let by_id = call.version() >= 13;
    let name = if by_id { cluster.topic_name(topic.topic_id())? } else { topic.name() };
    let log = cluster
        .led_log(call.node, name, data.index(), -1)
        .map_err(|code| Error::new(code, code))?;
    let (view, own) =
        (cluster.settings.on_node(call.node), cluster.settings.of(Resource::topic(name)));
    let number = |setting| view.topic_value(own, setting).parse::<usize>().unwrap_or_default();

    let (batch, max_len) = (data.records().unwrap_or_default(), number("max.message.bytes"));
    if batch.len() > max_len {
        let reason = format!("`max.message.bytes` is {max_len}, and the batch has {}", batch.len());
        return Err(Error::new(ErrorCode::MESSAGE_TOO_LARGE, reason));
    }
    let in_sync = cluster.replicas_that_run(log, true).count();
    if acks == -1 && in_sync < number("min.insync.replicas").min(log.replicas.len()) {
        let reason = format!("only {in_sync} replicas run, which is below `min.insync.replicas`");
        return Err(Error::new(ErrorCode::NOT_ENOUGH_REPLICAS, reason));
    }
    if let Ok(Some(header)) = BatchHeader::parse(batch)
        && (header.is_transactional() || header.is_control())
    {
        return Err(Error::new(ErrorCode::INVALID_RECORD, "this broker has no transactions"));
    }
    let is_stamped = view.topic_value(own, "message.timestamp.type") == "LogAppendTime";
    let stamped = is_stamped.then(|| batch::stamp(batch, cluster.wall())).flatten();
    let (name, log_start) = (name.to_owned(), log.start());
    let base_offset =
        cluster.append_to(&name, data.index(), stamped.as_deref().unwrap_or(batch))?;
    let log_append_time = if is_stamped { cluster.wall() } else { -1 };
    Ok(Appended { base_offset, log_start, log_append_time })
}
