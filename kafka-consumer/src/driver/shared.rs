//! The machine behind a lock, between the application's threads and the network's.

use std::{
    boxed::Box,
    collections::VecDeque,
    io, mem,
    string::String,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Waker,
    time::Duration,
    vec::Vec,
};

use kafka_cluster::network::{Clock, Failures, Notifier};
use kafka_offsets::tracker::{self, Acked, CommitId, Receipt};

use super::{
    CommitReport, Error, Event, Partition, Problem,
    ack_run::{AckOrder, AckRun},
    buffers::Buffers,
    memory::Meter,
    moment::{self, Moment},
    open_runs::OpenRuns,
    pending::{CommitCaller, PendingCommit},
    record::Acker,
    waiting::Waiting,
};
use crate::{Config, Consumer, Heap, tick::Tick};

pub(crate) struct Shared {
    state: Mutex<State>,
    acks: AckRun,
    /// Tells the network that the machine has moved.
    notifier: Notifier,
    pub clock: Clock,
    /// As the application gave them.
    pub offsets: tracker::Config,
    #[cfg(feature = "share")]
    pub is_share: bool,
    #[cfg(feature = "admin")]
    pub(super) host_settings: super::admin_settings::HostSettings,
}

/// The state, and the time.
pub(crate) type Locked<'a> = (MutexGuard<'a, State>, Duration);

pub(crate) struct State {
    pub machine: Consumer<Heap>,
    pub(super) buffers: Buffers,
    pub(super) runs: OpenRuns,
    ack_order: AckOrder,
    pub waiting: Waiting,
    clock: Clock,
    /// The time as it was last read, and the tick just before.
    time: (Tick, Duration),
    /// The machine's revision when the network was last woken, or last looked.
    woken_at: u64,
    /// The network has work that the revision does not show.
    pub must_wake_network: bool,
    /// The commits that someone waits for.
    pub sync_commits: Vec<PendingCommit>,
    /// Those that are to be reported as events.
    pub async_commits: Vec<CommitId>,
    /// Reports for the application that a synchronous commit came across.
    reports: VecDeque<CommitReport>,
    pub failures: Failures,
    pub network: NetworkState,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum NetworkState {
    Running,
    /// It ended because the machine had stopped.
    Ended,
    /// It has ended, or is ending, though nobody asked. With the reason.
    Broken(String),
}

impl Shared {
    pub fn new(
        config: &Config<'_>,
        notifier: Notifier,
        clock: Clock,
        seed: u64,
    ) -> Result<Self, Error> {
        let mut machine = Consumer::new(config, seed)?;
        machine.set_wall_clock(clock.now(), clock.wall());
        let state = State {
            machine,
            buffers: Buffers::new(Meter::new(
                config.offsets.max_in_flight_bytes(),
                notifier.clone(),
            )),
            runs: OpenRuns::default(),
            ack_order: AckOrder::default(),
            waiting: Waiting::default(),
            clock: clock.clone(),
            time: Default::default(),
            woken_at: 0,
            must_wake_network: false,
            sync_commits: Vec::new(),
            async_commits: Vec::new(),
            reports: VecDeque::new(),
            failures: Failures::default(),
            network: NetworkState::Running,
        };
        Ok(Self {
            state: Mutex::new(state),
            acks: AckRun::default(),
            notifier,
            clock,
            offsets: config.offsets,
            #[cfg(feature = "share")]
            is_share: config.is_share(),
            #[cfg(feature = "admin")]
            host_settings: super::admin_settings::HostSettings::new(config),
        })
    }

    /// Locks the machine for any call, which ends the runs that are being read.
    ///
    /// The time is read inside the lock, so the machine never sees it go back.
    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.end_runs();
        state.time = moment::read(&self.clock);
        self.with_collected_acks(state)
    }

    /// Locks the machine for the calls that runs go on through. The time may be a tick old, as the
    /// clock costs more than an ack does.
    #[inline]
    pub fn lock_beside_runs(&self) -> Locked<'_> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if Tick::now() != state.time.0 {
            state.time = moment::read(&self.clock);
        }
        self.with_collected_acks(state)
    }

    #[inline]
    fn with_collected_acks<'a>(&self, mut state: MutexGuard<'a, State>) -> Locked<'a> {
        let now = state.time.1;
        if let Some(receipts) = self.acks.end(&mut state.ack_order) {
            state.machine.ack_run(now, receipts);
        }
        (state, now)
    }

    /// Unlocks, and wakes the network if it has work.
    #[inline]
    pub fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let revision = state.machine.revision();
        let has_moved = mem::replace(&mut state.woken_at, revision) != revision;
        let must_wake = has_moved | mem::take(&mut state.must_wake_network);
        drop(state);
        if must_wake {
            self.wake_network();
        }
    }

    /// Passes on acks, for the partition at `index` or for any. If they make room, the readers are
    /// woken from here: at a limit that is so for every ack, and the network has no part in it.
    #[inline]
    pub fn with_acks<R>(
        &self,
        index: Option<usize>,
        ack: impl FnOnce(&mut State, Duration) -> R,
    ) -> R {
        let (mut state, now) = self.lock_beside_runs();
        let (before, was_at_limit) =
            (state.machine.delivery_revision(), state.machine.is_at_limit());
        let result = ack(&mut state, now);
        if state.machine.delivery_revision() != before {
            self.wake_readers(state, now, index.filter(|_| !was_at_limit));
        }
        result
    }

    #[inline(never)]
    fn ack_under_lock(&self, receipt: Receipt) -> Acked {
        self.with_acks(Some(receipt.index()), |State { machine, ack_order, .. }, now| {
            let acked = machine.ack(now, receipt);
            self.acks.follow(ack_order, receipt, || machine.collectable_after(receipt));
            acked
        })
    }

    #[inline(never)]
    fn wake_readers(&self, mut state: MutexGuard<'_, State>, now: Duration, index: Option<usize>) {
        let State { waiting, machine, .. } = &mut *state;
        let mut wakers = Vec::new();
        if waiting.application.is_some() {
            waiting.wake_application(&mut wakers);
        }
        // If time must pass first, the network is about to see to that, and to the readers.
        if !machine.must_check_session(now) {
            waiting.wake_splits(index, machine, now, &mut wakers);
        }
        self.unlock(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    pub fn wake_network(&self) {
        self.notifier.notify();
    }
}

impl Acker for Shared {
    #[inline]
    fn ack(&self, receipt: Receipt) -> Acked {
        if self.acks.add(receipt) { Acked::Processed } else { self.ack_under_lock(receipt) }
    }

    #[cfg(feature = "share")]
    fn decide(&self, receipt: Receipt, verdict: super::record::Verdict) -> Result<Acked, Error> {
        Ok(self.with_acks(None, |state, now| verdict(&mut state.machine, now, receipt))?)
    }
}

impl State {
    #[inline]
    pub fn end_runs(&mut self) {
        self.runs.end_all(&mut self.machine);
    }

    /// When the time was last read.
    #[inline]
    pub(super) fn moment(&self) -> Moment {
        Moment::of(&self.clock, self.time)
    }

    #[inline]
    pub fn update_bytes_in_flight(&mut self) {
        self.machine.set_bytes_in_flight(self.buffers.meter.bytes());
    }

    /// Asks on behalf of those who wait, since an application that waits for us is not stalled. Adds
    /// the wakers of those who should look.
    pub fn poll_for_application(&mut self, now: Duration, wakers: &mut Vec<Waker>) {
        self.machine.set_wall_clock(now, self.clock.wall());
        self.buffers.drop_stale(&self.machine);
        self.update_bytes_in_flight();
        if self.sync_commits.iter().any(|waiting| waiting.caller == CommitCaller::Reader) {
            self.machine.progress(now);
        }
        let awaited = self.waiting.application;
        if awaited.is_some_and(|it| it.is_there(&mut self.machine, now) || self.has_news())
            || self.sync_commits.iter().any(|waiting| self.machine.is_complete(waiting.id))
        {
            self.waiting.wake_application(wakers);
        }
        self.waiting.wake_splits(None, &mut self.machine, now, wakers);
        self.woken_at = self.machine.revision();
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.machine.has_news() || !self.reports.is_empty()
    }

    /// The next event that is not a record.
    pub fn poll_event(&mut self, now: Duration) -> Result<Option<Event<'static>>, Error> {
        self.collect_commit_report();
        if let Some(report) = self.reports.pop_front() {
            return Ok(Some(Event::Committed(report)));
        }
        let Some(event) = self.machine.poll_event(now) else { return Ok(None) };
        Ok(Some(match event {
            crate::Event::Assigned { partitions, reason, generation } => {
                Event::Assigned { partitions: Partition::list(partitions), reason, generation }
            }
            crate::Event::Revoked { partitions, reason } => {
                Event::Revoked { partitions: Partition::list(partitions), reason }
            }
            crate::Event::Lost { partitions, reason } => {
                Event::Lost { partitions: Partition::list(partitions), reason }
            }
            crate::Event::PartitionEof { topic, partition, offset } => {
                Event::PartitionEof { topic: topic.into(), partition, offset }
            }
            #[cfg(feature = "share")]
            crate::Event::Acknowledged {
                topic,
                partition,
                first_offset,
                last_offset,
                ack_type,
                outcome,
            } => {
                let topic = topic.into();
                Event::Acknowledged {
                    topic,
                    partition,
                    first_offset,
                    last_offset,
                    ack_type,
                    outcome,
                }
            }
            #[cfg(feature = "share")]
            crate::Event::ShareSettings(settings) => Event::ShareSettings(settings),
            crate::Event::Committed(report) => Event::Committed(CommitReport::of(&report)),
            crate::Event::Problem(problem) => {
                let problem = problem.map_name(String::from);
                Event::Problem(Box::new(Problem::new(problem, &self.machine, &self.failures)))
            }
            crate::Event::Failed(error) => return Err(error.into()),
            crate::Event::Closed => Event::Closed,
        }))
    }

    /// Gives the machine's report to the commits that wait for it, and to the application if any
    /// part of it is nobody else's.
    pub fn collect_commit_report(&mut self) {
        let Some(report) = self.machine.poll_commit_report() else { return };
        let report = CommitReport::of(&report);
        for waiting in self.sync_commits.iter_mut().filter(|it| report.covers(it.id)) {
            waiting.report = Some(report.clone());
        }
        let waiting = self.async_commits.len();
        self.async_commits.retain(|&id| !report.covers(id));
        if report.is_automatic() || self.async_commits.len() < waiting {
            self.report_as_event(report);
        }
    }

    /// Makes an event of a report.
    pub fn report_as_event(&mut self, report: CommitReport) {
        self.sync_commits.iter_mut().for_each(|it| it.is_reported |= report.covers(it.id));
        self.reports.push_back(report);
    }

    /// The network ends. Unless the machine has stopped, that is an error for the application.
    pub fn end_network(&mut self, reason: &str) {
        if self.network == NetworkState::Running {
            self.network = match self.machine.is_stopped() {
                true => NetworkState::Ended,
                false => NetworkState::Broken(reason.into()),
            };
        }
    }

    /// With no heartbeats and no commits, nothing may be delivered, and no call may seem to succeed.
    #[inline]
    pub fn check_network(&self) -> Result<(), Error> {
        match &self.network {
            NetworkState::Broken(reason) => Err(io::Error::other(reason.clone()).into()),
            NetworkState::Running | NetworkState::Ended => Ok(()),
        }
    }
}
