//! Each client, as the only member of a new group, reads a whole topic of six partitions from real
//! Kafka, with CRCs checked and every record touched. The clock starts at its first record.
//!
//! A client is a process that takes `HOST:PORT TOPIC COUNT`. For each line `GROUP BYTES`, with the
//! bytes to fetch from a partition, it prints its CPU and wall nanoseconds and its checksum.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kafka_wire::List;
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::{
    ListOffsetsRequest, ListOffsetsResponse, ProduceRequest, ProduceResponse,
};
use kafka_wire::records::{Batches, Compression, Compressor};
use xtask::kafka::{Cluster, Spec};
use xtask::process;

use super::records;
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::socket::Socket;

pub const TOPIC: &str = "orders";
pub const PARTITIONS: i32 = 6;
/// The bytes to fetch from a partition, and the cores to run on. Each client's best round counts.
/// The smallest fetches come first, because a peak of memory never falls.
const ROUNDS: [(u32, &str); 7] = [
    (64 << 10, "0"),
    (256 << 10, "0"),
    (256 << 10, "0,1"),
    (1 << 20, "0"),
    (1 << 20, "0,1"),
    (256 << 10, "0"),
    (1 << 20, "0,1"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Small,
    Large,
    Lz4,
}

#[derive(Clone, Copy)]
pub enum Measure {
    Cpu,
    Time,
    Memory,
}

/// The ways in which `bin/consume.rs` takes records. All but the first read only [`Shape::Small`].
const WAYS: [&str; 6] = ["borrowed", "owned", "stream", "workers", "batches", "smol"];

/// Each client's best figure, by [`Measure`]. Ours are named by their way.
type Results = Vec<(&'static str, [f64; 3])>;

/// Ours with borrowed records, and the peers.
pub fn figures(shape: Shape, measure: Measure) -> Result<Vec<Figure>> {
    figures_of(WAYS[0], shape, measure)
}

/// The CPU of one of the ways that services use, beside the same peers, which track no acks.
pub fn service(way: &str) -> Result<Vec<Figure>> {
    figures_of(way, Shape::Small, Measure::Cpu)
}

fn figures_of(way: &str, shape: Shape, measure: Measure) -> Result<Vec<Figure>> {
    static RUNS: Mutex<BTreeMap<Shape, Results>> = Mutex::new(BTreeMap::new());
    let mut runs = RUNS.lock().expect("cases run one at a time");
    let results = runs.remove(&shape).map_or_else(|| run(shape), Ok)?;
    let costs = results.iter().map(|&(name, costs)| (name, costs[measure as usize]));
    let figures = Figure::one_of_ours(costs, way, &WAYS);
    runs.insert(shape, results);
    Ok(figures)
}

fn run(shape: Shape) -> Result<Results> {
    let kafka = Cluster::start(Spec::default().with_full_speed())?;
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let count = fill(&kafka, shape, 160)?;
    let mut clients = Vec::new();
    for (name, mut command) in commands(shape)? {
        command.args([&kafka.bootstrap(), TOPIC, &count.to_string()]);
        clients.push((name, Dialogue::start(&mut command)?, [f64::INFINITY; 3]));
    }
    // This warms both the Java client and the broker.
    for group in ["warm-1", "warm-2", "warm-3"] {
        clients[0].1.ask::<3>(&format!("{group} {}", 1 << 20))?;
    }
    let mut expected = None;
    for (round, (bytes, cores)) in ROUNDS.into_iter().enumerate() {
        for (name, client, best) in &mut clients {
            let id = client.child.id();
            client.pin_to(cores)?;
            let [cpu, wall, checksum] =
                client.ask(&format!("{name}-{round} {bytes}")).context(*name)?;
            ensure!(*expected.get_or_insert(checksum) == checksum, "{name} read other records");
            let costs = [cpu as f64 / count as f64, wall as f64 / count as f64, peak_memory(id)?];
            best.iter_mut().zip(costs).for_each(|(best, cost)| *best = best.min(cost));
        }
    }
    Ok(clients.into_iter().map(|(name, _, best)| (name, best)).collect())
}

fn commands(shape: Shape) -> Result<Vec<(&'static str, Command)>> {
    let (mut librdkafka, mut krafka) = (peers::own("librdkafka"), peers::krafka_command()?);
    librdkafka.arg("consume").arg(peers::librdkafka()?);
    krafka.arg("consume").envs(peers::KRAFKA_MALLOC);
    let mut commands = vec![
        ("java", peers::java_command("ConsumeBench", &["-Xmx256m"])?),
        ("librdkafka", librdkafka),
        ("franz-go", peers::go_command("consume")?),
        ("krafka", krafka),
    ];
    for &way in if shape == Shape::Small { &WAYS[..] } else { &WAYS[..1] } {
        let mut ours = peers::own("consume");
        ours.arg(way);
        commands.push((way, ours));
    }
    Ok(commands)
}

pub fn peak_memory(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// Appends the same MiB of batches to each partition so many times, and gives the number of records.
pub fn fill(kafka: &Cluster, shape: Shape, repeats: usize) -> Result<u64> {
    let plain = records::batches(if shape == Shape::Large { 1024 } else { 100 })?;
    let mut compressor =
        Compressor::new(if shape == Shape::Lz4 { Compression::Lz4 } else { Compression::None });
    let (mut batches, mut records) = (Vec::new(), 0);
    for batch in Batches::new(&plain) {
        let batch = batch?;
        records += batch.records()?.count() as u64;
        let mut bytes = compressor.compress(&batch, &mut Vec::new())?.bytes().to_vec();
        // A producer's batches start at offset 0, which the CRC does not cover.
        bytes[..8].fill(0);
        batches.push(bytes);
    }
    let mut socket = open_for_filling(kafka)?;
    for batch in batches.iter().cycle().take(batches.len() * repeats) {
        append(&mut socket, batch, 0..PARTITIONS)?;
    }
    // Writing back in the middle of a run would take a core.
    process::output(Command::new("sync").arg("--file-system").arg(kafka.dir()))?;
    std::thread::sleep(Duration::from_secs(1));
    Ok(records * repeats as u64 * PARTITIONS as u64)
}

pub fn append(socket: &mut Socket, batch: &[u8], partitions: Range<i32>) -> Result<()> {
    let data =
        partitions.map(|at| PartitionProduceData::new().with_index(at).with_records(Some(batch)));
    let topics =
        [TopicProduceData::new().with_name(TOPIC).with_partition_data(List::from_iterator(&data))];
    let request = ProduceRequest::new()
        .with_acks(1)
        .with_timeout_ms(30_000)
        .with_topic_data(List::of(&topics));
    let response: ProduceResponse<'_> = socket.call(&request, 9)?;
    let mut results = response.responses().into_iter().flat_map(|it| it.partition_responses());
    ensure!(results.all(|it| it.error_code() == 0), "the broker refused a batch: {response:?}");
    Ok(())
}

/// A partition is in the metadata a moment before its broker serves it.
pub fn open_for_filling(kafka: &Cluster) -> Result<Socket> {
    let mut socket = Socket::open(&kafka.bootstrap())?;
    process::wait_for("the leaders", Duration::from_secs(60), || log_ends(&mut socket))?;
    Ok(socket)
}

/// The sum of the partitions' ends, if all are served.
pub fn log_ends(socket: &mut Socket) -> Result<Option<i64>> {
    let ends = (0..PARTITIONS)
        .map(|at| ListOffsetsPartition::new().with_partition_index(at).with_timestamp(-1));
    let topics =
        [ListOffsetsTopic::new().with_name(TOPIC).with_partitions(List::from_iterator(&ends))];
    let request = ListOffsetsRequest::new().with_replica_id(-1).with_topics(List::of(&topics));
    let response: ListOffsetsResponse<'_> = socket.call(&request, 6)?;
    let results = response.topics().into_iter().flat_map(|it| it.partitions());
    Ok(results.map(|it| (it.error_code() == 0).then(|| it.offset())).sum())
}
