//! What the member, the commits, delivery or a partition waits for, from whom, and what came of
//! asking. It changes nothing.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_group::member::{self, Api};
use kafka_offsets::tracker::{self, Destination, PartitionView, RequestKind};
use kafka_wire::{ApiKey, ErrorCode};

use crate::{
    Awaited, LastAnswer, Storage,
    machine::{
        context::Context,
        coordinator::Coordinator,
        fetch::{FetchAnswer, FetchTable},
        metadata::MetadataRefresh,
        wait_timer::Finding,
    },
};

pub(super) struct Diagnosis<'a, S: Storage> {
    pub now: Duration,
    pub cx: &'a Context<S>,
    pub coordinator: &'a Coordinator,
    pub metadata: &'a MetadataRefresh<S>,
    /// When the member's join was last seen to be parked.
    pub parked_at: Option<Duration>,
}

impl<S: Storage> Diagnosis<'_, S> {
    pub fn of_member(&self) -> Option<Finding> {
        match self.cx.member.waits_for().filter(|_| self.cx.is_subscribed()) {
            Some((need, error)) => Some(self.wait_for_need(need, error)),
            None if self.metadata.awaits_first_match() => {
                Some(self.wait_for_metadata(Awaited::Answer(ApiKey::METADATA)))
            }
            None => None,
        }
    }

    pub fn of_left_out_topic(&self) -> Option<Finding> {
        self.metadata
            .left_out
            .name()
            .filter(|name| self.cx.member.subscription().contains(name))?;
        Some(self.wait_for_metadata(Awaited::Answer(ApiKey::METADATA)))
    }

    pub fn of_commits(&self) -> Option<Finding> {
        let (_, answer) = self.cx.tracker.unanswered_commit()?;
        let mut finding = self.wait_for_coordinator(ApiKey::OFFSET_COMMIT, answer.into());
        finding.is_event_only |= self.coordinator.commits.is_failing();
        Some(finding)
    }

    pub fn of_delivery(&self) -> Option<Finding> {
        if_share!(self.cx, {
            let held = &self.cx.acquisitions;
            (held.room() == 0).then(|| self.wait_for_acks(Awaited::Acks, held.delivered() as i64))
        });
        let views = self.cx.tracker.partitions().iter();
        if !self.cx.tracker.is_at_limit() || !views.clone().any(|it| has_more_to_deliver(&it)) {
            return None;
        }
        let delivered = views.filter_map(|it| it.delivered()).map(|it| it.offset());
        Some(self.wait_for_acks(Awaited::Acks, delivered.fold(0, i64::wrapping_add)))
    }

    pub fn of_partition(&self, table: &FetchTable<S>, view: &PartitionView<'_>) -> Option<Finding> {
        if view.is_paused() {
            return None;
        }
        let tracker = &self.cx.tracker;
        if table.row(view).lacks_reader()
            && (has_more_to_deliver(view)
                || tracker.has_given_back(self.now, view.reading().index()))
        {
            let finding = self.wait_for_acks(Awaited::Reader, view.delivered()?.offset());
            return Some(Finding { is_event_only: false, ..finding });
        }
        if has_more_to_deliver(view) && tracker.room(view.reading()) == 0 && !tracker.is_at_limit()
        {
            return Some(self.wait_for_acks(Awaited::PartitionAcks, view.delivered()?.offset()));
        }
        let finding = match view.waits_for() {
            None => self.wait_for_records(table, view)?,
            // It needs no position. A leader that refuses it or is silent has reports of its own.
            #[cfg(feature = "share")]
            Some((tracker::Need::Answer(..), _)) if self.cx.is_share() => {
                let node =
                    view.leader().filter(|&node| self.cx.cluster.find_node(node).is_none())?;
                self.wait_for_metadata(Awaited::Address(node))
            }
            Some((tracker::Need::Answer(kind, to), answer)) => {
                let api = match kind {
                    RequestKind::FetchCommitted => ApiKey::OFFSET_FETCH,
                    RequestKind::ListOffsets => ApiKey::LIST_OFFSETS,
                    RequestKind::Validate => ApiKey::OFFSET_FOR_LEADER_EPOCH,
                    _ => ApiKey::OFFSET_COMMIT,
                };
                match to {
                    Destination::Broker(node) => self.wait_for_node(api, node, answer.into()),
                    _ => self.wait_for_coordinator(api, answer.into()),
                }
            }
            Some((tracker::Need::LeaderConfirmed, _)) => {
                let mut finding = self.wait_for_metadata(Awaited::LeaderConfirmed);
                if finding.last_answer == LastAnswer::LeftOut {
                    finding.last_answer = LastAnswer::Unhelpful;
                }
                finding
            }
            Some((_, answer)) => self.wait_for_leader(table, view, answer),
        };
        let health = &table.row(view).health;
        let is_reported = health.refusal_timer().is_current(self.now, self.cx.reports.limit())
            || health.blockage(view).is_some()
            || self.metadata.refusal_of(view.topic()).is_some();
        // Its request may wait behind a parked fetch, and then be parked itself.
        let limit = finding.limit.max(self.cx.settings.tuning.fetch_max_wait.saturating_mul(3));
        Some(Finding { limit, is_event_only: finding.is_event_only || is_reported, ..finding })
    }

    /// A slow handler is the application's own affair, and must not make its `recv` fail.
    fn wait_for_acks(&self, awaited: Awaited, delivered: i64) -> Finding {
        Finding {
            awaited,
            from: None,
            last_answer: LastAnswer::None,
            limit: self.cx.reports.limit(),
            is_paused: false,
            is_event_only: true,
            delivered: Some(delivered as u32),
        }
    }

    fn wait_for_need(&self, need: member::Need, error: Option<i16>) -> Finding {
        let answer = error.map_or(LastAnswer::None, |code| LastAnswer::Error(ErrorCode::new(code)));
        let of_coordinator = |api| self.wait_for_coordinator(api, answer);
        let event = |awaited| Finding {
            awaited,
            is_event_only: true,
            ..of_coordinator(ApiKey::JOIN_GROUP)
        };
        match need {
            member::Need::OtherMembers => event(Awaited::OtherMembers),
            member::Need::InstanceId => event(Awaited::InstanceId),
            member::Need::Metadata => {
                let finding = self.wait_for_metadata(Awaited::Answer(ApiKey::METADATA));
                Finding { is_event_only: finding.is_event_only || self.was_parked(), ..finding }
            }
            member::Need::Answer(api) => of_coordinator(api_key(api)),
            _ => Finding {
                from: self.cx.cluster.node(Route::ANY_BROKER),
                ..of_coordinator(ApiKey::FIND_COORDINATOR)
            },
        }
    }

    /// A leader that fails a request is forgotten until metadata names it again. Then what the leader
    /// said is the answer that matters.
    fn wait_for_leader(
        &self,
        table: &FetchTable<S>,
        view: &PartitionView<'_>,
        answer: tracker::LastAnswer,
    ) -> Finding {
        let finding = self.wait_for_metadata(Awaited::Leader);
        let refusal = self.metadata.refusal_of(view.topic()).or(table.row(view).health.refusal());
        let last_answer = match (finding.last_answer, refusal, answer.into()) {
            (failure @ LastAnswer::Disconnected(_), ..) => failure,
            (_, Some(code), _) => LastAnswer::Error(code),
            (of_metadata, None, LastAnswer::None) => of_metadata,
            (_, None, of_leader) => of_leader,
        };
        Finding { last_answer, ..finding }
    }

    fn wait_for_records(&self, table: &FetchTable<S>, view: &PartitionView<'_>) -> Option<Finding> {
        let (row, tuning) = (table.row(view), &self.cx.settings.tuning);
        let can_take = self.cx.tracker.deliverable(view.reading()).is_some() && row.is_empty();
        let node = table.source_of(view).filter(|_| can_take && view.fetchable().is_some())?;
        let answer = match row.health.last_answer() {
            FetchAnswer::Error(code) => LastAnswer::Error(code),
            FetchAnswer::LeftOut => LastAnswer::LeftOut,
            FetchAnswer::NoRecords => LastAnswer::Unhelpful,
            FetchAnswer::Good => LastAnswer::None,
        };
        let mut finding = self.wait_for_node(ApiKey::FETCH, node, answer);
        if let Some(route) = self.cx.cluster.find_node(node) {
            // While every buffer is taken, it waits for the application or for other brokers.
            let frames = table.frames();
            finding.is_paused |= self.cx.cluster.is_connected(route)
                && !frames.is_reserved_for(route)
                && (frames.is_full(route)
                    || table.allowance(tuning.max_buffered_bytes as usize).is_none());
        }
        // Some brokers end a log with offsets that have no record.
        finding.is_event_only |= finding.last_answer == LastAnswer::Unhelpful;
        Some(finding)
    }

    fn wait_for_node(&self, api: ApiKey, node: i32, answer: LastAnswer) -> Finding {
        match self.cx.cluster.find_node(node) {
            Some(route) => self.wait_on(route, Awaited::Answer(api), answer),
            None => self.wait_for_metadata(Awaited::Address(node)),
        }
    }

    fn wait_for_coordinator(&self, api: ApiKey, answer: LastAnswer) -> Finding {
        let from = self.cx.member.coordinator();
        // A coordinator whose connection fails is looked up again, but that failure is the cause.
        let is_cause =
            |&route: &Route| from.is_some() || self.cx.cluster.last_failure(route).is_some();
        let route = self.coordinator.route().filter(is_cause).unwrap_or(Route::ANY_BROKER);
        let finding = self.wait_on(route, Awaited::Answer(api), answer);
        let is_reported =
            self.coordinator.refusal_timer().is_current(self.now, self.cx.reports.limit());
        let is_event_only = finding.is_event_only || is_reported || self.was_parked();
        Finding { from, is_event_only, ..finding }
    }

    fn wait_for_metadata(&self, awaited: Awaited) -> Finding {
        let is_answered = self.is_recent(self.metadata.answered_at());
        let answer = if is_answered { LastAnswer::LeftOut } else { LastAnswer::None };
        self.wait_on(Route::ANY_BROKER, awaited, answer)
    }

    fn wait_on(&self, route: Route, awaited: Awaited, answer: LastAnswer) -> Finding {
        let failure = self.cx.cluster.last_failure(route);
        Finding {
            awaited,
            from: self.cx.cluster.node(route),
            last_answer: failure.map_or(answer, LastAnswer::Disconnected),
            limit: self.cx.reports.limit(),
            is_paused: self.cx.cluster.is_slowed(self.now, route),
            is_event_only: self.cx.cluster.is_trouble_timed(route),
            delivered: None,
        }
    }

    /// Whether a wait that is long enough to report may have been for the other members.
    fn was_parked(&self) -> bool {
        self.is_recent(self.parked_at)
    }

    fn is_recent(&self, then: Option<Duration>) -> bool {
        then.is_some_and(|then| self.now.saturating_sub(then) < self.cx.reports.limit())
    }
}

/// Whether the log has more, and only the application can be what keeps it from being delivered.
fn has_more_to_deliver(view: &PartitionView<'_>) -> bool {
    view.fetchable().is_some()
        && !view.is_committing_start()
        && view.delivered().is_some_and(|it| Some(it.offset()) < view.log_end())
}

fn api_key(api: Api) -> ApiKey {
    match api {
        Api::JoinGroup => ApiKey::JOIN_GROUP,
        Api::SyncGroup => ApiKey::SYNC_GROUP,
        Api::Heartbeat => ApiKey::HEARTBEAT,
        Api::LeaveGroup => ApiKey::LEAVE_GROUP,
        Api::DescribeGroups => ApiKey::DESCRIBE_GROUPS,
        Api::FindCoordinator => ApiKey::FIND_COORDINATOR,
        #[cfg(feature = "share")]
        Api::ShareGroupHeartbeat => ApiKey::SHARE_GROUP_HEARTBEAT,
        _ => ApiKey::CONSUMER_GROUP_HEARTBEAT,
    }
}
