//! What it costs when the application is slower than the network.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kafka_consumer::{Config, Heap};
use kafka_sim::{Client, Cluster};
use kafka_wire::records::{BatchBuilder, NewRecord};
use xtask::kafka::{self, Spec};

use super::consume::{self, PARTITIONS, TOPIC};
use crate::contender::{Contender, Role, Sample};
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;

const NOW: Duration = Duration::ZERO;

/// The same 20,000 records over 3,000 partitions and over 300.
pub fn partitions() -> Result<Vec<Contender>> {
    let contender = |name, role, partitions| {
        Contender::measured(name, role, move |repeats| {
            let cost = (0..repeats).map(|_| read_behind(partitions)).sum::<Result<Duration>>()?;
            Ok(Sample { cost: cost.as_nanos() as f64, checksum: 0, allocations: None })
        })
    };
    Ok(vec![contender("ours", Role::Ours, 3000), contender("a tenth", Role::Tenth, 300)])
}

/// The network has a turn after every record, so it is always ahead of the reader. The time runs from
/// the first record, and includes the simulated cluster's.
fn read_behind(partitions: i32) -> Result<Duration> {
    const BATCHES: i32 = 4000;
    let topics = [(TOPIC, partitions)];
    let mut cluster = Cluster::new(kafka_sim::Config::new().with_topics(&topics), 1)?;
    for batch in 0..BATCHES {
        cluster.append(NOW, TOPIC, batch % partitions, [[7; 100]; 5])?;
    }
    let mut client = Client::<Heap>::new(&Config::new("node-0:9092"), 1)?;
    (0..partitions).try_for_each(|at| client.assign(TOPIC, at))?;
    let (mut start, mut left, mut now) = (None, BATCHES * 5, NOW);
    while left > 0 {
        ensure!(now.as_secs() < 60, "{left} records did not come");
        client.exchange(now, &mut cluster);
        if client.recv(now).is_some() {
            start.get_or_insert_with(Instant::now);
            left -= 1;
        } else {
            now += Duration::from_millis(10);
        }
    }
    Ok(start.map_or(Duration::ZERO, |it| it.elapsed()))
}

/// A consumer's peak resident size with records of 50 MB from real Kafka, when `max.buffered.bytes`
/// is 4 MB. The run fails if its heap ever holds more than the two together.
pub fn large_records() -> Result<Vec<Figure>> {
    const RECORD: usize = 50_000_000;
    const BOUND: usize = 4_000_000;
    let spec = Spec::default().with_full_speed().with_property("message.max.bytes", "60000000");
    let kafka = kafka::Cluster::start(spec)?;
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let (value, mut buffer) = (vec![7; RECORD], vec![0; RECORD + 100]);
    let mut builder = BatchBuilder::new(&mut buffer)?;
    builder.push(NewRecord::new(0).with_value(Some(&value)))?;
    let batch = builder.finish();
    let mut socket = consume::open_for_filling(&kafka)?;
    for at in (0..2 * PARTITIONS).map(|turn| turn % PARTITIONS) {
        consume::append(&mut socket, batch.bytes(), at..at + 1)?;
    }

    let mut command = peers::own("consume");
    command.args(["bounded", &kafka.bootstrap(), TOPIC, &(2 * PARTITIONS).to_string()]);
    let mut client = Dialogue::start(&mut command)?;
    client.ask::<3>(&format!("large {BOUND}"))?;
    let cost = consume::peak_memory(client.child.id())?;
    Ok(vec![
        Figure::new("ours", Role::Ours, cost),
        Figure::new("one record", Role::Floor, RECORD as f64),
    ])
}
