//! A log file that this example wrote in release 0.2, which every later one must open whole.
//!
//! The file is never changed. Its server had the topic `orders:4`, and was ended by `kill -9`.

use std::collections::BTreeSet;
use std::fs;

use kafka_group::coordinator::{Coordinator, GroupState};
use kafka_offsets::store::{Stability, Store};

use super::{Folder, commit, offset};
use crate::server::{Server, topic_id};

pub const LOG: &[u8] = include_bytes!("../../../tests/coordinator/released/0.2/durable.log");
const X: &str = "x-0b2ed9f3-027f-acaf-8570-7ed03b45e5a0";
const Y: &str = "y-1658487e-8a76-685f-e724-5e595be798d5";

#[test]
fn the_log_of_release_0_2_opens_whole_and_gains_a_header() {
    let folder = Folder::new();
    check(&folder.open_on(LOG).unwrap());
    let migrated = folder.read();
    assert_eq!(migrated.len(), 8192 + LOG.len(), "nothing is cut off");
    assert!(!fs::exists(folder.beside("cut")).unwrap());

    let mut server = folder.open().unwrap();
    check(&server);
    assert_eq!(folder.read(), migrated);
    assert_eq!(commit(&mut server, 1), 0);
    drop(server);
    let server = folder.open().unwrap();
    assert_eq!(offset(&server), Some(1));
    check_offsets(server.service.store());
    drop(server);

    // Where its last batch starts. Before the migration, such a cut could not be noticed.
    let refusal = folder.open_on(&migrated[..8192 + 3140]).err().unwrap().to_string();
    assert!(refusal.contains("at byte 11332 (log offset 32)"), "{refusal}");
}

fn check(server: &Server) {
    let (coordinator, store) = (server.service.coordinator(), server.service.store());

    // The group `deleted` had an offset, and stays gone.
    assert_eq!(BTreeSet::from_iter(coordinator.groups(0)), ["classic", "modern", "simple"].into());
    check_classic_group(coordinator);
    check_kip_848_group(coordinator);
    check_offsets(store);
}

fn check_classic_group(coordinator: &Coordinator) {
    let group = coordinator.describe("classic").unwrap();
    assert_eq!((group.state, group.generation), (GroupState::Stable, 1));
    assert_eq!(group.protocol.as_deref(), Some("range"));
    let members = group.members.iter().map(|member| {
        let assignment = kafka_group::assignor::Assignment::parse(&member.assignment).unwrap();
        let ids = &member.identity;
        (&*ids.member_id, ids.instance_id.as_deref(), Vec::from_iter(assignment.partitions()))
    });
    let x = (X, Some("x"), vec![("orders", 0), ("orders", 1)]);
    let y = (Y, None, vec![("orders", 2), ("orders", 3)]);
    assert_eq!(BTreeSet::from_iter(members), [x, y].into());
}

fn check_kip_848_group(coordinator: &Coordinator) {
    let group = coordinator.describe_consumer("modern").unwrap();
    assert_eq!((group.state, group.epoch, group.target_epoch), (GroupState::Stable, 3, 3));
    let members = group.members.iter().map(|member| {
        (&*member.id, member.current.epoch, Vec::from_iter(member.current.assigned.keys().copied()))
    });
    let orders = topic_id("orders");
    let v = ("v", 3, vec![(orders, 1), (orders, 3)]);
    let w = ("w", 3, vec![(orders, 0), (orders, 2)]);
    assert_eq!(BTreeSet::from_iter(members), [v, w].into());
}

fn check_offsets(store: &Store) {
    let offsets = |group| {
        let offsets = store.fetch(group, Stability::Required).unwrap();
        let rows = offsets.partitions("orders").map(|(partition, offset)| {
            let offset = offset.unwrap();
            (partition, offset.offset(), offset.leader_epoch(), offset.metadata())
        });
        Vec::from_iter(rows)
    };
    assert_eq!(offsets("classic"), [(0, 10, -1, ""), (1, 11, 3, "note"), (2, 12, -1, "")]);
    assert_eq!(offsets("modern"), [0, 1, 2, 3].map(|at| (at, 20 + i64::from(at), -1, "")));
    // Its offset for partition 1 was deleted.
    assert_eq!(offsets("simple"), [(0, 30, -1, "")]);
    assert_eq!(offsets("deleted"), []);
}
