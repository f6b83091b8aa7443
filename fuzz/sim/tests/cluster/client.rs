use std::time::Duration;

use kafka_sim::{Cluster, Config, ConnectionId};
use kafka_wire::{Message, Request, Response, ResponseHeader};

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
