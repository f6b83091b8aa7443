//! krafka as a client of the consuming cases, on one thread.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bench::cpu_time;
use krafka::Kafka;
use krafka::consumer::AutoOffsetReset;

pub fn serve(servers: &str, topic: &str, count: usize) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    io::stdin().lines().try_for_each(|line| {
        println!("{}", runtime.block_on(consume(servers, topic, count, &line?))?);
        Ok(())
    })
}

async fn consume(servers: &str, topic: &str, count: usize, line: &str) -> Result<String> {
    let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
    let bytes: i32 = bytes.parse()?;
    let kafka = Kafka::builder(servers).connect().await?;
    // Its buffer must hold a whole fetch.
    let consumer = kafka
        .consumer(group)
        .auto_offset_reset(AutoOffsetReset::Earliest)
        .max_partition_fetch_bytes(bytes)
        .max_poll_records(500)
        .max_buffered_records(bytes / 4)
        .build()
        .await?;
    consumer.subscribe([topic]).await?;

    let touch = |field: &Option<bytes::Bytes>| {
        field.as_ref().map_or(0, |it| it.len() as u64 + u64::from(it[0]))
    };
    let (mut sum, mut left, mut start) = (0_u64, count, (cpu_time(None), Instant::now()));
    while left > 0 {
        let records = consumer.poll(Duration::from_secs(1)).await?;
        if left == count {
            start = (cpu_time(None), Instant::now());
        }
        for it in &records {
            let fields = touch(&it.key) + touch(&it.value) + it.headers.len() as u64;
            sum = sum.wrapping_add((it.offset + it.timestamp) as u64 + fields);
        }
        left -= records.len();
    }
    let (cpu, wall) = (cpu_time(None) - start.0, start.1.elapsed());
    consumer.close().await?;
    Ok(format!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos()))
}
