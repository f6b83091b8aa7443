//! The calls that ask for commits, and those that say how they stand.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        error::Error,
        event::CommitId,
        message::LastAnswer,
        position::{NO_ID, Position},
        view::PartitionView,
    },
};

impl<S: Storage> Tracker<S> {
    /// Commits what is processed. In in-order mode that includes the held record. After a seek
    /// to the start, the end or a time, it waits for that position and commits it.
    ///
    /// Exactly one [`CommitReport`](crate::tracker::CommitReport) covers the id. To commit
    /// synchronously, keep the tracker running until [`is_complete`](Self::is_complete).
    pub fn commit(&mut self, now: Duration) -> CommitId {
        self.ack_held();
        self.commit_acked(now)
    }

    /// As [`commit`](Self::commit), but the held record stays unfinished: for a timer or a
    /// worker, which cannot speak for it.
    pub fn commit_acked(&mut self, now: Duration) -> CommitId {
        self.committer.commit(now, &mut self.table, &mut self.cx)
    }

    /// Commits these positions, each of which names the next record to read. It acks nothing, and does
    /// not move delivery.
    ///
    /// A position may lie before the committed one, or beyond what is processed. Later commits do not
    /// go below it, unless the application seeks, gives another, or hears that the log has lost its
    /// position. The call is refused as a whole if a partition is not ours, or a position has the id of
    /// another topic.
    pub fn commit_offsets(
        &mut self,
        now: Duration,
        offsets: &[(&str, i32, Position)],
    ) -> Result<CommitId, Error> {
        offsets.iter().try_for_each(|entry| self.find_to_commit(entry).map(drop))?;
        for entry in offsets {
            let slot = self.find_to_commit(entry)?;
            self.table.partition_mut(slot, &mut self.cx).commit_given(entry.2.into());
        }
        Ok(self.committer.commit_given(now, self.table.rows_mut(), &mut self.cx))
    }

    fn find_to_commit(
        &self,
        &(topic, partition, position): &(&str, i32, Position),
    ) -> Result<usize, Error> {
        // After a loss the offsets are those of the former assignment, even if the partition is back.
        let slot = self.table.find_owned(topic, partition);
        let slot =
            slot.filter(|_| !self.was_just_lost(topic, partition)).ok_or(Error::NotAssigned)?;
        let ids =
            [position.topic_id(), self.table.topics.get(self.table.rows()[slot].topic()).id()];
        if position.offset() < 0 {
            Err(Error::Invalid { rule: "an offset cannot be negative" })
        } else if !ids.contains(&NO_ID) && ids[0] != ids[1] {
            Err(Error::Invalid { rule: "the position is one in an earlier topic of that name" })
        } else {
            Ok(slot)
        }
    }

    /// Whether a commit has ended, well or not.
    pub fn is_complete(&self, commit: CommitId) -> bool {
        commit <= self.committer.last_completed()
    }

    /// Sets the text that is stored with this partition's commits, for as long as it is ours.
    pub fn set_commit_metadata(
        &mut self,
        topic: &str,
        partition: i32,
        metadata: &str,
    ) -> Result<(), Error> {
        if self.was_just_lost(topic, partition) {
            return Ok(());
        }
        let slot = self.table.find_owned(topic, partition).ok_or(Error::NotAssigned)?;
        self.table.set_commit_metadata(slot, metadata)
    }

    /// Says whether the coordinator takes topic ids in commits (OffsetCommit v10), which is assumed
    /// until then. If it does not, a commit may [want metadata](Self::wants_metadata) first.
    pub fn set_commits_have_topic_ids(&mut self, have_ids: bool) {
        self.topic_check.set_commits_have_topic_ids(have_ids);
    }

    /// A partition whose commit the coordinator has neither accepted nor refused for good, and the
    /// last answer that it got. An automatic commit that has timed out counts, as it will be made
    /// again.
    pub fn unanswered_commit(&self) -> Option<(PartitionView<'_>, LastAnswer)> {
        let is_repeated = self.cx.config().commits_on_timer();
        let view = self.partitions().iter().find(|view| {
            let commit = &view.row().commit;
            commit.is_unsent()
                || commit.in_flight().is_some()
                || (is_repeated && commit.has_timed_out())
        })?;
        Some((view, view.row().commit.last_answer()))
    }

    /// A number that changes whenever the coordinator has accepted or refused all of a commit.
    /// While it changes, an [unanswered commit](Self::unanswered_commit) is a new one each time.
    pub fn answered_commits(&self) -> u32 {
        self.committer.answered_rounds()
    }
}
