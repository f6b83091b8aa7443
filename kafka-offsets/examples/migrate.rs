//! Moves a group's offsets from ZooKeeper to the broker, on a cluster that runs in ZooKeeper mode.
//! Stop the group's consumers first.
//!
//! ```text
//! cargo run -p kafka-offsets --features wire --example migrate -- 127.0.0.1:9092 billing orders
//! ```

mod common;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use common::cluster::{Cluster, check, retry};
use common::connection::Connection;
use common::printable;
use kafka_offsets::wire::zookeeper::{commit_request, fetch_request, read_fetch, read_refusals};
use kafka_offsets::zookeeper::{Location, Migration, Step};
use kafka_wire::messages::OffsetFetchRequest;

const USAGE: &str = "usage: migrate HOST:PORT GROUP TOPIC...";
/// Two lookups, a commit and a check make four.
const MAX_STEPS: usize = 10;

fn main() -> ExitCode {
    common::run(migrate)
}

fn migrate(arguments: &[&str]) -> Result<()> {
    let [bootstrap, group, topics @ ..] = arguments else { bail!(USAGE) };
    if topics.is_empty() {
        bail!(USAGE);
    }
    let mut cluster = Cluster::new(bootstrap);
    let mut partitions = Vec::new();
    for &topic in topics {
        let leaders = retry(|| cluster.leaders(topic))?;
        partitions.extend(leaders.into_values().flatten().map(|partition| (topic, partition)));
    }
    let oldest = cluster.coordinator(group)?.version::<OffsetFetchRequest>(0..=0);
    oldest.context("this cluster keeps no offsets in ZooKeeper")?;

    let mut migration = Migration::new(partitions);
    retry(|| drive(&mut migration, cluster.coordinator(group)?, group))?;
    println!("the broker is behind ZooKeeper in no partition");
    Ok(())
}

fn drive(migration: &mut Migration<'_>, coordinator: &mut Connection, group: &str) -> Result<()> {
    for _ in 0..MAX_STEPS {
        match migration.poll_step() {
            None => return Ok(()),
            Some(Step::Fetch(location, partitions)) => {
                fetch_request(location, group, &partitions, |request, version| -> Result<()> {
                    let response = coordinator.call(request, version)?;
                    for (topic, partition, found) in read_fetch(location, &response) {
                        match found {
                            Ok(offset) => {
                                migration.handle_offset(location, topic, partition, offset)
                            }
                            Err(code) => check(code).context("cannot fetch an offset")?,
                        }
                    }
                    Ok(())
                })?;
            }
            Some(Step::Commit(offsets)) => {
                commit_request(Location::Broker, group, &offsets, |request, version| {
                    let response = coordinator.call(request, version)?;
                    let refused = read_refusals(&response).try_for_each(|(_, _, code)| check(code));
                    refused.context("cannot commit; does the group still have members?")
                })?;
                for (topic, partition, offset) in offsets {
                    println!("{} {partition} moved to {offset}", printable(topic));
                }
            }
        }
    }
    bail!("the broker keeps answering with older offsets, or none")
}
