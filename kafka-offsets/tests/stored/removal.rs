//! Deletion and retention.

use kafka_offsets::log::{Marker, Offset, Producer, Record};
use kafka_offsets::store::{Commit, Deletion, Retention, Stability, Topic};

use crate::host::{DAY, GROUP, Host, ORDERS, commit, errors};

const PRODUCER: Producer = Producer::new(1, 0);

fn host_with_two_topics() -> Host {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 10)]));
    host.commit(commit("refunds", &[(0, 20)]));
    host.log.clear();
    host
}

#[test]
fn a_deletion_spares_subscribed_topics() {
    let mut host = host_with_two_topics();
    let mut deletion = Deletion::new(GROUP);
    deletion.add(Topic::Name("orders"), [0]);
    deletion.add(Topic::Name("refunds"), [0, 1, 4]);
    host.store.handle_delete(0, deletion.clone(), Err(68), |_| false);
    assert_eq!(host.store.poll_reply().unwrap().1.error(), 68);

    host.store.handle_delete(0, deletion, Ok(()), |topic| topic == "orders");
    host.flush();
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [86, 0, 0, 3]);
    assert_eq!(host.log, ["refunds/0 deleted"]);
    assert_eq!((host.offset("orders", 0), host.offset("refunds", 0)), (Some(10), None));
}

#[test]
fn deleting_a_group_catches_commits_that_are_under_way() {
    let mut host = host_with_two_topics();
    host.commit(commit("orders", &[(1, 11)]).with_producer(PRODUCER));
    host.send(commit("orders", &[(2, 12)]));
    host.store.delete_group(GROUP);
    host.end_transaction(PRODUCER, Marker::Commit);
    assert_eq!(host.store.snapshot(0).unwrap().count(), 0);
    assert_eq!(host.store.groups(0).count(), 0);
}

#[test]
fn a_topic_takes_its_offsets_with_it() {
    let mut host = host_with_two_topics();
    host.store.set_topic("orders", ORDERS, 8);
    host.store.delete_topic("refunds");
    host.flush();
    assert_eq!(host.log, ["refunds/0 deleted"]);
    assert_eq!(host.commit(commit("refunds", &[(0, 1)])), [3]);

    host.store.set_topic("orders", [3; 16], 1);
    host.flush();
    assert_eq!(host.log, ["refunds/0 deleted", "orders/0 deleted"]);
}

#[test]
fn an_offset_of_an_earlier_topic_of_the_same_name_is_not_served() {
    let mut host = Host::loading();
    let old = Offset::new(500).with_topic_id([9; 16]);
    assert!(host.store.replay(0, None, &Record::new(GROUP, "orders", 0, Some(old))));
    host.store.finish_load(0);
    assert_eq!(host.offset("orders", 0), None);
    assert_eq!(host.store.fetch(GROUP, Stability::Any).unwrap().topics().count(), 0);
}

#[test]
fn offsets_age_from_their_commit_unless_subscribed() {
    let mut host = host_with_two_topics();
    let due = host.wall + 7 * DAY;
    assert!(!host.store.expire(due - 1, GROUP, Retention::SinceCommit, |_| false));
    assert!(!host.store.expire(i64::MAX, GROUP, Retention::Never, |_| false));
    assert!(!host.store.expire(due, GROUP, Retention::SinceCommit, |topic| topic == "orders"));
    host.flush();
    assert_eq!(host.log, ["refunds/0 deleted"]);
    assert!(host.store.expire(due, GROUP, Retention::SinceCommit, |_| false));
}

#[test]
fn offsets_of_an_empty_classic_group_age_from_when_it_emptied() {
    let mut host = host_with_two_topics();
    let emptied = Retention::SinceEmpty(30 * DAY);
    assert!(!host.store.expire(37 * DAY - 1, GROUP, emptied, |_| false));
    assert!(host.store.expire(37 * DAY, GROUP, emptied, |_| false));
    host.flush();
    assert_eq!(host.log, ["orders/0 deleted", "refunds/0 deleted"]);
}

#[test]
fn an_offset_with_a_commit_under_way_does_not_expire() {
    let mut host = host_with_two_topics();
    host.wall = 30 * DAY;
    host.commit(commit("orders", &[(0, 11)]).with_producer(PRODUCER));
    host.send(commit("refunds", &[(0, 21)]));
    assert!(!host.store.expire(host.wall, GROUP, Retention::SinceCommit, |_| false));
    host.flush();
    assert_eq!(host.log, ["orders/0=11", "refunds/0=21"]);
}

#[test]
fn a_commits_own_retention_replaces_the_stores() {
    let mut host = Host::new();
    let mut commit = Commit::new(GROUP).with_retention_ms(500);
    commit.add(Topic::Name("orders"), [(0, Offset::new(10).with_leader_epoch(3))]);
    host.commit(commit);
    let expected = Offset::new(10).with_commit_time(1000).with_expire_time(1500);
    assert_eq!(host.value("orders", 0), Some(expected));
    assert!(!host.store.expire(1499, GROUP, Retention::SinceCommit, |_| false));
    assert!(host.store.expire(1500, GROUP, Retention::SinceCommit, |_| false));
}

#[test]
fn a_topic_that_is_deleted_during_a_load_loses_its_offsets_and_its_successor_does_not() {
    use kafka_offsets::log::{Offset, Record};

    for during_load in [true, false] {
        let (mut host, successor) = (Host::loading(), [9; 16]);
        for (partition, id) in [(0, [0; 16]), (1, ORDERS), (2, successor)] {
            let offset = Offset::new(500).with_topic_id(id);
            assert!(host.store.replay(
                0,
                None,
                &Record::new(GROUP, "orders", partition, Some(offset))
            ));
        }
        if !during_load {
            host.store.finish_load(0);
        }
        host.store.set_topic("orders", successor, 4);
        host.store.finish_load(0);
        host.flush();
        assert_eq!(host.log, ["orders/0 deleted", "orders/1 deleted"]);
        assert_eq!(
            [0, 1, 2].map(|partition| host.offset("orders", partition)),
            [None, None, Some(500)]
        );
    }
}
