//! Commits: merged, retried, never reordered, each completed once.

use std::time::Duration;

use kafka_offsets::{
    Storage,
    tracker::{Answer, CommitPolicy, Position, RequestKind, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, in_order};

stories!(
    an_older_offset_is_never_sent_after_a_newer_one,
    commits_behind_one_in_flight_are_merged,
    a_commit_overtaken_by_a_rebalance_fails_alone,
    each_partition_has_its_own_result,
    a_commit_with_nothing_new_completes_without_a_request,
    a_commit_that_cannot_be_sent_times_out,
    a_moved_coordinator_is_passed_on_and_the_commit_retried,
    a_manual_commit_covers_only_what_was_asked_for,
    metadata_is_committed_and_read_back,
    an_unconfirmed_commit_is_overwritten_after_a_seek_back,
    without_a_group_commits_are_refused,
);

fn an_older_offset_is_never_sent_after_a_newer_one<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..10);
    let first = rig.commit();
    let ten = rig.expect(COORDINATOR, RequestKind::Commit);
    let now = rig.now;
    rig.handle_failure(now, ten.ticket, None);
    rig.take(0, 10..20);
    let second = rig.commit();
    assert!(rig.send(COORDINATOR).is_none(), "it backs off");
    rig.wait(1);
    assert_eq!(rig.answer_commit(0), [(0, 20)]);

    rig.reply(&ten, 0, Position::at(-1));
    rig.wait(100);
    assert!(rig.send(COORDINATOR).is_none());
    assert_eq!(rig.view(0).committed(), Some(Position::at(20)));
    let report = rig.poll_commit_report().unwrap();
    assert!(report.covers(first) && report.covers(second) && report.is_success());
    assert!(rig.poll_commit_report().is_none());
}

fn commits_behind_one_in_flight_are_merged<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let ids: Vec<_> = (0..3)
        .map(|offset| {
            rig.take(0, offset..offset + 1);
            (rig.commit(), rig.send(COORDINATOR))
        })
        .collect();
    assert!(ids[1].1.is_none() && ids[2].1.is_none());
    rig.reply(ids[0].1.as_ref().unwrap(), 0, Position::at(-1));
    let report = rig.poll_commit_report().unwrap();
    assert_eq!(
        ids.iter().map(|(id, _)| report.covers(*id)).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(rig.answer_commit(0), [(0, 3)]);
    let report = rig.poll_commit_report().unwrap();
    assert_eq!(
        ids.iter().map(|(id, _)| report.covers(*id)).collect::<Vec<_>>(),
        [false, true, true]
    );
}

fn a_commit_overtaken_by_a_rebalance_fails_alone<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..5);
    rig.commit();
    let sent = rig.expect(COORDINATOR, RequestKind::Commit);
    assert_eq!(rig.reply(&sent, 22, Position::at(-1)), Some(22));
    assert_eq!(rig.events(), ["committed 0@5 Err(Refused { code: 22 })"]);
    assert_eq!(rig.view(0).fetchable(), Some(Position::at(5)));
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 5)]);
}

fn each_partition_has_its_own_result<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    for partition in 0..3 {
        rig.assign_from(partition, 0);
        rig.take(partition, 0..1);
    }
    let id = rig.commit();
    let (sent, now) = (rig.expect(COORDINATOR, RequestKind::Commit), rig.now);
    rig.handle_reply(
        now,
        sent.ticket,
        [Answer::new("t", 0), Answer::new("t", 1).with_error_code(12)],
    );
    assert!(!rig.is_complete(id), "partition 2 got no answer");
    rig.wait(1);
    assert!(rig.answer_commit(12).contains(&(2, 1)));
    assert_eq!(
        rig.events(),
        ["committed 0@1 Ok(()) 1@1 Err(Refused { code: 12 }) 2@1 Err(Refused { code: 12 })"]
    );
}

fn a_commit_with_nothing_new_completes_without_a_request<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 5);
    let id = rig.commit();
    assert!(rig.is_complete(id) && rig.send(COORDINATOR).is_none());
    assert_eq!(rig.events(), ["committed"]);
}

fn a_commit_that_cannot_be_sent_times_out<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..1);
    rig.commit();
    assert_eq!(rig.poll_timeout(), Some(Duration::from_secs(60)));
    rig.wait(60);
    assert_eq!(rig.events(), ["committed 0@1 Err(TimedOut)"]);
    assert_eq!(rig.poll_timeout(), None);
}

fn a_moved_coordinator_is_passed_on_and_the_commit_retried<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.take(0, 0..1);
    rig.commit();
    let sent = rig.expect(COORDINATOR, RequestKind::Commit);
    assert_eq!(rig.reply(&sent, 16, Position::at(-1)), Some(16));
    rig.wait(1);
    rig.answer_commit(0);
    assert_eq!(rig.events(), ["committed 0@1 Ok(())"]);
}

fn a_manual_commit_covers_only_what_was_asked_for<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_commit_policy(CommitPolicy::Manual), 0);
    rig.take(0, 0..5);
    rig.commit();
    rig.take(0, 5..9);
    assert_eq!(rig.answer_commit(0), [(0, 5)]);
    rig.wait(1000);
    rig.close();
    assert!(rig.released() && rig.send(COORDINATOR).is_none());
}

fn metadata_is_committed_and_read_back<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    rig.assign("t", 0).unwrap();
    rig.events();
    let (sent, now) = (rig.expect(COORDINATOR, RequestKind::FetchCommitted), rig.now);
    let found = Answer::new("t", 0).with_position(Position::at(3)).with_metadata("theirs");
    rig.handle_reply(now, sent.ticket, [found]);
    assert_eq!(rig.view(0).committed_metadata(), Some("theirs"));

    rig.set_commit_metadata("t", 0, "ours").unwrap();
    rig.commit();
    let entry = rig.poll_request(now, COORDINATOR).unwrap().entries().next().unwrap();
    assert_eq!((entry.position().offset(), entry.metadata()), (3, "ours"));
}

fn an_unconfirmed_commit_is_overwritten_after_a_seek_back<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 5);
    rig.take(0, 5..10);
    rig.commit();
    rig.answer_commit(7);
    rig.wait(60);
    rig.seek("t", 0, Target::offset(5)).unwrap();
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 5)], "the coordinator may hold 10");
}

fn without_a_group_commits_are_refused<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order().with_stored_in_group(false));
    rig.assign("t", 0).unwrap();
    rig.handle_leader("t", 0, 1, 0);
    rig.events();
    rig.answer(LEADER, RequestKind::ListOffsets, Position::at(3));
    rig.take(0, 3..4);
    rig.commit();
    assert!(rig.send(COORDINATOR).is_none());
    assert_eq!(rig.events(), ["committed 0@4 Err(NoGroup)"]);
}
