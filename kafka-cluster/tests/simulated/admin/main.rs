//! `Admin`, on the embedded broker.

mod faults;
mod groups;
mod relay;
mod requests;
mod share_groups;
mod topics;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use kafka_cluster::admin::{Error, TopicPartition};
use kafka_cluster::{Admin, Config};
use kafka_sim::Broker;
use kafka_wire::ErrorCode;

/// For a call that is meant to time out, once its connections are open.
const SHORT: Duration = Duration::from_millis(1500);

/// Three nodes, and a topic `t` whose partition `n` holds `n + 1` records.
fn cluster() -> (Broker, Admin) {
    serve(kafka_sim::Config::new().with_nodes(3))
}

fn serve(config: kafka_sim::Config<'_>) -> (Broker, Admin) {
    let broker = Broker::serve(config.with_topics(&[("t", 3)]), 0).unwrap();
    for partition in 0..3 {
        let values = vec!["value"; partition as usize + 1];
        broker.with(|cluster, now| cluster.append(now, "t", partition, values)).unwrap();
    }
    let admin = Admin::new(&Config::new(&broker.bootstrap())).unwrap();
    (broker, admin)
}

/// These values for the partitions of `t`, from 0.
fn of_t<V>(values: impl IntoIterator<Item = V>) -> BTreeMap<TopicPartition, V> {
    (0..).map(|partition| ("t".into(), partition)).zip(values).collect()
}

#[track_caller]
fn code(result: Result<impl Debug, Error>) -> ErrorCode {
    let error = result.unwrap_err();
    error.code().unwrap_or_else(|| panic!("it was not refused: {error}"))
}
