//! The groups in memory, by the partition of the log that stores them.
//!
//! A loaded group changes only in [`Shards::run`]. So its timer is always queued, the count of
//! groups is right, and each reply waits for the writes that came before it.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::group::Group;
use super::outbox::Outbox;
use super::step::{Effects, Shared, Step};
use super::table::Map;
use super::writes::{PendingWrite, PendingWrites};
use super::{Record, Write, WriteId};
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
}

impl Shards {
    pub fn new(count: i32) -> Self {
        Self {
            count,
            loaded: BTreeMap::new(),
            wakeups: BTreeSet::new(),
            writes: VecDeque::new(),
            writes_issued: 0,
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

        let mut step = Step { now, shared, effects: Effects::default() };
        let outcome = action(&mut slot.group, &mut step);
        let Effects { entries, undo, replies } = step.effects;

        let wakeup = slot.group.next_deadline();
        if wakeup != slot.wakeup {
            if let Some(former) = mem::replace(&mut slot.wakeup, wakeup) {
                self.wakeups.remove(&(former, id.into()));
            }
            self.wakeups.extend(wakeup.map(|time| (time, id.into())));
        }
        let dead = matches!(slot.group, Group::Dead);
        if existed && dead {
            shard.groups.swap_remove(id);
            shared.group_count -= 1;
        } else if !existed && !dead {
            shard.groups.insert(id.into(), absent);
            shared.group_count += 1;
        }

        if !entries.is_empty() {
            self.writes_issued += 1;
            shard.pending.begin(self.writes_issued, id, undo);
            self.writes.push_back(Write {
                id: WriteId { partition, serial: self.writes_issued },
                records: entries.into_iter().map(|entry| Record::new(id, entry)).collect(),
                deletes_group: dead,
            });
        }
        shard.pending.send(id, replies, outbox);
        Ok(outcome)
    }

    pub fn groups(&self) -> impl Iterator<Item = (&String, &Group)> {
        self.loaded.values().flat_map(|shard| &shard.groups).map(|(id, slot)| (id, &slot.group))
    }

    pub fn group_ids(&self, partition: i32) -> impl Iterator<Item = &str> {
        let shard = self.loaded.get(&partition);
        shard.into_iter().flat_map(|shard| shard.groups.keys().map(String::as_str))
    }

    pub fn next_deadline(&self) -> Option<Duration> {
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
        let before = shard.groups.len();
        let slot = shard.groups.entry(record.group);
        let index = slot.index();
        let group = &mut slot.or_default().group;
        group.replay(hash_key, record.entry);
        if matches!(group, Group::Dead) {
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
            shard.groups.entry(group.into()).or_default().group = Group::simple(shared.hash_key);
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
        let Some(mut shard) = self.loaded.remove(&partition) else { return };
        self.writes.retain(|write| write.partition() != partition);
        shard.pending.abandon(code::NOT_COORDINATOR, outbox);
        shared.group_count -= shard.groups.len();
        let mut step = Step { now: Duration::ZERO, shared, effects: Effects::default() };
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

    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        if let Some(shard) = self.loaded.get_mut(&id.partition) {
            shard.pending.appended(id.serial, end);
        }
    }

    pub fn handle_durable(&mut self, partition: i32, position: i64, outbox: &mut Outbox) {
        if let Some(shard) = self.loaded.get_mut(&partition) {
            shard.pending.durable(position, outbox);
        }
    }

    /// Gives up the writes that are not durable, and answers their requests with `error`. Returns
    /// them, oldest first, to be undone.
    pub fn abandon_writes(
        &mut self,
        partition: i32,
        error: i16,
        outbox: &mut Outbox,
    ) -> VecDeque<PendingWrite> {
        let Some(shard) = self.loaded.get_mut(&partition) else { return VecDeque::new() };
        self.writes.retain(|write| write.partition() != partition);
        shard.pending.abandon(error, outbox)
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
