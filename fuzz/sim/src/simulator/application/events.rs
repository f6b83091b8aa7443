//! Partitions coming and going, and the consumer's end.

use std::time::Duration;

use kafka_consumer::member::{ErrorKind, Reason};
use kafka_consumer::tracker::{CommitPolicy, PartitionView, Partitions};
use kafka_consumer::{Consumer, Error, Event, Storage};
use kafka_wire::ErrorCode;

use super::cursor::Next;
use super::{Activity, Application, Ownership, PartitionState};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, note, verify};
use crate::simulator::rule::Rule;
use crate::simulator::setup::Style;

impl Application {
    /// Deals with the next event, and says whether there was one.
    pub(super) fn poll_event<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) -> Check<bool> {
        let member = self.member;
        // One that closes polls on, though its handler may have failed. One that drains has not failed.
        if !self.is_closing || self.draining_since.is_some() {
            for PartitionState { commits, cursor, .. } in &mut self.partitions {
                commits.note_assigned_handled(self.profile.commits, cursor.is_known());
            }
        }
        let Some(event) = consumer.poll_event(now) else { return Ok(false) };
        match event {
            Event::Assigned { partitions, reason, generation, .. } => {
                self.gain(cx, partitions, reason, generation)?;
                self.generation_shown = generation;
                let parts = parts(partitions).collect();
                self.split_some(consumer, parts)?;
            }
            Event::Revoked { partitions, reason, .. } => {
                cx.tally.add("revoked, because", reason.as_str(), 1);
                self.give_up(cx, partitions, "revoked", reason)?;
                self.check_drain_has_waited(cx, partitions, reason)?;
                self.start_hand_over(cx, parts(partitions).collect());
            }
            Event::Lost { partitions, reason, .. } => {
                cx.tally.add("lost, because", reason.as_str(), 1);
                self.give_up(cx, partitions, "lost", reason)?;
                parts(partitions).for_each(|it| self.allow_repeats(cx, it, "it was lost"));
                let is_eviction =
                    matches!(reason, Reason::SessionExpired { .. } | Reason::Evicted { .. });
                // To a classic member of a KIP-848 group, the end of a deleted topic's partitions
                // looks the same.
                let was_deleted = |part: Part| {
                    cx.log(part).is_none()
                        || cx.appeared_at[part.0]
                            .is_some_and(|at| cx.now < at + cx.setup.timings().session)
                };
                let is_deletion = cx.setup.style == Style::Mixed
                    && !self.profile.kip_848
                    && parts(partitions).any(was_deleted);
                let has_no_cause = cx.is_fault_free() && is_eviction && !is_deletion;
                check!(!has_no_cause, "m{member} was evicted with no fault: {reason}");
            }
            Event::Committed(report) => self.check_commit_report(cx, &report)?,
            Event::PartitionEof { topic, partition, offset, .. } => {
                let part = Part::of(topic, partition);
                self.check_eof(cx, consumer, part, offset)?;
            }
            Event::Problem(problem) => {
                let problem = problem.map_name(String::from);
                self.check_problem(cx, consumer, &problem)?;
            }
            Event::Failed(error) => {
                note!(cx, "m{member} fails: {error}");
                let cause = self.cause_of(cx, error).ok_or(format!("m{member} failed: {error}"));
                cx.tally.add("event", cause?, 1);
                self.end(cx)?;
            }
            Event::Closed => {
                note!(cx, "m{member} has closed");
                self.end(cx)?;
            }
            other => return Err(format!("the simulator does not know {other:?}")),
        }
        Ok(true)
    }

    /// A handler may ask for the group's metadata at any moment. With a generation from after a
    /// loss of which it has not heard, it could commit a transaction beside the next owner's.
    pub(super) fn check_group_metadata<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
    ) -> Check {
        let shown = consumer.group_metadata().map(|identity| identity.generation);
        let is_gone = |part: Part| {
            let state = &self.partitions[part.0];
            let is_back = |view: PartitionView<'_>| view.has_late_work() && state.cursor.is_set();
            state.is_owned && view_of(consumer, part).is_none_or(is_back)
        };
        if !consumer.has_news() || !Part::all().any(is_gone) {
            self.generation_shown = shown;
            return Ok(());
        }
        let (member, before) = (self.member, self.generation_shown);
        verify!(
            cx,
            Fenced,
            shown.is_none() || shown == before,
            "m{member} is shown generation {shown:?} after {before:?}, with a loss still unreported"
        );
        Ok(())
    }

    fn gain(
        &mut self,
        cx: &mut Context,
        partitions: Partitions<'_>,
        reason: Reason,
        generation: Option<i32>,
    ) -> Check {
        let member = self.member;
        note!(cx, "m{member} is assigned {:?}: {reason}", Vec::from_iter(parts(partitions)));
        cx.tally.add("assigned, because", reason.as_str(), 1);
        let is_by_hand = cx.setup.style == Style::ByHand;
        check!(generation.is_none() == is_by_hand, "m{member} has generation {generation:?}");
        let is_in_doubt =
            cx.group_restarted_at.is_some_and(|at| cx.now < at + cx.setup.timings().longest_fault);
        for (part, view) in parts(partitions).zip(partitions.iter()) {
            let state = &mut self.partitions[part.0];
            check!(!state.is_owned, "m{member} was assigned {part:?} twice");
            check!(
                view.is_paused() == state.is_paused,
                "m{member} has the wrong pause state for {part:?}"
            );
            let id = cx.ledger.begin_ownership();
            if let Some(former) = state.ownership.filter(|_| view.has_late_work()) {
                cx.ledger.pass_late_work(former.id, id);
            }
            (state.is_owned, state.ownership) = (true, Some(Ownership { id, generation }));
            state.cursor.begin_ownership();
            state.commits.begin_ownership(view.has_late_work());
            if generation.is_some() && is_in_doubt {
                // The reply may have been on its way since the group's former life.
                cx.tally.excuse(Rule::NewGeneration, "the group had just begun to count anew");
            } else if let Some(generation) = generation {
                let other = cx.grants[part.0].replace((member, generation));
                let is_shared = other.is_some_and(|it| it.0 != member && it.1 == generation);
                verify!(
                    cx,
                    NewGeneration,
                    !is_shared,
                    "m{member} has {part:?} in generation {generation}, as its last owner had"
                );
            }
        }
        let is_fault_phase = cx.fault_free_since.is_none() && cx.setup.has_delays;
        if is_fault_phase && !partitions.is_empty() && !self.is_closing && cx.noise.one_in(6) {
            let until = cx.now + cx.noise.millis(1..=2500);
            let fails = !cx.setup.gentle && cx.noise.one_in(6);
            note!(cx, "m{member} handles that until {until:?}");
            self.activity = Activity::HandlingAssigned { until, fails };
        }
        Ok(())
    }

    fn give_up(
        &mut self,
        cx: &mut Context,
        partitions: Partitions<'_>,
        how: &'static str,
        reason: Reason,
    ) -> Check {
        let member = self.member;
        note!(cx, "m{member} has {how} {:?}: {reason}", Vec::from_iter(parts(partitions)));
        for part in parts(partitions) {
            let was_owned = std::mem::take(&mut self.partitions[part.0].is_owned);
            self.partitions[part.0].awaits_loss = false;
            self.waits.note_loss(part);
            check!(was_owned, "m{member} has {how} {part:?}, which it did not own");
        }
        Ok(())
    }

    fn check_eof<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        part: Part,
        offset: i64,
    ) -> Check {
        let what = |flaw| format!("m{} hears that {part:?} ends at {offset}, {flaw}", self.member);
        check!(self.profile.habits.hears_eof, "{}", what("and did not ask"));
        check!(self.owns(part), "{}", what("without owning it"));
        let cursor = &self.partitions[part.0].cursor;
        check!(cursor.is_at(cx, part, offset), "{}", what("and is not there"));
        // After a seek to the end, more may have been fetched by the time that it hears.
        let fetched = view_of(consumer, part).and_then(|view| view.fetched());
        let is_end =
            fetched.is_some_and(|it| it.offset() == offset) || cursor.next == Next::From(offset);
        verify!(cx, EndOfPartition, is_end, "{}", what("and more has been fetched"));
        check!(cursor.eof != Some(offset), "{}", what("again"));
        self.partitions[part.0].cursor.eof = Some(offset);
        Ok(())
    }

    fn start_hand_over(&mut self, cx: &mut Context, parts: Vec<Part>) {
        if self.profile.commits == CommitPolicy::Manual {
            self.activity = Activity::HandingOver { parts, since: cx.now };
            return;
        }
        let in_time = cx.now + time_for_hand_over(cx);
        for work in self.work.iter().filter(|it| parts.contains(&it.part) && it.done_at > in_time) {
            cx.ledger.allow_repeats(work.ownership, "work outlasted the hand-over");
        }
    }

    /// A manual committer has finished its work, and commits.
    pub(super) fn finish_hand_over<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) {
        let activity = std::mem::replace(&mut self.activity, Activity::Polling);
        if let Activity::HandingOver { parts, since } = activity
            && self.time_since(cx, since) > time_for_hand_over(cx)
        {
            for part in parts {
                // It was released, so this commit misses it.
                if view_of(consumer, part).is_none_or(|view| !view.is_revoking()) {
                    self.allow_repeats(cx, part, "a manual commit missed the hand-over");
                }
            }
        }
        self.commit(cx, consumer, now);
    }

    fn end(&mut self, cx: &mut Context) -> Check {
        let member = self.member;
        let kept = Part::all().find(|&part| self.owns(part));
        check!(kept.is_none(), "m{member} ended, and never heard the end of {kept:?}");
        check!(!self.awaits_commit_report(), "m{member} ended with commits unreported");
        for work in self.work.drain(..) {
            cx.ledger.allow_repeats(work.ownership, "a process ended with work uncommitted");
        }
        self.given_back.clear();
        self.activity = Activity::Ended;
        Ok(())
    }

    /// The good reason for a final error, if it has one.
    fn cause_of(&self, cx: &Context, error: Error) -> Option<&'static str> {
        let Error::Group(error) = error else { return None };
        let has_waited = self.time_since(cx, self.started_at) > cx.setup.timings().session;
        match error.kind() {
            // A request of its former process can land after its own.
            ErrorKind::Fenced if cx.setup.is_static => Some("fenced"),
            ErrorKind::InstanceIdInUse if cx.setup.is_static && has_waited => {
                Some("its instance id stayed in use")
            }
            // The log keeps only the elected assignor, so after a failover no other seems to be
            // shared.
            ErrorKind::Refused { code, .. }
                if ErrorCode::new(code) == ErrorCode::INCONSISTENT_GROUP_PROTOCOL
                    && cx.setup.style == Style::EagerToCooperative =>
            {
                Some("refused for its assignor after a failover")
            }
            _ => None,
        }
    }
}

/// A hand-over waits at least so long, even if the application was slow to hear of it.
fn time_for_hand_over(cx: &Context) -> Duration {
    cx.setup.timings().session / 4
}

fn parts(partitions: Partitions<'_>) -> impl Iterator<Item = Part> {
    partitions.iter().map(|view| Part::of_view(&view))
}

pub(in crate::simulator) fn view_of<S: Storage>(
    consumer: &Consumer<S>,
    part: Part,
) -> Option<PartitionView<'_>> {
    consumer.partitions().iter().find(|view| Part::of_view(view) == part)
}
