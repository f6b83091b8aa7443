//! A group's committed offsets.

use std::{collections::BTreeMap, format, string::String, vec::Vec};

use kafka_wire::{
    ErrorCode, List,
    messages::{
        OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest, OffsetDeleteResponse,
        OffsetFetchRequest, OffsetFetchResponse,
        offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic},
        offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic},
    },
};

use super::{
    Admin, BatchCall, Call, Destination, Error, Partitions, Reply, TopicPartition,
    call::{Outcomes, all},
    failure::{Cause, Effect},
    offsets::{OffsetSpec, by_topic, check_offsets, collect, offset_table},
    reply::{Answer, fail_all},
    retry::{Context, Operation, To},
};

const HAS_MEMBERS: &str = "the group has members, so stop them first";
const IS_NO_CONSUMER_GROUP: &str =
    "it is no consumer group; a share group is moved by set_share_offsets or reset_share_offsets";

/// What a group has committed for a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// The offset of the next record to read.
    pub offset: i64,
    /// The leader epoch of the record before it, if that was given.
    pub leader_epoch: Option<i32>,
    /// The text that was stored with it.
    pub metadata: String,
}

/// Where [`Admin::reset_offsets`] or [`Admin::reset_share_offsets`] moves a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reset {
    /// To the first record that is still there.
    First,
    /// To the end, so that only new records are read.
    End,
    /// To the first record at or after this time in milliseconds since 1970, or else to the end.
    Time(i64),
}

impl Admin {
    /// All of a group's commits. A group that does not exist has none. It needs Kafka 0.10.2.
    ///
    /// A share group does not commit. See [`share_offsets`](Self::share_offsets).
    pub fn committed_offsets(
        &self,
        group: &str,
    ) -> Call<'static, BTreeMap<TopicPartition, Commit>> {
        let group = String::from(group);
        self.call(|cx| async move { cx.committed_offsets(&group).await })
    }

    /// Commits these offsets for a group, which must have no members. They are not checked against
    /// the log.
    ///
    /// A missing group is created as a consumer group. For a share group, use
    /// [`set_share_offsets`](Self::set_share_offsets).
    pub fn set_offsets(
        &self,
        group: &str,
        offsets: impl IntoIterator<Item = ((impl Into<String>, i32), i64)>,
    ) -> BatchCall<TopicPartition, i64> {
        let (group, offsets) = (String::from(group), offset_table(offsets));
        BatchCall(self.call(|cx| async move {
            check_offsets(&offsets)?;
            Ok(cx.commit(&group, &offsets).await)
        }))
    }

    /// Moves a group, which must have no members, and gives its new offsets. If any of them cannot
    /// be looked up, nothing is moved.
    pub fn reset_offsets(
        &self,
        group: &str,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
        to: Reset,
    ) -> BatchCall<TopicPartition, i64> {
        let (group, partitions) = (String::from(group), collect(partitions));
        BatchCall(self.call(move |cx| async move {
            let offsets = cx.offsets_for_reset(partitions, to).await?;
            Ok(cx.commit(&group, &offsets).await)
        }))
    }

    /// Deletes a group's commits for partitions of topics to which no member is subscribed. It
    /// needs Kafka 2.4.
    pub fn delete_offsets(
        &self,
        group: &str,
        partitions: impl IntoIterator<Item: Into<Partitions>>,
    ) -> BatchCall<TopicPartition, ()> {
        let (group, partitions) = (String::from(group), collect(partitions));
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|(topic, partition)| {
                    format!("delete the offset of group {group:?} for {topic}-{partition}")
                },
                effect: Effect::Repeatable,
                to: To::One(Destination::group(&group)),
                write: &|keys, out| {
                    let rows = by_topic(keys, |key| {
                        OffsetDeleteRequestPartition::new().with_partition_index(key.1)
                    });
                    let topics = rows.iter().map(|(name, rows)| {
                        OffsetDeleteRequestTopic::new()
                            .with_name(name)
                            .with_partitions(List::of(rows))
                    });
                    let request = OffsetDeleteRequest::new().with_group_id(&group);
                    out.send(&request.with_topics(List::from_iterator(&topics)), 0..=0)
                },
                read: &|keys, reply| {
                    let response: OffsetDeleteResponse<'_> = reply.read()?;
                    if let Err(cause) = Cause::check(response.error_code(), None) {
                        return fail_all(keys, &cause);
                    }
                    let mut answers = Vec::new();
                    for topic in response.topics() {
                        for row in topic.partitions() {
                            answers.push((
                                (topic.name().into(), row.partition_index()),
                                Cause::check(row.error_code(), None),
                            ));
                        }
                    }
                    Ok(answers)
                },
            };
            Ok(cx.run(cx.expand(partitions).await?, operation).await)
        }))
    }
}

impl Context {
    pub async fn offsets_for_reset(
        &self,
        partitions: Vec<Partitions>,
        to: Reset,
    ) -> Result<BTreeMap<TopicPartition, i64>, Error> {
        let keys = self.expand(partitions).await?;
        // The ends are read before the search, so that a record which comes between the two is
        // not skipped.
        let spec = if to == Reset::First { OffsetSpec::First } else { OffsetSpec::End };
        let mut offsets = all(self.offsets_by_spec(keys.clone(), spec).await)?;
        if let Reset::Time(unix_ms) = to {
            let found = all(self.offsets_at(keys, unix_ms).await?)?;
            offsets.extend(found.into_iter().filter_map(|(key, it)| Some((key, it?.offset))));
        }
        Ok(offsets)
    }

    pub async fn committed_offsets(
        &self,
        group: &str,
    ) -> Result<BTreeMap<TopicPartition, Commit>, Error> {
        let action = format!("read the offsets of group {group:?}");
        let request = OffsetFetchRequest::new().with_group_id(group).with_topics(None);
        self.run_one(
            (&action, Effect::Read),
            Destination::group(group),
            &|out| out.send(&request, 2..=7),
            &read_commits,
        )
        .await
    }

    async fn commit(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, i64>,
    ) -> Outcomes<TopicPartition, i64> {
        let operation = Operation {
            action: &|(topic, partition)| {
                format!("set the offset of group {group:?} for {topic}-{partition}")
            },
            effect: Effect::Repeatable,
            to: To::One(Destination::group(group)),
            write: &|keys, out| {
                let rows = by_topic(keys, |key| {
                    OffsetCommitRequestPartition::new()
                        .with_partition_index(key.1)
                        .with_committed_offset(offsets[key])
                });
                let topics = rows.iter().map(|(name, rows)| {
                    OffsetCommitRequestTopic::new().with_name(name).with_partitions(List::of(rows))
                });
                let request = OffsetCommitRequest::new().with_group_id(group);
                out.send(&request.with_topics(List::from_iterator(&topics)), 2..=9)
            },
            read: &|_, reply| {
                let mut answers = Vec::new();
                for topic in reply.read::<OffsetCommitResponse<'_>>()?.topics() {
                    for row in topic.partitions() {
                        let key = (topic.name().into(), row.partition_index());
                        let Some(&offset) = offsets.get(&key) else { continue };
                        let advice = match ErrorCode::new(row.error_code()) {
                            ErrorCode::UNKNOWN_MEMBER_ID => Some(HAS_MEMBERS),
                            ErrorCode::GROUP_ID_NOT_FOUND => Some(IS_NO_CONSUMER_GROUP),
                            _ => None,
                        };
                        answers
                            .push((key, Cause::check(row.error_code(), advice).map(|()| offset)));
                    }
                }
                Ok(answers)
            },
        };
        self.run(offsets.keys().cloned().collect(), operation).await
    }
}

fn read_commits(reply: &Reply) -> Answer<BTreeMap<TopicPartition, Commit>> {
    let response: OffsetFetchResponse<'_> = reply.read()?;
    let (mut status, mut commits) = (Cause::check(response.error_code(), None), BTreeMap::new());
    for topic in response.topics() {
        for row in topic.partitions() {
            status = status.and(Cause::check(row.error_code(), None));
            let commit = Commit {
                offset: row.committed_offset(),
                leader_epoch: Some(row.committed_leader_epoch()).filter(|&epoch| epoch >= 0),
                metadata: row.metadata().unwrap_or_default().into(),
            };
            if commit.offset >= 0 {
                commits.insert((topic.name().into(), row.partition_index()), commit);
            }
        }
    }
    Ok(status.map(|()| commits))
}
