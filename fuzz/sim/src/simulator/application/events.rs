//! Partitions coming and going, and the consumer's end.

use std::time::Duration;

use kafka_consumer::member::{ErrorKind, Reason};
use kafka_consumer::tracker::{CommitPolicy, PartitionView, Partitions};
use kafka_consumer::{Consumer, Error, Event, Storage};
use kafka_wire::ErrorCode;

use super::{Activity, Application, Holding, Tenure};
use crate::simulator::Check;
use crate::simulator::rule::Rule;
use crate::simulator::setup::Style;
use crate::simulator::stage::{Part, Stage, check, note, verify};

impl Application {
    /// Deals with the next event, and says whether there was one.
    pub(super) fn poll_event<S: Storage>(
        &mut self,
        stage: &mut Stage,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) -> Check<bool> {
        let member = self.member;
        // One that closes polls on, though its handler may have failed.
        if !self.is_closing {
            for Holding { commits, cursor, .. } in &mut self.holdings {
                commits.note_assigned_handled(self.profile.commits, cursor.is_known());
            }
        }
        let Some(event) = consumer.poll_event(now) else { return Ok(false) };
        match event {
            Event::Assigned { partitions, reason, generation, .. } => {
                self.gain(stage, partitions, reason, generation)?;
                self.generation_shown = generation;
            }
            Event::Revoked { partitions, reason, .. } => {
                stage.tally.add("revoked, because", reason.as_str(), 1);
                self.give_up(stage, partitions, "revoked", reason)?;
                self.start_hand_over(stage, parts(partitions).collect());
            }
            Event::Lost { partitions, reason, .. } => {
                stage.tally.add("lost, because", reason.as_str(), 1);
                self.give_up(stage, partitions, "lost", reason)?;
                parts(partitions).for_each(|it| self.allow_repeats(stage, it, "it was lost"));
                let is_eviction =
                    matches!(reason, Reason::SessionExpired { .. } | Reason::Evicted { .. });
                // To a classic member of a KIP-848 group, the end of a deleted topic's partitions
                // looks the same.
                let was_deleted = |part: Part| {
                    stage.log(part).is_none()
                        || stage.appeared_at[part.0]
                            .is_some_and(|at| stage.now < at + stage.setup.timings().session)
                };
                let is_deletion = stage.setup.style == Style::Mixed
                    && !self.profile.modern
                    && parts(partitions).any(was_deleted);
                let has_no_cause = stage.is_calm() && is_eviction && !is_deletion;
                check!(!has_no_cause, "m{member} was evicted with no fault: {reason}");
            }
            Event::Committed(report) => self.hear_of_commits(stage, &report),
            Event::Problem(problem) => {
                let problem = problem.map_name(String::from);
                self.meet(stage, consumer, &problem)?;
            }
            Event::Failed(error) => {
                note!(stage, "m{member} fails: {error}");
                let cause = self.cause_of(stage, error).ok_or(format!("m{member} failed: {error}"));
                stage.tally.add("event", cause?, 1);
                self.end(stage)?;
            }
            Event::Closed => {
                note!(stage, "m{member} has closed");
                self.end(stage)?;
            }
            other => return Err(format!("the simulator does not know {other:?}")),
        }
        Ok(true)
    }

    /// A handler may ask for the group's metadata at any moment. With a generation from after a
    /// loss of which it has not heard, it could commit a transaction beside the next owner's.
    pub(super) fn check_group_metadata<S: Storage>(
        &mut self,
        stage: &mut Stage,
        consumer: &Consumer<S>,
    ) -> Check {
        let shown = consumer.group_metadata().map(|identity| identity.generation);
        let is_gone = |part: Part| {
            let holding = &self.holdings[part.0];
            let is_back = |view: PartitionView<'_>| view.has_late_work() && holding.cursor.is_set();
            holding.is_owned && view_of(consumer, part).is_none_or(is_back)
        };
        if !consumer.has_news() || !Part::all().any(is_gone) {
            self.generation_shown = shown;
            return Ok(());
        }
        let (member, before) = (self.member, self.generation_shown);
        verify!(
            stage,
            Fenced,
            shown.is_none() || shown == before,
            "m{member} is shown generation {shown:?} after {before:?}, with a loss still untold"
        );
        Ok(())
    }

    fn gain(
        &mut self,
        stage: &mut Stage,
        partitions: Partitions<'_>,
        reason: Reason,
        generation: Option<i32>,
    ) -> Check {
        let member = self.member;
        note!(stage, "m{member} is assigned {:?}: {reason}", Vec::from_iter(parts(partitions)));
        stage.tally.add("assigned, because", reason.as_str(), 1);
        let is_by_hand = stage.setup.style == Style::ByHand;
        check!(generation.is_none() == is_by_hand, "m{member} has generation {generation:?}");
        let is_in_doubt = stage
            .group_restarted_at
            .is_some_and(|at| stage.now < at + stage.setup.timings().longest_fault);
        for (part, view) in parts(partitions).zip(partitions.iter()) {
            let holding = &mut self.holdings[part.0];
            check!(!holding.is_owned, "m{member} was assigned {part:?} twice");
            check!(view.is_paused() == holding.is_paused, "m{member} lost its wish on {part:?}");
            let id = stage.ledger.begin_tenure();
            (holding.is_owned, holding.tenure) = (true, Some(Tenure { id, generation }));
            holding.cursor.begin_tenure();
            holding.commits.begin_tenure(view.has_late_work());
            if generation.is_some() && is_in_doubt {
                // The reply may have been on its way since the group's former life.
                stage.tally.excuse(Rule::NewGeneration, "the group had just begun to count anew");
            } else if let Some(generation) = generation {
                let other = stage.grants[part.0].replace((member, generation));
                let is_shared = other.is_some_and(|it| it.0 != member && it.1 == generation);
                verify!(
                    stage,
                    NewGeneration,
                    !is_shared,
                    "m{member} has {part:?} in generation {generation}, as its last owner had"
                );
            }
        }
        let is_storm = stage.calm_since.is_none() && stage.setup.has_delays;
        if is_storm && !partitions.is_empty() && !self.is_closing && stage.noise.one_in(6) {
            let until = stage.now + stage.noise.millis(1..=2500);
            let fails = !stage.setup.gentle && stage.noise.one_in(6);
            note!(stage, "m{member} handles that until {until:?}");
            self.activity = Activity::HandlingAssigned { until, fails };
        }
        Ok(())
    }

    fn give_up(
        &mut self,
        stage: &mut Stage,
        partitions: Partitions<'_>,
        how: &'static str,
        reason: Reason,
    ) -> Check {
        let member = self.member;
        note!(stage, "m{member} has {how} {:?}: {reason}", Vec::from_iter(parts(partitions)));
        for part in parts(partitions) {
            let was_owned = std::mem::take(&mut self.holdings[part.0].is_owned);
            self.waits.note_loss(part);
            check!(was_owned, "m{member} has {how} {part:?}, which it did not own");
        }
        Ok(())
    }

    fn start_hand_over(&mut self, stage: &mut Stage, parts: Vec<Part>) {
        if self.profile.commits == CommitPolicy::Manual {
            self.activity = Activity::HandingOver { parts, since: stage.now };
            return;
        }
        let in_time = stage.now + time_for_hand_over(stage);
        for work in self.work.iter().filter(|it| parts.contains(&it.part) && it.done_at > in_time) {
            stage.ledger.allow_repeats(work.tenure, "work outlasted the hand-over");
        }
    }

    /// A manual committer has finished its work, and commits.
    pub(super) fn finish_hand_over<S: Storage>(
        &mut self,
        stage: &mut Stage,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) {
        let activity = std::mem::replace(&mut self.activity, Activity::Polling);
        if let Activity::HandingOver { parts, since } = activity
            && self.time_since(stage, since) > time_for_hand_over(stage)
        {
            for part in parts {
                // It was released, so this commit misses it.
                if view_of(consumer, part).is_none_or(|view| !view.is_revoking()) {
                    self.allow_repeats(stage, part, "a manual commit missed the hand-over");
                }
            }
        }
        self.commit(stage, consumer, now);
    }

    fn end(&mut self, stage: &mut Stage) -> Check {
        let member = self.member;
        let kept = Part::all().find(|&part| self.owns(part));
        check!(kept.is_none(), "m{member} ended, and never heard the end of {kept:?}");
        check!(!self.awaits_commit_report(), "m{member} ended with commits unreported");
        for work in self.work.drain(..) {
            stage.ledger.allow_repeats(work.tenure, "a process ended with work uncommitted");
        }
        self.activity = Activity::Ended;
        Ok(())
    }

    /// The good reason for a final error, if it has one.
    fn cause_of(&self, stage: &Stage, error: Error) -> Option<&'static str> {
        let Error::Group(error) = error else { return None };
        let has_waited = self.time_since(stage, self.started_at) > stage.setup.timings().session;
        match error.kind() {
            // A request of its former process can land after its own.
            ErrorKind::Fenced if stage.setup.is_static => Some("fenced"),
            ErrorKind::InstanceIdInUse if stage.setup.is_static && has_waited => {
                Some("its instance id stayed in use")
            }
            // The log keeps only the elected assignor, so after a failover no other seems to be
            // shared.
            ErrorKind::Refused { code, .. }
                if ErrorCode::new(code) == ErrorCode::INCONSISTENT_GROUP_PROTOCOL
                    && stage.setup.style == Style::EagerToCooperative =>
            {
                Some("refused for its assignor after a failover")
            }
            _ => None,
        }
    }
}

/// A hand-over waits at least so long, even if the application was slow to hear of it.
fn time_for_hand_over(stage: &Stage) -> Duration {
    stage.setup.timings().session / 4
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
