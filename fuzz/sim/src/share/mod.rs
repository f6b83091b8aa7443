//! What the partitions' leaders keep for share groups (KIP-932): the sessions, and the state of each
//! record. The members and their assignments are the group coordinator's.

mod acquire;
mod config;
mod hosting;
mod inspect;
mod partition;
mod sessions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::acquire::{Budget, Plan};
pub(crate) use self::config::{Config, OffsetReset};
pub use self::inspect::{SharePartitionSummary, ShareRecord};
use self::partition::SharePartition;
pub use self::partition::ShareRecordState;
pub(crate) use self::partition::{AckType, Acknowledgement};
pub(crate) use self::sessions::{FINAL_EPOCH, Member, Sessions};

/// A topic id and the index of one of its partitions.
pub(crate) type Partition = ([u8; 16], i32);

/// A partition and a group.
type Key = (Partition, Arc<str>);

/// The share partitions of the whole cluster. Like a log, each has one copy for all its replicas.
#[derive(Debug, Default)]
pub(crate) struct Shares {
    partitions: BTreeMap<Key, SharePartition>,
    /// The partitions that each group has in `partitions`.
    by_group: BTreeMap<Arc<str>, BTreeSet<Partition>>,
    /// Each share partition that has locks, by the first to end.
    expiries: BTreeSet<(Duration, Key)>,
    /// What counts against `sim.max.share.bytes`.
    memory: usize,
}

impl Shares {
    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        self.expiries.first().map(|(time, _)| *time)
    }

    /// The partitions that a group has state for.
    pub(crate) fn of_group(&self, group: &str) -> impl Iterator<Item = Partition> {
        self.by_group.get(group).into_iter().flatten().copied()
    }

    pub(crate) fn delete_group(&mut self, group: &str) {
        for partition in Vec::from_iter(self.of_group(group)) {
            self.delete(group, partition);
        }
    }

    pub(crate) fn delete_topic(&mut self, id: [u8; 16]) {
        for key in self.keys_within((id, 0), (id, i32::MAX)) {
            self.take(&key);
        }
    }

    pub(crate) fn delete(&mut self, group: &str, partition: Partition) {
        self.take(&(partition, group.into()));
    }

    fn keys_within(&self, first: Partition, last: Partition) -> Vec<Key> {
        let keys = self.partitions.range((first, Arc::from(""))..).map(|(key, _)| key);
        keys.take_while(|(partition, _)| *partition <= last).cloned().collect()
    }

    /// A share partition changes only between this and [`put`](Self::put), which keeps the indexes
    /// and the count of memory right.
    fn take(&mut self, key: &Key) -> Option<SharePartition> {
        let state = self.partitions.remove(key)?;
        self.memory -= state.memory() + key.1.len();
        if let Some(time) = state.next_expiry() {
            self.expiries.remove(&(time, key.clone()));
        }
        if let Some(partitions) = self.by_group.get_mut(&key.1) {
            partitions.remove(&key.0);
            if partitions.is_empty() {
                self.by_group.remove(&key.1);
            }
        }
        Some(state)
    }

    fn put(&mut self, key: Key, state: SharePartition) {
        self.memory += state.memory() + key.1.len();
        self.expiries.extend(state.next_expiry().map(|time| (time, key.clone())));
        self.by_group.entry(key.1.clone()).or_default().insert(key.0);
        self.partitions.insert(key, state);
    }

    fn change<T>(&mut self, key: &Key, change: impl FnOnce(&mut SharePartition) -> T) -> Option<T> {
        let mut state = self.take(key)?;
        let result = change(&mut state);
        self.put(key.clone(), state);
        Some(result)
    }

    /// The leader forgets a share partition, and only what was stored remains.
    fn unload(&mut self, key: &Key) {
        if let Some(stored) = self.take(key).and_then(SharePartition::into_stored) {
            self.put(key.clone(), stored);
        }
    }
}
