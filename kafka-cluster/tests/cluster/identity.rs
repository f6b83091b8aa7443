//! No request reaches another cluster, and one broker's word does not replace a topic.

use kafka_cluster::{KeyType, Route};

use crate::rig::*;

#[test]
fn no_route_is_given_a_connection_to_another_cluster_and_each_works_again_afterwards() {
    let mut rig: Rig = Rig::new(CONFIG);
    let coordinator = rig.cluster.route_to_coordinator(KeyType::GROUP, "g").unwrap();
    let routes = [coordinator, rig.node(1), Route::ANY_BROKER];
    routes.into_iter().for_each(|route| rig.send(route, 0));
    assert_eq!(rig.cluster.id(), Some("ours"));

    rig.listeners.iter_mut().for_each(|listener| listener.cluster_id = Some("theirs\n"));
    rig.hang_up();
    assert!(!routes.into_iter().any(|route| rig.send_within(secs(20), route, 1)));
    let report = r#":9092: it belongs to another cluster, with the id "theirs\n", and is not used"#;
    assert!(
        rig.problems.iter().any(|it| it.starts_with("Refused") && it.ends_with(report)),
        "{:?}",
        rig.problems
    );

    rig.listeners.iter_mut().for_each(|listener| listener.cluster_id = Some("ours"));
    assert!(routes.into_iter().all(|route| rig.send_within(secs(5), route, 2)));
    assert!(rig.served.iter().all(|&(cluster, _)| cluster == Some("ours")));
}

#[test]
fn a_stranger_at_the_bootstrap_address_leaves_the_known_brokers_in_use() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.node(0);
    rig.listeners[0].cluster_id = Some("theirs");
    rig.hang_up();
    rig.send(Route::ANY_BROKER, 1);
    assert_eq!(rig.served, [(Some("ours"), 1)]);
}

#[test]
fn the_id_that_is_set_must_be_given_and_one_that_was_learnt_may_be_left_out() {
    for (set, given, newest_metadata, is_used) in [
        (true, Some("ours"), 13, true),
        (true, Some("theirs"), 13, false),
        (true, None, 13, false),
        (true, None, 1, false),
        (false, None, 13, true),
        (false, None, 1, false),
    ] {
        let mut rig: Rig = Rig::new(if set { CONFIG.with_cluster_id("ours") } else { CONFIG });
        if !set {
            rig.send(Route::ANY_BROKER, 0);
            rig.hang_up();
        }
        rig.listeners[0] = Listener { cluster_id: given, newest_metadata, ..rig.listeners[0] };
        assert_eq!(
            rig.send_within(secs(2), Route::ANY_BROKER, 1),
            is_used,
            "{set} {given:?} v{newest_metadata}"
        );
    }
}

#[test]
fn a_cluster_that_is_too_old_for_an_id_is_used() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.listeners.iter_mut().for_each(|it| (it.cluster_id, it.newest_metadata) = (None, 1));
    let route = rig.node(2);
    rig.send(route, 1);
    assert_eq!((&rig.answered[..], rig.cluster.id()), (&[1][..], None));
}

/// Runs until a refresh has been answered.
fn refresh(rig: &mut Rig) {
    let before = rig.metadata_sources.len();
    rig.cluster.refresh_metadata();
    while rig.metadata_sources.len() == before {
        rig.run(secs(1) / 100);
    }
}

#[test]
fn a_topics_new_id_is_believed_from_the_second_broker() {
    let mut rig: Rig = Rig::new(CONFIG);
    for is_believed in [false, true] {
        refresh(&mut rig);
        assert_eq!(rig.cluster.confirm_new_topic_id(rig.now, [1; 16]), is_believed);
    }
    assert_eq!(rig.metadata_sources, [Some(0), Some(1)]);
}

#[test]
fn an_id_that_the_next_broker_does_not_repeat_starts_afresh() {
    let mut rig: Rig = Rig::new(CONFIG);
    for _ in 0..3 {
        refresh(&mut rig);
        assert!(!rig.cluster.confirm_new_topic_id(rig.now, [1; 16]));
        refresh(&mut rig);
        rig.run(secs(10));
    }
}

#[test]
fn one_brokers_word_is_enough_in_the_end_and_at_once_if_it_is_alone() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.listeners[1..].iter_mut().for_each(|listener| listener.newest_api_versions = -1);
    refresh(&mut rig);
    while !rig.cluster.confirm_new_topic_id(rig.now, [1; 16]) {
        refresh(&mut rig);
    }
    assert!((secs(3)..secs(6)).contains(&rig.now), "{:?}", rig.now);

    rig.listeners.truncate(1);
    refresh(&mut rig);
    assert!(rig.cluster.confirm_new_topic_id(rig.now, [2; 16]));
}
