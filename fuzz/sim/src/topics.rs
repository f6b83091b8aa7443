//! Topics, and what a test can do to their logs.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_wire::ErrorCode;

use crate::error::quoted;
use crate::{Cluster, Error, Log, batch};

pub(crate) const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Of all topics together, so that a typing error in a request cannot exhaust memory.
const MAX_PARTITIONS: usize = 1_000_000;
const MAX_NAME_LEN: usize = 249;

#[derive(Clone, Debug)]
pub(crate) struct Topic {
    pub(crate) id: [u8; 16],
    pub(crate) logs: Vec<Log>,
    /// They are kept for clients to read back, and have no effect.
    pub(crate) settings: BTreeMap<String, String>,
}

impl Cluster {
    /// Makes a topic, and returns its id. One made again under the same name has a new id.
    pub fn create_topic(
        &mut self,
        now: Duration,
        name: &str,
        partitions: i32,
    ) -> Result<[u8; 16], Error> {
        self.change(now, |cluster| cluster.add_topic(name, partitions))
    }

    /// Raises a topic's number of partitions to `partitions`.
    pub fn grow_topic(&mut self, now: Duration, name: &str, partitions: i32) -> Result<(), Error> {
        self.change(now, |cluster| {
            cluster.check_growth(name, partitions)?;
            cluster.add_partitions(name, partitions);
            Ok(())
        })
    }

    /// Deletes a topic with its records and its committed offsets.
    pub fn delete_topic(&mut self, now: Duration, name: &str) -> Result<(), Error> {
        self.change(now, |cluster| cluster.remove_topic(name))
    }

    /// Appends one batch of records with these values, and returns the first one's offset.
    pub fn append(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<i64, Error> {
        let entries: Vec<_> = values.into_iter().map(|v| (None, Some(v.as_ref().into()))).collect();
        self.change(now, |cluster| {
            if entries.is_empty() {
                return cluster.log(topic, partition).map(Log::end);
            }
            let batch = batch::build(cluster.wall(), &entries)?;
            cluster.user_log(topic, partition)?.append(&batch)
        })
    }

    /// Appends any batch of magic 2, and returns its new base offset. Transactional batches and
    /// their markers move the last stable offset and the list of aborted transactions.
    pub fn append_batch(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        batch: &[u8],
    ) -> Result<i64, Error> {
        self.change(now, |cluster| cluster.user_log(topic, partition)?.append(batch))
    }

    /// Makes `node` the partition's leader in a new epoch.
    pub fn move_leader(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        node: i32,
    ) -> Result<(), Error> {
        self.change(now, |cluster| {
            cluster.running_node(node)?;
            cluster.elect(topic, partition, Some(node))
        })
    }

    /// Loses the batch that holds `offset` and all later ones, and starts a new epoch, as an
    /// unclean election does. Returns the new end.
    pub fn truncate(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> Result<i64, Error> {
        self.change(now, |cluster| {
            let log = cluster.user_log(topic, partition)?;
            log.truncate(offset);
            Ok(log.end())
        })
    }

    /// Moves the start of the log up to `before`, as retention does.
    pub fn delete_records(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        before: i64,
    ) -> Result<(), Error> {
        self.change(now, |cluster| cluster.user_log(topic, partition)?.delete_before(before))
    }

    /// Answers every fetch of a partition with this error code, as tiered storage does that cannot
    /// reach its store, or with `None` serves them again.
    pub fn refuse_fetches(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        code: Option<ErrorCode>,
    ) -> Result<(), Error> {
        self.change(now, |cluster| {
            cluster.user_log(topic, partition).map(|log| log.fetch_refusal = code)
        })
    }

    /// A topic's id, if it exists.
    pub fn topic_id(&self, name: &str) -> Option<[u8; 16]> {
        self.topics.get(name).map(|topic| topic.id)
    }

    /// A partition.
    pub fn log(&self, topic: &str, partition: i32) -> Result<&Log, Error> {
        let log = self.topic(topic)?.logs.get(partition.cast_unsigned() as usize);
        log.ok_or_else(|| unknown_partition(topic, partition))
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&Topic, Error> {
        self.topics.get(name).ok_or_else(|| {
            let reason = format!("there is no topic {}", quoted(name));
            Error::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, reason)
        })
    }

    /// Gives an existing topic's setting a value, or with `None` takes it away.
    pub(crate) fn change_setting(&mut self, topic: &str, name: &str, value: Option<&str>) {
        let Some(Topic { settings, .. }) = self.topics.get_mut(topic) else { return };
        match value {
            Some(value) => settings.insert(name.into(), value.into()),
            None => settings.remove(name),
        };
    }

    pub(crate) fn topic_name(&self, id: [u8; 16]) -> Result<&str, Error> {
        let name = self.topic_names.get(&id).map(String::as_str);
        name.ok_or_else(|| Error::new(ErrorCode::UNKNOWN_TOPIC_ID, "no topic has that id"))
    }

    /// A partition that `node` leads, in `epoch` unless that is -1.
    pub(crate) fn led_log(
        &self,
        node: i32,
        topic: &str,
        partition: i32,
        epoch: i32,
    ) -> Result<&Log, ErrorCode> {
        let log = self.log(topic, partition).map_err(|error| error.code())?;
        log.check_leader(node, epoch).map(|()| log)
    }

    pub(crate) fn log_mut(&mut self, topic: &str, partition: i32) -> Result<&mut Log, Error> {
        self.logs_changed = true;
        let logs = self.topics.get_mut(topic).map(|topic| &mut topic.logs);
        let log = logs.and_then(|logs| logs.get_mut(partition.cast_unsigned() as usize));
        log.ok_or_else(|| unknown_partition(topic, partition))
    }

    /// A partition that is not the coordinators' own.
    pub(crate) fn user_log(&mut self, topic: &str, partition: i32) -> Result<&mut Log, Error> {
        check_not_internal(topic)?;
        self.log_mut(topic, partition)
    }

    pub(crate) fn elect(
        &mut self,
        topic: &str,
        partition: i32,
        leader: Option<i32>,
    ) -> Result<(), Error> {
        self.log_mut(topic, partition)?.elect(leader);
        if topic == OFFSETS_TOPIC {
            self.begin_load(partition);
        }
        Ok(())
    }

    pub(crate) fn check_new_topic(&self, name: &str, partitions: i32) -> Result<(), Error> {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if matches!(name, "" | "." | "..")
            || name.len() > MAX_NAME_LEN
            || !name.bytes().all(is_legal)
        {
            let reason = format!(
                "{} is not a topic name: use up to {MAX_NAME_LEN} letters, digits, '.', '_' and '-'",
                quoted(name)
            );
            return Err(Error::new(ErrorCode::INVALID_TOPIC_EXCEPTION, reason));
        }
        if self.topics.contains_key(name) {
            let reason = format!("topic {name:?} already exists");
            return Err(Error::new(ErrorCode::TOPIC_ALREADY_EXISTS, reason));
        }
        self.check_partition_count(0, partitions)
    }

    pub(crate) fn check_growth(&self, name: &str, partitions: i32) -> Result<(), Error> {
        check_not_internal(name)?;
        self.check_partition_count(self.topic(name)?.logs.len(), partitions)
    }

    fn check_partition_count(&self, current: usize, wanted: i32) -> Result<(), Error> {
        let (least, most) = (current + 1, current + MAX_PARTITIONS - self.partition_count);
        if usize::try_from(wanted).is_ok_and(|wanted| (least..=most).contains(&wanted)) {
            return Ok(());
        }
        let reason = format!("the topic can have {least} to {most} partitions, not {wanted}");
        Err(Error::new(ErrorCode::INVALID_PARTITIONS, reason))
    }

    pub(crate) fn add_topic(&mut self, name: &str, partitions: i32) -> Result<[u8; 16], Error> {
        self.check_new_topic(name, partitions)?;
        let id = self.rng.u128(1..).to_be_bytes();
        self.topics.insert(name.into(), Topic { id, logs: Vec::new(), settings: BTreeMap::new() });
        self.topic_names.insert(id, name.into());
        self.add_partitions(name, partitions);
        Ok(id)
    }

    /// The count has been checked. Leaders take turns, from a random node on.
    pub(crate) fn add_partitions(&mut self, name: &str, partitions: i32) {
        let Some(topic) = self.topics.get_mut(name) else { return };
        let (nodes, first) = (&self.nodes, self.rng.u32(..self.nodes.len() as u32) as usize);
        for partition in topic.logs.len()..partitions as usize {
            let replicas = (first + partition..).take(self.replication_factor);
            let replicas = replicas.map(|turn| &nodes[turn % nodes.len()]);
            let leader = replicas.clone().find(|node| node.is_running).map(|node| node.id);
            topic.logs.push(Log::new(replicas.map(|node| node.id).collect(), leader));
            self.partition_count += 1;
        }
        for node in &mut self.nodes {
            node.groups.set_topic(name, topic.id, partitions);
        }
    }

    pub(crate) fn remove_topic(&mut self, name: &str) -> Result<(), Error> {
        check_not_internal(name)?;
        let id = self.topic(name)?.id;
        self.partition_count -= self.topics.remove(name).map_or(0, |topic| topic.logs.len());
        self.topic_names.remove(&id);
        self.logs_changed = true;
        for node in &mut self.nodes {
            node.groups.delete_topic(name);
        }
        Ok(())
    }
}

fn check_not_internal(topic: &str) -> Result<(), Error> {
    if topic == OFFSETS_TOPIC {
        let reason = format!("only the coordinators may change {OFFSETS_TOPIC}");
        return Err(Error::new(ErrorCode::INVALID_TOPIC_EXCEPTION, reason));
    }
    Ok(())
}

fn unknown_partition(topic: &str, partition: i32) -> Error {
    let reason = format!("there is no partition {partition} of {}", quoted(topic));
    Error::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, reason)
}
