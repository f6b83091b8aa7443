//! Keeps the end of each partition's log up to date, so that lag is right while nothing is fetched.
//!
//! Every fetch tells where the logs end. A partition that is paused, or whose buffers are full, is
//! in no fetch, so its leader is asked with ListOffsets.

use core::{mem, time::Duration};

use kafka_cluster::Route;
use kafka_offsets::tracker::{Notice, PartitionView};
use kafka_wire::{
    ErrorCode, Sink,
    connection::{self, Reply},
    messages::{
        ListOffsetsRequest, ListOffsetsResponse,
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
    },
};

use super::{
    context::{Context, Purpose, Sent},
    fetch::FetchTable,
};
use crate::{Storage, storage::List};

/// How often the partitions are looked at. A request that fails is not repeated sooner.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The age at which a log end is asked for. The request may wait for the next check, and then
/// behind a fetch that the broker holds for up to 5 s. That leaves a second of the 10 s within which
/// lag must be right.
const REFRESH_AGE: Duration = Duration::from_secs(3);
/// The timestamp by which ListOffsets asks for the end of a log.
const LATEST: i64 = -1;
const NEWEST_VERSION: i16 = 9;

pub(super) struct LogEnds<S: Storage> {
    /// By `ReadToken::index`. Unlike those of the fetch table, these rows outlast a seek.
    rows: S::Partitions<Row>,
    /// By [`Route::index`]: the last check found something to ask this broker.
    is_due: S::Links<bool>,
    check_at: Duration,
}

#[derive(Clone, Copy)]
struct Row {
    /// When a broker last gave the log end, but for fetches since the last check.
    seen_at: Option<Duration>,
    /// The last request to its leader named it.
    is_asked: bool,
    /// The last answer was below the end that we knew, and has not been believed.
    has_shrunk: bool,
    /// The check that is under way has found its partition to be ours.
    is_in_use: bool,
}

impl Row {
    const NEW: Self = Self { seen_at: None, is_asked: false, has_shrunk: false, is_in_use: false };
}

impl<S: Storage> LogEnds<S> {
    pub const NONE: Self =
        Self { rows: List::EMPTY, is_due: List::EMPTY, check_at: Duration::ZERO };

    /// How long ago a broker gave the log end from which the partition's lag is counted. There is no
    /// age while the lag is unknown.
    pub fn lag_age(
        &self,
        now: Duration,
        table: &FetchTable<S>,
        view: &PartitionView<'_>,
    ) -> Option<Duration> {
        view.lag()?;
        Some(now.saturating_sub(self.seen_at(table, view)?))
    }

    fn seen_at(&self, table: &FetchTable<S>, view: &PartitionView<'_>) -> Option<Duration> {
        let here = self.rows.get(view.reading().index()).and_then(|row| row.seen_at);
        here.max(table.row(view).health.log_end_seen_at())
    }

    fn row_for(&mut self, view: &PartitionView<'_>) -> &mut Row {
        // The tracker's table has the same capacity.
        let index = view.reading().index();
        while self.rows.len() <= index && self.rows.append(Row::NEW).is_ok() {}
        &mut self.rows[index]
    }

    /// A partition with no position has no lag, and the tracker may be asking its leader for one.
    fn needs_refresh(
        &self,
        now: Duration,
        table: &FetchTable<S>,
        view: &PartitionView<'_>,
    ) -> bool {
        view.fetched().is_some()
            && self.lag_age(now, table, view).is_none_or(|it| it >= REFRESH_AGE)
    }

    /// Finds the brokers to ask. Between two checks, a poll reads no table on this account.
    pub fn check(&mut self, now: Duration, cx: &Context<S>, table: &FetchTable<S>) {
        if now < self.check_at {
            return;
        }
        self.check_at = now.saturating_add(CHECK_INTERVAL);
        while self.is_due.len() < cx.cluster.route_count() && self.is_due.append(false).is_ok() {}
        self.is_due.fill(false);
        for view in cx.tracker.partitions().iter() {
            let seen_at = self.seen_at(table, &view);
            let row = self.row_for(&view);
            (row.seen_at, row.is_in_use) = (seen_at, true);
            if self.needs_refresh(now, table, &view)
                && let Some(route) = view.leader().and_then(|node| cx.cluster.find_node(node))
            {
                self.is_due[route.index()] = true;
            }
        }
        for row in self.rows.iter_mut() {
            if !mem::take(&mut row.is_in_use) {
                *row = Row::NEW;
            }
        }
    }

    /// Asks the broker at `route`, if the last check found cause to.
    pub fn send(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        table: &FetchTable<S>,
        route: Route,
        buffer: &mut [u8],
    ) -> Sent {
        let is_due = self.is_due.get(route.index()) == Some(&true) && cx.lifecycle.is_running();
        if !is_due || !cx.cluster.poll_ready(now, route) {
            return Ok(None);
        }
        // The fetch that kept the connection busy may have brought all that was wanted.
        let (leader, mut is_any_asked) = (cx.cluster.node(route), false);
        for view in cx.tracker.partitions().iter().filter(|view| view.leader() == leader) {
            let is_asked = self.needs_refresh(now, table, &view);
            self.row_for(&view).is_asked = is_asked;
            is_any_asked |= is_asked;
        }
        let sent = if is_any_asked { self.write(now, cx, route, buffer)? } else { None };
        self.is_due[route.index()] = false;
        Ok(sent)
    }

    fn write(&self, now: Duration, cx: &mut Context<S>, route: Route, buffer: &mut [u8]) -> Sent {
        let Context { cluster, tracker, settings, .. } = cx;
        let leader = cluster.node(route);
        let topics = |out: &mut Sink<ListOffsetsTopic>| {
            for topic in tracker.partitions().by_topic() {
                let views = topic.iter().filter(|view| self.is_asked_of(leader, view));
                let Some(first) = views.clone().next() else { continue };
                let partitions = views.map(|view| {
                    ListOffsetsPartition::new()
                        .with_partition_index(view.partition())
                        .with_current_leader_epoch(view.leader_epoch())
                        .with_timestamp(LATEST)
                });
                out.push(ListOffsetsTopic::new().with_name(first.topic()).with_partitions(
                    kafka_wire::List::from_fn(&|out| out.extend(partitions.clone())),
                ));
            }
        };
        // The default isolation level gives the high watermark, up to which lag is counted.
        let request = ListOffsetsRequest::new()
            .with_replica_id(-1)
            .with_topics(kafka_wire::List::from_fn(&topics));
        let timeout = settings.request_timeout;
        Ok(cluster.send(now, route, |client, config| {
            // A broker without this request can still be fetched from, so its connection stays.
            let Ok(version) = client.version::<ListOffsetsRequest>(0..=NEWEST_VERSION) else {
                return Ok(None);
            };
            client.send(now, config, &request, version, timeout, Purpose::LogEnds, buffer).map(Some)
        })?)
    }

    fn is_asked_of(&self, leader: Option<i32>, view: &PartitionView<'_>) -> bool {
        view.leader() == leader
            && self.rows.get(view.reading().index()).is_some_and(|row| row.is_asked)
    }

    /// A partition that gets no answer still needs one at the next check, and is asked for again.
    pub fn handle_reply(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        reply: &Reply<'_, Purpose>,
    ) -> Result<(), connection::Error> {
        let response: ListOffsetsResponse<'_> = reply.decode()?;
        let leader = cx.cluster.node(route);
        for topic in response.topics() {
            for answer in topic.partitions() {
                let view = cx.tracker.partition(topic.name(), answer.partition_index());
                let Some(view) = view.filter(|view| self.is_asked_of(leader, view)) else {
                    continue;
                };
                let (token, known) = (view.reading(), view.log_end());
                let end = answer.old_style_offsets().first().unwrap_or(answer.offset());
                let row = self.row_for(&view);
                match ErrorCode::new(answer.error_code()) {
                    // No fetch may be under way to find that out.
                    ErrorCode::NOT_LEADER_OR_FOLLOWER
                    | ErrorCode::KAFKA_STORAGE_ERROR
                    | ErrorCode::FENCED_LEADER_EPOCH
                    | ErrorCode::UNKNOWN_LEADER_EPOCH
                    | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
                        cx.tracker.handle_leader_lost(token, None);
                    }
                    code if code != ErrorCode::NONE || end < 0 || view.fetched().is_none() => {}
                    // ListOffsets names no topic id, so this may be a new topic of the same name.
                    // The old end says whether records went unread, so metadata must speak first.
                    _ if Some(end) < known && !row.has_shrunk => {
                        row.has_shrunk = true;
                        cx.tracker.handle_leader_lost(token, None);
                    }
                    _ => {
                        (row.seen_at, row.has_shrunk) = (Some(now), false);
                        // Beside an old last stable offset, a new end would look like an open
                        // transaction.
                        let was_open =
                            matches!(view.held_up_by(), Some(Notice::OpenTransaction { .. }));
                        if Some(end) > known && !was_open {
                            cx.tracker.handle_stable_end(token, -1);
                        }
                        cx.tracker.handle_log_end(token, end);
                    }
                }
            }
        }
        Ok(())
    }
}
