//! One act's topic, group and clock.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, ConsumerSpec, Context, Produced, Topic, WAIT_LIMIT, admin};
use kafka_producer::{Config, Record, blocking::Producer};
use xtask::process;

pub const PARTITIONS: i32 = 6;

pub struct Stage<'a> {
    pub cx: &'a Context<'a>,
    /// The group has the same name.
    pub topic: Topic,
    started: Instant,
}

impl<'a> Stage<'a> {
    pub fn set(cx: &'a Context<'a>, bootstrap: &str) -> Result<Self> {
        let name = format!("demo-{:08x}", fastrand::u32(..));
        let topic = Topic { bootstrap: bootstrap.into(), name, partitions: PARTITIONS as u32 };
        admin::create_topic(&topic)?;
        Ok(Self { cx, topic, started: Instant::now() })
    }

    /// Creates a topic with one partition.
    pub fn second_topic(&self, suffix: &str) -> Result<Topic> {
        let name = format!("{}-{suffix}", self.topic.name);
        let topic = Topic { name, partitions: 1, ..self.topic.clone() };
        admin::create_topic(&topic).map(|()| topic)
    }

    pub fn say(&self, what: fmt::Arguments<'_>) {
        println!("{:7.1} s  {what}", self.started.elapsed().as_secs_f64());
    }

    /// A member with the library's automatic commits, made frequent.
    pub fn consumer(&self) -> ConsumerSpec<'a> {
        let spec = self.cx.consumer(Client::Ours, &self.topic, &self.topic.name);
        spec.switch("--enable-autocommit").property("auto.commit.interval.ms", 100)
    }

    pub fn produce(&self, partitions: Range<i32>, count: usize) -> Result<Produced> {
        produce(&self.topic, partitions, count)
    }

    pub fn committed(&self) -> Result<BTreeMap<i32, i64>> {
        admin::committed(&self.topic, &self.topic.name)
    }

    /// Waits until the broker holds a commit of everything, and says so.
    pub fn await_commits(&self, produced: &Produced) -> Result<()> {
        let ends: BTreeMap<_, _> = produced.keys().map(|&(index, at)| (index, at + 1)).collect();
        ensure!(!ends.is_empty(), "nothing was produced");
        let lag = |committed: &BTreeMap<i32, i64>| -> i64 {
            ends.iter().map(|(index, end)| end - committed.get(index).unwrap_or(&0)).sum()
        };
        let committed = process::wait_for("the commits", WAIT_LIMIT, || {
            Ok(Some(self.committed()?).filter(|committed| lag(committed) == 0))
        })
        .context("the lag did not reach 0")?;
        self.say(format_args!("the broker has offsets {committed:?}: lag {}", lag(&committed)));
        Ok(())
    }
}

/// Appends `count` records to each of these partitions.
pub fn produce(topic: &Topic, partitions: Range<i32>, count: usize) -> Result<Produced> {
    let (producer, mut sent) = (Producer::new(&Config::new(&topic.bootstrap))?, Vec::new());
    for partition in partitions {
        for value in (0..count).map(|number| number.to_string()) {
            let record = Record::new(&topic.name, &value).with_partition(partition);
            sent.push((producer.send(&record)?, value));
        }
    }
    let mut produced = Produced::new();
    for (delivery, value) in sent {
        let written = delivery.wait()?;
        produced.insert((written.partition, written.offset.context("no offset")?), Some(value));
    }
    Ok(produced)
}
