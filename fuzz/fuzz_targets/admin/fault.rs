//! What goes wrong during one call. It has ended by the next.

use arbitrary::Unstructured;
use kafka_fuzz::pick;
use kafka_sim::{BadAnswer, ConnectionId};
use kafka_wire::connection::Incoming;
use kafka_wire::messages::create_topics_response::CreatableTopicResult;
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, ErrorCode, List, fuzzing};

use crate::server::{CLUSTER_ID, Server};
use crate::state::{GROUPS, SHARE_GROUP, TOPICS};

const CODES: &[ErrorCode] = &[
    ErrorCode::NOT_CONTROLLER,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::REQUEST_TIMED_OUT,
    ErrorCode::GROUP_AUTHORIZATION_FAILED,
    ErrorCode::UNKNOWN_SERVER_ERROR,
    ErrorCode::new(999),
];

#[derive(Clone, Debug)]
pub struct Plan {
    pub fault: Fault,
    /// How many of the requests that it suits pass before it strikes. There is none once it has.
    delay: Option<u8>,
    node: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    LoseRequest,
    LoseReply,
    Refuse(ErrorCode),
    /// Every leader and coordinator moves to the node.
    Move,
    /// Metadata comes from a broker that knows no brokers yet.
    Starting,
    Silence,
    Stop,
    /// The node advertises a port on which nothing listens.
    WrongPort,
    OtherCluster,
    Unlisted,
    LeftOut,
    /// The broker acts, and its reply is any valid one, made from these bytes.
    Invent(Vec<u8>),
    /// The broker acts, and its reply has no body.
    Unreadable,
}

pub enum Outcome {
    Reply(Vec<u8>),
    Silence,
    Close,
}

impl Fault {
    /// Whether a call must get over it, given the time.
    pub fn passes(&self) -> bool {
        use Fault::*;
        matches!(self, LoseRequest | LoseReply | Refuse(_) | Move | Starting)
    }

    /// Whether the client cannot know the truth after it.
    pub fn is_lie(&self) -> bool {
        matches!(self, Self::Unlisted | Self::LeftOut | Self::Invent(_))
    }

    /// Most faults pass over the handshake and Metadata, or few would meet a call's own request.
    fn suits(&self, api: ApiKey) -> bool {
        match self {
            Self::Starting | Self::OtherCluster => api == ApiKey::METADATA,
            Self::Invent(_) | Self::Unreadable => invent(api, 0, &[]).is_some(),
            Self::Refuse(_) | Self::Move => {
                ![ApiKey::API_VERSIONS, ApiKey::METADATA].contains(&api)
            }
            _ => api != ApiKey::API_VERSIONS,
        }
    }
}

impl Plan {
    pub fn choose(input: &mut Unstructured<'_>) -> Self {
        let (kind, code) = (input.int_in_range(0..=19).unwrap(), pick(input, CODES));
        let fault = match kind {
            0 => Fault::LoseRequest,
            1..=3 => Fault::LoseReply,
            4..=7 => Fault::Refuse(code),
            8 | 9 => Fault::Move,
            10 => Fault::Starting,
            11 => Fault::Silence,
            12 => Fault::Stop,
            13 => Fault::WrongPort,
            14 => Fault::OtherCluster,
            15 => Fault::Unlisted,
            16 => Fault::LeftOut,
            17 => Fault::Unreadable,
            _ => Fault::Invent(input.peek_bytes(input.len()).unwrap().into()),
        };
        Self {
            fault,
            delay: Some(pick(input, &[0, 0, 0, 1, 1, 2, 3])),
            node: pick(input, &[0, 1, 2]),
        }
    }

    /// Has the broker serve a request, under the server's plan.
    pub fn answer(server: &mut Server, id: ConnectionId, frame: &[u8]) -> Outcome {
        let request = Incoming::parse(frame).expect("the client's requests can be read");
        let (api, now) = (request.api_key(), server.now);
        let serve = |server: &mut Server| {
            server.cluster.handle_bytes(now, id, frame);
            server.cluster.poll_transmit(id).map_or(Outcome::Close, Outcome::Reply)
        };
        let Some((fault, node)) = server.plan.as_mut().and_then(|plan| plan.strike(api)) else {
            let outcome = serve(server);
            let reason = server.cluster.closed(id).filter(|_| server.plan.is_none());
            assert_eq!(reason, None, "the broker refuses a request");
            return outcome;
        };
        let (node, cluster) = (node % server.nodes, &mut server.cluster);
        let metadata = |id| {
            let response = MetadataResponse::new().with_cluster_id(Some(id));
            Outcome::Reply(request.ticket().to_vec(&response).unwrap())
        };
        match fault {
            Fault::LoseRequest => return Outcome::Close,
            Fault::Silence => return Outcome::Silence,
            Fault::Starting => return metadata(CLUSTER_ID),
            Fault::OtherCluster => return metadata("other\x1b"),
            Fault::Refuse(code) => match refuse(&request, code.code()) {
                Some(reply) => return Outcome::Reply(reply),
                None => cluster.set_bad_answer(api, Some(BadAnswer::Error(code))),
            },
            Fault::LeftOut => cluster.set_bad_answer(api, Some(BadAnswer::LeftOut)),
            Fault::Move => {
                for group in GROUPS.into_iter().chain([SHARE_GROUP]) {
                    cluster.move_coordinator(now, group, node).unwrap();
                }
                for topic in TOPICS {
                    // Up to the first partition that does not exist.
                    _ = (0..).try_for_each(|number| cluster.move_leader(now, topic, number, node));
                }
            }
            Fault::Stop => cluster.stop_node(now, node).unwrap(),
            Fault::Unlisted => cluster.set_unlisted_node(Some(node)),
            Fault::WrongPort => server.advertise(node, false),
            Fault::LoseReply | Fault::Invent(_) | Fault::Unreadable => {}
        }
        let outcome = serve(server);
        server.cluster.set_bad_answer(api, None);
        let body = match &fault {
            Fault::LoseReply => return Outcome::Close,
            Fault::Invent(bytes) => invent(api, request.version(), bytes).unwrap(),
            Fault::Unreadable => vec![],
            _ => return outcome,
        };
        let write = |frame: &mut Vec<u8>| std::io::Write::write_all(frame, &body);
        Outcome::Reply(request.ticket().frame_with(write).unwrap())
    }

    /// Whether it refuses a request with this code.
    pub fn gives(&self, code: i16) -> bool {
        self.fault == Fault::Refuse(ErrorCode::new(code))
    }

    pub fn moves_groups(&self) -> bool {
        matches!(self.fault, Fault::Move | Fault::Stop)
    }

    pub fn end(self, server: &mut Server) {
        let node = self.node % server.nodes;
        server.cluster.start_node(server.now, node).unwrap();
        server.cluster.set_unlisted_node(None);
        server.advertise(node, true);
    }

    fn strike(&mut self, api: ApiKey) -> Option<(Fault, i32)> {
        let delay = self.delay.filter(|_| self.fault.suits(api))?;
        self.delay = delay.checked_sub(1);
        (delay == 0).then(|| (self.fault.clone(), self.node))
    }
}

/// The refusals that the embedded broker cannot give.
fn refuse(request: &Incoming<'_>, code: i16) -> Option<Vec<u8>> {
    let ticket = request.ticket();
    let reply = match request.api_key() {
        ApiKey::LIST_GROUPS => ticket.to_vec(&ListGroupsResponse::new().with_error_code(code)),
        ApiKey::OFFSET_DELETE => ticket.to_vec(&OffsetDeleteResponse::new().with_error_code(code)),
        ApiKey::ALTER_SHARE_GROUP_OFFSETS => {
            ticket.to_vec(&AlterShareGroupOffsetsResponse::new().with_error_code(code))
        }
        ApiKey::CREATE_TOPICS => {
            let refusal = CreatableTopicResult::new().with_error_code(code);
            let topics = request.decode::<CreateTopicsRequest<'_>>().unwrap().topics().iter();
            let topics = Vec::from_iter(topics.map(|topic| refusal.with_name(topic.name())));
            ticket.to_vec(&CreateTopicsResponse::new().with_topics(List::of(&topics)))
        }
        _ => return None,
    };
    Some(reply.unwrap())
}

/// A valid body, or `None` for an API whose replies the fuzzer may not write. Metadata and
/// FindCoordinator must never be listed here, because the client connects to what they name.
fn invent(api: ApiKey, version: i16, bytes: &[u8]) -> Option<Vec<u8>> {
    let body = match api {
        ApiKey::ALTER_SHARE_GROUP_OFFSETS => fuzzing::body::<AlterShareGroupOffsetsResponse<'_>>,
        ApiKey::CONSUMER_GROUP_DESCRIBE => fuzzing::body::<ConsumerGroupDescribeResponse<'_>>,
        ApiKey::CREATE_PARTITIONS => fuzzing::body::<CreatePartitionsResponse<'_>>,
        ApiKey::CREATE_TOPICS => fuzzing::body::<CreateTopicsResponse<'_>>,
        ApiKey::DELETE_GROUPS => fuzzing::body::<DeleteGroupsResponse<'_>>,
        ApiKey::DELETE_RECORDS => fuzzing::body::<DeleteRecordsResponse<'_>>,
        ApiKey::DELETE_TOPICS => fuzzing::body::<DeleteTopicsResponse<'_>>,
        ApiKey::DESCRIBE_CONFIGS => fuzzing::body::<DescribeConfigsResponse<'_>>,
        ApiKey::DESCRIBE_GROUPS => fuzzing::body::<DescribeGroupsResponse<'_>>,
        ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS => {
            fuzzing::body::<DescribeShareGroupOffsetsResponse<'_>>
        }
        ApiKey::INCREMENTAL_ALTER_CONFIGS => fuzzing::body::<IncrementalAlterConfigsResponse<'_>>,
        ApiKey::LIST_GROUPS => fuzzing::body::<ListGroupsResponse<'_>>,
        ApiKey::LIST_OFFSETS => fuzzing::body::<ListOffsetsResponse<'_>>,
        ApiKey::OFFSET_COMMIT => fuzzing::body::<OffsetCommitResponse<'_>>,
        ApiKey::OFFSET_DELETE => fuzzing::body::<OffsetDeleteResponse<'_>>,
        ApiKey::OFFSET_FETCH => fuzzing::body::<OffsetFetchResponse<'_>>,
        ApiKey::SHARE_GROUP_DESCRIBE => fuzzing::body::<ShareGroupDescribeResponse<'_>>,
        _ => return None,
    };
    Some(body(&mut Unstructured::new(bytes), version).unwrap_or_default())
}
