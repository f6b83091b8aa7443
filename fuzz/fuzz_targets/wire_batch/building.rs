//! A batch reads back as it was built. A record that is refused leaves it as it was.

use arbitrary::{Arbitrary, Result, Unstructured};
use kafka_fuzz::{check_debug, check_text, one_in, pick};
use kafka_wire::messages::FetchResponse;
use kafka_wire::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, PartitionData,
};
use kafka_wire::records::{
    Batch, BatchBuilder, BatchError, BatchHeader, Header, Marker, NewRecord, TimestampType,
    first_batch_in_fetch_prefix,
};
use kafka_wire::{List, Message};

#[derive(Arbitrary)]
struct Settings {
    base_offset: u32,
    leader_epoch: i32,
    producer: (i64, i16, i32),
    is_transactional: bool,
    log_append_time: Option<i64>,
}

/// What was pushed, at its offset.
enum Pushed<'a> {
    Record { key: Option<&'a [u8]>, value: Option<&'a [u8]>, headers: Vec<Header<'a>> },
    Marker(Marker),
}

pub fn run(input: &[u8]) -> Result<()> {
    let input = &mut Unstructured::new(input);
    let mut buffer = vec![0; pick(input, &[2000, 2000, 300, 100, BatchHeader::SIZE, 60])];
    let (settings, capacity): (Settings, _) = (input.arbitrary()?, buffer.len());
    let mut builder = match BatchBuilder::new(&mut buffer) {
        Ok(builder) => settings.apply(builder),
        Err(error) => {
            assert!(capacity < BatchHeader::SIZE, "{error}");
            return Ok(());
        }
    };
    let (mut pushed, mut next) = (Vec::new(), i64::from(settings.base_offset));
    while !input.is_empty() && pushed.len() < 20 {
        let (size, timestamp) = (builder.size(), input.arbitrary()?);
        let has_marker = matches!(pushed[..], [(_, _, Pushed::Marker(_))]);
        let (offset, entry, result);
        if one_in(input, 8) {
            let marker = pick(input, &[Marker::Abort, Marker::Commit]);
            (offset, entry) = (next, Pushed::Marker(marker));
            result = builder.push_marker(timestamp, marker, 0);
            assert_eq!(result == Err(BatchError::MarkerNotAlone), !pushed.is_empty());
        } else {
            offset = next + pick(input, &[0, 0, 0, 1, 200, -1, 1 << 31]);
            let (key, value) = (field(input)?, field(input)?);
            let headers = (0..pick(input, &[0, 1, 2])).map(|_| header(input));
            let headers = headers.collect::<Result<Vec<_>>>()?;
            let record = NewRecord::new(timestamp).with_key(key).with_value(value);
            result = builder.push(record.with_offset(offset).with_headers(&headers));
            entry = Pushed::Record { key, value, headers };
            assert_eq!(result == Err(BatchError::MarkerNotAlone), has_marker);
            let is_in_order = (next..next + (1 << 31)).contains(&offset);
            assert_eq!(
                result == Err(BatchError::OffsetOutOfOrder(offset)),
                !is_in_order && !has_marker
            );
        }
        match result {
            Ok(()) => {
                pushed.push((offset, settings.log_append_time.unwrap_or(timestamp), entry));
                next = offset + 1;
            }
            Err(error) => {
                check_text(&error);
                assert_eq!(builder.size(), size);
                assert!(
                    !matches!(error, BatchError::BufferTooSmall { needed, .. } if needed <= capacity)
                );
            }
        }
        assert_eq!(builder.record_count() as usize, pushed.len(), "{builder:?}");
    }
    check_debug(&builder);
    let built = builder.finish();
    let batch = Batch::parse(built.bytes()).unwrap().unwrap();
    assert_eq!(batch, built);
    settings.check(batch.header());
    check_records(&batch, &pushed);
    is_found_in_a_fetch(&batch, input.int_in_range(0..=18)?);
    Ok(())
}

impl Settings {
    fn apply<'a>(&self, builder: BatchBuilder<'a>) -> BatchBuilder<'a> {
        let (id, epoch, sequence) = self.producer;
        let builder = builder
            .with_base_offset(self.base_offset.into())
            .with_leader_epoch(self.leader_epoch)
            .with_producer(id, epoch, sequence)
            .with_transactional(self.is_transactional);
        self.log_append_time.into_iter().fold(builder, BatchBuilder::with_log_append_time)
    }

    fn check(&self, header: &BatchHeader) {
        assert_eq!(header.base_offset(), self.base_offset.into());
        assert_eq!(header.leader_epoch(), self.leader_epoch);
        let producer = (header.producer_id(), header.producer_epoch(), header.base_sequence());
        assert_eq!(producer, self.producer);
        assert_eq!(header.is_transactional(), self.is_transactional || header.is_control());
        let is_stamped = header.timestamp_type() == TimestampType::LogAppendTime;
        assert_eq!(is_stamped.then_some(header.max_timestamp()), self.log_append_time);
        assert_eq!(header.delete_horizon(), None);
    }
}

fn field<'a>(input: &mut Unstructured<'a>) -> Result<Option<&'a [u8]>> {
    let len = pick(input, &[None, Some(0), Some(3), Some(9), Some(20), Some(70)]);
    len.map(|len: usize| input.bytes(len.min(input.len()))).transpose()
}

fn header<'a>(input: &mut Unstructured<'a>) -> Result<Header<'a>> {
    Ok(Header::new(pick(input, &["", "id", "größe"]), field(input)?))
}

fn check_records(batch: &Batch<'_>, pushed: &[(i64, i64, Pushed<'_>)]) {
    let records: Vec<_> = batch.records().unwrap().map(|record| record.unwrap()).collect();
    assert_eq!(records.len(), pushed.len());
    assert_eq!(batch.header().record_count(), Some(pushed.len() as u32));
    for (record, (offset, timestamp, entry)) in records.iter().zip(pushed) {
        assert_eq!((record.offset(), record.timestamp()), (*offset, *timestamp));
        assert!(*offset <= batch.header().last_offset());
        assert!(*timestamp <= batch.header().max_timestamp());
        match entry {
            Pushed::Marker(marker) => assert_eq!(Marker::of(record), Some(*marker)),
            Pushed::Record { key, value, headers } => {
                assert_eq!((record.key(), record.value()), (*key, *value));
                assert_eq!(Vec::from_iter(record.headers()), *headers);
                assert!(record.headers().all(|header| header.key_str().is_some()));
            }
        }
    }
}

/// The batch is named as soon as its header has arrived, behind partitions that have no records.
fn is_found_in_a_fetch(batch: &Batch<'_>, version: i16) {
    let aborted = [AbortedTransaction::new()];
    let idle = PartitionData::new().with_aborted_transactions(Some(List::of(&aborted)));
    let partitions = [idle, idle.with_partition_index(7).with_records(Some(batch.bytes()))];
    let topic = FetchableTopicResponse::new().with_topic("t").with_topic_id([9; 16]);
    let topics = [1, 2].map(|count| topic.with_partitions(List::of(&partitions[..count])));
    let mut body = Vec::new();
    FetchResponse::new()
        .with_responses(List::of(&topics))
        .encode_to_vec(version, &mut body)
        .unwrap();

    let start = body.windows(batch.bytes().len()).rposition(|it| it == batch.bytes()).unwrap();
    let prefix = &body[..start + BatchHeader::SIZE];
    let found = first_batch_in_fetch_prefix(prefix, version).unwrap();
    assert_eq!((found.partition(), found.header()), (7, *batch.header()));
    let name = if version < 13 { ("t", [0; 16]) } else { ("", [9; 16]) };
    assert_eq!((found.topic(), found.topic_id()), name);
    assert_eq!(first_batch_in_fetch_prefix(&prefix[..prefix.len() - 1], version), None);
}
