//! Share groups, by raw requests.

mod admin;
mod membership;
mod model;
mod records;
mod sessions;

use std::time::Duration;

use kafka_sim::{Cluster, Config, ConnectionId, ShareRecordState};
use kafka_wire::messages::{
    ShareAcknowledgeRequest, ShareAcknowledgeResponse, ShareFetchRequest, ShareFetchResponse,
    ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse, share_acknowledge_request,
    share_fetch_request,
};
use kafka_wire::{ErrorCode, List};

use crate::client::{START, call, cluster, frame, receive};

const GROUP: &str = "g";
const LOCK: Duration = Duration::from_secs(30);
const GAP: i8 = 0;
const ACCEPT: i8 = 1;
const RELEASE: i8 = 2;
const REJECT: i8 = 3;
const RENEW: i8 = 4;

/// The first offset, the last, and the delivery count.
type Acquired = (i64, i64, i16);
/// The first offset, the last, and the types.
type Ack<'a> = (i64, i64, &'a [i8]);

/// The group starts at the earliest offset, and `t` has batches of these lengths.
fn cluster_of(config: Config<'_>, batches: &[usize]) -> Cluster {
    let mut cluster = cluster(config);
    cluster.set_group_setting(GROUP, "share.auto.offset.reset", "earliest").unwrap();
    for &len in batches {
        cluster.append(START, "t", 0, vec!["v"; len]).unwrap();
    }
    cluster
}

/// A member's session with a node, for partition 0 of `t`.
struct Session {
    id: &'static str,
    connection: ConnectionId,
    epoch: i32,
    topic: [u8; 16],
}

impl Session {
    fn new(cluster: &mut Cluster, node: i32, id: &'static str) -> Self {
        let (connection, topic) = (cluster.connect(node).unwrap(), cluster.topic_id("t").unwrap());
        Self { id, connection, epoch: 0, topic }
    }

    fn next_epoch(&mut self) -> i32 {
        self.epoch += 1;
        self.epoch - 1
    }

    /// Sends a fetch that names the partition, with these acknowledgements.
    fn start_fetch(
        &mut self,
        cluster: &mut Cluster,
        request: ShareFetchRequest<'_>,
        acks: &[Ack<'_>],
    ) {
        use share_fetch_request::{AcknowledgementBatch, FetchPartition, FetchTopic};
        let batches = acks.iter().map(|&(first, last, types)| {
            let batch = AcknowledgementBatch::new().with_first_offset(first);
            batch.with_last_offset(last).with_acknowledge_types(List::of(types))
        });
        let partitions =
            [FetchPartition::new().with_acknowledgement_batches(List::from_iterator(&batches))];
        let topics =
            [FetchTopic::new().with_topic_id(self.topic).with_partitions(List::of(&partitions))];
        let request = request
            .with_group_id(Some(GROUP))
            .with_member_id(Some(self.id))
            .with_share_session_epoch(self.next_epoch())
            .with_topics(List::of(&topics));
        cluster.handle_bytes(START, self.connection, &frame(&request, 2));
    }

    fn reply(&self, cluster: &mut Cluster) -> Option<ShareFetchResponse<'static>> {
        receive(cluster, self.connection, 2)
    }

    fn fetch(
        &mut self,
        cluster: &mut Cluster,
        request: ShareFetchRequest<'_>,
        acks: &[Ack<'_>],
    ) -> ShareFetchResponse<'static> {
        self.start_fetch(cluster, request, acks);
        self.reply(cluster).expect("a reply")
    }

    /// Acquires at most this many records.
    fn take(&mut self, cluster: &mut Cluster, records: i32) -> Vec<Acquired> {
        acquired(&self.fetch(cluster, at_most(records), &[]))
    }

    /// The error of the request, or else that of the partition.
    fn acknowledge(&mut self, cluster: &mut Cluster, acks: &[Ack<'_>]) -> ErrorCode {
        use share_acknowledge_request::{
            AcknowledgePartition, AcknowledgeTopic, AcknowledgementBatch,
        };
        let batches = acks.iter().map(|&(first, last, types)| {
            let batch = AcknowledgementBatch::new().with_first_offset(first);
            batch.with_last_offset(last).with_acknowledge_types(List::of(types))
        });
        let partitions =
            [AcknowledgePartition::new()
                .with_acknowledgement_batches(List::from_iterator(&batches))];
        let topics = [AcknowledgeTopic::new()
            .with_topic_id(self.topic)
            .with_partitions(List::of(&partitions))];
        let request = ShareAcknowledgeRequest::new()
            .with_group_id(Some(GROUP))
            .with_member_id(Some(self.id))
            .with_share_session_epoch(self.next_epoch())
            .with_is_renew_ack(acks.iter().any(|ack| ack.2.contains(&RENEW)))
            .with_topics(List::of(&topics));
        cluster.handle_bytes(START, self.connection, &frame(&request, 2));
        let reply: ShareAcknowledgeResponse<'_> = receive(cluster, self.connection, 2).unwrap();
        let partition = reply.responses().first().and_then(|topic| topic.partitions().first());
        ErrorCode::new(partition.map_or(reply.error_code(), |it| it.error_code()))
    }

    fn close(mut self, cluster: &mut Cluster, acks: &[Ack<'_>]) {
        self.epoch = -1;
        assert_eq!(self.acknowledge(cluster, acks), ErrorCode::NONE);
    }
}

fn at_most(records: i32) -> ShareFetchRequest<'static> {
    ShareFetchRequest::new()
        .with_max_records(records)
        .with_batch_size(records)
        .with_share_acquire_mode(1)
}

fn waiting(records: i32) -> ShareFetchRequest<'static> {
    at_most(records).with_min_bytes(1).with_max_wait_ms(60_000)
}

fn acquired(reply: &ShareFetchResponse<'_>) -> Vec<Acquired> {
    assert_eq!(reply.error_code(), 0);
    let partitions = reply.responses().iter().flat_map(|topic| topic.partitions());
    let ranges = partitions.flat_map(|partition| {
        assert_eq!((partition.error_code(), partition.acknowledge_error_code()), (0, 0));
        partition.acquired_records()
    });
    ranges.map(|it| (it.first_offset(), it.last_offset(), it.delivery_count())).collect()
}

/// The start offset, and a letter for each record from there: its holder's id, or `.` if it is
/// available, `+` if it is acknowledged and `x` if it is archived.
fn state(cluster: &Cluster) -> (i64, String) {
    let partition = cluster.share_partition(GROUP, "t", 0).unwrap();
    let letters = partition.records().map(|record| match record.state {
        ShareRecordState::Available => ".".into(),
        ShareRecordState::Acquired { member, .. } => member.to_string(),
        ShareRecordState::Acknowledged => "+".into(),
        ShareRecordState::Archived => "x".into(),
    });
    (partition.start(), letters.collect())
}

fn heartbeat(
    cluster: &mut Cluster,
    id: &str,
    epoch: i32,
    topics: Option<&[&str]>,
) -> ShareGroupHeartbeatResponse<'static> {
    let request = ShareGroupHeartbeatRequest::new()
        .with_group_id(GROUP)
        .with_member_id(id)
        .with_member_epoch(epoch)
        .with_subscribed_topic_names(topics.map(List::of));
    call(cluster, cluster.coordinator_node(GROUP).unwrap(), &request, 1)
}

fn join(cluster: &mut Cluster, id: &str) -> ShareGroupHeartbeatResponse<'static> {
    heartbeat(cluster, id, 0, Some(&["t"]))
}
