//! Reading a group's offsets.

use super::commits::QueuedKeys;
use super::request::Topic;
use super::shard::Shard;
use super::stored::Stored;
use super::table::{Group, Offsets};
use super::topics::{self, Topics};
use crate::code;
use crate::log::Offset;

/// What a fetch does about a partition whose offset may be about to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Stability {
    /// Answer with the last durable offset.
    Any,
    /// Answer `UNSTABLE_OFFSET_COMMIT` (88), on which the consumer asks again (KIP-447).
    Required,
}

/// The durable offsets of one group, from [`Store::fetch`](super::Store::fetch).
#[derive(Debug)]
pub struct GroupOffsets<'a> {
    committed: Option<&'a Offsets>,
    /// If stability is required: the group, for its open transactions, and the partitions with a
    /// commit that is not durable yet.
    unstable: (Option<&'a Group>, QueuedKeys<'a>),
    topics: &'a Topics,
}

impl<'a> GroupOffsets<'a> {
    pub(super) fn new(
        shard: &'a Shard,
        topics: &'a Topics,
        group: &str,
        stability: Stability,
    ) -> Self {
        let stored = shard.table.groups.get(group);
        let unstable = match stability {
            Stability::Any => (None, QueuedKeys::default()),
            Stability::Required => (stored, shard.queued(group)),
        };
        Self { committed: stored.map(|group| &group.committed), unstable, topics }
    }

    fn is_unstable(&self, topic: &str, partition: i32) -> bool {
        let (group, queued) = &self.unstable;
        group.is_some_and(|it| it.is_pending(topic, partition)) || queued.contains(topic, partition)
    }

    /// The offset of one partition, `None` if there is none, or an error code:
    /// `UNSTABLE_OFFSET_COMMIT` (88) or `UNKNOWN_TOPIC_ID` (100).
    pub fn get(&self, topic: Topic<'_>, partition: i32) -> Result<Option<Offset<'a>>, i16> {
        let name = self.topics.name(topic).ok_or(code::UNKNOWN_TOPIC_ID)?;
        if self.is_unstable(name, partition) {
            return Err(code::UNSTABLE_OFFSET_COMMIT);
        }
        let stored = self.committed.and_then(|offsets| offsets.get(name, partition));
        Ok(stored.filter(|stored| is_current(stored, self.topics.id(name))).map(Stored::offset))
    }

    /// The name and the current id (zeros if unknown) of each topic with offsets, by name.
    pub fn topics(&self) -> impl Iterator<Item = (&'a str, [u8; 16])> + Clone {
        let all = self.committed.into_iter().flat_map(|offsets| offsets.topics.keys());
        all.filter(|name| self.partitions(name).next().is_some())
            .map(|name| (&**name, self.topics.id(name)))
    }

    /// Each partition of `topic` that has an offset, in order, with that offset or
    /// `UNSTABLE_OFFSET_COMMIT` (88).
    pub fn partitions(
        &self,
        topic: &str,
    ) -> impl Iterator<Item = (i32, Result<Offset<'a>, i16>)> + Clone + use<'a, '_> {
        let id = self.topics.id(topic);
        let found = self.committed.and_then(|offsets| offsets.topics.get_key_value(topic));
        found.into_iter().flat_map(move |(name, partitions)| {
            let current = partitions.iter().filter(move |(_, stored)| is_current(stored, id));
            current.map(move |(&partition, stored)| {
                if self.is_unstable(name, partition) {
                    (partition, Err(code::UNSTABLE_OFFSET_COMMIT))
                } else {
                    (partition, Ok(stored.offset()))
                }
            })
        })
    }
}

/// An offset outlives its topic if the tombstone was never written. In a new topic of the same
/// name it would skip records.
fn is_current(stored: &Stored, topic_id: [u8; 16]) -> bool {
    !topics::differ(stored.fixed.topic_id(), topic_id)
}
