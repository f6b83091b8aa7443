//! Which records beyond a partition's processed offset are finished, for commits that store that
//! (`commit.acks`).
//!
//! Below the delivered offset the window has the answer: whatever it lacks is finished, as it would
//! be if the commit passed it. From there on, only a former owner can have finished anything.
//!
//! An offset alone does not name a record, since it is used again after a truncation. With a leader
//! epoch it does (KIP-101), so every range has one.

use core::{iter, ops::Range};

use super::{
    progress::Progress,
    window::{Block, Window},
};
use crate::{
    storage::{List, Text},
    tracker::{
        ack_format::{self, AckedRange, Ranges},
        position::OffsetAndEpoch,
    },
};

/// Both lists of ranges are kept as bodies of the stored format, so that they take no more room
/// than a commit can hold.
pub(crate) struct Acks<T> {
    /// What former owners have finished.
    inherited: T,
    /// Where the last of those ranges ends.
    inherited_end: i64,
    /// What was delivered in earlier leader epochs than the last record, finished or not.
    earlier_epochs: T,
    /// Where the records of the last record's epoch start.
    epoch_start: i64,
}

impl<T: Text> Acks<T> {
    pub const NONE: Self =
        Self { inherited: T::EMPTY, inherited_end: 0, earlier_epochs: T::EMPTY, epoch_start: 0 };

    /// The first stretch from `record` on that a former owner has finished, in `record`'s epoch.
    #[inline]
    pub fn inherited_from(&self, record: OffsetAndEpoch) -> Option<Range<i64>> {
        if record.offset >= self.inherited_end {
            return None;
        }
        Ranges::of(&self.inherited)
            .find(|it| it.end > record.offset && it.leader_epoch == record.leader_epoch)
            .map(|it| it.start.max(record.offset)..it.end)
    }

    /// The state of a partition that starts at `offset`, with these ranges finished.
    pub fn inheriting(offset: i64, ranges: &mut dyn Iterator<Item = AckedRange>) -> Self {
        let mut acks = Self::NONE;
        ack_format::write_body(&mut acks.inherited, offset, ranges, T::CAPACITY);
        acks.inherited_end = Ranges::of(&acks.inherited).last().map_or(0, |it| it.end);
        acks
    }

    /// Delivery is about to go on in another leader epoch.
    #[cold]
    pub fn end_epoch(&mut self, progress: &Progress) {
        let mut epochs = T::EMPTY;
        let processed = progress.processed().map_or(0, |it| it.offset);
        ack_format::write_body(&mut epochs, processed, &mut self.delivered(progress), T::CAPACITY);
        (self.earlier_epochs, self.epoch_start) = (epochs, progress.delivered().offset);
    }

    /// Everything that is finished, in ascending order. Some of the ranges may be empty.
    pub fn finished<'a>(
        &'a self,
        progress: &Progress,
        window: &'a Window<impl List<Block>>,
    ) -> impl Iterator<Item = AckedRange> {
        let delivered = progress.delivered().offset;
        let ours = self.delivered(progress).flat_map(move |range| finished_in(range, window));
        let theirs = Ranges::of(&self.inherited).filter(move |it| it.end > delivered);
        ours.chain(theirs.map(move |it| AckedRange { start: it.start.max(delivered), ..it }))
    }

    /// What has been delivered, by leader epoch. What was only fetched is no part of it.
    fn delivered(&self, progress: &Progress) -> impl Iterator<Item = AckedRange> + use<'_, T> {
        let OffsetAndEpoch { offset: end, leader_epoch } = progress.delivered();
        let last = AckedRange { start: self.epoch_start, end, leader_epoch };
        let ranges = Ranges::of(&self.earlier_epochs).chain([last]);
        ranges.map(move |it| AckedRange { end: it.end.min(end), ..it })
    }
}

/// The parts of `range` that lie between unfinished records.
fn finished_in(
    mut range: AckedRange,
    window: &Window<impl List<Block>>,
) -> impl Iterator<Item = AckedRange> {
    iter::from_fn(move || {
        if range.start >= range.end {
            return None;
        }
        let unfinished = window.unfinished_from(range.start).unwrap_or(range.end..range.end);
        let finished = AckedRange { end: unfinished.start.min(range.end), ..range };
        range.start = unfinished.end;
        Some(finished)
    })
}

/// Merges two lists of ranges that are in the order of their starts.
pub(super) fn merge(
    left: impl Iterator<Item = AckedRange>,
    right: impl Iterator<Item = AckedRange>,
) -> impl Iterator<Item = AckedRange> {
    let (mut left, mut right) = (left.peekable(), right.peekable());
    iter::from_fn(move || {
        let bound = right.peek().map_or(i64::MAX, |it| it.start);
        left.next_if(|it| it.start <= bound).or_else(|| right.next())
    })
}
