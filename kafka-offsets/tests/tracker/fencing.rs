//! An application that has yet to hear of a loss can do no harm.

use kafka_offsets::{
    Storage,
    tracker::{Acked, Error, Position, RequestKind, Target, Tracker},
};

use crate::rig::{COORDINATOR, Rig, explicit, in_order};

stories!(
    a_receipt_carries_the_generation_that_its_partition_was_announced_in,
    the_application_is_behind_until_it_has_heard_every_change,
    a_seek_on_a_partition_just_lost_moves_nothing_and_disowns_late_work,
    a_receipt_of_another_tracker_acks_nothing,
);

fn in_generation<S: Storage>(generation: i32) -> Rig<S> {
    let mut rig = Rig::<S>::new(in_order());
    rig.set_generation(Some(generation));
    rig.assign_from(0, 0);
    rig
}

fn a_receipt_carries_the_generation_that_its_partition_was_announced_in<S: Storage>() {
    let mut rig = in_generation::<S>(3);
    rig.set_generation(Some(4));
    rig.assign("t", 1).unwrap();
    rig.set_generation(Some(5));
    rig.assign_from(1, 0);
    assert_eq!([0, 1].map(|it| rig.take(it, 0..1)[0].generation()), [Some(3), Some(5)]);
    assert_eq!(rig.view(1).generation(), Some(5));
    assert_eq!(Rig::<S>::reading_from(in_order(), 0).take(0, 0..1)[0].generation(), None);
}

fn the_application_is_behind_until_it_has_heard_every_change<S: Storage>() {
    let mut rig = in_generation::<S>(3);
    assert!(rig.is_application_up_to_date());
    rig.lose(0);
    rig.assign("t", 0).unwrap();
    for expected in ["lost 0", "assigned 0"] {
        assert!(!rig.is_application_up_to_date());
        assert_eq!(rig.event().unwrap(), expected);
    }
    assert!(rig.is_application_up_to_date());
    rig.revoke(0, 10);
    assert_eq!(rig.event().unwrap(), "revoked 0");
    assert!(!rig.is_application_up_to_date());
}

fn a_seek_on_a_partition_just_lost_moves_nothing_and_disowns_late_work<S: Storage>() {
    for (has_heard, is_back) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut rig = in_generation::<S>(3);
        rig.take(0, 0..5);
        rig.lose(0);
        if has_heard {
            assert_eq!(rig.event().unwrap(), "lost 0");
        }
        if is_back {
            rig.assign("t", 0).unwrap();
        }
        assert_eq!(rig.seek("t", 0, Target::offset(2)), Ok(()));
        assert_eq!(rig.set_commit_metadata("t", 0, "stale"), Ok(()));
        rig.events();
        if !is_back {
            assert_eq!(rig.seek("t", 0, Target::offset(2)), Err(Error::NotAssigned));
            rig.assign("t", 0).unwrap();
            rig.events();
        }
        rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(0));
        assert!(rig.next(0) == Some(0) && rig.send(COORDINATOR).is_none());
    }
}

fn a_receipt_of_another_tracker_acks_nothing<S: Storage>() {
    let [mut one, mut other] = [1, 2].map(|seed| {
        let mut rig = Rig::<S>::new(explicit());
        *rig = Tracker::new(explicit(), seed).unwrap();
        rig.assign_from(0, 0);
        rig
    });
    let (own, foreign) = (one.take(0, 0..1)[0], other.take(0, 0..1)[0]);
    assert_eq!([one.ack(foreign), one.ack(own)], [Acked::Stale, Acked::Processed]);
}
