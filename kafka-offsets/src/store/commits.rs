//! One group's commits that are not durable yet, and the partitions that they will change.

use alloc::boxed::Box;
use alloc::collections::btree_map::Entry;
use alloc::collections::{BTreeMap, BTreeSet};

use super::request::{Action, Changes};
use super::table::update;

/// The most rows in a commit that is left out of the index.
const FEW_ROWS: usize = 256;

/// How many rows there are for each topic and partition.
type Index = BTreeMap<Box<str>, BTreeMap<i32, usize>>;

/// Most groups have one small commit under way at a time, which nobody asks about. That one is
/// spared the index, and is read again for each question.
#[derive(Debug, Default)]
pub(super) struct Commits {
    /// The sum of their [growth](super::size::Cost::growth).
    pub growth: u64,
    /// The serial number of the one that is not in the index.
    pub unindexed: Option<u64>,
    index: Index,
}

impl Commits {
    pub fn add(&mut self, serial: u64, changes: &Changes) {
        let rows: usize = changes.topics.iter().map(|topic| topic.rows.len()).sum();
        if self.unindexed.is_none() && rows <= FEW_ROWS {
            self.unindexed = Some(serial);
            return;
        }
        for (topic, partition) in keys(changes) {
            update(&mut self.index, topic, |all| *all.entry(partition).or_default() += 1);
        }
    }

    pub fn remove(&mut self, serial: u64, changes: &Changes) {
        if self.unindexed.take_if(|unindexed| *unindexed == serial).is_some() {
            return;
        }
        for (topic, partition) in keys(changes) {
            let Some(all) = self.index.get_mut(topic) else { continue };
            match all.entry(partition) {
                Entry::Occupied(count) if *count.get() == 1 => _ = count.remove(),
                count => _ = count.and_modify(|count| *count -= 1),
            }
            if all.is_empty() {
                self.index.remove(topic);
            }
        }
    }

    /// `unindexed` are the changes of that commit.
    pub fn keys<'a>(&'a self, unindexed: Option<&'a Changes>) -> QueuedKeys<'a> {
        let unindexed = unindexed.into_iter().flat_map(keys).collect();
        QueuedKeys { unindexed, index: Some(&self.index) }
    }
}

/// The partitions of one group that have a commit which is not durable yet.
#[derive(Debug, Default)]
pub(super) struct QueuedKeys<'a> {
    unindexed: BTreeSet<(&'a str, i32)>,
    index: Option<&'a Index>,
}

impl<'a> QueuedKeys<'a> {
    pub fn is_empty(&self) -> bool {
        self.unindexed.is_empty() && self.index.is_none_or(Index::is_empty)
    }

    pub fn contains(&self, topic: &str, partition: i32) -> bool {
        let indexed = self.index.and_then(|index| index.get(topic));
        indexed.is_some_and(|all| all.contains_key(&partition))
            || self.unindexed.contains(&(topic, partition))
    }

    /// Those of one topic, or all.
    pub fn into_set(self, topic: Option<&str>) -> BTreeSet<(&'a str, i32)> {
        let is_wanted = |name: &str| topic.is_none_or(|topic| topic == name);
        let mut keys = self.unindexed;
        keys.retain(|key| is_wanted(key.0));
        for (name, all) in self.index.into_iter().flatten().filter(|(name, _)| is_wanted(name)) {
            keys.extend(all.keys().map(|&partition| (&**name, partition)));
        }
        keys
    }
}

fn keys(changes: &Changes) -> impl Iterator<Item = (&str, i32)> {
    let puts = changes.rows().filter(|(_, row)| matches!(row.action, Action::Put(_)));
    puts.map(|(topic, row)| (&*topic.name, row.partition))
}
