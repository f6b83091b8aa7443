//! What the application must know.

use core::time::Duration;

use kafka_group::member::Reason;
use kafka_offsets::tracker::{self, CommitReport, Partitions};

use super::{Consumer, group::Life};
use crate::{Error, Problem, ProblemKind, Storage, problem::Subject, storage::Text};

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

/// Problems that are still to be told: the latest of each sort, since each is reported again if it
/// lasts. Those of single partitions are kept with the partition.
pub(super) struct Reports<S: Storage> {
    slots: [Option<(Problem<S::Name>, Untold)>; 4],
    /// When the application was last seen, while a missed progress deadline is untold.
    pub slow_since: Option<Duration>,
}

type Untold = bool;

impl<S: Storage> Reports<S> {
    pub const NONE: Self = Self { slots: [const { None }; 4], slow_since: None };

    pub fn add(&mut self, problem: Problem<&str>) {
        trace!(WARN, "{problem}");
        let slot = &mut self.slots[match (problem.kind, problem.subject) {
            (ProblemKind::TooSlow { .. }, _) => 0,
            (_, Subject::Group) => 1,
            (_, Subject::Broker(..)) => 2,
            _ => 3,
        }];
        let outranked = matches!(slot, Some((waiting, true)) if waiting.needs_attention());
        if problem.needs_attention() || !outranked {
            *slot = Some((problem.map_name(Text::clipped), true));
        }
    }

    #[inline]
    fn any(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot, Some((_, true))))
    }

    fn poll(&mut self, now: Duration) -> Option<Problem<&str>> {
        let (problem, untold) = self.slots.iter_mut().flatten().find(|(_, untold)| *untold)?;
        *untold = false;
        if let ProblemKind::TooSlow { elapsed, .. } = &mut problem.kind {
            *elapsed = self.slow_since.take().map_or(*elapsed, |since| now.saturating_sub(since));
        }
        Some(problem.map_name(|name| name))
    }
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
    /// [`Event::Revoked`] says that the application has dealt with it.
    pub fn poll_event(&mut self, now: Duration) -> Option<Event<'_>> {
        if self.reports.any() {
            return self.reports.poll(now).map(Event::Problem);
        }
        if let Some((reading, kind)) = self.fetcher.poll_fault(&self.tracker) {
            let view = self.tracker.partition_at(reading)?;
            let subject = Subject::Partition(view.topic(), view.partition());
            trace!(WARN, "{}", Problem { subject, kind });
            return Some(Event::Problem(Problem { subject, kind }));
        }
        let membership = &mut self.membership;
        Some(match self.tracker.poll_event() {
            Some(tracker::Event::Assigned(partitions)) => {
                Event::Assigned { partitions, reason: membership.assigned_for }
            }
            Some(tracker::Event::Revoked(partitions)) => {
                Event::Revoked { partitions, reason: membership.revoked_for }
            }
            Some(tracker::Event::Lost(partitions)) => {
                Event::Lost { partitions, reason: membership.lost_for }
            }
            Some(tracker::Event::Committed(report)) => {
                Event::Committed(self.counters.count_failures(report))
            }
            Some(tracker::Event::Notice(view, notice)) => {
                let subject = Subject::Partition(view.topic(), view.partition());
                let kind = ProblemKind::Position { notice, stalled: view.is_stalled() };
                trace!(WARN, "{}", Problem { subject, kind });
                Event::Problem(Problem { subject, kind })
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
        self.tracker.poll_commit_report().map(|report| self.counters.count_failures(report))
    }
}
