//! [`Acquisitions`] itself: taking ranges in, the passing of time, and the ways to give them all up.

use core::{fmt, ops::RangeInclusive, time::Duration};

use super::{
    commits::Commits,
    outcome::{AckType, Cause, Event, EventKind, Outcome},
    pace::Pace,
    range::{Acquired, Lock, Renewal, State},
    reports::Reports,
    table::{Fate, Table},
};
use crate::{
    Storage,
    tracker::{self, Error, Receipt, SERIAL_BITS},
};

/// While anything is held, it is looked at so often. That bounds how long an acknowledgement waits for a
/// fetch to go with, and spares a host with threads a wake-up for each.
const TICK: Duration = Duration::from_millis(100);
/// A broker locks at most 10,000 records of a partition.
const MOST_RANGES: usize = 1 << 14;
const LONGEST_RANGE: u64 = i32::MAX as u64;
/// Rows that acquisitions leave free, so that a range can always be split to deliver part of it.
pub(super) const SPARE_ROWS: u64 = 2;

/// The settings of [`Acquisitions`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(super) acks: tracker::Config,
    pub(super) max_poll_interval: Duration,
}

impl Config {
    /// Takes the ack mode and the limits from a tracker's settings. The lower of
    /// `max.unfinished.records` and `max.in.flight.records` bounds the records that wait or are out, of
    /// all partitions together.
    pub const fn new(acks: tracker::Config) -> Self {
        Self { acks, max_poll_interval: Duration::from_secs(300) }
    }

    /// `max.poll.interval.ms`: for how long the lock of a record that is out is renewed, and how long
    /// records wait for an application that makes no progress. The default is five minutes.
    pub const fn with_max_poll_interval(mut self, interval: Duration) -> Self {
        self.max_poll_interval = interval;
        self
    }
}

/// Stands for what one reply has acquired in one partition. Keep it with that reply's records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Acquisition {
    pub(super) index: u32,
    pub(super) serial: u64,
}

impl Acquisition {
    /// The host's index for the partition.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    /// Nothing more is delivered, and the application has until then for the records that are out.
    Draining {
        until: Duration,
    },
    Closed,
}

/// The records that one member of a share group holds. See the [module](super) for the calling contract.
pub struct Acquisitions<S: Storage> {
    pub(super) config: Config,
    pub(super) stage: Stage,
    pub(super) table: Table<S>,
    pub(super) reports: Reports<S>,
    pub(super) pace: Pace,
    /// In in-order mode, the record that was delivered last, until asking for more accepts it.
    pub(super) held: Option<Receipt>,
    /// How many records the application waits for, beyond those that are there.
    pub(super) lacking: u32,
    /// It has asked for a batch, and has had no record since.
    pub(super) is_gathering: bool,
    /// How many records the fetches in flight may bring.
    pub(super) asked: u64,
    pub(super) concurrency: Option<u32>,
    pub(super) bytes_in_flight: usize,
    pub(super) progress_at: Duration,
    pub(super) delivered: u64,
    pub(super) room_changes: u64,
    /// That of the last acquisition.
    pub(super) serial: u64,
    /// No later than the next tick, and the end of any lock.
    check_at: Duration,
}

impl<S: Storage> Acquisitions<S> {
    /// Holds nothing. `seed` tells its receipts from those of others, so it should differ per instance.
    pub fn new(config: Config, seed: u64) -> Self {
        let mut acquisitions = Self::vacant();
        acquisitions.configure(config, seed);
        acquisitions
    }

    /// One with the default settings, for a `static`: see [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            config: Config::new(tracker::Config::new()),
            stage: Stage::Open,
            table: Table::EMPTY,
            reports: Reports::NONE,
            pace: Pace::UNKNOWN,
            held: None,
            lacking: 0,
            is_gathering: false,
            asked: 0,
            concurrency: None,
            bytes_in_flight: 0,
            progress_at: Duration::ZERO,
            delivered: 0,
            room_changes: 0,
            serial: 0,
            check_at: Duration::MAX,
        }
    }

    /// Sets a [`vacant`](Self::vacant) one up in place, with no copy of it on the stack.
    pub fn configure(&mut self, config: Config, seed: u64) {
        const { assert!(Table::<S>::CAPACITY >= 4, "ACQUIRED must be at least 4") }
        self.config = config;
        self.serial = self.serial.max(fastrand::Rng::with_seed(seed).u64(..1 << (SERIAL_BITS - 1)));
    }

    /// Takes the ranges that a reply has acquired in one partition, each with its delivery count. Pass
    /// on that reply's [answer](Self::handle_answer) first, since a record that it releases may be in it.
    ///
    /// After an error nothing has changed. End the share session then, so that the broker releases them.
    pub fn acquire(
        &mut self,
        now: Duration,
        index: usize,
        lock: Lock,
        ranges: impl IntoIterator<Item = (RangeInclusive<i64>, i16), IntoIter: Clone>,
    ) -> Result<Acquisition, Error> {
        let ranges = ranges.into_iter();
        let index = self.check_ranges(index, ranges.clone().map(|(offsets, _)| offsets))?;
        self.handle_timeout(now);
        self.serial += 1;
        for (offsets, count) in ranges {
            let (first, end) = (*offsets.start(), offsets.end() + 1);
            // The broker acquires only what is free, so an earlier lock on these has ended.
            self.table.update(self.table.overlapping(index as usize, first..end), |range| {
                give_up(range, Cause::LockExpired, &mut self.reports)
            });
            self.table.insert(Acquired {
                index,
                first,
                end,
                serial: self.serial,
                attempt: count.max(1).unsigned_abs() - 1,
                acquired_at: now,
                state: match self.stage {
                    Stage::Open => State::Waiting,
                    _ => State::Decided { ack_type: AckType::Release, is_due: true },
                },
                lock,
                renewal: Renewal::NotDue,
                goes_alone: false,
                commit: None,
            });
            self.lacking = 0;
            self.check_at = self.check_at.min(now.saturating_add(TICK)).min(lock.until);
        }
        self.settle();
        // A process that was frozen may read a reply after its locks have ended.
        self.handle_timeout(now);
        Ok(Acquisition { index, serial: self.serial })
    }

    /// How many ranges [`acquire`](Self::acquire) can take now. A broker that rounds a fetch up to whole
    /// batches may acquire more than that, however few records were [wanted](Self::wanted).
    pub fn room_for_ranges(&self) -> usize {
        self.free_rows().saturating_sub(SPARE_ROWS) as usize
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Only [`acquire`](Self::acquire) and
    /// [`drain`](Self::drain) bring it forward.
    pub fn poll_timeout(&self) -> Option<Duration> {
        Some(self.check_at).filter(|_| !self.is_empty())
    }

    /// Lets time pass. Each method that takes the time does this first.
    #[inline]
    pub fn handle_timeout(&mut self, now: Duration) {
        self.pace.advance(now, self.lacking == 0 || self.table.totals().out > 0);
        if now >= self.check_at {
            self.check(now);
        }
    }

    /// The partition's locks are gone, as with its share session or its leader. What was sent and has
    /// no answer ends as unknown.
    pub fn lose(&mut self, index: usize, cause: Cause) {
        let places = self.table.partition(index);
        self.table.update(places, |range| give_up(range, cause, &mut self.reports));
        self.settle();
    }

    /// Whether anything of the partition is held, or is yet to be reported.
    pub fn holds(&self, index: usize) -> bool {
        !self.table.partition(index).is_empty() || self.reports.names(index)
    }

    /// The index of a partition of which it [holds](Self::holds) nothing may come to stand for another.
    pub fn forget(&mut self, index: usize) {
        self.reports.forget(index);
    }

    /// Whether no record is held, and no acknowledgement is unanswered.
    pub fn is_empty(&self) -> bool {
        self.table.all().is_empty()
    }

    /// Ends delivery, and releases what waits. It [closes](Self::close) once no record is out, or at
    /// `until`. Calling it again can only shorten the time.
    pub fn drain(&mut self, now: Duration, until: Duration) {
        self.stage = match self.stage {
            Stage::Open => {
                self.reports.drop_unawaited_failure();
                Stage::Draining { until }
            }
            Stage::Draining { until: earlier } => Stage::Draining { until: until.min(earlier) },
            Stage::Closed => return,
        };
        self.check(now);
    }

    /// Releases every record that has no verdict, the one in hand too, and whatever is acquired later.
    /// Go on sending until it [is empty](Self::is_empty).
    pub fn close(&mut self) {
        match self.stage {
            Stage::Open => self.reports.drop_unawaited_failure(),
            Stage::Draining { .. } => {}
            Stage::Closed => return,
        }
        (self.stage, self.held) = (Stage::Closed, None);
        self.table.update(self.table.everywhere(), |range| {
            if !range.has_verdict() {
                range.decide(AckType::Release);
            }
            make_due(range)
        });
    }

    /// Whether it has closed.
    pub fn is_closed(&self) -> bool {
        self.stage == Stage::Closed
    }

    /// Whether there is an event, or a report of commits.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.reports.has_news() || (self.is_over() && self.reports.has_failure())
    }

    /// What became of some records. On fixed storage, delivery stops if these are not taken.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.reports.poll_event()
    }

    /// The [commits](Self::commit) that have ended since the last call, or the failure of a close.
    pub fn poll_commits(&mut self) -> Option<Commits> {
        self.reports.poll_commits(self.is_over())
    }

    /// Follows each change that may have ended a range.
    pub(super) fn settle(&mut self) {
        self.room_changes += 1;
        self.reports.end_commits(self.table.all());
        self.close_if_drained();
    }

    pub(super) fn close_if_drained(&mut self) {
        if matches!(self.stage, Stage::Draining { .. }) && self.table.totals().out == 0 {
            self.close();
        }
    }

    pub(super) fn free_rows(&self) -> u64 {
        let used = self.table.totals().rows + self.reports.rows() as u64;
        (Table::<S>::CAPACITY as u64).saturating_sub(used)
    }

    fn is_over(&self) -> bool {
        self.is_closed() && self.is_empty()
    }

    fn check_ranges(
        &self,
        index: usize,
        mut ranges: impl Iterator<Item = RangeInclusive<i64>> + Clone,
    ) -> Result<u32, Error> {
        let count = ranges.clone().take(MOST_RANGES + 1).count();
        let is_valid = |it: RangeInclusive<i64>| {
            (0..=*it.end()).contains(it.start())
                && *it.end() < i64::MAX
                && it.end().abs_diff(*it.start()) < LONGEST_RANGE
        };
        if count > MOST_RANGES || !ranges.all(is_valid) {
            return Err(Error::Invalid { rule: "no broker can have acquired these ranges" });
        }
        if count > self.room_for_ranges() {
            return Err(Error::Full { table: "ACQUIRED", capacity: Table::<S>::CAPACITY });
        }
        u32::try_from(index).map_err(|_| Error::Invalid { rule: "an index must fit 32 bits" })
    }

    fn check(&mut self, now: Duration) {
        let is_overdue =
            |since: Duration| now.saturating_sub(since) >= self.config.max_poll_interval;
        let takes_more = self.stage == Stage::Open && !is_overdue(self.progress_at);
        let mut next = now.saturating_add(TICK);
        self.table.update(self.table.everywhere(), |range| {
            match range.state {
                State::Sent(_) => return Fate::Stays,
                _ if now >= range.lock.until => {
                    return give_up(range, Cause::LockExpired, &mut self.reports);
                }
                State::Waiting if !takes_more => range.decide(AckType::Release),
                State::GivenBack { until } if now >= until => range.decide(AckType::Release),
                State::Out { since } if is_overdue(since) => {}
                State::Decided { .. } => {}
                _ if range.renewal == Renewal::NotDue
                    && range.lock.can_renew
                    && now >= range.lock.renew_at =>
                {
                    range.renewal = Renewal::Due;
                }
                _ => {}
            }
            next = next.min(range.lock.until);
            make_due(range)
        });
        if let Stage::Draining { until } = self.stage {
            if now >= until { self.close() } else { next = next.min(until) }
        }
        self.check_at = if self.is_empty() { Duration::MAX } else { next };
        self.settle();
    }
}

pub(super) fn make_due(range: &mut Acquired) -> Fate {
    if let State::Decided { is_due, .. } = &mut range.state {
        *is_due = true;
    }
    Fate::Stays
}

/// Ends a range whose lock is gone.
pub(super) fn give_up<S: Storage>(
    range: &Acquired,
    cause: Cause,
    reports: &mut Reports<S>,
) -> Fate {
    let failed = |ack_type| EventKind::Acknowledged(ack_type, Outcome::Failed(cause));
    let kind = match range.state {
        State::Waiting | State::Out { .. } => EventKind::LockLost(cause),
        State::GivenBack { .. } => failed(AckType::Release),
        State::Decided { ack_type, .. } => failed(ack_type),
        State::Sent(ack_type) => EventKind::Acknowledged(ack_type, Outcome::Unknown),
    };
    reports.end(range, kind)
}

impl<S: Storage> fmt::Debug for Acquisitions<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acquisitions")
            .field("stage", &self.stage)
            .field("ranges", &self.table.all())
            .finish_non_exhaustive()
    }
}
