//! Hosts the coordinators and offset stores on the partitions of `__consumer_offsets`.

use std::time::Duration;

use kafka_group::coordinator::{Committer, Coordinator, GroupState};
use kafka_group::service::Write;
use kafka_group::wire::service as service_wire;
use kafka_offsets::log::Offset;
use kafka_offsets::store::{self, Commit, Stability};
use kafka_offsets::tracker::Position;
use kafka_wire::ErrorCode;

use crate::error::quoted;
use crate::node::Node;
use crate::offsets_log::{OURS, compacted, encode, replay};
use crate::topics::OFFSETS_TOPIC;
use crate::transactions::{Marker, Producer};
use crate::{Cluster, ConnectionId, Error, Log};

/// The token of a commit that came over no connection.
const NO_CONNECTION: u64 = u64::MAX;
/// A smaller partition of the offsets topic is not worth compacting.
const MIN_COMPACTED_SIZE: usize = 4 << 20;

/// What becomes of the writes to a partition of `__consumer_offsets`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writes {
    /// They are durable at once.
    #[default]
    Durable,
    /// They are appended, and their replies wait. They survive if the coordinator moves.
    Held,
    /// They are lost, with those held so far, and their requests get this error code.
    Failing(i16),
}

/// A group at a glance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupSummary {
    /// Its state.
    pub state: GroupState,
    /// Its generation, or in a KIP-848 group or a share group its group epoch.
    pub generation: i32,
    /// Its number of members.
    pub members: usize,
}

/// A partition of `__consumer_offsets`, beyond its log.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shard {
    writes: Writes,
    /// The error code that every commit gets.
    commit_refusal: Option<i16>,
    durable_end: i64,
    /// The size of the log after its last compaction.
    compacted_size: usize,
    /// When its leader will have loaded it, until it has.
    pub(crate) loaded_at: Option<Duration>,
}

impl Cluster {
    /// The node that coordinates a group; none while all that could are stopped.
    pub fn coordinator_node(&self, group: &str) -> Option<i32> {
        self.offsets_log(self.shard_of(group)).leader()
    }

    /// The machine that has the group, to ask for details.
    pub fn coordinator(&self, group: &str) -> Option<&Coordinator> {
        self.host_of(group).map(|node| node.groups.coordinator())
    }

    /// A group of any kind; none if it does not exist or is not loaded.
    pub fn group(&self, group: &str) -> Option<GroupSummary> {
        let coordinator = self.coordinator(group)?;
        let (state, generation, members) = match coordinator.describe(group) {
            Ok(classic) => (classic.state, classic.generation, classic.members.len()),
            Err(_) => {
                let consumer = coordinator
                    .describe_consumer(group)
                    .or_else(|_| coordinator.describe_share(group))
                    .ok()?;
                (consumer.state, consumer.epoch, consumer.members.len())
            }
        };
        Some(GroupSummary { state, generation, members })
    }

    /// A group's durable offset for a partition; none also while the group is not loaded.
    pub fn committed(&self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        let offsets = self.host_of(group)?.groups.store().fetch(group, Stability::Any).ok()?;
        offsets.get(store::Topic::Name(topic), partition).ok()?.map(|offset| offset.offset())
    }

    /// Commits an offset as an administrator does, which needs a group without members.
    pub fn set_committed(
        &mut self,
        now: Duration,
        group: &str,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> Result<(), Error> {
        self.set_committed_position(now, group, topic, partition, Position::at(offset))
    }

    /// As [`set_committed`](Self::set_committed), with a leader epoch, which need not be a real one.
    pub fn set_committed_position(
        &mut self,
        now: Duration,
        group: &str,
        topic: &str,
        partition: i32,
        position: Position,
    ) -> Result<(), Error> {
        let offset = Offset::new(position.offset()).with_leader_epoch(position.leader_epoch());
        self.change(now, |cluster| {
            cluster.log(topic, partition)?;
            let mut commit = Commit::new(group);
            commit.add(store::Topic::Name(topic), [(partition, offset)]);
            let committer = Committer::new(group, -1, "", None);
            let node = cluster.coordinator_node(group);
            node.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE.code())
                .and_then(|node| cluster.commit(node, NO_CONNECTION, &committer, commit))
                .map_err(ErrorCode::new)
                .map_err(|code| {
                    Error::new(code, format!("group {} refused: {code}", quoted(group)))
                })
        })
    }

    /// Makes `node` the coordinator of a group, and of those that share its offsets partition. It
    /// rebuilds them from the log.
    pub fn move_coordinator(&mut self, now: Duration, group: &str, node: i32) -> Result<(), Error> {
        self.move_leader(now, OFFSETS_TOPIC, self.shard_of(group), node)
    }

    /// Decides the fate of writes to the offsets partition of a group, from now on.
    pub fn set_writes(&mut self, now: Duration, group: &str, writes: Writes) {
        let shard = self.shard_of(group) as usize;
        self.change(now, |cluster| cluster.shards[shard].writes = writes);
    }

    /// Answers every commit with this error code, as after a lost ACL, or with `None` takes them
    /// again. It holds for the group and for those that share its offsets partition.
    pub fn refuse_commits(&mut self, group: &str, code: Option<ErrorCode>) {
        let shard = self.shard_of(group) as usize;
        self.shards[shard].commit_refusal = code.map(ErrorCode::code);
    }

    /// Queues a commit if the group allows it, and returns the group's verdict.
    pub(crate) fn commit(
        &mut self,
        node: i32,
        token: u64,
        committer: &Committer<'_>,
        commit: Commit,
    ) -> Result<(), i16> {
        let (now, wall) = (self.now, self.wall());
        let refusal = self.shards[self.shard_of(commit.group()) as usize].commit_refusal;
        let groups = &mut self.nodes[node as usize].groups;
        if let Some(code) = refusal {
            groups.refuse_commit(token, commit, code);
            return Err(code);
        }
        groups.handle_commit(now, wall, token, committer, commit)
    }

    /// Writes a transaction's marker to a shard, if that can be made durable now.
    pub(crate) fn end_offsets_transaction(
        &mut self,
        shard: i32,
        producer: Producer,
        marker: Marker,
    ) -> bool {
        let Shard { writes, loaded_at, .. } = self.shards[shard as usize];
        let (Some(leader), Writes::Durable, None) =
            (self.offsets_log(shard).leader(), writes, loaded_at)
        else {
            return false;
        };
        self.nodes[leader as usize].groups.handle_marker(NO_CONNECTION, shard, producer, marker);
        self.flush_groups();
        true
    }

    /// Takes a shard from whoever had it, and has its leader start to load it.
    pub(crate) fn begin_load(&mut self, shard: i32) {
        let log = self.offsets_log(shard);
        let (leader, end) = (log.leader(), log.end());
        for node in &mut self.nodes {
            if leader == Some(node.id) {
                node.groups.load(shard);
            } else {
                node.groups.unload(shard);
            }
        }
        let shard = &mut self.shards[shard as usize];
        shard.durable_end = end;
        shard.loaded_at = leader.map(|_| self.now.saturating_add(self.load_delay));
    }

    pub(crate) fn finish_loads(&mut self) {
        for (index, shard) in (0..).zip(&mut self.shards) {
            if shard.loaded_at.take_if(|&mut time| time <= self.now).is_none() {
                continue;
            }
            let log = &self.topics[OFFSETS_TOPIC].logs[index as usize];
            let Some(leader) = log.leader() else { continue };
            let groups = &mut self.nodes[leader as usize].groups;
            log.batches().for_each(|batch| replay(groups, index, &batch));
            groups.finish_load(self.now, index);
            let is_known = |group| groups.coordinator().groups(index).any(|known| known == group);
            assert!(groups.store().groups(index).all(is_known), "offsets have no group");
        }
    }

    /// Appends all that the machines have written, tells them its fate, and sends their replies.
    pub(crate) fn flush_groups(&mut self) {
        loop {
            for node in 0..self.nodes.len() {
                self.append_writes(node);
            }
            // The fate of one write can cause another.
            let shards = 0..self.shards.len() as i32;
            if shards.filter(|&shard| self.conclude_writes(shard)).count() == 0 {
                break;
            }
        }
        for node in 0..self.nodes.len() {
            while let Some((token, reply)) = self.nodes[node].groups.poll_reply() {
                self.reply_with(ConnectionId(token), |api, version, out| {
                    service_wire::write_reply(&reply, api, version, out)
                });
            }
        }
    }

    /// Deletes the offsets and empty groups that have outlived their retention. It has no
    /// deadline of its own, so that an idle cluster asks for no timeout.
    pub(crate) fn expire_offsets(&mut self) {
        if self.now < self.next_sweep {
            return;
        }
        self.next_sweep = self.now.saturating_add(self.sweep_interval);
        let wall = self.wall();
        for shard in 0..self.shards.len() as i32 {
            let Some(leader) = self.offsets_log(shard).leader() else { continue };
            self.nodes[leader as usize].groups.expire(wall, shard);
        }
        self.flush_groups();
    }

    fn append_writes(&mut self, node: usize) {
        let wall = self.wall();
        while let Some(write) = self.nodes[node].groups.poll_write() {
            if let Write::Group(write) = &write
                && let Some(group) = write.deleted_group()
            {
                self.shares.delete_group(group);
            }
            let (id, shard, batch) = (write.id(), write.partition(), encode(wall, &write));
            if let Some(end) = self.append_write(shard, batch) {
                self.nodes[node].groups.handle_appended(id, end);
            }
        }
    }

    /// Returns the new end of the log, or fails the shard's writes.
    fn append_write(&mut self, shard: i32, batch: Option<Vec<u8>>) -> Option<i64> {
        let appended = batch.and_then(|batch| {
            let log = self.log_mut(OFFSETS_TOPIC, shard).ok()?;
            if !batch.is_empty() {
                log.append(&batch, usize::MAX).ok()?;
            }
            Some(log.end())
        });
        if appended.is_none() {
            self.fail_writes(shard, ErrorCode::UNKNOWN_SERVER_ERROR.code());
        }
        appended
    }

    /// Returns whether the log had any writes to conclude.
    fn conclude_writes(&mut self, shard: i32) -> bool {
        let log = self.offsets_log(shard);
        let (end, Some(leader)) = (log.end(), log.leader()) else { return false };
        let Shard { writes, durable_end, .. } = self.shards[shard as usize];
        match writes {
            Writes::Held => return false,
            _ if end == durable_end => return false,
            Writes::Failing(code) => self.fail_writes(shard, code),
            Writes::Durable => {
                self.shards[shard as usize].durable_end = end;
                self.nodes[leader as usize].groups.handle_durable(shard, end);
                self.compact(shard);
            }
        }
        true
    }

    /// Once a durable log has doubled, compacts it. So it takes memory in proportion to the groups
    /// and offsets, which have limits of their own.
    fn compact(&mut self, shard: i32) {
        let log = self.offsets_log(shard);
        if log.size() < MIN_COMPACTED_SIZE.max(2 * self.shards[shard as usize].compacted_size) {
            return;
        }
        let batches = compacted(self.wall(), log);
        let log = self.log_mut(OFFSETS_TOPIC, shard).expect(OURS);
        log.clear();
        for batch in batches {
            log.append(&batch, usize::MAX).expect(OURS);
        }
        let (end, size) = (log.end(), log.size());
        let shard = &mut self.shards[shard as usize];
        (shard.durable_end, shard.compacted_size) = (end, size);
    }

    fn fail_writes(&mut self, shard: i32, code: i16) {
        let durable_end = self.shards[shard as usize].durable_end;
        let Ok(log) = self.log_mut(OFFSETS_TOPIC, shard) else { return };
        log.truncate(durable_end);
        if let Some(leader) = log.leader() {
            self.nodes[leader as usize].groups.handle_write_failed(self.now, shard, code);
        }
    }

    pub(crate) fn shard_of(&self, group: &str) -> i32 {
        self.nodes[0].groups.coordinator().partition_of(group)
    }

    pub(crate) fn offsets_log(&self, shard: i32) -> &Log {
        &self.topics[OFFSETS_TOPIC].logs[shard as usize]
    }

    fn host_of(&self, group: &str) -> Option<&Node> {
        self.coordinator_node(group).map(|node| &self.nodes[node as usize])
    }
}
