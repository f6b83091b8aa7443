//! Collecting acks that come in order without the lock, to pass them to the machine as one run.
//!
//! After two acks in a row, the machine says which records may be collected next. Whoever takes the
//! lock first passes on what has been collected. So the machine cannot change meanwhile, and nobody
//! can see it without those acks.

use std::{
    mem,
    sync::atomic::{
        AtomicI64, AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use kafka_offsets::tracker::{Receipt, Receipts};

/// The part that is outside the lock. It has a cache line of its own, which only ackers write often.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(super) struct AckRun {
    /// From the high bits down: the run's number in 32, its length in 16, and its acks so far in 16.
    /// It is 0 between runs.
    word: AtomicU64,
    /// Those of the run's first receipt. They are written only between runs.
    series: AtomicU64,
    offset: AtomicI64,
}

/// The part that is inside the lock.
#[derive(Debug, Default)]
pub(super) struct AckOrder {
    /// The receipt that follows the last ack of which the machine has heard.
    next: Option<Receipt>,
    /// A run starts at `next`.
    is_open: bool,
    runs: u32,
}

impl AckRun {
    /// Takes an ack, if it is the next of the open run.
    #[inline(always)]
    pub fn add(&self, receipt: Receipt) -> bool {
        let word = self.word.load(Acquire);
        let (length, acks) = ((word >> 16) as u16, word as u16);
        // If these loads see a later run, the word has changed, and the exchange fails.
        acks < length
            && receipt.series() == self.series.load(Acquire)
            && receipt.offset().wrapping_sub(self.offset.load(Acquire)) == i64::from(acks)
            && self.word.compare_exchange(word, word + 1, Relaxed, Relaxed).is_ok()
    }

    /// Notes an ack that went to the machine. If it came in order, the records that `following` gives
    /// are collected from here on.
    #[inline]
    pub fn follow(&self, order: &mut AckOrder, ack: Receipt, following: impl FnOnce() -> Receipts) {
        let next = ack.at(ack.offset().wrapping_add(1));
        if order.next.replace(next) != Some(ack) {
            return;
        }
        let length = following().offsets().take(u16::MAX.into()).size_hint().0 as u64;
        if length > 0 {
            (order.is_open, order.runs) = (true, order.runs.wrapping_add(1));
            self.series.store(next.series(), Release);
            self.offset.store(next.offset(), Release);
            self.word.store(u64::from(order.runs) << 32 | length << 16, Release);
        }
    }

    /// Ends the open run, and gives its acks if it has any.
    #[inline]
    pub fn end(&self, order: &mut AckOrder) -> Option<Receipts> {
        let first = order.next.filter(|_| mem::take(&mut order.is_open))?;
        let end = first.offset() + i64::from(self.word.swap(0, Relaxed) as u16);
        order.next = Some(first.at(end));
        (end > first.offset()).then(|| first.until(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_next_ack_of_an_open_run_is_collected() {
        let (run, mut order, at) = (AckRun::default(), AckOrder::default(), Receipt::unissued);
        run.follow(&mut order, at(4), || unreachable!("one ack is no order"));
        assert!(!run.add(at(5)));
        run.follow(&mut order, at(5), || at(6).until(9));
        let taken = [5, 7, 6, 6, 7, 8, 9].map(|offset| run.add(at(offset)));
        assert_eq!(taken, [false, false, true, false, true, true, false]);
        assert_eq!((run.end(&mut order), run.end(&mut order)), (Some(at(6).until(9)), None));

        run.follow(&mut order, at(9), || at(10).until(20));
        assert_eq!(run.end(&mut order), None);
        assert!(!run.add(at(10)));
    }
}
