//! Record batches through real brokers, to and from other clients.

pub mod partition;
mod transactions;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Compression, Connection, Context, Record, Scenario, Topic, now_ms};
use kafka_wire::records::{self, BatchHeader, TimestampType};
use xtask::kafka::{Spec, Version};

use self::partition::Partition;

const CLIENTS: [Client; 3] = [Client::Java, Client::Librdkafka, Client::FranzGo];

/// Each mode as the peers and as we name it.
pub const MODES: [(Compression, records::Compression); 5] = [
    (Compression::None, records::Compression::None),
    (Compression::Gzip, records::Compression::Gzip),
    (Compression::Snappy, records::Compression::Snappy),
    (Compression::Lz4, records::Compression::Lz4),
    (Compression::Zstd, records::Compression::Zstd),
];

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("wire/records/from-peers", from_peers),
        Scenario::new("wire/records/to-peers", to_peers),
        Scenario::new("wire/records/old-formats", old_formats),
        Scenario::new("wire/records/transactions", transactions::run),
    ]
}

/// Nulls, empties, repeated headers, timestamps 30 days apart, and a value of several blocks.
pub fn sample(partition: i32, count: usize, now: i64) -> Vec<Record> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut text = |words: usize| {
        let word = |_| ["kafka ", "żółw ", "batch ", "0", "1", "\u{1f980}"][rng.usize(..6)];
        Some((0..words).map(word).collect::<String>())
    };
    let mut records: Vec<_> = (0..count as i64)
        .map(|offset| Record {
            partition,
            offset,
            timestamp: now + offset % 7,
            key: text(2),
            value: text(if offset == 5 { 40_000 } else { offset as usize % 90 }),
            headers: vec![("n".into(), Some(offset.to_string())); offset as usize % 3],
        })
        .collect();
    let headers = [("a", Some("1")), ("b", None), ("a", Some("2")), ("c", Some(""))];
    records[0].headers = headers.map(|(key, value)| (key.into(), value.map(String::from))).into();
    (records[0].key, records[0].value) = (None, text(0));
    (records[1].key, records[1].value) = (text(0), None);
    records[2].timestamp -= 2_592_000_000;
    records
}

pub fn compare(read: &[Record], written: &[Record]) -> Result<()> {
    ensure!(read.len() == written.len(), "read {} of {} records", read.len(), written.len());
    match read.iter().zip(written).find(|(read, written)| read != written) {
        None => Ok(()),
        Some(pair) => anyhow::bail!("(read, written) differ: {:.600}", format!("{pair:?}")),
    }
}

/// A peer may leave a batch uncompressed when that is smaller, but not all of them.
fn check_headers(headers: &[BatchHeader], magic: i8, mode: records::Compression) -> Result<()> {
    let seen: BTreeSet<_> = headers.iter().map(|h| (h.magic(), h.compression().name())).collect();
    ensure!(
        seen.contains(&(magic, mode.name())) && seen.iter().all(|&(each, _)| each == magic),
        "expected magic {magic} and {mode}, but the batches are {seen:?}"
    );
    Ok(())
}

fn produce(
    cx: &Context<'_>,
    client: Client,
    topic: &Topic,
    mode: Compression,
    records: &[Record],
) -> Result<()> {
    let mut producer = cx.producer(client, topic, mode)?;
    producer.send(records)?;
    producer.finish().map(drop)
}

fn from_peers(cx: &Context<'_>) -> Result<()> {
    let (kafka, count, now) = (cx.kafka()?, cx.pick(300, 5_000), now_ms());
    let topic = cx.topic(&kafka, (CLIENTS.len() * MODES.len()) as u32)?;
    let mut connection = Connection::open(&topic.bootstrap)?;
    let pairs = CLIENTS.into_iter().flat_map(|client| MODES.map(|mode| (client, mode)));
    for (index, (client, (their_mode, mode))) in (0..).zip(pairs) {
        let written = sample(index, count, now);
        produce(cx, client, &topic, their_mode, &written)?;
        let log = Partition::new(&mut connection, &topic, index).read(12, false)?;
        compare(&log.records, &written)
            .and_then(|()| check_headers(&log.headers, 2, mode))
            .with_context(|| format!("{client} with {mode}"))?;
        println!("{client:<10} {mode:<6} {count} records in {} batches", log.headers.len());
    }
    Ok(())
}

fn to_peers(cx: &Context<'_>) -> Result<()> {
    let (kafka, count, now) = (cx.kafka()?, cx.pick(300, 5_000), now_ms());
    let topic = cx.topic(&kafka, MODES.len() as u32)?;
    let (mut connection, mut written) = (Connection::open(&topic.bootstrap)?, Vec::new());
    for (index, (_, mode)) in (0..).zip(MODES) {
        let mut partition = Partition::new(&mut connection, &topic, index);
        let (records, mut sizes) = (sample(index, count, now), Vec::new());
        for chunk in records.chunks(250) {
            let batch = partition::build(chunk, mode, |builder| builder)?;
            partition.append(&batch).with_context(|| mode.name())?;
            sizes.push((mode, batch.len()));
        }
        // Otherwise the peers would be reading the broker's work.
        let headers = partition.read(12, false)?.headers;
        let stored = headers.iter().map(|header| (header.compression(), header.size()));
        ensure!(stored.eq(sizes), "the broker rewrote our {mode} batches");
        written.extend(records);
    }
    for client in CLIENTS {
        compare(&cx.read(client, &topic, written.len())?, &written).context(client)?;
        println!("{client:<10} read {count} of our records in each of {} modes", MODES.len());
    }
    Ok(())
}

/// Kafka 0.10 stores magic 1, or magic 0 if told to, and converts to magic 0 for Fetch 1.
fn old_formats(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.cluster(Spec::default().with_version(Version::V0_10))?;
    let mut connection = Connection::open(&kafka.bootstrap())?;
    let configs = [
        ("message.timestamp.type=CreateTime", TimestampType::CreateTime),
        ("message.timestamp.type=LogAppendTime", TimestampType::LogAppendTime),
        ("message.format.version=0.9.0", TimestampType::None),
    ];
    for (config, stamps) in configs {
        let topic = Topic { bootstrap: kafka.bootstrap(), name: cx.unique_name(), partitions: 4 };
        kafka.create_topic_with(&topic.name, topic.partitions, &[config])?;
        for (index, (their_mode, mode)) in (0..4).zip(MODES) {
            let start = now_ms();
            let mut written = sample(index, cx.pick(100, 3_000), start);
            written.iter_mut().for_each(|record| record.headers.clear());
            // Two producers, so that at least one wrapper does not start at offset 0.
            for half in written.chunks(written.len() / 2) {
                produce(cx, Client::FranzGo, &topic, their_mode, half)?;
            }
            for (version, stamps) in [(2, stamps), (1, TimestampType::None)] {
                let log = Partition::new(&mut connection, &topic, index).read(version, false)?;
                let magic = i8::from(stamps != TimestampType::None);
                let restamp = |(written, read): (&Record, &Record)| {
                    let timestamp = match stamps {
                        TimestampType::CreateTime => written.timestamp,
                        TimestampType::LogAppendTime => read.timestamp.clamp(start, now_ms()),
                        _ => -1,
                    };
                    Record { timestamp, ..written.clone() }
                };
                let expected: Vec<_> = written.iter().zip(&log.records).map(restamp).collect();
                ensure!(expected.len() == written.len(), "only {} records came", expected.len());
                ensure!(log.headers.iter().all(|header| header.timestamp_type() == stamps));
                compare(&log.records, &expected)
                    .and_then(|()| check_headers(&log.headers, magic, mode))
                    .with_context(|| format!("{config}, {mode}, Fetch {version}"))?;
            }
        }
        println!("{config}: none, gzip, snappy and lz4 read right by Fetch 2 and 1");
    }
    Ok(())
}
