//! When a wait is reported: after a limit, each time that its age has doubled, and at its end.

use core::time::Duration;

use kafka_cluster::TroubleTimer;
use kafka_wire::ErrorCode;

use crate::{
    Awaited, LastAnswer, Problem, ProblemKind, Storage, Wait, machine::reports::Reports,
    problem::Subject,
};

/// The brokers' check of a leader ends by itself within 30 s, unless no second broker answers. So a wait
/// that is partly for such a check needs nobody until it is older than this.
const LEADER_CHECK_SECONDS: u16 = 40;
/// An offset that a dead producer has left pending is stable once its transaction has timed out, which
/// Kafka by default lets take 15 minutes.
const PENDING_OFFSET_SECONDS: u16 = 930;

/// What a check of something that waits has found.
#[derive(Debug, Clone, Copy)]
pub(super) struct Finding {
    pub awaited: Awaited,
    pub from: Option<i32>,
    pub last_answer: LastAnswer,
    /// How long it may take without a report.
    pub limit: Duration,
    /// The time since the last check does not count.
    pub is_paused: bool,
    /// It needs nobody, or another report tells of the same trouble.
    pub is_event_only: bool,
    /// For a wait for acks: a number that changes when a record is delivered.
    pub delivered: Option<u32>,
}

/// Times one wait. It runs on while what is awaited changes, as between a leader that refuses and
/// metadata that names it again, and stops only at progress.
#[derive(Debug, Clone, Copy)]
pub(super) struct WaitTimer {
    timer: TroubleTimer,
    /// What the last report said was awaited, and from whom.
    reported: Option<(Awaited, Option<i32>)>,
    has_ended: bool,
    /// It needs nobody until it is so many seconds old.
    ends_itself_within: u16,
    /// That of the last finding.
    delivered: Option<u32>,
}

impl WaitTimer {
    pub const STOPPED: Self = Self {
        timer: TroubleTimer::STOPPED,
        reported: None,
        has_ended: false,
        ends_itself_within: 0,
        delivered: None,
    };

    pub fn is_stopped(&self) -> bool {
        !self.timer.is_running()
    }

    /// What was wanted has come, so whatever the next check finds is a new wait. No reply ends a wait
    /// for acks.
    pub fn note_progress(&mut self) {
        self.has_ended |= self.delivered.is_none();
    }

    /// Takes what a check has found, and makes the report that is due. One for which there is no room
    /// stays due. Says whether it made one that needs attention.
    pub fn see<S: Storage>(
        &mut self,
        now: Duration,
        reports: &mut Reports<S>,
        subject: Subject<&str>,
        finding: Option<Finding>,
    ) -> bool {
        self.has_ended |= finding.is_none_or(|it| it.delivered != self.delivered);
        if self.has_ended && !self.report_end(reports, subject) {
            return false;
        }
        let Some(finding) = finding else { return false };
        let Finding { awaited, from, last_answer, limit, is_paused, is_event_only, .. } = finding;
        self.delivered = finding.delivered;
        self.ends_itself_within = self.ends_itself_within.max(match (awaited, last_answer) {
            (Awaited::LeaderConfirmed, _) => LEADER_CHECK_SECONDS,
            (_, LastAnswer::Error(ErrorCode::UNSTABLE_OFFSET_COMMIT)) => PENDING_OFFSET_SECONDS,
            _ => 0,
        });
        if is_paused {
            self.timer.pause(now);
        }
        if !self.timer.see(now, limit) {
            return false;
        }
        let is_event_only =
            is_event_only || self.timer.age().as_secs() < self.ends_itself_within.into();
        let kind =
            ProblemKind::Waiting(Wait { awaited, from, last_answer, waited: self.timer.age() });
        if !reports.add(Problem { subject, kind, needs_attention: !is_event_only }) {
            return false;
        }
        self.timer.count_report();
        self.reported = Some((awaited, from));
        !is_event_only
    }

    /// Says whether there was room, if any was needed.
    fn report_end<S: Storage>(&mut self, reports: &mut Reports<S>, subject: Subject<&str>) -> bool {
        if let Some((awaited, from)) = self.reported {
            reports.mark_as_over(&|problem| {
                problem.subject == subject && matches!(problem.kind, ProblemKind::Waiting(_))
            });
            let wait =
                Wait { awaited, from, last_answer: LastAnswer::None, waited: self.timer.age() };
            if !reports.add(Problem::new(subject, ProblemKind::WaitEnded(wait))) {
                return false;
            }
        }
        *self = Self::STOPPED;
        true
    }
}
