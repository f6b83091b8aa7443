//! Work that finishes after its partition was lost.

use kafka_offsets::{
    Storage,
    tracker::{Acked, CommitPolicy, Config, Position, RequestKind, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, explicit, in_order};

stories!(
    a_record_slower_than_the_deadline_is_not_repeated,
    late_work_gives_way_to_another_member_s_commit,
    late_work_does_not_undo_an_operator_s_reset,
    late_work_counts_when_our_own_unconfirmed_commit_landed,
    late_work_stops_at_an_unfinished_record,
    a_partition_that_comes_back_shows_no_offset_from_before,
    a_seek_to_what_was_committed_before_a_loss_is_committed_again,
    a_manual_committer_keeps_only_what_it_asked_to_commit,
    late_work_is_forgotten_with_its_topic,
    late_work_supersedes_an_offset_that_the_log_has_lost,
    a_commit_fails_for_a_former_partition_only_if_the_application_moved_it,
);

/// Records 10 to 14 are taken. The deadline passes with the last one held, and the rest is
/// committed.
fn past_deadline<S: Storage>(config: Config) -> Rig<S> {
    let mut rig = Rig::<S>::reading_from(config, 10);
    rig.take(0, 10..15);
    let now = rig.now;
    rig.revoke_all(now);
    assert_eq!(rig.answer_commit(0), [(0, 14)]);
    assert!(rig.released());
    assert_eq!(rig.events(), ["committed 0@14 Ok(())", "lost 0"]);
    rig
}

fn a_record_slower_than_the_deadline_is_not_repeated<S: Storage>() {
    let mut rig = past_deadline::<S>(in_order());
    rig.commit();
    assert_eq!(rig.events(), ["committed 0@15 Err(Lost)"]);
    rig.commit();
    assert_eq!(rig.events(), ["committed"], "the late commit fails once");
    assert!(rig.send(COORDINATOR).is_none());

    rig.assign_from(0, 14);
    assert_eq!(rig.next(0), Some(15));
    assert_eq!(rig.answer_commit(0), [(0, 15)]);
}

fn late_work_gives_way_to_another_member_s_commit<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 100);
    let out = rig.take(0, 100..102);
    rig.lose(0);
    assert_eq!(rig.ack(out[0]), Acked::Late);
    assert!(rig.send(COORDINATOR).is_none());
    rig.assign_from(0, 500);
    assert_eq!(rig.ack(out[1]), Acked::Stale);
    assert_eq!((rig.next(0), rig.processed(0)), (Some(500), Some(500)));
    rig.commit();
    assert!(rig.send(COORDINATOR).is_none());
}

fn late_work_does_not_undo_an_operator_s_reset<S: Storage>() {
    let mut rig = past_deadline::<S>(in_order());
    rig.ack_held();
    rig.assign_from(0, 11);
    assert_eq!(rig.next(0), Some(11));
}

fn late_work_counts_when_our_own_unconfirmed_commit_landed<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..5);
    rig.commit();
    rig.answer_commit(7);
    rig.take(0, 5..8);
    rig.lose(0);
    rig.ack_held();
    rig.assign_from(0, 5);
    assert_eq!(rig.next(0), Some(8));
}

fn late_work_stops_at_an_unfinished_record<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..4);
    rig.lose(0);
    [0, 1, 3].into_iter().for_each(|index| _ = rig.ack(out[index]));
    rig.assign_from(0, 0);
    assert_eq!(rig.next(0), Some(2));
    assert_eq!(rig.answer_commit(0), [(0, 2)]);
}

fn a_manual_committer_keeps_only_what_it_asked_to_commit<S: Storage>() {
    for (asks, next) in [(false, 0), (true, 5)] {
        let mut rig =
            Rig::<S>::reading_from(in_order().with_commit_policy(CommitPolicy::Manual), 0);
        rig.take(0, 0..5);
        rig.lose(0);
        rig.ack_held();
        if asks {
            rig.commit();
        }
        rig.assign_from(0, 0);
        assert_eq!(rig.next(0), Some(next));
    }
}

fn late_work_is_forgotten_with_its_topic<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), -1);
    rig.handle_topic("t", [1; 16]);
    rig.answer(LEADER, RequestKind::ListOffsets, Position::at(0));
    rig.take(0, 0..5);
    rig.lose(0);
    rig.ack_held();

    rig.assign("t", 0).unwrap();
    rig.events();
    assert!(rig.send(COORDINATOR).is_none(), "metadata must first say that the topic is the same");
    rig.handle_topic("t", [2; 16]);
    rig.handle_leader("t", 0, 1, 0);
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(-1));
    rig.answer(LEADER, RequestKind::ListOffsets, Position::at(0));
    assert_eq!(rig.next(0), Some(0));
}

fn a_commit_fails_for_a_former_partition_only_if_the_application_moved_it<S: Storage>() {
    for (seeks, report) in [(false, "committed"), (true, "committed 0@3 Err(Lost)")] {
        let mut rig = Rig::<S>::new(in_order().with_commit_policy(CommitPolicy::Manual));
        rig.assign_from(0, -1);
        rig.answer(LEADER, RequestKind::ListOffsets, Position::at(7));
        assert_eq!(rig.partition("t", 0).unwrap().processed(), Some(Position::at(7)));
        if seeks {
            rig.seek("t", 0, Target::offset(3)).unwrap();
        }
        rig.lose(0);
        assert_eq!(rig.events(), ["lost 0"]);
        rig.commit();
        assert_eq!(rig.events(), [report]);
    }
}

fn late_work_supersedes_an_offset_that_the_log_has_lost<S: Storage>() {
    for committed in [1, 17] {
        let config = in_order().with_commit_policy(CommitPolicy::Manual);
        let mut rig = Rig::<S>::reading_from(config, committed);
        let token = rig.token(0);
        rig.handle_out_of_range(token);
        rig.answer(LEADER, RequestKind::ListOffsets, Position::at(0));
        rig.events();
        rig.take(0, 0..1);
        rig.lose(0);
        rig.commit();
        rig.events();
        rig.assign_from(0, committed);
        assert_eq!((rig.next(0), rig.answer_commit(0)), (Some(1), vec![(0, 1)]));
        rig.commit();
        assert!(rig.send(COORDINATOR).is_none());
    }
}

/// A transactional producer would send it, and move the group back.
fn a_partition_that_comes_back_shows_no_offset_from_before<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_commit_policy(CommitPolicy::Manual), 90);
    rig.take(0, 90..100);
    rig.lose(0);
    rig.events();
    rig.assign("t", 0).unwrap();
    let view = rig.view(0);
    assert_eq!([view.delivered(), view.processed(), view.committed()], [None; 3]);
    assert_eq!((view.lag(), view.committed_metadata()), (None, None));
    rig.assign_from(0, 500);
    assert_eq!(rig.processed(0), Some(500));
}

/// Another member may have committed since, so what we knew proves nothing.
fn a_seek_to_what_was_committed_before_a_loss_is_committed_again<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 90);
    rig.take(0, 90..100);
    rig.lose(0);
    rig.assign("t", 0).unwrap();
    rig.events();
    rig.seek("t", 0, Target::offset(90)).unwrap();
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 90)]);
}
