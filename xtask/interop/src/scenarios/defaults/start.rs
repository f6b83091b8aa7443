//! Where reading starts, and when that place is committed.

use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Scenario, Topic};
use kafka_consumer::tracker::{Notice, Position, Target};

use super::each;
use crate::scenarios::stage::Stage;
use crate::scenarios::stage::Variant::{Assign, Classic, Kip848, Old};
use crate::scenarios::stage::reader::Reader;

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("earliest/new-group", &[Classic, Kip848, Old], &[Assign], new_group),
        each("earliest/made-again-while-away", &[Classic, Kip848], &[Old], made_again_while_away),
        each("latest/start-committed", &[Classic, Kip848, Old], &[Assign], start_committed),
        each("latest/assigned-fails", &[Classic, Kip848, Old], &[], assigned_handler_fails),
        each("stored-position", &[Classic, Kip848], &[Assign], stored_position),
    ];
    all.into_iter().flatten().collect()
}

fn new_group(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    stage.consumer().read([&topic])?.expect_from_recv(0..100)
}

/// The group's offset is deleted with the topic, or on 0.10.0.1 lies beyond the end of the new one.
fn made_again_while_away(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    stage.brokers.commit(&topic, &stage.group, 100)?;
    stage.brokers.make_again(&topic)?;
    let written = stage.brokers.append(&topic, 0, 50)?;
    stage.consumer().read([&topic])?.expect_from_recv(written)
}

/// A crash in the handler of the first record would otherwise have the next run start at a later end.
fn start_committed(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let mut reader = stage.consumer().latest().read([&topic])?;
    reader.poll_until("a position", |it| {
        Ok(it.consumer.partitions().first().is_some_and(|it| it.processed.is_some()))
    })?;
    stage.brokers.append(&topic, 0, 10)?;
    reader.expect(100..101)?;
    let committed = stage.committed(&topic)?;
    ensure!(committed == Some(100), "with the first record in hand, {committed:?} is committed");
    Ok(())
}

/// The handler might have been about to seek to a position that it keeps elsewhere.
fn assigned_handler_fails(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let settings = stage.consumer().latest();
    let endings: [(_, fn(Reader) -> _); 2] = [
        ("drop", |reader| {
            drop(reader);
            Ok(())
        }),
        ("close", |reader| reader.consumer.close()),
    ];
    for (name, end) in endings {
        let mut reader = settings.read([&topic])?;
        reader.await_assignment()?;
        thread::sleep(Duration::from_secs(2));
        end(reader)?;
        let committed = stage.committed(&topic)?;
        ensure!(committed.is_none(), "after a {name}, {committed:?} is committed");
    }
    // It is the failure that makes the difference.
    let mut reader = settings.read([&topic])?;
    reader.poll_until("a commit of the end", |_| Ok(stage.committed(&topic)? == Some(100)))
}

fn stored_position(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(110)?;
    let mut first = resume(stage, &topic, Position::at(0))?;
    first.expect(0..100)?;
    let next = first.records.last().context("no record")?.next_position;
    // Only what a store would hold.
    let stored = Position::new(next.offset(), next.leader_epoch()).with_topic_id(next.topic_id());
    drop(first);

    let mut second = resume(stage, &topic, stored)?;
    second.expect(100..110)?;
    ensure!(second.notices().next().is_none(), "the same topic gave {:?}", second.problems);
    drop(second);

    stage.brokers.make_again(&topic)?;
    let written = stage.brokers.append(&topic, 0, 300)?;
    let mut third = resume(stage, &topic, stored)?;
    third.expect(written)?;
    ensure!(third.notices().eq([Notice::TopicRecreated]), "it reported {:?}", third.problems);
    Ok(())
}

/// Starts a consumer that keeps its position outside Kafka.
fn resume(stage: &Stage<'_>, topic: &Topic, position: Position) -> Result<Reader> {
    let mut reader = stage.consumer().set("enable.auto.commit", false).read([topic])?;
    reader.await_assignment()?;
    reader.consumer.seek(&topic.name, 0, Target::Position(position))?;
    Ok(reader)
}
