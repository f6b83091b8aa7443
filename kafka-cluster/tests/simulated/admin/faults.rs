//! Brokers that move, fail, fall silent or lose a reply.

use std::task::{Context, Waker};
use std::time::Duration;

use kafka_cluster::admin::{ErrorKind, NewTopic};
use kafka_cluster::{Admin, Config, Disconnect};
use kafka_sim::Broker;
use kafka_wire::messages::metadata_response::MetadataResponseBroker;
use kafka_wire::messages::{CreateTopicsResponse, ListOffsetsResponse, MetadataResponse};
use kafka_wire::{ApiKey, ErrorCode, List, Message};

use crate::relay::{Fault, Relay};
use crate::{SHORT, cluster, of_t, serve};

fn relayed() -> (Broker, Relay, Admin) {
    let (broker, _) = serve(kafka_sim::Config::new());
    let relay = Relay::new(&broker);
    let admin = Admin::new(&Config::new(&relay.address)).unwrap();
    admin.end_offsets(["t"]).wait().unwrap();
    (broker, relay, admin)
}

/// A reply at a flexible version, whose header ends with no tagged fields.
fn answer<'a>(response: &impl Message<'a>, version: i16) -> Fault {
    let mut rest = vec![0];
    response.encode_to_vec(version, &mut rest).unwrap();
    Fault::Answer(rest)
}

#[test]
fn calls_follow_leaders_coordinators_and_the_controller_as_each_node_stops() {
    let (broker, admin) =
        serve(kafka_sim::Config::new().with_nodes(3).with_load_delay(Duration::from_millis(150)));
    for node in 0..3 {
        broker.with(|cluster, now| cluster.move_coordinator(now, "g", node)).unwrap();
        admin.set_offsets("g", [(("t", 0), i64::from(node))]).wait().unwrap();
        broker.with(|cluster, now| cluster.stop_node(now, node)).unwrap();
        assert_eq!(admin.lag("g").wait().unwrap()[&("t".into(), 0)].committed, Some(node.into()));
        assert_eq!(admin.end_offsets(["t"]).wait().unwrap(), of_t([1, 2, 3]));
        assert_eq!(admin.list_groups().wait().unwrap().len(), 1);
        admin.create_topics([NewTopic::new(format!("without-{node}"))]).wait().unwrap();
        broker.with(|cluster, now| cluster.start_node(now, node)).unwrap();
    }
}

#[test]
fn a_partition_without_a_leader_times_out_with_the_last_answer_and_hides_no_other() {
    let (broker, admin) = serve(kafka_sim::Config::new().with_nodes(3).with_replication_factor(1));
    admin.set_offsets("g", of_t([0, 0, 0])).wait().unwrap();
    let coordinator = broker.with(|cluster, _| cluster.coordinator_node("g"));
    let topic = admin.describe_topics(["t"]).wait().unwrap().remove("t").unwrap();
    let lost = topic.partitions.iter().find(|it| it.leader != coordinator).unwrap();
    broker.with(|cluster, now| cluster.stop_node(now, lost.leader.unwrap())).unwrap();

    let mut lag = admin.with_timeout(SHORT).lag("g").wait().unwrap();
    let error = lag.remove(&("t".into(), lost.partition)).unwrap().end.unwrap_err();
    let ErrorKind::TimedOut { last_answer, .. } = error.kind() else { panic!("{error}") };
    assert_eq!(last_answer, Some(ErrorCode::LEADER_NOT_AVAILABLE));
    assert!(lag.len() == 2 && lag.values().all(|it| it.end.is_ok()), "{lag:?}");
}

#[test]
fn a_change_whose_reply_is_lost_is_neither_called_a_failure_nor_repeated() {
    let (broker, relay, admin) = relayed();
    admin.set_offsets("g", of_t([1])).wait().unwrap();
    let apis = [
        ApiKey::CREATE_TOPICS,
        ApiKey::CREATE_PARTITIONS,
        ApiKey::DELETE_TOPICS,
        ApiKey::DELETE_GROUPS,
    ];
    let calls = [
        admin.create_topics([NewTopic::new("u")]),
        admin.grow_topics([("u", 2)]),
        admin.delete_topics(["u"]),
        admin.delete_groups(["g"]),
    ];
    for (api, call) in apis.into_iter().zip(calls) {
        relay.plant(api, Fault::LoseReply);
        let error = call.wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutcomeUnknown, "{error}");
        assert_eq!(broker.with(|cluster, _| cluster.request_count(api)), 1);
    }
    for odd in [answer(&CreateTopicsResponse::new(), 7), Fault::Answer(vec![0, 1])] {
        relay.plant(ApiKey::CREATE_TOPICS, odd);
        let error = admin.create_topics([NewTopic::new("u")]).wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutcomeUnknown, "{error}");
    }
}

#[test]
fn what_is_safe_to_repeat_is_repeated() {
    let (_broker, relay, admin) = relayed();
    for api in [
        ApiKey::METADATA,
        ApiKey::FIND_COORDINATOR,
        ApiKey::LIST_OFFSETS,
        ApiKey::OFFSET_COMMIT,
        ApiKey::DELETE_RECORDS,
    ] {
        relay.plant(api, Fault::LoseReply);
    }
    relay.plant(ApiKey::LIST_OFFSETS, answer(&ListOffsetsResponse::new(), 10));
    assert_eq!(admin.end_offsets([("t", 0)]).wait().unwrap(), of_t([1]));
    assert_eq!(admin.set_offsets("g", of_t([1])).wait().unwrap(), of_t([1]));
    assert_eq!(admin.delete_records(of_t([1])).wait().unwrap(), of_t([1]));
}

#[test]
fn a_broker_that_is_starting_up_is_not_believed() {
    let (_broker, relay, admin) = relayed();
    relay.plant(ApiKey::METADATA, answer(&MetadataResponse::new(), 13));
    assert_eq!(admin.list_topics().wait().unwrap().len(), 2);

    // With a broker in it, the same reply is taken at its word.
    let (host, port) = relay.address.split_once(':').unwrap();
    let brokers = [MetadataResponseBroker::new().with_host(host).with_port(port.parse().unwrap())];
    relay.plant(
        ApiKey::METADATA,
        answer(&MetadataResponse::new().with_brokers(List::of(&brokers)), 13),
    );
    assert_eq!(admin.list_topics().wait().unwrap(), []);
}

#[test]
fn a_timeout_says_who_was_silent_and_the_next_call_does_not_wait_behind_it() {
    let (_broker, relay, admin) = relayed();
    relay.plant(ApiKey::LIST_OFFSETS, Fault::DropRequest);
    let error = admin.with_timeout(SHORT).end_offsets([("t", 0)]).wait().unwrap_err();
    let expected = format!(
        "cannot list the offsets of t-0: timed out after 1.5s: broker 0 at {} has not answered ListOffsets",
        relay.address
    );
    assert_eq!(error.to_string(), expected);
    // This is less than `request.timeout.ms`.
    admin.with_timeout(Duration::from_secs(20)).end_offsets(["t"]).wait().unwrap();

    relay.plant(ApiKey::DELETE_RECORDS, Fault::DropRequest);
    let error = admin.with_timeout(SHORT).delete_records(of_t([1])).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown, "{error}");
}

#[test]
fn a_change_that_reached_no_broker_has_plainly_failed() {
    let (broker, admin) = cluster();
    drop(broker);
    let error = admin.with_timeout(SHORT).delete_topics(["t"]).wait().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::TimedOut { last_answer: None, .. }), "{error}");
    assert!(error.to_string().contains("the connection was refused"), "{error}");
}

#[test]
fn a_call_that_is_dropped_before_it_is_sent_is_never_sent() {
    let (broker, admin) = cluster();
    let mut call = Box::pin(admin.delete_topics(["t"]));
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    drop(call);
    admin.create_topics([NewTopic::new("u")]).wait().unwrap();
    assert_eq!(broker.with(|cluster, _| cluster.request_count(ApiKey::DELETE_TOPICS)), 0);
}

#[test]
fn the_admin_of_a_handle_uses_only_the_cluster_that_the_consumer_has_reached() {
    let (broker, relay, _) = relayed();
    let mut consumer =
        kafka_consumer::blocking::Consumer::new(&kafka_consumer::Config::new(&relay.address))
            .unwrap();
    consumer.assign("t", 0).unwrap();
    consumer.recv().unwrap();

    // The next connection is told that it has reached another cluster.
    let other_cluster = MetadataResponse::new().with_cluster_id(Some("other"));
    relay.plant(ApiKey::METADATA, answer(&other_cluster, 13));
    let error = consumer.admin().unwrap().delete_topics(["t"]).wait().unwrap_err();
    let ErrorKind::Connection(Disconnect::OtherCluster(id)) = error.kind() else {
        panic!("{error}")
    };
    assert_eq!(id.as_str(), "other");
    assert!(broker.with(|cluster, _| cluster.topic_id("t")).is_some());
}
