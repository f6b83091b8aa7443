//! Attempts to connect learn from those that failed.

use kafka_cluster::{KeyType, Route};

use crate::rig::*;

const ANY: Route = Route::ANY_BROKER;

#[test]
fn a_name_is_tried_at_its_next_address_when_one_accepts_and_closes() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.listeners.insert(0, Listener { newest_api_versions: -1, ..Listener::new("b0", 0) });
    rig.send(ANY, 1);
    let route = rig.node(0);
    rig.send(route, 2);
    assert_eq!(rig.answered, [1, 2]);
    assert_eq!(rig.connects, 3, "the second route starts at the address that works");
}

#[test]
fn a_slow_name_lookup_gets_more_time_and_only_one_route_waits_for_that() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.listeners.iter_mut().for_each(|listener| listener.time_to_connect = secs(11));
    assert!(rig.send_within(secs(22), ANY, 1));
    let route = rig.node(1);
    assert!(rig.send_within(secs(12), route, 2));

    let mut rig: Rig = Rig::new(CONFIG.with_connect_timeout_max(secs(10)));
    rig.listeners[0].time_to_connect = secs(11);
    assert!(!rig.send_within(secs(60), ANY, 1));
}

#[test]
fn a_broker_that_resets_at_a_new_version_of_api_versions_is_asked_with_an_older_one() {
    for (newest, connects) in [(3, 3), (2, 5)] {
        let mut rig: Rig = Rig::new(CONFIG);
        rig.listeners.iter_mut().for_each(|listener| listener.newest_api_versions = newest);
        let route = rig.node(1);
        rig.send(route, 1);
        assert_eq!((&rig.answered[..], rig.connects), (&[1][..], connects));
    }
}

#[test]
fn every_address_of_a_name_meets_every_version() {
    for good in 0..3 {
        let mut rig: Rig = Rig::new(CONFIG);
        rig.listeners = vec![Listener { newest_api_versions: -1, ..Listener::new("b0", 0) }; 3];
        rig.listeners[good].newest_api_versions = 2;
        assert!(rig.send_within(secs(10), ANY, 1), "address {good}");
    }
}

#[test]
fn when_one_connection_times_out_those_that_are_as_silent_are_replaced_but_for_a_coordinators() {
    let mut rig: Rig = Rig::new(CONFIG);
    let coordinator = rig.cluster.route_to_coordinator(KeyType::GROUP, "g").unwrap();
    let routes = [rig.node(0), rig.node(1), coordinator];
    routes.into_iter().for_each(|route| rig.send(route, 0));
    rig.sockets.iter_mut().for_each(|socket| socket.is_silent = true);
    for (tag, route) in (1..).zip(routes) {
        rig.send(route, tag);
        rig.run(secs(5));
    }
    rig.run(secs(16));
    assert_eq!(rig.lost, [1, 2]);
    rig.send(ANY, 4);
    assert_eq!(rig.answered, [0, 0, 0, 4]);
}

#[test]
fn an_outage_is_known_after_one_round_and_needs_a_person_after_the_request_timeout() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.node(0);
    let listeners = std::mem::take(&mut rig.listeners);
    rig.hang_up();
    assert!(!rig.cluster.is_unreachable());
    assert!(!rig.send_within(secs(1), ANY, 1));
    assert!(rig.cluster.is_unreachable());

    let lasting =
        |rig: &Rig| rig.problems.iter().filter(|it| it.starts_with("ClusterUnreachable")).count();
    rig.send_within(secs(28), ANY, 1);
    assert_eq!(lasting(&rig), 0);
    rig.send_within(secs(10), ANY, 1);
    assert_eq!(lasting(&rig), 1);
    assert!(rig.connects < 70, "{}", rig.connects);

    rig.listeners = listeners;
    assert!(rig.send_within(secs(2), ANY, 1));
    assert!(!rig.cluster.is_unreachable());
}

#[test]
fn a_connection_that_a_broker_closes_while_it_is_idle_is_no_problem() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.send(ANY, 1);
    rig.hang_up();
    rig.run(secs(5));
    assert_eq!((rig.connects, rig.problems.len()), (1, 0));
    rig.send(ANY, 2);
}
