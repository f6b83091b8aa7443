//! What a partition's leader and its metadata can say: the log is shorter, gone, or another's.

use arbitrary::Arbitrary;
use kafka_offsets::{
    Storage,
    tracker::{Answer, Destination, Position, RequestKind},
};

use crate::World;
use crate::model::{Key, Place, TOPICS, key_of, keys};

const NODE: i32 = 1;
const ERRORS: [i16; 8] = [0, 0, 0, 0, 0, 6, 13, 29];

#[derive(Debug, Clone, Copy, Arbitrary)]
pub enum LeaderEvent {
    Metadata {
        elected: bool,
    },
    Fetched(u8),
    OutOfRange,
    Recreated,
    Foreign,
    Lookup {
        error: u8,
        offset: u8,
    },
    /// The cluster has three brokers, and this one has given the metadata.
    Source(u8),
    /// Metadata takes the latest election back.
    OlderEpoch,
}

impl<S: Storage> World<S> {
    pub fn handle_leader_event(&mut self, event: LeaderEvent, key: Key) {
        let (topic, index) = (TOPICS[key.0], key.1);
        let Some(view) = self.tracker.partition(topic, index) else { return };
        let (reading, knows_id) = (view.reading(), view.topic_id().is_some());
        let has_no_epoch = view.delivered().is_some_and(|it| it.leader_epoch() < 0);
        let (id, partition) = (self.model.topic_id(key.0), self.model.at(key));
        match event {
            LeaderEvent::Metadata { elected } => {
                (partition.epoch, partition.foreign) =
                    (partition.epoch + i32::from(elected), false);
                self.tracker.handle_topic(topic, id);
                self.tracker.handle_leader(topic, index, NODE, partition.epoch);
                if !knows_id {
                    self.follow_first_id(key.0);
                }
            }
            LeaderEvent::Source(broker) => {
                self.tracker.handle_metadata_source(Some((broker % 3).into()), 3);
                self.model.has_other_brokers = true;
                for partition in self.model.partitions.values_mut() {
                    partition.asked_brokers.insert(broker % 3);
                }
            }
            LeaderEvent::OlderEpoch if knows_id && !partition.foreign && partition.epoch > 0 => {
                self.tracker.handle_leader(topic, index, NODE, partition.epoch - 1);
            }
            LeaderEvent::Fetched(count) => {
                let next = Position::new(partition.delivered + i64::from(count), partition.epoch);
                self.tracker.handle_fetched(reading, next);
            }
            LeaderEvent::OutOfRange if partition.current => {
                self.tracker.handle_out_of_range(reading);
                // With no position there was no fetch, so the tracker ignores it.
                if partition.has_place() {
                    (partition.place, partition.outdated) = (Place::OutOfRange, true);
                    partition.had_no_epoch = has_no_epoch;
                }
            }
            LeaderEvent::Recreated if knows_id => {
                self.model.recreate(key.0);
                self.tracker.handle_topic(topic, self.model.topic_id(key.0));
                // The coordinator refuses a commit that carries the old id.
                if let Some((ticket, entries)) = &mut self.in_flight {
                    entries.retain(|(of, _)| ticket.kind() != RequestKind::Commit || of.0 != key.0);
                }
            }
            LeaderEvent::Foreign => {
                self.tracker.handle_foreign_topic(topic);
                for key in keys().filter(|other| other.0 == key.0) {
                    let partition = self.model.at(key);
                    partition.foreign = partition.owned;
                }
            }
            LeaderEvent::Lookup { error, offset } => {
                self.answer_lookup(ERRORS[usize::from(error) % 8], offset.into());
            }
            _ => {}
        }
    }

    /// A committed offset that came before the topic's id is asked for again, if it is still
    /// unused.
    fn follow_first_id(&mut self, topic: usize) {
        for key in keys().filter(|key| key.0 == topic) {
            let view = self.tracker.partition(TOPICS[topic], key.1);
            let partition = self.model.at(key);
            if partition.current && view.is_some_and(|view| view.processed().is_none()) {
                assert!(partition.unfinished.is_empty(), "work is dropped");
                partition.forget_work();
                partition.current = false;
            }
        }
    }

    /// `offset` is where the log starts or ends, or where the position's epoch does.
    fn answer_lookup(&mut self, error: i16, offset: i64) {
        let Some(request) = self.tracker.poll_request(self.now, Destination::Broker(NODE)) else {
            return;
        };
        let (ticket, mut answers) = (request.ticket(), Vec::new());
        for key in request.entries().map(|entry| key_of(entry.topic(), entry.partition())) {
            let has_other_brokers = self.model.has_other_brokers;
            let partition = self.model.at(key);
            assert!(partition.current && !partition.foreign);
            if ticket.kind() == RequestKind::ListOffsets {
                assert!(partition.unfinished.is_empty(), "work is dropped");
                match partition.place {
                    Place::Known | Place::Jump(_) => panic!("it needs no lookup"),
                    _ if error != 0 => {}
                    Place::NewTopic => partition.start_at(offset),
                    Place::OutOfRange => {
                        partition.place = Place::Jump(offset);
                        partition.asked_brokers.clear();
                        partition.needs_other_brokers = has_other_brokers
                            && partition.had_no_epoch
                            && partition.known_epoch >= 0
                            && offset < partition.delivered;
                    }
                }
            } else if error == 0 && offset < partition.delivered {
                partition.outdated = true;
                partition.start_at(offset.min(partition.processed()));
            }
            let found = Position::new(offset, partition.epoch);
            answers.push(
                Answer::new(TOPICS[key.0], key.1).with_error_code(error).with_position(found),
            );
        }
        self.answered = Some(ticket);
        self.tracker.handle_reply(self.now, ticket, answers);
    }
}
