//! Lag is right within 10 s whatever the application does, and says how old it is.

use std::time::Duration;

use kafka_consumer::tracker::{self, Scope, Target};
use kafka_consumer::{Storage, member::Protocol};
use kafka_sim::BadAnswer;
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::*;

/// The total lag, which must be known and at most 10 s old.
#[track_caller]
fn fresh_lag<S: Storage>(rig: &Rig<S>) -> u64 {
    let statistics = rig.client.statistics();
    assert!(statistics.lag_age.is_some_and(|age| age <= secs(10)), "{statistics:?}");
    statistics.lag
}

/// It has read partition 0 to its end, at offset 3, and is paused.
fn paused<S: Storage>() -> Rig<S> {
    let mut rig = Rig::<S>::assigned(ALONE, 1);
    rig.append(0, 3);
    assert_eq!(rig.offsets(), [0, 1, 2]);
    rig.client.pause(Scope::All).unwrap();
    rig.work(secs(1));
    rig
}

fn lookups<S: Storage>(rig: &Rig<S>) -> u64 {
    rig.cluster.request_count(ApiKey::LIST_OFFSETS)
}

on_both_storages! {
    fn a_paused_member_sees_its_lag_grow<S>() {
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(protocol), 1);
            rig.append(0, 4);
            assert_eq!(rig.take(2).len(), 2);
            rig.client.pause(Scope::All).unwrap();
            assert_eq!(rig.take(1), []);
            rig.append(0, 1001);
            rig.work(secs(10));
            assert_eq!(fresh_lag(&rig), 1003);
            let view = rig.client.partitions().iter().next().unwrap();
            assert_eq!((view.lag(), view.held_up_by()), (Some(1003), None));
            assert_eq!(rig.client.lag_age(rig.now, "t", 0), rig.client.statistics().lag_age);
            assert_eq!(rig.client.lag_age(rig.now, "t", 1), None);
        }
    }

    fn new_records_behind_a_pause_are_not_taken_for_an_open_transaction<S>() {
        let mut rig = paused::<S>();
        rig.append(0, 5);
        rig.work(secs(10));
        let view = rig.client.partitions().iter().next().unwrap();
        assert_eq!((view.lag(), view.held_up_by()), (Some(5), None));
    }

    fn a_busy_handler_sees_its_lag_grow_though_the_buffers_are_full<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 3);
        assert_eq!(rig.take(1), [(0, 0)]);
        for _ in 0..10 {
            rig.append(0, 100);
            rig.work(secs(1));
        }
        rig.work(secs(9));
        assert_eq!(fresh_lag(&rig), 1003);
        assert!(rig.client.statistics().since_fetch > Some(secs(10)));
    }

    fn a_full_window_does_not_hide_lag<S>() {
        let offsets = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
        let mut rig = Rig::<S>::assigned(ALONE.with_offsets(offsets.with_max_unfinished(2)), 1);
        rig.append(0, 3);
        assert_eq!(rig.offsets(), [0, 1]);
        rig.append(0, 1000);
        assert_eq!(rig.offsets(), []);
        assert_eq!(fresh_lag(&rig), 1003);
    }

    fn a_long_fetch_wait_for_one_partition_does_not_hide_the_lag_of_another<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_fetch_max_wait(secs(600)), 2);
        rig.client.pause(Scope::Partition("t", 1)).unwrap();
        rig.offsets();
        for round in 1..=20 {
            rig.append(1, 1);
            for _ in 0..secs(10).div_duration_f32(TICK) as u32 {
                rig.work(TICK);
                fresh_lag(&rig);
            }
            assert_eq!(fresh_lag(&rig), round);
        }
    }

    fn fetches_that_bring_nothing_keep_lag_fresh_with_no_other_request<S>() {
        for wait in [Duration::from_millis(500), secs(600)] {
            let mut rig = Rig::<S>::assigned(ALONE.with_fetch_max_wait(wait), 3);
            rig.idle_until(10);
            let before = lookups(&rig);
            rig.idle_until(300);
            assert_eq!((fresh_lag(&rig), lookups(&rig)), (0, before));
        }
    }

    fn a_paused_consumer_asks_at_most_every_three_seconds<S>() {
        let mut rig = paused::<S>();
        let before = lookups(&rig);
        rig.work(secs(60));
        assert!((15..=20).contains(&(lookups(&rig) - before)), "{}", lookups(&rig) - before);
    }

    fn lag_grows_old_while_the_leader_gives_no_answer_and_the_consumer_does_not_spin<S>() {
        let codes = [ErrorCode::TOPIC_AUTHORIZATION_FAILED, ErrorCode::NOT_LEADER_OR_FOLLOWER];
        for answer in codes.map(BadAnswer::Error).into_iter().chain([BadAnswer::LeftOut]) {
            let mut rig = paused::<S>();
            rig.cluster.set_bad_answer(ApiKey::LIST_OFFSETS, Some(answer));
            rig.append(0, 7);
            let before = (lookups(&rig), rig.cluster.request_count(ApiKey::METADATA));
            rig.work(secs(60));
            assert!(rig.client.statistics().lag_age >= Some(secs(60)));
            assert!(lookups(&rig) - before.0 <= 60);
            assert!(rig.cluster.request_count(ApiKey::METADATA) - before.1 <= 60);

            rig.cluster.set_bad_answer(ApiKey::LIST_OFFSETS, None);
            rig.work(secs(2));
            assert_eq!(fresh_lag(&rig), 7);
        }
    }

    fn lag_ends_when_the_log_is_cut_back_to_where_the_fetch_session_last_saw_it<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append(0, 3);
        assert_eq!(rig.offsets(), [0, 1, 2]);
        rig.client.pause(Scope::All).unwrap();
        rig.work(secs(5));
        rig.append(0, 7);
        rig.work(secs(10));
        assert_eq!(fresh_lag(&rig), 7);
        // It learns of the new leader epoch while paused, so that no fetch is refused.
        let epoch = |rig: &Rig<S>| rig.client.partitions().iter().next().unwrap().leader_epoch();
        let before = epoch(&rig);
        rig.cluster.truncate(rig.now, "t", 0, 3).unwrap();
        while epoch(&rig) == before {
            assert!(rig.now < secs(60));
            rig.work(TICK);
        }
        rig.client.resume(Scope::All).unwrap();
        rig.idle_until(120);
        assert_eq!(fresh_lag(&rig), 0);
    }

    fn a_reply_that_ends_the_fetch_session_and_names_nothing_does_not_refresh_lag<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.idle_until(10);
        rig.client.pause(Scope::All).unwrap();
        rig.cluster.set_bad_answer(ApiKey::LIST_OFFSETS, Some(BadAnswer::LeftOut));
        rig.work(secs(20));
        rig.cluster.set_bad_answer(ApiKey::FETCH, Some(BadAnswer::LeftOut));
        rig.client.resume(Scope::All).unwrap();
        rig.work(secs(2));
        assert!(rig.client.statistics().lag_age >= Some(secs(20)));
    }

    fn a_paused_partition_follows_its_leader<S>() {
        let mut rig = paused::<S>();
        rig.cluster.move_leader(rig.now, "t", 0, 1).unwrap();
        rig.append(0, 7);
        rig.work(secs(10));
        assert_eq!(fresh_lag(&rig), 7);
        rig.cluster.stop_node(rig.now, 1).unwrap();
        rig.append(0, 7);
        rig.work(secs(10));
        assert_eq!(fresh_lag(&rig), 14);
    }

    fn lag_falls_when_the_log_is_truncated_behind_a_pause<S>() {
        let mut rig = paused::<S>();
        rig.append(0, 2);
        rig.append(0, 5);
        rig.work(secs(10));
        assert_eq!(fresh_lag(&rig), 7);
        rig.cluster.truncate(rig.now, "t", 0, 5).unwrap();
        rig.work(secs(10));
        assert_eq!(fresh_lag(&rig), 2);
    }

    fn records_that_went_with_their_topic_behind_a_pause_are_reported<S>() {
        let mut rig = paused::<S>();
        rig.append(0, 7);
        rig.work(secs(10));
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.cluster.move_leader(rig.now, "t", 0, 0).unwrap();
        rig.idle_until(90);
        rig.heard("offsets 3 to 9 will never be read");
        assert_eq!(fresh_lag(&rig), 0);
    }

    fn a_seek_changes_lag_at_once_and_keeps_its_age<S>() {
        let mut rig = paused::<S>();
        rig.work(secs(5));
        rig.client.seek("t", 0, Target::Position(tracker::Position::at(1))).unwrap();
        rig.work(TICK);
        assert_eq!(fresh_lag(&rig), 2);
    }

    fn lag_is_unknown_until_every_partition_has_a_position<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 5);
        assert_eq!(rig.client.statistics().lag_age, None);
        // The application has not heard of its assignment, and may yet seek.
        rig.work(secs(20));
        let statistics = rig.client.statistics();
        assert_eq!((statistics.partitions, statistics.lag_age), (1, None));
        assert_eq!(rig.client.lag_age(rig.now, "t", 0), None);

        rig.client.pause(Scope::All).unwrap();
        assert_eq!(rig.offsets(), []);
        assert_eq!(fresh_lag(&rig), 5);
    }
}
