//! Lending the rest of a batch to a thread that reads it without the machine.
//!
//! In in-order mode each record acks the one before, so the last one taken says all that the
//! machine needs to know. It must be [told](Consumer::catch_up) that before any other call.

use core::hint;

use kafka_offsets::tracker::{Position, ReadToken, Receipt, Receipts};
use kafka_wire::records::{BatchHeader, Cursor, Record};

use super::feed::Span;
use crate::{Consumer, Storage};

/// Fewer records are not worth the bookkeeping.
const LEAST_RECORDS: u32 = 8;

/// The records of the open batch that follow the one in hand, but for the last.
#[derive(Debug)]
pub(crate) struct Lease {
    reading: ReadToken,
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

impl<S: Storage> Consumer<S> {
    /// Whether [`open_batch`](Self::open_batch) may write to the scratch buffer. If so, the
    /// host may replace that buffer: the batch in it will be decompressed again.
    pub(crate) fn claim_scratch(&mut self, frame: &[u8]) -> bool {
        let is_needed = self.fetcher.current.is_some_and(|index| {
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
        });
        self.fetcher.decompressed.take_if(|_| is_needed);
        is_needed
    }

    /// Lends the rest of the batch from which a record has just been delivered.
    pub(crate) fn lease(&self) -> Option<Lease> {
        let feed = &self.fetcher.feeds[self.fetcher.current?];
        let (receipts, open) = (self.tracker.receipts_after_held()?, feed.open?);
        let start = if open.cursor.is_decompressed() { 0 } else { feed.front()?.start as usize };
        let (reading, end) = (feed.reading, open.next.offset());
        (open.cursor.remaining() >= LEAST_RECORDS).then_some(Lease {
            reading,
            cursor: open.cursor,
            origin: open.cursor,
            start,
            receipts,
            end,
        })
    }

    /// `count` records were taken under the lease, the last `distance` offsets after the one in
    /// hand. A lease lasts a few milliseconds, so the progress of its start stands for them too.
    pub(crate) fn catch_up(&mut self, count: u32, distance: u32) {
        let feed = self.fetcher.current.map(|index| &self.fetcher.feeds[index]);
        if let Some((feed, held)) = feed.zip(self.tracker.held())
            && let Some(open) = feed.open
            && count > 0
        {
            let last = Position::new(held.offset() + i64::from(distance), open.next.leader_epoch());
            self.tracker.deliver(feed.reading, last);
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

#[test]
fn a_record_that_is_refused_is_left_to_the_machine() {
    use kafka_offsets::Fixed;
    use kafka_offsets::tracker::{Config, Target, Tracker};
    use kafka_wire::records::{BatchBuilder, NewRecord};

    let mut buffer = [0; 256];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    (0..6).for_each(|_| builder.push(NewRecord::new(0)).unwrap());
    let batch = builder.finish();
    let mut tracker = Tracker::<Fixed>::new(Config::new(), 0).unwrap();
    tracker.assign("t", 0).unwrap();
    tracker.seek("t", 0, Target::offset(0)).unwrap();
    tracker.poll_event().unwrap();
    let reading = tracker.partition("t", 0).unwrap().reading();
    let mut cursor = batch.cursor().unwrap();
    cursor.next(batch.bytes()).unwrap();
    tracker.deliver(reading, Position::at(0)).unwrap();

    // How many records are accepted, those that the lease gives, and the one that it leaves.
    for (accepted, given, left) in [(2, &[1, 2][..], 3), (9, &[1, 2, 3, 4], 5)] {
        let receipts = tracker.receipts_after_held().unwrap();
        let mut lease = Lease { reading, cursor, origin: cursor, start: 0, receipts, end: 6 };
        let take = |_: Record<'_>, it: Receipt| Some(it.offset()).filter(|&it| it <= accepted);
        assert!((0..9).filter_map(|_| lease.next(batch.bytes(), take)).eq(given.iter().copied()));
        assert_eq!(lease.cursor.next(batch.bytes()).unwrap().unwrap().offset(), left);
    }
}
