//! ShareGroupHeartbeat: who may send it, and what it changes.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::{
    ShareAssignment, ShareConfig, ShareEntry, ShareGroup, ShareHeartbeatRequest, assignor,
};
use crate::code;
use crate::coordinator::reply::Refusal;
use crate::coordinator::step::Step;
use crate::coordinator::table::{after, millis};
use crate::coordinator::{ConsumerHeartbeatReply, GroupEpoch, MemberMetadata, TargetEpoch, size};

impl ShareGroup {
    pub(super) fn heartbeat(
        &mut self,
        step: &mut Step<'_>,
        config: &ShareConfig,
        request: ShareHeartbeatRequest,
    ) -> Result<ConsumerHeartbeatReply, Refusal> {
        self.check_sender(config, &request)?;
        let id = request.member_id.as_str();
        let mut reply = ConsumerHeartbeatReply { member_id: Some(id.into()), ..Default::default() };
        if request.epoch < 0 {
            self.remove(step, &[request.member_id]);
            return Ok(ConsumerHeartbeatReply { epoch: request.epoch, ..reply });
        }

        step.check_backlog()?;
        let resubscribed = self.update_member(step, &request)?;
        let timeout = request.session_timeout_ms.unwrap_or(millis(config.session_timeout));
        self.sessions.set(id, after(step.now, timeout));
        self.update_target(step, config)?;
        let reassigned = self.update_assignment(step, id, resubscribed)?;

        let current = self.assignments.get(id).ok_or(code::UNKNOWN_MEMBER_ID)?;
        reply.epoch = current.epoch;
        reply.heartbeat_interval_ms =
            request.heartbeat_interval_ms.unwrap_or(millis(config.heartbeat_interval));
        // A member names its topics when it is unsure what reached us, so it is told everything.
        if reassigned || request.topics.is_some() {
            reply.assignment = Some(current.assigned.iter().copied().collect());
        }
        Ok(reply)
    }

    fn check_sender(
        &self,
        config: &ShareConfig,
        request: &ShareHeartbeatRequest,
    ) -> Result<(), i16> {
        let is_member = self.members.contains_key(&request.member_id);
        let current = self.assignments.get(&request.member_id);
        match request.epoch {
            0 if !is_member && self.members.len() >= config.max_group_size => {
                Err(code::GROUP_MAX_SIZE_REACHED)
            }
            0 => Ok(()),
            _ if !is_member => Err(code::UNKNOWN_MEMBER_ID),
            ..0 => Ok(()),
            epoch if current.is_some_and(|it| epoch == it.epoch || epoch == it.previous_epoch) => {
                Ok(())
            }
            _ => Err(code::FENCED_MEMBER_EPOCH),
        }
    }

    /// Stores what a member has said about itself. Returns whether its topics changed.
    fn update_member(
        &mut self,
        step: &mut Step<'_>,
        request: &ShareHeartbeatRequest,
    ) -> Result<bool, Refusal> {
        let (id, known) = (&request.member_id, self.members.get(&request.member_id));
        let says_nothing = request.rack.is_none() && request.topics.is_none();
        if says_nothing && known.is_some_and(|known| known.client == request.client) {
            return Ok(false);
        }
        let topics = request.topics.as_ref().map(|names| names.iter().cloned().collect());
        let new = MemberMetadata {
            rack: request.rack.clone().or_else(|| known?.rack.clone()),
            client: request.client.clone(),
            topics: topics.or_else(|| Some(known?.topics.clone())).unwrap_or_default(),
            ..MemberMetadata::default()
        };
        if known == Some(&new) {
            return Ok(false);
        }
        let bytes = |metadata| size::member_with_topics(id, metadata);
        step.check_member(known.map_or(0, bytes), bytes(&new))?;
        let resubscribed = known.is_none_or(|known| known.topics != new.topics);
        // The epoch comes first. In a new group its undoing, which comes last, deletes the group.
        let mut entries = Vec::from_iter(resubscribed.then(|| self.next_epoch()));
        entries.push(ShareEntry::Member(id.clone(), Some(new)));
        self.write_if_room(step, entries)?;
        Ok(resubscribed)
    }

    /// Computes the targets anew if the members or the topics have changed, unless the last ones
    /// are too recent.
    fn update_target(&mut self, step: &mut Step<'_>, config: &ShareConfig) -> Result<(), Refusal> {
        let topics = &step.shared.topics;
        let (version, is_outdated) = (topics.version(), self.epoch() > self.target_epoch());
        if step.now < self.next_assignment || !is_outdated && self.topics_seen == Some(version) {
            return Ok(());
        }
        let names = BTreeSet::from_iter(self.members.values().flat_map(|member| &member.topics));
        let digests = names.into_iter().filter_map(|name| Some(topics.get(name)?.digest(name)));
        let topics_hash = digests.fold(0, i64::wrapping_add);
        let has_new_topics = self.epoch.is_none_or(|stored| stored.topics_hash != topics_hash);
        if is_outdated || has_new_topics {
            let epoch = self.epoch().saturating_add((!is_outdated).into());
            let mut entries = Vec::new();
            if has_new_topics {
                entries.push(ShareEntry::Epoch(Some(GroupEpoch { epoch, topics_hash })));
            }
            let members = Vec::from_iter(self.members.iter().map(|(id, member)| {
                assignor::Member { topics: &member.topics, former: self.targets.get(id) }
            }));
            let targets = self.members.keys().zip(assignor::assign(&members, topics));
            let changed = targets.filter(|(id, target)| self.targets.get(*id) != Some(target));
            entries.extend(changed.map(|(id, it)| ShareEntry::Target(id.clone(), Some(it))));
            let computed_at = step.wall_clock().unwrap_or(0);
            entries.push(ShareEntry::TargetEpoch(Some(TargetEpoch { epoch, computed_at })));
            self.write_if_room(step, entries)?;
            self.next_assignment = step.now.saturating_add(config.assignment_interval);
        }
        self.topics_seen = Some(version);
        Ok(())
    }

    /// Gives a member its target. Returns whether its partitions changed.
    fn update_assignment(
        &mut self,
        step: &mut Step<'_>,
        id: &str,
        resubscribed: bool,
    ) -> Result<bool, Refusal> {
        let (epoch, current) = (self.target_epoch(), self.assignments.get(id));
        if !resubscribed && current.is_some_and(|current| current.epoch == epoch) {
            return Ok(false);
        }
        // The target can be older than the member's subscription.
        let names = self.members.get(id).into_iter().flat_map(|member| &member.topics);
        let ids = names.filter_map(|name: &String| Some(step.shared.topics.get(name)?.id));
        let subscribed = BTreeSet::from_iter(ids);
        let target = self.targets.get(id).into_iter().flatten().copied();
        let assigned = BTreeSet::from_iter(target.filter(|(topic, _)| subscribed.contains(topic)));
        let reassigned = current.is_none_or(|current| current.assigned != assigned);
        let previous_epoch =
            current.map_or(0, |it| if it.epoch == epoch { it.previous_epoch } else { it.epoch });
        let new = ShareAssignment { epoch, previous_epoch, assigned };
        self.write_if_room(step, vec![ShareEntry::Current(id.into(), Some(new))])?;
        Ok(reassigned)
    }

    /// Writes all of the entries, or none if the group would then take more memory than it may.
    fn write_if_room(
        &mut self,
        step: &mut Step<'_>,
        entries: Vec<ShareEntry>,
    ) -> Result<(), Refusal> {
        let before = self.bytes(step.id_len);
        let undo = Vec::from_iter(entries.iter().map(|entry| self.apply(entry.clone())));
        let after = self.bytes(step.id_len);
        undo.into_iter().rev().for_each(|entry| _ = self.apply(entry));
        step.check_room(before, after)?;
        entries.into_iter().for_each(|entry| self.write(step, entry));
        Ok(())
    }
}
