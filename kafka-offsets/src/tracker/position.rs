//! Places in a log, and everything that moves a partition to one other than by reading.

use core::time::Duration;

use super::{Error, Notice, Reading, ResetPolicy, Tracker, partition::Phase};
use crate::Storage;

/// An offset, with the leader epoch that lets a broker tell whether the log still leads to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct Position {
    pub(super) offset: i64,
    pub(super) leader_epoch: i32,
}

impl Position {
    /// An offset whose leader epoch is unknown.
    pub const fn at(offset: i64) -> Self {
        Self::new(offset, -1)
    }

    /// An offset and its leader epoch, which is negative when unknown.
    pub const fn new(offset: i64, leader_epoch: i32) -> Self {
        Self { offset, leader_epoch }
    }

    /// The offset.
    pub const fn offset(self) -> i64 {
        self.offset
    }

    /// The leader epoch, or -1.
    pub const fn leader_epoch(self) -> i32 {
        self.leader_epoch
    }
}

/// Where to [`seek`](Tracker::seek).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Target {
    /// The start of the log.
    Start,
    /// The end of the log.
    End,
    /// This very place.
    Position(Position),
    /// The first record stamped at or after this many milliseconds since 1970, else the end.
    Time(i64),
    /// The first record that is at most this old, else the end.
    Ago(Duration),
}

impl Target {
    /// This very offset.
    pub const fn offset(offset: i64) -> Self {
        Self::Position(Position::at(offset))
    }
}

impl<S: Storage> Tracker<S> {
    /// Moves a partition. Records that are still unfinished no longer count, and the next commit
    /// may go backwards.
    ///
    /// To start from offsets that are stored elsewhere, seek on [`Event::Assigned`](super::Event):
    /// nothing is delivered before then.
    pub fn seek(&mut self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        let slot = self.table.find_owned(topic, partition).ok_or(Error::NotAssigned)?;
        let was_away = self.table.partitions[slot].late;
        match target {
            Target::Position(position) if position.offset < 0 => {
                return Err(Error::Invalid { rule: "an offset cannot be negative" });
            }
            Target::Time(..0) => return Err(Error::Invalid { rule: "a time cannot be negative" }),
            Target::Position(position) => self.start_at(slot, position),
            _ => {
                self.end_run(slot);
                self.set_phase(slot, Phase::Seeking(target));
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

    /// A fetch came back with OFFSET_OUT_OF_RANGE. The reset policy applies, once the records that
    /// are out have been acked.
    ///
    /// Deliver what is buffered first: it is dropped.
    pub fn handle_out_of_range(&mut self, reading: Reading) {
        let Some(slot) = self.table.current(reading) else { return };
        let offset = self.table.partitions[slot].fetched.offset;
        self.lose_place(slot, Notice::OutOfRange { offset });
        self.reset(slot);
    }

    /// The log no longer leads to our position.
    pub(super) fn lose_place(&mut self, slot: usize, notice: Notice) {
        self.table.partitions[slot].commit.outdated = true;
        self.notify(slot, notice);
    }

    /// Takes a topic's id from metadata. A new id for a known name means that the topic was
    /// deleted and made again: its offsets are forgotten and the reset policy applies.
    pub fn handle_topic(&mut self, name: &str, id: [u8; 16]) {
        let Some(topic) = self.table.find_topic(name).filter(|_| id != [0; 16]) else { return };
        let before = core::mem::replace(&mut self.table.topics[topic].id, id);
        if before == id {
            return;
        }
        self.next_serial();
        if before == [0; 16] {
            return;
        }
        for rank in self.table.ranks_of(topic) {
            let slot = self.table.order[rank] as usize;
            self.disown_commits(slot);
            self.end_run(slot);
            let partition = &mut self.table.partitions[slot];
            (partition.leader_epoch, partition.log_end) = (-1, None);
            // One that has not started yet may have a committed offset in the new topic.
            if partition.is_owned() && partition.phase != Phase::Resuming {
                self.notify(slot, Notice::TopicRecreated);
                self.reset(slot);
            }
        }
    }

    /// Metadata gives a topic another id than the one that was assigned (KIP-848), so its
    /// partitions may be another member's. None is read or committed until it gets a leader again.
    pub fn handle_foreign_topic(&mut self, name: &str) {
        let Some(topic) = self.table.find_topic(name) else { return };
        for rank in self.table.ranks_of(topic) {
            let slot = self.table.order[rank] as usize;
            self.set_leader(slot, -1, -1);
            self.table.partitions[slot].foreign_topic = true;
        }
    }

    /// Takes a partition's leader from metadata, after its topic's id. A negative `node` means
    /// that it has none, and a negative epoch that the broker does not say.
    ///
    /// Under a new leader the position is checked for truncation before the next fetch (KIP-320).
    pub fn handle_leader(&mut self, topic: &str, partition: i32, node: i32, leader_epoch: i32) {
        if let Some(slot) = self.table.find_owned(topic, partition) {
            self.set_leader(slot, node, leader_epoch);
        }
    }

    /// A broker said that it does not lead the partition, or could not be reached. It may have
    /// named the new leader and its epoch (KIP-951).
    pub fn handle_leader_lost(&mut self, reading: Reading, successor: Option<(i32, i32)>) {
        let Some(slot) = self.table.current(reading) else { return };
        let known = self.table.partitions[slot].leader_epoch;
        let (node, epoch) = successor.filter(|&(_, epoch)| epoch > known).unwrap_or((-1, known));
        self.set_leader(slot, node, epoch);
    }

    fn set_leader(&mut self, slot: usize, node: i32, leader_epoch: i32) {
        let has_id = self.table.topic_of(slot).id != [0; 16];
        let known = &mut self.table.partitions[slot];
        known.foreign_topic &= node < 0;
        if core::mem::take(&mut known.unconfirmed_topic) {
            self.lookups.stir();
        }
        // Without an id, a lower epoch may belong to a topic that was made again.
        let stale = has_id && (0..known.leader_epoch).contains(&leader_epoch);
        let leader = (node >= 0).then_some(node);
        if stale || (known.leader, known.leader_epoch) == (leader, leader_epoch) {
            return;
        }
        let new_epoch = known.leader_epoch != leader_epoch;
        (known.leader, known.leader_epoch) = (leader, leader_epoch);
        let phase = match known.phase {
            Phase::Reading | Phase::Validating if new_epoch => known.phase_at_position(),
            phase => phase,
        };
        self.set_phase(slot, phase);
    }

    /// Starts to read afresh at `position`.
    pub(super) fn start_at(&mut self, slot: usize, position: Position) {
        self.end_run(slot);
        let partition = &mut self.table.partitions[slot];
        (partition.fetched, partition.delivered) = (position, position);
        partition.processed = Some(position);
        let phase = partition.phase_at_position();
        self.set_phase(slot, phase);
    }

    /// Applies the reset policy.
    pub(super) fn reset(&mut self, slot: usize) {
        let phase = match self.config.reset_policy {
            ResetPolicy::Earliest => Phase::Seeking(Target::Start),
            ResetPolicy::Latest => Phase::Seeking(Target::End),
            ResetPolicy::ByDuration(age) => Phase::Seeking(Target::Ago(age)),
            ResetPolicy::None => {
                if self.table.partitions[slot].notice.is_none() {
                    self.notify(slot, Notice::NoOffset);
                }
                Phase::Stalled
            }
        };
        self.drop_fetched(slot);
        self.set_phase(slot, phase);
    }

    /// Forgets what was delivered, so that its receipts are stale.
    pub(super) fn end_run(&mut self, slot: usize) {
        self.drop_fetched(slot);
        self.table.details[slot].window.clear();
        let partition = &mut self.table.partitions[slot];
        partition.run = self.serial;
        (partition.processed, partition.unfinished, partition.late) = (None, 0, false);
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
        (partition.phase, partition.asked) = (phase, None);
        self.next_serial();
        self.lookups.stir();
    }
}
