//! Moves a group's offsets from ZooKeeper to the broker, on a cluster that runs in ZooKeeper mode.
//! Stop the group's consumers first.
//!
//! ```text
//! cargo run -p kafka-offsets --features wire --example migrate -- 127.0.0.1:9092 billing orders
//! ```

mod common;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use common::printable;
use kafka_cluster::admin::Destination;
use kafka_cluster::{Admin, Config};
use kafka_offsets::wire::zookeeper::{commit_request, fetch_request, read_fetch, read_refusals};
use kafka_offsets::zookeeper::{Location, Migration, Step};
use kafka_wire::ErrorCode;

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
    let admin = Admin::new(&Config::new(bootstrap))?;
    let topics = admin.describe_topics(topics).wait()?;
    let partitions = topics
        .iter()
        .flat_map(|(name, topic)| topic.partitions.iter().map(move |it| (&**name, it.partition)));
    drive(&mut Migration::new(partitions), &admin, group)?;
    println!("the broker is behind ZooKeeper in no partition");
    Ok(())
}

fn drive(migration: &mut Migration<'_>, admin: &Admin, group: &str) -> Result<()> {
    let coordinator = Destination::group(group);
    for _ in 0..MAX_STEPS {
        match migration.poll_step() {
            None => return Ok(()),
            Some(Step::Fetch(location, partitions)) => {
                fetch_request(location, group, &partitions, |request, version| -> Result<()> {
                    let reply = admin.send(coordinator, request, version..=version).wait();
                    let reply = reply.context(
                        "cannot fetch the offsets; only a cluster on ZooKeeper has both kinds",
                    )?;
                    let response = reply.decode()?;
                    for (topic, partition, found) in read_fetch(location, &response) {
                        match found {
                            Ok(offset) => {
                                migration.handle_offset(location, topic, partition, offset)
                            }
                            Err(code) => {
                                return Err(ErrorCode::new(code)).context("cannot fetch an offset");
                            }
                        }
                    }
                    Ok(())
                })?;
            }
            Some(Step::Commit(offsets)) => {
                commit_request(Location::Broker, group, &offsets, |request, version| {
                    let reply = admin.send(coordinator, request, version..=version).wait()?;
                    let response = reply.decode()?;
                    let refused = read_refusals(&response)
                        .try_for_each(|(_, _, code)| Err(ErrorCode::new(code)));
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
