//! Brokers and consumers are killed, frozen and restarted, and no acknowledged record is lost.

mod group;
mod usage;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use interop::{Context, Protocol, Scenario, Topic};
use xtask::kafka::{Cluster, Spec};
use xtask::process::Signal;

use self::group::Group;

const BROKERS: usize = 3;
const STORM: Duration = Duration::from_secs(600);
const OUTAGE: Duration = Duration::from_secs(20);
/// How much a consumer may grow between a quarter of the way and the end.
const MOST_GROWTH_KIB: u64 = 1024;

pub fn scenarios() -> Vec<Scenario> {
    vec![Scenario::new("chaos", run).long_only()]
}

fn run(cx: &Context<'_>) -> Result<()> {
    let spec = Spec::default().with_brokers(BROKERS).with_property("min.insync.replicas", "2");
    let kafka = Cluster::start(spec.with_property("replica.lag.time.max.ms", "10000"))?;
    let topic = cx.topic(&kafka, 6)?;
    let groups = Protocol::KINDS.map(|protocol| Group::start(cx, &topic, protocol));
    let mut groups = groups.into_iter().collect::<Result<Vec<_>>>()?;
    let load = cx.load(&topic, 100)?;

    let (start, mut rng) = (Instant::now(), Rng::with_seed(1));
    let (mut faults, mut early_sizes) = (0, Vec::new());
    let sizes = |groups: &[Group<'_>]| {
        groups.iter().map(|it| usage::resident_kib(it.veteran().id())).collect::<Result<Vec<_>>>()
    };
    let mut has_been_down = false;
    while start.elapsed() < STORM {
        let what = strike(&kafka, &mut groups, &mut rng)?;
        println!("{:>4} s  {what}", start.elapsed().as_secs());
        faults += 1;
        sleep(Duration::from_secs(3));
        groups.iter_mut().try_for_each(Group::supervise)?;
        if early_sizes.is_empty() && start.elapsed() > STORM / 4 {
            early_sizes = sizes(&groups)?;
        }
        if !has_been_down && start.elapsed() > STORM / 2 {
            has_been_down = true;
            take_everything_down(&kafka, &groups)?;
        }
    }

    let (produced, late_sizes) = (load.finish()?, sizes(&groups)?);
    println!("{faults} faults, {} records acknowledged", produced.len());
    println!(
        "resident KiB of the three that never restarted: {early_sizes:?}, then {late_sizes:?}"
    );
    groups.iter_mut().try_for_each(|group| group.check(&produced))?;
    let is_flat =
        early_sizes.iter().zip(&late_sizes).all(|(early, late)| *late <= early + MOST_GROWTH_KIB);
    ensure!(is_flat, "a consumer's memory grew");
    Ok(())
}

/// Each fault is over by the time this returns.
fn strike(kafka: &Cluster, groups: &mut [Group<'_>], rng: &mut Rng) -> Result<String> {
    let (broker, time) = (rng.usize(..BROKERS), Duration::from_secs(rng.u64(2..=18)));
    Ok(match rng.u32(..6) {
        fault @ (0 | 1) => {
            let signal = if fault == 0 || rng.bool() { Signal::Kill } else { Signal::Terminate };
            kafka.signal_broker(broker, signal)?;
            sleep(time / 2);
            kafka.restart_broker(broker)?;
            format!("broker {broker} got {signal:?} and was restarted")
        }
        2 => {
            kafka.signal_broker(broker, Signal::Stop)?;
            sleep(time);
            kafka.signal_broker(broker, Signal::Continue)?;
            format!("broker {broker} was frozen for {time:?}")
        }
        3 => {
            let member = rng.usize(..group::SIZE);
            groups.iter().try_for_each(|group| group.signal(member, Signal::Stop))?;
            sleep(time);
            groups.iter().try_for_each(|group| group.signal(member, Signal::Continue))?;
            format!("member {member} of each group was frozen for {time:?}")
        }
        fault => {
            let signal = if fault == 4 { Signal::Kill } else { Signal::Terminate };
            let member = rng.usize(1..group::SIZE);
            groups.iter_mut().try_for_each(|group| group.replace(member, signal))?;
            sleep(time / 2);
            format!("member {member} of each group got {signal:?} and was replaced")
        }
    })
}

fn take_everything_down(kafka: &Cluster, groups: &[Group<'_>]) -> Result<()> {
    (0..BROKERS).try_for_each(|broker| kafka.signal_broker(broker, Signal::Kill))?;
    let ours: Vec<_> = groups.iter().flat_map(Group::ours).map(|it| it.id()).collect();
    let times = || ours.iter().map(|&id| usage::cpu_time(id)).collect::<Result<Vec<_>>>();
    let before = times()?;
    sleep(OUTAGE);
    let used = times()?.into_iter().zip(before).map(|(after, before)| after - before).max();
    let share = used.unwrap_or_default().div_duration_f64(OUTAGE) * 100.0;
    println!("with every broker down, the busiest of ours used {share:.2}% of a core");
    ensure!(share < 5.0, "that is 5% or more");
    thread::scope(|scope| {
        let restarts = [0, 1, 2].map(|broker| scope.spawn(move || kafka.restart_broker(broker)));
        restarts.into_iter().try_for_each(|it| it.join().expect("a restart does not panic"))
    })
}

/// The offset after each partition's last record.
fn ends(topic: &Topic, produced: &interop::Produced) -> Vec<i64> {
    let end =
        |partition| produced.range(..(partition + 1, 0)).next_back().map_or(0, |(at, _)| at.1 + 1);
    (0..topic.partitions as i32).map(end).collect()
}
