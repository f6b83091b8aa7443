//! The requests of a transactional producer.

use kafka_wire::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_wire::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest,
    ProduceRequest, TxnOffsetCommitRequest,
};
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ErrorCode, List};

use super::transport::{ANSWERED, Destination, Transport, call, check};

/// A producer id and an epoch. Later ones compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// The producer id.
    pub id: i64,
    /// The producer epoch.
    pub epoch: i16,
}

impl Identity {
    /// That of a producer which has just started.
    pub const NONE: Self = Self { id: -1, epoch: -1 };
}

/// The versions of a producer's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Versions {
    /// From before the errors `PRODUCER_FENCED` and `TRANSACTION_ABORTABLE`.
    Oldest,
    /// The last in which the producer adds its own partitions.
    Old,
    /// The first of KIP-890's new protocol.
    New,
    /// Those that name topics by id.
    Newest,
}

impl Versions {
    /// All, from the oldest on.
    pub const ALL: [Self; 4] = [Self::Oldest, Self::Old, Self::New, Self::Newest];

    /// Whether they belong to the new protocol.
    pub fn are_new(self) -> bool {
        self >= Self::New
    }

    fn pick(self, versions: [i16; 4]) -> i16 {
        versions[self as usize]
    }
}

/// Each method sends one request with these values, and changes none of them. A request that finds
/// no broker gets `NETWORK_EXCEPTION`, and a malformed reply causes a panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawProducer<'a> {
    /// Its transactional id.
    pub transactional_id: &'a str,
    /// The name and the id of the topic that it writes to, and commits offsets of.
    pub topic: (&'a str, [u8; 16]),
    /// The group whose offsets it commits.
    pub group: &'a str,
    /// Who it says that it is.
    pub identity: Identity,
    /// The versions of its requests.
    pub versions: Versions,
}

impl RawProducer<'_> {
    /// InitProducerId. Returns the producer with its new identity.
    pub fn init(self, via: &mut dyn Transport, timeout_ms: i32) -> Result<Self, ErrorCode> {
        let request = InitProducerIdRequest::new()
            .with_transactional_id(Some(self.transactional_id))
            .with_transaction_timeout_ms(timeout_ms)
            .with_producer_id(self.identity.id)
            .with_producer_epoch(self.identity.epoch);
        call(via, self.coordinator(), (request, self.versions.pick([3, 5, 5, 5])), |reply| {
            let identity = Identity { id: reply.producer_id(), epoch: reply.producer_epoch() };
            check(reply.error_code()).map(|()| Self { identity, ..self })
        })
    }

    /// AddPartitionsToTxn. Returns the answer for the first of these partitions.
    pub fn add(self, via: &mut dyn Transport, partitions: &[i32]) -> Result<(), ErrorCode> {
        let topic = AddPartitionsToTxnTopic::new().with_name(self.topic.0);
        let topics = [topic.with_partitions(List::of(partitions))];
        let request = AddPartitionsToTxnRequest::new()
            .with_v3_and_below_transactional_id(self.transactional_id)
            .with_v3_and_below_producer_id(self.identity.id)
            .with_v3_and_below_producer_epoch(self.identity.epoch)
            .with_v3_and_below_topics(List::of(&topics));
        call(via, self.coordinator(), (request, self.versions.pick([1, 3, 3, 3])), |reply| {
            let topic = reply.results_by_topic_v3_and_below().first().expect(ANSWERED);
            let mut results = topic.results_by_partition().iter();
            let first = results.find(|it| it.partition_index() == partitions[0]);
            check(first.expect(ANSWERED).partition_error_code())
        })
    }

    /// AddOffsetsToTxn.
    pub fn add_offsets(self, via: &mut dyn Transport) -> Result<(), ErrorCode> {
        let request = AddOffsetsToTxnRequest::new()
            .with_transactional_id(self.transactional_id)
            .with_producer_id(self.identity.id)
            .with_producer_epoch(self.identity.epoch)
            .with_group_id(self.group);
        let version = self.versions.pick([1, 4, 4, 4]);
        call(via, self.coordinator(), (request, version), |reply| check(reply.error_code()))
    }

    /// Produce, with one record in the transaction. Returns its offset.
    pub fn produce(
        self,
        via: &mut dyn Transport,
        partition: i32,
        sequence: i32,
        value: &str,
    ) -> Result<i64, ErrorCode> {
        let batch = self.batch(sequence, value, true);
        self.produce_batch(via, Some(self.transactional_id), partition, &batch)
    }

    /// A batch of one record from this producer.
    pub fn batch(self, sequence: i32, value: &str, is_transactional: bool) -> Vec<u8> {
        let mut buffer = vec![0; 100 + value.len()];
        let mut builder = BatchBuilder::new(&mut buffer)
            .expect("a header fits")
            .with_producer(self.identity.id, self.identity.epoch, sequence)
            .with_transactional(is_transactional);
        // With no timestamp, a real broker neither refuses the record nor soon deletes it.
        builder.push(NewRecord::new(-1).with_value(Some(value.as_bytes()))).expect("it fits");
        builder.finish().bytes().to_vec()
    }

    /// Produce, with any batch and any transactional id.
    pub fn produce_batch(
        self,
        via: &mut dyn Transport,
        transactional_id: Option<&str>,
        partition: i32,
        batch: &[u8],
    ) -> Result<i64, ErrorCode> {
        let partitions =
            [PartitionProduceData::new().with_index(partition).with_records(Some(batch))];
        let topic = TopicProduceData::new().with_name(self.topic.0).with_topic_id(self.topic.1);
        let topics = [topic.with_partition_data(List::of(&partitions))];
        let request = ProduceRequest::new()
            .with_transactional_id(transactional_id)
            .with_acks(-1)
            .with_timeout_ms(30_000)
            .with_topic_data(List::of(&topics));
        call(via, self.leader(partition), (request, self.versions.pick([8, 11, 12, 13])), |reply| {
            let topic = reply.responses().first().expect(ANSWERED);
            let result = topic.partition_responses().first().expect(ANSWERED);
            check(result.error_code()).map(|()| result.base_offset())
        })
    }

    /// TxnOffsetCommit for one partition, with a member's id and its generation or epoch.
    pub fn commit_offset(
        self,
        via: &mut dyn Transport,
        (member_id, generation): (&str, i32),
        partition: i32,
        offset: i64,
    ) -> Result<(), ErrorCode> {
        let row = TxnOffsetCommitRequestPartition::new().with_partition_index(partition);
        let partitions = [row.with_committed_offset(offset)];
        let topic = TxnOffsetCommitRequestTopic::new().with_name(self.topic.0);
        let topics = [topic.with_topic_id(self.topic.1).with_partitions(List::of(&partitions))];
        let request = TxnOffsetCommitRequest::new()
            .with_transactional_id(self.transactional_id)
            .with_group_id(self.group)
            .with_producer_id(self.identity.id)
            .with_producer_epoch(self.identity.epoch)
            .with_member_id(member_id)
            .with_generation_id_or_member_epoch(generation)
            .with_topics(List::of(&topics));
        let to = Destination::GroupCoordinator(self.group);
        call(via, to, (request, self.versions.pick([3, 4, 5, 6])), |reply| {
            let topic = reply.topics().first().expect(ANSWERED);
            check(topic.partitions().first().expect(ANSWERED).error_code())
        })
    }

    /// EndTxn. Returns the producer of the next transaction.
    pub fn end(self, via: &mut dyn Transport, commits: bool) -> Result<Self, ErrorCode> {
        let request = EndTxnRequest::new()
            .with_transactional_id(self.transactional_id)
            .with_producer_id(self.identity.id)
            .with_producer_epoch(self.identity.epoch)
            .with_committed(commits);
        call(via, self.coordinator(), (request, self.versions.pick([1, 4, 5, 5])), |reply| {
            check(reply.error_code())?;
            let identity = Identity { id: reply.producer_id(), epoch: reply.producer_epoch() };
            Ok(if self.versions.are_new() { Self { identity, ..self } } else { self })
        })
    }

    pub(super) fn coordinator(&self) -> Destination<'_> {
        Destination::TransactionCoordinator(self.transactional_id)
    }

    pub(super) fn leader(&self, partition: i32) -> Destination<'_> {
        Destination::Leader(self.topic.0, partition)
    }
}
