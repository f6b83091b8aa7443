//! Nothing waits in silence.
//!
//! About once a second, the member, the commits and each partition are asked what they want. That
//! comes from their state and not from any reply, so a wait is found whatever its cause. Replies only
//! say that there was progress, or what came in its place.

mod diagnosis;
mod watchdog;

pub(super) use self::watchdog::Watchdog;
