//! What all parts of the tracker share: the settings, the dirty flags, the serial number, the work
//! in flight and the random generator.
//!
//! A change to a partition never calls the machines that serve all partitions. It marks their work
//! as dirty, and they look at the table only then. That is why an idle poll scans nothing.

use core::time::Duration;

use super::{config::Config, in_flight::InFlight, token::SERIAL_BITS};

/// Work that a change has left for another part of the tracker.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Dirty {
    /// Some partition may need a lookup or a leader.
    Lookups,
    /// The host should fetch metadata again.
    Metadata,
    /// The hand-over may be able to go on.
    HandOver,
    /// A partition has joined or left the leader check, or a broker has answered it.
    LeaderCheck,
    /// A commit was approved by a call that does not know the time, so its round is yet to start.
    CommitRound,
    /// The round of commits needs another request after the one in flight.
    CommitRetry,
    /// An `Event::Committed` is due.
    CommittedEvent,
    /// An `Event::Revoked` or an `Event::Lost` may be due.
    EndingEvent,
    /// An `Event::Assigned` is due.
    AssignedEvent,
    /// An `Event::Notice` may be due.
    NoticeEvent,
    /// An `Event::PartitionEof` may be due.
    EofEvent,
}

impl Dirty {
    #[inline]
    const fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// The wait for outstanding acks before a close. Nothing is delivered once it has begun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Drain {
    NotAsked,
    Waiting { until: Duration },
    Over,
}

impl Drain {
    pub fn start(&mut self, until: Duration) {
        *self = match *self {
            Self::Waiting { until: other } => Self::Waiting { until: until.min(other) },
            Self::NotAsked | Self::Over => Self::Waiting { until },
        };
    }
}

pub(crate) struct Context {
    config: Config,
    dirty: u16,
    /// The source of every ticket and token, so that none is ever given out twice.
    serial: u64,
    /// How often there has come to be more to deliver, with no other change.
    room_changes: u64,
    pub in_flight: InFlight,
    pub drain: Drain,
    random: fastrand::Rng,
}

impl Context {
    pub const fn new() -> Self {
        Self {
            config: Config::new(),
            dirty: 0,
            serial: 0,
            room_changes: 0,
            in_flight: InFlight::NONE,
            drain: Drain::NotAsked,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn configure(&mut self, config: Config, seed: u64) {
        self.config = config;
        self.random.seed(seed);
        // Trackers start at different numbers, so that a receipt from another acks nothing here.
        self.serial = self.random.u64(..1 << (SERIAL_BITS - 1));
    }

    #[inline]
    pub const fn config(&self) -> &Config {
        &self.config
    }

    #[inline]
    pub fn mark(&mut self, work: Dirty) {
        self.dirty |= work.bit();
    }

    #[inline]
    pub fn is_marked(&self, work: Dirty) -> bool {
        self.dirty & work.bit() != 0
    }

    /// Clears a flag, and says whether it was set.
    #[inline]
    pub fn take(&mut self, work: Dirty) -> bool {
        let was_marked = self.is_marked(work);
        self.dirty &= !work.bit();
        was_marked
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    #[inline]
    pub const fn revision(&self) -> u64 {
        self.serial + self.room_changes
    }

    /// The serial number doubles as the revision that a network sees.
    #[inline]
    pub const fn fetch_revision(&self) -> u64 {
        self.serial
    }

    /// Tells the host that there may be more to deliver, and nothing else.
    #[inline]
    pub fn bump_room(&mut self) {
        self.room_changes += 1;
    }

    pub fn set_max_unfinished(&mut self, records: u32) {
        self.config.max_unfinished = records;
        self.bump_room();
    }

    /// Tells the host that a partition may have become ready to fetch, deliver or hand over.
    pub fn bump_revision(&mut self) {
        self.serial += 1;
    }

    /// When to try again after `failures` failures in a row. The wait doubles each time, and has
    /// 20% of jitter (KIP-580).
    pub fn retry_at(&mut self, now: Duration, failures: u32) -> Duration {
        let doubled = self.config.retry_backoff.saturating_mul(1 << failures.min(16));
        let backoff = doubled.min(self.config.retry_backoff_max.max(self.config.retry_backoff));
        now.saturating_add((backoff / 100).saturating_mul(self.random.u32(80..=120)))
    }
}
