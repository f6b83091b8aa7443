//! Every batch and its memory. A batch is known by its *slot*, which holds it until its last report.
//!
//! A free slot keeps its buffer for the next batch. Such spare buffers count towards the limit, and
//! are dropped when their memory is needed.

use core::{
    iter,
    ops::{Index, IndexMut},
    time::Duration,
};

use super::batch::{Batch, Place};
use crate::storage::{Buffer, List, Storage};

/// A buffer starts at this size, so that thousands of quiet partitions fit the default limit.
const SMALLEST_BUFFER: usize = 1024;

pub(super) struct Batches<S: Storage> {
    slots: S::Batches<Batch<S::Buffer>>,
    /// The first free slot that has a buffer, and the first that has none.
    spare: Option<u32>,
    vacant: Option<u32>,
    /// The first and the last batch that await their report.
    unreported: Option<(u32, u32)>,
    /// The bytes of all buffers that can grow.
    used: usize,
    limit: usize,
    next_serial: u64,
}

impl<S: Storage> Batches<S> {
    pub const NONE: Self = Self {
        slots: List::EMPTY,
        spare: None,
        vacant: None,
        unreported: None,
        used: 0,
        limit: 0,
        next_serial: 0,
    };

    pub fn set_limit(&mut self, bytes: usize) {
        self.limit = bytes;
    }

    pub fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// The slots of a queue, from `first` on.
    pub fn queue(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        iter::successors(first, |&slot| self[slot].next)
    }

    /// Begins a batch with room for `needed` bytes, which may grow to `most`.
    pub fn begin(
        &mut self,
        now: Duration,
        place: Place,
        needed: usize,
        most: usize,
    ) -> Option<u32> {
        let slot = self.take_slot()?;
        // A buffer that a large record has left would take the memory of many batches.
        if self[slot].buffer.bytes().len() / 2 > most.max(SMALLEST_BUFFER) {
            self.resize(slot, 0);
        }
        if !self.grow(slot, needed, most) {
            self.free(slot);
            return None;
        }
        let serial = self.next_serial;
        self.next_serial += 1;
        self[slot].begin(now, serial, place);
        Some(slot)
    }

    /// Gives a batch room for `needed` bytes, and for up to `most`. Says whether there was memory.
    pub fn grow(&mut self, slot: u32, needed: usize, most: usize) -> bool {
        let len = self[slot].buffer.bytes().len();
        if needed <= len || S::Buffer::FIXED_LEN.is_some() {
            return needed <= len;
        }
        let wanted = len.saturating_mul(4).max(SMALLEST_BUFFER).min(most).max(needed);
        while wanted - len > self.limit - self.used && self.drop_spare() {}
        let size = wanted.min(len + (self.limit - self.used));
        if size >= needed {
            self.resize(slot, size);
        }
        size >= needed
    }

    pub fn free(&mut self, slot: u32) {
        let has_buffer = !self[slot].buffer.bytes().is_empty();
        let list = if has_buffer { &mut self.spare } else { &mut self.vacant };
        self.slots[slot as usize].next = list.replace(slot);
    }

    /// Gives the memory of a burst back.
    pub fn drop_spares(&mut self) {
        while S::Buffer::FIXED_LEN.is_none() && self.drop_spare() {}
    }

    pub fn push_unreported(&mut self, slot: u32) {
        self[slot].next_unreported = None;
        let first = self.unreported.map_or(slot, |(first, last)| {
            self[last].next_unreported = Some(slot);
            first
        });
        self.unreported = Some((first, slot));
    }

    pub fn pop_unreported(&mut self) -> Option<u32> {
        let (first, last) = self.unreported?;
        self.unreported = self[first].next_unreported.map(|second| (second, last));
        Some(first)
    }

    fn take_slot(&mut self) -> Option<u32> {
        let list = if self.spare.is_some() { &mut self.spare } else { &mut self.vacant };
        if let Some(slot) = *list {
            *list = self.slots[slot as usize].next;
            return Some(slot);
        }
        self.slots.append(Batch::FREE).ok().map(|()| self.slots.len() as u32 - 1)
    }

    fn drop_spare(&mut self) -> bool {
        let Some(slot) = self.spare else { return false };
        self.spare = self[slot].next;
        self.resize(slot, 0);
        self.free(slot);
        true
    }

    fn resize(&mut self, slot: u32, len: usize) {
        if S::Buffer::FIXED_LEN.is_none() {
            self.used = self.used - self[slot].buffer.bytes().len() + len;
            self[slot].buffer.resize(len);
        }
    }
}

impl<S: Storage> Index<u32> for Batches<S> {
    type Output = Batch<S::Buffer>;

    #[inline]
    fn index(&self, slot: u32) -> &Self::Output {
        &self.slots[slot as usize]
    }
}

impl<S: Storage> IndexMut<u32> for Batches<S> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Self::Output {
        &mut self.slots[slot as usize]
    }
}
