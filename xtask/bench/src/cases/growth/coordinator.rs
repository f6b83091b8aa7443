//! The group coordinator, with many members and with many groups.

use std::time::Duration;

use anyhow::{Result, bail};
use kafka_group::coordinator::{
    self, ConsumerHeartbeatRequest, Coordinator, Identity, Reply, Request,
};

use super::{NOW, Step};

/// How many members take turns at the heartbeat, so that both sizes find the same in the cache.
const BEATING: usize = 1000;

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
