//! A pause outlives assignments, and moves no position.

use kafka_offsets::{
    Storage,
    tracker::{Position, Scope, Target},
};

use crate::rig::{Rig, in_order};

stories!(
    a_pause_outlives_revocation_and_loss,
    a_pause_covers_partitions_that_come_later,
    pause_and_resume_never_move_the_position,
    buffered_records_may_be_kept_or_dropped,
    the_last_call_counts,
);

fn a_pause_outlives_revocation_and_loss<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 3);
    rig.assign_from(1, 4);
    rig.pause(Scope::Partition("t", 0)).unwrap();
    rig.pause(Scope::Partition("t", 1)).unwrap();
    rig.revoke(0, 30);
    rig.lose(1);
    rig.events();
    assert!(rig.released());

    assert_eq!(rig.assign_from(0, 3), ["assigned 0 (paused)"]);
    assert_eq!(rig.assign_from(1, 9), ["assigned 1 (paused)"]);
    assert_eq!((rig.next(0), rig.view(0).fetchable()), (None, None));
    rig.resume(Scope::Partition("t", 0)).unwrap();
    assert_eq!((rig.next(0), rig.next(1)), (Some(3), None));
}

fn a_pause_covers_partitions_that_come_later<S: Storage>() {
    for scope in [Scope::All, Scope::Topic("t"), Scope::Partition("t", 5)] {
        let mut rig = Rig::<S>::new(in_order());
        rig.pause(scope).unwrap();
        rig.assign("other", 0).unwrap();
        let now = rig.now;
        rig.lose_all(now);
        assert_eq!(rig.assign_from(5, 0), ["assigned 5 (paused)"]);
        rig.resume(scope).unwrap();
        assert_eq!(rig.next(5), Some(0));
    }
}

fn pause_and_resume_never_move_the_position<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..10);
    rig.seek("t", 0, Target::offset(3)).unwrap();
    rig.pause(Scope::All).unwrap();
    rig.resume(Scope::All).unwrap();
    assert_eq!(rig.next(0), Some(3));
    rig.take(0, 3..20);
    rig.resume(Scope::All).unwrap();
    assert_eq!(rig.next(0), Some(20));
}

fn buffered_records_may_be_kept_or_dropped<S: Storage>() {
    for (dropped, fetch_from) in [(false, 2000), (true, 10)] {
        let mut rig = Rig::<S>::reading_from(in_order(), 0);
        let token = rig.token(0);
        rig.handle_fetched(token, Position::at(2000));
        rig.take(0, 0..10);
        rig.pause(Scope::Topic("t")).unwrap();
        assert_eq!(rig.deliver(token, Position::at(10)), None);
        if dropped {
            rig.rewind(token);
        }
        rig.resume(Scope::Topic("t")).unwrap();
        assert_eq!(rig.next(0), Some(10));
        assert_eq!(rig.view(0).fetchable(), Some(Position::at(fetch_from)));
        assert_eq!(rig.deliverable(token).is_none(), dropped);
    }
}

fn the_last_call_counts<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    let paused = |rig: &Rig<S>| {
        [("t", 0), ("t", 1), ("u", 0)].map(|(topic, index)| rig.is_paused(topic, index))
    };
    rig.pause(Scope::All).unwrap();
    rig.resume(Scope::Partition("t", 1)).unwrap();
    assert_eq!(paused(&rig), [true, false, true]);
    rig.resume(Scope::Topic("t")).unwrap();
    rig.pause(Scope::Partition("t", 1)).unwrap();
    assert_eq!(paused(&rig), [false, true, true]);
    rig.resume(Scope::All).unwrap();
    assert_eq!(paused(&rig), [false; 3]);
}
