//! The calls by which the application takes records, and says what became of them.

use core::{task::Poll, time::Duration};

use kafka_group::rebalancer::Session;
use kafka_offsets::tracker::{Acked, Receipt, Receipts};
use kafka_wire::records::Buffer;

use super::consumer::Consumer;
use crate::{Error, FrameId, Record, Run, Split, Storage, machine::fetch::Delivery};

/// Taking records.
impl<S: Storage> Consumer<S> {
    /// The application asks for more. Gives the frame that holds the next batch, to be passed to
    /// [`open_batch`](Self::open_batch) and [`poll_run`](Self::poll_run).
    ///
    /// In in-order mode this acks the record in hand. It counts as progress, and rejoins the group
    /// after a missed progress deadline. So call it on every turn of the loop for as long as the
    /// application is waiting, paused or not, and before [`handle_timeout`](Self::handle_timeout).
    #[inline]
    pub fn poll_batch(&mut self, now: Duration) -> Option<FrameId> {
        if_share!(self.cx, self.poll_share_batch(now));
        self.want_more(now);
        let frame = self.delivery.poll_batch(&mut self.fetcher.table, &self.cx.tracker);
        if frame.is_none() {
            self.cx.rebalancer.handle_no_records(now, &self.cx.member);
        }
        frame
    }

    /// Checks the batch that [`poll_batch`](Self::poll_batch) chose, and decompresses it into
    /// `scratch` if need be. Says whether it may have a record to deliver; if not, poll for the next.
    ///
    /// `scratch` is a `Vec<u8>`, or a byte array without an allocator. Pass the same one each time,
    /// unchanged while its batch is being read. A batch that has had to make way for another
    /// partition's is decompressed again, which `open_shared` avoids.
    #[inline]
    pub fn open_batch<B: Buffer + ?Sized>(&mut self, frame: &[u8], scratch: &mut B) -> bool {
        if_share!(self.cx, self.share.open_batch(&mut self.cx, frame, scratch));
        self.delivery.open_batch(&mut self.fetcher.table, &mut self.cx.tracker, frame, scratch)
    }

    /// As [`open_batch`](Self::open_batch), but the consumer shares the decompressed batch, and keeps
    /// it until it has been read. That memory counts towards `max.buffered.bytes`.
    ///
    /// `scratch` is written to if nobody else has it, and is replaced otherwise. So records may share
    /// it too.
    #[cfg(feature = "bytes")]
    #[inline]
    pub fn open_shared(
        &mut self,
        frame: &[u8],
        scratch: &mut alloc::sync::Arc<alloc::vec::Vec<u8>>,
    ) -> bool {
        if_share!(self.cx, self.share.open_shared(&mut self.cx, frame, scratch));
        let (cx, table) = (&mut self.cx, &mut self.fetcher.table);
        let budget = cx.settings.tuning.max_buffered_bytes as usize;
        self.delivery.open_shared(table, &mut cx.tracker, frame, scratch, budget)
    }

    /// Up to `most` records of the open batch. There are none once the batch is used up, or its
    /// partition is paused, revoked or waits for acks.
    ///
    /// Until [`end_run`](Self::end_run), the host may pass on acks and take runs of
    /// [split](Self::split) partitions, and must make no other call. So end the run when the network
    /// or a command needs the consumer, and after a few milliseconds at the latest: a process that
    /// was frozen may have lost its partitions.
    #[inline]
    pub fn poll_run(
        &mut self,
        now: Duration,
        frame: &[u8],
        scratch: &[u8],
        most: u32,
    ) -> Option<Run> {
        if_share!(self.cx, self.poll_share_run(now, (frame, scratch), most));
        if self.delivery.has_chosen_split(&self.fetcher.table) {
            self.cx.member.progress(now);
        } else {
            self.want_more(now);
        }
        self.delivery.poll_run(
            &mut self.fetcher.table,
            &mut self.cx.tracker,
            (frame, scratch),
            most,
        )
    }

    /// Takes back the records of a run that were not taken. In in-order mode it acks those that
    /// were, but for the last, which is then the record in hand, and those that were detached.
    #[inline]
    pub fn end_run(&mut self, run: Run) {
        if_share!(self.cx, self.end_share_run(&run));
        self.delivery.end_run(&mut self.fetcher.table, &mut self.cx.tracker, run);
    }

    /// A run of one record, which needs no end. In in-order mode this acks the record before it.
    #[inline]
    pub fn poll_record<'b>(
        &mut self,
        now: Duration,
        frame: &'b [u8],
        scratch: &'b [u8],
    ) -> Option<Record<'b>> {
        let mut run = self.poll_run(now, frame, scratch, 1)?;
        let record = run.next(frame, scratch);
        self.end_run(run);
        record
    }

    /// The application wants many records at once. Says whether to take them now: because about so
    /// many `records` or `bytes` have been fetched, the buffers are full, or the `deadline` has come.
    /// Records that were given back count towards `records` once they are due.
    ///
    /// Until then they wait in the buffers, so a pause, a seek or a rebalance need not wait for them.
    /// Call it in place of [`poll_batch`](Self::poll_batch) meanwhile.
    pub fn gather(
        &mut self,
        now: Duration,
        records: u32,
        bytes: usize,
        deadline: Duration,
    ) -> bool {
        if_share!(self.cx, self.gather_in_share_group(now, (records, bytes), deadline));
        self.poll_batch(now);
        self.cx.rebalancer.handle_no_records(now, &self.cx.member);
        let (table, budget) = (&mut self.fetcher.table, self.cx.settings.tuning.max_buffered_bytes);
        let is_wanted = |index| !Delivery::is_split(table, index);
        let given_back = self.cx.tracker.count_given_back(now, records, &is_wanted);
        now >= deadline
            || given_back >= records.max(1)
            || Delivery::gather(
                table,
                &self.cx.tracker,
                ((records - given_back).max(1), bytes.max(1)),
                deadline,
                budget as usize,
            )
    }

    /// Gives a partition a reader of its own, which calls [`poll_split`](Self::poll_split) in place of
    /// [`poll_batch`](Self::poll_batch), and [detaches](Run::detach) what it takes. That lasts until
    /// the partition is revoked or lost, or is split again.
    pub fn split(&mut self, topic: &str, partition: i32) -> Result<Split, Error> {
        if_share!(self.cx, Err(Error::InShareGroup));
        Ok(self.delivery.split(&mut self.fetcher.table, &self.cx.tracker, topic, partition)?)
    }

    /// Lets [`poll_batch`](Self::poll_batch) deliver the partition again.
    pub fn end_split(&mut self, split: Split) {
        Delivery::end_split(&mut self.fetcher.table, split);
    }

    /// The reader has gone, though nobody meant it to. The partition delivers nothing until it is
    /// split again, and that wait is [reported](crate::Awaited::Reader).
    pub fn abandon_split(&mut self, split: Split) {
        Delivery::abandon_split(&mut self.fetcher.table, split);
    }

    /// The frame that holds a split partition's next batch, or `None` once the split has ended. Unlike
    /// [`poll_batch`](Self::poll_batch), it acks nothing, and waiting does not count as progress.
    pub fn poll_split(&mut self, now: Duration, split: Split) -> Poll<Option<FrameId>> {
        self.check_session(now, self.cx.rebalancer.session(now));
        self.delivery.poll_split(&mut self.fetcher.table, &self.cx.tracker, split)
    }

    /// Steps over the batch that a [`ProblemKind::Batch`](crate::ProblemKind) reported. Its records
    /// are never delivered, and the next commit passes them. In a share group they are rejected when they
    /// are next acquired.
    pub fn skip_batch(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        if_share!(self.cx, self.share.skip_batch(&self.cx, topic, partition));
        self.fetcher.table.skip_bad_batch(&mut self.cx.tracker, topic, partition)
    }

    /// A number that changes whenever acks or the taking of records may have given
    /// [`poll_transmit`](Self::poll_transmit) work. A host whose network runs on another thread
    /// need wake it only then, and after events and other commands.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.fetcher.table.revision(&self.cx.tracker)
    }

    #[inline]
    fn want_more(&mut self, now: Duration) {
        let cx = &mut self.cx;
        let session = cx.rebalancer.want_more(now, &mut cx.member, &mut cx.tracker);
        self.check_session(now, session);
    }

    /// After a freeze the application may ask before the host has let time pass, and the partitions
    /// may be another member's by now.
    #[inline]
    fn check_session(&mut self, now: Duration, session: Session) {
        if session == Session::MayHaveExpired {
            self.handle_timeout(now);
        }
    }
}

/// Finishing records.
impl<S: Storage> Consumer<S> {
    /// Marks a record as processed. Acks may come in any order, and each counts as progress.
    #[inline]
    pub fn ack(&mut self, now: Duration, receipt: Receipt) -> Acked {
        if_share!(self.cx, self.accept(now, receipt.until(receipt.offset().saturating_add(1))));
        self.cx.member.progress(now);
        self.cx.tracker.ack(receipt)
    }

    /// Marks records as processed, but for those that were [given back](Self::give_back).
    #[inline]
    pub fn ack_run(&mut self, now: Duration, receipts: Receipts) -> Acked {
        if_share!(self.cx, self.accept(now, receipts));
        self.cx.member.progress(now);
        self.cx.tracker.ack_run(receipts)
    }

    /// The record in hand will outlive the next one, so it needs an [`ack`](Self::ack) of its own
    /// even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        if_share!(self.cx, self.cx.acquisitions.detach());
        self.cx.tracker.detach();
    }

    /// The application wants a record again after `delay`, and its partition goes on meanwhile. No
    /// commit passes it, and a hand-over leaves it to the next owner.
    ///
    /// Says whether it was [unfinished](Self::is_unfinished). If so, the host keeps a copy of it until
    /// [`poll_given_back`](Self::poll_given_back) names it, or it is no longer
    /// [current](Self::is_current).
    ///
    /// In a share group the record is released after `delay`, for any member, and needs no copy.
    pub fn give_back(
        &mut self,
        now: Duration,
        receipt: Receipt,
        delay: Duration,
    ) -> Result<bool, Error> {
        if_share!(self.cx, Ok(self.release_later(now, receipt, delay)));
        self.cx.member.progress(now);
        Ok(self.cx.tracker.give_back(receipt, now.saturating_add(delay))?)
    }

    /// Whether [`poll_given_back`](Self::poll_given_back) has a record.
    #[inline]
    pub fn has_given_back(&mut self, now: Duration, reader: Option<Split>) -> bool {
        self.find_given_back(now, reader).is_some()
    }

    /// The new receipt of a record that was given back and is due. Ask right after
    /// [`poll_batch`](Self::poll_batch), or for a `reader` after a [`poll_split`](Self::poll_split)
    /// that has not ended it. In the first case it becomes the record in hand.
    #[inline]
    pub fn poll_given_back(&mut self, now: Duration, reader: Option<Split>) -> Option<Receipt> {
        let index = self.find_given_back(now, reader)?;
        let receipt = self.cx.tracker.poll_given_back(now, index)?;
        if reader.is_none() {
            self.cx.tracker.hold(receipt);
        }
        self.delivery.count_given_back();
        Some(receipt)
    }

    /// Whether a receipt's partition is ours, and has not moved since.
    pub fn is_current(&self, receipt: Receipt) -> bool {
        if_share!(self.cx, self.cx.acquisitions.is_current(receipt));
        self.cx.tracker.is_current(receipt)
    }

    /// Whether an ack of this receipt would be [`Acked::Processed`].
    pub fn is_unfinished(&self, receipt: Receipt) -> bool {
        if_share!(self.cx, self.cx.acquisitions.is_unfinished(receipt));
        self.cx.tracker.is_unfinished(receipt)
    }

    /// Says how much memory the application keeps alive for its records, for `max.in.flight.bytes`.
    #[inline]
    pub fn set_bytes_in_flight(&mut self, bytes: usize) {
        if_share!(self.cx, self.cx.acquisitions.set_bytes_in_flight(bytes));
        self.cx.tracker.set_bytes_in_flight(bytes);
    }

    #[inline]
    fn find_given_back(&mut self, now: Duration, reader: Option<Split>) -> Option<usize> {
        let (tracker, table) = (&mut self.cx.tracker, &self.fetcher.table);
        match reader {
            Some(split) => tracker.has_given_back(now, split.index()).then_some(split.index()),
            None => tracker.find_given_back(now, &|index| !Delivery::is_split(table, index)),
        }
    }
}

/// What the drivers need in order to wake no thread in vain.
#[cfg(feature = "blocking")]
impl<S: Storage> Consumer<S> {
    /// A number that changes whenever there may be more to deliver.
    #[inline]
    pub(crate) fn delivery_revision(&self) -> u64 {
        if_share!(self.cx, self.revision() + self.cx.acquisitions.revision());
        self.fetcher.table.delivery_revision(&self.cx.tracker)
    }

    /// Whether the limit on work in flight holds all partitions back.
    #[inline]
    pub(crate) fn is_at_limit(&self) -> bool {
        if_share!(self.cx, self.cx.acquisitions.room() == 0);
        self.cx.tracker.is_at_limit()
    }

    /// The records after this one whose acks may be collected, and passed on as a run.
    #[inline]
    pub(crate) fn collectable_after(&self, receipt: Receipt) -> Receipts {
        if_share!(self.cx, self.cx.acquisitions.collectable_after(receipt));
        self.cx.tracker.collectable_after(receipt)
    }

    /// Whether asking for a record now lets time pass, for which all runs must have ended.
    #[inline]
    pub(crate) fn must_check_session(&self, now: Duration) -> bool {
        self.cx.rebalancer.session(now) == Session::MayHaveExpired
    }

    pub(crate) fn set_max_unfinished(&mut self, records: core::num::NonZeroU32) {
        self.cx.tracker.set_max_unfinished(records);
    }
}
