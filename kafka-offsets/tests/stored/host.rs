//! A host with one log partition, whose disk finishes when the story says so.

use kafka_offsets::log::{Marker, Offset, Producer};
use kafka_offsets::store::{Commit, Config, Reply, Stability, Store, Topic};

pub const GROUP: &str = "billing";
pub const ORDERS: [u8; 16] = [1; 16];
pub const DAY: i64 = 24 * 60 * 60 * 1000;

pub struct Host {
    pub store: Store,
    pub wall: i64,
    pub end: i64,
    /// What each appended write held: `topic/partition=offset` or `topic/partition deleted`.
    pub log: Vec<String>,
}

impl Host {
    /// Serves the topics `orders` and `refunds`, of four partitions each.
    pub fn new() -> Self {
        let mut host = Self::loading();
        host.store.finish_load(0);
        host
    }

    pub fn loading() -> Self {
        Self::loading_with(Config::new())
    }

    pub fn loading_with(config: Config) -> Self {
        let mut store = Store::new(config.with_partitions(1)).unwrap();
        store.set_topic("orders", ORDERS, 4);
        store.set_topic("refunds", [2; 16], 4);
        store.load(0);
        Self { store, wall: 1000, end: 0, log: Vec::new() }
    }

    pub fn send(&mut self, commit: Commit) {
        self.store.handle_commit(self.wall, 0, commit, Ok(()));
    }

    /// Commits durably, and returns each partition's error code.
    pub fn commit(&mut self, commit: Commit) -> Vec<i16> {
        self.send(commit);
        self.flush();
        errors(&self.store.poll_reply().unwrap().1)
    }

    pub fn end_transaction(&mut self, producer: Producer, marker: Marker) {
        self.store.handle_marker(0, 0, producer, marker);
        self.flush();
        assert_eq!(self.store.poll_reply().unwrap().1.error(), 0);
    }

    pub fn append(&mut self) -> i64 {
        while let Some(write) = self.store.poll_write() {
            self.log.extend(write.records().map(|record| {
                let key = format!("{}/{}", record.topic(), record.partition());
                match record.value() {
                    Some(value) => format!("{key}={}", value.offset()),
                    None => format!("{key} deleted"),
                }
            }));
            let id = write.id();
            self.end += 1;
            self.store.handle_appended(id, self.end);
        }
        self.end
    }

    pub fn flush(&mut self) {
        let end = self.append();
        self.store.handle_durable(0, end);
    }

    pub fn value(&self, topic: &str, partition: i32) -> Option<Offset<'_>> {
        let offsets = self.store.fetch(GROUP, Stability::Any).unwrap();
        offsets.get(Topic::Name(topic), partition).unwrap()
    }

    pub fn offset(&self, topic: &str, partition: i32) -> Option<i64> {
        self.value(topic, partition).map(|value| value.offset())
    }

    pub fn stable(&self, topic: &str, partition: i32) -> Result<Option<i64>, i16> {
        let offsets = self.store.fetch(GROUP, Stability::Required)?;
        Ok(offsets.get(Topic::Name(topic), partition)?.map(|value| value.offset()))
    }

    /// A new host, loaded from this one's snapshot.
    pub fn restored(&self) -> Self {
        let mut host = Self::loading();
        for (producer, record) in self.store.snapshot(0).unwrap() {
            assert!(host.store.replay(0, producer, &record));
        }
        host.store.finish_load(0);
        host
    }
}

pub fn commit(topic: &str, offsets: &[(i32, i64)]) -> Commit {
    let mut commit = Commit::new(GROUP);
    commit.add(Topic::Name(topic), offsets.iter().map(|&(p, offset)| (p, Offset::new(offset))));
    commit
}

pub fn errors(reply: &Reply) -> Vec<i16> {
    reply.topics().iter().flat_map(|topic| topic.partitions()).map(|(_, error)| error).collect()
}
