//! A group that speaks KIP-848.
//!
//! Its stored state changes only through [`ConsumerGroup::apply`], whether a request, a replay or
//! a rollback asks for it. So memory cannot drift from the log.

mod classic_members;
mod heartbeat;
mod index;
mod reconcile;
mod room;
mod sizes;
mod subscriptions;
mod target;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use index::Index;
use sizes::Sizes;

use super::names::Names;
use super::step::Step;
use super::table::{Deadlines, HashKey, Map, after, remove};
use super::topics::Topics;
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
    regexes: BTreeMap<String, Matches>,
    index: Index,
    sizes: Sizes,
    /// How many partitions the targets have.
    targeted: usize,
    /// The version of the host's topics that the epoch accounts for.
    topics_seen: Option<u64>,
    next_assignment: Duration,
    sessions: Deadlines,
    /// Members that must give up partitions or, if classic, join again.
    rebalances: Deadlines,
    /// Classic members that have joined and must sync.
    syncs: Deadlines,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    /// All but the topics.
    pub metadata: MemberMetadata,
    topics: Names,
    pub current: CurrentAssignment,
}

impl Member {
    pub fn to_metadata(&self) -> MemberMetadata {
        MemberMetadata { topics: self.topics.to_set(), ..self.metadata.clone() }
    }
}

/// [`RegexMatches`], in less memory.
#[derive(Debug)]
struct Matches {
    topics: Names,
    matched_at: i64,
}

impl Matches {
    fn to_record(&self) -> RegexMatches {
        RegexMatches { topics: self.topics.to_set(), matched_at: self.matched_at }
    }
}

impl ConsumerGroup {
    pub fn new(hash_key: HashKey) -> Self {
        Self {
            epoch: GroupEpoch { epoch: FIRST_EPOCH, topics_hash: 0 },
            target_epoch: TargetEpoch { epoch: FIRST_EPOCH, computed_at: 0 },
            members: hash_key.map(),
            targets: hash_key.map(),
            regexes: BTreeMap::new(),
            index: Index::new(hash_key),
            sizes: Sizes::default(),
            targeted: 0,
            topics_seen: None,
            next_assignment: Duration::ZERO,
            sessions: Deadlines::new(hash_key),
            rebalances: Deadlines::new(hash_key),
            syncs: Deadlines::new(hash_key),
        }
    }

    pub fn write(&mut self, step: &mut Step<'_>, entry: Entry) {
        self.follow_topics(&step.shared.topics);
        let undo = self.apply(entry.clone(), Some(&step.shared.topics));
        step.write(entry, undo);
    }

    pub fn replay(&mut self, entry: Entry) {
        self.apply(entry, None);
    }

    /// Returns the entry that undoes this one.
    fn apply(&mut self, entry: Entry, topics: Option<&Topics>) -> Entry {
        match entry {
            Entry::Classic(_) | Entry::LegacyTopicsTombstone => Entry::LegacyTopicsTombstone,
            #[cfg(feature = "share")]
            Entry::Share(_) => Entry::LegacyTopicsTombstone,
            Entry::Epoch(epoch) => {
                Entry::Epoch(Some(mem::replace(&mut self.epoch, epoch.unwrap_or_default())))
            }
            Entry::TargetEpoch(epoch) => {
                let former = mem::replace(&mut self.target_epoch, epoch.unwrap_or_default());
                Entry::TargetEpoch(Some(former))
            }
            Entry::Member(id, metadata) => {
                let former = self.set_metadata(&id, metadata, topics);
                Entry::Member(id, former)
            }
            Entry::Current(id, current) => {
                let former = self.set_current(&id, current);
                Entry::Current(id, former)
            }
            Entry::Target(id, target) => {
                self.targeted += target.as_ref().map_or(0, BTreeSet::len);
                let former = match target {
                    Some(target) => self.targets.insert(id.clone(), target),
                    None => remove(&mut self.targets, &id).map(|(_, former)| former),
                };
                self.targeted -= former.as_ref().map_or(0, BTreeSet::len);
                Entry::Target(id, former)
            }
            Entry::Regex(pattern, matches) => {
                let former = self.set_matches(&pattern, matches, topics);
                Entry::Regex(pattern, former)
            }
        }
    }

    fn set_metadata(
        &mut self,
        id: &str,
        metadata: Option<MemberMetadata>,
        topics: Option<&Topics>,
    ) -> Option<MemberMetadata> {
        let (mut old_names, mut former) = (Names::default(), None);
        if let Some(at) = self.members.get_index_of(id) {
            self.sizes -= self.member_sizes(id, &self.members[at]);
            old_names = mem::take(&mut self.members[at].topics);
            let metadata = mem::take(&mut self.members[at].metadata);
            self.index.remove(id, &metadata);
            former = Some(MemberMetadata { topics: old_names.to_set(), ..metadata });
        }
        match metadata {
            Some(mut metadata) => {
                let names = Names::from_set(&mem::take(&mut metadata.topics));
                self.index.topics.replace(&old_names, &names, topics);
                self.index.add(id, &metadata);
                let mut member = Member { metadata, topics: names, ..Member::default() };
                self.sizes += self.member_sizes(id, &member);
                let slot = self.members.entry(id.into()).or_default();
                member.current = mem::take(&mut slot.current);
                *slot = member;
            }
            None => {
                self.index.topics.replace(&old_names, &Names::default(), topics);
                self.set_current(id, None);
                remove(&mut self.members, id);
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
        if current.is_some() && !self.members.contains_key(id) {
            self.set_metadata(id, Some(MemberMetadata::default()), None);
        }
        let member = self.members.get_mut(id)?;
        let former = mem::replace(&mut member.current, current.unwrap_or_default());
        self.index.replace_held(&former, &member.current);
        Some(former)
    }

    fn set_matches(
        &mut self,
        pattern: &str,
        matches: Option<RegexMatches>,
        topics: Option<&Topics>,
    ) -> Option<RegexMatches> {
        self.sizes -= self.pattern_sizes(pattern);
        let former = self.regexes.remove(pattern);
        let matches = matches
            .map(|it| Matches { topics: Names::from_set(&it.topics), matched_at: it.matched_at });
        let none = Names::default();
        let [old, new] = [&former, &matches].map(|it| it.as_ref().map_or(&none, |it| &it.topics));
        self.index.topics.replace(old, new, topics);
        self.regexes.extend(matches.map(|matches| (pattern.into(), matches)));
        self.sizes += self.pattern_sizes(pattern);
        former.as_ref().map(Matches::to_record)
    }

    /// The topics that a member has through its pattern.
    fn matches_of(&self, member: &Member) -> Option<&Names> {
        Some(&self.regexes.get(member.metadata.regex.as_ref()?)?.topics)
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = vec![Entry::Epoch(Some(self.epoch))];
        let regexes = self.regexes.iter();
        entries
            .extend(regexes.map(|(key, value)| Entry::Regex(key.clone(), Some(value.to_record()))));
        for (id, member) in &self.members {
            entries.push(Entry::Member(id.clone(), Some(member.to_metadata())));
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
        self.index.topics.contains(topic)
    }

    pub fn resume(&mut self, step: &Step<'_>) {
        self.follow_topics(&step.shared.topics);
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
            Some(Member { metadata, current, .. }) if !current.revoking.is_empty() => {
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
