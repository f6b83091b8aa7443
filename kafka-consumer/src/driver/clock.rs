//! The wall clock, and a coarse form of it.

use std::time::{Duration, SystemTime};

/// The time since 1970.
pub(crate) fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A moment that lasts a few milliseconds. It says only whether time has passed, and is cheap enough
/// to ask for every record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Tick(i64, i64);

impl Tick {
    #[cfg(target_os = "linux")]
    #[inline(always)]
    pub fn now() -> Self {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        Self(time.tv_sec, time.tv_nsec as _)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn now() -> Self {
        let time = wall_clock();
        Self(time.as_secs().cast_signed(), (time.subsec_millis() / 4).into())
    }
}
