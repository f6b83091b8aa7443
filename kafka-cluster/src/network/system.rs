//! Randomness from the operating system, which a machine never reads itself.

use std::{io, string::ToString};

/// A seed for a machine, from the operating system.
pub fn seed() -> io::Result<u64> {
    Ok(u128::from_le_bytes(entropy()?) as u64)
}

pub(super) fn entropy() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
