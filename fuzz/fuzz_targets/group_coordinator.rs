//! Drives the coordinator with requests, time, failed writes and restarts.
//!
//! An input is either a script for the model, whose clients know the protocol well enough to get
//! a group into every state, or a list of wholly arbitrary requests and stored records.

#![no_main]

use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use kafka_group::coordinator::{Committer, Config, Coordinator, Record, Request};
use kafka_group_models::coordinator as model;

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Request(Request),
    Commit(Committer<'a>),
    Topic(&'a str, [u8; 16], u8),
    Time(Duration),
    Durable,
    Failed,
    Load(Vec<Record>),
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match data {
        [kind, rest @ ..] if kind % 4 == 0 => run_arbitrary_inputs(rest),
        script => drop(model::run(script)),
    }
});

fn run_arbitrary_inputs(data: &[u8]) {
    let any_session =
        Config::new().with_session_timeout_range(Duration::from_millis(1), Duration::MAX);
    let mut coordinator = Coordinator::new(any_session.with_partitions(1), 0).unwrap();
    coordinator.set_matcher(Box::new(model::Prefixes));
    coordinator.set_wall_clock(Duration::ZERO, i64::MAX - 9);
    let (mut now, mut asked) = (Duration::ZERO, 0);
    let inputs = Unstructured::new(data).arbitrary_take_rest_iter().unwrap().flatten();
    for input in [Input::Load(Vec::new())].into_iter().chain(inputs) {
        match input {
            Input::Request(request) => {
                coordinator.handle_request(now, asked, request);
                asked += 1;
            }
            Input::Commit(committer) => _ = coordinator.validate_commit(now, &committer, []),
            Input::Topic(name, id, partitions) => {
                coordinator.set_topic(name, id, partitions.into())
            }
            Input::Time(time) => {
                now = time;
                coordinator.handle_timeout(now);
            }
            Input::Durable => coordinator.handle_durable(0, 0),
            Input::Failed => coordinator.handle_write_failed(now, 0, 15),
            Input::Load(records) => {
                coordinator.load(0);
                records.into_iter().for_each(|record| assert!(coordinator.replay(0, record)));
                coordinator.finish_load(now, 0);
            }
        }
        while let Some(write) = coordinator.poll_write() {
            coordinator.handle_appended(write.id(), 0);
        }
    }
    coordinator.unload(0);
    assert_eq!(coordinator.poll_timeout(), None);
    let replies = std::iter::from_fn(|| coordinator.poll_reply());
    let mut answered: Vec<u64> = replies.map(|(token, _)| token).collect();
    answered.sort_unstable();
    assert!(answered.into_iter().eq(0..asked));
}
