//! With `commit.acks`, a crash repeats only what was not finished.

use std::process::Command;

use anyhow::{Result, ensure};
use interop::{Context, Scenario, Topic};
use xtask::kafka::Spec;
use xtask::process;

use crate::scenarios::stage::brokers::Brokers;
use crate::scenarios::stage::reader::close_at_deadline;
use crate::scenarios::stage::{SESSION, Stage, Variant};

const STUCK: i64 = 5;
const FINISHED: i64 = 10_000;

pub fn scenarios() -> Vec<Scenario> {
    let crash = |variant: Variant| {
        let body = move |cx: &Context<'_>| crash(&Stage::new(cx, variant)?);
        Scenario::new(format!("offsets/acks/crash/{variant}"), body).concurrent()
    };
    let refused = Scenario::new("offsets/acks/refused-size", refused_size).long_only();
    vec![crash(Variant::Classic), crash(Variant::Kip848), refused]
}

fn crash(stage: &Stage<'_>) -> Result<()> {
    let end = STUCK + 1 + FINISHED;
    let topic = stage.brokers.topic_with(STUCK as usize + 1)?;
    for _ in 0..FINISHED / 1000 {
        stage.brokers.append(&topic, 0, 1000)?;
    }
    let settings = stage.consumer_with_short_session()?.set("commit.acks", true);

    let first = read_and_crash(stage, &topic, end)?;
    ensure!(first.iter().copied().eq(0..end), "the first owner read {} records", first.len());
    ensure!(stage.committed(&topic)? == Some(STUCK), "the commit passed the stuck record");

    // The record is stuck again, and this owner's commit must keep what the first one finished.
    stage.brokers.append(&topic, 0, 1)?;
    let second = read_and_crash(stage, &topic, 2)?;
    ensure!(second == [STUCK, end], "the second owner read {second:?}");

    let last = stage.brokers.append(&topic, 0, 1)?;
    let mut third = settings.read([&topic])?;
    third.expect(STUCK..STUCK + 1)?;
    third.expect(last.clone())?;
    third.finish()?;
    ensure!(
        stage.committed(&topic)? == Some(last.end),
        "the commit did not pass the skipped records"
    );
    Ok(())
}

/// Kills a consumer with SIGKILL once it has committed `count` records. Gives all that it read.
fn read_and_crash(stage: &Stage<'_>, topic: &Topic, count: i64) -> Result<Vec<i64>> {
    let mut cargo = process::cargo();
    cargo.args(["build", "--quiet", "--manifest-path", "xtask/interop/Cargo.toml"]);
    process::run(cargo.args(["--bin", "stuck_record"]))?;

    let session = match stage.variant {
        Variant::Kip848 => "group.protocol=consumer\ngroup.consumer.session.timeout.ms",
        _ => "session.timeout.ms",
    };
    let properties = format!(
        "bootstrap.servers={}\ngroup.id={}\ncommit.acks=true\n{session}={}",
        topic.bootstrap,
        stage.group,
        SESSION.as_millis()
    );
    let mut command = Command::new(xtask::target_dir().join("debug/stuck_record"));
    command.args([&properties, &topic.name, &STUCK.to_string(), &count.to_string()]);
    let child = stage.cx.adopt("stuck_record", &mut command)?;
    child.wait_until("its commit", |it| it.named("committed").next().is_some())?;
    child.kill()?;
    Ok(child.history().records.iter().map(|record| record.offset).collect())
}

/// The broker takes 100 bytes of metadata, and the ranges need about 1,000.
fn refused_size(cx: &Context<'_>) -> Result<()> {
    let spec = Spec::default().with_property("offset.metadata.max.bytes", "100");
    let brokers = Brokers::start(cx, spec)?;
    let mut stage = Stage { cx, brokers, variant: Variant::Classic, group: String::new() };
    for variant in [Variant::Classic, Variant::Kip848] {
        // After the first commit the limit is halved with each, from 1,000 down to 62 bytes.
        for (commits, next_offsets) in [(1, [STUCK, STUCK + 1]), (5, [STUCK, STUCK + 2])] {
            (stage.variant, stage.group) = (variant, cx.unique_name());
            let topic = stage.brokers.topic_with(1000)?;
            let settings = stage.consumer().set("commit.acks", true);
            let settings = settings.set("enable.auto.commit", false);
            let mut consumer = settings.read([&topic])?.consumer;
            let _deadline = close_at_deadline(consumer.handle());
            for _ in 0..1000 {
                let record = consumer.recv_owned()?;
                if record.offset() < STUCK || record.offset() % 2 == 0 {
                    consumer.ack(record.receipt());
                }
            }
            consumer.set_commit_metadata(&topic.name, 0, "ours")?;
            (0..commits).try_for_each(|_| consumer.commit().map(drop))?;
            consumer.close()?;

            let mut next = settings.read([&topic])?;
            next_offsets.into_iter().try_for_each(|offset| next.expect(offset..offset + 1))?;
            let text = next.consumer.partitions().pop().and_then(|it| it.committed_metadata);
            ensure!(text.as_deref() == Some("ours"), "the text came back as {text:?}");
        }
    }
    Ok(())
}
