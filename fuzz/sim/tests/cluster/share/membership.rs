//! Who is in a share group, and with which partitions.

use std::collections::BTreeSet;

use kafka_wire::messages::{ApiVersionsRequest, ListGroupsRequest, ShareGroupDescribeRequest};

use super::*;

const AT_ONCE: Config<'_> =
    Config::new().with_properties(&[("group.share.assignment.interval.ms", "0")]);

fn assignment(reply: &ShareGroupHeartbeatResponse<'_>) -> Option<BTreeSet<([u8; 16], i32)>> {
    assert_eq!(reply.error_code(), 0);
    let topics = reply.assignment()?.topic_partitions().iter();
    Some(topics.flat_map(|it| it.partitions().iter().map(move |at| (it.topic_id(), at))).collect())
}

/// What each of the members is told once all of them have joined.
fn assignments(cluster: &mut Cluster, members: usize) -> Vec<BTreeSet<([u8; 16], i32)>> {
    let mut round = || Vec::from_iter((0..members).map(|it| join(cluster, &format!("m{it}"))));
    round();
    round().iter().map(|reply| assignment(reply).unwrap()).collect()
}

#[test]
fn partitions_are_shared_evenly_and_pairs_are_kept() {
    for partitions in 1..=7 {
        let cluster = &mut Cluster::new(AT_ONCE, 1).unwrap();
        let id = cluster.create_topic(START, "t", partitions as i32).unwrap();
        let mut before: Vec<BTreeSet<_>> = Vec::new();
        for members in 1..=16_usize {
            let now = assignments(cluster, members);
            for index in 0..partitions as i32 {
                let sharers = now.iter().filter(|it| it.contains(&(id, index))).count();
                assert_eq!(sharers, members.div_ceil(partitions), "{now:?}");
            }
            let least = members.div_ceil(partitions) * partitions / members;
            assert!(now.iter().all(|it| (least..=least + 1).contains(&it.len())), "{now:?}");
            let kept = before.iter().zip(&now).map(|(old, new)| old.intersection(new).count());
            assert!({ kept }.all(|kept| kept >= least), "{before:?} {now:?}");
            before = now;
        }
    }
}

#[test]
fn with_unequal_subscriptions_each_topic_is_shared_by_its_readers() {
    let cluster = &mut cluster(AT_ONCE);
    let (t, u) = (cluster.topic_id("t").unwrap(), cluster.create_topic(START, "u", 2).unwrap());
    assert_eq!(assignment(&join(cluster, "a")), Some([(t, 0)].into()));
    let both = heartbeat(cluster, "b", 0, Some(&["t", "u", "missing"]));
    assert_eq!(assignment(&both), Some([(t, 0), (u, 0), (u, 1)].into()));
    assert_eq!(assignment(&heartbeat(cluster, "b", both.member_epoch(), None)), None);
    cluster.delete_topic(START, "u").unwrap();
    let reply = heartbeat(cluster, "b", both.member_epoch(), None);
    assert_eq!(assignment(&reply), Some([(t, 0)].into()));
}

#[test]
fn heartbeats_are_checked() {
    let cluster = &mut cluster(Config::new().with_properties(&[("group.share.max.size", "2")]));
    assert_eq!(heartbeat(cluster, "a", 7, None).error_code(), ErrorCode::GROUP_ID_NOT_FOUND.code());
    let first = join(cluster, "a").member_epoch();
    assert_eq!(join(cluster, "b").error_code(), 0);
    cluster.handle_timeout(Duration::from_secs(1));
    assert_eq!(heartbeat(cluster, "a", first, None).member_epoch(), first + 1);
    for (id, epoch, topics, code) in [
        ("a", first, None, ErrorCode::NONE),
        ("a", 0, Some(&["t"][..]), ErrorCode::NONE),
        ("a", first + 2, None, ErrorCode::FENCED_MEMBER_EPOCH),
        ("c", first, None, ErrorCode::UNKNOWN_MEMBER_ID),
        ("c", 0, Some(&["t"]), ErrorCode::GROUP_MAX_SIZE_REACHED),
        ("a", 0, Some(&[]), ErrorCode::INVALID_REQUEST),
        ("a", -2, None, ErrorCode::INVALID_REQUEST),
        (&"a".repeat(37), 0, Some(&["t"]), ErrorCode::INVALID_REQUEST),
        ("b", -1, None, ErrorCode::NONE),
        ("b", -1, None, ErrorCode::UNKNOWN_MEMBER_ID),
    ] {
        assert_eq!(heartbeat(cluster, id, epoch, topics).error_code(), code.code(), "{id} {epoch}");
    }
}

#[test]
fn a_group_has_its_own_timings_and_outlives_its_members() {
    let cluster = &mut cluster(Config::new());
    cluster.set_group_setting(GROUP, "share.heartbeat.interval.ms", "7000").unwrap();
    cluster.set_group_setting(GROUP, "share.session.timeout.ms", "50000").unwrap();
    assert_eq!(join(cluster, "a").heartbeat_interval_ms(), 7000);
    assert_eq!(cluster.poll_timeout(), Some(Duration::from_secs(50)));
    cluster.handle_timeout(Duration::from_hours(1000));
    let node = cluster.coordinator_node(GROUP).unwrap();
    let listed = call(cluster, node, &ListGroupsRequest::new(), 5).groups().first().unwrap();
    assert_eq!(
        (listed.group_type(), listed.protocol_type(), listed.group_state()),
        ("share", "share", "Empty")
    );
}

#[test]
fn members_carry_on_at_a_moved_coordinator() {
    let cluster = &mut cluster(Config::new());
    let epoch = join(cluster, "a").member_epoch();
    let describe = |cluster: &mut Cluster| {
        let request = ShareGroupDescribeRequest::new().with_group_ids(List::of(&[GROUP]));
        call(cluster, cluster.coordinator_node(GROUP).unwrap(), &request, 1)
            .groups()
            .first()
            .unwrap()
    };
    let before = describe(cluster);
    let topic = before.members().first().unwrap().assignment().topic_partitions().first().unwrap();
    assert_eq!(
        (before.group_state(), before.assignor_name(), topic.topic_name()),
        ("Stable", "simple", "t")
    );

    cluster.stop_node(START, cluster.coordinator_node(GROUP).unwrap()).unwrap();
    let reply = heartbeat(cluster, "a", epoch, None);
    assert_eq!((reply.member_epoch(), assignment(&reply)), (epoch, None));
    assert_eq!(describe(cluster), before);
}

#[test]
fn a_failed_write_leaves_no_group() {
    let cluster = &mut cluster(Config::new());
    cluster.set_writes(START, GROUP, kafka_sim::Writes::Failing(15));
    assert_eq!((join(cluster, "a").error_code(), cluster.group(GROUP)), (15, None));
}

#[test]
fn an_id_belongs_to_one_kind_of_group() {
    let not_found = ErrorCode::GROUP_ID_NOT_FOUND;
    let taken = &mut cluster(Config::new());
    taken.set_committed(START, GROUP, "t", 0, 0).unwrap();
    assert_eq!(join(taken, "a").error_code(), not_found.code());
    assert_eq!(taken.set_share_start(START, GROUP, "t", 0, 0).unwrap_err().code(), not_found);

    let shared = &mut cluster(Config::new());
    shared.set_share_start(START, GROUP, "t", 0, 0).unwrap();
    assert_eq!(crate::groups::join(shared, "t").error_code(), not_found.code());
    assert_eq!(shared.set_committed(START, GROUP, "t", 0, 0).unwrap_err().code(), not_found);
}

#[test]
fn with_the_feature_off_the_apis_are_offered_and_refuse() {
    for version in [0, 1] {
        let cluster = &mut cluster(Config::new().with_share_version(version));
        let request = ApiVersionsRequest::new().with_client_software_name("a");
        let reply = call(cluster, 0, &request.with_client_software_version("1"), 4);
        let level = reply.finalized_features().iter().find(|it| it.name() == "share.version");
        assert_eq!(level.map_or(0, |it| it.max_version_level()), version);
        assert_eq!(
            reply.api_keys().iter().filter(|it| (76..=79).contains(&it.api_key())).count(),
            4
        );

        let mut a = Session::new(cluster, 0, "a");
        let fetched = a.fetch(cluster, at_most(1), &[]).error_code();
        let errors = [join(cluster, "a").error_code(), fetched, a.acknowledge(cluster, &[]).code()];
        assert_eq!(errors, [if version == 0 { 35 } else { 0 }; 3]);
    }
}
