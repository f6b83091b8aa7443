//! The coordinator's dealings with the log: loading, writing, and rolling back.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::group::Group;
use super::journal::Journal;
use super::machine::Shard;
use super::step::{Effects, Step};
use super::{Coordinator, Record, Write, WriteId};
use crate::code;

impl Coordinator {
    /// Begins to load a partition of the log, after [unloading](Self::unload) it if need be.
    /// Until [`finish_load`](Self::finish_load), its groups answer
    /// `COORDINATOR_LOAD_IN_PROGRESS`.
    pub fn load(&mut self, partition: i32) {
        self.unload(partition);
        let groups = self.shared.secret.map();
        self.shards.insert(partition, Shard { loading: true, groups, journal: Journal::default() });
    }

    /// Applies the next record of a partition that is loading. The log may be compacted.
    ///
    /// Returns `false`, and changes nothing, if the partition is not loading or the group does
    /// not belong to it. The second means that the log has another
    /// [partition count](super::Config::with_partitions).
    #[must_use = "a refused record is a lost part of a group"]
    pub fn replay(&mut self, partition: i32, record: Record) -> bool {
        let secret = self.shared.secret;
        let belongs = self.partition_of(&record.group) == partition;
        let Some(shard) = self.shards.get_mut(&partition).filter(|shard| shard.loading && belongs)
        else {
            return false;
        };
        let before = shard.groups.len();
        let slot = shard.groups.entry(record.group);
        let index = slot.index();
        let group = &mut slot.or_default().group;
        group.replay(secret, record.entry);
        if matches!(group, Group::Dead) {
            shard.groups.swap_remove_index(index);
        }
        self.shared.group_count = self.shared.group_count + shard.groups.len() - before;
        true
    }

    /// Says, after the last [`replay`](Self::replay) and before
    /// [`finish_load`](Self::finish_load), that the log holds offsets of this group. A group that
    /// never had members has no record of its own, and exists only through this call.
    ///
    /// Returns `false`, and changes nothing, if the group's partition is not loading.
    #[must_use = "the offsets of a group that is refused never expire"]
    pub fn replay_offsets(&mut self, group: &str) -> bool {
        let partition = self.partition_of(group);
        let Some(shard) = self.shards.get_mut(&partition).filter(|shard| shard.loading) else {
            return false;
        };
        if !shard.groups.contains_key(group) {
            shard.groups.entry(group.into()).or_default().group = Group::simple(self.shared.secret);
            self.shared.group_count += 1;
        }
        true
    }

    /// Starts to serve a loaded partition. Every member gets a whole session from `now`.
    pub fn finish_load(&mut self, now: Duration, partition: i32) {
        let Some(shard) = self.shards.get_mut(&partition).filter(|shard| shard.loading) else {
            return;
        };
        shard.loading = false;
        for group in shard.groups.keys().cloned().collect::<Vec<_>>() {
            _ = self.run(now, &group, Group::resume);
        }
    }

    /// Forgets a partition and its unwritten records. Requests that were waiting, and later ones,
    /// get `NOT_COORDINATOR`.
    pub fn unload(&mut self, partition: i32) {
        let Some(mut shard) = self.shards.remove(&partition) else { return };
        self.writes.retain(|write| write.partition() != partition);
        shard.journal.abandon(code::NOT_COORDINATOR, &mut self.outbox);
        self.shared.group_count -= shard.groups.len();
        let mut step =
            Step { now: Duration::ZERO, shared: &mut self.shared, effects: Effects::default() };
        for (id, mut slot) in shard.groups {
            slot.group.refuse_parked(&mut step, code::NOT_COORDINATOR);
            if let Some(time) = slot.wakeup {
                self.wakeups.remove(&(time, id));
            }
        }
        for (ticket, reply) in step.effects.replies {
            self.outbox.push(ticket, reply);
        }
    }

    /// The next batch to append. Those of one partition must reach the log in this order.
    pub fn poll_write(&mut self) -> Option<Write> {
        self.writes.pop_front()
    }

    /// Says that a write is in the log, and that `end` is the position just after it. Positions
    /// may be in any unit, and the log may hold other records between the coordinator's.
    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        if let Some(shard) = self.shards.get_mut(&id.partition) {
            shard.journal.appended(id.serial, end);
        }
    }

    /// Says that all of a partition below `position` is durable, which releases the replies that
    /// waited for it. It covers only writes that were [reported](Self::handle_appended) before.
    pub fn handle_durable(&mut self, partition: i32, position: i64) {
        if let Some(shard) = self.shards.get_mut(&partition) {
            shard.journal.settle(position, &mut self.outbox);
        }
    }

    /// Says that nothing of a partition that is not durable yet ever will be: the host has cut
    /// it from the log. If the host cannot tell what the log holds, it must
    /// [load](Self::load) the partition again instead. An offset store on the same log must be told
    /// too. To refuse one write that was never appended, let those before it become durable first.
    ///
    /// The groups that had such writes go back to their durable state, as after a restart, and
    /// their waiting requests get `error`. Kafka uses `COORDINATOR_NOT_AVAILABLE` (15) for too
    /// few replicas or a timeout, `NOT_COORDINATOR` (16) for a lost leadership or a bad disk,
    /// and -1 for a record that is too large. An `error` of 0 is taken as 15.
    pub fn handle_write_failed(&mut self, now: Duration, partition: i32, error: i16) {
        let error = if error == 0 { code::COORDINATOR_NOT_AVAILABLE } else { error };
        let Some(shard) = self.shards.get_mut(&partition) else { return };
        self.writes.retain(|write| write.partition() != partition);
        let mut touched = BTreeSet::<String>::new();
        for write in shard.journal.abandon(error, &mut self.outbox).into_iter().rev() {
            _ = self.run(now, &write.group, |group, step| {
                group.refuse_parked(step, error);
                for entry in write.undo.into_iter().rev() {
                    group.replay(step.shared.secret, entry);
                }
            });
            touched.insert(write.group);
        }
        for group in touched {
            _ = self.run(now, &group, Group::resume);
        }
    }

    /// Records that rebuild a partition's groups, to replace their part of its log with. `None`
    /// unless the partition is loaded and all its writes are durable.
    ///
    /// A log that also holds offsets needs the store's snapshot too, from the same position.
    pub fn snapshot(&self, partition: i32) -> Option<impl Iterator<Item = Record>> {
        let shard = self.shards.get(&partition)?;
        (!shard.loading && shard.journal.is_settled()).then(|| {
            shard.groups.iter().flat_map(|(id, slot)| {
                slot.group.entries().into_iter().map(move |entry| Record::new(id, entry))
            })
        })
    }

    /// The ids of a partition's groups.
    pub fn groups(&self, partition: i32) -> impl Iterator<Item = &str> {
        let shard = self.shards.get(&partition);
        shard.into_iter().flat_map(|shard| shard.groups.keys().map(String::as_str))
    }
}
