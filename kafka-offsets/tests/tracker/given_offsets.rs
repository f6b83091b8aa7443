//! Commits of offsets that the application names itself.

use kafka_offsets::{
    Storage,
    tracker::{CommitId, CommitPolicy, Config, Error, Position, RequestKind, Target},
};

use crate::rig::{COORDINATOR, Rig, explicit};

stories!(
    only_the_given_offsets_are_committed,
    no_later_commit_goes_below_a_given_offset_until_a_seek,
    an_offset_given_before_the_news_of_a_reset_does_not_hold_later_commits_up,
    an_older_offset_is_sent_when_the_application_gives_it,
    the_commit_that_was_asked_for_last_wins,
    a_partition_without_a_position_starts_at_the_given_offset,
    a_bad_entry_refuses_the_whole_commit,
    a_partition_that_was_just_lost_is_refused_even_if_it_is_back,
);

fn automatic() -> Config {
    explicit().with_commit_policy(CommitPolicy::Automatic)
}

impl<S: Storage> Rig<S> {
    fn commit_at(&mut self, offset: i64) -> Result<CommitId, Error> {
        let now = self.now;
        self.commit_offsets(now, &[("t", 0, Position::at(offset))])
    }

    fn finish(&mut self, partition: i32, offsets: std::ops::Range<i64>) {
        for receipt in self.take(partition, offsets) {
            self.ack(receipt);
        }
    }
}

fn only_the_given_offsets_are_committed<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_commit_policy(CommitPolicy::Manual), 10);
    rig.assign_from(1, 10);
    rig.finish(0, 10..20);
    rig.finish(1, 10..20);
    let id = rig.commit_at(15).unwrap();
    assert!(!rig.is_complete(id));
    assert_eq!(rig.answer_commit(0), [(0, 15)]);
    assert!(rig.is_complete(id));
    assert_eq!(rig.events(), ["committed 0@15 Ok(())"]);
    assert_eq!((rig.processed(0), rig.next(0)), (Some(20), Some(20)));
}

fn no_later_commit_goes_below_a_given_offset_until_a_seek<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(automatic(), 10);
    rig.commit_at(15).unwrap();
    assert_eq!(rig.answer_commit(0), [(0, 15)]);
    rig.finish(0, 10..12);
    rig.commit();
    rig.wait(5);
    assert!(rig.send(COORDINATOR).is_none());
    rig.wait(20);
    assert_eq!(rig.answer_commit(0), [(0, 15)]);

    rig.finish(0, 12..17);
    rig.wait(5);
    assert_eq!(rig.answer_commit(0), [(0, 17)]);
    rig.seek("t", 0, Target::offset(3)).unwrap();
    rig.wait(5);
    assert_eq!(rig.answer_commit(0), [(0, 3)]);
}

fn an_offset_given_before_the_news_of_a_reset_does_not_hold_later_commits_up<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 25);
    let token = rig.token(0);
    rig.handle_out_of_range(token);
    rig.commit_at(25).unwrap();
    assert_eq!(rig.answer_commit(0), [(0, 25)]);
    rig.list_offsets(13);
    rig.events();
    rig.finish(0, 13..15);
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 15)]);
}

fn an_older_offset_is_sent_when_the_application_gives_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(automatic(), 10);
    rig.finish(0, 10..20);
    rig.commit();
    let in_flight = rig.expect(COORDINATOR, RequestKind::Commit);
    let id = rig.commit_at(5).unwrap();
    rig.reply(&in_flight, 0, Position::at(-1));
    assert!(!rig.is_complete(id));
    assert_eq!(rig.answer_commit(7), [(0, 5)]);
    rig.wait(5);
    assert_eq!(rig.answer_commit(0), [(0, 5)]);
    rig.wait(5);
    assert_eq!(rig.answer_commit(0), [(0, 20)]);
}

fn the_commit_that_was_asked_for_last_wins<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(automatic(), 10);
    rig.finish(0, 10..20);
    rig.commit_at(12).unwrap();
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 20)]);
}

fn a_partition_without_a_position_starts_at_the_given_offset<S: Storage>() {
    let mut rig = Rig::<S>::new(automatic());
    rig.assign("t", 0).unwrap();
    rig.events();
    let lookup = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.commit_at(50).unwrap();
    rig.reply(&lookup, 0, Position::at(10));
    assert_eq!(rig.answer_commit(7), [(0, 50)]);
    assert!(rig.send(COORDINATOR).is_none());
    rig.wait(1);
    assert_eq!(rig.answer_commit(0), [(0, 50)]);
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(50));
    assert_eq!(rig.next(0), Some(50));
}

fn a_bad_entry_refuses_the_whole_commit<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(explicit(), 10);
    let (now, good) = (rig.now, ("t", 0, Position::at(12).with_topic_id([1; 16])));
    assert_eq!(rig.commit_offsets(now, &[good, ("t", 1, good.2)]), Err(Error::NotAssigned));
    for bad in [Position::at(-1), good.2.with_topic_id([2; 16])] {
        let outcome = rig.commit_offsets(now, &[good, ("t", 0, bad)]);
        assert!(matches!(outcome, Err(Error::Invalid { .. })), "{outcome:?}");
    }
    rig.commit();
    assert!(rig.send(COORDINATOR).is_none());
}

fn a_partition_that_was_just_lost_is_refused_even_if_it_is_back<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit(), 10);
    rig.set_generation(Some(2));
    rig.finish(0, 10..20);
    rig.lose(0);
    assert_eq!(rig.commit_at(20), Err(Error::NotAssigned));
    rig.assign("t", 0).unwrap();
    assert_eq!(rig.commit_at(20), Err(Error::NotAssigned));

    // Once the application has heard, its word replaces the late work.
    rig.events();
    rig.commit_at(15).unwrap();
    assert_eq!(rig.answer_commit(0), [(0, 15)]);
    rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(15));
    assert_eq!(rig.next(0), Some(15));
}
