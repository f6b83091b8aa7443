//! A group of any kind, which kind serves each request, and when it changes its kind.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use super::classic::{ClassicGroup, new_id_len};
use super::consumer::ConsumerGroup;
use super::outbox::Ticket;
use super::reply::Refusal;
use super::request::STATIC_LEAVE_EPOCH;
use super::step::Step;
use super::table::HashKey;
use super::validation::check_regex;
use super::{
    ClassicState, ConsumerHeartbeatReply, ConsumerHeartbeatRequest, Entry, GroupState,
    HeartbeatRequest, Identity, JoinReply, JoinRequest, Reply, SyncRequest, migration,
};
use crate::code;

#[derive(Debug, Default)]
pub(super) enum Group {
    /// There is no such group.
    #[default]
    Dead,
    Classic(Box<ClassicGroup>),
    Consumer(Box<ConsumerGroup>),
    #[cfg(feature = "share")]
    Share(Box<super::share::ShareGroup>),
}

impl Group {
    /// A group that only stores offsets.
    pub fn simple(hash_key: HashKey) -> Self {
        Self::classic(hash_key, ClassicState::default())
    }

    pub fn classic(hash_key: HashKey, state: ClassicState) -> Self {
        Self::Classic(Box::new(ClassicGroup::from_stored(hash_key, state)))
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Dead => true,
            Self::Classic(group) => group.is_empty(),
            Self::Consumer(group) => group.members.is_empty(),
            #[cfg(feature = "share")]
            Self::Share(group) => group.is_empty(),
        }
    }

    /// What it counts for towards the limits, under an id of this length.
    pub fn bytes(&self, id_len: usize) -> usize {
        match self {
            Self::Dead => 0,
            Self::Classic(group) => group.bytes(id_len),
            Self::Consumer(group) => group.bytes(id_len),
            #[cfg(feature = "share")]
            Self::Share(group) => group.bytes(id_len),
        }
    }

    /// Compaction removes earlier records and keeps later ones, so no record may rely on another
    /// having come before it.
    pub fn replay(&mut self, hash_key: HashKey, entry: Entry) {
        match (&mut *self, entry) {
            #[cfg(feature = "share")]
            (_, Entry::Share(entry)) => self.replay_share(hash_key, entry),
            (_, Entry::Classic(Some(state))) => *self = Self::classic(hash_key, state),
            (Self::Classic(_), Entry::Classic(None)) | (Self::Consumer(_), Entry::Epoch(None)) => {
                *self = Self::Dead;
            }
            (Self::Consumer(group), entry) => group.replay(entry),
            (_, entry) if entry.is_tombstone() => {}
            (_, entry) => {
                let mut group = ConsumerGroup::new(hash_key);
                group.replay(entry);
                *self = Self::Consumer(Box::new(group));
            }
        }
    }

    /// The entries whose replay gives this group's stored state.
    pub fn entries(&self) -> Vec<Entry> {
        match self {
            Self::Dead => Vec::new(),
            Self::Classic(group) => vec![group.stored.to_entry()],
            Self::Consumer(group) => group.entries(),
            #[cfg(feature = "share")]
            Self::Share(group) => group.entries(),
        }
    }

    /// Writes the group's tombstones. No request may be parked in it.
    pub fn write_tombstones(&mut self, step: &mut Step<'_>) {
        match core::mem::take(self) {
            Self::Dead => {}
            Self::Classic(group) => {
                step.write(Entry::Classic(None), group.stored.into_entry());
            }
            Self::Consumer(group) => group.write_tombstones(step),
            #[cfg(feature = "share")]
            Self::Share(group) => group.write_tombstones(step),
        }
    }

    pub fn delete(&mut self, step: &mut Step<'_>) -> Result<(), i16> {
        match self {
            Self::Dead => Err(code::GROUP_ID_NOT_FOUND),
            _ if !self.is_empty() => Err(code::NON_EMPTY_GROUP),
            _ => {
                self.write_tombstones(step);
                Ok(())
            }
        }
    }

    /// Starts the timers of a group that was rebuilt from records.
    pub fn resume(&mut self, step: &mut Step<'_>) {
        match self {
            Self::Dead => {}
            Self::Classic(group) => group.resume(step),
            Self::Consumer(group) => group.resume(step),
            #[cfg(feature = "share")]
            Self::Share(group) => group.resume(step),
        }
    }

    pub fn refuse_parked(&mut self, step: &mut Step<'_>, error: i16) {
        if let Self::Classic(group) = self {
            group.refuse_parked(step, error);
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        match self {
            Self::Dead => None,
            Self::Classic(group) => group.next_deadline(),
            Self::Consumer(group) => group.next_deadline(),
            #[cfg(feature = "share")]
            Self::Share(group) => group.next_deadline(),
        }
    }

    pub fn handle_timeout(&mut self, step: &mut Step<'_>) {
        match self {
            Self::Dead => {}
            Self::Classic(group) => group.handle_timeout(step),
            #[cfg(feature = "share")]
            Self::Share(group) => group.handle_timeout(step),
            Self::Consumer(group) => {
                let expired = group.take_expired(step.now);
                self.remove_consumers(step, &expired);
            }
        }
    }

    /// Unless this returns an error, the reply has been given or the request is parked.
    pub fn join(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        request: JoinRequest,
    ) -> Result<(), i16> {
        step.check_backlog()?;
        match self {
            Self::Classic(group) => return group.join(step, ticket, request),
            #[cfg(feature = "share")]
            Self::Share(_) => return Err(code::INCONSISTENT_GROUP_PROTOCOL),
            Self::Consumer(group) if !group.members.is_empty() => {
                let reply = self.join_consumers(step, request)?;
                step.reply(ticket, Reply::Join(reply));
                return Ok(());
            }
            _ if !request.member.member_id.is_empty() => return Err(code::UNKNOWN_MEMBER_ID),
            Self::Dead => step.check_room_for_group()?,
            Self::Consumer(_) => {}
        }
        let state = ClassicState { changed_at: step.wall_clock(), ..ClassicState::default() };
        let group = ClassicGroup::from_stored(step.shared.hash_key, state);
        group.check_join(step, self.bytes(step.id_len), ("", new_id_len(&request)), &request)?;
        self.write_tombstones(step);
        step.write(group.stored.to_entry(), Entry::Classic(None));
        *self = Self::Classic(Box::new(group));
        self.join(step, ticket, request)
    }

    /// Unless this returns an error, the reply has been given or the request is parked.
    pub fn sync(
        &mut self,
        step: &mut Step<'_>,
        ticket: Ticket,
        request: SyncRequest,
    ) -> Result<(), i16> {
        step.check_backlog()?;
        match self {
            Self::Dead => Err(code::UNKNOWN_MEMBER_ID),
            #[cfg(feature = "share")]
            Self::Share(_) => Err(code::UNKNOWN_MEMBER_ID),
            Self::Classic(group) => group.sync(step, ticket, request),
            Self::Consumer(group) => {
                let reply = group.classic_sync(step, request)?;
                step.reply(ticket, Reply::Sync(reply));
                Ok(())
            }
        }
    }

    pub fn heartbeat(
        &mut self,
        step: &mut Step<'_>,
        request: &HeartbeatRequest,
    ) -> Result<(), i16> {
        match self {
            Self::Dead => Err(code::UNKNOWN_MEMBER_ID),
            #[cfg(feature = "share")]
            Self::Share(_) => Err(code::UNKNOWN_MEMBER_ID),
            Self::Classic(group) => group.heartbeat(step, request),
            Self::Consumer(group) => group.classic_heartbeat(step, request),
        }
    }

    /// Returns an error code for each member.
    pub fn leave(&mut self, step: &mut Step<'_>, members: &[Identity]) -> Vec<i16> {
        match self {
            Self::Dead => vec![code::UNKNOWN_MEMBER_ID; members.len()],
            #[cfg(feature = "share")]
            Self::Share(_) => vec![code::UNKNOWN_MEMBER_ID; members.len()],
            Self::Classic(group) => group.leave(step, members),
            Self::Consumer(group) => {
                let found: Vec<Result<String, i16>> =
                    members.iter().map(|member| group.find_leaving_member(member)).collect();
                self.remove_consumers(step, &found.iter().flatten().cloned().collect());
                found.into_iter().map(|found| found.err().unwrap_or(0)).collect()
            }
        }
    }

    pub fn consumer_heartbeat(
        &mut self,
        step: &mut Step<'_>,
        request: ConsumerHeartbeatRequest,
    ) -> Result<ConsumerHeartbeatReply, Refusal> {
        if request.epoch >= 0 {
            step.check_backlog()?;
        }
        if request.epoch == 0 && matches!(self, Self::Dead | Self::Classic(_)) {
            check_regex(&request, step.shared)?;
            self.become_consumer_group(step, &request)?;
        }
        let Self::Consumer(group) = self else {
            return Err(Refusal::new(code::GROUP_ID_NOT_FOUND, "There is no such consumer group."));
        };
        if request.epoch >= 0 {
            return group.heartbeat(step, request);
        }
        group.identify(&request.member)?;
        let member_id = request.member.member_id;
        if request.epoch == STATIC_LEAVE_EPOCH {
            group.leave_static(step, &member_id);
        } else {
            self.remove_consumers(step, &[member_id.clone()].into());
        }
        let member_id = Some(member_id);
        Ok(ConsumerHeartbeatReply { member_id, epoch: request.epoch, ..Default::default() })
    }

    /// Creates a KIP-848 group, or upgrades the classic one, for a member about to join.
    fn become_consumer_group(
        &mut self,
        step: &mut Step<'_>,
        request: &ConsumerHeartbeatRequest,
    ) -> Result<(), Refusal> {
        let joiner = &request.member;
        let mut group = ConsumerGroup::new(step.shared.hash_key);
        match self {
            Self::Dead => step.check_room_for_group().map_err(|error| {
                Refusal::new(error, "The coordinator holds as many groups as it may.")
            })?,
            Self::Classic(classic) if !classic.is_empty() => {
                migration::upgrade(classic, step.shared, joiner.instance_id.as_deref(), &mut group)
                    .map_err(|reason| Refusal::new(code::GROUP_ID_NOT_FOUND, reason))?;
            }
            _ => {}
        }
        // Asked now, while a refusal still leaves the group as it was.
        group.check_first_join(step, self.bytes(step.id_len), request)?;
        self.refuse_parked(step, code::REBALANCE_IN_PROGRESS);
        self.write_tombstones(step);
        for entry in group.entries() {
            // The tombstone of the epoch undoes the whole group.
            step.write(entry, Entry::Epoch(None));
        }
        group.resume(step);
        *self = Self::Consumer(Box::new(group));
        Ok(())
    }

    /// Removes members of a KIP-848 group, and downgrades it if only classic ones remain.
    fn remove_consumers(&mut self, step: &mut Step<'_>, ids: &BTreeSet<String>) {
        let Self::Consumer(group) = self else { return };
        if ids.is_empty() {
            return;
        }
        let leaving = ids.iter().filter_map(|id| group.members.get(id));
        let classic_leaving = leaving.filter(|member| member.metadata.classic.is_some()).count();
        let remaining = group.members.len().saturating_sub(ids.len());
        let all_classic = group.classic_member_count() - classic_leaving == remaining;
        let may_downgrade = remaining > 0 && all_classic && step.shared.config.downgrade;
        if may_downgrade {
            self.downgrade(step, ids, true);
        }
        if let Self::Consumer(group) = self {
            group.remove(step, ids);
        }
    }

    /// A classic member joins a KIP-848 group. If it is static and takes the place of the last
    /// member that spoke KIP-848, the group is downgraded.
    fn join_consumers(
        &mut self,
        step: &mut Step<'_>,
        request: JoinRequest,
    ) -> Result<JoinReply, i16> {
        let Self::Consumer(group) = self else { return Err(code::UNKNOWN_MEMBER_ID) };
        let all_classic =
            |group: &ConsumerGroup| group.classic_member_count() == group.members.len();
        let may_downgrade = step.shared.config.downgrade
            && request.member.instance_id.is_some()
            && !all_classic(group);
        let reply = group.classic_join(step, request)?;
        if may_downgrade && all_classic(group) {
            let outdated = group.state() != GroupState::Stable;
            self.downgrade(step, &BTreeSet::new(), outdated);
        }
        Ok(reply)
    }

    /// A group that would not fit as a classic one stays as it is, and goes on serving its members.
    fn downgrade(&mut self, step: &mut Step<'_>, leaving: &BTreeSet<String>, outdated: bool) {
        let Self::Consumer(group) = self else { return };
        let members = migration::classic_members(group, step.shared, leaving);
        let mut classic = ClassicGroup::from_downgrade(step, group.epoch.epoch, members);
        if classic.bytes(step.id_len) <= step.most_bytes().max(group.bytes(step.id_len)) {
            self.write_tombstones(step);
            classic.take_over(step, outdated);
            *self = Self::Classic(Box::new(classic));
        }
    }
}
