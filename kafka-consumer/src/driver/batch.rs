//! Many records that are received at once, and acked at once.

use std::{fmt, iter, sync::Arc, time::Duration, vec, vec::Vec};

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
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Record<'_>> + Clone {
        let consumer = &*self.consumer;
        self.runs.iter().flat_map(move |Part { source, start, end }| {
            let (origin, bytes) = (&source.origin, &*source.bytes);
            let spans = self.spans[*start..*end].iter();
            spans.map(move |span| Record { origin, content: span.record(bytes), consumer })
        })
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
