//! Migrates offsets out of ZooKeeper through a broker that fails, refuses and loses replies, while
//! consumers come back and commit. The broker's offsets must never move back, and must end up
//! behind ZooKeeper's in no partition.

#![no_main]

use std::collections::BTreeMap;

use arbitrary::Arbitrary;
use kafka_offsets::wire::zookeeper::{commit_request, fetch_request, read_fetch, read_refusals};
use kafka_offsets::zookeeper::{Location, Migration, Step};
use kafka_wire::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_wire::messages::offset_fetch_response::{
    OffsetFetchResponsePartition, OffsetFetchResponseTopic,
};
use kafka_wire::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest, OffsetFetchResponse,
};
use kafka_wire::{List, Message, Sink};

const TOPICS: [&str; 3] = ["a", "b", "c"];

type Key = (&'static str, i32);

#[derive(Arbitrary, Debug)]
struct Story {
    /// Each partition with what ZooKeeper and the broker hold.
    partitions: Vec<(u8, Option<i64>, Option<i64>)>,
    /// One for each request, after which all goes well.
    faults: Vec<Fault>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Fault {
    None,
    /// The partitions whose bits are set get this error code.
    Error(u16, i16),
    /// The request takes effect, and its reply is lost.
    LostReply,
    /// A consumer is in the group: a commit of ours is refused, and it commits this much further.
    Consumer(u8),
}

impl Fault {
    fn error(self, (topic, partition): Key) -> i16 {
        let bit = (i32::from(topic.as_bytes()[0]) * 4 + partition) % 16;
        match self {
            // Version 0 has 3 for a missing node, so no broker gives it for one that exists.
            Self::Error(bits, code) if bits >> bit & 1 == 1 && code != 3 => code,
            _ => 0,
        }
    }
}

#[derive(Default)]
struct Cluster {
    zookeeper: BTreeMap<Key, i64>,
    broker: BTreeMap<Key, i64>,
}

libfuzzer_sys::fuzz_target!(|story: Story| {
    let key = |n: u8| (TOPICS[usize::from(n % 3)], i32::from(n / 3 % 4));
    let mut cluster = Cluster::default();
    for &(n, old, new) in &story.partitions {
        cluster.zookeeper.extend(old.map(|offset| (key(n), offset)));
        cluster.broker.extend(new.map(|offset| (key(n), offset)));
    }
    let mut migration = Migration::new(story.partitions.iter().map(|row| key(row.0)));
    // Two lookups, a commit and the lookup that confirms it, and one for a commit already planned.
    let recovery = [Fault::None; 5];
    for &fault in story.faults.iter().chain(&recovery) {
        match migration.poll_step() {
            Some(Step::Fetch(location, keys)) => {
                let (body, version) = fetch_request(location, "g", &keys, |it, at| encode(it, at));
                let body = cluster.fetch(&body, version, fault);
                let response = OffsetFetchResponse::decode(&body, version).unwrap();
                assert!(read_fetch(location, &response).map(|row| (row.0, row.1)).eq(keys));
                for (topic, partition, found) in read_fetch(location, &response) {
                    if let (Ok(offset), false) = (found, matches!(fault, Fault::LostReply)) {
                        migration.handle_offset(location, topic, partition, offset);
                    }
                }
            }
            Some(Step::Commit(offsets)) => {
                let (body, version) =
                    commit_request(Location::Broker, "g", &offsets, |it, at| encode(it, at));
                let (body, refused) = cluster.commit(&body, version, fault);
                let response = OffsetCommitResponse::decode(&body, version).unwrap();
                assert!(read_refusals(&response).eq(refused));
            }
            None => break,
        }
    }
    assert_eq!(migration.poll_step(), None);
    for (key, &old) in cluster.zookeeper.iter().filter(|(_, old)| **old >= 0) {
        assert!(cluster.broker.get(key) >= Some(&old), "{key:?} is behind");
    }
});

fn encode<'a>(message: &impl Message<'a>, version: i16) -> (Vec<u8>, i16) {
    let mut body = Vec::new();
    message.encode_to_vec(version, &mut body).unwrap();
    (body, version)
}

fn known(name: &str) -> &'static str {
    TOPICS.into_iter().find(|topic| *topic == name).unwrap()
}

impl Cluster {
    fn fetch(&self, body: &[u8], version: i16, fault: Fault) -> Vec<u8> {
        let request = OffsetFetchRequest::decode(body, version).unwrap();
        let (held, missing) = if version == 0 { (&self.zookeeper, 3) } else { (&self.broker, 0) };
        let topics = |out: &mut Sink<OffsetFetchResponseTopic>| {
            for topic in request.topics().unwrap() {
                let partitions = topic.partition_indexes().iter().map(|index| {
                    let key = (known(topic.name()), index);
                    let (error, offset) = match (fault.error(key), held.get(&key)) {
                        (0, Some(&offset)) => (0, offset),
                        (0, None) => (missing, -1),
                        (error, _) => (error, -1),
                    };
                    let row = OffsetFetchResponsePartition::new().with_partition_index(index);
                    row.with_error_code(error).with_committed_offset(offset)
                });
                let head = OffsetFetchResponseTopic::new().with_name(topic.name());
                out.push(head.with_partitions(List::from_iterator(&partitions)));
            }
        };
        encode(&OffsetFetchResponse::new().with_topics(List::from_fn(&topics)), version).0
    }

    /// The reply, and the refusals in it.
    fn commit(
        &mut self,
        body: &[u8],
        version: i16,
        fault: Fault,
    ) -> (Vec<u8>, Vec<(&'static str, i32, i16)>) {
        assert!(version > 0, "ZooKeeper is left as it is");
        let mut rows = Vec::new();
        for topic in OffsetCommitRequest::decode(body, version).unwrap().topics() {
            for row in topic.partitions() {
                let (key, offset) =
                    ((known(topic.name()), row.partition_index()), row.committed_offset());
                assert_eq!(self.zookeeper.get(&key), Some(&offset));
                assert!(offset >= 0 && self.broker.get(&key) < Some(&offset), "{key:?} moves back");
                let (error, stored) = match fault {
                    Fault::Consumer(more) => (25, Some(offset.saturating_add(more.into()))),
                    _ => (fault.error(key), (fault.error(key) == 0).then_some(offset)),
                };
                self.broker.extend(stored.map(|offset| (key, offset)));
                rows.push((key.0, key.1, error));
            }
        }
        let topics = |out: &mut Sink<OffsetCommitResponseTopic>| {
            for &(topic, index, error) in &rows {
                let row = OffsetCommitResponsePartition::new().with_partition_index(index);
                let head = OffsetCommitResponseTopic::new().with_name(topic);
                out.push(head.with_partitions(List::of(&[row.with_error_code(error)])));
            }
        };
        let response = OffsetCommitResponse::new().with_topics(List::from_fn(&topics));
        let body = encode(&response, version).0;
        rows.retain(|row| row.2 != 0);
        (body, rows)
    }
}
