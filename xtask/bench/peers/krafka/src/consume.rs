//! krafka as a client of the consuming cases, on one thread.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bench_shared::{Certificates, cpu_time};
use krafka::auth::{AuthConfig, TlsConfig};
use krafka::consumer::AutoOffsetReset;
use krafka::{ConsumerRecord, Kafka};

pub fn serve(servers: &str, topic: &str, count: usize) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    io::stdin().lines().try_for_each(|line| {
        println!("{}", runtime.block_on(consume(servers, topic, count, &line?))?);
        Ok(())
    })
}

#[inline]
pub fn checksum(it: &ConsumerRecord) -> u64 {
    let (key, value) = (it.key.as_deref(), it.value.as_deref());
    bench_shared::touch(it.offset, it.timestamp, key, value, it.headers.len())
}

async fn consume(servers: &str, topic: &str, count: usize, line: &str) -> Result<String> {
    let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
    let bytes: i32 = bytes.parse()?;
    let mut builder = Kafka::builder(servers);
    if let Some(Certificates { authority, chain, key }) = Certificates::from_env() {
        let tls = TlsConfig::new().with_ca_cert(authority).with_client_cert(chain, key);
        builder = builder.security(AuthConfig::ssl(tls));
    }
    let kafka = builder.connect().await?;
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

    let (mut sum, mut left, mut start) = (0_u64, count, (cpu_time(None), Instant::now()));
    while left > 0 {
        let records = consumer.poll(Duration::from_secs(1)).await?;
        if left == count {
            start = (cpu_time(None), Instant::now());
        }
        sum = records.iter().map(checksum).fold(sum, u64::wrapping_add);
        left -= records.len();
    }
    let (cpu, wall) = (cpu_time(None) - start.0, start.1.elapsed());
    consumer.close().await?;
    Ok(format!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos()))
}
