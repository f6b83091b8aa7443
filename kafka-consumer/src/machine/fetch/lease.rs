//! Lending the rest of a batch to a thread that reads it without the machine.
//!
//! In in-order mode each record acks the one before, so the last one taken says all that the
//! machine needs to know. It must be told that before any other call.

use core::hint;

use kafka_offsets::tracker::{ReadToken, Receipt, Receipts};
use kafka_wire::records::{Cursor, Record};

use super::queue::OpenBatch;

/// Fewer records are not worth the bookkeeping.
const LEAST_RECORDS: u32 = 8;

/// The records of the open batch that follow the one in hand, but for the last.
#[derive(Debug)]
pub(crate) struct Lease {
    token: ReadToken,
    cursor: Cursor,
    /// The cursor as it was lent.
    origin: Cursor,
    /// Where the cursor's bytes start in their buffer.
    start: usize,
    receipts: Receipts,
    /// The offset after the batch.
    end: i64,
}

impl Lease {
    /// Lends the rest of `batch`, whose cursor reads from `start` in its buffer.
    pub(super) fn new(
        token: ReadToken,
        batch: &OpenBatch,
        start: usize,
        receipts: Receipts,
    ) -> Option<Self> {
        let (cursor, end) = (batch.cursor, batch.next.offset());
        let lease = Self { token, cursor, origin: cursor, start, receipts, end };
        (cursor.remaining() >= LEAST_RECORDS).then_some(lease)
    }

    /// The partition, and how far its batch has been read.
    pub(super) fn place(&self) -> (ReadToken, Cursor) {
        (self.token, self.cursor)
    }

    /// Reads the next record from the batch's buffer, and keeps it if `take` makes something of it.
    /// Anything unusual is left to the machine, which reads that record again.
    #[inline(always)]
    pub fn next<R>(
        &mut self,
        buffer: &[u8],
        take: impl FnOnce(Record<'_>, Receipt) -> Option<R>,
    ) -> Option<R> {
        if self.cursor.remaining() <= 1 || self.start > buffer.len() {
            hint::cold_path();
            return None;
        }
        let bytes = &buffer[self.start..];
        let record = self.cursor.next(bytes).ok()??;
        let taken = match Some(self.receipts.at(record.offset())) {
            Some(receipt) if receipt.offset() < self.end => take(record, receipt),
            _ => None,
        };
        if taken.is_none() {
            self.cursor = step_back(self.origin, self.cursor.remaining() + 1, bytes);
        }
        taken
    }
}

/// Reading again on the rare refusal costs less than a copy of the cursor for every record.
#[cold]
fn step_back(mut cursor: Cursor, remaining: u32, bytes: &[u8]) -> Cursor {
    while cursor.remaining() > remaining && cursor.next(bytes).is_ok() {}
    cursor
}
