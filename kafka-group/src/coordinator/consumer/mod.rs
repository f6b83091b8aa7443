//! A group that speaks KIP-848.
//!
//! Its stored state changes only through [`ConsumerGroup::apply`], whether a request, a replay or
//! a rollback asks for it. So memory cannot drift from the log.

mod classic_members;
mod heartbeat;
mod reconcile;
mod target;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::step::Step;
use super::table::{Counts, Deadlines, HashKey, Map, after};
use super::{
    CurrentAssignment, Entry, GroupEpoch, GroupState, Identity, MemberMetadata, MemberState,
    Partition, RegexMatches, TargetEpoch,
};
use crate::code;

/// The epoch of a group that never had a member. 0 is how members ask to join.
pub(super) const FIRST_EPOCH: i32 = 1;

#[derive(Debug)]
pub(super) struct ConsumerGroup {
    pub epoch: GroupEpoch,
    pub target_epoch: TargetEpoch,
    pub members: Map<String, Member>,
    pub targets: Map<String, BTreeSet<Partition>>,
    regexes: BTreeMap<String, RegexMatches>,
    index: Index,
    /// The version of the host's topics that the epoch accounts for.
    topics_seen: Option<u64>,
    next_assignment: Duration,
    sessions: Deadlines,
    /// Members that must give up partitions or, if classic, join again.
    rebalances: Deadlines,
    /// Classic members that have joined and must sync.
    syncs: Deadlines,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub metadata: MemberMetadata,
    pub current: CurrentAssignment,
}

/// What would otherwise take a walk over all members.
#[derive(Debug)]
struct Index {
    /// The member id of each instance id.
    instances: Map<String, String>,
    /// How many members hold each partition. Only halfway through a replay can it be two.
    holders: Map<Partition, u32>,
    topics: Counts,
    regexes: Counts,
    assignors: Counts,
    classic_protocols: Counts,
    classic_members: usize,
}

impl ConsumerGroup {
    pub fn new(hash_key: HashKey) -> Self {
        Self {
            epoch: GroupEpoch { epoch: FIRST_EPOCH, topics_hash: 0 },
            target_epoch: TargetEpoch { epoch: FIRST_EPOCH, computed_at: 0 },
            members: hash_key.map(),
            targets: hash_key.map(),
            regexes: BTreeMap::new(),
            index: Index {
                instances: hash_key.map(),
                holders: hash_key.map(),
                topics: Counts::default(),
                regexes: Counts::default(),
                assignors: Counts::default(),
                classic_protocols: Counts::default(),
                classic_members: 0,
            },
            topics_seen: None,
            next_assignment: Duration::ZERO,
            sessions: Deadlines::new(hash_key),
            rebalances: Deadlines::new(hash_key),
            syncs: Deadlines::new(hash_key),
        }
    }

    pub fn write(&mut self, step: &mut Step<'_>, entry: Entry) {
        let undo = self.apply(entry.clone());
        step.write(entry, undo);
    }

    /// Returns the entry that undoes this one.
    pub fn apply(&mut self, entry: Entry) -> Entry {
        match entry {
            Entry::Classic(_) | Entry::LegacyTopicsTombstone => Entry::LegacyTopicsTombstone,
            Entry::Epoch(epoch) => {
                Entry::Epoch(Some(mem::replace(&mut self.epoch, epoch.unwrap_or_default())))
            }
            Entry::TargetEpoch(epoch) => {
                let former = mem::replace(&mut self.target_epoch, epoch.unwrap_or_default());
                Entry::TargetEpoch(Some(former))
            }
            Entry::Member(id, metadata) => {
                let former = self.set_metadata(&id, metadata);
                Entry::Member(id, former)
            }
            Entry::Current(id, current) => {
                let former = self.set_current(&id, current);
                Entry::Current(id, former)
            }
            Entry::Target(id, Some(target)) => {
                Entry::Target(id.clone(), self.targets.insert(id, target))
            }
            Entry::Target(id, None) => Entry::Target(id.clone(), self.targets.swap_remove(&id)),
            Entry::Regex(pattern, Some(matches)) => {
                Entry::Regex(pattern.clone(), self.regexes.insert(pattern, matches))
            }
            Entry::Regex(pattern, None) => {
                Entry::Regex(pattern.clone(), self.regexes.remove(&pattern))
            }
        }
    }

    fn set_metadata(
        &mut self,
        id: &str,
        metadata: Option<MemberMetadata>,
    ) -> Option<MemberMetadata> {
        let former = self.members.get_mut(id).map(|member| mem::take(&mut member.metadata));
        if let Some(former) = &former {
            self.index.remove(id, former);
        }
        match metadata {
            Some(metadata) => {
                self.index.add(id, &metadata);
                self.members.entry(id.into()).or_default().metadata = metadata;
            }
            None => {
                self.set_current(id, None);
                self.members.swap_remove(id);
                for deadlines in [&mut self.sessions, &mut self.rebalances, &mut self.syncs] {
                    deadlines.cancel(id);
                }
            }
        }
        former
    }

    fn set_current(
        &mut self,
        id: &str,
        current: Option<CurrentAssignment>,
    ) -> Option<CurrentAssignment> {
        let member = match current {
            Some(_) => self.members.entry(id.into()).or_default(),
            None => self.members.get_mut(id)?,
        };
        let former = mem::replace(&mut member.current, current.unwrap_or_default());
        for partition in member.current.held() {
            *self.index.holders.entry(*partition).or_default() += 1;
        }
        for partition in former.held() {
            match self.index.holders.get_mut(partition) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.index.holders.swap_remove(partition),
            }
        }
        Some(former)
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = vec![Entry::Epoch(Some(self.epoch))];
        let regexes = self.regexes.iter();
        entries.extend(regexes.map(|(key, value)| Entry::Regex(key.clone(), Some(value.clone()))));
        for (id, member) in &self.members {
            entries.push(Entry::Member(id.clone(), Some(member.metadata.clone())));
            entries.push(Entry::Current(id.clone(), Some(member.current.clone())));
        }
        let targets = self.targets.iter();
        entries.extend(targets.map(|(id, target)| Entry::Target(id.clone(), Some(target.clone()))));
        entries.push(Entry::TargetEpoch(Some(self.target_epoch)));
        entries
    }

    /// Writes the tombstones of the whole group, in the only order that Kafka can replay.
    pub fn write_tombstones(mut self, step: &mut Step<'_>) {
        let ids = || self.members.keys().cloned();
        let mut tombstones: Vec<Entry> = ids().map(|id| Entry::Current(id, None)).collect();
        tombstones.extend(self.targets.keys().map(|id| Entry::Target(id.clone(), None)));
        tombstones.push(Entry::TargetEpoch(None));
        tombstones.extend(ids().map(|id| Entry::Member(id, None)));
        tombstones.extend(self.regexes.keys().map(|pattern| Entry::Regex(pattern.clone(), None)));
        tombstones.extend([Entry::LegacyTopicsTombstone, Entry::Epoch(None)]);
        tombstones.into_iter().for_each(|tombstone| self.write(step, tombstone));
    }

    /// Writes the tombstones of one member, and leaves the epoch to the caller.
    fn write_member_tombstones(&mut self, step: &mut Step<'_>, id: &str) {
        self.write(step, Entry::Current(id.into(), None));
        self.write(step, Entry::Target(id.into(), None));
        self.write(step, Entry::Member(id.into(), None));
    }

    pub fn state(&self) -> GroupState {
        if self.members.is_empty() {
            GroupState::Empty
        } else if self.epoch.epoch > self.target_epoch.epoch {
            GroupState::Assigning
        } else if self.members.values().all(|member| self.is_reconciled(member)) {
            GroupState::Stable
        } else {
            GroupState::Reconciling
        }
    }

    pub fn is_reconciled(&self, member: &Member) -> bool {
        member.current.state == MemberState::Stable
            && member.current.epoch == self.target_epoch.epoch
    }

    pub fn classic_member_count(&self) -> usize {
        self.index.classic_members
    }

    pub fn identify(&self, identity: &Identity) -> Result<&Member, i16> {
        if let Some(instance_id) = &identity.instance_id
            && *self.static_member_id(instance_id).ok_or(code::UNKNOWN_MEMBER_ID)?
                != identity.member_id
        {
            return Err(code::FENCED_INSTANCE_ID);
        }
        self.members.get(&identity.member_id).ok_or(code::UNKNOWN_MEMBER_ID)
    }

    pub fn static_member_id(&self, instance_id: &str) -> Option<&String> {
        self.index.instances.get(instance_id)
    }

    pub fn is_held(&self, partition: &Partition) -> bool {
        self.index.holders.contains_key(partition)
    }

    pub fn is_subscribed(&self, topic: &str) -> bool {
        self.index.topics.count(topic) > 0
            || self.regexes.values().any(|matches| matches.topics.contains(topic))
    }

    pub fn resume(&mut self, step: &Step<'_>) {
        self.topics_seen = None;
        self.next_assignment = Duration::ZERO;
        for id in self.members.keys().cloned().collect::<Vec<_>>() {
            self.renew_session(step, &id);
            self.update_rebalance_timeout(step, &id);
        }
    }

    /// Starts a member's session anew.
    fn renew_session(&mut self, step: &Step<'_>, id: &str) {
        let Some(member) = self.members.get(id) else { return };
        let due = match &member.metadata.classic {
            Some(classic) => after(step.now, classic.session_timeout_ms),
            None => step.now.saturating_add(step.shared.config.consumer_session_timeout),
        };
        self.sessions.set(id, due);
    }

    /// Runs a member's rebalance timeout for as long as it has partitions to give up.
    fn update_rebalance_timeout(&mut self, step: &Step<'_>, id: &str) {
        match self.members.get(id) {
            Some(Member { metadata, current }) if !current.revoking.is_empty() => {
                self.rebalances.set(id, after(step.now, metadata.rebalance_timeout_ms));
            }
            _ => _ = self.rebalances.cancel(id),
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        [&self.sessions, &self.rebalances, &self.syncs]
            .into_iter()
            .filter_map(Deadlines::next)
            .min()
    }

    pub fn take_expired(&mut self, now: Duration) -> BTreeSet<String> {
        let all = [&mut self.sessions, &mut self.rebalances, &mut self.syncs];
        all.into_iter().flat_map(|deadlines| deadlines.take_expired(now)).collect()
    }
}

impl Index {
    fn add(&mut self, id: &str, metadata: &MemberMetadata) {
        if let Some(instance_id) = &metadata.instance_id {
            self.instances.insert(instance_id.clone(), id.into());
        }
        self.topics.add(&metadata.topics);
        self.regexes.add(&metadata.regex);
        self.assignors.add(&metadata.assignor);
        if let Some(classic) = &metadata.classic {
            self.classic_protocols.add(classic.protocols.iter().map(|protocol| &protocol.name));
            self.classic_members += 1;
        }
    }

    fn remove(&mut self, id: &str, metadata: &MemberMetadata) {
        if let Some(instance_id) = &metadata.instance_id
            && self.instances.get(instance_id).is_some_and(|holder| holder == id)
        {
            self.instances.swap_remove(instance_id);
        }
        self.topics.remove(&metadata.topics);
        self.regexes.remove(&metadata.regex);
        self.assignors.remove(&metadata.assignor);
        if let Some(classic) = &metadata.classic {
            self.classic_protocols.remove(classic.protocols.iter().map(|protocol| &protocol.name));
            self.classic_members -= 1;
        }
    }
}
