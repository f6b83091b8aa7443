//! A run of records, which the application reads without a call to the consumer for each.

use kafka_offsets::tracker::{Position, ReadToken, Receipt, Receipts, TopicKey};
use kafka_wire::records::{self, Cursor, TimestampType};

use crate::Record;

/// Records that follow each other in one batch. It borrows nothing, and must go back to
/// [`end_run`](crate::Consumer::end_run), which learns from it how many were taken.
#[derive(Debug)]
#[must_use = "the records that are not taken must go back to the consumer"]
pub struct Run {
    pub(crate) batch: RunBatch,
    pub(crate) reading: Reading,
}

/// What holds for all records of a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RunBatch {
    pub token: ReadToken,
    /// It tells this run from the batch's others.
    pub id: u32,
    pub first: Receipt,
    pub topic: TopicKey,
    pub partition: i32,
    pub timestamp_type: TimestampType,
    /// The position after the batch.
    pub next: Position,
    /// Where the batch starts in its frame.
    pub start: u32,
    /// The offset after the batch's last record, if that is in the run.
    pub last_end: Option<i64>,
}

/// How far a run has been read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub cursor: Cursor,
    /// The cursor stands just before `next`.
    pub is_cursor_exact: bool,
    /// Otherwise only the header says that the offsets follow each other, so each is checked.
    pub has_gaps: bool,
    /// The offset after the last record that was taken.
    pub next: i64,
    /// The records before this offset were detached.
    pub detached: i64,
    /// The offset after the last record.
    pub end: i64,
}

impl Run {
    /// Takes the next record, given the buffers that its batch was opened with. In in-order mode that
    /// acks the one before.
    #[inline]
    pub fn next<'b>(&mut self, frame: &'b [u8], scratch: &'b [u8]) -> Option<Record<'b>> {
        let content =
            self.reading.next(self.batch.bytes(self.is_decompressed(), frame, scratch)?)?;
        Some(self.batch.record(content))
    }

    /// All records that have been taken so far will outlive the next one, so they need acks of their
    /// own even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        self.reading.detached = self.reading.next;
    }

    /// Stands for the records that have been taken so far, to [ack](crate::Consumer::ack_run) them
    /// at once.
    #[inline]
    pub fn receipts(&self) -> Receipts {
        self.batch.first.until(self.reading.next)
    }

    #[inline]
    pub(crate) fn is_decompressed(&self) -> bool {
        self.reading.cursor.is_decompressed()
    }
}

impl RunBatch {
    /// The bytes to read its records from.
    #[inline]
    pub fn bytes<'b>(
        &self,
        is_decompressed: bool,
        frame: &'b [u8],
        scratch: &'b [u8],
    ) -> Option<&'b [u8]> {
        if is_decompressed { Some(scratch) } else { frame.get(self.start as usize..) }
    }

    #[inline]
    pub fn record<'b>(&self, content: records::Record<'b>) -> Record<'b> {
        let Self { first, topic, partition, timestamp_type, next, .. } = *self;
        let (leader_epoch, topic_id) = (next.leader_epoch(), next.topic_id());
        let receipt = first.at(content.offset());
        Record { content, topic, topic_id, partition, receipt, timestamp_type, leader_epoch }
    }
}

impl Reading {
    /// `bytes` start with the batch, or with its decompressed records.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn next<'b>(&mut self, bytes: &'b [u8]) -> Option<records::Record<'b>> {
        if self.next >= self.end {
            return None;
        }
        match self.cursor.next(bytes) {
            Ok(Some(record))
                if record.offset() == self.next || self.follows_gap(record.offset()) =>
            {
                self.next = record.offset() + 1;
                Some(record)
            }
            // The run ends here. The consumer meets that record again, and reports it.
            _ => {
                (self.end, self.is_cursor_exact) = (self.next, false);
                None
            }
        }
    }

    #[inline]
    fn follows_gap(&self, offset: i64) -> bool {
        self.has_gaps && (self.next..self.end).contains(&offset)
    }
}

/// Stands for a partition that has been [split](crate::Consumer::split) from the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Split {
    pub(crate) index: u32,
    pub(crate) serial: u32,
}

impl Split {
    /// The [index](Receipt::index) of its partition.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}
