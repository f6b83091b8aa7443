//! The calls by which the application takes records.

use core::time::Duration;

use kafka_group::rebalancer::Session;
use kafka_wire::records::Buffer;

use super::consumer::Consumer;
#[cfg(feature = "blocking")]
use crate::machine::fetch::{Delivery, Lease};
use crate::{Error, FrameId, Record, Storage};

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
        let frame = self.delivery.poll_batch(&mut self.fetcher.table, &self.cx.tracker);
        if frame.is_none() {
            self.cx.rebalancer.handle_no_records(now, &self.cx.member);
        }
        frame
    }

    /// Checks the batch that [`poll_batch`](Self::poll_batch) chose, and decompresses it into
    /// `scratch` if need be. Says whether it has a record to deliver; if not, poll for the next.
    ///
    /// `scratch` is a `Vec<u8>`, or a byte array without an allocator. Pass the same one each time,
    /// unchanged while its batch is being read.
    #[inline]
    pub fn open_batch<B: Buffer + ?Sized>(&mut self, frame: &[u8], scratch: &mut B) -> bool {
        self.delivery.open_batch(&mut self.fetcher.table, &mut self.cx.tracker, frame, scratch)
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
        self.delivery.poll_record(&mut self.fetcher.table, &mut self.cx.tracker, frame, scratch)
    }

    /// Steps over the batch that a [`ProblemKind::Batch`](crate::ProblemKind) reported. Its records
    /// are never delivered, and the next commit passes them.
    pub fn skip_batch(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        self.fetcher.table.skip_bad_batch(&mut self.cx.tracker, topic, partition)
    }

    /// A number that changes whenever acks or the taking of records may have given
    /// [`poll_transmit`](Self::poll_transmit) work. A host whose network runs on another thread
    /// need wake it only then, and after events and other commands.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.fetcher.table.revision(&self.cx.tracker)
    }

    /// After a freeze the application may ask before the host has let time pass, and the partitions
    /// may be another member's by now.
    #[inline]
    fn want_more(&mut self, now: Duration) {
        let cx = &mut self.cx;
        if cx.rebalancer.want_more(now, &mut cx.member, &mut cx.tracker) == Session::MayHaveExpired
        {
            self.handle_timeout(now);
        }
    }
}

/// For the drivers. [`Delivery`] describes each.
#[cfg(feature = "blocking")]
impl<S: Storage> Consumer<S> {
    pub(crate) fn claim_scratch(&mut self, frame: &[u8]) -> bool {
        self.delivery.claim_scratch(&self.fetcher.table, frame)
    }

    pub(crate) fn lease(&self) -> Option<Lease> {
        self.delivery.lease(&self.fetcher.table, &self.cx.tracker)
    }

    pub(crate) fn catch_up(&mut self, count: u32, distance: u32) {
        self.delivery.catch_up(&self.fetcher.table, &mut self.cx.tracker, count, distance);
    }

    pub(crate) fn end_lease(&mut self, lease: &Lease) {
        Delivery::end_lease(&mut self.fetcher.table, lease);
    }
}
