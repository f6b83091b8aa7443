//! Reading a group's offsets.

use alloc::collections::BTreeSet;

use super::request::Topic;
use super::shard::Shard;
use super::stored::Stored;
use super::table::Offsets;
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
    unstable: BTreeSet<(&'a str, i32)>,
    topics: &'a Topics,
}

impl<'a> GroupOffsets<'a> {
    pub(super) fn new(
        shard: &'a Shard,
        topics: &'a Topics,
        group: &str,
        stability: Stability,
    ) -> Self {
        let unstable = match stability {
            Stability::Any => BTreeSet::new(),
            Stability::Required => shard.unstable(group),
        };
        Self { committed: shard.table.groups.get(group).map(|g| &g.committed), unstable, topics }
    }

    /// The offset of one partition, `None` if there is none, or an error code:
    /// `UNSTABLE_OFFSET_COMMIT` (88) or `UNKNOWN_TOPIC_ID` (100).
    pub fn get(&self, topic: Topic<'_>, partition: i32) -> Result<Option<Offset<'a>>, i16> {
        let name = self.topics.name(topic).ok_or(code::UNKNOWN_TOPIC_ID)?;
        if self.unstable.contains(&(name, partition)) {
            return Err(code::UNSTABLE_OFFSET_COMMIT);
        }
        let stored = self.committed.and_then(|offsets| offsets.get(name, partition));
        Ok(stored.filter(|stored| is_current(stored, self.topics.id(name))).map(Stored::offset))
    }

    /// The name and the current id (zeros if unknown) of each topic with offsets, by name.
    pub fn topics(&self) -> impl Iterator<Item = (&'a str, [u8; 16])> + Clone {
        let all = self.committed.into_iter().flat_map(|offsets| offsets.0.keys());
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
        let found = self.committed.and_then(|offsets| offsets.0.get_key_value(topic));
        found.into_iter().flat_map(move |(name, partitions)| {
            let current = partitions.iter().filter(move |(_, stored)| is_current(stored, id));
            current.map(move |(&partition, stored)| {
                if self.unstable.contains(&(name, partition)) {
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
