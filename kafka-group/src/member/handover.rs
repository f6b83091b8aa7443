//! Moving from one assignment to the next, and telling the host of each step.

use core::time::Duration;

use super::error::Error;
use super::event::{Event, Partitions, Reason};
use super::ownership::{Hold, Slot};
use super::topics::NO_ID;
use super::{Member, Stage};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// The next thing that the host must know. Drain these after every input.
    pub fn poll_event(&mut self) -> Option<Event<'_>> {
        if let Some(reason) = self.owned.lost.take() {
            self.owned.show(Hold::Lost, Hold::Gone);
            return Some(Event::Lost { partitions: self.partitions(|slot| slot.shown), reason });
        }
        if self.owned.grant_due {
            // New partitions were waiting for the room that the lost ones took.
            self.settle();
        }
        if let Some(revocation) =
            self.owned.revocation.as_mut().filter(|revocation| !revocation.told)
        {
            revocation.told = true;
            let (reason, deadline) = (revocation.reason, revocation.deadline);
            self.owned.show(Hold::ToRevoke, Hold::Revoking);
            return Some(Event::Revoke {
                partitions: self.partitions(|slot| slot.shown),
                reason,
                deadline,
            });
        }
        if let Some(reason) = self.owned.assigned.take() {
            self.owned.show(Hold::Granted, Hold::Owned);
            return Some(Event::Assigned {
                partitions: self.partitions(|slot| slot.shown),
                reason,
            });
        }
        if core::mem::take(&mut self.state.duty.lead_untold) {
            return Some(Event::Lead);
        }
        if let Some(warning) = self.state.warning.take() {
            return Some(Event::Problem(warning));
        }
        let ended = self.state.stage == Stage::Ended;
        let outcome = self.state.outcome.take_if(|_| ended)?;
        Some(outcome.map_or_else(Event::Failed, |()| Event::Closed))
    }

    pub(crate) fn warn(&mut self, warning: Error) {
        self.state.warning = Some(warning);
    }

    /// The partitions that have been announced, and not yet released or lost.
    pub fn assignment(&self) -> Partitions<'_> {
        self.partitions(Slot::is_announced)
    }

    /// The id under which a topic's partitions were assigned (KIP-848), if any are ours.
    pub fn assigned_topic_id(&self, name: &str) -> Option<[u8; 16]> {
        let topic = self.topics.names().find(name).ok()? as u32;
        let rest = &self.owned.slots[self.owned.slots.partition_point(|slot| slot.topic < topic)..];
        let mut own = rest.iter().take_while(|slot| slot.topic == topic);
        own.find(|slot| slot.is_announced()).map(|slot| slot.id).filter(|id| *id != NO_ID)
    }

    fn partitions(&self, filter: fn(&Slot) -> bool) -> Partitions<'_> {
        Partitions { names: self.topics.names(), slots: &self.owned.slots, filter }
    }

    /// When the partitions being revoked will count as lost; `None` if no release is owed.
    pub fn revocation_deadline(&self) -> Option<Duration> {
        self.owned.revocation.map(|revocation| revocation.deadline)
    }

    /// Gives up the partitions of every [`Event::Revoke`] polled so far. Only now is the group
    /// told.
    pub fn release(&mut self, now: Duration) {
        self.handle_timeout(now);
        let Some(revocation) = self.owned.revocation else { return };
        match self.overrun() {
            // The application is still busy with them, which is no clean hand-over.
            Some(reason) if revocation.told => self.owned.lose_revoking(reason),
            _ => self.owned.release(),
        }
        self.end_revocation();
        self.settle();
    }

    pub(super) fn expire_revocation(&mut self) {
        self.owned.lose_revoking(self.overrun().unwrap_or(Reason::RevocationExpired));
        self.end_revocation();
    }

    fn end_revocation(&mut self) {
        if !self.settings.is_classic() {
            self.state.unsent.owned = true;
            // The coordinator may have given some of them back meanwhile.
            self.owned.grant_due = true;
        }
    }

    /// Revokes first, and takes up new partitions only when that is done.
    pub(super) fn reconcile(&mut self) {
        self.start_rejoin();
        let now = self.state.clocks.now;
        if self.owned.review_due {
            let reason = self.state.history.ongoing().unwrap_or(Reason::AssignmentChanged);
            let gives_up = self.owned.revoke_unwanted(reason, self.handover_deadline());
            if core::mem::take(&mut self.state.owes_nothing) && gives_up {
                self.owned.lose_revoking(Reason::Evicted { code: crate::code::UNKNOWN_MEMBER_ID });
            }
            self.state.owes_round |= gives_up && self.settings.is_classic();
            if gives_up {
                self.state.history.begin(now, reason);
                if self.settings.is_classic() {
                    self.state.rejoin.get_or_insert(Reason::PartitionsReleased);
                } else if self.owned.revocation.is_none() {
                    self.end_revocation();
                }
            }
        }
        if self.owned.grant_due && self.may_grant() {
            self.grant();
            self.start_rejoin();
        }
    }

    fn start_rejoin(&mut self) {
        if let Some(reason) = self.state.rejoin.filter(|_| self.settings.is_classic()) {
            self.state.history.begin(self.state.clocks.now, reason);
            if self.settings.is_eager() && self.owned.revocation.is_none() {
                self.owned.revoke_all(reason, self.handover_deadline());
            }
        }
    }

    fn may_grant(&self) -> bool {
        // A KIP-848 coordinator passes on at once whatever a heartbeat does not list as owned. So
        // the target is safe to act on only when the latest heartbeat has been answered.
        let answered = self.state.link.flight.is_none() && !self.state.unsent.settings;
        self.owned.revocation.is_none()
            && self.owned.lost.is_none()
            && !self.state.session_in_doubt
            && (self.settings.is_classic() || answered)
    }

    fn grant(&mut self) {
        let granted = match self.owned.grant() {
            Ok(granted) => granted,
            Err(full) => return self.fail(full.into()),
        };
        let state = &mut self.state;
        if granted {
            state.history.begin(state.clocks.now, Reason::AssignmentChanged);
        }
        // Some brokers repeat the assignment whenever they are told what we own. So the reply to
        // such a heartbeat does not hasten the next.
        state.unsent.owned |= granted || !state.has_sent_owned;
        state.unsent.owned_in_time = true;
        if let Some(reason) = state.history.ongoing().filter(|_| granted || !self.owned.unresolved)
        {
            self.owned.assigned.get_or_insert(reason);
            state.history.complete(state.clocks.now);
        }
    }
}
