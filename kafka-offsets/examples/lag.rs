//! Prints a group's committed offset, log end, lag and owner for each partition. It needs Kafka
//! 0.10.2 or later.
//!
//! ```text
//! cargo run -p kafka-offsets --features wire --example lag -- 127.0.0.1:9092 billing
//! ```

mod common;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use common::cluster::{Cluster, END, check, retry};
use common::connection::Connection;
use common::printable;
use kafka_group::assignor::Assignment;
use kafka_wire::messages::{
    ConsumerGroupDescribeRequest, DescribeGroupsRequest, OffsetFetchRequest,
};
use kafka_wire::{ErrorCode, List};

/// By topic and partition.
type Table = BTreeMap<String, BTreeMap<i32, Row>>;

#[derive(Default)]
struct Row {
    committed: Option<i64>,
    owner: Option<String>,
}

fn main() -> ExitCode {
    common::run(lag)
}

fn lag(arguments: &[&str]) -> Result<()> {
    let &[bootstrap, group] = arguments else { bail!("usage: lag HOST:PORT GROUP") };
    let mut cluster = Cluster::new(bootstrap);
    let table = retry(|| {
        let coordinator = cluster.coordinator(group)?;
        let mut table = Table::new();
        add_offsets(&mut table, coordinator, group)?;
        if !add_consumer_owners(&mut table, coordinator, group)? {
            add_classic_owners(&mut table, coordinator, group)?;
        }
        Ok(table)
    })?;
    ensure!(!table.is_empty(), "group {group} has no offsets and owns no partitions");

    let mut lines =
        vec![["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OWNER"].map(String::from)];
    for (topic, rows) in table {
        // One topic that is gone or leaderless should not hide the others.
        let ends = retry(|| cluster.offsets(&topic, END)).unwrap_or_else(|error| {
            eprintln!("{}", printable(&format!("{error:#}")));
            BTreeMap::new()
        });
        for (partition, Row { committed, owner }) in rows {
            let end = ends.get(&partition).copied();
            let lag = end.zip(committed).map(|(end, committed)| end.saturating_sub(committed));
            let [committed, end, lag] =
                [committed, end, lag].map(|n| n.map_or("-".into(), |n| n.to_string()));
            let owner = printable(owner.as_deref().unwrap_or("-"));
            lines.push([printable(&topic), partition.to_string(), committed, end, lag, owner]);
        }
    }
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3, 4].map(width);
    let mut out = io::stdout().lock();
    for [cells @ .., owner] in &lines {
        for (cell, width) in cells.iter().zip(widths) {
            write!(out, "{cell:width$}  ")?;
        }
        writeln!(out, "{owner}")?;
    }
    Ok(())
}

fn row<'a>(table: &'a mut Table, topic: &str, partition: i32) -> &'a mut Row {
    table.entry(topic.into()).or_default().entry(partition).or_default()
}

fn add_offsets(table: &mut Table, coordinator: &mut Connection, group: &str) -> Result<()> {
    let request = OffsetFetchRequest::new().with_group_id(group).with_topics(None);
    let response = coordinator.call(&request, coordinator.version::<OffsetFetchRequest>(2..=7)?)?;
    check(response.error_code()).context("cannot fetch the offsets")?;
    for topic in response.topics() {
        for found in topic.partitions() {
            check(found.error_code()).context("cannot fetch an offset")?;
            let committed = Some(found.committed_offset()).filter(|&offset| offset >= 0);
            row(table, topic.name(), found.partition_index()).committed = committed;
        }
    }
    Ok(())
}

/// Returns whether it is a KIP-848 group.
fn add_consumer_owners(
    table: &mut Table,
    coordinator: &mut Connection,
    group: &str,
) -> Result<bool> {
    let Ok(version) = coordinator.version::<ConsumerGroupDescribeRequest>(0..=1) else {
        return Ok(false);
    };
    let groups = [group];
    let request = ConsumerGroupDescribeRequest::new().with_group_ids(List::of(&groups));
    let found = coordinator.call(&request, version)?.groups().first().context("no group listed")?;
    if let ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION =
        ErrorCode::new(found.error_code())
    {
        return Ok(false);
    }
    check(found.error_code()).context("cannot describe the group")?;
    for member in found.members() {
        for topic in member.assignment().topic_partitions() {
            for partition in topic.partitions() {
                row(table, topic.topic_name(), partition).owner = Some(member.member_id().into());
            }
        }
    }
    Ok(true)
}

fn add_classic_owners(table: &mut Table, coordinator: &mut Connection, group: &str) -> Result<()> {
    let groups = [group];
    let request = DescribeGroupsRequest::new().with_groups(List::of(&groups));
    let version = coordinator.version::<DescribeGroupsRequest>(0..=5)?;
    let found = coordinator.call(&request, version)?.groups().first().context("no group listed")?;
    check(found.error_code()).context("cannot describe the group")?;
    if found.protocol_type() != "consumer" {
        return Ok(());
    }
    for member in found.members() {
        for (topic, partition) in Assignment::parse(member.member_assignment())?.partitions() {
            row(table, topic, partition).owner = Some(member.member_id().into());
        }
    }
    Ok(())
}
