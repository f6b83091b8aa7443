//! Taking a fetch's reply: errors are acted on, and batches are queued by their headers alone.

use core::time::Duration;

use kafka_cluster::{FrameId, Route};
use kafka_offsets::tracker::{Notice, Position, ReadToken, TopicKey};
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::{FetchResponse, fetch_response::PartitionData},
    records::{self, BatchError, BatchHeader, Batches},
};

use super::{
    health::FetchAnswer,
    queue::Span,
    session::{FIRST_BATCH_WHOLE, FetchSession, LAST_BY_NAME},
    table::FetchTable,
};
use crate::{
    Isolation, Problem, ProblemKind, Storage,
    machine::context::{Context, Purpose},
    problem::Subject,
};

/// Handles one reply from the broker at `route`.
pub(super) struct ReplyHandler<'a, 'r, S: Storage> {
    pub now: Duration,
    pub route: Route,
    pub reply: &'r Reply<'r, Purpose>,
    pub frame: &'a [u8],
    pub frame_id: FrameId,
    /// The request was limited to one batch.
    pub is_one_batch: bool,
    pub cx: &'a mut Context<S>,
    pub table: &'a mut FetchTable<S>,
    pub session: &'a mut FetchSession,
    #[cfg(feature = "alloc")]
    pub aborted: &'a mut records::AbortedIndex,
}

/// What holds for a whole reply, and so is worked out once for all its partitions.
#[derive(Debug, Clone, Copy)]
struct Summary {
    /// It answers a full fetch, or ends the session.
    is_full: bool,
    /// A quota has emptied it, so it says nothing of any partition.
    is_throttled: bool,
    names_partitions: bool,
    has_records: bool,
}

impl<'r, S: Storage> ReplyHandler<'_, 'r, S> {
    /// Gives the response, if its partitions have been dealt with.
    pub fn handle(mut self) -> Result<Option<FetchResponse<'r>>, connection::Error> {
        let is_full = self.session.is_full();
        if self.reply.missing() > 0 && self.handle_oversized() {
            return Ok(None);
        }
        let response: FetchResponse<'_> = self.reply.decode()?;
        if let Err(code) = self.session.follow(&response) {
            // A lost session is replaced by a full fetch. If that is what failed, so have all its
            // partitions.
            for index in self.table.indices().filter(|_| is_full) {
                if self.table[index].is_asked_on(self.route) {
                    self.handle_refusal(index, code);
                }
            }
            return Ok(None);
        }
        if self.cx.lifecycle.is_ending_fetch_sessions() {
            return Ok(None);
        }
        let (mut topic_before, mut names_partitions) = (None, false);
        for topic in response.responses() {
            let key = self.cx.tracker.topic_key(topic.topic(), topic.topic_id(), topic_before);
            topic_before = key.or(topic_before);
            names_partitions |= !topic.partitions().is_empty();
            for data in topic.partitions() {
                match self.awaiting(key, data.partition_index()) {
                    Some((index, from)) => self.handle_partition(index, from, &data),
                    None => self.handle_unwanted_partition(key, &data),
                }
            }
        }
        let (is_throttled, has_records) = (response.throttle_time_ms() > 0, self.has_records());
        // Only a session that goes on can give a meaning to what its reply leaves out.
        let is_full = is_full || self.session.is_full();
        let summary = Summary { is_full, is_throttled, names_partitions, has_records };
        for index in self.table.indices() {
            if self.table[index].is_asked_on(self.route) {
                self.judge_answer(index, summary);
            }
        }
        Ok(Some(response))
    }

    fn awaiting(&self, topic: Option<TopicKey>, partition: i32) -> Option<(usize, i64)> {
        self.table.awaiting(&self.cx.tracker, self.route, topic, partition)
    }

    fn has_records(&self) -> bool {
        self.table.frames().is_pinned(self.frame_id)
    }

    fn is_read_committed(&self) -> bool {
        self.cx.settings.tuning.isolation == Isolation::ReadCommitted
    }

    fn handle_partition(&mut self, index: usize, from: i64, data: &PartitionData<'_>) {
        let (cx, row) = (&mut *self.cx, &mut self.table[index]);
        let (token, code) = (row.token(), ErrorCode::new(data.error_code()));
        row.mark_in_reply();
        row.health.set_last_answer(match code {
            ErrorCode::NONE => FetchAnswer::Good,
            _ => FetchAnswer::Error(code),
        });
        let leader = cx.tracker.partition_at(token).and_then(|view| view.leader());
        let is_from_follower = leader != cx.cluster.node(self.route);
        match code {
            ErrorCode::NONE => {
                row.health.end_refusal();
                let replica = data.preferred_read_replica();
                if !is_from_follower && replica >= 0 {
                    let until = self.now.saturating_add(cx.settings.metadata_max_age);
                    row.set_replica(Some((replica, until)));
                    cx.cluster.route_to_node(replica);
                }
                self.note_log_ends(token, data);
                self.queue_batches(index, from, data);
            }
            // Only the leader's errors count: a follower may merely be behind.
            _ if is_from_follower => {
                row.set_replica(None);
                cx.cluster.refresh_metadata();
                self.back_off(index);
            }
            ErrorCode::OFFSET_OUT_OF_RANGE => {
                if !row.queue.defer_error() {
                    cx.tracker.handle_out_of_range(token);
                }
            }
            ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::LEADER_NOT_AVAILABLE
            | ErrorCode::REPLICA_NOT_AVAILABLE
            | ErrorCode::KAFKA_STORAGE_ERROR
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::UNKNOWN_LEADER_EPOCH
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::UNKNOWN_TOPIC_ID
            | ErrorCode::INCONSISTENT_TOPIC_ID => {
                // The reply may name the new leader (KIP-951).
                let hint = data.current_leader();
                let successor =
                    (hint.leader_id() >= 0).then_some((hint.leader_id(), hint.leader_epoch()));
                cx.tracker.handle_leader_lost(token, successor);
                cx.cluster.refresh_metadata();
                self.time_refusal(index, code);
            }
            _ => self.handle_refusal(index, code),
        }
    }

    /// The partition has moved since the fetch was sent, so its records are of no use.
    /// But a session says only once where the log ends.
    fn handle_unwanted_partition(&mut self, topic: Option<TopicKey>, data: &PartitionData<'_>) {
        let view = topic.and_then(|it| self.cx.tracker.partition_of(it, data.partition_index()));
        if let Some(token) = view.map(|view| view.reading())
            && self.table[token.index()].is_asked_on(self.route)
            && data.error_code() == ErrorCode::NONE.code()
        {
            self.note_log_ends(token, data);
        }
    }

    fn note_log_ends(&mut self, token: ReadToken, data: &PartitionData<'_>) {
        self.cx.tracker.handle_log_end(token, data.high_watermark());
        if self.is_read_committed() {
            self.cx.tracker.handle_stable_end(token, data.last_stable_offset());
        }
    }

    fn queue_batches(&mut self, index: usize, from: i64, data: &PartitionData<'_>) {
        let Some(bytes) = data.records().filter(|bytes| !bytes.is_empty()) else { return };
        let base = bytes.as_ptr().addr() - self.frame.as_ptr().addr();
        let aborted = data
            .aborted_transactions()
            .filter(|list| self.is_read_committed() && !list.is_empty())
            .map(|list| list.into_iter().map(|entry| (entry.producer_id(), entry.first_offset())));
        #[cfg(feature = "alloc")]
        if let Some(aborted) = aborted.clone() {
            self.aborted.load(bytes, aborted);
        }
        let (mut batches, mut next) = (Batches::new(bytes), Position::at(from));
        let corruption = loop {
            let start = (base + batches.position()) as u32;
            let header = match batches.next() {
                Some(Ok(batch)) => *batch.header(),
                end => break end.and_then(Result::err),
            };
            if header.next_offset() <= next.offset() {
                continue;
            }
            #[cfg(feature = "alloc")]
            let aborted = aborted.is_some() && self.aborted.is_aborted(&header);
            #[cfg(not(feature = "alloc"))]
            let aborted =
                aborted.clone().is_some_and(|list| records::is_aborted(&header, bytes, list));
            let end = start + header.size() as u32;
            if !self.table.push_batch(index, Span { frame: self.frame_id, start, end, aborted }) {
                break None;
            }
            next = Position::new(header.next_offset(), header.leader_epoch());
        };

        // Before KIP-74, a batch that is cut at the partition's full limit would be cut in any reply.
        let is_cut_for_good = self.reply.version() < FIRST_BATCH_WHOLE && !self.is_one_batch;
        if next.offset() > from {
            self.cx.tracker.handle_fetched(self.table[index].token(), next);
            self.session.note_records_for(index);
        } else if corruption.is_some() {
            self.handle_bad_batch(index, None, bytes.len(), corruption);
        } else if let Some(cut) = batches.cut_off().filter(|_| is_cut_for_good) {
            self.handle_bad_batch(index, cut.header(), cut.size().unwrap_or(bytes.len()), None);
        } else if !self.has_records() {
            // The broker should have sent a whole batch. Asking again at once would spin.
            self.back_off(index);
        }
    }

    /// The reply did not fit the host's buffer. Says whether there is a way on.
    ///
    /// A batch that might fit is blamed only if it came alone, as the rest of a reply can grow too.
    fn handle_oversized(&mut self) -> bool {
        let body = self.reply.body();
        // The broker's session has moved on by a reply that we have not read.
        self.session.restart();
        let Some(first) = records::first_batch_in_fetch_prefix(body, self.reply.version())
            .filter(|first| self.is_one_batch || first.header().size() > body.len())
        else {
            if !self.is_one_batch {
                self.session.limit_to_one_batch();
            }
            return !self.is_one_batch;
        };
        let topic = self.cx.tracker.topic_key(first.topic(), first.topic_id(), None);
        if let Some((index, _)) = self.awaiting(topic, first.partition()) {
            self.handle_bad_batch(index, Some(first.header()), first.header().size(), None);
        }
        true
    }

    /// A batch that cannot be read comes next, though perhaps after some that are buffered.
    fn handle_bad_batch(
        &mut self,
        index: usize,
        header: Option<BatchHeader>,
        size: usize,
        error: Option<BatchError>,
    ) {
        if !self.table[index].queue.defer_error() {
            let next = header.map(|it| Position::new(it.next_offset(), it.leader_epoch()));
            self.table.stop_at_bad_batch(&mut self.cx.tracker, index, next, size, error);
        }
    }

    /// An error that has nothing to do with who leads the partition.
    fn handle_refusal(&mut self, index: usize, code: ErrorCode) {
        self.table[index].health.set_last_answer(FetchAnswer::Error(code));
        let mut backoff = self.next_backoff(index);
        // The protocol calls a corrupt log retriable, but it does not heal by itself.
        if !code.is_retriable() || code == ErrorCode::CORRUPT_MESSAGE {
            backoff = backoff.max(self.cx.settings.retry_backoff_max);
            self.table.announce_refusal(index, code);
        }
        self.time_refusal(index, code);
        self.table.back_off(index, self.now.saturating_add(backoff));
    }

    fn time_refusal(&mut self, index: usize, code: ErrorCode) {
        let (topic, partition) = self.table[index].name();
        let Some(view) = self.cx.tracker.partition_of(topic, partition) else { return };
        let health = &mut self.table.row_for(&view).health;
        health.time_refusal(self.now, &view, ApiKey::FETCH, code, &mut self.cx.reports);
    }

    fn back_off(&mut self, index: usize) {
        let backoff = self.next_backoff(index);
        self.table.back_off(index, self.now.saturating_add(backoff));
    }

    fn next_backoff(&mut self, index: usize) -> Duration {
        let (first, most) = (self.cx.settings.retry_backoff, self.cx.settings.retry_backoff_max);
        first.saturating_mul(self.table[index].health.next_backoff_factor()).min(most.max(first))
    }

    /// Decides what the reply means for a partition that was asked for, named in it or not.
    fn judge_answer(&mut self, index: usize, summary: Summary) {
        let Summary { is_full, is_throttled, has_records, .. } = summary;
        let row = &mut self.table[index];
        let (token, (topic, partition)) = (row.token(), row.name());
        // A full fetch's reply names every partition. A session's names one for as long as it has
        // an error, and once more.
        let has_failed = row.health.has_failed();
        let is_named = row.take_in_reply();
        if !is_named && !is_throttled && (is_full || has_failed) {
            if self.awaiting(Some(topic), partition).is_some() {
                self.handle_left_out(index, summary);
            }
            return;
        }
        if has_failed {
            return;
        }
        // A session's reply leaves a partition out only if its log ends where it did.
        if !is_throttled {
            row.health.note_log_end_seen(self.now);
        }
        let is_behind = self.cx.tracker.partition_at(token).is_some_and(|view| {
            view.log_end() > view.fetched().map(Position::offset) && view.held_up_by().is_none()
        });
        if is_behind && !has_records && !is_throttled {
            if !is_named && row.health.last_answer() != FetchAnswer::NoRecords {
                // The log may have been cut back to the end that the session knows, since ListOffsets
                // gave a later one. Only a full fetch would say so.
                self.session.restart();
            }
            row.health.set_last_answer(FetchAnswer::NoRecords);
        } else {
            row.health.set_last_answer(FetchAnswer::Good);
            row.health.forget_backoffs();
            row.wait.note_progress();
        }
        if self.reply.version() > LAST_BY_NAME {
            self.cx.tracker.handle_topic_confirmed(self.now, token);
        }
        if let Some(view) = self.cx.tracker.partition_at(token)
            && let Some(notice @ Notice::OpenTransaction { offset, .. }) = view.held_up_by()
        {
            let kind = ProblemKind::Position { notice, stalled: false };
            let problem = Problem::new(Subject::of(&view), kind);
            row.health.time_transaction(self.now, offset, problem, &mut self.cx.reports);
        }
    }

    fn handle_left_out(&mut self, index: usize, summary: Summary) {
        let health = &mut self.table[index].health;
        health.end_refusal();
        health.set_last_answer(FetchAnswer::LeftOut);
        // Within a session, leaving it out again would pass for an answer.
        self.session.restart();
        if !summary.names_partitions {
            // Such a reply may have come at once, and asking again at once would spin.
            self.back_off(index);
        }
    }
}
