//! [`Member`] itself: its two halves, its deadlines, and what follows every input.

use core::time::Duration;

use super::classic::ClassicProtocol;
use super::common::Common;
use super::config::{Config, ConfigError, Protocol};
use super::consumer::{ConsumerProtocol, new_member_id};
use super::coordinator::Purpose;
use super::error::Error;
use super::exit;
use super::lifecycle::Stage;
use super::protocol::GroupProtocol;
use super::reason::Reason;
#[cfg(feature = "share")]
use super::share::ShareProtocol;
use super::status::Phase;
use super::text::{Field, utf8};
use crate::storage::Storage;

/// One member of one group.
///
/// It does no I/O and reads no clock. Commands and `handle_*` methods change its state, and the
/// `poll_*` methods derive from that state what to send, what to tell the application, and when to
/// call again. Any order of calls is allowed.
pub struct Member<S: Storage> {
    pub(super) common: Common<S>,
    pub(super) protocol: AnyProtocol<S>,
}

/// The machine of the configured protocol. Another protocol needs a variant here, and an
/// implementation of [`GroupProtocol`].
pub(super) enum AnyProtocol<S: Storage> {
    Classic(ClassicProtocol<S>),
    Consumer(ConsumerProtocol),
    #[cfg(feature = "share")]
    Share(ShareProtocol),
}

impl<S: Storage> AnyProtocol<S> {
    pub(super) fn get(&self) -> &dyn GroupProtocol<S> {
        match self {
            Self::Classic(protocol) => protocol,
            Self::Consumer(protocol) => protocol,
            #[cfg(feature = "share")]
            Self::Share(protocol) => protocol,
        }
    }

    pub(super) fn get_mut(&mut self) -> &mut dyn GroupProtocol<S> {
        match self {
            Self::Classic(protocol) => protocol,
            Self::Consumer(protocol) => protocol,
            #[cfg(feature = "share")]
            Self::Share(protocol) => protocol,
        }
    }

    pub(super) fn classic(&self) -> Option<&ClassicProtocol<S>> {
        if let Self::Classic(protocol) = self { Some(protocol) } else { None }
    }

    pub(super) fn classic_mut(&mut self) -> Option<&mut ClassicProtocol<S>> {
        if let Self::Classic(protocol) = self { Some(protocol) } else { None }
    }
}

impl<S: Storage> Member<S> {
    /// A member that joins once it has subscribed.
    ///
    /// Jitter and the KIP-848 member id come from `seed`, so it must differ between members.
    pub fn new(config: Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let mut member = Self::vacant();
        member.configure(config, seed)?;
        Ok(member)
    }

    /// A member that does nothing until it is [configured](Self::configure), for a `static`.
    pub const fn vacant() -> Self {
        Self {
            common: Common::unconfigured(),
            protocol: AnyProtocol::Consumer(ConsumerProtocol::NEW),
        }
    }

    /// Starts afresh in place, as [`new`](Self::new) would. An error changes nothing.
    pub fn configure(&mut self, config: Config<'_>, seed: u64) -> Result<(), ConfigError> {
        let settings = config.check()?;
        let mut rng = fastrand::Rng::with_seed(seed);
        let member_id = new_member_id(&mut rng);
        let texts = [
            (Field::GroupId, Some(config.group_id)),
            (Field::InstanceId, config.instance_id),
            (Field::Rack, config.rack),
            (Field::ProtocolType, Some(config.protocol_type)),
            (Field::ServerAssignor, config.server_assignor),
            // A classic member gets its id from the coordinator.
            (Field::MemberId, (settings.protocol != Protocol::Classic).then(|| utf8(&member_id))),
        ]
        .map(|(field, text)| (field, text.unwrap_or_default()));
        let len = texts.iter().map(|(_, text)| text.len()).sum();
        self.common.fields.check_room(&settings.limits, len)?;

        match settings.protocol {
            Protocol::Classic => self.protocol = AnyProtocol::Classic(ClassicProtocol::new()),
            Protocol::Consumer => self.protocol = AnyProtocol::Consumer(ConsumerProtocol::NEW),
            #[cfg(feature = "share")]
            Protocol::Share => self.protocol = AnyProtocol::Share(ShareProtocol::NEW),
        }
        if let Some(classic) = self.protocol.classic_mut() {
            classic.set_limits(&settings.limits);
        }
        self.common.reset(settings, rng.u64(..));
        texts.into_iter().try_for_each(|(field, text)| Ok(self.common.fields.set(field, text)?))
    }

    /// When to call [`handle_timeout`](Self::handle_timeout), and look for requests again.
    ///
    /// What is due already is not counted, so a host that cannot send yet does not spin.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let Self { common, protocol } = self;
        [
            common.coordinator.reply_deadline(),
            self.session_deadline(),
            common.progress.deadline(common.settings.max_poll_interval),
            common.owned.revocation().map(|revocation| revocation.deadline),
            common.lifecycle.leave_deadline(),
            protocol.get().deadline(),
            self.next_request().map(|(_, at)| at),
            self.wants_metadata().then_some(common.metadata_backoff.until()),
        ]
        .into_iter()
        .flatten()
        .filter(|at| *at > common.now)
        .min()
    }

    /// Acts on every deadline up to `now`. Each method that takes the time does this first, except
    /// [`progress`](Self::progress) and [`want_more`](Self::want_more).
    pub fn handle_timeout(&mut self, now: Duration) {
        let now = now.max(self.common.now);
        self.common.now = now;
        let has_passed = |deadline: Option<Duration>| deadline.is_some_and(|at| at <= now);
        if has_passed(self.common.coordinator.reply_deadline()) {
            self.protocol.get_mut().lose_coordinator(&mut self.common);
        }
        let has_session_ended = has_passed(self.session_deadline());
        let (common, protocol) = (&mut self.common, self.protocol.get_mut());
        if has_session_ended {
            // The coordinator may have fallen silent because it has moved.
            protocol.lose_coordinator(common);
            protocol.evict(common, Reason::SessionExpired { timeout: common.session.timeout() });
        }
        if has_passed(common.progress.deadline(common.settings.max_poll_interval)) {
            exit::miss_progress_deadline(common, protocol);
        }
        exit::expire_handover(common, protocol);
        protocol.handle_timeout(common);
        self.advance();
    }

    /// When the session runs out, unless a heartbeat succeeds first. A host must deliver no record
    /// from then on, even if it has yet to call [`handle_timeout`](Self::handle_timeout).
    pub fn session_deadline(&self) -> Option<Duration> {
        let protocol = self.protocol.get();
        let has_session = protocol.generation().is_some() || protocol.phase() != Phase::Joining;
        // The coordinator stops the session clock of a member whose request it has parked.
        (has_session && !self.common.coordinator.has_parked_request())
            .then(|| self.common.session.deadline())
    }

    /// The next request, and the time from which it may go.
    pub(super) fn next_request(&self) -> Option<(Purpose, Duration)> {
        let Self { common, protocol } = self;
        let (purpose, at) = match common.lifecycle.stage() {
            _ if common.coordinator.in_flight().is_some() => return None,
            Stage::Outside | Stage::Ended { .. } => return None,
            Stage::Inside | Stage::HandingOver(_) => protocol.get().next_request(common),
            Stage::Leaving { .. } => (Purpose::Leave, Duration::ZERO),
        };
        Some((purpose, at.max(common.coordinator.retry_at())))
    }

    pub(super) fn wants_metadata(&self) -> bool {
        self.common.lifecycle.is_inside() && self.protocol.get().wants_metadata(&self.common)
    }

    /// Makes the member leave and fail if `result` is an error.
    pub(super) fn fail_on_error(&mut self, result: Result<(), Error>) {
        if let Err(error) = result {
            exit::fail(&mut self.common, self.protocol.get_mut(), error);
        }
    }

    /// Takes every step that the state allows. Each input ends with this.
    pub(super) fn advance(&mut self) {
        let (common, protocol) = (&mut self.common, self.protocol.get_mut());
        if common.lifecycle.is_inside()
            && let Err(error) = protocol.reconcile(common)
        {
            exit::fail(common, protocol, error);
        }
        exit::advance(common, protocol);
        if common.lifecycle.enter() {
            let reason = common.rebalances.take_request().unwrap_or(Reason::Subscribed);
            common.rebalances.begin(common.now, reason);
        }
        let can_progress = common.lifecycle.is_inside() && protocol.phase() == Phase::Stable;
        common.progress.set_running(common.now, can_progress);
    }
}
