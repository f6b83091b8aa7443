//! The parts that reading in a share group adds to a consumer, their timers, and the loss of locks.

use core::time::Duration;

use kafka_cluster::{Route, TroubleTimer};
use kafka_offsets::{
    share::{self, Cause, Demand},
    tracker::{self, PartitionView, Tracker},
};

use super::{
    partition::{BadBatch, SharePartition, Standing},
    session::Session,
    settings::SettingsLookup,
    spans::Delivery,
};
use crate::{
    Config, Error, Problem, Storage,
    machine::{context::Context, fetch::FetchTable, lifecycle::Stage},
    problem::Subject,
    storage::List,
};

pub(in crate::machine) struct Share<S: Storage> {
    /// By the tracker's index.
    pub(super) partitions: S::Partitions<SharePartition>,
    /// By the index of a route.
    pub(super) sessions: S::Links<Session>,
    pub(super) delivery: Delivery<S>,
    pub settings: SettingsLookup,
    /// The index of the route whose turn it is, so that no leader starves the others of room.
    pub(super) next_route: usize,
    /// As the last reply gave it. Until then it is the least that a broker allows.
    pub(super) lock_duration: Duration,
    /// Some partition is revoked, or the tables had no room for an assigned one.
    pub(super) has_revoked: bool,
    pub(super) awaits_room: bool,
    /// A leader could be asked for records, if there were this much demand.
    pub(super) demand_needed: Option<Demand>,
    /// Times refusals of acknowledgements.
    pub(super) refusal_timer: TroubleTimer,
    /// When a back-off ends, a batch is due, or a waiting application should show that it is there.
    wake_at: Option<Duration>,
    max_poll_interval: Duration,
}

impl<S: Storage> Share<S> {
    pub const EMPTY: Self = Self {
        partitions: List::EMPTY,
        sessions: List::EMPTY,
        delivery: Delivery::EMPTY,
        settings: SettingsLookup::NEW,
        next_route: 0,
        lock_duration: Duration::from_secs(1),
        has_revoked: false,
        awaits_room: false,
        demand_needed: None,
        refusal_timer: TroubleTimer::STOPPED,
        wake_at: None,
        max_poll_interval: Duration::MAX,
    };

    /// For a share group, gives the settings of a tracker that stores no offsets.
    pub fn configure(
        &mut self,
        cx: &mut Context<S>,
        config: &Config<'_>,
        seed: u64,
    ) -> Option<tracker::Config> {
        self.max_poll_interval = config.group.filter(|_| config.is_share())?.max_poll_interval();
        let settings = share::Config::new(config.offsets);
        cx.acquisitions.configure(settings.with_max_poll_interval(self.max_poll_interval), seed);
        self.delivery.set_decompression_limit(config.tuning.max_decompressed_bytes as usize);
        let offsets = config.offsets.with_stored_in_group(false).with_partition_eof(false);
        Some(offsets.with_reset_policy(tracker::ResetPolicy::Earliest))
    }

    pub fn view<'t>(
        &self,
        tracker: &'t Tracker<S::Offsets>,
        index: usize,
    ) -> Option<PartitionView<'t>> {
        let row = self.partitions.get(index).filter(|row| row.standing != Standing::Gone)?;
        tracker.partition_of(row.topic, row.number)
    }

    pub(super) fn is_paused(&self, tracker: &Tracker<S::Offsets>, index: usize) -> bool {
        self.view(tracker, index).is_some_and(|view| view.is_paused())
    }

    pub(super) fn session(&mut self, route: Route) -> &mut Session {
        // The cluster's table of routes has the same capacity.
        while self.sessions.len() <= route.index() && self.sessions.append(Session::NONE).is_ok() {}
        &mut self.sessions[route.index()]
    }

    pub fn has_news(&self, cx: &Context<S>) -> bool {
        cx.acquisitions.has_news() || self.settings.has_news()
    }

    pub fn poll_timeout(&self, cx: &Context<S>) -> Option<Duration> {
        let closing = match cx.lifecycle.stage() {
            Stage::Closing { deadline } if cx.is_share() => Some(deadline),
            _ => None,
        };
        [closing, self.wake_at, cx.acquisitions.poll_timeout()].into_iter().flatten().min()
    }

    pub fn handle_timeout(&mut self, now: Duration, cx: &mut Context<S>) {
        if !cx.is_share() {
            return;
        }
        cx.acquisitions.handle_timeout(now);
        if self.wake_at.take_if(|at| now >= *at).is_some() {
            let partitions = self.partitions.iter().map(|row| row.retry_at);
            let retries = partitions.chain(self.sessions.iter().map(|session| session.retry_at));
            self.wake_at = retries.filter(|&at| at > now).min();
        }
    }

    /// Says whether that brings the timeout forward.
    pub fn wake_at(&mut self, at: Duration) -> bool {
        let is_earlier = self.wake_at.is_none_or(|other| at < other);
        if is_earlier {
            self.wake_at = Some(at);
        }
        is_earlier
    }

    /// Has a waiting application ask again in good time, so that it does not miss the progress deadline.
    pub fn ask_again_in_time(&mut self, now: Duration) {
        self.wake_at(now.saturating_add(self.max_poll_interval / 2));
    }

    /// Tells a host with threads that its network has a fetch to send, once for each.
    #[inline]
    pub fn note_demand(&mut self, cx: &Context<S>, table: &mut FetchTable<S>) {
        let held = &cx.acquisitions;
        if self.demand_needed.take_if(|least| held.demand() >= *least).is_some() {
            table.mark_changed();
        }
    }

    /// What is looked at about once a second.
    pub fn check(&mut self, now: Duration, cx: &mut Context<S>) {
        if !cx.is_share() {
            return;
        }
        cx.acquisitions.release_surplus(now, &|index| self.is_paused(&cx.tracker, index));
        for view in cx.tracker.partitions().iter().filter(|view| !view.is_paused()) {
            let row = &mut self.partitions[view.reading().index()];
            if let BadBatch::HoldsUp { problem, timer, .. } = &mut row.bad_batch {
                cx.reports.raise(now, timer, Problem::new(Subject::of(&view), *problem));
            }
        }
    }

    pub fn is_held_up(&self, view: &PartitionView<'_>) -> bool {
        self.partitions[view.reading().index()].is_held_up()
    }

    pub fn skip_batch(
        &mut self,
        cx: &Context<S>,
        topic: &str,
        partition: i32,
    ) -> Result<(), Error> {
        let view = cx.tracker.partition(topic, partition).ok_or(tracker::Error::NotAssigned)?;
        let bad_batch = &mut self.partitions[view.reading().index()].bad_batch;
        let BadBatch::HoldsUp { last_offset, .. } = *bad_batch else {
            return Err(Error::NothingToSkip);
        };
        *bad_batch = BadBatch::Skipped { last_offset };
        Ok(())
    }

    /// A connection has ended, so the broker has ended its session and released the records.
    pub fn handle_closed(&mut self, cx: &mut Context<S>, route: Route) {
        if route == Route::ANY_BROKER {
            self.settings.handle_closed();
        }
        let Some(session) = self.sessions.get_mut(route.index()) else { return };
        (session.epoch, session.in_flight) = (None, None);
        for index in 0..self.partitions.len() {
            if self.partitions[index].session == Some(route) {
                self.lose(cx, index, Cause::SessionEnded);
            }
        }
        self.count_asked(cx);
    }

    /// The locks in a partition are gone, and it leaves its session.
    pub(super) fn lose(&mut self, cx: &mut Context<S>, index: usize, cause: Cause) {
        cx.acquisitions.lose(index, cause);
        let row = &mut self.partitions[index];
        if let Some(session) = row.session.take().filter(|_| row.is_listed) {
            self.sessions[session.index()].has_stale_partition = true;
        }
        (row.is_listed, row.awaits_answer) = (false, false);
    }

    pub(super) fn count_asked(&self, cx: &mut Context<S>) {
        let requests = self.sessions.iter().filter_map(|session| session.in_flight);
        cx.acquisitions.set_asked(requests.map(|request| u64::from(request.asked)).sum());
    }

    /// Whether a close has nothing left to wait for. A fetch in flight may yet acquire records.
    pub fn is_settled(&self, cx: &Context<S>) -> bool {
        use kafka_group::member::Phase::{Closed, Failed};
        matches!(cx.member.phase(), Closed | Failed)
            && cx.acquisitions.is_closed()
            && cx.acquisitions.is_empty()
            && self.sessions.iter().all(|session| session.in_flight.is_none())
    }

    /// Gives up on all that is held or in flight. Only the sessions are left to end.
    pub fn drop_everything(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        cause: Cause,
    ) {
        (0..self.partitions.len()).for_each(|index| self.lose(cx, index, cause));
        self.delivery.drop_all(table);
        for index in 0..self.sessions.len() {
            if let Some((route, _)) = cx.cluster.broker_at(index)
                && self.sessions[index].in_flight.is_some()
            {
                cx.cluster.close(route);
            }
        }
    }

    pub fn has_sessions(&self) -> bool {
        self.sessions.iter().any(|session| session.epoch.is_some())
    }
}
