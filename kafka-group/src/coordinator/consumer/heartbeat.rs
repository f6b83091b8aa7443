//! The one request of KIP-848: who may send it, and what it changes.

use alloc::collections::BTreeSet;
use alloc::string::String;

use super::{ConsumerGroup, Member};
use crate::code;
use crate::coordinator::reply::Refusal;
use crate::coordinator::request::STATIC_LEAVE_EPOCH;
use crate::coordinator::step::{Step, UNIQUE_ID_LEN};
use crate::coordinator::table::millis;
use crate::coordinator::{
    ConsumerHeartbeatReply, ConsumerHeartbeatRequest, CurrentAssignment, Entry, Identity,
    MemberMetadata,
};

impl ConsumerGroup {
    /// Serves a heartbeat with an epoch of 0 or more.
    pub fn heartbeat(
        &mut self,
        step: &mut Step<'_>,
        mut request: ConsumerHeartbeatRequest,
    ) -> Result<ConsumerHeartbeatReply, Refusal> {
        if let Some(owned) = &mut request.owned {
            owned.sort_unstable();
        }
        self.check_room(step, &request.member)?;
        if request.member.member_id.is_empty() {
            request.member.member_id = step.unique_id();
        }
        let replaces = if request.epoch == 0 {
            self.find_replaced_member(&request.member, false)?
        } else {
            check_epoch(&self.identify(&request.member)?.current, &request)?;
            None
        };

        let id = &request.member.member_id;
        let known = self.members.get(replaces.as_ref().unwrap_or(id));
        let is_plain = replaces.is_none() && known.is_some_and(|it| is_plain(it, &request));
        let resubscribed =
            !is_plain && self.update(step, replaces, id, updated_metadata(known, &request))?;
        self.renew_session(step, id);
        self.update_target(step)?;
        let reassigned = self.reconcile(step, id, request.owned.as_deref(), resubscribed);

        // A member sends everything when it is unsure what reached us, so it is told everything.
        let is_full = request.rebalance_timeout_ms.is_some()
            && (request.topics.is_some() || request.regex.is_some())
            && request.owned.is_some();
        let current = &self.members.get(id).ok_or(code::UNKNOWN_MEMBER_ID)?.current;
        Ok(ConsumerHeartbeatReply {
            error: 0,
            error_message: None,
            epoch: current.epoch,
            heartbeat_interval_ms: millis(step.shared.config.heartbeat_interval),
            assignment: (reassigned || is_full).then(|| current.assigned.keys().copied().collect()),
            member_id: Some(request.member.member_id),
        })
    }

    /// Checks a join to a group that is yet to take the place of one that counts for `replaced`.
    pub fn check_first_join(
        &mut self,
        step: &Step<'_>,
        replaced: usize,
        request: &ConsumerHeartbeatRequest,
    ) -> Result<(), Refusal> {
        let old_id = self.find_replaced_member(&request.member, false)?;
        let id = match &request.member.member_id {
            none if none.is_empty() => &"0".repeat(UNIQUE_ID_LEN),
            id => id,
        };
        let known = old_id.as_ref().unwrap_or(id);
        let metadata = updated_metadata(self.members.get(known), request);
        self.admit(step, Some(replaced), (known, id), &metadata).map(drop)
    }

    pub(super) fn check_room(&self, step: &Step<'_>, identity: &Identity) -> Result<(), i16> {
        let has_place = |instance_id: &String| self.static_member_id(instance_id).is_some();
        let fits = self.members.len() < step.shared.config.max_group_size
            || self.members.contains_key(&identity.member_id)
            || identity.instance_id.as_ref().is_some_and(has_place);
        if fits { Ok(()) } else { Err(code::GROUP_MAX_SIZE_REACHED) }
    }

    /// The member whose place a joining static member takes. A classic client never says that
    /// it leaves, so with one on either side the instance id need not have been released.
    pub fn find_replaced_member(
        &self,
        identity: &Identity,
        is_classic: bool,
    ) -> Result<Option<String>, i16> {
        let holder =
            identity.instance_id.as_ref().and_then(|instance| self.static_member_id(instance));
        let Some((old_id, old)) = holder.and_then(|id| self.members.get_key_value(id)) else {
            return Ok(None);
        };
        if !is_classic && old.metadata.classic.is_none() && old.current.epoch != STATIC_LEAVE_EPOCH
        {
            return Err(code::UNRELEASED_INSTANCE_ID);
        }
        // Merging two members would free one's partitions while it still reads them.
        if *old_id != identity.member_id && self.members.contains_key(&identity.member_id) {
            return Err(code::FENCED_INSTANCE_ID);
        }
        Ok(Some(old_id.clone()))
    }

    fn replace(&mut self, step: &mut Step<'_>, old_id: &str, id: &str) {
        let Some(member) = self.members.get(old_id) else { return };
        let (metadata, current) = (member.to_metadata(), member.current.clone());
        let target = self.targets.get(old_id).cloned().unwrap_or_default();
        self.write_member_tombstones(step, old_id);
        self.write(step, Entry::Member(id.into(), Some(metadata)));
        self.write(step, Entry::Target(id.into(), Some(target)));
        let current = CurrentAssignment { epoch: 0, previous_epoch: 0, ..current };
        self.write(step, Entry::Current(id.into(), Some(current)));
    }

    /// Stores what a member has said about itself, in place of the one that it `replaces`. Returns
    /// whether its subscription changed. A refusal changes nothing.
    pub(super) fn update(
        &mut self,
        step: &mut Step<'_>,
        replaces: Option<String>,
        id: &str,
        new: MemberMetadata,
    ) -> Result<bool, Refusal> {
        let known = replaces.as_deref().unwrap_or(id);
        let old = self.members.get(known).map(Member::to_metadata);
        let is_same = old.as_ref() == Some(&new);
        if is_same && replaces.is_none() {
            return Ok(false);
        }
        let resubscribed = match old {
            Some(old) => old.topics != new.topics || old.regex != new.regex,
            None => !new.topics.is_empty() || new.regex.is_some(),
        };
        let matches = self.admit(step, None, (known, id), &new)?;
        if let Some(old_id) = &replaces {
            self.replace(step, old_id, id);
        }
        let assignor = self.assignor(step.shared).name();
        let rematched = matches.is_some();
        let entries = (!is_same).then(|| Entry::Member(id.into(), Some(new)));
        entries.into_iter().chain(matches).for_each(|entry| self.write(step, entry));
        if resubscribed || rematched || self.assignor(step.shared).name() != assignor {
            self.advance_epoch(step, true);
        }
        Ok(resubscribed)
    }

    /// A static member leaves, and its partitions wait for it until its session ends.
    pub fn leave_static(&mut self, step: &mut Step<'_>, id: &str) {
        let current = self.members.get(id).map(|member| &member.current);
        let Some(mut current) = current.filter(|it| it.epoch != STATIC_LEAVE_EPOCH).cloned() else {
            return;
        };
        current.epoch = STATIC_LEAVE_EPOCH;
        current.revoking.clear();
        // Its successor starts at epoch 0, and must be able to commit for these.
        current.assigned.values_mut().for_each(|epoch| *epoch = 0);
        self.write(step, Entry::Current(id.into(), Some(current)));
        self.update_rebalance_timeout(step, id);
    }
}

fn check_epoch(current: &CurrentAssignment, request: &ConsumerHeartbeatRequest) -> Result<(), i16> {
    let missed_reply = || {
        let owned = request.owned.as_ref();
        request.epoch < current.epoch
            && request.epoch == current.previous_epoch
            && owned.is_some_and(|owned| owned.iter().all(|p| current.assigned.contains_key(p)))
    };
    if request.epoch == current.epoch || missed_reply() {
        Ok(())
    } else {
        Err(code::FENCED_MEMBER_EPOCH)
    }
}

/// Whether the request plainly changes nothing of what the member has said about itself.
fn is_plain(member: &Member, request: &ConsumerHeartbeatRequest) -> bool {
    let (known, instance_id) = (&member.metadata, &request.member.instance_id);
    known.client == request.client
        && known.classic.is_none()
        && (instance_id.is_none() || *instance_id == known.instance_id)
        && request.rack.is_none()
        && request.rebalance_timeout_ms.is_none()
        && request.topics.is_none()
        && request.regex.is_none()
        && request.assignor.is_none()
}

/// The member's metadata after this request.
fn updated_metadata(member: Option<&Member>, request: &ConsumerHeartbeatRequest) -> MemberMetadata {
    let known = member.map(|member| member.metadata.clone()).unwrap_or_default();
    let topics = request.topics.as_ref().map(|names| BTreeSet::from_iter(names.iter().cloned()));
    MemberMetadata {
        instance_id: request.member.instance_id.clone().or(known.instance_id),
        rack: request.rack.clone().or(known.rack),
        client: request.client.clone(),
        topics: topics.or_else(|| Some(member?.topics.to_set())).unwrap_or_default(),
        regex: request.regex.clone().or(known.regex).filter(|pattern| !pattern.is_empty()),
        rebalance_timeout_ms: request.rebalance_timeout_ms.unwrap_or(known.rebalance_timeout_ms),
        assignor: request.assignor.clone().or(known.assignor),
        classic: None,
    }
}
