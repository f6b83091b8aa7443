use core::mem;

use super::AssignError;

/// An empty slot in a table of indexes.
pub(super) const NONE: u32 = u32::MAX;

/// Working memory, cut into tables front to back.
#[derive(Debug)]
pub struct Scratch<'s> {
    free: &'s mut [u32],
}

/// Only the entry point knows the figures; it fills them in with [`name_capacity`].
const FULL: AssignError = AssignError::ScratchTooSmall { needed: 0, capacity: 0 };

impl<'s> Scratch<'s> {
    pub(super) fn new(free: &'s mut [u32]) -> Self {
        Self { free }
    }

    /// Takes a table of `len` words, each set to `fill`.
    pub fn take(&mut self, len: usize, fill: u32) -> Result<&'s mut [u32], AssignError> {
        let table = self.take_dirty(len)?;
        table.fill(fill);
        Ok(table)
    }

    /// Takes a table that the caller will overwrite whole.
    pub(super) fn take_dirty(&mut self, len: usize) -> Result<&'s mut [u32], AssignError> {
        if len > self.free.len() {
            return Err(FULL);
        }
        let (table, free) = mem::take(&mut self.free).split_at_mut(len);
        self.free = free;
        Ok(table)
    }

    pub(super) fn take_rows<const N: usize>(
        &mut self,
        len: usize,
        fill: [u32; N],
    ) -> Result<&'s mut [[u32; N]], AssignError> {
        let (rows, _) = self.take_dirty(len.saturating_mul(N))?.as_chunks_mut();
        rows.fill(fill);
        Ok(rows)
    }

    /// Takes the table `0, 1, .. len - 1`.
    pub(super) fn take_indexes(&mut self, len: usize) -> Result<&'s mut [u32], AssignError> {
        let table = self.take_dirty(len)?;
        table.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
        Ok(table)
    }

    /// Takes a table whose length is known only once `fill` has pushed to it.
    pub(super) fn collect(
        &mut self,
        fill: impl FnOnce(&mut Growing<'_>) -> Result<(), AssignError>,
    ) -> Result<&'s mut [u32], AssignError> {
        let mut table = Growing { words: self.free, len: 0 };
        fill(&mut table)?;
        let len = table.len;
        self.take_dirty(len)
    }

    /// Lends the free part: what is taken from the loan is free again when it ends.
    pub(super) fn lend(&mut self) -> Scratch<'_> {
        Scratch { free: self.free }
    }
}

/// The last table of a [`Scratch`], while it still grows.
pub(super) struct Growing<'a> {
    words: &'a mut [u32],
    len: usize,
}

impl Growing<'_> {
    pub(super) fn len(&self) -> u32 {
        self.len as u32
    }

    pub(super) fn push<const N: usize>(&mut self, row: [u32; N]) -> Result<(), AssignError> {
        if self.len + N > i32::MAX as usize {
            return Err(AssignError::TooLarge);
        }
        self.words.get_mut(self.len..self.len + N).ok_or(FULL)?.copy_from_slice(&row);
        self.len += N;
        Ok(())
    }
}

/// Completes a [`AssignError::ScratchTooSmall`]; other errors pass unchanged.
pub(super) fn name_capacity(
    error: AssignError,
    capacity: usize,
    needed: impl FnOnce() -> usize,
) -> AssignError {
    match error {
        AssignError::ScratchTooSmall { .. } => {
            AssignError::ScratchTooSmall { needed: needed(), capacity }
        }
        other => other,
    }
}

/// The size of several tables, each given as rows and words to a row.
pub(super) fn words<const N: usize>(tables: [(usize, usize); N]) -> usize {
    tables.iter().fold(0, |sum, (rows, width)| sum.saturating_add(rows.saturating_mul(*width)))
}

/// Turns counts into the positions where each one's stretch starts, and returns their sum.
pub(super) fn counts_to_starts(counts: &mut [u32]) -> u32 {
    counts.iter_mut().fold(0, |start, count| start + mem::replace(count, start))
}
