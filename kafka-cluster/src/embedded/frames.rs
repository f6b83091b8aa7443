//! The frames that the network keeps for its machine, and lends to the application.

use core::{fmt, mem, ops::Deref};

use super::memory::{Buffer, Memory};
use crate::{Error, FrameId, storage::List};

/// A kept frame that the application reads outside the lock. It must be
/// [taken back](super::Shared::take_back), or a network with fixed buffers has one too few.
pub struct LentFrame<M: Memory> {
    id: FrameId,
    buffer: M::Buffer,
    len: usize,
}

impl<M: Memory> Deref for LentFrame<M> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl<M: Memory> fmt::Debug for LentFrame<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LentFrame").field("id", &self.id).field("len", &self.len).finish()
    }
}

enum Slot<B> {
    Free,
    Kept { buffer: B, len: usize },
    Lent,
}

/// By [`FrameId::index`].
pub(super) struct Frames<M: Memory>(M::Frames<Slot<M::Buffer>>);

impl<M: Memory> Frames<M> {
    pub const EMPTY: Self = Self(List::EMPTY);

    /// Takes the buffer, and leaves an empty one.
    pub fn keep(&mut self, id: FrameId, buffer: &mut M::Buffer, len: usize) -> Result<(), Error> {
        while self.0.len() <= id.index() {
            let full = Error::Full { table: "FRAMES", capacity: self.0.len() };
            self.0.append(Slot::Free).map_err(|_| full)?;
        }
        // The machine bounds its memory by the lengths of its frames.
        buffer.trim(len);
        self.0[id.index()] = Slot::Kept { buffer: mem::take(buffer), len };
        Ok(())
    }

    pub fn release(&mut self, id: FrameId, memory: &mut M) {
        let slot = self.0.get_mut(id.index()).map(|slot| mem::replace(slot, Slot::Free));
        if let Some(Slot::Kept { buffer, .. }) = slot {
            memory.put_receive_buffer(buffer);
        }
    }

    pub fn lend(&mut self, id: FrameId) -> Option<LentFrame<M>> {
        let slot = self.0.get_mut(id.index())?;
        let Slot::Kept { buffer, len } = slot else { return None };
        let frame = LentFrame { id, buffer: mem::take(buffer), len: *len };
        *slot = Slot::Lent;
        Some(frame)
    }

    pub fn take_back(&mut self, LentFrame { id, buffer, len }: LentFrame<M>, memory: &mut M) {
        match self.0.get_mut(id.index()) {
            Some(slot @ Slot::Lent) => *slot = Slot::Kept { buffer, len },
            // The machine has released it meanwhile.
            _ => memory.put_receive_buffer(buffer),
        }
    }
}
