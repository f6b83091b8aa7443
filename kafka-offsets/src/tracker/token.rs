//! The tokens that a host keeps beside fetched data and delivered records.
//!
//! Each holds a serial number that is never given out twice. A partition takes a new number when
//! its tokens must stop counting, so a stale token cannot harm newer state.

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
    pub(super) serial: u64,
    pub(super) offset: i64,
}

impl Receipt {
    /// The record's offset.
    pub const fn offset(self) -> i64 {
        self.offset
    }

    /// The [generation](super::Tracker::set_generation) that granted the record's partition. A
    /// later owner has a higher one, for as long as Kafka remembers the group.
    #[inline]
    pub const fn generation(self) -> Option<i32> {
        if self.generation < 0 { None } else { Some(self.generation) }
    }
}

/// Makes the receipts of the records after the [held](super::Tracker::held) one, for a host that
/// hands out several in order and only then [delivers](super::Tracker::deliver) the last. Keep it
/// from the application.
#[derive(Debug)]
pub struct Receipts {
    last: Receipt,
}

impl Receipts {
    pub(super) const fn after(last: Receipt) -> Self {
        Self { last }
    }

    /// The receipt of the next record, unless its offset is not beyond the last one's.
    #[inline]
    pub fn next(&mut self, offset: i64) -> Option<Receipt> {
        (offset > self.last.offset).then(|| {
            self.last.offset = offset;
            self.last
        })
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
    /// Nothing: the record was acked before, or the partition has started again elsewhere.
    Stale,
}
