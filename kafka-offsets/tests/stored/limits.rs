//! The limits in bytes, and the cost of a request among many offsets.

use allocation_counter::measure;
use kafka_offsets::log::{Marker, Offset, Producer};
use kafka_offsets::store::{Commit, Config, ConfigError, Deletion, Store, Topic};

use crate::host::*;

const NOT_AVAILABLE: i16 = 15;
const TOO_LARGE: i16 = 28;
const POLICY_VIOLATION: i16 = 44;

fn limited(config: Config) -> Host {
    let mut host = Host::loading_with(config);
    host.store.set_topic("orders", ORDERS, 1_000_000);
    host.store.finish_load(0);
    host
}

fn rows(group: &str, partitions: std::ops::Range<i32>, metadata: &str) -> Commit {
    let mut commit = Commit::new(group);
    let offsets = partitions.map(|index| (index, Offset::new(7).with_metadata(metadata)));
    commit.add(Topic::Name("orders"), offsets);
    commit
}

fn delete(host: &mut Host, partition: i32) -> Vec<i16> {
    let mut deletion = Deletion::new(GROUP);
    deletion.add(Topic::Name("orders"), [partition]);
    host.store.handle_delete(0, deletion, Ok(()), |_| false);
    host.flush();
    errors(&host.store.poll_reply().unwrap().1)
}

#[test]
fn each_limit_has_its_error_and_a_refusal_changes_nothing() {
    for (config, error) in [
        (Config::new().with_max_request_bytes(10_000), TOO_LARGE),
        (Config::new().with_max_group_bytes(10_000), POLICY_VIOLATION),
        (Config::new().with_max_bytes(10_000), POLICY_VIOLATION),
    ] {
        let mut host = limited(config);
        host.commit(commit("orders", &[(0, 1)]));
        let held = host.store.held_bytes();
        assert_eq!(host.commit(rows(GROUP, 0..3, &"x".repeat(4000))), [error; 3]);
        assert_eq!(host.commit(rows(GROUP, 0..100, "")), [error; 100]);
        assert_eq!((host.log.len(), host.offset("orders", 0)), (1, Some(1)));
        assert_eq!(host.store.held_bytes(), held);
    }
    let error = Store::new(Config::new().with_max_bytes(0)).unwrap_err();
    assert!(matches!(error, ConfigError::Invalid { setting: "max_bytes", .. }));
}

#[test]
fn a_long_group_id_counts_for_each_record_that_would_repeat_it() {
    let errors = limited(Config::new()).commit(rows(&"g".repeat(32_000), 0..5000, ""));
    assert_eq!(errors, [TOO_LARGE; 5000]);
}

#[test]
fn one_full_group_leaves_room_for_another() {
    let mut host = limited(Config::new().with_max_group_bytes(10_000));
    assert_eq!(host.commit(rows("a", 0..50, "")), [0; 50]);
    assert_eq!(host.commit(rows("a", 50..100, "")), [POLICY_VIOLATION; 50]);
    assert_eq!(host.commit(rows("b", 50..100, "")), [0; 50]);
}

#[test]
fn a_log_loads_whatever_the_limits_and_what_does_not_grow_goes_on() {
    let (mut source, producer) = (Host::new(), Producer::new(1, 0));
    source.commit(rows(GROUP, 0..3, "abc"));
    source.commit(commit("refunds", &[(0, 9)]).with_producer(producer));
    let mut host = Host::loading_with(Config::new().with_max_group_bytes(1).with_max_bytes(1));
    for (producer, record) in source.store.snapshot(0).unwrap() {
        assert!(host.store.replay(0, producer, &record));
    }
    host.store.finish_load(0);
    assert_eq!(host.store.held_bytes(), source.store.held_bytes());

    assert_eq!(host.commit(rows(GROUP, 0..3, "xyz")), [0; 3]);
    assert_eq!(host.commit(rows(GROUP, 0..1, "longer")), [POLICY_VIOLATION]);
    assert_eq!(host.commit(rows(GROUP, 2..4, "")), [POLICY_VIOLATION; 2]);
    host.end_transaction(producer, Marker::Commit);
    assert_eq!(host.offset("refunds", 0), Some(9));
    assert_eq!((delete(&mut host, 0), host.offset("orders", 0)), (vec![0], None));
    host.store.delete_group(GROUP);
    host.flush();
    assert_eq!(host.store.held_bytes(), 0);
}

#[test]
fn commits_count_before_they_are_durable() {
    for (config, error) in [
        (Config::new().with_max_bytes(100_000), POLICY_VIOLATION),
        (Config::new().with_max_pending_bytes(100_000), NOT_AVAILABLE),
    ] {
        let mut host = limited(config);
        let metadata = "x".repeat(1000);
        let memory = measure(|| {
            for index in 0..1000 {
                host.send(rows(GROUP, index..index + 1, &metadata));
                let refusal = host.store.poll_reply().map(|(_, reply)| reply.error());
                assert!(refusal == Some(error) || refusal.is_none() && index < 100);
            }
        });
        assert!(memory.bytes_max < 100_000, "{memory:?}");
        host.store.handle_write_failed(0, NOT_AVAILABLE);
        assert_eq!((host.store.held_bytes(), host.store.pending_bytes()), (0, 0));
    }
}

/// The memory that these commits leave in the store, and what that counts for.
fn held(config: Config, commits: impl Iterator<Item = Commit>) -> (usize, usize) {
    let mut host = limited(config);
    let memory = measure(|| {
        for commit in commits {
            host.commit(commit);
            host.log = Vec::new();
        }
    });
    (memory.bytes_current as usize, host.store.held_bytes())
}

#[test]
fn commits_of_a_megabyte_hold_little_more_than_they_bring_and_stop_at_the_limit() {
    let metadata = "x".repeat(4000);
    let commits = |count| (0..count).map(|group: i32| rows(&group.to_string(), 0..250, &metadata));
    let (memory, _) = held(Config::new(), commits(50));
    assert!((50_000_000..52_000_000).contains(&memory), "{memory}");
    let (memory, counted) = held(Config::new().with_max_bytes(16 << 20), commits(500));
    assert!(memory <= counted && counted <= 16 << 20, "{memory}, {counted}");
}

#[test]
fn the_count_covers_the_memory() {
    let shapes: [fn(i32) -> Commit; 4] = [
        |index| rows(GROUP, index * 10..index * 10 + 10, ""),
        |index| rows(&index.to_string(), 0..1, ""),
        |index| rows(GROUP, index..index + 1, "").with_producer(Producer::new(index.into(), 0)),
        |index| rows(&index.to_string(), 0..1, "").with_producer(Producer::new(index.into(), 0)),
    ];
    for shape in shapes {
        let (memory, counted) = held(Config::new(), (0..1000).map(shape));
        assert!(memory <= counted && counted < 4 * memory, "{memory}, {counted}");
    }
}

#[test]
fn deleting_an_offset_or_a_topic_and_fetching_cost_the_same_among_many_offsets() {
    let costs = [100, 10_000].map(|size| {
        let mut host = limited(Config::new());
        host.commit(rows(GROUP, 0..size, ""));
        host.commit(rows(GROUP, 0..size, "").with_producer(Producer::new(1, 0)));
        host.commit(commit("refunds", &[(0, 1)]));
        host.log = Vec::new();
        let memory = measure(|| {
            assert_eq!(delete(&mut host, 5), [0]);
            assert_eq!((host.stable("orders", 5), host.stable("orders", 6)), (Ok(None), Err(88)));
            host.store.delete_topic("refunds");
            host.flush();
        });
        assert_eq!(host.log, ["orders/5 deleted", "refunds/0 deleted"]);
        memory.bytes_total
    });
    assert_eq!(costs[0], costs[1]);
}

#[test]
fn a_stable_fetch_costs_the_same_however_many_commits_wait() {
    let costs = [10, 1000].map(|count| {
        let mut host = limited(Config::new());
        host.send(rows(GROUP, 5000..6000, ""));
        (0..count).for_each(|index| host.send(rows(GROUP, index..index + 2, "")));
        let end = host.append();
        let memory = measure(|| {
            let found = [0, count, count + 1, 5000].map(|index| host.stable("orders", index));
            assert_eq!(found, [Err(88), Err(88), Ok(None), Err(88)]);
        });
        // Of the two commits to the last partition but one, only the first becomes durable.
        host.store.handle_durable(0, end - 1);
        let found = [count - 2, count - 1, 5000].map(|index| host.stable("orders", index));
        assert_eq!(found, [Ok(Some(7)), Err(88), Ok(Some(7))]);
        memory.bytes_total
    });
    assert_eq!(costs[0], costs[1]);
}
