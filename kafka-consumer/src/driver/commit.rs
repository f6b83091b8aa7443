//! Commits that are waited for, and their reports.

use std::{
    boxed::Box,
    fmt, future,
    ops::Range,
    string::String,
    task::{Poll, Waker},
    thread::{self, JoinHandle},
    time::Duration,
    vec::Vec,
};

use kafka_cluster::network::thread_waker;
use kafka_group::member::CloseMode;
use kafka_offsets::tracker::{self, CommitError, CommitId};

use super::{
    Error, Event, Handle, Problem,
    shared::{NetworkState, Shared, State},
};

/// How commits ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitReport {
    ids: Range<CommitId>,
    results: Vec<CommitResult>,
}

/// What became of one partition in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitResult {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset that was to be committed.
    pub offset: i64,
    /// Whether it was.
    pub result: Result<(), CommitError>,
}

impl CommitReport {
    pub(super) fn of(report: &tracker::CommitReport<'_>) -> Self {
        let results = report.results().map(|of| CommitResult {
            topic: of.topic.into(),
            partition: of.partition,
            offset: of.offset,
            result: of.result,
        });
        Self { ids: report.ids(), results: results.collect() }
    }

    pub(super) fn is_automatic(&self) -> bool {
        self.ids.is_empty()
    }

    /// Whether this is the report of that commit.
    pub fn covers(&self, commit: CommitId) -> bool {
        self.ids.contains(&commit)
    }

    /// The result of each partition that had something to commit.
    pub fn results(&self) -> &[CommitResult] {
        &self.results
    }

    /// Whether every partition was committed.
    pub fn is_success(&self) -> bool {
        self.results.iter().all(|partition| partition.result.is_ok())
    }
}

impl fmt::Display for CommitReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut failures = self.results.iter().filter_map(|of| Some((of, of.result.err()?)));
        let Some((first, error)) = failures.next() else {
            return write!(f, "{} partitions were committed", self.results.len());
        };
        let (topic, partition, offset) =
            (first.topic.escape_debug(), first.partition, first.offset);
        write!(f, "offset {offset} of {topic}-{partition} was not committed: {error}")?;
        match failures.count() {
            0 => Ok(()),
            more => write!(f, " (and {more} more partitions failed)"),
        }
    }
}

/// Who asks for a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asker {
    /// The one who takes the records. It has finished the one in hand, and while it waits it counts
    /// as making progress.
    Reader,
    /// Anyone with a [`Handle`].
    Other,
}

impl Asker {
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
        let (commit, waker) = (Awaited::start(shared, self), thread_waker());
        loop {
            match commit.poll(&waker) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => thread::park(),
            }
        }
    }

    pub async fn wait(self, shared: &Shared) -> Result<CommitReport, Error> {
        let commit = Awaited::start(shared, self);
        future::poll_fn(|cx| commit.poll(cx.waker())).await
    }
}

/// The shared half of an [`Awaited`].
pub(crate) struct Waiting {
    pub id: CommitId,
    pub asker: Asker,
    pub report: Option<CommitReport>,
    /// The report has gone out as an event too.
    pub is_told: bool,
}

/// A commit that someone waits for.
struct Awaited<'a> {
    shared: &'a Shared,
    id: CommitId,
}

impl<'a> Awaited<'a> {
    fn start(shared: &'a Shared, asker: Asker) -> Self {
        let (mut state, now) = shared.lock();
        let id = asker.commit(&mut state, now);
        state.sync_commits.push(Waiting { id, asker, report: None, is_told: false });
        drop(state);
        shared.wake_network();
        Self { shared, id }
    }

    fn poll(&self, waker: &Waker) -> Poll<Result<CommitReport, Error>> {
        let (mut state, _) = self.shared.lock();
        if !state.machine.is_complete(self.id) && state.network == NetworkState::Running {
            state.wake_later(waker);
            return Poll::Pending;
        }
        state.collect_commit_report();
        let report = self.stop_waiting(&mut state).and_then(|own| own.report);
        state.check_network()?;
        Poll::Ready(match report {
            Some(report) if report.is_success() => Ok(report),
            Some(report) => Err(Error::Commit(report)),
            None => Err(crate::Error::Closed.into()),
        })
    }

    fn stop_waiting(&self, state: &mut State) -> Option<Waiting> {
        let at = state.sync_commits.iter().position(|waiting| waiting.id == self.id)?;
        Some(state.sync_commits.swap_remove(at))
    }
}

impl Drop for Awaited<'_> {
    /// One that is given up goes on, and is reported as an event.
    fn drop(&mut self) {
        let (mut state, _) = self.shared.lock();
        match self.stop_waiting(&mut state) {
            Some(Waiting { report: None, .. }) => state.async_commits.push(self.id),
            Some(Waiting { report: Some(report), is_told: false, .. }) => state.tell(report),
            _ => return,
        }
        drop(state);
        self.shared.wake_network();
    }
}

/// A close that someone waits for. Its outcome is that of its last commit.
pub(crate) struct Closing {
    failed_commit: Option<CommitReport>,
    /// Records that are gone are reported once, so a close must not pass over the report.
    gap: Option<Box<Problem>>,
}

impl Closing {
    pub const TIMEOUT: Duration = Duration::from_secs(30);
    /// A drop may be a panic's, which should not linger.
    const DROP_TIMEOUT: Duration = Duration::from_secs(5);

    pub fn start(handle: &Handle, timeout: Duration) -> Self {
        handle.start_close(CloseMode::Default, timeout);
        Self { failed_commit: None, gap: None }
    }

    pub fn start_on_drop(handle: &Handle) {
        handle.start_close(CloseMode::Default, Self::DROP_TIMEOUT);
    }

    /// Closes, and waits for the network's thread to end.
    pub fn finish_on_drop(handle: &Handle, network: Option<JoinHandle<()>>) {
        Self::start_on_drop(handle);
        // A panic there has been printed already.
        _ = network.map(JoinHandle::join);
    }

    /// Takes the next event, and gives the outcome once there is one.
    pub fn follow(&mut self, event: Result<Option<Event<'_>>, Error>) -> Option<Result<(), Error>> {
        match event {
            Ok(Some(Event::Committed(report))) => {
                self.failed_commit = Some(report).filter(|it| !it.is_success())
            }
            Ok(Some(Event::Problem(problem))) if problem.skips_records() => {
                self.gap.get_or_insert(problem);
            }
            Ok(Some(Event::Closed)) => return Some(self.outcome()),
            Err(error) if error.is_closed() => return Some(self.outcome()),
            Err(error) => return Some(Err(error)),
            Ok(_) => {}
        }
        None
    }

    fn outcome(&mut self) -> Result<(), Error> {
        let failure = self.gap.take().map(Error::Problem);
        failure.or(self.failed_commit.take().map(Error::Commit)).map_or(Ok(()), Err)
    }
}
