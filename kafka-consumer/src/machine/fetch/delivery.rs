//! Handing records to the application, a batch from each partition in turn.
//!
//! Every record that goes out, and every offset that is stepped over, is first given to the tracker.

use kafka_offsets::tracker::{Position, Tracker};
use kafka_wire::records::{Batch, BatchError, Buffer, Cursor, Decompressor};

#[cfg(feature = "blocking")]
use super::lease::Lease;
use super::{queue::OpenBatch, table::FetchTable};
use crate::{FrameId, Record, Storage};

pub(in crate::machine) struct Delivery {
    /// The row whose batch is being delivered.
    current: Option<usize>,
    /// The row whose batch lies in the host's scratch buffer.
    decompressed: Option<usize>,
    decompressor: Decompressor,
    /// The table's revision when there was last nothing to deliver.
    idle_at: Option<u64>,
    records: u64,
}

impl Delivery {
    pub const fn new() -> Self {
        Self {
            current: None,
            decompressed: None,
            decompressor: Decompressor::new(),
            idle_at: None,
            records: 0,
        }
    }

    pub fn set_decompression_limit(&mut self, bytes: usize) {
        self.decompressor = Decompressor::new().with_limit(bytes);
    }

    /// How many records the application was given.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The frame that holds the next batch.
    #[inline]
    pub fn poll_batch<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<FrameId> {
        if self.current.is_none_or(|index| !table.can_deliver(index, tracker)) {
            self.choose_partition(table, tracker);
        }
        Some(table[self.current?].queue.front()?.frame)
    }

    /// Says whether the chosen batch has a record to deliver.
    #[inline]
    pub fn open_batch<S: Storage, B: Buffer + ?Sized>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        frame: &[u8],
        scratch: &mut B,
    ) -> bool {
        let Some(index) = self.current else { return false };
        table[index].queue.open_batch().is_some_and(|open| self.is_readable(index, open))
            || self.open_next(index, table, tracker, frame, scratch)
    }

    #[inline]
    pub fn poll_record<'b, S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        frame: &'b [u8],
        scratch: &'b [u8],
    ) -> Option<Record<'b>> {
        let index = self.current?;
        let row = &mut table[index];
        let (token, (topic, partition)) = (row.token(), row.name());
        tracker.deliverable(token)?;
        let start = row.queue.front()?.start as usize;
        let open = row.queue.open_batch_mut()?;
        let bytes = match open.cursor.is_decompressed() {
            false => frame.get(start..)?,
            true if self.decompressed == Some(index) => scratch,
            true => return None,
        };
        let OpenBatch { size, timestamp_type, next, .. } = *open;
        let content = match open.cursor.next(bytes) {
            Ok(content) => content?,
            Err(error) => {
                table.stop_at_bad_batch(tracker, index, Some(next), size as usize, Some(error));
                return None;
            }
        };
        let is_last = open.cursor.remaining() == 0;
        let at = Position::new(content.offset(), next.leader_epoch());
        let is_within_batch = at.offset() < next.offset();
        let Some(receipt) = is_within_batch.then(|| tracker.deliver(token, at)).flatten() else {
            let error = BatchError::OffsetOutOfOrder(content.offset());
            table.stop_at_bad_batch(tracker, index, Some(next), size as usize, Some(error));
            return None;
        };
        self.records += 1;
        if is_last {
            self.finish_batch(index, table, tracker, size, next);
        }
        let (leader_epoch, topic_id) = (next.leader_epoch(), next.topic_id());
        Some(Record { content, topic, topic_id, partition, receipt, timestamp_type, leader_epoch })
    }

    /// A compressed batch must be opened again if another has taken the scratch buffer since.
    #[inline]
    fn is_readable(&self, index: usize, batch: &OpenBatch) -> bool {
        !batch.cursor.is_decompressed() || self.decompressed == Some(index)
    }

    fn choose_partition<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) {
        self.current = None;
        if self.idle_at == Some(table.revision(tracker)) {
            return;
        }
        self.current = table.next_to_deliver(tracker);
        if self.current.is_none() {
            // A partition may have starved while others had batches, and can now claim a frame.
            table.mark_changed();
            self.idle_at = Some(table.revision(tracker));
        }
    }

    fn open_next<S: Storage, B: Buffer + ?Sized>(
        &mut self,
        index: usize,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        frame: &[u8],
        scratch: &mut B,
    ) -> bool {
        let token = table[index].token();
        let Some((&span, from)) = table[index].queue.front().zip(tracker.deliverable(token)) else {
            return false;
        };
        let bytes = (frame.len() == table.frames().len_of(span.frame))
            .then(|| &frame[span.start as usize..span.end as usize]);
        let Some(Ok(Some(batch))) = bytes.map(Batch::parse) else {
            table.stop_at_bad_batch(tracker, index, None, 0, Some(BatchError::WrongBytes));
            return false;
        };
        let header = *batch.header();
        let (size, next) =
            (header.size() as u32, Position::new(header.next_offset(), header.leader_epoch()));
        let opened = if span.aborted || header.is_control() {
            batch.verify().map(|()| None)
        } else {
            if header.is_compressed() {
                self.decompressed = Some(index);
            }
            self.decompressor.open(&batch, scratch).and_then(|cursor| {
                let bytes = if cursor.is_decompressed() { scratch.as_ref() } else { batch.bytes() };
                advance_to(cursor, bytes, from).map(Some)
            })
        };
        match opened {
            Ok(Some(cursor)) if cursor.remaining() > 0 => {
                let topic_id = tracker.partition_at(token).and_then(|view| view.topic_id());
                let next = next.with_topic_id(topic_id.unwrap_or_default());
                let timestamp_type = header.timestamp_type();
                table[index].queue.open(OpenBatch { cursor, size, timestamp_type, next });
                return true;
            }
            Ok(_) => self.finish_batch(index, table, tracker, size, next),
            Err(error) => {
                // The damage may be in the header, so the batch after it helps to say where it ends.
                let after = bytes.and_then(|bytes| Batch::parse(&bytes[header.size()..]).ok()?);
                let after = after.filter(|batch| batch.header().magic() == 2);
                let end = after.map_or(next.offset(), |batch| batch.header().base_offset());
                let next = Position::at(end.min(next.offset()));
                table.stop_at_bad_batch(tracker, index, Some(next), header.size(), Some(error));
            }
        }
        false
    }

    fn finish_batch<S: Storage>(
        &mut self,
        index: usize,
        table: &mut FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        size: u32,
        next: Position,
    ) {
        // Compaction can remove a batch's last records, and the position must pass them too.
        tracker.skip_to(table[index].token(), next);
        table.pop_batch(index, size);
        self.current = None;
    }
}

/// What a driver needs beyond the public calls.
#[cfg(feature = "blocking")]
impl Delivery {
    /// Whether [`open_batch`](Self::open_batch) may write to the scratch buffer. If so, the host may
    /// replace that buffer: the batch in it will be decompressed again.
    pub fn claim_scratch<S: Storage>(&mut self, table: &FetchTable<S>, frame: &[u8]) -> bool {
        let is_compressed_at = |start: u32| {
            let header = frame.get(start as usize..).map(kafka_wire::records::BatchHeader::parse);
            !matches!(header, Some(Ok(Some(header))) if !header.is_compressed())
        };
        let is_needed = self.current.is_some_and(|index| match table[index].queue.open_batch() {
            Some(open) => !self.is_readable(index, open),
            None => table[index].queue.front().is_some_and(|span| is_compressed_at(span.start)),
        });
        self.decompressed.take_if(|_| is_needed);
        is_needed
    }

    /// Lends the rest of the batch from which a record has just been delivered.
    pub fn lease<S: Storage>(
        &self,
        table: &FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<Lease> {
        let row = &table[self.current?];
        let (receipts, open) = (tracker.held()?.until(i64::MAX), row.queue.open_batch()?);
        let start = if open.cursor.is_decompressed() { 0 } else { row.queue.front()?.start };
        Lease::new(row.token(), open, start as usize, receipts)
    }

    /// `count` records were taken under the lease, the last `distance` offsets after the one in
    /// hand. A lease lasts a few milliseconds, so the progress of its start stands for them too.
    pub fn catch_up<S: Storage>(
        &mut self,
        table: &FetchTable<S>,
        tracker: &mut Tracker<S::Offsets>,
        count: u32,
        distance: u32,
    ) {
        if let Some((row, held)) = self.current.map(|index| &table[index]).zip(tracker.held())
            && let Some(open) = row.queue.open_batch()
            && count > 0
        {
            let last = Position::new(held.offset() + i64::from(distance), open.next.leader_epoch());
            tracker.deliver(row.token(), last);
            self.records += u64::from(count);
        }
    }

    /// Reads on from where the lease got to, if the batch is still there.
    pub fn end_lease<S: Storage>(table: &mut FetchTable<S>, lease: &Lease) {
        let (token, cursor) = lease.place();
        let row = &mut table[token.index()];
        if row.token() == token
            && let Some(open) = row.queue.open_batch_mut()
        {
            open.cursor = cursor;
        }
    }
}

/// Batches come whole, so one may start before the position.
fn advance_to(mut cursor: Cursor, bytes: &[u8], from: i64) -> Result<Cursor, BatchError> {
    loop {
        let before = cursor;
        if cursor.next(bytes)?.is_none_or(|record| record.offset() >= from) {
            return Ok(before);
        }
    }
}
