//! Codecs, acks, the limits on size, and quotas.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Context, Record, Topic, WAIT_LIMIT, now_ms};
use kafka_producer::{Acks, Cause, Compression, Config, Failure, blocking::Producer};
use xtask::kafka::{Spec, Version};
use xtask::process::wait_for;

use super::{ensure_log, numbered, produce};
use crate::scenarios::records::{MODES, sample};
use crate::scenarios::stage::Driver;

/// With nulls, headers and timestamps, as far as the broker has them.
pub fn codecs(cx: &Context<'_>, version: Version, driver: Driver) -> Result<()> {
    let kafka = cx.cluster(Spec::default().with_version(version))?;
    let (topic, is_old) = (cx.topic(&kafka, MODES.len() as u32)?, version == Version::V0_10);
    let mut config = Config::new(&topic.bootstrap);
    if is_old {
        let refusal = produce(driver, &config, &topic, numbered(1)).err().context("it wrote")?;
        ensure!(refusal.to_string().contains("enable.idempotence=false"), "{refusal}");
        config = config.with_idempotence(false);
    }
    let mut written = Vec::new();
    for (partition, (_, codec)) in (0..).zip(MODES) {
        let mut records = sample(partition, cx.pick(300, 5_000), now_ms());
        if is_old {
            records.iter_mut().for_each(|record| record.headers.clear());
        }
        let outcome = produce(driver, &config.with_compression(codec), &topic, records.into_iter());
        if is_old && codec == Compression::Zstd {
            let refusal = outcome.err().context("it wrote zstd")?;
            ensure!(refusal.to_string().contains("compression.type"), "{refusal}");
        } else {
            written.extend(outcome.context(codec)?);
        }
    }
    ensure_log(cx, if is_old { Client::Java39 } else { Client::Java }, &topic, &written)
}

pub fn acks(cx: &Context<'_>, driver: Driver) -> Result<()> {
    let (topic, mut written) = (cx.topic(&*cx.kafka()?, 1)?, Vec::new());
    for acks in [Acks::Leader, Acks::None] {
        let config = Config::new(&topic.bootstrap).with_acks(acks);
        for record in produce(driver, &config, &topic, numbered(5_000))? {
            let offset = written.len() as i64;
            ensure!(record.offset == if acks == Acks::None { -1 } else { offset }, "{record:?}");
            written.push(Record { offset, ..record });
        }
    }
    ensure_log(cx, Client::Java, &topic, &written)
}

/// Batches that the topic finds too large are split, and a record that is too large fails alone.
pub fn sizes(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    let topic = Topic { bootstrap: kafka.bootstrap(), name: cx.unique_name(), partitions: 1 };
    kafka.create_topic_with(&topic.name, 1, &["max.message.bytes=2000"])?;
    let mut records = Vec::from_iter(numbered(3_000));
    records[700].value = Some("x".repeat(2_500));
    let producer = Producer::new(&Config::new(&topic.bootstrap))?;
    let sent = records.iter().map(|record| producer.send(&super::to_send(&topic.name, record)));
    let mut outcomes =
        Vec::from_iter(sent.collect::<Result<Vec<_>, _>>()?.into_iter().map(|it| it.wait()));
    records.remove(700);
    let failure = outcomes.remove(700).err().context("the large record was written")?.failure();
    ensure!(matches!(failure, Failure::NotWritten(Cause::TooLarge { .. })), "{failure}");
    for (record, outcome) in records.iter_mut().zip(outcomes) {
        (record.partition, record.offset) = (0, outcome?.offset.context("no offset")?);
    }
    producer.close()?;
    ensure_log(cx, Client::Java, &topic, &records)
}

/// A quota slows the producer down, and fails nothing.
pub fn quota(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    let (topic, client) = (cx.topic(&kafka, 1)?, cx.unique_name());
    let tool = |args: &[&str]| {
        kafka.run_tool(
            "org.apache.kafka.tools.ConfigCommand",
            &[&["--client", &client], args].concat(),
        )
    };
    tool(&["--alter", "--add-config", "producer_byte_rate=50000"])?;
    wait_for("the quota", WAIT_LIMIT, || {
        Ok(tool(&["--describe"])?.contains("50000").then_some(()))
    })?;
    let (config, start) = (Config::new(&topic.bootstrap).with_client_id(&client), Instant::now());
    let written = produce(Driver::Blocking, &config, &topic, numbered(70_000))?;
    // About 900 KB, of which the quota's window lets 500 KB through at once.
    ensure!(start.elapsed() > Duration::from_secs(3), "the broker did not throttle it");
    ensure_log(cx, Client::Java, &topic, &written)
}
