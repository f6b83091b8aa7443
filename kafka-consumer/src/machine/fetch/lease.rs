//! Lending the rest of a batch to a thread that reads it without the machine.
//!
//! In in-order mode each record acks the one before, so the last one taken says all that the
//! machine needs to know. It must be [told](Consumer::catch_up) that before any other call.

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
    /// The cursor as it was lent.
    origin: Cursor,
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
        let bytes = buffer.get(self.start..).filter(|_| self.cursor.remaining() > 1)?;
        let record = self.cursor.next(bytes).ok()??;
        let offset = record.offset();
        let taken = if self.last < offset && offset < self.end { take(record) } else { None };
        match taken {
            Some(_) => self.last = offset,
            None => self.cursor = step_back(self.origin, self.cursor.remaining() + 1, bytes),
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
        let (held, open) = (self.tracker.held()?, feed.open?);
        let start = if open.cursor.is_decompressed() { 0 } else { feed.front()?.start as usize };
        let (reading, last, end) = (feed.reading, held.offset(), open.next.offset());
        (open.cursor.remaining() >= LEAST_RECORDS).then_some(Lease {
            reading,
            cursor: open.cursor,
            origin: open.cursor,
            start,
            last,
            end,
        })
    }

    /// `count` records were taken under the lease, the last `distance` offsets after the one in
    /// hand.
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

#[test]
fn a_record_that_is_refused_comes_again() {
    use kafka_offsets::Fixed;
    use kafka_offsets::tracker::{Config, Tracker};
    use kafka_wire::records::{BatchBuilder, NewRecord};

    let mut buffer = [0; 256];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    (0..6).for_each(|_| builder.push(NewRecord::new(0)).unwrap());
    let batch = builder.finish();
    let mut tracker = Tracker::<Fixed>::new(Config::new(), 0).unwrap();
    tracker.assign("t", 0).unwrap();
    let (reading, cursor) = (tracker.partition("t", 0).unwrap().reading(), batch.cursor().unwrap());
    let mut lease = Lease { reading, cursor, origin: cursor, start: 0, last: -1, end: 6 };
    let mut next = |accepts: bool| lease.next(batch.bytes(), |it| accepts.then(|| it.offset()));
    let taken = [true, true, false, false, true, true, true, true].map(&mut next);
    assert_eq!(taken, [Some(0), Some(1), None, None, Some(2), Some(3), Some(4), None]);
}
