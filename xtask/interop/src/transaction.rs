use anyhow::{Context as _, Result};
use kafka_wire::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_wire::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_wire::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, FindCoordinatorRequest,
    InitProducerIdRequest, TxnOffsetCommitRequest,
};
use kafka_wire::{ErrorCode, List};

use crate::admin::{self, SetUp, retry_until_ok};
use crate::{Connection, Topic};

/// Writes transactions for partition 0 of a topic, on a cluster of one broker.
pub struct TransactionalProducer {
    connection: Connection,
    topic: Topic,
    name: String,
    id: i64,
    epoch: i16,
    sequence: i32,
}

impl TransactionalProducer {
    /// Gets a producer id for the transactional id `name`.
    pub fn new(topic: &Topic, name: String) -> Result<Self> {
        let mut connection = Connection::open(&topic.bootstrap)?;
        let find = FindCoordinatorRequest::new().with_key(&name).with_key_type(1);
        retry_until_ok("a coordinator", || Ok(connection.call(&find, 3)?.error_code()))?;
        let init = InitProducerIdRequest::new().with_transactional_id(Some(&name));
        let (init, mut id, mut epoch) = (init.with_transaction_timeout_ms(600_000), -1, -1);
        retry_until_ok("a producer id", || {
            let reply = connection.call(&init, 1)?;
            (id, epoch) = (reply.producer_id(), reply.producer_epoch());
            Ok(reply.error_code())
        })?;
        Ok(Self { connection, topic: topic.clone(), name, id, epoch, sequence: 0 })
    }

    /// Adds the batch of `count` records that `encode` makes to the open transaction, or to a new
    /// one.
    pub fn send(
        &mut self,
        count: usize,
        encode: impl FnOnce(SetUp<'_>) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let topic = AddPartitionsToTxnTopic::new().with_name(&self.topic.name);
        let topics = [topic.with_partitions(List::of(&[0]))];
        let add = AddPartitionsToTxnRequest::new()
            .with_v3_and_below_transactional_id(&self.name)
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(List::of(&topics));
        retry_until_ok("the partition to join the transaction", || {
            let topic = self.connection.call(&add, 1)?.results_by_topic_v3_and_below().first();
            let result = topic.and_then(|topic| topic.results_by_partition().first());
            Ok(result.context("no partition in the reply")?.partition_error_code())
        })?;
        let batch = encode(&|builder| {
            builder.with_producer(self.id, self.epoch, self.sequence).with_transactional(true)
        })?;
        self.sequence += i32::try_from(count)?;
        admin::append_batch(&self.topic, 0, &batch, Some(&self.name)).map(drop)
    }

    /// Adds a commit of `offset` to the transaction in the name of a member of `group` (KIP-447),
    /// and gives the answer of the group's coordinator.
    pub fn send_offset(
        &mut self,
        group: &str,
        member_id: &str,
        generation: i32,
        offset: i64,
    ) -> Result<ErrorCode> {
        let add = AddOffsetsToTxnRequest::new()
            .with_transactional_id(&self.name)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group);
        retry_until_ok("the group to join the transaction", || {
            Ok(self.connection.call(&add, 1)?.error_code())
        })?;
        let partitions = [TxnOffsetCommitRequestPartition::new().with_committed_offset(offset)];
        let topic = TxnOffsetCommitRequestTopic::new().with_name(&self.topic.name);
        let topics = [topic.with_partitions(List::of(&partitions))];
        let commit = TxnOffsetCommitRequest::new()
            .with_transactional_id(&self.name)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group)
            .with_member_id(member_id)
            .with_generation_id_or_member_epoch(generation)
            .with_topics(List::of(&topics));
        admin::retry("the coordinator's answer", || {
            let topic = self.connection.call(&commit, 3)?.topics().first();
            let row = topic.and_then(|topic| topic.partitions().first());
            let code = ErrorCode::new(row.context("no partition in the reply")?.error_code());
            Ok(if code.is_retriable() { Err(code.code()) } else { Ok(code) })
        })
    }

    /// Commits or aborts the transaction. Its markers are written after this returns.
    pub fn end(&mut self, commit: bool) -> Result<()> {
        let end = EndTxnRequest::new()
            .with_transactional_id(&self.name)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit);
        retry_until_ok("the transaction to end", || Ok(self.connection.call(&end, 1)?.error_code()))
    }
}
