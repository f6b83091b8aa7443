//! One row of the partition table.

use super::{
    CommitError, LastAnswer, Notice, Target, Ticket, leader_check::Doubt, notice::Pending,
    place::Place,
};

/// Whose the partition is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tenure {
    /// The row is free.
    Vacant,
    Owned,
    /// Still ours, but nothing more is delivered.
    Revoking,
    /// No longer ours. The row stays for its late work, or for news that is still to be told.
    Former,
}

/// How far we are in finding the place to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Waits for the committed offset.
    Resuming,
    /// Waits for the leader to turn a target into an offset. A position waits for metadata to say
    /// whether its topic id is the current one.
    Seeking(Target),
    /// The position was called out of range, and this lower one is to replace it. Waits for other
    /// brokers to confirm who leads.
    ConfirmingReset(Place),
    /// The old position was out of range, and this is the new one. Waits for the application to
    /// hear of the jump.
    Jumping(Place),
    /// Waits for the leader to confirm that its log leads to the fetched position.
    Validating,
    /// The leader does not know the position's epoch. Waits for other brokers to say who leads.
    AheadOfLeader,
    Reading,
    /// Waits for the application to seek.
    Stalled,
}

/// How an assignment ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Revoked,
    Lost,
}

/// An event that the application has taken, and is dealing with until it polls again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InHand {
    Assigned,
    Ending,
}

/// What became of a partition in a commit.
pub(super) type Outcome = (i64, Result<(), CommitError>);

#[derive(Debug, Clone)]
pub(super) struct Partition {
    pub topic: u32,
    pub index: i32,
    pub tenure: Tenure,
    pub phase: Phase,
    /// The standing wish, cached.
    pub paused: bool,

    pub leader: Option<i32>,
    pub leader_epoch: i32,
    pub doubt: Doubt,
    /// The high watermark.
    pub log_end: Option<i64>,
    /// Under `read_committed`, the last stable offset.
    pub stable_end: Option<i64>,
    /// It was seen to appear and has not been read since, so a reset goes to its start.
    pub is_new: bool,
    /// It was handed over with records unread, and no metadata has come since. If that shows its
    /// topic to be gone, there is no next owner to read them.
    pub was_left_unread: bool,
    /// Why the reset policy is being applied, until it has given a position.
    pub reset_cause: Option<Notice>,
    /// The topic's id dates from before this assignment, and metadata has yet to confirm it.
    pub unconfirmed_topic: bool,
    /// Its name now stands for a topic that was not assigned to us.
    pub foreign_topic: bool,

    /// Changes whenever fetched data stops being valid.
    pub reading: u64,
    /// Changes whenever receipts stop being valid.
    pub run: u64,
    pub fetched: Place,
    pub delivered: Place,
    pub processed: Option<Place>,
    pub unfinished: u32,
    /// The run dates from an earlier assignment: it is remembered, not committed.
    pub late: bool,
    /// The application has taken a record or sought, so a commit has something to lose.
    pub moved: bool,

    /// The lookup in flight.
    pub asked: Option<Ticket>,
    /// The last lasting error of a lookup, so that it is reported once.
    pub refusal: i16,
    /// What came of the last lookup, unless it succeeded.
    pub last_answer: LastAnswer,
    /// How many replies in a row have left it out.
    pub times_left_out: u8,

    pub commit: CommitState,

    /// The application believes that it owns the partition.
    pub announced: bool,
    /// The generation that it was announced in, or -1.
    pub generation: i32,
    pub in_hand: Option<InHand>,
    pub ending: Option<Ending>,
    pub notices: Pending,
    /// It is part of the event that was polled last.
    pub in_event: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct CommitState {
    pub committed: Option<Place>,
    /// What the last commit asked for.
    pub approved: Option<Place>,
    /// `approved` is still to be sent.
    pub owed: bool,
    pub sending: Option<Place>,
    /// A commit was asked for after a seek whose position is still being looked up.
    pub awaits_position: bool,
    /// The reset policy chose the position, and no record is delivered until it is committed.
    pub holds_delivery: bool,
    /// `committed` is to be sent again, or the coordinator would let it expire.
    pub needs_renewal: bool,
    /// An offset that was sent and got no clear answer, so the coordinator may hold it.
    pub unconfirmed: Option<i64>,
    /// What came of the last request, unless that was the coordinator's final word.
    pub last_answer: LastAnswer,
    /// The last round ended without that word, and no later one has found nothing to commit.
    pub has_timed_out: bool,
    pub metadata_changed: bool,
    /// The log has lost our place since the last commit, so any position supersedes `committed`.
    pub outdated: bool,
    /// The outcome in the round under way.
    pub result: Option<Outcome>,
    /// The outcome in the last finished round.
    pub outcome: Option<Outcome>,
    /// `outcome` is still to be told.
    pub untold: bool,
}

impl Partition {
    pub fn new(topic: u32, index: i32) -> Self {
        Self {
            topic,
            index,
            tenure: Tenure::Former,
            phase: Phase::Resuming,
            paused: false,
            leader: None,
            leader_epoch: -1,
            doubt: Doubt::None,
            log_end: None,
            stable_end: None,
            is_new: false,
            was_left_unread: false,
            reset_cause: None,
            unconfirmed_topic: false,
            foreign_topic: false,
            reading: 0,
            run: 0,
            fetched: Place::at(0),
            delivered: Place::at(0),
            processed: None,
            unfinished: 0,
            late: false,
            moved: false,
            asked: None,
            refusal: 0,
            last_answer: LastAnswer::None,
            times_left_out: 0,
            commit: CommitState::default(),
            announced: false,
            generation: -1,
            in_hand: None,
            ending: None,
            notices: Pending::default(),
            in_event: false,
        }
    }

    pub fn is_owned(&self) -> bool {
        matches!(self.tenure, Tenure::Owned | Tenure::Revoking)
    }

    /// It is ours to stay, and the application knows.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.tenure == Tenure::Owned && self.announced && self.ending.is_none()
    }

    #[inline]
    pub fn has_position(&self) -> bool {
        matches!(self.phase, Phase::Reading | Phase::Validating | Phase::AheadOfLeader)
    }

    /// A position from another epoch than the leader's may lie in a part of the log that is gone.
    pub fn phase_at_position(&self) -> Phase {
        match (self.fetched.leader_epoch, self.leader_epoch) {
            (..0, _) | (_, ..0) => Phase::Reading,
            (ours, leaders) if ours < leaders => Phase::Validating,
            (ours, leaders) if ours > leaders => Phase::AheadOfLeader,
            _ => Phase::Reading,
        }
    }

    /// Whether what it has processed may be committed unasked. An application that is still
    /// dealing with `Assigned` may yet seek, or fail.
    pub fn may_commit_unasked(&self) -> bool {
        !self.late && self.in_hand != Some(InHand::Assigned)
    }

    /// Whether it was being read, and its log was last seen to go on beyond what was delivered.
    pub fn has_unread_records(&self) -> bool {
        !self.late && self.processed.is_some() && self.log_end > Some(self.delivered.offset)
    }

    /// It has asked for its committed offset, and nothing has been done with the answer.
    pub fn rests_on_committed_offset(&self) -> bool {
        match self.phase {
            Phase::Resuming => self.asked.is_some(),
            _ => !self.moved && self.has_position() && self.processed == self.commit.committed,
        }
    }

    /// Something about it is under way or untold, so the row must stay.
    pub fn is_busy(&self) -> bool {
        let commit = &self.commit;
        self.is_owned()
            || self.ending.is_some()
            || !self.notices.is_empty()
            || commit.owed
            || commit.awaits_position
            || commit.untold
            || commit.sending.is_some()
            || commit.result.is_some()
    }

    /// Work was done, or may yet be, that the coordinator does not know of.
    pub fn has_uncommitted_work(&self) -> bool {
        let committed = self.commit.committed.filter(|_| !self.commit.outdated).map(Place::offset);
        self.unfinished > 0 || self.processed.is_some_and(|done| Some(done.offset) != committed)
    }
}
