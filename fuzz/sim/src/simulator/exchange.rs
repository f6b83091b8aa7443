//! What the checks need to know of the requests and replies that pass over a connection.

use kafka_consumer::tracker::Position;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::{
    ListOffsetsRequest, ListOffsetsResponse, OffsetCommitRequest, OffsetFetchResponse,
};
use kafka_wire::{ApiKey, Message, ResponseHeader};

use super::Check;
use super::context::{Context, Part};
use super::ledger::Incarnation;
use super::setup::TOPICS;
use super::stored_acks::StoredAcks;

/// The timestamp by which ListOffsets asks for the end of a log.
const LATEST: i64 = -1;

/// An end of a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    Start,
    End,
}

/// The last request on a connection, which has only one at a time, and what its reply said.
#[derive(Debug, Default)]
pub(super) enum Exchange {
    #[default]
    Other,
    Metadata {
        /// The id that each topic had when it was answered.
        topic_ids: [Option<[u8; 16]>; TOPICS.len()],
    },
    /// OffsetForLeaderEpoch.
    Validation,
    Commit(Commit),
    OffsetFetch {
        version: i16,

        answers: Vec<Answer>,
    },
    ListOffsets {
        version: i16,
        lookups: Vec<Lookup>,
    },
    /// A ListOffsets that keeps the lag of partitions with a position right. It must move none.
    LogEnds,
    /// ShareFetch or ShareAcknowledge.
    Share(super::sharing::Request),
}

#[derive(Debug)]
pub(super) struct Commit {
    pub member_id: String,

    pub positions: Vec<(Part, Position)>,
    /// What goes with each of those.
    pub acks: Vec<StoredAcks>,
    /// The partitions whose sender has a reason to take the stored offset back, and how far.
    pub rewinds: Vec<(Part, i64)>,
    /// The topic that each offset was read in, where its sender knows.
    pub incarnations: Vec<(Part, Incarnation)>,
}

/// What the coordinator has said of one partition.
#[derive(Debug)]
pub(super) struct Answer {
    pub part: Part,
    pub committed: Option<i64>,
    pub acks: StoredAcks,
    /// The topic that had the name then.
    pub incarnation: Incarnation,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lookup {
    pub part: Part,
    pub edge: Edge,
    pub answer: Option<i64>,
}

impl Exchange {
    pub fn begin(cx: &Context, request: &Incoming<'_>) -> Check<Self> {
        let version = request.version();
        Ok(match request.api_key() {
            ApiKey::METADATA => Self::Metadata { topic_ids: Default::default() },
            ApiKey::OFFSET_FOR_LEADER_EPOCH => Self::Validation,
            ApiKey::OFFSET_FETCH => Self::OffsetFetch { version, answers: Vec::new() },
            ApiKey::OFFSET_COMMIT => {
                let request = request.decode().map_err(|error| error.to_string())?;
                Self::Commit(read_commit(cx, &request)?)
            }
            ApiKey::LIST_OFFSETS => {
                let request = request.decode().map_err(|error| error.to_string())?;
                Self::ListOffsets { version, lookups: read_lookups(&request) }
            }
            _ => Self::Other,
        })
    }

    /// Takes the node's reply, before the network has done anything to it.
    pub fn answer(&mut self, cx: &Context, frame: &[u8]) {
        const OURS: &str = "our broker wrote it";
        let body = |api, version| ResponseHeader::decode(&frame[4..], api, version).expect(OURS).1;
        match self {
            Self::Metadata { topic_ids } => *topic_ids = TOPICS.map(|it| cx.cluster.topic_id(it)),
            Self::OffsetFetch { version, answers } => {
                let body = body(ApiKey::OFFSET_FETCH, *version);
                *answers = read_offsets(cx, &Message::decode(body, *version).expect(OURS));
            }
            Self::ListOffsets { version, lookups } => {
                let body = body(ApiKey::LIST_OFFSETS, *version);
                let reply = ListOffsetsResponse::decode(body, *version).expect(OURS);
                // Our broker answers in the order in which it was asked.
                let answers = reply.topics().into_iter().flat_map(|topic| topic.partitions());
                for (lookup, answer) in lookups.iter_mut().zip(answers) {
                    lookup.answer = (answer.error_code() == 0).then_some(answer.offset());
                }
            }
            _ => {}
        }
    }
}

fn read_commit(cx: &Context, request: &OffsetCommitRequest<'_>) -> Check<Commit> {
    let (mut positions, mut acks) = (Vec::new(), Vec::new());
    for topic in request.topics() {
        for entry in topic.partitions() {
            let part = cx.find(topic.name(), topic.topic_id(), entry.partition_index());
            let position = Position::new(entry.committed_offset(), entry.committed_leader_epoch());
            let part = part.ok_or("a commit names a topic that never was")?;
            acks.push(StoredAcks::parse(entry.committed_metadata(), position.offset())?);
            positions.push((part, position.with_topic_id(topic.topic_id())));
        }
    }
    let (rewinds, incarnations) = Default::default();
    Ok(Commit { member_id: request.member_id().into(), positions, acks, rewinds, incarnations })
}

fn read_lookups(request: &ListOffsetsRequest<'_>) -> Vec<Lookup> {
    let lookups = request.topics().into_iter().flat_map(|topic| {
        topic.partitions().into_iter().map(move |entry| Lookup {
            part: Part::of(topic.name(), entry.partition_index()),
            edge: if entry.timestamp() == LATEST { Edge::End } else { Edge::Start },
            answer: None,
        })
    });
    lookups.collect()
}

fn read_offsets(cx: &Context, reply: &OffsetFetchResponse<'_>) -> Vec<Answer> {
    let mut answers = Vec::new();
    // The two layouts have the same fields in different types.
    macro_rules! read {
        ($topic:expr, $id:expr) => {
            for entry in $topic.partitions().into_iter().filter(|entry| entry.error_code() == 0) {
                let part = cx.find($topic.name(), $id, entry.partition_index());
                let committed = Some(entry.committed_offset()).filter(|&offset| offset >= 0);
                let acks = StoredAcks::parse(entry.metadata(), entry.committed_offset());
                let acks = acks.expect("it was checked when it was sent");
                let answer =
                    |part| Answer { part, committed, acks, incarnation: cx.incarnation(part) };
                answers.extend(part.map(answer));
            }
        };
    }
    for topic in reply.topics().into_iter().filter(|_| reply.error_code() == 0) {
        read!(topic, [0; 16]);
    }
    for group in reply.groups().into_iter().filter(|group| group.error_code() == 0) {
        for topic in group.topics() {
            read!(topic, topic.topic_id());
        }
    }
    answers
}
