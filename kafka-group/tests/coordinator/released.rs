//! Logs and snapshots that a release wrote, which every later one must open whole.
//!
//! The files are never changed. A release that writes other bytes adds a folder. A line is a key
//! and a value in hex, with `-` for a tombstone.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_group::coordinator::*;
use kafka_group::wire::coordinator::read_record;

use crate::host::*;
use crate::model::Prefixes;

const CLASSIC: [&str; 2] = [
    include_str!("released/0.2/classic-log.txt"),
    include_str!("released/0.2/classic-snapshot.txt"),
];
const KIP_848: [&str; 2] =
    [include_str!("released/0.2/kip848-log.txt"), include_str!("released/0.2/kip848-snapshot.txt")];
const X: &str = "x-5ee9f39a-4844-a6bf-f6bd-f6ec37d8ee84";
const Y: &str = "-88295c15-92cb-3ae5-c874-c34107f287e0";

fn open(stored: &str) -> Host {
    let hex = |text: &str| -> Vec<u8> {
        let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
        (0..text.len()).step_by(2).map(byte).collect()
    };
    let records = stored.lines().map(|line| {
        let (key, value) = line.split_once(' ').unwrap();
        read_record(&hex(key), (value != "-").then(|| hex(value)).as_deref()).unwrap().unwrap()
    });
    let mut host = Host::load(PROMPT, records.collect(), Duration::ZERO);
    host.coordinator.set_matcher(Box::new(Prefixes));
    host
}

#[test]
fn a_stable_classic_group_goes_on_without_a_rebalance() {
    for mut host in CLASSIC.map(open) {
        let group = host.classic();
        assert_eq!((group.state, group.protocol.as_deref()), (GroupState::Stable, Some("range")));
        assert_eq!(group.members.len(), 2);
        for (index, member) in [(0, Identity::new(X, Some("x"))), (1, dynamic(Y))] {
            let stored = group.members.iter().find(|it| it.identity == member).unwrap();
            assert_eq!((stored.session_timeout_ms, stored.rebalance_timeout_ms), (10_000, 30_000));
            assert_eq!(stored.metadata, subscription(&["t"], &[]));
            assert_eq!(host.heartbeat(&member, 2), 0);
            assert_eq!(host.sync_now(&member, 2), Ok(share(&[index])));
        }
        let restarted = host.join_now(join(&Identity::new("", Some("x"))));
        assert_eq!((restarted.generation, &restarted.leader), (2, &restarted.member_id));
    }
}

#[test]
fn an_empty_group_keeps_its_age_and_a_deleted_one_stays_gone() {
    for host in CLASSIC.map(open) {
        assert_eq!(BTreeSet::from_iter(host.coordinator.groups(0)), ["empty", GROUP].into());
        assert_eq!(host.coordinator.retention("empty"), Retention::SinceEmpty(WALL_CLOCK + 1000));
    }
}

/// An upgraded group in which `w` waits for a partition that the classic member `x` must give up.
#[test]
fn a_kip_848_group_finishes_its_hand_over_in_the_same_epoch() {
    for mut host in KIP_848.map(open) {
        let group = host.consumers();
        assert_eq!((group.state, group.epoch, group.target_epoch), (GroupState::Reconciling, 5, 5));
        let [v, w, x] = ["v", "w", X].map(|id| group.members.iter().find(|m| m.id == id).unwrap());
        assert_eq!((group.members.len(), v.current.state), (3, MemberState::Stable));
        assert_eq!((w.current.state, w.current.previous_epoch), (MemberState::Unreleased, 4));
        assert_eq!(w.current.assigned, [((U, 0), 3)].into());
        let said = [&w.metadata.rack, &w.metadata.regex, &w.metadata.assignor];
        assert_eq!(said.map(Option::as_deref), ["r", "u*", "range"].map(Some));
        assert_eq!(x.current.revoking, [((T, 0), 2)].into());
        assert_eq!(x.metadata.classic.as_ref().unwrap().session_timeout_ms, 10_000);

        // The epoch would rise if the stored digest of the topics no longer matched.
        let (w, x) = (Identity::new("w", Some("w")), Identity::new(X, Some("x")));
        assert_eq!(host.told(plain(&w, 5)), (5, None));
        assert_eq!(host.join_now(join(&x)).generation, 5);
        assert_eq!(host.sync_now(&x, 5), Ok(share(&[1])));
        assert_eq!(host.told(plain(&w, 5)), (5, Some(vec![(T, 0), (U, 0)])));
    }
}
