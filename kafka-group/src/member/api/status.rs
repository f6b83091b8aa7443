//! What the member is doing and what it waits for, for logs, metrics and reports of long waits.

use core::fmt;
use core::time::Duration;

use crate::member::config::Protocol;
use crate::member::coordinator::{Purpose, Refusal};
use crate::member::error::Error;
use crate::member::lifecycle::{Goal, Stage};
use crate::member::machine::{AnyProtocol, Member};
use crate::member::status::{Need, Phase, Status};
use crate::member::text::Field;
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// `group.id`.
    pub fn group_id(&self) -> &str {
        self.common.fields.get(Field::GroupId)
    }

    /// `group.protocol`.
    pub fn protocol(&self) -> Protocol {
        self.common.settings.protocol
    }

    /// `max.poll.interval.ms`.
    #[cfg(feature = "offsets")]
    pub(crate) fn max_poll_interval(&self) -> Duration {
        self.common.settings.max_poll_interval
    }

    /// The member's state, for logs and metrics.
    pub fn status(&self) -> Status {
        let totals = self.common.rebalances.totals();
        Status {
            phase: self.phase(),
            generation: self.protocol.get().generation(),
            coordinator: self.coordinator(),
            leader: self.protocol.classic().is_some_and(|classic| classic.is_leader()),
            partitions: self.assignment().count(),
            last_heartbeat: self.common.session.last_confirmed(),
            rebalances: totals.count,
            last_rebalance: totals.last_duration,
            rebalance_time: totals.duration,
            reason: self.common.rebalances.latest_reason(),
        }
    }

    /// What the member is doing. Unlike [`status`](Self::status), it reads no table.
    pub fn phase(&self) -> Phase {
        let Self { common, protocol } = self;
        let owned = &common.owned;
        match (common.lifecycle.stage(), common.lifecycle.goal()) {
            (Stage::Outside, Goal::Stalled) => Phase::Stalled,
            (Stage::Outside, _) => Phase::Unsubscribed,
            (Stage::Inside | Stage::HandingOver(_), _) => match protocol.get().phase() {
                Phase::Stable if owned.is_revoking() => Phase::Revoking,
                Phase::Stable
                    if protocol.classic().is_some_and(|it| it.is_ready_to_rejoin(common)) =>
                {
                    Phase::Joining
                }
                Phase::Stable if owned.target_may_add_some() || owned.has_unnamed_topics() => {
                    Phase::Reconciling
                }
                phase => phase,
            },
            (Stage::Leaving { .. }, _) => Phase::Leaving,
            (Stage::Ended { .. }, Goal::End(Err(_))) => Phase::Failed,
            (Stage::Ended { .. }, _) => Phase::Closed,
        }
    }

    /// What it needs from the cluster, and the last error code since it was last accepted.
    ///
    /// A member at rest waits for each heartbeat's reply too. So the wait of a stable member is a new
    /// one if [`Status::last_heartbeat`] has changed.
    pub fn waits_for(&self) -> Option<(Need, Option<i16>)> {
        let (coordinator, protocol) = (&self.common.coordinator, self.protocol.get());
        let answer_to = |purpose| Need::Answer(protocol.api(purpose));
        let need = match (coordinator.in_flight(), protocol.phase()) {
            _ if !self.common.lifecycle.needs_coordinator() => return None,
            _ if self.coordinator().is_none() => Need::Coordinator,
            _ if self.wants_metadata() => Need::Metadata,
            _ if matches!(&self.protocol, AnyProtocol::Consumer(it) if it.awaits_instance_id()) => {
                Need::InstanceId
            }
            (Some(ticket), _) if ticket.api().may_be_parked() => Need::OtherMembers,
            (Some(ticket), _) => Need::Answer(ticket.api()),
            _ if self.phase() == Phase::Leaving => answer_to(Purpose::Leave),
            (None, Phase::Joining) => answer_to(Purpose::Join),
            (None, Phase::Syncing) => answer_to(Purpose::Sync),
            (None, _) if coordinator.is_failing() => answer_to(Purpose::Heartbeat),
            (None, _) => return None,
        };
        Some((need, coordinator.last_error()))
    }

    /// The latest refusal and its time, until the coordinator next accepts the member. If refusals
    /// go on, they need a person. The first is an [`Event::Problem`](crate::member::Event), unless it only
    /// says that the coordinator is moving or loading.
    pub fn refusal(&self) -> Option<(Error, Duration)> {
        let is_trying = self.common.lifecycle.needs_coordinator();
        let Refusal { api, code, at } = self.common.coordinator.refusal().filter(|_| is_trying)?;
        Some((Error::refused(api, code, ""), at))
    }

    #[cfg(feature = "wire")]
    pub(crate) fn warn(&mut self, warning: Error) {
        self.common.warn(warning);
    }
}

impl<S: Storage> fmt::Debug for Member<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member")
            .field("identity", &self.identity())
            .field("status", &self.status())
            .field("assignment", &self.assignment())
            .finish_non_exhaustive()
    }
}
