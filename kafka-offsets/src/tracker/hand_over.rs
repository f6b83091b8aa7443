//! The machine that gives partitions up.
//!
//! A hand-over is ordered: stop delivering, let the application drain, commit, release. Only then
//! does the group hear of it, so the next owner starts after our last processed record.
//!
//! ```text
//! Idle --revoke--> Draining --drained, or too late--> Committing --> Released --polled--> Idle
//! ```
//!
//! A further revocation goes back to `Draining`, and the loss of everything to `Idle`.

use core::time::Duration;

use super::{
    committer::Committer,
    context::{Context, Dirty},
    partition::{Partition, ownership::Ending},
    table::Table,
};
use crate::Storage;

#[derive(Debug, Clone, Copy)]
enum State {
    Idle,
    /// It waits for the application to hear of the revocation and to ack its records.
    Draining {
        until: Duration,
    },
    /// It waits for the last commit.
    Committing,
    /// The partitions are free, and the host has yet to hear of it.
    Released,
}

#[derive(Debug)]
pub(crate) struct HandOver {
    state: State,
    /// The application has closed the tracker.
    is_closing: bool,
}

impl HandOver {
    pub const IDLE: Self = Self { state: State::Idle, is_closing: false };

    pub fn is_under_way(&self) -> bool {
        matches!(self.state, State::Draining { .. } | State::Committing)
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing
    }

    pub fn timeout(&self, cx: &Context) -> Option<Duration> {
        match self.state {
            _ if self.is_under_way() && cx.is_marked(Dirty::HandOver) => Some(Duration::ZERO),
            State::Draining { until } => Some(until),
            _ => None,
        }
    }

    /// Adds a partition to the hand-over that is about to [start](Self::start).
    pub fn revoke(row: &mut Partition, cx: &mut Context) {
        if row.ownership.revoke() {
            cx.mark(Dirty::EndingEvent);
        }
    }

    /// Starts to drain. A second revocation does not put off the deadline of the first.
    pub fn start(&mut self, drain_until: Duration, cx: &mut Context) {
        let until = match self.state {
            State::Draining { until } => until.min(drain_until),
            _ => drain_until,
        };
        self.state = State::Draining { until };
        cx.mark(Dirty::HandOver);
    }

    pub fn close(&mut self) {
        self.is_closing = true;
    }

    pub fn cancel(&mut self) {
        self.state = State::Idle;
    }

    /// Says, once, that the hand-over is complete.
    pub fn take_released(&mut self) -> bool {
        let is_released = matches!(self.state, State::Released);
        if is_released {
            self.state = State::Idle;
        }
        is_released
    }

    /// Goes as far as it can. An application that `is_handling_revoked` may yet commit.
    pub fn advance<S: Storage>(
        &mut self,
        now: Duration,
        is_handling_revoked: bool,
        committer: &mut Committer,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        if let State::Draining { until } = self.state {
            let may_be_drained = cx.take(Dirty::HandOver) && !is_handling_revoked;
            if now >= until || (may_be_drained && revoking(table.rows()).all(is_drained)) {
                self.state = State::Committing;
                cx.mark(Dirty::HandOver);
                committer.commit_unasked(now, table, cx);
            }
        }
        if matches!(self.state, State::Committing)
            && cx.take(Dirty::HandOver)
            && !revoking(table.rows()).any(|row| row.commit.is_under_way())
        {
            self.release(table, cx);
            Self::finish_giving_up(now, committer, table, cx);
        }
    }

    fn release<S: Storage>(&mut self, table: &mut Table<S>, cx: &mut Context) {
        // An application that never heard of the revocation had no chance to finish its records.
        let ending = if self.is_closing { Ending::Revoked } else { Ending::Lost };
        for slot in table.slots() {
            let row = &mut table.rows_mut()[slot];
            if row.ownership.is_revoking() {
                // The group may be taking the partition away because its topic was deleted.
                row.progress.note_unread_records();
                if row.progress.was_left_unread() {
                    cx.mark(Dirty::Metadata);
                }
                table.partition_mut(slot, cx).give_up(ending);
            }
        }
        self.state = State::Released;
    }

    /// Gives a partition up at once. Call [`finish_giving_up`](Self::finish_giving_up) afterwards.
    pub fn lose<S: Storage>(&self, slot: usize, table: &mut Table<S>, cx: &mut Context) {
        let row = &mut table.rows_mut()[slot];
        if !row.ownership.is_owned() {
            return;
        }
        // The application is closing, or has heard of a revocation and will hear of no loss. So the
        // commit that it counts on must be seen to fail.
        let counts_on_commit = matches!(self.state, State::Draining { .. })
            && (self.is_closing || !row.ownership.is_announced());
        if counts_on_commit && row.may_commit_unasked() && cx.config().commits_unasked() {
            row.approve_commit();
        }
        table.partition_mut(slot, cx).give_up(Ending::Lost);
    }

    /// Fails the commits of partitions that are no longer ours, and frees their rows.
    pub fn finish_giving_up<S: Storage>(
        now: Duration,
        committer: &mut Committer,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        cx.mark(Dirty::HandOver);
        committer.advance(now, table.rows_mut(), cx);
        table.sweep();
    }
}

fn revoking(rows: &[Partition]) -> impl Iterator<Item = &Partition> {
    rows.iter().filter(|row| row.ownership.is_revoking())
}

/// Records of an earlier assignment are not waited for, since they would not be committed. Those that
/// were given back are left to the next owner.
fn is_drained(row: &Partition) -> bool {
    row.ownership.unreported_ending() != Some(Ending::Revoked)
        && (row.progress.out() == 0 || row.progress.is_late())
}
