//! Commits. One request is in flight at a time and each is built from the current state, so an
//! older offset is never sent after a newer one.
//!
//! A *round* lasts from the first wish to commit until every partition has a final answer. Commits
//! that are asked for while a round waits to send are merged into it, and share its fate.

use core::time::Duration;

use super::{
    CommitError, CommitPolicy, Error, LastAnswer, Ticket, Tracker, code,
    lookup::MOST_TIMES_LEFT_OUT,
    partition::{CommitState, Partition, Phase},
    place::{NO_ID, Place},
};
use crate::{Storage, storage::Text};

/// How often an offset that has not changed is committed again. Unless a classic group protects it,
/// Kafka lets an offset expire `offsets.retention.minutes` after its commit, and that can be 1.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);

/// Names one call of [`Tracker::commit`]. Later calls have greater ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId(pub(super) u64);

#[derive(Debug, Clone, Copy)]
struct Round {
    /// The last id that it completes.
    covers: u64,
    deadline: Duration,
    failures: u32,
    backoff_until: Option<Duration>,
    /// Some partition can be sent. Otherwise the round only waits for the position of a seek.
    can_send: bool,
}

#[derive(Debug)]
pub(super) struct Commits {
    issued: u64,
    pub completed: u64,
    /// How many rounds have ended with the coordinator's final word on every partition.
    pub answered: u32,
    round: Option<Round>,
    pub in_flight: Option<Ticket>,
    /// The round needs another request after the one in flight.
    retry: bool,
    /// Something was approved by a call that does not know the time, so its round is yet to start.
    needs_round: bool,
    next_automatic: Option<Duration>,
    next_renewal: Option<Duration>,
}

impl Commits {
    pub const IDLE: Self = Self {
        issued: 0,
        completed: 0,
        answered: 0,
        round: None,
        in_flight: None,
        retry: false,
        needs_round: false,
        next_automatic: None,
        next_renewal: None,
    };

    pub fn is_due(&self) -> bool {
        self.in_flight.is_none()
            && self.round.is_some_and(|round| round.can_send && round.backoff_until.is_none())
    }
}

impl<S: Storage> Tracker<S> {
    /// Commits what is processed. In in-order mode that includes the record in hand. After a seek
    /// to the start, the end or a time, it waits for that position and commits it.
    ///
    /// Exactly one [`CommitReport`](super::CommitReport) covers the id. To commit synchronously,
    /// keep the tracker running until [`is_complete`](Self::is_complete).
    pub fn commit(&mut self, now: Duration) -> CommitId {
        self.ack_held();
        self.commit_acked(now)
    }

    /// As [`commit`](Self::commit), but the record in hand stays unfinished: for a timer or a
    /// worker, which cannot speak for it.
    pub fn commit_acked(&mut self, now: Duration) -> CommitId {
        self.commits.issued += 1;
        self.mark_for_renewal(now);
        for row in self.table.partitions.iter_mut() {
            let is_sought = row.moved && matches!(row.phase, Phase::Seeking(_));
            if is_sought && row.processed.is_none() {
                row.commit.awaits_position = true;
                self.lookups.stir();
            }
            // Late work is refused once, and not again by every commit that follows.
            if !row.late || (row.moved && row.processed != row.commit.approved) {
                approve(row);
            }
        }
        self.advance_commits(now);
        CommitId(self.commits.issued)
    }

    /// Whether a commit has ended, well or not.
    pub fn is_complete(&self, commit: CommitId) -> bool {
        commit.0 <= self.commits.completed
    }

    /// Sets the text that is stored with this partition's commits, for as long as it is ours.
    pub fn set_commit_metadata(
        &mut self,
        topic: &str,
        partition: i32,
        metadata: &str,
    ) -> Result<(), Error> {
        if self.was_just_lost(topic, partition) {
            return Ok(());
        }
        let slot = self.table.find_owned(topic, partition).ok_or(Error::NotAssigned)?;
        if metadata.len() > S::Metadata::CAPACITY {
            return Err(Error::Full { table: "METADATA_BYTES", capacity: S::Metadata::CAPACITY });
        }
        self.table.details[slot].metadata.set(metadata);
        self.table.partitions[slot].commit.metadata_changed = true;
        Ok(())
    }

    pub(super) fn commit_unasked(&mut self, now: Duration) {
        if self.config.commits_unasked() {
            self.approve_owned();
            self.advance_commits(now);
        }
    }

    /// With automatic commits, has a position that the reset policy chose committed before its
    /// first record. After a crash the policy would choose anew, and could skip records.
    pub(super) fn commit_before_delivery(&mut self, slot: usize) {
        self.table.partitions[slot].commit.holds_delivery = self.commits_on_timer();
        self.commit_start(slot);
    }

    /// Approves the commit that holds delivery back, unless the application may yet seek.
    pub(super) fn commit_start(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if row.commit.holds_delivery && row.may_commit_unasked() {
            approve(row);
            self.commits.needs_round = true;
        }
    }

    /// The partition has a position, for which a commit may be waiting.
    pub(super) fn commit_if_awaited(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if core::mem::take(&mut row.commit.awaits_position) {
            approve(row);
            self.commits.needs_round = true;
            // The round must not end with the request in flight, which lacks this partition.
            self.commits.retry |= self.commits.in_flight.is_some();
        }
    }

    /// Has the next commit include unchanged offsets, if it is time. Says whether it was.
    fn mark_for_renewal(&mut self, now: Duration) -> bool {
        let next = now.saturating_add(RENEWAL_INTERVAL);
        if now < *self.commits.next_renewal.get_or_insert(next) {
            return false;
        }
        self.commits.next_renewal = Some(next);
        for row in self.table.partitions.iter_mut().filter(|row| !row.late) {
            // Until metadata has come, the offset may be that of a topic which has been made again.
            let has_metadata =
                row.leader.is_some() || self.table.topics[row.topic as usize].id != NO_ID;
            row.commit.needs_renewal = has_metadata;
        }
        true
    }

    pub(super) fn commit_timeout(&self) -> Option<Duration> {
        if self.commits.needs_round {
            return Some(Duration::ZERO);
        }
        let round = self.commits.round.filter(|_| self.commits.in_flight.is_none());
        let round =
            round.map(|round| round.backoff_until.unwrap_or(round.deadline).min(round.deadline));
        // A timer that has not been set yet is due at once.
        let automatic = self.commits.next_automatic.min(self.commits.next_renewal);
        let automatic = self.commits_on_timer().then(|| automatic.unwrap_or_default());
        round.into_iter().chain(automatic).min()
    }

    pub(super) fn handle_commit_timeout(&mut self, now: Duration) {
        if let Some(round) = &mut self.commits.round {
            round.backoff_until = round.backoff_until.filter(|&until| now < until);
            if now >= round.deadline {
                self.advance_commits(now);
            }
        }
        if core::mem::take(&mut self.commits.needs_round) {
            self.advance_commits(now);
        }
        if self.commits_on_timer() {
            let next = now.saturating_add(self.config.auto_commit_interval);
            let is_due = now >= *self.commits.next_automatic.get_or_insert(next);
            if is_due {
                self.commits.next_automatic = Some(next);
            }
            if self.mark_for_renewal(now) || is_due {
                self.commit_unasked(now);
            }
        }
    }

    /// Brings a round that is about to be sent up to date, which may leave nothing to send.
    pub(super) fn refresh_commit(&mut self, now: Duration) {
        self.commit_unasked(now);
        self.advance_commits(now);
    }

    /// Marks what is owed as being sent.
    pub(super) fn send_commit(&mut self, ticket: Ticket) {
        for row in self.table.partitions.iter_mut().filter(|row| row.commit.owed) {
            let commit = &mut row.commit;
            (commit.sending, commit.owed, commit.metadata_changed) =
                (commit.approved, false, false);
            commit.needs_renewal = false;
        }
        self.commits.in_flight = Some(ticket);
    }

    /// Takes the coordinator's word on one partition.
    pub(super) fn handle_commit_answer(&mut self, slot: usize, answer: LastAnswer) {
        let error = answer.error_code();
        let failures = self.commits.round.map_or(0, |round| round.failures);
        let has_metadata = !self.table.details[slot].metadata.is_empty();
        let Partition { commit, processed, .. } = &mut self.table.partitions[slot];
        let Some(sent) = commit.sending.take() else { return };
        let is_current = processed.is_some_and(|done| done.offset >= sent.offset);
        let earlier = core::mem::take(&mut commit.last_answer);
        commit.has_timed_out = false;
        if error == code::NONE {
            (commit.committed, commit.unconfirmed) = (Some(sent), None);
            commit.outdated &= !is_current;
            commit.owed &= commit.approved != Some(sent) || commit.metadata_changed;
            commit.result = Some((sent.offset, Ok(())));
            return;
        }
        commit.metadata_changed |= has_metadata;
        let unknown_topic = code::outdates_metadata(error);
        self.lookups.metadata_outdated |= unknown_topic;
        let is_always_left_out = (earlier, answer) == (LastAnswer::LeftOut, LastAnswer::LeftOut)
            && failures + 1 >= MOST_TIMES_LEFT_OUT.into();
        if is_always_left_out {
            // Java's client reads on, so this must not hold up the first record or a hand-over.
            commit.unconfirmed = Some(sent.offset);
            commit.result = Some((sent.offset, Err(CommitError::LeftOut)));
        // A topic that is gone must not hold up a hand-over.
        } else if code::passes(error) || (unknown_topic && !self.hand_over.is_under_way()) {
            (commit.owed, commit.unconfirmed) = (true, Some(sent.offset));
            (commit.last_answer, self.commits.retry) = (answer, true);
        } else {
            commit.result = Some((sent.offset, Err(CommitError::Refused { code: error })));
        }
    }

    /// Ends the request in flight. Partitions that got no word count as having got `answer`.
    pub(super) fn end_commit_request(&mut self, now: Duration, answer: LastAnswer) {
        (0..self.table.partitions.len()).for_each(|slot| self.handle_commit_answer(slot, answer));
        self.commits.in_flight = None;
        match self.commits.round.filter(|_| self.commits.retry) {
            Some(round) => {
                let backoff_until = Some(self.retry_at(now, round.failures));
                let failures = round.failures.saturating_add(1);
                self.commits.round = Some(Round { failures, backoff_until, ..round });
            }
            None if self.table.partitions.iter().any(|row| row.commit.awaits_position) => {}
            None => self.finish_round(),
        }
        self.commits.retry = false;
        self.advance_commits(now);
    }

    /// The topic was made again, so no offset of the old one may be sent or believed.
    pub(super) fn disown_commits(&mut self, slot: usize) {
        let commit = &mut self.table.partitions[slot].commit;
        let unfinished = commit.unsent().or(commit.sending.map(Place::offset));
        let result = unfinished.map(|offset| (offset, Err(CommitError::TopicRecreated)));
        self.commits.needs_round |= result.is_some();
        *commit = CommitState {
            result: result.or(commit.result),
            outcome: commit.outcome,
            untold: commit.untold,
            ..CommitState::default()
        };
    }

    /// Starts, extends or ends the round, as far as that needs no request.
    pub(super) fn advance_commits(&mut self, now: Duration) {
        if self.commits.in_flight.is_some() {
            return;
        }
        let mut round = self.commits.round.unwrap_or(Round {
            covers: 0,
            deadline: now.saturating_add(self.config.commit_timeout),
            failures: 0,
            backoff_until: None,
            can_send: false,
        });
        (round.covers, round.can_send) = (self.commits.issued, false);
        let mut goes_on = false;
        for row in self.table.partitions.iter_mut() {
            let Some(offset) = row.commit.unsent() else { continue };
            let error = if !self.config.stored_in_group {
                CommitError::NoGroup
            } else if row.late {
                CommitError::Lost
            } else if row.foreign_topic {
                CommitError::TopicRecreated
            } else if now >= round.deadline {
                row.commit.has_timed_out = row.commit.owed;
                CommitError::TimedOut
            } else {
                goes_on = true;
                round.can_send |= row.commit.owed;
                continue;
            };
            (row.commit.owed, row.commit.awaits_position) = (false, false);
            row.commit.result = Some((offset, Err(error)));
        }
        self.commits.round = Some(round);
        self.resume_delivery();
        if !goes_on {
            self.finish_round();
        }
    }

    /// Lets partitions deliver whose starting offset has had its answer. If that was a refusal,
    /// waiting would not help, and the report says so.
    fn resume_delivery(&mut self) {
        for row in self.table.partitions.iter_mut() {
            if row.commit.holds_delivery && row.may_commit_unasked() && !row.commit.owed {
                row.commit.holds_delivery = false;
                self.serial += 1;
            }
        }
    }

    fn finish_round(&mut self) {
        let Some(round) = self.commits.round.take() else { return };
        self.news.commits |= round.covers > self.commits.completed;
        self.commits.completed = round.covers;
        if !self.table.partitions.iter().any(|row| row.is_owned() && row.commit.has_timed_out) {
            self.commits.answered = self.commits.answered.wrapping_add(1);
        }
        for commit in self.table.partitions.iter_mut().map(|row| &mut row.commit) {
            if let Some(result) = commit.result.take() {
                (commit.outcome, commit.untold, self.news.commits) = (Some(result), true, true);
            }
        }
        self.hand_over.stir();
    }

    pub(super) fn commits_on_timer(&self) -> bool {
        self.config.commit_policy == CommitPolicy::Automatic
            && self.config.stored_in_group
            && !self.table.order.is_empty()
    }

    fn approve_owned(&mut self) {
        self.table.partitions.iter_mut().filter(|row| row.may_commit_unasked()).for_each(approve);
    }
}

impl CommitState {
    /// The offset that is still to be sent, which is -1 while it is being looked up.
    fn unsent(&self) -> Option<i64> {
        let owed = self.approved.filter(|_| self.owed).map(Place::offset);
        owed.or(self.awaits_position.then_some(-1))
    }
}

/// Makes what is processed the next thing to commit.
pub(super) fn approve(row: &mut Partition) {
    let Some(processed) = row.processed else { return };
    let commit = &mut row.commit;
    commit.approved = Some(processed);
    commit.owed = commit.committed.map(Place::offset) != Some(processed.offset)
        || commit.metadata_changed
        || commit.outdated
        || commit.needs_renewal
        || commit.sending.is_some()
        || commit.unconfirmed.is_some();
    commit.has_timed_out &= commit.owed;
}
