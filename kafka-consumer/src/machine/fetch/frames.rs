//! The account of the frames that the host holds for us.
//!
//! A frame is reserved when its fetch is sent, and is released when no partition has a batch in it.

use kafka_cluster::{FrameId, Route};

use crate::{Storage, storage::List};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Use {
    Free,
    /// A fetch is in flight, and may bring `bytes`.
    Reserved,
    /// So many spans lie in it.
    Pinned(u32),
    /// The host is yet to hear that it is free.
    Released,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    state: Use,
    route: Route,
    bytes: usize,
}

pub(in crate::machine) struct Frames<S: Storage> {
    slots: S::Frames<Slot>,
}

impl<S: Storage> Frames<S> {
    pub const EMPTY: Self = Self { slots: List::EMPTY };

    /// One frame for the application to work on, and one on its way.
    pub const PER_ROUTE: usize = 2;

    /// How many more bytes a route may ask for under `budget`, if it may fetch at all.
    pub fn allowance(&self, route: Route, budget: usize) -> Option<usize> {
        let in_use = self.slots.iter().filter(|slot| slot.state != Use::Free);
        let has_slot = in_use.clone().count() < <S::Frames<Slot>>::CAPACITY && !self.is_full(route);
        let left = budget.saturating_sub(in_use.map(|slot| slot.bytes).sum());
        (has_slot && left > 0).then_some(left)
    }

    /// Whether a route has as many frames as one may.
    pub fn is_full(&self, route: Route) -> bool {
        let own = self.slots.iter().filter(|slot| slot.state != Use::Free && slot.route == route);
        own.count() >= Self::PER_ROUTE
    }

    pub fn route_of(&self, frame: FrameId) -> Route {
        self.slots[frame.index()].route
    }

    /// Whether the next fetch leaves no frame for another.
    pub fn is_at_last(&self) -> bool {
        self.slots.iter().filter(|slot| slot.state != Use::Free).count() + 1
            >= <S::Frames<Slot>>::CAPACITY
    }

    /// Takes a slot for a fetch that [`allowance`](Self::allowance) has allowed.
    pub fn reserve(&mut self, route: Route, bytes: usize) {
        let reserved = Slot { state: Use::Reserved, route, bytes };
        match self.slots.iter_mut().find(|slot| slot.state == Use::Free) {
            Some(slot) => *slot = reserved,
            None => _ = self.slots.append(reserved),
        }
    }

    /// Ends a route's reservation. The id stays free unless it is [`pin`](Self::pin)ned next.
    pub fn end_reservation(&mut self, route: Route, bytes: usize) -> Option<FrameId> {
        let index = self
            .slots
            .iter()
            .position(|slot| (slot.state, slot.route) == (Use::Reserved, route))?;
        self.slots[index] = Slot { state: Use::Free, route, bytes };
        Some(FrameId::new(index as u32))
    }

    /// Whether a fetch is in flight on this route.
    pub fn is_reserved_for(&self, route: Route) -> bool {
        self.slots.iter().any(|slot| (slot.state, slot.route) == (Use::Reserved, route))
    }

    pub fn pin(&mut self, frame: FrameId) {
        let state = &mut self.slots[frame.index()].state;
        *state = Use::Pinned(if let Use::Pinned(spans) = *state { spans + 1 } else { 1 });
    }

    pub fn unpin(&mut self, frame: FrameId) {
        let state = &mut self.slots[frame.index()].state;
        if let Use::Pinned(spans) = *state {
            *state = if spans > 1 { Use::Pinned(spans - 1) } else { Use::Released };
        }
    }

    pub fn is_pinned(&self, frame: FrameId) -> bool {
        matches!(self.slots[frame.index()].state, Use::Pinned(_))
    }

    pub fn len_of(&self, frame: FrameId) -> usize {
        self.slots[frame.index()].bytes
    }

    pub fn has_released(&self) -> bool {
        self.slots.iter().any(|slot| slot.state == Use::Released)
    }

    pub fn poll_released(&mut self) -> Option<FrameId> {
        let index = self.slots.iter().position(|slot| slot.state == Use::Released)?;
        self.slots[index].state = Use::Free;
        Some(FrameId::new(index as u32))
    }

    /// The size of the frames that the host holds.
    pub fn bytes(&self) -> usize {
        let held =
            self.slots.iter().filter(|slot| matches!(slot.state, Use::Pinned(_) | Use::Released));
        held.map(|slot| slot.bytes).sum()
    }
}
