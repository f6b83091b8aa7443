//! What counts as processed.

use kafka_offsets::{
    Storage,
    tracker::{Acked, CommitPolicy, Position, Receipt, Target},
};

use crate::rig::{Rig, explicit, in_order};

stories!(
    a_skip_that_goes_nowhere_keeps_the_epoch,
    asking_for_the_next_record_acks_the_one_before,
    a_detached_record_needs_its_own_ack,
    the_commit_point_is_the_lowest_unfinished_record,
    gaps_never_block_the_commit_point,
    a_full_window_holds_back_delivery_until_an_ack,
    one_stuck_record_does_not_stop_the_rest,
    unfinished_work_is_not_committed_by_the_timer_or_by_closing,
    a_seek_makes_receipts_stale,
    lag_counts_from_the_processed_position,
);

#[test]
fn a_receipt_is_small_and_can_go_to_another_thread() {
    fn check<T: Copy + Send + 'static>() {}
    check::<Receipt>();
    assert!(size_of::<Receipt>() <= 24);
}

fn asking_for_the_next_record_acks_the_one_before<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..3);
    assert_eq!(rig.processed(0), Some(2));
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 3)]);
}

fn a_detached_record_needs_its_own_ack<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let kept = rig.take(0, 0..1)[0];
    rig.detach();
    rig.take(0, 1..5);
    assert_eq!(rig.processed(0), Some(0));
    rig.ack(kept);
    assert_eq!(rig.processed(0), Some(4));
}

fn the_commit_point_is_the_lowest_unfinished_record<S: Storage>() {
    for seed in 0..50 {
        let mut rig = Rig::<S>::reading_from(explicit(), 7);
        let mut out = rig.take(0, 7..150);
        fastrand::Rng::with_seed(seed).shuffle(&mut out);
        while let Some(receipt) = out.pop() {
            assert_eq!(rig.ack(receipt), Acked::Processed);
            assert_eq!(rig.ack(receipt), Acked::Stale);
            let lowest = out.iter().map(|receipt| receipt.offset()).min().unwrap_or(150);
            assert_eq!(rig.processed(0), Some(lowest), "seed {seed}");
        }
    }
}

fn gaps_never_block_the_commit_point<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = [rig.take(0, 0..1)[0], rig.take(0, 3..4)[0], rig.take(0, 1_000_000..1_000_001)[0]];
    let token = rig.token(0);
    rig.skip_to(token, Position::at(2_000_000));
    for (receipt, processed) in out.into_iter().zip([3, 1_000_000, 2_000_000]) {
        rig.ack(receipt);
        assert_eq!(rig.processed(0), Some(processed));
    }
}

fn a_full_window_holds_back_delivery_until_an_ack<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_unfinished(5), 0);
    let out = rig.take(0, 0..5);
    let (token, revision) = (rig.token(0), rig.revision());
    assert_eq!(rig.deliver(token, Position::at(5)), None);
    assert_eq!(rig.ack(out[2]), Acked::Processed);
    assert_ne!(rig.revision(), revision);
    assert_eq!(rig.next(0), Some(5));
}

fn one_stuck_record_does_not_stop_the_rest<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let stuck = rig.take(0, 0..1)[0];
    for offset in 1..10_000 {
        let receipt = rig.take(0, offset..offset + 1)[0];
        rig.ack(receipt);
    }
    assert_eq!(rig.processed(0), Some(0));
    rig.ack(stuck);
    assert_eq!(rig.processed(0), Some(10_000));
}

fn unfinished_work_is_not_committed_by_the_timer_or_by_closing<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_commit_policy(CommitPolicy::Automatic), 0);
    let out = rig.take(0, 0..10);
    out[..4].iter().for_each(|&receipt| _ = rig.ack(receipt));
    rig.wait(5);
    assert_eq!(rig.answer_commit(0), [(0, 4)]);
    rig.close();
    assert!(rig.released());
    assert_eq!(rig.events(), ["committed 0@4 Ok(())", "revoked 0"]);

    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..5);
    rig.close();
    assert!(!rig.released());
    assert_eq!(rig.answer_commit(0), [(0, 4)], "the held record is not acked");
}

fn a_seek_makes_receipts_stale<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let before = rig.take(0, 0..1)[0];
    rig.seek("t", 0, Target::offset(0)).unwrap();
    rig.take(0, 0..1);
    assert_eq!(rig.ack(before), Acked::Stale);
    assert_eq!(rig.processed(0), Some(0));
}

fn lag_counts_from_the_processed_position<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 10);
    let token = rig.token(0);
    assert_eq!(rig.view(0).lag(), None);
    rig.handle_fetched(token, Position::at(50));
    rig.handle_log_end(token, 100);
    rig.take(0, 10..21);
    let view = rig.view(0);
    let offsets = [view.fetched(), view.delivered(), view.processed(), view.committed()];
    assert_eq!(offsets.map(|position| position.unwrap().offset()), [50, 21, 20, 10]);
    assert_eq!(view.lag(), Some(80));
}

fn a_skip_that_goes_nowhere_keeps_the_epoch<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let token = rig.token(0);
    rig.skip_to(token, Position::new(5, 0));
    rig.skip_to(token, Position::new(5, 3));
    assert_eq!(rig.view(0).processed(), Some(Position::new(5, 0)));
}
