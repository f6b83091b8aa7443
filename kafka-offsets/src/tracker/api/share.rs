//! For a member of a share group that keeps its topics, leaders and pauses in a tracker.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    share::{Commits, Failure},
    tracker::{CommitError, CommitId, CommitReport, CommitResult, partition::metadata, view::Rows},
};

impl<S: Storage> Tracker<S> {
    /// As [`lose`](Self::lose), by the partition's [index](crate::tracker::ReadToken::index). A token
    /// would not do, as it counts only for a partition that has a position.
    pub fn lose_at(&mut self, now: Duration, index: usize) {
        if self.table.slots().contains(&index) {
            self.hand_over.lose(index, &mut self.table, &mut self.cx);
        }
        self.lose(now, []);
    }

    /// As [`handle_leader_lost`](Self::handle_leader_lost), by the partition's index.
    pub fn handle_leader_lost_at(&mut self, index: usize, successor: Option<(i32, i32)>) {
        if self.table.rows().get(index).is_some_and(|row| row.ownership.is_owned()) {
            let partition = &mut self.table.partition_mut(index, &mut self.cx);
            metadata::handle_leader_lost(partition, successor);
        }
    }

    /// Gives a share group's commits the form of any others, if its partitions have their
    /// [indexes](crate::tracker::ReadToken::index) from this tracker. One that has been forgotten
    /// since has an empty name and the number -1.
    pub fn report_of(&self, commits: &Commits) -> CommitReport<'_> {
        let rows = Rows::of(&self.table);
        let failure = commits.failure.map(|Failure { index, offset, outcome }| {
            let view = index.filter(|it| self.table.slots().contains(it)).map(|it| rows.at(it));
            let (topic, partition) = view.map_or(("", -1), |it| (it.topic(), it.partition()));
            CommitResult {
                topic,
                partition,
                offset,
                result: Err(CommitError::Unconfirmed(outcome)),
            }
        });
        let (after, last) = (CommitId(commits.ids.start.0 - 1), CommitId(commits.ids.end.0 - 1));
        CommitReport::new(after, last, rows.slice(0..0).matching(|_| false)).with_failure(failure)
    }
}
