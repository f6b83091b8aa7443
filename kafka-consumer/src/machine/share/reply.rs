//! Taking a leader's replies: the answers to acknowledgements first, and then what was acquired.

use core::time::Duration;

use kafka_cluster::{FrameId, Route};
use kafka_offsets::{
    share::{Cause, Lock},
    tracker::TopicKey,
};
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::{ShareAcknowledgeResponse, ShareFetchResponse, share_fetch_response::PartitionData},
};

use super::{request::WITH_RENEWAL, state::Share};
use crate::{
    Problem, ProblemKind, Storage,
    machine::{
        context::{Context, Purpose, ShareRequest},
        fetch::{FetchTable, Fetcher},
    },
    problem::Subject,
};

/// What holds for all partitions of one reply.
#[derive(Debug, Clone, Copy)]
struct Answer {
    now: Duration,
    route: Route,
    api: ApiKey,
    lock: Lock,
}

impl<S: Storage> Share<S> {
    /// Gives the frame an id if it holds records, so that the host must keep it.
    pub fn handle_reply(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        fetcher: &mut Fetcher<S>,
        (route, request): (Route, ShareRequest),
        reply: &Reply<'_, Purpose>,
        frame: &[u8],
    ) -> Result<Option<FrameId>, connection::Error> {
        match request {
            ShareRequest::GroupSettings => self.settings.handle_reply(cx, &reply.decode()?),
            ShareRequest::EndSession => cx.cluster.close(route),
            ShareRequest::Acknowledge => {
                let response: ShareAcknowledgeResponse<'_> = reply.decode()?;
                let (code, lock_ms) =
                    (response.error_code(), response.acquisition_lock_timeout_ms());
                if let Some(answer) = self.begin_reply(now, cx, route, reply, code, lock_ms) {
                    self.handle_acknowledged(cx, &mut fetcher.table, answer, &response);
                    self.end_reply(cx, answer, None);
                }
            }
            ShareRequest::Fetch => {
                let response: ShareFetchResponse<'_> = reply.decode()?;
                fetcher.count_reply(now);
                let table = &mut fetcher.table;
                let id = table.frames_mut().end_reservation(route, frame.len());
                let (code, lock_ms) =
                    (response.error_code(), response.acquisition_lock_timeout_ms());
                if let Some((answer, id)) =
                    self.begin_reply(now, cx, route, reply, code, lock_ms).zip(id)
                {
                    self.handle_fetched(cx, table, answer, &response, (id, frame));
                    self.end_reply(cx, answer, None);
                    let is_kept = table.frames().is_pinned(id);
                    self.session(route).is_caught_up = !is_kept;
                    return Ok(is_kept.then_some(id));
                }
            }
        }
        Ok(None)
    }

    /// Ends the request. There is no answer for the partitions if it was refused as a whole.
    fn begin_reply(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        reply: &Reply<'_, Purpose>,
        code: i16,
        lock_ms: i32,
    ) -> Option<Answer> {
        let request = self.session(route).in_flight.take()?;
        self.count_asked(cx);
        if !request.may_wait {
            cx.acquisitions.note_round_trip(now.saturating_sub(request.sent_at));
        }
        if let Ok(millis @ 1..) = u64::try_from(lock_ms) {
            self.lock_duration = Duration::from_millis(millis);
        }
        let can_renew = reply.version() >= WITH_RENEWAL && self.settings.allows_renewal();
        let lock = Lock::new(request.sent_at, self.lock_duration).with_renewal(can_renew);
        let answer = Answer { now, route, api: reply.api_key(), lock };
        if code != ErrorCode::NONE.code() {
            self.end_reply(cx, answer, Some(code));
            self.end_session(cx, answer, ErrorCode::new(code));
            return None;
        }
        let session = self.session(route);
        session.refusals = 0;
        if session.refusal_timer.stop() {
            let (host, port) = cx.cluster.address(route).unwrap_or_default();
            cx.reports.mark_broker_as_reached(host, port);
        }
        Some(answer)
    }

    /// Gives this code to the acknowledgements that have had no answer of their own.
    fn end_reply(&mut self, cx: &mut Context<S>, answer: Answer, code: Option<i16>) {
        for (index, row) in self.partitions.iter_mut().enumerate() {
            if row.awaits_answer && row.session == Some(answer.route) {
                row.awaits_answer = false;
                cx.acquisitions.handle_answer(index, code, answer.lock);
            }
        }
    }

    /// Nothing says where the session's epoch stands now. Closing the connection makes the broker release
    /// the records, so that none waits for its lock to run out.
    fn end_session(&mut self, cx: &mut Context<S>, answer: Answer, code: ErrorCode) {
        let Answer { now, route, api, .. } = answer;
        cx.cluster.close(route);
        let session = self.session(route);
        let (retry_at, is_first) =
            (now + cx.cluster.retry_backoff(session.refusals), session.refusals == 0);
        (session.retry_at, session.refusals) = (retry_at, session.refusals.saturating_add(1));
        let (host, port) = cx.cluster.address(route).unwrap_or_default();
        let problem = Problem::new(Subject::Broker(host, port), ProblemKind::Refused { api, code });
        if is_first {
            cx.reports.add(problem);
        }
        cx.reports.raise(now, &mut session.refusal_timer, problem);
        self.wake_at(retry_at);
    }

    fn handle_acknowledged(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        answer: Answer,
        response: &ShareAcknowledgeResponse<'_>,
    ) {
        let mut topic_key = None;
        for topic in response.responses() {
            topic_key = cx.tracker.topic_key("", topic.topic_id(), topic_key);
            for partition in topic.partitions() {
                if let Some(index) = self.find(cx, answer, topic_key, partition.partition_index()) {
                    let (code, leader) =
                        (ErrorCode::new(partition.error_code()), partition.current_leader());
                    self.handle_ack_code(cx, answer, index, code);
                    if has_moved(code) {
                        self.handle_error(
                            cx,
                            table,
                            answer,
                            index,
                            code,
                            (leader.leader_id(), leader.leader_epoch()),
                        );
                    }
                }
            }
        }
    }

    fn handle_fetched(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        answer: Answer,
        response: &ShareFetchResponse<'_>,
        frame: (FrameId, &[u8]),
    ) {
        let mut topic_key = None;
        for topic in response.responses() {
            topic_key = cx.tracker.topic_key("", topic.topic_id(), topic_key);
            for partition in topic.partitions() {
                let Some(index) = self.find(cx, answer, topic_key, partition.partition_index())
                else {
                    continue;
                };
                let ack_code = ErrorCode::new(partition.acknowledge_error_code());
                self.handle_ack_code(cx, answer, index, ack_code);
                // A broker that has lost the partition and has it again may acquire at once.
                let code = if has_moved(ack_code) && partition.acquired_records().is_empty() {
                    ack_code
                } else {
                    ErrorCode::new(partition.error_code())
                };
                if code == ErrorCode::NONE {
                    self.acquire(cx, table, answer, index, &partition, frame);
                } else {
                    let leader = partition.current_leader();
                    self.handle_error(
                        cx,
                        table,
                        answer,
                        index,
                        code,
                        (leader.leader_id(), leader.leader_epoch()),
                    );
                }
            }
        }
        // The reply leaves out a partition that has nothing to say.
        for view in cx.tracker.partitions().iter() {
            let row = &self.partitions[view.reading().index()];
            if row.is_listed && row.session == Some(answer.route) && answer.now >= row.retry_at {
                let health = &mut table.row_for(&view).health;
                health.end_refusal();
                health.forget_backoffs();
            }
        }
    }

    /// The index of a partition whose locks are those of this session.
    fn find(
        &self,
        cx: &Context<S>,
        answer: Answer,
        topic: Option<TopicKey>,
        number: i32,
    ) -> Option<usize> {
        let index = cx.tracker.partition_of(topic?, number)?.reading().index();
        (self.partitions[index].session == Some(answer.route)).then_some(index)
    }

    fn handle_ack_code(
        &mut self,
        cx: &mut Context<S>,
        answer: Answer,
        index: usize,
        code: ErrorCode,
    ) {
        if !core::mem::take(&mut self.partitions[index].awaits_answer) {
            return;
        }
        cx.acquisitions.handle_answer(index, Some(code.code()), answer.lock);
        // Each failure has its event. If none succeeds, records are repeated until they are dropped.
        let kind = ProblemKind::Refused { api: ApiKey::SHARE_ACKNOWLEDGE, code };
        if code != ErrorCode::NONE {
            cx.reports.raise(
                answer.now,
                &mut self.refusal_timer,
                Problem::new(Subject::Group, kind),
            );
        } else if self.refusal_timer.stop() {
            cx.reports.mark_as_over(&|it| {
                matches!(it.kind, ProblemKind::Refused { api: ApiKey::SHARE_ACKNOWLEDGE, .. })
            });
        }
    }

    fn acquire(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        answer: Answer,
        index: usize,
        partition: &PartitionData<'_>,
        frame: (FrameId, &[u8]),
    ) {
        if partition.acquired_records().is_empty() {
            return;
        }
        let ranges = partition.acquired_records().iter();
        let ranges = ranges.map(|it| (it.first_offset()..=it.last_offset(), it.delivery_count()));
        // To release what does not fit would take a row for each range too, and to end the session would
        // cost every other record a delivery. So those locks are left to run out.
        let room = cx.acquisitions.room_for_ranges();
        if let Some((offsets, _)) = ranges.clone().nth(room)
            && let Some(view) = self.view(&cx.tracker, index)
        {
            let kind = ProblemKind::TooManyRanges { first_offset: *offsets.start() };
            cx.reports.add(Problem::new(Subject::of(&view), kind));
        }
        match cx.acquisitions.acquire(answer.now, index, answer.lock, ranges.take(room)) {
            Ok(acquisition) => {
                if !self.delivery.add(table, acquisition, frame, partition.records()) {
                    cx.acquisitions.release_waiting(index);
                }
            }
            Err(_) => self.end_session(cx, answer, ErrorCode::CORRUPT_MESSAGE),
        }
    }

    fn handle_error(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        answer: Answer,
        index: usize,
        code: ErrorCode,
        successor: (i32, i32),
    ) {
        let Some(view) = self.view(&cx.tracker, index) else { return };
        let health = &mut table.row_for(&view).health;
        if !code.is_retriable() && health.refusal() != Some(code) {
            let kind = ProblemKind::Refused { api: answer.api, code };
            cx.reports.add(Problem::new(Subject::of(&view), kind));
        }
        health.time_refusal(answer.now, &view, answer.api, code, &mut cx.reports);
        let wait = cx.cluster.retry_backoff(health.next_backoff_factor().ilog2());
        self.partitions[index].retry_at = answer.now + wait;
        self.wake_at(answer.now + wait);
        if has_moved(code) {
            // With any other error, the reply names broker 0 where it means none.
            let is_named =
                matches!(code, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH);
            cx.tracker.handle_leader_lost_at(index, is_named.then_some(successor));
            cx.cluster.refresh_metadata();
            self.lose(cx, index, Cause::LeaderChanged);
        }
    }
}

/// Whether the broker does not lead the partition, or no longer has it.
fn has_moved(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::UNKNOWN_TOPIC_ID
    )
}
