//! What happens to a field in a version that lacks it.

use kafka_wire::EncodeErrorKind::*;
use kafka_wire::messages::coordinator::ConsumerGroupMemberMetadataValue;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic, ReplicaState};
use kafka_wire::messages::*;
use kafka_wire::{List, Message};

use crate::{body, full_or_terse, hex};

/// `message` is refused below `first`, naming `field`, and written from there on.
fn needs<'a>(message: impl Message<'a>, field: &str, first: i16) {
    let error = message.encoded_len(first - 1).unwrap_err();
    let refused = error.field().unwrap();
    assert_eq!((error.kind(), refused.name()), (FieldNotInVersion, full_or_terse(field, "")));
    assert_eq!(refused.versions().min(), first);
    assert!(error.is_incompatibility());
    assert!(message.encoded_len(first).is_ok());
}

#[test]
fn a_field_that_changes_the_meaning_is_never_dropped() {
    let id = Some("instance");
    needs(JoinGroupRequest::new().with_group_instance_id(id), "group_instance_id", 5);
    needs(SyncGroupRequest::new().with_group_instance_id(id), "group_instance_id", 3);
    needs(HeartbeatRequest::new().with_group_instance_id(id), "group_instance_id", 3);
    needs(OffsetCommitRequest::new().with_group_instance_id(id), "group_instance_id", 7);
    needs(OffsetFetchRequest::new().with_require_stable(true), "require_stable", 7);
    needs(ListOffsetsRequest::new().with_isolation_level(1), "isolation_level", 2);
    needs(JoinGroupResponse::new().with_skip_assignment(true), "skip_assignment", 9);
    let metadata = MetadataRequest::new().with_allow_auto_topic_creation(false);
    needs(metadata, "allow_auto_topic_creation", 4);
    let regex = ConsumerGroupHeartbeatRequest::new().with_subscribed_topic_regex(Some(".*"));
    needs(regex, "subscribed_topic_regex", 1);

    let partitions = [FetchPartition::new().with_last_fetched_epoch(3)];
    let topics = [FetchTopic::new().with_partitions(List::of(&partitions))];
    needs(FetchRequest::new().with_topics(List::of(&topics)), "last_fetched_epoch", 12);
    let follower = ReplicaState::new().with_replica_id(1);
    needs(FetchRequest::new().with_replica_state(follower), "replica_state", 15);
}

#[test]
fn the_refusal_says_what_to_do() {
    let request = HeartbeatRequest::new().with_group_instance_id(Some("a"));
    assert_eq!(
        request.encoded_len(2).unwrap_err().to_string(),
        full_or_terse(
            "cannot write HeartbeatRequest v2, field HeartbeatRequest.group_instance_id: \
             only versions 3+ have the field; use one of them or leave it at its default",
            "cannot write HeartbeatRequest v2: \
             only versions 3+ have the field; use one of them or leave it at its default"
        )
    );
}

#[test]
fn a_fetch_with_both_name_and_id_goes_out_with_the_one_that_its_version_has() {
    let topics = [FetchTopic::new().with_topic("orders").with_topic_id([7; 16])];
    let request = FetchRequest::new().with_topics(List::of(&topics));
    for (version, name, id) in [(12, "orders", [0; 16]), (13, "", [7; 16])] {
        let bytes = body(&request, version);
        let topic = FetchRequest::decode(&bytes, version).unwrap().topics().first().unwrap();
        assert_eq!((topic.topic(), topic.topic_id()), (name, id));
    }
}

#[test]
fn an_absent_field_has_its_schemas_default() {
    let bytes = hex("ffffffff 00000000 00000000 00000000");
    let fetch = FetchRequest::decode(&bytes, 0).unwrap();
    assert_eq!((fetch.max_bytes(), fetch.session_epoch()), (i32::MAX, -1));
    assert_eq!(fetch.cluster_id(), None);
    assert_eq!(MetadataRequest::new().topics(), Some(List::new()));
}

#[test]
fn null_is_written_only_in_versions_that_allow_it() {
    let all_topics = MetadataRequest::new().with_topics(None);
    assert_eq!(body(&all_topics, 1), hex("ffffffff"));
    assert_eq!(all_topics.encoded_len(0).unwrap_err().kind(), NullNotInVersion);
}

#[test]
fn a_tagged_null_is_written_out_when_the_default_is_empty() {
    let member = ConsumerGroupMemberMetadataValue::new();
    assert!(member.classic_member_metadata().is_some());
    assert!(body(&member, 0).ends_with(&[0]));
    assert!(body(&member.with_classic_member_metadata(None), 0).ends_with(&hex("01 00 01 00")));
}

#[test]
fn an_unknown_version_is_not_written() {
    let future = HeartbeatRequest::VERSIONS.max() + 1;
    assert_eq!(HeartbeatRequest::new().encoded_len(future).unwrap_err().kind(), UnsupportedVersion);
}

#[test]
fn a_list_of_strings_moves_between_apis_that_turn_flexible_at_different_versions() {
    let bytes = hex("02 0267 00");
    let groups = DeleteGroupsRequest::decode(&bytes, 2).unwrap().groups_names();
    assert_eq!(body(&DescribeGroupsRequest::new().with_groups(groups), 2), hex("00000001 000167"));
}
