//! What a test can see of share groups, and do to them.

use std::time::Duration;

use kafka_wire::ErrorCode;

use super::partition::Run;
use super::{Member, Partition, Sessions, ShareRecordState};
use crate::error::quoted;
use crate::settings::{Change, Resource};
use crate::{Cluster, Error};

/// A partition as one share group sees it.
#[derive(Clone, Copy, Debug)]
pub struct SharePartitionSummary<'a> {
    start: i64,
    runs: &'a [Run],
    is_stored: bool,
    log_end: i64,
}

/// A record from the start offset on that has been acquired at some time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShareRecord {
    /// Its offset.
    pub offset: i64,
    /// Where it stands, and who holds it.
    pub state: ShareRecordState,
    /// How often it has been delivered.
    pub delivery_count: i16,
}

impl<'a> SharePartitionSummary<'a> {
    /// The start offset. Every record before it is finished, or was never for this group.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// Whether the start offset would survive a change of leader. As on Kafka, that is so only
    /// after the first acknowledgement, release or expiry, or once an administrator has set it.
    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    /// Each offset from the start to the last that has been acquired.
    pub fn records(&self) -> impl Iterator<Item = ShareRecord> + use<'a> {
        let is_new =
            |run: &Run| run.state == ShareRecordState::Available && run.delivery_count == 0;
        let len = self.runs.iter().rposition(|run| !is_new(run)).map_or(0, |last| last + 1);
        self.runs[..len].iter().flat_map(|Run { offsets, state, delivery_count }| {
            let delivery_count = *delivery_count;
            offsets.clone().map(move |offset| ShareRecord {
                offset,
                state: state.clone(),
                delivery_count,
            })
        })
    }

    /// How many offsets of the log, from the start offset on, are not finished.
    pub fn lag(&self) -> i64 {
        let finished = self.runs.iter().filter(|run| run.state.is_finished());
        let finished: i64 = finished.map(|run| run.offsets.end - run.offsets.start).sum();
        (self.log_end - self.start - finished).max(0)
    }
}

impl Cluster {
    /// A share group's view of a partition; none until the group fetches from it or is given a
    /// start offset.
    pub fn share_partition(
        &self,
        group: &str,
        topic: &str,
        partition: i32,
    ) -> Option<SharePartitionSummary<'_>> {
        self.share_partition_by_id(group, (self.topic_id(topic)?, partition))
    }

    pub(crate) fn share_partition_by_id(
        &self,
        group: &str,
        partition: Partition,
    ) -> Option<SharePartitionSummary<'_>> {
        let state = self.shares.partitions.get(&(partition, group.into()))?;
        let (runs, log_end) = (&state.runs, self.log_by_id(partition).ok()?.end());
        Some(SharePartitionSummary {
            start: state.start,
            runs,
            is_stored: state.is_stored,
            log_end,
        })
    }

    /// The partitions in a member's share session on a node, if it has one there. Those of deleted
    /// topics are left out.
    pub fn share_session(&self, node: i32, group: &str, member: &str) -> Option<Vec<(&str, i32)>> {
        let sessions = &self.running_node(node).ok()?.share_sessions;
        let partitions = sessions.partitions(&Member { group: group.into(), id: member.into() })?;
        let named = |&(id, index): &Partition| Some((self.topic_names.get(&id)?.as_str(), index));
        Some(partitions.iter().filter_map(named).collect())
    }

    /// Makes every node forget its share sessions. The locks stay until they end.
    pub fn forget_share_sessions(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.share_sessions = Sessions::default());
    }

    /// Gives a group a setting of its own, such as `share.auto.offset.reset`, as
    /// IncrementalAlterConfigs does. The group need not exist.
    pub fn set_group_setting(&mut self, group: &str, name: &str, value: &str) -> Result<(), Error> {
        let resource = Resource::group(group);
        let values = self.settings.of(resource).clone();
        let values = self.settings.check(resource, values, [(name, Change::Set(value))])?;
        self.settings.replace(resource, values);
        Ok(())
    }

    /// Sets a share group's start offset as an administrator does, which needs a group without
    /// members. A missing group is created.
    pub fn set_share_start(
        &mut self,
        now: Duration,
        group: &str,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> Result<(), Error> {
        self.change(now, |cluster| {
            cluster.log(topic, partition)?;
            let partition = (cluster.topic(topic)?.id, partition);
            (cluster.coordinator_node(group).ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE))
                .and_then(|node| {
                    let groups = &mut cluster.nodes[node as usize].groups;
                    groups.validate_share_offsets(cluster.now, group).map_err(ErrorCode::new)
                })
                .and_then(|()| cluster.store_share_start(group, partition, offset))
                .map_err(|it| Error::new(it, format!("group {} refused: {it}", quoted(group))))
        })
    }
}
