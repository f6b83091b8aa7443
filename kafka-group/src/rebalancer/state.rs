//! The states of a rebalancer's parts. These are plain values.

use core::time::Duration;

use crate::member::{CloseMode, Reason};

/// Who decides which partitions are ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The application assigns them by hand.
    Application { close_deadline: Option<Duration> },
    /// The group does. The tracker may have no room for some until events have been polled.
    Group { awaits_room: bool },
}

/// A loss that the member has reported, whose reason a later hand-over must not replace.
#[derive(Debug, Clone, Copy)]
pub(super) enum Loss {
    None,
    Unpolled(Reason),
    /// It is the event that the application polled last.
    Polled(Reason),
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

/// A close that starts when the application has acked its records.
#[derive(Debug, Clone, Copy)]
pub(super) struct PendingClose {
    pub mode: CloseMode,
    pub deadline: Duration,
}
