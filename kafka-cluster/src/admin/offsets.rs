//! What the leaders of partitions know and do: offsets, and deleting records.

use std::{collections::BTreeMap, format, string::String, vec::Vec};

use kafka_wire::{
    List,
    messages::{
        DeleteRecordsRequest, DeleteRecordsResponse, ListOffsetsRequest, ListOffsetsResponse,
        delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic},
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
    },
};

use super::{
    Admin, BatchCall, Destination, Error, ErrorKind, TopicPartition,
    call::{Outcomes, all},
    failure::{Cause, Effect},
    retry::{Context, Operation, To},
};

/// All partitions of a topic, from its name; or one of them, from a name and a number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partitions {
    topic: String,
    partition: Option<i32>,
}

impl From<&str> for Partitions {
    fn from(topic: &str) -> Self {
        String::from(topic).into()
    }
}

impl From<&String> for Partitions {
    fn from(topic: &String) -> Self {
        topic.clone().into()
    }
}

impl From<String> for Partitions {
    fn from(topic: String) -> Self {
        Self { topic, partition: None }
    }
}

impl<T: Into<String>> From<(T, i32)> for Partitions {
    fn from((topic, partition): (T, i32)) -> Self {
        Self { topic: topic.into(), partition: Some(partition) }
    }
}

/// The record that a search by time has found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimedOffset {
    /// Its offset.
    pub offset: i64,
    /// Its timestamp, in milliseconds since 1970.
    pub timestamp: i64,
}

/// Which of a log's offsets to ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OffsetSpec {
    First,
    End,
    Stable,
}

const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

impl Admin {
    /// The offset of the first record that each partition still has, or would have.
    pub fn first_offsets(
        &self,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
    ) -> BatchCall<TopicPartition, i64> {
        self.offsets_by_spec(collect(partitions), OffsetSpec::First)
    }

    /// The offset after each partition's last record: its high watermark.
    pub fn end_offsets(
        &self,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
    ) -> BatchCall<TopicPartition, i64> {
        self.offsets_by_spec(collect(partitions), OffsetSpec::End)
    }

    /// The end of each partition for a `read_committed` consumer, which is before any open
    /// transaction: its last stable offset.
    pub fn stable_offsets(
        &self,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
    ) -> BatchCall<TopicPartition, i64> {
        self.offsets_by_spec(collect(partitions), OffsetSpec::Stable)
    }

    /// The first record of each partition whose timestamp is at least `unix_ms`, if there is one.
    pub fn offsets_at(
        &self,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
        unix_ms: i64,
    ) -> BatchCall<TopicPartition, Option<TimedOffset>> {
        let partitions = collect(partitions);
        BatchCall(self.call(move |cx| async move {
            cx.offsets_at(cx.expand(partitions).await?, unix_ms).await
        }))
    }

    /// Deletes each partition's records before the given offset, and gives its new first offset.
    pub fn delete_records(
        &self,
        before: impl IntoIterator<Item = ((impl Into<String>, i32), i64)>,
    ) -> BatchCall<TopicPartition, i64> {
        let before = offset_table(before);
        BatchCall(self.call(|cx| async move {
            // Kafka takes -1 for the end, and sent twice that would delete what came in between.
            check_offsets(&before)?;
            let operation = Operation {
                action: &|(topic, partition)| format!("delete records of {topic}-{partition}"),
                effect: Effect::Repeatable,
                to: To::Each(leader),
                write: &|keys, out| {
                    let rows = by_topic(keys, |key| {
                        DeleteRecordsPartition::new()
                            .with_partition_index(key.1)
                            .with_offset(before[key])
                    });
                    let topics = rows.iter().map(|(name, rows)| {
                        DeleteRecordsTopic::new().with_name(name).with_partitions(List::of(rows))
                    });
                    let request = DeleteRecordsRequest::new().with_timeout_ms(out.timeout_ms());
                    out.send(&request.with_topics(List::from_iterator(&topics)), 0..=2)
                },
                read: &|_, reply| {
                    let mut answers = Vec::new();
                    for topic in reply.read::<DeleteRecordsResponse<'_>>()?.topics() {
                        for row in topic.partitions() {
                            let answer =
                                Cause::check(row.error_code(), None).map(|()| row.low_watermark());
                            answers.push(((topic.name().into(), row.partition_index()), answer));
                        }
                    }
                    Ok(answers)
                },
            };
            Ok(cx.run(before.keys().cloned().collect(), operation).await)
        }))
    }

    fn offsets_by_spec(
        &self,
        partitions: Vec<Partitions>,
        spec: OffsetSpec,
    ) -> BatchCall<TopicPartition, i64> {
        BatchCall(self.call(move |cx| async move {
            Ok(cx.offsets_by_spec(cx.expand(partitions).await?, spec).await)
        }))
    }
}

impl Context {
    /// Each partition that is meant.
    pub async fn expand(&self, partitions: Vec<Partitions>) -> Result<Vec<TopicPartition>, Error> {
        let (mut keys, mut whole) = (Vec::new(), Vec::new());
        for Partitions { topic, partition } in partitions {
            match partition {
                Some(partition) => keys.push((topic, partition)),
                None => whole.push(topic),
            }
        }
        for (name, topic) in all(self.describe_topics(whole).await)? {
            keys.extend(topic.partitions.iter().map(|it| (name.clone(), it.partition)));
        }
        Ok(keys)
    }

    pub async fn offsets_by_spec(
        &self,
        keys: Vec<TopicPartition>,
        spec: OffsetSpec,
    ) -> Outcomes<TopicPartition, i64> {
        let timestamp = if spec == OffsetSpec::First { EARLIEST } else { LATEST };
        self.list_offsets(keys, timestamp, spec == OffsetSpec::Stable, |found| {
            found.map(|it| it.offset).ok_or(Cause::LeftOut)
        })
        .await
    }

    pub async fn offsets_at(
        &self,
        keys: Vec<TopicPartition>,
        unix_ms: i64,
    ) -> Result<Outcomes<TopicPartition, Option<TimedOffset>>, Error> {
        // Kafka gives such times other meanings.
        if unix_ms < 0 {
            let message = format!("a time is in milliseconds since 1970, and cannot be {unix_ms}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(self.list_offsets(keys, unix_ms, false, Ok).await)
    }

    async fn list_offsets<V>(
        &self,
        keys: Vec<TopicPartition>,
        timestamp: i64,
        is_read_committed: bool,
        value: fn(Option<TimedOffset>) -> Result<V, Cause>,
    ) -> Outcomes<TopicPartition, V> {
        // Version 0 finds a time only to the segment, and version 1 knows no transactions.
        let oldest = if is_read_committed { 2 } else { i16::from(timestamp >= 0) };
        let operation = Operation {
            action: &|(topic, partition)| format!("list the offsets of {topic}-{partition}"),
            effect: Effect::Read,
            to: To::Each(leader),
            write: &|keys, out| {
                let row = ListOffsetsPartition::new().with_timestamp(timestamp);
                let rows = by_topic(keys, |key| row.with_partition_index(key.1));
                let topics = rows.iter().map(|(name, rows)| {
                    ListOffsetsTopic::new().with_name(name).with_partitions(List::of(rows))
                });
                let request = ListOffsetsRequest::new()
                    .with_replica_id(-1)
                    .with_isolation_level(is_read_committed.into())
                    .with_timeout_ms(out.timeout_ms());
                out.send(&request.with_topics(List::from_iterator(&topics)), oldest..=10)
            },
            read: &|_, reply| {
                let mut answers = Vec::new();
                for topic in reply.read::<ListOffsetsResponse<'_>>()?.topics() {
                    for row in topic.partitions() {
                        let offset = row.old_style_offsets().first().unwrap_or(row.offset());
                        let found = (offset >= 0)
                            .then_some(TimedOffset { offset, timestamp: row.timestamp() });
                        let answer =
                            Cause::check(row.error_code(), None).and_then(|()| value(found));
                        answers.push(((topic.name().into(), row.partition_index()), answer));
                    }
                }
                Ok(answers)
            },
        };
        self.run(keys, operation).await
    }
}

fn leader((topic, partition): &TopicPartition) -> Destination<'_> {
    Destination::Leader(topic, *partition)
}

pub(super) fn collect(partitions: impl IntoIterator<Item: Into<Partitions>>) -> Vec<Partitions> {
    partitions.into_iter().map(Into::into).collect()
}

pub(super) fn offset_table(
    offsets: impl IntoIterator<Item = ((impl Into<String>, i32), i64)>,
) -> BTreeMap<TopicPartition, i64> {
    offsets
        .into_iter()
        .map(|((topic, partition), offset)| ((topic.into(), partition), offset))
        .collect()
}

pub(super) fn check_offsets(offsets: &BTreeMap<TopicPartition, i64>) -> Result<(), Error> {
    offsets.iter().find(|(_, offset)| **offset < 0).map_or(
        Ok(()),
        |((topic, partition), offset)| {
            let message =
                format!("the offset for {topic}-{partition} is {offset}, and cannot be negative");
            Err(Error::new(ErrorKind::InvalidArgument, message))
        },
    )
}

/// A row for each of `keys`, which are in order, under its topic.
pub(super) fn by_topic<R>(
    keys: &[TopicPartition],
    row: impl Fn(&TopicPartition) -> R,
) -> Vec<(&str, Vec<R>)> {
    keys.chunk_by(|a, b| a.0 == b.0)
        .map(|keys| (&*keys[0].0, keys.iter().map(&row).collect()))
        .collect()
}
