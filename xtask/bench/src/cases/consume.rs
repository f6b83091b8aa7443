//! Each client, as the only member of a new group, reads a whole topic of six partitions from real
//! Kafka, with CRCs checked and every record touched. The clock starts at its first record.
//!
//! A client is a process that takes `HOST:PORT TOPIC COUNT`. For each line `GROUP BYTES`, with the
//! bytes to fetch from a partition, it prints its CPU and wall nanoseconds and its checksum. It
//! uses TLS if [`Certificates::VARIABLE`] is set.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench::Certificates;
use kafka_wire::List;
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::{
    ListOffsetsRequest, ListOffsetsResponse, ProduceRequest, ProduceResponse,
};
use kafka_wire::records::{BatchBuilder, Batches, Compression, Compressor, NewRecord};
use xtask::kafka::{Cluster, Listener, Spec};
use xtask::process;

use super::records;
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::rounds::Rounds;
use crate::socket::Socket;

pub const TOPIC: &str = "orders";
pub const PARTITIONS: i32 = 6;
/// The bytes to fetch from a partition, and the cores to run on. Each client has a round with each, and
/// then more with its best. The smallest fetches come first, because a peak of memory never falls.
const SETTINGS: [(u32, &str); 5] =
    [(64 << 10, "0"), (256 << 10, "0"), (256 << 10, "0,1"), (1 << 20, "0"), (1 << 20, "0,1")];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Small,
    Large,
    Lz4,
    Zstd,
    /// As `Small`, over TLS.
    Tls,
    /// One record in each batch.
    Single,
}

impl Shape {
    /// The MiB of plain batches for each partition. The shapes that are slow to read or write have fewer.
    /// A peer may decode its whole first fetch before its clock starts, so that must stay a small part.
    fn mebibytes(self) -> usize {
        match self {
            Self::Small | Self::Large | Self::Lz4 => 160,
            Self::Tls => 60,
            Self::Zstd => 100,
            Self::Single => 24,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Measure {
    Cpu,
    Time,
    Memory,
}

/// The ways in which `bin/consume.rs` takes records. All but the first read only [`Shape::Small`].
const WAYS: [&str; 6] = ["borrowed", "owned", "stream", "workers", "batches", "smol"];

/// Each client's costs, by [`Measure`]. Ours are named by their way.
type Results = Vec<(&'static str, [Rounds; 3])>;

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
    let costs = results.iter().map(|(name, costs)| (*name, &costs[measure as usize]));
    let figures = Figure::one_of_ours(costs, way, &WAYS);
    runs.insert(shape, results);
    Ok(figures)
}

fn run(shape: Shape) -> Result<Results> {
    let listener = if shape == Shape::Tls { Listener::Ssl } else { Listener::Plaintext };
    let kafka = Cluster::start(Spec::default().with_full_speed().with_listener(listener))?;
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let count = fill(&kafka, shape, shape.mebibytes())?;
    let mut clients = Vec::new();
    for (name, mut command) in commands(shape)? {
        command.args([&kafka.bootstrap_for(listener)?, TOPIC, &count.to_string()]);
        if shape == Shape::Tls {
            command.env(Certificates::VARIABLE, kafka.dir());
        }
        clients.push((name, Dialogue::start(&mut command)?, <[Rounds; 3]>::default()));
    }
    // This warms both the Java client and the broker.
    for group in ["warm-1", "warm-2", "warm-3"] {
        clients[0].1.ask::<3>(&format!("{group} {}", 1 << 20))?;
    }
    let mut expected = None;
    // The measure by which each round's setting is chosen. Only one shape has a case for wall time.
    let mut measures = vec![Measure::Cpu; SETTINGS.len() + 2];
    if shape == Shape::Small {
        measures.push(Measure::Time);
    }
    for (round, measure) in measures.into_iter().enumerate() {
        for (name, client, rounds) in &mut clients {
            let setting = rounds[measure as usize].next_setting(SETTINGS.len());
            let (id, (bytes, cores)) = (client.child.id(), SETTINGS[setting]);
            client.pin_to(cores)?;
            let [cpu, wall, checksum] =
                client.ask(&format!("{name}-{round} {bytes}")).context(*name)?;
            ensure!(*expected.get_or_insert(checksum) == checksum, "{name} read other records");
            let costs = [cpu as f64 / count as f64, wall as f64 / count as f64, peak_memory(id)?];
            rounds.iter_mut().zip(costs).for_each(|(rounds, cost)| rounds.push_with(setting, cost));
        }
    }
    Ok(clients.into_iter().map(|(name, _, rounds)| (name, rounds)).collect())
}

fn commands(shape: Shape) -> Result<Vec<(&'static str, Command)>> {
    let mut commands = peers::consumers("consume", "ConsumeBench")?;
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
    let records = Batches::new(&plain)
        .try_fold(0, |sum, batch| anyhow::Ok(sum + batch?.records()?.count() as u64))?;
    let shaped = match shape {
        Shape::Small | Shape::Large | Shape::Tls => plain.into(),
        Shape::Lz4 => in_lz4(&plain)?,
        Shape::Zstd => in_zstd(&plain, kafka)?,
        Shape::Single => one_by_one(&plain)?,
    };
    let mut batches = Vec::new();
    for batch in Batches::new(&shaped) {
        let mut bytes = batch?.bytes().to_vec();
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

fn in_lz4(plain: &[u8]) -> Result<Vec<u8>> {
    let (mut compressor, mut out) = (Compressor::new(Compression::Lz4), Vec::new());
    for batch in Batches::new(plain) {
        out.extend(compressor.compress(&batch?, &mut Vec::new())?.bytes());
    }
    Ok(out)
}

/// As Java's producer compresses them: with the reference library, at level 3.
fn in_zstd(plain: &[u8], kafka: &Cluster) -> Result<Vec<u8>> {
    let file = kafka.dir().join("batches");
    fs::write(&file, plain)?;
    let args = ["decode".as_ref(), file.as_ref(), "zstd".as_ref()];
    // Once it answers, it has replaced the file.
    (peers::java("RecordsBench", &args)?.sample)(1)?;
    Ok(fs::read(file)?)
}

fn one_by_one(plain: &[u8]) -> Result<Vec<u8>> {
    let (mut buffer, mut out) = ([0; 256], Vec::new());
    for batch in Batches::new(plain) {
        for record in batch?.records()? {
            let (it, mut builder) = (record?, BatchBuilder::new(&mut buffer)?);
            builder
                .push(NewRecord::new(it.timestamp()).with_key(it.key()).with_value(it.value()))?;
            out.extend(builder.finish().bytes());
        }
    }
    Ok(out)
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
