//! Telling our cluster from another at the same address, and a topic that was made again from a
//! broker that remembers the one before.

use core::time::Duration;

use super::settings::copy;
use crate::{
    ClusterId, ConfigError, Disconnect, Storage,
    storage::{List, Text},
};

/// From this version Metadata gives the cluster's id.
pub(super) const FIRST_WITH_CLUSTER_ID: i16 = 2;
/// How long to wait for a second broker to confirm a topic's new id.
const WAIT_FOR_SECOND_BROKER: Duration = Duration::from_secs(3);
/// More new ids than this at one time take their turn.
const MOST_NEW_TOPIC_IDS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Unknown,
    FirstBroker,
    Setting,
}

/// The id of the one cluster that is ours.
pub(super) struct Identity<S: Storage> {
    id: S::Name,
    source: Source,
}

impl<S: Storage> Identity<S> {
    pub const UNKNOWN: Self = Self { id: Text::EMPTY, source: Source::Unknown };

    pub fn expect(&mut self, id: Option<&str>) -> Result<(), ConfigError> {
        self.source = if id.is_some() { Source::Setting } else { Source::Unknown };
        copy(&mut self.id, id.unwrap_or_default(), "cluster.id")
    }

    pub fn id(&self) -> Option<&str> {
        (self.source != Source::Unknown).then_some(&self.id)
    }

    /// A broker has given its cluster's id at this version of Metadata.
    pub fn check(&mut self, id: Option<&str>, version: i16) -> Result<(), Disconnect> {
        let id = id.unwrap_or_default();
        let is_ours = match self.source {
            Source::Unknown if id.is_empty() => true,
            Source::Unknown => {
                self.id.set_clipped(id);
                self.source = Source::FirstBroker;
                true
            }
            // Kafka's own client reads on when a reply leaves the id out. But a broker that is too
            // old to have one is not in a cluster that has.
            Source::FirstBroker if id.is_empty() => version >= FIRST_WITH_CLUSTER_ID,
            // Of an id that is longer than the storage holds, the start is kept.
            Source::FirstBroker => *self.id == id[..id.floor_char_boundary(S::Name::CAPACITY)],
            Source::Setting => *self.id == *id,
        };
        if is_ours { Ok(()) } else { Err(Disconnect::OtherCluster(ClusterId::new(id))) }
    }
}

/// Topic ids that differ from those that the owner holds, and that only one broker has given.
pub(super) struct NewTopicIds<S: Storage>(S::NewTopicIds<NewTopicId>);

struct NewTopicId {
    id: [u8; 16],
    /// The first broker that gave it, of those whose node id we know.
    first_source: Option<i32>,
    since: Duration,
    is_in_latest_reply: bool,
}

impl<S: Storage> NewTopicIds<S> {
    pub const NONE: Self = Self(List::EMPTY);

    /// Forgets the ids that the reply before this one did not repeat.
    pub fn start_reply(&mut self) {
        for index in (0..self.0.len()).rev() {
            if !core::mem::take(&mut self.0[index].is_in_latest_reply) {
                self.0.remove_unordered(index);
            }
        }
    }

    /// Says whether the id is confirmed, now that `source` has given it.
    pub fn see(&mut self, now: Duration, id: [u8; 16], source: Option<i32>) -> bool {
        let Some(index) = self.0.iter().position(|new| new.id == id) else {
            if self.0.len() < MOST_NEW_TOPIC_IDS {
                // An id that finds no room is noted when a later reply repeats it.
                _ = self.0.append(NewTopicId {
                    id,
                    first_source: source,
                    since: now,
                    is_in_latest_reply: true,
                });
            }
            return false;
        };
        let new = &mut self.0[index];
        (new.first_source, new.is_in_latest_reply) = (new.first_source.or(source), true);
        let is_confirmed = source.is_some_and(|node| Some(node) != new.first_source)
            || now.saturating_sub(new.since) >= WAIT_FOR_SECOND_BROKER;
        if is_confirmed {
            self.0.remove_unordered(index);
        }
        is_confirmed
    }
}
