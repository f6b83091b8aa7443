//! Decides whether the consumer is ready. Trouble counts only once it has lasted, so that a probe
//! does not fail at every rebalance or election.

use core::time::Duration;

use kafka_group::member::{Need, Phase};
use kafka_offsets::tracker::PartitionView;

use super::{context::Context, fetch::FetchTable, log_ends::LogEnds};
use crate::{Readiness, Storage};

/// How long a coordinator or a leader may be silent. A leader that is well is heard every 10 s.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
/// How long a rebalance, or trouble with a partition, may last.
const SETTLING_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct ReadinessMonitor {
    /// When the member last needed nothing from its coordinator. There is no time before the first
    /// check of a subscription.
    coordinator_well_at: Option<Duration>,
    /// When the group was last stable with no partition held up. There is no time while it starts.
    settled_at: Option<Duration>,
}

impl ReadinessMonitor {
    pub const NEW: Self = Self { coordinator_well_at: None, settled_at: None };

    /// Notes what is well now. It is called about once a second, and once more when there is nothing
    /// left to read.
    pub fn check<S: Storage>(&mut self, now: Duration, cx: &Context<S>, table: &FetchTable<S>) {
        if has_nothing_to_read(cx) {
            *self = Self::NEW;
            return;
        }
        if self.coordinator_well_at.is_none() || !awaits_coordinator(cx) {
            self.coordinator_well_at = Some(now);
        }
        if unsettled_by(cx, table).is_none() {
            self.settled_at = Some(now);
        }
    }

    pub fn judge<S: Storage>(
        &self,
        now: Duration,
        cx: &Context<S>,
        table: &FetchTable<S>,
        log_ends: &LogEnds<S>,
    ) -> Readiness {
        if !cx.lifecycle.is_running() {
            return Readiness::Closed;
        }
        if has_nothing_to_read(cx) {
            return Readiness::NothingToRead;
        }
        if cx.is_subscribed() {
            let status = cx.member.status();
            if status.phase == Phase::Stalled {
                return Readiness::Stalled;
            }
            // On a slow link, every check may find a heartbeat in flight.
            let well_at = self
                .coordinator_well_at
                .map(|at| status.last_heartbeat.map_or(at, |it| it.max(at)));
            if well_at.is_some_and(|at| now.saturating_sub(at) >= SILENCE_LIMIT) {
                return Readiness::NoCoordinator;
            }
        }
        let mut views = cx.tracker.partitions().iter();
        if views.any(|view| log_ends.lag_age(now, table, &view) >= Some(SILENCE_LIMIT)) {
            return Readiness::NoLeader;
        }
        match (unsettled_by(cx, table), self.settled_at) {
            (Some(_), None) => Readiness::Starting,
            (Some(reason), Some(at)) if now.saturating_sub(at) >= SETTLING_LIMIT => reason,
            _ => Readiness::Ready,
        }
    }
}

fn has_nothing_to_read<S: Storage>(cx: &Context<S>) -> bool {
    !cx.is_subscribed() && cx.tracker.partitions().is_empty()
}

/// A join that waits for the other members is no fault of the coordinator's.
fn awaits_coordinator<S: Storage>(cx: &Context<S>) -> bool {
    let need = cx.member.waits_for().filter(|_| cx.is_subscribed());
    matches!(need, Some((Need::Coordinator | Need::Answer(_), _)))
}

fn unsettled_by<S: Storage>(cx: &Context<S>, table: &FetchTable<S>) -> Option<Readiness> {
    if cx.is_subscribed() && cx.member.phase() != Phase::Stable {
        return Some(Readiness::Rebalancing);
    }
    let is_held_up = |view: PartitionView<'_>| {
        let health = &table.row(&view).health;
        let has_error = health.refusal().is_some() || health.blockage(&view).is_some();
        if_share!(cx, {
            let route = view.leader().and_then(|node| cx.cluster.find_node(node));
            let is_failing = route.is_none_or(|route| cx.cluster.last_failure(route).is_some());
            (has_error || is_failing) && !view.is_paused()
        });
        view.lag().is_none() || (has_error && !view.is_paused())
    };
    cx.tracker.partitions().iter().any(is_held_up).then_some(Readiness::PartitionHeldUp)
}
