//! Handing records to the application, and taking its verdicts.

use core::{ops::Range, time::Duration};

use super::{
    acquisitions::{Acquisition, Acquisitions, Stage},
    outcome::AckType,
    range::{Acquired, State},
    table::Fate,
};
use crate::{
    Storage,
    tracker::{AckMode, Acked, Receipt, Receipts},
};

impl<S: Storage> Acquisitions<S> {
    /// The first offsets of an acquisition that the application has yet to get. Deliver no others,
    /// whatever its batches hold. Once there are none, and no run is out, its bytes are not needed.
    pub fn next_waiting(&self, of: Acquisition) -> Option<Range<i64>> {
        self.first_waiting(of).map(|range| range.first..range.end)
    }

    /// Counts the first `count` of the [waiting](Self::next_waiting) offsets as delivered, and gives the
    /// receipt of the first. It is refused if there are not so many, or there is no [room](Self::room).
    ///
    /// Each needs a verdict, unless [`end_run`](Self::end_run) says otherwise.
    pub fn deliver(&mut self, now: Duration, of: Acquisition, count: u32) -> Option<Receipt> {
        let next = self.next_waiting(of)?;
        self.progress(now);
        // The time may have ended those locks.
        let range = self.first_waiting(of).filter(|range| range.first == next.start)?;
        if !(1..=range.len().min(self.room().into())).contains(&count.into()) {
            return None;
        }
        let offsets = range.first..range.first + i64::from(count);
        self.table.change(of.index(), offsets, |_| true, |it| it.state = State::Out { since: now });
        (self.lacking, self.is_gathering) = (0, false);
        self.delivered += u64::from(count);
        Some(range.receipt())
    }

    /// Says what became of the records of a [`deliver`](Self::deliver), before any call but verdicts.
    ///
    /// Those in `untaken` are to be delivered again. Those in `borrowed` the application took one after
    /// the other, so in in-order mode the last of them is [held](Self::held), and the others are accepted.
    pub fn end_run(&mut self, borrowed: Receipts, untaken: Receipts) {
        let state = match self.stage {
            Stage::Open => State::Waiting,
            _ => State::Decided { ack_type: AckType::Release, is_due: true },
        };
        let count = self.change_out(untaken.first(), untaken.offsets(), |it| it.state = state);
        self.delivered -= count;
        if let Some((earlier, last)) = borrowed.split_last()
            && self.config.acks.ack_mode() == AckMode::InOrder
        {
            self.finish(earlier.first(), earlier.offsets(), |it| it.decide(AckType::Accept));
            self.held = Some(last);
        }
        self.close_if_drained();
    }

    /// Gives up the first waiting offsets before `end` without delivering them: as a gap if they have no
    /// record for an application, or else to release or reject them. It needs [room](Self::room) for one.
    pub fn skip(&mut self, of: Acquisition, end: i64, ack_type: AckType) {
        if let Some(next) = self.next_waiting(of).filter(|_| self.room() > 0)
            && !matches!(ack_type, AckType::Accept | AckType::Renew)
        {
            let offsets = next.start..end.min(next.end);
            self.table.change(of.index(), offsets, |_| true, |range| range.decide(ack_type));
        }
    }

    /// Releases all that waits in a partition.
    pub fn release_waiting(&mut self, index: usize) {
        self.table.update(self.table.partition(index), |range| {
            if range.state == State::Waiting {
                range.decide(AckType::Release);
            }
            Fate::Stays
        });
    }

    /// Gives the verdict on a record that is out: to accept, release or reject it. It always fits. It is
    /// [`Acked::Stale`] if the record has had one, or its lock is lost, and for any other `ack_type`.
    pub fn acknowledge(&mut self, now: Duration, receipt: Receipt, ack_type: AckType) -> Acked {
        self.acknowledge_run(now, receipt.until(receipt.offset().saturating_add(1)), ack_type)
    }

    /// The same for many records. It is [`Acked::Stale`] only if that changes nothing.
    pub fn acknowledge_run(&mut self, now: Duration, run: Receipts, ack_type: AckType) -> Acked {
        self.progress(now);
        if matches!(ack_type, AckType::Gap | AckType::Renew) {
            return Acked::Stale;
        }
        self.finish(run.first(), run.offsets(), |range| range.decide(ack_type))
    }

    /// Releases a record that is out after `delay`, and keeps its lock until then. A delay beyond
    /// `max.poll.interval.ms` counts as that, and [`Duration::MAX`] as none.
    pub fn give_back(&mut self, now: Duration, receipt: Receipt, delay: Duration) -> Acked {
        if delay.is_zero() || delay == Duration::MAX {
            return self.acknowledge(now, receipt, AckType::Release);
        }
        self.progress(now);
        let until = now.saturating_add(delay.min(self.config.max_poll_interval));
        let offsets = receipt.offset()..receipt.offset().saturating_add(1);
        self.finish(receipt, offsets, |range| range.state = State::GivenBack { until })
    }

    /// Whether the record is out, so that a verdict on it would count.
    pub fn is_unfinished(&self, receipt: Receipt) -> bool {
        self.range_of(receipt).is_some_and(Acquired::is_out)
    }

    /// Whether we still hold the record's lock. It may have a verdict.
    pub fn is_current(&self, receipt: Receipt) -> bool {
        self.range_of(receipt).is_some()
    }

    /// The records right after this one whose acceptance nothing waits for. A host may collect those,
    /// and pass them on [as a run](Self::acknowledge_run) before its next call.
    pub fn collectable_after(&self, receipt: Receipt) -> Receipts {
        let next = receipt.at(receipt.offset().saturating_add(1));
        let is_unhurried = self.room() > 0 && self.room_to_acquire() > 0;
        let range = self.range_of(next).filter(|range| is_unhurried && range.is_out());
        next.until(range.map_or(next.offset(), |range| range.end))
    }

    /// The *held* record: the one that was delivered last, which [`accept_held`](Self::accept_held)
    /// accepts. There is none in explicit mode.
    pub const fn held(&self) -> Option<Receipt> {
        self.held
    }

    /// The held record will outlive the next one, so it needs a verdict of its own.
    pub fn detach(&mut self) {
        self.held = None;
    }

    /// The application asks for more, or for a commit: in in-order mode, that accepts the held record.
    #[inline]
    pub fn accept_held(&mut self, now: Duration) {
        match self.held.take() {
            Some(receipt) => _ = self.acknowledge(now, receipt, AckType::Accept),
            None => self.progress(now),
        }
    }

    /// The application is alive, so records go on waiting for it.
    #[inline]
    pub fn progress(&mut self, now: Duration) {
        self.progress_at = self.progress_at.max(now);
        self.handle_timeout(now);
    }

    /// How many records the application was given.
    pub const fn delivered(&self) -> u64 {
        self.delivered
    }

    fn finish(
        &mut self,
        receipt: Receipt,
        offsets: Range<i64>,
        change: impl Fn(&mut Acquired),
    ) -> Acked {
        let was_full = self.room() == 0;
        let count = self.change_out(receipt, offsets, change);
        self.pace.count(count);
        self.room_changes += u64::from(was_full);
        self.close_if_drained();
        if count > 0 { Acked::Processed } else { Acked::Stale }
    }

    /// A run may reach back over earlier acquisitions, as one for all that came before does. It never
    /// covers a later one, which is another delivery.
    fn change_out(
        &mut self,
        receipt: Receipt,
        offsets: Range<i64>,
        change: impl Fn(&mut Acquired),
    ) -> u64 {
        let is_ours = receipt.serial() <= self.serial;
        let is_covered = |it: &Acquired| is_ours && it.is_out() && it.serial <= receipt.serial();
        self.table.change(receipt.index(), offsets, is_covered, change)
    }

    fn range_of(&self, receipt: Receipt) -> Option<&Acquired> {
        let offsets = receipt.offset()..receipt.offset().saturating_add(1);
        let ranges = &self.table.all()[self.table.overlapping(receipt.index(), offsets)];
        ranges.first().filter(|range| range.serial == receipt.serial())
    }

    fn first_waiting(&self, of: Acquisition) -> Option<Acquired> {
        let mut ranges = self.table.all()[self.table.partition(of.index())].iter();
        ranges.find(|range| range.serial == of.serial && range.state == State::Waiting).copied()
    }
}
