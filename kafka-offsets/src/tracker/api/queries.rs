//! The calls that show the partitions and topics. None of them changes anything.

use core::fmt;

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        token::ReadToken,
        view::{PartitionView, Partitions, Rows, TopicKey},
    },
};

impl<S: Storage> Tracker<S> {
    /// The partitions that are ours, including those being handed over.
    pub fn partitions(&self) -> Partitions<'_> {
        Rows::of(&self.table).matching(|row| row.ownership.is_owned())
    }

    /// One partition, if it is ours.
    pub fn partition(&self, topic: &str, partition: i32) -> Option<PartitionView<'_>> {
        Some(Rows::of(&self.table).at(self.table.find_owned(topic, partition)?))
    }

    /// The partitions of one topic that are ours.
    pub fn partitions_of(&self, topic: &str) -> Partitions<'_> {
        let rows = Rows::of(&self.table).slice(self.table.ranks_of_name(topic));
        rows.matching(|row| row.ownership.is_owned())
    }

    /// One partition by its topic's key, if it is ours.
    pub fn partition_of(&self, topic: TopicKey, partition: i32) -> Option<PartitionView<'_>> {
        let view = Rows::of(&self.table).at(self.table.find(topic.0 as usize, partition)?);
        view.row().ownership.is_owned().then_some(view)
    }

    /// The partition that a token is for, unless the token is stale.
    pub fn partition_at(&self, token: ReadToken) -> Option<PartitionView<'_>> {
        Some(Rows::of(&self.table).at(self.table.find_by_token(token)?))
    }

    /// The topics of which a partition is ours.
    pub fn topics(&self) -> impl Iterator<Item = &str> + Clone {
        self.partitions().topics()
    }

    /// The topics to ask metadata for: ours, and those that were just handed over with records
    /// unread, since the reason may be that they are gone.
    pub fn metadata_topics(&self) -> impl Iterator<Item = &str> + Clone {
        let rows = Rows::of(&self.table);
        rows.matching(|row| row.ownership.is_owned() || row.progress.was_left_unread()).topics()
    }

    /// The key of a topic, by name or, when the name is empty, by id. A search by id is quickest
    /// when `after` is the key of the topic before it in [`partitions`](Self::partitions).
    pub fn topic_key(&self, name: &str, id: [u8; 16], after: Option<TopicKey>) -> Option<TopicKey> {
        let near = after.map_or(0, |key| key.0 as usize);
        self.table.topics.find_by_name_or_id(name, id, near).map(|row| TopicKey(row as u32))
    }

    /// The name behind a key. Once no partition of that topic is ours and the application has been
    /// told so, the key may come to stand for another topic.
    pub fn topic_name(&self, key: TopicKey) -> Option<&str> {
        Some(self.table.topics.name(key.0 as usize)).filter(|name| !name.is_empty())
    }
}

impl<S: Storage> fmt::Debug for Tracker<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker")
            .field("config", self.cx.config())
            .field("partitions", &self.partitions())
            .finish_non_exhaustive()
    }
}
