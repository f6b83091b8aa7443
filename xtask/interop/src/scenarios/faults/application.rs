//! Judges what the program `application` has printed.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use interop::{Consumer, Event, History, Topic};

/// Waits for the last of these offsets of partition 0. They must be all that it has had of the topic.
pub fn expect(child: &Consumer, topic: &Topic, wanted: Range<i64>) -> Result<()> {
    let is_as_wanted = |found: &[i64]| found.iter().copied().eq(wanted.clone().take(found.len()));
    child.wait_until(&format!("offsets {wanted:?} of {}", topic.name), |it| {
        let found = offsets(it, topic);
        !is_as_wanted(&found) || found.last() == Some(&(wanted.end - 1))
    })?;
    let found = offsets(&child.history(), topic);
    ensure!(is_as_wanted(&found), "it was given the offsets {found:?}, and not {wanted:?}");
    Ok(())
}

/// Waits until it has had each of these offsets, where a rebalance may have repeated some.
pub fn expect_at_least_once(child: &Consumer, topic: &Topic, wanted: Range<i64>) -> Result<()> {
    child.wait_until(&format!("offsets {wanted:?} of {}", topic.name), |it| {
        let found = offsets(it, topic);
        wanted.clone().all(|offset| found.contains(&offset))
    })
}

/// The offsets that it has been given of a topic, in order.
pub fn offsets(history: &History, topic: &Topic) -> Vec<i64> {
    let records = history.records.iter().filter(|it| it.key.as_ref() == Some(&topic.name));
    records.map(|record| record.offset).collect()
}

/// The first problem whose text has all of these words.
pub fn report<'a>(history: &'a History, words: &[&str]) -> Option<&'a Event> {
    history.named("problem").find(|event| {
        event.json["text"].as_str().is_some_and(|text| words.iter().all(|word| text.contains(word)))
    })
}

pub fn await_report(child: &Consumer, words: &[&str]) -> Result<Event> {
    child.wait_until(&format!("a report with {words:?}"), |it| report(it, words).is_some())?;
    report(&child.history(), words).cloned().context("the report is gone")
}

/// Lets time pass, in which the program must not end.
pub fn run_for(child: &Consumer, time: Duration) -> Result<()> {
    let start = Instant::now();
    child.wait_until("time to pass", |_| start.elapsed() >= time)
}

/// It has had no partition taken from it.
pub fn ensure_no_loss(child: &Consumer) -> Result<()> {
    let history = child.history();
    let loss = history.named("partitions_revoked").find(|event| !event.partitions.is_empty());
    ensure!(loss.is_none(), "it lost partitions: {:?}", loss.map(|event| event.json.to_string()));
    Ok(())
}
