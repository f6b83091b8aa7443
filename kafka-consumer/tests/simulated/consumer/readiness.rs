//! The answer for a readiness probe, and the times since the last heartbeat, fetch and commit.

use std::time::Duration;

use kafka_consumer::member::{CloseMode, Phase, Protocol};
use kafka_consumer::tracker::Scope;
use kafka_consumer::{Readiness, Storage};
use kafka_sim::{BadAnswer, Client};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::*;

const PROTOCOLS: [Protocol; 2] = [Protocol::Classic, Protocol::Consumer];

fn readiness<S: Storage>(rig: &Rig<S>) -> Readiness {
    rig.client.readiness(rig.now)
}

/// Each answer that a probe gets while the application waits for records, without repeats.
fn probe_for<S: Storage>(rig: &mut Rig<S>, time: Duration) -> Vec<Readiness> {
    probe_beside(rig, None, time)
}

/// As [`probe_for`], while another member runs too.
fn probe_beside<S: Storage>(
    rig: &mut Rig<S>,
    mut other: Option<&mut Client<S>>,
    time: Duration,
) -> Vec<Readiness> {
    let (mut answers, end) = (vec![readiness(rig)], rig.now + time);
    while rig.now < end {
        rig.client.recv(rig.now);
        rig.work(TICK);
        if let Some(other) = &mut other {
            other.recv(rig.now);
            other.exchange(rig.now, &mut rig.cluster);
        }
        answers.push(readiness(rig));
    }
    answers.dedup();
    answers
}

fn stop_every_node<S: Storage>(rig: &mut Rig<S>) {
    (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
}

on_both_storages! {
    fn a_member_is_ready_from_its_first_lag_until_it_closes_even_if_paused_or_busy<S>() {
        for protocol in PROTOCOLS {
            let mut rig = Rig::<S>::new(ALONE.with_group(GROUP.with_protocol(protocol)), 2);
            assert_eq!(readiness(&rig), Readiness::NothingToRead);
            rig.client.subscribe(rig.now, ["t"]).unwrap();
            assert_eq!(probe_for(&mut rig, secs(20)), [Readiness::Starting, Readiness::Ready]);

            rig.append(0, 5);
            rig.take(1);
            rig.work(secs(120));
            assert_eq!(readiness(&rig), Readiness::Ready);
            rig.client.pause(Scope::All).unwrap();
            assert_eq!(probe_for(&mut rig, secs(120)), [Readiness::Ready]);

            rig.client.close(rig.now, CloseMode::Default, secs(5));
            assert_eq!(readiness(&rig), Readiness::Closed);
        }
    }

    fn with_every_broker_dead_a_member_turns_unready_long_before_its_session_ends<S>() {
        for protocol in PROTOCOLS {
            let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(protocol), 1);
            rig.append(0, 3);
            probe_for(&mut rig, secs(20));
            let well = rig.client.statistics();
            let ages = [well.since_heartbeat, well.since_fetch, well.lag_age];
            assert!(ages.iter().all(|age| age.is_some_and(|it| it <= secs(5))), "{well:?}");

            stop_every_node(&mut rig);
            assert_eq!(probe_for(&mut rig, secs(10)), [Readiness::Ready]);
            probe_for(&mut rig, secs(5));
            assert!(!readiness(&rig).is_ready());
            // It misses its coordinator only from when the next heartbeat is due.
            probe_for(&mut rig, secs(6));
            let dead = rig.client.statistics();
            assert_eq!((readiness(&rig), dead.group.phase), (Readiness::NoCoordinator, Phase::Stable));
            let ages = [dead.since_heartbeat, dead.since_fetch, dead.since_commit, dead.lag_age];
            assert!(ages.iter().all(|&age| age >= Some(secs(15))), "{dead:?}");

            // With the session, the partitions go. That is no lag of 0.
            assert_eq!(probe_for(&mut rig, secs(60)), [Readiness::NoCoordinator]);
            let lost = rig.client.statistics();
            assert_eq!((lost.partitions, lost.lag_age), (0, None));

            (0..3).for_each(|node| rig.cluster.start_node(rig.now, node).unwrap());
            assert_eq!(probe_for(&mut rig, secs(90)).last(), Some(&Readiness::Ready));
        }
    }

    fn a_consumer_that_assigns_by_hand_is_judged_by_its_leaders_even_while_paused<S>() {
        for config in [ALONE, ALONE.with_group(GROUP)] {
            let mut rig = Rig::<S>::assigned(config, 1);
            rig.client.pause(Scope::All).unwrap();
            assert_eq!(probe_for(&mut rig, secs(60)), [Readiness::Starting, Readiness::Ready]);
            assert_eq!(rig.client.statistics().since_heartbeat, None);
            stop_every_node(&mut rig);
            assert_eq!(probe_for(&mut rig, secs(15)), [Readiness::Ready, Readiness::NoLeader]);
        }
    }

    fn the_loss_of_one_broker_after_another_leaves_a_member_ready<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 2);
        probe_for(&mut rig, secs(20));
        for node in 0..3 {
            rig.cluster.stop_node(rig.now, node).unwrap();
            assert_eq!(probe_for(&mut rig, secs(40)), [Readiness::Ready]);
            rig.cluster.start_node(rig.now, node).unwrap();
        }
    }

    fn a_short_rebalance_leaves_both_members_ready_though_one_gets_nothing<S>() {
        for protocol in PROTOCOLS {
            let group = GROUP.with_protocol(protocol);
            let mut rig = Rig::<S>::subscribed(group, 1);
            probe_for(&mut rig, secs(20));
            let mut other = Client::<S>::new(&ALONE.with_group(group), 2).unwrap();
            other.subscribe(rig.now, ["t"]).unwrap();
            assert_eq!(probe_beside(&mut rig, Some(&mut other), secs(60)), [Readiness::Ready]);
            assert_eq!(other.readiness(rig.now), Readiness::Ready);

            let both = [rig.client.statistics(), other.statistics()];
            let idle = both.iter().find(|it| it.partitions == 0).unwrap();
            assert_eq!((idle.lag, idle.lag_age), (0, Some(Duration::ZERO)));
        }
    }

    fn a_rebalance_that_waits_for_a_silent_member_turns_unready<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 2);
        let mut other = Client::<S>::new(&ALONE.with_group(GROUP), 2).unwrap();
        other.subscribe(rig.now, ["t"]).unwrap();
        probe_beside(&mut rig, Some(&mut other), secs(20));
        rig.client.rejoin(rig.now);
        assert_eq!(probe_for(&mut rig, secs(25)), [Readiness::Ready]);
        assert_eq!(probe_for(&mut rig, secs(10)), [Readiness::Ready, Readiness::Rebalancing]);
        assert_eq!(probe_for(&mut rig, secs(25)).last(), Some(&Readiness::Ready));
    }

    fn an_application_that_misses_its_deadline_is_unready_until_it_asks_again<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP.with_max_poll_interval(secs(20)), 1);
        rig.append(0, 3);
        rig.take(1);
        rig.work(secs(30));
        assert_eq!(readiness(&rig), Readiness::Stalled);
        assert_eq!(probe_for(&mut rig, secs(20)).last(), Some(&Readiness::Ready));
    }

    fn a_partition_whose_fetches_are_refused_turns_unready_and_keeps_its_lag<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        probe_for(&mut rig, secs(5));
        let refusal = BadAnswer::Error(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        rig.cluster.set_bad_answer(ApiKey::FETCH, Some(refusal));
        rig.work(secs(1));
        rig.append(0, 9);
        assert_eq!(probe_for(&mut rig, secs(31)), [Readiness::Ready, Readiness::PartitionHeldUp]);
        assert_eq!(rig.client.statistics().lag, 9);
        rig.cluster.set_bad_answer(ApiKey::FETCH, None);
        assert_eq!(probe_for(&mut rig, secs(5)), [Readiness::PartitionHeldUp, Readiness::Ready]);
    }

    fn a_commit_that_is_refused_does_not_count_as_the_last_commit<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        assert_eq!(rig.client.statistics().since_commit, None);
        rig.append(0, 3);
        probe_for(&mut rig, secs(20));
        let refusal = BadAnswer::Error(ErrorCode::OFFSET_METADATA_TOO_LARGE);
        rig.cluster.set_bad_answer(ApiKey::OFFSET_COMMIT, Some(refusal));
        let before = rig.client.statistics().commits;
        rig.append(0, 3);
        probe_for(&mut rig, secs(20));
        let refused = rig.client.statistics();
        assert!(refused.commits > before && refused.since_commit >= Some(secs(20)), "{refused:?}");

        rig.cluster.set_bad_answer(ApiKey::OFFSET_COMMIT, None);
        rig.append(0, 1);
        probe_for(&mut rig, secs(7));
        assert!(rig.client.statistics().since_commit.is_some_and(|it| it <= secs(7)));
    }
}
