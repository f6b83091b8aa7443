//! How many bytes each thing counts for, towards the [limits](super::Config::with_max_bytes).
//!
//! The constants stand for the structs and map entries around the text, as on a 64-bit machine.

use super::stored::Stored;

/// A row of a request, or what a record has besides its text.
pub const ROW: usize = 112;

pub fn offset(stored: &Stored) -> usize {
    144 + stored.metadata.len()
}

pub fn topic(name: &str) -> usize {
    256 + name.len()
}

pub fn group(id: &str) -> usize {
    768 + id.len()
}

/// What one producer's open transaction adds to a group, apart from its offsets.
pub fn transaction(group: &str) -> usize {
    2560 + group.len()
}

/// An open transaction's offsets count so many times, for the index of them.
pub const PENDING: usize = 2;

/// What a write counts for, or the sum of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cost {
    /// The request, and its records.
    pub write: u64,
    /// The most that it can add to the table.
    pub growth: u64,
}

/// What a log partition or the whole store counts for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    /// Its offsets, and the growth that its writes may bring.
    pub held: u64,
    /// Those writes.
    pub pending: u64,
}
