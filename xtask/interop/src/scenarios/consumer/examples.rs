//! The examples, run as a user would. The sink and the pools have their scenarios in `services`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use interop::{Client, Context, Scenario, Topic, WAIT_LIMIT, admin, checks, example};
use xtask::process::{self, Child};

const RECORDS: usize = 600;

pub fn scenarios() -> Vec<Scenario> {
    let scenario = |name, body: fn(&Context<'_>) -> Result<()>| {
        Scenario::new(format!("consumer/examples/{name}"), body)
    };
    vec![
        scenario("shortest", shortest),
        scenario("mio", |cx| {
            at_most_lines("mio_loop.rs", 150)?;
            reads_and_commits(cx, &example("mio_loop")?)
        }),
        scenario("monoio", |cx| reads_and_commits(cx, &build("kafka-consumer", "monoio")?))
            .long_only(),
        scenario("other-codec", other_codec).long_only(),
    ]
}

/// Runs `program HOST:PORT TOPIC GROUP COUNT`, with how many records it should read.
pub fn reads_and_commits(cx: &Context<'_>, program: &Path) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 3)?, cx.unique_name());
    let mut command = Command::new(program);
    read_and_committed_by(cx, command.args([&topic.bootstrap, &topic.name, &group]), &topic, &group)
}

/// Fills the topic, and runs `command` with the number of its records as one more argument.
pub fn read_and_committed_by(
    cx: &Context<'_>,
    command: &mut Command,
    topic: &Topic,
    group: &str,
) -> Result<()> {
    let produced = cx.fill(topic, RECORDS)?;
    let (mut child, log) = start(cx, command.arg(RECORDS.to_string()))?;
    let (status, printed) = (child.wait(WAIT_LIMIT)?, fs::read_to_string(&log)?);
    let remarks = fs::read_to_string(log.with_extension("err"))?;
    ensure!(status.success(), "it ended with {status}:\n{}", process::tail(&remarks, 5));

    let line = |((partition, offset), value): (&(_, _), &Option<String>)| {
        format!("{partition}@{offset}: {}", value.as_deref().unwrap_or_default())
    };
    let mut read: Vec<_> = printed.lines().filter(|line| line.contains('@')).collect();
    read.sort_unstable();
    ensure!(
        read.iter().eq(&BTreeSet::from_iter(produced.iter().map(line))),
        "it read other records"
    );
    let committed = admin::committed(topic, group)?;
    ensure!(committed.values().sum::<i64>() == RECORDS as i64, "it committed {committed:?}");
    println!("{RECORDS} records, each once, and all committed");
    Ok(())
}

fn shortest(cx: &Context<'_>) -> Result<()> {
    at_most_lines("shortest.rs", 20)?;
    let topic = Topic { bootstrap: cx.kafka()?.bootstrap(), name: "orders".into(), partitions: 1 };
    admin::create_topic(&topic)?;
    admin::append(&topic, 0, &["an order"])?;
    let (_running, log) = start(cx, Command::new(example("shortest")?).arg(&topic.bootstrap))?;
    process::wait_for("the record from before its start", WAIT_LIMIT, || {
        Ok(fs::read_to_string(&log)?.contains("0@0: an order\n").then_some(()))
    })
}

/// It leads, and shares the topic with Java.
fn other_codec(cx: &Context<'_>) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 4)?, cx.unique_name());
    let mut command = Command::new(build("kafka-group", "other-codec")?);
    let (mut child, log) = start(cx, command.args([&topic.bootstrap, &topic.name, &group, "2"]))?;
    process::wait_for("its assignment", WAIT_LIMIT, || {
        Ok((fs::metadata(&log)?.len() > 0).then_some(()))
    })?;
    let java = cx.consumer(Client::Java, &topic, &group).start()?;
    let (status, printed) = (child.wait(WAIT_LIMIT)?, fs::read_to_string(log)?);
    ensure!(status.success() && printed == "[0, 1, 2, 3]\n[2, 3]\n", "{status}: {printed:?}");
    checks::settled([&java], &topic)?;
    java.stop()
}

/// Standard error goes beside the log, as `.err`: in one file it could split a record's line.
pub fn start(cx: &Context<'_>, command: &mut Command) -> Result<(Child, PathBuf)> {
    let log = cx.dir().join(format!("{}.log", cx.unique_name()));
    let remarks = fs::File::create(log.with_extension("err"))?;
    Ok((Child::spawn(process::log_to(command, &log)?.stderr(remarks))?, log))
}

/// Builds an example that is a package of its own.
pub fn build(package: &str, name: &str) -> Result<PathBuf> {
    let manifest = format!("{package}/examples/{name}/Cargo.toml");
    process::run(process::cargo().args(["build", "--quiet", "--manifest-path", &manifest]))?;
    Ok(xtask::target_dir().join(format!("debug/{name}-example")))
}

pub fn at_most_lines(name: &str, most: usize) -> Result<()> {
    let source = xtask::root().join(format!("kafka-consumer/examples/{name}"));
    let lines = fs::read_to_string(source)?.lines().count();
    println!("{name} has {lines} lines");
    ensure!(lines <= most, "it should have at most {most}");
    Ok(())
}
