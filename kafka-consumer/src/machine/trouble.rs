//! Times what keeps the member from its group, topics and partitions from being read, and offsets
//! from being committed, so that trouble which lasts is reported as needing attention.

use core::time::Duration;

use kafka_cluster::TroubleTimer;
use kafka_offsets::tracker::{CommitError, CommitReport, Notice, ReadToken, TopicKey};
use kafka_wire::{ApiKey, ErrorCode};

use super::{Consumer, group::Life, reports::Reports};
use crate::{
    Problem, ProblemKind, Storage,
    problem::Subject,
    storage::{List, Text},
};

/// How often partitions and the member are looked at, unless `request.timeout.ms` is very short.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// Most transactions are far shorter, and waiting for those is not worth a word.
const LONG_TRANSACTION: Duration = Duration::from_secs(5);
/// A topic is not reported at its first refusals. It may have just been created, and another broker
/// has its say first.
const REFUSALS_BEFORE_REPORT: u8 = 4;

pub(super) struct Troubles<S: Storage> {
    /// The latest time that is known, since a report of commits is taken without one.
    pub now: Duration,
    check_at: Option<Duration>,
    /// Topics beyond its capacity take their turn when one of these is mended.
    topics: S::Reports<RefusedTopic<S::Name>>,
    commits: TroubleTimer,
    pub group: TroubleTimer,
}

struct RefusedTopic<Name> {
    name: Name,
    timer: TroubleTimer,
    refusals: u8,
    code: ErrorCode,
    /// The whole topic is unknown. Otherwise it is forbidden, or lacks a partition.
    is_missing: bool,
    is_reported: bool,
    is_in_latest_reply: bool,
}

impl<S: Storage> Troubles<S> {
    pub const NONE: Self = Self {
        now: Duration::ZERO,
        check_at: None,
        topics: List::EMPTY,
        commits: TroubleTimer::STOPPED,
        group: TroubleTimer::STOPPED,
    };

    pub fn timeout(&self) -> Option<Duration> {
        self.check_at
    }

    /// The error with which the last Metadata reply refused a topic, or a partition of it.
    pub fn topic_refusal(&self, name: &str) -> Option<ErrorCode> {
        self.topics.iter().find(|topic| *topic.name == *name).map(|topic| topic.code)
    }

    /// Whether the last commit failed, so that they are being timed.
    pub fn are_commits_failing(&self) -> bool {
        self.commits.is_running()
    }

    /// A Metadata reply says that a topic, or a partition of it, is missing or forbidden.
    pub fn see_refused_topic(
        &mut self,
        reports: &mut Reports<S>,
        now: Duration,
        subject: Subject<&str>,
        code: ErrorCode,
    ) {
        let problem = Problem::new(subject, ProblemKind::Refused { api: ApiKey::METADATA, code });
        let name = S::Name::clipped(problem.topic().unwrap_or_default());
        let index = self.topics.iter().position(|topic| *topic.name == *name);
        let index = index.unwrap_or(self.topics.len());
        if index == self.topics.len() && index < Reports::<S>::CAPACITY {
            _ = self.topics.append(RefusedTopic {
                name,
                timer: TroubleTimer::STOPPED,
                refusals: 0,
                code,
                is_missing: false,
                is_reported: false,
                is_in_latest_reply: false,
            });
        }
        let Some(topic) = self.topics.get_mut(index) else { return };
        (topic.refusals, topic.is_in_latest_reply) = (topic.refusals.saturating_add(1), true);
        topic.code = code;
        topic.is_missing =
            matches!(subject, Subject::Topic(_)) && code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        if topic.refusals >= REFUSALS_BEFORE_REPORT && !topic.is_reported {
            topic.is_reported = reports.add(problem);
        }
        reports.raise(now, &mut topic.timer, problem);
    }

    /// The topics that more than one reply, and broker if there is another, has called unknown.
    pub fn deleted_topics(&self) -> impl Iterator<Item = &str> {
        let is_deleted =
            |it: &&RefusedTopic<_>| it.is_missing && it.refusals >= REFUSALS_BEFORE_REPORT;
        self.topics.iter().filter(is_deleted).map(|topic| &*topic.name)
    }

    /// A whole Metadata reply has been seen, so the topics that it did not refuse are mended.
    pub fn forget_mended_topics(&mut self, reports: &mut Reports<S>) {
        for index in (0..self.topics.len()).rev() {
            let topic = &mut self.topics[index];
            if core::mem::take(&mut topic.is_in_latest_reply) {
                continue;
            }
            if topic.timer.stop() {
                reports.mark_as_over(&|problem| {
                    matches!(problem.kind, ProblemKind::Refused { api: ApiKey::METADATA, .. })
                        && problem.topic() == Some(&topic.name)
                });
            }
            self.topics.remove_unordered(index);
        }
    }

    /// A partition that is refused is in every later commit, so one timer serves them all.
    pub fn see_commits(&mut self, reports: &mut Reports<S>, report: &CommitReport<'_>) {
        use CommitError::{LeftOut, Refused, TimedOut};
        let mut is_any_accepted = false;
        for of in report.results() {
            if let Err(error @ (Refused { .. } | TimedOut | LeftOut)) = of.result {
                let subject = Subject::Partition(of.topic, of.partition);
                let problem = Problem::new(subject, ProblemKind::CommitRefused(error));
                return reports.raise(self.now, &mut self.commits, problem);
            }
            is_any_accepted |= of.result.is_ok();
        }
        if is_any_accepted && self.commits.stop() {
            reports.mark_as_over(&|problem| matches!(problem.kind, ProblemKind::CommitRefused(_)));
        }
    }
}

impl<S: Storage> Consumer<S> {
    pub(super) fn handle_trouble_timeout(&mut self, now: Duration) {
        self.troubles.now = now;
        if self.troubles.check_at.is_some_and(|at| now < at) {
            return;
        }
        let is_in_use = self.membership.life == Life::Running
            && (self.membership.subscribed || !self.tracker.partitions().is_empty());
        let interval = (self.reports.limit / 4).clamp(SHORTEST_CHECK_INTERVAL, CHECK_INTERVAL);
        let next = is_in_use.then(|| now.saturating_add(interval));
        // After its last partition has gone, one more look reports the waits that have ended.
        let was_in_use = core::mem::replace(&mut self.troubles.check_at, next).is_some();
        if was_in_use && self.membership.life == Life::Running {
            self.check_held_up_partitions(now);
            self.check_waits(now);
        }
    }

    fn check_held_up_partitions(&mut self, now: Duration) {
        for view in self.tracker.partitions().iter() {
            let feed = self.fetcher.feed_for(&view);
            let trouble = feed.trouble(&view);
            if let Some(kind) = trouble.filter(|_| !view.is_paused()) {
                let subject = Subject::Partition(view.topic(), view.partition());
                self.reports.raise(now, &mut feed.trouble_timer, Problem::new(subject, kind));
            } else {
                feed.trouble_timer.stop();
            }
        }
    }

    /// A fetch has been answered with no error for this partition, and may have shown that it waits
    /// for a transaction. That needs nobody: its coordinator ends it at its timeout.
    pub(super) fn time_transaction(&mut self, now: Duration, reading: ReadToken) {
        let Some(view) = self.tracker.partition_at(reading) else { return };
        let Some(notice @ Notice::OpenTransaction { offset, .. }) = view.held_up_by() else {
            return;
        };
        let (start, timer) = &mut self.fetcher.feed_for(&view).transaction;
        if core::mem::replace(start, offset) != offset {
            timer.stop();
        }
        let subject = Subject::Partition(view.topic(), view.partition());
        let problem = Problem::new(subject, ProblemKind::Position { notice, stalled: false });
        self.reports.add_after(now, timer, LONG_TRANSACTION.min(self.reports.limit), problem);
    }

    pub(super) fn time_member_refusal(&mut self, now: Duration) {
        match self.member.refusal() {
            Some((error, at)) if at >= now => {
                self.time_group_refusal(now, Some(ProblemKind::Group(error)))
            }
            // This reply was no refusal, but a join must be followed by a sync to end the trouble.
            Some(_) => {}
            None => self.time_group_refusal(now, None),
        }
    }

    /// A reply has refused a partition. Only replies are timed, since behind a slow handler the next
    /// fetch can be long in coming.
    pub(super) fn time_refused_partition(
        &mut self,
        now: Duration,
        topic: TopicKey,
        partition: i32,
        api: ApiKey,
        code: ErrorCode,
    ) {
        let Some(view) = self.tracker.partition_of(topic, partition) else { return };
        let feed = self.fetcher.feed_for(&view);
        feed.refusal = Some(code);
        let subject = Subject::Partition(view.topic(), partition);
        let problem = Problem::new(subject, ProblemKind::Refused { api, code });
        self.reports.raise(now, &mut feed.refusal_timer, problem);
    }

    /// Metadata has said who leads a partition, or that nobody does.
    pub(super) fn time_leaderless(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        has_leader: bool,
    ) {
        const NO_LEADER: ErrorCode = ErrorCode::LEADER_NOT_AVAILABLE;
        let Some(view) = self.tracker.partition(topic, partition) else { return };
        let feed = self.fetcher.feed_for(&view);
        if !has_leader {
            self.time_refused_partition(
                now,
                view.topic_key(),
                partition,
                ApiKey::METADATA,
                NO_LEADER,
            );
        } else if feed.refusal == Some(NO_LEADER) {
            feed.end_refusal();
        }
    }

    /// The coordinator, or the broker that was asked for it, has answered: with a refusal, or not.
    pub(super) fn time_group_refusal(&mut self, now: Duration, refusal: Option<ProblemKind>) {
        if let Some(kind) = refusal {
            self.reports.raise(now, &mut self.troubles.group, Problem::new(Subject::Group, kind));
        } else if self.troubles.group.stop() {
            self.reports.mark_as_over(&|problem| problem.subject == Subject::Group);
        }
    }

    /// The next report. One of a partition needs attention only if that is still held up: the
    /// application may have been busy, and may have sought or lost the partition since.
    pub(super) fn poll_report(&mut self, now: Duration) -> Option<Problem<&str>> {
        let mut problem = self.reports.poll(now)?;
        let Subject::Partition(topic, partition) = problem.subject else { return Some(problem) };
        let view = self.tracker.partition(topic, partition);
        problem.needs_attention &= match problem.kind {
            // A partition that the topic lacks is timed with the topic.
            ProblemKind::Refused {
                api: ApiKey::METADATA,
                code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            } => true,
            ProblemKind::Refused { .. } => {
                view.is_some_and(|view| self.fetcher.feed_for(&view).refusal_timer.is_running())
            }
            ProblemKind::Position { .. } | ProblemKind::Batch { .. } => {
                view.is_some_and(|view| self.fetcher.feed_for(&view).trouble(&view).is_some())
            }
            ProblemKind::Waiting(_) => view.is_some(),
            _ => true,
        };
        Some(problem)
    }
}
