//! Which topics the consumer asks about, and what the member and the tracker take from the reply.

use core::time::Duration;

use kafka_cluster::{Metadata, Topics};
use kafka_wire::{
    ErrorCode, List, Sink,
    messages::{
        MetadataResponse, metadata_request::MetadataRequestTopic,
        metadata_response::MetadataResponseTopic,
    },
};

use super::{Consumer, routing::Sent};
use crate::Storage;

/// Brokers with this version, from Kafka 0.11 on, delete a topic's offsets with it.
const DELETES_OFFSETS: i16 = 4;
/// From this version a topic can be asked for by its id.
const BY_ID: i16 = 12;
const NO_ID: [u8; 16] = [0; 16];

#[derive(Debug)]
pub(super) struct TopicRefresh {
    /// The last request was for ids. One request cannot carry both ids and names, so they take
    /// turns.
    asked_by_id: bool,
    /// How many replies in a row have refused a topic.
    refusals: u32,
}

impl TopicRefresh {
    pub const NEW: Self = Self { asked_by_id: false, refusals: 0 };
}

impl<S: Storage> Consumer<S> {
    fn is_metadata_due(&self, now: Duration) -> bool {
        (self.membership.subscribed && self.member.metadata_due(now) && self.metadata.refusals == 0)
            || self.cluster.wants_metadata()
            || (self.cluster.may_refresh_metadata() && self.tracker.wants_metadata())
    }

    pub(super) fn send_metadata(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        if !self.is_metadata_due(now) {
            return Ok(None);
        }
        let Some(version) = self.cluster.poll_metadata_version(now) else { return Ok(None) };
        #[cfg(feature = "patterns")]
        if self.wants_all_topics() {
            return Ok(self.cluster.request_metadata(now, Topics::All, buffer)?);
        }
        let (member, tracker) = (&self.member, &self.tracker);
        let by_id = version >= BY_ID
            && !self.metadata.asked_by_id
            && member.metadata_topic_ids().next().is_some();
        let ids = member
            .metadata_topic_ids()
            .map(|id| MetadataRequestTopic::new().with_name(None).with_topic_id(id));
        // The member does not ask for topics that were assigned by hand, or by a broker's pattern.
        let asked = member.metadata_topics();
        let unasked = tracker.metadata_topics().filter(|name| !asked.contains(name));
        let names = member
            .metadata_topics()
            .chain(unasked)
            .map(|name| MetadataRequestTopic::new().with_name(Some(name)));
        let topics = |out: &mut Sink<MetadataRequestTopic>| match by_id {
            true => out.extend(ids.clone()),
            false => out.extend(names.clone()),
        };
        let topics = List::from_fn(&topics);
        // A pattern stands for the topics that exist, so one that was deleted must not be made again.
        let topics = match (by_id, self.member.has_pattern() || self.matches_pattern()) {
            (true, _) => Topics::ById(topics),
            (false, true) => Topics::Existing(topics),
            (false, false) => Topics::Named(topics),
        };
        let sent = self.cluster.request_metadata(now, topics, buffer)?;
        self.metadata.asked_by_id = by_id;
        Ok(sent)
    }

    #[cfg(not(feature = "patterns"))]
    fn matches_pattern(&self) -> bool {
        false
    }

    pub(super) fn handle_metadata(&mut self, now: Duration, metadata: &Metadata<'_>) {
        let response = metadata.response();
        self.waits.see_metadata(now);
        #[cfg(feature = "patterns")]
        if metadata.lists_all_topics() && !metadata.is_refresh() {
            return self.handle_all_topics(now, response);
        }
        if self.membership.subscribed {
            self.member.handle_metadata_response(now, response);
        }
        if !metadata.is_refresh() || metadata.is_from_starting_broker() {
            return;
        }
        #[cfg(feature = "patterns")]
        self.pattern.iter_mut().for_each(super::pattern::Pattern::outdate);
        let mut is_any_refused = false;
        for topic in response.topics() {
            let name = topic.name().unwrap_or_default();
            is_any_refused |= match ErrorCode::new(topic.error_code()) {
                ErrorCode::NONE => {
                    self.learn_topic(now, &topic, metadata);
                    self.check_for_missing_partitions(now, name, topic.partitions().len())
                }
                ErrorCode::LEADER_NOT_AVAILABLE => false,
                code => self.handle_refused_topic(now, name, code),
            };
        }
        if metadata.lists_all_topics() {
            is_any_refused |= self.check_for_unlisted_topics(now, response);
        } else {
            self.check_for_left_out_topics(response);
        }
        self.tracker.handle_metadata_refreshed();
        self.tracker.handle_metadata_source(metadata.source(), self.cluster.brokers().count());
        if self.tracker.wants_another_broker() {
            self.cluster.ask_another_broker();
        }
        self.find_sources(now, response);
        self.count_refusal(is_any_refused, metadata.version());
        if !self.tracker.wants_metadata() {
            self.cluster.accept_metadata();
        }
        self.fetcher.stir();
    }

    fn learn_topic(
        &mut self,
        now: Duration,
        topic: &MetadataResponseTopic<'_>,
        metadata: &Metadata<'_>,
    ) {
        let name = topic.name().unwrap_or_default();
        let id = topic.topic_id();
        let held = self.tracker.partitions_of(name).iter().next().and_then(|view| view.topic_id());
        if id != NO_ID
            && held.is_some_and(|held| held != id)
            && !self.cluster.confirm_new_topic_id(now, id)
        {
            // Until that is settled, nothing is read from the topic or committed to its name.
            return self.tracker.handle_missing_partitions(name, 0);
        }
        self.tracker.handle_topic(name, id);
        if id != NO_ID && self.member.assigned_topic_id(name).is_some_and(|ours| ours != id) {
            return self.tracker.handle_foreign_topic(name);
        }
        let first_new = self.member.first_new_partition(name).unwrap_or(u32::MAX);
        #[cfg(feature = "patterns")]
        let first_new = self
            .pattern
            .iter()
            .fold(first_new, |first, pattern| first.min(pattern.first_new_partition(name, id)));
        for partition in topic.partitions() {
            let index = partition.partition_index();
            // Once it has been read, a position that is out of range is reset as any other.
            if index.cast_unsigned() >= first_new
                && self.tracker.partition(name, index).is_some_and(|it| it.processed().is_none())
            {
                self.tracker.handle_new_partition(name, index);
            }
            let epoch = if metadata.has_leader_epochs() { partition.leader_epoch() } else { -1 };
            self.tracker.handle_leader(name, index, partition.leader_id(), epoch);
            self.time_leaderless(now, name, index, partition.leader_id() >= 0);
        }
    }

    /// What is missing or forbidden is asked for again.
    fn count_refusal(&mut self, is_any_refused: bool, version: i16) {
        self.troubles.forget_mended_topics(&mut self.reports);
        for name in self.troubles.deleted_topics() {
            self.tracker.handle_deleted_topic(name, version < DELETES_OFFSETS);
        }
        if !is_any_refused {
            self.metadata.refusals = 0;
            return;
        }
        self.metadata.refusals = self.metadata.refusals.saturating_add(1);
        self.cluster.refresh_metadata();
        if self.metadata.refusals == 2 {
            // Another broker has its say before the application hears of it.
            self.cluster.ask_another_broker();
        }
    }

    /// Makes sure that there is a route to each broker that we read from.
    fn find_sources(&mut self, now: Duration, response: &MetadataResponse<'_>) {
        // A fetch's reply is no occasion for this: a follower that has fallen behind for good never
        // names the partitions whose time with it is up.
        self.fetcher
            .forget_replicas(&|node, until| now >= until || self.cluster.find_node(node).is_none());
        if self.has_unknown_source() {
            for broker in response.brokers() {
                self.add_broker(now, broker.node_id(), (broker.host(), broker.port()));
            }
        }
        if self.has_unknown_source() {
            self.cluster.refresh_metadata();
        }
    }

    fn has_unknown_source(&self) -> bool {
        let views = self.tracker.partitions().iter();
        let mut sources = views.filter_map(|view| self.fetcher.source_of(&view));
        sources.any(|node| self.cluster.find_node(node).is_none())
    }

    /// Gives a broker a route, if need be that of one from which nothing is read.
    pub(super) fn add_broker(&mut self, now: Duration, node: i32, address: (&str, i32)) {
        let is_read_from = |node| {
            let mut views = self.tracker.partitions().iter();
            views.any(|view| {
                view.leader() == Some(node) || self.fetcher.source_of(&view) == Some(node)
            })
        };
        if let Err(error) = self.cluster.add_broker(node, address, &is_read_from) {
            self.fail(now, error.into());
        }
    }
}
