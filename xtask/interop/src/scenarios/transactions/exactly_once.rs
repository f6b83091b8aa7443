//! Three copiers share a topic, abort at random, and are killed and frozen while brokers restart. The
//! output must hold each input once, in order.
//!
//! The input comes in instalments, and each fault waits until a copier is at work on one. So the faults
//! fall within the copying, however fast the machine is.

use std::fs;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use interop::{Client, Context, CopierSpec, Protocol, Topic, admin};
use kafka_producer::{Config, Record, blocking::Producer};

use super::copiers::{Copiers, JAVA_SESSION, SESSION, TRANSACTION_TIMEOUT};
use super::new_topic;
use super::site::{Kind, Site};

const PARTITIONS: u32 = 6;
const INSTALMENT: u32 = 5_000;
const TRANSACTION_SIZE: u32 = 100;

#[derive(Clone, Copy)]
pub struct Plan {
    pub clients: [Client; 3],
    pub site: Kind,
    pub protocol: Protocol,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze(Duration),
    RestartBroker { turn: usize },
}

pub fn run(cx: &Context<'_>, plan: Plan) -> Result<()> {
    // A build would otherwise count against the wait for the first commit.
    Client::Ours.prepare()?;
    let site = Site::start(plan.site)?;
    copy(cx, plan, &site).or_else(|error| {
        fs::write(cx.dir().join("cluster.log"), site.log()?)?;
        Err(error)
    })
}

fn copy(cx: &Context<'_>, plan: Plan, site: &Site) -> Result<()> {
    let count = cx.pick(40_000, 100_000);
    let input = new_topic(cx, &site.bootstrap(), PARTITIONS)?;
    let output = new_topic(cx, &site.bootstrap(), PARTITIONS)?;
    let specs = (0..3).map(|index| copier(cx, plan, index, &input, &output));
    let mut copiers = Copiers::new(cx, specs)?;
    let mut feed = Feed::new(&input, &output.name)?;
    let mut rng = fastrand::Rng::with_seed(plan.seed);

    let mut faults = faults(cx, plan, &mut rng);
    while let Some(&fault) = faults.last() {
        ensure!(feed.written < count, "the copying was over before {faults:?}");
        feed.write(INSTALMENT)?;
        let victim = copiers.until("a copier to be at work", |copiers| {
            Ok(match rng.choice(copiers.copying()) {
                Some(victim) => Some(Some(victim)),
                None => feed.is_copied().then_some(None),
            })
        })?;
        let Some(victim) = victim else { continue };
        // A line is printed between two transactions. The fault should fall anywhere in one, so the
        // next is timed.
        let start = Instant::now();
        copiers.until("a commit", |copiers| {
            let is_slow = start.elapsed() > Duration::from_millis(200);
            Ok((is_slow || copiers.copying().contains(&victim)).then_some(()))
        })?;
        thread::sleep(start.elapsed().mul_f32(rng.f32()));
        if strike(&mut copiers, site, fault, victim)? {
            copiers.note(format_args!("{fault:?}, with copier {victim} at work"))?;
            faults.pop();
        }
        let next = Instant::now() + Duration::from_millis(rng.u64(..1_500));
        copiers.until("the next fault", |_| Ok((Instant::now() >= next).then_some(())))?;
    }
    feed.write(count - feed.written)?;
    // A copier that wakes after the end must have its chance to do harm.
    copiers.until("a thaw", |copiers| Ok((!copiers.is_any_frozen()).then_some(())))?;
    let next = Instant::now() + Duration::from_secs(2);
    copiers.until("the end", |_| Ok((Instant::now() >= next && feed.is_copied()).then_some(())))?;
    ensure!(copiers.has_each_copied(), "a copier has committed nothing");
    copiers.note(format_args!("{count} records are copied"))?;
    drop(copiers);
    ensure_copied_once(cx, &output, count)
}

fn copier<'a>(
    cx: &'a Context<'_>,
    plan: Plan,
    index: usize,
    input: &Topic,
    output: &Topic,
) -> CopierSpec<'a> {
    let spec = cx
        .copier(plan.clients[index], &format!("copier{index}"), input, output)
        .flag("--transaction-size", TRANSACTION_SIZE)
        .flag("--transaction-timeout", TRANSACTION_TIMEOUT.as_millis())
        .switch("--group-mode")
        .switch("--use-group-metadata")
        .switch("--enable-random-aborts");
    if spec.client() == Client::Java {
        return spec;
    }
    let spec = spec.flag("--driver", if index == 0 { "tokio" } else { "blocking" });
    let session = SESSION.as_millis();
    let assignor = match plan.protocol {
        Protocol::Consumer => {
            let spec = spec.property("group.protocol", "consumer");
            return spec.property("group.consumer.session.timeout.ms", session);
        }
        classic => classic.to_string(),
    };
    spec.property("partition.assignment.strategy", assignor)
        .property("session.timeout.ms", session)
        .property("heartbeat.interval.ms", 300)
}

fn faults(cx: &Context<'_>, plan: Plan, rng: &mut fastrand::Rng) -> Vec<Fault> {
    let session = if plan.clients.contains(&Client::Java) { JAVA_SESSION } else { SESSION };
    // The coordinators need a moment to notice.
    let too_long = session.max(TRANSACTION_TIMEOUT) + Duration::from_secs(2);
    let mut faults = Vec::new();
    for turn in 0..cx.pick(1, 3) {
        let mut up_to = |millis| Duration::from_millis(rng.u64(..millis));
        let freezes = [up_to(3_000), too_long + up_to(2_000)].map(Fault::Freeze);
        faults.extend(freezes.into_iter().chain([Fault::Kill, Fault::RestartBroker { turn }]));
    }
    faults.extend(vec![Fault::Kill; cx.pick(0, 2)]);
    rng.shuffle(&mut faults);
    faults
}

/// Says whether the fault has come while the victim had records left to copy.
fn strike(copiers: &mut Copiers<'_>, site: &Site, fault: Fault, victim: usize) -> Result<bool> {
    match fault {
        Fault::Kill => copiers.kill(victim),
        Fault::Freeze(time) => copiers.freeze(victim, time),
        Fault::RestartBroker { .. } if !copiers.has_records_left(victim)? => Ok(false),
        Fault::RestartBroker { turn } => thread::scope(|scope| {
            let restart = scope.spawn(move || site.restart(turn));
            copiers.until("the restart", |_| Ok(restart.is_finished().then_some(())))?;
            restart.join().unwrap_or_else(|_| Err(anyhow!("the restart panicked"))).map(|()| true)
        }),
    }
}

/// The input. Its records count from 0, and take turns at the partitions.
struct Feed<'a> {
    producer: Producer,
    topic: &'a Topic,
    group: &'a str,
    written: u32,
    next_look: Instant,
}

impl<'a> Feed<'a> {
    fn new(topic: &'a Topic, group: &'a str) -> Result<Self> {
        let producer = Producer::new(&Config::new(&topic.bootstrap))?;
        Ok(Self { producer, topic, group, written: 0, next_look: Instant::now() })
    }

    fn write(&mut self, count: u32) -> Result<()> {
        for (partition, value) in numbered(self.written..self.written + count) {
            let record = Record::new(&self.topic.name, &value).with_key(&value);
            self.producer.send(&record.with_partition(partition))?;
        }
        self.written += count;
        Ok(self.producer.flush()?)
    }

    /// Whether the group has committed all of it. It asks twice a second, and a broker that has just
    /// started may fail to answer.
    fn is_copied(&mut self) -> bool {
        if Instant::now() < self.next_look {
            return false;
        }
        self.next_look = Instant::now() + Duration::from_millis(500);
        let committed = admin::committed(self.topic, self.group);
        committed.is_ok_and(|offsets| offsets.values().sum::<i64>() == i64::from(self.written))
    }
}

fn numbered(numbers: Range<u32>) -> impl Iterator<Item = (i32, String)> {
    numbers.map(|number| ((number % PARTITIONS) as i32, number.to_string()))
}

fn ensure_copied_once(cx: &Context<'_>, output: &Topic, count: u32) -> Result<()> {
    let (read, mut input) = (cx.read_committed(output)?, Vec::from_iter(numbered(0..count)));
    input.sort_by_key(|&(partition, _)| partition);
    for (copy, (partition, value)) in read.iter().zip(&input) {
        let is_right = copy.partition == *partition && copy.value.as_ref() == Some(value);
        ensure!(is_right && copy.key == copy.value, "{copy:?} stands where {value} should");
    }
    ensure!(read.len() == input.len(), "{} records were copied for {count}", read.len());
    Ok(())
}
