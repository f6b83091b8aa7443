//! The expected error codes are those that Kafka 4.4 gives.

use kafka_sim::{Cluster, Config};
use kafka_wire::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_wire::messages::alter_replica_log_dirs_request::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use kafka_wire::messages::create_partitions_request::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};
use kafka_wire::messages::create_topics_request::CreatableReplicaAssignment;
use kafka_wire::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_wire::messages::elect_leaders_request::TopicPartitions;
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::*;
use kafka_wire::{ErrorCode, List};

use crate::client::{START, batch_of, call, cluster, create, new_topic};

fn replicas(cluster: &mut Cluster, topic: &str) -> Vec<Vec<i32>> {
    let topics = [MetadataRequestTopic::new().with_name(Some(topic))];
    let reply = call(cluster, 0, &MetadataRequest::new().with_topics(Some(List::of(&topics))), 12);
    let partitions = reply.topics().first().unwrap().partitions();
    partitions.iter().map(|it| it.replica_nodes().iter().collect()).collect()
}

fn create_on(cluster: &mut Cluster, partitions: &[(i32, &[i32])]) -> ErrorCode {
    let assignments = partitions.iter().map(|&(index, nodes)| {
        CreatableReplicaAssignment::new()
            .with_partition_index(index)
            .with_broker_ids(List::of(nodes))
    });
    create(cluster, &[new_topic("u", -1).with_assignments(List::from_iterator(&assignments))])[0]
}

#[test]
fn replicas_go_where_they_are_asked_to() {
    let mut cluster = cluster(Config::new());
    let bad: [&[(i32, &[i32])]; 5] =
        [&[(1, &[0])], &[(0, &[3])], &[(0, &[1, 1])], &[(0, &[])], &[(0, &[0]), (1, &[0, 1])]];
    for partitions in bad {
        assert_eq!(create_on(&mut cluster, partitions), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    }
    assert_eq!(create_on(&mut cluster, &[(1, &[0, 1]), (0, &[2, 0])]), ErrorCode::NONE);

    let assignments = [CreatePartitionsAssignment::new().with_broker_ids(List::of(&[1, 2]))];
    for (count, code) in [(4, ErrorCode::INVALID_REPLICA_ASSIGNMENT), (3, ErrorCode::NONE)] {
        let topic = CreatePartitionsTopic::new().with_name("u").with_count(count);
        let topics = [topic.with_assignments(Some(List::of(&assignments)))];
        let reply = call(
            &mut cluster,
            0,
            &CreatePartitionsRequest::new().with_topics(List::of(&topics)),
            3,
        );
        assert_eq!(reply.results().first().unwrap().error_code(), code.code());
    }
    assert_eq!(replicas(&mut cluster, "u"), [[2, 0], [0, 1], [1, 2]]);

    let topics = [("a.b", 1), ("a_b", 1), ("c", 0), ("d", 4)];
    let topics =
        topics.map(|(name, replicas)| new_topic(name, 1).with_replication_factor(replicas));
    let (collides, invalid) =
        (ErrorCode::INVALID_TOPIC_EXCEPTION, ErrorCode::INVALID_REPLICATION_FACTOR);
    assert_eq!(create(&mut cluster, &topics), [ErrorCode::NONE, collides, invalid, invalid]);
    assert_eq!(replicas(&mut cluster, "a.b")[0].len(), 1);
}

#[test]
fn a_reassignment_and_an_election_move_the_leader() {
    let mut cluster = cluster(Config::new());
    let reassign = |cluster: &mut Cluster, nodes: Option<&[i32]>| {
        let partitions = [ReassignablePartition::new().with_replicas(nodes.map(List::of))];
        let topics =
            [ReassignableTopic::new().with_name("t").with_partitions(List::of(&partitions))];
        let request = AlterPartitionReassignmentsRequest::new().with_topics(List::of(&topics));
        let results = call(cluster, 0, &request, 1).responses().first().unwrap().partitions();
        (
            ErrorCode::new(results.first().unwrap().error_code()),
            cluster.log("t", 0).unwrap().leader(),
        )
    };
    let elect = |cluster: &mut Cluster| {
        let topics = [TopicPartitions::new().with_topic("t").with_partitions(List::of(&[0]))];
        let request = ElectLeadersRequest::new().with_topic_partitions(Some(List::of(&topics)));
        let results = call(cluster, 0, &request, 2).replica_election_results();
        let code = results.first().unwrap().partition_result().first().unwrap().error_code();
        (ErrorCode::new(code), cluster.log("t", 0).unwrap().leader())
    };
    assert_eq!(reassign(&mut cluster, None), (ErrorCode::NO_REASSIGNMENT_IN_PROGRESS, Some(0)));
    assert_eq!(
        reassign(&mut cluster, Some(&[7])),
        (ErrorCode::INVALID_REPLICA_ASSIGNMENT, Some(0))
    );
    assert_eq!(reassign(&mut cluster, Some(&[1])), (ErrorCode::NONE, Some(1)));
    assert_eq!(elect(&mut cluster), (ErrorCode::ELECTION_NOT_NEEDED, Some(1)));
    assert_eq!(reassign(&mut cluster, Some(&[2, 1])), (ErrorCode::NONE, Some(1)));
    cluster.stop_node(START, 2).unwrap();
    assert_eq!(elect(&mut cluster), (ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, Some(1)));
    cluster.start_node(START, 2).unwrap();
    assert_eq!(elect(&mut cluster), (ErrorCode::NONE, Some(2)));

    let ongoing = call(&mut cluster, 0, &ListPartitionReassignmentsRequest::new(), 0);
    assert_eq!((ongoing.error_message(), ongoing.topics().len()), (None, 0));
}

#[test]
fn topics_are_described_a_page_at_a_time() {
    let mut cluster = cluster(Config::new().with_topics(&[("a", 3), ("b", 1)]));
    let topics = ["t", "a", "b", "a", "missing"].map(|name| TopicRequest::new().with_name(name));
    let request = DescribeTopicPartitionsRequest::new().with_topics(List::of(&topics));
    let (mut cursor, mut pages) = (None, Vec::new());
    while pages.is_empty() || cursor.is_some() {
        let reply =
            call(&mut cluster, 0, &request.with_response_partition_limit(2).with_cursor(cursor), 0);
        pages.push(Vec::from_iter(reply.topics().iter().map(|topic| {
            let indexes = Vec::from_iter(topic.partitions().iter().map(|it| it.partition_index()));
            format!("{} {} {indexes:?}", topic.name().unwrap(), topic.error_code())
        })));
        cursor = reply.next_cursor().map(|next| {
            Cursor::new()
                .with_topic_name(next.topic_name())
                .with_partition_index(next.partition_index())
        });
    }
    assert_eq!(pages, [&["a 0 [0, 1]"][..], &["a 0 [2]", "b 0 [0]"], &["missing 3 []", "t 0 [0]"]]);
    assert_eq!(call(&mut cluster, 0, &DescribeTopicPartitionsRequest::new(), 0).topics().len(), 4);
}

#[test]
fn a_node_has_one_log_directory() {
    let (mut cluster, batch) = (cluster(Config::new()), batch_of(10, -1));
    cluster.append_batch(START, "t", 0, &batch).unwrap();
    let reply = call(&mut cluster, 1, &DescribeLogDirsRequest::new().with_topics(None), 4);
    let directory = reply.results().first().unwrap();
    let topic = directory.topics().iter().find(|it| it.name() == "t").unwrap();
    assert_eq!(topic.partitions().first().unwrap().partition_size(), batch.len() as i64);

    let topics = [AlterReplicaLogDirTopic::new().with_name("t").with_partitions(List::of(&[0, 7]))];
    for (path, codes) in [(directory.log_dir(), [0, 3]), ("/elsewhere", [57, 57])] {
        let dirs = [AlterReplicaLogDir::new().with_path(path).with_topics(List::of(&topics))];
        let reply =
            call(&mut cluster, 1, &AlterReplicaLogDirsRequest::new().with_dirs(List::of(&dirs)), 2);
        assert!(
            reply
                .results()
                .first()
                .unwrap()
                .partitions()
                .iter()
                .map(|it| it.error_code())
                .eq(codes)
        );
    }
}

#[test]
fn the_controller_leads_a_quorum_of_all_nodes() {
    let mut cluster = cluster(Config::new());
    cluster.stop_node(START, 0).unwrap();
    let partitions = [describe_quorum_request::PartitionData::new()];
    for (name, expected) in [("__cluster_metadata", (0, 1, 3)), ("t", (3, 0, 0))] {
        let topic = describe_quorum_request::TopicData::new().with_topic_name(name);
        let topics = [topic.with_partitions(List::of(&partitions))];
        let reply =
            call(&mut cluster, 2, &DescribeQuorumRequest::new().with_topics(List::of(&topics)), 2);
        let quorum = reply.topics().first().unwrap().partitions().first().unwrap();
        assert_eq!(
            (quorum.error_code(), quorum.leader_id(), quorum.current_voters().len()),
            expected
        );
    }
}

#[test]
fn a_coordinator_is_found_with_no_error_message() {
    let mut cluster = cluster(Config::new());
    let old = call(&mut cluster, 0, &FindCoordinatorRequest::new().with_key("g"), 2);
    let request = FindCoordinatorRequest::new().with_coordinator_keys(List::of(&["g"]));
    let new = call(&mut cluster, 0, &request, 4).coordinators().first().unwrap();
    assert_eq!((old.error_message(), new.error_message()), (None, None));
}

#[test]
fn every_operation_is_allowed() {
    let mut cluster = cluster(Config::new());
    let request =
        MetadataRequest::new().with_topics(None).with_include_topic_authorized_operations(true);
    let reply =
        call(&mut cluster, 0, &request.with_include_cluster_authorized_operations(true), 10);
    assert_eq!(reply.topics().first().unwrap().topic_authorized_operations(), 3576);
    assert_eq!(reply.cluster_authorized_operations(), 8096);
    let request = DescribeClusterRequest::new().with_include_cluster_authorized_operations(true);
    assert_eq!(call(&mut cluster, 0, &request, 2).cluster_authorized_operations(), 8096);
}
