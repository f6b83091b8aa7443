//! A partition can always say what it waits for, and reads on after replies that leave it out.

use kafka_offsets::{
    Storage,
    tracker::{Config, Destination, LastAnswer, Need, Position, RequestKind, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, in_order};

stories!(
    each_step_to_a_position_is_named_with_its_last_answer,
    a_committed_offset_that_is_always_left_out_is_none,
    an_error_between_omissions_starts_the_count_again,
    a_commit_that_is_always_left_out_holds_nothing_up,
    commits_that_only_time_out_stay_unanswered,
);

fn assigned<S: Storage>(config: Config) -> Rig<S> {
    let mut rig = Rig::<S>::new(config);
    rig.assign("t", 0).unwrap();
    assert_eq!(rig.view(0).waits_for(), None, "the application has yet to hear of it");
    rig.events();
    rig
}

fn leave_out<S: Storage>(rig: &mut Rig<S>, to: Destination, kind: RequestKind) {
    let (sent, now) = (rig.expect(to, kind), rig.now);
    rig.handle_reply(now, sent.ticket, []);
    rig.wait(1);
}

fn each_step_to_a_position_is_named_with_its_last_answer<S: Storage>() {
    let mut rig = assigned::<S>(Config::new());
    let committed = Need::Answer(RequestKind::FetchCommitted, COORDINATOR);
    assert_eq!(rig.view(0).waits_for(), Some((committed, LastAnswer::None)));
    let sent = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.reply(&sent, 88, Position::at(-1));
    assert_eq!(rig.view(0).waits_for(), Some((committed, LastAnswer::Error(88))));
    rig.wait(1);
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(-1));
    assert_eq!(rig.view(0).waits_for(), Some((Need::Leader, LastAnswer::None)));

    rig.handle_leader("t", 0, 1, 1);
    leave_out(&mut rig, LEADER, RequestKind::ListOffsets);
    rig.handle_leader("t", 0, 1, 1);
    let offset = Need::Answer(RequestKind::ListOffsets, LEADER);
    assert_eq!(rig.view(0).waits_for(), Some((offset, LastAnswer::LeftOut)));
    rig.list_offsets(3);
    let commit = Need::Answer(RequestKind::Commit, COORDINATOR);
    assert_eq!(rig.view(0).waits_for(), Some((commit, LastAnswer::None)));
    rig.answer_commit(0);
    assert_eq!(rig.view(0).waits_for(), None);

    let validation = Need::Answer(RequestKind::Validate, LEADER);
    for (epoch, need) in [(0, validation), (2, Need::LeaderConfirmed)] {
        rig.seek("t", 0, Target::Position(Position::new(3, epoch))).unwrap();
        assert_eq!(rig.view(0).waits_for(), Some((need, LastAnswer::None)));
    }
}

fn a_committed_offset_that_is_always_left_out_is_none<S: Storage>() {
    let mut rig = assigned::<S>(in_order());
    rig.handle_leader("t", 0, 1, 0);
    for _ in 0..3 {
        assert!(rig.events().is_empty() && rig.send(LEADER).is_none());
        leave_out(&mut rig, COORDINATOR, RequestKind::FetchCommitted);
    }
    assert_eq!((rig.events(), rig.list_offsets(0)), (vec!["0 CommitLeftOut".into()], -2));
}

fn an_error_between_omissions_starts_the_count_again<S: Storage>() {
    let mut rig = assigned::<S>(in_order());
    (0..2).for_each(|_| leave_out(&mut rig, COORDINATOR, RequestKind::FetchCommitted));
    let sent = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.reply(&sent, 14, Position::at(-1));
    rig.wait(1);
    leave_out(&mut rig, COORDINATOR, RequestKind::FetchCommitted);
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(40));
    assert_eq!((rig.next(0), rig.events()), (Some(40), vec![]));
}

fn a_commit_that_is_always_left_out_holds_nothing_up<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(Config::new(), -1);
    rig.list_offsets(7);
    for _ in 0..3 {
        assert_eq!(rig.next(0), None);
        leave_out(&mut rig, COORDINATOR, RequestKind::Commit);
    }
    assert_eq!((rig.next(0), rig.view(0).committed()), (Some(7), None));
    assert_eq!(rig.events(), ["committed 0@7 Err(LeftOut)"]);
}

fn commits_that_only_time_out_stay_unanswered<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(Config::new(), 0);
    rig.take(0, 0..2);
    rig.commit();
    let answered = rig.answered_commits();
    // COORDINATOR_LOAD_IN_PROGRESS, and then the coordinator is out of reach.
    rig.answer_commit(14);
    for _ in 0..200 {
        let (view, answer) = rig.unanswered_commit().expect("it waits");
        assert_eq!((view.partition(), answer), (0, LastAnswer::Error(14)));
        assert_eq!(rig.answered_commits(), answered);
        rig.wait(1);
    }
    rig.answer_commit(0);
    assert!(rig.unanswered_commit().is_none() && rig.answered_commits() != answered);
}
