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
