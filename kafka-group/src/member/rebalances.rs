//! The member's rebalances: why the next is needed, why the present one began, and how long the past
//! ones took.

use core::time::Duration;

use super::reason::Reason;

pub(super) struct Rebalances {
    /// Why the next join is needed. A classic member in a stable group acts on it.
    requested: Option<Reason>,
    latest: Latest,
    totals: Totals,
}

#[derive(Clone, Copy)]
enum Latest {
    None,
    UnderWay { reason: Reason, since: Duration },
    Over { reason: Reason },
}

/// Of the rebalances that were completed.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub(super) count: u64,
    pub(super) last_duration: Option<Duration>,
    pub(super) duration: Duration,
}

impl Rebalances {
    pub(super) const NONE: Self = Self {
        requested: None,
        latest: Latest::None,
        totals: Totals { count: 0, last_duration: None, duration: Duration::ZERO },
    };

    pub(super) fn requested(&self) -> Option<Reason> {
        self.requested
    }

    /// Asks for a join. If one has been asked for already, its reason stands.
    pub(super) fn request(&mut self, reason: Reason) {
        self.requested.get_or_insert(reason);
    }

    /// Asks for a join, for a reason that outweighs any earlier one.
    pub(super) fn request_instead(&mut self, reason: Reason) {
        self.requested = Some(reason);
    }

    pub(super) fn take_request(&mut self) -> Option<Reason> {
        self.requested.take()
    }

    /// Why the latest rebalance began, whether or not it is over.
    pub(super) fn latest_reason(&self) -> Option<Reason> {
        match self.latest {
            Latest::None => None,
            Latest::UnderWay { reason, .. } | Latest::Over { reason } => Some(reason),
        }
    }

    /// The reason for the rebalance under way, if there is one.
    pub(super) fn under_way(&self) -> Option<Reason> {
        if let Latest::UnderWay { reason, .. } = self.latest { Some(reason) } else { None }
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// Starts a rebalance, unless one is under way.
    pub(super) fn begin(&mut self, now: Duration, reason: Reason) {
        if self.under_way().is_none() {
            self.restart(now, reason);
        }
    }

    /// Starts a rebalance, or gives the one under way a weightier reason.
    pub(super) fn restart(&mut self, now: Duration, reason: Reason) {
        let since = if let Latest::UnderWay { since, .. } = self.latest { since } else { now };
        self.latest = Latest::UnderWay { reason, since };
    }

    pub(super) fn complete(&mut self, now: Duration) {
        if let Latest::UnderWay { reason, since } = self.latest {
            let took = now.saturating_sub(since);
            self.latest = Latest::Over { reason };
            self.totals = Totals {
                count: self.totals.count + 1,
                last_duration: Some(took),
                duration: self.totals.duration.saturating_add(took),
            };
        }
    }

    /// The rebalance under way will not be completed, and is not counted.
    pub(super) fn abort(&mut self) {
        if let Some(reason) = self.under_way() {
            self.latest = Latest::Over { reason };
        }
    }
}
