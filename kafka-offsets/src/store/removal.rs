//! Which offsets go: on request, with their topic, and by age. These functions only choose the
//! tombstones, and the store writes them like any other change.

use alloc::vec::Vec;

use super::request::{Action, Changes};
use super::shard::Shard;
use super::topics;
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

/// Refuses the rows of an OffsetDelete whose topic the group is `subscribed` to (KIP-496), and
/// skips those that have no offset.
pub(super) fn check_deletion(
    shard: &Shard,
    changes: &mut Changes,
    subscribed: impl Fn(&str) -> bool,
) {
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

/// The tombstones for a deleted topic, group by group.
pub(super) fn of_topic(shard: &Shard, name: &str, id: [u8; 16]) -> Vec<Changes> {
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
    shard.groups().into_iter().map(tombstones).collect()
}

/// The tombstones for the offsets of `group` that have expired at `wall`, and whether they leave it
/// with none.
pub(super) fn expired(
    shard: &Shard,
    group: &str,
    wall: i64,
    retention: Retention,
    retention_ms: i64,
    subscribed: impl Fn(&str) -> bool,
) -> (Changes, bool) {
    let is_due = |offset: &Offset<'_>| {
        let since = match retention {
            Retention::Never => return false,
            Retention::SinceCommit => offset.commit_time(),
            Retention::SinceEmpty(time) => time,
        };
        match offset.expire_time() {
            -1 => wall.saturating_sub(since) >= retention_ms,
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
    (Changes::tombstones(group, keys), nothing_left)
}
