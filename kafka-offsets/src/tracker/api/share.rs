//! For a member of a share group that keeps its topics, leaders and pauses in a tracker.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    share::{Commits, Failure},
    tracker::{CommitError, CommitId, CommitReport, CommitResult, ReadToken, view::Rows},
};

impl<S: Storage> Tracker<S> {
    /// As [`lose`](Self::lose), for a host that has the partition's token and not its name.
    pub fn lose_at(&mut self, now: Duration, token: ReadToken) {
        if let Some(slot) = self.table.find_by_token(token) {
            self.hand_over.lose(slot, &mut self.table, &mut self.cx);
        }
        self.lose(now, []);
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
