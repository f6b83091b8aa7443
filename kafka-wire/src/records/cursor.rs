//! Reading the records of one opened batch. The position moves only past a record that was whole.

use core::{fmt, hint, iter::FusedIterator, ops::Range};

use super::{BatchError, BatchHeader, Fault, Record, TimestampType, legacy};

/// A place in an opened batch. It borrows nothing: each call takes the same bytes again.
///
/// Those are the buffer that the batch was decompressed into if [`Self::is_decompressed`], and
/// otherwise the batch's own. Either may run on past its end. Copy the cursor to peek.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    /// The offset that the batch begins with on the wire.
    batch_offset: i64,
    /// What the offsets in the records are relative to.
    base_offset: i64,
    base_timestamp: i64,
    position: u32,
    end: u32,
    remaining: u32,
    /// Where the header of the next [joined](Self::join) batch starts, or -1 if none are joined.
    #[cfg(feature = "alloc")]
    next_header: i16,
    log_append_time: bool,
    source: Source,
}

/// The format of the records, and where they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Batch,
    Decompressed,
    LegacyBatch,
    LegacyDecompressed,
}

impl Cursor {
    #[inline]
    pub(super) fn new(header: &BatchHeader, records: Range<u32>) -> Self {
        let legacy = header.magic < 2;
        let log_append_time = header.timestamp_type() == TimestampType::LogAppendTime;
        Self {
            batch_offset: header.base_offset,
            base_offset: if legacy { 0 } else { header.base_offset },
            base_timestamp: match (log_append_time, legacy) {
                (true, _) => header.max_timestamp,
                (false, true) => 0,
                (false, false) => header.base_timestamp,
            },
            position: records.start,
            end: records.end,
            remaining: header.count,
            #[cfg(feature = "alloc")]
            next_header: -1,
            log_append_time,
            source: match (legacy, header.is_compressed()) {
                (false, false) => Source::Batch,
                (false, true) => Source::Decompressed,
                (true, false) => Source::LegacyBatch,
                (true, true) => Source::LegacyDecompressed,
            },
        }
    }

    /// Sets what a wrapper's header does not tell.
    pub(super) fn with_inner(self, count: u32, base_offset: i64) -> Self {
        Self { remaining: count, base_offset, ..self }
    }

    /// The next record, or `None` after the last. An error leaves the cursor where it was.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn next<'a>(&mut self, bytes: &'a [u8]) -> Result<Option<Record<'a>>, BatchError> {
        if self.remaining == 0 {
            return match self.position == self.end {
                true => Ok(None),
                false => Err(Fault::TrailingBytes.at(self.batch_offset)),
            };
        }
        #[cfg(feature = "alloc")]
        if self.position == self.next_header as u32 {
            self.enter_joined(bytes).ok_or(BatchError::WrongBytes)?;
        }
        let Some(rest) = bytes.get(self.position as usize..self.end as usize) else {
            return Err(BatchError::WrongBytes);
        };
        let split = if matches!(self.source, Source::LegacyBatch | Source::LegacyDecompressed) {
            hint::cold_path();
            legacy::split(rest)
        } else {
            Record::split(rest)
        };
        let Some((mut record, rest)) = split else {
            return Err(Fault::Record { position: self.position as usize }.at(self.batch_offset));
        };
        self.position = self.end - rest.len() as u32;
        self.remaining -= 1;
        record.offset = self.base_offset.wrapping_add(record.offset);
        let delta = if self.log_append_time { 0 } else { record.timestamp };
        record.timestamp = self.base_timestamp.wrapping_add(delta);
        Ok(Some(record))
    }

    /// [`Self::next`] for iterators, which must end after an error.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(super) fn next_or_stop<'a>(
        &mut self,
        bytes: &'a [u8],
    ) -> Option<Result<Record<'a>, BatchError>> {
        let next = self.next(bytes);
        if next.is_err() {
            (self.remaining, self.position) = (0, self.end);
        }
        next.transpose()
    }

    /// The remaining records as an iterator.
    #[inline]
    pub const fn records(self, bytes: &[u8]) -> Records<'_> {
        Records { cursor: self, bytes }
    }

    /// How many more records the batch declares. Do not size an allocation by it.
    pub const fn remaining(&self) -> u32 {
        self.remaining
    }

    /// Whether the records are in the decompression buffer rather than in the batch.
    pub const fn is_decompressed(&self) -> bool {
        matches!(self.source, Source::Decompressed | Source::LegacyDecompressed)
    }

    /// How many bytes [`Self::next`] must be given.
    pub const fn end(&self) -> usize {
        self.end as usize
    }
}

/// Reading several batches as one.
#[cfg(feature = "alloc")]
impl Cursor {
    /// Whether it is a [joined](Self::join) cursor, and has a batch to come that it has not begun.
    pub const fn has_joined_batch(&self) -> bool {
        (self.next_header as u32) < self.end
    }

    /// Whether the next record is the first of such a batch.
    pub const fn is_at_joined_batch(&self) -> bool {
        self.position == self.next_header as u32 && self.has_joined_batch()
    }

    /// Makes it read on into the batch that follows its bytes. Together they must stay below 32 KiB.
    #[inline]
    pub(super) fn extend(&mut self, header: &BatchHeader) {
        if self.next_header < 0 {
            self.next_header = self.end as i16;
        }
        self.end += header.size;
        self.remaining += header.count;
    }

    #[inline(always)]
    fn enter_joined(&mut self, bytes: &[u8]) -> Option<()> {
        let header = BatchHeader::parse_again(bytes.get(self.position as usize..)?)?;
        let next_header = self.position.checked_add(header.size)?.try_into().ok()?;
        (self.batch_offset, self.base_offset) = (header.base_offset, header.base_offset);
        self.base_timestamp =
            if self.log_append_time { header.max_timestamp } else { header.base_timestamp };
        (self.position, self.next_header) = (self.position + BatchHeader::SIZE as u32, next_header);
        Some(())
    }
}

/// The records of one batch. An error is yielded once, and ends the iteration.
#[derive(Clone)]
pub struct Records<'a> {
    cursor: Cursor,
    bytes: &'a [u8],
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn next(&mut self) -> Option<Self::Item> {
        self.cursor.next_or_stop(self.bytes)
    }
}

impl FusedIterator for Records<'_> {}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("cursor", &self.cursor).finish_non_exhaustive()
    }
}
