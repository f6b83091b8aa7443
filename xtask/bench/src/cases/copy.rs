//! Each client, as the only member of a new group, copies keyed records of 100 bytes exactly once on
//! real Kafka, from six partitions to those of the same number. Transactions hold the offsets too.
//!
//! A client is a process that takes `HOST:PORT INPUT`. For each line
//! `OUTPUT COUNT SIZE FETCH_BYTES BATCH_BYTES` it commits one transaction of `SIZE` records before the
//! clock starts, and then such transactions until it has copied `COUNT` more. It prints its CPU and wall
//! nanoseconds. `OUTPUT` is the topic, the group and the transactional id.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kafka_consumer::driver::BatchLimit;
use kafka_producer::Record;
use kafka_wire::List;
use kafka_wire::messages::create_topics_request::CreatableTopic;
use kafka_wire::messages::{CreateTopicsRequest, CreateTopicsResponse};
use xtask::kafka::{Cluster, Spec, Version};

use super::consume::{PARTITIONS, TOPIC};
use super::produce::values;
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::rounds::Rounds;
use crate::socket::Socket;

const VALUE_BYTES: usize = 100;
/// The most that a round copies. The input has as much again, so that no fetch waits at its end.
const MOST: usize = 400_000;
/// The bytes to fetch from a partition, the size of a batch, and the cores to run on. Each client has a
/// round with each, and then one more with its best by CPU and one with its best by wall time.
const SETTINGS: [(u32, u32, &str); 4] = [
    (256 << 10, 128 << 10, "0"),
    (256 << 10, 128 << 10, "0,1"),
    (1 << 20, 256 << 10, "0"),
    (1 << 20, 256 << 10, "0,1"),
];
const DRIVERS: [&str; 2] = ["blocking", "tokio"];

/// Kafka 4.4 has the transactions of KIP-890, and 3.9 the older ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    New,
    Old,
}

/// Each client's CPU and wall time for a transaction. Ours are named by their driver.
type Results = Vec<(&'static str, [Rounds; 2])>;

/// CPU for each record, with 1,000 to a transaction.
pub fn cpu(driver: &str) -> Result<Vec<Figure>> {
    let mut figures = figures(driver, Protocol::New, 1000, |[cpu, _]| cpu)?;
    figures.iter_mut().for_each(|figure| figure.cost /= 1000.0);
    Ok(figures)
}

/// CPU for each transaction of one record.
pub fn transaction_cpu() -> Result<Vec<Figure>> {
    figures(DRIVERS[0], Protocol::New, 1, |[cpu, _]| cpu)
}

/// Wall time for each transaction of `size` records.
pub fn transaction_time(protocol: Protocol, size: usize) -> Result<Vec<Figure>> {
    figures(DRIVERS[0], protocol, size, |[_, wall]| wall)
}

fn figures(
    driver: &str,
    protocol: Protocol,
    size: usize,
    cost: fn(&[Rounds; 2]) -> &Rounds,
) -> Result<Vec<Figure>> {
    static RUNS: Mutex<BTreeMap<(Protocol, usize), Results>> = Mutex::new(BTreeMap::new());
    let mut runs = RUNS.lock().expect("cases run one at a time");
    let results = runs.remove(&(protocol, size)).map_or_else(|| run(protocol, size), Ok)?;
    let costs = results.iter().map(|(name, costs)| (*name, cost(costs)));
    let figures = Figure::one_of_ours(costs, driver, &DRIVERS);
    runs.insert((protocol, size), results);
    Ok(figures)
}

fn run(protocol: Protocol, size: usize) -> Result<Results> {
    let version = if protocol == Protocol::New { Version::V4_4 } else { Version::V3_9 };
    let kafka = Cluster::start(Spec::default().with_version(version).with_full_speed())?;
    let (servers, values) = (kafka.bootstrap(), values(VALUE_BYTES));
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    fill(&servers, &values)?;
    let mut clients = Vec::new();
    for (name, mut command) in commands()? {
        clients.push((
            name,
            Dialogue::start(command.args([&servers, TOPIC]))?,
            <[Rounds; 2]>::default(),
        ));
    }
    let mut outputs = (0..).map(|number| format!("copy-{number}"));
    let mut ask = |client: &mut Dialogue, transactions: usize, fetch: u32, batch: u32| {
        let (output, count) = (outputs.next().unwrap_or_default(), transactions * size);
        create_topic(&servers, &output)?;
        let costs: [u64; 2] = client.ask(&format!("{output} {count} {size} {fetch} {batch}"))?;
        ensure_copied(&servers, &output, &values, size + count)?;
        anyhow::Ok(costs.map(|cost| cost as f64 / transactions as f64))
    };
    let transactions = if size < 1000 { 150 } else { MOST / size };
    // This warms both the Java client and the broker.
    for _ in 0..4 {
        ask(&mut clients[0].1, transactions, SETTINGS[0].0, SETTINGS[0].1)?;
    }
    for round in 0..SETTINGS.len() + 2 {
        for (name, client, rounds) in &mut clients {
            let setting = rounds[round % 2].next_setting(SETTINGS.len());
            let (fetch, batch, cores) = SETTINGS[setting];
            client.pin_to(cores)?;
            let costs = ask(client, transactions, fetch, batch).context(*name)?;
            rounds.iter_mut().zip(costs).for_each(|(rounds, cost)| rounds.push_with(setting, cost));
        }
    }
    Ok(clients.into_iter().map(|(name, _, rounds)| (name, rounds)).collect())
}

fn commands() -> Result<Vec<(&'static str, Command)>> {
    let mut commands = vec![
        ("java", peers::java_command("CopyBench", &["-Xmx256m"])?),
        ("franz-go", peers::go_command("copy")?),
    ];
    for driver in DRIVERS {
        let mut ours = peers::own("copy");
        ours.arg(driver);
        commands.push((driver, ours));
    }
    Ok(commands)
}

/// Kafka's own tool would take longer than a round.
fn create_topic(servers: &str, name: &str) -> Result<()> {
    let topic = CreatableTopic::new().with_name(name).with_num_partitions(PARTITIONS);
    let topics = [topic.with_replication_factor(1)];
    let request = CreateTopicsRequest::new().with_topics(List::of(&topics)).with_timeout_ms(60_000);
    let mut socket = Socket::open(servers)?;
    let response: CreateTopicsResponse<'_> = socket.call(&request, 7)?;
    ensure!(response.topics().iter().all(|it| it.error_code() == 0), "{response:?}");
    Ok(())
}

/// The keys and values of every partition, without end.
fn input(values: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
    values.chunks_exact(VALUE_BYTES).cycle().map(|value| (&value[..8], value))
}

fn fill(servers: &str, values: &[u8]) -> Result<()> {
    let producer = kafka_producer::blocking::Producer::new(&kafka_producer::Config::new(servers))?;
    for (key, value) in input(values).take(2 * MOST / PARTITIONS as usize) {
        for partition in 0..PARTITIONS {
            producer.send(&Record::new(TOPIC, value).with_key(key).with_partition(partition))?;
        }
    }
    Ok(producer.close()?)
}

/// Each partition's committed records are the start of its input, and in all they are `count`. A client
/// that cannot fill every transaction may go on to the end of the last.
fn ensure_copied(servers: &str, output: &str, values: &[u8], count: usize) -> Result<()> {
    let mut consumer =
        kafka_consumer::blocking::Consumer::new(&kafka_consumer::Config::new(servers))?;
    (0..PARTITIONS).try_for_each(|partition| consumer.assign(output, partition))?;
    let (mut inputs, mut read) = (vec![input(values); PARTITIONS as usize], 0);
    while read < count {
        let limit = BatchLimit::new((count - read).min(10_000) as u32, Duration::from_secs(30));
        let batch = consumer.recv_batch(limit)?;
        ensure!(!batch.is_empty(), "only {read} of {count} records were committed");
        for copy in batch.iter() {
            let is_right = inputs[copy.partition() as usize].next() == copy.key().zip(copy.value());
            ensure!(is_right, "{copy:?} is not the next record of the input");
        }
        read += batch.len();
        consumer.ack_batch(&batch);
    }
    Ok(())
}
