//! A transactional producer's requests, one at a time.

use std::time::Duration;

use kafka_sim::{Cluster, ConnectionId, TransactionState};
use kafka_wire::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_wire::messages::*;
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ErrorCode, List};

use crate::client::{call, receive, send};

pub const ID: &str = "tx";
pub const GROUP: &str = "g";
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// The producer of [`ID`], with the request versions from before KIP-890 or after.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub is_new: bool,
}

fn result(code: i16) -> Result<(), ErrorCode> {
    if code == 0 { Ok(()) } else { Err(ErrorCode::new(code)) }
}

fn coordinator(cluster: &Cluster) -> i32 {
    cluster.transaction_coordinator_node(ID).unwrap()
}

impl Producer {
    pub fn start(cluster: &mut Cluster, is_new: bool) -> Result<Self, ErrorCode> {
        Self { id: -1, epoch: -1, is_new }.init(cluster)
    }

    pub fn init(self, cluster: &mut Cluster) -> Result<Self, ErrorCode> {
        let request = InitProducerIdRequest::new()
            .with_transactional_id(Some(ID))
            .with_transaction_timeout_ms(TIMEOUT.as_millis() as i32)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch);
        let reply = call(cluster, coordinator(cluster), &request, 5);
        result(reply.error_code())?;
        Ok(Self { id: reply.producer_id(), epoch: reply.producer_epoch(), ..self })
    }

    pub fn add(self, cluster: &mut Cluster, partition: i32) -> Result<(), ErrorCode> {
        let partitions = [partition];
        let topics =
            [AddPartitionsToTxnTopic::new().with_name("t").with_partitions(List::of(&partitions))];
        let request = AddPartitionsToTxnRequest::new()
            .with_v3_and_below_transactional_id(ID)
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(List::of(&topics));
        let reply = call(cluster, coordinator(cluster), &request, 3);
        let topic = reply.results_by_topic_v3_and_below().first().unwrap();
        result(topic.results_by_partition().first().unwrap().partition_error_code())
    }

    /// Sends one record to a partition of `t`.
    pub fn send(
        self,
        cluster: &mut Cluster,
        partition: i32,
        sequence: i32,
        value: &str,
    ) -> ConnectionId {
        let mut buffer = [0; 200];
        let builder = BatchBuilder::new(&mut buffer).unwrap().with_transactional(true);
        let mut builder = builder.with_producer(self.id, self.epoch, sequence);
        builder.push(NewRecord::new(5).with_value(Some(value.as_bytes()))).unwrap();
        let data = PartitionProduceData::new().with_index(partition);
        let partitions = [data.with_records(Some(builder.finish().bytes()))];
        let topics =
            [TopicProduceData::new().with_name("t").with_partition_data(List::of(&partitions))];
        let request = ProduceRequest::new().with_transactional_id(Some(ID)).with_acks(-1);
        let leader = cluster.log("t", partition).unwrap().leader().unwrap();
        send(cluster, leader, &request.with_topic_data(List::of(&topics)), 11 + self.is_new as i16)
    }

    pub fn sent(self, cluster: &mut Cluster, on: ConnectionId) -> Option<Result<(), ErrorCode>> {
        let reply: ProduceResponse<'_> = receive(cluster, on, 11 + self.is_new as i16)?;
        Some(result(reply.responses().first()?.partition_responses().first()?.error_code()))
    }

    pub fn produce(
        self,
        cluster: &mut Cluster,
        partition: i32,
        sequence: i32,
        value: &str,
    ) -> Result<(), ErrorCode> {
        let connection = self.send(cluster, partition, sequence, value);
        self.sent(cluster, connection).expect("a reply")
    }

    /// Produces, after adding the partition if the protocol needs that.
    pub fn write(self, cluster: &mut Cluster, partition: i32, sequence: i32, value: &str) {
        if !self.is_new {
            self.add(cluster, partition).unwrap();
        }
        self.produce(cluster, partition, sequence, value).unwrap();
    }

    /// Commits an offset of partition 0 of `t` in the transaction, as this member of [`GROUP`].
    pub fn send_offset(
        self,
        cluster: &mut Cluster,
        (member, generation): (&str, i32),
        offset: i64,
    ) -> Result<(), ErrorCode> {
        if !self.is_new {
            let request =
                AddOffsetsToTxnRequest::new().with_transactional_id(ID).with_group_id(GROUP);
            let request = request.with_producer_id(self.id).with_producer_epoch(self.epoch);
            result(call(cluster, coordinator(cluster), &request, 4).error_code())?;
        }
        let partitions = [TxnOffsetCommitRequestPartition::new().with_committed_offset(offset)];
        let topics = [TxnOffsetCommitRequestTopic::new()
            .with_name("t")
            .with_partitions(List::of(&partitions))];
        let request = TxnOffsetCommitRequest::new()
            .with_transactional_id(ID)
            .with_group_id(GROUP)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_member_id(member)
            .with_generation_id_or_member_epoch(generation)
            .with_topics(List::of(&topics));
        let node = cluster.coordinator_node(GROUP).unwrap();
        let reply = call(cluster, node, &request, 4 + self.is_new as i16);
        result(reply.topics().first().unwrap().partitions().first().unwrap().error_code())
    }

    /// Returns the producer of the next transaction.
    pub fn end(self, cluster: &mut Cluster, commits: bool) -> Result<Self, ErrorCode> {
        let request = EndTxnRequest::new().with_transactional_id(ID).with_committed(commits);
        let request = request.with_producer_id(self.id).with_producer_epoch(self.epoch);
        let reply = call(cluster, coordinator(cluster), &request, 4 + self.is_new as i16);
        result(reply.error_code())?;
        let next = Self { id: reply.producer_id(), epoch: reply.producer_epoch(), ..self };
        Ok(if self.is_new { next } else { self })
    }
}

pub fn state(cluster: &Cluster) -> TransactionState {
    cluster.transaction(ID).unwrap().state
}

/// Lets time pass until nothing waits for it, and returns that time.
pub fn finish(cluster: &mut Cluster) -> Duration {
    let mut now = Duration::ZERO;
    while let Some(time) = cluster.poll_timeout() {
        now = time;
        cluster.handle_timeout(now);
    }
    now
}

/// The committed values of a partition of `t`, joined.
pub fn committed(cluster: &Cluster, partition: i32) -> String {
    let records = cluster.log("t", partition).unwrap().committed_records().unwrap();
    String::from_utf8(records.into_iter().flat_map(|it| it.value.unwrap()).collect()).unwrap()
}

/// The offset of [`GROUP`] for partition 0 of `t`, for a consumer that asks for a stable one.
pub fn stable_offset(cluster: &mut Cluster) -> Result<i64, ErrorCode> {
    let topics =
        [OffsetFetchRequestTopic::new().with_name("t").with_partition_indexes(List::of(&[0]))];
    let request = OffsetFetchRequest::new().with_group_id(GROUP).with_require_stable(true);
    let node = cluster.coordinator_node(GROUP).unwrap();
    let reply = call(cluster, node, &request.with_topics(Some(List::of(&topics))), 7);
    let partition = reply.topics().first().unwrap().partitions().first().unwrap();
    result(partition.error_code()).map(|()| partition.committed_offset())
}
