use std::time::Duration;

use kafka_group::coordinator::GroupState;
use kafka_sim::{Cluster, Config, ConnectionId, Writes};
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, DeleteGroupsRequest,
    OffsetCommitRequest, OffsetCommitResponse,
};
use kafka_wire::{ErrorCode, List};

use crate::client::{START, call, cluster, receive, send};

fn start_commit(cluster: &mut Cluster, node: i32, offset: i64) -> ConnectionId {
    let partitions = [OffsetCommitRequestPartition::new().with_committed_offset(offset)];
    let topics =
        [OffsetCommitRequestTopic::new().with_name("t").with_partitions(List::of(&partitions))];
    let request = OffsetCommitRequest::new().with_group_id("g").with_topics(List::of(&topics));
    send(cluster, node, &request, 8)
}

fn commit_result(cluster: &mut Cluster, connection: ConnectionId) -> Option<ErrorCode> {
    let reply: OffsetCommitResponse<'_> = receive(cluster, connection, 8)?;
    Some(ErrorCode::new(reply.topics().first()?.partitions().first()?.error_code()))
}

pub fn join(cluster: &mut Cluster, pattern: &str) -> ConsumerGroupHeartbeatResponse<'static> {
    let request = ConsumerGroupHeartbeatRequest::new()
        .with_group_id("g")
        .with_member_id("m")
        .with_rebalance_timeout_ms(30_000)
        .with_subscribed_topic_regex(Some(pattern))
        .with_topic_partitions(Some(List::of(&[])));
    call(cluster, cluster.coordinator_node("g").unwrap(), &request, 1)
}

#[test]
fn a_moved_coordinator_loads_groups_and_offsets_from_the_log() {
    let delay = Duration::from_secs(1);
    let mut cluster = cluster(Config::new().with_load_delay(delay));
    cluster.set_committed(START, "g", "t", 0, 5).unwrap();
    assert_eq!(join(&mut cluster, "t").error_code(), 0);
    let (before, old) = (cluster.group("g").unwrap(), cluster.coordinator_node("g").unwrap());
    assert_eq!(before.members, 1);

    cluster.stop_node(START, old).unwrap();
    cluster.start_node(START, old).unwrap();
    let new = cluster.coordinator_node("g").unwrap();
    for (node, code) in
        [(old, ErrorCode::NOT_COORDINATOR), (new, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)]
    {
        let connection = start_commit(&mut cluster, node, 6);
        assert_eq!(commit_result(&mut cluster, connection), Some(code));
    }
    assert_eq!(cluster.poll_timeout(), Some(delay));
    cluster.handle_timeout(delay);
    assert_eq!((cluster.group("g"), cluster.committed("g", "t", 0)), (Some(before), Some(5)));
}

#[test]
fn a_held_commit_is_answered_only_by_its_fate() {
    let unavailable = ErrorCode::COORDINATOR_NOT_AVAILABLE;
    for (fate, code, offset) in [
        (Writes::Durable, ErrorCode::NONE, 6),
        (Writes::Failing(unavailable.code()), unavailable, 5),
    ] {
        let mut cluster = cluster(Config::new());
        cluster.set_committed(START, "g", "t", 0, 5).unwrap();
        cluster.set_writes(START, "g", Writes::Held);
        let node = cluster.coordinator_node("g").unwrap();
        let connection = start_commit(&mut cluster, node, 6);
        assert_eq!(commit_result(&mut cluster, connection), None);

        cluster.set_writes(START, "g", fate);
        assert_eq!(commit_result(&mut cluster, connection), Some(code));
        assert_eq!(cluster.committed("g", "t", 0), Some(offset));
        cluster.move_coordinator(START, "g", (node + 1) % 3).unwrap();
        assert_eq!(cluster.committed("g", "t", 0), Some(offset));
    }
}

#[test]
fn a_pattern_must_be_valid_and_match_the_whole_name() {
    let mut cluster = cluster(Config::new());
    let id = cluster.create_topic(START, "logs-1", 2).unwrap();
    cluster.create_topic(START, "old-logs-1", 2).unwrap();
    let invalid = ErrorCode::INVALID_REGULAR_EXPRESSION.code();
    assert_eq!(join(&mut cluster, "a)(b").error_code(), invalid);

    assert_eq!(join(&mut cluster, "logs-.|nothing").error_code(), 0);
    cluster.handle_timeout(Duration::from_secs(15));
    let assigned = join(&mut cluster, "logs-.|nothing").assignment().unwrap().topic_partitions();
    assert!(assigned.iter().map(|t| (t.topic_id(), t.partitions().len())).eq([(id, 2)]));
}

#[test]
fn deleted_and_expired_groups_stay_gone_with_their_offsets() {
    let delete = |cluster: &mut Cluster| {
        let request = DeleteGroupsRequest::new().with_groups_names(List::of(&["g"]));
        let reply = call(cluster, cluster.coordinator_node("g").unwrap(), &request, 2);
        assert_eq!(reply.results().first().unwrap().error_code(), 0);
    };
    let expire = |cluster: &mut Cluster| cluster.handle_timeout(Duration::from_secs(8 * 86_400));
    for remove in [delete, expire] {
        let mut cluster = cluster(Config::new());
        cluster.set_committed(START, "g", "t", 0, 5).unwrap();
        assert_eq!(cluster.group("g").unwrap().state, GroupState::Empty);
        remove(&mut cluster);
        for node in 0..2 {
            assert_eq!((cluster.group("g"), cluster.committed("g", "t", 0)), (None, None));
            cluster.move_coordinator(START, "g", node).unwrap();
        }
    }
}
