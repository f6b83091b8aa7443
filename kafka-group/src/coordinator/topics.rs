//! What the host has said about topics.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Debug;
use core::hash::Hasher;

use siphasher::sip::SipHasher13;

/// How many changes are remembered. A group that has missed more looks at all its topics.
const REMEMBERED_CHANGES: usize = 4096;

/// Evaluates the patterns that KIP-848 members subscribe to.
///
/// Kafka uses the RE2 syntax and requires the whole name to match. Patterns come from clients,
/// so use an engine that runs in linear time, such as `Re2Matcher` of the `patterns` feature.
pub trait Matcher: Debug + Send + Sync {
    /// Those of `topics` that `pattern` matches, or `None` if it is not a valid pattern or
    /// takes too long to match.
    fn select(&self, pattern: &str, topics: &[&str]) -> Option<Vec<String>>;

    /// Why `pattern` is not valid, in words for the client, or `None` if it is.
    fn refusal(&self, pattern: &str) -> Option<&'static str> {
        self.select(pattern, &[]).is_none().then_some("The pattern is invalid.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Topic {
    pub id: [u8; 16],
    pub partitions: u32,
}

impl Topic {
    /// The sum over a group's topics is stored, so this must be the same on every machine.
    pub fn digest(&self, name: &str) -> i64 {
        let mut hasher = SipHasher13::new();
        hasher.write(&self.id);
        hasher.write(&self.partitions.to_be_bytes());
        hasher.write(name.as_bytes());
        hasher.finish().cast_signed()
    }
}

#[derive(Debug, Default)]
pub(super) struct Topics {
    by_name: BTreeMap<String, Topic>,
    names: BTreeMap<[u8; 16], String>,
    matcher: Option<Box<dyn Matcher>>,
    version: u64,
    /// For each of the latest versions, the name that it changed and what that stood for before.
    changes: VecDeque<(String, Option<Topic>)>,
}

impl Topics {
    /// Changes whenever anything here does, so a heartbeat sees in one step that nothing has.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn set_matcher(&mut self, matcher: Box<dyn Matcher>) {
        self.matcher = Some(matcher);
        self.changes.clear();
        self.version += 1;
    }

    pub fn set(&mut self, name: &str, topic: Topic) {
        if self.get(name) == Some(topic) {
            return;
        }
        self.delete(name);
        // Were an id to stand for two names, its partitions would be assigned twice.
        if let Some(former) = self.names.insert(topic.id, name.into()) {
            let topic = self.by_name.remove(&former);
            self.note_change(former, topic);
        }
        self.by_name.insert(name.into(), topic);
        self.note_change(name.into(), None);
    }

    pub fn delete(&mut self, name: &str) {
        if let Some(topic) = self.by_name.remove(name) {
            self.names.remove(&topic.id);
            self.note_change(name.into(), Some(topic));
        }
    }

    fn note_change(&mut self, name: String, former: Option<Topic>) {
        if self.changes.len() == REMEMBERED_CHANGES {
            self.changes.pop_front();
        }
        self.changes.push_back((name, former));
        self.version += 1;
    }

    /// Each name that has changed since `version`, with what it stood for then. `None` if there
    /// were more than `most` changes, or they are forgotten.
    pub fn changed_since(
        &self,
        version: u64,
        most: usize,
    ) -> Option<BTreeMap<&str, Option<Topic>>> {
        let count = usize::try_from(self.version - version).ok().filter(|count| *count <= most)?;
        let mut changed = BTreeMap::new();
        for (name, former) in self.changes.range(self.changes.len().checked_sub(count)?..) {
            changed.entry(name.as_str()).or_insert(*former);
        }
        Some(changed)
    }

    pub fn get(&self, name: &str) -> Option<Topic> {
        self.by_name.get(name).copied()
    }

    pub fn name(&self, id: &[u8; 16]) -> Option<&str> {
        self.names.get(id).map(String::as_str)
    }

    /// Why the pattern cannot be evaluated, if it cannot.
    pub fn pattern_refusal(&self, pattern: &str) -> Option<&'static str> {
        match &self.matcher {
            Some(matcher) => matcher.refusal(pattern),
            None => Some("This coordinator evaluates no patterns."),
        }
    }

    /// `None` if the matcher refuses the pattern, or if there is none.
    pub fn matching(&self, pattern: &str) -> Option<BTreeSet<String>> {
        self.matching_among(pattern, self.by_name.keys().map(String::as_str))
    }

    /// Like [`matching`](Self::matching), of some names only.
    pub fn matching_among<'a>(
        &self,
        pattern: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> Option<BTreeSet<String>> {
        let selected = self.matcher.as_ref()?.select(pattern, &Vec::from_iter(names))?;
        Some(selected.into_iter().collect())
    }
}
