//! The calls on the path of every record: fetched, delivered, acked. A token or a receipt holds
//! its partition's slot, so none of them searches the table.

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        config::AckMode,
        context::Dirty,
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
        }
    }

    /// A fetch under `read_committed` showed the last stable offset, beyond which it brings
    /// nothing.
    pub fn handle_stable_end(&mut self, token: ReadToken, offset: i64) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.rows_mut()[slot].progress.set_stable_end((offset >= 0).then_some(offset));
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
    /// paused, being revoked, has its window full or is
    /// [committing its start](crate::tracker::PartitionView::is_committing_start), or when the
    /// token is stale.
    #[inline]
    pub fn deliverable(&self, token: ReadToken) -> Option<i64> {
        let slot = self.table.find_by_token(token)?;
        let row = &self.table.rows()[slot];
        (row.may_deliver() && self.has_room(slot)).then_some(row.progress.delivered().offset)
    }

    /// Hands the record at `record` to the application. It is refused when the partition is not
    /// [`deliverable`](Self::deliverable), or has passed that offset.
    ///
    /// In in-order mode this acks the record before it.
    #[inline]
    pub fn deliver(&mut self, token: ReadToken, record: Position) -> Option<Receipt> {
        let record = OffsetAndEpoch::from(record);
        self.ack_held();
        self.deliverable(token).filter(|&from| from <= record.offset)?;
        let next = OffsetAndEpoch { offset: record.offset.checked_add(1)?, ..record };
        let (row, window) = self.table.with_window(token.index());
        row.deliver(window, record, next);
        let receipt = Receipt {
            slot: token.slot,
            generation: row.ownership.generation(),
            serial: row.progress.receipt_serial(),
            offset: record.offset,
        };
        self.held = (self.cx.config().ack_mode == AckMode::InOrder).then_some(receipt);
        Some(receipt)
    }

    /// The *held* record: the one that was delivered last, which asking for more will ack. There is
    /// none in explicit mode.
    #[inline]
    pub const fn held(&self) -> Option<Receipt> {
        self.held
    }

    /// The source of receipts for the records that follow the held one, if there is one.
    pub fn receipts_after_held(&self) -> Option<Receipts> {
        self.held.map(Receipts::after)
    }

    /// The held record will outlive the next one, so it needs an [`ack`](Self::ack) of its own
    /// even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        self.held = None;
    }

    /// There is nothing to deliver before `next`: the rest was compacted away, aborted, or markers.
    pub fn skip_to(&mut self, token: ReadToken, next: Position) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.table.rows_mut()[slot].progress.skip_to(next.into());
        }
    }

    /// Marks a record as processed. It always fits, and never fails.
    #[inline]
    pub fn ack(&mut self, receipt: Receipt) -> Acked {
        let slot = receipt.slot as usize;
        let row = self.table.rows().get(slot);
        if row.is_none_or(|row| row.progress.receipt_serial() != receipt.serial) {
            return Acked::Stale;
        }
        let was_full = !self.has_room(slot);
        let (row, window) = self.table.with_window(slot);
        if !row.progress.ack(window, receipt.offset) {
            return Acked::Stale;
        }
        let acked = if row.progress.is_late() { Acked::Late } else { Acked::Processed };
        // A reset and a hand-over both wait for the last record that is out.
        if was_full || (!row.is_reading() && row.progress.unfinished() == 0) {
            self.unblock();
        }
        acked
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

    #[inline]
    fn has_room(&self, slot: usize) -> bool {
        self.table.rows()[slot].progress.unfinished() < self.cx.config().max_unfinished
            && self.table.details(slot).window.has_room()
    }

    #[cold]
    fn unblock(&mut self) {
        self.cx.bump_revision();
        self.cx.mark(Dirty::Lookups);
        self.cx.mark(Dirty::HandOver);
    }
}
