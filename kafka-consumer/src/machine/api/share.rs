//! The consumer's calls as they go in a share group, and those that only a share group has.

use core::time::Duration;

use kafka_group::{member::CloseMode, rebalancer::drain_until};
use kafka_offsets::{
    share::{AckType, Cause, EventKind, Outcome},
    tracker::{Acked, CommitReport, Receipt, Receipts},
};

use super::{consumer::Consumer, events::Event};
use crate::{
    Error, FrameId, Problem, ProblemKind, Run, Storage, machine::lifecycle::Stage, problem::Subject,
};

/// In a share group.
impl<S: Storage> Consumer<S> {
    /// Has a record delivered again, to any member. That uses up one of its few deliveries.
    pub fn release(&mut self, now: Duration, receipt: Receipt) -> Result<Acked, Error> {
        self.decide(now, receipt, AckType::Release)
    }

    /// Says that a record cannot be processed. No member gets it again.
    pub fn reject(&mut self, now: Duration, receipt: Receipt) -> Result<Acked, Error> {
        self.decide(now, receipt, AckType::Reject)
    }

    /// Says on how many records the application works at once, if it takes more than that to queue them.
    /// It is then given only as many more as it is about to need. Outside a share group it does nothing.
    pub fn set_concurrency(&mut self, workers: core::num::NonZeroU32) {
        self.cx.acquisitions.set_concurrency(workers);
    }

    fn decide(
        &mut self,
        now: Duration,
        receipt: Receipt,
        verdict: AckType,
    ) -> Result<Acked, Error> {
        if !self.cx.is_share() {
            return Err(Error::NoShareGroup);
        }
        let acked = self.cx.acquisitions.acknowledge(now, receipt, verdict);
        self.note_verdict(now);
        Ok(acked)
    }

    pub(super) fn accept(&mut self, now: Duration, receipts: Receipts) -> Acked {
        let acked = self.cx.acquisitions.acknowledge_run(now, receipts, AckType::Accept);
        self.note_verdict(now);
        acked
    }

    pub(super) fn release_later(
        &mut self,
        now: Duration,
        receipt: Receipt,
        delay: Duration,
    ) -> bool {
        let acked = self.cx.acquisitions.give_back(now, receipt, delay);
        self.note_verdict(now);
        acked == Acked::Processed
    }

    fn note_verdict(&mut self, now: Duration) {
        self.cx.member.progress(now);
        self.share.note_demand(&self.cx, &mut self.fetcher.table);
    }

    pub(super) fn poll_share_batch(&mut self, now: Duration) -> Option<FrameId> {
        let (cx, table) = (&mut self.cx, &mut self.fetcher.table);
        cx.member.want_more(now);
        cx.acquisitions.accept_held(now);
        let frame = self.share.poll_batch(cx, table);
        if frame.is_none() {
            cx.acquisitions.want(now, 1);
            self.share.ask_again_in_time(now);
        }
        self.share.note_demand(cx, table);
        frame
    }

    /// The application has not found all that it asked for, and goes to work on what it has.
    #[cfg(feature = "blocking")]
    pub(crate) fn stop_asking(&mut self, now: Duration) {
        self.cx.acquisitions.want(now, 0);
    }

    pub(super) fn poll_share_run(
        &mut self,
        now: Duration,
        buffers: (&[u8], &[u8]),
        most: u32,
    ) -> Option<Run> {
        self.cx.member.want_more(now);
        self.cx.acquisitions.accept_held(now);
        self.share.poll_run(now, &mut self.cx, buffers, most)
    }

    pub(super) fn end_share_run(&mut self, run: &Run) {
        self.share.end_run(&mut self.cx, run);
        self.share.note_demand(&self.cx, &mut self.fetcher.table);
    }

    pub(super) fn gather_in_share_group(
        &mut self,
        now: Duration,
        (records, bytes): (u32, usize),
        deadline: Duration,
    ) -> bool {
        self.poll_share_batch(now);
        let (cx, table) = (&mut self.cx, &mut self.fetcher.table);
        let (waiting, size) = self.share.deliverable(cx);
        let lacking = u64::from(records.max(1).min(cx.acquisitions.room())).saturating_sub(waiting);
        let is_full = cx.acquisitions.is_full() || !self.share.has_room_to_fetch(cx, table);
        let has_enough = waiting > 0 && (lacking == 0 || size >= bytes || is_full);
        let is_ready = now >= deadline || has_enough;
        if !is_ready {
            cx.acquisitions.gather(now, lacking as u32);
            if self.share.wake_at(deadline) {
                table.mark_changed();
            }
            self.share.note_demand(cx, table);
        }
        is_ready
    }

    /// The member leaves at once. That releases no record, and lets the others have its partitions.
    pub(super) fn drain_share_group(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        let (cx, deadline) = (&mut self.cx, now.saturating_add(timeout));
        if cx.lifecycle.close_by(deadline) {
            cx.cluster.retry_now();
            cx.acquisitions.drain(now, drain_until(now, deadline));
            cx.member.close(now, mode, timeout);
        }
        self.reconcile(now);
    }

    pub(super) fn follow_share_group(&mut self, now: Duration) {
        self.share.follow_member(now, &mut self.cx, &mut self.fetcher.table);
        if let Stage::Closing { deadline } = self.cx.lifecycle.stage()
            && (now >= deadline || self.share.is_settled(&self.cx))
        {
            self.cx.acquisitions.close();
            self.share.drop_everything(&mut self.cx, &mut self.fetcher.table, Cause::SessionEnded);
            self.stop(now);
        }
    }

    /// A commit is reported after the acknowledgements that it covers.
    pub(super) fn poll_share_event(&mut self) -> Option<Event<'_>> {
        if let Some(settings) = self.share.settings.poll_found() {
            return Some(Event::ShareSettings(settings));
        }
        let Some(event) = self.cx.acquisitions.poll_event() else {
            if self.cx.acquisitions.has_news() {
                return self.poll_share_commits().map(Event::Committed);
            }
            return Some(
                self.cx.lifecycle.poll_outcome()?.map_or_else(Event::Failed, |()| Event::Closed),
            );
        };
        let (first_offset, last_offset) = (event.first_offset, event.last_offset);
        let view = self.share.view(&self.cx.tracker, event.index)?;
        let (topic, partition) = (view.topic(), view.partition());
        Some(match event.kind {
            EventKind::Acknowledged(ack_type, outcome) => {
                if outcome != Outcome::Confirmed {
                    trace!(
                        WARN,
                        "{topic}-{partition}: {ack_type:?} of offsets {first_offset} to \
                         {last_offset} is not confirmed: {outcome}"
                    );
                }
                Event::Acknowledged {
                    topic,
                    partition,
                    first_offset,
                    last_offset,
                    ack_type,
                    outcome,
                }
            }
            EventKind::LockLost(cause) => {
                let kind = ProblemKind::LockLost { first_offset, last_offset, cause };
                let problem = Problem::new(Subject::of(&view), kind);
                trace!(WARN, "{problem}");
                Event::Problem(problem)
            }
        })
    }

    pub(super) fn poll_share_commits(&mut self) -> Option<CommitReport<'_>> {
        let report = self.cx.tracker.report_of(&self.cx.acquisitions.poll_commits()?);
        self.coordinator.commits.note_report(&report, &mut self.cx.reports);
        Some(report)
    }
}
