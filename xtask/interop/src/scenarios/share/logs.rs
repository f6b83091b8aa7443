//! Logs that have more than plain records: markers, aborted data, holes and compressed batches.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Connection, Record, TransactionalProducer, WAIT_LIMIT, admin, now_ms};
use kafka_consumer::AcquireMode;
use kafka_consumer::Isolation;
use kafka_consumer::share::{AckType, Outcome, Start};
use kafka_wire::records::Compression;
use xtask::process::wait_for;

use super::group::{BRISK, COMMITTED, EARLIEST, Group};
use super::member::{Member, QUIET, fresh, same};
use crate::scenarios::records::MODES;
use crate::scenarios::records::partition::{self, Partition};

/// Kafka's defaults skip old records and show aborted ones, and the member says so. The marker comes
/// after its records are accepted, so a reply acquires nothing else.
pub async fn default_settings(group: Group) -> Result<()> {
    group.create_topic(&[])?;
    group.set(&[BRISK])?;
    group.append(0, 3)?;
    let mut member = group.join()?;
    // The group's start is fixed by its first fetch, which nothing tells us of.
    let mut producer = TransactionalProducer::new(&group.topic, group.topic.name.clone())?;
    let mut end = 3;
    let (_, first, _) = loop {
        ensure!(end < 60, "no record came");
        send(&mut producer, 1)?;
        end += 1;
        if let Some(delivery) = member.next_within(QUIET).await? {
            break delivery;
        }
    };
    ensure!(first >= 3, "offset {first} is older than the group");
    let rest = member.accept((end - first - 1) as usize).await?;
    same("the open transaction", rest, fresh(0, first + 1..end))?;
    end_transaction(&group, &mut producer, false, end + 1)?;
    member.expect_nothing(QUIET).await?;
    group.wait_until_finished()?;
    member.expect_nothing(QUIET).await?;
    same(
        "the last event",
        member.acknowledged.last(),
        Some(&(end, AckType::Gap, Outcome::Confirmed)),
    )?;
    same("the settings", settings(&member), vec![(Start::Latest, Isolation::ReadUncommitted, true)])
}

pub async fn transactions(group: Group) -> Result<()> {
    group.create(&[])?;
    let mut producer = TransactionalProducer::new(&group.topic, group.topic.name.clone())?;
    for (commit, end) in [(true, 4), (false, 8), (true, 12), (false, 16)] {
        send(&mut producer, 3)?;
        end_transaction(&group, &mut producer, commit, end)?;
    }
    let mut member = group.join()?;
    same("the records", member.accept(6).await?, fresh(0, (0..3).chain(8..11)))?;
    member.expect_nothing(QUIET).await?;
    group.wait_until_finished()?;
    same(
        "the settings",
        settings(&member),
        vec![(Start::Earliest, Isolation::ReadCommitted, false)],
    )
}

/// Compaction leaves holes at the start of a batch, in its middle and at its end, and removes a whole one.
pub async fn compacted(group: Group) -> Result<()> {
    let eager =
        [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    group.create_topic(&eager)?;
    group.set(&[EARLIEST, COMMITTED, BRISK])?;
    let left = [1, 3, 9, 10, 11];
    {
        let mut connection = Connection::open(&group.topic.bootstrap)?;
        let mut log = Partition::new(&mut connection, &group.topic, 0);
        for keys in ["xaxbxx", "xxx", "cx", "d"] {
            let records = Vec::from_iter(keys.chars().map(|key| record(key.into())));
            log.append(&partition::build(&records, Compression::None, |it| it)?)?;
            // The next batch then starts a segment. The last segment is never compacted.
            thread::sleep(Duration::from_millis(200));
        }
        wait_for("compaction", WAIT_LIMIT, || {
            Ok(log.read(12, false)?.records.iter().map(|it| it.offset).eq(left).then_some(()))
        })?;
    }
    // One offset at a time, so that some replies acquire only holes.
    let mut member = group.join_with(&group.config().with_max_poll_records(1))?;
    same("the records", member.accept(left.len()).await?, fresh(0, left))?;
    member.expect_nothing(QUIET).await?;
    group.wait_until_finished()
}

/// One member takes each batch in slices. The next is given whole batches, which is more than it asks for.
pub async fn compressed(group: Group) -> Result<()> {
    const EACH: usize = 30;
    group.create(&[])?;
    let mut offsets = 0..;
    for mode in [AcquireMode::RecordLimit, AcquireMode::BatchOptimized] {
        let first = offsets.start;
        for (_, codec) in MODES {
            let records = offsets.by_ref().take(EACH).map(|it: i64| record(it.to_string()));
            let batch = partition::build(&Vec::from_iter(records), codec, |it| it)?;
            let mut connection = Connection::open(&group.topic.bootstrap)?;
            Partition::new(&mut connection, &group.topic, 0).append(&batch)?;
        }
        let config = group.config().with_max_poll_records(7).with_acquire_mode(mode);
        let mut member = group.join_with(&config)?;
        for offset in first..offsets.start {
            same("a record", member.next().await?, (0, offset, 1))?;
            let (found, written) = (member.keep()?, record(offset.to_string()));
            same("its value", found.value(), written.value.as_deref().map(str::as_bytes))?;
            member.ack(found.receipt());
        }
        member.close().await?;
    }
    group.wait_until_finished()
}

fn record(key: String) -> Record {
    Record { timestamp: now_ms(), value: Some(key.repeat(50)), key: Some(key), ..Record::default() }
}

fn send(producer: &mut TransactionalProducer, count: usize) -> Result<()> {
    producer.send(count, |set_up| admin::batch(&vec!["a value"; count], set_up))
}

/// Waits for the marker, after which the log ends at `end`.
fn end_transaction(
    group: &Group,
    producer: &mut TransactionalProducer,
    commit: bool,
    end: i64,
) -> Result<()> {
    producer.end(commit)?;
    wait_for("the marker", WAIT_LIMIT, || {
        Ok((admin::log_end(&group.topic, 0)? == end).then_some(()))
    })
}

fn settings(member: &Member) -> Vec<(Start, Isolation, bool)> {
    member.settings.iter().map(|it| (it.start, it.isolation, it.is_laxer_than_configured)).collect()
}
