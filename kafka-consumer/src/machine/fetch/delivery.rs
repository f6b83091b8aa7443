//! Handing records to the application, a batch from each partition in turn.

use core::time::Duration;

use kafka_offsets::tracker::{self, Position};
use kafka_wire::records::{Batch, BatchError, Buffer, Cursor};

use super::feed::OpenBatch;
use crate::{Consumer, Error, FrameId, Record, Storage, storage::List};

impl<S: Storage> Consumer<S> {
    /// The application asks for more. Gives the frame that holds the next batch, to be passed to
    /// [`open_batch`](Self::open_batch) and [`poll_record`](Self::poll_record).
    ///
    /// In in-order mode this acks the record in hand. It counts as progress, and rejoins the group
    /// after a missed progress deadline. So call it on every turn of the loop for as long as the
    /// application is waiting, paused or not, and before [`handle_timeout`](Self::handle_timeout).
    #[inline]
    pub fn poll_batch(&mut self, now: Duration) -> Option<FrameId> {
        self.want_more(now);
        if self.fetcher.current.is_none_or(|index| !self.can_deliver(index)) {
            self.choose_feed(now);
        }
        Some(self.fetcher.feeds[self.fetcher.current?].front()?.frame)
    }

    /// Checks the batch that [`poll_batch`](Self::poll_batch) chose, and decompresses it into
    /// `scratch` if need be. Says whether it has a record to deliver; if not, poll for the next.
    ///
    /// `scratch` is a `Vec<u8>`, or a byte array without an allocator. Pass the same one each time,
    /// unchanged while its batch is being read.
    #[inline]
    pub fn open_batch<B: Buffer + ?Sized>(&mut self, frame: &[u8], scratch: &mut B) -> bool {
        let Some(index) = self.fetcher.current else { return false };
        match self.fetcher.feeds[index].open {
            Some(open)
                if !open.cursor.is_decompressed() || self.fetcher.decompressed == Some(index) =>
            {
                true
            }
            _ => self.open_next(index, frame, scratch),
        }
    }

    /// The next record of the open batch. There is none once the batch is used up, or its partition
    /// is paused, revoked or waits for acks.
    ///
    /// In in-order mode this acks the record before it.
    #[inline]
    pub fn poll_record<'b>(
        &mut self,
        now: Duration,
        frame: &'b [u8],
        scratch: &'b [u8],
    ) -> Option<Record<'b>> {
        self.want_more(now);
        let index = self.fetcher.current?;
        let feed = &mut self.fetcher.feeds[index];
        self.tracker.deliverable(feed.reading)?;
        let start = feed.front()?.start as usize;
        let open = feed.open.as_mut()?;
        let bytes = match open.cursor.is_decompressed() {
            false => frame.get(start..)?,
            true if self.fetcher.decompressed == Some(index) => scratch,
            true => return None,
        };
        let OpenBatch { size, timestamp_type, next, .. } = *open;
        let content = match open.cursor.next(bytes) {
            Ok(content) => content?,
            Err(error) => {
                self.hold_up(index, Some(next), size as usize, Some(error));
                return None;
            }
        };
        let used_up = open.cursor.remaining() == 0;
        let (reading, topic, partition) = (feed.reading, feed.topic, feed.partition);
        let at = Position::new(content.offset(), next.leader_epoch());
        let within_batch = at.offset() < next.offset();
        let Some(receipt) = within_batch.then(|| self.tracker.deliver(reading, at)).flatten()
        else {
            let error = BatchError::OffsetOutOfOrder(content.offset());
            self.hold_up(index, Some(next), size as usize, Some(error));
            return None;
        };
        self.counters.records += 1;
        if used_up {
            self.finish_batch(index, size, next);
        }
        let (leader_epoch, topic_id) = (next.leader_epoch(), next.topic_id());
        Some(Record { content, topic, topic_id, partition, receipt, timestamp_type, leader_epoch })
    }

    /// Steps over the batch that a [`ProblemKind::Batch`](crate::ProblemKind) reported. Its records
    /// are never delivered, and the next commit passes them.
    pub fn skip_batch(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        if self.tracker.was_just_lost(topic, partition) {
            return Ok(());
        }
        let view = self.tracker.partition(topic, partition).ok_or(tracker::Error::NotAssigned)?;
        let feed = self.fetcher.feed_for(&view);
        let batch = feed.bad_batch.take().ok_or(Error::NothingToSkip)?;
        feed.trouble_timer.stop();
        self.tracker.skip_to(feed.reading, batch.next);
        self.fetcher.stir();
        Ok(())
    }

    #[inline]
    pub(super) fn can_deliver(&self, index: usize) -> bool {
        let feed = &self.fetcher.feeds[index];
        feed.front().is_some() && self.tracker.deliverable(feed.reading).is_some()
    }

    /// Goes round the stocked feeds, and strikes off those that have run out or gone stale.
    fn choose_feed(&mut self, now: Duration) {
        self.fetcher.current = None;
        let revision = self.revision();
        let looked = self.fetcher.nothing_to_deliver_at == Some(revision);
        let mut unseen = if looked { 0 } else { self.fetcher.stocked.len() };
        while unseen > 0 && !self.fetcher.stocked.is_empty() {
            let at = self.fetcher.next_stocked % self.fetcher.stocked.len();
            let index = self.fetcher.stocked[at] as usize;
            if self.tracker.partition_at(self.fetcher.feeds[index].reading).is_none() {
                self.fetcher.drop_batches(index);
            }
            let fetcher = &mut self.fetcher;
            if fetcher.feeds[index].front().is_none() {
                let last = fetcher.stocked.len() - 1;
                fetcher.stocked.swap(at, last);
                fetcher.stocked.shorten(last);
                (fetcher.feeds[index].listed, fetcher.next_stocked, unseen) = (false, at, last);
                continue;
            }
            (fetcher.next_stocked, unseen) = (at + 1, unseen - 1);
            if self.can_deliver(index) {
                self.fetcher.current = Some(index);
                return;
            }
        }
        if !looked {
            // A partition may have starved while others had batches, and can now claim a buffer.
            self.fetcher.stir();
            self.fetcher.nothing_to_deliver_at = Some(self.revision());
        }
        if self.membership.subscribed {
            self.membership.ask_again =
                Some(now.saturating_add(self.membership.max_poll_interval / 2));
        }
    }

    fn open_next<B: Buffer + ?Sized>(
        &mut self,
        index: usize,
        frame: &[u8],
        scratch: &mut B,
    ) -> bool {
        let feed = &self.fetcher.feeds[index];
        let Some((&span, from)) = feed.front().zip(self.tracker.deliverable(feed.reading)) else {
            return false;
        };
        let bytes = (frame.len() == self.fetcher.frames.len_of(span.frame))
            .then(|| &frame[span.start as usize..span.end as usize]);
        let Some(Ok(Some(batch))) = bytes.map(Batch::parse) else {
            self.hold_up(index, None, 0, Some(BatchError::WrongBytes));
            return false;
        };
        let header = *batch.header();
        let (size, next) =
            (header.size() as u32, Position::new(header.next_offset(), header.leader_epoch()));
        let opened = if span.aborted || header.is_control() {
            batch.verify().map(|()| None)
        } else {
            if header.is_compressed() {
                self.fetcher.decompressed = Some(index);
            }
            self.fetcher.decompressor.open(&batch, scratch).and_then(|cursor| {
                let bytes = if cursor.is_decompressed() { scratch.as_ref() } else { batch.bytes() };
                advance_to(cursor, bytes, from).map(Some)
            })
        };
        match opened {
            Ok(Some(cursor)) if cursor.remaining() > 0 => {
                let timestamp_type = header.timestamp_type();
                let view = self.tracker.partition_at(self.fetcher.feeds[index].reading);
                let next =
                    next.with_topic_id(view.and_then(|it| it.topic_id()).unwrap_or_default());
                self.fetcher.feeds[index].open =
                    Some(OpenBatch { cursor, size, timestamp_type, next });
                return true;
            }
            Ok(_) => self.finish_batch(index, size, next),
            Err(error) => {
                // The damage may be in the header, so the batch after it has a say in where it
                // ends.
                let after = bytes.and_then(|bytes| Batch::parse(&bytes[header.size()..]).ok()?);
                let after = after.filter(|batch| batch.header().magic() == 2);
                let end = after.map_or(next.offset(), |batch| batch.header().base_offset());
                self.hold_up(
                    index,
                    Some(Position::at(end.min(next.offset()))),
                    header.size(),
                    Some(error),
                );
            }
        }
        false
    }

    fn finish_batch(&mut self, index: usize, size: u32, next: Position) {
        let feed = &mut self.fetcher.feeds[index];
        self.tracker.skip_to(feed.reading, next);
        if let Some(span) = feed.pass_batch(size) {
            self.fetcher.frames.unpin(span.frame);
            self.fetcher.stir();
        }
        self.fetcher.current = None;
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
