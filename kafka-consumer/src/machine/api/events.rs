//! What the application must know.

use core::time::Duration;

#[cfg(feature = "share")]
use kafka_group::member::Protocol;
use kafka_group::member::Reason;
use kafka_offsets::tracker::{self, CommitReport, Partitions};
use kafka_wire::{ApiKey, ErrorCode};

use super::consumer::Consumer;
use crate::{Error, Problem, ProblemKind, Storage, machine::lifecycle::Stage, problem::Subject};

/// Something that the application must know.
///
/// Each partition of an `Assigned` later appears in exactly one `Revoked` or `Lost`. A share group has
/// none of those three, since no partition is a member's own.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
    /// With `enable.partition.eof`: every record before the end of a partition has been delivered.
    /// It comes once each time that delivery reaches the end, even if there was no record.
    #[non_exhaustive]
    PartitionEof {
        /// The topic.
        topic: &'a str,
        /// The partition.
        partition: i32,
        /// Where the broker last said that it ends. Under `read_committed` that is the last stable
        /// offset.
        offset: i64,
    },
    /// In a share group: the acknowledgement of these offsets has ended. Each ends exactly once.
    #[cfg(feature = "share")]
    #[non_exhaustive]
    Acknowledged {
        /// The topic.
        topic: &'a str,
        /// The partition.
        partition: i32,
        /// The first offset.
        first_offset: i64,
        /// The last offset.
        last_offset: i64,
        /// What it said of them.
        ack_type: crate::share::AckType,
        /// How it ended.
        outcome: crate::share::Outcome,
    },
    /// In a share group: the settings that the broker has for it. This comes once, after the first join.
    #[cfg(feature = "share")]
    ShareSettings(crate::share::GroupSettings),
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
        #[cfg(feature = "share")]
        if self.cx.is_share() && self.share.has_news(&self.cx) {
            return true;
        }
        self.cx.tracker.has_news()
            || self.fetcher.table.may_have_problems()
            || self.cx.reports.has_unpolled()
            || self.cx.lifecycle.stage() == Stage::Stopped
    }

    /// The next event. Call it on the application's behalf only: polling again after an
    /// [`Event::Assigned`] or an [`Event::Revoked`] says that the application has dealt with it.
    pub fn poll_event(&mut self, now: Duration) -> Option<Event<'_>> {
        self.coordinator.commits.set_time(now);
        if self.cx.reports.has_unpolled() {
            return self.poll_report(now).map(Event::Problem);
        }
        if_share!(self.cx, self.poll_share_event());
        let cx = &mut self.cx;
        if let Some((token, kind)) = self.fetcher.table.poll_problem(&cx.tracker) {
            let problem = Problem::new(Subject::of(&cx.tracker.partition_at(token)?), kind);
            trace!(WARN, "{problem}");
            return Some(Event::Problem(problem));
        }
        let Some(event) = cx.rebalancer.poll_event(&cx.member, &mut cx.tracker) else {
            return Some(
                cx.lifecycle.poll_outcome()?.map_or_else(Event::Failed, |()| Event::Closed),
            );
        };
        Some(match event {
            tracker::Event::Assigned(partitions) => {
                let (reason, generation) = cx.rebalancer.assigned_for();
                Event::Assigned { partitions, reason, generation }
            }
            tracker::Event::Revoked(partitions) => {
                Event::Revoked { partitions, reason: cx.rebalancer.revoked_for() }
            }
            tracker::Event::Lost(partitions) => {
                Event::Lost { partitions, reason: cx.rebalancer.lost_for() }
            }
            tracker::Event::Committed(report) => {
                self.coordinator.commits.note_report(&report, &mut cx.reports);
                Event::Committed(report)
            }
            tracker::Event::Notice(view, notice) => {
                let subject = Subject::of(&view);
                let kind = ProblemKind::Position { notice, stalled: view.is_stalled() };
                let problem = Problem { subject, kind, needs_attention: notice.skips_records() };
                trace!(WARN, "{problem}");
                Event::Problem(problem)
            }
            tracker::Event::PartitionEof(view, offset) => {
                Event::PartitionEof { topic: view.topic(), partition: view.partition(), offset }
            }
            _ => return None,
        })
    }

    /// Takes only the report of commits, for a synchronous commit that must leave other events be.
    pub fn poll_commit_report(&mut self) -> Option<CommitReport<'_>> {
        if_share!(self.cx, self.poll_share_commits());
        let report = self.cx.tracker.poll_commit_report()?;
        self.coordinator.commits.note_report(&report, &mut self.cx.reports);
        Some(report)
    }

    /// The next report. One of a partition needs attention only if that is still held up: the
    /// application may have been busy, and may have sought or lost the partition since.
    fn poll_report(&mut self, now: Duration) -> Option<Problem<&str>> {
        let mut problem = self.cx.reports.poll(now)?;
        let Subject::Partition(topic, partition) = problem.subject else { return Some(problem) };
        let (view, table) = (self.cx.tracker.partition(topic, partition), &mut self.fetcher.table);
        problem.needs_attention &= match problem.kind {
            #[cfg(feature = "share")]
            ProblemKind::Batch { .. } if self.cx.member.protocol() == Protocol::Share => {
                view.is_some_and(|view| self.share.is_held_up(&view))
            }
            // A partition that the topic lacks is timed with the topic.
            ProblemKind::Refused {
                api: ApiKey::METADATA,
                code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            } => true,
            ProblemKind::Refused { .. } => {
                view.is_some_and(|view| table.row_for(&view).health.refusal_timer().is_running())
            }
            ProblemKind::Position { .. } | ProblemKind::Batch { .. } => {
                view.is_some_and(|view| table.row_for(&view).health.blockage(&view).is_some())
            }
            ProblemKind::Waiting(_) => view.is_some(),
            _ => true,
        };
        Some(problem)
    }
}
