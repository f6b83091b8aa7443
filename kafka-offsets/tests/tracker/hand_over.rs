//! Stop delivering, drain, commit, release.

use kafka_offsets::{
    Storage,
    tracker::{CommitPolicy, Position, RequestKind},
};

use crate::rig::{COORDINATOR, Rig, explicit, in_order};

stories!(
    the_last_commit_is_retried_before_the_release,
    the_timer_does_not_prolong_a_last_commit_that_has_timed_out,
    the_release_waits_for_acks,
    the_release_waits_for_a_manual_commit,
    an_application_that_does_not_come_back_is_reported_of_a_loss,
    partitions_that_stay_keep_delivering,
    a_partition_that_was_never_announced_goes_unannounced,
    a_loss_is_reported_before_the_partition_comes_back,
    a_deleted_topic_does_not_hold_up_a_hand_over,
    a_loss_after_the_revocation_was_heard_fails_its_commit,
    nothing_is_committed_to_a_topic_that_took_the_name_of_ours,
    a_partition_that_was_never_read_leaves_no_token_to_the_next,
);

fn a_partition_that_was_never_read_leaves_no_token_to_the_next<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    rig.assign("t", 0).unwrap();
    let former = rig.token(0);
    rig.lose(0);
    rig.events();
    rig.assign("t", 1).unwrap();
    assert_eq!(rig.token(1).index(), former.index());
    assert!(rig.partition_at(former).is_none());
}

fn the_last_commit_is_retried_before_the_release<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let token = rig.token(0);
    rig.handle_fetched(token, Position::at(100));
    rig.take(0, 0..50);
    rig.revoke(0, 30);
    assert_eq!(rig.next(0), None);
    rig.ack_held();
    assert_eq!(rig.events(), ["revoked 0"]);
    assert_eq!(rig.answer_commit(14), [(0, 50)]);
    rig.wait(1);
    let retry = rig.expect(COORDINATOR, RequestKind::Commit);
    rig.wait(10);
    assert!(!rig.released() && rig.next(0).is_none());
    rig.reply(&retry, 0, Position::at(-1));
    assert_eq!(retry.entries, [(0, 50)]);
    assert!(rig.released() && !rig.released());
    assert!(rig.partitions().is_empty());
}

fn the_timer_does_not_prolong_a_last_commit_that_has_timed_out<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_commit_policy(CommitPolicy::Automatic), 0);
    rig.take(0, 0..5);
    rig.ack_held();
    rig.close();
    assert!(!rig.released());
    // The commit's timeout and the timer fall due in one call.
    rig.wait(60);
    assert!(rig.released());
}

fn the_release_waits_for_acks<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..2);
    rig.revoke(0, 30);
    rig.events();
    rig.ack(out[1]);
    assert!(!rig.released() && rig.send(COORDINATOR).is_none());
    rig.ack(out[0]);
    assert!(rig.poll_timeout().is_some_and(|at| at <= rig.now));
    assert_eq!(rig.answer_commit(0), [(0, 2)]);
    assert!(rig.released());
}

fn the_release_waits_for_a_manual_commit<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_commit_policy(CommitPolicy::Manual), 0);
    rig.take(0, 0..2);
    rig.ack_held();
    rig.revoke(0, 30);
    assert_eq!(rig.event().unwrap(), "revoked 0");
    assert!(!rig.released(), "the application is dealing with the event");
    rig.commit();
    assert!(rig.event().is_none() && !rig.released());
    assert_eq!(rig.answer_commit(0), [(0, 2)]);
    assert!(rig.released());
}

fn an_application_that_does_not_come_back_is_reported_of_a_loss<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..5);
    rig.revoke(0, 30);
    rig.wait(29);
    assert!(rig.send(COORDINATOR).is_none());
    rig.wait(1);
    assert_eq!(rig.answer_commit(0), [(0, 4)]);
    assert!(rig.released());
    assert_eq!(rig.events(), ["committed 0@4 Ok(())", "lost 0"]);
}

fn partitions_that_stay_keep_delivering<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    rig.assign_from(1, 8);
    rig.take(1, 8..9);
    rig.revoke(0, 30);
    assert_eq!(rig.next(1), Some(9));
    rig.events();
    assert!(rig.released(), "partition 1's unfinished record is no matter");
    assert_eq!(rig.next(1), Some(9));
}

fn a_partition_that_was_never_announced_goes_unannounced<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    rig.assign("t", 0).unwrap();
    rig.revoke(0, 30);
    assert!(rig.released());
    assert_eq!(rig.events(), ["assigned"]);
}

fn a_loss_is_reported_before_the_partition_comes_back<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.lose(0);
    assert_eq!(rig.assign_from(0, 9), ["lost 0", "assigned 0"]);
    assert_eq!(rig.next(0), Some(9));
}

fn a_deleted_topic_does_not_hold_up_a_hand_over<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..2);
    rig.close();
    rig.answer_commit(3);
    assert!(rig.released());
}

fn a_loss_after_the_revocation_was_heard_fails_its_commit<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let out = rig.take(0, 0..2);
    rig.ack(out[0]);
    rig.revoke(0, 30);
    assert_eq!(rig.events(), ["revoked 0"]);
    rig.lose(0);
    assert_eq!(rig.events(), ["committed 0@1 Err(Lost)"]);
}

fn nothing_is_committed_to_a_topic_that_took_the_name_of_ours<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.handle_foreign_topic("t");
    rig.seek("t", 0, kafka_offsets::tracker::Target::offset(4)).unwrap();
    rig.commit();
    assert_eq!(rig.events(), ["committed 0@4 Err(TopicRecreated)"]);
    assert_eq!(rig.view(0).leader(), None);
    rig.handle_leader("t", 0, 0, 0);
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 4)]);
}
