//! Every change of a partition's phase. These are the usual ones:
//!
//! ```text
//! assign ------------------------------> Resuming
//! Resuming --a committed offset--------> a position
//! Resuming --none: reset---------------> Seeking, or Stalled if the policy is none
//! any -------seek----------------------> a position, Seeking or CheckingTopicId
//! Seeking ---the leader's answer-------> a position, Jumping or ConfirmingReset
//! ConfirmingReset --the same leader----> Jumping
//! Jumping ---the application has heard-> a position
//! a position --out of range: reset-----> Seeking or Stalled
//! a position --a new leader epoch------> a position, checked again
//! any -------give_up-------------------> Resuming
//! ```
//!
//! "A position" is `Reading`, `Validating` or `AheadOfLeader`, by how its epoch compares with the
//! leader's. Each transition makes the tokens stale that no longer hold, and marks the work that it
//! causes as dirty.

use super::{
    Partition,
    details::AnyDetails,
    ownership::Ending,
    phase::{ListTarget, Lookup, Moment, Phase, ResetCause},
};
use crate::tracker::{
    config::ResetPolicy,
    context::{Context, Dirty},
    notice::Notice,
    position::{NO_ID, OffsetAndEpoch, Position, Target},
    topic::Topic,
};

/// One partition, with everything that a transition may touch.
pub(crate) struct PartitionMut<'a> {
    pub(super) row: &'a mut Partition,
    pub(super) details: &'a mut dyn AnyDetails,
    pub(super) topic: &'a mut Topic,
    pub(super) cx: &'a mut Context,
}

impl<'a> PartitionMut<'a> {
    pub fn new(
        row: &'a mut Partition,
        details: &'a mut dyn AnyDetails,
        topic: &'a mut Topic,
        cx: &'a mut Context,
    ) -> Self {
        Self { row, details, topic, cx }
    }

    /// The partition becomes ours. Its late work stays until the committed offset is known.
    pub fn assign(&mut self, is_paused: bool) {
        let row = &mut *self.row;
        row.ownership.assign();
        // The slot may have been another partition's, whose token a host still has.
        row.progress.drop_fetched(self.cx.next_serial());
        // Another owner may have read past the end that we last saw.
        row.progress.forget_log_end();
        row.leader.start_assignment(self.topic.has_id());
        row.commit.forget_answers();
        row.is_paused = is_paused;
        self.forget_lookup_errors();
        self.set_phase(Phase::RESUMING);
        if !self.cx.config().stored_in_group {
            self.drop_delivered();
            self.reset(ResetCause::NoOffset);
        }
    }

    /// The partition is no longer ours. Its receipts stay valid, so acks count as late work.
    pub fn give_up(&mut self, ending: Ending) {
        let row = &mut *self.row;
        if row.ownership.give_up(ending) {
            self.cx.mark(Dirty::EndingEvent);
        }
        self.cx.in_flight.remove(row.progress.in_flight());
        row.progress.mark_late();
        row.progress.drop_fetched(self.cx.next_serial());
        row.commit.set_has_new_metadata(false);
        row.commit.forget_given();
        row.commit.set_blocks_delivery(false);
        row.leader.end_check(self.cx);
        self.details.clear_metadata();
        self.details.clear_retries();
        self.set_phase(Phase::RESUMING);
    }

    /// The application moves the partition.
    pub fn seek(&mut self, target: Target) {
        let was_late = self.row.progress.is_late();
        if self.row.notices.drop_overtaken() {
            // If the new lookup is refused too, that is still news.
            self.row.refusal = None;
        }
        self.row.commit.forget_given();
        match target {
            Target::Position(position) if self.has_our_topic_id(position) => {
                self.start_at(position.into());
            }
            _ => {
                self.drop_delivered();
                self.set_phase(Phase::after_seek(target));
                if matches!(target, Target::Position(_)) {
                    // Our id may be the older of the two. With no leader, metadata is asked for.
                    self.row.leader.forget_node();
                }
            }
        }
        self.row.progress.set_moved(true);
        if was_late {
            // Another member may have committed since.
            self.row.commit.forget_committed();
            self.details.set_committed_metadata(None);
        }
    }

    /// The application asks for a commit of this very offset.
    pub fn commit_given(&mut self, given: OffsetAndEpoch) {
        if self.row.progress.is_late() {
            // The application's word replaces the work of the earlier assignment.
            self.drop_delivered();
            self.row.commit.forget_committed();
        }
        if matches!(self.row.phase, Phase::Resuming(_)) {
            // An answer that is on its way would name the offset before this one.
            self.set_phase(Phase::RESUMING);
        }
        self.details.clear_stored_ranges();
        self.row.progress.set_moved(true);
        self.row.commit.approve_given(given);
    }

    /// The application sought a partition that it had just lost. It has disowned its work by that,
    /// so none of it may be committed as late work.
    pub fn discard_late_work(&mut self) {
        self.drop_delivered();
        self.row.progress.mark_late();
    }

    /// Ends a seek that waited for metadata to give the topic's id.
    pub(super) fn finish_topic_id_check(&mut self) {
        let Phase::CheckingTopicId(position) = self.row.phase else { return };
        // A broker that gives no ids leaves nothing to compare.
        if self.has_our_topic_id(position) || !self.topic.has_id() {
            self.start_at(position.into());
        } else {
            self.restart_in_new_topic();
        }
    }

    /// Asks for the committed offset again, and forgets a position that came from it.
    pub(super) fn resume_again(&mut self) {
        if !matches!(self.row.phase, Phase::Resuming(_)) {
            self.row.commit.cancel_unsent();
            self.drop_delivered();
        }
        self.set_phase(Phase::RESUMING);
    }

    /// The position was one in a topic that has been made again.
    pub(super) fn restart_in_new_topic(&mut self) {
        self.row.progress.mark_new_partition();
        self.notify(Notice::TopicRecreated);
        self.reset(ResetCause::TopicRecreated);
    }

    pub fn reset_out_of_range(&mut self) {
        self.row.commit.mark_outdated();
        self.reset(ResetCause::OutOfRange { offset: self.row.progress.delivered().offset });
    }

    /// Applies the reset policy. Records that are out can still be acked.
    pub(super) fn reset(&mut self, cause: ResetCause) {
        self.row.progress.drop_fetched(self.cx.next_serial());
        let target = match self.cx.config().reset_policy {
            ResetPolicy::None => {
                self.notify(cause.notice());
                return self.set_phase(Phase::Stalled(cause));
            }
            // Everything in a partition that we saw appear was written after we began to read.
            _ if self.row.progress.is_new_partition() => ListTarget::Start,
            ResetPolicy::Earliest => ListTarget::Start,
            ResetPolicy::Latest => ListTarget::End,
            ResetPolicy::ByDuration(age) => ListTarget::Time(Moment::ago(age)),
        };
        self.set_phase(Phase::seeking(target, Some(cause)));
    }

    /// The leader's answer was only one step, and this is the next.
    pub(super) fn ask_next(&mut self, target: ListTarget, cause: Option<ResetCause>) {
        self.set_phase(Phase::seeking(target, cause));
    }

    /// The leader has turned the target of a reset into an offset.
    pub(super) fn finish_reset(
        &mut self,
        cause: ResetCause,
        to: OffsetAndEpoch,
        has_other_brokers: bool,
    ) {
        // A leader that is cut off from its controller may merely lack the end of the log.
        let must_confirm = has_other_brokers
            && self.row.has_unproven_reset()
            && to.offset < self.row.progress.delivered().offset;
        match cause {
            ResetCause::OutOfRange { offset } if must_confirm => {
                self.set_phase(Phase::ConfirmingReset { from: offset, to });
            }
            // Nothing beyond a gap is delivered or committed until the application has heard of it.
            _ if matches!(cause, ResetCause::OutOfRange { .. }) || self.row.notices.has_gap() => {
                self.set_phase(Phase::Jumping { to, cause });
            }
            _ => self.start_after_reset(to),
        }
    }

    /// The other brokers have confirmed the leader that called the offset `from` out of range.
    pub(super) fn confirm_reset(&mut self, from: i64, to: OffsetAndEpoch) {
        self.set_phase(Phase::Jumping { to, cause: ResetCause::OutOfRange { offset: from } });
    }

    /// The next notice for the application. A jump takes effect when the application hears of it.
    pub fn take_notice(&mut self) -> Option<Notice> {
        let notice = self.next_notice()?;
        if matches!(
            notice,
            Notice::OutOfRange { .. } | Notice::Truncated { .. } | Notice::TopicRecreated
        ) {
            // An offset that the application gave before it knew is one of the log that is gone.
            self.row.commit.forget_given();
        }
        Some(notice)
    }

    fn next_notice(&mut self) -> Option<Notice> {
        match self.row.phase {
            // A program may end on hearing of a gap, so it must have a position to end with.
            Phase::Seeking { cause: Some(_), .. } | Phase::ConfirmingReset { .. }
                if self.row.notices.has_gap() =>
            {
                self.row.notices.take_refusal()
            }
            Phase::Jumping { to, cause } if self.row.ownership.is_active() => {
                if let ResetCause::OutOfRange { offset } = cause {
                    self.row.notices.take().or_else(|| {
                        self.start_after_reset(to);
                        Some(Notice::OutOfRange { offset, resumed_at: Some(to.offset) })
                    })
                } else {
                    self.start_after_reset(to);
                    self.row.notices.take()
                }
            }
            _ => self.row.notices.take(),
        }
    }

    /// Starts at a position that no commit names yet. With automatic commits it is committed before
    /// its first record: after a crash the reset policy would choose anew, and could skip records.
    pub(super) fn start_after_reset(&mut self, start: OffsetAndEpoch) {
        self.start_at(start);
        self.commit_before_delivery();
    }

    /// Goes on at the committed offset or after late work, and keeps the acks that were inherited.
    pub(super) fn resume_at(&mut self, start: OffsetAndEpoch) {
        self.drop_window();
        self.read_from(start);
        if self.row.commit.committed().is_none() {
            self.commit_before_delivery();
        }
    }

    fn commit_before_delivery(&mut self) {
        self.row.commit.set_blocks_delivery(self.cx.config().commits_on_timer());
        self.row.commit_start(self.cx);
    }

    /// Starts to read afresh.
    pub(super) fn start_at(&mut self, start: OffsetAndEpoch) {
        self.drop_delivered();
        self.read_from(start);
    }

    fn read_from(&mut self, start: OffsetAndEpoch) {
        self.row.progress.start_at(start);
        self.row.watch_for_end(self.cx);
        self.check_position();
        if self.row.commit.take_awaits_position() {
            self.row.approve_commit();
            self.cx.mark(Dirty::CommitRound);
            // The round must not end with a request that is in flight, which lacks this partition.
            self.cx.mark(Dirty::CommitRetry);
        }
    }

    /// Reads on from the fetched position, if its epoch allows. A position from another epoch than
    /// the leader's may lie in a part of the log that is gone (KIP-320).
    pub(super) fn check_position(&mut self) {
        let epochs = (self.row.progress.fetched().leader_epoch, self.row.leader.epoch());
        self.set_phase(match epochs {
            (..0, _) | (_, ..0) => Phase::Reading,
            (ours, leaders) if ours < leaders => Phase::VALIDATING,
            (ours, leaders) if ours > leaders => Phase::AheadOfLeader,
            _ => Phase::Reading,
        });
    }

    /// The position has passed its check, or cannot be checked.
    pub(super) fn accept_position(&mut self) {
        self.set_phase(Phase::Reading);
    }

    /// The leader does not know the position's epoch.
    pub(super) fn await_leader_check(&mut self) {
        self.set_phase(Phase::AheadOfLeader);
    }

    /// Takes a leader that we believe in. A lookup in flight is made again, at that leader.
    pub(super) fn change_leader(&mut self, node: Option<i32>, epoch: i32) {
        let row = &mut *self.row;
        if (row.leader.node(), row.leader.epoch()) == (node, epoch) {
            return;
        }
        // The former leader may have been behind, so a new one has its own say on a position that
        // was called out of range.
        let must_check =
            row.leader.epoch() != epoch && (row.phase.has_position() || row.has_unproven_reset());
        row.leader.set(node, epoch);
        if must_check { self.check_position() } else { self.set_phase(self.row.phase) }
    }

    /// Forgets what was fetched, delivered and acked, so that all tokens and receipts are stale.
    pub(super) fn drop_delivered(&mut self) {
        self.drop_acks();
        self.drop_window();
    }

    /// Forgets the acked ranges. The next commit replaces the stored ones, even at the same offset.
    pub(super) fn drop_acks(&mut self) {
        if self.details.clear_acks() {
            self.row.commit.set_has_new_metadata(true);
        }
    }

    fn drop_window(&mut self) {
        self.cx.in_flight.remove(self.row.progress.in_flight());
        self.row.progress.drop_delivered(self.cx.next_serial());
        self.row.commit.set_blocks_delivery(false);
        self.details.clear_window();
        self.details.clear_retries();
        // A hand-over may have been waiting for those records.
        self.cx.mark(Dirty::HandOver);
    }

    pub(super) fn forget_lookup_errors(&mut self) {
        self.row.refusal = None;
        if let Some(lookup) = self.row.phase.lookup_mut() {
            *lookup = Lookup::NEW;
        }
    }

    pub(super) fn notify(&mut self, notice: Notice) {
        self.row.notices.add(notice);
        self.cx.mark(Dirty::NoticeEvent);
    }

    fn has_our_topic_id(&self, position: Position) -> bool {
        position.topic_id() == NO_ID || position.topic_id() == self.topic.id()
    }

    /// The answer to a lookup in flight no longer applies, even if the phase stays the same.
    fn set_phase(&mut self, phase: Phase) {
        let row = &mut *self.row;
        let former = core::mem::replace(&mut row.phase, phase);
        if former.has_same_wait_as(&phase) {
            if let Some((lookup, earlier)) = row.phase.lookup_mut().zip(former.lookup()) {
                *lookup = earlier.abandoned();
            }
        } else if phase.awaits_leader_check() {
            row.leader.queue_check();
            self.cx.mark(Dirty::LeaderCheck);
        } else if former.awaits_leader_check() {
            row.leader.end_check(self.cx);
            self.cx.mark(Dirty::LeaderCheck);
        }
        // The notice of a gap may have been waiting for the former phase to end.
        if row.notices.has_gap() || matches!(phase, Phase::Jumping { .. }) {
            self.cx.mark(Dirty::NoticeEvent);
        }
        self.cx.bump_revision();
        self.cx.mark(Dirty::Lookups);
    }
}
