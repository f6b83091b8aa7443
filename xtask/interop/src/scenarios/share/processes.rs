//! The `verifiable_share` example: beside Java's tool, and as more members than partitions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use interop::{Consumer, Context, Event, History, WAIT_LIMIT, now_ms};
use xtask::process::wait_for;

use super::group::{BRISK, EARLIEST, Group};
use super::member::same;

/// The partition and offset of each record that a line lists.
pub fn places(event: &Event) -> Vec<(i32, i64)> {
    let mut all = Vec::new();
    for entry in event.json["partitions"].as_array().into_iter().flatten() {
        let partition = entry["partition"].as_i64().expect("a partition is a number") as i32;
        let offsets = entry["offsets"].as_array().into_iter().flatten();
        all.extend(offsets.map(|it| (partition, it.as_i64().expect("an offset is a number"))));
    }
    all
}

pub fn acknowledgements(history: &History, success: bool) -> impl Iterator<Item = &Event> {
    history.named("offsets_acknowledged").filter(move |event| event.json["success"] == success)
}

/// What two runs on the same records have in common, however their lines divide them.
#[derive(Debug, Default, PartialEq)]
struct Summary {
    /// Each kind of line, with its keys.
    shapes: BTreeSet<Vec<String>>,
    last_lines: Vec<String>,
    printed: Vec<(i64, Option<String>)>,
    consumed: Vec<(i32, i64)>,
    /// Without renewals, which ours does not report.
    ack_types: BTreeMap<String, u64>,
    status: Option<i32>,
}

impl Summary {
    fn of(member: &Consumer) -> Result<Self> {
        let mut summary = Self { status: member.wait()?.code(), ..Self::default() };
        let history = member.history();
        for event in &history.events {
            let objects = [&event.json, &event.json["partitions"][0]];
            let keys = objects.into_iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys());
            summary.shapes.insert([&event.name].into_iter().chain(keys).cloned().collect());
            for (name, count) in event.json["ackTypeCounts"].as_object().into_iter().flatten() {
                *summary.ack_types.entry(name.clone()).or_default() +=
                    count.as_u64().context("a count is a number")?;
            }
        }
        summary.ack_types.remove("RENEW");
        summary.last_lines =
            history.events.iter().rev().take(2).map(|it| it.name.clone()).collect();
        summary.printed = history.records.iter().map(|it| (it.offset, it.value.clone())).collect();
        summary.consumed = history.named("records_consumed").flat_map(places).collect();
        summary.printed.sort();
        summary.consumed.sort_unstable();
        Ok(summary)
    }
}

pub fn prints_what_javas_does(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    let prepare = || {
        let group = Group::new(cx, &kafka)?;
        group.create_topic(&[])?;
        group.set(&[BRISK])?;
        group.append(0, 8).map(|()| group)
    };
    let flags = "--offset-reset-strategy earliest --acknowledgement-mode sync \
                 --ack-pattern accept,release,reject,renew";
    // Two records are released five times each, and the other six end at once. Java counts two renewals too.
    let java = prepare()?.start_java(cx, &format!("{flags} --max-messages 18"))?;
    let group = prepare()?;
    let ours = group.start_ours(cx, &format!("{flags} --max-messages 16"))?;
    same("our output", Summary::of(&ours)?, Summary::of(&java)?)?;
    let output = std::fs::read_to_string(cx.dir().join(format!("{}.jsonl", ours.name())))?;
    same("the last deliveries", output.matches(r#""delivery_count":5"#).count(), 2)?;

    group.append(0, 8)?;
    let limited = group.start_ours(cx, "--max-messages 3 --driver tokio")?;
    same("with a limit", Summary::of(&limited)?.consumed, vec![(0, 8), (0, 9), (0, 10)])?;
    let rest = group.start_ours(cx, "--acknowledgement-mode async")?;
    group.wait_until_finished()?;
    rest.stop()?;
    let rest = Summary::of(&rest)?;
    same(
        "after it",
        (rest.consumed, rest.status),
        ((11..16).map(|it| (0, it)).collect(), Some(143)),
    )
}

pub fn scaling(cx: &Context<'_>) -> Result<()> {
    // The first share group of a cluster waits for its internal topics.
    time_members(cx, 1, 1)?;
    let (eight, one) = (time_members(cx, 8, 2_000)?, time_members(cx, 1, 2_000)?);
    let ratio = one / eight;
    println!("  one member took {one:.1} s and eight took {eight:.1} s: {ratio:.1} times as fast");
    ensure!(ratio >= 6.0, "eight members must be six times as fast as one");
    Ok(())
}

/// The seconds from the start of the members to the last confirmation. The records are there already.
fn time_members(cx: &Context<'_>, members: usize, records: usize) -> Result<f64> {
    let group = Group::new(cx, &*cx.kafka()?)?;
    group.create_topic(&[])?;
    group.set(&[EARLIEST])?;
    cx.fill(&group.topic, records)?;
    interop::example("verifiable_share")?;
    let start = now_ms();
    let members = (0..members).map(|_| group.start_ours(cx, "--process-ms 20"));
    let members = members.collect::<Result<Vec<_>>>()?;
    let end = wait_for("every record to be accepted", WAIT_LIMIT, || {
        let (mut count, mut end) = (0, start);
        for member in &members {
            member.ensure_running()?;
            for event in acknowledgements(&member.history(), true) {
                count += event.json["count"].as_u64().context("a count is a number")?;
                end = end.max(event.time);
            }
        }
        Ok((count >= records as u64).then_some(end))
    })?;
    group.wait_until_finished()?;
    members.iter().try_for_each(Consumer::stop)?;
    let handled = members.iter().map(|it| it.history().records.len()).sum();
    same("the records handled", handled, records)?;
    Ok((end - start) as f64 / 1000.0)
}
