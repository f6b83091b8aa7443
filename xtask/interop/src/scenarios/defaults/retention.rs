//! Retention has passed the group by one record.

use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Scenario, Topic, WAIT_LIMIT};
use kafka_consumer::tracker::Notice;
use xtask::process::wait_for;

use super::each;
use crate::scenarios::stage::Variant::{Assign, Classic, Kip848, Old};
use crate::scenarios::stage::brokers::VALUE;
use crate::scenarios::stage::reader::{Reader, notice};
use crate::scenarios::stage::{Driver, Stage};

const COMMITTED: i64 = 99;
const LOG_START: i64 = 100;
const LOG_END: i64 = 1000;

pub fn scenarios() -> Vec<Scenario> {
    let restart = |driver| move |stage: &Stage<'_>| restart_after_error(stage, driver);
    let all = [
        each(
            "earliest/retention-then-crash/blocking",
            &[Classic],
            &[Kip848, Old],
            restart(Driver::Blocking),
        ),
        each("earliest/retention-then-crash/tokio", &[Kip848], &[Classic], restart(Driver::Tokio)),
        each("earliest/retention", &[Classic, Kip848], &[Assign, Old], rest_is_read),
        each("latest/jump", &[Classic, Kip848], &[Old], jump_is_reported),
    ];
    all.into_iter().flatten().collect()
}

fn rest_is_read(stage: &Stage<'_>) -> Result<()> {
    let topic = pass_the_group(stage)?;
    let mut reader = stage.consumer().read([&topic])?;
    expect_gap(&mut reader, LOG_START)?;
    reader.expect_from_recv(LOG_START..LOG_END)
}

fn jump_is_reported(stage: &Stage<'_>) -> Result<()> {
    let topic = pass_the_group(stage)?;
    let mut reader = stage.consumer().latest().read([&topic])?;
    expect_gap(&mut reader, LOG_END)?;
    reader.expect_from_recv(stage.brokers.append(&topic, 0, 1)?)
}

/// The README's program ends on the error. Here it does not even close.
fn restart_after_error(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = pass_the_group(stage)?;
    let settings = stage.consumer_with_short_session()?;
    let first = settings.spawn(driver, &topic, &["recv"])?;
    first.wait()?;
    let history = first.history().clone();
    let error =
        history.named("recv_failed").next().with_context(|| first.log())?.json["error"].to_string();
    ensure!(error.contains("offsets 99 to 99 will never be read"), "it ended on {error}");
    ensure!(history.records.is_empty(), "records came before the error");
    settings.read([&topic])?.expect_from_recv(LOG_START..LOG_END).context("after the restart")
}

fn expect_gap(reader: &mut Reader, until: i64) -> Result<()> {
    let problem = reader.recv_problem()?;
    let is_gap = matches!(
        notice(&problem),
        Some(Notice::OutOfRange { offset: COMMITTED, resumed_at, .. }) if resumed_at == Some(until)
    );
    ensure!(is_gap, "a gap from {COMMITTED} to {until} was reported as: {problem}");
    Ok(())
}

/// Makes a topic whose log starts one record after the group's offset.
fn pass_the_group(stage: &Stage<'_>) -> Result<Topic> {
    let brokers = &stage.brokers;
    let topic = if brokers.is_old() {
        // It deletes only whole segments, for as long as `retention.bytes` would remain.
        const MESSAGE_OVERHEAD: usize = 34;
        let (topic, kept) = (brokers.name_topic(), (LOG_END - LOG_START) as usize);
        let limit = format!("retention.bytes={}", kept * (MESSAGE_OVERHEAD + VALUE.len()));
        brokers.cluster.create_topic_with(&topic.name, 1, &["segment.ms=500", &limit])?;
        brokers.append(&topic, 0, LOG_START as usize)?;
        thread::sleep(Duration::from_secs(1));
        brokers.append(&topic, 0, kept)?;
        topic
    } else {
        let topic = brokers.topic_with(LOG_END as usize)?;
        brokers.delete_records_before(&topic, LOG_START)?;
        topic
    };
    wait_for("retention", WAIT_LIMIT, || {
        Ok((brokers.log_start(&topic)? == LOG_START).then_some(()))
    })?;
    brokers.commit(&topic, &stage.group, COMMITTED)?;
    Ok(topic)
}
