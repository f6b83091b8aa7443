//! ShareFetch: first the session, then the acknowledgements, and then the wait for records.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_wire::connection::Ticket;
use kafka_wire::messages::share_fetch_request::AcknowledgementBatch;
use kafka_wire::messages::share_fetch_response::{
    AcquiredRecords, LeaderIdAndEpoch, NodeEndpoint, PartitionData, ShareFetchableTopicResponse,
};
use kafka_wire::messages::{ShareFetchRequest, ShareFetchResponse};
use kafka_wire::{ErrorCode, List};

use super::{acknowledge_all, by_topic, sender};
use crate::Cluster;
use crate::api::{Answer, Call, Failure, Parked, frame};
use crate::share::{Budget, FINAL_EPOCH, Member, Partition};

const RECORD_LIMIT: i8 = 1;
/// The most memory that a partition takes in a fetch that waits.
const PARTITION_LEN: usize = 128;

/// A request whose acknowledgements have been applied.
#[derive(Debug)]
pub(crate) struct ShareFetch {
    pub(crate) deadline: Duration,
    node: i32,
    ticket: Ticket,
    member: Member,
    /// Kafka holds back the refusal of a session until the deadline, to slow the client down.
    refusal: Option<ErrorCode>,
    /// In the order in which they are served.
    partitions: Vec<Partition>,
    /// The reply names these even if it has nothing to say of them.
    added: BTreeSet<Partition>,
    acknowledged: BTreeMap<Partition, ErrorCode>,
    min_bytes: usize,
    budget: Budget,
}

impl ShareFetch {
    /// What it holds while it waits.
    pub(crate) fn memory(&self) -> usize {
        let partitions = self.partitions.len() + self.added.len() + self.acknowledged.len();
        partitions * PARTITION_LEN + self.member.group.len()
    }
}

pub(in crate::api) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ShareFetchRequest<'_> = call.request.decode()?;
    let refuse =
        |code: ErrorCode| call.reply(&ShareFetchResponse::new().with_error_code(code.code()));
    let member = match sender(cluster, request.group_id(), request.member_id()) {
        Ok(member) => member,
        Err(code) => return refuse(code),
    };
    let limits =
        [request.max_wait_ms(), request.min_bytes(), request.max_bytes(), request.max_records()];
    if request.is_renew_ack() && limits != [0; 4] {
        return refuse(ErrorCode::INVALID_REQUEST);
    }
    let wait = Duration::from_millis(request.max_wait_ms().max(0) as u64);
    let mut fetch = ShareFetch {
        deadline: cluster.now.saturating_add(wait),
        node: call.node,
        ticket: call.ticket,
        member,
        refusal: None,
        partitions: Vec::new(),
        added: BTreeSet::new(),
        acknowledged: BTreeMap::new(),
        min_bytes: request.min_bytes().max(0) as usize,
        budget: Budget {
            records: request.max_records().into(),
            bytes: cluster.limits.fetch_bytes.min(request.max_bytes().max(0) as usize),
            is_exact: request.share_acquire_mode() == RECORD_LIMIT,
            batch_size: request.batch_size().into(),
            is_untouched: request.max_bytes() > 0,
        },
    };
    match enter_session(cluster, call, &request, &mut fetch) {
        Ok(()) => {}
        Err(code @ ErrorCode::SHARE_SESSION_LIMIT_REACHED) => {
            return attempt(cluster, ShareFetch { refusal: Some(code), ..fetch });
        }
        Err(code) => return refuse(code),
    }

    let with_batches = named(&request).filter(|(_, batches)| !batches.is_empty());
    let batches = with_batches.map(|(partition, batches)| {
        let batches = batches.iter();
        (partition, batches.map(|it| (it.first_offset(), it.last_offset(), it.acknowledge_types())))
    });
    fetch.acknowledged =
        acknowledge_all(cluster, call, &fetch.member, request.is_renew_ack(), batches);
    if request.share_session_epoch() == FINAL_EPOCH {
        cluster.close_share_session(call.node, &fetch.member);
    }
    attempt(cluster, fetch)
}

type Batches<'a> = List<'a, AcknowledgementBatch<'a>>;

fn named<'a>(request: &ShareFetchRequest<'a>) -> impl Iterator<Item = (Partition, Batches<'a>)> {
    request.topics().iter().flat_map(|topic| {
        let partitions = topic.partitions().iter();
        partitions
            .map(move |it| ((topic.topic_id(), it.partition_index()), it.acknowledgement_batches()))
    })
}

/// Opens or continues the session, and gives the fetch its partitions.
fn enter_session(
    cluster: &mut Cluster,
    call: &Call<'_>,
    request: &ShareFetchRequest<'_>,
    fetch: &mut ShareFetch,
) -> Result<(), ErrorCode> {
    let (member, epoch) = (&fetch.member, request.share_session_epoch());
    let sessions = &mut cluster.nodes[call.node as usize].share_sessions;
    if !(0..=RECORD_LIMIT).contains(&request.share_acquire_mode()) {
        return Err(ErrorCode::INVALID_REQUEST);
    } else if epoch != 0 {
        sessions.advance(member, epoch)?;
    } else if named(request).any(|(_, batches)| !batches.is_empty()) {
        return Err(ErrorCode::INVALID_REQUEST);
    } else {
        sessions.open(member, call.connection, cluster.settings.share.max_sessions)?;
    }
    if epoch == FINAL_EPOCH {
        return Ok(());
    }

    let forgotten = request.forgotten_topics_data().iter().filter(|_| epoch != 0);
    let forgotten =
        forgotten.flat_map(|it| it.partitions().iter().map(move |index| (it.topic_id(), index)));
    fetch.added = sessions.update(member, named(request).map(|(it, _)| it), forgotten);
    if sessions.partition_count() > cluster.limits.fetch_session_partitions {
        fetch.added.clear();
        cluster.close_share_session(call.node, member);
        return Err(ErrorCode::SHARE_SESSION_LIMIT_REACHED);
    }
    if !request.is_renew_ack() {
        fetch.partitions.extend(sessions.partitions(member).into_iter().flatten());
        // The first partition can use up the request's limits, so they take turns at being first.
        let turn = epoch.unsigned_abs() as usize % fetch.partitions.len().max(1);
        fetch.partitions.rotate_left(turn);
    }
    Ok(())
}

/// Answers a fetch if it has found enough or its time is up, and otherwise gives it back.
pub(in crate::api) fn attempt(cluster: &mut Cluster, fetch: ShareFetch) -> Result<Answer, Failure> {
    let (settings, mut budget) = (cluster.share_settings(&fetch.member.group), fetch.budget);
    let plans = Vec::from_iter(fetch.partitions.iter().map(|&partition| {
        let key = (partition, &fetch.member.group);
        (partition, cluster.plan_acquisition(fetch.node, key, &settings, &mut budget))
    }));
    // As on Kafka, one partition's error waits with the other partitions.
    let bytes = plans.iter().filter_map(|(_, plan)| Some(plan.as_ref().ok()?.bytes));
    let is_enough = bytes.reduce(|sum, it| sum + it).is_none_or(|sum| sum >= fetch.min_bytes);
    if (!is_enough || fetch.refusal.is_some()) && cluster.now < fetch.deadline {
        return Ok(Answer::Parked(Parked::ShareFetch(fetch)));
    }

    let mut found = BTreeMap::<Partition, Found>::new();
    for (partition, plan) in plans {
        match plan {
            Err(code) => found.entry(partition).or_default().error = Some(code),
            Ok(plan) => {
                let records = cluster.acquire(&fetch.member, partition, &plan);
                if !records.is_empty() || fetch.added.contains(&partition) {
                    let acquired = plan.acquired().collect();
                    found.insert(partition, Found { records, acquired, ..Found::default() });
                }
            }
        }
    }
    for (&partition, &code) in &fetch.acknowledged {
        found.entry(partition).or_default().acknowledge_error = Some(code);
    }
    reply(cluster, &fetch, settings.lock_ms, &found).map(Answer::Frame)
}

/// One partition's answer, with the lists that it will borrow.
#[derive(Default)]
struct Found {
    error: Option<ErrorCode>,
    acknowledge_error: Option<ErrorCode>,
    records: Vec<u8>,
    acquired: Vec<AcquiredRecords<'static>>,
}

fn reply(
    cluster: &Cluster,
    fetch: &ShareFetch,
    lock_ms: i32,
    found: &BTreeMap<Partition, Found>,
) -> Result<Vec<u8>, Failure> {
    let code = |error: Option<ErrorCode>| error.map_or(0, ErrorCode::code);
    let mut leaders = BTreeSet::new();
    let topics = by_topic(found.iter().map(|(&partition, found)| {
        let mut data = PartitionData::new()
            .with_partition_index(partition.1)
            .with_error_code(code(found.error))
            .with_acknowledge_error_code(code(found.acknowledge_error))
            .with_records(&found.records)
            .with_acquired_records(List::of(&found.acquired));
        // For any other outcome Kafka leaves the leader at 0, in epoch 0.
        if let Some(ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH) =
            found.error
            && let Ok(log) = cluster.log_by_id(partition)
        {
            leaders.extend(log.leader());
            let leader = LeaderIdAndEpoch::new().with_leader_id(log.leader().unwrap_or(-1));
            data = data.with_current_leader(leader.with_leader_epoch(log.epoch()));
        }
        (partition, data)
    }));
    let topics = topics.iter().map(|(id, partitions)| {
        ShareFetchableTopicResponse::new().with_topic_id(*id).with_partitions(List::of(partitions))
    });
    let endpoints = cluster.running_nodes().filter(|node| leaders.contains(&node.id)).map(|node| {
        NodeEndpoint::new()
            .with_node_id(node.id)
            .with_host(&node.host)
            .with_port(node.port.into())
            .with_rack(node.rack.as_deref())
    });
    let response = ShareFetchResponse::new()
        .with_error_code(code(fetch.refusal))
        .with_acquisition_lock_timeout_ms(lock_ms)
        .with_responses(List::from_iterator(&topics))
        .with_node_endpoints(List::from_iterator(&endpoints));
    frame(fetch.ticket, &response, cluster.limits.reply_bytes)
}
