//! Finding the position to read from, and finding it again when the log changes.

use std::time::Duration;

use kafka_offsets::{
    Storage,
    tracker::{Config, Error, Position, RequestKind, ResetPolicy, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, explicit, in_order};

stories!(
    an_error_never_counts_as_no_committed_offset,
    a_lasting_refusal_is_reported_once,
    a_rebalance_does_not_disturb_the_lookup,
    each_reset_policy_asks_for_its_timestamp,
    without_a_policy_the_partition_stalls_until_a_seek,
    a_time_after_the_last_record_means_the_end,
    records_that_come_while_a_time_is_sought_are_not_skipped,
    a_seek_on_assignment_overrides_the_committed_offset,
    an_answer_to_an_earlier_seek_is_ignored,
    a_reset_waits_for_unfinished_records,
    truncation_is_reported_and_reading_goes_on_where_the_logs_part,
    truncation_of_unseen_records_is_not_reported,
    a_sound_log_under_a_new_leader_changes_nothing,
    older_metadata_is_ignored,
    a_topic_that_was_made_again_starts_afresh,
    a_commit_does_not_wait_for_a_partition_that_the_new_topic_lacks,
);

fn assigned<S: Storage>(config: Config) -> Rig<S> {
    let mut rig = Rig::<S>::new(config);
    rig.assign("t", 0).unwrap();
    assert!(rig.wants_metadata());
    rig.handle_leader("t", 0, 1, 0);
    assert!(!rig.wants_metadata());
    assert_eq!(rig.events(), ["assigned 0"]);
    rig
}

fn an_error_never_counts_as_no_committed_offset<S: Storage>() {
    let mut rig = assigned::<S>(Config::new());
    for (error, top_level) in [(16, true), (113, true), (88, false), (14, true), (0, true)] {
        let (sent, now) = (rig.expect(COORDINATOR, RequestKind::FetchCommitted), rig.now);
        match top_level {
            true => rig.handle_failure(now, sent.ticket, Some(error)),
            false => rig.reply(&sent, error, Position::at(-1)),
        };
        assert!(rig.send(COORDINATOR).is_none() && rig.send(LEADER).is_none());
        assert!(rig.poll_timeout().is_some());
        rig.wait(2);
    }
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(40));
    assert_eq!((rig.next(0), rig.events()), (Some(40), vec![]));
}

fn a_lasting_refusal_is_reported_once<S: Storage>() {
    let mut rig = assigned::<S>(in_order());
    let mut events = Vec::new();
    for _ in 0..3 {
        let sent = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
        rig.reply(&sent, 29, Position::at(-1));
        events.extend(rig.events());
        rig.wait(2);
    }
    assert_eq!(events, ["0 LookupRefused { code: 29 }"]);
}

fn a_rebalance_does_not_disturb_the_lookup<S: Storage>() {
    let mut rig = assigned::<S>(in_order());
    let sent = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.assign("t", 0).unwrap();
    rig.announce_assignment();
    assert_eq!(rig.events(), ["assigned"]);
    rig.reply(&sent, 0, Position::at(40));
    assert_eq!(rig.next(0), Some(40));
}

fn each_reset_policy_asks_for_its_timestamp<S: Storage>() {
    let by_age = ResetPolicy::ByDuration(Duration::from_secs(30));
    for (policy, asked) in
        [(ResetPolicy::Earliest, -2), (ResetPolicy::Latest, -1), (by_age, 70_000)]
    {
        let mut rig = Rig::<S>::reading_from(in_order().with_reset_policy(policy), -1);
        assert_eq!(rig.list_offsets(17), asked);
        assert_eq!(rig.next(0), Some(17));
    }
}

fn without_a_policy_the_partition_stalls_until_a_seek<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_reset_policy(ResetPolicy::None), -1);
    assert_eq!(rig.events(), ["0 NoOffset"]);
    assert!(rig.view(0).is_stalled() && rig.send(LEADER).is_none());
    assert!(matches!(rig.seek("t", 0, Target::offset(-2)), Err(Error::Invalid { .. })));
    assert_eq!(rig.seek("t", 1, Target::Start), Err(Error::NotAssigned));
    rig.seek("t", 0, Target::offset(6)).unwrap();
    assert_eq!(rig.next(0), Some(6));
}

fn a_time_after_the_last_record_means_the_end<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.seek("t", 0, Target::Time(1234)).unwrap();
    assert_eq!([-1, 90, -1].map(|answer| rig.list_offsets(answer)), [1234, -1, 1234]);
    assert_eq!(rig.next(0), Some(90));
}

fn records_that_come_while_a_time_is_sought_are_not_skipped<S: Storage>() {
    let by_age = in_order().with_reset_policy(ResetPolicy::ByDuration(Duration::from_secs(30)));
    let mut sought = Rig::<S>::reading_from(in_order(), 0);
    sought.seek("t", 0, Target::Time(1234)).unwrap();
    for mut rig in [sought, Rig::<S>::reading_from(by_age, -1)] {
        let [time, end, again] = [-1, 90, 80].map(|answer| rig.list_offsets(answer));
        assert_eq!((end, again), (-1, time));
        assert_eq!(rig.view(0).processed().map(Position::offset), Some(80));
    }
}

fn a_seek_on_assignment_overrides_the_committed_offset<S: Storage>() {
    let mut rig = assigned::<S>(in_order());
    let sent = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.seek("t", 0, Target::offset(77)).unwrap();
    rig.reply(&sent, 0, Position::at(40));
    assert_eq!(rig.next(0), Some(77));
}

fn an_answer_to_an_earlier_seek_is_ignored<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 5);
    rig.seek("t", 0, Target::End).unwrap();
    let to_the_end = rig.expect(LEADER, RequestKind::ListOffsets);
    rig.seek("t", 0, Target::Start).unwrap();
    rig.reply(&to_the_end, 0, Position::at(100));
    assert_eq!(rig.list_offsets(0), -2);
    assert_eq!(rig.next(0), Some(0));
}

fn a_reset_waits_for_unfinished_records<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 0);
    let (out, token) = (rig.take(0, 0..1), rig.token(0));
    rig.handle_out_of_range(token);
    assert!(rig.send(LEADER).is_none() && rig.events().is_empty());
    rig.ack(out[0]);
    rig.answer(LEADER, RequestKind::ListOffsets, Position::at(50));
    assert_eq!(rig.events(), ["0 OutOfRange { offset: 1, resumed_at: Some(50) }"]);
    assert_eq!(rig.next(0), Some(50));
}

/// Has fetched to 20 and delivered to 10, in epoch 0, when the leader's epoch becomes 1.
fn under_a_new_leader<S: Storage>(config: Config, end_of_epoch: i64) -> Rig<S> {
    let mut rig = Rig::<S>::reading_from(config, 0);
    let token = rig.token(0);
    rig.handle_fetched(token, Position::new(20, 0));
    (0..10).for_each(|offset| _ = rig.deliver(token, Position::new(offset, 0)).unwrap());
    rig.handle_leader("t", 0, 1, 1);
    assert_eq!(rig.view(0).fetchable(), None);
    while let Some(sent) = rig.send(LEADER) {
        assert_eq!(sent.ticket.kind(), RequestKind::Validate);
        rig.reply(&sent, 0, Position::new(end_of_epoch, 0));
    }
    rig
}

fn truncation_is_reported_and_reading_goes_on_where_the_logs_part<S: Storage>() {
    let none = in_order().with_reset_policy(ResetPolicy::None);
    for (config, next) in [(in_order(), Some(6)), (explicit(), Some(0)), (none, None)] {
        let mut rig = under_a_new_leader::<S>(config, 6);
        assert_eq!(rig.events(), ["0 Truncated { offset: 10, log_end: 6 }"]);
        assert_eq!(rig.next(0), next);
    }
}

fn truncation_of_unseen_records_is_not_reported<S: Storage>() {
    let mut rig = under_a_new_leader::<S>(in_order(), 15);
    assert_eq!((rig.events(), rig.view(0).fetchable()), (vec![], Some(Position::new(10, 0))));
}

fn a_sound_log_under_a_new_leader_changes_nothing<S: Storage>() {
    let mut rig = under_a_new_leader::<S>(in_order(), 20);
    assert_eq!((rig.events(), rig.view(0).fetchable()), (vec![], Some(Position::new(20, 0))));
}

fn older_metadata_is_ignored<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 0);
    rig.handle_leader("t", 0, 2, 5);
    rig.handle_leader("t", 0, 1, 4);
    assert_eq!(rig.view(0).leader(), Some(2));
    let token = rig.token(0);
    rig.handle_leader_lost(token, Some((3, 6)));
    assert_eq!((rig.view(0).leader(), rig.wants_metadata()), (Some(3), false));
    rig.handle_leader_lost(token, Some((2, 5)));
    assert_eq!((rig.view(0).leader(), rig.wants_metadata()), (None, true));
}

fn a_commit_does_not_wait_for_a_partition_that_the_new_topic_lacks<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 0);
    rig.take(0, 0..1);
    rig.handle_topic("t", [2; 16]);
    let commit = rig.commit();
    assert!(rig.is_complete(commit));
}

fn a_topic_that_was_made_again_starts_afresh<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 499);
    rig.handle_leader("t", 0, 1, 7);
    rig.take(0, 499..500);
    rig.commit();
    rig.answer_commit(100);
    assert!(rig.wants_metadata());

    rig.handle_topic("t", [2; 16]);
    rig.handle_leader("t", 0, 1, 0);
    rig.wait(1);
    assert!(rig.send(COORDINATOR).is_none(), "500 must not reach the new topic");
    assert_eq!(rig.events(), ["committed 0@500 Err(TopicRecreated)", "0 TopicRecreated"]);
    assert_eq!(rig.list_offsets(0), -2);
    assert_eq!((rig.next(0), rig.view(0).leader_epoch()), (Some(0), 0));
}
