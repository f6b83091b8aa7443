//! Replies that the simulated cluster never gives, put in the place of its own.

use std::collections::HashMap;
use std::time::Duration;

use kafka_consumer::{Consumer, Event, Heap, ProblemKind, Transmit};
use kafka_sim::Cluster;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::find_coordinator_response::Coordinator;
use kafka_wire::messages::{
    FetchResponse, FindCoordinatorResponse, JoinGroupResponse, MetadataResponse,
};
use kafka_wire::{ApiKey, ErrorCode, List, Response};

use crate::rig::{ALONE, GROUP, TICK, secs};

/// Reads `t` for `time`. The requests of `api` get `replies` in turn, and silence after the last.
/// Gives the consumer, when each of those requests was sent, and whether each problem needed
/// attention, with its time in seconds.
fn run<'a, M: Response<'a>>(
    time: Duration,
    api: ApiKey,
    replies: impl IntoIterator<Item = M>,
) -> (Consumer<Heap>, Vec<Duration>, Vec<(u64, bool)>) {
    let mut problems = Vec::new();
    let mut cluster = Cluster::new(kafka_sim::Config::new().with_topics(&[("t", 1)]), 1).unwrap();
    let mut consumer = Consumer::<Heap>::new(&ALONE, 1).unwrap();
    if matches!(api, ApiKey::JOIN_GROUP | ApiKey::FIND_COORDINATOR) {
        consumer = Consumer::new(&ALONE.with_group(GROUP), 1).unwrap();
        consumer.subscribe(Duration::ZERO, ["t"]).unwrap();
    } else {
        consumer.assign("t", 0).unwrap();
    }
    let (mut replies, mut buffer) = (replies.into_iter(), [0; 1024]);
    let (mut now, mut sent, mut connections) = (Duration::ZERO, Vec::new(), HashMap::new());
    while now < time {
        while let Some(event) = consumer.poll_event(now) {
            // A wait is reported beside a refusal, and must not be a second error.
            if let Event::Problem(problem) = event
                && (problem.needs_attention() || !matches!(problem.kind(), ProblemKind::Waiting(_)))
            {
                problems.push((now.as_secs(), problem.needs_attention()));
            }
        }
        match consumer.poll_transmit(now, &mut buffer).unwrap() {
            Some(Transmit::Connect { link, .. }) => {
                connections.insert(link, cluster.connect(0).unwrap());
                consumer.handle_connected(now, link, [0; 16]);
            }
            Some(Transmit::Send { link, len, .. }) => {
                let request = Incoming::parse(&buffer[..len]).unwrap();
                let reply = if request.api_key() == api {
                    sent.push(now);
                    assert!(sent.len() < 1000, "it asks without a rest");
                    replies.next().map(|reply| request.ticket().to_vec(&reply).unwrap())
                } else {
                    cluster.handle_bytes(now, connections[&link], &buffer[..len]);
                    cluster.poll_transmit(connections[&link])
                };
                assert_eq!(reply.and_then(|it| consumer.handle_frame(now, link, &it)), None);
            }
            Some(_) => {}
            None => now += TICK,
        }
    }
    (consumer, sent, problems)
}

#[test]
fn a_throttle_is_added_to_the_timeout_of_the_next_fetch_alone() {
    // The throttles in milliseconds, their sum as counted, and the wait for the fetch after them.
    let cases: [(&[i32], u64, u64); 5] = [
        (&[0], 0, 30),
        (&[-5000], 0, 30),
        (&[100_000], 100, 130),
        (&[100_000, 0], 100, 30),
        (&[i32::MAX], 600, 630),
    ];
    for (throttles, counted, wait) in cases {
        let replies = throttles.iter().map(|&ms| FetchResponse::new().with_throttle_time_ms(ms));
        let (consumer, sent, _) = run(secs(700), ApiKey::FETCH, replies);
        assert_eq!(consumer.statistics().throttled, secs(counted), "{throttles:?}");
        let waits = sent[throttles.len()..].windows(2).map(|pair| (pair[1] - pair[0]).as_secs());
        // A new connection is not throttled.
        assert_eq!(Vec::from_iter(waits.take(2)), [wait, 30], "{throttles:?}");
    }
}

#[test]
fn a_cluster_that_keeps_asking_for_a_new_bootstrap_is_asked_ever_more_slowly() {
    let reply = MetadataResponse::new().with_error_code(ErrorCode::REBOOTSTRAP_REQUIRED.code());
    let (_, sent, _) = run(secs(60), ApiKey::METADATA, std::iter::repeat(reply));
    assert!((45..75).contains(&sent.len()), "{sent:?}");
}

#[test]
fn a_fetch_error_is_an_event_and_needs_attention_only_if_it_lasts() {
    let refusal = FetchResponse::new().with_error_code(ErrorCode::UNKNOWN_SERVER_ERROR.code());
    let (.., problems) = run(secs(40), ApiKey::FETCH, [refusal; 60]);
    assert_eq!(problems, [(0, false), (30, true)]);
    let (.., problems) = run(secs(20), ApiKey::FETCH, [refusal]);
    assert_eq!(problems, [(0, false)]);
}

#[test]
fn so_is_a_refused_join() {
    let refusal =
        JoinGroupResponse::new().with_error_code(ErrorCode::GROUP_AUTHORIZATION_FAILED.code());
    let (consumer, _, problems) = run(secs(40), ApiKey::JOIN_GROUP, [refusal; 60]);
    assert_eq!((problems, consumer.is_stopped()), (vec![(0, false), (30, true)], false));
}

#[test]
fn a_routine_error_is_no_event_but_needs_attention_if_it_lasts() {
    let none = [Coordinator::new().with_error_code(ErrorCode::COORDINATOR_NOT_AVAILABLE.code())];
    let none = FindCoordinatorResponse::new().with_coordinators(List::of(&none));
    // Lookups are up to 1.2 s apart, and the first after 30 s is reported.
    let problems = run(secs(40), ApiKey::FIND_COORDINATOR, [none; 60]).2;
    assert!(matches!(problems[..], [(30 | 31, true)]), "{problems:?}");
    let broken = FetchResponse::new().with_error_code(ErrorCode::KAFKA_STORAGE_ERROR.code());
    assert_eq!(run(secs(40), ApiKey::FETCH, [broken; 500]).2, [(30, true)]);
}
