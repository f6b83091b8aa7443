//! Appending to and reading one partition with nothing but `kafka-wire`.

use anyhow::{Context, Result, ensure};
use interop::{Connection, Record, Topic, admin};
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::{FetchRequest, ProduceRequest};
use kafka_wire::records::{
    self, BatchBuilder, BatchHeader, Batches, Compression, Compressor, Decompressor, Header,
    NewRecord,
};
use kafka_wire::{ErrorCode, List};

pub struct Partition<'a> {
    connection: &'a mut Connection,
    topic: &'a str,
    index: i32,
}

#[derive(Default)]
pub struct Log {
    pub headers: Vec<BatchHeader>,
    /// What an application would be given.
    pub records: Vec<Record>,
}

impl<'a> Partition<'a> {
    pub fn new(connection: &'a mut Connection, topic: &'a Topic, index: i32) -> Self {
        Self { connection, topic: &topic.name, index }
    }

    pub fn append(&mut self, batch: &[u8]) -> Result<()> {
        let data = [PartitionProduceData::new().with_index(self.index).with_records(Some(batch))];
        let topics =
            [TopicProduceData::new().with_name(self.topic).with_partition_data(List::of(&data))];
        let request = ProduceRequest::new()
            .with_acks(-1)
            .with_timeout_ms(30_000)
            .with_topic_data(List::of(&topics));
        admin::retry_until_ok("the batch to be appended", || {
            let topic = self.connection.call(&request, 9)?.responses().first();
            let reply = topic.and_then(|topic| topic.partition_responses().first());
            Ok(reply.context("no partition in the reply")?.error_code())
        })
    }

    /// Fetches from the start to the high watermark, in pieces that leave cut-off tails.
    pub fn read(&mut self, version: i16, committed: bool) -> Result<Log> {
        let (mut log, mut position) = (Log::default(), 0);
        let (mut decompressor, mut scratch) = (Decompressor::new(), Vec::new());
        loop {
            // Before version 3 the limit binds even the first batch.
            let limit = if version < 3 { 1 << 20 } else { 50_000 };
            let wanted = FetchPartition::new().with_partition(self.index);
            let wanted = [wanted.with_fetch_offset(position).with_partition_max_bytes(limit)];
            let topics =
                [FetchTopic::new().with_topic(self.topic).with_partitions(List::of(&wanted))];
            let request = FetchRequest::new().with_topics(List::of(&topics));
            let request = request.with_isolation_level(committed.into());
            let topic = self.connection.call(&request, version)?.responses().first();
            let reply =
                topic.and_then(|topic| topic.partitions().first()).context("no partition")?;
            ensure!(reply.error_code() == 0, "{:?}", ErrorCode::new(reply.error_code()));

            let (bytes, asked) = (reply.records().unwrap_or_default(), position);
            let aborted = reply.aborted_transactions().into_iter().flatten();
            let aborted = aborted.map(|each| (each.producer_id(), each.first_offset()));
            for batch in Batches::new(bytes) {
                let batch = batch?;
                let header = *batch.header();
                if !header.is_control() && !records::is_aborted(&header, bytes, aborted.clone()) {
                    for record in decompressor.records(&batch, &mut scratch)? {
                        log.records.push(as_text(self.index, record?)?);
                    }
                }
                position = header.next_offset();
                log.headers.push(header);
            }
            if position >= reply.high_watermark() {
                return Ok(log);
            }
            ensure!(position > asked, "a fetch at offset {asked} made no progress");
        }
    }
}

pub fn build(
    records: &[Record],
    mode: Compression,
    set_up: impl Fn(BatchBuilder<'_>) -> BatchBuilder<'_>,
) -> Result<Vec<u8>> {
    fn bytes(text: &Option<String>) -> Option<&[u8]> {
        text.as_deref().map(str::as_bytes)
    }
    let mut buffer = vec![0; 1 << 20];
    let mut builder = set_up(BatchBuilder::new(&mut buffer)?);
    for Record { timestamp, key, value, headers, .. } in records {
        let headers = headers.iter().map(|(key, value)| Header::new(key, bytes(value)));
        let record = NewRecord::new(*timestamp).with_key(bytes(key)).with_value(bytes(value));
        builder.push(record.with_headers(headers))?;
    }
    Ok(Compressor::new(mode).compress(&builder.finish(), &mut Vec::new())?.bytes().to_vec())
}

fn as_text(partition: i32, record: records::Record<'_>) -> Result<Record> {
    let text =
        |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8(bytes.into())).transpose();
    let header = |header: Header<'_>| {
        Ok((header.key_str().context("a header key is not UTF-8")?.into(), text(header.value())?))
    };
    Ok(Record {
        partition,
        offset: record.offset(),
        timestamp: record.timestamp(),
        key: text(record.key())?,
        value: text(record.value())?,
        headers: record.headers().map(header).collect::<Result<_>>()?,
    })
}
