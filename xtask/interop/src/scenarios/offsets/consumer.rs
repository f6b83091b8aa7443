//! What our consumer delivers and commits when it is paused, slow or killed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use interop::{
    Client, Connection, Consumer, ConsumerSpec, Context, History, Protocol, Scenario, Topic,
    WAIT_LIMIT, admin, checks,
};
use xtask::kafka::Spec;
use xtask::process;

use super::log::Log;

const MAX_POLL_INTERVAL_MS: usize = 2000;

/// A workload that outlasts [`MAX_POLL_INTERVAL_MS`].
#[derive(Clone, Copy)]
struct Work {
    name: &'static str,
    records: usize,
    ms_each: usize,
}

const LONG_BATCH: Work = Work { name: "batch", records: 60, ms_each: 100 };
const LONG_RECORDS: Work = Work { name: "record", records: 4, ms_each: 3000 };

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in Protocol::KINDS {
        all.push(Scenario::new(format!("offsets/pause/{protocol}"), move |cx| pause(cx, protocol)));
    }
    for protocol in [Protocol::Range, Protocol::Consumer] {
        for work in [LONG_BATCH, LONG_RECORDS] {
            for (size, members) in [("alone", 1), ("pair", 2)] {
                let name = format!("offsets/slow/{}-{size}-{protocol}", work.name);
                let scenario = Scenario::new(name, move |cx| slow(cx, protocol, work, members));
                all.push(scenario.short_if(members == 1 && work.ms_each > MAX_POLL_INTERVAL_MS));
            }
        }
        let kills =
            Scenario::new(format!("offsets/kills/{protocol}"), move |cx| kill(cx, protocol));
        all.push(kills.short_if(protocol == Protocol::Range));
    }
    all
}

/// Our consumer with automatic commits, as the library has by default.
fn ours<'a>(
    cx: &'a Context<'_>,
    topic: &Topic,
    group: &str,
    protocol: Protocol,
) -> ConsumerSpec<'a> {
    cx.consumer(Client::Ours, topic, group).protocol(protocol).switch("--enable-autocommit")
}

fn pause(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 4)?, cx.unique_name());
    let load = cx.load(&topic, 200)?;
    let mut members = vec![ours(cx, &topic, &group, protocol).start()?];
    members[0].wait_until("a record of each partition", |h| firsts(h, 0).len() == 4)?;

    // Which partitions stay with the member is the assignor's choice, so one of each half is
    // paused.
    let some = [0, 3].map(|partition| format!(" {} {partition}", topic.name));
    let rounds = [(&[String::new()][..], &[0, 1, 2, 3][..]), (&some, &[0, 3])];
    for (scopes, paused) in rounds.into_iter().take(cx.pick(1, 2)) {
        let from = command(&members[0], "pause", scopes)?;
        for &client in cx.pick(&[Client::Ours][..], &[Client::Ours, Client::FranzGo]) {
            let visitor = cx.consumer(client, &topic, &group).protocol(protocol).start()?;
            checks::settled([&members[0], &visitor], &topic)?;
            visitor.wait_until("a commit", |history| !history.committed.is_empty())?;
            visitor.stop()?;
            checks::settled([&members[0]], &topic)?;
            members.push(visitor);
        }

        let member = &members[0];
        let mut next = admin::committed(&topic, &group)?;
        for record in &member.history().records {
            let next = next.entry(record.partition).or_default();
            *next = (record.offset + 1).max(*next);
        }
        let until = command(member, "resume", &scopes[..1])?;
        command(member, "resume", &scopes[1..])?;
        member.wait_until("each partition to go on", |h| firsts(h, until).len() == 4)?;
        let history = member.history();
        let stray = history.records[from..until].iter().find(|r| paused.contains(&r.partition));
        ensure!(stray.is_none(), "delivered while paused: {stray:?}");
        ensure!(paused.len() == 4 || from < until, "the other partitions stopped too");
        let went_on = firsts(&history, until);
        let exact = paused.iter().all(|partition| went_on.get(partition) == next.get(partition));
        ensure!(exact, "{paused:?} went on at {went_on:?}, not at {next:?}");
        println!("{paused:?} delivered nothing while paused, and went on at {went_on:?}");
    }
    let repeats = checks::nothing_lost(&members, &load.finish()?)?;
    println!("nothing lost, {repeats} repeats");
    members[0].stop()
}

/// Sends `pause` or `resume` for each scope, and returns how many records came before the last was
/// confirmed.
fn command(member: &Consumer, verb: &str, scopes: &[String]) -> Result<usize> {
    let event = format!("{verb}d");
    let expected = member.history().named(&event).count() + scopes.len();
    scopes.iter().try_for_each(|scope| member.send_line(&format!("{verb}{scope}")))?;
    member.wait_until(&event, |history| history.named(&event).count() == expected)?;
    Ok(member.history().named(&event).next_back().context("no confirmation")?.records_before)
}

/// The first offset of each partition among the records from `from` on.
fn firsts(history: &History, from: usize) -> BTreeMap<i32, i64> {
    history.records[from..].iter().rev().map(|record| (record.partition, record.offset)).collect()
}

fn slow(cx: &Context<'_>, protocol: Protocol, work: Work, members: usize) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 2)?, cx.unique_name());
    let spec = ours(cx, &topic, &group, protocol)
        .property("max.poll.interval.ms", MAX_POLL_INTERVAL_MS)
        .flag("--process-ms", work.ms_each);
    let members = (0..members).map(|_| spec.start()).collect::<Result<Vec<_>>>()?;
    checks::settled(&members, &topic)?;
    let produced = cx.fill(&topic, work.records * members.len())?;
    await_end(&topic, &group, produced.keys())?;

    let revoked = |member: &Consumer| member.history().named("partitions_revoked").count();
    let revocations: usize = members.iter().map(revoked).sum();
    members.iter().try_for_each(Consumer::stop)?;
    let repeats = checks::nothing_lost(&members, &produced)?;
    println!("{} records committed, {repeats} repeats, {revocations} revocations", produced.len());
    if members.len() == 1 {
        ensure!(repeats == 0, "records were handled twice");
        let is_late = work.ms_each > MAX_POLL_INTERVAL_MS;
        ensure!(is_late == (revocations > 0), "only a late record gives up the partitions");
    }
    Ok(())
}

fn kill(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    // The successor of a killed KIP-848 member has to wait for the session to end.
    let kafka = match protocol {
        Protocol::Consumer => {
            cx.cluster(Spec::default().with_property("group.consumer.session.timeout.ms", "2000"))?
        }
        _ => cx.kafka()?,
    };
    let (topic, group) = (cx.topic(&kafka, 4)?, cx.unique_name());
    let mut spec = ours(cx, &topic, &group, protocol)
        .property("auto.commit.interval.ms", 20)
        .flag("--shuffle-acks", 40);
    if protocol != Protocol::Consumer {
        spec = spec.instance_id("only");
    }
    let mut produced = cx.fill(&topic, 5000)?;
    let load = cx.load(&topic, 200)?;
    let mut lives = Vec::new();
    for _ in 0..cx.pick(4, 20) {
        let (life, enough) =
            (spec.clone().flag("--process-ms", 2).start()?, fastrand::usize(1..500));
        life.wait_until("some records", |history| history.records.len() >= enough)?;
        life.kill()?;
        lives.push(life);
    }
    let kills = lives.len();
    let last = spec.start()?;
    produced.extend(load.finish()?);
    await_end(&topic, &group, produced.keys())?;
    last.stop()?;
    lives.push(last);

    let repeats = checks::nothing_lost(&lives, &produced)?;
    ensure!(repeats > 0, "no kill caught work that was finished and not committed");
    let commits = check_commits(&topic, &group, &lives)?;
    ensure!(commits > kills, "only {commits} commits were made");
    let records = produced.len();
    println!("{kills} kills: all {records} records processed, {repeats} of them again");
    println!("none of {commits} stored commits passed an unfinished record");
    Ok(())
}

/// Checks that each commit in the broker's log came after every record below it was finished, and
/// returns the number of those beyond the start of the log. The broker and the consumers read the
/// same clock.
fn check_commits(topic: &Topic, group: &str, lives: &[Consumer]) -> Result<usize> {
    let mut finished = BTreeMap::new();
    let mut overtaken = BTreeSet::new();
    for life in lives {
        let history = life.history();
        for (record, &time) in history.records.iter().zip(&history.record_times) {
            let place = (record.partition, record.offset);
            finished.entry(place).or_insert(time);
            if record.offset > 0 && !finished.contains_key(&(place.0, place.1 - 1)) {
                overtaken.insert(place.0);
            }
        }
    }
    ensure!(overtaken.len() == topic.partitions as usize, "records were finished in order");

    let mut commits = 0;
    for entry in Log::read(&mut Connection::open(&topic.bootstrap)?)?.0.values().flatten() {
        let Some(record) = entry.offset_record()?.filter(|r| r.group() == group) else { continue };
        let commit = record.value().context("an offset was deleted")?;
        let below = finished.range((record.partition(), 0)..(record.partition(), commit.offset()));
        let in_time = below.filter(|&(_, &time)| time <= commit.commit_time()).count();
        ensure!(in_time as i64 == commit.offset(), "only {in_time} finished before {record:?}");
        commits += usize::from(commit.offset() > 0);
    }
    Ok(commits)
}

/// Waits until the group has committed all of `produced`, which comes in order.
fn await_end<'a>(
    topic: &Topic,
    group: &str,
    produced: impl Iterator<Item = &'a (i32, i64)>,
) -> Result<()> {
    let ends: BTreeMap<_, _> =
        produced.map(|&(partition, offset)| (partition, offset + 1)).collect();
    let mut last = BTreeMap::new();
    let reached = process::wait_for("the log end to be committed", WAIT_LIMIT, || {
        last = admin::committed(topic, group)?;
        Ok((last == ends).then_some(()))
    });
    reached.with_context(|| format!("{last:?} of {ends:?} is committed"))
}
