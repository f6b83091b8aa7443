//! Records that share their frame through [`Bytes`], and so outlive the loop that read them.

use alloc::vec;
use core::{fmt, iter::FusedIterator};

use bytes::Bytes;

use super::{Batch, BatchError, Cursor, Decompressor, Headers, Record, RecordSpan, span::locate};

/// A record that keeps the memory it lies in alive. Making or cloning one copies no payload and
/// costs one reference count.
#[derive(Clone)]
pub struct OwnedRecord {
    source: Bytes,
    span: RecordSpan,
}

impl OwnedRecord {
    /// Shares `source` with a record that was read from it; any other is
    /// [`BatchError::WrongBytes`].
    #[inline]
    pub fn new(source: &Bytes, record: &Record<'_>) -> Result<Self, BatchError> {
        Ok(Self { span: RecordSpan::new(source, record)?, source: source.clone() })
    }

    /// The borrowed form.
    #[inline]
    pub fn as_record(&self) -> Record<'_> {
        self.span.record(&self.source)
    }

    /// Its offset in the partition.
    pub const fn offset(&self) -> i64 {
        self.span.offset
    }

    /// Milliseconds since the Unix epoch, or -1 if it has no timestamp.
    pub const fn timestamp(&self) -> i64 {
        self.span.timestamp
    }

    /// The key. Null and empty differ.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.as_record().key()
    }

    /// The value. Null, a tombstone, and empty differ.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.as_record().value()
    }

    /// The headers in the order written. A key may repeat.
    pub fn headers(&self) -> Headers<'_> {
        self.as_record().headers()
    }

    /// The key, as a handle of its own on the same memory.
    pub fn key_bytes(&self) -> Option<Bytes> {
        self.key().map(|key| self.source.slice_ref(key))
    }

    /// The value, as a handle of its own on the same memory.
    pub fn value_bytes(&self) -> Option<Bytes> {
        self.value().map(|value| self.source.slice_ref(value))
    }
}

impl PartialEq for OwnedRecord {
    fn eq(&self, other: &Self) -> bool {
        self.as_record() == other.as_record()
    }
}

impl Eq for OwnedRecord {}

impl fmt::Debug for OwnedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_record().fmt(f)
    }
}

/// The records of one batch, borrowing nothing. An error is yielded once, and ends the iteration.
#[derive(Clone)]
pub struct OwnedRecords {
    cursor: Cursor,
    source: Bytes,
}

impl Decompressor {
    /// Opens a batch that was read from `frame`, for records that outlive it.
    ///
    /// They share `frame` if the batch is uncompressed, and otherwise one new allocation.
    pub fn owned_records(
        &mut self,
        frame: &Bytes,
        batch: &Batch<'_>,
    ) -> Result<OwnedRecords, BatchError> {
        let within = locate(frame, batch.bytes)?;
        if !batch.header.is_compressed() {
            return Ok(OwnedRecords { cursor: batch.cursor()?, source: frame.slice(within) });
        }
        // Room for a typical ratio saves growing step by step.
        let mut plain = vec![0; within.len().saturating_mul(4).min(self.limit())];
        let cursor = self.open(batch, &mut plain)?;
        plain.truncate(cursor.end());
        Ok(OwnedRecords { cursor, source: plain.into_boxed_slice().into() })
    }
}

impl Iterator for OwnedRecords {
    type Item = Result<OwnedRecord, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let record = self.cursor.next_or_stop(&self.source)?;
        Some(record.and_then(|record| OwnedRecord::new(&self.source, &record)))
    }
}

impl FusedIterator for OwnedRecords {}

impl fmt::Debug for OwnedRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedRecords").field("cursor", &self.cursor).finish_non_exhaustive()
    }
}
