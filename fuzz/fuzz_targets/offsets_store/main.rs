//! Drives the offset store with requests, a slow and failing disk, and restarts. It must write what
//! each request asks for, answer each once, and always say what its durable log means. Its
//! count of bytes must equal a recount, and never pass its limit.

#![no_main]

mod model;

use std::collections::VecDeque;
use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use kafka_offsets::log::{Marker, Offset, Producer, Record};
use kafka_offsets::store::{Commit, Config, Deletion, Retention, Stability, Store, Topic};
use model::{Entry, Key};

const GROUPS: [&str; 2] = ["a", "b"];
const TOPICS: [&str; 2] = ["x", "y"];
const METADATA: [&str; 3] = ["", "éé", "long"];
const PARTITIONS: i32 = 2;
const RETENTION_MS: i64 = 100;
/// The input's length picks one. A commit counts for about 1,300 bytes, and 4,400 in a transaction.
const MAX_BYTES: [usize; 4] = [usize::MAX, usize::MAX, 3000, 8000];

/// A group or a topic is a `bool`, as there are two of each.
#[derive(Arbitrary, Debug)]
enum Step {
    Commit { group: bool, topic: bool, by_id: bool, producer: u8, rows: [u8; 2], refused: bool },
    Delete { group: bool, topic: bool, partition: u8, subscribed: bool },
    Marker { producer: bool, marker: Marker },
    DeleteGroup(bool),
    DeleteTopic(bool),
    CreateTopic(bool),
    Expire { group: bool, emptied: Option<u8>, subscribed: Option<bool> },
    Wait(u8),
    Durable(u8),
    Fail,
    Restart { compact: bool },
    RestartFromSnapshot,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut host, mut input) = (Host::new(MAX_BYTES[bytes.len() % 4]), Unstructured::new(bytes));
    for _ in 0..100 {
        let (false, Ok(step)) = (input.is_empty(), input.arbitrary()) else { break };
        host.step(step);
        host.check();
    }
});

/// A token, and the error code of each partition.
type Reply = (u64, Vec<i16>);

struct Host {
    store: Store,
    max_bytes: usize,
    wall: i64,
    token: u64,
    /// The id of each topic that exists.
    topics: [Option<[u8; 16]>; 2],
    log: Vec<Entry>,
    durable: usize,
    /// Each write that is not durable: where it ends, and the reply that waits for it.
    writes: VecDeque<(usize, Option<Reply>)>,
}

impl Host {
    fn new(max_bytes: usize) -> Self {
        let retention = Duration::from_millis(RETENTION_MS as u64);
        let config =
            Config::new().with_partitions(1).with_max_metadata(2).with_max_bytes(max_bytes);
        let mut host = Self {
            store: Store::new(config.with_retention(retention)).unwrap(),
            max_bytes,
            wall: 0,
            token: 0,
            topics: [None; 2],
            log: Vec::new(),
            durable: 0,
            writes: VecDeque::new(),
        };
        host.restart(&[]);
        host.step(Step::CreateTopic(false));
        host
    }

    fn step(&mut self, step: Step) {
        self.token += 1;
        match step {
            Step::Commit { group, topic, by_id, producer, rows, refused } => {
                let producer = (producer % 4 < 2).then(|| Producer::new((producer % 4).into(), 0));
                self.commit(pick(GROUPS, group), topic, by_id, producer, rows, refused);
            }
            Step::Delete { group, topic, partition, subscribed } => {
                let key = (pick(GROUPS, group), pick(TOPICS, topic), i32::from(partition % 3));
                let exists = pick(self.topics, topic).is_some() && key.2 < PARTITIONS;
                let error = if exists { i16::from(subscribed) * 86 } else { 3 };
                let mut deletion = Deletion::new(key.0);
                deletion.add(Topic::Name(key.1), [key.2]);
                self.store.handle_delete(self.token, deletion, Ok(()), |_| subscribed);
                self.expect_tombstones(|k| k == key && error == 0, Some(vec![error]));
            }
            Step::Marker { producer, marker } => {
                self.store.handle_marker(self.token, 0, Producer::new(producer.into(), 0), marker);
                assert_eq!(self.append(Some(vec![])), [Entry::Marker(producer.into(), marker)]);
            }
            Step::DeleteGroup(group) => {
                self.store.delete_group(pick(GROUPS, group));
                self.expect_tombstones(|key| key.0 == pick(GROUPS, group), None);
            }
            Step::DeleteTopic(topic) => {
                let id = self.topics[usize::from(topic)].take();
                self.store.delete_topic(pick(TOPICS, topic));
                self.expect_topic_to_go(pick(TOPICS, topic), id);
            }
            Step::CreateTopic(topic) => {
                let id = u128::from(self.token).to_be_bytes();
                let former = self.topics[usize::from(topic)].replace(id);
                self.store.set_topic(pick(TOPICS, topic), id, PARTITIONS);
                match former {
                    Some(_) => self.expect_topic_to_go(pick(TOPICS, topic), former),
                    None => self.expect_tombstones(|_| false, None),
                }
            }
            Step::Expire { group, emptied, subscribed } => {
                let subscribed = subscribed.map(|topic| pick(TOPICS, topic));
                self.expire(pick(GROUPS, group), emptied.map(i64::from), subscribed);
            }
            Step::Wait(ms) => self.wall += i64::from(ms),
            Step::Durable(count) => {
                for _ in 0..usize::from(count % 4).min(self.writes.len()) {
                    let (end, reply) = self.writes.pop_front().unwrap();
                    self.durable = end;
                    self.store.handle_durable(0, end as i64);
                    assert_eq!(self.reply(), reply);
                }
            }
            Step::Fail => {
                self.store.handle_write_failed(0, 15);
                self.expect_failures(15);
            }
            Step::Restart { compact } => {
                let durable = &self.log[..self.durable];
                self.restart(&if compact { model::compacted(durable) } else { durable.to_vec() });
            }
            Step::RestartFromSnapshot => {
                let snapshot = self.store.snapshot(0).unwrap().map(|(p, record)| entry(p, record));
                self.restart(&snapshot.collect::<Vec<_>>());
            }
        }
    }

    fn commit(
        &mut self,
        group: &'static str,
        topic: bool,
        by_id: bool,
        producer: Option<Producer>,
        rows: [u8; 2],
        refused: bool,
    ) {
        let (name, id) = (pick(TOPICS, topic), pick(self.topics, topic));
        let rows = rows.map(|n| {
            let offset = Offset::new(n.into()).with_metadata(METADATA[usize::from(n / 3 % 3)]);
            (i32::from(n % 3), offset)
        });
        let mut commit = producer.into_iter().fold(Commit::new(group), Commit::with_producer);
        commit.add(if by_id { Topic::Id(id.unwrap_or([9; 16])) } else { Topic::Name(name) }, rows);
        self.store.resolve(&mut commit);
        let is_full = self.store.check_room(&commit).is_err();
        let grows = rows.iter().any(|&(partition, new)| {
            let old = model::committed(&self.log[..self.durable], (group, name, partition));
            let is_larger = old.is_none_or(|old| old.metadata().len() < new.metadata().len());
            partition < PARTITIONS && new.metadata() != "long" && (is_larger || producer.is_some())
        });
        assert!(!is_full || grows && self.store.held_bytes() + 5000 > self.max_bytes);

        let error = |&(partition, offset): &(i32, Offset<'_>)| match id {
            None if by_id => 100,
            None => 3,
            Some(_) if partition >= PARTITIONS => 3,
            Some(_) if refused => 22,
            Some(_) if is_full => 44,
            Some(_) if offset.metadata() == "long" => 12,
            Some(_) => 0,
        };
        let accepted = rows.iter().filter(|row| error(row) == 0).map(|&(partition, offset)| {
            let value = offset.with_commit_time(self.wall).with_topic_id(id.unwrap());
            Entry::Record(producer, (group, name, partition), Some(value))
        });
        let expected: Vec<_> = accepted.collect();

        let verdict = if refused { Err(22) } else { Ok(()) };
        self.store.handle_commit(self.wall, self.token, commit, verdict);
        assert_eq!(self.append(Some(rows.iter().map(error).collect())), expected);
    }

    fn expire(&mut self, group: &'static str, emptied: Option<i64>, subscribed: Option<&str>) {
        let value = |key| model::committed(&self.log[..self.durable], key);
        let is_due = |key: Key| {
            let age = |value: Offset<'_>| self.wall - emptied.unwrap_or(value.commit_time());
            value(key).is_some_and(|value| age(value) >= RETENTION_MS)
                && Some(key.1) != subscribed
                && !self.is_unstable(key)
        };
        let (due, rest): (Vec<_>, Vec<_>) =
            keys().filter(|key| key.0 == group).partition(|&key| is_due(key));
        let nothing_left = rest.iter().all(|&key| value(key).is_none() && !self.is_unstable(key));

        let retention = emptied.map_or(Retention::SinceCommit, Retention::SinceEmpty);
        let said = self.store.expire(self.wall, group, retention, |t| Some(t) == subscribed);
        assert_eq!(said, nothing_left);
        self.expect_tombstones(|key| due.contains(&key), None);
    }

    fn restart(&mut self, log: &[Entry]) {
        self.store.load(0);
        self.expect_failures(16);
        for entry in log {
            match *entry {
                Entry::Record(producer, (group, topic, partition), value) => {
                    assert!(self.store.replay(
                        0,
                        producer,
                        &Record::new(group, topic, partition, value)
                    ));
                }
                Entry::Marker(id, marker) => assert!(self.store.replay_marker(0, id, marker)),
            }
        }
        self.store.finish_load(0);
    }

    /// Appends and returns what the last request wrote. If that is nothing, its reply is due now.
    fn append(&mut self, errors: Option<Vec<i16>>) -> Vec<Entry> {
        let start = self.log.len();
        let mut reply = errors.map(|errors| (self.token, errors));
        while let Some(write) = self.store.poll_write() {
            let (id, producer) = (write.id(), write.producer());
            self.log.extend(write.records().map(|record| entry(producer, record)));
            self.log.extend(write.marker().map(|m| Entry::Marker(producer.unwrap().id(), m)));
            self.store.handle_appended(id, self.log.len() as i64);
            self.writes.push_back((self.log.len(), reply.take()));
        }
        assert_eq!(self.reply(), reply);
        self.log[start..].to_vec()
    }

    /// Only `doomed` keys get tombstones, and nothing of them is left in the log.
    fn expect_tombstones(&mut self, doomed: impl Fn(Key) -> bool, errors: Option<Vec<i16>>) {
        for entry in self.append(errors) {
            assert!(matches!(entry, Entry::Record(None, key, None) if doomed(key)), "{entry:?}");
        }
        for key in keys().filter(|&key| doomed(key)) {
            assert!(model::committed(&self.log, key).is_none());
            assert!(!model::is_pending(&self.log, key));
        }
    }

    /// The offsets of a topic go, but those that carry another id than its own stay.
    fn expect_topic_to_go(&mut self, topic: &str, id: Option<[u8; 16]>) {
        let spared = |&key: &Key| {
            let mut live = model::live(&self.log[..self.durable], key);
            live.any(|value| id.is_some_and(|id| id != value.topic_id()))
        };
        let spared = Vec::from_iter(keys().filter(spared));
        self.expect_tombstones(|key| key.1 == topic && !spared.contains(&key), None);
    }

    fn expect_failures(&mut self, error: i16) {
        self.log.truncate(self.durable);
        for (token, _) in self.writes.drain(..).filter_map(|(_, reply)| reply) {
            let (answered, reply) = self.store.poll_reply().unwrap();
            assert_eq!((answered, reply.error()), (token, error));
        }
    }

    fn reply(&mut self) -> Option<Reply> {
        let (answered, reply) = self.store.poll_reply()?;
        let errors = reply.topics().iter().flat_map(|topic| topic.partitions()).map(|(_, e)| e);
        Some((answered, errors.collect()))
    }

    fn is_unstable(&self, key: Key) -> bool {
        let (durable, rest) = self.log.split_at(self.durable);
        model::is_pending(durable, key)
            || rest.iter().any(|entry| matches!(entry, Entry::Record(_, k, Some(_)) if *k == key))
    }

    /// A store that has only ever been given the live offsets counts them from scratch.
    fn check_bytes(&self) {
        let mut fresh = Store::new(Config::new().with_partitions(1)).unwrap();
        fresh.load(0);
        self.store
            .snapshot(0)
            .unwrap()
            .for_each(|(p, record)| assert!(fresh.replay(0, p, &record)));
        let counts = (self.store.held_bytes(), self.store.pending_bytes());
        assert!(fresh.held_bytes() <= self.max_bytes.min(counts.0));
        assert!(!self.writes.is_empty() || counts == (fresh.held_bytes(), 0));
    }

    fn check(&mut self) {
        assert!(self.store.poll_reply().is_none());
        self.check_bytes();
        for key @ (group, topic, partition) in keys() {
            let id = pick(self.topics, topic == TOPICS[1]);
            let value = model::committed(&self.log[..self.durable], key)
                .filter(|value| id.is_none_or(|id| id == value.topic_id()));
            let stable = if self.is_unstable(key) { Err(88) } else { Ok(value) };
            for (stability, expected) in
                [(Stability::Any, Ok(value)), (Stability::Required, stable)]
            {
                let offsets = self.store.fetch(group, stability).unwrap();
                assert_eq!(offsets.get(Topic::Name(topic), partition), expected, "{key:?}");
                let listed = offsets.partitions(topic).find(|&(p, _)| p == partition);
                assert_eq!(listed.map(|(_, found)| found.map(Some)), value.map(|_| expected));
            }
        }
    }
}

fn pick<T: Copy>(two: [T; 2], second: bool) -> T {
    two[usize::from(second)]
}

fn keys() -> impl Iterator<Item = Key> {
    let of_group =
        |g| TOPICS.into_iter().flat_map(move |t| (0..PARTITIONS).map(move |p| (g, t, p)));
    GROUPS.into_iter().flat_map(of_group)
}

fn entry(producer: Option<Producer>, record: Record<'_>) -> Entry {
    let intern = |all: &[&'static str], text: &str| *all.iter().find(|t| **t == text).unwrap();
    let key =
        (intern(&GROUPS, record.group()), intern(&TOPICS, record.topic()), record.partition());
    let value = record.value().map(|v| v.with_metadata(intern(&METADATA, v.metadata())));
    Entry::Record(producer, key, value)
}
