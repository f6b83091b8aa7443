//! Nothing waits in silence.
//!
//! About once a second, the member, the commits and each partition are asked what they want. That
//! comes from their state and not from any reply, so a wait is found whatever its cause. Replies only
//! say that there was progress, or what came in its place.

mod timer;

use core::{mem::replace, time::Duration};

use kafka_cluster::Route;
use kafka_group::member::{self, Api, Phase, Status};
use kafka_offsets::tracker::{self, Destination, PartitionView, RequestKind};
use kafka_wire::{ApiKey, ErrorCode};

use self::timer::Finding;
pub(super) use self::timer::WaitTimer;
use super::{Consumer, fetch::FetchAnswer};
use crate::{Awaited, LastAnswer, Storage, problem::Subject, storage::Text};

pub(super) struct Waits<S: Storage> {
    member: WaitTimer,
    commits: WaitTimer,
    /// A subscribed topic that metadata leaves out, which has no partition to wait for it.
    topic: (S::Name, WaitTimer),
    is_topic_left_out: bool,
    /// These three change when there is progress.
    last_heartbeat: Option<Duration>,
    rebalances: u64,
    answered_commits: u32,
    /// When the member's join was last seen to be parked.
    parked_at: Option<Duration>,
    metadata_answered_at: Option<Duration>,
}

impl<S: Storage> Waits<S> {
    pub const NONE: Self = Self {
        member: WaitTimer::STOPPED,
        commits: WaitTimer::STOPPED,
        topic: (Text::EMPTY, WaitTimer::STOPPED),
        is_topic_left_out: false,
        last_heartbeat: None,
        rebalances: 0,
        answered_commits: 0,
        parked_at: None,
        metadata_answered_at: None,
    };

    pub fn see_metadata(&mut self, now: Duration) {
        self.metadata_answered_at = Some(now);
    }

    /// A refresh has answered for these subscribed topics with nothing. They are reported one by one.
    pub fn see_left_out_topics<'a>(&mut self, mut names: impl Iterator<Item = &'a str> + Clone) {
        let (name, timer) = &mut self.topic;
        self.is_topic_left_out = names.clone().any(|other| other == &**name);
        if timer.is_stopped()
            && let Some(first) = names.next()
        {
            (*name, self.is_topic_left_out) = (Text::clipped(first), true);
        }
    }
}

impl<S: Storage> Consumer<S> {
    /// Of the reports that one look makes, only the first needs attention: when a broker holds a
    /// thousand partitions up, `recv` should not fail a thousand times.
    pub(super) fn check_waits(&mut self, now: Duration) {
        let mut has_alerted = self.check_member(now);
        let quiet = |finding: Option<Finding>, has_alerted: bool| {
            finding.map(|it| Finding { is_event_only: it.is_event_only || has_alerted, ..it })
        };

        let is_left_out = self.waits.is_topic_left_out
            && self.member.subscription().contains(&self.waits.topic.0);
        let finding =
            is_left_out.then(|| self.wait_for_metadata(now, Awaited::Answer(ApiKey::METADATA)));
        let (name, timer) = &mut self.waits.topic;
        has_alerted |=
            timer.see(now, &mut self.reports, Subject::Topic(name), quiet(finding, has_alerted));

        let answered = self.tracker.answered_commits();
        if replace(&mut self.waits.answered_commits, answered) != answered {
            self.waits.commits.note_progress();
        }
        let finding = self.tracker.unanswered_commit().map(|(_, answer)| {
            let finding = self.wait_for_coordinator(now, ApiKey::OFFSET_COMMIT, answer.into());
            Finding {
                is_event_only: finding.is_event_only || self.troubles.are_commits_failing(),
                ..finding
            }
        });
        let finding = quiet(finding, has_alerted);
        has_alerted |= self.waits.commits.see(now, &mut self.reports, Subject::Commits, finding);

        for view in self.tracker.partitions().iter() {
            let finding = quiet(self.wait_of_partition(now, &view), has_alerted);
            let subject = Subject::Partition(view.topic(), view.partition());
            let timer = &mut self.fetcher.feed_for(&view).wait;
            has_alerted |= timer.see(now, &mut self.reports, subject, finding);
        }
    }

    fn check_member(&mut self, now: Duration) -> bool {
        let need = self.member.waits_for().filter(|_| self.membership.subscribed);
        let Status { phase, last_heartbeat, rebalances, .. } = self.member.status();
        let has_heartbeat =
            replace(&mut self.waits.last_heartbeat, last_heartbeat) != last_heartbeat;
        let has_rebalanced = replace(&mut self.waits.rebalances, rebalances) != rebalances;
        // A coordinator also keeps the session of a member that gets nowhere with its join.
        let is_at_rest = matches!(phase, Phase::Stable | Phase::Revoking)
            && !matches!(need, Some((member::Need::Metadata, _)));
        if has_rebalanced || (has_heartbeat && is_at_rest) {
            self.waits.member.note_progress();
        }
        if let Some((member::Need::OtherMembers, _)) = need {
            self.waits.parked_at = Some(now);
        }
        let finding = match need {
            Some((need, error)) => Some(self.wait_of_member(now, need, error)),
            None => self
                .awaits_first_match()
                .then(|| self.wait_for_metadata(now, Awaited::Answer(ApiKey::METADATA))),
        };
        self.waits.member.see(now, &mut self.reports, Subject::Group, finding)
    }

    #[cfg(not(feature = "patterns"))]
    fn awaits_first_match(&self) -> bool {
        false
    }

    fn wait_of_member(&self, now: Duration, need: member::Need, error: Option<i16>) -> Finding {
        let answer = error.map_or(LastAnswer::None, |code| LastAnswer::Error(ErrorCode::new(code)));
        let of_coordinator = |api| self.wait_for_coordinator(now, api, answer);
        let event = |awaited| Finding {
            awaited,
            is_event_only: true,
            ..of_coordinator(ApiKey::JOIN_GROUP)
        };
        match need {
            member::Need::OtherMembers => event(Awaited::OtherMembers),
            member::Need::InstanceId => event(Awaited::InstanceId),
            member::Need::Metadata => {
                let finding = self.wait_for_metadata(now, Awaited::Answer(ApiKey::METADATA));
                Finding { is_event_only: finding.is_event_only || self.was_parked(now), ..finding }
            }
            member::Need::Answer(api) => of_coordinator(api_key(api)),
            _ => Finding {
                from: self.cluster.node(Route::ANY_BROKER),
                ..of_coordinator(ApiKey::FIND_COORDINATOR)
            },
        }
    }

    fn wait_of_partition(&self, now: Duration, view: &PartitionView<'_>) -> Option<Finding> {
        if view.is_paused() {
            return None;
        }
        let finding = match view.waits_for() {
            None => self.wait_for_records(now, view)?,
            Some((tracker::Need::Answer(kind, to), answer)) => {
                let api = match kind {
                    RequestKind::FetchCommitted => ApiKey::OFFSET_FETCH,
                    RequestKind::ListOffsets => ApiKey::LIST_OFFSETS,
                    RequestKind::Validate => ApiKey::OFFSET_FOR_LEADER_EPOCH,
                    _ => ApiKey::OFFSET_COMMIT,
                };
                match to {
                    Destination::Broker(node) => self.wait_for_node(now, api, node, answer.into()),
                    _ => self.wait_for_coordinator(now, api, answer.into()),
                }
            }
            Some((tracker::Need::LeaderConfirmed, _)) => {
                let mut finding = self.wait_for_metadata(now, Awaited::LeaderConfirmed);
                if finding.last_answer == LastAnswer::LeftOut {
                    finding.last_answer = LastAnswer::Unhelpful;
                }
                finding
            }
            Some((_, answer)) => self.wait_for_leader(now, view, answer),
        };
        let feed = self.fetcher.feed(view);
        let is_reported = feed.refusal_timer.is_current(now, self.reports.limit)
            || feed.trouble(view).is_some()
            || self.troubles.topic_refusal(view.topic()).is_some();
        // Its request may wait behind a parked fetch, and then be parked itself.
        let limit = finding.limit.max(self.settings.tuning.fetch_max_wait.saturating_mul(3));
        Some(Finding { limit, is_event_only: finding.is_event_only || is_reported, ..finding })
    }

    /// A leader that fails a request is forgotten until metadata names it again. Then what the leader
    /// said is the answer that matters.
    fn wait_for_leader(
        &self,
        now: Duration,
        view: &PartitionView<'_>,
        answer: tracker::LastAnswer,
    ) -> Finding {
        let finding = self.wait_for_metadata(now, Awaited::Leader);
        let refusal = self.troubles.topic_refusal(view.topic()).or(self.fetcher.feed(view).refusal);
        let last_answer = match (finding.last_answer, refusal, answer.into()) {
            (failure @ LastAnswer::Disconnected(_), ..) => failure,
            (_, Some(code), _) => LastAnswer::Error(code),
            (of_metadata, None, LastAnswer::None) => of_metadata,
            (_, None, of_leader) => of_leader,
        };
        Finding { last_answer, ..finding }
    }

    fn wait_for_records(&self, now: Duration, view: &PartitionView<'_>) -> Option<Finding> {
        let (feed, tuning) = (self.fetcher.feed(view), &self.settings.tuning);
        let can_take = self.tracker.deliverable(view.reading()).is_some() && feed.is_empty();
        let node =
            self.fetcher.source_of(view).filter(|_| can_take && view.fetchable().is_some())?;
        let answer = match feed.last_answer {
            FetchAnswer::Error(code) => LastAnswer::Error(code),
            FetchAnswer::LeftOut => LastAnswer::LeftOut,
            FetchAnswer::NoRecords => LastAnswer::Unhelpful,
            FetchAnswer::Good => LastAnswer::None,
        };
        let mut finding = self.wait_for_node(now, ApiKey::FETCH, node, answer);
        if let Some(route) = self.cluster.find_node(node) {
            // While every buffer is taken, it waits for the application or for other brokers.
            let frames = &self.fetcher.frames;
            finding.is_paused |= self.cluster.is_connected(route)
                && !frames.is_reserved_for(route)
                && frames.allowance(route, tuning.max_buffered_bytes as usize).is_none();
        }
        // Some brokers end a log with offsets that have no record.
        finding.is_event_only |= finding.last_answer == LastAnswer::Unhelpful;
        Some(finding)
    }

    fn wait_for_node(&self, now: Duration, api: ApiKey, node: i32, answer: LastAnswer) -> Finding {
        match self.cluster.find_node(node) {
            Some(route) => self.wait_on(now, route, Awaited::Answer(api), answer),
            None => self.wait_for_metadata(now, Awaited::Address(node)),
        }
    }

    fn wait_for_coordinator(&self, now: Duration, api: ApiKey, answer: LastAnswer) -> Finding {
        let from = self.member.coordinator();
        // A coordinator whose connection fails is looked up again, but that failure is the cause.
        let is_cause =
            |&route: &Route| from.is_some() || self.cluster.last_failure(route).is_some();
        let route = self.coordinator.filter(is_cause).unwrap_or(Route::ANY_BROKER);
        let finding = self.wait_on(now, route, Awaited::Answer(api), answer);
        let is_reported = self.troubles.group.is_current(now, self.reports.limit);
        let is_event_only = finding.is_event_only || is_reported || self.was_parked(now);
        Finding { from, is_event_only, ..finding }
    }

    fn wait_for_metadata(&self, now: Duration, awaited: Awaited) -> Finding {
        let is_answered = self.is_recent(now, self.waits.metadata_answered_at);
        let answer = if is_answered { LastAnswer::LeftOut } else { LastAnswer::None };
        self.wait_on(now, Route::ANY_BROKER, awaited, answer)
    }

    fn wait_on(
        &self,
        now: Duration,
        route: Route,
        awaited: Awaited,
        answer: LastAnswer,
    ) -> Finding {
        let failure = self.cluster.last_failure(route);
        Finding {
            awaited,
            from: self.cluster.node(route),
            last_answer: failure.map_or(answer, LastAnswer::Disconnected),
            limit: self.reports.limit,
            is_paused: self.cluster.is_slowed(now, route),
            is_event_only: self.cluster.is_trouble_timed(route),
        }
    }

    /// Whether a wait that is long enough to report may have been for the other members.
    fn was_parked(&self, now: Duration) -> bool {
        self.is_recent(now, self.waits.parked_at)
    }

    fn is_recent(&self, now: Duration, then: Option<Duration>) -> bool {
        then.is_some_and(|then| now.saturating_sub(then) < self.reports.limit)
    }
}

fn api_key(api: Api) -> ApiKey {
    match api {
        Api::JoinGroup => ApiKey::JOIN_GROUP,
        Api::SyncGroup => ApiKey::SYNC_GROUP,
        Api::Heartbeat => ApiKey::HEARTBEAT,
        Api::LeaveGroup => ApiKey::LEAVE_GROUP,
        Api::DescribeGroups => ApiKey::DESCRIBE_GROUPS,
        Api::FindCoordinator => ApiKey::FIND_COORDINATOR,
        _ => ApiKey::CONSUMER_GROUP_HEARTBEAT,
    }
}
