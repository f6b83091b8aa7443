//! The consumer on the oldest release that it supports, and on the last with ZooKeeper.

use anyhow::{Result, ensure};
use interop::{Client, Compression, Context, Produced, Protocol, Scenario, Topic, checks};
use xtask::kafka::{Spec, Version};

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for version in [Version::V3_9, Version::V0_10] {
        let name = format!("consumer/old/{}", version.number());
        all.push(
            Scenario::new(name, move |cx| resume(cx, version)).short_if(version == Version::V0_10),
        );
    }
    all.push(Scenario::new("consumer/old/slow-handler", slow_handler).long_only());
    all
}

fn fill(cx: &Context<'_>, topic: &Topic, codec: Compression, count: usize) -> Result<Produced> {
    let mut producer = cx.producer(Client::FranzGo, topic, codec)?;
    producer.send_numbered(count)?;
    producer.finish()
}

/// Two members share the records, and their successor goes on from what they committed.
fn resume(cx: &Context<'_>, version: Version) -> Result<()> {
    let topic = cx.topic(&*cx.cluster(Spec::default().with_version(version))?, 4)?;
    let spec = cx.consumer(Client::Ours, &topic, &cx.unique_name());
    let spec = spec.protocol(Protocol::CooperativeSticky).flag("--session-timeout", 10_000);
    let (first, second) = (spec.start()?, spec.start()?);
    checks::settled([&first, &second], &topic)?;
    let mut produced = fill(cx, &topic, Compression::Gzip, 2000)?;
    checks::nothing_lost([&first, &second], &produced)?;
    first.stop().and_then(|()| second.stop())?;

    produced.extend(fill(cx, &topic, Compression::None, 2000)?);
    // A small budget must not have the oldest brokers cut a message, which would look too large.
    let successor = spec.property("max.buffered.bytes", "16").start()?;
    let repeats = checks::nothing_lost([&first, &second, &successor], &produced)?;
    ensure!(repeats == 0, "{repeats} records were read again");
    println!("{} records, each once across a restart", produced.len());
    successor.stop()
}

/// This release knows no rebalance timeout, and its own client heartbeats only when it polls.
fn slow_handler(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.cluster(Spec::default().with_version(Version::V0_10))?;
    let (topic, group) = (cx.topic(&kafka, 1)?, cx.unique_name());
    fill(cx, &topic, Compression::None, 3)?;
    let spec = cx.consumer(Client::Ours, &topic, &group).flag("--session-timeout", 6000);
    let slow = spec.flag("--process-ms", 10_000).start()?;
    slow.wait_until("its last commit", |history| history.committed.get(&0) == Some(&3))?;
    let history = slow.history().clone();
    let changes =
        history.events.iter().filter(|event| event.name.starts_with("partitions_")).count();
    ensure!((history.records.len(), changes) == (3, 1), "it was evicted: {:?}", history.events);
    println!("3 records of 10 s each on a session of 6 s, in one generation");
    slow.stop()
}
