//! Fetch, with long polling. Sessions are declined, so every request is a full one.

use std::time::Duration;

use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint,
    PartitionData,
};
use kafka_wire::messages::{FetchRequest, FetchResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, READ_COMMITTED, per_partition};
use crate::{Cluster, Log};

/// Kafka's `fetch.max.bytes`.
const MAX_REPLY_BYTES: i32 = 55 << 20;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    attempt(cluster, call, None)
}

/// `deadline` is that of an earlier attempt at the same request.
pub(crate) fn attempt(
    cluster: &Cluster,
    call: &Call<'_>,
    deadline: Option<Duration>,
) -> Result<Answer, Failure> {
    let request: FetchRequest<'_> = call.request.decode()?;
    if request.session_epoch() > 0 {
        let code = ErrorCode::FETCH_SESSION_ID_NOT_FOUND.code();
        return call.reply(&FetchResponse::new().with_error_code(code));
    }
    let mut reader =
        Reader { cluster, call, request, bytes: 0, is_urgent: false, has_moved: false };
    let found = per_partition(request.topics(), |t| t.partitions(), |t, p| reader.read(t, p));

    let wait = Duration::from_millis(request.max_wait_ms().max(0) as u64);
    let deadline = deadline.unwrap_or(cluster.now.saturating_add(wait));
    let is_enough = reader.bytes >= request.min_bytes().max(0) as usize;
    if !is_enough && !reader.is_urgent && !found.is_empty() && cluster.now < deadline {
        return Ok(Answer::RetryUntil(deadline));
    }

    let partitions = per_partition(&found, |(_, partitions)| partitions, |_, found| found.data());
    let topics = partitions.iter().map(|((topic, _), partitions)| {
        FetchableTopicResponse::new()
            .with_topic(topic.topic())
            .with_topic_id(topic.topic_id())
            .with_partitions(List::of(partitions))
    });
    let endpoints = cluster.running_nodes().filter(|_| reader.has_moved).map(|node| {
        NodeEndpoint::new()
            .with_node_id(node.id)
            .with_host(&node.host)
            .with_port(node.port.into())
            .with_rack(node.rack.as_deref())
    });
    let response = FetchResponse::new().with_responses(List::from_iterator(&topics));
    call.reply(&response.with_node_endpoints(List::from_iterator(&endpoints)))
}

struct Reader<'a> {
    cluster: &'a Cluster,
    call: &'a Call<'a>,
    request: FetchRequest<'a>,
    bytes: usize,
    /// Whether some partition has an error or has diverged, which must not wait.
    is_urgent: bool,
    /// Whether some partition's answer names its new leader (KIP-951).
    has_moved: bool,
}

/// One partition's answer, with the lists that it will borrow.
struct Found {
    data: PartitionData<'static>,
    records: Vec<u8>,
    aborted: Option<Vec<AbortedTransaction<'static>>>,
}

impl Found {
    fn data(&self) -> PartitionData<'_> {
        let aborted = self.aborted.as_deref().map(List::of);
        self.data.with_records(Some(&self.records)).with_aborted_transactions(aborted)
    }
}

impl<'a> Reader<'a> {
    fn read(&mut self, topic: FetchTopic<'_>, wanted: FetchPartition<'_>) -> Found {
        let data = PartitionData::new().with_partition_index(wanted.partition());
        let mut found = Found { data, records: Vec::new(), aborted: None };
        if let Err(code) =
            self.log(topic, wanted).and_then(|log| self.fill(&mut found, log, wanted))
        {
            found.data = found.data.with_error_code(code.code()).with_high_watermark(-1);
            self.is_urgent = true;
        }
        found
    }

    fn log(&self, topic: FetchTopic<'_>, wanted: FetchPartition<'_>) -> Result<&'a Log, ErrorCode> {
        let by_id = self.call.version() >= 13;
        let name =
            if by_id { self.cluster.topic_name(topic.topic_id()) } else { Ok(topic.topic()) };
        name.and_then(|name| self.cluster.log(name, wanted.partition()))
            .map_err(|error| error.code())
    }

    fn fill(
        &mut self,
        found: &mut Found,
        log: &Log,
        wanted: FetchPartition<'_>,
    ) -> Result<(), ErrorCode> {
        if let Err(code) = log.check_leader(self.call.node, wanted.current_leader_epoch()) {
            if let Some(leader) = log.leader()
                && code != ErrorCode::UNKNOWN_LEADER_EPOCH
                && self.call.version() >= 16
            {
                let leader = LeaderIdAndEpoch::new().with_leader_id(leader);
                found.data = found.data.with_current_leader(leader.with_leader_epoch(log.epoch()));
                self.has_moved = true;
            }
            return Err(code);
        }

        let (offset, last_epoch) = (wanted.fetch_offset(), wanted.last_fetched_epoch());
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
            found.data = found.data.with_diverging_epoch(diverged);
            self.is_urgent = true;
            return Ok(());
        }

        let mut end = log.end();
        if self.request.isolation_level() == READ_COMMITTED {
            end = log.stable_end();
            let aborted = log.aborted_from(offset).map(|(producer, first)| {
                AbortedTransaction::new().with_producer_id(producer).with_first_offset(first)
            });
            found.aborted = Some(aborted.collect());
        }
        let budget = self.request.max_bytes().clamp(0, MAX_REPLY_BYTES) as usize;
        let room =
            budget.saturating_sub(self.bytes).min(wanted.partition_max_bytes().max(0) as usize);
        found.records = log.read(offset, end, room, self.bytes == 0);
        self.bytes += found.records.len();
        Ok(())
    }
}
