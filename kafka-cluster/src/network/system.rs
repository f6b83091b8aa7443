//! Time and randomness from the operating system, which a machine never reads itself.

use std::{io, string::ToString, time::Duration};

/// A seed for a machine, from the operating system.
pub fn seed() -> io::Result<u64> {
    Ok(u128::from_le_bytes(entropy()?) as u64)
}

pub(super) fn entropy() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// A machine's clock. Unlike `std`'s, it goes on while the computer sleeps, as a broker's does.
#[derive(Debug, Clone, Copy)]
pub struct Clock(boot_time::Instant);

impl Clock {
    /// A clock at zero.
    pub fn start() -> Self {
        Self(boot_time::Instant::now())
    }

    /// The time since it started.
    #[inline]
    pub fn now(&self) -> Duration {
        self.0.elapsed()
    }
}
