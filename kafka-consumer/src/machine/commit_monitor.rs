//! How commits have gone: figures for the statistics, and a report if they keep failing.
//!
//! When and what to commit is decided in `kafka-offsets/src/tracker/committer.rs`.

use core::time::Duration;

use kafka_cluster::TroubleTimer;
use kafka_offsets::tracker::{CommitError, CommitReport};

use super::reports::Reports;
use crate::{Problem, ProblemKind, Storage, problem::Subject};

#[derive(Debug)]
pub(super) struct CommitMonitor {
    /// The latest time that is known. Reports of commits and statistics are asked for without one.
    now: Duration,
    /// A partition that is refused is in every later commit, so one timer serves them all.
    failure_timer: TroubleTimer,
    sent_at: Duration,
    latency: Option<Duration>,
    /// When the coordinator last accepted every offset of a commit.
    accepted_at: Option<Duration>,
    answered: u64,
    failed: u64,
}

impl CommitMonitor {
    pub const NEW: Self = Self {
        now: Duration::ZERO,
        failure_timer: TroubleTimer::STOPPED,
        sent_at: Duration::ZERO,
        latency: None,
        accepted_at: None,
        answered: 0,
        failed: 0,
    };

    pub fn set_time(&mut self, now: Duration) {
        self.now = now;
    }

    pub fn time(&self) -> Duration {
        self.now
    }

    pub fn note_sent(&mut self, now: Duration) {
        self.sent_at = now;
    }

    pub fn note_answered(&mut self, now: Duration, is_accepted: bool) {
        let latency = now.saturating_sub(self.sent_at);
        trace!(DEBUG, "a commit is answered after {latency:?}");
        self.answered += 1;
        self.latency = Some(latency);
        if is_accepted {
            self.accepted_at = Some(now);
        }
    }

    /// A report is on its way to the application.
    pub fn note_report<S: Storage>(&mut self, report: &CommitReport<'_>, reports: &mut Reports<S>) {
        use CommitError::{LeftOut, Refused, TimedOut};
        if !report.is_success() {
            trace!(WARN, "a commit failed: {:?}", report.results().find(|it| it.result.is_err()));
            self.failed += 1;
        }
        let mut is_any_accepted = false;
        for of in report.results() {
            if let Err(error @ (Refused { .. } | TimedOut | LeftOut)) = of.result {
                let subject = Subject::Partition(of.topic, of.partition);
                let problem = Problem::new(subject, ProblemKind::CommitRefused(error));
                return reports.raise(self.now, &mut self.failure_timer, problem);
            }
            is_any_accepted |= of.result.is_ok();
        }
        if is_any_accepted && self.failure_timer.stop() {
            reports.mark_as_over(&|problem| matches!(problem.kind, ProblemKind::CommitRefused(_)));
        }
    }

    /// Whether the last commit failed.
    pub fn is_failing(&self) -> bool {
        self.failure_timer.is_running()
    }

    pub fn latency(&self) -> Option<Duration> {
        self.latency
    }

    pub fn accepted_at(&self) -> Option<Duration> {
        self.accepted_at
    }

    pub fn answered(&self) -> u64 {
        self.answered
    }

    pub fn failed(&self) -> u64 {
        self.failed
    }
}
