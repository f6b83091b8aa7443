//! What consumers and administrators can see of a producer's transactions.

use std::collections::BTreeSet;

use kafka_wire::messages::describe_producers_request::TopicRequest;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_wire::messages::{
    DescribeProducersRequest, DescribeTransactionsRequest, FetchRequest, ListOffsetsRequest,
    ListTransactionsRequest, OffsetFetchRequest,
};
use kafka_wire::records::{Batch, Batches, Marker};
use kafka_wire::{ErrorCode, List};

use super::transport::{ANSWERED, Destination, Transport, call, check};
use super::{Identity, RawProducer};
use crate::api::READ_COMMITTED;

/// The reply to DescribeTransactions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    /// The name of the id's state.
    pub state: String,
    /// Its producer.
    pub identity: Identity,
    /// Its timeout.
    pub timeout_ms: i32,
    /// Whether it has a start time.
    pub has_started: bool,
    /// The topics and partitions of its transaction.
    pub partitions: BTreeSet<(String, i32)>,
}

/// A partition's part of the reply to a Fetch under `read_committed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// The high watermark.
    pub end: i64,
    /// The last stable offset.
    pub stable_end: i64,
    /// The producer id and the first offset of each aborted transaction.
    pub aborted: Vec<(i64, i64)>,
    /// The whole batches.
    pub batches: Vec<FetchedBatch>,
}

/// A batch of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchedBatch {
    /// Its offset.
    pub offset: i64,
    /// Its producer.
    pub identity: Identity,
    /// What it is, if it is a marker.
    pub marker: Option<Marker>,
}

impl FetchedBatch {
    fn of(batch: Batch<'_>) -> Self {
        let header = batch.header();
        let record = batch.records().ok().and_then(|mut records| records.next()?.ok());
        Self {
            offset: header.base_offset(),
            identity: Identity { id: header.producer_id(), epoch: header.producer_epoch() },
            marker: record.filter(|_| header.is_control()).and_then(|it| Marker::of(&it)),
        }
    }
}

impl RawProducer<'_> {
    /// DescribeTransactions.
    pub fn describe(self, via: &mut dyn Transport) -> Result<Described, ErrorCode> {
        let ids = [self.transactional_id];
        let request = DescribeTransactionsRequest::new().with_transactional_ids(List::of(&ids));
        call(via, self.coordinator(), (request, 0), |reply| {
            let found = reply.transaction_states().first().expect(ANSWERED);
            check(found.error_code())?;
            let partitions = found.topics().iter().flat_map(|topic| {
                topic.partitions().iter().map(move |index| (topic.topic().into(), index))
            });
            Ok(Described {
                state: found.transaction_state().into(),
                identity: Identity { id: found.producer_id(), epoch: found.producer_epoch() },
                timeout_ms: found.transaction_timeout_ms(),
                has_started: found.transaction_start_time_ms() >= 0,
                partitions: partitions.collect(),
            })
        })
    }

    /// ListTransactions for this producer id in one state. Returns whether it finds this
    /// transactional id, and how many states it does not know.
    pub fn list(self, via: &mut dyn Transport, state: &str) -> Result<(bool, usize), ErrorCode> {
        let (states, producers) = ([state], [self.identity.id]);
        let request = ListTransactionsRequest::new()
            .with_state_filters(List::of(&states))
            .with_producer_id_filters(List::of(&producers));
        call(via, self.coordinator(), (request, 1), |reply| {
            check(reply.error_code())?;
            let mut ids = reply.transaction_states().iter().map(|it| it.transactional_id());
            Ok((ids.any(|id| id == self.transactional_id), reply.unknown_state_filters().len()))
        })
    }

    /// DescribeProducers. Returns the epoch, the last sequence and the first offset of the open
    /// transaction of this producer id, if the partition knows it.
    pub fn describe_in(
        self,
        via: &mut dyn Transport,
        partition: i32,
    ) -> Result<Option<(i32, i32, i64)>, ErrorCode> {
        let partitions = [partition];
        let topic = TopicRequest::new().with_name(self.topic.0);
        let topics = [topic.with_partition_indexes(List::of(&partitions))];
        let request = DescribeProducersRequest::new().with_topics(List::of(&topics));
        call(via, self.leader(partition), (request, 0), |reply| {
            let found = reply.topics().first().and_then(|it| it.partitions().first());
            let found = found.expect(ANSWERED);
            check(found.error_code())?;
            let own =
                found.active_producers().iter().find(|it| it.producer_id() == self.identity.id);
            Ok(own
                .map(|it| (it.producer_epoch(), it.last_sequence(), it.current_txn_start_offset())))
        })
    }

    /// Fetch under `read_committed`, which does not wait.
    pub fn fetch(
        self,
        via: &mut dyn Transport,
        partition: i32,
        offset: i64,
        max_bytes: i32,
    ) -> Result<Fetched, ErrorCode> {
        let wanted = FetchPartition::new().with_partition(partition).with_fetch_offset(offset);
        let partitions = [wanted.with_partition_max_bytes(max_bytes)];
        let topics =
            [FetchTopic::new().with_topic(self.topic.0).with_partitions(List::of(&partitions))];
        let request = FetchRequest::new().with_isolation_level(READ_COMMITTED);
        call(via, self.leader(partition), (request.with_topics(List::of(&topics)), 12), |reply| {
            let data = reply.responses().first().and_then(|it| it.partitions().first());
            let data = data.expect(ANSWERED);
            check(data.error_code())?;
            let aborted = data.aborted_transactions().into_iter().flatten();
            let batches = Batches::new(data.records().unwrap_or_default());
            Ok(Fetched {
                end: data.high_watermark(),
                stable_end: data.last_stable_offset(),
                aborted: aborted.map(|it| (it.producer_id(), it.first_offset())).collect(),
                batches: batches.map(|it| FetchedBatch::of(it.expect("a valid batch"))).collect(),
            })
        })
    }

    /// ListOffsets for the latest offset under `read_committed`.
    pub fn stable_end(self, via: &mut dyn Transport, partition: i32) -> Result<i64, ErrorCode> {
        let partitions =
            [ListOffsetsPartition::new().with_partition_index(partition).with_timestamp(-1)];
        let topics = [ListOffsetsTopic::new()
            .with_name(self.topic.0)
            .with_partitions(List::of(&partitions))];
        let request = ListOffsetsRequest::new().with_replica_id(-1).with_topics(List::of(&topics));
        let request = request.with_isolation_level(READ_COMMITTED);
        call(via, self.leader(partition), (request, 7), |reply| {
            let found = reply.topics().first().and_then(|it| it.partitions().first());
            let found = found.expect(ANSWERED);
            check(found.error_code()).map(|()| found.offset())
        })
    }

    /// OffsetFetch for the group's offset of partition 0.
    pub fn committed(
        self,
        via: &mut dyn Transport,
        require_stable: bool,
    ) -> Result<i64, ErrorCode> {
        let topic = OffsetFetchRequestTopic::new().with_name(self.topic.0);
        let topics = [topic.with_partition_indexes(List::of(&[0]))];
        let request = OffsetFetchRequest::new()
            .with_group_id(self.group)
            .with_require_stable(require_stable)
            .with_topics(Some(List::of(&topics)));
        call(via, Destination::GroupCoordinator(self.group), (request, 7), |reply| {
            check(reply.error_code())?;
            let found = reply.topics().first().and_then(|it| it.partitions().first());
            let found = found.expect(ANSWERED);
            check(found.error_code()).map(|()| found.committed_offset())
        })
    }
}
