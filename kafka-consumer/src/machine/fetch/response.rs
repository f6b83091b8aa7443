//! Taking a fetch's reply: errors are acted on, and batches are filed by their headers alone.

use core::time::Duration;

use kafka_cluster::{FrameId, Route};
use kafka_offsets::tracker::{Position, ReadToken, TopicKey};
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::{FetchResponse, fetch_response::PartitionData},
    records::{self, BatchError, BatchHeader, Batches},
};

use super::{
    answers::HandledReply,
    feed::{BadBatch, FetchAnswer, Span},
};
use crate::{Consumer, Isolation, Storage, machine::routing::Purpose, storage::List};

/// From this version the first batch of a reply comes whole, whatever its size (KIP-74).
pub(super) const FIRST_BATCH_WHOLE: i16 = 3;

/// The reply being handled.
struct Arrival<'a> {
    now: Duration,
    route: Route,
    /// A batch that is cut would be cut in any reply.
    cuts_for_good: bool,
    id: FrameId,
    frame: &'a [u8],
}

impl<S: Storage> Consumer<S> {
    pub(in crate::machine) fn handle_fetch(
        &mut self,
        now: Duration,
        route: Route,
        reply: &Reply<'_, Purpose>,
        frame: &[u8],
        transfer_time: Duration,
    ) -> Result<Option<FrameId>, connection::Error> {
        self.counters.fetches += 1;
        self.fetcher.stir();
        let Some(id) = self.fetcher.frames.settle(route, frame.len()) else { return Ok(None) };
        let session = self.fetcher.session(route);
        session.size_limit.see_reply(reply.frame_len(), transfer_time);
        let (is_full, one_batch) = (session.epoch == 0, core::mem::take(&mut session.one_batch));
        if reply.missing() > 0 && self.handle_oversized(route, reply, one_batch) {
            return Ok(None);
        }
        let response: FetchResponse<'_> = reply.decode()?;
        if !self.follow_session(now, route, &response) || self.is_ending_sessions() {
            return Ok(None);
        }
        let cuts_for_good = reply.version() < FIRST_BATCH_WHOLE && !one_batch;
        let arrival = Arrival { now, route, cuts_for_good, id, frame };
        let mut topic_before = None;
        for topic in response.responses() {
            let key = self.tracker.topic_key(topic.topic(), topic.topic_id(), topic_before);
            topic_before = key.or(topic_before);
            for data in topic.partitions() {
                if let Some((index, from)) = self.awaiting(route, key, data.partition_index()) {
                    self.handle_partition(&arrival, index, from, &data);
                } else {
                    self.handle_unwanted_partition(route, key, &data);
                }
            }
        }
        let is_throttled = response.throttle_time_ms() > 0;
        let handled = HandledReply {
            route,
            version: reply.version(),
            is_full,
            names_partitions: response
                .responses()
                .into_iter()
                .any(|it| !it.partitions().is_empty()),
            has_records: self.fetcher.frames.is_pinned(id),
            is_throttled,
        };
        self.note_answers(now, handled);
        for broker in response.node_endpoints() {
            self.add_broker(now, broker.node_id(), (broker.host(), broker.port()));
        }
        Ok(self.fetcher.frames.is_pinned(id).then_some(id))
    }

    /// The feed that this route was asked to fill, and from which offset, unless the partition has
    /// moved since.
    pub(super) fn awaiting(
        &self,
        route: Route,
        topic: Option<TopicKey>,
        partition: i32,
    ) -> Option<(usize, i64)> {
        let view = self.tracker.partition_of(topic?, partition)?;
        let feed = &self.fetcher.feeds[view.reading().index()];
        let from = feed.asked.filter(|_| feed.is_asked_on(route))?.offset;
        let unmoved = feed.reading == view.reading() && view.fetchable()?.offset() == from;
        (unmoved && feed.bad_batch.is_none()).then_some((view.reading().index(), from))
    }

    /// Says whether the reply has partitions to look at.
    fn follow_session(
        &mut self,
        now: Duration,
        route: Route,
        response: &FetchResponse<'_>,
    ) -> bool {
        let session = self.fetcher.session(route);
        let code = ErrorCode::new(response.error_code());
        if code == ErrorCode::NONE {
            // A throttled reply within a session carries no id, and leaves the session as it was.
            if session.epoch == 0 || response.session_id() != 0 || response.throttle_time_ms() == 0
            {
                session.id = response.session_id();
                session.epoch =
                    if session.id == 0 { 0 } else { session.epoch.checked_add(1).unwrap_or(1) };
            }
            return true;
        }
        if code == ErrorCode::FETCH_SESSION_ID_NOT_FOUND {
            session.id = 0;
        }
        // A lost session is mended by a full fetch. If that is what failed, all its partitions
        // have.
        if core::mem::take(&mut session.epoch) == 0 {
            for index in 0..self.fetcher.feeds.len() {
                if self.fetcher.feeds[index].is_asked_on(route) {
                    self.refuse(now, index, code);
                }
            }
        }
        false
    }

    fn handle_partition(
        &mut self,
        arrival: &Arrival<'_>,
        index: usize,
        from: i64,
        data: &PartitionData<'_>,
    ) {
        let feed = &mut self.fetcher.feeds[index];
        let (reading, code) = (feed.reading, ErrorCode::new(data.error_code()));
        feed.is_in_reply = true;
        feed.last_answer =
            if code == ErrorCode::NONE { FetchAnswer::Good } else { FetchAnswer::Error(code) };
        let from_follower = self.tracker.partition_at(reading).and_then(|view| view.leader())
            != self.cluster.node(arrival.route);
        match code {
            ErrorCode::NONE => {
                feed.end_refusal();
                if !from_follower && data.preferred_read_replica() >= 0 {
                    let until = arrival.now.saturating_add(self.settings.metadata_max_age);
                    feed.replica = Some((data.preferred_read_replica(), until));
                    self.cluster.route_to_node(data.preferred_read_replica());
                }
                self.note_log_ends(reading, data);
                self.file_batches(arrival, index, from, data);
            }
            // Only the leader's word counts: a follower may merely be behind.
            _ if from_follower => {
                feed.replica = None;
                self.cluster.refresh_metadata();
                self.rest(arrival.now, index, self.settings.retry_backoff);
            }
            ErrorCode::OFFSET_OUT_OF_RANGE if feed.front().is_some() => feed.draining = true,
            ErrorCode::OFFSET_OUT_OF_RANGE => self.tracker.handle_out_of_range(reading),
            ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::LEADER_NOT_AVAILABLE
            | ErrorCode::REPLICA_NOT_AVAILABLE
            | ErrorCode::KAFKA_STORAGE_ERROR
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::UNKNOWN_LEADER_EPOCH
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::UNKNOWN_TOPIC_ID
            | ErrorCode::INCONSISTENT_TOPIC_ID => {
                let hint = data.current_leader();
                let successor =
                    (hint.leader_id() >= 0).then_some((hint.leader_id(), hint.leader_epoch()));
                let (topic, partition) = (feed.topic, feed.partition);
                self.tracker.handle_leader_lost(reading, successor);
                self.cluster.refresh_metadata();
                self.time_refused_partition(arrival.now, topic, partition, ApiKey::FETCH, code);
            }
            _ => self.refuse(arrival.now, index, code),
        }
    }

    /// The partition has moved or been paused since the fetch was sent, so its records are of no use.
    /// But a session says only once where the log ends.
    fn handle_unwanted_partition(
        &mut self,
        route: Route,
        topic: Option<TopicKey>,
        data: &PartitionData<'_>,
    ) {
        let view = topic.and_then(|topic| self.tracker.partition_of(topic, data.partition_index()));
        if let Some(reading) = view.map(|view| view.reading())
            && self.fetcher.feeds[reading.index()].is_asked_on(route)
            && data.error_code() == ErrorCode::NONE.code()
        {
            self.note_log_ends(reading, data);
        }
    }

    fn note_log_ends(&mut self, reading: ReadToken, data: &PartitionData<'_>) {
        self.tracker.handle_log_end(reading, data.high_watermark());
        if self.settings.tuning.isolation == Isolation::ReadCommitted {
            self.tracker.handle_stable_end(reading, data.last_stable_offset());
        }
    }

    fn file_batches(
        &mut self,
        arrival: &Arrival<'_>,
        index: usize,
        from: i64,
        data: &PartitionData<'_>,
    ) {
        let Some(bytes) = data.records().filter(|bytes| !bytes.is_empty()) else { return };
        let base = bytes.as_ptr().addr() - arrival.frame.as_ptr().addr();
        let aborted = data
            .aborted_transactions()
            .filter(|list| {
                self.settings.tuning.isolation == Isolation::ReadCommitted && !list.is_empty()
            })
            .map(|list| list.into_iter().map(|entry| (entry.producer_id(), entry.first_offset())));
        let fetcher = &mut self.fetcher;
        #[cfg(feature = "alloc")]
        if let Some(aborted) = aborted.clone() {
            fetcher.aborted.load(bytes, aborted);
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
            let aborted = aborted.is_some() && fetcher.aborted.is_aborted(&header);
            #[cfg(not(feature = "alloc"))]
            let aborted =
                aborted.clone().is_some_and(|list| records::is_aborted(&header, bytes, list));
            let span =
                Span { frame: arrival.id, start, end: start + header.size() as u32, aborted };
            match fetcher.feeds[index].push(span) {
                Some(true) => fetcher.frames.pin(arrival.id),
                Some(false) => {}
                None => break None,
            }
            next = Position::new(header.next_offset(), header.leader_epoch());
        };

        let feed = &mut fetcher.feeds[index];
        if next.offset() > from {
            self.tracker.handle_fetched(feed.reading, next);
            if !feed.listed {
                feed.listed = fetcher.stocked.append(index as u32).is_ok();
            }
            fetcher.session(arrival.route).first_feed = index + 1;
        } else if corruption.is_some() {
            self.meet_bad_batch(index, None, bytes.len(), corruption);
        } else if let Some(cut) = batches.cut_off().filter(|_| arrival.cuts_for_good) {
            self.meet_bad_batch(index, cut.header(), cut.size().unwrap_or(bytes.len()), None);
        } else if !fetcher.frames.is_pinned(arrival.id) {
            // The broker owed this partition a whole batch. Asking again at once would spin.
            self.rest(arrival.now, index, self.settings.retry_backoff);
        }
    }

    /// The reply did not fit the host's buffer. Says whether there is a way on.
    ///
    /// A batch that might fit is blamed only if it came alone, as the rest of a reply can grow too.
    fn handle_oversized(
        &mut self,
        route: Route,
        reply: &Reply<'_, Purpose>,
        one_batch: bool,
    ) -> bool {
        let first = records::first_batch_in_fetch_prefix(reply.body(), reply.version());
        let session = self.fetcher.session(route);
        // The broker's session has moved on by a reply that we have not read.
        session.epoch = 0;
        let Some(first) =
            first.filter(|first| one_batch || first.header().size() > reply.body().len())
        else {
            session.one_batch = !one_batch;
            return !one_batch;
        };
        let topic = self.tracker.topic_key(first.topic(), first.topic_id(), None);
        if let Some((index, _)) = self.awaiting(route, topic, first.partition()) {
            self.meet_bad_batch(index, Some(first.header()), first.header().size(), None);
        }
        true
    }

    /// A batch that cannot be read comes next, though perhaps after some that are buffered.
    fn meet_bad_batch(
        &mut self,
        index: usize,
        header: Option<BatchHeader>,
        size: usize,
        error: Option<BatchError>,
    ) {
        let feed = &mut self.fetcher.feeds[index];
        if feed.front().is_some() {
            feed.draining = true;
        } else {
            let next =
                header.map(|header| Position::new(header.next_offset(), header.leader_epoch()));
            self.hold_up(index, next, size, error);
        }
    }

    /// Stops a partition at its delivered position. `next` is where the bad batch ends, if known.
    pub(super) fn hold_up(
        &mut self,
        index: usize,
        next: Option<Position>,
        size: usize,
        error: Option<BatchError>,
    ) {
        let feed = &self.fetcher.feeds[index];
        let (topic, partition) = (feed.topic, feed.partition);
        self.tracker.rewind(feed.reading);
        let Some(view) = self.tracker.partition_of(topic, partition) else { return };
        let Some(first_offset) = view.delivered().map(Position::offset) else { return };
        let next = next.filter(|next| next.offset() > first_offset);
        let next = next.unwrap_or(Position::at(first_offset.saturating_add(1)));
        let feed = self.fetcher.feed_for(&view);
        feed.bad_batch =
            Some(BadBatch { first_offset, next, size: size as u32, error, is_reported: false });
        self.fetcher.untold_faults = true;
    }

    fn refuse(&mut self, now: Duration, index: usize, code: ErrorCode) {
        let feed = &mut self.fetcher.feeds[index];
        feed.last_answer = FetchAnswer::Error(code);
        // The protocol calls a corrupt log retriable, but it does not heal by itself.
        let is_routine = code.is_retriable() && code != ErrorCode::CORRUPT_MESSAGE;
        if !is_routine && feed.refusal != Some(code) {
            feed.unreported_refusal.get_or_insert(code);
            self.fetcher.untold_faults = true;
        }
        let (topic, partition) = (feed.topic, feed.partition);
        self.time_refused_partition(now, topic, partition, ApiKey::FETCH, code);
        let longest = if is_routine { Duration::ZERO } else { self.settings.retry_backoff_max };
        self.rest(now, index, longest.max(self.settings.retry_backoff));
    }

    pub(super) fn rest(&mut self, now: Duration, index: usize, time: Duration) {
        self.fetcher.feeds[index].resting = true;
        let until = now.saturating_add(time);
        self.fetcher.rest_until =
            Some(self.fetcher.rest_until.map_or(until, |other| other.min(until)));
    }
}
