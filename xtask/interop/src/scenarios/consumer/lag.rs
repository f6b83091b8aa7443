//! Lag stays true behind a pause and behind a busy handler, and a broker that is frozen or dead makes
//! the consumer unready. One consumer runs on each driver.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Compression, Context, Topic, WAIT_LIMIT};
use kafka_consumer::driver::Handle;
use kafka_consumer::member::{self, Phase};
use kafka_consumer::tracker::Scope;
use kafka_consumer::{Config, Readiness, blocking};
use xtask::kafka::{Cluster, Spec, Version};
use xtask::process::{self, Signal};

/// Long enough for a member to turn unready well before its session ends.
const SESSION: Duration = Duration::from_secs(120);
/// Lag must be right within this time.
const LAG_LIMIT: Duration = Duration::from_secs(10);

pub fn run(cx: &Context<'_>, version: Version) -> Result<()> {
    let spec = Spec::default().with_version(version);
    let kafka = Cluster::start(spec.with_property("group.max.session.timeout.ms", "120000"))?;
    let topic = cx.topic(&kafka, 1)?;
    append(cx, &topic, 3)?;

    let groups = [cx.unique_name(), cx.unique_name()];
    let config = |group| {
        let group = member::Config::new(group).with_session_timeout(SESSION);
        // With so little room, fetching stops behind a busy handler.
        Config::new(&topic.bootstrap).with_group(group).with_max_buffered_bytes(1)
    };
    let mut blocking = blocking::Consumer::new(&config(&groups[0]))?;
    blocking.subscribe([&topic.name])?;
    blocking.recv()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let mut tokio =
        runtime.block_on(async { kafka_consumer::tokio::Consumer::new(&config(&groups[1])) })?;
    tokio.subscribe([&topic.name])?;
    runtime.block_on(tokio.recv())?;

    // From here on each has its first record in hand, and asks for no other.
    let both = [blocking.handle(), tokio.handle()];
    append(cx, &topic, 1000)?;
    await_lag(&both, 1003)?;
    both.iter().try_for_each(|consumer| consumer.pause(Scope::All))?;
    append(cx, &topic, 1000)?;
    await_lag(&both, 2003)?;

    kafka.signal_broker(0, Signal::Stop)?;
    let while_frozen = see_outage(&both);
    kafka.signal_broker(0, Signal::Continue)?;
    while_frozen?;
    await_readiness(&both, Readiness::Ready)?;

    kafka.signal_broker(0, Signal::Kill)?;
    see_outage(&both)
}

fn see_outage(consumers: &[Handle]) -> Result<()> {
    await_readiness(consumers, Readiness::NoCoordinator)?;
    for it in consumers.iter().map(Handle::statistics) {
        println!("unready {:?} after a heartbeat; lag is {:?} old", it.since_heartbeat, it.lag_age);
        ensure!(it.group.phase == Phase::Stable, "it turned unready only with its session: {it:?}");
        ensure!(it.lag_age > Some(Duration::from_secs(10)), "the lag passes for fresh: {it:?}");
    }
    Ok(())
}

fn append(cx: &Context<'_>, topic: &Topic, count: usize) -> Result<()> {
    let mut producer = cx.producer(Client::FranzGo, topic, Compression::None)?;
    producer.send_numbered(count)?;
    producer.finish().map(drop)
}

fn await_lag(consumers: &[Handle], lag: u64) -> Result<()> {
    for consumer in consumers {
        let seen = process::wait_for(&format!("a lag of {lag}"), LAG_LIMIT, || {
            Ok(Some(consumer.statistics()).filter(|it| it.lag == lag))
        });
        let seen = seen.with_context(|| format!("{:?}", consumer.statistics()))?;
        println!(
            "lag {lag}, {:?} old; the last fetch was {:?} ago",
            seen.lag_age, seen.since_fetch
        );
        let partition = &consumer.partitions()[0];
        ensure!(partition.lag == Some(lag) && partition.lag_age.is_some(), "{partition:?}");
        ensure!(partition.held_up_by.is_none(), "{partition:?}");
        ensure!(consumer.readiness().is_ready(), "{}", consumer.readiness());
    }
    Ok(())
}

fn await_readiness(consumers: &[Handle], wanted: Readiness) -> Result<()> {
    consumers.iter().try_for_each(|consumer| {
        process::wait_for(&format!("{wanted:?}"), WAIT_LIMIT, || {
            Ok((consumer.readiness() == wanted).then_some(()))
        })
        .with_context(|| format!("it says: {}", consumer.readiness()))
    })
}
