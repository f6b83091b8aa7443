//! A close does all that it can, and waits for nothing else.

use std::time::Duration;

use kafka_consumer::member::{CloseMode, Protocol};
use kafka_consumer::{Event, Storage};

use crate::rig::*;

/// A consumer of each kind that has processed a record on each node, and committed none.
fn readers<S: Storage>() -> [Rig<S>; 3] {
    let mut by_hand = Rig::new(ALONE.with_group(GROUP), 3);
    (0..3).for_each(|partition| by_hand.client.assign("t", partition).unwrap());
    let members = [GROUP, GROUP.with_protocol(Protocol::Consumer)].map(|it| Rig::subscribed(it, 3));
    let [classic, consumer] = members;
    [by_hand, classic, consumer].map(|mut rig| {
        (0..3).for_each(|partition| rig.append(partition, 1));
        assert_eq!(rig.take(3).len(), 3);
        assert!(rig.client.poll_record(rig.now).is_none());
        rig
    })
}

/// How long it takes.
fn close<S: Storage>(rig: &mut Rig<S>, limit: Duration) -> Duration {
    let start = rig.now;
    rig.client.close(start, CloseMode::Default, limit);
    while !rig.client.is_stopped() {
        while rig.client.poll_event(rig.now).is_some() {}
        rig.work(TICK);
        assert!(rig.now <= start + limit);
    }
    rig.now - start
}

on_both_storages! {
    fn it_commits_and_ends_its_fetch_sessions_without_waiting_for_parked_fetches<S>() {
        for mut rig in readers::<S>() {
            rig.work(secs(1) + TICK * 2);
            assert_eq!(rig.cluster.fetch_session_count(), 3);
            assert!(close(&mut rig, secs(30)) <= TICK * 3);
            assert_eq!((rig.cluster.fetch_session_count(), rig.committed(0)), (0, Some(1)));
        }
    }

    fn it_ends_a_session_whose_first_fetch_is_still_parked<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        while rig.cluster.fetch_session_count() == 0 {
            while rig.client.poll_event(rig.now).is_some() {}
            rig.work(TICK);
        }
        assert!(close(&mut rig, secs(30)) < secs(1));
        assert_eq!(rig.cluster.fetch_session_count(), 0);
    }

    fn with_every_broker_down_it_tries_each_once<S>() {
        for time_down in [0, 2] {
            for mut rig in readers::<S>() {
                (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
                rig.work(secs(time_down));
                assert!(close(&mut rig, secs(30)) < secs(1));
            }
        }
    }

    fn with_no_time_it_reports_that_its_commit_has_failed<S>() {
        for drains in [false, true] {
            for mut rig in readers::<S>() {
                match drains {
                    true => rig.client.drain_and_close(rig.now, CloseMode::Default, Duration::ZERO),
                    false => rig.client.close(rig.now, CloseMode::Default, Duration::ZERO),
                }
                let mut failures = 0;
                while let Some(event) = rig.client.poll_event(rig.now) {
                    if let Event::Committed(report) = event {
                        failures += report.results().filter(|it| it.result.is_err()).count();
                    }
                }
                assert_eq!((failures, rig.committed(0)), (3, Some(0)));
            }
        }
    }

    fn with_its_coordinator_down_it_commits_at_the_next<S>() {
        for mut rig in readers::<S>() {
            let node = rig.cluster.coordinator_node("g").unwrap();
            rig.cluster.stop_node(rig.now, node).unwrap();
            assert!(close(&mut rig, secs(30)) < secs(3));
            assert_eq!(rig.committed(0), Some(1));
        }
    }

    fn a_broker_that_has_just_come_back_gets_the_last_commit<S>() {
        for mut rig in readers::<S>() {
            (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
            rig.work(secs(3));
            rig.cluster.start_node(rig.now, 2).unwrap();
            close(&mut rig, secs(30));
            assert_eq!(rig.committed(0), Some(1));
        }
    }
}
