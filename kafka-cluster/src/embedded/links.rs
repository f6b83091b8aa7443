//! What the machine has asked of each connection, until that connection's future gets to it.

use core::mem;

use super::{
    memory::{Buffer, Memory},
    runtime::Address,
};
use crate::{
    Error, Link,
    storage::{InlineText, List, Text},
};

pub(super) struct OwnedAddress {
    /// No name in the DNS is longer. A longer one is cut, and then does not resolve either.
    host: InlineText<255>,
    port: u16,
    first_address: usize,
}

struct Slot<B> {
    /// The connection that the machine wants here.
    link: Option<Link>,
    /// It is taken when connecting starts.
    address: Option<OwnedAddress>,
    /// It is empty while its connection writes from it. Then only one that grows can take more.
    outbox: B,
    queued: usize,
}

/// By [`Link::index`].
pub(super) struct Links<M: Memory>(M::Links<Slot<M::Buffer>>);

impl<M: Memory> Links<M> {
    pub const EMPTY: Self = Self(List::EMPTY);

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn open(&mut self, link: Link, address: OwnedAddress, memory: &mut M) -> Result<(), Error> {
        while self.0.len() <= link.index() {
            let full = Error::Full { table: "LINKS", capacity: self.0.len() };
            let slot =
                Slot { link: None, address: None, outbox: memory.take_send_buffer(), queued: 0 };
            self.0.append(slot).map_err(|_| full)?;
        }
        let slot = &mut self.0[link.index()];
        (slot.link, slot.address, slot.queued) = (Some(link), Some(address), 0);
        Ok(())
    }

    pub fn is_open(&self, link: Link) -> bool {
        self.0.get(link.index()).is_some_and(|slot| slot.link == Some(link))
    }

    pub fn close(&mut self, link: Link) {
        if let Some(slot) = self.slot(link) {
            slot.link = None;
        }
    }

    pub fn take_address(&mut self, index: usize) -> Option<(Link, OwnedAddress)> {
        let slot = self.0.get_mut(index)?;
        Some((slot.link?, slot.address.take()?))
    }

    /// Says whether the request is dealt with. One for a link that has closed is dropped.
    pub fn enqueue(&mut self, link: Link, request: &[u8]) -> bool {
        let Some(slot) = self.slot(link) else { return true };
        let end = slot.queued + request.len();
        slot.outbox.grow(end);
        let Some(room) = slot.outbox.get_mut(slot.queued..end) else { return false };
        room.copy_from_slice(request);
        slot.queued = end;
        true
    }

    /// The outbox, if it has something to write, and how much.
    pub fn take_outbox(&mut self, link: Link) -> Option<(M::Buffer, usize)> {
        let slot = self.slot(link).filter(|slot| slot.queued > 0)?;
        Some((mem::take(&mut slot.outbox), mem::take(&mut slot.queued)))
    }

    pub fn return_outbox(&mut self, link: Link, outbox: M::Buffer) {
        // The link may have closed, and the next one here needs the buffer as well.
        if let Some(slot) = self.0.get_mut(link.index()).filter(|slot| slot.outbox.is_empty()) {
            slot.outbox = outbox;
        }
    }

    fn slot(&mut self, link: Link) -> Option<&mut Slot<M::Buffer>> {
        self.0.get_mut(link.index()).filter(|slot| slot.link == Some(link))
    }
}

impl OwnedAddress {
    pub fn new(host: &str, port: u16, first_address: usize) -> Self {
        Self { host: Text::clipped(host), port, first_address }
    }

    pub fn borrow(&self) -> Address<'_> {
        Address { host: &self.host, port: self.port, first_address: self.first_address }
    }
}
