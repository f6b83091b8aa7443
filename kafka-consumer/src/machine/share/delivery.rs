//! Finding the acquired records in their batches, and handing them out in runs.
//!
//! Batches come whole, so only the offsets that wait are delivered. One that has no record is a gap,
//! which the broker never delivers again. So a gap is believed only once a checksum has passed.

#[cfg(feature = "bytes")]
use alloc::{sync::Arc, vec::Vec};
use core::time::Duration;

use kafka_cluster::{FrameId, TroubleTimer};
use kafka_offsets::{share::AckType, tracker::Position};
use kafka_wire::records::{Batch, BatchError, Buffer};

use super::{partition::BadBatch, spans::Span, state::Share};
use crate::{
    Problem, ProblemKind, Run, Storage,
    machine::{
        context::Context,
        fetch::{FetchTable, OpenBatch},
    },
    problem::Subject,
    run::{Reading, RunBatch},
};

/// Where offsets are missing, each record is read to learn its offset, so such runs are short.
const LONGEST_RUN_BESIDE_GAPS: usize = 128;

impl<S: Storage> Share<S> {
    /// The frame that holds the next batch. Frames are released only here, when the application has
    /// finished with the record in hand.
    pub fn poll_batch(&mut self, cx: &Context<S>, table: &mut FetchTable<S>) -> Option<FrameId> {
        self.delivery.chosen = 0;
        while let Some(&span) = self.delivery.spans.get(self.delivery.chosen) {
            if cx.acquisitions.next_waiting(span.acquisition).is_none() {
                self.delivery.drop_span(table, self.delivery.chosen);
            } else if self.is_paused(&cx.tracker, span.acquisition.index()) {
                self.delivery.chosen += 1;
            } else {
                return (cx.acquisitions.room() > 0).then_some(span.frame);
            }
        }
        None
    }

    /// How many records could be delivered, and about how many bytes they have.
    pub fn deliverable(&self, cx: &Context<S>) -> (u64, usize) {
        let is_counted = |index| !self.is_paused(&cx.tracker, index);
        let spans = self.delivery.spans.iter().filter(|span| is_counted(span.acquisition.index()));
        let records = cx.acquisitions.waiting(&is_counted).min(cx.acquisitions.room().into());
        (records, spans.map(|span| (span.end - span.start) as usize).sum())
    }

    /// Says whether the chosen span has an open batch. If not, some offsets or bytes have been dealt with.
    pub fn open_batch<B: Buffer + ?Sized>(
        &mut self,
        cx: &mut Context<S>,
        frame: &[u8],
        scratch: &mut B,
    ) -> bool {
        let Some((span, open)) = self.delivery.chosen() else { return false };
        let Some(waiting) = cx.acquisitions.next_waiting(span.acquisition) else { return false };
        if open.is_some() {
            return true;
        }
        self.delivery.open = None;
        let bytes = frame.get(span.start as usize..span.end as usize).ok_or(BatchError::WrongBytes);
        let batch = match bytes.and_then(Batch::parse) {
            Ok(Some(batch)) => batch,
            // The reply lacks these offsets' batches, which does not show that they have no records.
            Ok(None) => {
                cx.acquisitions.skip(span.acquisition, waiting.end, AckType::Release);
                return false;
            }
            Err(error) => return self.stop_at_bad_batch(cx, span, waiting.end, 0, error),
        };
        let header = *batch.header();
        let (size, end) = (header.size() as u32, header.next_offset());
        let opened = match header.is_control() || end <= waiting.start {
            true => batch.verify().map(|()| None),
            false => self.delivery.decompressor.open(&batch, scratch).map(Some),
        };
        match opened {
            Ok(Some(cursor)) => {
                let topic_id = self.partitions[span.acquisition.index()].topic_id;
                let batch = OpenBatch {
                    cursor,
                    read_to: i64::MIN,
                    run: None,
                    #[cfg(feature = "bytes")]
                    shared: None,
                    size,
                    timestamp_type: header.timestamp_type(),
                    next: Position::new(end, header.leader_epoch()).with_topic_id(topic_id),
                };
                self.delivery.open = Some((span.acquisition, batch));
                return true;
            }
            Ok(None) if end <= waiting.start => self.delivery.finish_batch(size),
            Ok(None) => cx.acquisitions.skip(span.acquisition, end, span.missing()),
            Err(error) => return self.stop_at_bad_batch(cx, span, end, size, error),
        }
        false
    }

    /// As [`open_batch`](Self::open_batch), but a decompressed batch is shared with the host.
    #[cfg(feature = "bytes")]
    pub fn open_shared(
        &mut self,
        cx: &mut Context<S>,
        frame: &[u8],
        scratch: &mut Arc<Vec<u8>>,
    ) -> bool {
        if let Some((_, Some(open))) = self.delivery.chosen() {
            open.shared.iter().for_each(|bytes| scratch.clone_from(bytes));
            return true;
        }
        // Another span's batch would keep the buffer from being used again.
        self.delivery.open = None;
        let mut fresh = Vec::new();
        let is_open = self.open_batch(cx, frame, Arc::get_mut(scratch).unwrap_or(&mut fresh));
        if let Some((_, open)) =
            self.delivery.open.as_mut().filter(|it| it.1.cursor.is_decompressed())
        {
            if Arc::get_mut(scratch).is_none() {
                *scratch = Arc::new(fresh);
            }
            open.shared = Some(Arc::clone(scratch));
        }
        is_open
    }

    pub fn poll_run(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        (frame, scratch): (&[u8], &[u8]),
        most: u32,
    ) -> Option<Run> {
        let index = self.delivery.chosen()?.0.acquisition.index();
        let view = self.view(&cx.tracker, index).filter(|view| !view.is_paused())?;
        let (token, topic, partition) = (view.reading(), view.topic_key(), view.partition());
        let (span, Some(open)) = self.delivery.chosen()? else { return None };
        let bytes = if open.cursor.is_decompressed() {
            scratch
        } else {
            frame.get(span.start as usize..)?
        };
        let (of, size, next) = (span.acquisition, open.size, open.next);
        let waiting = loop {
            let waiting =
                cx.acquisitions.next_waiting(of).filter(|_| cx.acquisitions.room() > 0)?;
            if waiting.start >= next.offset() {
                self.delivery.finish_batch(size);
                return None;
            }
            match open.advance(bytes, waiting.start) {
                Ok(Some(offset)) if offset == waiting.start => break waiting,
                Ok(found) => {
                    cx.acquisitions.skip(of, found.unwrap_or(next.offset()), span.missing())
                }
                Err(error) => {
                    self.stop_at_bad_batch(cx, span, next.offset(), size, error);
                    return None;
                }
            }
        };
        let (cursor, first) = (open.cursor, waiting.start);
        let in_a_row = if next.offset().abs_diff(first) == u64::from(cursor.remaining()) {
            cursor.remaining()
        } else {
            let records = cursor.records(bytes).map_while(Result::ok).take(LONGEST_RUN_BESIDE_GAPS);
            records.zip(first..).take_while(|(record, offset)| record.offset() == *offset).count()
                as u32
        };
        let count =
            most.min(in_a_row).min((waiting.end - first) as u32).min(cx.acquisitions.room());
        let receipt = cx.acquisitions.deliver(now, of, count)?;
        let (timestamp_type, start) = (open.timestamp_type, span.start);
        Some(Run {
            batch: RunBatch {
                token,
                id: 0,
                first: receipt,
                topic,
                partition,
                timestamp_type,
                next,
                start,
                last_end: Some(first + i64::from(count)),
            },
            reading: Reading {
                cursor,
                is_cursor_exact: true,
                has_gaps: false,
                next: first,
                detached: first,
                end: first + i64::from(count),
            },
        })
    }

    pub fn end_run(&mut self, cx: &mut Context<S>, Run { batch, reading }: &Run) {
        let borrowed = batch.first.at(reading.detached).until(reading.next);
        // A run that meets a bad record ends early, and no longer knows how long it was.
        let untaken = batch.first.at(reading.next).until(batch.last_end.unwrap_or(reading.end));
        cx.acquisitions.end_run(borrowed, untaken);
        if let Some((span, Some(open))) = self.delivery.chosen()
            && (span.start, span.acquisition.index()) == (batch.start, batch.first.index())
            && reading.is_cursor_exact
        {
            (open.cursor, open.read_to) = (reading.cursor, reading.next);
        }
    }

    /// Deals with a batch of `size` bytes that cannot be read, and whose offsets seem to lie before `end`.
    /// The batches after it are still delivered. Gives false.
    fn stop_at_bad_batch(
        &mut self,
        cx: &mut Context<S>,
        span: Span,
        end: i64,
        size: u32,
        error: BatchError,
    ) -> bool {
        let (of, index) = (span.acquisition, span.acquisition.index());
        let Some(waiting) = cx.acquisitions.next_waiting(of) else { return false };
        self.delivery.open = None;
        if end <= waiting.start {
            // If its header is wrong about that, the next batch must not pass its offsets off as gaps.
            self.delivery.spans[self.delivery.chosen].follows_bad_batch = true;
            self.delivery.finish_batch(size);
            return false;
        }
        let (first_offset, last_offset, size) = (waiting.start, end - 1, size as usize);
        let problem = ProblemKind::Batch { first_offset, last_offset, size, error: Some(error) };
        match self.partitions[index].bad_batch {
            BadBatch::Skipped { last_offset } if first_offset <= last_offset => {
                cx.acquisitions.skip(of, end.min(last_offset + 1), AckType::Reject);
                return false;
            }
            BadBatch::HoldsUp { .. } => {}
            BadBatch::None | BadBatch::Skipped { .. } => {
                let timer = TroubleTimer::STOPPED;
                self.partitions[index].bad_batch =
                    BadBatch::HoldsUp { problem, last_offset, timer };
                if let Some(view) = self.view(&cx.tracker, index) {
                    cx.reports.add(Problem::new(Subject::of(&view), problem));
                }
            }
        }
        cx.acquisitions.skip(of, end, AckType::Release);
        false
    }
}
