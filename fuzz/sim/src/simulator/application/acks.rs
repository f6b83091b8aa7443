//! Checks on acks that are stored with a commit: what the commit says, and what its next owner skips.

use kafka_consumer::tracker::{CommitPolicy, Position};

use super::Application;
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, Trouble, check, note, verify};
use crate::simulator::ledger::{Entry, RecordId};
use crate::simulator::rule::Rule;
use crate::simulator::setup::{FIXED_METADATA_BYTES, USUAL_METADATA_BYTES};
use crate::simulator::stored_acks::StoredAcks;

/// What a partition was known to have finished beyond the offset at which reading resumed. Any
/// other start forgets it.
#[derive(Clone, Debug, Default)]
pub(super) struct Inherited {
    stored: StoredAcks,
    /// It came back, and what the earlier assignment has finished may count.
    has_late_work: bool,
    /// Why the stored acks may go unused.
    excuse: Option<&'static str>,
}

impl Inherited {
    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && !self.has_late_work
    }

    pub fn may_skip(&self, entry: &Entry) -> bool {
        entry.is_settled() && (self.has_late_work || self.stored.covers(&entry.written))
    }
}

impl Application {
    /// Reading resumes at `start`, and the coordinator has these acks.
    pub(super) fn inherit(&mut self, cx: &Context, part: Part, start: Position, acks: &StoredAcks) {
        let state = &mut self.partitions[part.0];
        if !self.profile.habits.stores_acks {
            return;
        }
        let has_late_work = state.commits.has_late_work;
        let excuses = [
            (has_late_work, "late work took their place"),
            (start.topic_id() == [0; 16], "the topic's id was not yet known"),
            (self.profile.fixed && acks.bytes > FIXED_METADATA_BYTES, "fixed storage had no room"),
            (cx.misplaced_commits[part.0].is_some(), "they may be a deleted topic's"),
        ];
        let excuse = excuses.into_iter().find(|it| it.0).map(|it| it.1);
        state.cursor.inherited = Inherited { stored: acks.clone(), has_late_work, excuse };
    }

    /// Checks a record as it is delivered, before the cursor moves. An error says what is wrong.
    pub(super) fn check_is_not_acked(&self, cx: &mut Context, part: Part, id: RecordId) -> Check {
        let (cursor, entry) = (&self.partitions[part.0].cursor, &cx.ledger.entries[id]);
        let Inherited { stored, excuse, .. } = &cursor.inherited;
        let (offset, is_acked) = (entry.written.offset, stored.covers(&entry.written));
        if !cursor.is_right_after(cx, entry.previous) {
            note!(cx, "m{} has skipped acked records of {part:?}, up to {offset}", self.member);
            cx.tally.add("reading", "skips of acked records", 1);
        }
        match excuse {
            _ if stored.is_empty() => {}
            Some(reason) if is_acked => cx.tally.excuse(Rule::AckedIsSkipped, reason),
            // An epoch that was dropped may be used again, for other records.
            None if is_acked && has_false_epochs(cx) => {
                cx.tally.excuse(Rule::AckedIsSkipped, "their leader epoch may have been dropped");
            }
            _ => verify!(cx, AckedIsSkipped, !is_acked, "though the commit has it as acked"),
        }
        Ok(())
    }

    /// Checks the acks of a commit in the present topic as it is sent.
    pub(super) fn check_stored_acks(
        &self,
        cx: &mut Context,
        part: Part,
        offset: i64,
        acks: &StoredAcks,
    ) -> Check {
        let (member, state) = (self.member, &self.partitions[part.0]);
        if !self.profile.habits.stores_acks || !cx.setup.has_topic_ids() {
            check!(acks.is_empty(), "m{member} must not store acks of {part:?}{acks}");
            return Ok(());
        }
        let entry = |id: RecordId| &cx.ledger.entries[id];
        if !acks.is_empty() {
            // One that is out may have been processed before, and have come again after a seek.
            let out = self.unfinished().filter(|it| (it.part, it.run) == (part, state.cursor.run));
            let open = cx.ledger.records(part).filter(|it| !it.is_settled());
            let mut unfinished = open.chain(out.map(|work| entry(work.id))).map(|it| it.written);
            let wrong = unfinished.find(|it| acks.covers(it)).map(|it| it.offset);
            drop(unfinished);
            verify!(cx, StoredIsAcked, wrong.is_none(), "m{member} stores {wrong:?} of {part:?}");
            cx.tally.add("reading", "commits with acks", 1);
        }

        // Any other commit is brought up to date as it is sent.
        let has_all = self.profile.commits != CommitPolicy::Manual && state.commits.is_current();
        let mut acked = state.cursor.acked.iter().map(|&id| entry(id).written);
        let Some(missing) = acked.rfind(|it| has_all && it.offset >= offset && !acks.covers(it))
        else {
            if has_all && !acks.is_empty() {
                cx.tally.count_check(Rule::AckedIsStored);
            }
            return Ok(());
        };
        // A range with an epoch of its own takes up to so many bytes.
        let is_full = self.profile.fixed && acks.bytes + 6 > FIXED_METADATA_BYTES;
        let is_refused = cx.setup.max_metadata < USUAL_METADATA_BYTES
            || cx.troubles.iter().any(|it| it.0 == Trouble::SizeRefused);
        let reason = match () {
            () if is_refused => "the broker may have refused the size",
            () if is_full => "fixed storage had no room",
            () if has_false_epochs(cx) => "its leader epoch may have been dropped",
            () => return Err(format!("m{member} does not store {part:?}@{}", missing.offset)),
        };
        cx.tally.excuse(Rule::AckedIsStored, reason);
        Ok(())
    }
}

fn has_false_epochs(cx: &Context) -> bool {
    cx.troubles.iter().any(|it| it.0 == Trouble::FalseEpoch)
}
