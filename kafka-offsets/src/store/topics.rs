//! The topics that exist, as the host last said.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;

use super::request::{Changes, Topic};
use crate::code;
use crate::log::record::NO_TOPIC_ID;

#[derive(Debug, Default)]
pub(super) struct Topics {
    /// The id and the partition count.
    by_name: BTreeMap<Box<str>, ([u8; 16], i32)>,
    by_id: BTreeMap<[u8; 16], Box<str>>,
}

impl Topics {
    pub fn insert(&mut self, name: &str, id: [u8; 16], partitions: i32) {
        self.remove(name);
        self.by_name.insert(name.into(), (id, partitions));
        if id != NO_TOPIC_ID {
            self.by_id.insert(id, name.into());
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Some((id, _)) = self.by_name.remove(name) {
            self.by_id.remove(&id);
        }
    }

    /// Zeros if the topic is unknown or has none.
    pub fn id(&self, name: &str) -> [u8; 16] {
        self.by_name.get(name).map_or(NO_TOPIC_ID, |&(id, _)| id)
    }

    pub fn name<'a>(&'a self, topic: Topic<'a>) -> Option<&'a str> {
        match topic {
            Topic::Name(name) => Some(name),
            Topic::Id(id) => self.by_id.get(&id).map(|name| &**name),
        }
    }

    /// Completes names and ids, and refuses the partitions that do not exist.
    pub fn resolve(&self, changes: &mut Changes) {
        for topic in &mut changes.topics {
            if topic.by_id {
                let Some(name) = self.by_id.get(&topic.id) else {
                    topic.rows.iter_mut().for_each(|row| row.refuse(code::UNKNOWN_TOPIC_ID));
                    continue;
                };
                if topic.name != *name {
                    topic.name = name.clone();
                }
            }
            let (id, partitions) = self.by_name.get(&topic.name).copied().unwrap_or_default();
            topic.id = id;
            for row in topic.rows.iter_mut().filter(|r| !(0..partitions).contains(&r.partition)) {
                row.refuse(code::UNKNOWN_TOPIC_OR_PARTITION);
            }
        }
    }
}

/// Whether two ids are both known, and of different topics.
pub(super) fn differ(a: [u8; 16], b: [u8; 16]) -> bool {
    a != b && a != NO_TOPIC_ID && b != NO_TOPIC_ID
}
