//! How far a consumer group or a share group is behind.

use std::{collections::BTreeMap, string::String, vec::Vec};

use super::{
    Admin, Call, Error, GroupProtocol, Member, TopicPartition, groups::is_not_found,
    offsets::OffsetSpec, retry::Context,
};

type Table = BTreeMap<TopicPartition, Lag>;

/// How far a group is behind in a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lag {
    /// The committed offset, or a share group's start offset, if there is one.
    pub committed: Option<i64>,
    /// The high watermark, or why it is not known. One partition without a leader does not hide the
    /// others. A share group's start offset that cannot be read is reported here too.
    pub end: Result<i64, Error>,
    /// The id of the member that owns the partition, if any. In a share group none does.
    pub owner: Option<String>,
    /// What only a share group has.
    pub share: Option<ShareLag>,
}

/// The part of a [`Lag`] that only a share group has.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShareLag {
    /// The broker's count, as in [`ShareOffset::lag`](super::ShareOffset::lag).
    pub unfinished: Option<i64>,
    /// The ids of the members that are assigned the partition, in order.
    pub members: Vec<String>,
}

impl Lag {
    /// The number of offsets from the commit to the end, if both are known.
    ///
    /// A share group finishes records out of order. From Kafka 4.2 those are not counted.
    pub fn offsets(&self) -> Option<i64> {
        let unfinished = self.share.as_ref().and_then(|share| share.unfinished);
        unfinished.or_else(|| Some(self.end.as_ref().ok()?.saturating_sub(self.committed?)))
    }
}

impl Admin {
    /// A consumer group's or a share group's lag in each partition for which it has an offset or a
    /// member. A group that does not exist is refused with `GROUP_ID_NOT_FOUND`.
    pub fn lag(&self, group: &str) -> Call<'static, BTreeMap<TopicPartition, Lag>> {
        let id = String::from(group);
        self.call(|cx| async move {
            match cx.describe_group(&id).await {
                Ok(group) if group.protocol == GroupProtocol::Share => {
                    cx.share_group_lag(&id, group.members).await
                }
                Ok(group) => cx.consumer_group_lag(&id, group.members).await,
                // A group of a type that cannot be described may have offsets all the same.
                Err(error) if is_not_found(&error) => {
                    let table = cx.consumer_group_lag(&id, Vec::new()).await?;
                    if table.is_empty() { Err(error) } else { Ok(table) }
                }
                Err(error) => Err(error),
            }
        })
    }
}

impl Context {
    async fn consumer_group_lag(&self, group: &str, members: Vec<Member>) -> Result<Table, Error> {
        // The commits are read before the ends, so that a busy group is never ahead of them.
        let commits = self.committed_offsets(group).await?;
        let mut members = by_partition(members);
        let keys = commits.keys().chain(members.keys()).cloned().collect();
        let ends = self.offsets_by_spec(keys, OffsetSpec::End).await;
        let rows = ends.into_iter().map(|(key, end)| {
            let committed = commits.get(&key).map(|commit| commit.offset);
            let owner = members.remove(&key).and_then(|mut ids| ids.pop());
            (key, Lag { committed, end, owner, share: None })
        });
        Ok(rows.collect())
    }

    async fn share_group_lag(&self, group: &str, members: Vec<Member>) -> Result<Table, Error> {
        let first_answer = self.all_share_offsets(group).await?;
        let mut members = by_partition(members);
        let keys = first_answer.keys().chain(members.keys()).cloned().collect();
        let ends = self.offsets_by_spec(keys, OffsetSpec::End).await;
        // Retrying a partition without a leader takes until the deadline, so it comes after the
        // ends of the others have been read.
        let mut starts = self.retry_share_offsets(group, first_answer).await;
        let rows = ends.into_iter().map(|(key, end)| {
            let (start, end) = match starts.remove(&key).transpose() {
                Ok(start) => (start.flatten(), end),
                Err(error) => (None, end.and(Err(error))),
            };
            let share = Some(ShareLag {
                unfinished: start.and_then(|it| it.lag),
                members: members.remove(&key).unwrap_or_default(),
            });
            (key, Lag { committed: start.map(|it| it.start), end, owner: None, share })
        });
        Ok(rows.collect())
    }
}

/// The ids of the members that are assigned each partition.
fn by_partition(members: Vec<Member>) -> BTreeMap<TopicPartition, Vec<String>> {
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        for key in member.partitions {
            ids.entry(key).or_default().push(member.id.clone());
        }
    }
    ids
}
