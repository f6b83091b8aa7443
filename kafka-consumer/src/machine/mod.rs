//! The consumer as one machine: the cluster, the member and the tracker, plus fetching.
//!
//! Each layer uses only those below it.
//!
//! 1. `api` is `Consumer` itself. It passes each call on to the parts.
//! 2. `waits` looks at the other parts from time to time, and reports what makes no progress.
//!    `readiness_monitor` looks at them at the same moments.
//! 3. `metadata`, `coordinator`, `fetch` and `log_ends` send requests and take their replies.
//!    `coordinator` sends all of the tracker's, even those for a partition's leader, and keeps the
//!    `commit_monitor`. In a share group, `share` takes the place of `fetch` and `log_ends`.
//! 4. `context` has the machines that all those work on, with `settings`, `lifecycle` and `reports`.

#[macro_use]
mod trace;

/// Returns this from a method of a consumer that is in a share group.
macro_rules! if_share {
    ($cx:expr, $outcome:expr) => {
        #[cfg(feature = "share")]
        if $cx.is_share() {
            return $outcome;
        }
    };
}

mod api;
mod commit_monitor;
mod context;
mod coordinator;
mod fetch;
mod lifecycle;
mod log_ends;
mod metadata;
mod readiness_monitor;
mod reports;
mod settings;
#[cfg(feature = "share")]
mod share;
mod wait_timer;
mod waits;

#[cfg(any(feature = "blocking", feature = "embedded"))]
pub(crate) use self::api::{CLOSE_TIMEOUT, CloseOutcome, DROP_TIMEOUT};
pub use self::api::{Consumer, Event, Statistics};
