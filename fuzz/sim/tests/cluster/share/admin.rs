//! A share group's start offsets, lag and settings.

use kafka_wire::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
};
use kafka_wire::messages::delete_share_group_offsets_request::DeleteShareGroupOffsetsRequestTopic;
use kafka_wire::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_wire::messages::{
    AlterShareGroupOffsetsRequest, DeleteGroupsRequest, DeleteShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsRequest,
};

use super::*;

/// The start offset and the lag of every partition that is listed.
fn describe(cluster: &mut Cluster) -> Vec<(i64, i64)> {
    let groups =
        [DescribeShareGroupOffsetsRequestGroup::new().with_group_id(GROUP).with_topics(None)];
    let request = DescribeShareGroupOffsetsRequest::new().with_groups(List::of(&groups));
    let reply = call(cluster, cluster.coordinator_node(GROUP).unwrap(), &request, 1);
    let partitions = reply.groups().first().unwrap().topics().iter().flat_map(|it| it.partitions());
    partitions.map(|it| (it.start_offset(), it.lag())).collect()
}

/// The error of the request, or else that of the partition.
fn alter(cluster: &mut Cluster, partition: i32, start: i64) -> ErrorCode {
    let partitions = [AlterShareGroupOffsetsRequestPartition::new()
        .with_partition_index(partition)
        .with_start_offset(start)];
    let topics = [AlterShareGroupOffsetsRequestTopic::new()
        .with_topic_name("t")
        .with_partitions(List::of(&partitions))];
    let request =
        AlterShareGroupOffsetsRequest::new().with_group_id(GROUP).with_topics(List::of(&topics));
    let reply = call(cluster, cluster.coordinator_node(GROUP).unwrap(), &request, 0);
    let partition = reply.responses().first().and_then(|topic| topic.partitions().first());
    ErrorCode::new(partition.map_or(reply.error_code(), |it| it.error_code()))
}

#[test]
fn lag_leaves_out_finished_records_and_waits_for_the_first_write() {
    let cluster = &mut cluster_of(Config::new(), &[10]);
    assert_eq!(join(cluster, "a").error_code(), 0);
    let mut a = Session::new(cluster, 0, "a");
    a.take(cluster, 6);
    assert_eq!(describe(cluster), [(-1, -1)]);
    a.acknowledge(cluster, &[(0, 1, &[ACCEPT]), (3, 5, &[ACCEPT, REJECT, RELEASE])]);
    assert_eq!(describe(cluster), [(2, 6)]);
}

#[test]
fn offsets_change_only_while_the_group_has_no_members() {
    let cluster = &mut cluster_of(Config::new(), &[10]);
    assert_eq!(alter(cluster, 1, 4), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!((alter(cluster, 0, 4), describe(cluster)), (ErrorCode::NONE, vec![(4, 6)]));

    let node = cluster.coordinator_node(GROUP).unwrap();
    let topics = [DeleteShareGroupOffsetsRequestTopic::new().with_topic_name("t")];
    let delete =
        DeleteShareGroupOffsetsRequest::new().with_group_id(GROUP).with_topics(List::of(&topics));
    let delete_group = |cluster: &mut Cluster| {
        let request = DeleteGroupsRequest::new().with_groups_names(List::of(&[GROUP]));
        call(cluster, node, &request, 2).results().first().unwrap().error_code()
    };
    assert_eq!(join(cluster, "a").error_code(), 0);
    let refusals = [
        alter(cluster, 0, 0).code(),
        call(cluster, node, &delete, 0).error_code(),
        delete_group(cluster),
    ];
    assert_eq!(refusals, [ErrorCode::NON_EMPTY_GROUP.code(); 3]);

    assert_eq!(heartbeat(cluster, "a", -1, None).error_code(), 0);
    assert_eq!(call(cluster, node, &delete, 0).responses().first().unwrap().error_code(), 0);
    assert_eq!(describe(cluster), []);
    alter(cluster, 0, 4);
    assert_eq!((delete_group(cluster), describe(cluster), cluster.group(GROUP)), (0, vec![], None));
}

#[test]
fn a_groups_settings_keep_to_the_brokers_bounds() {
    let name = "share.record.lock.duration.ms";
    let refusal = cluster(Config::new()).set_group_setting(GROUP, name, "1000").unwrap_err();
    assert!(refusal.to_string().contains("`group.share.min.record.lock.duration.ms`"), "{refusal}");

    let config =
        Config::new().with_properties(&[("group.share.min.record.lock.duration.ms", "1000")]);
    let cluster = &mut cluster_of(config, &[1]);
    cluster.set_group_setting(GROUP, name, "1000").unwrap();
    Session::new(cluster, 0, "a").take(cluster, 1);
    assert_eq!(cluster.poll_timeout(), Some(Duration::from_secs(1)));
    for reset in ["none", "by_duration:", "by_duration:P", "by_duration:PT-1H", "by_duration:P1H"] {
        let refusal = cluster.set_group_setting(GROUP, "share.auto.offset.reset", reset);
        assert_eq!(refusal.unwrap_err().code(), ErrorCode::INVALID_CONFIG, "{reset}");
    }
}
