//! The ways out of a group: closing, unsubscribing, missing the progress deadline, and failing.
//!
//! All take the same steps under every protocol: hand the partitions over, tell the coordinator, and
//! then end or wait to join again. The coordinator is never told before the hand-over has ended.

use core::time::Duration;

use super::common::{Common, Presence};
use super::error::{Error, ErrorKind};
use super::lifecycle::{CloseMode, Exit, Goal, LeaveKind, Stage};
use super::protocol::GroupProtocol;
use super::reason::Reason;
use super::status::Phase;
use super::text::Field;
use crate::storage::Storage;

/// A leave only spares the group a session timeout, so it is not worth a long wait.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn close<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
    mode: CloseMode,
    timeout: Duration,
) {
    if common.lifecycle.has_ended() {
        return;
    }
    let deadline = common.after(timeout);
    let exit = match common.lifecycle.exit() {
        // A second close, or one after a failure, can only shorten the time.
        Some(&earlier) if common.lifecycle.is_ending() => Exit { deadline, ..earlier },
        _ => {
            common.lifecycle.set_goal(Goal::End(Ok(())));
            Exit { reason: Reason::Closing, leave: leave_kind(common, protocol, mode), deadline }
        }
    };
    // Some of the time is kept for the leave.
    let handover_deadline = common.after(timeout - (timeout / 4).min(LEAVE_TIMEOUT));
    begin(common, protocol, exit, handover_deadline);
}

pub(super) fn unsubscribe<S: Storage>(common: &mut Common<S>, protocol: &mut dyn GroupProtocol<S>) {
    common.lifecycle.set_goal(Goal::Unsubscribed);
    common.rebalances.take_request();
    let exit =
        Exit { reason: Reason::Unsubscribed, leave: LeaveKind::ForGood, deadline: Duration::MAX };
    begin(common, protocol, exit, common.handover_deadline());
}

/// The application has made no progress for `max.poll.interval.ms`. The host gets a short time to
/// commit what is done, so that the same records do not come back for ever.
pub(super) fn miss_progress_deadline<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
) {
    let elapsed = common.progress.elapsed(common.now);
    let reason = Reason::ProgressDeadline { elapsed, limit: common.settings.max_poll_interval };
    common.lifecycle.set_goal(Goal::Stalled);
    common.rebalances.request_instead(reason);
    let leave = leave_kind(common, protocol, CloseMode::Default);
    let exit = Exit { reason, leave, deadline: Duration::MAX };
    begin(common, protocol, exit, common.after(common.settings.overrun_grace));
}

/// A final error loses the partitions at once.
pub(super) fn fail<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
    error: Error,
) {
    match common.lifecycle.stage() {
        Stage::Ended { .. } => return,
        // Whatever prevents a leave, the member is out of the group.
        Stage::Leaving { .. } => return finish(common),
        Stage::Outside | Stage::Inside | Stage::HandingOver(_) => {}
    }
    let leave = match (error.kind(), common.lifecycle.exit()) {
        // A restart would fail in the same way, so a place that is kept would leave partitions unread.
        (ErrorKind::Full { .. } | ErrorKind::Oversize { .. } | ErrorKind::Assignor, _) => {
            LeaveKind::ForGood
        }
        (_, Some(exit)) => exit.leave,
        (_, None) => leave_kind(common, protocol, CloseMode::Default),
    };
    common.lifecycle.set_goal(Goal::End(Err(error)));
    protocol.drop_membership(common, Reason::Failed);
    let exit = Exit { reason: Reason::Failed, leave, deadline: Duration::MAX };
    begin(common, protocol, exit, common.now);
}

fn leave_kind<S: Storage>(
    common: &Common<S>,
    protocol: &dyn GroupProtocol<S>,
    mode: CloseMode,
) -> LeaveKind {
    match mode {
        CloseMode::Leave => LeaveKind::ForGood,
        _ if common.is_static() => protocol.static_leave(mode),
        CloseMode::Default => LeaveKind::ForGood,
        CloseMode::Stay => LeaveKind::Silent,
    }
}

fn begin<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
    exit: Exit,
    handover_deadline: Duration,
) {
    common.lifecycle.begin_exit(exit);
    common.rebalances.abort();
    if let Stage::Leaving { .. } = common.lifecycle.stage() {
        return;
    }
    protocol.handle_exit(common);
    if protocol.phase() != Phase::Stable {
        // No commit would be accepted, so there is nothing to wait for.
        return protocol.drop_membership(common, exit.reason);
    }
    common.owned.revoke_all(exit.reason, handover_deadline);
    if common.owned.is_revoking() {
        // A hand-over that was under way already must hear of the new reason and deadline too.
        common.owned.report_revocation(exit.reason, handover_deadline);
    }
}

/// Takes the exit under way as far as it can go now.
pub(super) fn advance<S: Storage>(common: &mut Common<S>, protocol: &mut dyn GroupProtocol<S>) {
    if let Stage::HandingOver(exit) = *common.lifecycle.stage() {
        expire_handover(common, protocol);
        if common.owned.is_revoking() {
            return;
        }
        protocol.drop_membership(common, exit.reason);
        // The application hears that it missed the deadline even if it had no partitions.
        if let Some(reason) = common.lifecycle.missed_deadline() {
            common.owned.report_loss(reason);
        }
        common.coordinator.reset_backoff();
        common.lifecycle.start_leaving(common.after(LEAVE_TIMEOUT));
    }
    if let Stage::Leaving { exit, deadline } = *common.lifecycle.stage()
        && (deadline <= common.now || !needs_leave(common, exit.leave))
    {
        finish(common);
    }
}

/// Partitions that the host has not released by their deadline are lost.
pub(super) fn expire_handover<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
) {
    if common.owned.revocation().is_some_and(|revocation| revocation.deadline <= common.now) {
        let reason = common.lifecycle.missed_deadline().unwrap_or(Reason::RevocationExpired);
        common.owned.lose_revoking(reason);
        protocol.handle_end_of_handover(common);
    }
}

fn needs_leave<S: Storage>(common: &Common<S>, leave: LeaveKind) -> bool {
    // A dynamic classic member has no id to leave under until its first join is answered.
    let has_id = common.fields.has(Field::MemberId) || common.is_static();
    match leave {
        LeaveKind::Silent => false,
        LeaveKind::Temporary => common.presence == Presence::Present,
        LeaveKind::ForGood => common.presence != Presence::Absent && has_id,
    }
}

/// The coordinator has answered the leave.
pub(super) fn handle_leave_reply<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
) {
    let is_temporary = common.lifecycle.exit().is_some_and(|it| it.leave == LeaveKind::Temporary);
    common.presence = if is_temporary { Presence::Away } else { Presence::Absent };
    // Without an answer the member keeps its id. The coordinator may still know it, and a static
    // member that came back under a new one could fence a rightful successor.
    protocol.forget_member_id(common);
    finish(common);
}

fn finish<S: Storage>(common: &mut Common<S>) {
    common.coordinator.ignore_reply();
    common.lifecycle.finish_exit();
}
