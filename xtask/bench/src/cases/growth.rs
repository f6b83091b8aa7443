//! Each machine at full size and at a tenth of it: the time and memory to get there, and the cost
//! of one step once there.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kafka_consumer::tracker::{self, Position, ResetPolicy, Target, Tracker};
use kafka_consumer::{Config, Heap, member};
use kafka_group::coordinator::{
    self, ConsumerHeartbeatRequest, Coordinator, Identity, Reply, Request,
};
use kafka_sim::{Client, Cluster};

use crate::allocations;
use crate::contender::{Contender, Role};
use crate::race::Figure;

/// One step. It owns the machine, and nothing else that grows.
type Step = Box<dyn FnMut() -> Result<u64>>;
/// Brings a machine to so many tenths of its full size.
type Build = fn(usize) -> Result<Step>;

const NOW: Duration = Duration::ZERO;
/// How many members take turns at the heartbeat, so that both sizes find the same in the cache.
const BEATING: usize = 1000;

pub fn time(build: Build) -> Result<Vec<Contender>> {
    let operation = |tenths| move || build(tenths).map(|_| 0);
    Ok(vec![Contender::ours(operation(10)), Contender::tenth(operation(1))])
}

pub fn memory(build: Build) -> Result<Vec<Figure>> {
    let figure = |name, role, tenths| {
        let cost = allocations::size_on_heap(build(tenths)?) as f64;
        Ok(Figure::new(name, role, cost))
    };
    [figure("ours", Role::Ours, 10), figure("a tenth", Role::Tenth, 1)].into_iter().collect()
}

pub fn step(build: Build) -> Result<Vec<Contender>> {
    Ok(vec![Contender::ours(build(10)?), Contender::tenth(build(1)?)])
}

/// One KIP-848 group of 100,000 members, with a partition each.
pub fn members(tenths: usize) -> Result<Step> {
    coordinator(tenths * 10_000, 1)
}

/// 100,000 groups of one member.
pub fn groups(tenths: usize) -> Result<Step> {
    coordinator(1, tenths * 10_000)
}

fn coordinator(size: usize, groups: usize) -> Result<Step> {
    let config = coordinator::Config::new().with_partitions(1).with_max_groups(groups);
    let mut coordinator = Coordinator::new(config, 1)?;
    coordinator.load(0);
    coordinator.finish_load(NOW, 0);
    coordinator.set_topic("orders", [1; 16], size as i32);
    let request = |index: usize, epoch| {
        let member = Identity::new(&format!("member-{index}"), None);
        ConsumerHeartbeatRequest::new(&format!("group-{}", index % groups), member, epoch)
    };
    let mut epochs = Vec::new();
    for index in 0..size * groups {
        let mut join = request(index, 0);
        (join.topics, join.owned) = (Some(vec!["orders".into()]), Some(Vec::new()));
        join.rebalance_timeout_ms = Some(60_000);
        epochs.push(beat(&mut coordinator, NOW, join)?);
    }
    // The assignment interval has passed, and every member takes up its share.
    let now = Duration::from_secs(5);
    for (index, epoch) in epochs.iter_mut().enumerate() {
        let mut next = request(index, *epoch);
        next.owned = Some(Vec::new());
        *epoch = beat(&mut coordinator, now, next)?;
    }
    let beats: Vec<_> = (0..BEATING).map(|index| request(index, epochs[index])).collect();
    let mut turn = 0;
    Ok(Box::new(move || {
        turn += 1;
        let now = now + Duration::from_nanos(turn as u64);
        beat(&mut coordinator, now, beats[turn % BEATING].clone()).map(|_| 0)
    }))
}

/// One KIP-848 group of 10,000 members, each with a topic that is made just before it joins.
pub fn subscriptions(tenths: usize) -> Result<Step> {
    let mut coordinator = Coordinator::new(coordinator::Config::new().with_partitions(1), 1)?;
    coordinator.load(0);
    coordinator.finish_load(NOW, 0);
    let request = |name: &str, epoch| {
        ConsumerHeartbeatRequest::new("group", Identity::new(name, None), epoch)
    };
    let (mut name, mut epoch) = (String::new(), 0);
    for index in 1..=tenths as u128 * 1000 {
        name = format!("orders-{index}");
        coordinator.set_topic(&name, index.to_be_bytes(), 1);
        let mut join = request(&name, 0);
        (join.topics, join.owned) = (Some(vec![name.clone()]), Some(Vec::new()));
        join.rebalance_timeout_ms = Some(60_000);
        epoch = beat(&mut coordinator, NOW, join)?;
    }
    // The assignment interval has passed, so this heartbeat runs the assignor for all.
    let now = Duration::from_secs(5);
    let next = request(&name, beat(&mut coordinator, now, request(&name, epoch))?);
    Ok(Box::new(move || beat(&mut coordinator, now, next.clone()).map(|_| 0)))
}

fn beat(
    coordinator: &mut Coordinator,
    now: Duration,
    request: ConsumerHeartbeatRequest,
) -> Result<i32> {
    coordinator.handle_request(now, 0, Request::ConsumerHeartbeat(request));
    while let Some(write) = coordinator.poll_write() {
        coordinator.handle_appended(write.id(), 0);
        coordinator.handle_durable(0, 0);
    }
    match coordinator.poll_reply() {
        Some((_, Reply::ConsumerHeartbeat(reply))) if reply.error == 0 => Ok(reply.epoch),
        other => bail!("the heartbeat got {other:?}"),
    }
}

/// A consumer that joins for 10,000 partitions and reads a record from each. Its time includes the
/// simulated cluster's. A step is a whole idle turn of a host's loop.
pub fn partitions(tenths: usize) -> Result<Step> {
    consumer(member::Protocol::Classic, 1, tenths as i32 * 1000)
}

/// The same with 10,000 topics of one partition, under KIP-848.
pub fn topics(tenths: usize) -> Result<Step> {
    consumer(member::Protocol::Consumer, tenths * 1000, 1)
}

fn consumer(protocol: member::Protocol, topics: usize, partitions: i32) -> Result<Step> {
    let count = topics * partitions as usize;
    let names = Vec::from_iter((0..topics).map(|index| format!("orders-{index}")));
    let topics = Vec::from_iter(names.iter().map(|name| (&**name, partitions)));
    let shape = kafka_sim::Config::new().with_nodes(3);
    let mut cluster = Cluster::new(shape.with_topics(&topics), 1)?;
    for name in &names {
        (0..partitions).try_for_each(|at| cluster.append(NOW, name, at, ["a value"]).map(drop))?;
    }
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Earliest);
    let config = Config::new("node-0:9092")
        .with_group(member::Config::new("g").with_protocol(protocol))
        .with_offsets(offsets);
    let mut client = Client::<Heap>::new(&config, 1)?;
    client.subscribe(NOW, &names)?;
    let (mut now, mut read) = (NOW, 0);
    while read < count {
        ensure!(now.as_secs() < 60, "{read} of {count} records came");
        now += Duration::from_millis(100);
        client.exchange(now, &mut cluster);
        read += std::iter::from_fn(|| client.recv(now)).count();
    }
    client.exchange(now, &mut cluster);
    Ok(Box::new(move || {
        let is_idle = client.poll_batch(now).is_none() && client.poll_event(now).is_none();
        ensure!(is_idle && client.poll_transmit(now, &mut [])?.is_none(), "it has work");
        client.poll_timeout().context("it must wake").map(|_| 0)
    }))
}

/// 60,000 records of one partition that await their acks. A step acks one and delivers another.
pub fn acks(tenths: usize) -> Result<Step> {
    let config = tracker::Config::new().with_stored_in_group(false);
    let mut tracker = Tracker::<kafka_offsets::Heap>::new(config, 1)?;
    tracker.assign("orders", 0)?;
    tracker.poll_event();
    tracker.seek("orders", 0, Target::offset(0))?;
    let reading = tracker.partition("orders", 0).context("it is assigned")?.reading();
    // Each is detached from the next, as an owned record is, and so needs an ack of its own.
    let deliver = move |tracker: &mut Tracker<_>, offset| {
        tracker.detach();
        tracker.deliver(reading, Position::at(offset)).context("the window is full")
    };
    let count = tenths as i64 * 6000;
    let first = deliver(&mut tracker, 0)?;
    (1..count).try_for_each(|offset| deliver(&mut tracker, offset).map(drop))?;
    let mut turn = 0;
    Ok(Box::new(move || {
        // Within each 1,024, in a scrambled order.
        let acked = tracker.ack(first.at(turn / 1024 * 1024 + turn * 421 % 1024));
        ensure!(acked == tracker::Acked::Processed, "it was stale");
        turn += 1;
        deliver(&mut tracker, count + turn - 1).map(|_| 0)
    }))
}
