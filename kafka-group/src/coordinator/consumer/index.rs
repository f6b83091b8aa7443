//! What would otherwise take a walk over all members of a KIP-848 group.

use alloc::string::String;
use core::mem;

use super::subscriptions::Subscriptions;
use crate::coordinator::table::{Counts, HashKey, Map, remove};
use crate::coordinator::{CurrentAssignment, MemberMetadata, Partition};

#[derive(Debug)]
pub(super) struct Index {
    /// The member id of each instance id.
    pub instances: Map<String, String>,
    /// How many members hold each partition. Only halfway through a replay can it be two.
    pub holders: Map<Partition, u32>,
    pub topics: Subscriptions,
    pub regexes: Counts,
    pub assignors: Counts,
    pub classic_protocols: Counts,
    pub classic_members: usize,
    has_dropped_pattern: bool,
}

impl Index {
    pub fn new(hash_key: HashKey) -> Self {
        Self {
            instances: hash_key.map(),
            holders: hash_key.map(),
            topics: Subscriptions::new(hash_key),
            regexes: Counts::default(),
            assignors: Counts::default(),
            classic_protocols: Counts::default(),
            classic_members: 0,
            has_dropped_pattern: false,
        }
    }

    /// Indexes all but the member's topics.
    pub fn add(&mut self, id: &str, metadata: &MemberMetadata) {
        if let Some(instance_id) = &metadata.instance_id {
            self.instances.insert(instance_id.clone(), id.into());
        }
        self.regexes.add(&metadata.regex);
        self.assignors.add(&metadata.assignor);
        if let Some(classic) = &metadata.classic {
            self.classic_protocols.add(classic.protocols.iter().map(|protocol| &protocol.name));
            self.classic_members += 1;
        }
    }

    pub fn remove(&mut self, id: &str, metadata: &MemberMetadata) {
        if let Some(instance_id) = &metadata.instance_id
            && self.instances.get(instance_id).is_some_and(|holder| holder == id)
        {
            remove(&mut self.instances, instance_id);
        }
        self.regexes.remove(&metadata.regex);
        self.has_dropped_pattern |= metadata.regex.iter().any(|it| self.regexes.count(it) == 0);
        self.assignors.remove(&metadata.assignor);
        if let Some(classic) = &metadata.classic {
            self.classic_protocols.remove(classic.protocols.iter().map(|protocol| &protocol.name));
            self.classic_members -= 1;
        }
    }

    pub fn replace_held(&mut self, old: &CurrentAssignment, new: &CurrentAssignment) {
        for partition in new.held() {
            *self.holders.entry(*partition).or_default() += 1;
        }
        for partition in old.held() {
            match self.holders.get_mut(partition) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = remove(&mut self.holders, partition),
            }
        }
    }

    /// Whether a pattern may have lost its last member since the last call.
    pub fn take_dropped_pattern(&mut self) -> bool {
        mem::take(&mut self.has_dropped_pattern)
    }
}
