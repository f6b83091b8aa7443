//! The system's coarse clock, by which a reader learns that its run must end.

/// A moment that lasts a few milliseconds. It says only whether time has passed, and is cheap enough
/// to ask for every record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Tick(i64, i64);

impl Tick {
    /// The system's clock never gives it, so whoever compares it goes on to ask the host.
    #[cfg(feature = "blocking")]
    pub const NEVER: Self = Self(0, -1);

    #[cfg(target_os = "linux")]
    #[inline(always)]
    pub fn now() -> Self {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        Self(time.tv_sec, time.tv_nsec as _)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn now() -> Self {
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(time.as_secs().cast_signed(), (time.subsec_millis() / 4).into())
    }
}
