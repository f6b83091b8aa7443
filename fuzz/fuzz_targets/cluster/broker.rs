//! The brokers' replies.

use kafka_wire::connection::{Incoming, Offer};
use kafka_wire::messages::find_coordinator_response::Coordinator;
use kafka_wire::messages::metadata_response::MetadataResponseBroker;
use kafka_wire::messages::{
    FindCoordinatorResponse, HeartbeatResponse, MetadataResponse, SaslAuthenticateResponse,
    SaslHandshakeResponse,
};
use kafka_wire::{ApiKey, ErrorCode, List, Response};

use crate::input::{Answer, ErrorChoice, Peer, Shape};

pub const OUR_ID: &str = "ours";
pub const NODES: u8 = 8;

const LONG_HOST: &str = match str::from_utf8(&[b'h'; 300]) {
    Ok(host) => host,
    Err(_) => panic!("it is ASCII"),
};

impl Peer {
    pub fn cluster_id(self) -> Option<&'static str> {
        match self {
            Self::Ours | Self::OursButOlder => Some(OUR_ID),
            Self::OtherCluster => Some("theirs"),
            Self::TooOld => None,
        }
    }
}

impl Shape {
    pub const ONE_BROKER: Self = Self {
        nodes: 1,
        moved: 0,
        bad: 0,
        has_bad_addresses: false,
        controller: 0,
        coordinator: 0,
        session_ms: 0,
    };

    pub fn address(&self, node: u8) -> (&'static str, i32) {
        let has = |bits: u8| bits >> node & 1 == 1;
        let port = 9092 + i32::from(node) + if has(self.moved) { 100 } else { 0 };
        match (self.has_bad_addresses && has(self.bad), node % 3) {
            (false, _) => ("a", port),
            (true, 0) => ("", port),
            (true, 1) => ("a", -1),
            (true, _) => (LONG_HOST, port),
        }
    }
}

/// A well-formed reply to `request`, with the error or throttle that `answer` asks for.
pub fn reply(
    request: &Incoming<'_>,
    peer: Peer,
    id: Option<&str>,
    shape: &Shape,
    answer: &Answer<'_>,
) -> Vec<u8> {
    let code = match answer {
        Answer::Error(ErrorChoice::Rebootstrap) => ErrorCode::REBOOTSTRAP_REQUIRED.code(),
        Answer::Error(ErrorChoice::NoCoordinator) => ErrorCode::COORDINATOR_NOT_AVAILABLE.code(),
        Answer::Error(ErrorChoice::Any(code)) => (*code).into(),
        _ => 0,
    };
    let throttle = if let Answer::Throttled { ms } = answer { *ms } else { 0 };
    match request.api_key() {
        ApiKey::API_VERSIONS => versions(request, peer),
        ApiKey::SASL_HANDSHAKE => {
            encode(request, &SaslHandshakeResponse::new().with_error_code(code))
        }
        ApiKey::SASL_AUTHENTICATE => {
            let response = SaslAuthenticateResponse::new().with_error_code(code);
            encode(request, &response.with_session_lifetime_ms(shape.session_ms.into()))
        }
        ApiKey::METADATA => {
            let broker = |node| {
                let (host, port) = shape.address(node);
                MetadataResponseBroker::new()
                    .with_node_id(node.into())
                    .with_host(host)
                    .with_port(port)
            };
            let brokers =
                Vec::from_iter((0..NODES).filter(|node| shape.nodes >> node & 1 == 1).map(broker));
            let response =
                MetadataResponse::new().with_brokers(List::of(&brokers)).with_cluster_id(id);
            let response = response.with_controller_id((shape.controller % NODES).into());
            encode(request, &response.with_error_code(code).with_throttle_time_ms(throttle))
        }
        ApiKey::FIND_COORDINATOR => {
            let node = shape.coordinator % NODES;
            let (host, port) = shape.address(node);
            let response = FindCoordinatorResponse::new().with_throttle_time_ms(throttle);
            if request.version() < 4 {
                let response = response.with_node_id(node.into()).with_host(host).with_port(port);
                return encode(request, &response.with_error_code(code));
            }
            let found =
                Coordinator::new().with_node_id(node.into()).with_host(host).with_port(port);
            encode(request, &response.with_coordinators(List::of(&[found.with_error_code(code)])))
        }
        ApiKey::HEARTBEAT => encode(
            request,
            &HeartbeatResponse::new().with_error_code(code).with_throttle_time_ms(throttle),
        ),
        other => panic!("nobody asked for {other}"),
    }
}

fn versions(request: &Incoming<'_>, peer: Peer) -> Vec<u8> {
    let [api_versions, metadata, find_coordinator, heartbeat] = match peer {
        Peer::Ours | Peer::OtherCluster => [4, 13, 6, 4],
        Peer::OursButOlder => [1, 5, 1, 1],
        Peer::TooOld => [0, 1, 0, 0],
    };
    let apis = [
        (ApiKey::API_VERSIONS, 0, api_versions),
        (ApiKey::METADATA, 0, metadata),
        (ApiKey::FIND_COORDINATOR, 0, find_coordinator),
        (ApiKey::HEARTBEAT, 0, heartbeat),
        // At version 0 a login has no headers. The target `wire_client` covers that.
        (ApiKey::SASL_HANDSHAKE, 1, 1),
        (ApiKey::SASL_AUTHENTICATE, 0, 2),
    ];
    let mut frame = vec![0; 128];
    let len = request.answer_api_versions(&Offer::new(&apis), &mut frame).unwrap();
    frame.truncate(len);
    frame
}

fn encode<'a>(request: &Incoming<'_>, response: &impl Response<'a>) -> Vec<u8> {
    let mut frame = Vec::new();
    response.encode_frame_to_vec(request.version(), request.correlation_id(), &mut frame).unwrap();
    frame
}
