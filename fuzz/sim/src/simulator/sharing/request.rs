//! What the checks need to know of a ShareFetch or a ShareAcknowledge.

use kafka_consumer::share::AckType;
use kafka_wire::ApiKey;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::{ShareAcknowledgeRequest, ShareFetchRequest};

use super::Place;
use crate::simulator::context::{Context, Part};

/// By the protocol's number.
const ACK_TYPES: [AckType; 5] =
    [AckType::Gap, AckType::Accept, AckType::Release, AckType::Reject, AckType::Renew];

#[derive(Clone, Debug)]
pub(in crate::simulator) struct Request {
    /// The number of the member that sent it, which no later member has.
    pub(super) member: usize,
    pub(super) member_id: String,
    pub(super) epoch: i32,
    /// Only a fetch has it.
    pub(super) max_records: Option<i32>,
    /// The partitions that the application had paused when it was sent.
    pub(super) paused: Vec<Part>,
    pub(super) acks: Vec<(Place, AckType)>,
    /// Tells it from the member's other requests.
    pub(super) number: u64,
}

impl Request {
    /// Gives none for a request of any other API.
    pub(super) fn read(cx: &Context, member: usize, incoming: &Incoming<'_>) -> Option<Self> {
        // The two APIs have the same fields in different types.
        macro_rules! read {
            ($type:ty, $max_records:expr) => {{
                let request: $type = incoming.decode().expect("a member's request can be read");
                let mut acks = Vec::new();
                for topic in request.topics() {
                    for partition in topic.partitions() {
                        let part = cx.find("", topic.topic_id(), partition.partition_index());
                        let part = part.expect("a request names a topic that exists");
                        for batch in partition.acknowledgement_batches() {
                            let types = Vec::from_iter(batch.acknowledge_types());
                            let types = types.iter().map(|&it| ACK_TYPES[it as usize]).cycle();
                            let offsets = batch.first_offset()..=batch.last_offset();
                            acks.extend(offsets.map(|offset| (part, offset)).zip(types));
                        }
                    }
                }
                Some(Self {
                    member,
                    member_id: request.member_id().unwrap_or_default().into(),
                    epoch: request.share_session_epoch(),
                    max_records: $max_records(&request),
                    paused: Vec::new(),
                    acks,
                    number: 0,
                })
            }};
        }
        match incoming.api_key() {
            ApiKey::SHARE_FETCH => {
                read!(ShareFetchRequest<'_>, |it: &ShareFetchRequest<'_>| Some(it.max_records()))
            }
            ApiKey::SHARE_ACKNOWLEDGE => read!(ShareAcknowledgeRequest<'_>, |_| None),
            _ => None,
        }
    }
}
