//! Starting a commit that the application asks for, and waiting for its report.
//!
//! Automatic commits do not come this way: see `kafka-offsets/src/tracker/committer.rs`.

use std::{
    future,
    sync::MutexGuard,
    task::{Poll, Waker},
    time::Duration,
};

use kafka_offsets::tracker::{CommitId, Position};

use super::{
    CommitReport, Error,
    pending::{CommitCaller, PendingCommit},
    shared::{NetworkState, Shared, State},
};

impl CommitCaller {
    fn commit(self, state: &mut State, now: Duration) -> CommitId {
        match self {
            Self::Reader => state.machine.commit(now),
            Self::Other => state.machine.commit_acked(now),
        }
    }

    /// Starts a commit that is reported as an event.
    pub fn start(self, shared: &Shared) -> CommitId {
        let (mut state, now) = shared.lock();
        let id = self.commit(&mut state, now);
        state.async_commits.push(id);
        drop(state);
        shared.wake_network();
        id
    }

    pub fn block(self, shared: &Shared) -> Result<CommitReport, Error> {
        AwaitedCommit::start(shared, self).block()
    }

    pub async fn wait(self, shared: &Shared) -> Result<CommitReport, Error> {
        AwaitedCommit::start(shared, self).wait().await
    }
}

/// A commit that someone waits for.
pub(super) struct AwaitedCommit<'a> {
    shared: &'a Shared,
    id: CommitId,
}

impl<'a> AwaitedCommit<'a> {
    fn start(shared: &'a Shared, caller: CommitCaller) -> Self {
        let (mut state, now) = shared.lock();
        let id = caller.commit(&mut state, now);
        Self::await_report(shared, state, id, caller)
    }

    pub fn of_offsets(
        shared: &'a Shared,
        offsets: &[(&str, i32, Position)],
    ) -> Result<Self, Error> {
        let (mut state, now) = shared.lock();
        let id = state.machine.commit_offsets(now, offsets)?;
        Ok(Self::await_report(shared, state, id, CommitCaller::Other))
    }

    pub fn block(self) -> Result<CommitReport, Error> {
        self.shared.clock.block_on(|waker| self.poll(waker))
    }

    pub async fn wait(self) -> Result<CommitReport, Error> {
        future::poll_fn(|cx| self.poll(cx.waker())).await
    }

    fn await_report(
        shared: &'a Shared,
        mut state: MutexGuard<'_, State>,
        id: CommitId,
        caller: CommitCaller,
    ) -> Self {
        state.sync_commits.push(PendingCommit { id, caller, report: None, is_reported: false });
        drop(state);
        shared.wake_network();
        Self { shared, id }
    }

    fn poll(&self, waker: &Waker) -> Poll<Result<CommitReport, Error>> {
        let (mut state, _) = self.shared.lock();
        if !state.machine.is_complete(self.id) && state.network == NetworkState::Running {
            state.waiting.add(waker);
            return Poll::Pending;
        }
        state.collect_commit_report();
        let report = self.stop_waiting(&mut state).and_then(|own| own.report);
        state.check_network()?;
        Poll::Ready(Error::check_commit(report.ok_or(crate::Error::Closed)?))
    }

    fn stop_waiting(&self, state: &mut State) -> Option<PendingCommit> {
        let at = state.sync_commits.iter().position(|waiting| waiting.id == self.id)?;
        Some(state.sync_commits.swap_remove(at))
    }
}

impl Drop for AwaitedCommit<'_> {
    /// One that is given up goes on, and is reported as an event.
    fn drop(&mut self) {
        let (mut state, _) = self.shared.lock();
        match self.stop_waiting(&mut state) {
            Some(PendingCommit { report: None, .. }) => state.async_commits.push(self.id),
            Some(PendingCommit { report: Some(report), is_reported: false, .. }) => {
                state.report_as_event(report)
            }
            _ => return,
        }
        drop(state);
        self.shared.wake_network();
    }
}
