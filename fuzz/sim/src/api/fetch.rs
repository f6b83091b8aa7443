//! Fetch, with long polling, sessions and reading from followers.

use std::time::Duration;

use kafka_wire::connection::Ticket;
use kafka_wire::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint,
    PartitionData,
};
use kafka_wire::messages::{FetchRequest, FetchResponse};
use kafka_wire::records::Batches;
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, Parked, READ_COMMITTED, frame};
use crate::session::Wanted;
use crate::topics::MAX_NAME_LEN;
use crate::{Cluster, Log};

const FIRST_FROM_FOLLOWERS: i16 = 11;

/// A request, with what its session adds to it.
#[derive(Debug)]
pub(crate) struct Fetch {
    pub(crate) deadline: Duration,
    pub(crate) node: i32,
    ticket: Ticket,
    session: i32,
    partitions: Vec<Wanted>,
    min_bytes: usize,
    max_bytes: usize,
    read_committed: bool,
    rack: String,
}

impl Fetch {
    /// What it holds while it waits.
    pub(crate) fn memory(&self) -> usize {
        self.partitions.len() * (size_of::<Wanted>() + MAX_NAME_LEN) + self.rack.len()
    }
}

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: FetchRequest<'_> = call.request.decode()?;
    // A session keeps each partition's topic, and compares them.
    let forgotten = request.forgotten_topics_data().iter().map(|topic| topic.topic());
    if request
        .topics()
        .iter()
        .map(|it| it.topic())
        .chain(forgotten)
        .any(|it| it.len() > MAX_NAME_LEN)
    {
        return Err(format!("a topic's name has at most {MAX_NAME_LEN} bytes").into());
    }
    let sessions = &mut cluster.nodes[call.node as usize].sessions;
    let (session, partitions) = match sessions.apply(&request, call.version(), &cluster.limits) {
        Ok(applied) => applied,
        Err(code) => return call.reply(&FetchResponse::new().with_error_code(code.code())),
    };
    let wait = Duration::from_millis(request.max_wait_ms().max(0) as u64);
    let fetch = Fetch {
        deadline: cluster.now.saturating_add(wait),
        node: call.node,
        ticket: call.ticket,
        session,
        partitions,
        min_bytes: request.min_bytes().max(0) as usize,
        max_bytes: cluster.limits.fetch_bytes.min(request.max_bytes().max(0) as usize),
        read_committed: request.isolation_level() == READ_COMMITTED,
        rack: request.rack_id().into(),
    };
    attempt(cluster, fetch)
}

/// Answers a fetch if it has found enough or its time is up, and otherwise gives it back.
pub(crate) fn attempt(cluster: &mut Cluster, fetch: Fetch) -> Result<Answer, Failure> {
    let mut reader =
        Reader { cluster, fetch: &fetch, bytes: 0, is_urgent: false, has_moved: false };
    let found: Vec<_> = fetch.partitions.iter().map(|wanted| reader.read(wanted)).collect();
    let is_enough = reader.bytes >= fetch.min_bytes;
    if !is_enough && !reader.is_urgent && !found.is_empty() && cluster.now < fetch.deadline {
        return Ok(Answer::Parked(Parked::Fetch(fetch)));
    }

    let news = fetch.partitions.iter().zip(&found).filter(|(wanted, found)| found.is_news(wanted));
    let news: Vec<_> = news.map(|(wanted, found)| (&wanted.topic, found.data())).collect();
    let topics = news.chunk_by(|a, b| a.0 == b.0);
    let topics: Vec<(_, Vec<_>)> =
        topics.map(|run| (run[0].0, run.iter().map(|(_, data)| *data).collect())).collect();
    let topics = topics.iter().map(|(topic, partitions)| {
        FetchableTopicResponse::new()
            .with_topic(&topic.name)
            .with_topic_id(topic.id)
            .with_partitions(List::of(partitions))
    });
    let endpoints = cluster.running_nodes().filter(|_| reader.has_moved).map(|node| {
        NodeEndpoint::new()
            .with_node_id(node.id)
            .with_host(&node.host)
            .with_port(node.port.into())
            .with_rack(node.rack.as_deref())
    });
    let response = FetchResponse::new()
        .with_session_id(fetch.session)
        .with_responses(List::from_iterator(&topics))
        .with_node_endpoints(List::from_iterator(&endpoints));
    let frame = frame(fetch.ticket, &response, cluster.limits.reply_bytes)?;
    drop(endpoints);

    // Partitions that got records go to the back, so that each gets its turn at the front.
    let mut partitions: Vec<_> = fetch.partitions.into_iter().zip(&found).collect();
    partitions.sort_by_key(|(_, found)| !found.records.is_empty());
    let told = |(wanted, found): (_, &Found)| Wanted { told: Some(found.bounds()), ..wanted };
    let partitions = partitions.into_iter().map(told).collect();
    cluster.nodes[fetch.node as usize].sessions.store(fetch.session, partitions);
    Ok(Answer::Frame(frame))
}

struct Reader<'a> {
    cluster: &'a Cluster,
    fetch: &'a Fetch,
    bytes: usize,
    /// Whether some partition's answer must not wait.
    is_urgent: bool,
    /// Whether some partition's answer names its new leader (KIP-951).
    has_moved: bool,
}

/// One partition's answer, with the lists that it will borrow.
struct Found {
    data: PartitionData<'static>,
    records: Vec<u8>,
    aborted: Option<Vec<AbortedTransaction<'static>>>,
    /// It is an error, a divergence or a pointer to a follower.
    is_urgent: bool,
}

impl Found {
    fn data(&self) -> PartitionData<'_> {
        let aborted = self.aborted.as_deref().map(List::of);
        self.data.with_records(Some(&self.records)).with_aborted_transactions(aborted)
    }

    fn bounds(&self) -> (i64, i64) {
        (self.data.high_watermark(), self.data.log_start_offset())
    }

    fn is_news(&self, wanted: &Wanted) -> bool {
        self.is_urgent || !self.records.is_empty() || wanted.told != Some(self.bounds())
    }
}

impl<'a> Reader<'a> {
    fn read(&mut self, wanted: &Wanted) -> Found {
        let data = PartitionData::new().with_partition_index(wanted.partition);
        let mut found = Found { data, records: Vec::new(), aborted: None, is_urgent: false };
        if let Err(code) = self.log(wanted).and_then(|log| self.fill(&mut found, log, wanted)) {
            found.data = found.data.with_error_code(code.code()).with_high_watermark(-1);
            found.is_urgent = true;
        }
        self.is_urgent |= found.is_urgent;
        found
    }

    fn log(&self, wanted: &Wanted) -> Result<&'a Log, ErrorCode> {
        let (cluster, topic) = (self.cluster, &wanted.topic);
        let name =
            if topic.name.is_empty() { cluster.topic_name(topic.id) } else { Ok(&*topic.name) };
        cluster.find_log(name.map_err(|error| error.code())?, wanted.partition)
    }

    fn check_replica(&mut self, found: &mut Found, log: &Log, epoch: i32) -> Result<(), ErrorCode> {
        let (node, version) = (self.fetch.node, self.fetch.ticket.version());
        let follows = version >= FIRST_FROM_FOLLOWERS && log.replicas.contains(&node);
        let code = match log.check_leader(node, epoch) {
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) if follows => return Ok(()),
            Err(code) => code,
            Ok(()) => return Ok(()),
        };
        if let Some(leader) = log.leader()
            && code != ErrorCode::UNKNOWN_LEADER_EPOCH
            && version >= 16
        {
            let leader = LeaderIdAndEpoch::new().with_leader_id(leader);
            found.data = found.data.with_current_leader(leader.with_leader_epoch(log.epoch()));
            self.has_moved = true;
        }
        Err(code)
    }

    /// The follower in the client's rack, if this node leads and is in another (KIP-392).
    fn nearer_replica(&self, log: &Log) -> Option<i32> {
        let is_near = |&id: &i32| {
            let node = &self.cluster.nodes[id as usize];
            node.is_running && node.rack.as_ref() == Some(&self.fetch.rack)
        };
        log.leader().filter(|leader| *leader == self.fetch.node && !is_near(leader))?;
        log.replicas.iter().copied().find(is_near)
    }

    fn fill(&mut self, found: &mut Found, log: &Log, wanted: &Wanted) -> Result<(), ErrorCode> {
        self.check_replica(found, log, wanted.leader_epoch)?;
        log.fetch_refusal.map_or(Ok(()), Err)?;
        let (offset, last_epoch) = (wanted.offset, wanted.last_fetched_epoch);
        let mut diverged = None;
        if last_epoch >= 0 {
            let (epoch, end) =
                log.end_of_epoch(last_epoch).ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)?;
            diverged = (epoch < last_epoch || end < offset)
                .then(|| EpochEndOffset::new().with_epoch(epoch).with_end_offset(end));
        }
        if offset < log.start() || (offset > log.end() && diverged.is_none()) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        found.data = (found.data.with_high_watermark(log.end()))
            .with_last_stable_offset(log.stable_end())
            .with_log_start_offset(log.start());
        if let Some(diverged) = diverged {
            (found.data, found.is_urgent) = (found.data.with_diverging_epoch(diverged), true);
            return Ok(());
        }
        if let Some(replica) = self.nearer_replica(log) {
            (found.data, found.is_urgent) = (found.data.with_preferred_read_replica(replica), true);
            return Ok(());
        }

        let end = if self.fetch.read_committed { log.stable_end() } else { log.end() };
        let room = self.fetch.max_bytes.saturating_sub(self.bytes);
        let room = room.min(wanted.max_bytes.max(0) as usize);
        found.records = log.read(offset, end, room, self.bytes == 0);
        self.bytes += found.records.len();
        if self.fetch.read_committed {
            let last = Batches::new(&found.records).map_while(Result::ok).last();
            let read_end = last.map_or(0, |batch| batch.header().next_offset());
            let aborted = log.aborted_within(offset, read_end).map(|it| {
                let aborted = AbortedTransaction::new().with_producer_id(it.producer_id);
                aborted.with_first_offset(it.first_offset)
            });
            found.aborted = Some(aborted.collect());
        }
        Ok(())
    }
}
