//! Trouble is an event at first, and needs attention once it has lasted `request.timeout.ms`.

use kafka_consumer::tracker::{self, ResetPolicy, Target};
use kafka_consumer::{Config, Heap};

use crate::rig::*;

on_both_storages! {
    fn every_missing_topic_is_named_however_long_the_application_is_away<S>() {
        let mut rig = Rig::<S>::new(ALONE.with_group(GROUP), 1);
        let topics = ["a", "b", "c", "d", "e", "f"];
        rig.client.subscribe(rig.now, topics).unwrap();
        rig.work(secs(10));
        rig.idle_until(20);
        topics.iter().for_each(|topic| _ = rig.heard(&format!("topic {topic}: it does not exist")));
        rig.cluster.create_topic(rig.now, "c", 1).unwrap();
        rig.idle_until(50);
        let named = rig.errors.iter().map(|(at, words)| ((30..32).contains(at), &words[6..7]));
        assert!(named.eq(["a", "b", "d", "e", "f"].map(|topic| (true, topic))), "{:?}", rig.errors);
    }

    fn trouble_that_ended_while_the_application_was_busy_needs_no_attention<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.client.assign("later", 0).unwrap();
        rig.work(secs(40));
        (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
        rig.work(secs(40));
        (0..3).for_each(|node| rig.cluster.start_node(rig.now, node).unwrap());
        rig.cluster.create_topic(rig.now, "later", 1).unwrap();
        rig.work(secs(5));
        rig.idle_until(90);
        assert!(rig.events.concat().contains("no other broker answers"), "{:?}", rig.events);
        assert_eq!(rig.errors, []);
    }

    fn a_stall_needs_attention_unless_the_application_seeks<S>() {
        let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::None);
        let mut rig = Rig::<S>::assigned(ALONE.with_offsets(offsets), 2);
        rig.idle_until(10);
        rig.heard("t-1: no offset is committed");
        rig.client.seek("t", 1, Target::End).unwrap();
        rig.idle_until(130);
        let words = "t-0: no offset is committed and auto.offset.reset is none; seek to go on";
        assert_eq!(rig.errors, [31, 61, 121].map(|at| (at, words.into())));
    }

    fn two_failures_with_a_freeze_between_them_have_not_lasted<S>() {
        let mut rig = Rig::<S>::assigned(Config::new("nowhere:1"), 1);
        rig.idle_until(1);
        rig.now += secs(3600);
        rig.work(secs(2));
        while let Some(event) = rig.client.poll_event(rig.now) {
            assert!(!matches!(event, kafka_consumer::Event::Problem(it) if it.needs_attention()));
        }
        rig.idle_until(3620);
        assert_eq!(rig.errors.len(), 1);
    }
}

#[test]
fn commits_that_keep_being_refused_need_attention() {
    let mut rig = Rig::<Heap>::subscribed(GROUP, 1);
    rig.idle_until(10);
    rig.client.set_commit_metadata("t", 0, &"x".repeat(5000)).unwrap();
    rig.idle_until(40);
    assert_eq!(rig.errors, []);
    rig.idle_until(50);
    assert_eq!(rig.errors.len(), 1);
    rig.heard("t-0: commits keep being refused with OFFSET_METADATA_TOO_LARGE");
}

#[test]
fn a_partition_that_stays_without_a_leader_needs_attention() {
    let shape = kafka_sim::Config::new().with_nodes(2).with_replication_factor(1);
    let mut rig = Rig::<Heap>::new(Config::new("node-0:9092"), 1);
    rig.cluster = kafka_sim::Cluster::new(shape.with_topics(&[("t", 2)]), 1).unwrap();
    let partition = i32::from(rig.cluster.log("t", 1).unwrap().leader() == Some(1));
    rig.cluster.stop_node(rig.now, 1).unwrap();
    rig.client.assign("t", partition).unwrap();
    rig.idle_until(40);
    assert!(
        matches!(&rig.errors[..], [(30 | 31, words)] if words.contains("LEADER_NOT_AVAILABLE"))
    );
}
