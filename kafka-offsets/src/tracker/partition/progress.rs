//! How far a partition has been fetched, delivered and processed, and where its log ends.
//!
//! `processed <= delivered <= fetched` always holds, and `processed` never passes a record that
//! awaits its ack.

use core::mem;

use super::window::{Block, Window};
use crate::{storage::List, tracker::position::OffsetAndEpoch};

/// What the application has heard of the end of the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Eof {
    /// No broker has said where the log ends during this assignment.
    Unknown,
    Unreported,
    /// ListOffsets gave this offset as the end. A fetch session would not say so again.
    Listed(i64),
    Reported(i64),
}

#[derive(Debug, Clone)]
pub(crate) struct Progress {
    /// The serial of valid read tokens. It changes whenever fetched data stops being valid.
    read_serial: u64,
    /// The serial of valid receipts. It changes whenever delivered records stop counting.
    receipt_serial: u64,
    fetched: OffsetAndEpoch,
    delivered: OffsetAndEpoch,
    /// There is none until a position has been found.
    processed: Option<OffsetAndEpoch>,
    /// How many records await their ack.
    unfinished: u32,
    /// Of those, how many were given back and are yet to come again.
    given_back: u32,
    /// The high watermark.
    log_end: Option<i64>,
    /// Under `read_committed`, the last stable offset.
    stable_end: Option<i64>,
    eof: Eof,
    /// All this dates from an earlier assignment. It is late work: remembered, but not committed.
    is_late: bool,
    /// The application has taken a record or sought, so a commit has something to lose.
    has_moved: bool,
    /// The partition was seen to appear and has not been read since, so a reset goes to its start.
    is_new_partition: bool,
    /// It was handed over with records unread, and no metadata has come since. If that shows its
    /// topic to be gone, there is no next owner to read them.
    was_left_unread: bool,
}

impl Progress {
    pub(super) const NEW: Self = Self {
        read_serial: 0,
        receipt_serial: 0,
        fetched: OffsetAndEpoch::at(0),
        delivered: OffsetAndEpoch::at(0),
        processed: None,
        unfinished: 0,
        given_back: 0,
        log_end: None,
        stable_end: None,
        eof: Eof::Unknown,
        is_late: false,
        has_moved: false,
        is_new_partition: false,
        was_left_unread: false,
    };

    #[inline]
    pub fn read_serial(&self) -> u64 {
        self.read_serial
    }

    #[inline]
    pub fn receipt_serial(&self) -> u64 {
        self.receipt_serial
    }

    #[inline]
    pub fn fetched(&self) -> OffsetAndEpoch {
        self.fetched
    }

    #[inline]
    pub fn delivered(&self) -> OffsetAndEpoch {
        self.delivered
    }

    pub fn processed(&self) -> Option<OffsetAndEpoch> {
        self.processed
    }

    #[inline]
    pub fn unfinished(&self) -> u32 {
        self.unfinished
    }

    /// How many records the application has.
    #[inline]
    pub fn out(&self) -> u32 {
        self.unfinished - self.given_back
    }

    /// How many records count towards the limit on work in flight. Late ones do not, since the
    /// application may drop them without an ack.
    pub(super) fn in_flight(&self) -> u32 {
        if self.is_late { 0 } else { self.unfinished }
    }

    pub fn log_end(&self) -> Option<i64> {
        self.log_end
    }

    #[inline]
    pub fn is_late(&self) -> bool {
        self.is_late
    }

    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    pub fn is_new_partition(&self) -> bool {
        self.is_new_partition
    }

    pub fn was_left_unread(&self) -> bool {
        self.was_left_unread
    }

    /// Where the transaction starts that the next record waits for, if there is one.
    pub fn open_transaction(&self) -> Option<i64> {
        self.stable_end.filter(|&end| end <= self.delivered.offset && Some(end) < self.log_end)
    }

    /// Whether delivery has reached the end of the log, and the application has yet to hear so.
    pub fn is_at_unreported_end(&self) -> bool {
        let offset = self.delivered.offset;
        match self.eof {
            Eof::Unknown => false,
            Eof::Listed(end) if end == offset => true,
            Eof::Reported(end) if end == offset => false,
            // An end that lies before the position is out of date, or the position is out of range.
            _ => self.log_end == Some(offset) || self.open_transaction().is_some(),
        }
    }

    pub(super) fn report_end(&mut self) -> i64 {
        self.eof = Eof::Reported(self.delivered.offset);
        self.delivered.offset
    }

    /// The position is what ListOffsets gave as the end.
    pub(super) fn mark_at_end(&mut self) {
        self.eof = Eof::Listed(self.delivered.offset);
    }

    #[inline]
    pub fn fetch_to(&mut self, next: OffsetAndEpoch) {
        if next.offset > self.fetched.offset {
            (self.fetched, self.is_new_partition) = (next, false);
        }
    }

    /// There is nothing to deliver before `next`.
    #[inline]
    pub fn skip_to(&mut self, next: OffsetAndEpoch) {
        self.fetch_to(next);
        if next.offset > self.delivered.offset {
            self.delivered = next;
            if self.unfinished == 0 {
                self.processed = Some(next);
            }
        }
    }

    /// Counts the records from `first` until the offset `end` as unfinished.
    #[inline]
    pub(super) fn deliver(&mut self, first: OffsetAndEpoch, end: i64) {
        if self.unfinished == 0 {
            (self.processed, self.has_moved) = (Some(first), true);
        }
        self.unfinished += (end - first.offset) as u32;
        self.delivered = OffsetAndEpoch { offset: end, ..first };
        if self.fetched.offset < end {
            self.fetched = self.delivered;
        }
    }

    /// The records from `next` on were not delivered after all. Gives their number.
    pub fn put_back(&mut self, window: &mut Window<impl List<Block>>, next: OffsetAndEpoch) -> u32 {
        let count = window.remove_all(next.offset..self.delivered.offset);
        self.delivered = next;
        self.finish(count, window.lowest());
        count
    }

    /// So many records have left the window, in which `lowest` is now the oldest.
    #[inline]
    pub fn finish(&mut self, count: u32, lowest: Option<OffsetAndEpoch>) {
        self.unfinished -= count;
        self.processed = Some(lowest.unwrap_or(self.delivered));
    }

    pub fn give_back(&mut self, window: &mut Window<impl List<Block>>, offset: i64) {
        window.set_given_back(offset, true);
        self.given_back += 1;
    }

    pub fn deliver_again(&mut self, window: &mut Window<impl List<Block>>, offset: i64) {
        window.set_given_back(offset, false);
        self.given_back -= 1;
    }

    pub fn set_log_end(&mut self, offset: i64) {
        self.log_end = Some(offset);
        if self.eof == Eof::Unknown {
            self.eof = Eof::Unreported;
        }
    }

    pub fn set_stable_end(&mut self, offset: Option<i64>) {
        self.stable_end = offset;
    }

    /// The log was truncated or replaced, so what fetches have said of its end no longer holds.
    pub(super) fn forget_log_end(&mut self) {
        (self.log_end, self.stable_end) = (None, None);
    }

    /// Forgets what was fetched and not delivered. Earlier read tokens go stale.
    pub fn drop_fetched(&mut self, serial: u64) {
        (self.read_serial, self.fetched) = (serial, self.delivered);
    }

    /// Forgets what was delivered too. Earlier receipts go stale.
    pub(super) fn drop_delivered(&mut self, serial: u64) {
        self.drop_fetched(serial);
        (self.receipt_serial, self.processed) = (serial, None);
        (self.unfinished, self.given_back) = (0, 0);
        (self.is_late, self.stable_end, self.was_left_unread) = (false, None, false);
    }

    pub(super) fn start_at(&mut self, start: OffsetAndEpoch) {
        (self.fetched, self.delivered, self.processed) = (start, start, Some(start));
        self.is_new_partition = false;
        if self.eof != Eof::Unknown {
            self.eof = Eof::Unreported;
        }
    }

    /// Keeps the offsets, but makes every leader epoch from `lowest` on unknown.
    pub(super) fn drop_epochs_from(&mut self, lowest: i32) {
        for it in [&mut self.fetched, &mut self.delivered].into_iter().chain(&mut self.processed) {
            if it.leader_epoch >= lowest {
                it.leader_epoch = -1;
            }
        }
    }

    pub(super) fn mark_late(&mut self) {
        (self.is_late, self.stable_end, self.eof) = (true, None, Eof::Unknown);
    }

    pub(super) fn set_moved(&mut self, has_moved: bool) {
        self.has_moved = has_moved;
    }

    pub(super) fn mark_new_partition(&mut self) {
        self.is_new_partition = true;
    }

    /// Reading ends here. Remembers whether the log was last seen to go on further.
    pub fn note_unread_records(&mut self) {
        self.was_left_unread |=
            !self.is_late && self.processed.is_some() && self.log_end > Some(self.delivered.offset);
    }

    /// Says, once, whether records were left unread.
    pub fn take_left_unread(&mut self) -> bool {
        mem::take(&mut self.was_left_unread)
    }
}
