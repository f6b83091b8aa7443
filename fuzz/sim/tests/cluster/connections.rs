use std::time::Duration;

use kafka_sim::{Cluster, Config};
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::{
    ApiVersionsRequest, JoinGroupRequest, JoinGroupResponse, MetadataRequest, MetadataResponse,
    ProduceRequest,
};
use kafka_wire::{ApiKey, ErrorCode, List};

use crate::client::{START, call, cluster, cluster_with, frame, receive, send};

fn join_frame() -> Vec<u8> {
    let protocols = [JoinGroupRequestProtocol::new().with_name("any")];
    let request = JoinGroupRequest::new().with_group_id("g").with_protocol_type("test");
    let request = request.with_session_timeout_ms(10_000).with_rebalance_timeout_ms(10_000);
    frame(&request.with_protocols(List::of(&protocols)), 3)
}

fn all_topics() -> Vec<u8> {
    frame(&MetadataRequest::new().with_topics(None), 12)
}

#[test]
fn a_parked_request_holds_up_those_behind_it() {
    let mut cluster = cluster_with(&[("group.initial.rebalance.delay.ms", "3000")]);
    let connection = cluster.connect(cluster.coordinator_node("g").unwrap()).unwrap();
    let silent = frame(&ProduceRequest::new().with_acks(0), 9);
    for byte in [silent, join_frame(), all_topics()].concat() {
        cluster.handle_bytes(START, connection, &[byte]);
    }
    assert!(cluster.is_waiting(connection));
    assert_eq!(cluster.poll_transmit(connection), None);

    cluster.handle_timeout(cluster.poll_timeout().unwrap());
    let joined: JoinGroupResponse<'_> = receive(&mut cluster, connection, 3).unwrap();
    let metadata: MetadataResponse<'_> = receive(&mut cluster, connection, 12).unwrap();
    assert_eq!((joined.generation_id(), metadata.topics().len()), (1, 2));
}

#[test]
fn by_default_a_new_group_waits_for_nobody() {
    let mut cluster = cluster(Config::new());
    let connection = cluster.connect(cluster.coordinator_node("g").unwrap()).unwrap();
    cluster.handle_bytes(START, connection, &join_frame());
    let joined: JoinGroupResponse<'_> = receive(&mut cluster, connection, 3).unwrap();
    assert_eq!(joined.generation_id(), 1);
}

#[test]
fn the_seed_decides_every_byte() {
    let replies = |seed| {
        let mut cluster = Cluster::new(Config::new().with_topics(&[("t", 4)]), seed).unwrap();
        let connection = cluster.connect(0).unwrap();
        cluster.handle_bytes(START, connection, &[join_frame(), all_topics()].concat());
        cluster.handle_timeout(Duration::from_secs(5));
        [(); 2].map(|()| cluster.poll_transmit(connection).unwrap())
    };
    assert_eq!(replies(1), replies(1));
    assert!(replies(1).iter().zip(replies(2)).all(|(one, other)| *one != other));
}

#[test]
fn what_is_not_on_offer_or_not_kafka_ends_the_connection() {
    let caps = [(ApiKey::METADATA, 9), (ApiKey::FETCH, -1)];
    let mut cluster = cluster(Config::new().with_max_versions(&caps));
    let offered = call(&mut cluster, 0, &ApiVersionsRequest::new(), 0).api_keys();
    let max =
        |api: ApiKey| offered.iter().find(|o| o.api_key() == api.code()).map(|o| o.max_version());
    assert_eq!((max(ApiKey::METADATA), max(ApiKey::FETCH)), (Some(9), None));

    for (bytes, reason) in [(all_topics(), "not on offer"), (b"GET / HTTP/1.1".to_vec(), "HTTP")] {
        let connection = cluster.connect(0).unwrap();
        cluster.handle_bytes(START, connection, &bytes);
        assert!(cluster.closed(connection).unwrap().contains(reason));
    }
}

#[test]
fn a_stopped_node_hangs_up_and_its_partitions_wait_for_a_replica() {
    let mut cluster =
        Cluster::new(Config::new().with_nodes(2).with_replication_factor(1), 1).unwrap();
    cluster.create_topic(START, "t", 1).unwrap();
    let leader = cluster.log("t", 0).unwrap().leader().unwrap();
    let connection = send(&mut cluster, leader, &ApiVersionsRequest::new(), 0);
    cluster.stop_node(START, leader).unwrap();
    assert!(cluster.closed(connection).is_some() && cluster.connect(leader).is_err());

    let metadata = call(&mut cluster, 1 - leader, &MetadataRequest::new().with_topics(None), 12);
    let partition = metadata.topics().iter().last().unwrap().partitions().first().unwrap();
    assert_eq!(partition.error_code(), ErrorCode::LEADER_NOT_AVAILABLE.code());
    cluster.start_node(START, leader).unwrap();
    assert_eq!(cluster.log("t", 0).unwrap().leader(), Some(leader));
}

#[test]
fn impossible_changes_are_refused() {
    let mut cluster = cluster(Config::new());
    let refusals = [
        (cluster.create_topic(START, "t", 1).map(drop), ErrorCode::TOPIC_ALREADY_EXISTS),
        (cluster.create_topic(START, "a\nb", 1).map(drop), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (cluster.create_topic(START, "u", i32::MAX).map(drop), ErrorCode::INVALID_PARTITIONS),
        (cluster.grow_topic(START, "t", 1), ErrorCode::INVALID_PARTITIONS),
        (cluster.delete_topic(START, "__consumer_offsets"), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (cluster.move_leader(START, "t", -1, 0), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (cluster.move_leader(START, "t", 0, 3), ErrorCode::INVALID_REQUEST),
        (cluster.delete_records(START, "t", 0, 1), ErrorCode::OFFSET_OUT_OF_RANGE),
    ];
    for (result, code) in refusals {
        let error = result.unwrap_err();
        assert_eq!((error.code(), error.to_string().contains('\n')), (code, false));
    }
}
