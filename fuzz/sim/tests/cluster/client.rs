use std::time::Duration;

use kafka_sim::{Cluster, Config, ConnectionId};
use kafka_wire::messages::create_topics_request::CreatableTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::produce_response::PartitionProduceResponse;
use kafka_wire::messages::{CreateTopicsRequest, ProduceRequest};
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ErrorCode, List, Message, Request, Response, ResponseHeader};

pub const START: Duration = Duration::ZERO;

/// Three nodes, and the topic `t` with one partition that node 0 leads in epoch 1.
pub fn cluster(config: Config<'_>) -> Cluster {
    let mut cluster = Cluster::new(config.with_nodes(3), 1).unwrap();
    cluster.create_topic(START, "t", 1).unwrap();
    cluster.move_leader(START, "t", 0, 0).unwrap();
    cluster
}

pub fn frame<'a>(request: &impl Request<'a>, version: i16) -> Vec<u8> {
    let mut frame = Vec::new();
    request.encode_frame_to_vec(version, 7, Some("test"), &mut frame).unwrap();
    frame
}

/// Sends a request on a new connection.
pub fn send<'a>(
    cluster: &mut Cluster,
    node: i32,
    request: &impl Request<'a>,
    version: i16,
) -> ConnectionId {
    let connection = cluster.connect(node).unwrap();
    cluster.handle_bytes(START, connection, &frame(request, version));
    connection
}

/// The reply's frame is leaked, so that tests can hold what it decodes to.
pub fn receive<R: Response<'static>>(
    cluster: &mut Cluster,
    connection: ConnectionId,
    version: i16,
) -> Option<R> {
    assert_eq!(cluster.closed(connection), None);
    let frame: &[u8] = cluster.poll_transmit(connection)?.leak();
    let (_, body) = ResponseHeader::decode(&frame[4..], R::KEY, version).unwrap();
    Some(<R as Message>::decode(body, version).unwrap())
}

/// A request that must be answered at once.
pub fn call<'a, R: Request<'a>>(
    cluster: &mut Cluster,
    node: i32,
    request: &R,
    version: i16,
) -> R::Response<'static> {
    let connection = send(cluster, node, request, version);
    receive(cluster, connection, version).expect("a reply")
}

/// The same with these broker settings.
pub fn cluster_with(properties: &[(&str, &str)]) -> Cluster {
    cluster(Config::new().with_properties(properties))
}

pub fn new_topic(name: &str, partitions: i32) -> CreatableTopic<'_> {
    CreatableTopic::new()
        .with_name(name)
        .with_num_partitions(partitions)
        .with_replication_factor(-1)
}

pub fn create(cluster: &mut Cluster, topics: &[CreatableTopic<'_>]) -> Vec<ErrorCode> {
    let reply = call(cluster, 0, &CreateTopicsRequest::new().with_topics(List::of(topics)), 7);
    reply.topics().iter().map(|topic| ErrorCode::new(topic.error_code())).collect()
}

/// A batch of one record with a value of `len` bytes, from a producer unless it is -1.
pub fn batch_of(len: usize, producer: i64) -> Vec<u8> {
    let (value, mut buffer) = (vec![b'x'; len], vec![0; len + 100]);
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    if producer >= 0 {
        builder = builder.with_producer(producer, 0, 0);
    }
    builder.push(NewRecord::new(5).with_value(Some(&value))).unwrap();
    builder.finish().bytes().to_vec()
}

/// Sends a batch for partition 0 of `t` to node 0.
pub fn produce(cluster: &mut Cluster, batch: &[u8]) -> PartitionProduceResponse<'static> {
    let partitions = [PartitionProduceData::new().with_records(Some(batch))];
    let topics =
        [TopicProduceData::new().with_name("t").with_partition_data(List::of(&partitions))];
    let request = ProduceRequest::new().with_acks(-1).with_topic_data(List::of(&topics));
    let reply = call(cluster, 0, &request, 9);
    reply.responses().first().unwrap().partition_responses().first().unwrap()
}
