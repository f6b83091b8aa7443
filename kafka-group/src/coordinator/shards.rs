//! The groups in memory, by the partition of the log that stores them.
//!
//! A loaded group changes only in [`Shards::run`]. So its timer is always queued, the counts of
//! groups and bytes are right, and each reply waits for the writes that came before it.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::group::Group;
use super::outbox::Outbox;
use super::step::{Backlog, Effects, Shared, Step};
use super::table::{Map, remove};
use super::writes::PendingWrites;
use super::{Entry, Record, Write, WriteId, size};
use crate::code;

#[derive(Debug)]
pub(super) struct Shards {
    /// How many partitions the log has.
    count: i32,
    /// The partitions that are loaded or loading.
    loaded: BTreeMap<i32, Shard>,
    /// Each group that has a timer, by its earliest.
    wakeups: BTreeSet<(Duration, String)>,
    /// The writes that the host has not been given yet.
    writes: VecDeque<Write>,
    writes_issued: u64,
    /// The groups whose deferred write waits only for the host to take it.
    deferred: BTreeSet<String>,
    /// The sum over each partition's pending writes.
    pending_bytes: usize,
}

/// The groups stored in one partition of the log.
#[derive(Debug)]
struct Shard {
    loading: bool,
    groups: Map<String, Slot>,
    pending: PendingWrites,
}

#[derive(Debug, Default)]
struct Slot {
    group: Group,
    /// The group's place in `wakeups`.
    wakeup: Option<Duration>,
    /// The group's part of [`Shared::bytes`].
    bytes: usize,
}

impl Slot {
    fn count(&mut self, id_len: usize, shared: &mut Shared) {
        let former = mem::replace(&mut self.bytes, self.group.bytes(id_len));
        shared.bytes = shared.bytes - former as u64 + self.bytes as u64;
    }
}

impl Shard {
    fn begin(
        &mut self,
        id: WriteId,
        group: &str,
        entries: Vec<Entry>,
        undo: Vec<Entry>,
        deletes_group: bool,
    ) -> Write {
        self.pending.begin(id.serial, group, &entries, undo);
        let records = entries.into_iter().map(|entry| Record::new(group, entry)).collect();
        Write { id, records, deletes_group }
    }
}

impl Shards {
    pub fn new(count: i32) -> Self {
        Self {
            count,
            loaded: BTreeMap::new(),
            wakeups: BTreeSet::new(),
            writes: VecDeque::new(),
            writes_issued: 0,
            deferred: BTreeSet::new(),
            pending_bytes: 0,
        }
    }

    /// Kafka takes the absolute value of Java's `String.hashCode`.
    pub fn partition_of(&self, group: &str) -> i32 {
        let step = |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit));
        group.encode_utf16().fold(0, step).checked_abs().unwrap_or(0) % self.count
    }

    /// The group as it stands; `Dead` if there is none.
    pub fn group(&self, id: &str) -> Result<&Group, i16> {
        let shard = self.loaded.get(&self.partition_of(id)).ok_or(code::NOT_COORDINATOR)?;
        if shard.loading {
            return Err(code::COORDINATOR_LOAD_IN_PROGRESS);
        }
        Ok(shard.groups.get(id).map_or(&Group::Dead, |slot| &slot.group))
    }

    /// Lets `action` change a group, then queues its records, its replies and its next timer.
    /// A group that does not exist is presented as `Dead`, and one that is left so is removed.
    pub fn run<T>(
        &mut self,
        now: Duration,
        id: &str,
        shared: &mut Shared,
        outbox: &mut Outbox,
        action: impl FnOnce(&mut Group, &mut Step<'_>) -> T,
    ) -> Result<T, i16> {
        let partition = self.partition_of(id);
        let shard = self.loaded.get_mut(&partition).ok_or(code::NOT_COORDINATOR)?;
        if shard.loading {
            return Err(code::COORDINATOR_LOAD_IN_PROGRESS);
        }
        let mut absent = Slot::default();
        let present = shard.groups.get_mut(id);
        let existed = present.is_some();
        let slot = present.unwrap_or(&mut absent);

        let has_deferred = shard.pending.has_deferred(id);
        let limit = shared.config.max_pending_bytes;
        let is_full = self.pending_bytes + outbox.bytes() >= limit;
        let is_stuck = is_full && (has_deferred || shard.pending.is_writing(id));
        let backlog = match is_full {
            true if is_stuck || outbox.bytes() >= limit => Backlog::Blocking,
            true => Backlog::Full,
            false => Backlog::Below,
        };
        let (id_len, before) = (id.len(), slot.bytes);
        let other_bytes = shared.bytes - before as u64;
        let mut step =
            Step { id_len, other_bytes, backlog, has_deferred, ..Step::new(now, shared) };
        let outcome = action(&mut slot.group, &mut step);
        let Effects { entries, undo, deferred, replies } = step.effects;
        slot.count(id_len, shared);
        let freed = before.saturating_sub(slot.bytes);

        let wakeup = slot.group.next_deadline();
        if wakeup != slot.wakeup {
            if let Some(former) = mem::replace(&mut slot.wakeup, wakeup) {
                self.wakeups.remove(&(former, id.into()));
            }
            self.wakeups.extend(wakeup.map(|time| (time, id.into())));
        }
        let dead = matches!(slot.group, Group::Dead);
        if existed && dead {
            remove(&mut shard.groups, id);
            shared.group_count -= 1;
        } else if !existed && !dead {
            shard.groups.insert(id.into(), absent);
            shared.group_count += 1;
        }

        let pending_before = shard.pending.bytes();
        if let Some(undo) = deferred {
            shard.pending.defer(id, undo);
            self.deferred.extend((!shard.pending.is_writing(id)).then(|| id.into()));
        }
        if !entries.is_empty() {
            self.deferred.remove(id);
            self.writes_issued += 1;
            let name = WriteId { partition, serial: self.writes_issued };
            self.writes.push_back(shard.begin(name, id, entries, undo, dead));
        }
        // Past the limit, a reply is held only if it is small beside what its request did.
        let earned = freed.saturating_add(shard.pending.bytes() - pending_before);
        for (ticket, reply) in replies {
            if is_stuck && size::reply(&reply) > earned {
                outbox.push(ticket, reply.into_error(code::COORDINATOR_NOT_AVAILABLE));
            } else {
                shard.pending.send(id, ticket, reply, outbox);
            }
        }
        self.pending_bytes += shard.pending.bytes() - pending_before;
        Ok(outcome)
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    pub fn groups(&self) -> impl Iterator<Item = (&String, &Group)> {
        self.loaded.values().flat_map(|shard| &shard.groups).map(|(id, slot)| (id, &slot.group))
    }

    pub fn group_ids(&self, partition: i32) -> impl Iterator<Item = &str> {
        let shard = self.loaded.get(&partition);
        shard.into_iter().flat_map(|shard| shard.groups.keys().map(String::as_str))
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        // This wakes a host that looks for writes only after a request or a timeout.
        if !self.deferred.is_empty() {
            return Some(Duration::ZERO);
        }
        self.wakeups.first().map(|(time, _)| *time)
    }

    /// The groups whose timers have run out.
    pub fn due(&self, now: Duration) -> Vec<String> {
        let due = self.wakeups.iter().take_while(|(time, _)| *time <= now);
        due.map(|(_, group)| group.clone()).collect()
    }

    pub fn is_any_loading(&self) -> bool {
        self.loaded.values().any(|shard| shard.loading)
    }

    /// The partition must not be loaded.
    pub fn load(&mut self, partition: i32, shared: &Shared) {
        let groups = shared.hash_key.map();
        self.loaded
            .insert(partition, Shard { loading: true, groups, pending: PendingWrites::default() });
    }

    pub fn replay(&mut self, partition: i32, record: Record, shared: &mut Shared) -> bool {
        let hash_key = shared.hash_key;
        let belongs = self.partition_of(&record.group) == partition;
        let Some(shard) = self.loaded.get_mut(&partition).filter(|shard| shard.loading && belongs)
        else {
            return false;
        };
        #[cfg(feature = "share")]
        if shared.config.share_groups.is_none() && matches!(record.entry, Entry::Share(_)) {
            return true;
        }
        let before = shard.groups.len();
        let id_len = record.group.len();
        let entry = shard.groups.entry(record.group);
        let index = entry.index();
        let slot = entry.or_default();
        slot.group.replay(hash_key, record.entry);
        slot.count(id_len, shared);
        if matches!(slot.group, Group::Dead) {
            shard.groups.swap_remove_index(index);
        }
        shared.group_count = shared.group_count + shard.groups.len() - before;
        true
    }

    pub fn replay_offsets(&mut self, group: &str, shared: &mut Shared) -> bool {
        let partition = self.partition_of(group);
        let Some(shard) = self.loaded.get_mut(&partition).filter(|shard| shard.loading) else {
            return false;
        };
        if !shard.groups.contains_key(group) {
            let slot = shard.groups.entry(group.into()).or_default();
            slot.group = Group::simple(shared.hash_key);
            slot.count(group.len(), shared);
            shared.group_count += 1;
        }
        true
    }

    /// Returns the groups that were loaded, whose timers are yet to be started.
    pub fn finish_load(&mut self, partition: i32) -> Vec<String> {
        let Some(shard) = self.loaded.get_mut(&partition).filter(|shard| shard.loading) else {
            return Vec::new();
        };
        shard.loading = false;
        shard.groups.keys().cloned().collect()
    }

    pub fn unload(&mut self, partition: i32, shared: &mut Shared, outbox: &mut Outbox) {
        self.abandon_writes(partition, code::NOT_COORDINATOR, outbox);
        let Some(shard) = self.loaded.remove(&partition) else { return };
        shared.bytes -= shard.groups.values().map(|slot| slot.bytes as u64).sum::<u64>();
        shared.group_count -= shard.groups.len();
        let mut step = Step::new(Duration::ZERO, shared);
        for (id, mut slot) in shard.groups {
            slot.group.refuse_parked(&mut step, code::NOT_COORDINATOR);
            if let Some(time) = slot.wakeup {
                self.wakeups.remove(&(time, id));
            }
        }
        for (ticket, reply) in step.effects.replies {
            outbox.push(ticket, reply);
        }
    }

    pub fn poll_write(&mut self) -> Option<Write> {
        self.writes.pop_front()
    }

    /// Makes a deferred write. The others must all have been taken, as they come before it.
    pub fn poll_deferred_write(&mut self) -> Option<Write> {
        let id = self.deferred.pop_first()?;
        let (partition, entries) = (self.partition_of(&id), self.group(&id).ok()?.entries());
        let shard = self.loaded.get_mut(&partition)?;
        self.writes_issued += 1;
        let name = WriteId { partition, serial: self.writes_issued };
        let before = shard.pending.bytes();
        let write = shard.begin(name, &id, entries, Vec::new(), false);
        self.pending_bytes += shard.pending.bytes() - before;
        Some(write)
    }

    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        if let Some(shard) = self.loaded.get_mut(&id.partition) {
            shard.pending.appended(id.serial, end);
        }
    }

    pub fn handle_durable(&mut self, partition: i32, position: i64, outbox: &mut Outbox) {
        if let Some(shard) = self.loaded.get_mut(&partition) {
            let before = shard.pending.bytes();
            self.deferred.extend(shard.pending.durable(position, outbox));
            self.pending_bytes -= before - shard.pending.bytes();
        }
    }

    /// Gives up the writes that are not durable, and answers their requests with `error`. Returns
    /// each one's group and what undoes it, oldest first.
    pub fn abandon_writes(
        &mut self,
        partition: i32,
        error: i16,
        outbox: &mut Outbox,
    ) -> Vec<(String, Vec<Entry>)> {
        let Some(shard) = self.loaded.get_mut(&partition) else { return Vec::new() };
        self.writes.retain(|write| write.partition() != partition);
        self.deferred.retain(|group| !shard.pending.has_deferred(group));
        self.pending_bytes -= shard.pending.bytes();
        shard.pending.abandon(error, outbox)
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_counts(&self, shared: &Shared) {
        let (mut bytes, mut pending_bytes) = (0, 0);
        for shard in self.loaded.values() {
            shard.pending.check_count();
            pending_bytes += shard.pending.bytes();
            for (id, Slot { group, .. }) in &shard.groups {
                match group {
                    Group::Dead => {}
                    Group::Classic(group) => group.check_count(),
                    Group::Consumer(group) => group.check_count(shared),
                    #[cfg(feature = "share")]
                    Group::Share(group) => group.check_count(),
                }
                bytes += group.bytes(id.len()) as u64;
            }
        }
        assert_eq!((shared.bytes, self.pending_bytes), (bytes, pending_bytes));
    }

    pub fn snapshot(&self, partition: i32) -> Option<impl Iterator<Item = Record>> {
        let shard = self.loaded.get(&partition)?;
        (!shard.loading && shard.pending.is_empty()).then(|| {
            shard.groups.iter().flat_map(|(id, slot)| {
                slot.group.entries().into_iter().map(move |entry| Record::new(id, entry))
            })
        })
    }
}
