//! Checks on commits as they are sent.

use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_consumer::tracker::{CommitError, CommitPolicy, CommitReport, Position};
use kafka_consumer::{Consumer, Storage};
use kafka_wire::ErrorCode;

use super::{Application, COMMIT_INTERVAL};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, Trouble, note, verify};
use crate::simulator::exchange::Commit;
use crate::simulator::rule::Rule;
use crate::simulator::setup::USUAL_METADATA_BYTES;

/// What one partition's commits may be.
#[derive(Debug, Default)]
pub(super) struct Commits {
    /// The offset at which reading last started.
    floor: i64,
    /// The last that was sent since then.
    last: Option<Position>,
    /// What a manual commit has asked for, until that has been reported.
    asked: Option<i64>,
    /// The offset that the application has given, until it asks for another commit or moves.
    given: Option<i64>,
    /// A commit was asked for while there was no position.
    is_awaited: bool,
    /// What a commit from before the last seek may still send.
    from_before: Option<RangeInclusive<i64>>,
    /// What a timer may have chosen before earlier seeks, with no commit sent since.
    before_seeks: Option<RangeInclusive<i64>>,
    /// The position before a truncation, until a commit has been sent from after it.
    pub truncated_at: Option<i64>,
    /// How far back the stored offset may go, until a commit has shown the last seek.
    rewind: Option<i64>,
    start: Start,
    /// The application has taken `Assigned`, and has neither polled again nor asked for a commit.
    is_assigned_in_hand: bool,
    /// It came back with work of an earlier assignment.
    pub has_late_work: bool,
}

/// The commit of a position that the reset policy chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Start {
    #[default]
    NotNeeded,
    Awaited,
    /// A commit of it has been answered, or has been reported as failed.
    Ended,
}

impl Commits {
    pub fn begin_ownership(&mut self, has_late_work: bool) {
        // A seek may yet be committed as late work.
        let rewind = self.rewind.filter(|_| has_late_work);
        *self = Self { rewind, has_late_work, is_assigned_in_hand: true, ..Self::default() };
    }

    pub fn note_assigned_handled(&mut self, policy: CommitPolicy, has_position: bool) {
        if std::mem::take(&mut self.is_assigned_in_hand)
            && policy != CommitPolicy::Manual
            && has_position
        {
            self.from_before = None;
        }
    }

    /// The application seeks, having processed up to here.
    pub fn note_seek(&mut self, processed: i64) {
        let sent = self.last.map_or(self.floor, Position::offset);
        let (start, end) = self.before_seeks.take().map_or((sent, processed), |it| it.into_inner());
        self.before_seeks = Some(start.min(sent)..=end.max(processed));
    }

    /// A manual commit covers what was processed when it was asked for, whenever it is sent. Any
    /// other is brought up to date as it is sent, unless the position is `pending` or `Assigned` is
    /// in hand.
    pub fn restart(&mut self, floor: i64, pending: Option<i64>, policy: CommitPolicy) {
        let sent = self.last.take().map_or(self.floor, Position::offset);
        let is_manual = policy == CommitPolicy::Manual || self.is_assigned_in_hand;
        self.from_before = match (is_manual, pending) {
            (true, _) => self.asked.map(|offset| offset..=offset),
            // What a timer chose before a truncation may not have been sent yet either.
            (_, Some(processed)) => {
                let chosen = self.before_seeks.clone().unwrap_or(sent..=processed);
                Some(self.truncated_at.map_or(chosen, |at| 0..=at.max(processed)))
            }
            (_, None) => self.from_before.take(),
        };
        self.rewind = Some(self.rewind.map_or(floor, |earlier| earlier.min(floor)));
        (self.floor, self.start, self.given) = (floor, Start::NotNeeded, None);
    }

    pub fn arrive(&mut self, offset: i64, policy: CommitPolicy) {
        self.floor = offset;
        if std::mem::take(&mut self.is_awaited) {
            (self.asked, self.from_before) = (Some(offset), None);
        } else if policy != CommitPolicy::Manual && !self.is_assigned_in_hand {
            self.from_before = None;
        }
    }

    /// A seek to `offset` has waited for the topic's id, and so may a commit.
    pub fn confirm_seek(&mut self, offset: i64) {
        if std::mem::take(&mut self.is_awaited) {
            self.asked = Some(offset);
        }
    }

    fn note_ended(&mut self, offset: i64) {
        if self.start == Start::Awaited && offset == self.floor {
            self.start = Start::Ended;
        }
    }

    /// Whether the commit that is being sent dates from after the last seek, and after `Assigned`.
    pub fn is_current(&self) -> bool {
        self.last.is_some() && !self.is_assigned_in_hand
    }

    /// Late work is committed as soon as it is known to count.
    pub fn resume_late_work(&mut self, offset: i64) {
        self.asked = Some(offset);
    }
}

impl Application {
    pub fn commit<S: Storage>(&mut self, cx: &Context, consumer: &mut Consumer<S>, now: Duration) {
        self.unreported_commits.push(consumer.commit(now));
        self.commit_at = cx.now + COMMIT_INTERVAL;
        for view in consumer.partitions().iter() {
            let commits = &mut self.partitions[Part::of_view(&view).0].commits;
            (commits.is_assigned_in_hand, commits.given) = (false, None);
            match view.processed() {
                Some(at) => (commits.asked, commits.from_before) = (Some(at.offset()), None),
                None => commits.is_awaited = true,
            }
        }
    }

    /// A manual committer's own store may lag behind its work. Then it gives the offsets that it has
    /// sent before.
    pub(super) fn commit_at_interval<S: Storage>(
        &mut self,
        cx: &Context,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) {
        let may_give = self.profile.commits == CommitPolicy::Manual
            && cx.setup.has_delays
            && cx.fault_free_since.is_none()
            && !self.is_closing
            && !self.awaits_commit_report()
            && !consumer.has_news()
            && !consumer.partitions().iter().any(|view| view.is_revoking());
        let offsets = Vec::from_iter(consumer.partitions().iter().filter_map(|view| {
            let part = Part::of_view(&view);
            Some((part.topic(), part.index(), self.partitions[part.0].commits.last?))
        }));
        if !may_give || offsets.is_empty() || !self.random.one_in(3) {
            return self.commit(cx, consumer, now);
        }
        let id = consumer.commit_offsets(now, &offsets).expect("they were read in its partitions");
        self.unreported_commits.push(id);
        self.commit_at = cx.now + COMMIT_INTERVAL;
        for (topic, index, position) in offsets {
            let commits = &mut self.partitions[Part::of(topic, index).0].commits;
            (commits.asked, commits.given) = (Some(position.offset()), Some(position.offset()));
        }
    }

    pub(super) fn expect_commit_of_start(&mut self, part: Part) {
        if self.profile.commits == CommitPolicy::Automatic {
            self.partitions[part.0].commits.start = Start::Awaited;
        }
    }

    /// A crash after the first record would otherwise have the reset policy choose anew.
    pub(super) fn check_start_is_committed(&mut self, cx: &mut Context, part: Part) -> Check {
        let commits = &mut self.partitions[part.0].commits;
        commits.is_assigned_in_hand = false;
        let start = std::mem::take(&mut commits.start);
        if start != Start::NotNeeded {
            verify!(cx, StartCommitted, start == Start::Ended, "before its start was committed");
        }
        Ok(())
    }

    /// The coordinator's reply to this commit is arriving.
    pub fn note_commit_answered(&mut self, commit: &Commit) {
        for (part, position) in &commit.positions {
            self.partitions[part.0].commits.note_ended(position.offset());
        }
    }

    /// Checks a commit as it is sent, and notes in it which offsets it may take back.
    pub fn check_commit(&mut self, cx: &mut Context, commit: &mut Commit) -> Check {
        for (&(part, position), acks) in commit.positions.iter().zip(&commit.acks) {
            let offset = position.offset();
            note!(cx, "m{} sends a commit of {part:?} at {offset}{acks}", self.member);
            let by_id = cx.incarnation_of(part, position.topic_id());
            let incarnation = by_id.or(self.partitions[part.0].cursor.incarnation);
            commit.incarnations.extend(incarnation.map(|it| (part, it)));
            // The audit sees to it that an offset of a deleted topic is not stored.
            self.check_is_expected(cx, part, position)?;
            if incarnation.is_none_or(|it| it == cx.incarnation(part)) {
                self.check_is_processed(cx, part, position)?;
                self.check_stored_acks(cx, part, offset, acks)?;
            }
            commit.rewinds.extend(self.partitions[part.0].commits.rewind.map(|to| (part, to)));
        }
        Ok(())
    }

    fn check_is_processed(&self, cx: &mut Context, part: Part, position: Position) -> Check {
        let (member, offset, epoch) = (self.member, position.offset(), position.leader_epoch());
        // Whoever resumes there finds out that records of a later epoch have taken these offsets.
        let open = cx.ledger.first_unprocessed(part).map(|entry| entry.written);
        let passed = open.filter(|it| it.offset < offset && (epoch < 0 || it.epoch <= epoch));
        verify!(
            cx,
            CommitIsProcessed,
            passed.is_none(),
            "m{member} commits {part:?} at {offset}, and nobody has processed or been told of {}",
            passed.map_or(0, |it| it.offset)
        );
        Ok(())
    }

    fn check_is_expected(&mut self, cx: &mut Context, part: Part, position: Position) -> Check {
        let (member, offset, state) =
            (self.member, position.offset(), &mut self.partitions[part.0]);
        let (commits, cursor) = (&mut state.commits, &state.cursor);
        let what = |flaw: &str| format!("m{member} commits {part:?} at {offset}{flaw}");
        if commits.is_assigned_in_hand && commits.has_late_work && commits.asked == Some(offset) {
            cx.tally.excuse(Rule::AssignedHandled, "it is work of an earlier assignment");
        } else {
            let is_handled = !commits.is_assigned_in_hand;
            verify!(cx, AssignedHandled, is_handled, "{}", what(" with Assigned in hand"));
        }

        if let Some(given) = commits.given {
            verify!(cx, GivenIsSent, offset == given, "{}, and gave {given}", what(""));
        }
        let is_reached = cursor.offset(cx).is_some_and(|reached| offset <= reached);
        let is_current = offset >= commits.floor && (is_reached || cursor.is_at(cx, part, offset));
        let may_be_earlier = commits.from_before.as_ref().is_some_and(|it| it.contains(&offset));
        if may_be_earlier && commits.last.is_none() && !(is_current && offset == commits.floor) {
            cx.tally.excuse(Rule::CommitIsCurrent, "it was asked for before the seek");
            return Ok(());
        }
        verify!(cx, CommitIsCurrent, is_current, "{}", what(", where it does not stand"));
        (commits.truncated_at, commits.before_seeks) = (None, None);
        let earlier = commits.last.replace(position).map(Position::offset);
        let goes_forward = earlier <= Some(offset);
        verify!(cx, CommitGoesForward, goes_forward, "{} after {earlier:?}", what(""));

        Ok(())
    }

    pub(super) fn check_commit_report(
        &mut self,
        cx: &mut Context,
        report: &CommitReport<'_>,
    ) -> Check {
        self.unreported_commits.retain(|&id| !report.covers(id));
        let (mut is_any_refused, mut is_any_accepted) = (false, false);
        for of in report.results() {
            let (part, offset) = (Part::of(of.topic, of.partition), of.offset);
            let state = &mut self.partitions[part.0];
            let (commits, ownership) =
                (&mut state.commits, state.ownership.expect("it was ours").id);
            cx.ledger.note_commit(ownership, of.result.is_err());
            if self.profile.habits.stores_acks
                && cx.setup.max_metadata < USUAL_METADATA_BYTES
                && !cx.troubles.iter().any(|it| it.0 == Trouble::SizeRefused)
            {
                let too_large = ErrorCode::OFFSET_METADATA_TOO_LARGE.code();
                let has_failed = matches!(of.result, Err(CommitError::Refused { code, .. }) if code == too_large);
                verify!(cx, SizeIsNoFailure, !has_failed, "{part:?} is not committed for its acks");
            }
            if let Err(error) = of.result {
                note!(cx, "m{} could not commit {part:?} at {offset}: {error}", self.member);
                cx.tally.add("event", "commit failed", 1);
                is_any_refused |= matches!(
                    error,
                    CommitError::Refused { .. } | CommitError::TimedOut | CommitError::LeftOut
                );
                commits.note_ended(offset);
                continue;
            }
            is_any_accepted = true;
            if let Some(last) = commits.last.filter(|last| last.offset() == offset) {
                commits.rewind = None;
                if last.leader_epoch() >= 0 {
                    cx.ledger.forget_bare_offsets(part, ownership, offset);
                }
            }
        }
        if is_any_refused {
            self.commits_fail_since.get_or_insert(cx.now);
        } else if is_any_accepted {
            self.commits_fail_since = None;
        }
        if self.unreported_commits.is_empty() && self.profile.commits == CommitPolicy::Manual {
            for commits in self.partitions.iter_mut().map(|it| &mut it.commits) {
                commits.is_awaited = false;
                if !commits.has_late_work {
                    (commits.asked, commits.from_before) = (None, None);
                }
            }
        }
        Ok(())
    }
}
