//! Whatever is wanted for `request.timeout.ms` is reported, with its source and the last answer.

use kafka_consumer::tracker::{self, Position, Scope, Target};
use kafka_consumer::{Heap, Storage};
use kafka_sim::{BadAnswer, Client};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::*;

impl<S: Storage> Rig<S> {
    /// The errors so far came at about these times, and each has `words` in it.
    #[track_caller]
    fn failed_at(&self, times: &[u64], words: &str) {
        let is_right = |((at, error), time): (&(u64, String), &u64)| {
            (*time..time + 6).contains(at) && error.contains(words)
        };
        assert_eq!(self.errors.len(), times.len(), "{:#?}", self.errors);
        assert!(self.errors.iter().zip(times).all(is_right), "{:#?}", self.errors);
    }
}

const fn error(code: ErrorCode) -> BadAnswer {
    BadAnswer::Error(code)
}

on_both_storages! {
    fn a_partition_says_what_it_waits_for_again_and_again_and_when_that_ends<S>() {
        let cases = [
            (ApiKey::OFFSET_FETCH, error(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS), "LOAD_IN_PROGRESS"),
            (ApiKey::LIST_OFFSETS, error(ErrorCode::OFFSET_NOT_AVAILABLE), "OFFSET_NOT_AVAILABLE"),
            (ApiKey::LIST_OFFSETS, BadAnswer::LeftOut, "the last reply left it out"),
            (ApiKey::FETCH, BadAnswer::LeftOut, "Fetch from broker 0; the last reply left it out"),
            (ApiKey::METADATA, BadAnswer::LeftOut, "a leader, asking broker"),
        ];
        for (api, answer, words) in cases {
            let mut rig = Rig::<S>::assigned(ALONE.with_group(GROUP), 1);
            rig.append(0, 1);
            rig.cluster.set_bad_answer(api, Some(answer));
            rig.idle_until(130);
            rig.failed_at(&[30, 60, 120], words);
            rig.cluster.set_bad_answer(api, None);
            assert_eq!(rig.offsets(), [0]);
            rig.heard("t-0: no longer waits");
        }
    }

    fn a_wait_for_a_pending_offset_is_an_error_only_once_it_outlasts_any_transaction<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_group(GROUP), 1);
        let answer = error(ErrorCode::UNSTABLE_OFFSET_COMMIT);
        rig.cluster.set_bad_answer(ApiKey::OFFSET_FETCH, Some(answer));
        rig.idle_until(40);
        rig.heard("UNSTABLE_OFFSET_COMMIT");
        rig.idle_until(1000);
        rig.failed_at(&[960], "UNSTABLE_OFFSET_COMMIT");
    }

    fn a_partition_whose_position_cannot_be_checked_says_so<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        let answer = error(ErrorCode::UNKNOWN_LEADER_EPOCH);
        rig.cluster.set_bad_answer(ApiKey::OFFSET_FOR_LEADER_EPOCH, Some(answer));
        rig.client.seek("t", 0, Target::Position(Position::new(0, 0))).unwrap();
        rig.idle_until(40);
        rig.failed_at(&[30], "UNKNOWN_LEADER_EPOCH");
    }

    fn many_partitions_that_wait_for_one_broker_are_one_error<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 4);
        rig.cluster.set_unlisted_node(Some(0));
        rig.idle_until(40);
        rig.failed_at(&[30], "the address of broker 0");
        (0..4).for_each(|index| _ = rig.heard(&format!("t-{index}: has waited 3")));
    }

    fn a_wait_that_ended_while_the_application_was_busy_needs_no_attention<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.idle_until(10);
        rig.cluster.set_bad_answer(ApiKey::FETCH, Some(BadAnswer::LeftOut));
        rig.work(secs(40));
        rig.cluster.set_bad_answer(ApiKey::FETCH, None);
        rig.work(secs(5));
        rig.idle_until(60);
        assert_eq!(rig.errors, []);
        rig.heard("has waited");
        rig.heard("no longer waits");
    }

    fn a_partition_that_is_idle_paused_or_unread_waits_for_nothing<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 3);
        rig.client.pause(Scope::Partition("t", 1)).unwrap();
        (1..3).for_each(|partition| rig.append(partition, 5));
        assert_eq!(rig.take(1), [(2, 0)]);
        rig.work(secs(100));
        assert_eq!(rig.offsets(), [1, 2, 3, 4]);
        rig.idle_until(200);
        assert_eq!(rig.events, ["assigned t-0 t-1 t-2"]);
    }
}

#[test]
fn commits_that_only_time_out_are_reported_before_the_first_has() {
    let mut rig = Rig::<Heap>::subscribed(GROUP, 1);
    rig.idle_until(10);
    let answer = error(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    rig.cluster.set_bad_answer(ApiKey::OFFSET_COMMIT, Some(answer));
    rig.append(0, 1);
    assert_eq!(rig.take(1), [(0, 0)]);
    rig.client.commit(rig.now);
    rig.idle_until(50);
    rig.failed_at(&[40], "a commit has waited 30 s for an answer to OffsetCommit from broker");
    rig.cluster.set_bad_answer(ApiKey::OFFSET_COMMIT, None);
    rig.idle_until(60);
    rig.heard("a commit no longer waits");
}

#[test]
fn a_join_that_is_parked_is_an_event_and_never_an_error() {
    // The other member holds a record, and so holds the rebalance up.
    let offsets = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
    let mut slow = Rig::<Heap>::new(ALONE.with_group(GROUP).with_offsets(offsets), 1);
    slow.client.subscribe(slow.now, ["t"]).unwrap();
    slow.append(0, 1);
    assert_eq!(slow.take(1), [(0, 0)]);
    let mut other = Client::<Heap>::new(&ALONE.with_group(GROUP), 2).unwrap();
    other.subscribe(slow.now, ["t"]).unwrap();
    let mut reports = Vec::new();
    while slow.now < secs(130) {
        slow.work(TICK);
        other.exchange(slow.now, &mut slow.cluster);
        while let Some(event) = other.poll_event(slow.now) {
            if let kafka_consumer::Event::Problem(problem) = event {
                assert!(!problem.needs_attention(), "{problem}");
                reports.push(problem.to_string());
            }
        }
    }
    assert_eq!(reports.len(), 3, "{reports:?}");
    assert!(reports[0].starts_with("the member has waited 30 s for the other members to join"));
}

#[test]
fn a_topic_that_metadata_leaves_out_does_not_keep_the_member_from_its_group() {
    let mut rig = Rig::<Heap>::subscribed(GROUP, 1);
    rig.append(0, 1);
    rig.cluster.set_bad_answer(ApiKey::METADATA, Some(BadAnswer::LeftOut));
    rig.idle_until(40);
    assert_eq!(rig.events[0], "assigned ");
    rig.failed_at(&[30], "topic t: has waited 30 s for an answer to Metadata");
    rig.cluster.set_bad_answer(ApiKey::METADATA, None);
    assert_eq!(rig.offsets(), [0]);
}
