//! The unfinished records of one partition.
//!
//! Delivery sets a bit and an ack clears it, so an ack never needs room. Offsets that were never
//! delivered have no bit, so gaps block nothing. A block goes as soon as it is empty, so one slow
//! record costs one block however far the others run ahead.

use crate::{storage::List, tracker::position::OffsetAndEpoch};

/// Up to 64 neighbouring offsets of one leader epoch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    base: i64,
    unfinished: u64,
    leader_epoch: i32,
}

impl Block {
    #[inline]
    fn bit(&self, offset: i64) -> Option<u64> {
        let distance = offset.checked_sub(self.base)?;
        (0..64).contains(&distance).then(|| 1 << distance)
    }
}

/// Blocks in ascending order, none of them empty.
pub(crate) struct Window<L>(L);

impl<L: List<Block>> Window<L> {
    pub const EMPTY: Self = Self(L::EMPTY);

    /// Whether any record fits, whatever its offset.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.0.len() < L::CAPACITY
    }

    /// Adds a record that lies beyond all the others.
    #[inline]
    pub(super) fn insert(&mut self, OffsetAndEpoch { offset, leader_epoch }: OffsetAndEpoch) {
        if let Some(last) = self.0.last_mut().filter(|last| last.leader_epoch == leader_epoch)
            && let Some(bit) = last.bit(offset)
        {
            last.unfinished |= bit;
        } else {
            self.0.append(Block { base: offset, unfinished: 1, leader_epoch });
        }
    }

    /// Removes a record, and says whether it was there.
    #[inline]
    pub(super) fn remove(&mut self, offset: i64) -> bool {
        let Some(index) = self.0.partition_point(|block| block.base <= offset).checked_sub(1)
        else {
            return false;
        };
        let block = &mut self.0[index];
        let Some(bit) = block.bit(offset).filter(|bit| block.unfinished & bit != 0) else {
            return false;
        };
        block.unfinished &= !bit;
        if block.unfinished == 0 {
            self.0.take(index);
        }
        true
    }

    /// The oldest unfinished record.
    #[inline]
    pub fn lowest(&self) -> Option<OffsetAndEpoch> {
        let first = self.0.first()?;
        let offset = first.base + i64::from(first.unfinished.trailing_zeros());
        Some(OffsetAndEpoch { offset, leader_epoch: first.leader_epoch })
    }

    pub(super) fn clear(&mut self) {
        self.0.empty();
    }
}
