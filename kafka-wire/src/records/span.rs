//! A record's place in its bytes, for keeping a record while not borrowing them.

use core::ops::Range;

use super::{BatchError, Record};

/// Where a record's parts lie in the bytes that it was read from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordSpan {
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    pub(super) key: Option<Range<usize>>,
    pub(super) value: Option<Range<usize>>,
    headers: Range<usize>,
}

impl RecordSpan {
    /// The place of a record that was read from `source`; any other is [`BatchError::WrongBytes`].
    #[inline]
    pub fn new(source: &[u8], record: &Record<'_>) -> Result<Self, BatchError> {
        Ok(Self {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(|key| locate(source, key)).transpose()?,
            value: record.value.map(|value| locate(source, value)).transpose()?,
            headers: locate(source, record.headers)?,
        })
    }

    /// The record again, given the same bytes. A part that lies beyond `source` is empty.
    #[inline]
    pub fn record<'a>(&self, source: &'a [u8]) -> Record<'a> {
        let part = |range: &Range<usize>| source.get(range.clone()).unwrap_or_default();
        let (key, value) = (self.key.as_ref().map(part), self.value.as_ref().map(part));
        let Self { offset, timestamp, .. } = *self;
        Record { offset, timestamp, key, value, headers: part(&self.headers) }
    }
}

/// Where `part` lies in `source`.
#[inline]
pub(super) fn locate(source: &[u8], part: &[u8]) -> Result<Range<usize>, BatchError> {
    let (whole, inner) = (source.as_ptr_range(), part.as_ptr_range());
    if inner.start < whole.start || inner.end > whole.end {
        return Err(BatchError::WrongBytes);
    }
    let start = inner.start.addr() - whole.start.addr();
    Ok(start..start + part.len())
}
