//! Bootstrap and metadata: which brokers there are, and which of them leads what.

use core::time::Duration;

use kafka_wire::{
    ErrorCode, List, Sink,
    messages::{
        MetadataRequest, MetadataResponse, metadata_request::MetadataRequestTopic,
        metadata_response::MetadataResponseTopic,
    },
};

use super::{
    Consumer,
    backoff::Backoff,
    io::Sent,
    link::{CONTROL, FIRST_BROKER, Purpose, Row},
};
use crate::{
    Error, Storage, address,
    config::Tuning,
    storage::{List as _, Text},
};

/// Before this version a broker's leader epochs may be stale during a reassignment.
const RELIABLE_EPOCHS: i16 = 9;
/// Before this version, asking for a topic by name may create it.
const CAN_FORBID_CREATION: i16 = 4;
/// Brokers with this version, from Kafka 0.11 on, delete a topic's offsets with it.
const DELETES_OFFSETS: i16 = 4;
/// From this version a topic can be asked for by its id.
const BY_ID: i16 = 12;
/// A broker that is cut off from its cluster goes on giving what it last knew. So the next one is
/// asked once this many answers have brought no calm. Without such a sign the link stays where it
/// is, since the next broker could be the one that is behind.
const ANSWERS_FROM_ONE_BROKER: u8 = 16;

#[derive(Debug)]
pub(super) struct Metadata {
    outdated: bool,
    expires: Option<Duration>,
    backoff: Backoff,
    /// Which of the bootstrap addresses, and then of the known brokers, is asked.
    candidate: usize,
    /// How often it has answered since the last refresh that was merely periodic.
    answers: u8,
    /// The last request was for ids. One request cannot carry both ids and names, so they take
    /// turns.
    asked_by_id: bool,
    /// How many replies in a row have refused a topic.
    refusals: u32,
}

impl Metadata {
    pub const NEW: Self = Self {
        outdated: false,
        expires: None,
        backoff: Backoff::NONE,
        candidate: 0,
        answers: 0,
        asked_by_id: false,
        refusals: 0,
    };

    pub fn outdate(&mut self) {
        self.outdated = true;
    }

    #[cfg(feature = "patterns")]
    pub fn is_outdated(&self) -> bool {
        self.outdated
    }

    /// There are new topics or partitions to ask about, so earlier failures do not count.
    pub fn hurry(&mut self) {
        self.backoff = Backoff::NONE;
    }

    pub fn try_next_broker(&mut self) {
        (self.candidate, self.answers) = (self.candidate.wrapping_add(1), 0);
    }

    pub fn count_answer(&mut self) {
        self.answers = self.answers.saturating_add(1);
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.expires.into_iter().chain(self.backoff.timeout()).min()
    }
}

impl<S: Storage> Consumer<S> {
    pub(super) fn handle_metadata_timeout(&mut self, now: Duration) {
        let metadata = &mut self.metadata;
        metadata.backoff.handle_timeout(now);
        if metadata.expires.take_if(|expires| now >= *expires).is_some() {
            (metadata.outdated, metadata.answers) = (true, 0);
        }
        if metadata.answers >= ANSWERS_FROM_ONE_BROKER {
            metadata.try_next_broker();
            self.drop_link(now, CONTROL);
        }
    }

    /// Goes round the bootstrap list and the known brokers, so that either can be all gone.
    pub(super) fn aim_control_link(&mut self) {
        let (own, brokers) = self.links.rows.split_at_mut(FIRST_BROKER);
        let known =
            brokers.iter().filter(|row| row.node.is_some()).map(|row| (&*row.host, row.port));
        let mut candidates = address::list(&self.settings.bootstrap).chain(known);
        let turn = self.metadata.candidate % candidates.clone().count().max(1);
        if let Some((host, port)) = candidates.nth(turn) {
            own[CONTROL].host.set(host);
            own[CONTROL].port = port;
        }
    }

    /// Forgets every broker, as a broker has asked us to (KIP-1102).
    pub(super) fn rebootstrap(&mut self, now: Duration) {
        for index in 0..self.links.rows.len() {
            self.drop_link(now, index);
            self.links.rows[index].node = None;
        }
        self.member.forget_coordinator(now);
        self.metadata.outdate();
    }

    pub(super) fn is_metadata_due(&self, now: Duration) -> bool {
        (self.membership.subscribed && self.member.metadata_due(now) && self.metadata.refusals == 0)
            || (self.metadata.backoff.is_over()
                && (self.metadata.outdated || self.tracker.wants_metadata()))
    }

    pub(super) fn send_metadata(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        if !self.is_metadata_due(now) {
            return Ok(None);
        }
        #[cfg(feature = "patterns")]
        if let Some(len) = self.send_all_topics(now, buffer)? {
            return Ok(Some(len));
        }
        let (member, tracker, tuning) = (&self.member, &self.tracker, &self.settings.tuning);
        let row = &mut self.links.rows[CONTROL];
        let version = row.client.version::<MetadataRequest>(1..=13)?;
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
        let request = MetadataRequest::new()
            .with_topics((!must_list_all(tuning, version)).then_some(List::from_fn(&topics)))
            .with_allow_auto_topic_creation(
                tuning.auto_create_topics || version < CAN_FORBID_CREATION,
            );
        let config = self.settings.connection();
        let len =
            row.client.send(now, &config, &request, version, tuning.request_timeout, (), buffer)?;
        row.pending = Some(Purpose::Metadata { by_id });
        self.metadata.asked_by_id = by_id;
        if !by_id {
            self.metadata.outdated = false;
            self.metadata.backoff.start(
                now,
                tuning.retry_backoff,
                tuning.retry_backoff_max,
                &mut self.random,
            );
        }
        Ok(Some(len))
    }

    pub(super) fn handle_metadata(
        &mut self,
        now: Duration,
        response: &MetadataResponse<'_>,
        version: i16,
        by_id: bool,
    ) {
        if ErrorCode::new(response.error_code()) == ErrorCode::REBOOTSTRAP_REQUIRED {
            self.rebootstrap(now);
            return self.rest_link(now, CONTROL);
        }
        if self.membership.subscribed {
            self.member.handle_metadata_response(now, response);
        }
        // A broker that knows no others is starting up, and what it says of topics means nothing.
        self.metadata.outdated |= response.brokers().is_empty();
        if by_id || response.brokers().is_empty() {
            return;
        }
        #[cfg(feature = "patterns")]
        self.pattern.iter_mut().for_each(super::pattern::Pattern::outdate);
        let mut is_any_refused = false;
        for topic in response.topics() {
            let name = topic.name().unwrap_or_default();
            is_any_refused |= match ErrorCode::new(topic.error_code()) {
                ErrorCode::NONE => {
                    self.learn_topic(now, &topic, version);
                    self.check_for_missing_partitions(now, name, topic.partitions().len())
                }
                ErrorCode::LEADER_NOT_AVAILABLE => false,
                code => self.handle_refused_topic(now, name, code),
            };
        }
        if must_list_all(&self.settings.tuning, version) {
            is_any_refused |= self.check_for_unlisted_topics(now, response);
        }
        self.tracker.handle_metadata_refreshed();
        self.expire_replicas(now);
        self.learn_brokers(now, response);
        self.count_refusal(is_any_refused, version);
        // A refresh in between does not put the periodic one off, since only that lists all topics
        // for a pattern.
        let expires = now.saturating_add(self.settings.tuning.metadata_max_age);
        self.metadata.expires.get_or_insert(expires);
        if !self.metadata.outdated && !self.tracker.wants_metadata() {
            self.metadata.backoff.attempts = 0;
        }
        self.fetcher.stir();
    }

    fn learn_topic(&mut self, now: Duration, topic: &MetadataResponseTopic<'_>, version: i16) {
        let name = topic.name().unwrap_or_default();
        self.tracker.handle_topic(name, topic.topic_id());
        let id = topic.topic_id();
        if id != [0; 16] && self.member.assigned_topic_id(name).is_some_and(|ours| ours != id) {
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
            let epoch = if version >= RELIABLE_EPOCHS { partition.leader_epoch() } else { -1 };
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
        self.metadata.outdate();
        if self.metadata.refusals == 2 {
            // Another broker has its say before the application hears of it.
            self.metadata.answers = ANSWERS_FROM_ONE_BROKER;
        }
    }

    /// Keeps the brokers that we read from, and as many others as there is room for.
    fn learn_brokers(&mut self, now: Duration, response: &MetadataResponse<'_>) {
        let brokers = response.brokers().into_iter().filter_map(|broker| {
            Some((broker.node_id(), (broker.host(), u16::try_from(broker.port()).ok()?)))
        });
        self.links.rows.iter_mut().for_each(|row| row.listed = false);
        for (node, address) in brokers.clone().filter(|&(node, _)| node >= 0) {
            if let Some(index) = self.links.of_node(node) {
                self.aim_link(now, index, node, address);
                self.links.rows[index].listed = true;
            }
        }
        for index in FIRST_BROKER..self.links.rows.len() {
            if !self.links.rows[index].listed {
                self.drop_link(now, index);
                let node = self.links.rows[index].node.take();
                self.forget_replica(node);
            }
        }
        for (node, address) in brokers.filter(|&(node, _)| node >= 0) {
            self.learn_broker(now, node, address);
        }
        let mut sources = self.tracker.partitions().iter().filter_map(|view| self.source_of(&view));
        let unknown = sources.any(|node| self.links.of_node(node).is_none());
        drop(sources);
        self.metadata.outdated |= unknown;
    }

    /// Gives a broker a link, if need be that of one from which nothing is read.
    pub(super) fn learn_broker(&mut self, now: Duration, node: i32, address: (&str, u16)) {
        if self.links.of_node(node).is_some() {
            return;
        }
        let most = (usize::from(self.settings.tuning.max_brokers) + FIRST_BROKER)
            .min(<S::Links<u8>>::CAPACITY);
        let mut brokers = FIRST_BROKER..self.links.rows.len();
        let mut index = brokers.clone().find(|&index| self.links.rows[index].node.is_none());
        if index.is_none() && brokers.end < most && self.links.rows.append(Row::UNUSED) {
            index = Some(brokers.end);
        }
        if index.is_none() && self.reads_from(Some(node)) {
            index = brokers.find(|&index| !self.reads_from(self.links.rows[index].node));
        }
        let full = match index {
            Some(index) if self.aim_link(now, index, node, address) => return,
            Some(_) => Error::Full { table: "NAME_BYTES", capacity: S::Name::CAPACITY },
            None => Error::Full { table: "LINKS", capacity: most },
        };
        if self.reads_from(Some(node)) {
            self.fail(now, full);
        }
    }

    fn reads_from(&self, node: Option<i32>) -> bool {
        self.tracker
            .partitions()
            .iter()
            .any(|view| view.leader() == node || self.source_of(&view) == node)
    }
}

/// Whether the only way to create no topic is to ask for all of them.
fn must_list_all(tuning: &Tuning, version: i16) -> bool {
    version < CAN_FORBID_CREATION && !tuning.auto_create_topics
}
