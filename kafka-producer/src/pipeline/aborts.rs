//! Aborts that follow one another. They must neither spin nor go on for ever in silence.

use std::time::Duration;

use kafka_consumer::driver::GroupMetadata;

use crate::transaction::Reason;

/// After so many, their reason is an error even if each looked like passing trouble. A handler that
/// always outlasts `max.poll.interval.ms` would otherwise loop.
const MOST_IN_A_ROW: u32 = 10;
const BACKOFF: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Aborts {
    in_a_row: u32,
    /// Who we were when the group last refused us.
    stale_as: Option<GroupMetadata>,
    /// When the next transaction may begin.
    pub not_before: Duration,
}

impl Aborts {
    /// Says whether this one is too many. A cooperative member reads on through a rebalance, and is
    /// refused until that ends, so one generation counts once.
    pub fn count(&mut self, reason: Reason, member: Option<GroupMetadata>) -> bool {
        let stale_as = member.filter(|_| reason == Reason::StaleMember);
        let is_same = stale_as.is_some() && self.stale_as == stale_as;
        self.stale_as = stale_as;
        self.in_a_row += u32::from(!is_same);
        let is_too_many = self.in_a_row >= MOST_IN_A_ROW;
        if is_too_many {
            self.reset();
        }
        is_too_many
    }

    pub fn back_off(&mut self, now: Duration) {
        self.not_before = now.saturating_add(BACKOFF);
    }

    pub fn reset(&mut self) {
        self.in_a_row = 0;
    }
}
