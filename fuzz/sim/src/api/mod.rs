//! What each request does, a file for each API.

mod alter_configs;
mod api_versions;
mod bad_answer;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_quorum;
mod describe_topic_partitions;
mod describe_transactions;
mod elect_leaders;
pub(crate) mod fetch;
mod find_coordinator;
mod group;
mod init_producer_id;
mod list_offsets;
mod log_dirs;
mod metadata;
mod offset_for_leader_epoch;
mod offsets;
mod produce;
mod reassignments;
mod repeats;
mod resource;
mod share;
mod transactions;

use std::time::Duration;

use kafka_wire::connection::{Incoming, Ticket};
use kafka_wire::{ApiKey, Response};

pub(crate) use self::repeats::distinct;
use crate::{Cluster, ConnectionId, limits};

/// The `isolation_level` that stops at the last stable offset.
pub(crate) const READ_COMMITTED: i8 = 1;

/// A bit for each operation on a topic: all are allowed.
const TOPIC_OPERATIONS: i32 = 0b1101_1111_1000;
/// A bit for each operation on a cluster: all are allowed.
const CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;

/// What makes a broker close the connection.
pub(crate) type Failure = Box<dyn std::error::Error>;

type Handler = fn(&mut Cluster, &Call<'_>) -> Result<Answer, Failure>;

/// Each API with its lowest and highest version; [`group`] adds the coordinator's.
const APIS: &[(ApiKey, i16, i16, Handler)] = &[
    // From 0, like Kafka 4: librdkafka compresses only if it sees the old versions on offer.
    (ApiKey::PRODUCE, 0, 13, produce::serve),
    (ApiKey::FETCH, 4, 18, fetch::serve),
    (ApiKey::LIST_OFFSETS, 1, 11, list_offsets::serve),
    (ApiKey::METADATA, 0, 13, metadata::serve),
    (ApiKey::OFFSET_COMMIT, 1, 10, offsets::commit),
    (ApiKey::OFFSET_FETCH, 1, 10, offsets::fetch),
    (ApiKey::FIND_COORDINATOR, 0, 6, find_coordinator::serve),
    (ApiKey::API_VERSIONS, 0, 5, api_versions::serve),
    (ApiKey::CREATE_TOPICS, 2, 7, create_topics::serve),
    (ApiKey::DELETE_TOPICS, 1, 6, delete_topics::serve),
    (ApiKey::DELETE_RECORDS, 0, 2, delete_records::serve),
    (ApiKey::INIT_PRODUCER_ID, 0, 5, init_producer_id::serve),
    (ApiKey::OFFSET_FOR_LEADER_EPOCH, 2, 4, offset_for_leader_epoch::serve),
    // Only brokers send the later versions.
    (ApiKey::ADD_PARTITIONS_TO_TXN, 0, 3, transactions::add_partitions),
    (ApiKey::ADD_OFFSETS_TO_TXN, 0, 4, transactions::add_offsets),
    (ApiKey::END_TXN, 0, 5, transactions::end),
    (ApiKey::TXN_OFFSET_COMMIT, 0, 6, offsets::commit_in_transaction),
    (ApiKey::DESCRIBE_CONFIGS, 1, 4, describe_configs::serve),
    (ApiKey::ALTER_CONFIGS, 0, 2, alter_configs::replace),
    (ApiKey::ALTER_REPLICA_LOG_DIRS, 1, 2, log_dirs::alter),
    (ApiKey::DESCRIBE_LOG_DIRS, 1, 5, log_dirs::describe),
    (ApiKey::CREATE_PARTITIONS, 0, 3, create_partitions::serve),
    (ApiKey::ELECT_LEADERS, 0, 2, elect_leaders::serve),
    (ApiKey::INCREMENTAL_ALTER_CONFIGS, 0, 1, alter_configs::change),
    (ApiKey::ALTER_PARTITION_REASSIGNMENTS, 0, 1, reassignments::alter),
    (ApiKey::LIST_PARTITION_REASSIGNMENTS, 0, 0, reassignments::list),
    (ApiKey::OFFSET_DELETE, 0, 0, offsets::delete),
    (ApiKey::DESCRIBE_QUORUM, 0, 2, describe_quorum::serve),
    (ApiKey::DESCRIBE_CLUSTER, 0, 2, describe_cluster::serve),
    (ApiKey::DESCRIBE_PRODUCERS, 0, 0, describe_transactions::producers),
    (ApiKey::DESCRIBE_TRANSACTIONS, 0, 0, describe_transactions::describe),
    (ApiKey::LIST_TRANSACTIONS, 0, 1, describe_transactions::list),
    (ApiKey::LIST_CONFIG_RESOURCES, 0, 1, resource::list),
    (ApiKey::DESCRIBE_TOPIC_PARTITIONS, 0, 0, describe_topic_partitions::serve),
    (ApiKey::SHARE_FETCH, 1, 2, share::fetch::serve),
    (ApiKey::SHARE_ACKNOWLEDGE, 1, 2, share::acknowledge::serve),
    (ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS, 0, 1, share::offsets::describe),
    (ApiKey::ALTER_SHARE_GROUP_OFFSETS, 0, 0, share::offsets::alter),
    (ApiKey::DELETE_SHARE_GROUP_OFFSETS, 0, 0, share::offsets::delete),
];

/// A request, and where it arrived.
pub(crate) struct Call<'a> {
    pub(crate) connection: ConnectionId,
    pub(crate) node: i32,
    /// When it was first served.
    pub(crate) arrived: Duration,
    pub(crate) request: Incoming<'a>,
    pub(crate) ticket: Ticket,
    pub(crate) max_reply_len: usize,
}

pub(crate) enum Answer {
    Frame(Vec<u8>),
    /// The client expects no reply.
    Silence,
    /// The coordinator or the store will reply, with the connection's id as its token.
    Later,
    Parked(Parked),
    /// Nothing was done. The request is to be served afresh at this time, which is later than now.
    RetryAt(Duration),
}

/// A request for records that found too little, and waits.
#[derive(Debug)]
pub(crate) enum Parked {
    Fetch(fetch::Fetch),
    ShareFetch(share::fetch::ShareFetch),
}

impl Parked {
    pub(crate) fn deadline(&self) -> Duration {
        match self {
            Self::Fetch(fetch) => fetch.deadline,
            Self::ShareFetch(fetch) => fetch.deadline,
        }
    }

    /// What it holds while it waits.
    pub(crate) fn memory(&self) -> usize {
        match self {
            Self::Fetch(fetch) => fetch.memory(),
            Self::ShareFetch(fetch) => fetch.memory(),
        }
    }

    /// Looks for records again.
    pub(crate) fn attempt(self, cluster: &mut Cluster) -> Result<Answer, Failure> {
        match self {
            Self::Fetch(fetch) => cluster.as_known_to(fetch.node, |it| fetch::attempt(it, fetch)),
            Self::ShareFetch(fetch) => share::fetch::attempt(cluster, fetch),
        }
    }
}

impl Call<'_> {
    fn version(&self) -> i16 {
        self.request.version()
    }

    fn reply<'r>(&self, response: &impl Response<'r>) -> Result<Answer, Failure> {
        frame(self.ticket, response, self.max_reply_len).map(Answer::Frame)
    }
}

/// Measures a reply before it allocates room for it.
fn frame<'r>(
    ticket: Ticket,
    response: &impl Response<'r>,
    max_len: usize,
) -> Result<Vec<u8>, Failure> {
    let len = response.encoded_len(ticket.version())?;
    check_reply_len(len, max_len)?;
    ticket.frame_with(|frame| {
        let start = frame.len();
        frame.resize(start + len, 0);
        response.encode(ticket.version(), &mut frame[start..])?;
        Ok(())
    })
}

pub(crate) fn check_reply_len(len: usize, max_len: usize) -> Result<(), String> {
    limits::check(len, "bytes of reply", max_len, "sim.max.reply.bytes")
}

/// All that is served, less what `max_versions` takes away.
pub(crate) fn offer(max_versions: &[(ApiKey, i16)]) -> Vec<(ApiKey, i16, i16)> {
    let cap = |(api, min, max): (ApiKey, i16, i16)| {
        let caps = max_versions.iter().filter(|cap| cap.0 == api).map(|cap| cap.1);
        Some((api, min, caps.fold(max, i16::min))).filter(|&(_, min, max)| min <= max)
    };
    let own = APIS.iter().map(|&(api, min, max, _)| (api, min, max));
    own.chain(group::apis()).filter_map(cap).collect()
}

/// Serves a request that is on offer.
pub(crate) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    if let Some(answer) = bad_answer::serve(cluster, call) {
        return answer;
    }
    let api = call.request.api_key();
    let handler = APIS.iter().find(|own| own.0 == api).map_or(group::serve as Handler, |own| own.3);
    match api {
        ApiKey::METADATA
        | ApiKey::FETCH
        | ApiKey::LIST_OFFSETS
        | ApiKey::OFFSET_FOR_LEADER_EPOCH => {
            cluster.as_known_to(call.node, |cluster| handler(cluster, call))
        }
        _ => handler(cluster, call),
    }
}

/// A value for each partition of each topic of a request. A reply's lists can borrow from it.
fn per_partition<T: Copy, P, R>(
    topics: impl IntoIterator<Item = T>,
    partitions: impl Fn(T) -> P,
    mut answer: impl FnMut(T, P::Item) -> R,
) -> Vec<(T, Vec<R>)>
where
    P: IntoIterator,
{
    let answer_all =
        |topic| (topic, partitions(topic).into_iter().map(|p| answer(topic, p)).collect());
    topics.into_iter().map(answer_all).collect()
}
