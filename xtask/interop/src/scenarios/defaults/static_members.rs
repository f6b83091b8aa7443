//! A static member comes back with another subscription, or before its old session has ended.

use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Scenario, Topic, WAIT_LIMIT, checks};
use kafka_consumer::ProblemKind;
use kafka_consumer::driver::Error;
use kafka_consumer::member::ErrorKind;

use super::each;
use crate::scenarios::stage::Variant::{Classic, Kip848};
use crate::scenarios::stage::reader::Reader;
use crate::scenarios::stage::{Driver, SESSION, Stage};

const INSTANCE_ID: &str = "group.instance.id";

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("static/one-more-topic", &[Classic, Kip848], &[], one_more_topic),
        each("static/killed", &[Kip848], &[], killed_and_restarted),
        each("static/duplicate", &[Kip848], &[], duplicate),
    ];
    all.into_iter().flatten().collect()
}

/// A classic coordinator gives a returning follower its old assignment, and tells the leader nothing.
fn one_more_topic(stage: &Stage<'_>) -> Result<()> {
    let shared = Topic { partitions: 2, ..stage.brokers.name_topic() };
    stage.brokers.create(&shared)?;
    let added = stage.brokers.topic_with(100)?;
    let leader =
        stage.consumer().set(INSTANCE_ID, "first").spawn(Driver::Blocking, &shared, &["poll"])?;
    leader.wait_until("its assignment", |it| !it.assignment.is_empty())?;

    let follower = stage.consumer().set(INSTANCE_ID, "second");
    let mut before = follower.read([&shared])?;
    before.await_assignment()?;
    before.consumer.close()?;
    if stage.variant == Classic {
        let leaders = checks::leaders(&stage.brokers.cluster, &stage.group)?;
        let (_, leader) = leaders.last_key_value().context("nobody has led")?;
        ensure!(leader.starts_with("first-"), "the leader is {leader}");
    }

    let mut after = follower.read([&shared, &added])?;
    after.expect(0..100)?;
    ensure!(after.records.iter().all(|record| record.topic == added.name), "it read another topic");
    Ok(())
}

fn killed_and_restarted(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let settings = stage.consumer_with_short_session()?.set(INSTANCE_ID, "only");
    let killed = settings.spawn(Driver::Blocking, &topic, &["poll 1"])?;
    killed.wait_until("a record", |it| !it.records.is_empty())?;
    killed.kill()?;

    let mut restarted = settings.read([&topic])?;
    restarted.expect(0..100)?;
    ensure_said_that_it_waits(&restarted)
}

fn duplicate(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let settings = stage.consumer_with_short_session()?.set(INSTANCE_ID, "only");
    let mut holder = settings.read([&topic])?;
    holder.expect(0..100)?;

    let start = Instant::now();
    let mut second = settings.read([&topic])?;
    let error = loop {
        ensure!(start.elapsed() < WAIT_LIMIT, "the duplicate waits for ever");
        if let Err(error) = second.poll() {
            break error;
        }
    };
    ensure!(start.elapsed() >= SESSION, "it gave up before a session was over: {error}");
    let Error::Consumer(cause) = &error else { bail!("it failed with: {error}") };
    let is_in_use = matches!(**cause, kafka_consumer::Error::Group(it) if it.kind() == ErrorKind::InstanceIdInUse);
    ensure!(is_in_use, "it failed with: {error}");
    ensure_said_that_it_waits(&second)?;

    holder.expect(stage.brokers.append(&topic, 0, 10)?)?;
    ensure!(holder.assignments.len() == 1, "the holder lost its partition meanwhile");
    Ok(())
}

/// It must be an event that `recv` passes over.
fn ensure_said_that_it_waits(reader: &Reader) -> Result<()> {
    let problems = &reader.problems;
    let waits = problems.iter().any(|problem| {
        matches!(problem.kind(), ProblemKind::Group(it) if it.kind() == ErrorKind::AwaitsInstanceId)
    });
    ensure!(waits && !problems.iter().any(|it| it.needs_attention()), "it reported {problems:?}");
    Ok(())
}
