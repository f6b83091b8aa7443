//! The rule for a leader epoch of ours that is higher than the leader's.
//!
//! A broker that is cut off from its controller goes on leading with an old epoch and a shorter log.
//! But an epoch can also be one that never existed, from another program's commit or a broker's
//! mistake. One broker cannot tell us which it is, so the others are asked:
//!
//! - While any of them knows the higher epoch, nothing moves.
//! - If none does, the epoch is dropped, the offset is kept, and that is reported.
//! - A position with no epoch cannot expose an old leader. So before it is reset to a lower offset,
//!   the others must agree on who leads.

use core::time::Duration;

use super::{
    Notice, Tracker,
    partition::{Partition, Phase},
    place::{NO_ID, Place},
};
use crate::Storage;

/// An epoch is kept for this long even when every broker has answered, as news takes time to spread.
const SHORTEST_CHECK: Duration = Duration::from_secs(5);
/// How long brokers that do not answer are waited for.
const LONGEST_CHECK: Duration = Duration::from_secs(30);
/// So many brokers speak for a larger cluster.
const MOST_ASKED: usize = 8;

/// One partition's part in the check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    None,
    /// It waits for the next check, since the brokers that have answered were not asked about it.
    Raised,
    /// It is being checked, and no broker has named its leader yet.
    Asking,
    /// The leader with the highest epoch that a broker has named in this check.
    Heard {
        node: i32,
        epoch: i32,
    },
}

/// The asking of the brokers, which serves all partitions that were in doubt when it began.
#[derive(Debug)]
pub(super) struct LeaderCheck {
    started: Option<Duration>,
    /// When the doubts are next looked at. It is `None` while they wait for metadata.
    due: Option<Duration>,
    /// How many brokers the host can ask.
    brokers: usize,
    /// The first `answer_count` of these nodes have answered since `started`.
    answered: [i32; MOST_ASKED],
    answer_count: usize,
    /// Any broker has answered since `started`, be it one whose node id is unknown.
    has_answer: bool,
}

impl LeaderCheck {
    pub const IDLE: Self = Self {
        started: None,
        due: None,
        brokers: 1,
        answered: [0; MOST_ASKED],
        answer_count: 0,
        has_answer: false,
    };

    pub fn timeout(&self) -> Option<Duration> {
        self.due
    }

    pub fn is_under_way(&self) -> bool {
        self.started.is_some()
    }

    /// A doubt has begun, ended or had an answer.
    pub fn mark_dirty(&mut self) {
        self.due = Some(Duration::ZERO);
    }

    fn have_all_answered(&self) -> bool {
        self.brokers <= 1 || self.answer_count >= self.brokers.min(MOST_ASKED)
    }

    /// Whether the brokers have had their say on a partition in this phase, after `elapsed`.
    fn is_conclusive(&self, phase: Phase, elapsed: Duration) -> bool {
        match phase {
            // However long it takes, the leader's own word is not enough to go back.
            Phase::ConfirmingReset(_) => {
                self.have_all_answered() || (elapsed >= LONGEST_CHECK && self.answer_count > 1)
            }
            _ if self.have_all_answered() => elapsed >= SHORTEST_CHECK,
            _ => elapsed >= LONGEST_CHECK,
        }
    }
}

impl Partition {
    /// Whether it stands still until the brokers have been asked.
    pub(super) fn awaits_leader_check(&self) -> bool {
        matches!(self.phase, Phase::AheadOfLeader | Phase::ConfirmingReset(_))
    }

    /// Whether its position was called out of range by a leader whose epoch it cannot vouch for.
    pub(super) fn has_unproven_reset(&self) -> bool {
        matches!(self.reset_cause, Some(Notice::OutOfRange { .. }))
            && matches!(self.phase, Phase::Seeking(_) | Phase::ConfirmingReset(_))
            && self.delivered.leader_epoch < 0
            && self.leader_epoch >= 0
    }

    fn is_being_checked(&self) -> bool {
        matches!(self.doubt, Doubt::Asking | Doubt::Heard { .. })
    }
}

impl<S: Storage> Tracker<S> {
    /// Says which broker gave the metadata that the host has just passed on, if its node id is
    /// known, and how many brokers the host can ask. Until then there is taken to be one.
    pub fn handle_metadata_source(&mut self, node: Option<i32>, brokers: usize) {
        let check = &mut self.leader_check;
        check.brokers = brokers;
        if !check.is_under_way() {
            return;
        }
        check.has_answer = true;
        check.mark_dirty();
        if let Some(node) = node.filter(|node| !check.answered[..check.answer_count].contains(node))
            && let Some(place) = check.answered.get_mut(check.answer_count)
        {
            *place = node;
            check.answer_count += 1;
        }
    }

    /// Whether the next metadata should come from another broker than the
    /// [last](Self::handle_metadata_source), because a leader may be out of date. Ask this after
    /// each reply, and take the brokers in turn.
    pub fn wants_another_broker(&self) -> bool {
        let check = &self.leader_check;
        check.has_answer
            && !check.have_all_answered()
            && self.table.partitions.iter().any(Partition::is_being_checked)
    }

    /// Whether a reset to `place` must wait until other brokers have confirmed the leader.
    pub(super) fn must_confirm_reset(&self, slot: usize, place: Place) -> bool {
        let row = &self.table.partitions[slot];
        row.has_unproven_reset()
            && place.offset < row.delivered.offset
            && self.leader_check.brokers > 1
    }

    /// Metadata has named a leader. `is_older` says that we knew of a higher epoch.
    pub(super) fn weigh_leader(&mut self, slot: usize, node: i32, epoch: i32, is_older: bool) {
        let row = &mut self.table.partitions[slot];
        let doubt = match row.doubt {
            _ if !is_older && !row.awaits_leader_check() => Doubt::None,
            Doubt::None | Doubt::Raised => Doubt::Raised,
            // An old leader does not outvote a broker that knows of a newer election.
            Doubt::Heard { epoch: highest, .. } if epoch < highest => row.doubt,
            Doubt::Asking | Doubt::Heard { .. } => Doubt::Heard { node, epoch },
        };
        if core::mem::replace(&mut row.doubt, doubt) != Doubt::None || doubt != Doubt::None {
            self.leader_check.mark_dirty();
        }
    }

    /// The partition, or its topic, is gone.
    pub(super) fn end_doubt(&mut self, slot: usize) {
        if core::mem::replace(&mut self.table.partitions[slot].doubt, Doubt::None) != Doubt::None {
            self.leader_check.mark_dirty();
        }
    }

    /// Ends the doubts on which the brokers have had their say, and starts the next check.
    pub(super) fn advance_leader_check(&mut self, now: Duration) {
        if self.leader_check.due.is_none_or(|due| now < due) {
            return;
        }
        let elapsed = self.leader_check.started.map_or(Duration::ZERO, |at| now.saturating_sub(at));
        for slot in 0..self.table.partitions.len() {
            let row = &self.table.partitions[slot];
            match row.doubt {
                Doubt::Heard { node, epoch }
                    if self.leader_check.is_conclusive(row.phase, elapsed) =>
                {
                    self.accept_leader(slot, node, epoch);
                }
                // Its topic may be missing, and it must not keep the others from their turn.
                Doubt::Asking if elapsed >= LONGEST_CHECK => {
                    self.table.partitions[slot].doubt = Doubt::Raised;
                }
                _ => {}
            }
        }
        let (check, rows) = (&mut self.leader_check, &mut self.table.partitions);
        if !rows.iter().any(Partition::is_being_checked) {
            *check = LeaderCheck { brokers: check.brokers, ..LeaderCheck::IDLE };
            for row in rows.iter_mut().filter(|row| row.doubt == Doubt::Raised) {
                (row.doubt, check.started) = (Doubt::Asking, Some(now));
            }
        }
        check.due = check.started.and_then(|started| {
            let ends = [SHORTEST_CHECK, LONGEST_CHECK].map(|time| started.saturating_add(time));
            ends.into_iter().find(|&end| now < end)
        });
    }

    /// No broker knows a newer leader than this one.
    fn accept_leader(&mut self, slot: usize, node: i32, epoch: i32) {
        let has_id = self.table.topic_of(slot).id != NO_ID;
        let row = &mut self.table.partitions[slot];
        if node < 0 {
            row.doubt = Doubt::Raised;
            return;
        }
        row.doubt = Doubt::None;
        if let Phase::ConfirmingReset(place) = row.phase
            && epoch == row.leader_epoch
        {
            return self.set_phase(slot, Phase::Jumping(place));
        }
        let ours = row.fetched.leader_epoch;
        let drops_position_epoch =
            row.has_position() && (row.phase == Phase::AheadOfLeader || ours > epoch);
        let is_taken_back = row.leader_epoch > epoch;
        let dropped =
            (drops_position_epoch.then_some(ours)).max(is_taken_back.then_some(row.leader_epoch));
        // Without ids, records of a higher epoch than the leader's are the only sign of a topic that
        // was made again. To keep the offset would skip the start of the new one.
        if !has_id && drops_position_epoch && row.moved && ours > epoch {
            row.leader = Some(node);
            return self.reset_out_of_range(slot);
        }
        if drops_position_epoch {
            let places = [&mut row.fetched, &mut row.delivered];
            for place in places.into_iter().chain(&mut row.processed) {
                if place.leader_epoch >= ours.min(epoch.saturating_add(1)) {
                    place.leader_epoch = -1;
                }
            }
        }
        self.change_leader(slot, Some(node), epoch);
        if self.table.partitions[slot].phase == Phase::AheadOfLeader {
            self.set_phase(slot, Phase::Reading);
        }
        if let Some(dropped) = dropped {
            self.notify(slot, Notice::EpochDropped { epoch: dropped, leader_epoch: epoch });
        }
    }
}
