//! With no setting but the address and the group nothing is skipped, and `latest` skips only what
//! was there before.

use kafka_consumer::member::{CloseMode, Protocol};
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_consumer::{Config, Heap, Storage};
use kafka_sim::Cluster;
use kafka_wire::ApiKey;
use kafka_wire::records::Marker;

use crate::rig::*;

const PROTOCOLS: [Protocol; 2] = [Protocol::Classic, Protocol::Consumer];

fn latest<S: Storage>(protocol: Protocol) -> Rig<S> {
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Latest);
    let config = ALONE.with_offsets(offsets).with_metadata_max_age(secs(2));
    let mut rig = Rig::new(config.with_group(GROUP.with_protocol(protocol)), 1);
    rig.append(0, 5);
    rig
}

fn create(rig: &mut Rig<impl Storage>, topic: &str) {
    rig.cluster.create_topic(rig.now, topic, 1).unwrap();
    rig.cluster.append(rig.now, topic, 0, ["first"]).unwrap();
}

fn in_transaction(deltas: &[i64], marker: Option<Marker>) -> Vec<u8> {
    batch(deltas, |builder| {
        let mut builder = builder.with_producer(7, 0, -1).with_transactional(true);
        marker.inspect(|&marker| builder.push_marker(0, marker, 0).unwrap());
        builder
    })
}

on_both_storages! {
    fn a_group_that_retention_passed_by_one_record_reads_all_the_rest<S>() {
        for protocol in PROTOCOLS {
            let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(protocol), 1);
            rig.append(0, 20);
            rig.cluster.set_committed(rig.now, "g", "t", 0, 9).unwrap();
            rig.cluster.delete_records(rig.now, "t", 0, 10).unwrap();
            assert_eq!((rig.take(1), rig.committed(0)), (vec![(0, 10)], Some(10)));
            assert_eq!(rig.offsets(), Vec::from_iter(11..20));
            assert_eq!(rig.errors.len(), 1);
            assert!(rig.errors[0].1.contains("offsets 9 to 9 will never be read"));
        }
    }

    fn an_open_transaction_is_reported_and_its_aborted_records_are_left_out<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append_batch(&in_transaction(&[0, 1], None));
        rig.append(0, 1);
        rig.idle_until(10);
        rig.heard("t-0: reading waits for a transaction that is open at offset 0");
        rig.idle_until(70);
        assert_eq!((rig.client.statistics().lag, rig.errors.len()), (3, 0));
        rig.append_batch(&in_transaction(&[], Some(Marker::Abort)));
        assert_eq!(rig.offsets(), [2]);
    }

    fn no_topic_is_created_even_by_a_broker_that_cannot_be_told_not_to<S>() {
        for newest in [13, 1] {
            let versions = [(ApiKey::METADATA, newest)];
            let shape = kafka_sim::Config::new().with_auto_create_topics(true);
            let shape = shape.with_topics(&[("t", 1)]).with_max_versions(&versions);
            let mut rig = Rig::<S>::new(Config::new("node-0:9092").with_group(GROUP), 1);
            rig.cluster = Cluster::new(shape, 1).unwrap();
            rig.append(0, 1);
            rig.client.subscribe(rig.now, ["t", "typo"]).unwrap();
            assert_eq!(rig.offsets(), [0]);
            rig.heard("topic typo: it does not exist");
            assert_eq!(rig.cluster.topic_id("typo"), None);
            create(&mut rig, "typo");
            assert_eq!(rig.take(1), [(0, 0)]);
        }
    }

    fn with_no_topic_ids_a_topic_that_was_seen_to_be_gone_is_read_afresh<S>() {
        let versions = [(ApiKey::METADATA, 9), (ApiKey::FETCH, 11)];
        let shape = kafka_sim::Config::new().with_topics(&[("t", 1)]).with_max_versions(&versions);
        let mut rig = Rig::<S>::new(Config::new("node-0:9092"), 1);
        rig.cluster = Cluster::new(shape, 1).unwrap();
        rig.client.assign("t", 0).unwrap();
        rig.append(0, 2);
        assert_eq!(rig.offsets(), [0, 1]);
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.work(secs(3));
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.append(0, 4);
        assert_eq!(rig.offsets(), [0, 1, 2, 3]);
        rig.heard("t-0: the topic was deleted and made again");
    }

    fn under_latest_what_appears_is_read_from_its_start<S>() {
        for protocol in PROTOCOLS {
            let mut rig = latest::<S>(protocol);
            rig.client.subscribe(rig.now, ["t", "later"]).unwrap();
            assert_eq!((rig.take(1), rig.committed(0)), (vec![], Some(5)));
            rig.cluster.grow_topic(rig.now, "t", 2).unwrap();
            rig.append(1, 1);
            assert_eq!(rig.take(9), [(1, 0)]);
            create(&mut rig, "later");
            assert_eq!(rig.take(9), [(0, 0)]);
            rig.cluster.delete_topic(rig.now, "t").unwrap();
            create(&mut rig, "t");
            assert_eq!([rig.take(9), rig.take(9)].concat(), [(0, 0)], "{protocol:?}");
        }
    }

    fn a_stored_position_in_a_topic_that_was_made_again_reads_all_of_the_new<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append(0, 2);
        rig.offsets();
        let stored = rig.client.partitions().iter().next().unwrap().processed().unwrap();
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.append(0, 4);
        rig.client = kafka_sim::Client::new(&ALONE, 2).unwrap();
        rig.client.assign("t", 0).unwrap();
        rig.client.seek("t", 0, tracker::Target::Position(stored)).unwrap();
        assert_eq!(rig.offsets(), [0, 1, 2, 3]);
        rig.heard("t-0: the topic was deleted and made again");
    }
}

#[test]
fn under_latest_a_pattern_reads_only_its_new_topics_from_their_start() {
    for protocol in PROTOCOLS {
        let mut rig = latest::<Heap>(protocol);
        rig.client.subscribe_pattern(rig.now, "t.*").unwrap();
        rig.idle_until(20);
        create(&mut rig, "too");
        rig.append(0, 1);
        let mut offsets = [rig.offsets(), rig.offsets()].concat();
        offsets.sort_unstable();
        assert_eq!(offsets, [0, 5], "{protocol:?}");
    }
}

/// More than the consumer buffers, so that no fetch is there to notice a change of the topic.
fn append_backlog(rig: &mut Rig<Heap>) {
    for _ in 0..40 {
        rig.cluster.append(rig.now, "t", 0, vec!["x".repeat(1000); 100]).unwrap();
    }
}

#[test]
fn a_pattern_finds_a_new_topic_however_often_commits_ask_for_metadata() {
    let shape = kafka_sim::Config::new().with_topics(&[("t", 1)]);
    let config = Config::new("node-0:9092").with_group(GROUP).with_metadata_max_age(secs(15));
    let mut rig = Rig::<Heap>::new(config, 1);
    rig.cluster = Cluster::new(shape.with_max_versions(&[(ApiKey::OFFSET_COMMIT, 9)]), 1).unwrap();
    rig.client.subscribe_pattern(rig.now, "[tu]").unwrap();
    // No fetch confirms the topic's id, so each commit does.
    rig.client.pause(kafka_consumer::tracker::Scope::All).unwrap();
    rig.take(1);
    rig.cluster.create_topic(rig.now, "u", 1).unwrap();
    for round in 0..3 {
        rig.client.set_commit_metadata("t", 0, &round.to_string()).unwrap();
        rig.client.commit(rig.now);
        rig.take(1);
    }
    assert!(rig.client.partitions().iter().map(|it| it.topic()).eq(["t", "u"]));
}

#[test]
fn an_offset_of_a_deleted_topic_is_not_committed_by_name_to_the_new() {
    for (protocol, closes) in PROTOCOLS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let versions = [(ApiKey::OFFSET_COMMIT, 9), (ApiKey::OFFSET_FETCH, 9)];
        let shape = kafka_sim::Config::new().with_topics(&[("t", 1)]).with_max_versions(&versions);
        let config = Config::new("node-0:9092").with_group(GROUP.with_protocol(protocol));
        let mut rig = Rig::<Heap>::new(config, 1);
        rig.cluster = Cluster::new(shape, 1).unwrap();
        append_backlog(&mut rig);
        rig.client.subscribe(rig.now, ["t"]).unwrap();
        rig.take(100);
        rig.work(secs(1));
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.append(0, 300);
        rig.take(5);
        match closes {
            true => rig.client.close(rig.now, CloseMode::Default, secs(30)),
            false => _ = rig.client.commit(rig.now),
        }
        rig.work(secs(1));
        assert_eq!(rig.committed(0), None, "{protocol:?}");
    }
}

#[test]
fn a_topic_that_is_deleted_with_records_unread_is_an_error_once() {
    for protocol in PROTOCOLS {
        let config = ALONE.with_group(GROUP.with_protocol(protocol));
        let mut rig = Rig::<Heap>::new(config, 1);
        append_backlog(&mut rig);
        rig.client.subscribe(rig.now, ["t"]).unwrap();
        rig.take(100);
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        while !rig.client.partitions().is_empty() {
            rig.take(100);
            rig.work(secs(1));
        }
        create(&mut rig, "t");
        assert_eq!(rig.offsets(), [0]);
        assert_eq!(rig.errors.len(), 1, "{protocol:?} {:?}", rig.events);
        rig.heard("to 3999 will never be read");
    }
}
