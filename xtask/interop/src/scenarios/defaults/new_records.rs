//! A partition or topic that appears under a running member is read from its start, also under
//! `latest`.
//!
//! The member is frozen while the records are written. It could otherwise find the log still empty,
//! and then its end would be its start.

use anyhow::{Result, ensure};
use interop::{Consumer, Scenario, Topic};
use xtask::process::Signal;

use super::each;
use crate::scenarios::stage::Variant::{Classic, Kip848, Old};
use crate::scenarios::stage::{Driver, Settings, Stage};

const OLD_RECORDS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Default,
    Latest,
}

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for (name, policy) in [("earliest", Policy::Default), ("latest", Policy::Latest)] {
        let mut add = |case, body: fn(&Stage<'_>, Policy) -> Result<()>| {
            let name = format!("{name}/{case}");
            all.extend(each(&name, &[Classic, Kip848], &[Old], move |stage| body(stage, policy)));
        };
        add("pattern", pattern);
        add("added-partition", added_partition);
        add("created", created);
        add("made-again", made_again);
    }
    all
}

fn added_partition(stage: &Stage<'_>, policy: Policy) -> Result<()> {
    let mut topic = old_topic(stage, policy)?;
    let member = settings(stage, policy).spawn(Driver::Blocking, &topic, &["poll"])?;
    stage.await_commit(&topic, OLD_RECORDS as i64)?;
    while_frozen(&member, || {
        stage.brokers.grow(&mut topic)?;
        stage.brokers.append(&topic, 1, 50)
    })?;
    expect_new(&member, old_records_read(policy), &topic, 1, 50)
}

fn created(stage: &Stage<'_>, policy: Policy) -> Result<()> {
    let topic = stage.brokers.name_topic();
    let member = settings(stage, policy).spawn(Driver::Blocking, &topic, &["poll"])?;
    await_missing(&member, &topic)?;
    while_frozen(&member, || {
        stage.brokers.create(&topic)?;
        stage.brokers.append(&topic, 0, 50)
    })?;
    expect_new(&member, 0, &topic, 0, 50)
}

fn pattern(stage: &Stage<'_>, policy: Policy) -> Result<()> {
    let old = old_topic(stage, policy)?;
    let [new, unmatched] =
        ["-7", "-7x"].map(|end| Topic { name: old.name.clone() + end, ..old.clone() });
    let member = settings(stage, policy).spawn_idle(Driver::Blocking)?;
    member.send_line(&format!("pattern {}(-[0-9]+)?\npoll", old.name))?;
    stage.await_commit(&old, OLD_RECORDS as i64)?;
    while_frozen(&member, || {
        [&unmatched, &new].into_iter().try_for_each(|topic| {
            stage.brokers.create(topic)?;
            stage.brokers.append(topic, 0, 50).map(drop)
        })
    })?;
    expect_new(&member, old_records_read(policy), &new, 0, 50)?;
    let history = member.history();
    let mut assigned = history.named("partitions_assigned").map(|event| event.json.to_string());
    ensure!(!assigned.any(|it| it.contains(&unmatched.name)), "a part of a name was matched");
    Ok(())
}

fn made_again(stage: &Stage<'_>, policy: Policy) -> Result<()> {
    let topic = old_topic(stage, policy)?;
    let member = settings(stage, policy).spawn(Driver::Blocking, &topic, &["poll"])?;
    stage.await_commit(&topic, OLD_RECORDS as i64)?;
    // Without topic ids, a member can tell only by having seen the topic gone.
    let has_ids = !stage.brokers.is_old();
    if !has_ids {
        stage.brokers.delete(&topic)?;
        await_missing(&member, &topic)?;
    }
    while_frozen(&member, || {
        if has_ids {
            stage.brokers.delete(&topic)?;
        }
        stage.brokers.create(&topic)?;
        stage.brokers.append(&topic, 0, 300)
    })?;
    expect_new(&member, old_records_read(policy), &topic, 0, 300)
}

/// A classic member would notice a new partition or topic only after five minutes.
fn settings<'a>(stage: &'a Stage<'_>, policy: Policy) -> Settings<'a> {
    let settings = match stage.variant {
        Kip848 => stage.consumer(),
        _ => stage.consumer().set("metadata.max.age.ms", 2000),
    };
    if policy == Policy::Latest { settings.latest() } else { settings }
}

/// A topic from before the member's start. A commit of its end shows that the member runs.
fn old_topic(stage: &Stage<'_>, policy: Policy) -> Result<Topic> {
    let topic = stage.brokers.topic_with(OLD_RECORDS)?;
    if policy == Policy::Default {
        // Where a new group starts is another scenario's matter.
        stage.brokers.commit(&topic, &stage.group, OLD_RECORDS as i64 - 1)?;
    }
    Ok(topic)
}

fn old_records_read(policy: Policy) -> usize {
    if policy == Policy::Latest { 0 } else { 1 }
}

fn await_missing(member: &Consumer, topic: &Topic) -> Result<()> {
    let words = format!("topic {}: it does not exist", topic.name);
    member.wait_until("it to miss the topic", |it| {
        it.named("problem").any(|problem| problem.json["text"].to_string().contains(&words))
    })
}

fn while_frozen<T>(member: &Consumer, change: impl FnOnce() -> Result<T>) -> Result<()> {
    member.signal(Signal::Stop)?;
    change()?;
    member.signal(Signal::Continue)
}

/// Checks that after `before` others, the member reads the first `count` records of a partition.
fn expect_new(
    member: &Consumer,
    before: usize,
    topic: &Topic,
    partition: i32,
    count: usize,
) -> Result<()> {
    let what = format!("{before} old records and {count} new ones");
    member.wait_until(&what, |it| it.records.len() >= before + count)?;
    let history = member.history();
    let read =
        history.records[before..].iter().map(|it| (it.key.as_ref(), it.partition, it.offset));
    let written = (0..count as i64).map(|offset| (Some(&topic.name), partition, offset));
    ensure!(read.eq(written), "it read other records than {what}");
    Ok(())
}
