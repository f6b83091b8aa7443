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
        let taken = match self.receipts.next(record.offset()) {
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

#[test]
fn a_record_that_is_refused_is_left_to_the_machine() {
    use kafka_offsets::Fixed;
    use kafka_offsets::tracker::{Config, Position, Target, Tracker};
    use kafka_wire::records::{BatchBuilder, NewRecord};

    let mut buffer = [0; 256];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    (0..6).for_each(|_| builder.push(NewRecord::new(0)).unwrap());
    let batch = builder.finish();
    let mut tracker = Tracker::<Fixed>::new(Config::new(), 0).unwrap();
    tracker.assign("t", 0).unwrap();
    tracker.seek("t", 0, Target::offset(0)).unwrap();
    tracker.poll_event().unwrap();
    let token = tracker.partition("t", 0).unwrap().reading();
    let mut cursor = batch.cursor().unwrap();
    cursor.next(batch.bytes()).unwrap();
    tracker.deliver(token, Position::at(0)).unwrap();

    // How many records are accepted, those that the lease gives, and the one that it leaves.
    for (accepted, given, left) in [(2, &[1, 2][..], 3), (9, &[1, 2, 3, 4], 5)] {
        let receipts = tracker.receipts_after_held().unwrap();
        let mut lease = Lease { token, cursor, origin: cursor, start: 0, receipts, end: 6 };
        let take = |_: Record<'_>, it: Receipt| Some(it.offset()).filter(|&it| it <= accepted);
        assert!((0..9).filter_map(|_| lease.next(batch.bytes(), take)).eq(given.iter().copied()));
        assert_eq!(lease.cursor.next(batch.bytes()).unwrap().unwrap().offset(), left);
    }
}
