//! Passes on what the cluster, the member and the tracker have to say to each other. It runs after
//! every input, so that none of them is out of date when a call returns.

use core::time::Duration;

use kafka_cluster::{Event, Route};
use kafka_group::{
    member::{CloseMode, Reason},
    rebalancer::{Step, blocking_record},
};

use super::consumer::Consumer;
use crate::{
    Problem, ProblemKind, Storage,
    machine::{
        context::{Context, Purpose},
        lifecycle::Stage,
    },
    problem::Subject,
};

impl<S: Storage> Consumer<S> {
    pub(super) fn reconcile(&mut self, now: Duration) {
        if !self.cx.lifecycle.is_live() {
            return;
        }
        self.coordinator.commits.set_time(now);
        self.follow_cluster(now);
        let is_closing = matches!(self.cx.lifecycle.stage(), Stage::Closing { .. });
        if is_closing && self.cx.cluster.is_unreachable() {
            // Nothing can be committed, and nobody told.
            self.cx.close(now, CloseMode::Default, Duration::ZERO);
        }
        self.follow_group(now);
        self.follow_cluster(now);
        if let Stage::EndingFetchSessions { deadline } = self.cx.lifecycle.stage()
            && (now >= deadline || !self.has_sessions_to_end())
        {
            self.cx.cluster.close_all();
            self.follow_cluster(now);
            self.cx.lifecycle.stop();
        }
    }

    fn has_sessions_to_end(&self) -> bool {
        if_share!(self.cx, self.share.has_sessions());
        self.fetcher.has_sessions_to_end(&self.cx)
    }

    fn follow_cluster(&mut self, now: Duration) {
        let cx = &mut self.cx;
        self.coordinator.reconcile(now, cx);
        while let Some(event) = cx.cluster.poll_event() {
            match event {
                Event::Lost(Purpose::Member(ticket)) => {
                    self.coordinator.handle_member_failure(now, cx, ticket);
                }
                Event::Lost(Purpose::Offsets { ticket, .. }) => {
                    cx.tracker.handle_failure(now, ticket, None);
                }
                Event::Closed { route, has_failed, .. } => {
                    self.fetcher.handle_closed(cx, route, has_failed);
                    #[cfg(feature = "share")]
                    self.share.handle_closed(cx, route);
                }
                Event::Recovered(route) => {
                    let (host, port) = cx.cluster.address(route).unwrap_or_default();
                    cx.reports.mark_broker_as_reached(host, port);
                }
                _ => {}
            }
        }
        while cx.reports.has_room()
            && let Some(problem) = cx.cluster.poll_problem()
        {
            cx.reports.add(problem.into());
        }
    }

    fn follow_group(&mut self, now: Duration) {
        if_share!(self.cx, self.follow_share_group(now));
        loop {
            let Context { rebalancer, member, tracker, .. } = &mut self.cx;
            let table = &mut self.fetcher.table;
            match rebalancer.poll_with(now, member, tracker, &mut |view| table.add(view)) {
                Ok(Some(step)) => self.handle_step(now, step),
                Ok(None) => return,
                Err(error) => self.cx.fail(now, error),
            }
        }
    }

    fn handle_step(&mut self, now: Duration, step: Step) {
        let cx = &mut self.cx;
        #[cfg(feature = "tracing")]
        if !matches!(step, Step::SlowHandOver) {
            trace!(INFO, "group: {step:?}; the member has {:?}", cx.member.assignment());
        }
        match step {
            Step::Assigned(_) => cx.cluster.end_metadata_backoff(),
            // A loss may follow the hand-over that the same deadline began.
            Step::Lost(_) if cx.reports.has_unpolled_slowness() => {}
            Step::Revoking(Reason::ProgressDeadline { elapsed, limit, .. })
            | Step::Lost(Reason::ProgressDeadline { elapsed, limit, .. }) => {
                let record = blocking_record(&cx.tracker);
                let subject = record.map_or(Subject::Group, |(view, _)| Subject::of(&view));
                let offset = record.map(|(_, offset)| offset);
                let problem =
                    Problem::new(subject, ProblemKind::TooSlow { offset, elapsed, limit });
                cx.reports.add_slowness(problem, now.saturating_sub(elapsed));
            }
            Step::SlowHandOver => {
                if let Some((view, offset)) = blocking_record(&cx.tracker) {
                    let kind = ProblemKind::Unacked { offset };
                    cx.reports.add(Problem::new(Subject::of(&view), kind));
                }
            }
            Step::Problem(error) => {
                cx.reports.add(Problem::new(Subject::Group, ProblemKind::Group(error)));
            }
            Step::Failed(error) => {
                cx.lifecycle.note_failure(error.into());
                self.stop(now);
            }
            Step::Closed => self.stop(now),
            _ => {}
        }
    }

    /// The group is dealt with, and nothing in flight matters any more.
    pub(super) fn stop(&mut self, now: Duration) {
        for route in [Route::ANY_BROKER].into_iter().chain(self.coordinator.route()) {
            self.cx.cluster.close(route);
        }
        self.fetcher.stop(&mut self.cx);
        self.cx.lifecycle.start_ending_fetch_sessions(now);
    }
}
