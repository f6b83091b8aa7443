//! A share group's start offsets (KIP-932).

use std::{collections::BTreeMap, format, string::String, vec::Vec};

use kafka_wire::{
    List,
    messages::{
        AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse,
        DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse,
        alter_share_group_offsets_request::{
            AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
        },
        describe_share_group_offsets_request::{
            DescribeShareGroupOffsetsRequestGroup, DescribeShareGroupOffsetsRequestTopic,
        },
    },
};

use super::{
    Admin, BatchCall, Destination, Error, Partitions, Reply, Reset, TopicPartition,
    call::Outcomes,
    exchange::{Writer, Written},
    failure::{Cause, Effect},
    offsets::{by_topic, check_offsets, collect, offset_table},
    reply::{Answer, fail_all},
    retry::{Context, Operation, To},
};

/// Where a share group stands in a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShareOffset {
    /// The offset of the first record that is not finished. Kafka's answer can trail the last
    /// acknowledgement, so use the lag to see whether the group has finished.
    pub start: i64,
    /// The offsets from there to the end, less those that are finished. It needs Kafka 4.2.
    pub lag: Option<i64>,
}

/// What one reply says of each partition. `None` stands for one that has no start offset yet.
type Rows = BTreeMap<TopicPartition, Result<Option<ShareOffset>, Cause>>;

impl Admin {
    /// All of a share group's start offsets. A partition has none until one is set, or a record of
    /// it has been acknowledged. A group that does not exist has none. It needs Kafka 4.1.
    pub fn share_offsets(&self, group: &str) -> BatchCall<TopicPartition, ShareOffset> {
        let group = String::from(group);
        BatchCall(self.call(|cx| async move {
            let rows = cx.retry_share_offsets(&group, cx.all_share_offsets(&group).await?).await;
            Ok(rows.into_iter().filter_map(|(key, row)| Some((key, row.transpose()?))).collect())
        }))
    }

    /// Sets these start offsets for a share group, which must have no members. A missing group is
    /// created. The offsets are not checked against the log. It needs Kafka 4.1.
    pub fn set_share_offsets(
        &self,
        group: &str,
        offsets: impl IntoIterator<Item = ((impl Into<String>, i32), i64)>,
    ) -> BatchCall<TopicPartition, i64> {
        let (group, offsets) = (String::from(group), offset_table(offsets));
        BatchCall(self.call(|cx| async move {
            check_offsets(&offsets)?;
            Ok(cx.set_share_offsets(&group, &offsets).await)
        }))
    }

    /// Moves a share group as [`set_share_offsets`](Self::set_share_offsets) does, and gives its new
    /// start offsets. If any of them cannot be looked up, nothing is moved.
    pub fn reset_share_offsets(
        &self,
        group: &str,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
        to: Reset,
    ) -> BatchCall<TopicPartition, i64> {
        let (group, partitions) = (String::from(group), collect(partitions));
        BatchCall(self.call(move |cx| async move {
            let offsets = cx.offsets_for_reset(partitions, to).await?;
            Ok(cx.set_share_offsets(&group, &offsets).await)
        }))
    }
}

impl Context {
    /// Every partition that the group has. An error of a single partition is not retried here.
    pub async fn all_share_offsets(&self, group: &str) -> Result<Rows, Error> {
        let action = format!("read the offsets of share group {group:?}");
        let write = |out: &mut Writer<'_>| write_description(group, None, out);
        self.run_one((&action, Effect::Read), Destination::group(group), &write, &read_description)
            .await
            .map_err(explain_unsupported)
    }

    /// Asks again for the partitions that failed. The coordinator asks each partition's leader for
    /// the lag, so one of them can fail alone.
    pub async fn retry_share_offsets(
        &self,
        group: &str,
        rows: Rows,
    ) -> Outcomes<TopicPartition, Option<ShareOffset>> {
        let (mut outcomes, mut failed) = (Outcomes::new(), Vec::new());
        for (key, row) in rows {
            match row {
                Ok(offset) => _ = outcomes.insert(key, Ok(offset)),
                Err(_) => failed.push(key),
            }
        }
        let operation = Operation {
            action: &|(topic, partition)| {
                format!("read the offset of share group {group:?} for {topic}-{partition}")
            },
            effect: Effect::Read,
            to: To::One(Destination::group(group)),
            write: &|keys, out| write_description(group, Some(keys), out),
            read: &|keys, reply| match read_description(reply)? {
                Ok(rows) => Ok(rows.into_iter().collect()),
                Err(cause) => fail_all(keys, &cause),
            },
        };
        outcomes.extend(self.run(failed, operation).await);
        outcomes
    }

    async fn set_share_offsets(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, i64>,
    ) -> Outcomes<TopicPartition, i64> {
        let operation = Operation {
            action: &|(topic, partition)| {
                format!("set the offset of share group {group:?} for {topic}-{partition}")
            },
            effect: Effect::Repeatable,
            to: To::One(Destination::group(group)),
            write: &|keys, out| {
                let rows = by_topic(keys, |key| {
                    AlterShareGroupOffsetsRequestPartition::new()
                        .with_partition_index(key.1)
                        .with_start_offset(offsets[key])
                });
                let topics = rows.iter().map(|(name, rows)| {
                    AlterShareGroupOffsetsRequestTopic::new()
                        .with_topic_name(name)
                        .with_partitions(List::of(rows))
                });
                let request = AlterShareGroupOffsetsRequest::new().with_group_id(group);
                out.send(&request.with_topics(List::from_iterator(&topics)), 0..=0)
            },
            read: &|keys, reply| {
                let response: AlterShareGroupOffsetsResponse<'_> = reply.read()?;
                if let Err(cause) = Cause::check(response.error_code(), response.error_message()) {
                    return fail_all(keys, &cause);
                }
                let mut answers = Vec::new();
                for topic in response.responses() {
                    for row in topic.partitions() {
                        let key = (topic.topic_name().into(), row.partition_index());
                        let Some(&offset) = offsets.get(&key) else { continue };
                        let status = Cause::check(row.error_code(), row.error_message());
                        answers.push((key, status.map(|()| offset)));
                    }
                }
                Ok(answers)
            },
        };
        let outcomes = self.run(offsets.keys().cloned().collect(), operation).await;
        outcomes.into_iter().map(|(key, it)| (key, it.map_err(explain_unsupported))).collect()
    }
}

/// Without `keys` it asks for all partitions.
fn write_description(
    group: &str,
    keys: Option<&[TopicPartition]>,
    out: &mut Writer<'_>,
) -> Written {
    let rows = by_topic(keys.unwrap_or_default(), |key| key.1);
    let topics = rows.iter().map(|(name, partitions)| {
        DescribeShareGroupOffsetsRequestTopic::new()
            .with_topic_name(name)
            .with_partitions(List::of(partitions))
    });
    let groups = [DescribeShareGroupOffsetsRequestGroup::new()
        .with_group_id(group)
        .with_topics(keys.map(|_| List::from_iterator(&topics)))];
    out.send(&DescribeShareGroupOffsetsRequest::new().with_groups(List::of(&groups)), 0..=1)
}

fn read_description(reply: &Reply) -> Answer<Rows> {
    let response: DescribeShareGroupOffsetsResponse<'_> = reply.read()?;
    let Some(group) = response.groups().first() else { return Ok(Err(Cause::LeftOut)) };
    let mut rows = Rows::new();
    for topic in group.topics() {
        for row in topic.partitions() {
            let (start, lag) = (row.start_offset(), Some(row.lag()).filter(|&lag| lag >= 0));
            let offset = (start >= 0).then_some(ShareOffset { start, lag });
            let status = Cause::check(row.error_code(), row.error_message());
            rows.insert(
                (topic.topic_name().into(), row.partition_index()),
                status.map(|()| offset),
            );
        }
    }
    Ok(Cause::check(group.error_code(), group.error_message()).map(|()| rows))
}

fn explain_unsupported(error: Error) -> Error {
    const NEEDS: &str = "share groups need Kafka 4.1 or later, with the feature share.version at 1";
    if error.is_unsupported() { error.with_advice(NEEDS) } else { error }
}
