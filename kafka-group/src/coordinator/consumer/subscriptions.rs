//! The topics that a group subscribes to, kept so that a join costs only its own subscription.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;

use siphasher::sip128::SipHasher13;

use crate::coordinator::names::Names;
use crate::coordinator::table::HashKey;
use crate::coordinator::topics::{Topic, Topics};

#[derive(Debug)]
pub(super) struct Subscriptions {
    hash_key: HashKey,
    /// How many members and patterns have each name. A keyed hash of 128 bits stands for the name,
    /// which they hold already.
    counts: BTreeMap<u128, u32>,
    /// The version of the host's topics that `summary` is for. A replay knows none.
    version: Option<u64>,
    summary: Summary,
}

/// Of the subscribed topics that exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    /// The sum of their [digests](Topic::digest).
    pub digest: i64,
    pub partitions: u64,
}

impl Summary {
    fn add(&mut self, name: &str, topic: Option<Topic>) {
        let Some(topic) = topic else { return };
        self.digest = self.digest.wrapping_add(topic.digest(name));
        self.partitions += u64::from(topic.partitions);
    }

    fn remove(&mut self, name: &str, topic: Option<Topic>) {
        let Some(topic) = topic else { return };
        self.digest = self.digest.wrapping_sub(topic.digest(name));
        self.partitions -= u64::from(topic.partitions);
    }

    /// `names` must be distinct.
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>, topics: &Topics) -> Self {
        let mut summary = Self::default();
        names.into_iter().for_each(|name| summary.add(name, topics.get(name)));
        summary
    }
}

impl Subscriptions {
    pub fn new(hash_key: HashKey) -> Self {
        Self { hash_key, counts: BTreeMap::new(), version: None, summary: Summary::default() }
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.counts.contains_key(&self.key(name))
    }

    pub fn summary(&self) -> Summary {
        self.summary
    }

    /// Whether the summary is for these topics.
    pub fn is_current(&self, topics: &Topics) -> bool {
        self.version == Some(topics.version())
    }

    /// Unless the summary is for `topics`, it is given up until it is [set](Self::set_summary).
    pub fn replace(&mut self, old: &Names, new: &Names, topics: Option<&Topics>) {
        if old == new {
            return;
        }
        let topics = topics.filter(|topics| self.is_current(topics));
        self.version = topics.map(Topics::version);
        let topic = |name| topics.and_then(|topics| topics.get(name));
        for name in new.iter() {
            let count = self.counts.entry(self.key(name)).or_default();
            *count += 1;
            if *count == 1 {
                self.summary.add(name, topic(name));
            }
        }
        for name in old.iter() {
            let Entry::Occupied(mut count) = self.counts.entry(self.key(name)) else { continue };
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
                self.summary.remove(name, topic(name));
            }
        }
    }

    /// How many names and partitions there would be without the lists `old` and with those `new`.
    /// The summary must be for `topics`.
    pub fn preview(&self, old: [&Names; 2], new: [&Names; 2], topics: &Topics) -> (usize, u64) {
        let (mut len, mut partitions) = (self.len(), self.summary.partitions);
        let width = |name| topics.get(name).map_or(0, |topic| u64::from(topic.partitions));
        let within = |lists: [&Names; 2], name| lists.iter().filter(|it| it.contains(name)).count();
        for name in union(new).filter(|name| !self.contains(name)) {
            (len, partitions) = (len + 1, partitions + width(name));
        }
        for name in union(old).filter(|name| within(new, name) == 0) {
            if self.counts.get(&self.key(name)) == Some(&(within(old, name) as u32)) {
                (len, partitions) = (len - 1, partitions - width(name));
            }
        }
        (len, partitions)
    }

    /// Takes in what has changed among the host's topics. Returns `false` if that is not known, or
    /// is more than `most` changes.
    pub fn follow(&mut self, topics: &Topics, most: usize) -> bool {
        let Some(changes) = self.version.and_then(|seen| topics.changed_since(seen, most)) else {
            return false;
        };
        for (name, former) in changes {
            if self.contains(name) {
                self.summary.remove(name, former);
                self.summary.add(name, topics.get(name));
            }
        }
        self.version = Some(topics.version());
        true
    }

    pub fn set_summary(&mut self, summary: Summary, topics: &Topics) {
        (self.summary, self.version) = (summary, Some(topics.version()));
    }

    fn key(&self, name: &str) -> u128 {
        SipHasher13::new_with_keys(self.hash_key.0, !self.hash_key.0).hash(name.as_bytes()).into()
    }
}

fn union([first, second]: [&Names; 2]) -> impl Iterator<Item = &str> {
    first.iter().chain(second.iter().filter(|name| !first.contains(name)))
}
