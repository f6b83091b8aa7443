//! [`Store`], which routes each request to the log partition of its group.
//!
//! Each request with a token gets exactly one reply, and a reply of success only once its write is
//! durable.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::num::NonZeroU32;

use super::config::{Config, ConfigError};
use super::fetch::{GroupOffsets, Stability};
use super::removal::{self, Retention};
use super::request::{Action, Changes, Commit, Deletion, Reply};
use super::room::{self, MAX_STRING};
use super::shard::{Queued, Replies, Shard, Write, WriteId};
use super::size::{Cost, Usage};
use super::topics::{self, Topics};
use crate::code;
use crate::log::record::NO_TOPIC_ID;
use crate::log::{self, Marker, Offset, Producer, Record};

/// The offsets of every group in the loaded log partitions. See the [module](super).
#[derive(Debug)]
pub struct Store {
    partitions: NonZeroU32,
    retention_ms: i64,
    config: Config,
    topics: Topics,
    shards: BTreeMap<i32, Shard>,
    /// The shards that may have a write to hand out.
    dirty: BTreeSet<i32>,
    replies: Replies,
    writes: u64,
    /// The sum over `shards`.
    usage: Usage,
}

impl Store {
    /// A store with no topics and nothing loaded.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        let partitions = u32::try_from(config.partitions).ok().and_then(NonZeroU32::new);
        let partitions = partitions
            .ok_or(ConfigError::Invalid { setting: "partitions", allowed: "at least 1" })?;
        let retention_ms = i64::try_from(config.retention.as_millis()).unwrap_or(i64::MAX);
        if retention_ms == 0 {
            return Err(ConfigError::Invalid { setting: "retention", allowed: "at least 1 ms" });
        }
        config.validate_limits()?;
        Ok(Self {
            partitions,
            retention_ms,
            config,
            topics: Topics::default(),
            shards: BTreeMap::new(),
            dirty: BTreeSet::new(),
            replies: VecDeque::new(),
            writes: 0,
            usage: Usage::default(),
        })
    }

    /// The [number of partitions](Config::with_partitions) of the log.
    pub fn partition_count(&self) -> u32 {
        self.partitions.get()
    }

    /// The log partition that holds `group`.
    pub fn partition_of(&self, group: &str) -> i32 {
        log::partition_for(group, self.partitions)
    }

    /// Says that a topic exists, or has grown. Offsets can be committed only for such topics. A
    /// host without topic ids passes zeros. A new id under a known name
    /// [deletes](Self::delete_topic) the old topic first, so a topic must keep its id across
    /// restarts.
    pub fn set_topic(&mut self, name: &str, id: [u8; 16], partitions: i32) {
        if topics::differ(self.topics.id(name), id) {
            self.delete_topic(name);
        }
        self.topics.insert(name, id, partitions);
    }

    /// Starts to load a log partition, from nothing. Its groups get `COORDINATOR_LOAD_IN_PROGRESS`
    /// (14) until [`finish_load`](Self::finish_load).
    pub fn load(&mut self, partition: i32) {
        self.unload(partition);
        self.shards.insert(partition, Shard::default());
    }

    /// Takes the next record of a partition that is loading, with its producer if the batch is
    /// transactional.
    ///
    /// Returns `false`, and changes nothing, if the partition is not loading or the group does not
    /// belong to it. The second means that the log has another
    /// [partition count](Config::with_partitions).
    #[must_use = "a refused record is a lost offset"]
    pub fn replay(
        &mut self,
        partition: i32,
        producer: Option<Producer>,
        record: &Record<'_>,
    ) -> bool {
        let belongs = self.partition_of(record.group()) == partition;
        let is_taken = belongs && self.loading(partition).is_some();
        if is_taken {
            self.change(partition, |shard, _| shard.table.replay(producer, record));
        }
        is_taken
    }

    /// Like [`replay`](Self::replay), for a control batch that ends a transaction.
    #[must_use = "a refused marker leaves its transaction open"]
    pub fn replay_marker(&mut self, partition: i32, producer_id: i64, marker: Marker) -> bool {
        let is_taken = self.loading(partition).is_some();
        if is_taken {
            self.change(partition, |shard, _| shard.table.end_transaction(producer_id, marker));
        }
        is_taken
    }

    /// Starts to serve a partition that was loading, and writes tombstones for the topics that were
    /// [deleted](Self::delete_topic) meanwhile.
    pub fn finish_load(&mut self, partition: i32) {
        let Some(shard) = self.loading(partition) else { return };
        shard.loaded = true;
        for (name, id) in core::mem::take(&mut shard.deleted_topics) {
            self.remove_topic(partition, &name, id);
        }
    }

    /// Forgets a log partition. Its waiting and later requests get `NOT_COORDINATOR` (16).
    pub fn unload(&mut self, partition: i32) {
        self.handle_write_failed(partition, code::NOT_COORDINATOR);
        self.usage.held -= self.shards.remove(&partition).map_or(0, |shard| shard.usage().held);
    }

    /// The groups with offsets in a log partition. After loading, one that the group coordinator
    /// does not know is a group that only stores offsets.
    pub fn groups(&self, partition: i32) -> impl Iterator<Item = &str> {
        let shard = self.shards.get(&partition);
        shard.into_iter().flat_map(|shard| shard.table.groups.keys().map(|id| &**id))
    }

    /// The durable state of a log partition as records, each with its producer if it belongs to an
    /// open transaction. They can replace the log's offsets up to the durable position; its groups
    /// are in the coordinator's snapshot. `None` unless the partition is loaded.
    pub fn snapshot(
        &self,
        partition: i32,
    ) -> Option<impl Iterator<Item = (Option<Producer>, Record<'_>)>> {
        Some(self.shard(partition).ok()?.table.records())
    }

    /// Completes the topic names and ids of `commit`, and refuses the partitions that do not
    /// exist. Needed only before reading [`Commit::partitions`].
    pub fn resolve(&self, commit: &mut Commit) {
        self.topics.resolve(&mut commit.changes);
    }

    /// The error code with which a [resolved](Self::resolve) commit would be refused for a
    /// [limit](Config::with_max_bytes). Ask before a step that a refused commit must not take, such
    /// as creating its group.
    pub fn check_room(&self, commit: &Commit) -> Result<(), i16> {
        let Commit { changes, producer, .. } = commit;
        let Ok(shard) = self.shard(self.partition_of(&changes.group)) else { return Ok(()) };
        let cost = Cost::of(&self.config, changes, *producer);
        room::check(&self.config, self.usage, shard, (changes, *producer), cost)
    }

    /// The memory that the offsets count for, towards [`Config::with_max_bytes`]. A commit that is
    /// not durable yet counts as if all its offsets were new.
    pub fn held_bytes(&self) -> usize {
        self.usage.held.try_into().unwrap_or(usize::MAX)
    }

    /// The memory of the writes that are not durable, towards [`Config::with_max_pending_bytes`].
    pub fn pending_bytes(&self) -> usize {
        self.usage.pending.try_into().unwrap_or(usize::MAX)
    }

    /// Commits offsets (OffsetCommit, TxnOffsetCommit), unless the group coordinator's `verdict`
    /// on the committer is an error code.
    pub fn handle_commit(
        &mut self,
        wall: i64,
        token: u64,
        mut commit: Commit,
        verdict: Result<(), i16>,
    ) {
        self.resolve(&mut commit);
        let Commit { mut changes, producer, retention_ms } = commit;
        let expire_time = retention_ms.map(|ms| wall.saturating_add(ms));
        for topic in &mut changes.topics {
            for row in &mut topic.rows {
                let Action::Put(stored) = &mut row.action else { continue };
                if room::fits(&self.config, &stored.metadata) {
                    stored.fixed = stamp(stored.fixed, wall, expire_time, topic.id);
                } else {
                    row.refuse(code::OFFSET_METADATA_TOO_LARGE);
                }
            }
        }
        let verdict =
            if changes.group.len() > MAX_STRING { Err(code::INVALID_GROUP_ID) } else { verdict };
        let partition = self.partition_of(&changes.group);
        let write = Queued { token: Some(token), producer, changes, ..Queued::default() };
        self.submit(partition, verdict, write);
    }

    /// Ends a producer's transaction in one log partition (WriteTxnMarkers). Fencing producers by
    /// their epoch is the log's job, here as for commits.
    pub fn handle_marker(
        &mut self,
        token: u64,
        partition: i32,
        producer: Producer,
        marker: Marker,
    ) {
        let (token, producer, marker) = (Some(token), Some(producer), Some(marker));
        self.submit(partition, Ok(()), Queued { token, producer, marker, ..Queued::default() });
    }

    /// Deletes offsets on request (OffsetDelete). `verdict` is the group coordinator's; partitions
    /// of a topic to which the group is `subscribed` get `GROUP_SUBSCRIBED_TO_TOPIC` (86).
    pub fn handle_delete(
        &mut self,
        token: u64,
        deletion: Deletion,
        verdict: Result<(), i16>,
        subscribed: impl Fn(&str) -> bool,
    ) {
        let mut changes = deletion.0;
        self.topics.resolve(&mut changes);
        let partition = self.partition_of(&changes.group);
        if let Ok(shard) = self.shard(partition) {
            removal::check_deletion(shard, &mut changes, subscribed);
        }
        self.submit(
            partition,
            verdict,
            Queued { token: Some(token), changes, ..Queued::default() },
        );
    }

    /// Writes tombstones for all offsets of `group`, those of open transactions too. Append them
    /// before the group's own tombstone, so that the reply to that covers them.
    pub fn delete_group(&mut self, group: &str) {
        let partition = self.partition_of(group);
        if let Ok(shard) = self.shard(partition) {
            self.remove(partition, Changes::tombstones(group, shard.keys(group, None)));
        }
    }

    /// Forgets a topic, and writes tombstones for its offsets in every partition that is loaded or
    /// loading. Offsets that carry another topic id stay. If the tombstones' write fails,
    /// only that id keeps an offset from being served for a later topic of the same name.
    pub fn delete_topic(&mut self, name: &str) {
        let id = self.topics.id(name);
        self.topics.remove(name);
        for partition in Vec::from_iter(self.shards.keys().copied()) {
            match self.loading(partition) {
                Some(shard) => shard.deleted_topics.push((name.into(), id)),
                None => self.remove_topic(partition, name, id),
            }
        }
    }

    /// Writes tombstones for the offsets of `group` that have outlived their retention at `wall`.
    /// Those of a topic to which the group is `subscribed`, or with a commit under way, are kept.
    ///
    /// Returns whether the group is left with no offsets, in which case it can be deleted if it
    /// has no members. Kafka does this for every group every ten minutes.
    pub fn expire(
        &mut self,
        wall: i64,
        group: &str,
        retention: Retention,
        subscribed: impl Fn(&str) -> bool,
    ) -> bool {
        let partition = self.partition_of(group);
        let Ok(shard) = self.shard(partition) else { return false };
        let (tombstones, is_nothing_left) =
            removal::expired(shard, group, wall, retention, self.retention_ms, subscribed);
        self.remove(partition, tombstones);
        is_nothing_left
    }

    /// The offsets of `group` (OffsetFetch). An unknown group has none. Fails with
    /// `NOT_COORDINATOR` (16) or `COORDINATOR_LOAD_IN_PROGRESS` (14).
    pub fn fetch(&self, group: &str, stability: Stability) -> Result<GroupOffsets<'_>, i16> {
        let shard = self.shard(self.partition_of(group))?;
        Ok(GroupOffsets::new(shard, &self.topics, group, stability))
    }

    /// The next batch to append. Each is handed out once, and in order within its partition.
    pub fn poll_write(&mut self) -> Option<Write<'_>> {
        loop {
            let partition = *self.dirty.first()?;
            if self.shards.get(&partition).is_some_and(Shard::has_write) {
                return self.shards.get_mut(&partition)?.poll_write(partition);
            }
            self.dirty.pop_first();
        }
    }

    /// How many writes the store has made so far, in all partitions, handed out or not.
    pub fn write_count(&self) -> u64 {
        self.writes
    }

    /// The next batch to append to `partition`, if it was made by the time that
    /// [`write_count`](Self::write_count) was `count`. This lets a host put other writes to the
    /// same log in their place between the store's.
    pub fn poll_write_up_to(&mut self, partition: i32, count: u64) -> Option<Write<'_>> {
        let shard = self.shards.get_mut(&partition)?;
        if shard.next_serial()? <= count { shard.poll_write(partition) } else { None }
    }

    /// A write is in the log, and `end` is the position just after it: an offset, a byte count, or
    /// anything else that rises.
    pub fn handle_appended(&mut self, id: WriteId, end: i64) {
        if let Some(shard) = self.shards.get_mut(&id.partition) {
            shard.appended(id.serial, end);
        }
    }

    /// The writes already reported as ending at or before `position` are durable.
    pub fn handle_durable(&mut self, partition: i32, position: i64) {
        self.change(partition, |shard, replies| shard.durable(position, replies));
    }

    /// Drops every write of `partition` that is not durable, and answers its request with `error`.
    /// If some of them may stay in the log, [`load`](Self::load) the partition again instead. A
    /// group coordinator on the same log must be told too.
    pub fn handle_write_failed(&mut self, partition: i32, error: i16) {
        self.change(partition, |shard, replies| shard.fail(failure(error), replies));
    }

    /// The next reply to send, with the token of its request.
    pub fn poll_reply(&mut self) -> Option<(u64, Reply)> {
        self.replies.pop_front()
    }

    fn loading(&mut self, partition: i32) -> Option<&mut Shard> {
        self.shards.get_mut(&partition).filter(|shard| !shard.loaded)
    }

    fn shard(&self, partition: i32) -> Result<&Shard, i16> {
        match self.shards.get(&partition) {
            Some(shard) if shard.loaded => Ok(shard),
            Some(_) => Err(code::COORDINATOR_LOAD_IN_PROGRESS),
            None => Err(code::NOT_COORDINATOR),
        }
    }

    /// Changes what a shard holds, and keeps the count of it.
    fn change(&mut self, partition: i32, change: impl FnOnce(&mut Shard, &mut Replies)) {
        let Some(shard) = self.shards.get_mut(&partition) else { return };
        let before = shard.usage();
        change(shard, &mut self.replies);
        let after = shard.usage();
        self.usage.held = self.usage.held - before.held + after.held;
        self.usage.pending = self.usage.pending - before.pending + after.pending;
    }

    fn remove_topic(&mut self, partition: i32, name: &str, id: [u8; 16]) {
        let Ok(shard) = self.shard(partition) else { return };
        for tombstones in removal::of_topic(shard, name, id) {
            self.remove(partition, tombstones);
        }
    }

    fn remove(&mut self, partition: i32, changes: Changes) {
        self.submit(partition, Ok(()), Queued { changes, ..Queued::default() });
    }

    /// Queues `write`, or answers at once if it is refused or has nothing in it.
    fn submit(&mut self, partition: i32, verdict: Result<(), i16>, mut write: Queued) {
        let has_content = write.marker.is_some() || write.changes.rows().next().is_some();
        write.cost = Cost::of(&self.config, &write.changes, write.producer);
        let verdict = self.shard(partition).and_then(|shard| {
            verdict.map_err(failure)?;
            // The store's own tombstones are never refused, as nobody would ask again.
            if has_content && write.token.is_some() {
                let request = (&write.changes, write.producer);
                room::check(&self.config, self.usage, shard, request, write.cost)?;
            }
            Ok(())
        });
        if verdict.is_ok() && has_content {
            self.writes += 1;
            write.serial = self.writes;
            self.change(partition, |shard, _| shard.enqueue(write));
            self.dirty.insert(partition);
        } else {
            self.replies.extend(write.reply(verdict.err().unwrap_or(code::NONE)));
        }
    }
}

/// A failure must never read as success, whatever code the host gave it.
fn failure(error: i16) -> i16 {
    if error == code::NONE { code::UNKNOWN_SERVER_ERROR } else { error }
}

/// The value to store for a commit made at `wall`.
fn stamp(
    offset: Offset<'static>,
    wall: i64,
    expire_time: Option<i64>,
    topic_id: [u8; 16],
) -> Offset<'static> {
    let offset = if offset.commit_time() == -1 { offset.with_commit_time(wall) } else { offset };
    match expire_time.unwrap_or(offset.expire_time()) {
        -1 => offset.with_topic_id(topic_id),
        // The only layout with an expiry has no room for the other two, and memory must hold what
        // a replay would.
        time => offset.with_expire_time(time).with_leader_epoch(-1).with_topic_id(NO_TOPIC_ID),
    }
}
