//! The calls by which a record is given back, and delivered again.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    storage::List,
    tracker::{
        error::Error,
        partition::{details::Details, given_back::Retry},
        redelivery,
        token::{Acked, Receipt},
    },
};

impl<S: Storage> Tracker<S> {
    /// The application cannot finish a record now, and wants it again at `due`. Its partition goes
    /// on meanwhile. The host keeps the record's contents until
    /// [`poll_given_back`](Self::poll_given_back) names it.
    ///
    /// The record stays unfinished, so no commit passes it, and this receipt no longer acks it. A
    /// hand-over does not wait for it: the next owner then starts with it.
    ///
    /// Says whether it was [unfinished](Self::is_unfinished). If not, it does not come again. If that
    /// is because its partition was lost, no later ack makes late work of it.
    pub fn give_back(&mut self, receipt: Receipt, due: Duration) -> Result<bool, Error> {
        let slot = receipt.index();
        let is_unfinished = self.is_unfinished(receipt);
        let offset = receipt.offset;
        let attempt = u16::try_from(receipt.attempt() + 1).unwrap_or(u16::MAX);
        let has_room =
            |it: &Details<S>| it.retries.has_room() && it.attempts.has_room_for(offset, attempt);
        if is_unfinished && !has_room(self.table.details(slot)) {
            let capacity = <S::Retries<Retry>>::CAPACITY;
            return Err(Error::Full { table: "GIVEN_BACK", capacity });
        }
        // Even in a partition that is gone, asking for more must not make late work of it.
        self.held.take_if(|held| *held == receipt);
        // Nor must the ack of its batch, or an ack through a later record.
        if self.is_out(receipt) {
            let (row, window) = self.table.with_window(slot);
            row.progress.give_back(window, receipt.offset);
        }
        if is_unfinished {
            self.table.attempts_mut(slot).set(offset, attempt);
            self.table.retries_mut(slot).push(Retry { due, offset, attempt });
            self.redelivery.add(due);
            self.note_if_drained(slot);
        }
        Ok(is_unfinished)
    }

    /// The [index](Receipt::index) of a partition that `is_wanted`, and for which
    /// [`poll_given_back`](Self::poll_given_back) has a record.
    #[inline]
    pub fn find_given_back(
        &mut self,
        now: Duration,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Option<usize> {
        if self.is_draining() {
            return None;
        }
        self.redelivery.find_due(now, is_wanted, &self.table, &mut self.cx)
    }

    /// Whether [`poll_given_back`](Self::poll_given_back) has a record for this partition.
    pub fn has_given_back(&self, now: Duration, index: usize) -> bool {
        !self.is_draining() && redelivery::is_due(now, index, &self.table)
    }

    /// How many records, up to `most`, [`poll_given_back`](Self::poll_given_back) has for the
    /// partitions that are wanted. If they are fewer, the tracker's timeout comes when the next is due.
    pub fn count_given_back(
        &mut self,
        now: Duration,
        most: u32,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> u32 {
        if self.find_given_back(now, is_wanted).is_none() {
            return 0;
        }
        let (table, redelivery) = (&self.table, &mut self.redelivery);
        let due = table.slots().filter(|&it| redelivery::is_due(now, it, table) && is_wanted(it));
        due.fold(0, |count, slot| {
            let retries = &table.details(slot).retries;
            count + retries.count_due(now, most - count, &mut |later| redelivery.add(later))
        })
    }

    /// Delivers a record again that was given back and is due, unless its partition is paused or
    /// being revoked. It needs an [`ack`](Self::ack) of this new receipt, unless the host
    /// [holds](Self::hold) it.
    ///
    /// The limits on unfinished records do not hold it back, since it counts towards them already.
    pub fn poll_given_back(&mut self, now: Duration, index: usize) -> Option<Receipt> {
        let retries = self.has_given_back(now, index).then(|| self.table.retries_mut(index))?;
        let retry = retries.pop()?;
        if let Some(due) = retries.next_due().filter(|&due| due > now) {
            self.redelivery.add(due);
        }
        let (row, window) = self.table.with_window(index);
        row.progress.deliver_again(window, retry.offset);
        Some(row.receipt(index, retry.offset).with_attempt(retry.attempt))
    }

    /// Whether a receipt's partition is ours, and has not moved since. Once that is no longer so, a
    /// host may drop the records that were given back.
    pub fn is_current(&self, receipt: Receipt) -> bool {
        let row = self.table.rows().get(receipt.index());
        row.is_some_and(|it| {
            it.progress.receipt_serial() == receipt.serial() && !it.progress.is_late()
        })
    }

    /// Whether an ack of this receipt would be [`Processed`](crate::tracker::Acked). It would not
    /// once the record is acked or given back, or its partition is lost or sought.
    pub fn is_unfinished(&self, receipt: Receipt) -> bool {
        self.is_current(receipt) && self.is_out(receipt)
    }

    /// Acks a later attempt at a record, unless there has been one later still.
    #[cold]
    pub(super) fn ack_again(&mut self, receipt: Receipt) -> Acked {
        if !self.is_out(receipt) {
            return Acked::Stale;
        }
        self.table.attempts_mut(receipt.index()).remove(receipt.offset);
        self.finish(receipt, |window| window.remove(receipt.offset, receipt.attempt()).into())
    }

    /// Whether an ack of this receipt would count, if only as late work.
    fn is_out(&self, receipt: Receipt) -> bool {
        let row = self.table.rows().get(receipt.index());
        row.is_some_and(|it| it.progress.receipt_serial() == receipt.serial()) && {
            let (details, attempt) = (self.table.details(receipt.index()), receipt.attempt());
            details.window.is_out(receipt.offset, attempt)
                && (attempt == 0 || attempt == details.attempts.latest(receipt.offset))
        }
    }
}
