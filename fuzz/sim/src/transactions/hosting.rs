//! Puts the transaction coordinators on nodes, brings them their requests, and writes their markers.

use std::mem;
use std::time::Duration;

use kafka_offsets::log::partition_for;
use kafka_wire::ErrorCode;

use super::coordinator::{Coordinator, ID_OVERHEAD, MarkerWrite, PARTITION_LEN};
use super::entry::{Entry, LAST_EPOCH, ProducerIds, State};
use super::{Config, Marker, Partition, Producer, Protocol, TransactionSummary};
use crate::error::quoted;
use crate::topics::OFFSETS_TOPIC;
use crate::{Cluster, Error, batch};

#[derive(Debug)]
pub(crate) struct Transactions {
    pub(crate) config: Config,
    pub(crate) producer_ids: ProducerIds,
    shards: Vec<Shard>,
}

/// A partition of the transaction log. Clients cannot see that log as a topic.
#[derive(Debug)]
struct Shard {
    coordinator: Coordinator,
    replicas: Vec<i32>,
    leader: Leader,
    /// The coordinator epoch, which rises with every new leader.
    epoch: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Leader {
    /// All the replicas are stopped.
    None,
    Loading {
        node: i32,
        until: Duration,
    },
    Serving(i32),
}

impl Leader {
    fn node(self) -> Option<i32> {
        match self {
            Self::None => None,
            Self::Loading { node, .. } | Self::Serving(node) => Some(node),
        }
    }

    fn check(self, node: i32) -> Result<(), ErrorCode> {
        match self {
            _ if self.node() != Some(node) => Err(ErrorCode::NOT_COORDINATOR),
            Self::Serving(_) => Ok(()),
            _ => Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
        }
    }
}

impl Transactions {
    pub(crate) fn new(config: Config, nodes: u16, replication_factor: u16) -> Self {
        let shard = |first: i32| {
            let turns = first..first + i32::from(replication_factor);
            let replicas = Vec::from_iter(turns.map(|turn| turn % i32::from(nodes)));
            let leader = Leader::Serving(replicas[0]);
            Shard { coordinator: Coordinator::default(), replicas, leader, epoch: 0 }
        };
        let shards = (0..config.partitions.into()).map(shard).collect();
        Self { config, producer_ids: ProducerIds::default(), shards }
    }

    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        let timeouts = self.shards.iter().filter_map(|shard| match shard.leader {
            Leader::None => None,
            Leader::Loading { until, .. } => Some(until),
            Leader::Serving(_) => shard.coordinator.poll_timeout(),
        });
        timeouts.min()
    }

    /// When a transaction that is ending takes its next step, if its coordinator is at work.
    pub(crate) fn next_marker_time(&self, id: &str) -> Option<Duration> {
        let shard = &self.shards[self.shard_of(id)];
        shard
            .coordinator
            .next_marker_time(id)
            .filter(|_| matches!(shard.leader, Leader::Serving(_)))
    }

    /// An id, as `node` knows it.
    pub(super) fn entry(&self, node: i32, id: &str) -> Result<Option<&Entry>, ErrorCode> {
        let shard = &self.shards[self.shard_of(id)];
        shard.leader.check(node).map(|()| shard.coordinator.get(id))
    }

    /// Lets a request that `node` has got change an id.
    fn change<T>(
        &mut self,
        now: Duration,
        node: i32,
        id: &str,
        change: impl FnOnce(&mut Entry, &mut ProducerIds) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        check_id(id)?;
        let index = self.shard_of(id);
        let (shard, ids) = (&mut self.shards[index], &mut self.producer_ids);
        shard.leader.check(node)?;
        let result = shard.coordinator.change(now, &self.config, id, |entry| change(entry, ids));
        result.unwrap_or(Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING))
    }

    fn shard_of(&self, id: &str) -> usize {
        let count = u32::from(self.config.partitions).try_into().expect("the range starts at 1");
        partition_for(id, count) as usize
    }
}

impl Cluster {
    /// The node that coordinates a transactional id; none while all that could are stopped.
    pub fn transaction_coordinator_node(&self, transactional_id: &str) -> Option<i32> {
        self.transactions.shards[self.transactions.shard_of(transactional_id)].leader.node()
    }

    /// What is stored for a transactional id; none before its first `InitProducerId`, and once it
    /// has expired.
    pub fn transaction(&self, transactional_id: &str) -> Option<TransactionSummary> {
        let shard = &self.transactions.shards[self.transactions.shard_of(transactional_id)];
        shard.coordinator.get(transactional_id).map(TransactionSummary::of)
    }

    /// Makes `node` the coordinator of a transactional id, and of those that share its partition of
    /// the transaction log. It writes all the markers of a transaction that was ending once more.
    pub fn move_transaction_coordinator(
        &mut self,
        now: Duration,
        transactional_id: &str,
        node: i32,
    ) -> Result<(), Error> {
        self.change(now, |cluster| {
            cluster.running_node(node)?;
            let index = cluster.transactions.shard_of(transactional_id);
            cluster.elect_transaction_coordinator(index, Some(node));
            Ok(())
        })
    }

    /// Skips a transactional id's producer epoch ahead, so that a test can reach the last one,
    /// 32766. It fences the present producer, and needs an id with no transaction under way.
    pub fn set_producer_epoch(
        &mut self,
        now: Duration,
        transactional_id: &str,
        epoch: i16,
    ) -> Result<(), Error> {
        self.change(now, |cluster| {
            let node = cluster.transaction_coordinator_node(transactional_id).unwrap_or(-1);
            let skip = |entry: &mut Entry, _: &mut _| match entry.state {
                State::Ongoing(_) | State::Preparing(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
                _ if !(entry.producer.epoch()..=LAST_EPOCH).contains(&epoch) => {
                    Err(ErrorCode::INVALID_PRODUCER_EPOCH)
                }
                _ => {
                    *entry = Entry::new(Producer::new(entry.producer.id(), epoch), entry.timeout);
                    Ok(())
                }
            };
            cluster.transactions.change(cluster.now, node, transactional_id, skip).map_err(|code| {
                let id = quoted(transactional_id);
                Error::new(code, format!("{id} cannot go to epoch {epoch}: {code}"))
            })
        })
    }

    /// `InitProducerId` with a transactional id.
    pub(crate) fn init_transactions(
        &mut self,
        node: i32,
        id: &str,
        claims: Option<Producer>,
        timeout_ms: i32,
    ) -> Result<Producer, ErrorCode> {
        check_id(id)?;
        let (now, config) = (self.now, self.transactions.config);
        let timeout = Duration::from_millis(timeout_ms.max(0) as u64);
        if timeout.is_zero() || timeout > config.max_timeout {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }
        if self.transactions.entry(node, id)?.is_some() {
            let init =
                |it: &mut Entry, ids: &mut _| it.init(claims, timeout, config.protocol(), ids);
            return self.transactions.change(now, node, id, init);
        }
        // Whatever the producer claims, its id may only have expired.
        self.check_room_for_transactions(id.len() + ID_OVERHEAD)?;
        let (producer, index) =
            (self.transactions.producer_ids.allocate(), self.transactions.shard_of(id));
        let coordinator = &mut self.transactions.shards[index].coordinator;
        coordinator.insert(now, &config, id, Entry::new(producer, timeout));
        Ok(producer)
    }

    /// `AddPartitionsToTxn` and `AddOffsetsToTxn`, for partitions that exist.
    pub(crate) fn add_to_transaction(
        &mut self,
        node: i32,
        id: &str,
        producer: Producer,
        partitions: Vec<Partition>,
    ) -> Result<(), ErrorCode> {
        if let Ok(Some(entry)) = self.transactions.entry(node, id) {
            let new = partitions.iter().filter(|partition| !entry.has_added(partition)).count();
            self.check_room_for_transactions(new * PARTITION_LEN)?;
        }
        let now = self.now;
        self.transactions.change(now, node, id, |entry, _| entry.add(now, producer, partitions))
    }

    /// `EndTxn`. Returns the producer of the next transaction.
    pub(crate) fn end_transaction(
        &mut self,
        node: i32,
        id: &str,
        producer: Producer,
        marker: Marker,
        protocol: Protocol,
    ) -> Result<Producer, ErrorCode> {
        let now = self.now;
        self.transactions.change(now, node, id, |entry, ids| match protocol {
            Protocol::Old => entry.end_in_same_epoch(producer, marker),
            Protocol::New => entry.end_and_raise_epoch(now, producer, marker, ids),
        })
    }

    /// An id, for `DescribeTransactions`.
    pub(crate) fn transaction_on(
        &self,
        node: i32,
        id: &str,
    ) -> Result<TransactionSummary, ErrorCode> {
        check_id(id)?;
        let entry = self.transactions.entry(node, id)?;
        entry.map(TransactionSummary::of).ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)
    }

    /// All the ids that a node coordinates.
    pub(crate) fn transactions_on(
        &self,
        node: i32,
    ) -> Result<Vec<(&str, TransactionSummary)>, ErrorCode> {
        let mut found = Vec::new();
        for shard in self.transactions.shards.iter().filter(|it| it.leader.node() == Some(node)) {
            shard.leader.check(node)?;
            let entries = shard.coordinator.entries();
            found.extend(entries.map(|(id, entry)| (id, TransactionSummary::of(entry))));
        }
        Ok(found)
    }

    /// Gives every partition of the transaction log a leader that runs, if it can have one.
    pub(crate) fn elect_transaction_coordinators(&mut self) {
        for index in 0..self.transactions.shards.len() {
            let Shard { leader, replicas, .. } = &self.transactions.shards[index];
            let kept = leader.node().filter(|&node| self.is_running(node));
            let next = kept.or_else(|| self.first_running(replicas));
            if next != leader.node() {
                self.elect_transaction_coordinator(index, next);
            }
        }
    }

    /// Does what is due at each coordinator that has a leader.
    pub(crate) fn advance_transactions(&mut self) {
        let (now, config) = (self.now, self.transactions.config);
        for index in 0..self.transactions.shards.len() {
            let shard = &mut self.transactions.shards[index];
            match shard.leader {
                Leader::Loading { node, until } if until <= now => {
                    shard.leader = Leader::Serving(node);
                }
                Leader::Serving(_) => {}
                Leader::Loading { .. } | Leader::None => continue,
            }
            // Writing a marker takes the rest of the cluster, which has no need of these two.
            let (mut coordinator, epoch) = (mem::take(&mut shard.coordinator), shard.epoch);
            let mut ids = mem::take(&mut self.transactions.producer_ids);
            coordinator.handle_timeout(now, &config, &mut ids, |it| self.write_marker(it, epoch));
            self.transactions.shards[index].coordinator = coordinator;
            self.transactions.producer_ids = ids;
        }
    }

    fn elect_transaction_coordinator(&mut self, index: usize, leader: Option<i32>) {
        let until = self.now.saturating_add(self.load_delay);
        let shard = &mut self.transactions.shards[index];
        shard.leader = leader.map_or(Leader::None, |node| Leader::Loading { node, until });
        shard.replicas.extend(leader.filter(|node| !shard.replicas.contains(node)));
        shard.epoch += 1;
        shard.coordinator.reload();
    }

    /// Returns whether the partition needs the marker no longer.
    fn write_marker(&mut self, write: MarkerWrite<'_>, coordinator_epoch: i32) -> bool {
        let MarkerWrite { partition: (topic, index), producer, marker } = write;
        // A topic that was deleted has no transaction left to end.
        let Ok(log) = self.find_log(topic, *index) else { return true };
        if topic == OFFSETS_TOPIC {
            return self.end_offsets_transaction(*index, producer, marker);
        }
        if log.leader().is_none() {
            return false;
        }
        let batch = batch::marker(self.wall(), producer, marker, coordinator_epoch);
        // Even full logs take it, or the transaction could never end.
        self.change_log(topic, *index, |log| log.append(&batch, usize::MAX)).is_ok()
    }

    fn check_room_for_transactions(&self, more: usize) -> Result<(), ErrorCode> {
        let used: usize = self.transactions.shards.iter().map(|it| it.coordinator.memory()).sum();
        let fits = used + more <= self.limits.transactions_bytes;
        if fits { Ok(()) } else { Err(ErrorCode::POLICY_VIOLATION) }
    }
}

fn check_id(id: &str) -> Result<(), ErrorCode> {
    if id.is_empty() { Err(ErrorCode::INVALID_REQUEST) } else { Ok(()) }
}
