//! The large payloads that an encoder leaves out of its buffer, so that they need not be copied.

use alloc::vec::Vec;

use bytes::Bytes;

/// Below this, a copy is cheaper than one more chunk for the socket to gather.
const SMALLEST_SHARED: usize = 1024;

/// The payloads that were left out of a buffer, and where they belong.
#[derive(Debug)]
pub(crate) struct Gaps {
    /// In the order of their addresses.
    owners: Vec<Bytes>,
    /// In the order of their positions.
    gaps: Vec<(usize, Bytes)>,
    size: usize,
}

impl Gaps {
    pub(crate) fn new(owners: &[Bytes]) -> Self {
        let mut owners = owners.to_vec();
        owners.sort_unstable_by_key(|owner| (owner.as_ptr(), owner.len()));
        Self { owners, gaps: Vec::new(), size: 0 }
    }

    /// Starts over, for another pass over the same message.
    pub(crate) fn clear(&mut self) {
        self.gaps.clear();
        self.size = 0;
    }

    /// Notes that `payload` belongs at `position`, if it is worth sharing and has an owner.
    pub(crate) fn leave_out(&mut self, position: usize, payload: &[u8]) -> bool {
        if payload.len() < SMALLEST_SHARED {
            return false;
        }
        let range = payload.as_ptr_range();
        let before = self.owners.partition_point(|owner| owner.as_ptr() <= range.start);
        match self.owners[..before].last() {
            Some(owner) if range.end <= owner.as_ptr_range().end => {
                self.gaps.push((position, owner.slice_ref(payload)));
                self.size = self.size.saturating_add(payload.len());
                true
            }
            _ => false,
        }
    }

    /// Follows the bytes after `position` as they move.
    pub(crate) fn shift(&mut self, position: usize, distance: usize) {
        for (at, _) in self.gaps.iter_mut().rev().take_while(|(at, _)| *at > position) {
            *at += distance;
        }
    }

    /// Forgets the payloads that belong after `position`.
    #[cfg(feature = "proxy")]
    pub(crate) fn truncate(&mut self, position: usize) {
        while let Some((_, payload)) = self.gaps.pop_if(|(at, _)| *at > position) {
            self.size -= payload.len();
        }
    }

    /// The total size of what was left out.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The whole frame: `rest`, with each payload in its place.
    pub(crate) fn into_chunks(self, rest: Bytes) -> Vec<Bytes> {
        let (mut chunks, mut start) = (Vec::with_capacity(2 * self.gaps.len() + 1), 0);
        for (position, payload) in self.gaps {
            chunks.extend([rest.slice(start..position), payload]);
            start = position;
        }
        chunks.push(rest.slice(start..));
        chunks.retain(|chunk| !chunk.is_empty());
        chunks
    }
}
