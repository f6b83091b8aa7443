//! The broker's settings for share groups, and what they come to for one group.

use std::time::Duration;

use kafka_group::coordinator::ShareConfig;

use crate::settings::Values;

/// A broker's setting, and the bounds within which a group can be given a value of its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounded {
    pub(crate) value: i32,
    pub(crate) min: i32,
    pub(crate) max: i32,
}

/// `share.version`, and the settings that start with `group.share.`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    pub(crate) version: i16,
    pub(crate) lock_ms: Bounded,
    pub(crate) delivery_limit: Bounded,
    pub(crate) max_locks: Bounded,
    pub(crate) heartbeat_ms: Bounded,
    pub(crate) session_ms: Bounded,
    pub(crate) assignment_interval_ms: u32,
    pub(crate) max_size: usize,
    pub(crate) max_sessions: usize,
}

impl Config {
    pub(crate) const MAX_VERSION: i16 = 1;
    pub(crate) const DEFAULT: Self = Self {
        version: 1,
        lock_ms: Bounded { value: 30_000, min: 15_000, max: 60_000 },
        delivery_limit: Bounded { value: 5, min: 2, max: 10 },
        max_locks: Bounded { value: 2000, min: 100, max: 4000 },
        heartbeat_ms: Bounded { value: 5000, min: 5000, max: 15_000 },
        session_ms: Bounded { value: 45_000, min: 45_000, max: 60_000 },
        assignment_interval_ms: 1000,
        max_size: 200,
        max_sessions: 2000,
    };

    pub(crate) fn is_enabled(&self) -> bool {
        self.version > 0
    }

    pub(crate) fn for_coordinator(&self) -> Option<ShareConfig> {
        let config = ShareConfig::new()
            .with_max_group_size(self.max_size)
            .with_heartbeat_interval(duration(self.heartbeat_ms.value))
            .with_session_timeout(duration(self.session_ms.value))
            .with_assignment_interval(Duration::from_millis(self.assignment_interval_ms.into()));
        self.is_enabled().then_some(config)
    }

    /// Each number that a group can set, by the group's name for it.
    fn numbers(&self) -> [(&'static str, Bounded); 5] {
        [
            ("share.record.lock.duration.ms", self.lock_ms),
            ("share.delivery.count.limit", self.delivery_limit),
            ("share.partition.max.record.locks", self.max_locks),
            ("share.heartbeat.interval.ms", self.heartbeat_ms),
            ("share.session.timeout.ms", self.session_ms),
        ]
    }

    pub(crate) fn check_bounds(&self, own: &Values) -> Result<(), String> {
        for (name, Bounded { min, max, .. }) in self.numbers() {
            if let Some(value) = number(own, name).filter(|it| !(min..=max).contains(it)) {
                let rest = name.trim_start_matches("share.");
                return Err(format!(
                    "`{name}` must be from {min} to {max}, not {value}: the broker's \
                     `group.share.min.{rest}` and `group.share.max.{rest}` say so"
                ));
            }
        }
        Ok(())
    }

    /// The settings of a group that has been given these values.
    pub(crate) fn for_group(&self, own: &Values) -> GroupSettings {
        let [lock_ms, delivery_limit, max_locks, heartbeat_ms, session_ms] =
            self.numbers().map(|(name, broker)| number(own, name).unwrap_or(broker.value));
        let text = |name| own.get(name).map(String::as_str);
        GroupSettings {
            lock_ms,
            delivery_limit: delivery_limit as i16,
            max_locks: max_locks.into(),
            heartbeat_ms,
            session_ms,
            reset: (text("share.auto.offset.reset").and_then(OffsetReset::parse))
                .unwrap_or(OffsetReset::Latest),
            read_committed: text("share.isolation.level") == Some("read_committed"),
            can_renew: text("share.renew.acknowledge.enable") != Some("false"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GroupSettings {
    pub(crate) lock_ms: i32,
    pub(crate) delivery_limit: i16,
    pub(crate) max_locks: i64,
    pub(crate) heartbeat_ms: i32,
    pub(crate) session_ms: i32,
    pub(crate) reset: OffsetReset,
    pub(crate) read_committed: bool,
    pub(crate) can_renew: bool,
}

impl GroupSettings {
    /// When a lock ends that starts at `now`.
    pub(super) fn lock_end(&self, now: Duration) -> Duration {
        now.saturating_add(duration(self.lock_ms))
    }
}

/// `share.auto.offset.reset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OffsetReset {
    Earliest,
    Latest,
    /// The first record that is no older than this.
    ByDuration(Duration),
}

impl OffsetReset {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            _ => parse_iso_duration(text.strip_prefix("by_duration:")?).map(Self::ByDuration),
        }
    }
}

/// Reads `PnDTnHnMnS`, in which any part may be missing, and the seconds may have a fraction.
fn parse_iso_duration(text: &str) -> Option<Duration> {
    let text = text.to_ascii_uppercase();
    let text = text.strip_prefix('P').filter(|rest| rest.ends_with(['D', 'H', 'M', 'S']))?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let units: [&[(char, f64)]; 2] =
        [&[('D', 86_400.0)], &[('H', 3600.0), ('M', 60.0), ('S', 1.0)]];
    let mut seconds = 0.0;
    for (mut rest, units) in [date, time].into_iter().zip(units) {
        for &(unit, length) in units {
            let Some((count, after)) = rest.split_once(unit) else { continue };
            let is_plain = |it: char| it.is_ascii_digit() || it == '.' && unit == 'S';
            seconds +=
                length * count.parse::<f64>().ok().filter(|_| count.chars().all(is_plain))?;
            rest = after;
        }
        rest.is_empty().then_some(())?;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

fn number(own: &Values, name: &str) -> Option<i32> {
    own.get(name)?.parse().ok()
}

fn duration(millis: i32) -> Duration {
    Duration::from_millis(millis.unsigned_abs().into())
}
