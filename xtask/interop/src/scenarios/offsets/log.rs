//! A single broker's `__consumer_offsets`, as bytes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use anyhow::{Context as _, Result, ensure};
use interop::{Connection, Context, WAIT_LIMIT};
use kafka_offsets::log::{Format, Marker, Producer, Record, TOPIC};
use kafka_offsets::store::Store;
use kafka_offsets::wire::log::{read_marker, read_producer, read_record, write_record};
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::{
    FetchRequest, FindCoordinatorRequest, MetadataRequest, OffsetFetchRequest,
    offset_fetch_request::OffsetFetchRequestTopic,
};
use kafka_wire::records::Batches;
use kafka_wire::{List, offsets_log};
use xtask::kafka::{Cluster, Tool, Version};
use xtask::process;

/// The harness's `offsets.topic.num.partitions`.
pub const PARTITIONS: u32 = 4;

pub struct Entry {
    pub producer: Option<Producer>,
    pub marker: Option<Marker>,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl Entry {
    pub fn offset_record(&self) -> Result<Option<Record<'_>>> {
        if self.marker.is_some() {
            return Ok(None);
        }
        Ok(read_record(&self.key, self.value.as_deref())?)
    }
}

/// By partition.
pub struct Log(pub BTreeMap<i32, Vec<Entry>>);

impl Log {
    pub fn read(broker: &mut Connection) -> Result<Self> {
        let topics = broker.call(&MetadataRequest::new().with_topics(None), 1)?.topics();
        let topic = topics.iter().find(|topic| topic.name() == Some(TOPIC));
        let count = topic.context("there is no offsets log")?.partitions().len() as i32;
        let partitions = (0..count).map(|p| Ok((p, read_partition(broker, p)?)));
        partitions.collect::<Result<_>>().map(Self)
    }

    /// Checks that every key and value re-encodes to the same bytes, and counts them by record type
    /// and value version, which a tombstone lacks.
    pub fn reencode(&self) -> Result<BTreeMap<(i16, Option<i16>), usize>> {
        let mut counts = BTreeMap::new();
        for entry in self.0.values().flatten().filter(|entry| entry.marker.is_none()) {
            let stored = (&entry.key[..], entry.value.as_deref());
            let record = offsets_log::Record::decode(stored.0, stored.1)?;
            let record = record.with_context(|| format!("unknown type of key {:?}", stored.0))?;
            let (mut key, mut value) = (Vec::new(), Vec::new());
            record.encode_key_to_vec(&mut key)?;
            let has_value = record.encode_value_to_vec(&mut value)?;
            ensure!((&key[..], has_value.then_some(&value[..])) == stored, "changed: {record:?}");
            if let Some(record) = entry.offset_record()? {
                let (mut key, mut value) = (Vec::new(), Vec::new());
                let has_value = write_record(&record, &mut key, &mut value)?;
                let written = (&key[..], has_value.then_some(&value[..]));
                ensure!(written == stored, "changed: {record:?}");
            }
            let version = value.first_chunk().copied().map(i16::from_be_bytes);
            *counts.entry((record.record_type(), version)).or_default() += 1;
        }
        Ok(counts)
    }

    /// Checks our output against that of the cluster's own formatter, byte for byte, and returns
    /// it record by record.
    pub fn print(&self, cx: &Context<'_>, kafka: &Cluster, format: Format) -> Result<Vec<String>> {
        let (mut all, mut printed) = (Vec::new(), String::new());
        for (&partition, entries) in self.0.iter().filter(|(_, entries)| !entries.is_empty()) {
            let first = all.len();
            for entry in entries {
                all.extend(entry.offset_record()?.map(|r| r.display(format).to_string()));
            }
            let count = entries.iter().filter(|entry| entry.marker.is_none()).count();
            let (ours, theirs) = (all[first..].concat(), formatter(cx, kafka, partition, count)?);
            ensure!(ours == theirs, "we print\n{ours}\nand Kafka prints\n{theirs}");
            printed.push_str(&theirs);
        }
        fs::write(cx.dir().join("printed.txt"), printed)?;
        fs::write(cx.dir().join("records.txt"), self.to_text()?)?;
        Ok(all)
    }

    pub fn replay(&self, store: &mut Store) -> Result<()> {
        for (&partition, entries) in &self.0 {
            store.load(partition);
            for entry in entries {
                if let (Some(producer), Some(marker)) = (entry.producer, entry.marker) {
                    ensure!(store.replay_marker(partition, producer.id(), marker));
                } else if let Some(record) = entry.offset_record()? {
                    ensure!(
                        store.replay(partition, entry.producer, &record),
                        "misplaced {record:?}"
                    );
                }
            }
            store.finish_load(partition);
        }
        Ok(())
    }

    /// The form of the vectors in `kafka-offsets/tests/stored/vectors`.
    fn to_text(&self) -> Result<String> {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let mut text = String::new();
        for (partition, entries) in &self.0 {
            for entry in entries {
                let producer = entry.producer.map_or("-".into(), |p| p.id().to_string());
                let value = entry.value.as_deref().map_or("-".into(), hex);
                match entry.marker {
                    Some(marker) => writeln!(text, "{partition} {producer} {marker:?}")?,
                    None => writeln!(text, "{partition} {producer} {} {value}", hex(&entry.key))?,
                }
            }
        }
        Ok(text)
    }
}

fn read_partition(broker: &mut Connection, partition: i32) -> Result<Vec<Entry>> {
    let row = FetchPartition::new().with_partition(partition).with_partition_max_bytes(64 << 20);
    let rows = [row];
    let topics = [FetchTopic::new().with_topic(TOPIC).with_partitions(List::of(&rows))];
    let request = FetchRequest::new().with_topics(List::of(&topics));
    let response = broker.call(&request, broker.version::<FetchRequest>(2..=12)?)?;
    let data = response.responses().first().and_then(|topic| topic.partitions().first());
    let data = data.context("no partition was fetched")?;
    ensure!(data.error_code() == 0, "cannot fetch {TOPIC}: error {}", data.error_code());
    let mut entries = Vec::new();
    for batch in Batches::new(data.records().unwrap_or_default()) {
        let batch = batch?;
        for record in batch.records()? {
            let record = record?;
            entries.push(Entry {
                producer: read_producer(batch.header()),
                marker: read_marker(&record).filter(|_| batch.header().is_control()),
                key: record.key().context("a record has no key")?.into(),
                value: record.value().map(Vec::from),
            });
        }
    }
    ensure!(entries.len() as i64 == data.high_watermark(), "a part of the log is missing");
    Ok(entries)
}

/// What Kafka's console consumer prints for the first `count` records of a partition.
fn formatter(cx: &Context<'_>, kafka: &Cluster, partition: i32, count: usize) -> Result<String> {
    let (tool, class) = match kafka.jvm().version() {
        Version::V0_10 => (
            "kafka.tools.ConsoleConsumer",
            "kafka.coordinator.GroupMetadataManager$OffsetsMessageFormatter",
        ),
        Version::V3_9 => (
            Tool::CONSOLE_CONSUMER,
            "kafka.coordinator.group.GroupMetadataManager$OffsetsMessageFormatter",
        ),
        Version::V4_4 | Version::V4_1 => {
            (Tool::CONSOLE_CONSUMER, "org.apache.kafka.tools.consumer.OffsetsMessageFormatter")
        }
    };
    let mut command = kafka.jvm().command(tool)?;
    command.args([
        "--bootstrap-server",
        &kafka.bootstrap(),
        "--topic",
        TOPIC,
        "--formatter",
        class,
    ]);
    command.args(["--max-messages", &count.to_string(), "--timeout-ms", "60000"]);
    if kafka.jvm().version() == Version::V0_10 {
        // This one can only read a whole topic, so its log must have a single partition.
        let config = cx.dir().join("console.properties");
        fs::write(&config, "exclude.internal.topics=false\nenable.auto.commit=false")?;
        command.args(["--new-consumer", "--from-beginning", "--consumer.config"]).arg(config);
    } else {
        command.args(["--partition", &partition.to_string(), "--offset", "earliest"]);
    }
    process::output(command.env("LC_ALL", "C.UTF-8"))
}

/// Has the broker create `__consumer_offsets`, and waits until it serves `group`.
pub fn await_coordinator(broker: &mut Connection, group: &str, topic: &str) -> Result<()> {
    let asked = OffsetFetchRequestTopic::new().with_name(topic);
    let topics = [asked.with_partition_indexes(List::of(&[0]))];
    let fetch = OffsetFetchRequest::new().with_group_id(group).with_topics(Some(List::of(&topics)));
    process::wait_for("the coordinator", WAIT_LIMIT, || {
        let found = broker.call(&FindCoordinatorRequest::new().with_key(group), 0)?.error_code();
        let mut rows = broker.call(&fetch, 1)?.topics().iter().flat_map(|t| t.partitions());
        Ok((found == 0 && rows.all(|row| row.error_code() == 0)).then_some(()))
    })
}

/// Tells `store` of the broker's topics, and returns the id of `topic`.
pub fn copy_topics(broker: &mut Connection, store: &mut Store, topic: &str) -> Result<[u8; 16]> {
    let topics = broker.call(&MetadataRequest::new().with_topics(None), 12)?.topics();
    for each in topics {
        let name = each.name().context("a topic has no name")?;
        store.set_topic(name, each.topic_id(), each.partitions().len().try_into()?);
    }
    let found = topics.iter().find(|each| each.name() == Some(topic));
    Ok(found.context("the topic is not listed")?.topic_id())
}
