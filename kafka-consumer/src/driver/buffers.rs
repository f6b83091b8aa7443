//! The bytes that a driver keeps for its machine: fetched frames, and records that were given back.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    vec::Vec,
};

use bytes::Bytes;
use kafka_offsets::tracker::Receipt;

use super::{
    memory::{HeldFrame, Meter},
    owned::{OwnedRecord, Source},
    record::Origin,
};
use crate::{Consumer, FrameId, Heap};

/// The bytes that a run is read from.
pub(super) enum BatchBytes<'a> {
    InFrame(FrameId, &'a Bytes),
    Decompressed(&'a Arc<Vec<u8>>),
}

pub(super) struct Buffers {
    pub meter: Arc<Meter>,
    /// By id.
    frames: Vec<HeldFrame>,
    /// By the index of a partition: the batch that its last owned records share. Its next run may be
    /// from the same batch, which must count only once.
    sources: Vec<Weak<Source>>,
    /// By the index of a partition, so that no run allocates a name.
    topics: Vec<Arc<str>>,
    /// By the index of a partition, and then by offset.
    given_back: BTreeMap<usize, BTreeMap<i64, OwnedRecord>>,
    /// No record in `given_back` is larger.
    largest_given_back: usize,
}

impl Buffers {
    pub fn new(meter: Arc<Meter>) -> Self {
        let (frames, sources, topics, given_back) = Default::default();
        Self { meter, frames, sources, topics, given_back, largest_given_back: 0 }
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> &Bytes {
        &self.frames[id.index()].bytes
    }

    /// Keeps a frame, or with no bytes releases it.
    pub fn set_frame(&mut self, id: FrameId, bytes: Bytes) {
        *slot(&mut self.frames, id.index()) = HeldFrame::new(bytes);
    }

    pub fn topic(&mut self, index: usize, name: &str) -> &Arc<str> {
        let topic = slot(&mut self.topics, index);
        if **topic != *name {
            *topic = name.into();
        }
        topic
    }

    /// A batch for owned records to share, which counts as memory in flight.
    pub fn source(&mut self, origin: &Origin, batch: BatchBytes<'_>) -> Arc<Source> {
        let last = slot(&mut self.sources, origin.receipt.index());
        let start = match batch {
            BatchBytes::InFrame(_, bytes) => bytes.as_ptr(),
            BatchBytes::Decompressed(bytes) => bytes.as_ptr(),
        };
        let is_same = |it: &Arc<Source>| {
            it.bytes.as_ptr() == start && it.origin.receipt.at(0) == origin.receipt.at(0)
        };
        last.upgrade().filter(is_same).unwrap_or_else(|| {
            let bytes = match batch {
                BatchBytes::InFrame(id, bytes) => {
                    self.frames[id.index()].count(bytes.clone(), &self.meter)
                }
                BatchBytes::Decompressed(bytes) => self.meter.count(Arc::clone(bytes)),
            };
            let meter = Some(Arc::clone(&self.meter));
            let source = Arc::new(Source { origin: origin.clone(), bytes, meter });
            *last = Arc::downgrade(&source);
            source
        })
    }

    /// Keeps a record that the machine has taken back.
    pub fn give_back(&mut self, record: OwnedRecord, machine: &Consumer<Heap>) {
        let records = self.given_back.entry(record.receipt().index()).or_default();
        if !are_current(records, machine) {
            records.clear();
        }
        self.largest_given_back = self.largest_given_back.max(record.source.bytes.len());
        records.insert(record.offset(), record);
    }

    /// The most bytes that the next record which was given back can have.
    pub fn largest_given_back(&self) -> usize {
        self.largest_given_back
    }

    /// The record that the machine delivers again with this receipt.
    pub fn take_given_back(&mut self, receipt: Receipt) -> Option<OwnedRecord> {
        let record = self.given_back.get_mut(&receipt.index())?.remove(&receipt.offset())?;
        Some(record.with_receipt(receipt))
    }

    /// Drops the records that were given back in partitions which have moved or gone since.
    pub fn drop_stale(&mut self, machine: &Consumer<Heap>) {
        self.given_back.retain(|_, records| are_current(records, machine));
        if self.given_back.is_empty() {
            self.largest_given_back = 0;
        }
    }
}

/// Those of one partition go stale together.
fn are_current(records: &BTreeMap<i64, OwnedRecord>, machine: &Consumer<Heap>) -> bool {
    records.values().next().is_some_and(|record| machine.is_current(record.receipt()))
}

fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
