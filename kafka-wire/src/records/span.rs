//! A record's place in its bytes, for keeping a record while not borrowing them.

use core::ops::Range;

use super::{BatchError, Record};

/// Where a record's parts lie in the bytes that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordSpan {
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    key: Part,
    value: Part,
    headers: Part,
}

/// No batch or frame reaches 4 GiB, and a smaller span is cheaper to keep and to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Part {
    start: u32,
    length: u32,
}

impl Part {
    /// No source has it, so one check of bounds also finds a null.
    const NULL: Self = Self { start: u32::MAX, length: u32::MAX };

    #[inline]
    fn of(source: &[u8], part: &[u8]) -> Self {
        Self { start: place(source, part).start as u32, length: part.len() as u32 }
    }

    #[inline]
    fn get(self, source: &[u8]) -> Option<&[u8]> {
        let start = self.start as usize;
        source.get(start..start.checked_add(self.length as usize)?)
    }
}

impl RecordSpan {
    /// The place of a record that was read from `source`; any other is [`BatchError::WrongBytes`].
    #[inline]
    pub fn new(source: &[u8], record: &Record<'_>) -> Result<Self, BatchError> {
        let source = source.get(..u32::MAX as usize).unwrap_or(source);
        let parts = [record.key, record.value, Some(record.headers)];
        parts.into_iter().flatten().try_for_each(|part| locate(source, part).map(drop))?;
        Ok(Self::assume_in(source, record))
    }

    /// As [`new`](Self::new), for a caller who has just read the record from `source`. Nothing is
    /// checked: the parts of any other record come back wrong or null.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn assume_in(source: &[u8], record: &Record<'_>) -> Self {
        Self {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map_or(Part::NULL, |key| Part::of(source, key)),
            value: record.value.map_or(Part::NULL, |value| Part::of(source, value)),
            headers: Part::of(source, record.headers),
        }
    }

    /// The record's offset.
    #[inline]
    pub const fn offset(&self) -> i64 {
        self.offset
    }

    /// The record again, given the same bytes. A part that lies beyond `source` is null.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn record<'a>(&self, source: &'a [u8]) -> Record<'a> {
        Record {
            offset: self.offset,
            timestamp: self.timestamp,
            key: self.key.get(source),
            value: self.value.get(source),
            headers: self.headers.get(source).unwrap_or_default(),
        }
    }
}

impl Default for RecordSpan {
    fn default() -> Self {
        Self { offset: 0, timestamp: 0, key: Part::NULL, value: Part::NULL, headers: Part::NULL }
    }
}

/// Where `part` lies in `source`.
#[inline]
pub(super) fn locate(source: &[u8], part: &[u8]) -> Result<Range<usize>, BatchError> {
    let range = place(source, part);
    source.get(range.clone()).map(|_| range).ok_or(BatchError::WrongBytes)
}

/// For a part that starts before `source`, this wraps round to beyond any slice.
#[inline]
fn place(source: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
    start..start.wrapping_add(part.len())
}
