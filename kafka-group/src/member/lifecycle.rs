//! Whether the member should be in its group, and how far it is on its way in or out.
//!
//! ```text
//! Outside --enter--> Inside --begin_exit--> HandingOver --start_leaving--> Leaving
//!    ^                                                                        |
//!    +---- finish_exit, after an unsubscribe or a missed progress deadline ---+
//!                         Ended <---- finish_exit, after a close or a failure +
//! ```
//!
//! The group protocol runs in `Inside` and `HandingOver`. In the other stages it has no generation.

use core::time::Duration;

use super::error::Error;
use super::reason::Reason;

/// What a closing member tells its group (KIP-1092).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub enum CloseMode {
    /// A dynamic member leaves. A static one stays, except in the middle of a cooperative
    /// rebalance, which could not finish without it.
    #[default]
    Default,
    /// Leave for good, so that the partitions move at once.
    Leave,
    /// Keep the member's place until its session ends.
    Stay,
}

/// What the coordinator is told at the end of an exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LeaveKind {
    /// Nothing, so it keeps the member's place until the session ends.
    Silent,
    /// That a static KIP-848 member will be back.
    Temporary,
    ForGood,
}

/// A way out of the group.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) reason: Reason,
    pub(super) leave: LeaveKind,
    /// When the member must be out, whether or not the coordinator has been told.
    pub(super) deadline: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// Not in the group, nor trying to be.
    Outside,
    /// In the group, or joining it.
    Inside,
    /// Still in the group, until the host has released the partitions.
    HandingOver(Exit),
    /// Telling the coordinator, until `deadline`.
    Leaving { exit: Exit, deadline: Duration },
    /// Closed, failed, or not yet configured.
    Ended { is_reported: bool },
}

/// Where the member is headed.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Unsubscribed,
    Subscribed,
    /// Subscribed, but the application missed the progress deadline and has not asked for more since.
    Stalled,
    /// To end, with this outcome.
    End(Result<(), Error>),
}

pub(super) struct Lifecycle {
    stage: Stage,
    goal: Goal,
}

impl Lifecycle {
    pub(super) const NEW: Self = Self { stage: Stage::Outside, goal: Goal::Unsubscribed };
    pub(super) const UNCONFIGURED: Self =
        Self { stage: Stage::Ended { is_reported: true }, goal: Goal::End(Ok(())) };

    pub(super) fn stage(&self) -> &Stage {
        &self.stage
    }

    #[inline]
    pub(super) fn goal(&self) -> &Goal {
        &self.goal
    }

    pub(super) fn set_goal(&mut self, goal: Goal) {
        self.goal = goal;
    }

    pub(super) fn is_subscribed(&self) -> bool {
        matches!(self.goal, Goal::Subscribed | Goal::Stalled)
    }

    pub(super) fn is_ending(&self) -> bool {
        matches!(self.goal, Goal::End(_))
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended { .. })
    }

    /// Whether the member is in the group or joining it, and not on its way out.
    pub(super) fn is_inside(&self) -> bool {
        matches!(self.stage, Stage::Inside)
    }

    pub(super) fn needs_coordinator(&self) -> bool {
        !matches!(self.stage, Stage::Outside | Stage::Ended { .. })
    }

    pub(super) fn exit(&self) -> Option<&Exit> {
        match &self.stage {
            Stage::HandingOver(exit) | Stage::Leaving { exit, .. } => Some(exit),
            Stage::Outside | Stage::Inside | Stage::Ended { .. } => None,
        }
    }

    /// The reason for the exit under way, if it is a missed progress deadline.
    pub(super) fn missed_deadline(&self) -> Option<Reason> {
        let reason = self.exit()?.reason;
        matches!(reason, Reason::ProgressDeadline { .. }).then_some(reason)
    }

    pub(super) fn leave_deadline(&self) -> Option<Duration> {
        if let Stage::Leaving { deadline, .. } = self.stage { Some(deadline) } else { None }
    }

    /// Enters the group if the member is outside and should not be, and says whether it did.
    pub(super) fn enter(&mut self) -> bool {
        let enters = matches!((&self.stage, &self.goal), (Stage::Outside, Goal::Subscribed));
        if enters {
            self.stage = Stage::Inside;
        }
        enters
    }

    /// Starts an exit, or merges it with the one under way.
    pub(super) fn begin_exit(&mut self, mut exit: Exit) {
        if let Some(earlier) = self.exit() {
            exit.deadline = exit.deadline.min(earlier.deadline);
            // A static member that has unsubscribed has no place to keep.
            if matches!(earlier.reason, Reason::Unsubscribed) {
                exit.leave = LeaveKind::ForGood;
            }
        }
        self.stage = match self.stage {
            // The leave that is under way says the right thing already.
            Stage::Leaving { exit: earlier, deadline } if earlier.leave == exit.leave => {
                Stage::Leaving { exit, deadline: deadline.min(exit.deadline) }
            }
            _ => Stage::HandingOver(exit),
        };
    }

    /// The hand-over is done. The coordinator gets until `deadline` to answer the leave.
    pub(super) fn start_leaving(&mut self, deadline: Duration) {
        if let Stage::HandingOver(exit) = self.stage {
            self.stage = Stage::Leaving { exit, deadline: deadline.min(exit.deadline) };
        }
    }

    pub(super) fn finish_exit(&mut self) {
        self.stage =
            if self.is_ending() { Stage::Ended { is_reported: false } } else { Stage::Outside };
    }

    /// How the member has ended. It is given once.
    pub(super) fn take_outcome(&mut self) -> Option<Result<(), Error>> {
        let (Stage::Ended { is_reported: false }, Goal::End(outcome)) = (&self.stage, &self.goal)
        else {
            return None;
        };
        self.stage = Stage::Ended { is_reported: true };
        Some(*outcome)
    }
}
