//! How many records to acquire, and how many the application may have.
//!
//! A record that waits here is one that no other member can work on, and to release it costs it one of
//! its few deliveries. So a member acquires what its application is about to work on, and no more.

use core::{num::NonZeroU32, time::Duration};

use super::{
    acquisitions::{Acquisitions, SPARE_ROWS, Stage},
    outcome::AckType,
    range::State,
    table::Fate,
};
use crate::Storage;

/// Records that have waited so long were acquired at a pace that the application no longer keeps.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// So many may wait whatever the pace, since each leader is asked for at least one.
const TOLERATED: u64 = 8;

/// Whether to fetch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// There is enough.
    None,
    /// The application is about to run out. Such a fetch should not wait at the broker, where it would
    /// hold acknowledgements back.
    Ahead,
    /// The application waits.
    Now,
}

impl<S: Storage> Acquisitions<S> {
    /// The application waits for so many records more than it can be given. That holds until the next
    /// acquisition or delivery, or a call with 0.
    pub fn want(&mut self, now: Duration, records: u32) {
        self.progress(now);
        self.lacking = records.min(self.room());
    }

    /// As [`want`](Self::want), for a batch. What is there meanwhile is no [surplus](Self::release_surplus).
    pub fn gather(&mut self, now: Duration, records: u32) {
        self.want(now, records);
        self.is_gathering = true;
    }

    /// Whether a fetch is called for.
    #[inline]
    pub fn demand(&self) -> Demand {
        let window = self.pace.window();
        if self.room_to_acquire() == 0 {
            Demand::None
        } else if self.lacking > 0 {
            Demand::Now
        } else if window > 0 && self.table.totals().waiting <= window / 2 {
            Demand::Ahead
        } else {
            Demand::None
        }
    }

    /// How many records to ask one of so many `leaders` for. It is 0 if there is no demand.
    pub fn wanted(&self, leaders: usize) -> u32 {
        let (out, leaders) = (self.table.totals().out, leaders.max(1) as u64);
        let awaited = match (self.demand(), self.concurrency) {
            (Demand::None, _) => return 0,
            (Demand::Ahead, _) => 0,
            (Demand::Now, Some(workers)) => u64::from(workers).saturating_sub(out).max(1),
            // An application that has many and asks for more is taken to have more workers still.
            (Demand::Now, None) => u64::from(self.lacking).max(out / 4),
        };
        let share = awaited.max(self.pace.window()).div_ceil(leaders);
        // A fetch may wait at a leader that has nothing, and must not take up the others' room.
        let most = (self.limit() / leaders).max(1).min(self.room_to_acquire());
        share.min(most).try_into().unwrap_or(u32::MAX)
    }

    /// Says how long a request took that the broker could answer at once. The longer they take, the more
    /// records are acquired ahead, so that the application does not wait for them.
    pub fn note_round_trip(&mut self, time: Duration) {
        self.pace.note_round_trip(time);
    }

    /// Says for how many records the fetches in flight have asked, in all.
    pub fn set_asked(&mut self, records: u64) {
        self.asked = records;
    }

    /// How many more records the application may be given.
    #[inline]
    pub fn room(&self) -> u32 {
        let out = self.table.totals().out;
        let is_over_memory =
            out > 0 && self.bytes_in_flight >= self.config.acks.max_in_flight_bytes();
        if self.stage != Stage::Open || is_over_memory {
            return 0;
        }
        let for_workers = self.concurrency.map(|it| self.pace.window().saturating_add(it.into()));
        let room = for_workers.unwrap_or(u64::MAX).min(self.limit()).saturating_sub(out);
        // The rows that the fetches in flight may need stay free.
        room.min(self.free_rows().saturating_sub(self.reserved_rows()))
            .try_into()
            .unwrap_or(u32::MAX)
    }

    /// How many records of the partitions that are `counted` wait for the application.
    pub fn waiting(&self, counted: &dyn Fn(usize) -> bool) -> u64 {
        let waiting = self.table.all().iter().filter(|range| range.state == State::Waiting);
        waiting.filter(|range| counted(range.index as usize)).map(|range| range.len()).sum()
    }

    /// Whether the limits let nothing more be acquired before the application has finished something.
    pub fn is_full(&self) -> bool {
        self.asked == 0 && self.room_to_acquire() == 0
    }

    /// Whether the application waits for records while it [is full](Self::is_full).
    pub fn is_blocked(&self) -> bool {
        self.lacking > 0 && self.is_full()
    }

    /// Whether a fetch for so many records would leave no room for another.
    pub fn would_fill(&self, records: u32) -> bool {
        self.room_to_acquire() <= records.into()
    }

    /// Says on how many records the application works at once, if it takes more than that to queue them.
    /// It is then given only as many more as it is about to need.
    pub fn set_concurrency(&mut self, workers: NonZeroU32) {
        self.concurrency = Some(workers.get());
        self.room_changes += 1;
    }

    /// Says how much memory the application keeps alive for its records, which only the host knows.
    #[inline]
    pub fn set_bytes_in_flight(&mut self, bytes: usize) {
        let was_full = self.room() == 0;
        self.bytes_in_flight = bytes;
        self.room_changes += u64::from(was_full && self.room() > 0);
    }

    /// A number that changes whenever there may be room again.
    #[inline]
    pub const fn revision(&self) -> u64 {
        self.room_changes
    }

    /// Releases what an application that has slowed down will not get to, unless its partition is `kept`.
    /// Call it about once a second. Only a first delivery is given up, so it costs a record one at most.
    pub fn release_surplus(&mut self, now: Duration, kept: &dyn Fn(usize) -> bool) {
        self.handle_timeout(now);
        let usual = self.pace.window().saturating_mul(2).saturating_add(TOLERATED);
        if self.is_gathering || self.waiting(&|index| !kept(index)) <= usual {
            return;
        }
        self.table.update(self.table.everywhere(), |range| {
            let is_old = now.saturating_sub(range.acquired_at) >= LONGEST_WAIT;
            if range.state == State::Waiting
                && range.attempt == 0
                && is_old
                && !kept(range.index as usize)
            {
                range.decide(AckType::Release);
            }
            Fate::Stays
        });
    }

    /// At worst each record comes as a range of its own. As many rows again are left for delivery.
    #[inline]
    pub(super) fn room_to_acquire(&self) -> u64 {
        if self.stage != Stage::Open {
            return 0;
        }
        let totals = self.table.totals();
        let rows = self.free_rows().saturating_sub(SPARE_ROWS) / 2;
        self.limit()
            .saturating_sub(totals.waiting + totals.out)
            .min(rows)
            .saturating_sub(self.asked)
    }

    fn reserved_rows(&self) -> u64 {
        if self.asked == 0 { 0 } else { self.asked.saturating_add(SPARE_ROWS) }
    }

    fn limit(&self) -> u64 {
        self.config.acks.max_unfinished().min(self.config.acks.max_in_flight_records).into()
    }
}
