//! The producer on real brokers. Java reads what it has written.

mod dead_letter;
pub mod embedded;
mod failures;
mod keys;
mod settings;
mod verifiable;

use anyhow::{Context as _, Result};
use interop::{Client, Context, Record, Scenario, Topic};
use kafka_producer::driver::Delivery;
use kafka_producer::{Config, Header, blocking};
use xtask::kafka::Version;

use super::records::compare;
use super::stage::Driver;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for driver in [Driver::Blocking, Driver::Tokio] {
        let name = |case| format!("producer/{case}/{driver}");
        let is_tokio = driver == Driver::Tokio;
        let codecs = move |cx: &Context<'_>| settings::codecs(cx, Version::V4_4, driver);
        all.extend([
            Scenario::new(name("codecs"), codecs).short_if(is_tokio),
            Scenario::new(name("acks"), move |cx| settings::acks(cx, driver)).short_if(!is_tokio),
            Scenario::new(name("lost-replies"), move |cx| failures::lost_replies(cx, driver))
                .short_if(!is_tokio),
            Scenario::new(name("dead-letter"), move |cx| dead_letter::run(cx, driver)),
        ]);
    }
    all.extend([
        Scenario::new("producer/embedded", embedded::run),
        Scenario::new("producer/keys", keys::land_where_the_peers_do),
        Scenario::new("producer/sizes", settings::sizes),
        Scenario::new("producer/quota", settings::quota).long_only(),
        Scenario::new("producer/verifiable/java", verifiable::prints_what_javas_does),
        Scenario::new("producer/verifiable/sasl-ssl", verifiable::logs_in_over_tls).long_only(),
        Scenario::new("producer/killed-brokers", failures::killed_brokers).long_only(),
    ]);
    for version in [Version::V3_9, Version::V0_10] {
        let codecs = move |cx: &Context<'_>| settings::codecs(cx, version, Driver::Blocking);
        all.push(Scenario::new(format!("producer/codecs/{version}"), codecs).long_only());
    }
    all
}

fn headers(record: &Record) -> Vec<Header<'_>> {
    let headers = record.headers.iter();
    headers.map(|(key, value)| Header::new(key, value.as_deref().map(str::as_bytes))).collect()
}

fn to_send<'a>(topic: &'a str, record: &'a Record) -> kafka_producer::Record<'a, Vec<Header<'a>>> {
    let [key, value] = [&record.key, &record.value].map(|it| it.as_deref().map(str::as_bytes));
    let sent = kafka_producer::Record::nullable(topic, key, value).with_timestamp(record.timestamp);
    let sent = if record.partition < 0 { sent } else { sent.with_partition(record.partition) };
    sent.with_headers(headers(record))
}

/// Sends records and closes. Gives them with the places that the producer has reported, or with an
/// offset of -1 if it reported none.
fn produce(
    driver: Driver,
    config: &Config<'_>,
    topic: &Topic,
    records: impl Iterator<Item = Record> + Send + 'static,
) -> Result<Vec<Record>> {
    let topic = topic.name.clone();
    let mut sent = Vec::<(Delivery, Record)>::new();
    match driver {
        Driver::Blocking => {
            let producer = blocking::Producer::new(config)?;
            for record in records {
                sent.push((producer.send(&to_send(&topic, &record))?, record.clone()));
            }
            producer.close()?;
        }
        Driver::Tokio => {
            let producer = kafka_producer::tokio::Producer::new(config)?;
            let runtime = tokio::runtime::Runtime::new()?;
            let task = runtime.spawn(async move {
                for record in records {
                    sent.push((producer.send(&to_send(&topic, &record)).await?, record.clone()));
                }
                producer.close().await.map(|()| sent)
            });
            sent = runtime.block_on(task)??;
        }
    }
    let placed = sent.into_iter().map(|(mut delivery, record)| {
        let written = delivery.outcome().context("a record has outlasted the close")??;
        anyhow::ensure!(written.log_append_time.is_none(), "no topic here has append times");
        Ok(Record { partition: written.partition, offset: written.offset.unwrap_or(-1), ..record })
    });
    placed.collect()
}

/// Records that count from 0, and name no partition.
fn numbered(count: usize) -> impl Iterator<Item = Record> + Send {
    let timestamp = interop::now_ms();
    (0..count).map(move |number| Record {
        partition: -1,
        timestamp,
        value: Some(number.to_string()),
        ..Record::default()
    })
}

/// Each partition's log is exactly its records of `written`, in that order and at their offsets.
fn ensure_log(cx: &Context<'_>, reader: Client, topic: &Topic, written: &[Record]) -> Result<()> {
    let mut written = written.to_vec();
    written.sort_by_key(|record| record.partition);
    let end: i64 = (0..topic.partitions as i32)
        .map(|partition| interop::admin::log_end(topic, partition))
        .sum::<Result<_>>()?;
    anyhow::ensure!(end == written.len() as i64, "{end} records for {} sent", written.len());
    compare(&cx.read(reader, topic, written.len())?, &written)
}
