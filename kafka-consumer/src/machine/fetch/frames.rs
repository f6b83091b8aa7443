//! The account of the frames that the host holds for us.
//!
//! A frame is reserved when its fetch is sent, and is released when no partition has a batch in it.

use kafka_cluster::{FrameId, Route};

use crate::{Storage, storage::List};

/// The most frames in growable storage. It keeps the searches short.
const MOST_FRAMES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Use {
    Free,
    /// A fetch is in flight, and may bring `bytes`.
    Reserved,
    /// `active` counts the pins of partitions that are not parked.
    Pinned {
        pins: u32,
        active: u32,
    },
    /// The host is yet to hear that it is free.
    Released,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    state: Use,
    route: Route,
    bytes: usize,
}

impl Slot {
    /// Whether it is on its way, or is being read, and so will be free in time.
    fn is_active(&self) -> bool {
        matches!(self.state, Use::Reserved | Use::Pinned { active: 1.., .. })
    }

    fn is_parked(&self) -> bool {
        matches!(self.state, Use::Pinned { active: 0, .. })
    }
}

pub(in crate::machine) struct Frames<S: Storage> {
    slots: S::Frames<Slot>,
}

impl<S: Storage> Frames<S> {
    pub const EMPTY: Self = Self { slots: List::EMPTY };

    /// One frame for the application to work on, and one on its way.
    pub const PER_ROUTE: usize = 2;

    const CAPACITY: usize = match <S::Frames<Slot>>::CAPACITY {
        fixed @ ..MOST_FRAMES => fixed,
        _ => MOST_FRAMES,
    };

    /// How many more bytes may be asked for under `budget`, if there is a frame for them.
    pub fn allowance(&self, budget: usize) -> Option<usize> {
        let left = budget.saturating_sub(self.in_use().map(|slot| slot.bytes).sum());
        (self.in_use().count() < Self::CAPACITY && left > 0).then_some(left)
    }

    /// Whether a route has as many active frames as one may.
    pub fn is_full(&self, route: Route) -> bool {
        let own = self.slots.iter().filter(|slot| slot.is_active() && slot.route == route);
        own.count() >= Self::PER_ROUTE
    }

    pub fn has_active(&self) -> bool {
        self.slots.iter().any(Slot::is_active)
    }

    pub fn has_reserved(&self) -> bool {
        self.slots.iter().any(|slot| slot.state == Use::Reserved)
    }

    /// The frames that only parked partitions pin, with their sizes.
    pub fn parked(&self) -> impl Iterator<Item = (FrameId, usize)> {
        let slots = (0..).zip(self.slots.iter()).filter(|(_, slot)| slot.is_parked());
        slots.map(|(index, slot)| (FrameId::new(index), slot.bytes))
    }

    /// Whether the next fetch leaves no frame for another.
    pub fn is_at_last(&self) -> bool {
        self.in_use().count() + 1 >= Self::CAPACITY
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

    /// Adds a pin that is not active.
    pub fn pin(&mut self, frame: FrameId) {
        match &mut self.slots[frame.index()].state {
            Use::Pinned { pins, .. } => *pins += 1,
            state => *state = Use::Pinned { pins: 1, active: 0 },
        }
    }

    /// Removes a pin that is not active. Says whether that releases the frame.
    pub fn unpin(&mut self, frame: FrameId) -> bool {
        let state = &mut self.slots[frame.index()].state;
        match state {
            Use::Pinned { pins: pins @ 2.., .. } => *pins -= 1,
            _ => *state = Use::Released,
        }
        *state == Use::Released
    }

    /// Changes whether one pin is active. Says whether the frame has no active pin now.
    pub fn set_active(&mut self, frame: FrameId, is_active: bool) -> bool {
        let slot = &mut self.slots[frame.index()];
        if let Use::Pinned { active, .. } = &mut slot.state {
            *active = if is_active { *active + 1 } else { *active - 1 };
        }
        slot.is_parked()
    }

    pub fn is_pinned(&self, frame: FrameId) -> bool {
        matches!(self.slots[frame.index()].state, Use::Pinned { .. })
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
        let end = self.slots.iter().rposition(|slot| slot.state != Use::Free);
        self.slots.shorten(end.map_or(0, |last| last + 1));
        Some(FrameId::new(index as u32))
    }

    /// The size of the frames that the host holds.
    pub fn bytes(&self) -> usize {
        self.in_use().filter(|slot| slot.state != Use::Reserved).map(|slot| slot.bytes).sum()
    }

    fn in_use(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.state != Use::Free)
    }
}
