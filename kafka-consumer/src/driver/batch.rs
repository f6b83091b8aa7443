//! Many records that are received at once, and acked at once.

use std::{fmt, iter, ops::Range, sync::Arc, time::Duration, vec, vec::Vec};

use kafka_offsets::tracker::Receipt;
use kafka_wire::records::RecordSpan;

use super::{
    owned::{OwnedRecord, Source},
    record::{Acker, Record},
};

/// How large a [`Batch`] may be, and how long to wait for it to fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct BatchLimit {
    pub(super) records: u32,
    pub(super) bytes: usize,
    pub(super) time: Duration,
}

impl BatchLimit {
    /// Up to so many records, as they come within `time`. A limit of 0 records counts as 1.
    pub const fn new(records: u32, time: Duration) -> Self {
        Self { records: if records == 0 { 1 } else { records }, bytes: usize::MAX, time }
    }

    /// Also limits the keys, values and headers together. A record that is larger comes alone.
    pub const fn with_bytes(mut self, bytes: usize) -> Self {
        self.bytes = bytes;
        self
    }
}

/// Records of any partitions, those of each in order. Like an [`OwnedRecord`], it shares the buffers
/// that they arrived in, and needs an [ack](super::Handle::ack_batch) in any ack mode.
#[derive(Clone)]
pub struct Batch {
    runs: Vec<Part>,
    spans: Vec<RecordSpan>,
    consumer: Arc<dyn Acker>,
}

/// The records of one run.
#[derive(Clone)]
struct Part {
    source: Arc<Source>,
    /// Where they lie in `spans`.
    start: usize,
    end: usize,
}

impl Batch {
    pub(super) fn new(consumer: Arc<dyn Acker>) -> Self {
        Self { runs: Vec::new(), spans: Vec::new(), consumer }
    }

    /// Adds the records that `fill` pushes, which lie in `source`.
    pub(super) fn add(&mut self, source: Arc<Source>, fill: impl FnOnce(&mut Vec<RecordSpan>)) {
        let start = self.spans.len();
        fill(&mut self.spans);
        if self.spans.len() > start {
            self.runs.push(Part { source, start, end: self.spans.len() });
        }
    }

    /// The receipt of each run's first record, and the offset after its last.
    pub(super) fn runs(&self) -> impl Iterator<Item = (Receipt, i64)> {
        self.runs.iter().map(|Part { source, start, end }| {
            let first = source.origin.receipt.at(self.spans[*start].offset());
            (first, self.spans[*end - 1].offset() + 1)
        })
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether no record came in time.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The records. For owned ones, use the batch as an [`IntoIterator`].
    #[inline]
    pub fn iter(&self) -> BatchRecords<'_> {
        BatchRecords { runs: &self.runs, indices: 0..self.spans.len(), batch: self }
    }

    /// The first and the last record of each run of records from one partition. A partition may have
    /// several runs. This finds a batch's offsets without reading all its records.
    pub fn run_ends(&self) -> impl Iterator<Item = (Record<'_>, Record<'_>)> {
        self.runs.iter().map(|run| (self.record(run, run.start), self.record(run, run.end - 1)))
    }

    #[inline(always)]
    fn record<'a>(&'a self, run: &'a Part, index: usize) -> Record<'a> {
        let content = self.spans[index].record(&run.source.bytes);
        Record { origin: &run.source.origin, content, consumer: &*self.consumer }
    }
}

/// The records of a [`Batch`], borrowed.
// An adapter with a closure could not be held across an `await` in a spawned task.
#[derive(Clone)]
pub struct BatchRecords<'a> {
    batch: &'a Batch,
    /// The runs that `indices` reach into, and at most one more at each end.
    runs: &'a [Part],
    indices: Range<usize>,
}

impl<'a> Iterator for BatchRecords<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let index = self.indices.next()?;
        if index == self.runs.first()?.end {
            self.runs = &self.runs[1..];
        }
        Some(self.batch.record(self.runs.first()?, index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl DoubleEndedIterator for BatchRecords<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let index = self.indices.next_back()?;
        if index < self.runs.last()?.start {
            self.runs = &self.runs[..self.runs.len() - 1];
        }
        Some(self.batch.record(self.runs.last()?, index))
    }
}

impl ExactSizeIterator for BatchRecords<'_> {}

impl fmt::Debug for BatchRecords<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchRecords").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl IntoIterator for Batch {
    type Item = OwnedRecord;
    type IntoIter = vec::IntoIter<OwnedRecord>;

    fn into_iter(self) -> Self::IntoIter {
        let sources =
            self.runs.into_iter().flat_map(|it| iter::repeat_n(it.source, it.end - it.start));
        let records = self.spans.into_iter().zip(sources);
        Vec::from_iter(records.map(|(span, source)| OwnedRecord { source, span })).into_iter()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish_non_exhaustive()
    }
}
