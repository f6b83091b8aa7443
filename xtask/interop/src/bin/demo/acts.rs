//! What the demo shows. Every line is printed after it was observed, and anything else is an error.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Consumer, WAIT_LIMIT, admin, checks};
use xtask::process::{Signal, wait_for};

use crate::share_group::more_members_than_partitions;
use crate::stage::{PARTITIONS, Stage};

type Act = fn(&Stage<'_>) -> Result<()>;

pub const ALL: [(&str, Act); 7] = [
    ("Two consumers share a topic, and one leaves", share),
    ("A pause outlives a rebalance", pause),
    ("A slow handler does not loop", slow_handler),
    ("A crash commits nothing unprocessed", crash),
    ("A rolling restart causes no rebalance", rolling_restart),
    ("With transactions, a crash repeats nothing", exactly_once),
    ("A share group has work for more members than partitions", more_members_than_partitions),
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

fn exactly_once(stage: &Stage<'_>) -> Result<()> {
    let (input, output) = (stage.produce(0..1, 3000)?, stage.second_topic("copy")?);
    let spec = stage.cx.copier(Client::Ours, "only", &stage.topic, &output);
    let spec = spec.flag("--transaction-size", 5);
    let mut a = spec.start()?;
    // A freeze shows whether it has been caught with records written and not committed.
    wait_for("an open transaction", WAIT_LIMIT, || {
        if a.progress()?.total == 0 {
            return Ok(None);
        }
        loop {
            a.signal(Signal::Stop)?;
            thread::sleep(Duration::from_millis(100));
            if admin::stable_end(&output, 0)? < admin::log_end(&output, 0)? {
                return Ok(Some(()));
            }
            a.signal(Signal::Continue)?;
            thread::sleep(Duration::from_millis(1));
        }
    })?;
    a.signal(Signal::Kill)?;
    a.wait()?;
    let committed = a.progress()?.total;
    stage.say(format_args!("A copies {committed} of {} records to another topic", input.len()));
    stage.say(format_args!("it writes more, and is killed before it commits them"));

    let mut b = spec.start()?;
    let status = b.wait()?;
    ensure!(status.success(), "B ended with {status}: {}", b.log());
    stage.say(format_args!("B takes over, and copies {}", b.progress()?.total));
    let reader = stage.cx.consumer(Client::Ours, &output, &format!("{}-reader", output.name));
    let reader = reader.start()?;
    let last = input.values().next_back();
    reader.wait_until("the last copy", |it| it.records.last().map(|it| &it.value) == last)?;
    let is_same = reader.history().records.iter().map(|record| &record.value).eq(input.values());
    ensure!(is_same, "the {} copies are not the input, once and in order", read(&reader));
    stage.say(format_args!("a reader of that topic gets all {}, each once", read(&reader)));
    reader.stop()
}

fn read(consumer: &Consumer) -> usize {
    consumer.history().records.len()
}
