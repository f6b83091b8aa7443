//! The ranges of all partitions, in order of index and offset, with totals that are always up to date.

use core::ops::Range;

use super::range::{Acquired, State};
use crate::{Storage, storage::List};

#[derive(Debug, Clone, Copy)]
pub(super) struct Totals {
    pub waiting: u64,
    pub out: u64,
    /// How many rows the ranges can come to need. Records that are out may be acknowledged in any
    /// order, so each counts as one, and then an acknowledgement always fits.
    pub rows: u64,
}

impl Totals {
    fn count(&mut self, range: &Acquired, change: fn(u64, u64) -> u64) {
        let (waiting, out) = match range.state {
            State::Waiting => (range.len(), 0),
            State::Out { .. } => (0, range.len()),
            _ => (0, 0),
        };
        self.waiting = change(self.waiting, waiting);
        self.out = change(self.out, out);
        self.rows = change(self.rows, out.max(1));
    }

    fn add(&mut self, range: &Acquired) {
        self.count(range, u64::wrapping_add);
    }

    fn remove(&mut self, range: &Acquired) {
        self.count(range, u64::wrapping_sub);
    }
}

/// What becomes of a range that has been looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Stays,
    Goes,
}

pub(super) struct Table<S: Storage> {
    ranges: S::Acquired<Acquired>,
    totals: Totals,
}

impl<S: Storage> Table<S> {
    pub const EMPTY: Self =
        Self { ranges: List::EMPTY, totals: Totals { waiting: 0, out: 0, rows: 0 } };
    pub const CAPACITY: usize = <S::Acquired<Acquired>>::CAPACITY;

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn all(&self) -> &[Acquired] {
        &self.ranges
    }

    pub fn everywhere(&self) -> Range<usize> {
        0..self.ranges.len()
    }

    /// The places of a partition's ranges.
    pub fn partition(&self, index: usize) -> Range<usize> {
        self.overlapping(index, 0..i64::MAX)
    }

    /// The places of those that have any of these offsets.
    pub fn overlapping(&self, index: usize, offsets: Range<i64>) -> Range<usize> {
        let (from, to) = ((index, offsets.start), (index, offsets.end));
        let start = self.ranges.partition_point(|it| (it.index as usize, it.end) <= from);
        start..self.ranges.partition_point(|it| (it.index as usize, it.first) < to).max(start)
    }

    /// Adds a range that overlaps no other. The caller has checked for room.
    pub fn insert(&mut self, range: Acquired) {
        self.totals.add(&range);
        self.ranges
            .put(self.overlapping(range.index as usize, range.first..range.end).start, range);
    }

    /// Changes the given offsets of the ranges that are `chosen`, and says how many there were. That
    /// may split two ranges, for which the caller has checked for room.
    pub fn change(
        &mut self,
        index: usize,
        offsets: Range<i64>,
        chosen: impl Fn(&Acquired) -> bool,
        change: impl Fn(&mut Acquired),
    ) -> u64 {
        if offsets.is_empty() {
            return 0;
        }
        for offset in [offsets.start, offsets.end] {
            self.split(index, offset, &chosen);
        }
        let mut count = 0;
        self.update(self.overlapping(index, offsets), |range| {
            if chosen(range) {
                change(range);
                count += range.len();
            }
            Fate::Stays
        });
        count
    }

    /// Looks at each range in these places, and then joins those that have become alike.
    pub fn update(&mut self, places: Range<usize>, mut visit: impl FnMut(&mut Acquired) -> Fate) {
        let with_next = places.start..self.ranges.len().min(places.end + 1);
        let mut kept = places.start;
        for place in with_next.clone() {
            let mut range = self.ranges[place];
            self.totals.remove(&range);
            if places.contains(&place) && visit(&mut range) == Fate::Goes {
                continue;
            }
            if let Some(before) = self.ranges[..kept].last().filter(|it| it.runs_into(&range)) {
                self.totals.remove(before);
                (range.first, kept) = (before.first, kept - 1);
            }
            self.totals.add(&range);
            self.ranges[kept] = range;
            kept += 1;
        }
        self.ranges.take_all(kept..with_next.end);
    }

    fn split(&mut self, index: usize, offset: i64, chosen: impl Fn(&Acquired) -> bool) {
        let place = self.overlapping(index, offset..offset).start;
        let Some(&whole) = self.ranges.get(place) else { return };
        if whole.index as usize == index && whole.first < offset && chosen(&whole) {
            let parts = [Acquired { end: offset, ..whole }, Acquired { first: offset, ..whole }];
            self.totals.remove(&whole);
            parts.iter().for_each(|part| self.totals.add(part));
            self.ranges[place] = parts[0];
            self.ranges.put(place + 1, parts[1]);
        }
    }
}
