//! `isolation.level` is `read_committed`.

use anyhow::{Context as _, Result, ensure};
use interop::{Scenario, TransactionalProducer, admin};
use kafka_consumer::tracker::{Notice, Target};

use super::each;
use crate::scenarios::stage::Stage;
use crate::scenarios::stage::Variant::{Classic, Kip848, Old};
use crate::scenarios::stage::brokers::VALUE;

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("read-committed/open", &[Classic, Kip848], &[], open_transaction),
        each("read-committed/aborted", &[Classic, Kip848], &[], aborted),
        each("read-committed/no-transactions", &[Old], &[], broker_without_transactions),
    ];
    all.into_iter().flatten().collect()
}

fn aborted(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(10)?;
    let mut producer = TransactionalProducer::new(&topic, stage.cx.unique_name())?;
    for commit in [false, true] {
        send_five(&mut producer)?;
        producer.end(commit)?;
    }
    let mut reader = stage.consumer().read([&topic])?;
    reader.expect_from_recv(0..10)?;
    // A transaction cannot start before the marker of the last is written, which has offset 15.
    reader.expect_from_recv(16..21)
}

fn open_transaction(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(10)?;
    let mut producer = TransactionalProducer::new(&topic, stage.cx.unique_name())?;
    send_five(&mut producer)?;
    let high_watermark = stage.brokers.append(&topic, 0, 10)?.end;

    let mut reader = stage.consumer().read([&topic])?;
    reader.expect(0..10)?;
    let is_the_transaction = |notice| matches!(notice, Notice::OpenTransaction { offset: 10, .. });
    reader.poll_until("a word of the transaction", |it| {
        ensure!(it.records.len() == 10, "a record of an open transaction was delivered");
        Ok(it.notices().any(is_the_transaction))
    })?;
    let urgent = reader.problems.iter().find(|problem| problem.needs_attention());
    ensure!(urgent.is_none(), "`recv` would have failed with {urgent:?}");
    let partition = reader.consumer.partitions().pop().context("no partition")?;
    ensure!(partition.held_up_by.is_some_and(is_the_transaction), "{partition:?} does not say so");
    ensure!(partition.lag == Some(15), "the lag to the high watermark is 15: {partition:?}");

    producer.end(true)?;
    reader.expect_from_recv(10..high_watermark)
}

/// Neither its Fetch nor its ListOffsets has a field for the isolation level.
fn broker_without_transactions(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let mut reader = stage.consumer().read([&topic])?;
    reader.expect(0..10)?;
    reader.consumer.seek(&topic.name, 0, Target::End)?;
    reader.poll_until("a lag of 0", |it| {
        Ok(it.consumer.partitions().first().is_some_and(|partition| partition.lag == Some(0)))
    })?;
    reader.expect(stage.brokers.append(&topic, 0, 10)?)?;
    ensure!(reader.notices().next().is_none(), "it reported {:?}", reader.problems);
    Ok(())
}

fn send_five(producer: &mut TransactionalProducer) -> Result<()> {
    producer.send(5, |set_up| admin::batch(&[VALUE; 5], set_up))
}
