//! When the waits are looked at, and what counts as progress for the member and for commits.

use core::{mem::replace, time::Duration};

use kafka_group::member::{Need, Phase, Status};

use super::diagnosis::Diagnosis;
use crate::{
    Storage,
    machine::{
        context::Context,
        coordinator::Coordinator,
        fetch::FetchTable,
        metadata::MetadataRefresh,
        wait_timer::{Finding, WaitTimer},
    },
    problem::Subject,
};

/// How often the waits are looked at, unless `request.timeout.ms` is very short.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub(in crate::machine) struct Watchdog {
    check_at: Option<Duration>,
    member: WaitTimer,
    commits: WaitTimer,
    delivery: WaitTimer,
    /// These three change when there is progress.
    last_heartbeat: Option<Duration>,
    rebalances: u64,
    answered_commits: u32,
    /// When the member's join was last seen to be parked.
    parked_at: Option<Duration>,
}

impl Watchdog {
    pub const NEW: Self = Self {
        check_at: None,
        member: WaitTimer::STOPPED,
        commits: WaitTimer::STOPPED,
        delivery: WaitTimer::STOPPED,
        last_heartbeat: None,
        rebalances: 0,
        answered_commits: 0,
        parked_at: None,
    };

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.check_at
    }

    /// Says whether it is time to [`check`](Self::check), and if so sets the time of the next.
    pub fn poll_due<S: Storage>(&mut self, now: Duration, cx: &Context<S>) -> bool {
        if self.check_at.is_some_and(|at| now < at) {
            return false;
        }
        let is_running = cx.lifecycle.is_running();
        let is_in_use = is_running && (cx.is_subscribed() || !cx.tracker.partitions().is_empty());
        let interval = (cx.reports.limit() / 4).clamp(SHORTEST_CHECK_INTERVAL, CHECK_INTERVAL);
        let next = is_in_use.then(|| now.saturating_add(interval));
        // After its last partition has gone, one more check reports the waits that have ended.
        replace(&mut self.check_at, next).is_some() && is_running
    }

    /// Of the waits that one check reports, only the first needs attention: when a broker holds a
    /// thousand partitions up, `recv` should not fail a thousand times.
    pub fn check<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        coordinator: &Coordinator,
        metadata: &mut MetadataRefresh<S>,
        table: &mut FetchTable<S>,
    ) {
        for view in cx.tracker.partitions().iter() {
            table.row_for(&view).health.time_blockage(now, &view, &mut cx.reports);
        }
        self.note_progress(now, cx);
        let parked_at = self.parked_at;
        let quiet = |finding: Option<Finding>, has_alerted: bool| {
            finding.map(|it| Finding { is_event_only: it.is_event_only || has_alerted, ..it })
        };

        let diagnosis = Diagnosis { now, cx, coordinator, metadata, parked_at };
        let (of_member, of_topic, of_commits) =
            (diagnosis.of_member(), diagnosis.of_left_out_topic(), diagnosis.of_commits());
        let of_delivery = diagnosis.of_delivery();
        let reports = &mut cx.reports;
        self.delivery.see(now, reports, Subject::Delivery, of_delivery);
        let mut has_alerted = self.member.see(now, reports, Subject::Group, of_member);
        has_alerted |= metadata.left_out.see(now, reports, quiet(of_topic, has_alerted));
        has_alerted |=
            self.commits.see(now, reports, Subject::Commits, quiet(of_commits, has_alerted));

        for view in cx.tracker.partitions().iter() {
            let diagnosis = Diagnosis { now, cx, coordinator, metadata, parked_at };
            let finding = quiet(diagnosis.of_partition(table, &view), has_alerted);
            let timer = &mut table.row_for(&view).wait;
            has_alerted |= timer.see(now, &mut cx.reports, Subject::of(&view), finding);
        }
    }

    fn note_progress<S: Storage>(&mut self, now: Duration, cx: &Context<S>) {
        let need = cx.member.waits_for().filter(|_| cx.is_subscribed()).map(|(need, _)| need);
        let Status { phase, last_heartbeat, rebalances, .. } = cx.member.status();
        let has_heartbeat = replace(&mut self.last_heartbeat, last_heartbeat) != last_heartbeat;
        let has_rebalanced = replace(&mut self.rebalances, rebalances) != rebalances;
        // A coordinator also keeps the session of a member that gets nowhere with its join.
        let has_joined =
            matches!(phase, Phase::Stable | Phase::Revoking) && need != Some(Need::Metadata);
        if has_rebalanced || (has_heartbeat && has_joined) {
            self.member.note_progress();
        }
        if need == Some(Need::OtherMembers) {
            self.parked_at = Some(now);
        }
        let answered = cx.tracker.answered_commits();
        if replace(&mut self.answered_commits, answered) != answered {
            self.commits.note_progress();
        }
    }
}
