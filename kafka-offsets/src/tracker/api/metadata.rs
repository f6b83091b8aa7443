//! The calls that ask for metadata, and those that pass on what it says of topics and leaders.

use core::{ops::Range, time::Duration};

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        context::Dirty,
        lookups,
        partition::{metadata, transitions::PartitionMut},
        token::ReadToken,
    },
};

impl<S: Storage> Tracker<S> {
    /// Whether a partition lacks its leader, or a reply showed that the metadata is out of date.
    /// The host should refresh it for the [`metadata_topics`](Self::metadata_topics), with a
    /// back-off of its own.
    pub fn wants_metadata(&self) -> bool {
        self.cx.is_marked(Dirty::Metadata)
            || self.leader_check.is_under_way()
            || lookups::lacks_leader(self.table.rows(), &self.cx)
    }

    /// Whether the next metadata should come from another broker than the
    /// [last](Self::handle_metadata_source), because a leader may be out of date. Ask this after
    /// each reply, and take the brokers in turn.
    pub fn wants_another_broker(&self) -> bool {
        self.leader_check.wants_another_broker(self.table.rows())
    }

    /// Says which broker gave the metadata that the host has just passed on, if its node id is
    /// known, and how many brokers the host can ask. Until then there is taken to be one.
    pub fn handle_metadata_source(&mut self, node: Option<i32>, brokers: usize) {
        self.leader_check.handle_source(node, brokers, &mut self.cx);
    }

    /// The host has passed on a whole metadata reply.
    pub fn handle_metadata_refreshed(&mut self) {
        self.cx.take(Dirty::Metadata);
        self.topic_check.handle_metadata();
        // A topic that was not reported missing is still there for the next owner to read.
        for row in self.table.rows_mut() {
            row.progress.take_left_unread();
        }
    }

    /// Takes a topic's id from metadata. A new id for a known name means that the topic was
    /// deleted and made again: its offsets are forgotten, and it is read from its start.
    ///
    /// A committed offset that was asked for before the first id is asked for again.
    pub fn handle_topic(&mut self, name: &str, id: [u8; 16]) {
        let Some(topic) = self.table.topics.find(name) else { return };
        let change = self.table.topics.get_mut(topic).update_id(id);
        if change.is_new {
            self.cx.bump_revision();
        }
        if change.is_first || change.is_recreated {
            let ranks = self.table.ranks_of(topic);
            self.for_each_partition(ranks, &|it| metadata::handle_topic_id(it, change));
        }
    }

    /// A fetch that named this partition's topic by its id has been answered with no error for it.
    pub fn handle_topic_confirmed(&mut self, now: Duration, token: ReadToken) {
        if let Some(slot) = self.table.find_by_token(token) {
            let topic = self.table.rows()[slot].topic();
            self.table.topics.get_mut(topic).confirm(now);
        }
    }

    /// The host is sure that a topic does not exist. One broker's reply is not enough for that.
    /// Brokers before Kafka 2.8 give no ids, so there this is the only sign that a topic is being
    /// made again.
    ///
    /// Brokers before Kafka 0.11 also keep a deleted topic's offsets. With `commits_remain`, the
    /// next assignment of the topic does not believe them.
    pub fn handle_deleted_topic(&mut self, name: &str, commits_remain: bool) {
        // With no room to remember it, there is none to be assigned it either.
        let limit = self.cx.config().max_partitions;
        if commits_remain && let Ok(topic) = self.table.find_or_add_topic(name, limit) {
            self.table.topics.get_mut(topic).set_stale_commits(true);
        }
        let was_read = self.partitions_of(name).iter().any(|view| view.delivered().is_some());
        if was_read && let Some(topic) = self.table.topics.find(name) {
            self.table.topics.get_mut(topic).mark_deleted();
        }
    }

    /// The host has seen a partition appear: its topic was created, or has grown, since the
    /// application asked for it. Where the reset policy would go to the end of its log or to a
    /// time, it is read from its start.
    ///
    /// Say so before giving its [leader](Self::handle_leader).
    pub fn handle_new_partition(&mut self, topic: &str, partition: i32) {
        if let Some(slot) = self.table.find_owned(topic, partition) {
            metadata::handle_new(&mut self.table.partition_mut(slot, &mut self.cx));
        }
    }

    /// Metadata says that a topic has no partition from `first` on, which is 0 if there is no such
    /// topic. Those that come to exist are [new](Self::handle_new_partition).
    pub fn handle_missing_partitions(&mut self, topic: &str, first: i32) {
        for rank in self.table.ranks_of_name(topic) {
            let slot = self.table.slot_at(rank);
            if self.table.rows()[slot].index() >= first {
                let partition = &mut self.table.partition_mut(slot, &mut self.cx);
                metadata::handle_missing(partition);
                if self.topic_check.are_commits_by_name() {
                    metadata::stop_commits_by_name(partition);
                }
            }
        }
    }

    /// Metadata has listed all topics, so those that it lacks are
    /// [missing](Self::handle_missing_partitions).
    pub fn handle_unlisted_topics(&mut self, is_listed: &dyn Fn(&str) -> bool) {
        for rank in 0..self.table.order().len() {
            let slot = self.table.slot_at(rank);
            if !is_listed(self.table.topics.name(self.table.rows()[slot].topic())) {
                metadata::handle_missing(&mut self.table.partition_mut(slot, &mut self.cx));
            }
        }
    }

    /// Metadata gives a topic another id than the one that was assigned (KIP-848), so its
    /// partitions may be another member's. None is read or committed until it gets a leader again.
    pub fn handle_foreign_topic(&mut self, name: &str) {
        self.for_each_partition(self.table.ranks_of_name(name), &metadata::handle_foreign_topic);
    }

    /// Takes a partition's leader from metadata, after its topic's id. A negative `node` means
    /// that it has none, and a negative epoch that the broker does not say.
    ///
    /// Under a new leader the position is checked for truncation before the next fetch (KIP-320).
    /// An epoch that is lower than one we know is believed only once the
    /// [other brokers](Self::wants_another_broker) have been asked.
    pub fn handle_leader(&mut self, topic: &str, partition: i32, node: i32, leader_epoch: i32) {
        if let Some(slot) = self.table.find_owned(topic, partition) {
            let partition = &mut self.table.partition_mut(slot, &mut self.cx);
            metadata::handle_leader(partition, node, leader_epoch);
        }
    }

    /// A broker said that it does not lead the partition or does not know its epoch, or could not
    /// be reached. It may have named the new leader and its epoch (KIP-951).
    pub fn handle_leader_lost(&mut self, token: ReadToken, successor: Option<(i32, i32)>) {
        if let Some(slot) = self.table.find_by_token(token) {
            let partition = &mut self.table.partition_mut(slot, &mut self.cx);
            metadata::handle_leader_lost(partition, successor);
        }
    }

    fn for_each_partition(&mut self, ranks: Range<usize>, change: &dyn Fn(&mut PartitionMut<'_>)) {
        for rank in ranks {
            change(&mut self.table.partition_mut(self.table.slot_at(rank), &mut self.cx));
        }
    }
}
