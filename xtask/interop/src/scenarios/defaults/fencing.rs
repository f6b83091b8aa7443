//! A member is stopped inside its handler until another has its partition.

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Consumer, Scenario, Topic, TransactionalProducer};
use kafka_wire::ErrorCode;
use serde_json::Value;
use xtask::process::Signal;

use super::each;
use crate::scenarios::stage::Variant::{Classic, Kip848, Old};
use crate::scenarios::stage::reader::Reader;
use crate::scenarios::stage::{Driver, SESSION, Settings, Stage};

const RECORDS: i64 = 1000;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = each("fencing/transaction", &[Classic, Kip848], &[], transaction);
    all.extend(each("fencing/seek", &[Classic, Kip848], &[Old], seek_after_loss));
    all.extend(each("fencing/generations", &[Classic, Kip848], &[Old], generations));
    for stop in ["freeze", "sleep"] {
        let mut add = |driver, short, long| {
            let body = move |stage: &Stage<'_>| delivery_stops(stage, driver, stop);
            all.extend(each(&format!("fencing/{stop}/{driver}"), short, long, body));
        };
        add(Driver::Blocking, &[Classic], &[Kip848, Old][..]);
        add(Driver::Tokio, &[Kip848], &[Classic]);
    }
    all
}

/// The partition has gone from a process that is stopped to a consumer in this one.
struct Takeover {
    topic: Topic,
    /// It has the record at offset 0 in hand, and the others in its buffer.
    former: Consumer,
    /// It has the record at offset 0 in hand too.
    owner: Reader,
}

impl Takeover {
    /// `lines` are the one that stops the process, and those for the moment that it goes on.
    fn new(
        stage: &Stage<'_>,
        settings: &Settings<'_>,
        driver: Driver,
        lines: &[&str],
    ) -> Result<Self> {
        let topic = stage.brokers.topic_with(RECORDS as usize)?;
        let former = settings.spawn(driver, &topic, &[&["poll 1"], lines].concat())?;
        former.wait_until("the first record", |it| !it.records.is_empty())?;
        let mut owner = settings.read([&topic])?;
        owner.expect(0..1)?;
        Ok(Self { topic, former, owner })
    }
}

/// The former owner asks for a record as soon as it runs, before any broker can have told it.
fn delivery_stops(stage: &Stage<'_>, driver: Driver, stop: &str) -> Result<()> {
    let settings = stage.consumer_with_short_session()?;
    let Takeover { former, owner: _owner, .. } =
        Takeover::new(stage, &settings, driver, &[stop, "poll"])?;
    former.signal(Signal::Continue)?;
    if stop == "sleep" {
        let seen = await_event(&former, "woke")?["instant_ms"].as_u64().context("no time")?;
        ensure!(u128::from(seen) < SESSION.as_millis() / 2, "the monotonic clock did not sleep");
    }
    let loss = await_event(&former, "partitions_revoked")?;
    ensure!(loss["lost"] == true, "it was told {loss}");
    let history = former.history();
    let loss = history.named("partitions_revoked").next().context("no loss")?;
    let late = loss.records_before - 1;
    ensure!(late == 0, "{late} records were delivered after the session had run out");
    Ok(())
}

/// Both members have handled the same record, and each sends its offset with a transaction.
fn transaction(stage: &Stage<'_>) -> Result<()> {
    let settings = stage.consumer_with_short_session()?.set("enable.auto.commit", false);
    let Takeover { topic, former, mut owner } =
        Takeover::new(stage, &settings, Driver::Blocking, &["freeze"])?;
    let producer = || TransactionalProducer::new(&topic, stage.cx.unique_name());

    let member = owner.consumer.group_metadata().context("the owner is no member")?;
    let mut owners = producer()?;
    let answer = owners.send_offset(&stage.group, &member.member_id, member.generation, 1)?;
    ensure!(answer == ErrorCode::NONE, "the owner was refused with {answer}");
    owners.end(true)?;
    stage.await_commit(&topic, 1)?;

    // The handler goes on for long enough that its consumer could join again behind its back.
    former.signal(Signal::Continue)?;
    owner.poll_for(SESSION)?;
    former.send_line("identify")?;
    let member = await_event(&former, "identity")?["member"].take();
    let (id, generation): (String, i32) = serde_json::from_value(member).context("no identity")?;
    let answer = producer()?.send_offset(&stage.group, &id, generation, 1)?;
    let is_fenced = matches!(answer, ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::ILLEGAL_GENERATION);
    ensure!(is_fenced, "the former owner, in generation {generation}, was answered with {answer}");
    Ok(())
}

/// A store outside Kafka can fence by them: each later owner has a higher one.
fn generations(stage: &Stage<'_>) -> Result<()> {
    let settings = stage.consumer_with_short_session()?;
    let Takeover { former, mut owner, .. } =
        Takeover::new(stage, &settings, Driver::Blocking, &["freeze", "poll"])?;
    let granted = || -> Vec<_> {
        let history = former.history();
        let grants = history.named("partitions_assigned").filter(|it| !it.partitions.is_empty());
        grants.map(|grant| grant.json["generation"].as_i64()).collect()
    };
    owner.expect(1..RECORDS)?;
    let second = owner.assignments[0].context("`Assigned` has no generation")?;
    let current = owner.consumer.group_metadata().context("the owner is no member")?.generation;
    ensure!(second == current, "generation {current} granted it, and `Assigned` says {second}");
    let stray = owner.records.iter().find(|record| record.generation != Some(second));
    ensure!(stray.is_none(), "a record has generation {:?}", stray.map(|it| it.generation));
    // Kafka 0.10.0.1 forgets a group that is empty, and then counts from 1 again.
    let bystander = settings.spawn(Driver::Blocking, &stage.brokers.topic_with(1)?, &["poll"])?;
    owner.poll_until("another member", |_| Ok(!bystander.assignment().is_empty()))?;
    owner.finish()?;

    former.signal(Signal::Continue)?;
    former.wait_until("the partition to come back", |it| {
        it.named("partitions_assigned").filter(|it| !it.partitions.is_empty()).count() == 2
    })?;
    let [Some(first), Some(third)] = granted()[..] else { bail!("it was granted {:?}", granted()) };
    let all = [first, second.into(), third];
    ensure!(all.is_sorted_by(|a, b| a < b), "the owners had the generations {all:?}");
    Ok(())
}

/// A handler that gives up on its record seeks back to it, and cannot know of the loss.
fn seek_after_loss(stage: &Stage<'_>) -> Result<()> {
    let settings = stage.consumer_with_short_session()?;
    let Takeover { topic, former, mut owner } =
        Takeover::new(stage, &settings, Driver::Blocking, &["freeze"])?;
    owner.expect(1..RECORDS)?;
    owner.finish()?;

    // There is time for its consumer to notice, and to be given the same partition again.
    former.signal(Signal::Continue)?;
    std::thread::sleep(SESSION / 2);
    former.send_line(&format!("seek {} 0\npoll 1", topic.name))?;
    let error = await_event(&former, "sought")?["error"].take();
    ensure!(error.is_null(), "the seek failed with {error}");
    stage.brokers.append(&topic, 0, 1)?;
    former.wait_until("a second record", |it| it.records.len() > 1)?;
    let next = former.history().records[1].offset;
    ensure!(next == RECORDS, "it went on at offset {next}, and not where the other had stopped");
    Ok(())
}

fn await_event(child: &Consumer, name: &str) -> Result<Value> {
    child.wait_until(name, |it| it.named(name).next().is_some())?;
    Ok(child.history().named(name).next().context("the event is gone")?.json.clone())
}
