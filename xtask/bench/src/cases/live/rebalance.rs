//! The longest that a partition goes unread as it moves to a second member of a group, and back.
//!
//! All clients run at once, each in its own group, while every partition gets a record each 10 ms.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use bench::following::HEARTBEAT;
use xtask::kafka::{Cluster, Spec};

use super::feed::{Feed, ticks};
use super::member::Member;
use crate::cases::consume::PARTITIONS;
use crate::race::Figure;
use crate::rounds::Rounds;

/// Each client has a round with each, and then two more with its best.
const PROTOCOLS: [&str; 3] = ["range", "cooperative-sticky", "consumer"];
/// How often the second member joins and leaves in a round. A single pause would mostly show how long
/// it happened to be until the next heartbeat.
const VISITS: u32 = 8;
/// No visit starts later in a round, so that a client that is slow to join does not hold up the run.
/// Fewer visits can only make its figure better.
const LAST_START: Duration = Duration::from_secs(8);

pub fn pause() -> Result<Vec<Figure>> {
    let heartbeat = HEARTBEAT.as_millis().to_string();
    let spec = Spec::default()
        .with_property("group.consumer.heartbeat.interval.ms", &heartbeat)
        .with_property("group.consumer.min.heartbeat.interval.ms", &heartbeat);
    let kafka = Cluster::start(spec)?;
    let feed = &Feed::new(&kafka.bootstrap(), PARTITIONS as usize)?;
    let mut residents = Member::start_all(&kafka.bootstrap())?;
    let visitors = Member::start_all(&kafka.bootstrap())?;
    let costs = thread::scope(|scope| {
        let groups: Vec<_> = (residents.iter_mut().zip(visitors))
            .map(|(resident, visitor)| scope.spawn(move || rounds(feed, resident, visitor)))
            .collect();
        ticks(Duration::from_millis(10))
            .take_while(|_| !groups.iter().all(|it| it.is_finished()))
            .try_for_each(|_| feed.write(0..PARTITIONS as usize, 1))?;
        groups.into_iter().map(|it| it.join().expect("no group panics")).collect::<Result<Vec<_>>>()
    })?;
    Ok(super::figures(&residents, &costs))
}

fn rounds(feed: &Feed, resident: &mut Member, mut visitor: Member) -> Result<Rounds> {
    let (mut rounds, mut summary) = (Rounds::default(), Vec::new());
    for round in 0..PROTOCOLS.len() + 2 {
        let setting = rounds.next_setting(PROTOCOLS.len());
        let protocol = PROTOCOLS[setting];
        let pause = longest_pause(feed, resident, &mut visitor, &round.to_string(), protocol)
            .with_context(|| format!("{} with {protocol}", resident.name))?;
        rounds.push_with(setting, pause as f64);
        summary.push(format!("{protocol} {} ms", pause / 1_000_000));
    }
    println!("{:<26}{:<18}{}", "", resident.name, summary.join(", "));
    Ok(rounds)
}

/// In nanoseconds. A record that is read a second time does not end a pause.
fn longest_pause(
    feed: &Feed,
    resident: &mut Member,
    visitor: &mut Member,
    group: &str,
    protocol: &str,
) -> Result<u64> {
    resident.join(group, protocol)?;
    resident.catch_up(feed)?;
    let (starts, mut arrivals) = (feed.ends(), Vec::new());
    let start = Instant::now();
    for visit in (0..VISITS).take_while(|_| start.elapsed() < LAST_START) {
        visitor.join(group, protocol)?;
        visitor.wait_for("get a record", |arrivals| !arrivals.is_empty())?;
        // The visits end at different points between two heartbeats.
        thread::sleep(HEARTBEAT * 2 + HEARTBEAT * visit / VISITS);
        visitor.leave()?;
        arrivals.append(&mut visitor.arrivals);
        resident.catch_up(feed)?;
    }
    let moved: BTreeSet<_> = arrivals.iter().map(|it| it.partition).collect();
    let ends = feed.ends();
    resident.catch_up(feed)?;
    resident.leave()?;
    arrivals.extend(mem::take(&mut resident.arrivals));
    let deliveries = feed.deliveries(&ends, &arrivals)?;
    let pairs = moved.iter().flat_map(|&at| deliveries[at][starts[at]..].windows(2));
    pairs.map(|it| it[1].handled.saturating_sub(it[0].handled)).max().context("nothing moved")
}
