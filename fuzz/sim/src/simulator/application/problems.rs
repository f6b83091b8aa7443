//! No report is believed: each must have happened, with the numbers that it gives, and may need
//! attention only if records are gone or the trouble has lasted.

use std::time::Duration;

use kafka_consumer::member::ErrorKind;
use kafka_consumer::tracker::Notice;
use kafka_consumer::{Awaited, Consumer, Disconnect, Problem, ProblemKind, Storage};
use kafka_wire::{ApiKey, ErrorCode};

use super::Application;
use super::cursor::Next;
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, Report, Trouble, check, note, verify};
use crate::simulator::exchange::Edge;
use crate::simulator::ledger::Excuse;
use crate::simulator::rule::Rule;
use crate::simulator::setup::{SMALL_BUFFER, Style};

/// OffsetForLeaderEpoch has no topic id, so the leader of a topic that was made again can answer
/// it.
const ANSWERED_BY_NAME: &str = "the leader of a later topic had answered";
const MISPLACED: &str = "the position was a deleted topic's, committed by name";

/// Whether a problem may need attention.
#[derive(Clone, Copy, Debug)]
enum Attention {
    Never,
    Always,
    /// Once `request.timeout.ms` has passed since then.
    Since(Duration),
}

impl Application {
    pub(super) fn check_problem<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        problem: &Problem<String>,
    ) -> Check {
        let (member, needs_attention) = (self.member, problem.needs_attention());
        let part = problem.topic().zip(problem.partition()).map(|(topic, at)| Part::of(topic, at));
        note!(cx, "m{member} hears{}: {problem}", if needs_attention { " an error" } else { "" });
        let judged = match (*problem.kind(), part) {
            (ProblemKind::Position { notice, stalled: false, .. }, Some(part)) => {
                self.check_notice(cx, part, notice)
            }
            (kind, _) => self.check_trouble(cx, kind, problem.topic(), part),
        };
        let (name, attention) =
            judged.map_err(|flaw| format!("m{member} heard \"{problem}\", {flaw}"))?;
        let is_right = match attention {
            Attention::Never => !needs_attention,
            Attention::Always => needs_attention,
            Attention::Since(since) => {
                let has_lasted = self.time_since(cx, since) >= cx.setup.timings().request_timeout;
                !needs_attention || has_lasted
            }
        };
        verify!(cx, Attention, is_right, "m{member}: attention is {needs_attention}: {problem}");
        cx.tally.add(if needs_attention { "error" } else { "event" }, name, 1);
        self.check_wait_report(cx, problem, part)?;
        let topic = problem.topic().map(String::from);
        cx.reports.push(Report { at: cx.now, member, name, topic, needs_attention });

        match (*problem.kind(), part) {
            (ProblemKind::Position { .. }, Some(part)) => self.follow_notice(cx, consumer, part),
            (ProblemKind::Batch { error: Some(_), .. }, Some(part)) if self.owns(part) => {
                self.retry_batch(cx, consumer, part)
            }
            (ProblemKind::Batch { first_offset, last_offset, error: None, .. }, Some(part)) => {
                self.skip_batch(cx, consumer, part, first_offset..last_offset + 1)
            }
            _ => Ok(()),
        }
    }

    fn check_trouble(
        &self,
        cx: &mut Context,
        kind: ProblemKind,
        topic: Option<&str>,
        part: Option<Part>,
    ) -> Check<(&'static str, Attention)> {
        let since = |is_it: &dyn Fn(Trouble) -> bool| {
            let mut troubles = cx.troubles.iter();
            troubles.find(|it| is_it(it.0)).map(|&(_, since)| Attention::Since(since))
        };
        let is_missing = |it| matches!(it, Trouble::MissingTopic(name) if Some(name) == topic);
        // A partition's time runs from the first refusal in a row, whatever that one was for.
        let refusals = [
            part.map(Trouble::LeaderMoved),
            part.map(Trouble::FetchesRefused),
            Some(Trouble::FalseEpoch),
        ];
        let first_refusal = since(&|it| refusals.contains(&Some(it)) || is_missing(it));
        let during_faults = (!cx.is_fault_free()).then_some(Attention::Since(self.started_at));
        let refused_with = |code| since(&|it| it == Trouble::Refusal(ErrorCode::new(code)));
        let (name, attention) = match kind {
            ProblemKind::Disconnected(Disconnect::OtherCluster(_)) => {
                // A connection's time runs from its first failure in a row, whatever that one was for.
                let is_failure = |it: &&Report| {
                    it.member == self.member
                        && it.name == "disconnected"
                        && it.at >= self.started_at
                };
                let failed_at = cx.reports.iter().find(is_failure).map(|it| it.at);
                let other_cluster =
                    cx.troubles.iter().find(|it| it.0 == Trouble::OtherCluster(self.member));
                let start =
                    other_cluster.map(|&(_, at)| failed_at.map_or(at, |failed| failed.min(at)));
                ("another cluster", start.map(Attention::Since))
            }
            ProblemKind::Disconnected(_) => ("disconnected", Some(Attention::Never)),
            ProblemKind::ClusterUnreachable(_) => ("cluster unreachable", during_faults),
            ProblemKind::BrokerUnreachable(_) => ("broker unreachable", during_faults),
            // A member may take as long as a rebalance allows.
            ProblemKind::Waiting(wait) if wait.awaited == Awaited::OtherMembers => {
                ("a join is parked", Some(Attention::Never))
            }
            ProblemKind::Waiting(wait) if wait.awaited == Awaited::InstanceId => {
                ("a long wait", cx.setup.is_static.then_some(Attention::Never))
            }
            ProblemKind::Waiting(wait)
                if matches!(wait.awaited, Awaited::Acks | Awaited::PartitionAcks) =>
            {
                ("delivery waits for acks", Some(Attention::Never))
            }
            ProblemKind::Waiting(_) => {
                // A commit waits for a topic that is missing, whichever that is.
                let any_missing = since(&|it| matches!(it, Trouble::MissingTopic(_)));
                let cause = if topic.is_some() { first_refusal } else { any_missing };
                // It may have waited for a parked fetch before. Its length has a check of its own.
                let cause = cause.map(|_| Attention::Since(self.started_at));
                // A join that is parked holds other things up too.
                let join = (cx.setup.style != Style::ByHand).then_some(Attention::Never);
                ("a long wait", during_faults.or(cause).or(join))
            }
            ProblemKind::WaitEnded(_) => ("the end of a long wait", Some(Attention::Never)),
            ProblemKind::Unacked { .. } => ("a hand-over waits", Some(Attention::Never)),
            ProblemKind::TooSlow { .. } => ("too slow", Some(Attention::Never)),
            ProblemKind::Batch { error: Some(_), .. } => {
                ("damaged batch", since(&|it| it == Trouble::Damage(self.member)))
            }
            ProblemKind::Batch { size, .. } if size > SMALL_BUFFER && self.profile.fixed => {
                ("batch too large", since(&|it| Some(it) == part.map(Trouble::HugeBatch)))
            }
            ProblemKind::Refused { api: ApiKey::METADATA, code, .. }
                if code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION =>
            {
                (
                    if part.is_some() { "partition missing" } else { "topic missing" },
                    since(&is_missing),
                )
            }
            ProblemKind::Refused { api: ApiKey::FETCH, code, .. }
                if code == ErrorCode::UNKNOWN_SERVER_ERROR =>
            {
                let refused = since(&|it| Some(it) == part.map(Trouble::FetchesRefused));
                ("fetch refused", refused.and(first_refusal))
            }
            ProblemKind::Refused { api: ApiKey::FETCH, code, .. }
                if code == ErrorCode::UNKNOWN_TOPIC_ID =>
            {
                ("fetch from a deleted topic", since(&is_missing).and(first_refusal))
            }
            ProblemKind::Refused { code, .. } if refused_with(code.code()).is_some() => {
                ("a request is refused", refused_with(code.code()).and(during_faults))
            }
            ProblemKind::Group(error) if code_of(error.kind()).and_then(refused_with).is_some() => {
                ("the group refuses", during_faults)
            }
            // Nodes stop, and leaders and coordinators move, in too many ways to match each with a
            // fault.
            ProblemKind::Refused { code, .. } if code.is_retriable() => {
                ("a leader or a coordinator stays away", during_faults)
            }
            ProblemKind::Group(error) if is_retriable(error.kind()) => {
                ("a leader or a coordinator stays away", during_faults)
            }
            // If it needs nobody, commits have succeeded again since it was made.
            ProblemKind::CommitRefused(_) => {
                let since = self.commits_fail_since.map_or(Attention::Never, Attention::Since);
                ("commits refused", Some(since))
            }
            ProblemKind::Group(error) if error.kind() == ErrorKind::AwaitsInstanceId => {
                ("waits for its instance id", cx.setup.is_static.then_some(Attention::Never))
            }
            _ => ("", None),
        };
        verify!(cx, RealProblem, attention.is_some(), "which has no cause");
        Ok((name, attention.expect("it was checked")))
    }

    fn check_notice(
        &mut self,
        cx: &mut Context,
        part: Part,
        notice: Notice,
    ) -> Check<(&'static str, Attention)> {
        let state = &mut self.partitions[part.0];
        match notice {
            Notice::OutOfRange { offset, resumed_at: Some(resumed_at), .. } => {
                self.check_jump(cx, part, offset, resumed_at)
            }
            Notice::Truncated { offset, log_end, .. } => {
                self.check_truncation(cx, part, offset, log_end)?;
                Ok(("log truncated", Attention::Never))
            }
            Notice::TopicDeleted { offset, log_end, .. } => {
                let unread = state.notices.unread.take();
                let is_real = unread == Some((offset, log_end))
                    || state.cursor.has_left_unread(cx, part, offset, log_end);
                verify!(cx, NewTopic, is_real, "but knew {unread:?}");
                Ok(("topic deleted with records unread", Attention::Always))
            }
            Notice::TopicRecreated => {
                let is_told =
                    state.notices.unread.take().is_none() || state.notices.went_with_topic;
                check!(is_told, "and not of the old one's unread records");
                let is_new = std::mem::take(&mut state.notices.is_topic_new)
                    || std::mem::take(&mut state.notices.is_topic_new_twice);
                verify!(cx, NewTopic, is_new, "which it was not");
                state.cursor.is_new_topic_unreported = false;
                Ok(("topic made again", Attention::Never))
            }
            Notice::OpenTransaction { offset, .. } => {
                // The last stable offset is never below the start of the log, and retention spares
                // an open transaction.
                let open = Trouble::OpenTransaction(part, offset);
                let is_real = cx.setup.read_committed && cx.troubles.iter().any(|it| it.0 == open);
                verify!(cx, RealProblem, is_real, "and none was open there");
                Ok(("open transaction", Attention::Never))
            }
            Notice::EpochDropped { epoch, .. } => {
                // An epoch is never taken back, but a later topic starts again from 0.
                let is_real = cx.troubles.iter().any(|it| it.0 == Trouble::FalseEpoch)
                    || cx.incarnation(part) > 0;
                verify!(cx, EpochKept, is_real, "but a leader has had epoch {epoch}");
                Ok(("leader epoch dropped", Attention::Never))
            }
            Notice::CommitLeftOut => {
                let is_real = cx.troubles.iter().any(|it| it.0 == Trouble::LeftOut);
                verify!(cx, RealProblem, is_real, "but no reply has left anything out");
                Ok(("committed offset left out", Attention::Never))
            }
            Notice::LookupRefused { code, .. } => {
                let refusal = Trouble::Refusal(ErrorCode::new(code));
                let since = cx.troubles.iter().find(|it| it.0 == refusal).map(|it| it.1);
                verify!(cx, RealProblem, since.is_some(), "but none was");
                Ok(("lookup refused", Attention::Since(since.expect("it was checked"))))
            }
            _ => Err("which has no cause".into()),
        }
    }

    fn check_truncation(
        &mut self,
        cx: &mut Context,
        part: Part,
        offset: i64,
        log_end: i64,
    ) -> Check {
        let seen = self.partitions[part.0].notices.truncation.take().ok_or("but has not moved")?;
        let is_same =
            seen.offset == offset && seen.resumed_at == log_end.min(seen.lowest_unfinished);
        check!(is_same, "but its move was {seen:?}");
        let taken = || cx.ledger.truncations(part, seen.incarnation);
        let is_real =
            taken().any(|it| it.start == log_end) && taken().any(|it| it.contains(&(offset - 1)));
        if !is_real && seen.incarnation < cx.incarnation(part) {
            cx.tally.excuse(Rule::Truncation, ANSWERED_BY_NAME);
            return Ok(());
        }
        if !is_real && cx.misplaced_commits[part.0] == Some(seen.incarnation) {
            cx.tally.excuse(Rule::Truncation, MISPLACED);
            return Ok(());
        }
        verify!(cx, Truncation, is_real, "but the log was not cut there");
        Ok(())
    }

    fn check_jump(
        &mut self,
        cx: &mut Context,
        part: Part,
        offset: i64,
        resumed_at: i64,
    ) -> Check<(&'static str, Attention)> {
        let cursor = &self.partitions[part.0].cursor;
        check!(cursor.is_at(cx, part, offset), "but stood at {:?}", cursor.offset(cx));
        let lookup = cursor.lookups.iter().find(|lookup| lookup.answer == Some(resumed_at));
        let edge = lookup.ok_or("but no leader named that offset")?.edge;
        let incarnation = cursor.incarnation.unwrap_or(cx.incarnation(part));
        let was_cut = cx.ledger.truncations(part, incarnation).any(|it| it.start < offset);
        let is_real = offset < cx.ledger.log_start(part, incarnation) || was_cut;
        if !is_real && incarnation < cx.incarnation(part) {
            cx.tally.excuse(Rule::OutOfRange, ANSWERED_BY_NAME);
        } else if !is_real && cx.misplaced_commits[part.0] == Some(incarnation) {
            cx.tally.excuse(Rule::OutOfRange, MISPLACED);
        } else {
            verify!(cx, OutOfRange, is_real, "but it never was");
        }

        cx.ledger.excuse(part, incarnation, offset..resumed_at, Excuse::GapReported);
        if resumed_at < offset {
            self.allow_repeats(cx, part, "a position beyond the log was reset");
            cx.ledger.rewind(part, resumed_at, "a position beyond the log was reset");
        }
        // As before a seek, a commit may have been chosen and not sent yet.
        self.partitions[part.0].commits.note_seek(offset);
        self.restart(part, Next::From(resumed_at), None);
        self.expect_commit_of_start(part);
        if edge == Edge::End {
            cx.ledger.excuse(part, incarnation, offset..resumed_at, Excuse::Latest);
            self.note_bare_offset(cx, part, resumed_at);
        }
        let has_rest = cx.log_of(part, incarnation).is_some_and(|log| resumed_at < log.end());
        Ok(match resumed_at > offset {
            true if has_rest && edge == Edge::Start => {
                ("overtaken by retention in the middle of the log", Attention::Always)
            }
            true => ("out of range, with records gone", Attention::Always),
            false => ("out of range, beyond the end", Attention::Never),
        })
    }
}

fn code_of(kind: ErrorKind) -> Option<i16> {
    if let ErrorKind::Refused { code, .. } = kind { Some(code) } else { None }
}

fn is_retriable(kind: ErrorKind) -> bool {
    code_of(kind).is_some_and(|code| ErrorCode::new(code).is_retriable())
}
