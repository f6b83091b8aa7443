//! The ways in which an application ends: with its work done, by a drain, or with work unfinished.

use std::time::Duration;

use kafka_consumer::member::{CloseMode, Reason};
use kafka_consumer::tracker::{CommitPolicy, Partitions};
use kafka_consumer::{Consumer, Storage};

use super::work::Work;
use super::{Activity, Application};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, Report, note, verify};
use crate::simulator::habits::Form;
use crate::simulator::rule::Rule;
use crate::simulator::setup::NODES;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// A drain keeps a quarter of its time back for the last commit.
const DRAIN_TIME: Duration = Duration::from_millis(2250);

impl Application {
    pub fn close<S: Storage>(&mut self, to: &mut Consumer<S>, now: Duration, mode: CloseMode) {
        (self.is_closing, self.draining_since) = (true, None);
        if matches!(self.activity, Activity::HandlingAssigned { .. }) {
            self.activity = Activity::Polling;
        }
        to.close(now, mode, CLOSE_TIMEOUT);
    }

    /// Whether it leaves the wait for its work, and the last commit, to the consumer.
    pub fn may_drain(&self, cx: &Context) -> bool {
        cx.setup.has_delays
            && self.profile.habits.form != Form::Borrowed
            && self.profile.commits != CommitPolicy::Manual
            && self.activity == Activity::Polling
            && !self.is_closing
    }

    pub fn drain<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
        mode: CloseMode,
    ) {
        note!(cx, "m{} drains {} records", self.member, self.work.len());
        cx.tally.add("reading", "records out when a drain began", self.work.len() as u64);
        (self.is_closing, self.draining_since) = (true, Some(cx.now));
        consumer.drain_and_close(now, mode, CLOSE_TIMEOUT);
    }

    /// This work has ended just now.
    pub(super) fn excuse_if_drain_is_over(&self, cx: &mut Context, work: &Work) {
        if self.draining_since.is_some_and(|since| self.time_since(cx, since) >= DRAIN_TIME) {
            cx.ledger.allow_repeats(work.ownership, "work outlasted a drain");
        }
    }

    /// These partitions have been revoked.
    pub(super) fn check_drain_has_waited(
        &self,
        cx: &mut Context,
        partitions: Partitions<'_>,
        reason: Reason,
    ) -> Check {
        let Some(since) = self.draining_since.filter(|_| matches!(reason, Reason::Closing)) else {
            return Ok(());
        };
        let is_out = |part: Part| {
            let run = self.partitions[part.0].cursor.run;
            self.work.iter().any(|work| (work.part, work.run) == (part, run))
        };
        let out = partitions.iter().map(|view| Part::of_view(&view)).find(|&part| is_out(part));
        let has_waited = out.is_none() || self.time_since(cx, since) >= DRAIN_TIME;
        // The reply that shows a new topic makes the old one's records stale, and may end the drain.
        let is_stale = |work: &Work| {
            self.partitions[work.part.0].notices.went_with_topic
                && cx.ledger.entries[work.id].written.incarnation < cx.incarnation(work.part)
        };
        let mut awaited = self.work.iter().filter(|work| is_out(work.part));
        if !has_waited && awaited.all(is_stale) {
            cx.tally.excuse(Rule::DrainWaits, "the topic had been made again");
            return Ok(());
        }
        // A close waits for nothing once every broker has been tried in vain.
        let is_failure = |it: &&Report| {
            it.member == self.member && it.name == "disconnected" && it.at >= self.started_at
        };
        if !has_waited && cx.reports.iter().filter(is_failure).count() >= NODES {
            cx.tally.excuse(Rule::DrainWaits, "every broker may have been out of reach");
            return Ok(());
        }
        verify!(cx, DrainWaits, has_waited, "m{} closes with work on {out:?}", self.member);
        Ok(())
    }

    /// The process has died, or is about to close with work unfinished.
    pub fn abandon(&mut self, cx: &mut Context) {
        self.work.clear();
        self.reading.batch.clear();
        // Of one that was given up, the commit may have failed with the report still to come.
        for part in Part::all() {
            self.allow_repeats(cx, part, "a process ended with work uncommitted");
        }
    }
}
