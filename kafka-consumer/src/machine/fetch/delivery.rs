//! Handing records to the application in runs.
//!
//! Every record that goes out, and every offset that is stepped over, is first given to the tracker.
//! A run counts as delivered from its start, so no commit can pass it. At its end, what was not taken
//! goes back.

use core::{task::Poll, time::Duration};

use kafka_offsets::tracker::{self, Position, Tracker};
use kafka_wire::records::{Buffer, Cursor};

use super::{
    opener::{Opener, Place},
    partition::{OwnReader, Pace},
    queue::OpenBatch,
    rotation::{self, Rotation},
    table::FetchTable,
};
use crate::{
    FrameId, Run, Split, Storage,
    run::{Reading, RunBatch},
};

/// The most records in a run. One that ends early has cost in proportion to its length, and far more
/// so if it has gaps, since then each record is read to learn its offset.
const LONGEST_RUN: u32 = 4096;
const LONGEST_RUN_WITH_GAPS: u32 = 128;

pub(in crate::machine) struct Delivery {
    rotation: Rotation,
    opener: Opener,
    /// The row whose batch the host was last told of.
    chosen: Option<usize>,
    /// The source of the ids of runs and splits.
    serial: u32,
    records: u64,
}

impl Delivery {
    pub const fn new() -> Self {
        Self { rotation: Rotation::NEW, opener: Opener::new(), chosen: None, serial: 0, records: 0 }
    }

    pub fn set_decompression_limit(&mut self, bytes: usize) {
        self.opener.set_limit(bytes);
    }

    /// How many records the application was given.
    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn count_given_back(&mut self) {
        self.records += 1;
    }

    /// The frame that holds the next batch.
    #[inline]
    pub fn poll_batch<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<FrameId> {
        table.set_in_hand(None);
        self.chosen = self.rotation.choose(table, tracker);
        Some(table[self.chosen?].queue.front()?.frame)
    }

    /// Whether the partitions that can deliver have so many records or bytes, or all that the buffers
    /// hold. If not, fetching reads further ahead `until` then.
    pub fn gather<S: Storage>(
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
        (records, bytes): (u32, usize),
        until: Duration,
        budget: usize,
    ) -> bool {
        let (mut offsets, mut size) = (0, 0);
        let mut rows = table.rotation.iter().map(|&index| &table[index as usize]);
        let has_enough = rows.any(|row| {
            if let Some(from) = tracker
                .deliverable(row.token())
                .filter(|_| row.split.is_none() && !row.queue.is_empty())
                && let Some(end) = tracker.partition_at(row.token()).and_then(|it| it.fetched())
            {
                // Offsets stand in for records, which are not counted until they are read.
                offsets = end.offset().abs_diff(from).saturating_add(offsets);
                size +=
                    row.queue.spans().iter().map(|it| (it.end - it.start) as usize).sum::<usize>();
            }
            offsets >= records.into() || size >= bytes
        });
        let is_full = table.allowance(budget).is_none() && !table.frames().has_reserved();
        let is_ready = has_enough || (is_full && size > 0);
        table.set_gathering((!is_ready).then_some(until));
        is_ready
    }

    pub fn split<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
        topic: &str,
        partition: i32,
    ) -> Result<Split, tracker::Error> {
        self.serial = self.serial.wrapping_add(1);
        if tracker.was_just_lost(topic, partition) {
            return Ok(Split { index: u32::MAX, serial: self.serial });
        }
        let view = tracker.partition(topic, partition).ok_or(tracker::Error::NotAssigned)?;
        let index = view.reading().index();
        table.row_for(&view).split = Some(OwnReader::Present(self.serial));
        table.set_pace(index, Pace::Parked);
        table.mark_changed();
        Ok(Split { index: index as u32, serial: self.serial })
    }

    pub fn end_split<S: Storage>(table: &mut FetchTable<S>, split: Split) {
        Self::replace_reader(table, split, None);
    }

    pub fn abandon_split<S: Storage>(table: &mut FetchTable<S>, split: Split) {
        Self::replace_reader(table, split, Some(OwnReader::Gone));
    }

    fn replace_reader<S: Storage>(
        table: &mut FetchTable<S>,
        split: Split,
        next: Option<OwnReader>,
    ) {
        let index = split.index();
        if table.indices().contains(&index)
            && table[index].split == Some(OwnReader::Present(split.serial))
        {
            table[index].split = next;
            table.mark_changed();
        }
    }

    pub fn is_split<S: Storage>(table: &FetchTable<S>, index: usize) -> bool {
        table[index].split.is_some()
    }

    /// Whether the chosen batch is that of a split partition.
    #[inline]
    pub fn has_chosen_split<S: Storage>(&self, table: &FetchTable<S>) -> bool {
        self.chosen.is_some_and(|index| Self::is_split(table, index))
    }

    /// As [`poll_batch`](Self::poll_batch), for one partition. It is ready with none once the split has
    /// ended.
    pub fn poll_split<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
        split: Split,
    ) -> Poll<Option<FrameId>> {
        let index = split.index();
        let row = table.indices().contains(&index).then(|| &table[index]);
        let name = row
            .filter(|row| row.split == Some(OwnReader::Present(split.serial)))
            .map(|row| row.name());
        let view = name.and_then(|(topic, partition)| tracker.partition_of(topic, partition));
        let Some(view) = view.filter(|it| it.reading().index() == index && !it.is_revoking())
        else {
            return Poll::Ready(None);
        };
        table.row_for(&view);
        self.chosen = rotation::can_deliver(index, table, tracker).then_some(index);
        let span = self.chosen.and_then(|index| table[index].queue.front());
        let frame = span.map(|span| span.frame);
        table[index].is_awaited |= frame.is_none();
        frame.map_or(Poll::Pending, |frame| Poll::Ready(Some(frame)))
    }

    /// Says whether the chosen batch is open.
    #[inline]
    pub fn open_batch<S: Storage, B: Buffer + ?Sized>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        frame: &[u8],
        scratch: &mut B,
    ) -> bool {
        let place = self.chosen.map(|index| Place { index, table, tracker, frame });
        place.is_some_and(|place| self.opener.open(place, scratch))
    }

    #[cfg(feature = "bytes")]
    pub fn open_shared<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        frame: &[u8],
        scratch: &mut alloc::sync::Arc<alloc::vec::Vec<u8>>,
        budget: usize,
    ) -> bool {
        let place = self.chosen.map(|index| Place { index, table, tracker, frame });
        place.is_some_and(|place| self.opener.open_shared(place, scratch, budget))
    }

    #[inline]
    pub fn poll_run<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        (frame, scratch): (&[u8], &[u8]),
        most: u32,
    ) -> Option<Run> {
        let index = self.chosen?;
        let row = &mut table[index];
        let (token, (topic, partition), is_split) = (row.token(), row.name(), row.split.is_some());
        let span = *row.queue.front()?;
        let open = row.queue.open_batch_mut().filter(|it| self.opener.is_readable(index, it))?;
        let bytes = if open.cursor.is_decompressed() {
            scratch
        } else {
            frame.get(span.start as usize..)?
        };
        let OpenBatch { size, timestamp_type, next, .. } = *open;
        let (first, before) = loop {
            match open.advance(bytes, tracker.deliverable(token)?) {
                Ok(Some(offset)) => {
                    let first = Position::new(offset, next.leader_epoch());
                    // A former owner may have acked some records, and said so with its commit.
                    let acked = tracker.acked_earlier(token, first).unwrap_or(i64::MAX..i64::MAX);
                    if offset < acked.start {
                        break (first, acked.start);
                    }
                    let end = acked.end.min(next.offset());
                    tracker.skip_to(token, Position::new(end, next.leader_epoch()));
                }
                Ok(None) => {
                    self.finish_batch(index, table, tracker, size, next);
                    return None;
                }
                Err(error) => {
                    table.stop_at_bad_batch(tracker, index, Some(next), size as usize, Some(error));
                    return None;
                }
            }
        };

        let (cursor, offset) = (open.cursor, first.offset());
        let has_gaps = next.offset().abs_diff(offset) != u64::from(cursor.remaining());
        // The drivers keep a record's place in its run in 31 bits.
        let before = before.min(next.offset()).min(offset.saturating_add(i32::MAX.into()));
        let longest = if has_gaps { 1 } else { LONGEST_RUN };
        let count = most.min(longest).min(tracker.room(token)).min((before - offset) as u32);
        let receipt = tracker.deliver_run(token, first, count)?.first();
        let (count, end) = match has_gaps {
            true => extend_over_gaps(tracker, token, first, (cursor, bytes), before, most),
            false => (count, offset + i64::from(count)),
        };

        self.serial = self.serial.wrapping_add(1);
        self.records += u64::from(count);
        open.run = Some(self.serial);
        table.eviction.note_delivery();
        if !is_split {
            table.set_gathering(None);
            table.set_in_hand(Some(span.frame));
        }
        let (id, start, last_end) =
            (self.serial, span.start, (count == cursor.remaining()).then_some(end));
        Some(Run {
            batch: RunBatch {
                token,
                id,
                first: receipt,
                topic,
                partition,
                timestamp_type,
                next,
                start,
                last_end,
            },
            reading: Reading {
                cursor,
                is_cursor_exact: true,
                has_gaps,
                next: offset,
                detached: offset,
                end,
            },
        })
    }

    #[inline]
    pub fn end_run<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        Run { batch, reading }: Run,
    ) {
        let (index, borrowed) =
            (batch.token.index(), batch.first.at(reading.detached).until(reading.next));
        let row = table.indices().contains(&index).then(|| &mut table[index]);
        let open =
            row.filter(|row| row.token() == batch.token).and_then(|it| it.queue.open_batch_mut());
        let Some(open) = open.filter(|open| open.run == Some(batch.id)) else {
            // The partition has moved on, so nothing can go back. Its acks may still count.
            tracker.end_run(batch.token, Position::at(i64::MAX), borrowed);
            return;
        };
        let next = Position::new(reading.next, batch.next.leader_epoch());
        self.records -= u64::from(tracker.end_run(batch.token, next, borrowed));
        open.run = None;
        if batch.last_end == Some(reading.next) {
            let size = open.size;
            return self.finish_batch(index, table, tracker, size, batch.next);
        }
        if reading.is_cursor_exact {
            (open.cursor, open.read_to) = (reading.cursor, reading.next);
        }
        // Joining batches must not make a slow handler's other partitions wait for longer.
        #[cfg(feature = "alloc")]
        if open.cursor.is_at_joined_batch()
            || (open.cursor.has_joined_batch() && !reading.is_cursor_exact)
        {
            self.rotation.end_turn(index);
        }
    }

    fn finish_batch<S: Storage>(
        &mut self,
        index: usize,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        size: u32,
        next: Position,
    ) {
        table.finish_batch(tracker, index, size, next);
        self.rotation.end_turn(index);
    }
}

/// Delivers the records that follow `first`, at which the cursor stands, while they lie `before` an
/// offset and fit. Gives the number of all, and the offset after the last.
fn extend_over_gaps<S: kafka_offsets::Storage>(
    tracker: &mut Tracker<S>,
    token: tracker::ReadToken,
    first: Position,
    (cursor, bytes): (Cursor, &[u8]),
    before: i64,
    most: u32,
) -> (u32, i64) {
    let (mut count, mut end) = (1, first.offset() + 1);
    let others = most.min(LONGEST_RUN_WITH_GAPS).saturating_sub(1) as usize;
    for record in cursor.records(bytes).skip(1).take(others).map_while(Result::ok) {
        let at = Position::new(record.offset(), first.leader_epoch());
        if at.offset() >= before || tracker.deliver_run(token, at, 1).is_none() {
            break;
        }
        (count, end) = (count + 1, at.offset() + 1);
    }
    (count, end)
}
