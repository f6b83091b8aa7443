//! One partition's fetched batches, in the order of their offsets, as places in the host's frames.

use kafka_cluster::FrameId;
use kafka_offsets::tracker::Position;
use kafka_wire::records::{BatchError, Cursor, TimestampType};

use crate::{Storage, storage::List};

/// Whole batches that follow each other in one frame.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub frame: FrameId,
    /// Where the first unread batch starts.
    pub start: u32,
    pub end: u32,
    /// They belong to aborted transactions, and are only stepped over.
    pub aborted: bool,
}

/// The first batch of the first span, once its checksum has passed. It may be several small ones, joined.
#[derive(Debug)]
pub(in crate::machine) struct OpenBatch {
    /// It may lag behind the records that were delivered.
    pub cursor: Cursor,
    /// The offset after the last record that the cursor has passed.
    pub read_to: i64,
    /// The id of the run that is out.
    pub run: Option<u32>,
    /// The decompressed records, unless they are in the host's scratch buffer.
    #[cfg(feature = "bytes")]
    pub shared: Option<alloc::sync::Arc<alloc::vec::Vec<u8>>>,
    pub size: u32,
    pub timestamp_type: TimestampType,
    /// The position after it.
    pub next: Position,
}

impl OpenBatch {
    /// Moves to the first record at or after `from`, and gives its offset. Batches come whole, so one may
    /// start before the position.
    #[inline]
    pub fn advance(&mut self, bytes: &[u8], from: i64) -> Result<Option<i64>, BatchError> {
        while self.cursor.remaining() > 0 {
            let mut after = self.cursor;
            let Some(offset) = after.next(bytes)?.map(|record| record.offset()) else { break };
            if !(self.read_to..self.next.offset()).contains(&offset) {
                return Err(BatchError::OffsetOutOfOrder(offset));
            }
            if offset >= from {
                return Ok(Some(offset));
            }
            (self.cursor, self.read_to) = (after, offset + 1);
        }
        Ok(None)
    }

    /// How much memory it takes beside its frame.
    pub fn shared_bytes(&self) -> usize {
        #[cfg(feature = "bytes")]
        return self.shared.as_ref().map_or(0, |bytes| bytes.len());
        #[cfg(not(feature = "bytes"))]
        0
    }
}

/// What became of a batch that was offered to a queue.
#[derive(Debug, Clone, Copy)]
pub(super) enum Pushed {
    NewSpan,
    SameSpan,
    NoRoom,
}

pub(super) struct BatchQueue<S: Storage> {
    spans: S::Spans<Span>,
    /// How many of `spans` have been read.
    read: usize,
    open: Option<OpenBatch>,
    /// An error lies after these batches. Nothing is fetched until they have been read, and then
    /// the error is met again and dealt with.
    ends_in_error: bool,
}

impl<S: Storage> BatchQueue<S> {
    pub const EMPTY: Self = Self { spans: List::EMPTY, read: 0, open: None, ends_in_error: false };

    #[inline]
    pub fn front(&self) -> Option<&Span> {
        self.spans.get(self.read)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.front().is_none()
    }

    pub fn spans(&self) -> &[Span] {
        self.spans.get(self.read..).unwrap_or_default()
    }

    #[inline]
    pub fn open_batch(&self) -> Option<&OpenBatch> {
        self.open.as_ref()
    }

    #[inline]
    pub fn open_batch_mut(&mut self) -> Option<&mut OpenBatch> {
        self.open.as_mut()
    }

    /// Gives the one that was open.
    pub fn set_open_batch(&mut self, batch: Option<OpenBatch>) -> Option<OpenBatch> {
        core::mem::replace(&mut self.open, batch)
    }

    /// Whether it has batches in more than one frame.
    pub fn has_read_ahead(&self) -> bool {
        self.front().zip(self.spans.last()).is_some_and(|(first, last)| first.frame != last.frame)
    }

    /// Whether it can take what a fetch brings.
    pub fn has_room(&self) -> bool {
        !self.ends_in_error && self.spans.len() - self.read < <S::Spans<Span>>::CAPACITY
    }

    /// Puts an error off until the batches before it have been read. Says whether there are any.
    pub fn defer_error(&mut self) -> bool {
        self.ends_in_error = !self.is_empty();
        self.ends_in_error
    }

    pub fn push(&mut self, batch: Span) -> Pushed {
        if let Some(last) = self.spans.last_mut()
            && (last.frame, last.end, last.aborted) == (batch.frame, batch.start, batch.aborted)
        {
            last.end = batch.end;
            return Pushed::SameSpan;
        }
        if self.read > 0 {
            let left = self.spans.len() - self.read;
            self.spans.copy_within(self.read.., 0);
            self.spans.shorten(left);
            self.read = 0;
        }
        if self.spans.append(batch).is_ok() { Pushed::NewSpan } else { Pushed::NoRoom }
    }

    /// Moves past the first batch, and says whether its span is now used up.
    pub fn pop_batch(&mut self, size: u32) -> bool {
        self.spans.get_mut(self.read).is_some_and(|span| {
            span.start += size;
            span.start >= span.end
        })
    }

    pub fn pop_span(&mut self) -> Option<Span> {
        let span = *self.front()?;
        self.read += 1;
        if self.read == self.spans.len() {
            self.spans.shorten(0);
            (self.read, self.ends_in_error) = (0, false);
        }
        Some(span)
    }
}
