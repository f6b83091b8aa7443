//! Keeps the tracker in step with the member, and winds the consumer down.

use core::time::Duration;

use kafka_group::member::{self, CloseMode, Identity, Reason};
use kafka_offsets::tracker;

use super::Consumer;
use crate::{Error, Problem, ProblemKind, Storage, problem::Subject, storage::Text};

/// The most of a rebalance's time that is kept back from the application for the last commit.
const COMMIT_RESERVE: Duration = Duration::from_secs(5);
/// How long a hand-over waits for an ack before it says so.
const ACK_PATIENCE: Duration = Duration::from_secs(5);
/// How long a consumer that has failed may take to commit and leave.
const FAILURE_CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A broker evicts an abandoned fetch session in time, so ending one is not worth a long wait.
const SESSION_END_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Vacant,
    Running,
    Closing {
        deadline: Duration,
    },
    /// It is done with the group, and frees what it has taken up in the brokers.
    EndingFetchSessions {
        deadline: Duration,
    },
    /// The application is yet to hear.
    Stopped,
    Told,
}

impl Life {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Closing { .. } | Self::EndingFetchSessions { .. })
    }
}

/// Who the application is told that it is. The member may have moved on by a rebalance of which the
/// application has not heard, and the coordinator must then fence the application's commits.
pub(super) struct ShownIdentity<T> {
    pub member_id: T,
    pub generation: Option<i32>,
}

impl<T: Text> ShownIdentity<T> {
    pub fn set(&mut self, identity: Option<Identity<'_>>) {
        let fits = identity.is_some_and(|it| self.member_id.set(it.member_id).is_ok());
        self.generation = identity.filter(|_| fits).map(|it| it.generation);
    }
}

pub(super) struct Membership<S: Storage> {
    pub life: Life,
    /// The member decides the assignment. Otherwise the application does.
    pub subscribed: bool,
    pub failure: Option<Error>,
    /// The member has partitions for which the tracker has no room until events are taken.
    pub behind: bool,
    pub shown: ShownIdentity<S::Text>,
    /// The member's session deadline, kept at hand because it is checked for every record.
    pub session_ends: Duration,
    /// The generation of the latest assignment.
    pub assigned_in: Option<i32>,
    pub assigned_for: Reason,
    pub revoked_for: Reason,
    pub lost_for: Reason,
    pub max_poll_interval: Duration,
    /// While the application waits for records: when it should ask again, to show that it is there.
    pub ask_again: Option<Duration>,
    /// When to name the record that holds up a hand-over, if one does by then.
    remind_at: Option<Duration>,
}

impl<S: Storage> Membership<S> {
    pub const VACANT: Self = Self {
        life: Life::Vacant,
        subscribed: false,
        failure: None,
        behind: false,
        shown: ShownIdentity { member_id: Text::EMPTY, generation: None },
        session_ends: Duration::MAX,
        assigned_in: None,
        assigned_for: Reason::Requested,
        revoked_for: Reason::Requested,
        lost_for: Reason::Requested,
        max_poll_interval: Duration::MAX,
        ask_again: None,
        remind_at: None,
    };

    pub fn timeout(&self) -> Option<Duration> {
        match self.life {
            Life::Closing { deadline } if !self.subscribed => Some(deadline),
            Life::EndingFetchSessions { deadline } => Some(deadline),
            _ => [self.ask_again, self.remind_at].into_iter().flatten().min(),
        }
    }
}

impl<S: Storage> Consumer<S> {
    /// Passes on what the member and the tracker have to say to each other. Runs after every input.
    pub(super) fn follow_group(&mut self, now: Duration) {
        if !self.membership.life.is_live() {
            return;
        }
        self.follow_cluster(now);
        if matches!(self.membership.life, Life::Closing { .. }) && self.cluster.is_unreachable() {
            // Nothing can be committed, and nobody told.
            self.start_closing(now, CloseMode::Default, Duration::ZERO);
        }
        self.membership.ask_again.take_if(|at| now >= *at);
        if self.membership.subscribed {
            loop {
                while self.follow_member_event(now) {}
                if !self.tracker.poll_released(now) {
                    break;
                }
                self.member.release(now);
            }
            if self.membership.behind {
                self.take_up_assignment(now);
            }
            if self.membership.remind_at.take_if(|at| now >= *at).is_some() {
                self.report_unfinished(&|offset| Some(ProblemKind::Unacked { offset: offset? }));
            }
        } else {
            let released = self.tracker.poll_released(now);
            if matches!(self.membership.life, Life::Closing { deadline } if released || now >= deadline)
            {
                self.stop(now);
            }
        }
        self.follow_cluster(now);
        if let Life::EndingFetchSessions { deadline } = self.membership.life
            && (now >= deadline || !self.has_sessions_to_end())
        {
            self.cluster.close_all();
            self.follow_cluster(now);
            self.membership.life = Life::Stopped;
        }
        self.membership.session_ends = self.member.session_deadline().unwrap_or(Duration::MAX);
        if self.tracker.is_application_up_to_date() {
            self.membership.shown.set(self.member.group_metadata());
        }
    }

    /// The application asks for a record. After a freeze it may do so before the host has let time
    /// pass, and the partitions may be another member's by now.
    #[inline]
    pub(super) fn want_more(&mut self, now: Duration) {
        self.tracker.ack_held();
        self.member.want_more(now);
        if now >= self.membership.session_ends {
            self.handle_timeout(now);
        }
    }

    pub(super) fn start_assignment(&mut self, generation: Option<i32>, reason: Reason) {
        (self.membership.assigned_in, self.membership.assigned_for) = (generation, reason);
        self.tracker.set_generation(generation);
    }

    fn follow_member_event(&mut self, now: Duration) -> bool {
        let Some(event) = self.member.poll_event() else { return false };
        trace!(INFO, "group: {event:?}");
        match event {
            member::Event::Assigned { reason, .. } => {
                self.start_assignment(Some(self.member.identity().generation), reason);
                self.tracker.announce_assignment();
                self.take_up_assignment(now);
            }
            member::Event::Revoke { partitions, reason, deadline, .. } => {
                (self.membership.revoked_for, self.membership.lost_for) = (reason, reason);
                let partitions = partitions.map(|partition| (partition.topic, partition.partition));
                match reason {
                    Reason::Closing => self.tracker.close(),
                    Reason::ProgressDeadline { elapsed, limit, .. } => {
                        self.tracker.revoke_all(now);
                        self.report_slowness(now, elapsed, limit);
                    }
                    _ => {
                        let reserve = COMMIT_RESERVE.min(deadline.saturating_sub(now) / 4);
                        self.tracker.revoke(partitions, deadline.saturating_sub(reserve));
                        self.membership.remind_at = Some(now.saturating_add(ACK_PATIENCE));
                    }
                }
            }
            member::Event::Lost { partitions, reason, .. } => {
                self.membership.lost_for = reason;
                if matches!(reason, Reason::Closing) {
                    self.tracker.close();
                }
                self.tracker
                    .lose(now, partitions.map(|partition| (partition.topic, partition.partition)));
                if let Reason::ProgressDeadline { elapsed, limit, .. } = reason
                    && self.reports.slow_since.is_none()
                {
                    self.report_slowness(now, elapsed, limit);
                }
            }
            member::Event::Problem(error) => {
                self.reports.add(Problem::new(Subject::Group, ProblemKind::Group(error)));
            }
            member::Event::Failed(error) => {
                self.membership.failure.get_or_insert(error.into());
                self.stop(now);
            }
            member::Event::Closed => self.stop(now),
            _ => {}
        }
        true
    }

    fn take_up_assignment(&mut self, now: Duration) {
        let mut assignment = self.member.assignment().filter(|partition| !partition.revoking);
        let taken = assignment.try_for_each(|partition| {
            self.fetcher.assign(&mut self.tracker, partition.topic, partition.partition)
        });
        drop(assignment);
        // Rows of lost partitions come free once the application has heard of the loss.
        let may_pass = matches!(taken, Err(Error::Offsets(tracker::Error::Full { .. })))
            && self.tracker.has_news();
        if !core::mem::replace(&mut self.membership.behind, may_pass) || !may_pass {
            self.cluster.end_metadata_backoff();
        }
        if let Err(error) = taken
            && !may_pass
        {
            self.fail(now, error);
        }
    }

    fn report_slowness(&mut self, now: Duration, elapsed: Duration, limit: Duration) {
        self.report_unfinished(&|offset| Some(ProblemKind::TooSlow { offset, elapsed, limit }));
        self.reports.slow_since = Some(now.saturating_sub(elapsed));
    }

    /// Reports what `kind` makes of the oldest unfinished record of a partition that is to go.
    fn report_unfinished(&mut self, kind: &dyn Fn(Option<i64>) -> Option<ProblemKind>) {
        let mut going = self.tracker.partitions().iter().filter(|view| view.is_revoking());
        let culprit = going.find_map(|view| Some((view, view.lowest_unfinished()?)));
        let subject = culprit
            .map_or(Subject::Group, |(view, _)| Subject::Partition(view.topic(), view.partition()));
        if let Some(kind) = kind(culprit.map(|(_, offset)| offset)) {
            self.reports.add(Problem::new(subject, kind));
        }
    }

    /// Commits what is processed, leaves the group to the others, and ends with `error`.
    pub(super) fn fail(&mut self, now: Duration, error: Error) {
        trace!(ERROR, "the consumer stops: {error}");
        self.membership.failure.get_or_insert(error);
        self.start_closing(now, CloseMode::Leave, FAILURE_CLOSE_TIMEOUT);
    }

    pub(super) fn start_closing(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        let deadline = now.saturating_add(timeout);
        match self.membership.life {
            Life::Running => self.cluster.retry_now(),
            Life::Closing { deadline: earlier } if deadline < earlier => {}
            Life::EndingFetchSessions { deadline: earlier } if deadline < earlier => {
                self.membership.life = Life::EndingFetchSessions { deadline };
                return;
            }
            _ => return,
        }
        self.membership.life = Life::Closing { deadline };
        self.membership.behind = false;
        self.tracker.detach();
        if self.membership.subscribed {
            self.member.close(now, mode, timeout);
        } else {
            (self.membership.revoked_for, self.membership.lost_for) =
                (Reason::Closing, Reason::Closing);
            self.tracker.close();
        }
    }

    fn stop(&mut self, now: Duration) {
        self.tracker.lose_all(now);
        self.fetcher.drop_everything();
        self.close_all_but_new_sessions();
        let mut deadline = now.saturating_add(SESSION_END_TIMEOUT);
        if let Life::Closing { deadline: limit } = self.membership.life {
            deadline = deadline.min(limit);
        }
        (self.membership.life, self.membership.behind) =
            (Life::EndingFetchSessions { deadline }, false);
    }
}
