//! Which offsets go: on request, with their topic, and by age. These functions only choose the
//! tombstones, and the store writes them like any other change.

use alloc::vec::Vec;
use core::cell::OnceCell;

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
    let (group, queued) = (shard.table.groups.get(&changes.group), OnceCell::new());
    for topic in &mut changes.topics {
        let (name, subscribed) = (&*topic.name, subscribed(&topic.name));
        let exists = |index| {
            group.is_some_and(|group| group.values(name, index).next().is_some())
                || queued.get_or_init(|| shard.queued(&changes.group)).contains(name, index)
        };
        for row in &mut topic.rows {
            if subscribed {
                row.refuse(code::GROUP_SUBSCRIBED_TO_TOPIC);
            } else if !exists(row.partition) {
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
            let mut values = stored.flat_map(|it| it.values(name, index));
            values.any(|stored| topics::differ(stored.fixed.topic_id(), id))
        };
        let keys = Some(shard.keys(group, Some(name))).filter(|keys| !keys.is_empty())?;
        Some(Changes::tombstones(group, keys.into_iter().filter(|key| !is_successor(key.1))))
    };
    shard.groups().filter_map(tombstones).collect()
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
    let (stored, queued) = (shard.table.groups.get(group), shard.queued(group));
    let mut nothing_left = queued.is_empty() && stored.is_none_or(|it| !it.has_pending());
    let offsets = stored.into_iter().flat_map(|it| it.committed.iter());
    let expired = offsets.filter_map(|(topic, partition, value)| {
        let goes = is_due(&value.fixed)
            && !subscribed(topic)
            && !queued.contains(topic, partition)
            && !stored.is_some_and(|it| it.is_pending(topic, partition));
        nothing_left &= goes;
        goes.then_some((topic, partition))
    });
    (Changes::tombstones(group, expired), nothing_left)
}
