//! One partition's commits: what the coordinator holds, what is to be sent, and what came of it.
//!
//! An offset is *approved* when a commit asks for it, and only the offset that was approved last is
//! ever sent. So an older offset is never sent after a newer one, unless the application seeks back
//! or *gives* that offset itself.

use core::mem;

use crate::tracker::{error::CommitError, message::LastAnswer, position::OffsetAndEpoch};

/// The offset of a commit, and whether it was stored.
pub(crate) type Outcome = (i64, Result<(), CommitError>);

/// The offset that was approved last.
#[derive(Debug, Clone, Copy, Default)]
enum Approved {
    #[default]
    Nothing,
    /// It is still to be sent.
    Unsent(OffsetAndEpoch),
    /// It has been sent, has failed for good, or was committed already.
    Handled(OffsetAndEpoch),
}

/// The outcome of the last round that the partition took part in.
#[derive(Debug, Clone, Copy, Default)]
enum Report {
    #[default]
    Nothing,
    Due(Outcome),
    /// It is kept because the event borrows it.
    Given(Outcome),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct CommitState {
    /// What the coordinator last confirmed.
    committed: Option<OffsetAndEpoch>,
    /// An offset that was sent and got no clear answer, so the coordinator may hold it instead.
    unconfirmed: Option<i64>,
    approved: Approved,
    /// The offset that the application gave last. Until it seeks, no other commit goes below it.
    given: Option<OffsetAndEpoch>,
    /// That is the approved offset, and only a commit that the application asks for may replace it.
    is_given_approved: bool,
    in_flight: Option<OffsetAndEpoch>,
    /// The outcome in the round under way.
    outcome: Option<Outcome>,
    report: Report,
    /// What came of the last request, unless the coordinator accepted or refused it for good.
    last_answer: LastAnswer,
    /// The last round ended without such an answer, and no later one has found nothing to commit.
    has_timed_out: bool,
    /// A commit was asked for after a seek whose position is still being looked up.
    awaits_position: bool,
    /// The reset policy chose the position, and no record is delivered until it is committed.
    blocks_delivery: bool,
    /// `committed` is to be sent again, or the coordinator would let it expire.
    needs_renewal: bool,
    has_new_metadata: bool,
    /// The log has lost our position since the last commit, so any position supersedes `committed`.
    is_outdated: bool,
}

impl CommitState {
    pub fn committed(&self) -> Option<OffsetAndEpoch> {
        self.committed
    }

    pub fn approved(&self) -> Option<OffsetAndEpoch> {
        match self.approved {
            Approved::Nothing => None,
            Approved::Unsent(offset) | Approved::Handled(offset) => Some(offset),
        }
    }

    pub fn in_flight(&self) -> Option<OffsetAndEpoch> {
        self.in_flight
    }

    pub fn last_answer(&self) -> LastAnswer {
        self.last_answer
    }

    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    pub fn awaits_position(&self) -> bool {
        self.awaits_position
    }

    #[inline]
    pub fn blocks_delivery(&self) -> bool {
        self.blocks_delivery
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    /// Whether the next request will include the partition.
    pub fn is_unsent(&self) -> bool {
        matches!(self.approved, Approved::Unsent(_))
    }

    /// Whether it will do so with an offset that the application gave.
    pub(super) fn is_given_unsent(&self) -> bool {
        self.is_given_approved && self.is_unsent()
    }

    /// What to commit for `processed`, so as not to go back on an offset that the application gave.
    pub(super) fn floor(&self, processed: OffsetAndEpoch) -> OffsetAndEpoch {
        self.given.filter(|given| given.offset > processed.offset).unwrap_or(processed)
    }

    /// The offset that is still to be sent, which is -1 while it is being looked up.
    pub fn pending_offset(&self) -> Option<i64> {
        match self.approved {
            Approved::Unsent(approved) => Some(approved.offset),
            _ => self.awaits_position.then_some(-1),
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.pending_offset().is_some() || self.in_flight.is_some()
    }

    pub(super) fn has_unreported_outcome(&self) -> bool {
        self.outcome.is_some() || matches!(self.report, Report::Due(_))
    }

    /// Whether the offset that the coordinator holds can be the last one that we knew of, or a
    /// commit of ours since. If so, no other member has committed.
    pub(super) fn may_be_ours(&self, stored: Option<OffsetAndEpoch>) -> bool {
        // After a truncation, another member can reach the same offset again, in a later epoch.
        let is_later = self.committed.zip(stored).is_some_and(|(known, stored)| {
            self.is_outdated && (0..stored.leader_epoch).contains(&known.leader_epoch)
        });
        let (known, stored) = (self.committed.map(|it| it.offset), stored.map(|it| it.offset));
        if stored == known && stored != self.unconfirmed {
            return !is_later;
        }
        (known..=self.unconfirmed).contains(&stored)
    }

    /// Makes `processed` the next thing to commit. It is sent only if that could change anything.
    pub(super) fn approve(&mut self, processed: OffsetAndEpoch) {
        if self.is_given_unsent() {
            return;
        }
        self.is_given_approved = false;
        let processed = self.floor(processed);
        let must_send = self.committed.map(|it| it.offset) != Some(processed.offset)
            || self.has_new_metadata
            || self.is_outdated
            || self.needs_renewal
            // Either of these may replace `committed` at the coordinator.
            || self.in_flight.is_some()
            || self.unconfirmed.is_some();
        self.approved =
            if must_send { Approved::Unsent(processed) } else { Approved::Handled(processed) };
        self.has_timed_out &= must_send;
    }

    /// Makes `given` the next thing to commit. It is always sent, since only the application knows
    /// whether someone else has committed.
    pub(super) fn approve_given(&mut self, given: OffsetAndEpoch) {
        (self.approved, self.given) = (Approved::Unsent(given), Some(given));
        (self.is_given_approved, self.awaits_position) = (true, false);
    }

    /// The application asks for what is processed, which replaces a given offset that is unsent.
    pub fn release_given(&mut self) {
        self.is_given_approved = false;
    }

    /// Commits may go below the given offset again.
    pub(super) fn forget_given(&mut self) {
        self.given = None;
    }

    /// The approved offset is not to be sent after all.
    pub(super) fn cancel_unsent(&mut self) {
        if let Approved::Unsent(offset) = self.approved {
            self.approved = Approved::Handled(offset);
        }
    }

    /// A request is being made. It includes the partition if an offset is unsent.
    pub fn send(&mut self) {
        if let Approved::Unsent(offset) = self.approved {
            (self.approved, self.in_flight) = (Approved::Handled(offset), Some(offset));
            (self.has_new_metadata, self.needs_renewal) = (false, false);
        }
    }

    /// The coordinator has stored the offset in flight.
    pub fn handle_success(&mut self, processed: Option<OffsetAndEpoch>) {
        let Some(sent) = self.take_in_flight() else { return };
        (self.committed, self.unconfirmed) = (Some(sent), None);
        // An offset from before a truncation may lie beyond where we now read.
        self.is_outdated &= processed.is_none_or(|it| it.offset < sent.offset);
        if self.approved() == Some(sent) && !self.has_new_metadata {
            self.cancel_unsent();
        }
        self.outcome = Some((sent.offset, Ok(())));
    }

    /// The offset in flight got no clear answer, so whatever was approved last is sent next.
    pub fn handle_retry(&mut self, answer: LastAnswer) {
        let Some(sent) = self.take_in_flight() else { return };
        self.approved = Approved::Unsent(self.approved().unwrap_or(sent));
        (self.unconfirmed, self.last_answer) = (Some(sent.offset), answer);
    }

    /// The offset in flight has failed for good.
    pub fn handle_failure(&mut self, error: CommitError) {
        let Some(sent) = self.take_in_flight() else { return };
        if error == CommitError::LeftOut {
            self.unconfirmed = Some(sent.offset);
        }
        self.outcome = Some((sent.offset, Err(error)));
    }

    fn take_in_flight(&mut self) -> Option<OffsetAndEpoch> {
        let sent = self.in_flight.take()?;
        self.forget_answers();
        Some(sent)
    }

    /// The [pending offset](Self::pending_offset) will never be sent.
    pub fn fail_pending(&mut self, error: CommitError) {
        let Some(offset) = self.pending_offset() else { return };
        if error == CommitError::TimedOut {
            // The coordinator is not to blame for a position that was never found.
            self.has_timed_out = self.is_unsent();
        }
        self.cancel_unsent();
        (self.awaits_position, self.outcome) = (false, Some((offset, Err(error))));
    }

    /// Says whether the partition has an outcome to report from the round.
    pub fn finish_round(&mut self) -> bool {
        self.outcome.take().map(|outcome| self.report = Report::Due(outcome)).is_some()
    }

    /// Says whether the partition belongs in the report that is being made.
    pub fn give_report(&mut self) -> bool {
        let Report::Due(outcome) = self.report else { return false };
        self.report = Report::Given(outcome);
        true
    }

    pub fn reported_outcome(&self) -> Option<Outcome> {
        if let Report::Given(outcome) = self.report { Some(outcome) } else { None }
    }

    /// OffsetFetch has said what is committed. Late work that counts is to be sent.
    pub(super) fn resume(
        &mut self,
        committed: Option<OffsetAndEpoch>,
        late_work: Option<OffsetAndEpoch>,
    ) {
        (self.committed, self.unconfirmed) = (committed, None);
        self.approved = late_work.map_or(Approved::Nothing, Approved::Unsent);
        self.is_outdated &= late_work.is_some();
        self.is_given_approved = false;
    }

    /// The topic was made again, so no offset of the old one may be sent or believed. Says whether
    /// that fails a commit.
    pub(super) fn forget_topic(&mut self) -> bool {
        let unfinished = self.pending_offset().or(self.in_flight.map(|it| it.offset));
        let failure = unfinished.map(|offset| (offset, Err(CommitError::TopicRecreated)));
        *self = Self { outcome: failure.or(self.outcome), report: self.report, ..Self::default() };
        failure.is_some()
    }

    pub(super) fn forget_committed(&mut self) {
        self.committed = None;
    }

    pub(super) fn forget_answers(&mut self) {
        (self.last_answer, self.has_timed_out) = (LastAnswer::None, false);
    }

    pub(super) fn mark_outdated(&mut self) {
        (self.is_outdated, self.given) = (true, None);
    }

    pub(super) fn await_position(&mut self) {
        self.awaits_position = true;
    }

    /// A position has been found. Says whether a commit was waiting for it.
    pub(super) fn take_awaits_position(&mut self) -> bool {
        mem::take(&mut self.awaits_position)
    }

    pub(super) fn set_blocks_delivery(&mut self, blocks_delivery: bool) {
        self.blocks_delivery = blocks_delivery;
    }

    pub fn set_needs_renewal(&mut self, needs_renewal: bool) {
        self.needs_renewal = needs_renewal;
    }

    pub fn set_has_new_metadata(&mut self, has_new_metadata: bool) {
        self.has_new_metadata = has_new_metadata;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_truncation_the_same_offset_in_a_later_epoch_is_another_members() {
        let in_epoch = |leader_epoch| Some(OffsetAndEpoch { offset: 35, leader_epoch });
        let mut state = CommitState::default();
        state.resume(in_epoch(0), None);
        assert!(state.may_be_ours(in_epoch(1)));
        state.mark_outdated();
        assert_eq!([-1, 0, 1].map(|epoch| state.may_be_ours(in_epoch(epoch))), [true, true, false]);
    }
}
