//! Appends records whose keys, values and headers are bytes of the input.
//!
//! They are copied as they are, so that a fuzzer finds in its input what a handler compares.

use std::borrow::Cow;

use arbitrary::Unstructured;
use kafka_wire::records::{BatchBuilder, BatchHeader, Compressor, Header, Marker, NewRecord};

use super::ScriptedBroker;
use super::script::{Shape, byte};
use super::settings::TOPIC;

/// The length of a value that is made by repetition. It does not fit the smallest receive buffer.
const LONG_VALUE: usize = 1200;
/// More than a record needs beside its key, its value and its header.
const RECORD_OVERHEAD: usize = 40;

struct Record<'a> {
    /// How many offsets before it have been compacted away.
    gap: u8,
    key: Option<&'a [u8]>,
    value: Option<Cow<'a, [u8]>>,
    header: Option<(Cow<'a, str>, &'a [u8])>,
}

impl<'a> Record<'a> {
    fn read(input: &mut Unstructured<'a>) -> Self {
        let flags = byte(input);
        let value = match byte(input) {
            len @ 0..224 => Some(take(input, usize::from(len % 32)).into()),
            len @ 224..252 => Some(take(input, usize::from(len - 222) * 16).into()),
            252 => Some(vec![byte(input); LONG_VALUE].into()),
            _ => None,
        };
        let mut short = || {
            let len = byte(input) % 16;
            take(input, len.into())
        };
        let key = (flags & 1 != 0).then(&mut short);
        let header = (flags & 6 == 6).then(|| (String::from_utf8_lossy(short()), short()));
        Self { gap: flags >> 6, key, value, header }
    }

    fn size(&self) -> usize {
        let header = self.header.as_ref().map_or(0, |(key, value)| key.len() + value.len());
        let value = self.value.as_deref().map_or(0, <[u8]>::len);
        RECORD_OVERHEAD + self.key.map_or(0, <[u8]>::len) + value + header
    }
}

fn take<'a>(input: &mut Unstructured<'a>, len: usize) -> &'a [u8] {
    input.bytes(len.min(input.len())).unwrap_or_default()
}

impl ScriptedBroker<'_> {
    pub(super) fn produce(&mut self, partition: i32, count: u8, shape: Shape) {
        self.end_transaction(partition);
        let records: Vec<_> = (0..count).map(|_| Record::read(&mut self.input)).collect();
        let base = self.log(partition).end();
        let size = BatchHeader::SIZE + records.iter().map(Record::size).sum::<usize>();
        let mut buffer = vec![0; size];
        let mut builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        if let Shape::Transaction { .. } = shape {
            // Each transaction has a producer of its own, which is named after its first offset.
            builder = builder.with_producer(base, 0, -1).with_transactional(true);
        }

        let is_aborted = matches!(shape, Shape::Transaction { commits: false, .. });
        let mut delta = -1;
        for Record { gap, key, value, header } in &records {
            delta += 1 + if shape == Shape::Compacted { i64::from(*gap) } else { 0 };
            let header = header.as_ref().map(|(key, value)| Header::new(key, Some(value)));
            let record = NewRecord::new(self.cluster.wall()).with_offset(delta).with_key(*key);
            let record = record.with_value(value.as_deref()).with_headers(header);
            builder.push(record).expect("the buffer was sized for it");
            let value = value.as_deref().unwrap_or_default();
            self.ledger.add_record(partition, base + delta, value, is_aborted);
        }
        if shape == Shape::Compacted {
            builder = builder.with_last_offset_delta(delta as i32 + 1);
        }

        let (mut batch, mut packed) = (builder.finish(), Vec::new());
        if let Shape::Compressed { codec } = shape
            // With the offset, so that every codec of a long list gets its turn.
            && let Some(&codec) = self.codecs.iter().cycle().nth(usize::from(codec) + base as usize)
            && codec.is_available()
        {
            batch = Compressor::new(codec).compress(&batch, &mut packed).expect("it is built in");
        }
        self.append(partition, batch.bytes());

        if let Shape::Transaction { commits, stays_open } = shape {
            let marker = if commits { Marker::Commit } else { Marker::Abort };
            self.transactions[partition as usize] = Some((base, marker));
            if !stays_open {
                self.end_transaction(partition);
            }
        }
    }

    pub(super) fn end_transaction(&mut self, partition: i32) {
        let Some((producer, marker)) = self.transactions[partition as usize].take() else { return };
        let mut buffer = [0; 100];
        let builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        let mut builder = builder.with_producer(producer, 0, -1);
        builder.push_marker(self.cluster.wall(), marker, 0).expect("a marker fits");
        self.append(partition, builder.finish().bytes());
    }

    fn append(&mut self, partition: i32, batch: &[u8]) {
        self.cluster.append_batch(self.now, TOPIC, partition, batch).expect("the batch is valid");
    }
}
