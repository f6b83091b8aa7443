//! What the application must know.

use core::time::Duration;

use kafka_group::member::Reason;
use kafka_offsets::tracker::{self, CommitReport, Partitions};

use super::{Consumer, group::Life};
use crate::{Error, Problem, ProblemKind, Storage, problem::Subject};

/// Something that the application must know.
///
/// Each partition of an `Assigned` later appears in exactly one `Revoked` or `Lost`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// These partitions are now ours too; there may be none. Each says whether it arrives paused.
    /// Nothing of them is delivered before this event, so it is the moment to seek.
    #[non_exhaustive]
    Assigned {
        /// The new partitions.
        partitions: Partitions<'a>,
        /// What caused the rebalance.
        reason: Reason,
        /// The generation, or under KIP-848 the member epoch, that granted them. Their records
        /// carry it too. There is none for partitions that were assigned by hand.
        generation: Option<i32>,
    },
    /// These are being handed over, and deliver no more. They are still ours: ack their records,
    /// commit if commits are manual, and poll again.
    #[non_exhaustive]
    Revoked {
        /// The partitions that go.
        partitions: Partitions<'a>,
        /// Why they go.
        reason: Reason,
    },
    /// These are no longer ours, and it is too late to commit.
    #[non_exhaustive]
    Lost {
        /// The partitions that are gone.
        partitions: Partitions<'a>,
        /// Why they are gone.
        reason: Reason,
    },
    /// Commits have ended, well or not.
    Committed(CommitReport<'a>),
    /// Something went wrong, and the consumer goes on.
    Problem(Problem<&'a str>),
    /// The consumer has stopped because of an error. This is the last event.
    Failed(Error),
    /// The consumer has closed. This is the last event.
    Closed,
}

impl<S: Storage> Consumer<S> {
    /// Whether [`poll_event`](Self::poll_event) is worth calling. It is cheap enough to ask before
    /// every record.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.tracker.has_news()
            || self.fetcher.has_faults()
            || self.reports.any()
            || self.membership.life == Life::Stopped
    }

    /// The next event. Call it on the application's behalf only: polling again after an
    /// [`Event::Assigned`] or an [`Event::Revoked`] says that the application has dealt with it.
    pub fn poll_event(&mut self, now: Duration) -> Option<Event<'_>> {
        self.troubles.now = now;
        if self.reports.any() {
            return self.poll_report(now).map(Event::Problem);
        }
        if let Some((reading, kind)) = self.fetcher.poll_fault(&self.tracker) {
            let view = self.tracker.partition_at(reading)?;
            let problem = Problem::new(Subject::Partition(view.topic(), view.partition()), kind);
            trace!(WARN, "{problem}");
            return Some(Event::Problem(problem));
        }
        let membership = &mut self.membership;
        Some(match self.tracker.poll_event() {
            Some(tracker::Event::Assigned(partitions)) => {
                membership.shown.set(self.member.group_metadata());
                let (reason, generation) = (membership.assigned_for, membership.assigned_in);
                Event::Assigned { partitions, reason, generation }
            }
            Some(tracker::Event::Revoked(partitions)) => {
                membership.shown.set(self.member.group_metadata());
                Event::Revoked { partitions, reason: membership.revoked_for }
            }
            Some(tracker::Event::Lost(partitions)) => {
                Event::Lost { partitions, reason: membership.lost_for }
            }
            Some(tracker::Event::Committed(report)) => {
                self.troubles.see_commits(&mut self.reports, &report);
                Event::Committed(self.counters.count_failures(report))
            }
            Some(tracker::Event::Notice(view, notice)) => {
                let subject = Subject::Partition(view.topic(), view.partition());
                let kind = ProblemKind::Position { notice, stalled: view.is_stalled() };
                let problem = Problem { subject, kind, needs_attention: notice.skips_records() };
                trace!(WARN, "{problem}");
                Event::Problem(problem)
            }
            None if membership.life == Life::Stopped => {
                membership.life = Life::Told;
                membership.failure.map_or(Event::Closed, Event::Failed)
            }
            _ => return None,
        })
    }

    /// Takes only the report of commits, for a synchronous commit that must leave other events be.
    pub fn poll_commit_report(&mut self) -> Option<CommitReport<'_>> {
        let report = self.tracker.poll_commit_report()?;
        self.troubles.see_commits(&mut self.reports, &report);
        Some(self.counters.count_failures(report))
    }
}
