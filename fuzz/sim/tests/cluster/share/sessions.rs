//! Share sessions: their epochs, their partitions, and what their end releases.

use kafka_wire::messages::share_fetch_request::ForgottenTopic;

use super::*;

fn error(reply: ShareFetchResponse<'_>) -> ErrorCode {
    ErrorCode::new(reply.error_code())
}

#[test]
fn both_apis_count_on_one_epoch() {
    let cluster = &mut cluster_of(Config::new(), &[4]);
    let mut a = Session::new(cluster, 0, "a");
    assert_eq!(a.acknowledge(cluster, &[]), ErrorCode::INVALID_SHARE_SESSION_EPOCH);
    assert_eq!(error(a.fetch(cluster, at_most(1), &[])), ErrorCode::SHARE_SESSION_NOT_FOUND);
    a.epoch = 0;
    assert_eq!(
        error(a.fetch(cluster, at_most(1), &[(0, 0, &[ACCEPT])])),
        ErrorCode::INVALID_REQUEST
    );

    a.epoch = 0;
    assert_eq!(a.take(cluster, 1), [(0, 0, 1)]);
    assert_eq!(a.acknowledge(cluster, &[(0, 0, &[ACCEPT])]), ErrorCode::NONE);
    a.epoch = 1;
    assert_eq!(error(a.fetch(cluster, at_most(1), &[])), ErrorCode::INVALID_SHARE_SESSION_EPOCH);
    assert_eq!(a.take(cluster, 1), [(1, 1, 1)]);
    cluster.forget_share_sessions();
    assert_eq!(a.acknowledge(cluster, &[]), ErrorCode::SHARE_SESSION_NOT_FOUND);
}

#[test]
fn a_lost_connection_releases_at_once_and_a_stopped_node_does_not() {
    let cluster = &mut cluster_of(Config::new(), &[4]);
    let [mut a, mut b] = ["a", "b"].map(|id| Session::new(cluster, 0, id));
    a.take(cluster, 4);
    b.start_fetch(cluster, waiting(9), &[]);
    cluster.disconnect(a.connection);
    assert_eq!(acquired(&b.reply(cluster).unwrap()), [(0, 3, 2)]);
    assert_eq!(cluster.share_session(0, GROUP, "a"), None);

    cluster.stop_node(START, 0).unwrap();
    let leader = cluster.log("t", 0).unwrap().leader().unwrap();
    assert_eq!(Session::new(cluster, leader, "b").take(cluster, 9), [(0, 3, 2)]);
}

#[test]
fn a_partition_that_has_left_the_session_is_not_released() {
    for reopens in [false, true] {
        let cluster = &mut cluster_of(Config::new(), &[4]);
        let mut a = Session::new(cluster, 0, "a");
        a.take(cluster, 2);
        assert_eq!(cluster.share_session(0, GROUP, "a"), Some(vec![("t", 0)]));
        if reopens {
            let request = at_most(9).with_group_id(Some(GROUP)).with_member_id(Some("a"));
            cluster.handle_bytes(START, a.connection, &frame(&request, 2));
        } else {
            let forgotten =
                [ForgottenTopic::new().with_topic_id(a.topic).with_partitions(List::of(&[0]))];
            a.start_fetch(
                cluster,
                at_most(9).with_forgotten_topics_data(List::of(&forgotten)),
                &[],
            );
        }
        assert_eq!(acquired(&a.reply(cluster).unwrap()), []);
        assert_eq!(cluster.share_session(0, GROUP, "a"), Some(vec![]));
        a.close(cluster, &[(0, 0, &[ACCEPT])]);
        assert_eq!(state(cluster), (1, "a".into()));
    }
}

#[test]
fn a_session_too_many_is_refused_after_the_wait() {
    let config = Config::new().with_properties(&[("group.share.max.share.sessions", "1")]);
    let cluster = &mut cluster_of(config, &[4]);
    let [mut a, mut b] = ["a", "b"].map(|id| Session::new(cluster, 0, id));
    a.take(cluster, 0);
    b.start_fetch(cluster, waiting(1), &[]);
    assert_eq!(b.reply(cluster), None);
    cluster.handle_timeout(Duration::from_mins(1));
    assert_eq!(error(b.reply(cluster).unwrap()), ErrorCode::SHARE_SESSION_LIMIT_REACHED);
}

#[test]
fn share_partitions_have_a_limit_in_bytes() {
    let config = Config::new().with_properties(&[("sim.max.share.bytes", "1000")]);
    let cluster = &mut cluster_of(config, &[100, 1]);
    let mut a = Session::new(cluster, 0, "a");
    a.take(cluster, 100);
    let reply = a.fetch(cluster, at_most(1), &[]);
    let partition = reply.responses().first().unwrap().partitions().first().unwrap();
    assert_eq!(partition.error_code(), ErrorCode::POLICY_VIOLATION.code());
    assert_eq!(acquired(&a.fetch(cluster, at_most(1), &[(0, 99, &[ACCEPT])])), [(100, 100, 1)]);
}

#[test]
fn a_deleted_topic_ends_the_wait_and_takes_its_state_with_it() {
    let cluster = &mut cluster_of(Config::new(), &[1]);
    let mut a = Session::new(cluster, 0, "a");
    a.take(cluster, 1);
    a.start_fetch(cluster, waiting(1), &[]);
    cluster.delete_topic(START, "t").unwrap();
    let partition = a.reply(cluster).unwrap().responses().first().unwrap().partitions().first();
    assert_eq!(partition.unwrap().error_code(), ErrorCode::UNKNOWN_TOPIC_ID.code());
    assert_eq!(cluster.poll_timeout(), None, "the lock is gone");
}
