//! The partitions that a member holds, those that it should hold, and the steps between the two.

use core::time::Duration;

use super::event::Reason;
use super::topics::NO_ID;
use crate::storage::{Full, Limits, Rows, Storage, Table};

/// In place of a topic's index: a topic id with no name yet.
pub(super) const UNRESOLVED: u32 = u32::MAX;
/// In place of a topic's index: an opaque assignment, which is handed over like one partition.
pub(super) const OPAQUE: u32 = u32::MAX - 1;

/// Each change is made first and told to the host later, so most states come in pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Hold {
    #[default]
    Granted,
    Owned,
    ToRevoke,
    Revoking,
    Lost,
    /// Kept only while the event that lists it is being read.
    Gone,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    pub(super) id: [u8; 16],
    /// An index into the topic table.
    pub(super) topic: u32,
    pub(super) index: i32,
    pub(super) hold: Hold,
    /// Listed by the latest event.
    pub(super) shown: bool,
}

type Key = ([u8; 16], u32, i32);

impl Slot {
    pub(super) fn new(id: [u8; 16], topic: u32, index: i32) -> Self {
        Self { id, topic, index, ..Self::default() }
    }

    /// Ours, as far as the group is concerned.
    pub(super) fn is_held(&self) -> bool {
        !matches!(self.hold, Hold::Lost | Hold::Gone)
    }

    /// Ours, as far as the host has been told and is still true.
    pub(super) fn is_announced(&self) -> bool {
        self.is_held() && self.hold != Hold::Granted
    }

    /// The partition as the coordinator names it: by topic id if it has one.
    fn by_id(&self) -> Key {
        (self.id, if self.id == NO_ID { self.topic } else { 0 }, self.index)
    }

    fn by_name(&self) -> Key {
        (NO_ID, self.topic, self.index)
    }
}

fn contains(slots: &[Slot], slot: &Slot, key: fn(&Slot) -> Key) -> bool {
    slots.binary_search_by_key(&key(slot), key).is_ok()
}

#[derive(Clone, Copy)]
pub(super) struct Revocation {
    pub(super) reason: Reason,
    pub(super) deadline: Duration,
    pub(super) told: bool,
}

pub(super) struct Ownership<S: Storage> {
    /// In order of topic name and partition.
    pub(super) slots: Rows<S::Partitions<Slot>>,
    /// The latest assignment, in the order of [`Slot::by_id`]. It outlives an eager revocation,
    /// for the sticky assignor's sake.
    pub(super) target: Rows<S::Partitions<Slot>>,
    /// Set while any slot is `ToRevoke` or `Revoking`.
    pub(super) revocation: Option<Revocation>,
    /// A `Lost` event is owed.
    pub(super) lost: Option<Reason>,
    /// An `Assigned` event is owed.
    pub(super) assigned: Option<Reason>,
    /// The target may lack something that is held.
    pub(super) review_due: bool,
    /// The target may have something that is not held.
    pub(super) grant_due: bool,
    /// The target has a topic id with no name.
    pub(super) unresolved: bool,
    any_shown: bool,
}

impl<S: Storage> Ownership<S> {
    pub(super) const fn new() -> Self {
        Self {
            slots: Rows::new(Table::Partitions),
            target: Rows::new(Table::Partitions),
            revocation: None,
            lost: None,
            assigned: None,
            review_due: false,
            grant_due: false,
            unresolved: false,
            any_shown: false,
        }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.slots.reset(limits);
        self.target.reset(limits);
        self.lose_all(Reason::Closing);
        self.lost = None;
    }

    pub(super) fn set_target(&mut self, mut slots: impl Iterator<Item = Slot>) -> Result<(), Full> {
        self.target.clear();
        while let Some(slot) = slots.next() {
            if let Err(full) = self.target.push(slot) {
                return Err(Full { needed: full.needed.saturating_add(slots.count()), ..full });
            }
        }
        crate::sort::by_key(&mut self.target, Slot::by_id);
        let mut previous = None;
        self.target.retain(|slot| previous.replace(slot.by_id()) != Some(slot.by_id()));
        self.review_due = true;
        self.grant_due = true;
        Ok(())
    }

    /// The slots of the target that have this topic id and no name.
    pub(super) fn unnamed(&mut self, id: [u8; 16]) -> impl Iterator<Item = &mut Slot> {
        let start = self.target.partition_point(|slot| slot.id < id);
        let rest = self.target[start..].iter_mut();
        rest.take_while(move |slot| slot.id == id && slot.topic == UNRESOLVED)
    }

    pub(super) fn name(&mut self, id: [u8; 16], topic: u32) {
        self.unnamed(id).for_each(|slot| slot.topic = topic);
    }

    /// Brings `unresolved` up to date.
    pub(super) fn check_names(&mut self) {
        self.unresolved = self.target.iter().any(|slot| slot.topic == UNRESOLVED);
    }

    /// Starts to revoke what the target lacks. Returns whether anything is given up.
    pub(super) fn revoke_unwanted(&mut self, reason: Reason, deadline: Duration) -> bool {
        self.review_due = false;
        self.revoke(reason, deadline, false)
    }

    pub(super) fn revoke_all(&mut self, reason: Reason, deadline: Duration) {
        self.review_due = false;
        self.grant_due = false;
        self.assigned = None;
        self.revoke(reason, deadline, true);
    }

    fn revoke(&mut self, reason: Reason, deadline: Duration, all: bool) -> bool {
        let (mut any, mut to_tell) = (false, false);
        self.slots.retain(|slot| {
            let active = matches!(slot.hold, Hold::Granted | Hold::Owned);
            if !active || (!all && contains(&self.target, slot, Slot::by_id)) {
                return true;
            }
            any = true;
            // What the host never heard of needs no hand-over.
            let known = slot.hold == Hold::Owned;
            to_tell |= known;
            slot.hold = Hold::ToRevoke;
            known
        });
        if to_tell {
            self.announce_revocation(reason, deadline);
        }
        any
    }

    /// Owes the host a `Revoke` event. A deadline never moves back.
    pub(super) fn announce_revocation(&mut self, reason: Reason, deadline: Duration) {
        let deadline = self.revocation.map_or(deadline, |earlier| earlier.deadline.min(deadline));
        self.revocation = Some(Revocation { reason, deadline, told: false });
    }

    /// Takes up what the target adds. Returns whether there was anything.
    pub(super) fn grant(&mut self) -> Result<bool, Full> {
        self.grant_due = false;
        self.sweep();
        let before = self.slots.len();
        for slot in self.target.iter().filter(|slot| slot.topic != UNRESOLVED) {
            if !contains(&self.slots[..before], slot, Slot::by_name) {
                self.slots.push(*slot)?;
            }
        }
        crate::sort::by_key(&mut self.slots, Slot::by_name);
        // A topic that was made again can be in the target under both of its ids.
        let mut previous = None;
        self.slots.retain(|slot| previous.replace(slot.by_name()) != Some(slot.by_name()));
        Ok(self.slots.len() > before)
    }

    /// Drops what the host was told to revoke.
    pub(super) fn release(&mut self) {
        self.slots.retain(|slot| slot.hold != Hold::Revoking);
        if !self.slots.iter().any(|slot| slot.hold == Hold::ToRevoke) {
            self.revocation = None;
        }
    }

    pub(super) fn lose_revoking(&mut self, reason: Reason) {
        self.revocation = None;
        for slot in self.slots.iter_mut() {
            if matches!(slot.hold, Hold::ToRevoke | Hold::Revoking) {
                slot.hold = Hold::Lost;
                self.lost.get_or_insert(reason);
            }
        }
    }

    pub(super) fn lose_all(&mut self, reason: Reason) {
        self.revoke_all(reason, Duration::ZERO);
        self.lose_revoking(reason);
        self.target.clear();
        self.unresolved = false;
    }

    /// Moves the slots in state `from` to `to`, and marks them as those of the next event.
    pub(super) fn show(&mut self, from: Hold, to: Hold) {
        self.sweep();
        for slot in self.slots.iter_mut().filter(|slot| slot.hold == from) {
            slot.hold = to;
            slot.shown = true;
        }
        self.any_shown = true;
    }

    /// Clears away what the latest event left.
    pub(super) fn sweep(&mut self) {
        if core::mem::take(&mut self.any_shown) {
            self.slots.retain(|slot| {
                slot.shown = false;
                slot.hold != Hold::Gone
            });
        }
    }

    /// Every reference to a row of the topic table.
    pub(super) fn topic_indexes(&mut self) -> impl Iterator<Item = &mut u32> {
        let slots = self.slots.iter_mut().chain(self.target.iter_mut());
        slots.map(|slot| &mut slot.topic).filter(|topic| **topic < OPAQUE)
    }
}
