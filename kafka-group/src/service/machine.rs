//! [`GroupService`], which owns both machines and the order of their writes.
//!
//! Every call that can make the coordinator write is followed by `queue_group_writes`, so the
//! coordinator holds no write between calls but those that more requests can share. Nothing that is
//! written after one of those depends on it.

use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use kafka_offsets::log::{self, Marker, Producer};
use kafka_offsets::store::{self, Commit, Deletion, GroupOffsets, Stability, Store};

use super::output::{Reply, Write, WriteId, Writer};
use crate::coordinator::{self, Committer, ConfigError, Coordinator, Request, Retention};

/// The groups and the offsets of the log partitions that it has loaded. See the [module](super).
#[derive(Debug)]
pub struct GroupService {
    coordinator: Coordinator,
    store: Store,
    /// The coordinator's writes, each with the number of writes that the store had made before it.
    group_writes: VecDeque<(u64, coordinator::Write)>,
}

impl GroupService {
    /// Joins two machines that have nothing loaded. Give the coordinator its matcher and assignors
    /// first. Fails unless both were configured with the same number of partitions.
    pub fn new(coordinator: Coordinator, store: Store) -> Result<Self, ConfigError> {
        if coordinator.partition_count() != store.partition_count() {
            let allowed = "the same as the offset store's";
            return Err(ConfigError::Invalid { setting: "partitions", allowed });
        }
        Ok(Self { coordinator, store, group_writes: VecDeque::new() })
    }

    /// The coordinator, to describe groups or to take a snapshot.
    pub fn coordinator(&self) -> &Coordinator {
        &self.coordinator
    }

    /// The store, to read offsets without asking their group or to take a snapshot.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// See [`Coordinator::set_wall_clock`].
    pub fn set_wall_clock(&mut self, now: Duration, wall: i64) {
        self.coordinator.set_wall_clock(now, wall);
    }

    /// Says that a topic exists, has grown or was made again. Each topic needs an id of its own,
    /// not zeros, and must keep it across restarts: a new id deletes the old topic's offsets.
    pub fn set_topic(&mut self, name: &str, id: [u8; 16], partitions: i32) {
        self.coordinator.set_topic(name, id, partitions);
        self.store.set_topic(name, id, partitions);
    }

    /// Says that a topic is gone, which deletes its offsets.
    pub fn delete_topic(&mut self, name: &str) {
        self.coordinator.delete_topic(name);
        self.store.delete_topic(name);
    }

    /// Begins to load a partition of the log, after [unloading](Self::unload) it if need be.
    /// Replay its records in order, and then call [`finish_load`](Self::finish_load).
    pub fn load(&mut self, partition: i32) {
        self.drop_group_writes(partition);
        self.coordinator.load(partition);
        self.store.load(partition);
    }

    /// See [`Coordinator::replay`].
    #[must_use = "a refused record is a lost part of a group"]
    pub fn replay_group(&mut self, partition: i32, record: coordinator::Record) -> bool {
        self.coordinator.replay(partition, record)
    }

    /// See [`Store::replay`].
    #[must_use = "a refused record is a lost offset"]
    pub fn replay_offset(
        &mut self,
        partition: i32,
        producer: Option<Producer>,
        record: &log::Record<'_>,
    ) -> bool {
        self.store.replay(partition, producer, record)
    }

    /// See [`Store::replay_marker`].
    #[must_use = "a refused marker leaves its transaction open"]
    pub fn replay_marker(&mut self, partition: i32, producer_id: i64, marker: Marker) -> bool {
        self.store.replay_marker(partition, producer_id, marker)
    }

    /// Starts to serve a partition that was loading. Every member gets a whole session from `now`.
    pub fn finish_load(&mut self, now: Duration, partition: i32) {
        self.store.finish_load(partition);
        // A group that never had members has no record of its own.
        for group in self.store.groups(partition) {
            // The partition counts agree, so this is refused only if the load had ended already.
            _ = self.coordinator.replay_offsets(group);
        }
        self.coordinator.finish_load(now, partition);
        self.queue_group_writes();
    }

    /// Forgets a partition and its unwritten records. Requests that were waiting, and later ones,
    /// get `NOT_COORDINATOR`.
    pub fn unload(&mut self, partition: i32) {
        self.drop_group_writes(partition);
        self.coordinator.unload(partition);
        self.store.unload(partition);
    }

    /// Takes a request about groups. Its reply comes from [`poll_reply`](Self::poll_reply) with the
    /// same `token`.
    pub fn handle_request(&mut self, now: Duration, token: u64, request: Request) {
        self.coordinator.handle_request(now, token, request);
        self.queue_group_writes();
    }

    /// Commits offsets (OffsetCommit, TxnOffsetCommit) if their group accepts the `committer`, who
    /// must name the same group.
    ///
    /// Returns the group's verdict, or the error of a [limit](Store::check_room). The request gets its reply either way.
    pub fn handle_commit(
        &mut self,
        now: Duration,
        wall: i64,
        token: u64,
        committer: &Committer<'_>,
        mut commit: Commit,
    ) -> Result<(), i16> {
        self.store.resolve(&mut commit);
        // As in Kafka, a commit that names no existing partition does not reach the group, and so
        // cannot create one. Nor does one that the store has no room for.
        let verdict = match commit.partitions().next() {
            Some(_) => self.store.check_room(&commit).and_then(|()| {
                self.coordinator.validate_commit(now, committer, commit.partitions())
            }),
            None => Ok(()),
        };
        self.queue_group_writes();
        self.store.handle_commit(wall, token, commit, verdict);
        verdict
    }

    /// See [`Coordinator::validate_share_offsets`].
    #[cfg(feature = "share")]
    pub fn validate_share_offsets(&mut self, now: Duration, group: &str) -> Result<(), i16> {
        let verdict = self.coordinator.validate_share_offsets(now, group);
        self.queue_group_writes();
        verdict
    }

    /// Answers a commit with an `error` of the host's own, as when an ACL forbids it.
    pub fn refuse_commit(&mut self, token: u64, commit: Commit, error: i16) {
        // Nothing is stored, so the time is of no account.
        self.store.handle_commit(0, token, commit, Err(error));
    }

    /// Deletes offsets (OffsetDelete), except those of topics to which the group subscribes.
    pub fn handle_delete(&mut self, token: u64, deletion: Deletion) {
        let group = String::from(deletion.group());
        let verdict = self.coordinator.validate_offset_delete(&group);
        let is_subscribed = |topic: &str| self.coordinator.is_subscribed(&group, topic);
        self.store.handle_delete(token, deletion, verdict, is_subscribed);
    }

    /// See [`Store::handle_marker`].
    pub fn handle_marker(
        &mut self,
        token: u64,
        partition: i32,
        producer: Producer,
        marker: Marker,
    ) {
        self.store.handle_marker(token, partition, producer, marker);
    }

    /// The offsets of `group` (OffsetFetch), if it lets this member read them. A client that is no
    /// member, or whose request cannot say, gives `None` and -1.
    pub fn fetch(
        &self,
        group: &str,
        member_id: Option<&str>,
        epoch: i32,
        stability: Stability,
    ) -> Result<GroupOffsets<'_>, i16> {
        self.coordinator.validate_fetch(group, member_id, epoch)?;
        self.store.fetch(group, stability)
    }

    /// Drops the replies to the unanswered requests about groups that have this token, as when
    /// their connection has closed. Requests about offsets are still answered.
    pub fn cancel(&mut self, token: u64) {
        self.coordinator.cancel(token);
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Any input may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.coordinator.poll_timeout()
    }

    /// Ends the sessions and rebalances whose time is up. It may be called at any time.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.coordinator.handle_timeout(now);
        self.queue_group_writes();
    }

    /// Deletes the offsets of a partition that have outlived their retention (KIP-211), and the
    /// groups that are left with neither offsets nor members. No timeout asks for this. Kafka does
    /// it every ten minutes.
    pub fn expire(&mut self, wall: i64, partition: i32) {
        for group in Vec::from_iter(self.coordinator.groups(partition).map(String::from)) {
            let retention = match self.coordinator.retention(&group) {
                Retention::Never => store::Retention::Never,
                Retention::SinceCommit => store::Retention::SinceCommit,
                Retention::SinceEmpty(time) => store::Retention::SinceEmpty(time),
            };
            let is_subscribed = |topic: &str| self.coordinator.is_subscribed(&group, topic);
            if self.store.expire(wall, &group, retention, is_subscribed) {
                self.coordinator.expire_group(&group);
                self.queue_group_writes();
            }
        }
    }

    /// The next batch to append. Those of one partition must reach the log in this order. Any
    /// number of inputs may come between two calls.
    pub fn poll_write(&mut self) -> Option<Write<'_>> {
        if self.group_writes.is_empty() {
            let shared = self.coordinator.poll_write();
            self.group_writes.extend(shared.map(|write| (self.store.write_count(), write)));
        }
        let Some((store_writes, next)) = self.group_writes.front() else {
            return self.store.poll_write().map(Write::Offsets);
        };
        match self.store.poll_write_up_to(next.partition(), *store_writes) {
            Some(earlier) => Some(Write::Offsets(earlier)),
            None => self.group_writes.pop_front().map(|(_, write)| Write::Group(write)),
        }
    }

    /// Says that a write is in the log, and that `end` is the position just after it, in any unit.
    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        match id.0 {
            Writer::Coordinator(id) => self.coordinator.handle_appended(id, end),
            Writer::Store(id) => self.store.handle_appended(id, end),
        }
    }

    /// Says that all of a partition below `position` is durable, which releases the replies that
    /// waited for it. It covers only writes that were [reported](Self::handle_appended) before.
    pub fn handle_durable(&mut self, partition: i32, position: i64) {
        self.coordinator.handle_durable(partition, position);
        self.store.handle_durable(partition, position);
    }

    /// Says that nothing of a partition that is not durable yet ever will be. Groups and offsets go
    /// back to their durable state, and waiting requests get `error`. See
    /// [`Coordinator::handle_write_failed`] for when to load the partition again instead.
    pub fn handle_write_failed(&mut self, now: Duration, partition: i32, error: i16) {
        self.drop_group_writes(partition);
        self.coordinator.handle_write_failed(now, partition, error);
        self.store.handle_write_failed(partition, error);
        // A group that has gone back may start a rebalance.
        self.queue_group_writes();
    }

    /// The next reply to send, with its request's token.
    pub fn poll_reply(&mut self) -> Option<(u64, Reply)> {
        match self.coordinator.poll_reply() {
            Some((token, reply)) => Some((token, Reply::Group(reply))),
            None => self.store.poll_reply().map(|(token, reply)| (token, Reply::Offsets(reply))),
        }
    }

    fn queue_group_writes(&mut self) {
        while let Some(write) = self.coordinator.poll_finished_write() {
            // The offsets go first. The reply waits only for the group's tombstone, and offsets
            // that outlived it in a crash would bring the group back.
            if let Some(group) = write.deleted_group() {
                self.store.delete_group(group);
            }
            self.group_writes.push_back((self.store.write_count(), write));
        }
    }

    fn drop_group_writes(&mut self, partition: i32) {
        self.group_writes.retain(|(_, write)| write.partition() != partition);
    }
}
