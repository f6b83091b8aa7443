//! A member's settings, and the checks on them.

use core::fmt;
use core::time::Duration;

use crate::assignor::{Assignor, CooperativeSticky, Range};
use crate::storage::{Full, Limits, Table};

/// The protocol type of groups whose members consume topics.
pub(super) const CONSUMER: &str = "consumer";

const MAX_ASSIGNORS: usize = 8;
const MAX_STRING: usize = i16::MAX as usize;
const MAX_MILLIS: u128 = i32::MAX as u128;
const DEFAULT_ASSIGNORS: &[&dyn Assignor] = &[&Range, &CooperativeSticky];
const DEFAULT_SESSION_TIMEOUT: Duration = Duration::from_secs(45);
const DEFAULT_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

/// How the group agrees on who owns what: Kafka's `group.protocol`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub enum Protocol {
    /// JoinGroup, SyncGroup and Heartbeat; one member leads and assigns. Eager or cooperative,
    /// as the assignors decide.
    #[default]
    Classic,
    /// ConsumerGroupHeartbeat (KIP-848); the broker assigns. Needs Kafka 4.0.
    Consumer,
    /// ShareGroupHeartbeat (KIP-932); the broker assigns, and may give one partition to many
    /// members. Needs Kafka 4.2, or 4.1 with the feature `share.version`.
    #[cfg(feature = "share")]
    Share,
}

/// The settings of a [`Member`](super::Member), with Kafka's defaults.
///
/// They are checked and copied when the member is built.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Config<'a> {
    pub(super) group_id: &'a str,
    pub(super) instance_id: Option<&'a str>,
    pub(super) rack: Option<&'a str>,
    pub(super) protocol_type: &'a str,
    pub(super) server_assignor: Option<&'a str>,
    pub(super) assignors: Option<&'a [&'static dyn Assignor]>,
    /// Emptied where they cannot be needed, so that firmware does not link them.
    pub(super) default_assignors: &'static [&'static dyn Assignor],
    pub(super) protocol: Protocol,
    pub(super) session_timeout: Option<Duration>,
    pub(super) broker_session_timeout: Option<Duration>,
    pub(super) heartbeat_interval: Option<Duration>,
    pub(super) max_poll_interval: Duration,
    pub(super) overrun_grace: Duration,
    pub(super) request_timeout: Duration,
    pub(super) retry_backoff: Duration,
    pub(super) retry_backoff_max: Duration,
    pub(super) limits: Limits,
}

impl<'a> Config<'a> {
    /// Settings for a dynamic, classic member of the group `group.id`.
    #[inline(always)]
    pub const fn new(group_id: &'a str) -> Self {
        Self {
            group_id,
            instance_id: None,
            rack: None,
            protocol_type: CONSUMER,
            server_assignor: None,
            assignors: None,
            default_assignors: DEFAULT_ASSIGNORS,
            protocol: Protocol::Classic,
            session_timeout: None,
            broker_session_timeout: None,
            heartbeat_interval: None,
            max_poll_interval: Duration::from_secs(300),
            overrun_grace: Duration::from_secs(5),
            request_timeout: Duration::from_secs(30),
            retry_backoff: Duration::from_millis(100),
            retry_backoff_max: Duration::from_secs(1),
            limits: [1 << 26; Table::COUNT],
        }
        .with_limit(Table::Topics, 100_000)
        .with_limit(Table::Members, 100_000)
        .with_limit(Table::Partitions, 1_000_000)
    }

    /// `group.id`.
    pub const fn group_id(&self) -> &'a str {
        self.group_id
    }

    /// `group.protocol`.
    pub const fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// `group.protocol`; classic by default.
    #[inline(always)]
    pub const fn with_protocol(mut self, protocol: Protocol) -> Self {
        let needs_defaults = matches!(protocol, Protocol::Classic) && self.assignors.is_none();
        self.default_assignors = if needs_defaults { DEFAULT_ASSIGNORS } else { &[] };
        self.protocol = protocol;
        self
    }

    /// `group.instance.id`: makes the member static (KIP-345), so that a restart within the
    /// session timeout causes no rebalance.
    pub const fn with_instance_id(mut self, instance_id: &'a str) -> Self {
        self.instance_id = Some(instance_id);
        self
    }

    /// `client.rack`, for rack-aware assignment (KIP-881). Empty means none.
    pub const fn with_rack(mut self, rack: &'a str) -> Self {
        self.rack = if rack.is_empty() { None } else { Some(rack) };
        self
    }

    /// `partition.assignment.strategy`: up to eight assignors, best first. Classic only.
    ///
    /// The member is cooperative only if all of them are, since the group may elect any. The
    /// default, range and then cooperative-sticky, is therefore eager.
    #[inline(always)]
    pub const fn with_assignors(mut self, assignors: &'a [&'static dyn Assignor]) -> Self {
        (self.assignors, self.default_assignors) = (Some(assignors), &[]);
        self
    }

    /// `group.remote.assignor`; by default the broker chooses. KIP-848 only.
    pub const fn with_server_assignor(mut self, name: &'a str) -> Self {
        self.server_assignor = Some(name);
        self
    }

    /// The group's protocol type; `consumer` by default. With any other, metadata and assignments
    /// are opaque: see [`Member::offer`](super::Member::offer). Classic only.
    pub const fn with_protocol_type(mut self, protocol_type: &'a str) -> Self {
        self.protocol_type = protocol_type;
        self
    }

    /// `session.timeout.ms`; 45 s by default. Classic only.
    pub const fn with_session_timeout(mut self, timeout: Duration) -> Self {
        self.session_timeout = Some(timeout);
        self
    }

    /// The broker's `group.consumer.session.timeout.ms`; 45 s by default. It is for KIP-848, and
    /// in a share group it stands for `group.share.session.timeout.ms`.
    ///
    /// The protocol does not tell it to members, and a member that is cut off needs it to know
    /// when its partitions have gone to others.
    pub const fn with_broker_session_timeout(mut self, timeout: Duration) -> Self {
        self.broker_session_timeout = Some(timeout);
        self
    }

    /// `heartbeat.interval.ms`; by default 3 s, or a third of the session timeout if that is less.
    /// Classic only.
    pub const fn with_heartbeat_interval(mut self, interval: Duration) -> Self {
        self.heartbeat_interval = Some(interval);
        self
    }

    /// `max.poll.interval.ms`: the progress deadline, and the rebalance timeout; 5 min by default.
    ///
    /// It may be below the session timeout. A stuck application is then noticed sooner than a
    /// crashed one, and a rebalance does not wait for a silent member's session to end.
    pub const fn with_max_poll_interval(mut self, interval: Duration) -> Self {
        self.max_poll_interval = interval;
        self
    }

    /// `max.poll.interval.ms`, for a host that must wake a waiting application in time.
    pub const fn max_poll_interval(&self) -> Duration {
        self.max_poll_interval
    }

    /// How long past the progress deadline the member stays, so that the host can commit; 5 s by
    /// default.
    pub const fn with_overrun_grace(mut self, grace: Duration) -> Self {
        self.overrun_grace = grace;
        self
    }

    /// `request.timeout.ms`; 30 s by default. JoinGroup and SyncGroup get longer, and heartbeats
    /// at most half the session timeout.
    pub const fn with_request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = timeout;
        self
    }

    /// `retry.backoff.ms`: the wait after a first failure, which then doubles; 100 ms by default.
    /// 0 counts as 1 ms, so that the wait can grow.
    pub const fn with_retry_backoff(mut self, backoff: Duration) -> Self {
        self.retry_backoff =
            if backoff.as_millis() == 0 { Duration::from_millis(1) } else { backoff };
        self
    }

    /// `retry.backoff.max.ms`; 1 s by default. As in Kafka, it wins over a larger first wait.
    /// 0 counts as 50 ms, so that a failure that lasts is not retried without a pause.
    pub const fn with_retry_backoff_max(mut self, backoff: Duration) -> Self {
        self.retry_backoff_max =
            if backoff.as_millis() == 0 { Duration::from_millis(50) } else { backoff };
        self
    }

    /// Bounds one table. Fixed storage is also bounded by its own size.
    ///
    /// The defaults are 100,000 topics or members, a million partitions, and 2^26 of the rest.
    pub const fn with_limit(mut self, table: Table, limit: usize) -> Self {
        self.limits[table as usize] = limit;
        self
    }

    pub(super) fn check(&self) -> Result<Settings, ConfigError> {
        self.check_combinations()?;
        self.check_ranges()?;
        let settings = self.settings();
        let mut assignors = [None; MAX_ASSIGNORS];
        for (slot, assignor) in
            assignors.iter_mut().zip(self.assignors.unwrap_or(self.default_assignors))
        {
            *slot = Some(*assignor);
        }
        if self.protocol == Protocol::Classic
            && settings.heartbeat_interval >= settings.session_timeout
        {
            return Err(ConfigError::Conflict {
                setting: "heartbeat.interval.ms",
                rule: "must be below",
                other: "session.timeout.ms",
            });
        }
        Ok(Settings { assignors, opaque: self.protocol_type != CONSUMER, ..settings })
    }

    /// The settings that need no checking to be worked out.
    pub(super) const fn settings(&self) -> Settings {
        let session_timeout = match (self.session_timeout, self.broker_session_timeout) {
            (Some(timeout), _) | (None, Some(timeout)) => timeout,
            (None, None) => DEFAULT_SESSION_TIMEOUT,
        };
        let heartbeat_interval = match (self.heartbeat_interval, session_timeout.checked_div(3)) {
            (Some(interval), _) => interval,
            (None, Some(third)) if third.as_secs() < DEFAULT_HEARTBEAT_INTERVAL.as_secs() => third,
            (None, _) => DEFAULT_HEARTBEAT_INTERVAL,
        };
        Settings {
            protocol: self.protocol,
            opaque: false,
            assignors: [None; MAX_ASSIGNORS],
            session_timeout,
            heartbeat_interval,
            max_poll_interval: self.max_poll_interval,
            overrun_grace: self.overrun_grace,
            request_timeout: self.request_timeout,
            retry_backoff: self.retry_backoff,
            retry_backoff_max: self.retry_backoff_max,
            limits: self.limits,
        }
    }

    fn check_combinations(&self) -> Result<(), ConfigError> {
        const KIP_848: &str = "group.protocol=consumer";
        const CLASSIC: &str = "group.protocol=classic";
        let classic = self.protocol == Protocol::Classic;
        let opaque = self.protocol_type != CONSUMER;
        #[cfg(feature = "share")]
        if self.protocol == Protocol::Share {
            return self.check_share_group();
        }
        let conflicts = [
            (!classic && self.session_timeout.is_some(), "session.timeout.ms", KIP_848),
            (!classic && self.heartbeat_interval.is_some(), "heartbeat.interval.ms", KIP_848),
            (!classic && self.assignors.is_some(), ASSIGNORS, KIP_848),
            (!classic && opaque, OPAQUE, KIP_848),
            (classic && self.server_assignor.is_some(), "group.remote.assignor", CLASSIC),
            (classic && self.broker_session_timeout.is_some(), BROKER_SESSION, CLASSIC),
            (opaque && self.assignors.is_some(), ASSIGNORS, OPAQUE),
        ];
        match conflicts.into_iter().find(|(clash, ..)| *clash) {
            Some((_, setting, other)) => {
                Err(ConfigError::Conflict { setting, rule: "cannot be used with", other })
            }
            None => Ok(()),
        }
    }

    #[cfg(feature = "share")]
    fn check_share_group(&self) -> Result<(), ConfigError> {
        let foreign = [
            (self.instance_id.is_some(), "group.instance.id"),
            (self.session_timeout.is_some(), "session.timeout.ms"),
            (self.heartbeat_interval.is_some(), "heartbeat.interval.ms"),
            (self.assignors.is_some(), ASSIGNORS),
            (self.server_assignor.is_some(), "group.remote.assignor"),
            (self.protocol_type != CONSUMER, OPAQUE),
        ];
        foreign.into_iter().find(|(is_set, _)| *is_set).map_or(Ok(()), |(_, setting)| {
            let (rule, other) = ("cannot be used with", "group.protocol=share");
            Err(ConfigError::Conflict { setting, rule, other })
        })
    }

    fn check_ranges(&self) -> Result<(), ConfigError> {
        let require = |holds: bool, setting, allowed| {
            if holds { Ok(()) } else { Err(ConfigError::Invalid { setting, allowed }) }
        };
        let fits = |text: &str| (1..=MAX_STRING).contains(&text.len());
        for (setting, text) in [
            ("group.id", Some(self.group_id)),
            ("group.instance.id", self.instance_id),
            ("client.rack", self.rack),
            ("group.remote.assignor", self.server_assignor),
            ("the protocol type", Some(self.protocol_type)),
        ] {
            let holds = text.is_none_or(|text| fits(text) && !text.trim_ascii().is_empty());
            require(holds, setting, "1 to 32767 bytes, and not blank")?;
        }
        for (setting, time) in [
            ("session.timeout.ms", self.session_timeout),
            (BROKER_SESSION, self.broker_session_timeout),
            ("heartbeat.interval.ms", self.heartbeat_interval),
            ("max.poll.interval.ms", Some(self.max_poll_interval)),
            ("request.timeout.ms", Some(self.request_timeout)),
        ] {
            let holds = time.is_none_or(|time| (1..=MAX_MILLIS).contains(&time.as_millis()));
            require(holds, setting, "1 to 2147483647 ms")?;
        }
        let Some(assignors) = self.assignors else { return Ok(()) };
        let distinct = assignors.iter().enumerate().all(|(index, assignor)| {
            fits(assignor.name())
                && assignors[..index].iter().all(|other| other.name() != assignor.name())
        });
        require(
            (1..=MAX_ASSIGNORS).contains(&assignors.len()) && distinct,
            "partition.assignment.strategy",
            "1 to 8 assignors, each with a name of its own",
        )
    }
}

const ASSIGNORS: &str = "partition.assignment.strategy";
const OPAQUE: &str = "a protocol type other than consumer";
const BROKER_SESSION: &str = "group.consumer.session.timeout.ms";

/// What a member keeps of its [`Config`], apart from text. None of it changes.
pub(super) struct Settings {
    pub(super) protocol: Protocol,
    /// The protocol type is not `consumer`, so only the host can read metadata and assignments.
    pub(super) opaque: bool,
    assignors: [Option<&'static dyn Assignor>; MAX_ASSIGNORS],
    pub(super) session_timeout: Duration,
    pub(super) heartbeat_interval: Duration,
    pub(super) max_poll_interval: Duration,
    pub(super) overrun_grace: Duration,
    pub(super) request_timeout: Duration,
    pub(super) retry_backoff: Duration,
    pub(super) retry_backoff_max: Duration,
    pub(super) limits: Limits,
}

impl Settings {
    pub(super) fn assignors(&self) -> impl Iterator<Item = &'static dyn Assignor> {
        self.assignors.iter().flatten().copied()
    }

    /// Whether the member gives up all its partitions before each join. The group may elect any of
    /// the assignors, so one that is not cooperative decides this (KIP-429).
    pub(super) fn is_eager(&self) -> bool {
        self.opaque || !self.assignors().all(|assignor| assignor.is_cooperative())
    }
}

/// Settings that a member cannot run with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A value is outside its range.
    #[non_exhaustive]
    Invalid {
        /// Kafka's name for the setting.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
    /// Two settings rule each other out.
    #[non_exhaustive]
    Conflict {
        /// Kafka's name for the first.
        setting: &'static str,
        /// How it must relate to the second.
        rule: &'static str,
        /// The second.
        other: &'static str,
    },
    /// The ids and names do not fit the storage.
    #[non_exhaustive]
    Full {
        /// What to raise.
        table: Table,
        /// The least that would do.
        needed: usize,
        /// How much it holds.
        capacity: usize,
    },
}

impl From<Full> for ConfigError {
    fn from(Full { table, needed, capacity }: Full) -> Self {
        Self::Full { table, needed, capacity }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { setting, allowed } => write!(f, "{setting} must be {allowed}"),
            Self::Conflict { setting, rule, other } => write!(f, "{setting} {rule} {other}"),
            Self::Full { table, needed, capacity } => {
                write!(
                    f,
                    "the member's settings need {needed} in its table {table}, which holds {capacity}"
                )
            }
        }
    }
}

impl core::error::Error for ConfigError {}
