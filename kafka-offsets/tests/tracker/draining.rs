//! The wait for outstanding acks before a close.

use std::time::Duration;

use kafka_offsets::Storage;

use crate::rig::{Rig, explicit};

stories!(
    it_delivers_nothing_and_ends_with_the_last_ack,
    it_ends_at_the_earliest_time_that_was_set,
    it_waits_for_no_record_that_was_given_back_or_lost,
);

const LIMIT: Duration = Duration::from_secs(10);

fn it_delivers_nothing_and_ends_with_the_last_ack<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let receipts = rig.take(0, 0..2);
    rig.drain(LIMIT);
    rig.ack(receipts[1]);
    assert_eq!((rig.next(0), rig.poll_timeout()), (None, Some(LIMIT)));
    assert!(!rig.poll_drained(Duration::ZERO));

    let revision = rig.fetch_revision();
    rig.ack(receipts[0]);
    assert_ne!(rig.fetch_revision(), revision, "the network must wake");
    assert_eq!(rig.poll_timeout(), Some(Duration::ZERO));
    assert!(rig.poll_drained(Duration::ZERO));
    assert!(!rig.poll_drained(LIMIT));
    assert_eq!((rig.next(0), rig.poll_timeout()), (None, None));
}

fn it_ends_at_the_earliest_time_that_was_set<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    rig.take(0, 0..1);
    rig.drain(LIMIT);
    rig.drain(LIMIT * 2);
    assert_eq!([LIMIT / 2, LIMIT].map(|now| rig.poll_drained(now)), [false, true]);
}

fn it_waits_for_no_record_that_was_given_back_or_lost<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    rig.assign_from(1, 0);
    let receipt = rig.take(0, 0..1)[0];
    rig.take(1, 0..1);
    rig.drain(LIMIT);
    rig.give_back(receipt, Duration::ZERO).unwrap();
    assert_eq!(rig.poll_given_back(Duration::ZERO, 0), None);
    assert!(!rig.poll_drained(Duration::ZERO));
    rig.lose(1);
    assert!(rig.poll_drained(Duration::ZERO));
}
