//! The sync phase: the leader's assignment reaches every member.

use alloc::collections::BTreeMap;
use core::mem;

use super::{ClassicGroup, Phase};
use crate::code;
use crate::coordinator::outbox::Ticket;
use crate::coordinator::step::Step;
use crate::coordinator::{Reply, SyncReply, SyncRequest};

impl ClassicGroup {
    /// Unless this returns an error, the reply has been given or the request is parked.
    pub fn sync(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        request: SyncRequest,
    ) -> Result<(), i16> {
        self.validate_member(&request.member, request.generation)?;
        if request.protocol_type.is_some_and(|named| named != self.protocol_type)
            || request.protocol.is_some_and(|named| Some(named) != self.protocol)
        {
            return Err(code::INCONSISTENT_GROUP_PROTOCOL);
        }
        if !matches!(self.phase, Phase::Completing | Phase::Stable) {
            return Err(code::REBALANCE_IN_PROGRESS);
        }
        let id = request.member.member_id;
        let assigns = self.phase == Phase::Completing && self.leader.as_ref() == Some(&id);
        let assignments = assigns.then(|| BTreeMap::from_iter(request.assignments));
        if let Some(assignments) = &assignments {
            self.check_assignments(step, assignments)?;
        }
        self.unsynced.remove(&id);
        if let Some(earlier) = self.syncing.insert(id, ticket) {
            step.reply(earlier, Reply::Sync(SyncReply::refusal(code::REBALANCE_IN_PROGRESS)));
        }
        if let Some(assignments) = assignments {
            self.clear_assignments();
            for (id, assignment) in assignments {
                if let Some(member) = self.members.get_mut(&id) {
                    self.sizes.assignment += assignment.len();
                    member.assignment = assignment;
                }
            }
            self.enter(step, Phase::Stable);
            self.store(step);
        }
        if self.phase == Phase::Stable {
            self.hand_out_assignments(step);
        }
        Ok(())
    }

    fn hand_out_assignments(&mut self, step: &mut Step<'_>) {
        for (id, ticket) in mem::take(&mut self.syncing) {
            self.renew_session(step, &id);
            let reply = SyncReply {
                error: 0,
                protocol_type: Some(self.protocol_type.clone()),
                protocol: self.protocol.clone(),
                assignment: self.members.get(&id).map(|m| m.assignment.clone()).unwrap_or_default(),
            };
            step.reply(ticket, Reply::Sync(reply));
        }
    }

    /// Removes those who never asked for their assignment, even if their heartbeats go on. A
    /// leader that does so would otherwise hold up the group for ever. Returns whether any did.
    pub(super) fn remove_unsynced(&mut self, step: &mut Step<'_>) -> bool {
        let overdue = !self.unsynced.is_empty() && self.sync_deadline <= step.now;
        if overdue {
            for id in mem::take(&mut self.unsynced) {
                self.remove_member(step, &id, code::UNKNOWN_MEMBER_ID);
            }
        }
        overdue
    }
}
