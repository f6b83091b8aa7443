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

/// A close that starts when the application has acked its records.
#[derive(Debug, Clone, Copy)]
pub(super) struct PendingClose {
    pub mode: CloseMode,
    pub deadline: Duration,
}
