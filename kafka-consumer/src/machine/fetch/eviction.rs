//! When parked partitions must give their frames up, and fetch those records again.
//!
//! That happens only while the buffers are short, and one frame at a time. A partition that is known
//! to have records to fetch gets room at once. One that is idle, as far as we know, gets it only once
//! nothing has been delivered for a while. Otherwise polling it would throw away, time and again, what
//! a slow reader is about to take.
//!
//! The same wait holds for a frame that the reader of a split partition has been waiting for, until it
//! has read one batch. Otherwise two such partitions could evict each other for ever.

use core::time::Duration;

/// How long nothing must have been delivered before an idle partition gets room.
const STANDSTILL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standstill {
    No,
    /// An idle partition waits for room.
    Until {
        end: Duration,
        has_delivered: bool,
    },
    Lasting,
}

#[derive(Debug)]
pub(super) struct Eviction {
    standstill: Standstill,
    /// A frame has been evicted, so the partitions want more than the buffers hold.
    is_crowded: bool,
}

/// What stands between a broker's fetch and the room for its reply.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shortage {
    /// Some partition could deliver, and has nothing buffered.
    pub has_empty: bool,
    /// The log of one of those is not known to end where it has been read to.
    pub has_starving: bool,
    /// There is no room, and no frame is being read or fetched, so none will come.
    pub is_stuck: bool,
    /// Parked frames take most of the buffers, and leave room only for small fetches.
    pub is_cramped: bool,
}

impl Eviction {
    pub const NONE: Self = Self { standstill: Standstill::No, is_crowded: false };

    /// Whether fetches should share the buffers out among the partitions, so that all fit.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Whether a partition waits for room, and nothing has been delivered for a while.
    pub fn is_at_standstill(&self) -> bool {
        self.standstill == Standstill::Lasting
    }

    /// Says whether to evict a frame now.
    pub fn decide(&mut self, now: Duration, shortage: Shortage) -> bool {
        let Shortage { has_empty, has_starving, is_stuck, is_cramped } = shortage;
        if has_empty && is_stuck && self.standstill == Standstill::No {
            self.standstill =
                Standstill::Until { end: now.saturating_add(STANDSTILL), has_delivered: false };
        }
        let is_for_starving = has_starving && (is_stuck || is_cramped);
        self.is_crowded |= is_for_starving;
        is_for_starving || (has_empty && is_stuck && self.is_at_standstill())
    }

    #[inline]
    pub fn note_delivery(&mut self) {
        match &mut self.standstill {
            Standstill::Until { has_delivered, .. } => *has_delivered = true,
            other => *other = Standstill::No,
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        if let Standstill::Until { end, .. } = self.standstill { Some(end) } else { None }
    }

    /// Says whether the wait has just ended.
    pub fn handle_timeout(&mut self, now: Duration) -> bool {
        let Standstill::Until { end, has_delivered } = self.standstill else { return false };
        if now >= end {
            self.standstill = if has_delivered { Standstill::No } else { Standstill::Lasting };
        }
        now >= end
    }
}
