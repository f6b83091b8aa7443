//! How long a hand-over or a close waits for acks, and when it says for which.

use core::time::Duration;

use kafka_offsets::Storage as OffsetStorage;
use kafka_offsets::tracker::{PartitionView, Tracker};

/// The most of a rebalance's time that is kept back from the application for the last commit.
const COMMIT_RESERVE: Duration = Duration::from_secs(5);

/// The first partition in a hand-over or a drain that has unfinished records, and the oldest of them.
pub fn blocking_record<O: OffsetStorage>(tracker: &Tracker<O>) -> Option<(PartitionView<'_>, i64)> {
    let is_awaited = |view: &PartitionView<'_>| view.is_revoking() || tracker.is_draining();
    tracker
        .partitions()
        .iter()
        .filter(is_awaited)
        .find_map(|view| Some((view, view.lowest_unfinished()?)))
}

/// How long the application may take to ack, if the last commit must end by `deadline`.
pub fn drain_until(now: Duration, deadline: Duration) -> Duration {
    deadline.saturating_sub(COMMIT_RESERVE.min(deadline.saturating_sub(now) / 4))
}

/// When the host is to hear of the record that a hand-over waits for.
#[derive(Debug, Clone, Copy)]
pub(super) struct SlowHandOver {
    /// The deadline for the acks of a hand-over that has begun since the last poll.
    begun: Option<Duration>,
    report_at: Option<Duration>,
}

impl SlowHandOver {
    pub const NONE: Self = Self { begun: None, report_at: None };
    const LONGEST_SILENCE: Duration = Duration::from_secs(5);

    pub fn start(&mut self, drain_until: Duration) {
        self.begun = Some(self.begun.map_or(drain_until, |it| it.min(drain_until)));
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.begun.map(|_| Duration::ZERO).or(self.report_at)
    }

    /// Says, once, that it is time. That is well before the deadline, at which the tracker gives the
    /// partition up and the record can no longer be named.
    pub fn poll_due(&mut self, now: Duration) -> bool {
        if let Some(deadline) = self.begun.take() {
            let at =
                now.saturating_add(Self::LONGEST_SILENCE.min(deadline.saturating_sub(now) / 2));
            self.report_at = Some(self.report_at.map_or(at, |it| it.min(at)));
        }
        self.report_at.take_if(|at| now >= *at).is_some()
    }
}
