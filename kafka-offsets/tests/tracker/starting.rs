//! Where a partition starts, and when that position is committed.

use std::time::Duration;

use kafka_offsets::{
    Storage,
    tracker::{CommitPolicy, Config, Position, RequestKind, ResetPolicy, Target},
};

use crate::rig::{COORDINATOR, Rig, Step, in_order};

stories!(
    by_default_a_new_group_starts_at_the_start,
    the_start_is_committed_before_the_first_record,
    a_refused_start_holds_nothing_up,
    nothing_is_committed_while_assigned_is_being_handled,
    a_partition_that_appears_is_read_from_its_start,
    a_commit_waits_for_the_position_of_a_seek,
    a_position_that_comes_while_others_are_being_committed_is_waited_for,
    a_commit_whose_position_is_never_found_fails,
    a_stored_position_of_another_topic_is_not_believed,
    a_commit_that_outlived_its_topic_is_not_believed_the_next_time,
    unchanged_offsets_are_committed_again,
    a_manual_commit_renews_an_old_offset,
);

const LATEST: Config = Config::new().with_reset_policy(ResetPolicy::Latest);
const MANUAL: Config = Config::new().with_commit_policy(CommitPolicy::Manual);
const START: i64 = -2;

fn by_default_a_new_group_starts_at_the_start<S: Storage>() {
    assert_eq!(Rig::<S>::reading_from(Config::new(), -1).list_offsets(0), START);
}

fn the_start_is_committed_before_the_first_record<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(LATEST, -1);
    rig.list_offsets(70);
    assert_eq!((rig.next(0), rig.view(0).is_committing_start()), (None, true));
    assert_eq!((rig.answer_commit(14), rig.next(0)), (vec![(0, 70)], None));
    rig.wait(1);
    let revision = rig.revision();
    assert_eq!((rig.answer_commit(0), rig.next(0)), (vec![(0, 70)], Some(70)));
    assert_ne!(rig.revision(), revision);
}

fn a_refused_start_holds_nothing_up<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(LATEST, -1);
    rig.list_offsets(70);
    rig.answer_commit(29);
    assert_eq!(rig.events(), ["committed 0@70 Err(Refused { code: 29 })"]);
    assert_eq!(rig.next(0), Some(70));
}

fn nothing_is_committed_while_assigned_is_being_handled<S: Storage>() {
    for fails in [true, false] {
        let mut rig = Rig::<S>::new(LATEST);
        rig.assign("t", 0).unwrap();
        rig.handle_leader("t", 0, 1, 0);
        assert_eq!(rig.event().unwrap(), "assigned 0");
        rig.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(-1));
        rig.list_offsets(70);
        rig.wait(30);
        assert!(rig.send(COORDINATOR).is_none());
        if fails {
            rig.close();
            assert_eq!(rig.events(), ["revoked 0"]);
            assert!(rig.released() && rig.send(COORDINATOR).is_none());
        } else {
            assert_eq!(rig.event(), None);
            assert_eq!(rig.answer_commit(0), [(0, 70)]);
        }
    }
}

fn a_partition_that_appears_is_read_from_its_start<S: Storage>() {
    let by_age = LATEST.with_reset_policy(ResetPolicy::ByDuration(Duration::from_secs(1)));
    let signs: [Step<S>; 4] = [
        |rig| rig.handle_new_partition("t", 0),
        |rig| rig.handle_missing_partitions("t", 0),
        |rig| rig.handle_unlisted_topics(&|_| false),
        |rig| [1, 2].into_iter().for_each(|id| rig.handle_topic("t", [id; 16])),
    ];
    for config in [LATEST, by_age] {
        for sign in signs {
            let mut rig = Rig::<S>::reading_from(config, -1);
            sign(&mut rig);
            assert_eq!(rig.list_offsets(0), START);
        }
    }
    let mut rig = Rig::<S>::reading_from(LATEST, -1);
    rig.handle_missing_partitions("t", 1);
    assert_eq!(rig.list_offsets(70), -1);
}

fn a_commit_waits_for_the_position_of_a_seek<S: Storage>() {
    for config in [Config::new(), MANUAL] {
        let mut rig = Rig::<S>::reading_from(config, 40);
        rig.seek("t", 0, Target::Start).unwrap();
        let commit = rig.commit();
        assert!(!rig.is_complete(commit) && rig.send(COORDINATOR).is_none());
        // Not even a close cuts it short.
        rig.close();
        assert!(!rig.released());
        rig.list_offsets(0);
        assert_eq!(rig.answer_commit(0), [(0, 0)]);
        assert!(rig.is_complete(commit) && rig.released());
    }
}

fn a_position_that_comes_while_others_are_being_committed_is_waited_for<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(MANUAL, 40);
    rig.assign_from(1, 0);
    rig.take(1, 0..2);
    rig.seek("t", 0, Target::Start).unwrap();
    let commit = rig.commit();
    let first = rig.expect(COORDINATOR, RequestKind::Commit);
    rig.list_offsets(0);
    rig.reply(&first, 0, Position::at(-1));
    rig.wait(1);
    assert!(!rig.is_complete(commit));
    rig.answer_commit(0);
    assert_eq!(rig.events(), ["committed 0@0 Ok(()) 1@2 Ok(())"]);
}

fn a_commit_whose_position_is_never_found_fails<S: Storage>() {
    let endings: [(Step<S>, _); 2] =
        [(|rig| rig.wait(60), "TimedOut"), (|rig| rig.lose(0), "Lost")];
    for (end, error) in endings {
        let mut rig = Rig::<S>::reading_from(MANUAL, 40);
        rig.seek("t", 0, Target::End).unwrap();
        let commit = rig.commit();
        end(&mut rig);
        assert!(rig.is_complete(commit));
        assert_eq!(rig.event().unwrap(), format!("committed 0@-1 Err({error})"));
    }
}

fn a_stored_position_of_another_topic_is_not_believed<S: Storage>() {
    let stored = Position::new(100, 0).with_topic_id([1; 16]);
    // The id that was known at the seek, and the one that metadata gives then. Zero is none.
    for (known, now, is_same) in
        [(0, 1, true), (2, 1, true), (0, 0, true), (0, 2, false), (2, 2, false), (1, 2, false)]
    {
        let mut rig = Rig::<S>::reading_from(in_order().with_reset_policy(ResetPolicy::Latest), 5);
        rig.handle_topic("t", [known; 16]);
        rig.seek("t", 0, Target::Position(stored)).unwrap();
        assert_eq!(rig.wants_metadata(), known != 1);
        rig.handle_topic("t", [now; 16]);
        rig.handle_leader("t", 0, 1, 0);
        if is_same {
            assert_eq!((rig.events(), rig.next(0)), (vec![], Some(100)));
        } else {
            assert_eq!(rig.events(), ["0 TopicRecreated"]);
            assert_eq!((rig.list_offsets(0), rig.next(0)), (START, Some(0)));
        }
        assert_eq!(rig.view(0).processed().unwrap().topic_id(), [now; 16]);
    }
}

fn a_commit_that_outlived_its_topic_is_not_believed_the_next_time<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    rig.handle_deleted_topic("t", true);
    rig.announce_assignment();
    rig.events();
    rig.assign_from(0, 100);
    assert_eq!((rig.events(), rig.list_offsets(0)), (vec!["0 TopicRecreated".into()], START));
    rig.assign_from(1, 7);
    assert_eq!([rig.next(0), rig.next(1)], [Some(0), Some(7)]);
}

fn unchanged_offsets_are_committed_again<S: Storage>() {
    for interval in [5, 3600] {
        let config = Config::new().with_auto_commit_interval(Duration::from_secs(interval));
        let mut rig = Rig::<S>::reading_from(config, 40);
        let mut times = Vec::new();
        while times.len() < 3 {
            rig.now = rig.poll_timeout().unwrap();
            if let Some(sent) = rig.send(COORDINATOR) {
                assert_eq!(sent.entries, [(0, 40)]);
                rig.reply(&sent, 0, Position::at(-1));
                times.push(rig.now.as_secs());
            }
        }
        assert_eq!(times, [20, 40, 60]);
    }
}

fn a_manual_commit_renews_an_old_offset<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(MANUAL, 40);
    rig.commit();
    rig.wait(60);
    assert!(rig.send(COORDINATOR).is_none());
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 40)]);
}
