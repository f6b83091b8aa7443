//! krafka as a client of the producing cases, on one thread.

use std::time::Duration;

use anyhow::Result;
use bench_shared::producing::Round;
use krafka::producer::Record;
use krafka::{Compression, Kafka};

pub fn run(round: &Round<'_>) -> Result<Duration> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let record =
        |key: &'static [u8], value: &'static [u8]| Record::new(round.topic, value).key(key);
    let producer = runtime.block_on(async {
        let producer = Kafka::builder(round.servers).connect().await?.producer();
        let producer = producer
            .idempotent(true)
            .compression(if round.codec == "lz4" { Compression::Lz4 } else { Compression::None })
            .batch_size(round.batch_bytes)
            .buffer_memory(round.buffer_bytes)
            .linger(round.linger)
            .build()
            .await?;
        producer.send(record(b"first", b"")).await.map(|_| producer)
    })?;
    let answer = if round.linger.is_zero() {
        round.latency(|key, value| {
            Ok(runtime.block_on(producer.send(record(key, value))).map(drop)?)
        })?
    } else {
        runtime.block_on(async {
            let start = bench_shared::cpu_time(None);
            for (key, value) in round.records().take(round.count) {
                drop(producer.enqueue(record(key, value)).await?);
            }
            producer.flush().await.map(|()| bench_shared::cpu_time(None) - start)
        })?
    };
    runtime.block_on(producer.close())?;
    Ok(answer)
}
