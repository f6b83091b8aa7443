//! One refresh of metadata, from its request to its reply. It is repeated until every topic that we
//! need has been answered for.

use core::time::Duration;

use kafka_cluster::{Metadata, Topics};
use kafka_wire::{
    ApiKey, ErrorCode, List, Sink,
    messages::{
        MetadataResponse, metadata_request::MetadataRequestTopic,
        metadata_response::MetadataResponseTopic,
    },
};

#[cfg(feature = "patterns")]
use super::pattern::Pattern;
use super::{left_out::LeftOutTopic, refused::RefusedTopics};
use crate::{
    Storage,
    machine::{
        context::{Context, Sent},
        fetch::{FetchTable, Fetcher},
    },
    problem::Subject,
};

/// Brokers with this version, from Kafka 0.11 on, delete a topic's offsets with it.
const DELETES_OFFSETS: i16 = 4;
/// From this version a topic can be asked for by its id.
const BY_ID: i16 = 12;
const NO_ID: [u8; 16] = [0; 16];
const UNKNOWN: ErrorCode = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
const NO_LEADER: ErrorCode = ErrorCode::LEADER_NOT_AVAILABLE;

pub(in crate::machine) struct MetadataRefresh<S: Storage> {
    #[cfg(feature = "patterns")]
    pub pattern: Option<Pattern>,
    pub left_out: LeftOutTopic<S>,
    refused: RefusedTopics<S>,
    /// How many replies in a row have refused a topic.
    refusals: u32,
    /// The last request was for ids. One request cannot carry both ids and names, so they take
    /// turns.
    asked_by_id: bool,
    answered_at: Option<Duration>,
}

impl<S: Storage> MetadataRefresh<S> {
    pub const NEW: Self = Self {
        #[cfg(feature = "patterns")]
        pattern: None,
        left_out: LeftOutTopic::NONE,
        refused: RefusedTopics::NONE,
        refusals: 0,
        asked_by_id: false,
        answered_at: None,
    };

    pub fn answered_at(&self) -> Option<Duration> {
        self.answered_at
    }

    /// The error with which the last reply refused a topic, or a partition of it.
    pub fn refusal_of(&self, topic: &str) -> Option<ErrorCode> {
        self.refused.code_of(topic)
    }

    /// Whether the member cannot join before a broker has listed the topics.
    pub fn awaits_first_match(&self) -> bool {
        #[cfg(feature = "patterns")]
        return self.pattern.as_ref().is_some_and(Pattern::awaits_first_match);
        #[cfg(not(feature = "patterns"))]
        false
    }

    pub fn send(&mut self, now: Duration, cx: &mut Context<S>, buffer: &mut [u8]) -> Sent {
        let is_due = (cx.is_subscribed() && cx.member.metadata_due(now) && self.refusals == 0)
            || cx.cluster.wants_metadata()
            || (cx.cluster.may_refresh_metadata() && cx.tracker.wants_metadata());
        if !is_due {
            return Ok(None);
        }
        let Context { cluster, member, tracker, .. } = cx;
        let Some(version) = cluster.poll_metadata_version(now) else { return Ok(None) };
        // The list can be long, so it is left out of a refresh that only the tracker wants.
        #[cfg(feature = "patterns")]
        if self.pattern.as_ref().is_some_and(Pattern::needs_list) && cluster.is_metadata_outdated()
        {
            return Ok(cluster.request_metadata(now, Topics::All, buffer)?);
        }
        let by_id =
            version >= BY_ID && !self.asked_by_id && member.metadata_topic_ids().next().is_some();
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
        let has_pattern = member.has_pattern();
        #[cfg(feature = "patterns")]
        let has_pattern = has_pattern || self.pattern.iter().any(Pattern::is_matched_here);
        // A pattern stands for the topics that exist, so one that was deleted must not be made again.
        let topics = match (by_id, has_pattern) {
            (true, _) => Topics::ById(topics),
            (false, true) => Topics::Existing(topics),
            (false, false) => Topics::Named(topics),
        };
        let sent = cluster.request_metadata(now, topics, buffer)?;
        self.asked_by_id = by_id;
        Ok(sent)
    }

    pub fn handle_reply(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        fetcher: &mut Fetcher<S>,
        metadata: &Metadata<'_>,
    ) {
        let response = metadata.response();
        self.answered_at = Some(now);
        #[cfg(feature = "patterns")]
        if metadata.lists_all_topics() && !metadata.is_refresh() {
            return self.pattern.iter_mut().for_each(|it| it.handle_list(now, cx, response));
        }
        if cx.is_subscribed() {
            cx.member.handle_metadata_response(now, response);
        }
        if !metadata.is_refresh() || metadata.is_from_starting_broker() {
            return;
        }
        #[cfg(feature = "patterns")]
        self.pattern.iter_mut().for_each(Pattern::prepare_next_refresh);
        let mut is_any_refused = false;
        for topic in response.topics() {
            let name = topic.name().unwrap_or_default();
            is_any_refused |= match ErrorCode::new(topic.error_code()) {
                ErrorCode::NONE => {
                    self.handle_topic(now, cx, &mut fetcher.table, &topic, metadata);
                    self.has_missing_partitions(now, cx, name, topic.partitions().len())
                }
                NO_LEADER => false,
                code => self.handle_refused_topic(now, cx, name, code),
            };
        }
        if metadata.lists_all_topics() {
            is_any_refused |= self.has_unlisted_topics(now, cx, response);
        } else {
            self.find_left_out_topics(cx, response);
        }
        cx.tracker.handle_metadata_refreshed();
        cx.tracker.handle_metadata_source(metadata.source(), cx.cluster.brokers().count());
        if cx.tracker.wants_another_broker() {
            cx.cluster.ask_another_broker();
        }
        fetcher.find_routes(now, cx, response);
        self.count_refusal(cx, is_any_refused, metadata.version());
        if !cx.tracker.wants_metadata() {
            cx.cluster.accept_metadata();
        }
        fetcher.table.mark_changed();
    }

    fn handle_topic(
        &self,
        now: Duration,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        topic: &MetadataResponseTopic<'_>,
        metadata: &Metadata<'_>,
    ) {
        let Context { cluster, member, tracker, reports, .. } = cx;
        let (name, id) = (topic.name().unwrap_or_default(), topic.topic_id());
        let held = tracker.partitions_of(name).iter().next().and_then(|view| view.topic_id());
        let has_changed = id != NO_ID && held.is_some_and(|held| held != id);
        if has_changed && !cluster.confirm_new_topic_id(now, id) {
            // Until that is settled, nothing is read from the topic or committed to its name.
            return tracker.handle_missing_partitions(name, 0);
        }
        tracker.handle_topic(name, id);
        if id != NO_ID && member.assigned_topic_id(name).is_some_and(|ours| ours != id) {
            return tracker.handle_foreign_topic(name);
        }
        let first_new = member.first_new_partition(name).unwrap_or(u32::MAX);
        #[cfg(feature = "patterns")]
        let first_new = self
            .pattern
            .iter()
            .map(|it| it.first_new_partition(name, id))
            .fold(first_new, u32::min);
        for partition in topic.partitions() {
            let index = partition.partition_index();
            // Once it has been read, a position that is out of range is reset as any other.
            if index.cast_unsigned() >= first_new
                && tracker.partition(name, index).is_some_and(|it| it.processed().is_none())
            {
                tracker.handle_new_partition(name, index);
            }
            let epoch = if metadata.has_leader_epochs() { partition.leader_epoch() } else { -1 };
            tracker.handle_leader(name, index, partition.leader_id(), epoch);

            let Some(view) = tracker.partition(name, index) else { continue };
            let health = &mut table.row_for(&view).health;
            if partition.leader_id() < 0 {
                health.time_refusal(now, &view, ApiKey::METADATA, NO_LEADER, reports);
            } else if health.refusal() == Some(NO_LEADER) {
                health.end_refusal();
            }
        }
    }

    /// Says whether the topic is one that we need.
    fn handle_refused_topic(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        name: &str,
        code: ErrorCode,
    ) -> bool {
        if code == UNKNOWN {
            cx.tracker.handle_missing_partitions(name, 0);
        }
        // A leader also asks for the other members' topics, but those are theirs to report.
        let is_own =
            cx.member.subscription().contains(name) || !cx.tracker.partitions_of(name).is_empty();
        if is_own {
            self.refused.add(now, &mut cx.reports, Subject::Topic(name), code);
        }
        is_own || cx.member.metadata_topics().contains(name)
    }

    /// Looks for partitions that were assigned by hand, beyond the `count` that the topic has.
    fn has_missing_partitions(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        name: &str,
        count: usize,
    ) -> bool {
        let last = cx.tracker.partitions_of(name).iter().last().map(|view| view.partition());
        let Some(last) = last.filter(|&last| !cx.is_subscribed() && last as usize >= count) else {
            return false;
        };
        cx.tracker.handle_missing_partitions(name, count as i32);
        self.refused.add(now, &mut cx.reports, Subject::Partition(name, last), UNKNOWN);
        true
    }

    /// Looks for our topics in a reply that lists all that there are.
    fn has_unlisted_topics(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        reply: &MetadataResponse<'_>,
    ) -> bool {
        let is_listed = lookup_in(reply.topics().into_iter().filter_map(|topic| topic.name()));
        cx.member.handle_unlisted_topics(now, &is_listed);
        cx.tracker.handle_unlisted_topics(&is_listed);
        let is_subscribed = cx.is_subscribed();
        let by_hand = cx.tracker.topics().filter(|_| !is_subscribed);
        let mut is_any_missing = cx.member.metadata_topics().any(|name| !is_listed(name));
        for name in cx.member.subscription().chain(by_hand).filter(|name| !is_listed(name)) {
            self.refused.add(now, &mut cx.reports, Subject::Topic(name), UNKNOWN);
            is_any_missing = true;
        }
        is_any_missing
    }

    /// Looks for the member's topics in a reply that should name each. Metadata is asked for again
    /// until it does.
    fn find_left_out_topics(&mut self, cx: &mut Context<S>, reply: &MetadataResponse<'_>) {
        // That error comes with no partitions, and says nothing of whether the topic exists.
        let answered = reply.topics().into_iter().filter(|it| it.error_code() != NO_LEADER.code());
        let is_answered = lookup_in(answered.filter_map(|topic| topic.name()));
        self.left_out.update(cx.member.subscription().filter(|name| !is_answered(name)));
        if cx.member.metadata_topics().any(|name| !is_answered(name)) {
            cx.cluster.refresh_metadata();
        }
    }

    /// What is missing or forbidden is asked for again.
    fn count_refusal(&mut self, cx: &mut Context<S>, is_any_refused: bool, version: i16) {
        self.refused.end_reply(&mut cx.reports);
        for name in self.refused.deleted() {
            cx.tracker.handle_deleted_topic(name, version < DELETES_OFFSETS);
        }
        if !is_any_refused {
            self.refusals = 0;
            return;
        }
        self.refusals = self.refusals.saturating_add(1);
        cx.cluster.refresh_metadata();
        if self.refusals == 2 {
            // Another broker is asked before the application hears of it.
            cx.cluster.ask_another_broker();
        }
    }
}

/// Says whether a name is among `names`.
fn lookup_in<'a>(names: impl Iterator<Item = &'a str> + Clone) -> impl Fn(&str) -> bool {
    #[cfg(feature = "alloc")]
    {
        let names = alloc::collections::BTreeSet::from_iter(names);
        move |name| names.contains(name)
    }
    // The reply fits a fixed buffer, so it is short.
    #[cfg(not(feature = "alloc"))]
    move |name| names.clone().any(|other| other == name)
}
