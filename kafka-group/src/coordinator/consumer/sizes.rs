//! What the members and patterns of a KIP-848 group count for, towards the limits in bytes.

use core::ops::{AddAssign, SubAssign};

use crate::coordinator::names::Names;
use crate::coordinator::{MemberMetadata, size};

/// What a member or a pattern counts for, or the sum of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sizes {
    /// Members times matches can be more than a `usize` holds, in a log that was never limited.
    pub bytes: u64,
    /// Each has a copy of the group's id.
    pub records: u64,
    pub pattern_text: usize,
}

impl AddAssign for Sizes {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.records += other.records;
        self.pattern_text += other.pattern_text;
    }
}

impl SubAssign for Sizes {
    fn sub_assign(&mut self, other: Self) {
        self.bytes -= other.bytes;
        self.records -= other.records;
        self.pattern_text -= other.pattern_text;
    }
}

impl Sizes {
    pub fn of_member(id: &str, metadata: &MemberMetadata, topics: &Names, matches: usize) -> Self {
        let bytes = size::consumer(id.len(), metadata) + topics.bytes() + size::MATCH * matches;
        Self { bytes: bytes as u64, records: 3, pattern_text: 0 }
    }

    pub fn of_pattern(pattern: &str, matches: &Names) -> Self {
        let bytes = size::PATTERN + 2 * pattern.len() + matches.bytes();
        Self { bytes: bytes as u64, records: 1, pattern_text: pattern.len().max(size::PATTERN) }
    }
}
