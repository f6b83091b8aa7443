//! The calls on the path of every record: fetched, delivered, acked. A token or a receipt holds
//! its partition's slot, so none of them searches the table.

use core::{num::NonZeroU32, ops::Range};

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        config::AckMode,
        context::Dirty,
        partition::{
            details::Details,
            window::{Block, Window},
        },
        position::{OffsetAndEpoch, Position},
        token::{Acked, ReadToken, Receipt, Receipts},
    },
};

impl<S: Storage> Tracker<S> {
    /// A fetch brought whole batches up to `next`, which is where the next fetch starts.
    pub fn handle_fetched(&mut self, token: ReadToken, next: Position) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.rows_mut()[slot].progress.fetch_to(next.into());
        }
    }

    /// A fetch showed the high watermark. Lag is counted up to there, under either isolation level.
    pub fn handle_log_end(&mut self, token: ReadToken, offset: i64) {
        if let Some(slot) = self.table.find_by_token(token).filter(|_| offset >= 0) {
            self.table.rows_mut()[slot].progress.set_log_end(offset);
            self.table.rows()[slot].watch_for_end(&mut self.cx);
        }
    }

    /// A fetch under `read_committed` showed the last stable offset, beyond which it brings
    /// nothing.
    pub fn handle_stable_end(&mut self, token: ReadToken, offset: i64) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.rows_mut()[slot].progress.set_stable_end((offset >= 0).then_some(offset));
            self.table.rows()[slot].watch_for_end(&mut self.cx);
        }
    }

    /// A fetch came back with OFFSET_OUT_OF_RANGE. The reset policy applies, once the records that
    /// are out have been acked.
    ///
    /// Deliver what is buffered first: it is dropped.
    pub fn handle_out_of_range(&mut self, token: ReadToken) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.partition_mut(slot, &mut self.cx).reset_out_of_range();
        }
    }

    /// The host dropped what it had fetched and not delivered, so that must be fetched again.
    pub fn rewind(&mut self, token: ReadToken) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.rows_mut()[slot].progress.drop_fetched(self.cx.next_serial());
        }
    }

    /// The offset from which records may be delivered now. There is none while the partition is
    /// paused, being revoked, has no [room](Self::room) or is
    /// [committing its start](crate::tracker::PartitionView::is_committing_start), when the
    /// token is stale, and after a [drain](Self::drain).
    #[inline]
    pub fn deliverable(&self, token: ReadToken) -> Option<i64> {
        let slot = self.table.find_by_token(token)?;
        let row = &self.table.rows()[slot];
        let may_deliver = row.may_deliver() && !self.is_draining();
        (may_deliver && self.room_at(slot) > 0).then_some(row.progress.delivered().offset)
    }

    /// How many records of a [deliverable](Self::deliverable) partition fit under the limits on
    /// unfinished work, if their offsets follow each other.
    #[inline]
    pub fn room(&self, token: ReadToken) -> u32 {
        self.deliverable(token).map_or(0, |_| self.room_at(token.index()))
    }

    /// Whether the limit on work in flight holds all partitions back.
    #[inline]
    pub fn is_at_limit(&self) -> bool {
        self.cx.in_flight.room(self.cx.config()) == 0
    }

    /// Says how much memory the application keeps alive for its records, which only the host knows.
    #[inline]
    pub fn set_bytes_in_flight(&mut self, bytes: usize) {
        let was_at_limit = self.is_at_limit();
        self.cx.in_flight.set_bytes(bytes);
        if was_at_limit && !self.is_at_limit() {
            self.cx.bump_room();
        }
    }

    /// Changes [`Config::with_max_unfinished`](crate::tracker::Config::with_max_unfinished).
    pub fn set_max_unfinished(&mut self, records: NonZeroU32) {
        self.cx.set_max_unfinished(records.get());
    }

    /// Hands the record at `record` to the application. It is refused when the partition is not
    /// [`deliverable`](Self::deliverable), or has passed that offset.
    ///
    /// In in-order mode this acks the record before it.
    #[inline]
    pub fn deliver(&mut self, token: ReadToken, record: Position) -> Option<Receipt> {
        self.ack_held();
        let receipt = self.deliver_run(token, record, 1)?.first;
        self.hold(receipt);
        Some(receipt)
    }

    /// Counts `count` records from `first` on as delivered, whose offsets follow each other. It is
    /// refused if they do not [fit](Self::room), or the partition has passed the first.
    ///
    /// Each needs an ack, unless [`end_run`](Self::end_run) says otherwise.
    #[inline]
    pub fn deliver_run(
        &mut self,
        token: ReadToken,
        first: Position,
        count: u32,
    ) -> Option<Receipts> {
        let first = OffsetAndEpoch::from(first);
        self.deliverable(token).filter(|&from| from <= first.offset)?;
        let end = first.offset.checked_add(count.into())?;
        if !(1..=self.room_at(token.index())).contains(&count) {
            return None;
        }
        let next = OffsetAndEpoch { offset: end, ..first };
        self.table.note_epoch(token.index(), next, self.cx.config());
        let (row, window) = self.table.with_window(token.index());
        row.deliver(window, first, end);
        row.watch_for_end(&mut self.cx);
        self.cx.in_flight.add(count);
        Some(row.receipt(token.index(), first.offset).until(end))
    }

    /// Says what became of a partition's last run. Until then the host may pass on acks and runs of
    /// other partitions, and must make no other call.
    ///
    /// The application has taken the records before `next`, and the rest are to be delivered again.
    /// Those in `borrowed` it took one after the other, as with [`deliver`](Self::deliver). So in
    /// in-order mode the last of them is held, and the others are acked.
    ///
    /// Gives the number of records that were not taken.
    pub fn end_run(&mut self, token: ReadToken, next: Position, borrowed: Receipts) -> u32 {
        let mut untaken = 0;
        if let Some(slot) = self.table.find_by_token(token)
            && next.offset() < self.table.rows()[slot].progress.delivered().offset
        {
            let (row, window) = self.table.with_window(slot);
            untaken = row.progress.put_back(window, next.into());
            self.cx.in_flight.remove(untaken);
            self.cx.bump_room();
        }
        if let Some((earlier, last)) = borrowed.split_last()
            && self.cx.config().ack_mode == AckMode::InOrder
        {
            self.ack_run(earlier);
            self.hold(last);
        }
        untaken
    }

    /// The *held* record: the one that was delivered last, which asking for more will ack. There is
    /// none in explicit mode.
    #[inline]
    pub const fn held(&self) -> Option<Receipt> {
        self.held
    }

    /// The held record will outlive the next one, so it needs an [`ack`](Self::ack) of its own
    /// even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        self.held = None;
    }

    /// The first stretch of offsets from `record` on that a former owner has acked, with
    /// [`commit.acks`](crate::tracker::Config::with_commit_acks).
    ///
    /// It holds only for records of `record`'s leader epoch. So give the epoch of the batch that is
    /// being read, and [skip](Self::skip_to) no further than the end of that batch.
    #[inline]
    pub fn acked_earlier(&self, token: ReadToken, record: Position) -> Option<Range<i64>> {
        if !Details::<S>::stores_acks(self.cx.config()) {
            return None;
        }
        self.table.details(self.table.find_by_token(token)?).acks.inherited_from(record.into())
    }

    /// There is nothing to deliver before `next`: the rest was compacted away, aborted, or markers.
    pub fn skip_to(&mut self, token: ReadToken, next: Position) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.note_epoch(slot, next.into(), self.cx.config());
            self.table.rows_mut()[slot].progress.skip_to(next.into());
            self.table.rows()[slot].watch_for_end(&mut self.cx);
        }
    }

    /// Marks a record as processed. It always fits, and never fails.
    #[inline]
    pub fn ack(&mut self, receipt: Receipt) -> Acked {
        if receipt.attempt() > 0 {
            return self.ack_again(receipt);
        }
        self.finish(receipt, |window| window.remove(receipt.offset, 0).into())
    }

    /// Marks records as processed, but for those that were [given back](Self::give_back). It is
    /// [`Acked::Stale`] only if that changes nothing.
    pub fn ack_run(&mut self, receipts: Receipts) -> Acked {
        self.finish(receipts.first, |window| window.remove_all(receipts.offsets()))
    }

    /// The records right after this one whose acks nothing waits for: neither delivery, nor a
    /// hand-over or a reset. Each would be [`Acked::Processed`]. A host may collect those acks, and
    /// pass them on [as a run](Self::ack_run) before its next call.
    #[inline]
    pub fn collectable_after(&self, receipt: Receipt) -> Receipts {
        let (slot, next) = (receipt.index(), receipt.at(receipt.offset.saturating_add(1)));
        let is_unhurried = self.table.rows().get(slot).is_some_and(|row| {
            // That leaves out the receipt of a later attempt, too.
            row.progress.receipt_serial() == receipt.series()
                && row.is_reading()
                && !self.is_draining()
                && self.room_at(slot) > 0
        });
        match is_unhurried {
            true => next.until(self.table.details(slot).window.end_of_out(next.offset)),
            false => next.until(next.offset),
        }
    }

    /// The application asks for more: in in-order mode, that acks the held record.
    #[inline]
    pub fn ack_held(&mut self) {
        if let Some(receipt) = self.held.take() {
            self.ack(receipt);
        }
    }

    /// A number that changes whenever a partition may have become ready to fetch, deliver or hand
    /// over. While it stands still, a host that found nothing to do need not look again.
    #[inline]
    pub const fn revision(&self) -> u64 {
        self.cx.revision()
    }

    /// As [`revision`](Self::revision), but it stands still when there is only more to deliver, as
    /// after most acks. A network need not look again for that.
    #[inline]
    pub const fn fetch_revision(&self) -> u64 {
        self.cx.fetch_revision()
    }

    /// In in-order mode, makes this the [held](Self::held) record.
    #[inline]
    pub fn hold(&mut self, receipt: Receipt) {
        self.held = (self.cx.config().ack_mode == AckMode::InOrder).then_some(receipt);
    }

    /// Acks what `remove` takes out of the window of a receipt's partition.
    #[inline]
    pub(super) fn finish(
        &mut self,
        receipt: Receipt,
        remove: impl FnOnce(&mut Window<S::Blocks<Block>>) -> u32,
    ) -> Acked {
        let slot = receipt.index();
        let row = self.table.rows().get(slot);
        if row.is_none_or(|row| row.progress.receipt_serial() != receipt.serial()) {
            return Acked::Stale;
        }
        let was_full = self.room_at(slot) == 0;
        let (row, window) = self.table.with_window(slot);
        let count = remove(window);
        if count == 0 {
            return Acked::Stale;
        }
        row.progress.finish(count, window.lowest());
        let acked = if row.progress.is_late() { Acked::Late } else { Acked::Processed };
        if acked == Acked::Processed {
            self.cx.in_flight.remove(count);
        }
        if was_full {
            self.cx.bump_room();
        }
        self.note_if_drained(slot);
        acked
    }

    #[inline]
    fn room_at(&self, slot: usize) -> u32 {
        let (config, unfinished) =
            (self.cx.config(), self.table.rows()[slot].progress.unfinished());
        let own = config.max_unfinished.saturating_sub(unfinished);
        own.min(self.table.details(slot).window.room()).min(self.cx.in_flight.room(config))
    }

    /// A reset, a hand-over and a drain all wait for the last record that is out.
    #[inline]
    pub(super) fn note_if_drained(&mut self, slot: usize) {
        let row = &self.table.rows()[slot];
        if (!row.is_reading() || self.is_draining()) && row.progress.out() == 0 {
            self.cx.bump_revision();
            self.cx.mark(Dirty::Lookups);
            self.cx.mark(Dirty::HandOver);
        }
    }
}
