//! Topics, and what a test can do to their logs.

use std::time::Duration;

use kafka_wire::ErrorCode;

use crate::error::quoted;
use crate::placement::Placement;
use crate::settings::{Resource, Values};
use crate::{Cluster, Error, Log, batch, limits};

pub(crate) const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub(crate) const MAX_NAME_LEN: usize = 249;

#[derive(Clone, Debug)]
pub(crate) struct Topic {
    pub(crate) id: [u8; 16],
    pub(crate) logs: Vec<Log>,
    /// That of new partitions.
    pub(crate) replication_factor: usize,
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
            let placement = Placement::InTurn(cluster.topic(name)?.replication_factor);
            cluster.add_partitions(name, partitions, placement);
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
            let batch = batch::build(cluster.wall(), None, &entries)?;
            cluster.append_to(topic, partition, &batch)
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
        self.change(now, |cluster| cluster.append_to(topic, partition, batch))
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
            cluster.change_log(topic, partition, |log| {
                log.truncate(offset);
                Ok(log.end())
            })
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
        self.change(now, |cluster| {
            cluster.change_log(topic, partition, |log| log.delete_before(before))
        })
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
            cluster.change_log(topic, partition, |log| {
                log.fetch_refusal = code;
                Ok(())
            })
        })
    }

    /// A topic's id, if it exists.
    pub fn topic_id(&self, name: &str) -> Option<[u8; 16]> {
        self.topics.get(name).map(|topic| topic.id)
    }

    /// A partition.
    pub fn log(&self, topic: &str, partition: i32) -> Result<&Log, Error> {
        self.topic(topic)?;
        self.find_log(topic, partition).map_err(|_| unknown_partition(topic, partition))
    }

    /// Without the cost of a reason, which a request could incur for each of many partitions.
    pub(crate) fn find_log(&self, topic: &str, partition: i32) -> Result<&Log, ErrorCode> {
        let log =
            self.topics.get(topic).and_then(|it| it.logs.get(partition.cast_unsigned() as usize));
        log.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&Topic, Error> {
        self.topics.get(name).ok_or_else(|| {
            let reason = format!("there is no topic {}", quoted(name));
            Error::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, reason)
        })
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
        let log = self.find_log(topic, partition)?;
        log.check_leader(node, epoch).map(|()| log)
    }

    pub(crate) fn log_mut(&mut self, topic: &str, partition: i32) -> Result<&mut Log, Error> {
        self.logs_changed = true;
        let logs = self.topics.get_mut(topic).map(|topic| &mut topic.logs);
        let log = logs.and_then(|logs| logs.get_mut(partition.cast_unsigned() as usize));
        log.ok_or_else(|| unknown_partition(topic, partition))
    }

    /// Changes a partition that is not the coordinators' own, and counts its memory anew.
    pub(crate) fn change_log<T>(
        &mut self,
        topic: &str,
        partition: i32,
        change: impl FnOnce(&mut Log) -> Result<T, Error>,
    ) -> Result<T, Error> {
        check_not_internal(topic)?;
        let log = self.log_mut(topic, partition)?;
        let (epoch, start, end) = (log.epoch(), log.start(), log.end());
        let (before, result, after) = (log.memory(), change(log), log.memory());
        let has_only_grown = (epoch, start) == (log.epoch(), log.start());
        self.log_bytes = self.log_bytes - before + after;
        if !has_only_grown {
            self.follow_log((self.topics[topic].id, partition), epoch, end);
        }
        result
    }

    pub(crate) fn append_to(
        &mut self,
        topic: &str,
        partition: i32,
        batch: &[u8],
    ) -> Result<i64, Error> {
        let room = self.room_in_logs();
        self.change_log(topic, partition, |log| log.append(batch, room))
    }

    pub(crate) fn room_in_logs(&self) -> usize {
        self.limits.log_bytes.saturating_sub(self.log_bytes)
    }

    pub(crate) fn elect(
        &mut self,
        topic: &str,
        partition: i32,
        leader: Option<i32>,
    ) -> Result<(), Error> {
        if topic == OFFSETS_TOPIC {
            self.log_mut(topic, partition)?.elect(leader);
            self.begin_load(partition);
            return Ok(());
        }
        self.change_log(topic, partition, |log| {
            log.elect(leader);
            Ok(())
        })
    }

    pub(crate) fn check_new_topic(&self, name: &str, partitions: i32) -> Result<(), Error> {
        check_name(name)?;
        if self.topics.contains_key(name) {
            let reason = format!("topic {name:?} already exists");
            return Err(Error::new(ErrorCode::TOPIC_ALREADY_EXISTS, reason));
        }
        if self.folded_names.contains(&fold(name)) {
            let reason = format!("{name:?} differs from another topic only in '.' and '_'");
            return Err(Error::new(ErrorCode::INVALID_TOPIC_EXCEPTION, reason));
        }
        limits::check(self.topics.len() + 1, "topics", self.limits.topics, "sim.max.topics")
            .map_err(|reason| Error::new(ErrorCode::POLICY_VIOLATION, reason))?;
        self.check_partition_count(0, partitions)
    }

    pub(crate) fn check_growth(&self, name: &str, partitions: i32) -> Result<(), Error> {
        check_not_internal(name)?;
        self.check_partition_count(self.topic(name)?.logs.len(), partitions)
    }

    fn check_partition_count(&self, current: usize, wanted: i32) -> Result<(), Error> {
        let invalid = |reason| Error::new(ErrorCode::INVALID_PARTITIONS, reason);
        let added = usize::try_from(wanted).map_or(0, |wanted| wanted.saturating_sub(current));
        if added == 0 {
            return Err(invalid(format!(
                "the topic needs more than {current} partitions, not {wanted}"
            )));
        }
        let total = self.partition_count + added;
        limits::check(total, "partitions", self.limits.partitions, "sim.max.partitions")
            .map_err(invalid)
    }

    pub(crate) fn add_topic(&mut self, name: &str, partitions: i32) -> Result<[u8; 16], Error> {
        self.check_new_topic(name, partitions)?;
        Ok(self.place_topic(name, partitions, Placement::InTurn(self.replication_factor)))
    }

    /// The name and the count have been checked.
    pub(crate) fn place_topic(
        &mut self,
        name: &str,
        partitions: i32,
        placement: Placement,
    ) -> [u8; 16] {
        let (id, replication_factor) =
            (self.rng.u128(1..).to_be_bytes(), placement.replication_factor());
        self.topics.insert(name.into(), Topic { id, logs: Vec::new(), replication_factor });
        self.topic_names.insert(id, name.into());
        self.folded_names.insert(fold(name));
        self.add_partitions(name, partitions, placement);
        id
    }

    /// The topic exists, and the count has been checked.
    pub(crate) fn add_partitions(&mut self, name: &str, partitions: i32, placement: Placement) {
        let replicas = self.replicas(placement, self.topics[name].logs.len(), partitions as usize);
        let leaders = Vec::from_iter(replicas.iter().map(|it| self.first_running(it)));
        self.partition_count += replicas.len();
        let Some(topic) = self.topics.get_mut(name) else { return };
        topic.logs.reserve_exact(replicas.len());
        topic
            .logs
            .extend(replicas.into_iter().zip(leaders).map(|(it, leader)| Log::new(it, leader)));
        for node in &mut self.nodes {
            node.groups.set_topic(name, topic.id, partitions);
        }
    }

    pub(crate) fn remove_topic(&mut self, name: &str) -> Result<(), Error> {
        check_not_internal(name)?;
        let id = self.topic(name)?.id;
        let logs = self.topics.remove(name).map(|topic| topic.logs).unwrap_or_default();
        self.partition_count -= logs.len();
        self.log_bytes -= logs.iter().map(Log::memory).sum::<usize>();
        self.settings.replace(Resource::topic(name), Values::new());
        self.folded_names.remove(&fold(name));
        self.topic_names.remove(&id);
        self.shares.delete_topic(id);
        self.logs_changed = true;
        for node in &mut self.nodes {
            node.groups.delete_topic(name);
        }
        Ok(())
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if matches!(name, "" | "." | "..") || name.len() > MAX_NAME_LEN || !name.bytes().all(is_legal) {
        let reason = format!(
            "{} is not a topic name: use up to {MAX_NAME_LEN} letters, digits, '.', '_' and '-'",
            quoted(name)
        );
        return Err(Error::new(ErrorCode::INVALID_TOPIC_EXCEPTION, reason));
    }
    Ok(())
}

fn fold(name: &str) -> String {
    name.replace('.', "_")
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
