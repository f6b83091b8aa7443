//! The state of one partition.
//!
//! A [`Partition`] is made of small machines that each guard their own fields: its ownership, its
//! phase, its progress, its leader and its commits. This file has the rules that read several of
//! them. Whatever changes the phase is in [`transitions`], which [`answers`] and [`metadata`] call
//! for what brokers say.

mod acks;
pub(super) mod answers;
pub(super) mod commit;
pub(super) mod commit_metadata;
pub(super) mod details;
pub(super) mod given_back;
pub(super) mod leader;
pub(super) mod metadata;
mod notices;
pub(super) mod ownership;
pub(super) mod phase;
mod progress;
pub(super) mod transitions;
pub(super) mod window;

use self::{
    commit::CommitState,
    leader::{CheckState, Leader},
    notices::Notices,
    ownership::Ownership,
    phase::{Lookup, Phase, ResetCause},
    progress::Progress,
    window::{Block, Window},
};
use super::{
    ack_format::Binding,
    context::{Context, Dirty},
    message::{Destination, LastAnswer, Need, RequestKind, Ticket},
    notice::Notice,
    position::OffsetAndEpoch,
    token::Receipt,
    topic::Topic,
};
use crate::storage::List;

#[derive(Debug, Clone)]
pub(crate) struct Partition {
    /// The row of its topic.
    topic: u32,
    index: i32,
    pub ownership: Ownership,
    phase: Phase,
    pub progress: Progress,
    pub leader: Leader,
    pub commit: CommitState,
    notices: Notices,
    /// The last lasting error of a lookup. It outlives the phase, so that it is reported only once.
    refusal: Option<i16>,
    /// A copy of what the pause table says, so that no record needs a search there.
    pub is_paused: bool,
    /// It is part of the event that was polled last.
    pub is_in_event: bool,
}

impl Partition {
    pub fn new(topic: usize, index: i32) -> Self {
        Self {
            topic: topic as u32,
            index,
            ownership: Ownership::NEW,
            phase: Phase::RESUMING,
            progress: Progress::NEW,
            leader: Leader::UNKNOWN,
            commit: CommitState::default(),
            notices: Notices::default(),
            refusal: None,
            is_paused: false,
            is_in_event: false,
        }
    }

    #[inline]
    pub fn topic(&self) -> usize {
        self.topic as usize
    }

    #[inline]
    pub fn index(&self) -> i32 {
        self.index
    }

    #[inline]
    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    /// Whether it is ours to stay, and needs nothing but fetches.
    #[inline]
    pub fn is_reading(&self) -> bool {
        self.ownership.is_active() && matches!(self.phase, Phase::Reading)
    }

    /// Whether records may be delivered, given a position and room in the window.
    #[inline]
    pub fn may_deliver(&self) -> bool {
        let is_blocked = self.is_paused || self.commit.blocks_delivery();
        self.ownership.is_active() && !is_blocked
    }

    /// Counts the records from `first` until the offset `end` as delivered.
    #[inline]
    pub fn deliver(
        &mut self,
        window: &mut Window<impl List<Block>>,
        first: OffsetAndEpoch,
        end: i64,
    ) {
        window.insert(first.offset..end, first.leader_epoch);
        if self.progress.unfinished() == 0 {
            // To take a record is to be done with `Assigned`, even with no poll for events between.
            self.ownership.finish_event();
        }
        self.progress.deliver(first, end);
    }

    /// The receipt for the first delivery of a record.
    #[inline]
    pub fn receipt(&self, slot: usize, offset: i64) -> Receipt {
        let (generation, serial) = (self.ownership.generation(), self.progress.receipt_serial());
        Receipt { slot: slot as u32, generation, stamp: serial, offset }
    }

    /// Has the reporter look at it, if delivery has reached the end of its log.
    #[inline]
    pub fn watch_for_end(&self, cx: &mut Context) {
        if cx.config().partition_eof && self.progress.is_at_unreported_end() {
            cx.mark(Dirty::EofEvent);
        }
    }

    /// The end of the log, once each time that delivery reaches it.
    pub fn take_eof(&mut self) -> Option<i64> {
        let is_read = self.ownership.is_active() && self.phase.has_position();
        (is_read && self.progress.is_at_unreported_end()).then(|| self.progress.report_end())
    }

    /// The lookup that it needs now, and who can answer it.
    pub fn due_lookup(&self) -> Option<(RequestKind, Destination)> {
        // A commit that waits for a seek needs the position even before `Assigned`, or after
        // `Revoked`.
        let is_wanted = self.ownership.is_active()
            || (self.commit.awaits_position() && !self.progress.is_late());
        if !is_wanted || self.lookup_in_flight().is_some() {
            return None;
        }
        let leader = self.leader.node().map(Destination::Broker);
        match self.phase {
            // The answer would be older than the commit that the application has asked for.
            Phase::Resuming(_) if self.commit.is_given_unsent() => None,
            Phase::Resuming(_) if !self.leader.is_topic_unconfirmed() => {
                Some((RequestKind::FetchCommitted, Destination::Coordinator))
            }
            // A reset must not carry the commit point past records that are still out.
            Phase::Seeking { .. } if self.progress.unfinished() == 0 => {
                Some((RequestKind::ListOffsets, leader?))
            }
            Phase::Validating(_) => Some((RequestKind::Validate, leader?)),
            _ => None,
        }
    }

    pub fn lookup_in_flight(&self) -> Option<Ticket> {
        self.phase.lookup()?.in_flight()
    }

    pub fn send_lookup(&mut self, ticket: Ticket) {
        if let Some(lookup) = self.phase.lookup_mut() {
            lookup.send(ticket);
        }
    }

    pub fn lacks_leader(&self) -> bool {
        self.ownership.is_owned() && self.leader.node().is_none()
    }

    /// What it needs from the cluster before it can be read, and the last answer that it got.
    pub fn waits_for(&self) -> Option<(Need, LastAnswer)> {
        let from_coordinator = |kind| Need::Answer(kind, Destination::Coordinator);
        let leader = self.leader.node().map(Destination::Broker);
        let from_leader = |kind| leader.map_or(Need::Leader, |at| Need::Answer(kind, at));
        let need = match self.phase {
            _ if !self.ownership.is_active() => return None,
            // These wait for the application.
            Phase::Stalled(_) | Phase::Jumping { .. } => return None,
            Phase::Seeking { .. } if self.progress.unfinished() > 0 => return None,

            Phase::Resuming(_) if self.leader.is_topic_unconfirmed() => Need::Leader,
            Phase::Resuming(_) => from_coordinator(RequestKind::FetchCommitted),
            Phase::AheadOfLeader | Phase::ConfirmingReset { .. } => Need::LeaderConfirmed,
            _ if leader.is_none() && self.leader.check() != CheckState::NotNeeded => {
                Need::LeaderConfirmed
            }
            Phase::CheckingTopicId(_) => Need::Leader,
            Phase::Seeking { .. } => from_leader(RequestKind::ListOffsets),
            Phase::Validating(_) => from_leader(RequestKind::Validate),
            Phase::Reading if self.commit.blocks_delivery() && self.may_commit_unasked() => {
                return Some((from_coordinator(RequestKind::Commit), self.commit.last_answer()));
            }
            Phase::Reading if leader.is_none() => Need::Leader,
            Phase::Reading => return None,
        };
        Some((need, self.phase.lookup().map_or(LastAnswer::None, Lookup::last_answer)))
    }

    /// What keeps it from being read, as far as a notice can say.
    pub fn held_up_by(&self) -> Option<Notice> {
        match self.phase {
            Phase::Stalled(cause) => Some(cause.notice()),
            Phase::Reading => {
                self.progress.open_transaction().map(|offset| Notice::OpenTransaction { offset })
            }
            _ => self.refusal.map(|code| Notice::LookupRefused { code }),
        }
    }

    /// Whether it is being reset by the answer of a leader that may be out of date. A position with
    /// no epoch cannot expose such a leader.
    fn has_unproven_reset(&self) -> bool {
        let was_out_of_range = matches!(
            self.phase,
            Phase::Seeking { cause: Some(ResetCause::OutOfRange { .. }), .. }
                | Phase::ConfirmingReset { .. }
        );
        was_out_of_range && self.progress.delivered().leader_epoch < 0 && self.leader.epoch() >= 0
    }

    /// Whether what it has processed may be committed unasked. An application that is still
    /// handling `Assigned` may yet seek, or fail.
    pub fn may_commit_unasked(&self) -> bool {
        !self.progress.is_late() && !self.ownership.is_handling_assigned()
    }

    /// What ties stored acks to a commit of this partition. Without the topic's id nothing can.
    pub fn binding(&self, topic: &Topic, commit: OffsetAndEpoch) -> Option<Binding> {
        let OffsetAndEpoch { offset, leader_epoch } = commit;
        let binding = Binding { topic_id: topic.id(), partition: self.index, offset, leader_epoch };
        topic.has_id().then_some(binding)
    }

    /// Makes what is processed the next thing to commit.
    pub fn approve_commit(&mut self) {
        if let Some(processed) = self.progress.processed() {
            self.commit.approve(processed);
        }
    }

    /// Whether a commit would now carry its processed offset, and not one that the application gave.
    pub fn commits_processed(&self) -> bool {
        !self.commit.is_given_unsent()
            && self.progress.processed().is_some_and(|it| self.commit.floor(it) == it)
    }

    /// The application has asked for a commit.
    pub fn request_commit(&mut self, cx: &mut Context) {
        let (has_moved, processed) = (self.progress.has_moved(), self.progress.processed());
        let is_seeking = matches!(self.phase, Phase::Seeking { .. } | Phase::CheckingTopicId(_));
        if is_seeking && has_moved && processed.is_none() {
            self.commit.await_position();
            cx.mark(Dirty::Lookups);
        }
        // Late work is refused once, and not again by every commit that follows.
        if !self.progress.is_late() || (has_moved && processed != self.commit.approved()) {
            self.approve_commit();
        }
    }

    /// Approves the commit that blocks delivery, unless the application may yet seek.
    fn commit_start(&mut self, cx: &mut Context) {
        if self.commit.blocks_delivery() && self.may_commit_unasked() {
            self.approve_commit();
            cx.mark(Dirty::CommitRound);
        }
    }

    /// Lets it deliver if the commit of its start has had an answer. If that was a refusal, waiting
    /// would not help, and the report says so. No commit may be in flight.
    pub fn unblock_delivery(&mut self, cx: &mut Context) {
        if self.commit.blocks_delivery() && self.may_commit_unasked() && !self.commit.is_unsent() {
            self.commit.set_blocks_delivery(false);
            cx.bump_revision();
        }
    }

    /// The application is done with the event that it had taken, if that named this partition.
    pub fn finish_event(&mut self, cx: &mut Context) {
        if self.ownership.is_handling_event() {
            self.ownership.finish_event();
            self.commit_start(cx);
        }
    }

    /// Whether something about it is under way or unreported, so that its row must stay.
    pub fn is_in_use(&self) -> bool {
        self.ownership.is_owned()
            || self.ownership.unreported_ending().is_some()
            || !self.notices.is_empty()
            || self.commit.is_under_way()
            || self.commit.has_unreported_outcome()
    }

    /// Whether work was done, or may yet be, that the coordinator does not know of.
    pub fn has_uncommitted_work(&self) -> bool {
        let committed = self.commit.committed().filter(|_| !self.commit.is_outdated());
        let is_uncommitted = |it: OffsetAndEpoch| Some(it.offset) != committed.map(|it| it.offset);
        self.progress.unfinished() > 0 || self.progress.processed().is_some_and(is_uncommitted)
    }
}
