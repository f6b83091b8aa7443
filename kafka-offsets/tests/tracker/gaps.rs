//! Records that are gone, or held up, are reported.

use kafka_offsets::{
    Storage,
    tracker::{Config, Event, Notice, Position, RequestKind},
};

use crate::rig::{COORDINATOR, LEADER, Rig, Step, in_order};

stories!(
    a_gap_is_reported_before_anything_beyond_it_is_delivered_or_committed,
    a_gap_that_was_never_reported_is_left_to_the_next_owner,
    only_a_jump_forward_skips_records,
    no_notice_replaces_another,
    a_topic_that_turns_out_to_be_gone_after_a_hand_over_is_a_gap,
    a_commit_by_name_waits_for_the_topic_to_be_confirmed,
    an_open_transaction_is_named_and_lag_counts_beyond_it,
    an_offset_from_before_the_topic_s_id_was_known_is_fetched_again,
    an_offset_is_not_renewed_before_metadata_has_come,
    nothing_is_committed_by_name_while_the_topic_is_missing,
);

/// Stood at 100, found that out of range, and has been told that the log starts at `start`.
fn out_of_range<S: Storage>(start: i64) -> Rig<S> {
    let mut rig = Rig::<S>::reading_from(Config::new(), 100);
    let token = rig.token(0);
    rig.handle_out_of_range(token);
    assert_eq!(rig.event(), None);
    rig.list_offsets(start);
    rig
}

fn a_gap_is_reported_before_anything_beyond_it_is_delivered_or_committed<S: Storage>() {
    let mut rig = out_of_range::<S>(101);
    rig.wait(5);
    assert_eq!((rig.answer_commit(0), rig.next(0)), (vec![(0, 100)], None));
    let gap = "0 OutOfRange { offset: 100, resumed_at: Some(101) }";
    assert_eq!(rig.events(), ["committed 0@100 Ok(())", gap]);
    assert_eq!((rig.answer_commit(0), rig.next(0)), (vec![(0, 101)], Some(101)));
    assert_eq!(rig.events(), ["committed 0@101 Ok(())"]);
}

fn a_gap_that_was_never_reported_is_left_to_the_next_owner<S: Storage>() {
    let mut rig = out_of_range::<S>(101);
    rig.close();
    assert_eq!(rig.events(), ["revoked 0"]);
    assert_eq!(rig.answer_commit(0), [(0, 100)]);
    assert!(rig.released() && rig.send(COORDINATOR).is_none());
}

fn only_a_jump_forward_skips_records<S: Storage>() {
    for (start, words) in [
        (
            103,
            "offset 100 is outside the log, and offsets 100 to 102 will never be read; reading goes on at 103",
        ),
        (0, "offset 100 is outside the log; reading goes on at 0"),
    ] {
        let mut rig = out_of_range::<S>(start);
        let Some(Event::Notice(_, notice)) = rig.poll_event() else { panic!("no notice") };
        assert_eq!((notice.skips_records(), &*notice.to_string()), (start > 100, words));
    }
}

fn no_notice_replaces_another<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 0);
    let token = rig.token(0);
    rig.skip_to(token, Position::new(10, 0));
    for (epoch, end) in [(1, 8), (2, 6)] {
        rig.handle_leader("t", 0, 1, epoch);
        rig.answer(LEADER, RequestKind::Validate, Position::new(end, 0));
    }
    let token = rig.token(0);
    rig.handle_log_end(token, 9);
    rig.handle_topic("t", [2; 16]);
    let sent = rig.expect(LEADER, RequestKind::ListOffsets);
    rig.reply(&sent, 29, Position::at(-1));
    assert_eq!(rig.events(), ["0 LookupRefused { code: 29 }"]);
    rig.wait(2);
    rig.list_offsets(0);
    let expected = [
        "0 Truncated { offset: 10, log_end: 6 }",
        "0 TopicDeleted { offset: 6, log_end: 9 }",
        "0 TopicRecreated",
    ];
    assert_eq!(
        (rig.next(0), rig.events(), rig.next(0)),
        (None, expected.map(String::from).into(), Some(0))
    );
}

fn a_topic_that_turns_out_to_be_gone_after_a_hand_over_is_a_gap<S: Storage>() {
    let answers: [(Step<S>, bool); 3] = [
        (|rig| rig.handle_topic("t", [1; 16]), false),
        (|rig| rig.handle_topic("t", [2; 16]), true),
        (|rig| rig.handle_missing_partitions("t", 0), true),
    ];
    for (metadata, is_gone) in answers {
        let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 6);
        let token = rig.token(0);
        rig.handle_log_end(token, 9);
        rig.revoke(0, 10);
        rig.events();
        assert!(rig.released() && rig.wants_metadata() && rig.metadata_topics().eq(["t"]));
        metadata(&mut rig);
        rig.handle_metadata_refreshed();
        // By now the next owner may have read them.
        rig.handle_missing_partitions("t", 0);
        let gap = is_gone.then_some("0 TopicDeleted { offset: 6, log_end: 9 }");
        assert_eq!(rig.events(), Vec::from_iter(gap));
    }
}

fn a_commit_by_name_waits_for_the_topic_to_be_confirmed<S: Storage>() {
    for (is_closing, is_confirmed, waits) in
        [(false, true, false), (false, false, true), (true, true, true)]
    {
        let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 0);
        rig.set_commits_have_topic_ids(false);
        rig.take(0, 0..3);
        let (now, token) = (rig.now, rig.token(0));
        rig.handle_topic_confirmed(now, token);
        rig.wait(u64::from(!is_confirmed));
        if is_closing {
            rig.close()
        } else {
            _ = rig.commit()
        }
        assert_eq!((rig.send(COORDINATOR).is_none(), rig.wants_metadata()), (waits, waits));
        if waits {
            // With no metadata it goes in the end.
            rig.wait(2);
            assert_eq!(rig.answer_commit(0).len(), 1);
        }
    }
}

fn an_open_transaction_is_named_and_lag_counts_beyond_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    let token = rig.token(0);
    rig.handle_log_end(token, 10);
    rig.handle_stable_end(token, 4);
    assert_eq!(rig.view(0).held_up_by(), None);
    rig.skip_to(token, Position::at(4));
    assert!(matches!(rig.view(0).held_up_by(), Some(Notice::OpenTransaction { offset: 4, .. })));
    assert_eq!(rig.view(0).lag(), Some(6));
    rig.handle_stable_end(token, 10);
    rig.skip_to(token, Position::at(10));
    assert_eq!(rig.view(0).held_up_by(), None);
}

fn an_offset_from_before_the_topic_s_id_was_known_is_fetched_again<S: Storage>() {
    for is_answered_first in [true, false] {
        let mut rig = Rig::<S>::new(Config::new());
        rig.assign("t", 0).unwrap();
        rig.events();
        let early = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
        if is_answered_first {
            rig.reply(&early, 0, Position::at(39));
        }
        // The topic has been made again since the coordinator answered.
        rig.handle_topic("t", [2; 16]);
        rig.handle_leader("t", 0, 1, 0);
        rig.reply(&early, 0, Position::at(39));
        assert_eq!(rig.next(0), None);
        rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(3));
        assert_eq!(rig.next(0), Some(3));
    }
}

fn an_offset_is_not_renewed_before_metadata_has_come<S: Storage>() {
    let mut rig = Rig::<S>::new(Config::new());
    rig.assign("t", 0).unwrap();
    rig.events();
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(39));
    rig.wait(21);
    assert!(rig.send(COORDINATOR).is_none());
    rig.handle_leader("t", 0, 1, 0);
    rig.wait(21);
    assert_eq!(rig.answer_commit(0), [(0, 39)]);
}

fn nothing_is_committed_by_name_while_the_topic_is_missing<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 0);
    rig.set_commits_have_topic_ids(false);
    rig.take(0, 0..3);
    rig.handle_missing_partitions("t", 0);
    rig.commit();
    assert_eq!(rig.events(), ["committed 0@3 Err(TopicRecreated)"]);

    // The broker that said so was behind.
    rig.handle_leader("t", 0, 1, 0);
    let (now, token) = (rig.now, rig.token(0));
    rig.handle_topic_confirmed(now, token);
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 3)]);
}
