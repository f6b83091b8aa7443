//! The machine that asks other brokers who leads, when a leader epoch of ours is higher than the
//! leader's.
//!
//! A broker that is cut off from its controller goes on leading with an old epoch and a shorter
//! log. But an epoch can also be one that never existed, from another program's commit or a
//! broker's mistake. One broker cannot tell us which it is, so the others are asked:
//!
//! - While any of them knows the higher epoch, nothing moves.
//! - If none does, the epoch is dropped, the offset is kept, and that is reported.
//! - A position with no epoch cannot expose an old leader. So before it is reset to a lower offset,
//!   the others must agree on who leads.

use core::time::Duration;

use super::{
    context::{Context, Dirty},
    partition::{Partition, leader::CheckState, metadata, phase::Phase},
    table::Table,
};
use crate::Storage;

/// An epoch is kept for this long even when every broker has answered, as news takes time to
/// spread.
const SHORTEST_CHECK: Duration = Duration::from_secs(5);
/// How long brokers that do not answer are waited for.
const LONGEST_CHECK: Duration = Duration::from_secs(30);
/// So many brokers speak for a larger cluster.
const MOST_ASKED: usize = 8;

#[derive(Debug)]
pub(crate) struct LeaderCheck {
    /// How many brokers the host can ask.
    brokers: usize,
    round: Option<Round>,
}

/// One asking of the brokers. It serves all partitions that were queued when it began.
#[derive(Debug)]
struct Round {
    started: Duration,
    /// When the partitions are next looked at. There is no such time once only an answer can help.
    due: Option<Duration>,
    /// The first `answer_count` of these nodes have answered.
    answered: [i32; MOST_ASKED],
    answer_count: usize,
    /// Any broker has answered, be it one whose node id is unknown.
    has_answer: bool,
}

impl Round {
    fn new(started: Duration) -> Self {
        Self { started, due: None, answered: [0; MOST_ASKED], answer_count: 0, has_answer: false }
    }

    fn record_answer(&mut self, node: Option<i32>) {
        self.has_answer = true;
        if let Some(node) = node.filter(|node| !self.answered[..self.answer_count].contains(node))
            && let Some(entry) = self.answered.get_mut(self.answer_count)
        {
            *entry = node;
            self.answer_count += 1;
        }
    }

    fn have_all_answered(&self, brokers: usize) -> bool {
        brokers <= 1 || self.answer_count >= brokers.min(MOST_ASKED)
    }

    /// Whether enough brokers have answered, or enough time has passed, for this phase.
    fn is_conclusive(&self, phase: &Phase, brokers: usize, elapsed: Duration) -> bool {
        let have_all_answered = self.have_all_answered(brokers);
        match phase {
            // However long it takes, the leader's own word is not enough to go back.
            Phase::ConfirmingReset { .. } => {
                have_all_answered || (elapsed >= LONGEST_CHECK && self.answer_count > 1)
            }
            _ if have_all_answered => elapsed >= SHORTEST_CHECK,
            _ => elapsed >= LONGEST_CHECK,
        }
    }
}

impl LeaderCheck {
    pub const IDLE: Self = Self { brokers: 1, round: None };

    pub fn is_under_way(&self) -> bool {
        self.round.is_some()
    }

    pub fn has_other_brokers(&self) -> bool {
        self.brokers > 1
    }

    pub fn timeout(&self, cx: &Context) -> Option<Duration> {
        if cx.is_marked(Dirty::LeaderCheck) {
            return Some(Duration::ZERO);
        }
        self.round.as_ref()?.due
    }

    /// Metadata has come from `node`, which is one of so many `brokers`.
    pub fn handle_source(&mut self, node: Option<i32>, brokers: usize, cx: &mut Context) {
        self.brokers = brokers;
        if let Some(round) = &mut self.round {
            round.record_answer(node);
            cx.mark(Dirty::LeaderCheck);
        }
    }

    pub fn wants_another_broker(&self, rows: &[Partition]) -> bool {
        let Some(round) = &self.round else { return false };
        round.has_answer && !round.have_all_answered(self.brokers) && is_any_being_checked(rows)
    }

    /// Ends the check of each partition on which enough is known, and starts the next round.
    pub fn advance<S: Storage>(&mut self, now: Duration, table: &mut Table<S>, cx: &mut Context) {
        if self.timeout(cx).is_none_or(|due| now < due) {
            return;
        }
        self.conclude(now, table, cx);
        if !is_any_being_checked(table.rows()) {
            let rows = table.rows_mut().iter_mut();
            let is_needed = rows.fold(false, |any, row| row.leader.start_check() | any);
            self.round = is_needed.then(|| Round::new(now));
        }
        if let Some(round) = &mut self.round {
            let ends = [SHORTEST_CHECK, LONGEST_CHECK].map(|it| round.started.saturating_add(it));
            round.due = ends.into_iter().find(|&end| now < end);
        }
        cx.take(Dirty::LeaderCheck);
    }

    fn conclude<S: Storage>(&self, now: Duration, table: &mut Table<S>, cx: &mut Context) {
        let Some(round) = &self.round else { return };
        let elapsed = now.saturating_sub(round.started);
        for slot in table.slots() {
            let row = &mut table.rows_mut()[slot];
            match row.leader.check() {
                CheckState::Answered { node, epoch }
                    if round.is_conclusive(row.phase(), self.brokers, elapsed) =>
                {
                    metadata::accept_leader(&mut table.partition_mut(slot, cx), node, epoch);
                }
                // Its topic may be missing, and it must not keep the others from their turn.
                CheckState::Asking if elapsed >= LONGEST_CHECK => row.leader.queue_check(),
                _ => {}
            }
        }
    }
}

fn is_any_being_checked(rows: &[Partition]) -> bool {
    rows.iter().any(|row| row.leader.is_being_checked())
}
