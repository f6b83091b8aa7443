//! The coordinator's dealings with the log: loading, writing, and rolling back.

use alloc::collections::BTreeSet;
use alloc::string::String;
use core::time::Duration;

use super::group::Group;
use super::{Coordinator, Record, Write, WriteId};
use crate::code;

impl Coordinator {
    /// Begins to load a partition of the log, after [unloading](Self::unload) it if need be.
    /// Until [`finish_load`](Self::finish_load), its groups answer
    /// `COORDINATOR_LOAD_IN_PROGRESS`.
    pub fn load(&mut self, partition: i32) {
        self.unload(partition);
        self.shards.load(partition, &self.shared);
    }

    /// Applies the next record of a partition that is loading. The log may be compacted.
    ///
    /// Returns `false`, and changes nothing, if the partition is not loading or the group does
    /// not belong to it. The second means that the log has another
    /// [partition count](super::Config::with_partitions).
    #[must_use = "a refused record is a lost part of a group"]
    pub fn replay(&mut self, partition: i32, record: Record) -> bool {
        self.shards.replay(partition, record, &mut self.shared)
    }

    /// Says, after the last [`replay`](Self::replay) and before
    /// [`finish_load`](Self::finish_load), that the log holds offsets of this group. A group that
    /// never had members has no record of its own, and exists only through this call.
    ///
    /// Returns `false`, and changes nothing, if the group's partition is not loading.
    #[must_use = "the offsets of a group that is refused never expire"]
    pub fn replay_offsets(&mut self, group: &str) -> bool {
        self.shards.replay_offsets(group, &mut self.shared)
    }

    /// Starts to serve a loaded partition. Every member gets a whole session from `now`.
    pub fn finish_load(&mut self, now: Duration, partition: i32) {
        for group in self.shards.finish_load(partition) {
            _ = self.run(now, &group, Group::resume);
        }
    }

    /// Forgets a partition and its unwritten records. Requests that were waiting, and later ones,
    /// get `NOT_COORDINATOR`.
    pub fn unload(&mut self, partition: i32) {
        self.shards.unload(partition, &mut self.shared, &mut self.outbox);
    }

    /// The next batch to append. Those of one partition must reach the log in this order.
    ///
    /// The record of a classic group holds all its members. So it is written once for all static
    /// members that have returned by this call, and not again until that write is durable.
    pub fn poll_write(&mut self) -> Option<Write> {
        self.shards.poll_write().or_else(|| self.shards.poll_deferred_write())
    }

    /// Like [`poll_write`](Self::poll_write), but leaves the writes that more requests can share.
    #[cfg(feature = "offsets")]
    pub(crate) fn poll_finished_write(&mut self) -> Option<Write> {
        self.shards.poll_write()
    }

    /// Says that a write is in the log, and that `end` is the position just after it. Positions
    /// may be in any unit, and the log may hold other records between the coordinator's.
    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        self.shards.handle_appended(id, end);
    }

    /// Says that all of a partition below `position` is durable, which releases the replies that
    /// waited for it. It covers only writes that were [reported](Self::handle_appended) before.
    pub fn handle_durable(&mut self, partition: i32, position: i64) {
        self.shards.handle_durable(partition, position, &mut self.outbox);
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
        let mut touched = BTreeSet::<String>::new();
        for (id, undo) in
            self.shards.abandon_writes(partition, error, &mut self.outbox).into_iter().rev()
        {
            _ = self.run(now, &id, |group, step| {
                group.refuse_parked(step, error);
                for entry in undo.into_iter().rev() {
                    group.replay(step.shared.hash_key, entry);
                }
            });
            touched.insert(id);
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
        self.shards.snapshot(partition)
    }

    /// The ids of a partition's groups.
    pub fn groups(&self, partition: i32) -> impl Iterator<Item = &str> {
        self.shards.group_ids(partition)
    }
}
