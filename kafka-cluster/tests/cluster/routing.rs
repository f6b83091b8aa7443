//! Requests reach the broker that they are addressed to.

use kafka_cluster::{Error, Fixed, KeyType, Route};

use crate::rig::*;

fn nodes_served(rig: &Rig<impl kafka_cluster::Storage>) -> Vec<i32> {
    rig.served.iter().map(|&(_, node)| node).collect()
}

#[test]
fn each_kind_of_route_leads_to_its_broker() {
    let mut rig: Rig = Rig::new(CONFIG);
    let group = rig.cluster.route_to_coordinator(KeyType::GROUP, "same").unwrap();
    let transaction = rig.cluster.route_to_coordinator(KeyType::TRANSACTION, "same").unwrap();
    assert_eq!(rig.cluster.route_to_coordinator(KeyType::GROUP, "same"), Ok(group));
    assert_eq!(rig.cluster.route_to_controller(), None);
    rig.exchange();
    let controller = rig.cluster.route_to_controller().unwrap();
    for route in [Route::ANY_BROKER, rig.node(2), controller, group, transaction] {
        rig.send(route, 0);
    }
    assert_eq!(nodes_served(&rig), [0, 2, 1, 2, 1]);
}

#[test]
fn a_coordinator_is_looked_up_again_once_it_is_forgotten_and_until_a_reply_names_one() {
    let mut rig: Rig = Rig::new(CONFIG);
    let route = rig.cluster.route_to_coordinator(KeyType::GROUP, "g").unwrap();
    rig.send(route, 0);
    rig.cluster.forget_coordinator(route);
    // The reply has no entry for the key.
    rig.coordinators[0] = -1;
    assert!(!rig.send_within(secs(3), route, 0));
    rig.coordinators[0] = 0;
    assert!(rig.send_within(secs(2), route, 0));
    assert_eq!(nodes_served(&rig), [2, 0]);
}

#[test]
fn the_answer_for_a_key_that_was_removed_is_not_taken_for_the_next_keys() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.send(Route::ANY_BROKER, 0);
    rig.socket(Route::ANY_BROKER).is_silent = true;
    let first = rig.cluster.route_to_coordinator(KeyType::GROUP, "g").unwrap();
    assert_eq!(rig.cluster.find_coordinator(first), None);
    rig.exchange();
    rig.cluster.remove_coordinator(first);
    let second = rig.cluster.route_to_coordinator(KeyType::TRANSACTION, "t").unwrap();
    assert_eq!(first, second);
    rig.socket(Route::ANY_BROKER).is_silent = false;
    rig.exchange();
    rig.send(second, 0);
    assert_eq!(nodes_served(&rig), [0, 1]);
}

#[test]
fn brokers_move_and_go_with_metadata() {
    let mut rig: Rig = Rig::new(CONFIG);
    let route = rig.node(1);
    rig.send(route, 0);
    rig.listeners[1].host = "moved";
    rig.listeners.pop();
    rig.cluster.refresh_metadata();
    rig.run(secs(1));
    assert_eq!(rig.cluster.address(route), Some(("moved", 9092)));
    assert_eq!(Vec::from_iter(rig.cluster.brokers().map(|(_, node)| node)), [0, 1]);
}

#[test]
fn a_small_table_gives_way_to_the_brokers_that_are_needed() {
    let mut rig = Rig::<Fixed<2, 16>>::new(CONFIG);
    rig.node(0);
    assert_eq!(rig.cluster.add_broker(1, ("b1", 9092), &|_| false), Ok(()));
    assert_eq!(rig.cluster.find_node(1), None);
    let full = rig.cluster.add_broker(2, ("b2", 9092), &|_| true);
    assert!(matches!(full, Err(Error::Full { table: "LINKS", capacity: 2, .. })));
    let long = rig.cluster.add_broker(2, ("a.name.that.is.too.long", 9092), &|node| node == 2);
    assert!(matches!(long, Err(Error::Full { table: "NAME_BYTES", .. })));

    rig.cluster.add_broker(2, ("b2", 9092), &|node| node == 2).unwrap();
    let route = rig.node(2);
    rig.send(route, 0);
    assert_eq!(nodes_served(&rig), [2]);
}

#[test]
fn a_second_opinion_comes_from_each_other_broker_in_turn() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.node(0);
    for _ in 0..3 {
        rig.cluster.ask_another_broker();
        rig.run(secs(2));
    }
    assert_eq!(rig.metadata_sources, [0, 1, 2, 0].map(Some));
}

#[test]
fn periodic_refreshes_go_to_the_brokers_in_turn() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.node(0);
    rig.run(secs(16 * 60));
    assert_eq!(rig.metadata_sources, [0, 1, 2, 0].map(Some));
}
