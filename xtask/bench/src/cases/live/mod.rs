//! Each client, in a group of its own, reads keyed records of 100 bytes as they are written to real
//! Kafka.

mod feed;
mod member;
pub mod rebalance;

use std::time::Duration;
use std::{mem, thread};

use anyhow::{Context, Result, ensure};
use xtask::kafka::{Cluster, Spec};

use self::feed::{Delivery, Feed, ticks};
use self::member::Member;
use super::consume::PARTITIONS;
use crate::race::Figure;
use crate::rounds::Rounds;

/// The CPU for each record, if 20 of 2,000 partitions on three brokers each get ten records every 10 ms.
pub fn wide() -> Result<Vec<Figure>> {
    const BUSY: usize = 20;
    const BATCH: usize = 10;
    const TICKS: usize = 500;
    cpu_side_by_side(3, 2000, 6, |feed| {
        ticks(Duration::from_millis(10))
            .take(TICKS)
            .try_for_each(|_| feed.write(0..BUSY, BATCH))?;
        Ok((TICKS * BUSY * BATCH) as f64)
    })
}

/// The CPU for a minute with 1,000 quiet partitions, from the best quarter of a minute. That is a whole
/// number of heartbeats and of commits.
pub fn idle() -> Result<Vec<Figure>> {
    cpu_side_by_side(1, 1000, 4, |_| {
        thread::sleep(Duration::from_secs(15));
        Ok(0.25)
    })
}

/// All clients read at once. `round` gives the number of units of work that it has made.
fn cpu_side_by_side(
    brokers: usize,
    partitions: usize,
    rounds: usize,
    round: impl Fn(&Feed) -> Result<f64>,
) -> Result<Vec<Figure>> {
    // Not at full speed, because the brokers' optimising compilers would take the cores.
    let kafka = Cluster::start(Spec::default().with_brokers(brokers))?;
    let feed = Feed::new(&kafka.bootstrap(), partitions)?;
    let mut members = Member::start_all(&kafka.bootstrap())?;
    members.iter_mut().try_for_each(|it| it.join("alone", "default"))?;
    members.iter_mut().try_for_each(|it| it.catch_up(&feed))?;
    let mut costs = vec![Rounds::default(); members.len()];
    for _ in 0..rounds {
        let before: Vec<_> = members.iter().map(Member::cpu_time).collect();
        let units = round(&feed)?;
        for ((member, costs), before) in members.iter().zip(&mut costs).zip(before) {
            costs.push((member.cpu_time() - before).as_nanos() as f64 / units);
        }
        // A client that had fallen behind would seem cheap.
        let deadline = bench::following::wall_nanos() + 1_000_000_000;
        for member in &mut members {
            member.catch_up(&feed)?;
            let is_in_time = member.arrivals.last().is_some_and(|it| it.nanos < deadline);
            ensure!(is_in_time, "{} was more than a second behind", member.name);
        }
    }
    // No client may have stopped reading the quiet partitions.
    feed.write(0..partitions, 1)?;
    members.iter_mut().try_for_each(|it| finish(it, &feed).map(drop))?;
    Ok(figures(&members, &costs))
}

/// The 99th percentile of the time from a send to the handler, with a record each millisecond.
pub fn latency() -> Result<Vec<Figure>> {
    const ROUNDS: usize = 4;
    const RECORDS: usize = 2000;
    let kafka = Cluster::start(Spec::default().with_full_speed())?;
    let feed = Feed::new(&kafka.bootstrap(), PARTITIONS as usize)?;
    let mut members = Member::start_all(&kafka.bootstrap())?;
    let run = |member: &mut Member, group: &str, period: Duration, records: usize| {
        member.join(group, "default")?;
        member.catch_up(&feed)?;
        let starts = feed.ends();
        let mut partitions = ticks(period).take(records).map(|tick| tick % starts.len());
        partitions.try_for_each(|at| feed.write(at..at + 1, 1))?;
        let deliveries = finish(member, &feed)?;
        let live = deliveries.iter().zip(starts).flat_map(|(all, start)| &all[start..]);
        let mut times: Vec<_> = live.map(|it| it.handled.saturating_sub(it.sent)).collect();
        times.sort_unstable();
        anyhow::Ok(times[records * 99 / 100] as f64)
    };
    // This warms both the Java client and the broker.
    run(&mut members[0], "warm", Duration::ZERO, 10 * RECORDS)?;
    let mut costs = vec![Rounds::default(); members.len()];
    for round in 0..ROUNDS {
        for (member, costs) in members.iter_mut().zip(&mut costs) {
            costs.push(run(member, &round.to_string(), Duration::from_millis(1), RECORDS)?);
        }
    }
    Ok(figures(&members, &costs))
}

/// Lets the only member of a group read to the end and leave. It must have had every record once.
fn finish(member: &mut Member, feed: &Feed) -> Result<Vec<Vec<Delivery>>> {
    member.catch_up(feed)?;
    member.leave()?;
    let (arrivals, ends) = (mem::take(&mut member.arrivals), feed.ends());
    let deliveries = feed.deliveries(&ends, &arrivals).context(member.name)?;
    ensure!(arrivals.len() == ends.iter().sum::<usize>(), "{} read a record twice", member.name);
    Ok(deliveries)
}

fn figures(members: &[Member], costs: &[Rounds]) -> Vec<Figure> {
    Figure::one_of_ours(members.iter().map(|it| it.name).zip(costs), "ours", &[])
}
