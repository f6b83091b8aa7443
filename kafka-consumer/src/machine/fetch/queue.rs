//! One partition's fetched batches, in the order of their offsets, as places in the host's frames.

use kafka_cluster::FrameId;
use kafka_offsets::tracker::Position;
use kafka_wire::records::{Cursor, TimestampType};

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

/// The first batch of the first span, once its checksum has passed.
#[derive(Debug, Clone, Copy)]
pub(super) struct OpenBatch {
    pub cursor: Cursor,
    pub size: u32,
    pub timestamp_type: TimestampType,
    /// The position after it.
    pub next: Position,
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

    pub fn open(&mut self, batch: OpenBatch) {
        self.open = Some(batch);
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

    /// Moves past the first batch, and gives its span if that is now used up.
    pub fn pop_batch(&mut self, size: u32) -> Option<Span> {
        self.open = None;
        let span = self.spans.get_mut(self.read)?;
        span.start += size;
        if span.start < span.end { None } else { self.pop_span() }
    }

    pub fn pop_span(&mut self) -> Option<Span> {
        let span = *self.front()?;
        self.open = None;
        self.read += 1;
        if self.read == self.spans.len() {
            self.spans.shorten(0);
            (self.read, self.ends_in_error) = (0, false);
        }
        Some(span)
    }
}
