//! A share group (KIP-932): its members, and the partitions that each is to fetch from.
//!
//! Members share partitions, so none waits for another to give one up. The state of the records is
//! kept by the partitions' leaders, and not here.
//!
//! The stored state changes only through [`ShareGroup::apply`], whether a request, a replay or a
//! rollback asks for it.

mod assignor;
mod config;
mod heartbeat;
mod machine;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

pub use config::ShareConfig;

use super::consumer::FIRST_EPOCH;
use super::step::{Shared, Step, topic_names};
use super::table::{Deadlines, HashKey};
use super::{
    ConsumerDescription, ConsumerMember, CurrentAssignment, Entry, GroupEpoch, GroupState,
    MemberMetadata, Partition, ShareAssignment, ShareEntry, ShareHeartbeatRequest, TargetEpoch,
    size,
};

#[derive(Debug)]
pub(super) struct ShareGroup {
    epoch: Option<GroupEpoch>,
    target_epoch: Option<TargetEpoch>,
    members: BTreeMap<String, MemberMetadata>,
    targets: BTreeMap<String, BTreeSet<Partition>>,
    assignments: BTreeMap<String, ShareAssignment>,
    /// What the entries above count for, without their copies of the group's id.
    entry_bytes: usize,
    /// The version of the host's topics that the epoch accounts for.
    topics_seen: Option<u64>,
    next_assignment: Duration,
    sessions: Deadlines,
}

impl ShareGroup {
    pub fn new(hash_key: HashKey) -> Self {
        Self {
            epoch: None,
            target_epoch: None,
            members: BTreeMap::new(),
            targets: BTreeMap::new(),
            assignments: BTreeMap::new(),
            entry_bytes: 0,
            topics_seen: None,
            next_assignment: Duration::ZERO,
            sessions: Deadlines::new(hash_key),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Kafka shows no other states for a share group.
    pub fn state(&self) -> GroupState {
        if self.is_empty() { GroupState::Empty } else { GroupState::Stable }
    }

    fn epoch(&self) -> i32 {
        self.epoch.map_or(FIRST_EPOCH, |it| it.epoch)
    }

    fn target_epoch(&self) -> i32 {
        self.target_epoch.map_or(FIRST_EPOCH, |it| it.epoch)
    }

    fn entry_count(&self) -> usize {
        let epochs = usize::from(self.epoch.is_some()) + usize::from(self.target_epoch.is_some());
        epochs + self.members.len() + self.targets.len() + self.assignments.len()
    }

    /// Nothing, until the group has its first entry.
    pub fn bytes(&self, id_len: usize) -> usize {
        match self.entry_count() {
            0 => 0,
            count => size::group(id_len) + self.entry_bytes + count * id_len,
        }
    }

    /// Returns the entry that undoes this one.
    pub fn apply(&mut self, entry: ShareEntry) -> ShareEntry {
        self.entry_bytes += stored_bytes(&entry);
        let undo = match entry {
            ShareEntry::Epoch(new) => ShareEntry::Epoch(mem::replace(&mut self.epoch, new)),
            ShareEntry::TargetEpoch(new) => {
                ShareEntry::TargetEpoch(mem::replace(&mut self.target_epoch, new))
            }
            ShareEntry::Member(id, new) => {
                if new.is_none() {
                    self.sessions.cancel(&id);
                }
                let former = replace(&mut self.members, &id, new);
                ShareEntry::Member(id, former)
            }
            ShareEntry::Target(id, new) => {
                let former = replace(&mut self.targets, &id, new);
                ShareEntry::Target(id, former)
            }
            ShareEntry::Current(id, new) => {
                let former = replace(&mut self.assignments, &id, new);
                ShareEntry::Current(id, former)
            }
        };
        self.entry_bytes -= stored_bytes(&undo);
        undo
    }

    fn write(&mut self, step: &mut Step<'_>, entry: ShareEntry) {
        let undo = self.apply(entry.clone());
        step.write(Entry::Share(entry), Entry::Share(undo));
    }

    /// The entries whose replay gives this group's stored state.
    pub fn entries(&self) -> Vec<Entry> {
        let epoch = self.epoch.map(|it| ShareEntry::Epoch(Some(it)));
        let target_epoch = self.target_epoch.map(|it| ShareEntry::TargetEpoch(Some(it)));
        let entries = (epoch.into_iter())
            .chain(entries_of(&self.members, ShareEntry::Member))
            .chain(entries_of(&self.targets, ShareEntry::Target))
            .chain(target_epoch)
            .chain(entries_of(&self.assignments, ShareEntry::Current));
        entries.map(Entry::Share).collect()
    }

    /// Writes the tombstones of the whole group, in the order in which Kafka does.
    pub fn write_tombstones(mut self, step: &mut Step<'_>) {
        let ids = self.members.keys().chain(self.targets.keys()).chain(self.assignments.keys());
        for id in BTreeSet::from_iter(ids.cloned()) {
            self.write_member_tombstones(step, &id);
        }
        self.write(step, ShareEntry::TargetEpoch(None));
        self.write(step, ShareEntry::Epoch(None));
    }

    fn write_member_tombstones(&mut self, step: &mut Step<'_>, id: &str) {
        self.write(step, ShareEntry::Current(id.into(), None));
        self.write(step, ShareEntry::Target(id.into(), None));
        self.write(step, ShareEntry::Member(id.into(), None));
    }

    /// Removes members, which raises the epoch.
    fn remove(&mut self, step: &mut Step<'_>, ids: &[String]) {
        ids.iter().for_each(|id| self.write_member_tombstones(step, id));
        self.write(step, self.next_epoch());
        if self.is_empty() {
            self.next_assignment = Duration::ZERO;
        }
    }

    /// The entry that raises the epoch. The topics' hash follows with the next assignment.
    fn next_epoch(&self) -> ShareEntry {
        let epoch = self.epoch().saturating_add(1);
        ShareEntry::Epoch(Some(GroupEpoch { epoch, ..self.epoch.unwrap_or_default() }))
    }

    /// Starts the timers of a group that was rebuilt from records.
    pub fn resume(&mut self, step: &Step<'_>) {
        (self.topics_seen, self.next_assignment) = (None, Duration::ZERO);
        let timeout = step.shared.config.share_groups.unwrap_or_default().session_timeout;
        for id in self.members.keys() {
            self.sessions.set(id, step.now.saturating_add(timeout));
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.sessions.next()
    }

    pub fn handle_timeout(&mut self, step: &mut Step<'_>) {
        let expired = self.sessions.take_expired(step.now);
        if !expired.is_empty() {
            self.remove(step, &expired);
        }
    }

    fn describe(&self, shared: &Shared) -> ConsumerDescription {
        let members = Vec::from_iter(self.members.iter().map(|(id, metadata)| {
            let ShareAssignment { epoch, previous_epoch, assigned } =
                self.assignments.get(id).cloned().unwrap_or_default();
            let assigned = assigned.into_iter().map(|partition| (partition, epoch)).collect();
            ConsumerMember {
                id: id.clone(),
                metadata: metadata.clone(),
                current: CurrentAssignment {
                    epoch,
                    previous_epoch,
                    assigned,
                    ..Default::default()
                },
                target: self.targets.get(id).cloned().unwrap_or_default(),
            }
        }));
        ConsumerDescription {
            state: self.state(),
            epoch: self.epoch(),
            target_epoch: self.target_epoch(),
            assignor: assignor::NAME.into(),
            topic_names: topic_names(&members, shared),
            members,
        }
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self) {
        assert_eq!(self.entry_bytes, self.entries().iter().map(size::entry).sum::<usize>());
    }
}

fn stored_bytes(entry: &ShareEntry) -> usize {
    if entry.is_tombstone() { 0 } else { size::share_entry(entry) }
}

fn replace<T>(map: &mut BTreeMap<String, T>, id: &str, value: Option<T>) -> Option<T> {
    match value {
        Some(value) => map.insert(id.into(), value),
        None => map.remove(id),
    }
}

fn entries_of<T: Clone>(
    map: &BTreeMap<String, T>,
    entry: fn(String, Option<T>) -> ShareEntry,
) -> impl Iterator<Item = ShareEntry> {
    map.iter().map(move |(id, value)| entry(id.clone(), Some(value.clone())))
}
