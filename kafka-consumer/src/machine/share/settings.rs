//! Asking once for the group's settings on the broker, which decide what the consumer's own would.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_group::member::Phase;
use kafka_offsets::tracker::ResetPolicy;
use kafka_wire::{
    ApiKey, ErrorCode, List,
    messages::{
        DescribeConfigsRequest, DescribeConfigsResponse,
        describe_configs_request::DescribeConfigsResource,
    },
};

use crate::{
    Isolation, Problem, ProblemKind, Storage,
    machine::{
        context::{Context, Purpose, Sent, ShareRequest},
        reports::Reports,
    },
    problem::Subject,
    share::{GroupSettings, Start},
};

/// The resource type of groups.
const GROUP: i8 = 32;
const START: &str = "share.auto.offset.reset";
const ISOLATION: &str = "share.isolation.level";
const RENEWAL: &str = "share.renew.acknowledge.enable";
/// A request that keeps ending its connection must not keep metadata from using that.
const MOST_ATTEMPTS: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Unasked,
    Asked,
    Found { settings: GroupSettings, is_reported: bool },
    Refused,
}

#[derive(Debug)]
pub(in crate::machine) struct SettingsLookup {
    state: State,
    attempts: u8,
}

impl SettingsLookup {
    pub const NEW: Self = Self { state: State::Unasked, attempts: 0 };

    /// Until the settings are known, a renewal is worth trying.
    pub fn allows_renewal(&self) -> bool {
        !matches!(self.state, State::Found { settings, .. } if !settings.can_renew)
    }

    pub fn has_news(&self) -> bool {
        matches!(self.state, State::Found { is_reported: false, .. })
    }

    pub fn poll_found(&mut self) -> Option<GroupSettings> {
        let State::Found { settings, is_reported } = &mut self.state else { return None };
        (!core::mem::replace(is_reported, true)).then_some(*settings)
    }

    pub fn send<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        buffer: &mut [u8],
    ) -> Sent {
        let is_due = self.state == State::Unasked && self.attempts < MOST_ATTEMPTS;
        if !is_due || cx.member.phase() != Phase::Stable {
            return Ok(None);
        }
        let group = [DescribeConfigsResource::new()
            .with_resource_type(GROUP)
            .with_resource_name(cx.member.group_id())
            .with_configuration_keys(Some(List::of(&[START, ISOLATION, RENEWAL])))];
        let request = DescribeConfigsRequest::new().with_resources(List::of(&group));
        let (timeout, tag) =
            (cx.settings.request_timeout, Purpose::Share(ShareRequest::GroupSettings));
        Ok(cx.cluster.send(now, Route::ANY_BROKER, |client, config| {
            let Ok(version) = client.version::<DescribeConfigsRequest<'_>>(1..=4) else {
                self.state = State::Refused;
                report_refusal(&mut cx.reports, ErrorCode::UNSUPPORTED_VERSION);
                return Ok(None);
            };
            let len = client.send(now, config, &request, version, timeout, tag, buffer)?;
            (self.state, self.attempts) = (State::Asked, self.attempts + 1);
            Ok(Some(len))
        })?)
    }

    pub fn handle_closed(&mut self) {
        if self.state == State::Asked {
            self.state = State::Unasked;
        }
    }

    pub fn handle_reply<S: Storage>(
        &mut self,
        cx: &mut Context<S>,
        response: &DescribeConfigsResponse<'_>,
    ) {
        let result = response.results().first();
        let code =
            result.map_or(ErrorCode::UNKNOWN_SERVER_ERROR, |it| ErrorCode::new(it.error_code()));
        let Some(result) = result.filter(|_| code == ErrorCode::NONE) else {
            self.state = State::Refused;
            return report_refusal(&mut cx.reports, code);
        };
        // A setting that is missing has Kafka's default.
        let value =
            |name| result.configs().iter().find(|it| it.name() == name).and_then(|it| it.value());
        let is =
            |name, expected: &str| value(name).is_some_and(|it| it.eq_ignore_ascii_case(expected));
        let start = match value(START) {
            _ if is(START, "earliest") => Start::Earliest,
            Some(other) if other.starts_with("by_duration") => Start::ByDuration,
            _ => Start::Latest,
        };
        let isolation = if is(ISOLATION, "read_committed") {
            Isolation::ReadCommitted
        } else {
            Isolation::ReadUncommitted
        };
        let skips_more = !matches!(
            (start, cx.settings.reset_policy),
            (Start::Earliest, _)
                | (_, ResetPolicy::Latest)
                | (Start::ByDuration, ResetPolicy::ByDuration(_))
        );
        let shows_more = (isolation, cx.settings.tuning.isolation)
            == (Isolation::ReadUncommitted, Isolation::ReadCommitted);
        let settings = GroupSettings {
            start,
            isolation,
            can_renew: !is(RENEWAL, "false"),
            is_laxer_than_configured: skips_more || shows_more,
        };
        trace!(INFO, "{settings}");
        self.state = State::Found { settings, is_reported: false };
    }
}

fn report_refusal<S: Storage>(reports: &mut Reports<S>, code: ErrorCode) {
    reports.add(Problem::new(
        Subject::Group,
        ProblemKind::Refused { api: ApiKey::DESCRIBE_CONFIGS, code },
    ));
}
