//! Our drivers as a client of the producing cases. The first argument is `blocking` or `tokio`.

use std::env;
use std::time::Duration;

use anyhow::Result;
use bench::producing::{self, Round};
use kafka_producer::{Compression, Config, Record, blocking};

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    producing::serve(&args[1..], |round| {
        let codec = if round.codec == "lz4" { Compression::Lz4 } else { Compression::None };
        let config = Config::new(round.servers)
            .with_compression(codec)
            .with_batch_size(round.batch_bytes.try_into()?)
            .with_buffer_memory(round.buffer_bytes)
            .with_linger(round.linger);
        if args[0] == "tokio" { in_a_task(&config, round) } else { on_this_thread(&config, round) }
    })
}

fn on_this_thread(config: &Config<'_>, round: &Round<'_>) -> Result<Duration> {
    let producer = blocking::Producer::new(config)?;
    let send =
        |key: &[u8], value: &[u8]| producer.send(&Record::new(round.topic, value).with_key(key));
    send(b"first", b"")?.wait()?;
    if round.linger.is_zero() {
        return round.latency(|key, value| Ok(send(key, value)?.wait().map(drop)?));
    }
    let start = bench::cpu_time(None);
    for (key, value) in round.records().take(round.count) {
        send(key, value)?;
    }
    producer.flush()?;
    Ok(bench::cpu_time(None) - start)
}

/// The runtime is the one that `#[tokio::main]` makes.
fn in_a_task(config: &Config<'_>, round: &Round<'_>) -> Result<Duration> {
    let (runtime, producer) =
        (tokio::runtime::Runtime::new()?, kafka_producer::tokio::Producer::new(config)?);
    let deliver = |key: &[u8], value: &[u8]| {
        let record = Record::new(round.topic, value).with_key(key);
        runtime.block_on(async { Ok(producer.send(&record).await?.await.map(drop)?) })
    };
    deliver(b"first", b"")?;
    if round.linger.is_zero() {
        return round.latency(deliver);
    }
    let (topic, records) = (round.topic.to_owned(), round.records().take(round.count));
    let task = runtime.spawn(async move {
        let start = bench::cpu_time(None);
        for (key, value) in records {
            producer.send(&Record::new(&topic, value).with_key(key)).await?;
        }
        producer.flush().await?;
        Ok(bench::cpu_time(None) - start)
    });
    runtime.block_on(task)?
}
