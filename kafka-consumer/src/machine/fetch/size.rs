//! Sizing a broker's fetches to suit the link to it.
//!
//! No record of a reply can be read before its last byte has come. So over a slow link, a full
//! fetch would deliver nothing for minutes.

use core::time::Duration;

/// How long one reply should take to arrive.
const TARGET_MS: u64 = 1000;
const FIRST: u32 = 1 << 20;
const LEAST: u32 = 32 << 10;
/// Socket buffers can make a short reply look fast, so the limit grows in steps.
const STEP: u32 = 4;

/// The most record bytes to ask one broker for.
#[derive(Debug, Clone, Copy)]
pub(super) struct SizeLimit(u32);

impl SizeLimit {
    pub const FIRST: Self = Self(FIRST);

    pub fn bytes(self) -> u32 {
        self.0
    }

    /// A reply of `bytes` has taken so long from its first byte to its last.
    pub fn see_reply(&mut self, bytes: usize, time: Duration) {
        let (bytes, limit) = (bytes as u64, u64::from(self.0));
        let millis = u64::try_from(time.as_millis()).unwrap_or(u64::MAX).max(1);
        // A short reply that came in good time says nothing of what a long one would take.
        if millis > TARGET_MS || bytes >= limit / 2 {
            let suits = u32::try_from(bytes * TARGET_MS / millis).unwrap_or(u32::MAX);
            self.0 = suits.clamp(LEAST, self.0.saturating_mul(STEP));
        }
    }

    /// A fetch has timed out. With a host that passes on only whole frames, that is the only sign of
    /// a slow link.
    pub fn see_timeout(&mut self) {
        self.0 = (self.0.min(FIRST * STEP) / STEP).max(LEAST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits_at(bytes_per_second: u64) -> [u32; 4] {
        let mut limit = SizeLimit::FIRST;
        [(); 4].map(|()| {
            let time = Duration::from_millis(u64::from(limit.bytes()) * 1000 / bytes_per_second);
            limit.see_reply(limit.bytes() as usize, time);
            limit.bytes() >> 10
        })
    }

    #[test]
    fn it_settles_at_what_arrives_in_a_second() {
        assert_eq!(limits_at(1 << 30), [4 << 10, 16 << 10, 64 << 10, 256 << 10]);
        assert_eq!(limits_at(8 << 20), [4 << 10, 8 << 10, 8 << 10, 8 << 10]);
        assert_eq!(limits_at(128 << 10), [128; 4]);
        assert_eq!(limits_at(100), [32; 4]);
    }

    #[test]
    fn short_replies_leave_it_and_timeouts_shrink_it() {
        let mut limit = SizeLimit::FIRST;
        limit.see_reply(100, Duration::from_millis(500));
        assert_eq!(limit.bytes(), FIRST);
        limit.see_timeout();
        assert_eq!(limit.bytes(), FIRST / 4);
    }
}
