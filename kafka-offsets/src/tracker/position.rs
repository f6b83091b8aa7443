//! Positions in a log, and the targets of a seek. These are plain values.

use core::{
    hash::{Hash, Hasher},
    time::Duration,
};

/// The id of a topic whose id is not known.
pub(super) const NO_ID: [u8; 16] = [0; 16];

/// An offset, with what tells whether the log still leads to it: the leader epoch shows a
/// truncation, and the topic's id a topic that was deleted and made again.
///
/// To keep one outside Kafka, store all three. Like the topic's name, its id takes no part in
/// comparisons.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct Position {
    offset: i64,
    leader_epoch: i32,
    topic_id: [u8; 16],
}

impl Position {
    /// An offset whose leader epoch is unknown.
    #[inline]
    pub const fn at(offset: i64) -> Self {
        Self::new(offset, -1)
    }

    /// An offset and its leader epoch, which is negative when unknown.
    #[inline]
    pub const fn new(offset: i64, leader_epoch: i32) -> Self {
        Self { offset, leader_epoch, topic_id: NO_ID }
    }

    /// The same position in the topic with this id. As in Kafka, all zeros stand for no id.
    #[inline]
    #[must_use]
    pub const fn with_topic_id(self, topic_id: [u8; 16]) -> Self {
        Self { topic_id, ..self }
    }

    /// The offset.
    #[inline]
    pub const fn offset(self) -> i64 {
        self.offset
    }

    /// The leader epoch, or -1.
    #[inline]
    pub const fn leader_epoch(self) -> i32 {
        self.leader_epoch
    }

    /// The topic's id. It is all zeros when unknown, as with brokers before Kafka 2.8.
    #[inline]
    pub const fn topic_id(self) -> [u8; 16] {
        self.topic_id
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        OffsetAndEpoch::from(*self) == OffsetAndEpoch::from(*other)
    }
}

impl Eq for Position {}

impl Hash for Position {
    fn hash<H: Hasher>(&self, state: &mut H) {
        OffsetAndEpoch::from(*self).hash(state);
    }
}

/// A [`Position`] without its topic's id, which the tables hold once for each topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct OffsetAndEpoch {
    pub offset: i64,
    pub leader_epoch: i32,
}

impl OffsetAndEpoch {
    pub const fn at(offset: i64) -> Self {
        Self { offset, leader_epoch: -1 }
    }
}

impl From<Position> for OffsetAndEpoch {
    #[inline]
    fn from(Position { offset, leader_epoch, .. }: Position) -> Self {
        Self { offset, leader_epoch }
    }
}

/// Where to [`seek`](super::Tracker::seek).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Target {
    /// The start of the log.
    Start,
    /// The end of the log.
    End,
    /// This very position. If it has the id of a topic that has since been made again, that is
    /// reported, and the new topic is read from its start.
    Position(Position),
    /// The first record stamped at or after this many milliseconds since 1970, else the end.
    Time(i64),
    /// The first record that is at most this old, else the end.
    Ago(Duration),
    /// So many offsets before the end, else the start. That is fewer records than offsets if the log
    /// is compacted or holds transactions.
    Last(u64),
}

impl Target {
    /// This very offset.
    pub const fn offset(offset: i64) -> Self {
        Self::Position(Position::at(offset))
    }
}
