//! Writing a frame without copying its large payloads.

use alloc::vec::Vec;

use bytes::Bytes;

use super::encoder::Encoder;
use super::error::EncodeError;
use super::message::{Body, Envelope, append};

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

    /// The total size of what was left out.
    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

/// A frame as chunks, of which the large payloads share the memory of `owners`.
pub(crate) fn encode(
    envelope: Envelope<'_>,
    body: &dyn Body,
    version: i16,
    owners: &[Bytes],
) -> Result<Vec<Bytes>, EncodeError> {
    let mut owners = owners.to_vec();
    owners.sort_unstable_by_key(|owner| (owner.as_ptr(), owner.len()));
    let mut gaps = Gaps { owners, gaps: Vec::new(), size: 0 };
    let mut rest = Vec::new();
    append(&mut rest, |room| {
        gaps.gaps.clear();
        gaps.size = 0;
        envelope.encode(body, version, Encoder::with_gaps(room, &mut gaps))
    })?;

    let (rest, mut start) = (Bytes::from(rest), 0);
    let mut chunks = Vec::with_capacity(2 * gaps.gaps.len() + 1);
    for (position, payload) in gaps.gaps {
        chunks.extend([rest.slice(start..position), payload]);
        start = position;
    }
    chunks.push(rest.slice(start..));
    chunks.retain(|chunk| !chunk.is_empty());
    Ok(chunks)
}
