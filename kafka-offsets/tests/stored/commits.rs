//! Commits, from the request to the durable log.

use std::time::Duration;

use kafka_offsets::log::{Offset, Record};
use kafka_offsets::store::{Commit, Config, Stability, Store, Topic};

use crate::host::{GROUP, Host, ORDERS, commit, errors};

#[test]
fn a_commit_is_neither_answered_nor_visible_until_it_is_durable() {
    let mut host = Host::new();
    host.store.handle_commit(5, 1, commit("orders", &[(0, 10)]), Ok(()));
    let first = host.append();
    host.store.handle_commit(6, 2, commit("orders", &[(0, 20)]), Ok(()));
    let second = host.append();
    assert!(host.store.poll_reply().is_none());
    assert_eq!(host.offset("orders", 0), None);

    host.store.handle_durable(0, first);
    assert_eq!(host.store.poll_reply().unwrap().0, 1);
    assert!(host.store.poll_reply().is_none());
    assert_eq!(host.offset("orders", 0), Some(10));
    assert_eq!(host.stable("orders", 0), Err(88));
    assert_eq!(host.stable("orders", 1), Ok(None));

    host.store.handle_durable(0, second);
    assert_eq!(host.store.poll_reply().unwrap().0, 2);
    let expected = Offset::new(20).with_commit_time(6).with_topic_id(ORDERS);
    assert_eq!(host.value("orders", 0), Some(expected));
}

#[test]
fn a_failed_write_takes_all_that_is_not_durable_with_it() {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 10)]));
    host.send(commit("orders", &[(0, 20), (9, 20)]));
    let late = host.store.poll_write().unwrap().id();
    host.send(commit("orders", &[(1, 30)]));
    host.store.handle_write_failed(0, 15);
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [15, 3]);
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [15]);
    assert!(host.store.poll_write().is_none());

    host.send(commit("orders", &[(0, 40)]));
    host.store.handle_appended(late, 2);
    host.store.handle_durable(0, 2);
    assert_eq!(host.offset("orders", 0), Some(10), "a late report confirms no newer write");
    host.flush();
    assert_eq!((host.offset("orders", 0), host.offset("orders", 1)), (Some(40), None));
}

#[test]
fn a_failure_without_a_code_does_not_read_as_success() {
    let mut host = Host::new();
    host.send(commit("orders", &[(0, 1)]));
    host.store.handle_write_failed(0, 0);
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [-1]);
    host.store.handle_commit(0, 0, commit("orders", &[(0, 1)]), Err(0));
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [-1]);
}

#[test]
fn the_groups_verdict_refuses_every_partition_that_exists() {
    let mut host = Host::new();
    host.store.handle_commit(0, 0, commit("orders", &[(0, 1), (4, 1), (-1, 1)]), Err(22));
    assert!(host.store.poll_write().is_none());
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [22, 3, 3]);
}

#[test]
fn topics_are_found_by_name_or_id() {
    let mut host = Host::new();
    let mut commit = commit("missing", &[(0, 1)]);
    commit.add(Topic::Id(ORDERS), [(3, Offset::new(2))]);
    commit.add(Topic::Id([9; 16]), [(0, Offset::new(3))]);
    host.store.resolve(&mut commit);
    assert_eq!(commit.partitions().collect::<Vec<_>>(), [("orders", ORDERS, 3)]);
    assert_eq!(host.commit(commit), [3, 0, 100]);
    assert_eq!(host.log, ["orders/3=2"]);

    let offsets = host.store.fetch(GROUP, Stability::Any).unwrap();
    assert_eq!(offsets.get(Topic::Id(ORDERS), 3).unwrap().unwrap().offset(), 2);
    assert_eq!(offsets.get(Topic::Id([9; 16]), 0), Err(100));
    assert_eq!(offsets.get(Topic::Name("missing"), 0), Ok(None));
    assert_eq!(offsets.topics().collect::<Vec<_>>(), [("orders", ORDERS)]);
}

#[test]
fn metadata_is_limited_in_utf16_units_for_each_partition() {
    let texts = ["é".repeat(4096), "a".repeat(4097), "😀".repeat(2048), "😀".repeat(2049)];
    let mut commit = Commit::new(GROUP);
    commit.add(
        Topic::Name("orders"),
        (0..).zip(texts.iter().map(|t| Offset::new(1).with_metadata(t))),
    );
    let mut host = Host::new();
    assert_eq!(host.commit(commit), [0, 12, 0, 12]);
    assert_eq!(host.value("orders", 2).unwrap().metadata(), texts[2]);
}

#[test]
fn a_group_id_that_no_record_can_hold_is_refused() {
    let mut commit = Commit::new(&"g".repeat(32_768));
    commit.add(Topic::Name("orders"), [(0, Offset::new(1))]);
    assert_eq!(Host::new().commit(commit), [24]);
}

#[test]
fn a_partition_answers_only_between_loading_and_unloading() {
    let mut host = Host::loading();
    assert!(host.store.replay(0, None, &Record::new(GROUP, "orders", 0, Some(Offset::new(7)))));
    assert_eq!(host.commit(commit("orders", &[(0, 1)])), [14]);
    assert_eq!(host.stable("orders", 0), Err(14));

    host.store.finish_load(0);
    assert_eq!(host.store.groups(0).collect::<Vec<_>>(), [GROUP]);
    assert_eq!(host.stable("orders", 0), Ok(Some(7)));

    host.send(commit("orders", &[(0, 8)]));
    host.store.unload(0);
    assert_eq!(errors(&host.store.poll_reply().unwrap().1), [16]);
    assert_eq!(host.commit(commit("orders", &[(0, 9)])), [16]);
    assert_eq!(host.stable("orders", 0), Err(16));
}

#[test]
fn log_partitions_fail_apart() {
    let mut store = Store::new(Config::new()).unwrap();
    store.set_topic("orders", ORDERS, 1);
    for (token, group) in [(22, "consumer"), (12, "test-group")] {
        store.load(token);
        store.finish_load(token);
        let mut commit = Commit::new(group);
        commit.add(Topic::Name("orders"), [(0, Offset::new(1))]);
        store.handle_commit(0, token as u64, commit, Ok(()));
    }
    store.handle_write_failed(12, 15);
    let write = store.poll_write().unwrap();
    assert_eq!(write.partition(), 22);
    let id = write.id();
    store.handle_appended(id, 1);
    store.handle_durable(22, 1);
    let replies = std::iter::from_fn(|| store.poll_reply()).map(|(token, r)| (token, r.error()));
    assert_eq!(replies.collect::<Vec<_>>(), [(12, 15), (22, 0)]);
}

#[test]
fn settings_are_checked() {
    let error = |config| match Store::new(config) {
        Err(kafka_offsets::store::ConfigError::Invalid { setting, .. }) => setting,
        other => panic!("{other:?}"),
    };
    assert_eq!(error(Config::new().with_partitions(0)), "partitions");
    assert_eq!(error(Config::new().with_partitions(-1)), "partitions");
    assert_eq!(error(Config::new().with_retention(Duration::ZERO)), "retention");
}

#[test]
fn a_log_with_another_partition_count_is_refused() {
    let mut store = Store::new(Config::new()).unwrap();
    let (home, record) =
        (store.partition_of(GROUP), Record::new(GROUP, "orders", 0, Some(Offset::new(7))));
    assert!(!store.replay(home, None, &record), "it is not loading");
    store.load(home + 1);
    assert!(!store.replay(home + 1, None, &record));
    assert_eq!(store.groups(home + 1).count(), 0);
}

#[test]
fn a_partition_that_is_not_wholly_loaded_has_no_snapshot_to_replace_its_log_with() {
    let mut host = Host::loading();
    assert!(host.store.snapshot(0).is_none());
    host.store.finish_load(0);
    assert_eq!(host.store.snapshot(0).map(Iterator::count), Some(0));
    host.store.unload(0);
    assert!(host.store.snapshot(0).is_none());
}
