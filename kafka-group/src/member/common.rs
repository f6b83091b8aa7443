//! The parts of a member that every group protocol works with.
//!
//! Each part guards its own fields. The methods here are the steps that touch more than one.

use core::time::Duration;

use super::backoff::{Backoff, BackoffPolicy};
use super::config::{Config, Settings};
use super::coordinator::{Coordinator, Refusal};
use super::error::{Error, ErrorKind};
use super::lifecycle::Lifecycle;
use super::ownership::Ownership;
use super::partition_row::PartitionRow;
use super::partitions::Partitions;
use super::progress::ProgressClock;
use super::reason::Reason;
use super::rebalances::Rebalances;
use super::request::Identity;
use super::session::Session;
use super::text::{Field, Fields};
use super::ticket::Api;
use super::topics::Topics;
use crate::code;
use crate::storage::{Full, Storage};

/// What a parked request is allowed beyond the rebalance timeout, for the reply to arrive.
const PARKING_MARGIN: Duration = Duration::from_secs(5);

/// What the coordinator may think of this member, which decides whether a leave is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Absent,
    /// A static KIP-848 member whose place is kept for it.
    Away,
    /// A join has been sent, and nothing since proves that it no longer counts.
    Present,
}

pub(super) struct Common<S: Storage> {
    /// The latest time that the member has acted on.
    pub(super) now: Duration,
    pub(super) settings: Settings,
    pub(super) fields: Fields<S>,
    pub(super) topics: Topics<S>,
    pub(super) owned: Ownership<S>,
    pub(super) lifecycle: Lifecycle,
    pub(super) presence: Presence,
    pub(super) coordinator: Coordinator,
    pub(super) session: Session,
    pub(super) progress: ProgressClock,
    pub(super) rebalances: Rebalances,
    pub(super) metadata_backoff: Backoff,
    pub(super) backoff_policy: BackoffPolicy,
    unreported_warning: Option<Error>,
}

impl<S: Storage> Common<S> {
    pub(super) const fn unconfigured() -> Self {
        let settings = const { Config::new("").settings() };
        Self {
            now: Duration::ZERO,
            fields: Fields::new(),
            topics: Topics::new(),
            owned: Ownership::new(),
            lifecycle: Lifecycle::UNCONFIGURED,
            presence: Presence::Absent,
            coordinator: Coordinator::UNKNOWN,
            session: Session::new(&settings),
            progress: ProgressClock::STOPPED,
            rebalances: Rebalances::NONE,
            metadata_backoff: Backoff::NONE,
            backoff_policy: BackoffPolicy::new(&settings, 0),
            unreported_warning: None,
            settings,
        }
    }

    /// Starts afresh part by part, since a whole new value might not fit a firmware's stack.
    pub(super) fn reset(&mut self, settings: Settings, seed: u64) {
        self.now = Duration::ZERO;
        self.fields.reset(&settings.limits);
        self.topics.reset(&settings.limits);
        self.owned.reset(&settings.limits);
        self.lifecycle = Lifecycle::NEW;
        self.presence = Presence::Absent;
        self.coordinator.reset();
        self.session = Session::new(&settings);
        self.progress = ProgressClock::STOPPED;
        self.rebalances = Rebalances::NONE;
        self.metadata_backoff = Backoff::NONE;
        self.backoff_policy = BackoffPolicy::new(&settings, seed);
        self.unreported_warning = None;
        self.settings = settings;
    }

    pub(super) fn after(&self, delay: Duration) -> Duration {
        self.now.saturating_add(delay)
    }

    pub(super) fn is_static(&self) -> bool {
        self.fields.has(Field::InstanceId)
    }

    pub(super) fn identity(&self, generation: Option<i32>) -> Identity<'_> {
        Identity {
            group_id: self.fields.get(Field::GroupId),
            member_id: self.fields.get(Field::MemberId),
            generation: generation.unwrap_or(-1),
            instance_id: self.fields.optional(Field::InstanceId),
            protocol: self.settings.protocol,
        }
    }

    pub(super) fn partitions(&self, filter: fn(&PartitionRow) -> bool) -> Partitions<'_> {
        Partitions::new(self.topics.names(), self.owned.rows(), filter)
    }

    /// How long one step of a classic rebalance may take before the member starts again.
    pub(super) fn rebalance_step_timeout(&self) -> Duration {
        self.settings.request_timeout.max(self.session.rebalance_timeout() + PARKING_MARGIN)
    }

    pub(super) fn handover_deadline(&self) -> Duration {
        self.session.handover_deadline(self.now)
    }

    pub(super) fn back_off(&mut self) {
        self.coordinator.back_off(self.now, &mut self.backoff_policy);
    }

    /// The coordinator has accepted a request, and so restarted the session at `from` or later.
    pub(super) fn renew_session(&mut self, from: Duration) {
        self.session.renew(self.now, from);
        self.coordinator.note_success();
    }

    /// Starts to revoke what the target lacks, and says whether there was anything.
    pub(super) fn revoke_unwanted(&mut self) -> bool {
        let reason = self.rebalances.under_way().unwrap_or(Reason::AssignmentChanged);
        let any_goes = self.owned.revoke_unwanted(reason, self.handover_deadline());
        if any_goes {
            self.rebalances.begin(self.now, reason);
        }
        any_goes
    }

    /// Takes up what the target adds, which ends the rebalance. Says whether there was anything.
    pub(super) fn grant(&mut self) -> Result<bool, Full> {
        self.topics.sort(&mut self.owned)?;
        let any_is_new = self.owned.grant()?;
        if any_is_new {
            self.rebalances.begin(self.now, Reason::AssignmentChanged);
        }
        // If all that is new still lacks a name, the rebalance goes on until metadata brings one.
        if let Some(reason) = self.rebalances.under_way()
            && (any_is_new || !self.owned.has_unnamed_topics())
        {
            self.owned.report_assignment(reason);
            self.rebalances.complete(self.now);
        }
        Ok(any_is_new)
    }

    pub(super) fn warn(&mut self, warning: Error) {
        self.unreported_warning = Some(warning);
    }

    pub(super) fn take_warning(&mut self) -> Option<Error> {
        self.unreported_warning.take()
    }

    /// Warns once for each code, whichever requests get it.
    pub(super) fn note_refusal(&mut self, api: Api, code: i16, message: &str) {
        let is_new = self.coordinator.note_refusal(Refusal { api, code, at: self.now });
        if is_new && !is_routine(code) {
            self.warn(Error::refused(api, code, message));
        }
    }

    /// The error for a member whose instance id is another's now. It will send no leave, which could
    /// only harm that other process.
    pub(super) fn lose_instance_id(&mut self, kind: ErrorKind) -> Error {
        self.presence = Presence::Absent;
        Error::new(kind, self.fields.get(Field::InstanceId))
    }
}

/// Whether the code only says that the coordinator is moving or loading, as it does every day.
pub(super) fn is_routine(code: i16) -> bool {
    matches!(
        code,
        code::REQUEST_TIMED_OUT
            | code::COORDINATOR_LOAD_IN_PROGRESS
            | code::COORDINATOR_NOT_AVAILABLE
            | code::NOT_COORDINATOR
    )
}
