//! The machine behind a lock, between the application's threads and the network's.

use std::{
    boxed::Box,
    collections::VecDeque,
    io,
    string::String,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    task::Waker,
    time::Duration,
    vec::Vec,
};

use bytes::Bytes;
use kafka_cluster::network::{self, Clock, Failures, Notifier};
use kafka_offsets::tracker::CommitId;

use super::{
    CommitReport, Error, Event, Partition, Problem,
    clock::wall_clock,
    pending::{CommitCaller, PendingCommit},
};
use crate::{Config, Consumer, Heap};

/// The value of [`Shared::leased`] while there is no lease.
const NO_LEASE: u64 = u64::MAX;

pub(crate) struct Shared {
    state: Mutex<State>,
    /// How far the application has got with its lease: the count of records in the high half, and
    /// the distance in offsets in the low. Whoever locks the machine ends the lease.
    leased: AtomicU64,
    /// Tells the network that the machine has moved.
    notifier: Notifier,
    clock: Clock,
    #[cfg(feature = "admin")]
    pub(super) host_settings: super::admin_settings::HostSettings,
}

pub(crate) struct State {
    pub machine: Consumer<Heap>,
    /// The frames that the machine has asked us to keep, by id.
    pub frames: Vec<Bytes>,
    /// The application waits for a record, and has not been woken since it asked.
    pub awaits_records: bool,
    /// Those who wait for a record, an event or a commit.
    pub wakers: Vec<Waker>,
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
    pub fn new(config: &Config<'_>, notifier: Notifier) -> Result<Self, Error> {
        let mut machine = Consumer::new(config, network::seed()?)?;
        machine.set_wall_clock(Duration::ZERO, wall_clock());
        let state = State {
            machine,
            frames: Vec::new(),
            awaits_records: false,
            wakers: Vec::new(),
            sync_commits: Vec::new(),
            async_commits: Vec::new(),
            reports: VecDeque::new(),
            failures: Failures::default(),
            network: NetworkState::Running,
        };
        Ok(Self {
            state: Mutex::new(state),
            leased: AtomicU64::new(NO_LEASE),
            notifier,
            clock: Clock::start(),
            #[cfg(feature = "admin")]
            host_settings: super::admin_settings::HostSettings::new(config),
        })
    }

    /// Locks the machine and ends any lease. The tracker hears of the records that were taken under
    /// it, which acks all but the last.
    ///
    /// The time is read inside the lock, so the machine never sees it go back.
    #[inline]
    pub fn lock(&self) -> (MutexGuard<'_, State>, Duration) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.clock.now();
        if self.is_leased() {
            let taken = self.leased.swap(NO_LEASE, Ordering::Relaxed);
            state.machine.catch_up((taken >> 32) as u32, taken as u32);
        }
        (state, now)
    }

    #[inline(always)]
    pub fn is_leased(&self) -> bool {
        self.leased.load(Ordering::Relaxed) != NO_LEASE
    }

    /// Starts a lease. The lock orders this with its end, and `leased` guards no other memory.
    pub fn start_lease(&self, _locked: &mut State) {
        self.leased.store(0, Ordering::Relaxed);
    }

    /// Counts one more record, `step` offsets after the one before, unless the lease has ended.
    #[inline]
    pub fn take_leased(&self, step: u32) -> bool {
        let taken = self.leased.load(Ordering::Relaxed);
        let next = taken.wrapping_add(1 << 32 | u64::from(step));
        taken != NO_LEASE
            && self
                .leased
                .compare_exchange(taken, next, Ordering::Relaxed, Ordering::Relaxed)
                .is_ok()
    }

    pub fn wake_network(&self) {
        self.notifier.notify();
    }
}

impl State {
    /// An application that waits for us is not stalled. Says whether a waiting thread should look.
    pub fn poll_for_application(&mut self, now: Duration) -> bool {
        self.machine.set_wall_clock(now, wall_clock());
        if self.sync_commits.iter().any(|waiting| waiting.caller == CommitCaller::Reader) {
            self.machine.progress(now);
        }
        let has_batch = self.awaits_records && self.machine.poll_batch(now).is_some();
        has_batch
            || (self.awaits_records && self.has_news())
            || self.sync_commits.iter().any(|waiting| self.machine.is_complete(waiting.id))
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
            crate::Event::Committed(report) => Event::Committed(CommitReport::of(&report)),
            crate::Event::Problem(problem) => {
                Event::Problem(Box::new(Problem::new(&problem, &self.failures)))
            }
            crate::Event::Failed(error) => return Err(error.into()),
            crate::Event::Closed => Event::Closed,
        }))
    }

    pub fn wake_later(&mut self, waker: &Waker) {
        if !self.wakers.iter().any(|known| known.will_wake(waker)) {
            self.wakers.push(waker.clone());
        }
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
