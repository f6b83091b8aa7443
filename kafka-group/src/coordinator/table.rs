//! The containers that groups are made of.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::time::Duration;

use siphasher::sip::SipHasher13;

/// A hash map whose order depends only on the calls made, so that a run can be replayed.
pub(super) type Map<K, V> = indexmap::IndexMap<K, V, HashKey>;

/// Removes an entry. A map that has mostly emptied gives its memory back, as the limits in bytes
/// count only what is in it.
pub(super) fn remove<K, Q, V>(map: &mut Map<K, V>, key: &Q) -> Option<(K, V)>
where
    Q: Hash + indexmap::Equivalent<K> + ?Sized,
{
    let removed = map.swap_remove_entry(key);
    if map.capacity() > 4 * map.len() + 8 {
        map.shrink_to(2 * map.len());
    }
    removed
}

/// The seed as a hash key. Clients choose the names in our maps, and must not be able to make
/// them collide.
#[derive(Clone, Copy, Debug)]
pub(super) struct HashKey(pub u64);

impl HashKey {
    pub fn map<K, V>(self) -> Map<K, V> {
        Map::with_hasher(self)
    }
}

impl BuildHasher for HashKey {
    type Hasher = SipHasher13;

    fn build_hasher(&self) -> SipHasher13 {
        SipHasher13::new_with_keys(self.0, !self.0)
    }
}

/// How many members name each pattern, protocol or assignor.
#[derive(Debug, Default)]
pub(super) struct Counts(BTreeMap<String, usize>);

impl Counts {
    pub fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            match self.0.get_mut(name) {
                Some(count) => *count += 1,
                None => _ = self.0.insert(name.clone(), 1),
            }
        }
    }

    pub fn remove<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            match self.0.get_mut(name) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.0.remove(name),
            }
        }
    }

    pub fn count(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The name with the highest count; of several, the alphabetically first.
    pub fn most_common(&self) -> Option<&String> {
        self.0.iter().rev().max_by_key(|(_, count)| **count).map(|(name, _)| name)
    }
}

/// A deadline for each of some members.
///
/// Heartbeats only ever postpone a deadline. That is noted beside the member and the queue is
/// put right when the old time comes, so a heartbeat costs one lookup however long the queue is.
#[derive(Debug)]
pub(super) struct Deadlines {
    members: Map<String, Deadline>,
    queue: BTreeSet<(Duration, String)>,
    id_bytes: usize,
}

#[derive(Debug)]
struct Deadline {
    queued: Duration,
    due: Duration,
}

impl Deadlines {
    pub fn new(hash_key: HashKey) -> Self {
        Self { members: hash_key.map(), queue: BTreeSet::new(), id_bytes: 0 }
    }

    /// The sum of the lengths of the ids.
    pub fn id_bytes(&self) -> usize {
        self.id_bytes
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self) {
        assert_eq!(self.id_bytes, self.members.keys().map(String::len).sum::<usize>());
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.members.contains_key(id)
    }

    pub fn set(&mut self, id: &str, due: Duration) {
        match self.members.get_mut(id) {
            Some(deadline) if deadline.queued <= due => deadline.due = due,
            _ => {
                self.cancel(id);
                self.id_bytes += id.len();
                self.members.insert(id.into(), Deadline { queued: due, due });
                self.queue.insert((due, id.into()));
            }
        }
    }

    /// Returns whether there was one.
    pub fn cancel(&mut self, id: &str) -> bool {
        let Some((id, deadline)) = remove(&mut self.members, id) else { return false };
        self.id_bytes -= id.len();
        self.queue.remove(&(deadline.queued, id))
    }

    /// No deadline is earlier than this.
    pub fn next(&self) -> Option<Duration> {
        self.queue.first().map(|(queued, _)| *queued)
    }

    /// Removes and returns the members whose time has come.
    pub fn take_expired(&mut self, now: Duration) -> Vec<String> {
        let mut expired = Vec::new();
        while self.next().is_some_and(|next| next <= now)
            && let Some((_, id)) = self.queue.pop_first()
        {
            match self.members.get_mut(&id) {
                Some(deadline) if deadline.due > now => {
                    deadline.queued = deadline.due;
                    self.queue.insert((deadline.due, id));
                }
                _ => {
                    remove(&mut self.members, &id);
                    self.id_bytes -= id.len();
                    expired.push(id);
                }
            }
        }
        expired
    }
}

/// The time `timeout_ms` from `now`. At least a millisecond passes, so that a timer which starts
/// itself again cannot spin.
pub(super) fn after(now: Duration, timeout_ms: i32) -> Duration {
    now.saturating_add(Duration::from_millis(timeout_ms.max(1).unsigned_abs().into()))
}

/// A duration in the protocol's unit.
pub(super) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
