//! The records of one partition that the application has given back, by when they are due again.

use core::time::Duration;

use crate::storage::List;

/// The order of the fields is the order in which records come again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Retry {
    pub due: Duration,
    pub offset: i64,
    pub attempt: u16,
}

/// A binary heap, since a store that is down has every record given back. The standard library's
/// needs an allocator.
pub(crate) struct Retries<L>(L);

impl<L: List<Retry>> Retries<L> {
    pub const EMPTY: Self = Self(L::EMPTY);

    pub fn has_room(&self) -> bool {
        self.0.len() < L::CAPACITY
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.0.first().map(|retry| retry.due)
    }

    pub fn push(&mut self, retry: Retry) {
        let mut at = self.0.len();
        self.0.append(retry);
        while at > 0 && self.0[at] < self.0[(at - 1) / 2] {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    /// How many are due, up to `most`. If they are fewer, `note_later` hears when the next is.
    pub fn count_due(&self, now: Duration, most: u32, note_later: &mut dyn FnMut(Duration)) -> u32 {
        self.count_from(0, now, most, note_later)
    }

    /// The recursion is as deep as the heap.
    fn count_from(
        &self,
        at: usize,
        now: Duration,
        most: u32,
        note_later: &mut dyn FnMut(Duration),
    ) -> u32 {
        let Some(retry) = self.0.get(at).filter(|_| most > 0) else { return 0 };
        if retry.due > now {
            note_later(retry.due);
            return 0;
        }
        let count = 1 + self.count_from(2 * at + 1, now, most - 1, note_later);
        count + self.count_from(2 * at + 2, now, most - count, note_later)
    }

    /// Takes the one that is due first.
    pub fn pop(&mut self) -> Option<Retry> {
        let (first, last) = (*self.0.first()?, self.0.len() - 1);
        self.0.swap(0, last);
        self.0.take(last);
        let mut at = 0;
        while let Some(child) = (2 * at + 1..last.min(2 * at + 3)).min_by_key(|&it| self.0[it])
            && self.0[child] < self.0[at]
        {
            self.0.swap(at, child);
            at = child;
        }
        Some(first)
    }

    pub(super) fn clear(&mut self) {
        self.0.empty();
    }
}

/// The latest attempt at each unfinished record that was given back more than once, by offset. The
/// window can tell only the first attempt from the others.
pub(crate) struct Attempts<L>(L);

impl<L: List<(i64, u16)>> Attempts<L> {
    pub const EMPTY: Self = Self(L::EMPTY);

    /// That of a record which was given back.
    pub fn latest(&self, offset: i64) -> u32 {
        self.find(offset).map_or(1, |at| self.0[at].1.into())
    }

    pub fn has_room_for(&self, offset: i64, attempt: u16) -> bool {
        attempt <= 1 || self.0.len() < L::CAPACITY || self.find(offset).is_ok()
    }

    pub fn set(&mut self, offset: i64, attempt: u16) {
        match self.find(offset) {
            Ok(at) => self.0[at].1 = attempt,
            Err(at) if attempt > 1 => self.0.put(at, (offset, attempt)),
            Err(_) => {}
        }
    }

    pub fn remove(&mut self, offset: i64) {
        if let Ok(at) = self.find(offset) {
            self.0.take(at);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.empty();
    }

    fn find(&self, offset: i64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&offset, |&(offset, _)| offset)
    }
}
