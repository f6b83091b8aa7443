//! The unfinished records of one partition.
//!
//! Delivery sets a bit and an ack clears it, so an ack never needs room. Offsets that were never
//! delivered have no bit, so gaps block nothing. A block goes as soon as it is empty, so one slow
//! record costs one block however far the others run ahead.

use core::ops::Range;

use crate::{storage::List, tracker::position::OffsetAndEpoch};

/// How many offsets a block covers.
const WIDTH: i64 = 64;

/// Up to 64 neighbouring offsets of one leader epoch. A record is unfinished while it has a bit in
/// either mask.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    base: i64,
    /// The records that the application has.
    out: u64,
    /// Those that it has given back at some time. They are `out` again once they are due.
    given_back: u64,
    leader_epoch: i32,
}

impl Block {
    #[inline]
    fn bit(&self, offset: i64) -> u64 {
        let distance = offset.wrapping_sub(self.base);
        if (0..WIDTH).contains(&distance) { 1 << distance } else { 0 }
    }

    /// The bits of those of `offsets` that it covers.
    #[inline]
    fn bits(&self, offsets: &Range<i64>) -> u64 {
        let below = |offset: i64| match offset.saturating_sub(self.base) {
            ..=0 => 0,
            WIDTH.. => u64::MAX,
            distance => (1 << distance) - 1,
        };
        below(offsets.end) & !below(offsets.start)
    }

    #[inline]
    fn unfinished(&self) -> u64 {
        self.out | self.given_back
    }

    /// The records for which a receipt of this attempt stands. A receipt from before a record was
    /// given back must not ack the next attempt, as the ack of its whole batch would.
    #[inline]
    fn out_for(&self, attempt: u32) -> u64 {
        self.out & if attempt == 0 { !self.given_back } else { self.given_back }
    }
}

/// Blocks in ascending order, none of them empty.
pub(crate) struct Window<L>(L);

impl<L: List<Block>> Window<L> {
    pub const EMPTY: Self = Self(L::EMPTY);

    /// How many neighbouring offsets fit, wherever they start.
    #[inline]
    pub fn room(&self) -> u32 {
        u32::try_from(L::CAPACITY - self.0.len()).unwrap_or(u32::MAX).saturating_mul(WIDTH as u32)
    }

    /// Adds records that lie beyond all the others.
    #[inline]
    pub(super) fn insert(&mut self, offsets: Range<i64>, leader_epoch: i32) {
        let mut next = offsets.start;
        if let Some(last) = self.0.last_mut().filter(|last| last.leader_epoch == leader_epoch) {
            last.out |= last.bits(&offsets);
            next = next.max(last.base.saturating_add(WIDTH));
        }
        while next < offsets.end {
            let block = Block { base: next, out: 0, given_back: 0, leader_epoch };
            self.0.append(Block { out: block.bits(&offsets), ..block });
            next = next.saturating_add(WIDTH);
        }
    }

    /// Whether the application has this attempt at a record.
    pub fn is_out(&self, offset: i64, attempt: u32) -> bool {
        let block = self.0.get(self.index_of(offset));
        block.is_some_and(|block| block.out_for(attempt) & block.bit(offset) != 0)
    }

    /// Where the records from `offset` on that are out for the first time stop following each other.
    /// It looks at a few blocks only, so the true end may be later.
    #[inline]
    pub fn end_of_out(&self, offset: i64) -> i64 {
        let mut end = offset;
        for block in self.0.iter().skip(self.index_of(offset)).take(4) {
            if block.bit(end) == 0 {
                break;
            }
            end += i64::from((block.out_for(0) >> (end - block.base)).trailing_ones());
        }
        end
    }

    /// Removes a record that is out, and says whether it was.
    #[inline]
    pub fn remove(&mut self, offset: i64, attempt: u32) -> bool {
        let index = self.index_of(offset);
        let Some(block) = self.0.get_mut(index) else { return false };
        let bit = block.out_for(attempt) & block.bit(offset);
        (block.out, block.given_back) = (block.out & !bit, block.given_back & !bit);
        if block.unfinished() == 0 {
            self.0.take(index);
        }
        bit != 0
    }

    /// Removes those of `offsets` that are out for the first time, and counts them.
    pub fn remove_all(&mut self, offsets: Range<i64>) -> u32 {
        let (first, mut count) = (self.index_of(offsets.start), 0);
        let (mut kept, mut end) = (first, first);
        while let Some(mut block) = self.0.get(end).copied().filter(|it| it.base < offsets.end) {
            let bits = block.out_for(0) & block.bits(&offsets);
            block.out &= !bits;
            count += bits.count_ones();
            self.0[kept] = block;
            (kept, end) = (kept + usize::from(block.unfinished() != 0), end + 1);
        }
        self.0.take_all(kept..end);
        count
    }

    /// Takes a record from the application, or lets it have one again that it gave back.
    pub(super) fn set_given_back(&mut self, offset: i64, is_given_back: bool) {
        let index = self.index_of(offset);
        if let Some(block) = self.0.get_mut(index) {
            let bit = block.bit(offset);
            block.given_back |= bit;
            block.out = if is_given_back { block.out & !bit } else { block.out | bit };
        }
    }

    /// The oldest unfinished record.
    #[inline]
    pub fn lowest(&self) -> Option<OffsetAndEpoch> {
        let first = self.0.first()?;
        let offset = first.base + i64::from(first.unfinished().trailing_zeros());
        Some(OffsetAndEpoch { offset, leader_epoch: first.leader_epoch })
    }

    /// The oldest record that the application has.
    pub fn lowest_out(&self) -> Option<i64> {
        let block = self.0.iter().find(|block| block.out != 0)?;
        Some(block.base + i64::from(block.out.trailing_zeros()))
    }

    /// The first unfinished records from `offset` on whose offsets follow each other. More may follow
    /// right after them.
    pub(super) fn unfinished_from(&self, offset: i64) -> Option<Range<i64>> {
        self.0.iter().skip(self.index_of(offset)).find_map(|block| {
            let bits = block.unfinished() & block.bits(&(offset..i64::MAX));
            let first = bits.trailing_zeros();
            let count = bits.checked_shr(first)?.trailing_ones();
            Some(block.base + i64::from(first)..block.base + i64::from(first + count))
        })
    }

    pub(super) fn clear(&mut self) {
        self.0.empty();
    }

    /// The only block that can hold an offset, if any does.
    #[inline]
    fn index_of(&self, offset: i64) -> usize {
        // Most acks are for the oldest records.
        if self.0.get(1).is_none_or(|second| offset < second.base) {
            return 0;
        }
        self.0.partition_point(|block| block.base <= offset) - 1
    }
}
