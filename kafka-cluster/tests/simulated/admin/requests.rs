//! Requests of `kafka-wire`, sent as they are.

use kafka_cluster::admin::{Destination, ErrorKind};
use kafka_cluster::{Admin, Config};
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::{
    DescribeAclsRequest, DescribeClusterRequest, DescribeClusterResponse, HeartbeatRequest,
    HeartbeatResponse, ListGroupsRequest, ListOffsetsRequest, ListOffsetsResponse,
    OffsetFetchRequest, OffsetFetchResponse,
};
use kafka_wire::{ApiKey, ErrorCode, List};

use crate::relay::{Fault, Relay};
use crate::{SHORT, cluster, of_t, serve};

#[test]
fn a_request_follows_its_coordinator_and_other_errors_are_the_callers() {
    let (broker, admin) = cluster();
    admin.set_offsets("g", of_t([1])).wait().unwrap();
    let request = OffsetFetchRequest::new().with_group_id("g").with_topics(None);
    for node in 0..3 {
        broker.with(|cluster, now| cluster.move_coordinator(now, "g", node)).unwrap();
        let reply = admin.send(Destination::group("g"), &request, 2..=7).wait().unwrap();
        let response: OffsetFetchResponse<'_> = reply.decode().unwrap();
        assert_eq!((reply.version(), response.error_code(), response.topics().len()), (7, 0, 1));
        assert_eq!(
            reply.decode::<HeartbeatResponse<'_>>().unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
    let request = HeartbeatRequest::new().with_group_id("g").with_member_id("nobody");
    let reply = admin.send(Destination::group("g"), &request, 0..=4).wait().unwrap();
    let code = reply.decode::<HeartbeatResponse<'_>>().unwrap().error_code();
    assert_eq!(ErrorCode::new(code), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_reply_of_which_a_part_was_served_is_given_as_it_is() {
    let (_broker, admin) = cluster();
    let admin = admin.with_timeout(SHORT);
    let codes = |partitions: &[i32]| {
        let row = ListOffsetsPartition::new().with_timestamp(-1);
        let rows = partitions.iter().map(|&partition| row.with_partition_index(partition));
        let topics =
            [ListOffsetsTopic::new().with_name("t").with_partitions(List::from_iterator(&rows))];
        let request = ListOffsetsRequest::new().with_topics(List::of(&topics));
        let reply = admin.send(Destination::Leader("t", 0), &request, 1..=7).wait()?;
        let topic = reply.decode::<ListOffsetsResponse<'_>>()?.topics().first().unwrap();
        Ok(Vec::from_iter(topic.partitions().iter().map(|it| ErrorCode::new(it.error_code()))))
    };
    // Each partition has another leader.
    let wrong = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    assert_eq!(codes(&[1, 0]), Ok(vec![wrong, ErrorCode::NONE]));
    let kind = codes(&[1, 2]).map_err(|error: kafka_cluster::admin::Error| error.kind());
    assert!(
        matches!(kind, Err(ErrorKind::TimedOut { last_answer, .. }) if last_answer == Some(wrong))
    );
}

#[test]
fn after_a_lost_reply_only_a_request_that_changes_nothing_is_sent_again() {
    let (broker, _) = serve(kafka_sim::Config::new());
    let relay = Relay::new(&broker);
    let admin = Admin::new(&Config::new(&relay.address)).unwrap();
    relay.plant(ApiKey::DESCRIBE_CLUSTER, Fault::LoseReply);
    let reply =
        admin.send(Destination::Controller, &DescribeClusterRequest::new(), 0..=1).wait().unwrap();
    assert_eq!(reply.decode::<DescribeClusterResponse<'_>>().unwrap().brokers().len(), 1);

    relay.plant(ApiKey::HEARTBEAT, Fault::LoseReply);
    let error =
        admin.send(Destination::Node(0), &HeartbeatRequest::new(), 0..=4).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
}

#[test]
fn a_missing_api_or_broker_is_named() {
    let (_broker, admin) = cluster();
    let error =
        admin.send(Destination::AnyBroker, &DescribeAclsRequest::new(), 1..=3).wait().unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Protocol(_))
            && error.to_string().contains("DescribeAcls")
    );
    let call =
        admin.with_timeout(SHORT).send(Destination::Node(9), &ListGroupsRequest::new(), 0..=4);
    let error = call.wait().unwrap_err().to_string();
    assert!(error.contains("the cluster does not list broker 9"), "{error}");
}
