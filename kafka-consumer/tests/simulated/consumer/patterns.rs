//! Pattern subscriptions, under both protocols.

use std::time::Duration;

use kafka_consumer::member::{Phase, Protocol};
use kafka_consumer::{Config, Heap};
use kafka_sim::{BadAnswer, Cluster};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::*;

/// With one record in each of `orders.eu` and `orders.us`, on brokers that create missing topics.
fn subscribed(config: Config<'_>, protocol: Protocol, pattern: &str) -> Rig<Heap> {
    let config = config.with_group(GROUP.with_protocol(protocol)).with_metadata_max_age(secs(5));
    let mut rig = Rig::<Heap>::new(config, 1);
    let topics = [("orders.eu", 1), ("orders.us", 1), ("orders-us", 1)];
    let shape = kafka_sim::Config::new().with_topics(&topics).with_auto_create_topics(true);
    rig.cluster = Cluster::new(shape, 1).unwrap();
    for (topic, _) in topics {
        rig.cluster.append(rig.now, topic, 0, ["a value"]).unwrap();
    }
    rig.client.subscribe_pattern(rig.now, pattern).unwrap();
    assert_eq!(rig.offsets(), [0, 0], "{protocol:?}");
    rig
}

#[test]
fn a_deleted_topic_stays_deleted_and_the_others_are_read_on() {
    for protocol in [Protocol::Classic, Protocol::Consumer] {
        for may_create in [false, true] {
            let config = ALONE.with_auto_create_topics(may_create);
            let mut rig = subscribed(config, protocol, r"\Qorders.\E.*");
            rig.cluster.delete_topic(rig.now, "orders.eu").unwrap();
            rig.idle_until(90);
            rig.cluster.append(rig.now, "orders.us", 0, ["a value"]).unwrap();
            assert_eq!(rig.offsets(), [1]);
            assert_eq!(rig.cluster.topic_id("orders.eu"), None, "{protocol:?} {may_create}");
            assert_eq!(rig.errors, []);
        }
    }
}

#[test]
fn a_match_that_comes_while_a_failed_member_leaves_does_not_hide_the_cause() {
    let mut rig = subscribed(ALONE, Protocol::Classic, r"orders\..*");
    let refusal = |code| Some(BadAnswer::Error(code));
    rig.cluster.set_bad_answer(ApiKey::JOIN_GROUP, refusal(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
    rig.cluster.set_bad_answer(ApiKey::LEAVE_GROUP, Some(BadAnswer::ResetAbove(-1)));
    rig.client.rejoin(rig.now);
    while rig.client.poll_event(rig.now).is_some() {}
    rig.work(Duration::from_millis(100));
    assert_eq!(rig.client.phase(), Phase::Leaving);
    rig.client.subscribe_pattern(rig.now, "orders.*").unwrap();
    rig.offsets();
    assert!(!rig.heard("failed: ").contains("is closed"), "{}", rig.heard("failed: "));
}

#[test]
fn a_pattern_of_ten_thousand_alternatives_delivers() {
    let others = (0..9_998).map(|number| format!("(topic-{number})"));
    let all = others.chain([r"(orders\.eu)".into(), r"(orders\.us)".into()]);
    subscribed(ALONE, Protocol::Classic, &Vec::from_iter(all).join("|"));
}

#[test]
fn the_broker_says_why_it_refuses_a_pattern() {
    let mut rig = Rig::<Heap>::new(ALONE.with_group(GROUP.with_protocol(Protocol::Consumer)), 1);
    rig.client.subscribe_pattern(rig.now, "(?!t).*").unwrap();
    rig.idle_until(1);
    rig.heard("look-around");
}

#[test]
fn an_internal_topic_matches_only_if_that_is_asked_for() {
    for (line, expected) in [("", false), ("exclude.internal.topics=false", true)] {
        let text = format!("bootstrap.servers=node-0:9092\n{line}");
        let properties = kafka_consumer::properties::Properties::parse(&text).unwrap();
        let mut rig = Rig::<Heap>::new(properties.config().unwrap().with_group(GROUP), 1);
        rig.client.subscribe_pattern(rig.now, ".*").unwrap();
        rig.append(0, 1);
        assert_eq!(rig.take(1).len(), 1);
        let has_internal = rig.events.iter().any(|it| it.contains("__consumer_offsets"));
        assert_eq!(has_internal, expected, "{:?}", rig.events);
    }
}
