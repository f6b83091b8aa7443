//! Each client, idempotent and with `acks=all`, writes keyed records to six partitions on real Kafka.
//!
//! A client is a process that takes `HOST:PORT TOPIC FILE SIZE CODEC`. The file holds values of that
//! size, which it goes through again and again, and a key is the start of its value. For each line
//! `COUNT BATCH_BYTES BUFFER_BYTES LINGER_MS` it makes a producer, and delivers one record before the
//! clock starts. It then sends so many, flushes, and prints its CPU nanoseconds. With no linger it
//! delivers one record each millisecond instead, and prints the 99th percentile of their nanoseconds.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use xtask::kafka::{Cluster, Spec};
use xtask::process;

use super::consume::{PARTITIONS, Shape, TOPIC, log_ends, open_for_filling, peak_memory};
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::rounds::Rounds;

/// The size of a batch and of the buffer, and the cores to run on. Each client has a round with each,
/// and then two more with its best. The smallest come first, because a peak of memory never falls.
const SETTINGS: [(u32, u32, &str); 5] = [
    (16 << 10, 1 << 20, "0,1"),
    (128 << 10, 8 << 20, "0"),
    (128 << 10, 8 << 20, "0,1"),
    (512 << 10, 32 << 20, "0"),
    (512 << 10, 32 << 20, "0,1"),
];
const DRIVERS: [&str; 2] = ["blocking", "tokio"];

#[derive(Clone, Copy)]
pub enum Measure {
    Cpu,
    Memory,
    Latency,
}

/// Each client's costs, by [`Measure`]. Ours are named by their driver.
type Results = Vec<(&'static str, [Rounds; 3])>;

pub fn figures(driver: &str, shape: Shape, measure: Measure) -> Result<Vec<Figure>> {
    static RUNS: Mutex<BTreeMap<Shape, Results>> = Mutex::new(BTreeMap::new());
    let mut runs = RUNS.lock().expect("cases run one at a time");
    let results = runs.remove(&shape).map_or_else(|| run(shape), Ok)?;
    let costs = results.iter().map(|(name, costs)| (*name, &costs[measure as usize]));
    let figures = Figure::one_of_ours(costs, driver, &DRIVERS);
    runs.insert(shape, results);
    Ok(figures)
}

fn run(shape: Shape) -> Result<Results> {
    let kafka = Cluster::start(Spec::default().with_full_speed())?;
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let mut socket = open_for_filling(&kafka)?;
    let (size, count) = if shape == Shape::Large { (1024, 100_000) } else { (100, 600_000) };
    let (file, codec) =
        (kafka.dir().join("values"), if shape == Shape::Lz4 { "lz4" } else { "none" });
    fs::write(&file, values(size))?;
    let mut clients = Vec::new();
    for (name, mut command) in commands()? {
        command.args([&kafka.bootstrap(), TOPIC]).arg(&file).args([&size.to_string(), codec]);
        clients.push((name, Dialogue::start(&mut command)?, <[Rounds; 3]>::default()));
    }
    let mut written = 0;
    let mut ask = |client: &mut Dialogue, count: i64, settings: &str| -> Result<f64> {
        let [answer] = client.ask(&format!("{count} {settings}"))?;
        written += count + 1;
        let stored = log_ends(&mut socket)?.context("a partition has no leader")?;
        ensure!(stored == written, "the topic has {stored} records, for {written} sent");
        Ok(answer as f64)
    };
    // This warms both the Java client and the broker.
    for _ in 0..3 {
        ask(&mut clients[0].1, count, "16384 1048576 20")?;
    }
    for _ in 0..SETTINGS.len() + 2 {
        for (name, client, [cpu, memory, _]) in &mut clients {
            let setting = cpu.next_setting(SETTINGS.len());
            let (batch, buffer, cores) = SETTINGS[setting];
            client.pin_to(cores)?;
            let cost = ask(client, count, &format!("{batch} {buffer} 20")).context(*name)?;
            cpu.push_with(setting, cost / count as f64);
            memory.push_with(setting, peak_memory(client.child.id())?);
        }
    }
    if shape == Shape::Small {
        // Writing back in the middle of a run would take a core.
        process::output(Command::new("sync").arg("--file-system").arg(kafka.dir()))?;
        for _ in 0..3 {
            for (name, client, [.., latency]) in &mut clients {
                latency.push(ask(client, 2000, "16384 1048576 0").context(*name)?);
            }
        }
    }
    Ok(clients.into_iter().map(|(name, _, costs)| (name, costs)).collect())
}

fn commands() -> Result<Vec<(&'static str, Command)>> {
    let with = |mut command: Command, first: &str| {
        command.arg(first);
        command
    };
    let mut librdkafka = with(peers::own("librdkafka"), "produce");
    librdkafka.arg(peers::librdkafka()?);
    let mut krafka = with(peers::krafka_command()?, "produce");
    krafka.envs(peers::KRAFKA_MALLOC);
    let mut commands = vec![
        ("java", peers::java_command("ProduceBench", &["-Xmx256m"])?),
        ("librdkafka", librdkafka),
        ("franz-go", peers::go_command("produce")?),
        ("krafka", krafka),
    ];
    commands.extend(DRIVERS.map(|driver| (driver, with(peers::own("produce"), driver))));
    Ok(commands)
}

/// About 256 KiB of text. Each value is an id, and then fields that compress as JSON does.
pub fn values(size: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(0);
    let value = |_| {
        let mut text = format!("{:08x}", rng.u32(..));
        while text.len() < size {
            let name = rng.choice(["customer", "total", "status", "warehouse", "created"]);
            text += &format!(r#","{}":{}"#, name.unwrap_or_default(), rng.u16(..));
        }
        text.into_bytes().into_iter().take(size)
    };
    (0..(256 << 10) / size).flat_map(value).collect()
}
