//! What the producer tells its host.

use kafka_cluster::Problem;

use crate::outcome::{Failure, Written};

/// Names a record that was accepted, until its [`Report`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RecordId {
    pub(crate) serial: u64,
    pub(crate) slot: u32,
    pub(crate) index: u32,
}

impl RecordId {
    /// A small number that its batch shares with no other unreported one, so that a host can keep
    /// what it knows of batches in an array. On fixed storage it is below `BATCHES`.
    #[inline]
    pub const fn batch(self) -> usize {
        self.slot as usize
    }

    /// Its place in its batch. With 0 it has begun a new one.
    #[inline]
    pub const fn index(self) -> u32 {
        self.index
    }
}

/// Names the records that were accepted before a [`flush`](crate::Producer::flush).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct FlushId(pub(crate) u64);

/// Something that the application must know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a> {
    /// Records have ended. Those of one partition end in the order in which they were accepted.
    Ended(Report<'a>),
    /// A connection has failed, and the producer goes on.
    Problem(Problem<'a>),
    /// Fixed storage has no room for a broker. Its records wait until it has.
    Full(kafka_cluster::Error),
    /// A reply does not fit the host's receive buffer.
    #[non_exhaustive]
    ReplyTooLarge {
        /// The size that would do.
        needed: usize,
    },
}

/// How some consecutive records of one batch have ended. It is the whole batch unless that was split.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Report<'a> {
    /// Their topic.
    pub topic: &'a str,
    /// Their partition.
    pub partition: i32,
    /// The first of them.
    pub first: RecordId,
    /// How many they are.
    pub count: u32,
    /// The outcome of the first. The others follow it in the log, or share its failure.
    pub outcome: Result<Written, Failure>,
    /// No record of the batch is left.
    pub is_last: bool,
}

impl Report<'_> {
    /// The outcome of a record, if it is one of these.
    pub fn outcome_of(&self, record: RecordId) -> Option<Result<Written, Failure>> {
        let places = record.index.checked_sub(self.first.index)?;
        let is_one = record.serial == self.first.serial && places < self.count;
        is_one.then(|| self.outcome.map(|first| first.later(places)))
    }
}
