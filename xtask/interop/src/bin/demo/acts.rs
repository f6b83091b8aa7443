//! What the demo shows. Every line is printed after it was observed, and anything else is an error.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use interop::{Consumer, checks};

use crate::stage::{PARTITIONS, Stage};

type Act = fn(&Stage<'_>) -> Result<()>;

pub const ALL: [(&str, Act); 5] = [
    ("Two consumers share a topic, and one leaves", share),
    ("A pause outlives a rebalance", pause),
    ("A slow handler does not loop", slow_handler),
    ("A crash commits nothing unprocessed", crash),
    ("A rolling restart causes no rebalance", rolling_restart),
];

fn share(stage: &Stage<'_>) -> Result<()> {
    let (a, b) = (stage.consumer().start()?, stage.consumer().start()?);
    let shares = checks::settled([&a, &b], &stage.topic)?;
    stage.say(format_args!("A is assigned {:?}, and B {:?}", shares[0], shares[1]));
    let mut produced = stage.produce(0..PARTITIONS, 250)?;
    checks::nothing_lost([&a, &b], &produced)?;
    stage.say(format_args!(
        "of {} records A read {}, and B {}",
        produced.len(),
        read(&a),
        read(&b)
    ));

    b.stop()?;
    let shares = checks::settled([&a], &stage.topic)?;
    stage.say(format_args!("B leaves, and the rebalance gives A {:?}", shares[0]));
    produced.extend(stage.produce(0..PARTITIONS, 250)?);
    let repeats = checks::nothing_lost([&a, &b], &produced)?;
    ensure!(repeats == 0, "{repeats} records were read twice");
    stage.say(format_args!("all {} records were read, each once", produced.len()));
    stage.await_commits(&produced)?;
    a.stop()
}

fn pause(stage: &Stage<'_>) -> Result<()> {
    let a = stage.consumer().start()?;
    let mut produced = stage.produce(0..PARTITIONS, 10)?;
    checks::nothing_lost([&a], &produced)?;
    a.send_line("pause")?;
    a.wait_until("the pause", |history| history.named("paused").count() == 1)?;
    let before = read(&a);
    produced.extend(stage.produce(0..PARTITIONS, 10)?);
    stage.say(format_args!("A pauses after {before} records, and as many again arrive"));

    let b = stage.consumer().start()?;
    let shares = checks::settled([&a, &b], &stage.topic)?;
    stage.say(format_args!("B joins: A gives everything up, and gets {:?} back", shares[0]));
    b.stop()?;
    checks::settled([&a], &stage.topic)?;
    ensure!(read(&a) == before, "A read records while it was paused");
    stage.say(format_args!("B leaves; through both rebalances A has read nothing"));

    a.send_line("resume")?;
    let repeats = checks::nothing_lost([&a, &b], &produced)?;
    ensure!(repeats == 0, "{repeats} records were read twice");
    stage.say(format_args!("A resumes, and reads the {} that B left", read(&a) - before));
    a.stop()
}

fn slow_handler(stage: &Stage<'_>) -> Result<()> {
    const DEADLINE_MS: u32 = 1000;
    const RECORD_MS: u32 = 1500;
    let produced = stage.produce(0..1, 3)?;
    let spec = stage.consumer().property("max.poll.interval.ms", DEADLINE_MS);
    let a = spec.flag("--process-ms", RECORD_MS).start()?;
    stage.say(format_args!(
        "each record takes A {RECORD_MS} ms, and max.poll.interval.ms is {DEADLINE_MS}"
    ));
    stage.await_commits(&produced)?;
    let evictions = a.history().named("partitions_revoked").count();
    a.stop()?;
    ensure!(evictions > 0, "A never missed its deadline");
    ensure!(read(&a) == produced.len(), "A handled {} of {} records", read(&a), produced.len());
    stage.say(format_args!(
        "A lost its partitions {evictions} times, and handled each of the {} records once",
        produced.len()
    ));
    Ok(())
}

fn crash(stage: &Stage<'_>) -> Result<()> {
    let produced = stage.produce(0..1, 400)?;
    // With an instance id the successor need not wait for the dead member's session to end.
    let spec = stage.consumer().instance_id("only");
    let a = spec.clone().flag("--shuffle-acks", 20).flag("--process-ms", 10).start()?;
    a.wait_until("some records", |history| history.records.len() >= 150)?;
    a.kill()?;
    let finished: BTreeSet<_> = a.history().records.iter().map(|record| record.offset).collect();
    let unfinished = (0..).find(|offset| !finished.contains(offset)).unwrap_or_default();
    // The starting offset is committed before any record, so that one shows nothing.
    let committed = stage.committed()?.remove(&0).filter(|&offset| offset > 0);
    let committed = committed.context("A has committed no record")?;
    ensure!(committed <= unfinished, "offset {committed} is committed, past {unfinished}");
    stage.say(format_args!(
        "A finishes records out of order, as far as offset {}, and is killed",
        finished.last().unwrap_or(&0)
    ));
    stage.say(format_args!("its first unfinished one is {unfinished}; {committed} is committed"));

    let b = spec.start()?;
    let repeats = checks::nothing_lost([&a, &b], &produced)?;
    stage.say(format_args!("B takes over: none of {} is lost, {repeats} repeat", produced.len()));
    b.stop()
}

fn rolling_restart(stage: &Stage<'_>) -> Result<()> {
    let names = ["A", "B", "C"];
    let start = |name| stage.consumer().instance_id(name).start();
    let mut members = names.map(start).into_iter().collect::<Result<Vec<_>>>()?;
    let shares = checks::settled(&members, &stage.topic)?;
    stage.say(format_args!("A, B and C have instance ids, and are assigned {shares:?}"));
    let changes = |member: &Consumer| {
        member.history().events.iter().filter(|event| event.name.starts_with("partitions_")).count()
    };
    for (index, name) in names.into_iter().enumerate() {
        let mut expected: Vec<_> = members.iter().map(changes).collect();
        expected[index] = 1;
        members[index].stop()?;
        members[index] = start(name)?;
        ensure!(checks::settled(&members, &stage.topic)? == shares, "partitions moved");
        ensure!(members.iter().map(changes).eq(expected), "the group rebalanced");
        let share = &shares[index];
        stage.say(format_args!("{name} restarts and gets {share:?} back; the others see nothing"));
    }
    members.iter().try_for_each(Consumer::stop)
}

fn read(consumer: &Consumer) -> usize {
    consumer.history().records.len()
}
