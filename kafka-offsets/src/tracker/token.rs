//! The tokens that a host keeps beside fetched data and delivered records.
//!
//! Each holds a serial number that is never given out twice. A partition takes a new number when
//! its tokens must stop counting, so a stale token cannot harm newer state.

use core::ops::Range;

/// The right to fetch and deliver a partition's records from its present position.
///
/// Keep it with each fetch and with the data that the fetch brings. It goes stale when the
/// partition is lost, moved or rewound, and calls with a stale one do nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReadToken {
    pub(super) slot: u32,
    pub(super) serial: u64,
}

impl ReadToken {
    /// A number for the partition that is unique while it is ours and below the most partitions
    /// ever held at once, so that a host can index tables of its own.
    #[inline]
    pub const fn index(self) -> usize {
        self.slot as usize
    }
}

/// Stands for one delivered record, so that a worker can [`ack`](super::Tracker::ack) it without
/// holding it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    pub(super) slot: u32,
    pub(super) generation: i32,
    /// The serial number, with the attempt in the bits above it, so that a receipt is three words.
    pub(super) stamp: u64,
    pub(super) offset: i64,
}

/// How many bits a serial number has.
pub(crate) const SERIAL_BITS: u32 = 48;

impl Receipt {
    /// A receipt that acks nothing, for a record that is made in a test.
    pub const fn unissued(offset: i64) -> Self {
        Self { slot: u32::MAX, generation: -1, stamp: 0, offset }
    }

    /// The receipt for a record of a share group.
    #[cfg(feature = "share")]
    pub(crate) fn acquired(slot: u32, serial: u64, attempt: u16, offset: i64) -> Self {
        Self { slot, generation: -1, stamp: serial, offset }.with_attempt(attempt)
    }

    /// The record's offset.
    #[inline]
    pub const fn offset(self) -> i64 {
        self.offset
    }

    /// The [index](ReadToken::index) of the record's partition.
    #[inline]
    pub const fn index(self) -> usize {
        self.slot as usize
    }

    /// How often the record has been [given back](super::Tracker::give_back), up to 65,535. In a
    /// share group it is how often any member has had it before.
    #[inline]
    pub const fn attempt(self) -> u32 {
        (self.stamp >> SERIAL_BITS) as u32
    }

    /// A number that receipts share if they differ in nothing but their offsets.
    #[inline]
    pub const fn series(self) -> u64 {
        self.stamp
    }

    #[inline]
    pub(crate) const fn serial(self) -> u64 {
        self.stamp & ((1 << SERIAL_BITS) - 1)
    }

    pub(super) fn with_attempt(self, attempt: u16) -> Self {
        Self { stamp: self.serial() | u64::from(attempt) << SERIAL_BITS, ..self }
    }

    /// The receipt for another offset of the same run. It acks nothing unless a record was delivered
    /// there.
    #[inline]
    #[must_use]
    pub const fn at(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// Stands for this record and the later ones of its partition that lie before the offset `end`.
    #[inline]
    pub const fn until(self, end: i64) -> Receipts {
        Receipts { first: Self { stamp: self.serial(), ..self }, end }
    }

    /// Stands for this record and all earlier ones of its partition.
    pub const fn and_earlier(self) -> Receipts {
        Self { offset: 0, ..self }.until(self.offset.saturating_add(1))
    }

    /// The [generation](super::Tracker::set_generation) that granted the record's partition. A
    /// later owner has a higher one, for as long as Kafka remembers the group.
    #[inline]
    pub const fn generation(self) -> Option<i32> {
        if self.generation < 0 { None } else { Some(self.generation) }
    }
}

/// Stands for the first delivery of all records in a range of one partition's offsets, so that they
/// can be [acked at once](super::Tracker::ack_run).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipts {
    pub(super) first: Receipt,
    end: i64,
}

impl Receipts {
    /// The offsets.
    #[inline]
    pub const fn offsets(&self) -> Range<i64> {
        self.first.offset..self.end
    }

    /// The receipt for the first offset.
    #[inline]
    pub const fn first(&self) -> Receipt {
        self.first
    }

    /// The last, and those before it.
    #[inline]
    pub(crate) fn split_last(self) -> Option<(Self, Receipt)> {
        let last = self.offsets().next_back()?;
        Some((self.first.until(last), self.first.at(last)))
    }
}

/// What an ack achieved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Acked {
    /// The record is processed, and will be committed once those before it are.
    Processed,
    /// The partition is no longer ours. The work is remembered, and is committed if the partition
    /// comes back with its committed offset unchanged.
    Late,
    /// Nothing: the record was acked or given back before, or the partition has started again elsewhere.
    Stale,
}
