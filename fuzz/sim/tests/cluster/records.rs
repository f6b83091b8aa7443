use std::time::Duration;

use kafka_sim::{Cluster, Config, ConnectionId};
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::fetch_response::PartitionData;
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_wire::messages::{
    FetchRequest, FetchResponse, ListOffsetsRequest, OffsetForLeaderEpochRequest,
};
use kafka_wire::records::{BatchBuilder, Batches, Marker, NewRecord};
use kafka_wire::{ErrorCode, List};

use crate::client::{START, call, cluster, produce, receive, send};

const WAIT: Duration = Duration::from_millis(500);

fn from(offset: i64) -> FetchPartition<'static> {
    FetchPartition::new().with_fetch_offset(offset).with_partition_max_bytes(1 << 20)
}

/// Starts a read-committed fetch from node 0.
fn start_fetch(cluster: &mut Cluster, partition: FetchPartition<'_>) -> ConnectionId {
    let partitions = [partition];
    let topic = FetchTopic::new().with_topic_id(cluster.topic_id("t").unwrap());
    let topics = [topic.with_partitions(List::of(&partitions))];
    let request = FetchRequest::new().with_max_wait_ms(WAIT.as_millis() as i32).with_min_bytes(1);
    send(cluster, 0, &request.with_isolation_level(1).with_topics(List::of(&topics)), 17)
}

fn fetched(cluster: &mut Cluster, connection: ConnectionId) -> Option<PartitionData<'static>> {
    let response: FetchResponse<'_> = receive(cluster, connection, 17)?;
    response.responses().first()?.partitions().first()
}

fn fetch(cluster: &mut Cluster, partition: FetchPartition<'_>) -> PartitionData<'static> {
    let connection = start_fetch(cluster, partition);
    fetched(cluster, connection).unwrap()
}

fn base_offsets(data: PartitionData<'_>) -> Vec<i64> {
    Batches::new(data.records().unwrap()).map(|b| b.unwrap().header().base_offset()).collect()
}

fn batch(fill: impl FnOnce(BatchBuilder<'_>) -> BatchBuilder<'_>) -> Vec<u8> {
    fill(BatchBuilder::new(&mut [0; 256]).unwrap()).finish().bytes().to_vec()
}

fn with_times<'a>(mut builder: BatchBuilder<'a>, timestamps: &[i64]) -> BatchBuilder<'a> {
    timestamps.iter().for_each(|&time| builder.push(NewRecord::new(time)).unwrap());
    builder
}

#[test]
fn a_fetch_waits_for_records_or_for_its_deadline() {
    let mut cluster = cluster(Config::new());
    let waiting = start_fetch(&mut cluster, from(0));
    assert!(fetched(&mut cluster, waiting).is_none());
    cluster.append(START, "t", 0, ["a", "b"]).unwrap();
    assert_eq!(base_offsets(fetched(&mut cluster, waiting).unwrap()), [0]);

    let waiting = start_fetch(&mut cluster, from(2));
    assert_eq!(cluster.poll_timeout(), Some(WAIT));
    cluster.handle_timeout(WAIT);
    let data = fetched(&mut cluster, waiting).unwrap();
    assert_eq!((data.records(), data.high_watermark()), (Some(&[][..]), 2));
    assert_eq!(cluster.poll_timeout(), None);
}

#[test]
fn the_first_batch_comes_whole_and_the_last_may_be_cut_off() {
    let mut cluster = cluster(Config::new());
    (0..3).for_each(|_| drop(cluster.append(START, "t", 0, ["a", "b"])));
    assert_eq!(base_offsets(fetch(&mut cluster, from(3).with_partition_max_bytes(1))), [2]);
    let data = fetch(&mut cluster, from(0).with_partition_max_bytes(100));
    assert_eq!((base_offsets(data), data.records().unwrap().len()), (vec![0], 100));
}

#[test]
fn a_waiting_fetch_learns_of_a_new_leader_or_a_deleted_topic() {
    let mut cluster = cluster(Config::new());
    let waiting = start_fetch(&mut cluster, from(0).with_current_leader_epoch(1));
    cluster.move_leader(START, "t", 0, 2).unwrap();
    let data = fetched(&mut cluster, waiting).unwrap();
    assert_eq!(data.error_code(), ErrorCode::FENCED_LEADER_EPOCH.code());
    assert_eq!((data.current_leader().leader_id(), data.current_leader().leader_epoch()), (2, 2));

    cluster.move_leader(START, "t", 0, 0).unwrap();
    for (epoch, code) in [(2, ErrorCode::FENCED_LEADER_EPOCH), (4, ErrorCode::UNKNOWN_LEADER_EPOCH)]
    {
        let data = fetch(&mut cluster, from(0).with_current_leader_epoch(epoch));
        assert_eq!(data.error_code(), code.code());
    }
    let waiting = start_fetch(&mut cluster, from(0));
    cluster.delete_topic(START, "t").unwrap();
    let data = fetched(&mut cluster, waiting).unwrap();
    assert_eq!(data.error_code(), ErrorCode::UNKNOWN_TOPIC_ID.code());
}

#[test]
fn truncation_shows_as_an_epoch_that_ended_early() {
    let mut cluster = cluster(Config::new());
    (0..3).for_each(|_| drop(cluster.append(START, "t", 0, ["a", "b"])));
    assert_eq!(cluster.truncate(START, "t", 0, 3), Ok(2));
    cluster.append(START, "t", 0, ["c"; 9]).unwrap();

    let diverged = fetch(&mut cluster, from(6).with_last_fetched_epoch(1)).diverging_epoch();
    assert_eq!((diverged.epoch(), diverged.end_offset()), (1, 2));
    for (epoch, expected) in [(0, (0, 0)), (1, (1, 2)), (2, (2, 11)), (3, (-1, -1))] {
        let partitions = [OffsetForLeaderPartition::new().with_leader_epoch(epoch)];
        let topics =
            [OffsetForLeaderTopic::new().with_topic("t").with_partitions(List::of(&partitions))];
        let request = OffsetForLeaderEpochRequest::new().with_topics(List::of(&topics));
        let reply = call(&mut cluster, 0, &request, 4);
        let end = reply.topics().first().unwrap().partitions().first().unwrap();
        assert_eq!((end.leader_epoch(), end.end_offset()), expected);
    }
}

#[test]
fn offsets_are_found_by_time_and_only_within_the_log() {
    let mut cluster = cluster(Config::new());
    cluster.append_batch(START, "t", 0, &batch(|b| with_times(b, &[10, 20, 50, 40]))).unwrap();
    cluster.delete_records(START, "t", 0, 1).unwrap();
    for (timestamp, offset) in [(-1, 4), (-2, 1), (-3, 2), (0, 1), (21, 2), (51, -1)] {
        let partitions = [ListOffsetsPartition::new().with_timestamp(timestamp)];
        let topics =
            [ListOffsetsTopic::new().with_name("t").with_partitions(List::of(&partitions))];
        let request = ListOffsetsRequest::new().with_topics(List::of(&topics));
        let reply = call(&mut cluster, 0, &request, 7);
        assert_eq!(reply.topics().first().unwrap().partitions().first().unwrap().offset(), offset);
    }
    for offset in [0, 5] {
        let data = fetch(&mut cluster, from(offset));
        assert_eq!(data.error_code(), ErrorCode::OFFSET_OUT_OF_RANGE.code());
    }
}

#[test]
fn an_open_transaction_holds_readers_back_and_an_aborted_one_is_listed() {
    fn transactional(builder: BatchBuilder<'_>) -> BatchBuilder<'_> {
        builder.with_producer(9, 0, 0).with_transactional(true)
    }
    let mut cluster = cluster(Config::new());
    cluster.append(START, "t", 0, ["plain"]).unwrap();
    cluster.append_batch(START, "t", 0, &batch(|b| with_times(transactional(b), &[0]))).unwrap();
    let data = fetch(&mut cluster, from(0));
    assert_eq!((base_offsets(data), data.last_stable_offset()), (vec![0], 1));

    let abort = batch(|builder| {
        let mut builder = transactional(builder);
        builder.push_marker(0, Marker::Abort, 0).unwrap();
        builder
    });
    cluster.append_batch(START, "t", 0, &abort).unwrap();
    let data = fetch(&mut cluster, from(0));
    let aborted = data.aborted_transactions().unwrap().first().unwrap();
    assert_eq!(base_offsets(data), [0, 1, 2]);
    assert_eq!((aborted.producer_id(), aborted.first_offset()), (9, 1));
}

#[test]
fn an_idempotent_producer_can_retry_but_not_skip() {
    let mut cluster = cluster(Config::new());
    let mut produce = |batch: &[u8]| {
        let result = produce(&mut cluster, batch);
        (ErrorCode::new(result.error_code()), result.base_offset())
    };
    let pair =
        |epoch, sequence| batch(|b| with_times(b.with_producer(1, epoch, sequence), &[0, 0]));
    assert_eq!(produce(&pair(0, 0)), (ErrorCode::NONE, 0));
    assert_eq!(produce(&pair(0, 2)), (ErrorCode::NONE, 2));
    assert_eq!(produce(&pair(0, 0)), (ErrorCode::NONE, 0));
    assert_eq!(produce(&pair(0, 5)), (ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, -1));
    assert_eq!(produce(&pair(1, 0)), (ErrorCode::NONE, 4));
    assert_eq!(produce(&pair(0, 4)), (ErrorCode::INVALID_PRODUCER_EPOCH, -1));

    let mut damaged = pair(1, 2);
    assert_eq!(produce(&damaged[..70]), (ErrorCode::INVALID_RECORD, -1));
    damaged[70] ^= 1;
    assert_eq!(produce(&damaged), (ErrorCode::CORRUPT_MESSAGE, -1));
}
