//! Runs of records, runs of acks, and the limit on work in flight.

use std::{collections::BTreeSet, time::Duration};

use kafka_offsets::{
    Storage,
    tracker::{Acked, Position, Target},
};

use crate::rig::{Rig, explicit, in_order};

stories!(
    a_run_that_ends_early_is_as_if_its_records_had_come_one_by_one,
    a_run_must_fit,
    an_ack_through_an_offset_leaves_the_later_records,
    acks_may_be_collected_only_while_nothing_waits_for_them,
    one_limit_holds_for_all_partitions,
    records_of_a_lost_partition_leave_the_limit,
    bytes_hold_delivery_back_only_while_something_is_unfinished,
    runs_agree_with_a_set_of_offsets,
);

fn a_run_that_ends_early_is_as_if_its_records_had_come_one_by_one<S: Storage>() {
    // The first record is taken as an owned one, and the next nine are borrowed.
    for (config, unfinished, held) in [(in_order(), 2, Some(19)), (explicit(), 10, None)] {
        let mut rig = Rig::<S>::reading_from(config, 10);
        let token = rig.token(0);
        let run = rig.deliver_run(token, Position::at(10), 200).unwrap().first();
        assert_eq!(rig.end_run(token, Position::at(20), run.at(11).until(20)), 190);
        assert_eq!((rig.next(0), rig.processed(0)), (Some(20), Some(10)));
        assert_eq!(rig.view(0).unfinished(), unfinished);
        assert_eq!(rig.held().map(|it| it.offset()), held);
        assert_eq!(rig.ack(run.at(20)), Acked::Stale, "it was never taken");
    }
}

fn a_run_must_fit<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_unfinished(100), 5);
    let token = rig.token(0);
    assert_eq!(rig.room(token), 100);
    for (first, count) in [(5, 101), (5, 0), (4, 1), (i64::MAX, 1)] {
        assert_eq!(rig.deliver_run(token, Position::at(first), count), None);
    }
    assert_eq!(rig.deliver_run(token, Position::at(7), 60).unwrap().offsets(), 7..67);
    assert_eq!(rig.room(token), 40);
}

fn an_ack_through_an_offset_leaves_the_later_records<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..150);
    assert_eq!(rig.ack_run(out[129].and_earlier()), Acked::Processed);
    assert_eq!((rig.processed(0), rig.view(0).unfinished()), (Some(130), 20));
    assert_eq!(rig.ack_run(out[129].and_earlier()), Acked::Stale);
    rig.seek("t", 0, Target::offset(0)).unwrap();
    rig.take(0, 0..5);
    assert_eq!(rig.ack_run(out[149].and_earlier()), Acked::Stale);
}

fn acks_may_be_collected_only_while_nothing_waits_for_them<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_unfinished(150), 0);
    let out = rig.take(0, 0..150);
    let after = |rig: &Rig<S>, at: usize| rig.collectable_after(out[at]).offsets();
    assert!(after(&rig, 0).is_empty(), "delivery waits for room");
    rig.ack(out[100]);
    assert_eq!(rig.give_back(out[120], Duration::MAX), Ok(true));
    let ranges = [0, 63, 99, 100, 120, 149].map(|at| after(&rig, at));
    assert_eq!(ranges, [1..100, 64..100, 100..100, 101..120, 121..150, 150..150]);
    rig.drain(Duration::MAX);
    assert!(after(&rig, 0).is_empty(), "a close waits");

    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..5);
    rig.seek("t", 0, Target::offset(0)).unwrap();
    let again = rig.take(0, 0..5);
    assert!(rig.collectable_after(out[0]).offsets().is_empty(), "the receipt is stale");
    assert_eq!(rig.collectable_after(again[0]), again[1].until(5));
    rig.revoke(0, 60);
    assert!(rig.collectable_after(again[0]).offsets().is_empty(), "a hand-over waits");
}

fn one_limit_holds_for_all_partitions<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_in_flight_records(5), 0);
    rig.assign_from(1, 0);
    let first = rig.take(0, 0..3)[0];
    rig.take(1, 0..2);
    assert_eq!((rig.next(0), rig.next(1), rig.is_at_limit()), (None, None, true));
    let revisions = (rig.revision(), rig.fetch_revision());
    rig.ack(first);
    assert_eq!(rig.room(rig.token(1)), 1);
    assert!(rig.revision() != revisions.0 && rig.fetch_revision() == revisions.1);
}

fn records_of_a_lost_partition_leave_the_limit<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_in_flight_records(5), 0);
    rig.assign_from(1, 0);
    let late = rig.take(0, 0..3)[0];
    rig.take(1, 0..2);
    rig.lose(0);
    assert_eq!(rig.ack(late), Acked::Late);
    assert_eq!(rig.room(rig.token(1)), 3);
    rig.seek("t", 1, Target::offset(0)).unwrap();
    assert_eq!(rig.room(rig.token(1)), 5);
}

fn bytes_hold_delivery_back_only_while_something_is_unfinished<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_in_flight_bytes(100), 0);
    let out = rig.take(0, 0..1)[0];
    for (bytes, next) in [(100, None), (99, Some(1)), (100, None)] {
        rig.set_bytes_in_flight(bytes);
        assert_eq!(rig.next(0), next);
    }
    rig.ack(out);
    assert_eq!(rig.next(0), Some(1));
}

fn runs_agree_with_a_set_of_offsets<S: Storage>() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let (token, mut unfinished, mut next) = (rig.token(0), BTreeSet::new(), 1);
    let any = rig.deliver_run(token, Position::at(0), 1).unwrap().first();
    rig.ack(any);
    for _ in 0..5000 {
        let count = random.u32(1..150).min(rig.room(token));
        let first = Position::new(next + random.i64(0..3) * random.i64(0..50), random.i32(0..2));
        if rig.deliver_run(token, first, count).is_some() {
            next = first.offset() + random.i64(0..=count.into());
            rig.end_run(token, Position::at(next), any.at(0).until(0));
            unfinished.extend(first.offset()..next);
        }
        let start = next - random.i64(0..400);
        let acked = start..start + random.i64(0..200);
        rig.ack_run(any.at(acked.start).until(acked.end));
        unfinished.retain(|offset| !acked.contains(offset));
        if let Some(lowest) = unfinished.pop_first() {
            assert_eq!(rig.ack(any.at(lowest)), Acked::Processed);
        }
        assert_eq!(rig.view(0).unfinished() as usize, unfinished.len());
        assert_eq!(rig.processed(0), Some(unfinished.first().copied().unwrap_or(next)));
    }
}
