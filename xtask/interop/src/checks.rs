//! What scenarios wait for and assert about a group.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use xtask::kafka::{Cluster, Jvm, Tool, Version};
use xtask::process;

use crate::{Consumer, Produced, Protocol, Topic, WAIT_LIMIT};

/// Waits until each of `members` owns a partition and each partition of `topic` has exactly one
/// owner, with no change for a second. Returns who owns what, in the order of `members`.
pub fn settled<'a>(
    members: impl IntoIterator<Item = &'a Consumer>,
    topic: &Topic,
) -> Result<Vec<BTreeSet<i32>>> {
    let members: Vec<_> = members.into_iter().collect();
    let (mut last, mut since) = (Vec::new(), Instant::now());
    let settled = process::wait_for("a disjoint and complete assignment", WAIT_LIMIT, || {
        members.iter().try_for_each(|member| member.ensure_running())?;
        let now: Vec<_> = members.iter().map(|member| member.assignment()).collect();
        if now != last {
            (last, since) = (now, Instant::now());
        }
        let mut owned: Vec<_> = last.iter().flatten().copied().collect();
        owned.sort_unstable();
        let whole = owned.into_iter().eq(0..topic.partitions as i32);
        let shared = last.iter().all(|partitions| !partitions.is_empty());
        Ok((whole && shared && since.elapsed() >= Duration::from_secs(1)).then_some(()))
    });
    let names = members.iter().map(|member| member.name());
    settled.with_context(|| format!("with {:?}", names.zip(&last).collect::<Vec<_>>()))?;
    Ok(last)
}

/// Waits until `consumers`, running or not, have handled the last record of each partition. Then
/// checks that they have seen every record with its value, and returns the number of repeats.
pub fn nothing_lost<'a>(
    consumers: impl IntoIterator<Item = &'a Consumer>,
    produced: &Produced,
) -> Result<usize> {
    ensure!(!produced.is_empty(), "nothing was produced");
    let consumers: Vec<_> = consumers.into_iter().collect();
    let mut unread: BTreeMap<i32, i64> = produced.keys().copied().collect();
    let mut scanned = vec![0; consumers.len()];
    let mut seen = HashMap::<_, usize>::new();
    let reached_end = process::wait_for("the last records", WAIT_LIMIT, || {
        for (consumer, scanned) in consumers.iter().zip(&mut scanned) {
            let history = consumer.history();
            for record in &history.records[*scanned..] {
                let place = (record.partition, record.offset);
                let expected = produced.get(&place);
                let name = consumer.name();
                ensure!(
                    expected == Some(&record.value),
                    "{name} read {record:?}, not {expected:?}"
                );
                *seen.entry(place).or_default() += 1;
            }
            *scanned = history.records.len();
        }
        unread.retain(|&partition, &mut last| !seen.contains_key(&(partition, last)));
        // One consumer's last lines can be read before another's earlier ones.
        Ok((seen.len() == produced.len()).then_some(()))
    });
    reached_end.with_context(|| {
        let first = produced.keys().find(|place| !seen.contains_key(place));
        let (seen, all) = (seen.len(), produced.len());
        format!(
            "{seen} of {all} records seen, first missing {first:?}, ends not reached {unread:?}"
        )
    })?;
    Ok(seen.values().sum::<usize>() - seen.len())
}

/// Checks, by the times of their events, that no two of `consumers` ever owned a partition at
/// once, and that each handled records only of partitions that it owned. It is for groups in which
/// nobody crashed or was evicted.
pub fn exclusive_ownership<'a>(consumers: impl IntoIterator<Item = &'a Consumer>) -> Result<()> {
    let mut tenures = Vec::new();
    for consumer in consumers {
        let (history, name) = (consumer.history(), consumer.name());
        let mut owned = BTreeMap::new();
        let mut checked = 0;
        let mut check_records = |owned: &BTreeMap<i32, i64>, end: usize| {
            let stray =
                history.records[checked..end].iter().find(|r| !owned.contains_key(&r.partition));
            checked = end;
            stray.map_or(Ok(()), |record| bail!("{name} handled {record:?} without owning it"))
        };
        for event in &history.events {
            check_records(&owned, event.records_before)?;
            let released = match event.name.as_str() {
                "partitions_assigned" => {
                    for &partition in &event.partitions {
                        owned.entry(partition).or_insert(event.time);
                    }
                    continue;
                }
                "partitions_revoked" => event.partitions.clone(),
                "shutdown_complete" => owned.keys().copied().collect(),
                _ => continue,
            };
            for partition in released {
                tenures.extend(
                    owned.remove(&partition).map(|from| (partition, from, event.time, name)),
                );
            }
        }
        check_records(&owned, history.records.len())?;
        tenures
            .extend(owned.into_iter().map(|(partition, from)| (partition, from, i64::MAX, name)));
    }
    tenures.sort_unstable();
    for &[(partition, _, until, first), (next, from, _, second)] in tenures.array_windows() {
        ensure!(
            partition != next || until <= from,
            "{second} got partition {partition} at {from}, which {first} held until {until}"
        );
    }
    Ok(())
}

fn describe(topic: &Topic, group: &str, flags: &[&str]) -> Result<String> {
    let mut tool = Jvm::new(Version::V4_4)?.command(Tool::CONSUMER_GROUPS)?;
    tool.args(["--bootstrap-server", &topic.bootstrap, "--timeout", "60000"]);
    process::output(tool.args(["--describe", "--group", group]).args(flags))
}

/// A KIP-848 group's epoch according to Kafka's consumer-groups tool.
pub fn group_epoch(topic: &Topic, group: &str) -> Result<i32> {
    let table = describe(topic, group, &["--state", "--verbose"])?;
    // Counted from the right: the coordinator's column has a space in it.
    let mut rows = table.trim().lines().map(|line| line.split_whitespace().rev());
    let column = rows.next().and_then(|mut titles| titles.position(|title| title == "GROUP-EPOCH"));
    let epoch = column.and_then(|column| rows.next()?.nth(column)?.parse().ok());
    epoch.with_context(|| format!("no group epoch in:\n{}", process::tail(&table, 5)))
}

/// The number that each rebalance of `group` raises: its generation, or under KIP-848 its epoch.
pub fn generation(
    cluster: &Cluster,
    topic: &Topic,
    group: &str,
    protocol: Protocol,
) -> Result<i32> {
    match protocol {
        Protocol::Consumer => group_epoch(topic, group),
        _ => Ok(leaders(cluster, group)?.pop_last().context("no generation")?.0),
    }
}

/// Each partition's lag according to Kafka's consumer-groups tool. One that `group` has committed
/// nothing for is left out.
pub fn lag(topic: &Topic, group: &str) -> Result<BTreeMap<i32, i64>> {
    let table = describe(topic, group, &[])?;
    let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, name, partition, _, _, lag, ..] if name == topic.name => {
            Some((partition.parse().ok()?, lag.parse().ok()?))
        }
        _ => None,
    };
    Ok(table.lines().filter_map(row).collect())
}

/// Checks with Kafka's consumer-groups tool that `group` has committed the end of every partition.
pub fn no_lag(topic: &Topic, group: &str) -> Result<()> {
    let lag = lag(topic, group)?;
    let none = (0..topic.partitions as i32).map(|partition| (partition, 0)).collect();
    ensure!(lag == none, "the lag of each partition should be 0, and is {lag:?}");
    Ok(())
}

/// Each generation of the classic group `group` that got an assignment, with the member id of the
/// leader that made it, as the brokers logged them.
pub fn leaders(cluster: &Cluster, group: &str) -> Result<BTreeMap<i32, String>> {
    let middle = format!(" for group {group} for generation ");
    let entry = |line: &str| {
        let (leader, rest) =
            line.split_once("Assignment received from leader ")?.1.split_once(&middle)?;
        Some((rest.split_once('.')?.0.parse().ok()?, leader.to_owned()))
    };
    Ok(cluster.log()?.lines().filter_map(entry).collect())
}

/// Checks in the brokers' log that `consumer` made the latest assignment of the classic `group`.
pub fn led_by(cluster: &Cluster, group: &str, consumer: &Consumer) -> Result<()> {
    let (generation, leader) = leaders(cluster, group)?.pop_last().context("nobody has led")?;
    let name = consumer.name();
    ensure!(
        leader.starts_with(&format!("{name}-")),
        "{leader}, not {name}, led generation {generation}"
    );
    Ok(())
}
