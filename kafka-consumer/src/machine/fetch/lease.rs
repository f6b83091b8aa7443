//! Lending the rest of a batch to a thread that reads it without the machine.
//!
//! In in-order mode each record acks the one before, so the last one taken says all that the machine
//! needs to know. It must be [told](Consumer::catch_up) that before any other call.

use core::time::Duration;

use kafka_offsets::tracker::{Position, Reading};
use kafka_wire::records::{BatchHeader, Cursor, Record};

use super::feed::Span;
use crate::{Consumer, Storage};

/// Fewer records are not worth the bookkeeping.
const LEAST_RECORDS: u32 = 8;

/// The records of the open batch that follow the one in hand, but for the last.
#[derive(Debug)]
pub(crate) struct Lease {
    reading: Reading,
    cursor: Cursor,
    /// Where the cursor's bytes start in their buffer.
    start: usize,
    /// The offsets of the record in hand, and of the one after the batch.
    last: i64,
    end: i64,
}

impl Lease {
    /// Reads the next record from the batch's buffer, and keeps it if `take` makes something of it.
    /// Anything unusual is left to the machine.
    #[inline(always)]
    pub fn next<R>(
        &mut self,
        buffer: &[u8],
        take: impl FnOnce(Record<'_>) -> Option<R>,
    ) -> Option<R> {
        let mut cursor = self.cursor;
        let record = cursor.next(buffer.get(self.start..)?).ok()??;
        let offset = record.offset();
        if cursor.remaining() == 0 || offset <= self.last || offset >= self.end {
            return None;
        }
        let taken = take(record)?;
        (self.cursor, self.last) = (cursor, offset);
        Some(taken)
    }
}

impl<S: Storage> Consumer<S> {
    /// Whether [`open_batch`](Self::open_batch) may write to the scratch buffer.
    pub(crate) fn will_decompress(&self, frame: &[u8]) -> bool {
        self.fetcher.current.is_some_and(|index| {
            let feed = &self.fetcher.feeds[index];
            let is_compressed = |span: &Span| {
                let header = frame.get(span.start as usize..).map(BatchHeader::parse);
                !matches!(header, Some(Ok(Some(header))) if !header.is_compressed())
            };
            match feed.open {
                Some(open) => {
                    open.cursor.is_decompressed() && self.fetcher.decompressed != Some(index)
                }
                None => feed.front().is_some_and(is_compressed),
            }
        })
    }

    /// Lends the rest of the batch from which a record has just been delivered.
    pub(crate) fn lease(&self) -> Option<Lease> {
        let feed = &self.fetcher.feeds[self.fetcher.current?];
        let (held, open) = (self.tracker.held()?, feed.open?);
        let start = if open.cursor.is_decompressed() { 0 } else { feed.front()?.start as usize };
        let (reading, last, end) = (feed.reading, held.offset(), open.next.offset());
        (open.cursor.remaining() >= LEAST_RECORDS).then_some(Lease {
            reading,
            cursor: open.cursor,
            start,
            last,
            end,
        })
    }

    /// `count` records were taken under the lease, the last `distance` offsets after the one in hand.
    pub(crate) fn catch_up(&mut self, now: Duration, count: u32, distance: u32) {
        let feed = self.fetcher.current.map(|index| &self.fetcher.feeds[index]);
        if let Some((feed, held)) = feed.zip(self.tracker.held())
            && let Some(open) = feed.open
            && count > 0
        {
            let last = Position::new(held.offset() + i64::from(distance), open.next.leader_epoch());
            self.tracker.deliver(feed.reading, last);
            self.member.progress(now);
            self.counters.records += u64::from(count);
        }
    }

    /// The machine reads on from where the lease got to, if the batch is still there.
    pub(crate) fn end_lease(&mut self, lease: &Lease) {
        let feed = &mut self.fetcher.feeds[lease.reading.index()];
        if let Some(open) = feed.open.as_mut().filter(|_| feed.reading == lease.reading) {
            open.cursor = lease.cursor;
        }
    }
}
