//! Learning each topic's partitions and their leaders.

use core::time::Duration;

use kafka_cluster::{Action, Error, Metadata, Topics};
use kafka_wire::{
    ErrorCode, List as WireList, Sink,
    messages::{metadata_request::MetadataRequestTopic, metadata_response::MetadataResponseTopic},
};

use crate::{
    error::SendError,
    event::Event,
    machine::{
        Lifecycle, Producer,
        partition::Partition,
        producer_id::ProducerId,
        topics::{State, Topic},
        transaction::Transaction,
    },
    storage::{List, Storage},
};

/// For so long, a topic that was refused is refused again without asking.
const REFUSAL_HOLDS_FOR: Duration = Duration::from_secs(1);

/// Says whether a topic can be forgotten. If it comes back, its sequences start at 0, and under the same
/// epoch its leaders would take new records for repeats, and drop them. A transactional producer cannot
/// raise its epoch before its transaction has ended, and so must keep the topic until then.
pub(super) fn release_sequences<S: Storage>(
    topic: &Topic<S>,
    producer_id: &mut ProducerId,
    transaction: &mut Transaction<S>,
) -> bool {
    let held = producer_id.get();
    if held.is_none() || topic.partitions.iter().all(|it| it.sequences.identity() != held) {
        return true;
    }
    if transaction.is_on() {
        transaction.needs_new_epoch = true;
    } else {
        producer_id.retire(held);
    }
    !transaction.is_on()
}

impl<S: Storage> Producer<S> {
    /// How many partitions a topic has. Like a record, this has the producer ask for a new topic, so
    /// call it early to spare the first record that wait.
    pub fn partition_count(&mut self, now: Duration, topic: &str) -> Result<u32, SendError> {
        Ok(self.known_topic(now, topic)?.1)
    }

    /// A topic's place in the table, and its number of partitions.
    #[inline]
    pub(super) fn known_topic(
        &mut self,
        now: Duration,
        name: &str,
    ) -> Result<(u32, u32), SendError> {
        if self.lifecycle != Lifecycle::Running {
            return Err(SendError::Closed);
        }
        let found = self.topics.find(name);
        if let Some(index) = found {
            let topic = &mut self.topics[index];
            topic.is_used = true;
            if let State::Known { partitions } = topic.state {
                return Ok((index, partitions));
            }
        }
        Err(self.ask_for_topic(now, name, found))
    }

    #[cold]
    fn ask_for_topic(&mut self, now: Duration, name: &str, found: Option<u32>) -> SendError {
        if self.topics.is_full() {
            // The topic that makes way must have no active partition.
            self.drop_idle_partitions();
        }
        let release =
            |topic: &_| release_sequences(topic, &mut self.producer_id, &mut self.transaction);
        let index = match found.map_or_else(|| self.topics.add(name, release), Ok) {
            Ok(index) => index,
            Err(SendError::Full) => return self.refuse_as_full(),
            Err(error) => return error,
        };
        let topic = &mut self.topics[index];
        topic.is_used = true;
        match topic.state {
            State::Refused { error, until } if now < until => return error,
            State::Refused { .. } => topic.last_answer = None,
            State::Unknown { .. } | State::Known { .. } => {}
        }
        let last_answer = topic.last_answer;
        // One that is wanted already is in the next request, or in the one in flight.
        if !topic.is_wanted() {
            topic.state = State::Unknown { is_wanted: true };
            if last_answer.is_none() {
                self.cluster.end_metadata_backoff();
            }
            self.has_new_topics = true;
            self.wake_at(now);
        }
        SendError::NoMetadata { last_answer }
    }

    pub(super) fn refuse_as_full(&mut self) -> SendError {
        // Only batches that leave can make room. If they have been told to, there is nothing new to do.
        if self.flush.0 != self.batches.next_serial() {
            self.flush();
        }
        SendError::Full
    }

    pub(super) fn poll_metadata(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let is_refresh = self.cluster.is_metadata_outdated();
        if !(is_refresh || self.has_new_topics) || !self.cluster.may_refresh_metadata() {
            return Ok(None);
        }
        // New topics are asked for alone, or each would cost a list of all the others.
        let is_asked =
            |topic: &&Topic<S>| if is_refresh { topic.is_in_use() } else { topic.is_wanted() };
        let Some(_) = self.topics.iter().find(is_asked) else { return Ok(None) };
        let topics = &self.topics;
        let names = |out: &mut Sink<'_, MetadataRequestTopic<'_>>| {
            let asked = topics.iter().filter(is_asked);
            out.extend(asked.map(|topic| MetadataRequestTopic::new().with_name(Some(&topic.name))));
        };
        let action =
            self.cluster.request_metadata(now, Topics::Named(WireList::from_fn(&names)), buffer)?;
        self.has_new_topics &= action.is_none();
        Ok(action)
    }

    pub(super) fn handle_metadata(&mut self, now: Duration, metadata: &Metadata<'_>) {
        if metadata.is_from_starting_broker() {
            return;
        }
        let (response, mut is_complete) = (metadata.response(), true);
        for answer in response.topics() {
            if let Some(index) = self.topics.find(answer.name().unwrap_or_default()) {
                is_complete &=
                    self.topics[index].handle_answer(now, &answer, metadata.has_leader_epochs());
            }
        }
        for topic in self.topics.iter_mut().filter(|it| it.is_wanted()) {
            if metadata.lists_all_topics() {
                topic.handle_refusal(now, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            } else {
                // The broker has left it out, or it was added after the request.
                self.has_new_topics = true;
            }
            is_complete = false;
        }
        for broker in response.brokers() {
            self.add_broker(broker.node_id(), (broker.host(), broker.port()));
        }
        if is_complete {
            self.cluster.accept_metadata();
        }
        self.revision += 1;
    }

    /// A small table of connections has room only for the brokers that have records waiting.
    pub(super) fn add_broker(&mut self, node: i32, address: (&str, i32)) {
        let is_needed = |node| self.active.iter().any(|&it| self.topics[it].leader() == Some(node));
        if let Err(error) = self.cluster.add_broker(node, address, &is_needed) {
            self.notice = Some(Event::Full(error));
        }
    }
}

impl<S: Storage> Topic<S> {
    /// Says whether every partition has a leader.
    fn handle_answer(
        &mut self,
        now: Duration,
        answer: &MetadataResponseTopic<'_>,
        has_epochs: bool,
    ) -> bool {
        let count = answer.partitions().len();
        let code = match ErrorCode::new(answer.error_code()) {
            ErrorCode::NONE if count == 0 => ErrorCode::LEADER_NOT_AVAILABLE,
            code => code,
        };
        if code != ErrorCode::NONE {
            self.handle_refusal(now, code);
            return false;
        }
        while self.partitions.len() < count && self.partitions.append(Partition::NEW).is_ok() {}
        for partition in answer.partitions() {
            let epoch = if has_epochs { partition.leader_epoch() } else { -1 };
            if let Some(row) = self.partitions.get_mut(partition.partition_index() as usize) {
                row.handle_metadata(now, partition.leader_id(), epoch);
            }
        }
        self.partitions.iter_mut().skip(count).for_each(Partition::forget_leader);
        (self.last_answer, self.described_at) = (None, now);
        self.sticky = self.sticky.filter(|sticky| (sticky.partition as usize) < count);
        self.state = if count <= self.partitions.len() {
            State::Known { partitions: count as u32 }
        } else {
            let error = SendError::Capacity { parameter: "PARTITIONS", needed: count };
            State::Refused { error, until: now.saturating_add(REFUSAL_HOLDS_FOR) }
        };
        self.partitions.iter().take(count).all(|partition| partition.leader().is_some())
    }

    fn handle_refusal(&mut self, now: Duration, code: ErrorCode) {
        self.last_answer = Some(code);
        let until = now.saturating_add(REFUSAL_HOLDS_FOR);
        match self.state {
            // The leaders are left to refuse the records that are waiting.
            _ if !code.is_retriable() => {
                self.state = State::Refused { error: SendError::TopicRefused(code), until };
            }
            State::Known { .. } => self.partitions.iter_mut().for_each(Partition::forget_leader),
            _ => self.state = State::Unknown { is_wanted: false },
        }
    }
}
