//! The kit's members in frames, and between them an operator and a transactional producer.
//!
//! In every version, a fetch gives the last offset that was accepted, and a description or a list
//! says what the coordinator holds.

use std::collections::BTreeMap;

use kafka_group::fuzzing::{Members, Transmit};
use kafka_group::wire::coordinator::APIS;
use kafka_group_models::coordinator::{Limit, TOPICS, config, pick};
use kafka_offsets::log::{Marker, Producer};
use kafka_offsets::store::{Stability, Topic};
use kafka_wire::connection::Incoming;
use kafka_wire::messages::offset_delete_request::*;
use kafka_wire::messages::offset_fetch_request::*;
use kafka_wire::messages::txn_offset_commit_request::*;
use kafka_wire::messages::{self, OffsetCommitRequest};
use kafka_wire::{ApiKey, List, Message, Request, ResponseHeader};

use crate::broker::Broker;

/// The operator's connection.
const OWN: usize = Members::CONNECTIONS;
const PRODUCER: Producer = Producer::new(7, 0);
/// The topic whose offsets are followed.
const TOPIC: (&str, [u8; 16], i32) = TOPICS[0];

/// A group and a partition of [`TOPIC`].
type Key = (&'static str, i32);

struct World<'a> {
    members: Members<'a>,
    broker: Broker,
    committed: BTreeMap<Key, i64>,
    /// Those of the open transaction, and whether a later commit has overtaken each.
    pending: BTreeMap<Key, (i64, bool)>,
    limit: Limit,
}

pub fn run(script: &[u8]) {
    let mut members = Members::new(script, &TOPICS);
    if members.choose(8) == 7 {
        let age = members.choose(10) as i16;
        let apis = APIS.iter().chain(&[(ApiKey::OFFSET_COMMIT, 1, 10)]);
        let older =
            Vec::from_iter(apis.map(|&(api, min, max)| (api, min, max - age.min(max + 1) / 2)));
        members = members.with_versions(&older);
    }
    let (config, limit) = config(&mut members);
    let broker = Broker::new(config);
    let (committed, pending) = (BTreeMap::new(), BTreeMap::new());
    let mut world = World { members, broker, committed, pending, limit };
    while let Some(transmit) = world.members.poll_transmit() {
        world.broker.now = world.members.now();
        let choice = world.members.choose(64);
        let before = world.broker.service.coordinator().held_bytes();
        match &transmit {
            Transmit::Frame(connection, frame) => world.broker.handle_frame(*connection, frame),
            Transmit::Wait => world.broker.service.handle_timeout(world.broker.now),
        }
        let is_classic_join = matches!(&transmit, Transmit::Frame(_, frame)
            if Incoming::parse(frame).unwrap().api_key() == ApiKey::JOIN_GROUP);
        world.limit.check(world.broker.service.coordinator(), before, is_classic_join);
        if choice == 63 {
            world.broker.service.handle_write_failed(world.broker.now, 0, 15);
            world.note_reload();
        }
        world.broker.flush();
        if let Transmit::Frame(_, frame) = &transmit {
            world.note_commit(frame);
        }
        world.answer_members();
        world.operate(choice);
        world.answer_members();
    }
    world.members.finish().unwrap();
}

/// The body of a reply's frame.
fn body(frame: &[u8], api: ApiKey, version: i16) -> &[u8] {
    ResponseHeader::decode(&frame[4..], api, version).unwrap().1
}

impl World<'_> {
    fn note_reload(&mut self) {
        self.members.handle_reload();
        self.limit.note_load(self.broker.service.coordinator());
    }

    fn answer_members(&mut self) {
        for (connection, frame) in self.broker.replies.drain(..) {
            let (first, rest) = frame.split_at(frame.len() / 2);
            [first, rest].iter().for_each(|it| self.members.handle_bytes(connection, it).unwrap());
        }
    }

    /// The log is never slow here, so a commit has its reply at once.
    fn note_commit(&mut self, frame: &[u8]) {
        let incoming = Incoming::parse(frame).unwrap();
        let (api @ ApiKey::OFFSET_COMMIT, version) = (incoming.api_key(), incoming.version())
        else {
            return;
        };
        let request: OffsetCommitRequest<'_> = incoming.decode().unwrap();
        let reply = body(&self.broker.replies.last().unwrap().1, api, version);
        let reply = messages::OffsetCommitResponse::decode(reply, version).unwrap();
        let topic = request.topics().first().unwrap();
        if reply.topics().first().unwrap().partitions().first().unwrap().error_code() == 0
            && (topic.name() == TOPIC.0 || topic.topic_id() == TOPIC.1)
            && let Some(group) = Members::GROUPS.into_iter().find(|it| *it == request.group_id())
        {
            let row = topic.partitions().first().unwrap();
            self.committed.insert((group, row.partition_index()), row.committed_offset());
            self.pending.entry((group, row.partition_index())).and_modify(|it| it.1 = true);
        }
    }

    /// Most of the 64 choices do nothing.
    fn operate(&mut self, choice: usize) {
        if !(48..63).contains(&choice) {
            return;
        }
        let key = (pick(&mut self.members, &["a", "a", "b", "c"]), self.members.choose(3) as i32);
        match choice {
            48 | 49 => self.describe(key.0),
            50 => self.describe_consumer(key.0),
            51 => self.list(),
            52 => self.delete_group(key.0),
            53 => self.delete_offset(key),
            54 | 55 => self.commit_in_transaction(key),
            56 => self.end_transaction(),
            57 => self.expire(),
            58 => self.restart(),
            _ => self.fetch(key),
        }
    }

    fn restart(&mut self) {
        if self.members.choose(2) == 1 {
            (0..OWN).for_each(|connection| self.broker.cancel(connection));
            self.members.handle_restart();
        }
        self.broker.reload();
        self.note_reload();
        self.broker.flush();
    }

    /// The body of the reply.
    fn call<'a>(&mut self, request: impl Request<'a>, version: i16) -> Vec<u8> {
        let mut frame = Vec::new();
        request.encode_frame_to_vec(version, 0, None, &mut frame).unwrap();
        self.broker.handle_frame(OWN, &frame);
        self.broker.flush();
        let at = self.broker.replies.iter().position(|reply| reply.0 == OWN).unwrap();
        let api = Incoming::parse(&frame).unwrap().api_key();
        body(&self.broker.replies.remove(at).1, api, version).into()
    }

    fn version(&mut self, newest: i16) -> i16 {
        newest - self.members.choose(newest as usize + 1) as i16
    }

    fn describe(&mut self, group: &str) {
        let (version, groups) = (self.version(6), [group, group]);
        let body = self
            .call(messages::DescribeGroupsRequest::new().with_groups(List::of(&groups)), version);
        let groups = messages::DescribeGroupsResponse::decode(&body, version).unwrap().groups();
        let (found, held) =
            (groups.first().unwrap(), self.broker.service.coordinator().describe(group));
        assert_eq!(groups.len(), 1);
        assert_eq!(found.group_state(), held.as_ref().map_or("Dead", |it| it.state.name()));
        let held = held.iter().flat_map(|it| &it.members);
        let found = found.members().iter().map(|it| (it.member_id(), it.member_assignment()));
        assert!(found.eq(held.map(|it| (&*it.identity.member_id, &*it.assignment))));
    }

    fn describe_consumer(&mut self, group: &str) {
        let (version, groups) = (self.version(1), [group]);
        let request =
            messages::ConsumerGroupDescribeRequest::new().with_group_ids(List::of(&groups));
        let body = self.call(request, version);
        let response = messages::ConsumerGroupDescribeResponse::decode(&body, version).unwrap();
        let (found, held) = (
            response.groups().first().unwrap(),
            self.broker.service.coordinator().describe_consumer(group),
        );
        assert_eq!(found.error_code(), held.as_ref().err().copied().unwrap_or(0));
        let held = held.iter().flat_map(|it| &it.members);
        let found = found.members().iter().map(|member| {
            let topics = member.target_assignment().topic_partitions().iter();
            (
                member.member_id(),
                member.member_epoch(),
                topics.map(|it| it.partitions().len()).sum(),
            )
        });
        assert!(found.eq(held.map(|it| (&*it.id, it.current.epoch, it.target.len()))));
    }

    fn list(&mut self) {
        let version = self.version(5);
        let types =
            if version == 5 { pick(&mut self.members, &[&[][..], &[" Classic"]]) } else { &[] };
        let body = self
            .call(messages::ListGroupsRequest::new().with_types_filter(List::of(types)), version);
        let found = messages::ListGroupsResponse::decode(&body, version).unwrap().groups();
        let coordinator = self.broker.service.coordinator();
        let held =
            coordinator.groups(0).filter(|it| types.is_empty() || coordinator.describe(it).is_ok());
        assert!(found.iter().map(|it| it.group_id()).eq(held));
    }

    fn delete_group(&mut self, group: &'static str) {
        let (version, groups) = (self.version(2), [group]);
        let request = messages::DeleteGroupsRequest::new().with_groups_names(List::of(&groups));
        let body = self.call(request, version);
        let results = messages::DeleteGroupsResponse::decode(&body, version).unwrap().results();
        if results.first().unwrap().error_code() == 0 {
            self.forget(|key| key.0 == group);
        }
    }

    fn delete_offset(&mut self, key: Key) {
        let partitions = [OffsetDeleteRequestPartition::new().with_partition_index(key.1)];
        let topics = [OffsetDeleteRequestTopic::new()
            .with_name(TOPIC.0)
            .with_partitions(List::of(&partitions))];
        let body = self.call(
            OffsetDeleteRequest::new().with_group_id(key.0).with_topics(List::of(&topics)),
            0,
        );
        let topics = messages::OffsetDeleteResponse::decode(&body, 0).unwrap().topics();
        if topics.first().is_some_and(|it| it.partitions().first().unwrap().error_code() == 0) {
            assert!(!self.broker.service.coordinator().is_subscribed(key.0, TOPIC.0));
            self.forget(|other| other == key);
        }
    }

    fn forget(&mut self, is_deleted: impl Fn(Key) -> bool) {
        self.committed.retain(|key, _| !is_deleted(*key));
        self.pending.retain(|key, _| !is_deleted(*key));
    }

    fn commit_in_transaction(&mut self, key: Key) {
        let (version, offset) = (self.version(6), 1000 + self.members.choose(256) as i64);
        let row = TxnOffsetCommitRequestPartition::new().with_partition_index(key.1);
        let rows = [row.with_committed_offset(offset)];
        let topic = TxnOffsetCommitRequestTopic::new().with_name(TOPIC.0).with_topic_id(TOPIC.1);
        let topics = [topic.with_partitions(List::of(&rows))];
        let request =
            TxnOffsetCommitRequest::new().with_group_id(key.0).with_producer_id(PRODUCER.id());
        let body = self.call(request.with_topics(List::of(&topics)), version);
        let topics = messages::TxnOffsetCommitResponse::decode(&body, version).unwrap().topics();
        match topics.first().unwrap().partitions().first().unwrap().error_code() {
            0 => _ = self.pending.insert(key, (offset, false)),
            error => {
                assert!(
                    matches!(error, 44 | 81),
                    "only a lack of room refuses a producer that is no member"
                )
            }
        }
    }

    fn end_transaction(&mut self) {
        let marker = pick(&mut self.members, &[Marker::Commit, Marker::Abort]);
        self.broker.service.handle_marker(u64::MAX, 0, PRODUCER, marker);
        self.broker.flush();
        let counts =
            |(_, (_, is_overtaken)): &(Key, (i64, bool))| !is_overtaken && marker == Marker::Commit;
        let pending = std::mem::take(&mut self.pending).into_iter().filter(counts);
        self.committed.extend(pending.map(|(key, (offset, _))| (key, offset)));
    }

    /// Offsets may go, but none that a member subscribes to or a transaction is about to change.
    fn expire(&mut self) {
        self.broker.service.expire(self.broker.wall(), 0);
        self.broker.flush();
        let service = &self.broker.service;
        self.committed.retain(|key @ (group, partition), _| {
            let offsets = service.fetch(group, None, -1, Stability::Any).unwrap();
            offsets.get(Topic::Name(TOPIC.0), *partition).unwrap().is_some()
                || service.coordinator().is_subscribed(group, TOPIC.0)
                || self.pending.contains_key(key)
        });
    }

    fn fetch(&mut self, key: Key) {
        let version = self.version(10);
        let (asks_all, needs_stable) = (
            self.members.choose(2) == 1 && version >= 2,
            self.members.choose(2) == 1 && version >= 7,
        );
        let (request, indexes) =
            (OffsetFetchRequest::new().with_require_stable(needs_stable), [key.1]);
        // The two layouts differ in their types, and hardly in their names.
        macro_rules! find {
            ($topics:expr, |$topic:ident| $is_ours:expr) => {{
                let rows = $topics.iter().filter(|$topic| $is_ours).flat_map(|it| it.partitions());
                let row = rows.into_iter().find(|it| it.partition_index() == key.1);
                row.map(|it| (it.error_code(), it.committed_offset()))
            }};
        }
        let found = if version < 8 {
            let topics = [OffsetFetchRequestTopic::new()
                .with_name(TOPIC.0)
                .with_partition_indexes(List::of(&indexes))];
            let request =
                request.with_group_id(key.0).with_topics((!asks_all).then_some(List::of(&topics)));
            let body = self.call(request, version);
            let response = messages::OffsetFetchResponse::decode(&body, version).unwrap();
            find!(response.topics(), |it| it.name() == TOPIC.0)
        } else {
            let topic = OffsetFetchRequestTopics::new().with_name(TOPIC.0).with_topic_id(TOPIC.1);
            let topics = [topic.with_partition_indexes(List::of(&indexes))];
            let group = OffsetFetchRequestGroup::new().with_group_id(key.0);
            let groups = [group.with_topics((!asks_all).then_some(List::of(&topics)))];
            let body = self.call(request.with_groups(List::of(&groups)), version);
            let response = messages::OffsetFetchResponse::decode(&body, version).unwrap();
            find!(response.groups().first().unwrap().topics(), |it| it.name() == TOPIC.0
                || it.topic_id() == TOPIC.1)
        };
        let committed = self.committed.get(&key).copied();
        let expected = match needs_stable && self.pending.contains_key(&key) {
            true => (88, -1),
            false => (0, committed.unwrap_or(-1)),
        };
        assert_eq!(found, (committed.is_some() || !asks_all).then_some(expected), "{key:?}");
    }
}
