//! Partitions coming and going. A hand-over is ordered: stop delivering, let the application
//! drain, commit, release.

use core::time::Duration;

use super::{
    Error, LastAnswer, Notice, Tracker,
    commit::approve,
    partition::{Ending, InHand, Partition, Phase, Tenure},
};
use crate::{Storage, storage::Text};

#[derive(Debug, Clone, Copy)]
pub(super) enum HandOver {
    Idle,
    /// Waits for the application, until `until`. `stirred` says that it is worth another look.
    Draining {
        until: Duration,
        stirred: bool,
    },
    /// Waits for the last commit.
    Committing {
        stirred: bool,
    },
    /// Released, and the host is yet to hear of it.
    Released,
}

impl HandOver {
    pub fn stir(&mut self) {
        if let Self::Draining { stirred, .. } | Self::Committing { stirred } = self {
            *stirred = true;
        }
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Draining { .. } | Self::Committing { .. })
    }

    pub fn timeout(&self) -> Option<Duration> {
        match *self {
            Self::Draining { stirred: true, .. } | Self::Committing { stirred: true } => {
                Some(Duration::ZERO)
            }
            Self::Draining { until, .. } => Some(until),
            _ => None,
        }
    }
}

impl<S: Storage> Tracker<S> {
    /// The partition is ours. It starts at the group's committed offset, unless the application
    /// seeks. Assigning one that is ours already does nothing, even while it is being revoked.
    ///
    /// Rows of lost partitions are free only once [`Event::Lost`](super::Event) has been taken.
    pub fn assign(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        if partition < 0 {
            return Err(Error::Invalid { rule: "a partition cannot be negative" });
        }
        let slot = self.table.row(topic, partition, self.config.max_partitions)?;
        if self.table.partitions[slot].is_owned() {
            return Ok(());
        }
        let paused = self.wish_for(self.table.partitions[slot].topic as usize, partition);
        let has_id = self.table.topic_of(slot).id != [0; 16];
        let row = &mut self.table.partitions[slot];
        (row.unconfirmed_topic, row.foreign_topic) = (has_id, false);
        (row.tenure, row.paused, row.leader, row.refusal) = (Tenure::Owned, paused, None, 0);
        (row.last_answer, row.times_left_out) = (LastAnswer::None, 0);
        (row.commit.last_answer, row.commit.has_timed_out) = (LastAnswer::None, false);
        self.set_phase(slot, Phase::Resuming);
        if !self.config.stored_in_group {
            self.end_run(slot);
            self.reset(slot, Notice::NoOffset);
        }
        self.announce_assignment();
        Ok(())
    }

    /// Has an [`Event::Assigned`](super::Event) told even if nothing is new, as after a rebalance
    /// that brought no partition.
    pub fn announce_assignment(&mut self) {
        self.news.assigned = true;
    }

    /// Gives the generation, or under KIP-848 the member epoch, in which a group has granted the
    /// assignment. Partitions and their [receipts](super::Receipt::generation) carry the one in
    /// which they were announced, for stores that fence former owners.
    pub fn set_generation(&mut self, generation: Option<i32>) {
        self.generation = generation.unwrap_or(-1);
    }

    /// Whether a partition is gone while the application may still take it for its own: it has yet
    /// to hear so, or is dealing with that event. Such a race is no mistake of the application's,
    /// so its commands for the partition succeed and do nothing.
    ///
    /// That also holds for one that a [generation](Self::set_generation) has granted again, as the
    /// commands were meant for the former assignment.
    pub fn was_just_lost(&self, topic: &str, partition: i32) -> bool {
        self.find_just_lost(topic, partition).is_some()
    }

    pub(super) fn find_just_lost(&self, topic: &str, partition: i32) -> Option<usize> {
        self.table.find_by_name(topic, partition).filter(|&slot| {
            let row = &self.table.partitions[slot];
            let is_gone = !row.is_owned() || (row.late && self.generation >= 0);
            is_gone && (row.ending.is_some() || row.in_hand == Some(InHand::Ending))
        })
    }

    /// Starts to hand partitions over. Delivery from them stops at once.
    ///
    /// The application has until `drain_until` to take the [`Event::Revoked`](super::Event), poll
    /// again and ack their records. Then what is processed is committed and they are released.
    /// Those of which it has not heard by then are reported as lost.
    pub fn revoke<'a>(
        &mut self,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
        drain_until: Duration,
    ) {
        for (topic, partition) in partitions {
            if let Some(slot) = self.table.find_owned(topic, partition) {
                self.start_revoking(slot);
            }
        }
        self.drain(drain_until);
    }

    /// As [`revoke`](Self::revoke), for everything that is ours.
    pub fn revoke_all(&mut self, drain_until: Duration) {
        (0..self.table.partitions.len()).for_each(|slot| self.start_revoking(slot));
        self.drain(drain_until);
    }

    /// Hands everything over without waiting for the application, and reports it as revoked.
    /// Nothing is acked, not even the record in hand.
    pub fn close(&mut self) {
        self.held = None;
        self.news.closing = true;
        self.revoke_all(Duration::ZERO);
    }

    /// Says, once, that a hand-over is complete, so that the group may be told.
    pub fn poll_released(&mut self, now: Duration) -> bool {
        self.advance_hand_over(now);
        let released = matches!(self.hand_over, HandOver::Released);
        if released {
            self.hand_over = HandOver::Idle;
        }
        released
    }

    /// Someone else may own these partitions already, so nothing more is delivered or committed.
    pub fn lose<'a>(
        &mut self,
        now: Duration,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
    ) {
        for (topic, partition) in partitions {
            if let Some(slot) = self.table.find_owned(topic, partition) {
                self.give_up(slot, Ending::Lost);
            }
        }
        self.after_giving_up(now);
    }

    /// As [`lose`](Self::lose), for everything that is ours. A hand-over under way is called off.
    pub fn lose_all(&mut self, now: Duration) {
        (0..self.table.partitions.len()).for_each(|slot| self.give_up(slot, Ending::Lost));
        self.hand_over = HandOver::Idle;
        self.news.assigned = false;
        self.after_giving_up(now);
    }

    pub(super) fn advance_hand_over(&mut self, now: Duration) {
        if let HandOver::Draining { until, stirred } = self.hand_over {
            if now >= until || (stirred && self.is_drained()) {
                self.hand_over = HandOver::Committing { stirred: true };
                self.commit_unasked(now);
            } else {
                self.hand_over = HandOver::Draining { until, stirred: false };
            }
        }
        if let HandOver::Committing { stirred: true } = self.hand_over {
            let is_committing = |row: &Partition| {
                row.commit.owed || row.commit.awaits_position || row.commit.sending.is_some()
            };
            if self.revoking().any(is_committing) {
                self.hand_over = HandOver::Committing { stirred: false };
            } else {
                self.release(now);
            }
        }
    }

    fn revoking(&self) -> impl Iterator<Item = &Partition> {
        self.table.partitions.iter().filter(|row| row.tenure == Tenure::Revoking)
    }

    fn is_drained(&self) -> bool {
        !self.news.revocation_in_hand
            && self
                .revoking()
                .all(|row| row.ending != Some(Ending::Revoked) && (row.unfinished == 0 || row.late))
    }

    fn start_revoking(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if row.tenure == Tenure::Owned {
            row.tenure = Tenure::Revoking;
            if row.announced && row.ending.is_none() {
                row.ending = Some(Ending::Revoked);
                self.news.endings = true;
            }
        }
    }

    fn drain(&mut self, until: Duration) {
        let until = match self.hand_over {
            HandOver::Draining { until: earlier, .. } => until.min(earlier),
            _ => until,
        };
        self.hand_over = HandOver::Draining { until, stirred: true };
    }

    fn release(&mut self, now: Duration) {
        let unheard = if self.news.closing { Ending::Revoked } else { Ending::Lost };
        for slot in 0..self.table.partitions.len() {
            let row = &mut self.table.partitions[slot];
            if row.tenure == Tenure::Revoking {
                row.was_left_unread |= row.has_unread_records();
                self.lookups.metadata_outdated |= row.was_left_unread;
                self.give_up(slot, unheard);
            }
        }
        self.hand_over = HandOver::Released;
        self.after_giving_up(now);
    }

    fn give_up(&mut self, slot: usize, ending: Ending) {
        let row = &mut self.table.partitions[slot];
        if !row.is_owned() {
            return;
        }
        // The application is closing, or has heard of a revocation and will hear of no loss. So the
        // commit that it counts on must be seen to fail.
        let is_draining = matches!(self.hand_over, HandOver::Draining { .. });
        let counts_on_commit = is_draining && (self.news.closing || !row.announced);
        if counts_on_commit && row.may_commit_unasked() && self.config.commits_unasked() {
            approve(row);
        }
        (row.tenure, row.late, row.commit.metadata_changed) = (Tenure::Former, true, false);
        (row.reset_cause, row.stable_end, row.commit.holds_delivery) = (None, None, false);
        if row.announced && row.ending != Some(Ending::Lost) {
            row.ending = Some(ending);
            self.news.endings = true;
        }
        self.table.details[slot].metadata = Text::EMPTY;
        self.drop_fetched(slot);
        self.end_doubt(slot);
        self.set_phase(slot, Phase::Resuming);
    }

    fn after_giving_up(&mut self, now: Duration) {
        self.hand_over.stir();
        self.advance_commits(now);
        self.table.sweep();
    }
}
