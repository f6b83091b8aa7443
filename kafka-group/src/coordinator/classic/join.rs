//! The join phase: who is let in, when a rebalance starts, and when all have arrived.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::{ClassicGroup, Member, Phase};
use crate::code;
use crate::coordinator::outbox::Ticket;
use crate::coordinator::step::{Step, UNIQUE_ID_LEN};
use crate::coordinator::table::after;
use crate::coordinator::{Identity, JoinReply, JoinRequest, Reply};

/// How long a new member may wait for its first join. It sends no heartbeats meanwhile, and one
/// that gave up and came back under another id must not stay for ever.
const FIRST_JOIN_TIMEOUT_MS: i32 = 5 * 60 * 1000;

/// Keeps a member id within what the log and old requests can hold.
const MAX_ID_PREFIX: usize = 1024;

/// What the id that a join is given starts with.
fn id_prefix(request: &JoinRequest) -> &str {
    let prefix = request.member.instance_id.as_ref().unwrap_or(&request.client.id);
    &prefix[..prefix.floor_char_boundary(MAX_ID_PREFIX)]
}

pub(in crate::coordinator) fn new_id_len(request: &JoinRequest) -> usize {
    id_prefix(request).len() + "-".len() + UNIQUE_ID_LEN
}

impl ClassicGroup {
    /// Unless this returns an error, the reply has been given or the request is parked.
    pub fn join(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        request: JoinRequest,
    ) -> Result<(), i16> {
        let Identity { member_id, instance_id } = &request.member;
        let holder = instance_id.as_ref().and_then(|instance| self.instances.get(instance));
        let replaces = holder.filter(|_| member_id.is_empty()).cloned();
        if !self.has_room(step, replaces.as_ref().unwrap_or(member_id)) {
            let reply = JoinReply::refusal(code::GROUP_MAX_SIZE_REACHED, String::new());
            step.reply(ticket, Reply::Join(reply));
            return Ok(());
        }
        if !self.supports(&request) {
            return Err(code::INCONSISTENT_GROUP_PROTOCOL);
        }
        let bytes = self.bytes(step.id_len);
        if member_id.is_empty() {
            let known = replaces.as_deref().unwrap_or_default();
            self.check_join(step, bytes, (known, new_id_len(&request)), &request)?;
            return self.join_unknown(step, ticket, request, replaces);
        }
        let id = member_id.clone();
        let is_pending = instance_id.is_none() && self.pending.contains(&id);
        if !is_pending {
            self.identify(&id, instance_id.as_deref())?;
        }
        self.check_join(step, bytes, (&id, id.len()), &request)?;
        if is_pending {
            self.pending.cancel(&id);
            self.add_member(step, ticket, id, request);
            return Ok(());
        }

        let unchanged = self.members.get(&id).is_some_and(|m| m.protocols == request.protocols);
        // The leader rejoins a stable group when it has seen the topics change.
        let missed_reply = match self.phase {
            Phase::Completing => unchanged,
            Phase::Stable => unchanged && self.leader.as_ref() != Some(&id),
            _ => false,
        };
        if missed_reply {
            step.reply(ticket, Reply::Join(self.join_reply(id)));
        } else {
            self.update(&id, request);
            self.park(step, ticket, id);
            self.rebalance(step);
        }
        Ok(())
    }

    fn has_room(&self, step: &Step<'_>, id: &str) -> bool {
        let max = step.shared.config.max_group_size;
        match self.phase {
            // Counting arrivals lets a group shrink to a limit that was lowered. A new member must
            // also fit beside the absent, since static members keep their places.
            Phase::InitialDelay { .. } | Phase::Preparing { .. }
                if self.members.contains_key(id) =>
            {
                self.joining.contains_key(id) || self.joining.len() < max
            }
            _ => self.members.contains_key(id) || self.members.len() < max,
        }
    }

    fn supports(&self, request: &JoinRequest) -> bool {
        if self.is_empty() {
            return !request.protocol_type.is_empty() && !request.protocols.is_empty();
        }
        let everyone = self.members.len();
        request.protocol_type == self.protocol_type
            && request
                .protocols
                .iter()
                .any(|protocol| self.support.count(&protocol.name) == everyone)
    }

    fn join_unknown(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        request: JoinRequest,
        replaces: Option<String>,
    ) -> Result<(), i16> {
        let id = format!("{}-{}", id_prefix(&request), step.unique_id());
        if let Some(old_id) = replaces {
            self.replace(step, ticket, &old_id, id, request);
        } else if let Some(instance_id) = &request.member.instance_id {
            self.store_new_id(step, instance_id, &id);
            self.add_member(step, ticket, id, request);
        } else if request.can_retry_with_id {
            if self.pending.len() >= step.shared.config.max_group_size {
                return Err(code::GROUP_MAX_SIZE_REACHED);
            }
            self.pending.set(&id, after(step.now, request.session_timeout_ms));
            step.reply(ticket, Reply::Join(JoinReply::refusal(code::MEMBER_ID_REQUIRED, id)));
        } else {
            self.add_member(step, ticket, id, request);
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        id: String,
        request: JoinRequest,
    ) {
        if self.members.is_empty() {
            self.protocol_type = request.protocol_type;
            self.leader = Some(id.clone());
        }
        if let Phase::InitialDelay { member_added, .. } = &mut self.phase {
            *member_added = true;
        }
        let member = Member {
            instance_id: request.member.instance_id,
            client: request.client,
            session_timeout_ms: request.session_timeout_ms,
            rebalance_timeout_ms: request.rebalance_timeout_ms,
            protocols: request.protocols,
            assignment: Vec::new(),
            is_new: true,
            is_loaded: false,
        };
        self.insert(id.clone(), member);
        self.sessions.set(&id, after(step.now, FIRST_JOIN_TIMEOUT_MS));
        self.park(step, ticket, id);
        self.rebalance(step);
    }

    /// A static member has restarted: `id` takes over all that `old_id` had (KIP-345).
    fn replace(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        old_id: &str,
        id: String,
        request: JoinRequest,
    ) {
        if self.unsynced.contains(old_id) {
            self.unsynced.insert(id.clone());
        }
        let old_candidates = self.candidates_of(old_id);
        let Some(member) = self.remove_member(step, old_id, code::FENCED_INSTANCE_ID) else {
            return;
        };
        let instance_id = member.instance_id.clone().unwrap_or_default();
        let old_topics: Option<Vec<String>> =
            self.topics_of(&member).map(|topics| topics.into_iter().map(String::from).collect());
        let can_skip_assignment = request.can_skip_assignment;
        let leads = self.leader.as_deref() == Some(old_id);
        if leads {
            self.leader = Some(id.clone());
        }

        let is_new = member.is_new;
        self.insert(id.clone(), member);
        self.update(&id, request);
        if is_new {
            self.sessions.set(&id, after(step.now, FIRST_JOIN_TIMEOUT_MS));
        } else {
            self.renew_session(step, &id);
        }

        // Kafka looks only at the protocol, and so never assigns a topic that the member added.
        let topics = self.members.get(&id).and_then(|member| self.topics_of(member));
        let same_topics = match (old_topics, topics) {
            (Some(old), Some(new)) => old.iter().eq(new),
            _ => true,
        };
        if self.phase == Phase::Stable && same_topics && self.keeps_protocol(&id, &old_candidates) {
            if let Some(member) = self.members.get(&id) {
                self.stored.change_row(step, &instance_id, |row| {
                    row.identity.member_id = id.clone();
                    row.rebalance_timeout_ms = member.rebalance_timeout_ms;
                    row.session_timeout_ms = member.session_timeout_ms;
                    row.metadata = member.metadata(self.protocol.as_deref()).into();
                });
            }
            let mut reply = self.join_reply(id);
            if leads && can_skip_assignment {
                reply.skip_assignment = true;
            } else if leads {
                // Nobody would hear of its assignment, so let it believe that it follows.
                reply.leader = old_id.into();
                reply.members.clear();
            }
            step.reply(ticket, Reply::Join(reply));
        } else {
            self.store_new_id(step, &instance_id, &id);
            self.park(step, ticket, id);
            self.rebalance(step);
        }
    }

    fn candidates_of(&self, id: &str) -> Vec<String> {
        self.members.get(id).into_iter().flat_map(|it| self.candidates(it)).cloned().collect()
    }

    /// Whether a stable group still elects its protocol, now that one member's
    /// [candidates](Self::candidates) are no longer `old`.
    fn keeps_protocol(&mut self, id: &str, old: &[String]) -> bool {
        let new = self.candidates_of(id);
        let votes = match self.votes.take() {
            // With the same protocols to choose from, all the others vote as before.
            Some(mut votes) if BTreeSet::from_iter(old) == BTreeSet::from_iter(&new) => {
                votes.remove(old.first());
                votes.add(new.first());
                votes
            }
            _ => self.votes(),
        };
        self.votes.insert(votes).most_common() == self.protocol.as_ref()
    }

    /// Moves a static member of the stored generation to its new id. Were the group to go back
    /// to that record with the old id in it, the rightful member would be fenced, which is fatal.
    fn store_new_id(&mut self, step: &mut Step<'_>, instance_id: &str, id: &str) {
        self.stored.change_row(step, instance_id, |row| row.identity.member_id = id.into());
    }

    fn update(&mut self, id: &str, request: JoinRequest) {
        let Some(member) = self.members.get_mut(id) else { return };
        self.support.remove(member.protocol_names());
        self.sizes = self.sizes - member.sizes(id);
        member.is_loaded = false;
        member.protocols = request.protocols;
        self.sizes = self.sizes + member.sizes(id);
        member.session_timeout_ms = request.session_timeout_ms;
        member.rebalance_timeout_ms = request.rebalance_timeout_ms;
        self.support.add(member.protocol_names());
    }

    fn park(&mut self, step: &mut Step<'_>, ticket: Ticket, id: String) {
        if let Some(earlier) = self.joining.insert(id.clone(), ticket) {
            step.reply(earlier, Reply::Join(JoinReply::refusal(code::REBALANCE_IN_PROGRESS, id)));
        }
    }

    /// Starts a join phase unless one is running, and ends it if nobody is missing.
    pub(super) fn rebalance(&mut self, step: &mut Step<'_>) {
        match self.phase {
            Phase::InitialDelay { .. } | Phase::Preparing { .. } => {}
            Phase::Empty => {
                let delay = step.shared.config.initial_rebalance_delay;
                let limit = after(Duration::ZERO, self.rebalance_timeout_ms());
                let until = step.now.saturating_add(delay);
                let remaining = limit.saturating_sub(delay);
                self.enter(step, Phase::InitialDelay { until, remaining, member_added: false });
                if delay.is_zero() {
                    self.complete_join(step);
                }
            }
            Phase::Completing | Phase::Stable => {
                if self.phase == Phase::Completing {
                    self.clear_assignments();
                    for id in self.syncing.keys().cloned().collect::<Vec<_>>() {
                        self.renew_session(step, &id);
                    }
                    self.refuse_syncs(step, code::REBALANCE_IN_PROGRESS);
                }
                self.unsynced.clear();
                let until = after(step.now, self.rebalance_timeout_ms());
                self.enter(step, Phase::Preparing { until });
                // With no members there is no rebalance timeout for which to await pending ids.
                if self.members.is_empty() {
                    self.complete_join(step);
                }
            }
        }
        self.complete_join_if_all_joined(step);
    }

    pub(super) fn complete_join_if_all_joined(&mut self, step: &mut Step<'_>) {
        if matches!(self.phase, Phase::Preparing { .. })
            && self.joining.len() == self.members.len()
            && self.pending.len() == 0
        {
            self.complete_join(step);
        }
    }

    pub(super) fn handle_join_timeout(&mut self, step: &mut Step<'_>) {
        match self.phase {
            Phase::InitialDelay { until, .. } | Phase::Preparing { until } if until > step.now => {}
            Phase::InitialDelay { remaining, member_added: true, .. } if !remaining.is_zero() => {
                let delay = remaining.min(step.shared.config.initial_rebalance_delay);
                let until = step.now.saturating_add(delay);
                self.phase = Phase::InitialDelay {
                    until,
                    remaining: remaining - delay,
                    member_added: false,
                };
            }
            Phase::InitialDelay { .. } | Phase::Preparing { .. } => self.complete_join(step),
            Phase::Empty | Phase::Completing | Phase::Stable => {}
        }
    }

    fn complete_join(&mut self, step: &mut Step<'_>) {
        let absent = self
            .members
            .iter()
            .filter(|(id, member)| member.instance_id.is_none() && !self.joining.contains_key(*id));
        for id in absent.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.remove_member(step, &id, code::UNKNOWN_MEMBER_ID);
        }
        let deadline = after(step.now, self.rebalance_timeout_ms());
        if self.joining.is_empty() && !self.members.is_empty() {
            // Only absent static members are left, and none of them can lead.
            self.phase = Phase::Preparing { until: deadline };
            return;
        }
        if !self.leader.as_ref().is_some_and(|leader| self.joining.contains_key(leader)) {
            self.leader = self.members.keys().find(|id| self.joining.contains_key(*id)).cloned();
        }
        // Negative generations mean "none" in a commit, so the count starts over instead.
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = self.votes().most_common().cloned();
        self.topics = self.read_topics();
        if self.members.is_empty() {
            self.enter(step, Phase::Empty);
            self.store(step);
            return;
        }
        self.enter(step, Phase::Completing);
        for (id, ticket) in mem::take(&mut self.joining) {
            step.reply(ticket, Reply::Join(self.join_reply(id)));
        }
        for (id, member) in &mut self.members {
            member.is_new = false;
            self.sessions.set(id, after(step.now, member.session_timeout_ms));
        }
        self.unsynced = self.members.keys().cloned().collect();
        self.sync_deadline = deadline;
    }

    fn rebalance_timeout_ms(&self) -> i32 {
        self.members.values().map(|member| member.rebalance_timeout_ms).max().unwrap_or(0)
    }

    fn join_reply(&self, member_id: String) -> JoinReply {
        let mut members = Vec::new();
        if self.leader.as_ref() == Some(&member_id) {
            members.extend(self.members.iter().map(|(id, member)| {
                let identity = Identity::new(id, member.instance_id.as_deref());
                (identity, member.metadata(self.protocol.as_deref()).into())
            }));
        }
        JoinReply {
            error: 0,
            generation: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol: self.protocol.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            skip_assignment: false,
            member_id,
            members,
        }
    }
}
