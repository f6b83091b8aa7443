use std::time::Duration;

use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_wire::messages::{ProduceRequest, ProduceResponse};
use kafka_wire::records::BatchHeader;
use kafka_wire::{ErrorCode, List};

use super::repeats::per_distinct_partition;
use super::{Answer, Call, Failure, per_partition};
use crate::settings::Resource;
use crate::transactions::{Generation, Producer, Protocol, TransactionalWrite};
use crate::{Cluster, Error, batch};

const FIRST_THAT_ADDS_ITS_PARTITIONS: i16 = 12;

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
    if let Some(time) = retry_time(cluster, call, &request) {
        return Ok(Answer::RetryAt(time));
    }
    let results = per_distinct_partition(
        request.topic_data(),
        |topic| (topic.topic_id(), topic.name()),
        |topic| topic.partition_data(),
        |data| data.index(),
        |topic, data| (data.item.index(), append(cluster, call, &request, topic, data.item)),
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

/// Under KIP-890 a producer starts its next transaction without waiting for the markers of the
/// last. Kafka holds such a request for a while, to spare the producer a retry.
fn retry_time(
    cluster: &Cluster,
    call: &Call<'_>,
    request: &ProduceRequest<'_>,
) -> Option<Duration> {
    let id =
        request.transactional_id().filter(|_| call.version() >= FIRST_THAT_ADDS_ITS_PARTITIONS)?;
    let deadline = call.arrived.saturating_add(cluster.transactions.config.max_produce_wait);
    Some(cluster.transactions.next_marker_time(id)?.min(deadline)).filter(|&it| it > cluster.now)
}

fn append(
    cluster: &mut Cluster,
    call: &Call<'_>,
    request: &ProduceRequest<'_>,
    topic: TopicProduceData<'_>,
    data: PartitionProduceData<'_>,
) -> Result<Appended, Error> {
    let acks = request.acks();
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
    let is_stamped = view.topic_value(own, "message.timestamp.type") == "LogAppendTime";
    let stamped = is_stamped.then(|| batch::stamp(batch, cluster.wall())).flatten();
    let (name, log_start) = (name.to_owned(), log.start());
    if let Ok(Some(header)) = BatchHeader::parse(batch) {
        check_transaction(cluster, call, request, (&name, data.index()), &header)?;
    }
    let base_offset =
        cluster.append_to(&name, data.index(), stamped.as_deref().unwrap_or(batch))?;
    let log_append_time = if is_stamped { cluster.wall() } else { -1 };
    Ok(Appended { base_offset, log_start, log_append_time })
}

fn check_transaction(
    cluster: &mut Cluster,
    call: &Call<'_>,
    request: &ProduceRequest<'_>,
    (topic, partition): (&str, i32),
    header: &BatchHeader,
) -> Result<(), Error> {
    if header.is_control() {
        return Err(Error::new(ErrorCode::INVALID_RECORD, "only a coordinator may write a marker"));
    }
    if !header.is_transactional() {
        return Ok(());
    }
    let Some(transactional_id) = request.transactional_id() else {
        let reason = "the batch is transactional, and the request has no transactional id";
        return Err(Error::new(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, reason));
    };
    if header.producer_id() < 0 || header.base_sequence() < 0 {
        let reason = "a transactional batch needs a producer id and a sequence";
        return Err(Error::new(ErrorCode::INVALID_RECORD, reason));
    }
    let producer = Producer::new(header.producer_id(), header.producer_epoch());
    let generation = Generation::of(call.version(), FIRST_THAT_ADDS_ITS_PARTITIONS);
    let protocol = if generation == Generation::New { Protocol::New } else { Protocol::Old };
    let room = cluster.room_in_logs();
    // This also refuses `__consumer_offsets`, before it can join the transaction.
    cluster.change_log(topic, partition, |log| {
        log.note_attempt(header, protocol, room);
        Ok(())
    })?;
    let write = TransactionalWrite { transactional_id, producer, topic, partition, generation };
    cluster.admit(write).map_err(|code| {
        let told = match code {
            ErrorCode::CONCURRENT_TRANSACTIONS if generation == Generation::New => code,
            // A producer would not retry a Produce on these, so Kafka gives one that it does retry.
            ErrorCode::CONCURRENT_TRANSACTIONS
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::COORDINATOR_NOT_AVAILABLE => ErrorCode::NOT_ENOUGH_REPLICAS,
            _ => code,
        };
        Error::new(told, format!("the partition is not in the producer's open transaction: {code}"))
    })
}
