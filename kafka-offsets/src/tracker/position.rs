//! Everything that moves a partition other than reading it: seeks and the reset policy.

use super::{
    Error, LastAnswer, Notice, Position, Reading, ResetPolicy, Target, Tracker,
    leader_check::Doubt,
    partition::Phase,
    place::{NO_ID, Place},
};
use crate::Storage;

impl<S: Storage> Tracker<S> {
    /// Moves a partition. Records that are still unfinished no longer count, and the next commit
    /// may go backwards.
    ///
    /// To start from positions that are stored elsewhere, seek on
    /// [`Event::Assigned`](super::Event): nothing is delivered before then. A seek on a partition
    /// that was [just lost](Self::was_just_lost) moves nothing.
    pub fn seek(&mut self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        match target {
            Target::Position(position) if position.offset() < 0 => {
                return Err(Error::Invalid { rule: "an offset cannot be negative" });
            }
            Target::Time(..0) => return Err(Error::Invalid { rule: "a time cannot be negative" }),
            _ => {}
        }
        if let Some(slot) = self.find_just_lost(topic, partition) {
            // The application has disowned its work, so that must not be committed as late work.
            self.end_run(slot);
            self.table.partitions[slot].late = true;
            return Ok(());
        }
        let slot = self.table.find_owned(topic, partition).ok_or(Error::NotAssigned)?;
        let was_away = self.table.partitions[slot].late;
        match target {
            Target::Position(position) if self.has_our_topic_id(slot, position) => {
                self.start_at(slot, position.into());
            }
            _ => {
                self.end_run(slot);
                self.set_phase(slot, Phase::Seeking(target));
                if matches!(target, Target::Position(_)) {
                    // Our id may be the older of the two. With no leader, metadata is asked for.
                    self.table.partitions[slot].leader = None;
                }
            }
        }
        let row = &mut self.table.partitions[slot];
        row.moved = true;
        if was_away {
            // Another member may have committed since.
            (row.commit.committed, self.table.details[slot].found_metadata) = (None, None);
        }
        Ok(())
    }

    fn has_our_topic_id(&self, slot: usize, position: Position) -> bool {
        position.topic_id() == NO_ID || position.topic_id() == self.table.topic_of(slot).id
    }

    /// Ends a seek that waited for metadata to give the topic's id.
    pub(super) fn finish_seek(&mut self, slot: usize, position: Position) {
        // A broker that gives no ids leaves nothing to compare.
        if self.has_our_topic_id(slot, position) || self.table.topic_of(slot).id == NO_ID {
            self.start_at(slot, position.into());
        } else {
            self.restart_in_new_topic(slot);
        }
    }

    /// The position was one in a topic that has been made again.
    pub(super) fn restart_in_new_topic(&mut self, slot: usize) {
        self.table.partitions[slot].is_new = true;
        self.notify(slot, Notice::TopicRecreated);
        self.reset(slot, Notice::TopicRecreated);
    }

    /// A fetch came back with OFFSET_OUT_OF_RANGE. The reset policy applies, once the records that
    /// are out have been acked.
    ///
    /// Deliver what is buffered first: it is dropped.
    pub fn handle_out_of_range(&mut self, reading: Reading) {
        if let Some(slot) = self.table.current(reading) {
            self.reset_out_of_range(slot);
        }
    }

    pub(super) fn reset_out_of_range(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        row.commit.outdated = true;
        let cause = Notice::OutOfRange { offset: row.delivered.offset, resumed_at: None };
        self.reset(slot, cause);
    }

    /// Applies the reset policy.
    pub(super) fn reset(&mut self, slot: usize, cause: Notice) {
        let row = &mut self.table.partitions[slot];
        row.reset_cause = Some(cause);
        let phase = match self.config.reset_policy {
            ResetPolicy::None => Phase::Stalled,
            // Everything in a partition that we saw appear was written after we began to read.
            _ if row.is_new => Phase::Seeking(Target::Start),
            ResetPolicy::Earliest => Phase::Seeking(Target::Start),
            ResetPolicy::Latest => Phase::Seeking(Target::End),
            ResetPolicy::ByDuration(age) => Phase::Seeking(Target::Ago(age)),
        };
        if phase == Phase::Stalled {
            self.notify(slot, cause);
        }
        self.drop_fetched(slot);
        self.set_phase(slot, phase);
    }

    /// The leader has turned the target of a seek or a reset into an offset.
    pub(super) fn arrive_at(&mut self, slot: usize, place: Place) {
        let row = &self.table.partitions[slot];
        // The topic is back, and the commits from here on are its own.
        self.table.topics[row.topic as usize].has_stale_commits = false;
        match row.reset_cause {
            Some(_) if self.must_confirm_reset(slot, place) => {
                self.set_phase(slot, Phase::ConfirmingReset(place));
            }
            Some(cause) if matches!(cause, Notice::OutOfRange { .. }) || row.notices.has_gap() => {
                self.set_phase(slot, Phase::Jumping(place));
            }
            Some(_) => self.start_after_reset(slot, place),
            None => self.start_at(slot, place),
        }
    }

    /// Starts where the reset policy says. No commit names that place yet.
    pub(super) fn start_after_reset(&mut self, slot: usize, place: Place) {
        self.start_at(slot, place);
        self.commit_before_delivery(slot);
    }

    /// Starts to read afresh at `place`.
    pub(super) fn start_at(&mut self, slot: usize, place: Place) {
        self.end_run(slot);
        let partition = &mut self.table.partitions[slot];
        (partition.fetched, partition.delivered) = (place, place);
        (partition.processed, partition.is_new) = (Some(place), false);
        let phase = partition.phase_at_position();
        self.set_phase(slot, phase);
        self.commit_if_awaited(slot);
    }

    /// Forgets what was delivered, so that its receipts are stale.
    pub(super) fn end_run(&mut self, slot: usize) {
        self.drop_fetched(slot);
        self.table.details[slot].window.clear();
        let partition = &mut self.table.partitions[slot];
        partition.run = self.serial;
        (partition.processed, partition.unfinished, partition.late) = (None, 0, false);
        (partition.reset_cause, partition.commit.holds_delivery) = (None, false);
        (partition.stable_end, partition.was_left_unread) = (None, false);
        self.hand_over.stir();
    }

    /// Forgets what was fetched and not delivered, so that its readings are stale.
    pub(super) fn drop_fetched(&mut self, slot: usize) {
        let serial = self.next_serial();
        let partition = &mut self.table.partitions[slot];
        (partition.reading, partition.fetched) = (serial, partition.delivered);
    }

    /// Changes phase. The answer to a lookup in flight no longer applies.
    pub(super) fn set_phase(&mut self, slot: usize, phase: Phase) {
        let partition = &mut self.table.partitions[slot];
        let (awaited_check, is_same) = (partition.awaits_leader_check(), partition.phase == phase);
        (partition.phase, partition.asked) = (phase, None);
        if !is_same {
            (partition.last_answer, partition.times_left_out) = (LastAnswer::None, 0);
        }
        if !is_same && (awaited_check || partition.awaits_leader_check()) {
            partition.doubt =
                if partition.awaits_leader_check() { Doubt::Raised } else { Doubt::None };
            self.leader_check.mark_dirty();
        }
        // A gap may have been waiting for the phase to end.
        self.news.notices |= partition.notices.has_gap() || matches!(phase, Phase::Jumping(_));
        self.next_serial();
        self.lookups.stir();
    }
}
