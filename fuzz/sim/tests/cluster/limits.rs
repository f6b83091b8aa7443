use kafka_sim::{Cluster, Config, ConnectionId};
use kafka_wire::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_wire::messages::describe_configs_request::DescribeConfigsResource;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, ErrorCode, List};

use crate::client::{
    START, batch_of, call, cluster, cluster_with, create, frame, new_topic, produce, send,
};
use crate::settings::{SET, T, change};

#[track_caller]
fn assert_closed(cluster: &Cluster, connection: ConnectionId, reason: &str) {
    let told = cluster.closed(connection).expect("it is closed");
    assert!(told.contains(reason), "{told}");
}

/// A Fetch from the start of these partitions.
fn fetch(topic: &str, partitions: impl Iterator<Item = i32>, request: FetchRequest<'_>) -> Vec<u8> {
    let from_start = FetchPartition::new().with_partition_max_bytes(i32::MAX);
    let partitions = Vec::from_iter(partitions.map(|it| from_start.with_partition(it)));
    let topics = [FetchTopic::new().with_topic(topic).with_partitions(List::of(&partitions))];
    frame(&request.with_topics(List::of(&topics)), 12)
}

fn send_bytes(cluster: &mut Cluster, bytes: &[u8]) -> ConnectionId {
    let connection = cluster.connect(0).unwrap();
    cluster.handle_bytes(START, connection, bytes);
    connection
}

#[test]
fn a_request_or_a_reply_past_its_limit_ends_the_connection() {
    let mut cluster = cluster_with(&[
        ("socket.request.max.bytes", "5000"),
        ("sim.max.request.entries", "100"),
        ("sim.max.reply.bytes", "10000"),
    ]);
    let connection = send_bytes(&mut cluster, &6000_i32.to_be_bytes());
    assert_closed(&cluster, connection, "5000");

    let connection = send_bytes(&mut cluster, &fetch("t", 0..99, FetchRequest::new()));
    assert!(cluster.poll_transmit(connection).is_some());
    let connection = send_bytes(&mut cluster, &fetch("t", 0..100, FetchRequest::new()));
    assert_closed(&cluster, connection, "sim.max.request.entries");
    let connection = send_bytes(&mut cluster, &fetch(&"x".repeat(250), 0..1, FetchRequest::new()));
    assert_closed(&cluster, connection, "249 bytes");

    let resources =
        [DescribeConfigsResource::new().with_resource_type(2).with_resource_name("t"); 99];
    let request = DescribeConfigsRequest::new().with_resources(List::of(&resources));
    let connection = send(&mut cluster, 0, &request, 4);
    assert_closed(&cluster, connection, "sim.max.reply.bytes");
    cluster.grow_topic(START, "t", 1000).unwrap();
    let connection = send(&mut cluster, 0, &MetadataRequest::new().with_topics(None), 12);
    assert_closed(&cluster, connection, "sim.max.reply.bytes");
}

#[test]
fn requests_wait_while_their_client_takes_no_replies() {
    let mut cluster = cluster(Config::new());
    cluster.append_batch(START, "t", 0, &batch_of(600_000, -1)).unwrap();
    let connection = send_bytes(&mut cluster, &fetch("t", 0..1, FetchRequest::new()).repeat(50));
    assert_eq!(cluster.request_count(ApiKey::FETCH), 2);
    assert_eq!(std::iter::from_fn(|| cluster.poll_transmit(connection)).count(), 50);
}

#[test]
fn all_connections_share_the_limits_on_their_number_and_their_buffers() {
    let mut cluster =
        cluster_with(&[("max.connections", "3"), ("sim.max.buffered.bytes", "25000")]);
    cluster.append_batch(START, "t", 0, &batch_of(10_000, -1)).unwrap();
    let request = fetch("t", 0..1, FetchRequest::new());
    let unfinished =
        send_bytes(&mut cluster, &[&20_000_i32.to_be_bytes()[..], &[0; 10_000]].concat());
    let reader = send_bytes(&mut cluster, &request);
    assert!(cluster.poll_transmit(reader).is_some());
    let third = send_bytes(&mut cluster, &request);
    assert_closed(&cluster, third, "sim.max.buffered.bytes");

    // This poll says that the host has sent the reply.
    assert!(cluster.poll_transmit(reader).is_none());
    let fourth = send_bytes(&mut cluster, &request);
    assert!(cluster.poll_transmit(fourth).is_some());
    assert!(cluster.connect(1).unwrap_err().to_string().contains("max.connections"));
    cluster.handle_bytes(START, unfinished, &[0; 9000]);
    assert_closed(&cluster, unfinished, "sim.max.buffered.bytes");
    assert!(cluster.connect(1).is_ok());
}

#[test]
fn topics_partitions_and_settings_are_limited() {
    let (refused, invalid) = (ErrorCode::POLICY_VIOLATION, ErrorCode::INVALID_PARTITIONS);
    let mut cluster = cluster(Config::new());
    let topics = [new_topic("u", i32::MAX), new_topic("v", i32::MAX), new_topic("w", 1)];
    assert_eq!(create(&mut cluster, &topics), [refused; 3]);
    let topics = [CreatePartitionsTopic::new().with_name("t").with_count(i32::MAX)];
    let reply =
        call(&mut cluster, 0, &CreatePartitionsRequest::new().with_topics(List::of(&topics)), 3);
    assert_eq!(reply.results().first().unwrap().error_code(), invalid.code());

    // `t` and the offsets topic have 5 partitions.
    let limits =
        [("sim.max.topics", "3"), ("sim.max.partitions", "10"), ("sim.max.settings.bytes", "900")];
    let mut cluster = cluster_with(&limits);
    let topics = [new_topic("u", 6), new_topic("v", 4), new_topic("w", 1)];
    assert_eq!(create(&mut cluster, &topics), [invalid, ErrorCode::NONE, refused]);
    let setting = [("flush.ms", SET, "1")];
    assert_eq!(change(&mut cluster, (2, "v"), &setting), ErrorCode::NONE);
    assert_eq!(change(&mut cluster, T, &setting), refused);
    cluster.delete_topic(START, "v").unwrap();
    assert_eq!(create(&mut cluster, &[new_topic("w", 5)]), [ErrorCode::NONE]);
    assert_eq!(change(&mut cluster, T, &setting), ErrorCode::NONE);
}

#[test]
fn full_logs_refuse_batches_until_some_are_deleted() {
    let mut cluster = cluster_with(&[("sim.max.log.bytes", "100000")]);
    let fill = |cluster: &mut Cluster, len, producer: fn(i64) -> i64| {
        let mut codes =
            (0..1000).map(|it| produce(cluster, &batch_of(len, producer(it))).error_code());
        codes.position(|code| code == ErrorCode::POLICY_VIOLATION.code()).unwrap()
    };
    assert_eq!(fill(&mut cluster, 10_000, |_| -1), 9);
    cluster.set_committed(START, "g", "t", 0, 1).unwrap();
    cluster.delete_records(START, "t", 0, 4).unwrap();
    assert_eq!(fill(&mut cluster, 10_000, |_| -1), 4);
    cluster.truncate(START, "t", 0, 0).unwrap();

    // What is known of each producer counts too, and a retry needs no room.
    assert_eq!(fill(&mut cluster, 1, |producer| producer), 115);
    assert_eq!(produce(&mut cluster, &batch_of(1, 0)).error_code(), 0);
    cluster.delete_topic(START, "t").unwrap();
    cluster.create_topic(START, "t", 1).unwrap();
    cluster.move_leader(START, "t", 0, 0).unwrap();
    assert_eq!(fill(&mut cluster, 10_000, |_| -1), 9);
}

#[test]
fn old_fetch_sessions_make_room_for_new_ones() {
    let mut cluster = cluster_with(&[
        ("max.incremental.fetch.session.cache.slots", "3"),
        ("sim.max.fetch.session.partitions", "10"),
    ]);
    let mut ask = |partitions, id, epoch| {
        let request = FetchRequest::new().with_session_id(id).with_session_epoch(epoch);
        let connection = send_bytes(&mut cluster, &fetch("t", partitions, request));
        let reply: FetchResponse<'_> =
            crate::client::receive(&mut cluster, connection, 12).unwrap();
        (reply.error_code(), reply.session_id(), cluster.fetch_session_count())
    };
    assert_eq!([(); 4].map(|()| ask(0..2, 0, 0)), [(0, 1, 1), (0, 2, 2), (0, 3, 3), (0, 4, 3)]);
    assert_eq!(ask(0..11, 0, 0), (0, 0, 3));
    assert_eq!(ask(0..8, 0, 0), (0, 5, 2));
    assert_eq!(ask(8..9, 5, 1), (ErrorCode::FETCH_SESSION_ID_NOT_FOUND.code(), 0, 1));
}

#[test]
fn the_offsets_topic_is_compacted_and_still_loads() {
    let mut cluster =
        cluster(Config::new().with_offsets_partitions(1).with_topics(&[("wide", 100)]));
    cluster.set_committed(START, "g", "t", 0, 5).unwrap();
    cluster.set_committed(START, "gone", "t", 0, 5).unwrap();
    let node = cluster.coordinator_node("g").unwrap();
    let _ = call(
        &mut cluster,
        node,
        &DeleteGroupsRequest::new().with_groups_names(List::of(&["gone"])),
        2,
    );
    assert_eq!(crate::groups::join(&mut cluster, "t").error_code(), 0);
    let (group, metadata) = (cluster.group("g"), "m".repeat(4000));
    for offset in 0..30 {
        let commit = OffsetCommitRequestPartition::new().with_committed_offset(offset);
        let commit = commit.with_committed_metadata(Some(&metadata));
        let partitions = (0..100).map(|index| commit.with_partition_index(index));
        let topic = OffsetCommitRequestTopic::new().with_name("wide");
        let topics = [topic.with_partitions(List::from_iterator(&partitions))];
        let request =
            OffsetCommitRequest::new().with_group_id("busy").with_topics(List::of(&topics));
        let _ = call(&mut cluster, node, &request, 8);
    }
    let log = cluster.log("__consumer_offsets", 0).unwrap();
    assert!(log.batches().map(|it| it.bytes().len()).sum::<usize>() < 4 << 20);

    cluster.move_coordinator(START, "g", (node + 1) % 3).unwrap();
    assert_eq!((cluster.group("g"), cluster.group("gone")), (group, None));
    assert_eq!(
        (cluster.committed("g", "t", 0), cluster.committed("busy", "wide", 99)),
        (Some(5), Some(29))
    );
}
