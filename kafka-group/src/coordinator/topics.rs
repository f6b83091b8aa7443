//! What the host has said about topics.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Debug;
use core::hash::Hasher;

use siphasher::sip::SipHasher13;

/// Evaluates the patterns that KIP-848 members subscribe to.
///
/// Kafka uses the RE2 syntax and requires the whole name to match. Patterns come from clients,
/// so use an engine that runs in linear time, such as `Re2Matcher` of the `patterns` feature.
pub trait Matcher: Debug + Send + Sync {
    /// Those of `topics` that `pattern` matches, or `None` if it is not a valid pattern.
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

#[derive(Debug, Default)]
pub(super) struct Topics {
    by_name: BTreeMap<String, Topic>,
    names: BTreeMap<[u8; 16], String>,
    matcher: Option<Box<dyn Matcher>>,
    version: u64,
}

impl Topics {
    /// Changes whenever anything here does, so a heartbeat sees in one step that nothing has.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn set_matcher(&mut self, matcher: Box<dyn Matcher>) {
        self.matcher = Some(matcher);
        self.version += 1;
    }

    pub fn set(&mut self, name: &str, topic: Topic) {
        if self.get(name) == Some(topic) {
            return;
        }
        self.delete(name);
        // Were an id to stand for two names, its partitions would be assigned twice.
        if let Some(former) = self.names.insert(topic.id, name.into()) {
            self.by_name.remove(&former);
        }
        self.by_name.insert(name.into(), topic);
        self.version += 1;
    }

    pub fn delete(&mut self, name: &str) {
        if let Some(topic) = self.by_name.remove(name) {
            self.names.remove(&topic.id);
            self.version += 1;
        }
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

    /// `None` if the pattern is invalid, or if there is no matcher.
    pub fn matching(&self, pattern: &str) -> Option<BTreeSet<String>> {
        let names: Vec<&str> = self.by_name.keys().map(String::as_str).collect();
        Some(self.matcher.as_ref()?.select(pattern, &names)?.into_iter().collect())
    }

    /// A digest of those of `names` that exist; 0 if none does. It is stored, so it must be the
    /// same on every machine.
    pub fn digest(&self, names: &BTreeSet<&str>) -> i64 {
        let digests = names.iter().filter_map(|name| {
            let topic = self.get(name)?;
            let mut hasher = SipHasher13::new();
            hasher.write(&topic.id);
            hasher.write(&topic.partitions.to_be_bytes());
            hasher.write(name.as_bytes());
            Some(hasher.finish().cast_signed())
        });
        digests.fold(0, i64::wrapping_add)
    }
}
