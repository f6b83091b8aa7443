//! Following the member's assignment and the partitions' leaders.
//!
//! A revoked partition needs no hand-over, since its records are locked to us whoever else has it now.
//! To release them would cost each a delivery, so it stays until the application has finished them.

use core::time::Duration;

use kafka_group::member::{self, Reason};
use kafka_offsets::{share::Cause, tracker};

use super::{
    partition::{SharePartition, Standing},
    state::Share,
};
use crate::{
    Error, Problem, ProblemKind, Storage,
    machine::{context::Context, fetch::FetchTable},
    problem::Subject,
    storage::List,
};

impl<S: Storage> Share<S> {
    pub fn follow_member(&mut self, now: Duration, cx: &mut Context<S>, table: &mut FetchTable<S>) {
        let mut has_changed = false;
        while let Some(event) = cx.member.poll_event() {
            trace!(INFO, "group: {event:?}");
            match event {
                member::Event::Revoke { partitions, reason, .. }
                | member::Event::Lost { partitions, reason, .. } => {
                    let views =
                        partitions.filter_map(|it| cx.tracker.partition(it.topic, it.partition));
                    for view in views {
                        self.partitions[view.reading().index()].standing = Standing::Revoked;
                    }
                    report_if_slow(now, cx, reason);
                    cx.member.release(now);
                    (self.has_revoked, has_changed) = (true, true);
                }
                member::Event::Assigned { .. } => has_changed = true,
                member::Event::Problem(error) => {
                    cx.reports.add(Problem::new(Subject::Group, ProblemKind::Group(error)));
                }
                member::Event::Failed(error) => cx.fail(now, error.into()),
                _ => {}
            }
        }
        if self.has_revoked {
            has_changed |= self.drop_finished(now, cx) && self.awaits_room;
        }
        if has_changed {
            if let Err(error) = self.take_up_assignment(cx, table) {
                cx.fail(now, error);
            }
            self.follow_leaders(cx);
        }
        // They would tell of owning partitions, and of positions.
        while cx.tracker.poll_event().is_some() {}
    }

    /// Gives up the locks that former leaders granted, and finds the brokers that lead a partition.
    pub fn follow_leaders(&mut self, cx: &mut Context<S>) {
        self.sessions.iter_mut().for_each(|session| session.leads = false);
        for index in 0..self.partitions.len() {
            let Some(node) = self.view(&cx.tracker, index).and_then(|it| it.leader()) else {
                continue;
            };
            let SharePartition { session, standing, .. } = self.partitions[index];
            if session.is_some_and(|route| cx.cluster.node(route) != Some(node)) {
                self.lose(cx, index, Cause::LeaderChanged);
            }
            if let Some(route) = cx.cluster.find_node(node) {
                self.session(route).leads |= standing == Standing::Assigned;
            }
        }
    }

    fn take_up_assignment(
        &mut self,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
    ) -> Result<(), Error> {
        self.awaits_room = false;
        for assigned in cx.member.assignment().filter(|it| !it.revoking) {
            let (topic, number) = (assigned.topic, assigned.partition);
            if let Some(view) = cx.tracker.partition(topic, number) {
                // If the topic has been made again, the old one's partition must go first.
                let row = &mut self.partitions[view.reading().index()];
                match row.topic_id == assigned.topic_id {
                    true => row.standing = Standing::Assigned,
                    false => self.awaits_room = true,
                }
                continue;
            }
            match cx.tracker.assign(topic, number) {
                Err(tracker::Error::Full { .. }) if self.has_revoked => self.awaits_room = true,
                other => other?,
            }
            let Some(view) = cx.tracker.partition(topic, number) else { continue };
            let (index, row) =
                (view.reading().index(), SharePartition::new(&view, assigned.topic_id));
            let added = table.add(&view).and_then(|()| match self.partitions.get_mut(index) {
                Some(free) => {
                    *free = row;
                    Ok(())
                }
                None => self
                    .partitions
                    .append(row)
                    .map_err(|full| Error::Full { table: "PARTITIONS", capacity: full.capacity }),
            });
            if added.is_err() {
                cx.tracker.lose(Duration::ZERO, [(topic, number)]);
                return added;
            }
            cx.cluster.end_metadata_backoff();
        }
        Ok(())
    }

    /// Drops the revoked partitions of which nothing is held. Says whether there were any.
    fn drop_finished(&mut self, now: Duration, cx: &mut Context<S>) -> bool {
        let mut has_dropped = false;
        self.has_revoked = false;
        for index in 0..self.partitions.len() {
            let row = &self.partitions[index];
            let view = self.view(&cx.tracker, index).filter(|_| row.standing == Standing::Revoked);
            let Some(view) = view else { continue };
            if view.is_paused() || !cx.member.subscription().contains(view.topic()) {
                cx.acquisitions.release_waiting(index);
            }
            let session =
                row.session.filter(|_| row.is_listed).map(|it| &self.sessions[it.index()]);
            if cx.acquisitions.holds(index) || session.is_some_and(|it| it.in_flight.is_some()) {
                self.has_revoked = true;
                continue;
            }
            cx.tracker.lose_at(now, index);
            self.lose(cx, index, Cause::SessionEnded);
            cx.acquisitions.forget(index);
            self.partitions[index].standing = Standing::Gone;
            has_dropped = true;
        }
        // Their rows are free once the tracker has told of the loss.
        while cx.tracker.poll_event().is_some() {}
        has_dropped
    }
}

fn report_if_slow<S: Storage>(now: Duration, cx: &mut Context<S>, reason: Reason) {
    if let Reason::ProgressDeadline { elapsed, limit, .. } = reason
        && !cx.reports.has_unpolled_slowness()
    {
        let held = cx.acquisitions.held();
        let mut views = cx.tracker.partitions().iter();
        let view = held.and_then(|held| views.find(|view| view.reading().index() == held.index()));
        let subject = view.as_ref().map_or(Subject::Group, Subject::of);
        let kind = ProblemKind::TooSlow { offset: held.map(|it| it.offset()), elapsed, limit };
        cx.reports.add_slowness(Problem::new(subject, kind), now.saturating_sub(elapsed));
    }
}
