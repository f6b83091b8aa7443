//! The same requests, in every version, to a real broker and to our store.

use anyhow::{Context as _, Result, ensure};
use interop::{Connection, Context, WAIT_LIMIT};
use kafka_offsets::log::{Marker, Offset, Producer, Record};
use kafka_offsets::store::{Config, Reply, Store};
use kafka_offsets::wire::server;
use kafka_wire::messages::offset_commit_request::*;
use kafka_wire::messages::offset_delete_request::*;
use kafka_wire::messages::offset_fetch_request::*;
use kafka_wire::messages::txn_offset_commit_request::*;
use kafka_wire::messages::*;
use kafka_wire::{List, Message};
use xtask::process;

use super::log::{self, Log};

/// A name and an id.
type Topic<'a> = (&'a str, [u8; 16]);

const MISSING: Topic<'_> = ("no-such-topic", [7; 16]);

/// One partition of a fetch's answer.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fetched {
    topic: (String, [u8; 16]),
    partition: i32,
    pub offset: i64,
    leader_epoch: i32,
    metadata: Option<String>,
    pub error: i16,
}

/// The partitions of a response's topics, sorted, since Kafka's order is that of a hash table.
macro_rules! rows {
    ($topics:expr, |$topic:ident, $partition:ident| $row:expr) => {{
        let mut rows = Vec::new();
        for $topic in $topics {
            rows.extend($topic.partitions().iter().map(|$partition| $row));
        }
        rows.sort();
        rows
    }};
}

fn fetched(response: OffsetFetchResponse<'_>) -> (i16, Vec<Fetched>) {
    macro_rules! row {
        ($name:expr, $id:expr, $p:ident) => {
            Fetched {
                topic: ($name.into(), $id),
                partition: $p.partition_index(),
                offset: $p.committed_offset(),
                leader_epoch: $p.committed_leader_epoch(),
                metadata: $p.metadata().map(String::from),
                error: $p.error_code(),
            }
        };
    }
    match response.groups().first() {
        Some(g) => (g.error_code(), rows!(g.topics(), |t, p| row!(t.name(), t.topic_id(), p))),
        None => {
            (response.error_code(), rows!(response.topics(), |t, p| row!(t.name(), [0; 16], p)))
        }
    }
}

/// `message` as its receiver sees it: without what `version` cannot carry.
fn received<'a, 'b, M: Message<'b>>(
    message: &impl Message<'a>,
    version: i16,
    bytes: &'b mut Vec<u8>,
) -> Result<M> {
    message.encode_to_vec(version, bytes)?;
    Ok(M::decode(bytes, version)?)
}

/// Checks every form of OffsetFetch for `group`, and returns the answers.
pub fn compare_fetches(
    broker: &mut Connection,
    store: &Store,
    group: &str,
    topic: Topic<'_>,
) -> Result<Vec<Vec<Fetched>>> {
    let indexes = List::of(&[0, 1, 2, 3, 4]);
    let one = [topic, MISSING].map(|(name, _)| {
        OffsetFetchRequestTopic::new().with_name(name).with_partition_indexes(indexes)
    });
    let many = [topic, MISSING].map(|(name, id)| {
        let topic = OffsetFetchRequestTopics::new().with_name(name).with_topic_id(id);
        topic.with_partition_indexes(indexes)
    });
    let mut answers = Vec::new();
    for version in 1..=10 {
        for (listed, stable) in [(true, false), (false, false), (true, true), (false, true)] {
            if (!listed && version < 2) || (stable && version < 7) {
                continue;
            }
            let asked = OffsetFetchRequestGroup::new().with_group_id(group);
            let groups = [asked.with_topics(listed.then_some(List::of(&many)))];
            let request = OffsetFetchRequest::new().with_require_stable(stable);
            let request = match version {
                ..8 => request.with_group_id(group).with_topics(listed.then_some(List::of(&one))),
                _ => request.with_groups(List::of(&groups)),
            };
            let (mut bytes, mut out) = (Vec::new(), Vec::new());
            let request = received(&request, version, &mut bytes)?;
            server::write_fetch_reply(store, &request, version, |_, _, _| Ok(()), &mut out)?;
            let ours = fetched(Message::decode(&out, version)?);
            let theirs = fetched(broker.call(&request, version)?);
            ensure!(ours == theirs, "v{version} {request:?}\nours: {ours:?}\nKafka: {theirs:?}");
            answers.push(ours.1);
        }
    }
    Ok(answers)
}

pub fn answer_and_write_as_the_broker(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    let (name, group) = (cx.topic(&kafka, 4)?.name, cx.unique_name());
    let mut broker = Connection::open(&kafka.bootstrap())?;
    log::await_coordinator(&mut broker, &group, &name)?;
    let mut store = Store::new(Config::new().with_partitions(log::PARTITIONS.try_into()?))?;
    let topic = (&*name, log::copy_topics(&mut broker, &mut store, &name)?);
    store.load(store.partition_of(&group));
    store.finish_load(store.partition_of(&group));

    let mut both = Both { broker, store, group: &group, topic, written: Vec::new(), fetches: 0 };
    (2..=10).try_for_each(|version| both.commit(version))?;
    (0..=6).try_for_each(|version| both.transact(version))?;
    both.delete()?;

    let mut theirs = Vec::new();
    for entry in Log::read(&mut both.broker)?.0.values().flatten() {
        let record = entry.offset_record()?.filter(|record| record.group() == group);
        theirs.extend(record.map(|record| describe(entry.producer, record)));
    }
    let ours = both.written;
    let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
    ensure!(ours == theirs, "{} and {} records differ: {difference:#?}", ours.len(), theirs.len());
    println!("{} records and {} fetches are as the broker's", ours.len(), both.fetches);
    Ok(())
}

/// A record, with its times counted from its commit.
fn describe(producer: Option<Producer>, record: Record<'_>) -> String {
    let relative = |value: Offset<'_>| {
        let expiry = (value.expire_time() != -1).then(|| value.expire_time() - value.commit_time());
        let value = value.with_commit_time(0).with_expire_time(expiry.unwrap_or(-1));
        format!("v{} {value:?}", record.value_version())
    };
    let key = (record.key_type(), record.topic(), record.partition());
    format!("{:?} {key:?} {:?}", producer.map(|p| p.id()), record.value().map(relative))
}

struct Both<'a> {
    broker: Connection,
    store: Store,
    group: &'a str,
    topic: Topic<'a>,
    /// What our store has written.
    written: Vec<String>,
    fetches: usize,
}

impl Both<'_> {
    /// Partition 4 does not exist, and the metadata of 2 just fits while that of 3 does not.
    fn partitions(version: i16) -> [(i32, i64, Option<String>); 5] {
        let metadata = [None, Some("m"), Some(&"é".repeat(4096)), Some(&"😀".repeat(2049)), None]
            .map(|text| text.map(String::from));
        std::array::from_fn(|p| (p as i32, i64::from(version) * 10 + p as i64, metadata[p].clone()))
    }

    fn commit(&mut self, version: i16) -> Result<()> {
        let partitions = Self::partitions(version);
        let rows = partitions.each_ref().map(|(partition, offset, metadata)| {
            OffsetCommitRequestPartition::new()
                .with_partition_index(*partition)
                .with_committed_offset(*offset)
                .with_committed_leader_epoch(3)
                .with_committed_metadata(metadata.as_deref())
        });
        let topics = [self.topic, MISSING].map(|(name, id)| {
            let topic = OffsetCommitRequestTopic::new().with_name(name).with_topic_id(id);
            topic.with_partitions(List::of(&rows))
        });
        let request = OffsetCommitRequest::new()
            .with_group_id(self.group)
            .with_retention_time_ms(if version == 3 { 3_600_000 } else { -1 })
            .with_topics(List::of(&topics));
        let (mut bytes, mut out) = (Vec::new(), Vec::new());
        let request = received(&request, version, &mut bytes)?;
        self.store.handle_commit(1, 0, server::read_commit(&request, version), Ok(()));
        server::write_commit_reply(&self.reply()?, version, &mut out)?;
        let errors = |response: OffsetCommitResponse<'_>| {
            rows!(response.topics(), |t, p| format!("{} {:?} {p:?}", t.name(), t.topic_id()))
        };
        let ours = errors(Message::decode(&out, version)?);
        let theirs = errors(self.broker.call(&request, version)?);
        self.compare(&format!("OffsetCommit v{version}"), ours, theirs)
    }

    fn transact(&mut self, version: i16) -> Result<()> {
        let id = format!("{}-{version}", self.group);
        let producer = self.begin(&id)?;
        let partitions = Self::partitions(100 + version);
        let rows = partitions.each_ref().map(|(partition, offset, metadata)| {
            TxnOffsetCommitRequestPartition::new()
                .with_partition_index(*partition)
                .with_committed_offset(*offset)
                .with_committed_leader_epoch(4)
                .with_committed_metadata(metadata.as_deref())
        });
        let topics = [self.topic, MISSING].map(|(name, id)| {
            let topic = TxnOffsetCommitRequestTopic::new().with_name(name).with_topic_id(id);
            topic.with_partitions(List::of(&rows))
        });
        let request = TxnOffsetCommitRequest::new()
            .with_transactional_id(&id)
            .with_group_id(self.group)
            .with_producer_id(producer.id())
            .with_producer_epoch(producer.epoch())
            .with_topics(List::of(&topics));
        let (mut bytes, mut out) = (Vec::new(), Vec::new());
        let request = received(&request, version, &mut bytes)?;
        self.store.handle_commit(1, 0, server::read_txn_commit(&request, version), Ok(()));
        server::write_txn_commit_reply(&self.reply()?, version, &mut out)?;
        let errors = |response: TxnOffsetCommitResponse<'_>| {
            rows!(response.topics(), |t, p| format!("{} {:?} {p:?}", t.name(), t.topic_id()))
        };
        let ours = errors(Message::decode(&out, version)?);
        let theirs = errors(self.broker.call(&request, version)?);
        self.compare(&format!("TxnOffsetCommit v{version}"), ours, theirs)?;

        let marker = if version % 3 == 1 { Marker::Abort } else { Marker::Commit };
        self.store.handle_marker(0, self.store.partition_of(self.group), producer, marker);
        self.reply()?;
        self.end(&id, producer, marker)?;
        self.compare_fetches()
    }

    fn delete(&mut self) -> Result<()> {
        let rows = [0, 3, 4].map(|p| OffsetDeleteRequestPartition::new().with_partition_index(p));
        let topics = [self.topic, MISSING].map(|(name, _)| {
            OffsetDeleteRequestTopic::new().with_name(name).with_partitions(List::of(&rows))
        });
        let request = OffsetDeleteRequest::new().with_group_id(self.group);
        let request = request.with_topics(List::of(&topics));
        self.store.handle_delete(0, server::read_deletion(&request), Ok(()), |_| false);
        let mut out = Vec::new();
        server::write_deletion_reply(&self.reply()?, 0, &mut out)?;
        let errors = |response: OffsetDeleteResponse<'_>| {
            rows!(response.topics(), |t, p| format!("{} {p:?}", t.name()))
        };
        let ours = errors(Message::decode(&out, 0)?);
        let theirs = errors(self.broker.call(&request, 0)?);
        self.compare("OffsetDelete", ours, theirs)
    }

    /// Opens a transaction on the broker, with our group in it.
    fn begin(&mut self, id: &str) -> Result<Producer> {
        let find = FindCoordinatorRequest::new().with_key(id).with_key_type(1);
        let init = InitProducerIdRequest::new().with_transactional_id(Some(id));
        let producer = process::wait_for("a producer id", WAIT_LIMIT, || {
            if self.broker.call(&find, 1)?.error_code() != 0 {
                return Ok(None);
            }
            let got = self.broker.call(&init.with_transaction_timeout_ms(600_000), 1)?;
            let producer = Producer::new(got.producer_id(), got.producer_epoch());
            Ok((got.error_code() == 0).then_some(producer))
        })?;
        let add = AddOffsetsToTxnRequest::new()
            .with_transactional_id(id)
            .with_group_id(self.group)
            .with_producer_id(producer.id())
            .with_producer_epoch(producer.epoch());
        ensure!(self.broker.call(&add, 1)?.error_code() == 0, "cannot add the group");
        Ok(producer)
    }

    /// Ends a transaction on the broker, and waits for its marker to take effect.
    fn end(&mut self, id: &str, producer: Producer, marker: Marker) -> Result<()> {
        let end = EndTxnRequest::new()
            .with_transactional_id(id)
            .with_producer_id(producer.id())
            .with_producer_epoch(producer.epoch())
            .with_committed(marker == Marker::Commit);
        ensure!(self.broker.call(&end, 1)?.error_code() == 0, "cannot end the transaction");
        let fetch = OffsetFetchRequest::new().with_group_id(self.group).with_topics(None);
        process::wait_for("the marker", WAIT_LIMIT, || {
            let (_, rows) = fetched(self.broker.call(&fetch.with_require_stable(true), 7)?);
            Ok(rows.iter().all(|row| row.error == 0).then_some(()))
        })
    }

    fn reply(&mut self) -> Result<Reply> {
        while let Some(write) = self.store.poll_write() {
            self.written.extend(write.records().map(|record| describe(write.producer(), record)));
            let (id, partition) = (write.id(), write.partition());
            self.store.handle_appended(id, self.written.len() as i64);
            self.store.handle_durable(partition, self.written.len() as i64);
        }
        self.store.poll_reply().map(|(_, reply)| reply).context("our store gave no reply")
    }

    fn compare(&mut self, what: &str, ours: Vec<String>, theirs: Vec<String>) -> Result<()> {
        ensure!(ours == theirs, "{what}\nours: {ours:#?}\nKafka: {theirs:#?}");
        self.compare_fetches().with_context(|| format!("after {what}"))
    }

    fn compare_fetches(&mut self) -> Result<()> {
        self.fetches +=
            compare_fetches(&mut self.broker, &self.store, self.group, self.topic)?.len();
        Ok(())
    }
}
