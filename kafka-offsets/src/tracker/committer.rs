//! The machine that commits for all partitions, and its timers.
//!
//! A *round* lasts from the first call for a commit until every partition has a final answer.
//! Commits that are asked for while a round waits to send are merged into it, and share its fate.
//!
//! ```text
//! Idle --a commit--> Waiting --send--> InFlight --every answer is final--> Idle
//!                       ^                 |
//!                       +-----a retry-----+
//! ```
//!
//! One request is in flight at a time and each is built from the current state, so an older offset
//! is never sent after a newer one.

use core::time::Duration;

use super::{
    code,
    context::{Context, Dirty},
    error::CommitError,
    event::CommitId,
    message::{LastAnswer, Ticket},
    partition::{
        Partition,
        details::Details,
        phase::{MOST_TIMES_LEFT_OUT, Phase},
    },
    table::Table,
};
use crate::Storage;

/// How often an offset that has not changed is committed again. Unless a classic group protects it,
/// Kafka lets an offset expire `offsets.retention.minutes` after its commit, and that can be 1.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
struct Round {
    /// The last commit that it completes.
    last_id: u64,
    deadline: Duration,
    failures: u32,
}

#[derive(Debug, Clone, Copy)]
enum State {
    Idle,
    /// Unless it `can_send`, the round only waits for the position of a seek.
    Waiting {
        round: Round,
        backoff_until: Option<Duration>,
        can_send: bool,
    },
    InFlight {
        round: Round,
        ticket: Ticket,
    },
}

#[derive(Debug)]
pub(crate) struct Committer {
    state: State,
    last_issued: u64,
    last_completed: u64,
    /// How many rounds have ended with a final answer from the coordinator for every partition.
    answered_rounds: u32,
    next_automatic: Option<Duration>,
    next_renewal: Option<Duration>,
}

impl Committer {
    pub const IDLE: Self = Self {
        state: State::Idle,
        last_issued: 0,
        last_completed: 0,
        answered_rounds: 0,
        next_automatic: None,
        next_renewal: None,
    };

    /// Whether a request can be sent now.
    pub fn is_due(&self) -> bool {
        matches!(self.state, State::Waiting { can_send: true, backoff_until: None, .. })
    }

    pub fn in_flight(&self) -> Option<Ticket> {
        if let State::InFlight { ticket, .. } = self.state { Some(ticket) } else { None }
    }

    pub fn last_completed(&self) -> CommitId {
        CommitId(self.last_completed)
    }

    pub fn answered_rounds(&self) -> u32 {
        self.answered_rounds
    }

    /// The application asks for a commit.
    pub fn commit<S: Storage>(
        &mut self,
        now: Duration,
        table: &mut Table<S>,
        cx: &mut Context,
    ) -> CommitId {
        self.last_issued += 1;
        self.renew_if_due(now, table);
        table.rows_mut().iter_mut().for_each(|row| row.commit.release_given());
        table.store_acks(cx.config(), |row| !row.progress.is_late());
        table.rows_mut().iter_mut().for_each(|row| row.request_commit(cx));
        self.advance(now, table.rows_mut(), cx);
        CommitId(self.last_issued)
    }

    /// The application asks for a commit of offsets that it has given, and of no others.
    pub fn commit_given(
        &mut self,
        now: Duration,
        rows: &mut [Partition],
        cx: &mut Context,
    ) -> CommitId {
        self.last_issued += 1;
        self.advance(now, rows, cx);
        CommitId(self.last_issued)
    }

    /// Commits what is processed, if the commit policy allows that unasked.
    pub fn commit_unasked<S: Storage>(
        &mut self,
        now: Duration,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        if cx.config().commits_unasked() {
            table.store_acks(cx.config(), Partition::may_commit_unasked);
            let rows = table.rows_mut();
            let allowed = rows.iter_mut().filter(|row| row.may_commit_unasked());
            allowed.for_each(Partition::approve_commit);
            self.advance(now, rows, cx);
        }
    }

    /// Brings a round that is about to be sent up to date, which may leave nothing to send. It may
    /// have waited for the coordinator through a seek or a loss.
    pub fn refresh<S: Storage>(&mut self, now: Duration, table: &mut Table<S>, cx: &mut Context) {
        self.commit_unasked(now, table, cx);
        self.advance(now, table.rows_mut(), cx);
    }

    pub fn timeout<S: Storage>(&self, table: &Table<S>, cx: &Context) -> Option<Duration> {
        if cx.is_marked(Dirty::CommitRound) {
            return Some(Duration::ZERO);
        }
        let round = match self.state {
            State::Waiting { round, backoff_until, .. } => {
                Some(backoff_until.unwrap_or(round.deadline).min(round.deadline))
            }
            // The host answers every ticket, if only with a failure.
            State::Idle | State::InFlight { .. } => None,
        };
        // A timer that has not been set yet is due at once.
        let timer = self.next_automatic.min(self.next_renewal).unwrap_or_default();
        round.into_iter().chain(is_timer_running(table, cx).then_some(timer)).min()
    }

    pub fn handle_timeout<S: Storage>(
        &mut self,
        now: Duration,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        if let State::Waiting { round, backoff_until, .. } = &mut self.state {
            backoff_until.take_if(|until| now >= *until);
            if now >= round.deadline {
                self.advance(now, table.rows_mut(), cx);
            }
        }
        if cx.take(Dirty::CommitRound) {
            self.advance(now, table.rows_mut(), cx);
        }
    }

    /// Makes the automatic commit, if it is time.
    pub fn run_timer<S: Storage>(&mut self, now: Duration, table: &mut Table<S>, cx: &mut Context) {
        if is_timer_running(table, cx) {
            let is_due = has_fired(&mut self.next_automatic, now, cx.config().auto_commit_interval);
            if self.renew_if_due(now, table) || is_due {
                self.commit_unasked(now, table, cx);
            }
        }
    }

    /// Puts every unsent offset into the request that is [due](Self::is_due).
    pub fn send(&mut self, ticket: Ticket, rows: &mut [Partition], cx: &mut Context) {
        let State::Waiting { round, .. } = self.state else { return };
        rows.iter_mut().for_each(|row| row.commit.send());
        cx.take(Dirty::CommitRetry);
        self.state = State::InFlight { round, ticket };
    }

    /// Takes the coordinator's answer for one partition.
    pub fn handle_answer<S: Storage>(
        &self,
        slot: usize,
        answer: LastAnswer,
        is_handing_over: bool,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        let State::InFlight { round, .. } = self.state else { return };
        if table.rows()[slot].commit.in_flight().is_none() {
            return;
        }
        let error = answer.error_code();
        let stores_acks = Details::<S>::stores_acks(cx.config());
        let metadata = table.commit_metadata_mut(slot);
        // To replace ranges by nothing is a change of the metadata too.
        let has_metadata = stores_acks || !metadata.as_str().is_empty();
        let goes_without_acks = stores_acks && metadata.handle_answer(error);
        let Partition { commit, progress, .. } = &mut table.rows_mut()[slot];
        if error == code::NONE {
            return commit.handle_success(progress.processed());
        }
        if has_metadata {
            // The text was not stored either.
            commit.set_has_new_metadata(true);
        }
        let is_topic_unknown = code::outdates_metadata(error);
        if is_topic_unknown {
            cx.mark(Dirty::Metadata);
        }
        let is_always_left_out = answer == LastAnswer::LeftOut
            && commit.last_answer() == LastAnswer::LeftOut
            && round.failures + 1 >= MOST_TIMES_LEFT_OUT.into();
        // A topic that is gone must not hold up a hand-over.
        let is_retriable = code::is_retriable(error) || (is_topic_unknown && !is_handing_over);
        if is_always_left_out {
            // Java's client reads on, so this must not hold up the first record or a hand-over.
            commit.handle_failure(CommitError::LeftOut);
        } else if is_retriable || goes_without_acks {
            commit.handle_retry(answer);
            cx.mark(Dirty::CommitRetry);
        } else {
            commit.handle_failure(CommitError::Refused { code: error });
        }
    }

    /// Ends the request in flight, once each of its partitions has had an answer.
    pub fn end_request(&mut self, now: Duration, rows: &mut [Partition], cx: &mut Context) {
        let State::InFlight { mut round, .. } = self.state else { return };
        if cx.take(Dirty::CommitRetry) {
            let backoff_until = Some(cx.retry_at(now, round.failures));
            round.failures = round.failures.saturating_add(1);
            self.state = State::Waiting { round, backoff_until, can_send: false };
        } else if rows.iter().any(|row| row.commit.awaits_position()) {
            self.state = State::Waiting { round, backoff_until: None, can_send: false };
        } else {
            // Commits that were asked for meanwhile get a round, and a deadline, of their own.
            self.finish_round(round, rows, cx);
        }
        self.advance(now, rows, cx);
    }

    /// Starts, extends or ends the round, as far as that needs no request.
    pub fn advance(&mut self, now: Duration, rows: &mut [Partition], cx: &mut Context) {
        let (mut round, backoff_until) = match self.state {
            State::InFlight { .. } => return,
            State::Waiting { round, backoff_until, .. } => (round, backoff_until),
            State::Idle => {
                let deadline = now.saturating_add(cx.config().commit_timeout);
                (Round { last_id: 0, deadline, failures: 0 }, None)
            }
        };
        round.last_id = self.last_issued;
        let (mut goes_on, mut can_send) = (false, false);
        for row in rows.iter_mut().filter(|row| row.commit.pending_offset().is_some()) {
            if !cx.config().stored_in_group {
                row.commit.fail_pending(CommitError::NoGroup);
            } else if row.progress.is_late() {
                row.commit.fail_pending(CommitError::Lost);
            } else if row.leader.is_topic_foreign() {
                row.commit.fail_pending(CommitError::TopicRecreated);
            } else if now >= round.deadline {
                row.commit.fail_pending(CommitError::TimedOut);
            } else {
                goes_on = true;
                can_send |= row.commit.is_unsent();
            }
        }
        rows.iter_mut().for_each(|row| row.unblock_delivery(cx));
        if goes_on {
            self.state = State::Waiting { round, backoff_until, can_send };
        } else {
            self.finish_round(round, rows, cx);
        }
    }

    fn finish_round(&mut self, round: Round, rows: &mut [Partition], cx: &mut Context) {
        self.state = State::Idle;
        if rows.iter().any(|row| matches!(row.phase(), Phase::Resuming(_))) {
            // Its lookup may have waited for the commit of a given offset.
            cx.mark(Dirty::Lookups);
        }
        let mut needs_report = round.last_id > self.last_completed;
        self.last_completed = round.last_id;
        if !rows.iter().any(|row| row.ownership.is_owned() && row.commit.has_timed_out()) {
            self.answered_rounds = self.answered_rounds.wrapping_add(1);
        }
        for row in rows {
            needs_report |= row.commit.finish_round();
        }
        if needs_report {
            cx.mark(Dirty::CommittedEvent);
        }
        cx.mark(Dirty::HandOver);
    }

    /// Has the next commit include unchanged offsets, if it is time. Says whether it was.
    fn renew_if_due<S: Storage>(&mut self, now: Duration, table: &mut Table<S>) -> bool {
        if !has_fired(&mut self.next_renewal, now, RENEWAL_INTERVAL) {
            return false;
        }
        for slot in table.slots() {
            let row = &table.rows()[slot];
            if !row.progress.is_late() {
                // Until metadata has come, the offset may be that of a topic which was made again.
                let has_metadata =
                    row.leader.node().is_some() || table.topics.get(row.topic()).has_id();
                table.rows_mut()[slot].commit.set_needs_renewal(has_metadata);
            }
        }
        true
    }
}

/// A tracker with no partitions does not wake its host.
fn is_timer_running<S: Storage>(table: &Table<S>, cx: &Context) -> bool {
    cx.config().commits_on_timer() && !table.order().is_empty()
}

/// Runs a repeating timer, which the first call starts.
fn has_fired(timer: &mut Option<Duration>, now: Duration, interval: Duration) -> bool {
    let next = now.saturating_add(interval);
    let has_fired = now >= *timer.get_or_insert(next);
    if has_fired {
        *timer = Some(next);
    }
    has_fired
}
