//! Records that are given back, to be delivered again.

use std::time::Duration;

use kafka_offsets::{
    Fixed, Storage,
    tracker::{Acked, Error, Receipt, Scope, Target},
};

use crate::rig::{Rig, explicit, in_order};

stories!(
    it_comes_again_when_due_and_holds_the_commit_back,
    no_earlier_receipt_acks_it,
    only_the_latest_attempt_acks_it,
    those_that_are_due_are_counted,
    it_waits_for_a_resume,
    a_hand_over_leaves_it_to_the_next_owner,
    a_seek_or_a_loss_drops_it,
    after_a_loss_the_ack_of_its_batch_does_not_make_late_work_of_it,
);

const SOON: Duration = Duration::from_secs(2);

fn again<S: Storage>(rig: &mut Rig<S>, now: Duration) -> Option<Receipt> {
    let index = rig.find_given_back(now, &|_| true)?;
    rig.poll_given_back(now, index)
}

fn it_comes_again_when_due_and_holds_the_commit_back<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let held = rig.take(0, 0..3)[2];
    assert_eq!(rig.give_back(held, SOON), Ok(true));
    rig.take(0, 3..9);
    assert_eq!((rig.processed(0), rig.poll_timeout()), (Some(2), Some(SOON)));
    assert_eq!(again(&mut rig, SOON / 2), None);
    let second = again(&mut rig, SOON).unwrap();
    assert_eq!((second.offset(), second.attempt(), again(&mut rig, SOON)), (2, 1, None));
    rig.ack_held();
    assert_eq!(rig.processed(0), Some(2));
    assert_eq!((rig.ack(second), rig.processed(0)), (Acked::Processed, Some(9)));
}

fn no_earlier_receipt_acks_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..3);
    rig.give_back(out[1], SOON).unwrap();
    for _before_and_after_it_comes_again in 0..2 {
        assert_eq!((rig.ack(out[1]), rig.give_back(out[1], SOON)), (Acked::Stale, Ok(false)));
        rig.ack_run(out[2].and_earlier());
        assert_eq!(rig.processed(0), Some(1));
        again(&mut rig, SOON);
    }
}

fn only_the_latest_attempt_acks_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let mut receipts = vec![rig.take(0, 0..1)[0]];
    for attempt in 1..5 {
        assert_eq!(rig.give_back(receipts[attempt - 1], SOON), Ok(true));
        receipts.push(again(&mut rig, SOON).unwrap());
        for &old in &receipts[..attempt] {
            assert_eq!((rig.ack(old), rig.give_back(old, SOON)), (Acked::Stale, Ok(false)));
        }
    }
    assert_eq!((rig.ack(receipts[4]), rig.processed(0)), (Acked::Processed, Some(1)));
}

fn those_that_are_due_are_counted<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..1)[0];
    rig.give_back(out, SOON).unwrap();
    assert_eq!(rig.count_given_back(SOON / 2, 9, &|_| true), 0);
    assert_eq!(rig.count_given_back(SOON, 9, &|_| true), 1);
    assert_eq!(rig.count_given_back(SOON, 9, &|_| false), 0);
    assert_eq!(rig.count_given_back(SOON, 0, &|_| true), 0);
}

fn it_waits_for_a_resume<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..1)[0];
    rig.give_back(out, SOON).unwrap();
    rig.pause(Scope::All).unwrap();
    assert_eq!((again(&mut rig, SOON), rig.poll_timeout()), (None, None));
    rig.resume(Scope::All).unwrap();
    assert_eq!(again(&mut rig, SOON).map(|it| it.offset()), Some(0));
}

fn a_hand_over_leaves_it_to_the_next_owner<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..3);
    rig.revoke(0, 60);
    rig.events();
    rig.ack_run(out[1].and_earlier());
    assert!(!rig.released());
    rig.give_back(out[2], Duration::ZERO).unwrap();
    assert_eq!(again(&mut rig, SOON), None);
    assert_eq!(rig.answer_commit(0), [(0, 2)]);
    assert!(rig.released());
}

fn a_seek_or_a_loss_drops_it<S: Storage>() {
    for is_lost in [false, true] {
        let mut rig = Rig::<S>::reading_from(explicit(), 0);
        let out = rig.take(0, 0..1)[0];
        rig.give_back(out, SOON).unwrap();
        if is_lost {
            rig.lose(0);
            rig.events();
            rig.assign_from(0, 0);
        } else {
            rig.seek("t", 0, Target::offset(0)).unwrap();
        }
        assert_eq!((rig.is_current(out), again(&mut rig, SOON)), (false, None));
        assert_eq!(rig.next(0), Some(0));
    }
}

fn after_a_loss_the_ack_of_its_batch_does_not_make_late_work_of_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..4);
    rig.lose(0);
    assert_eq!(rig.give_back(out[2], SOON), Ok(false));
    assert_eq!(rig.ack_run(out[3].and_earlier()), Acked::Late);
    rig.events();
    rig.assign_from(0, 0);
    assert_eq!((rig.next(0), again(&mut rig, SOON)), (Some(2), None));
}

#[test]
fn fixed_storage_refuses_one_too_many_and_changes_nothing() {
    let mut rig = Rig::<Fixed>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..2);
    rig.give_back(out[0], SOON).unwrap();
    assert!(matches!(rig.give_back(out[1], SOON), Err(Error::Full { table: "GIVEN_BACK", .. })));
    assert_eq!(rig.ack(out[1]), Acked::Processed);
}

#[cfg(feature = "alloc")]
#[test]
fn they_come_again_by_time_and_then_by_offset() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut rig = Rig::<kafka_offsets::Heap>::reading_from(explicit(), 0);
    let mut expected = Vec::new();
    for receipt in rig.take(0, 0..500) {
        let due = Duration::from_secs(random.u64(..20));
        rig.give_back(receipt, due).unwrap();
        expected.push((due, receipt.offset()));
    }
    expected.sort();
    let second = std::iter::from_fn(|| again(&mut rig, Duration::MAX));
    assert!(second.map(|it| it.offset()).eq(expected.iter().map(|it| it.1)));
}
