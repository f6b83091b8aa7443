//! The four ways in which offsets go: on request, with their group, with their topic, and by age.

use alloc::vec::Vec;

use super::request::{Action, Changes, Deletion};
use super::shard::Queued;
use super::{Store, topics};
use crate::code;
use crate::log::Offset;

/// When a group's offsets began to age (KIP-211). The group coordinator knows which applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Retention {
    /// They do not: a classic group that is rebalancing, or whose members are not consumers.
    Never,
    /// At each one's commit: a stable classic group of consumers, a KIP-848 group, or a group that
    /// only stores offsets.
    SinceCommit,
    /// At this wall time, when the classic group became empty.
    SinceEmpty(i64),
}

impl Store {
    /// Deletes offsets on request (OffsetDelete). `verdict` is the group coordinator's; partitions
    /// of a topic to which the group is `subscribed` get `GROUP_SUBSCRIBED_TO_TOPIC` (86).
    pub fn handle_delete(
        &mut self,
        token: u64,
        deletion: Deletion,
        verdict: Result<(), i16>,
        subscribed: impl Fn(&str) -> bool,
    ) {
        let mut changes = deletion.0;
        self.topics.resolve(&mut changes);
        let partition = self.partition_of(&changes.group);
        if let Ok(shard) = self.shard(partition) {
            let keys = shard.keys(&changes.group);
            for topic in &mut changes.topics {
                let subscribed = subscribed(&topic.name);
                for row in &mut topic.rows {
                    if subscribed {
                        row.refuse(code::GROUP_SUBSCRIBED_TO_TOPIC);
                    } else if !keys.contains(&(&topic.name, row.partition)) {
                        row.action = Action::Skip;
                    }
                }
            }
        }
        self.submit(
            partition,
            verdict,
            Queued { token: Some(token), changes, ..Queued::default() },
        );
    }

    /// Writes tombstones for all offsets of `group`, those of open transactions too. Append them
    /// before the group's own tombstone, so that the reply to that covers them.
    pub fn delete_group(&mut self, group: &str) {
        let partition = self.partition_of(group);
        if let Ok(shard) = self.shard(partition) {
            self.remove(partition, Changes::tombstones(group, shard.keys(group)));
        }
    }

    /// Forgets a topic, and writes tombstones for its offsets in every partition that is loaded or
    /// loading. Offsets that carry another topic id stay. If the tombstones' write fails,
    /// only that id keeps an offset from being served for a later topic of the same name.
    pub fn delete_topic(&mut self, name: &str) {
        let id = self.topics.id(name);
        self.topics.remove(name);
        for partition in Vec::from_iter(self.shards.keys().copied()) {
            match self.loading(partition) {
                Some(shard) => shard.deleted_topics.push((name.into(), id)),
                None => self.remove_topic(partition, name, id),
            }
        }
    }

    pub(super) fn remove_topic(&mut self, partition: i32, name: &str, id: [u8; 16]) {
        let Ok(shard) = self.shard(partition) else { return };
        let tombstones = |group| {
            // A host whose metadata lags may have loaded commits to the topic's successor.
            let is_successor = |index| {
                let stored = shard.table.groups.get(group).into_iter();
                let all = stored.flat_map(|it| it.pending().chain([&it.committed]));
                all.filter_map(|offsets| offsets.get(name, index))
                    .any(|stored| topics::differ(stored.fixed.topic_id(), id))
            };
            let keys = shard.keys(group).into_iter();
            Changes::tombstones(group, keys.filter(|key| key.0 == name && !is_successor(key.1)))
        };
        for changes in Vec::from_iter(shard.groups().into_iter().map(tombstones)) {
            self.remove(partition, changes);
        }
    }

    /// Writes tombstones for the offsets of `group` that have outlived their retention at `wall`.
    /// Those of a topic to which the group is `subscribed`, or with a commit under way, are kept.
    ///
    /// Returns whether the group is left with no offsets, in which case it can be deleted if it
    /// has no members. Kafka does this for every group every ten minutes.
    pub fn expire(
        &mut self,
        wall: i64,
        group: &str,
        retention: Retention,
        subscribed: impl Fn(&str) -> bool,
    ) -> bool {
        let partition = self.partition_of(group);
        let Ok(shard) = self.shard(partition) else { return false };
        let is_due = |offset: &Offset<'_>| {
            let since = match retention {
                Retention::Never => return false,
                Retention::SinceCommit => offset.commit_time(),
                Retention::SinceEmpty(time) => time,
            };
            match offset.expire_time() {
                -1 => wall.saturating_sub(since) >= self.retention_ms,
                time => wall >= time,
            }
        };
        let unstable = shard.unstable(group);
        let offsets = shard.table.groups.get(group).into_iter().flat_map(|g| g.committed.iter());
        let (expired, kept): (Vec<_>, Vec<_>) = offsets.partition(|&(topic, p, stored)| {
            is_due(&stored.fixed) && !subscribed(topic) && !unstable.contains(&(topic, p))
        });
        let nothing_left = kept.is_empty() && unstable.is_empty();
        let keys = expired.into_iter().map(|(topic, partition, _)| (topic, partition));
        self.remove(partition, Changes::tombstones(group, keys));
        nothing_left
    }

    fn remove(&mut self, partition: i32, changes: Changes) {
        self.submit(partition, Ok(()), Queued { changes, ..Queued::default() });
    }
}
