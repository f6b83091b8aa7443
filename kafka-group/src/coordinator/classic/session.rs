//! How members stay and go: heartbeats, leaves and timers.

use alloc::vec::Vec;
use core::time::Duration;

use super::{ClassicGroup, Phase};
use crate::code;
use crate::coordinator::step::Step;
use crate::coordinator::table::after;
use crate::coordinator::{GroupState, HeartbeatRequest, Identity};

impl ClassicGroup {
    pub fn heartbeat(&mut self, step: &Step<'_>, request: &HeartbeatRequest) -> Result<(), i16> {
        self.validate_member(&request.member, request.generation)?;
        self.renew_session(step, &request.member.member_id);
        match self.state() {
            GroupState::PreparingRebalance => Err(code::REBALANCE_IN_PROGRESS),
            _ => Ok(()),
        }
    }

    /// Returns an error code for each member.
    pub fn leave(&mut self, step: &mut Step<'_>, members: &[Identity]) -> Vec<i16> {
        let errors: Vec<i16> =
            members.iter().map(|member| self.remove(step, member).err().unwrap_or(0)).collect();
        if errors.contains(&0) && !self.is_empty() {
            self.rebalance(step);
        }
        errors
    }

    fn remove(&mut self, step: &mut Step<'_>, identity: &Identity) -> Result<(), i16> {
        let Identity { member_id, instance_id } = identity;
        let id = if member_id.is_empty() {
            let holder = instance_id.as_ref().and_then(|instance| self.instances.get(instance));
            holder.ok_or(code::UNKNOWN_MEMBER_ID)?.clone()
        } else if self.pending.cancel(member_id) {
            return Ok(());
        } else {
            self.identify(member_id, instance_id.as_deref())?;
            member_id.clone()
        };
        self.remove_member(step, &id, code::UNKNOWN_MEMBER_ID);
        Ok(())
    }

    pub fn resume(&mut self, step: &mut Step<'_>) {
        for (id, member) in &self.members {
            self.sessions.set(id, after(step.now, member.session_timeout_ms));
        }
        let lacks_leader = self.leader.is_none() && !self.members.is_empty();
        if lacks_leader || self.members.len() > step.shared.config.max_group_size {
            self.rebalance(step);
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let phase = match self.phase {
            Phase::InitialDelay { until, .. } | Phase::Preparing { until } => Some(until),
            _ => (!self.unsynced.is_empty()).then_some(self.sync_deadline),
        };
        [phase, self.sessions.next(), self.pending.next()].into_iter().flatten().min()
    }

    pub fn handle_timeout(&mut self, step: &mut Step<'_>) {
        let mut lost_members = false;
        for id in self.sessions.take_expired(step.now) {
            // A member cannot send heartbeats while it waits for our reply.
            let waiting = self.joining.contains_key(&id) || self.syncing.contains_key(&id);
            if waiting && self.members.get(&id).is_some_and(|member| !member.is_new) {
                self.renew_session(step, &id);
            } else {
                lost_members |= self.remove_member(step, &id, code::UNKNOWN_MEMBER_ID).is_some();
            }
        }
        self.pending.take_expired(step.now);
        lost_members |= self.remove_unsynced(step);
        if lost_members {
            self.rebalance(step);
        }
        self.complete_join_if_all_joined(step);
        self.handle_join_timeout(step);
    }
}
