//! `Admin` and its network thread, against the embedded broker on listeners of our own.
//!
//! The input chooses calls, and for each perhaps a fault. A result must agree with the broker's
//! state, and a change that is said to have failed must not have been made. The clock and the thread
//! are real, so an input does not always take the same path.

#![no_main]

mod fault;
mod groups;
mod offsets;
mod server;
mod share;
mod state;
mod topics;
mod trial;

use std::time::Duration;

use arbitrary::Unstructured;
use kafka_cluster::admin::ErrorKind;
use kafka_cluster::{Admin, Config, Login, Mechanism};
use kafka_fuzz::{check_debug, check_text, one_in, pick};
use kafka_wire::ApiKey;
use server::{CLUSTER_ID, Server};
use state::SHARE_GROUP;
use trial::Trial;

const MAX_CALLS: usize = 8;
/// Each call has bytes of its own, so that a change to one leaves the others as they were.
const STEP_LEN: usize = 24;

const CALLS: &[fn(&mut Trial, &mut Unstructured<'_>)] = &[
    topics::describe_cluster,
    topics::list,
    topics::describe,
    topics::create,
    topics::grow,
    topics::delete,
    topics::settings,
    topics::change_settings,
    offsets::append,
    offsets::list,
    offsets::at_time,
    offsets::delete_records,
    offsets::send_to_leader,
    offsets::send_to_node,
    groups::join,
    groups::list,
    groups::describe,
    groups::delete,
    groups::committed,
    groups::lag,
    groups::set,
    groups::reset,
    groups::delete_offsets,
    groups::send_to_coordinator,
    share::offsets,
    share::lag,
    share::set,
    share::reset,
];

/// A broker from before flexible versions, topic ids and the defaults of new topics.
const OLD_VERSIONS: &[(ApiKey, i16)] = &[
    (ApiKey::METADATA, 3),
    (ApiKey::FIND_COORDINATOR, 2),
    (ApiKey::CREATE_TOPICS, 3),
    (ApiKey::LIST_OFFSETS, 1),
    (ApiKey::LIST_GROUPS, 2),
    (ApiKey::DESCRIBE_GROUPS, 4),
    (ApiKey::CONSUMER_GROUP_DESCRIBE, -1),
    (ApiKey::SHARE_GROUP_DESCRIBE, -1),
    (ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS, -1),
    (ApiKey::ALTER_SHARE_GROUP_OFFSETS, -1),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = &mut Unstructured::new(input);
    let mut trial = start(input);
    let ending = pick(input, &[None, None, None, None, None, None, Some(""), Some("password")]);
    for step in input.peek_bytes(input.len()).unwrap().chunks(STEP_LEN).take(MAX_CALLS) {
        let step = &mut Unstructured::new(step);
        let call = pick(step, CALLS);
        trial.fault = one_in(step, 2).then(|| fault::Plan::choose(step));
        call(&mut trial, step);
    }
    if let Some(password) = ending {
        set_login(&mut trial, password);
    }
});

fn start(input: &mut Unstructured<'_>) -> Trial {
    let is_old = one_in(input, 8);
    let broker = kafka_sim::Config::new()
        .with_nodes(pick(input, &[2, 1, 3]))
        .with_replication_factor(pick(input, &[3, 1]))
        .with_offsets_partitions(2)
        .with_topics(&[("a", 3)])
        .with_auto_create_topics(true)
        .with_max_versions(if is_old { OLD_VERSIONS } else { &[] });
    let mut server = Server::new(broker, one_in(input, 8));
    server.cluster.append(Duration::ZERO, "a", 1, ["x", "y"]).unwrap();
    server.cluster.set_committed(Duration::ZERO, "g", "a", 1, 1).unwrap();
    if !is_old {
        server.cluster.set_share_start(Duration::ZERO, SHARE_GROUP, "a", 1, 1).unwrap();
    }
    match input.int_in_range(0..=3).unwrap() {
        2 => groups::join_classic(&mut server, "g"),
        3 if !is_old => groups::join_consumer(&mut server, "g"),
        _ => {}
    }

    let (bootstrap, pause) = (server.bootstrap(), Duration::from_millis(1));
    let config = Config::new(&bootstrap)
        .with_cluster_id(CLUSTER_ID)
        .with_auto_create_topics(true)
        .with_retry_backoff(pause)
        .with_retry_backoff_max(pause * 2)
        .with_reconnect_backoff(pause)
        .with_reconnect_backoff_max(pause * 2);
    let admin = Admin::new(&config).unwrap();
    check_debug(&admin);
    Trial::new(server, admin, is_old)
}

/// This broker has no SASL, and a client that has been given a login never goes on without it.
fn set_login(trial: &mut Trial, password: &str) {
    if let Err(error) = trial.admin.set_login(Login::new(Mechanism::Plain, "user", password)) {
        assert!(password.is_empty() && matches!(error.kind(), ErrorKind::Config(_)));
        return drop(check_text(&error));
    }
    trial.server.cut_connections();
    trial.fault = None;
    let result = trial.call_briefly(|admin| admin.describe_cluster());
    assert!(!check_text(&result.unwrap_err()).contains(password));
}
