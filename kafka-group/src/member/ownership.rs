//! The partitions that a member holds, those that it should hold, and the steps between the two.
//!
//! Partitions are given up before new ones are taken, and the host hears of each step in an event.
//! Events are derived from the rows' states, so none can be dropped for want of room.

use core::mem;
use core::time::Duration;

use super::partition_row::{Key, OPAQUE, PartitionRow, PartitionState, UNNAMED};
use super::reason::Reason;
use crate::storage::{Full, Limits, Note, Rows, Storage, Table};

/// A hand-over that the host has yet to finish.
#[derive(Clone, Copy)]
pub(super) struct Revocation {
    pub(super) reason: Reason,
    pub(super) deadline: Duration,
    pub(super) is_reported: bool,
}

pub(super) struct Ownership<S: Storage> {
    /// In order of topic name and partition.
    rows: Rows<S::Partitions<PartitionRow>>,
    /// The latest assignment, in the order of [`PartitionRow::key_by_id`]. It outlives an eager
    /// revocation, because the sticky assignor is told what the member had.
    target: Rows<S::Partitions<PartitionRow>>,
    /// Set while any row is `ToRevoke` or `Revoking`.
    revocation: Option<Revocation>,
    unreported_loss: Option<Reason>,
    unreported_assignment: Option<Reason>,
    // Each of these saves a pass over the tables on every input.
    target_may_lack_some: bool,
    target_may_add_some: bool,
    has_unnamed_topics: bool,
    has_rows_in_event: bool,
    /// Set when a topic has been named, and its partitions wait for the rest of the response.
    new_names: S::HeapOnly<()>,
    /// No row of the target before this one is unnamed.
    first_unnamed: S::HeapOnly<usize>,
}

/// The target.
impl<S: Storage> Ownership<S> {
    pub(super) const fn new() -> Self {
        Self {
            rows: Rows::new(Table::Partitions),
            target: Rows::new(Table::Partitions),
            revocation: None,
            unreported_loss: None,
            unreported_assignment: None,
            target_may_lack_some: false,
            target_may_add_some: false,
            has_unnamed_topics: false,
            has_rows_in_event: false,
            new_names: Note::NONE,
            first_unnamed: Note::NONE,
        }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.rows.reset(limits);
        self.target.reset(limits);
        self.lose_all(Reason::Closing);
        self.unreported_loss = None;
    }

    pub(super) fn target(&self) -> &[PartitionRow] {
        &self.target
    }

    pub(super) fn set_target(
        &mut self,
        mut rows: impl Iterator<Item = PartitionRow>,
    ) -> Result<(), Full> {
        self.target.clear();
        self.first_unnamed.set(None);
        while let Some(row) = rows.next() {
            if let Err(full) = self.target.push(row) {
                return Err(Full { needed: full.needed.saturating_add(rows.count()), ..full });
            }
        }
        Self::sort_and_deduplicate(&mut self.target, PartitionRow::key_by_id);
        (self.target_may_lack_some, self.target_may_add_some) = (true, true);
        Ok(())
    }

    /// Keeps only the partitions of the topics whose indexes pass `keep`.
    pub(super) fn narrow_target(&mut self, keep: impl Fn(u32) -> bool) {
        self.target.retain(|row| keep(row.topic));
        self.target_may_lack_some = true;
    }

    pub(super) fn target_may_lack_some(&self) -> bool {
        self.target_may_lack_some
    }

    pub(super) fn target_may_add_some(&self) -> bool {
        self.target_may_add_some
    }

    /// Has the next [`grant`](Self::grant) look at the target again, though that has not changed.
    pub(super) fn recheck_target(&mut self) {
        self.target_may_add_some = true;
    }

    pub(super) fn has_unnamed_topics(&self) -> bool {
        self.has_unnamed_topics
    }

    /// Brings [`has_unnamed_topics`](Self::has_unnamed_topics) up to date, after a run of names.
    pub(super) fn recheck_names(&mut self) {
        let named = self.first_unnamed.get().unwrap_or(0);
        let first = self.target.iter().skip(named).position(|row| row.topic == UNNAMED);
        self.has_unnamed_topics = first.is_some();
        self.first_unnamed.set(first.map(|first| named + first));
    }

    /// A topic of the target has got its name. A grant is a pass over the tables, so on the heap it
    /// waits for [`accept_new_names`](Self::accept_new_names).
    pub(super) fn note_new_name(&mut self) {
        if S::IS_HEAP { self.new_names.set(Some(())) } else { self.recheck_target() }
    }

    /// Lets the partitions of newly named topics be granted.
    #[inline(always)]
    pub(super) fn accept_new_names(&mut self) {
        if self.new_names.get().is_some() {
            self.new_names.set(None);
            self.recheck_target();
        }
    }

    pub(super) fn is_unnamed(&mut self, topic_id: [u8; 16]) -> bool {
        self.unnamed_rows(topic_id).next().is_some()
    }

    /// Gives the topic id the name at this index of the topic table, unless it has one.
    pub(super) fn name_topic(&mut self, topic_id: [u8; 16], topic: u32) {
        self.unnamed_rows(topic_id).for_each(|row| row.topic = topic);
    }

    fn unnamed_rows(&mut self, topic_id: [u8; 16]) -> impl Iterator<Item = &mut PartitionRow> {
        let start = self.target.partition_point(|row| row.topic_id < topic_id);
        let rest = self.target[start..].iter_mut();
        rest.take_while(move |row| row.topic_id == topic_id && row.topic == UNNAMED)
    }

    /// Every reference to a row of the topic table, for when those rows move.
    pub(super) fn topic_indexes(&mut self) -> impl Iterator<Item = &mut u32> {
        let rows = self.rows.iter_mut().chain(self.target.iter_mut());
        rows.map(|row| &mut row.topic).filter(|topic| **topic < OPAQUE)
    }

    fn sort_and_deduplicate(
        rows: &mut Rows<S::Partitions<PartitionRow>>,
        key: fn(&PartitionRow) -> Key,
    ) {
        crate::sort::by_key(rows, key);
        let mut previous = None;
        rows.retain(|row| previous.replace(key(row)) != Some(key(row)));
    }
}

/// Taking partitions, and giving them up.
impl<S: Storage> Ownership<S> {
    pub(super) fn rows(&self) -> &[PartitionRow] {
        &self.rows
    }

    pub(super) fn revocation(&self) -> Option<&Revocation> {
        self.revocation.as_ref()
    }

    pub(super) fn is_revoking(&self) -> bool {
        self.revocation.is_some()
    }

    /// Whether the target may have new partitions, and nothing old is in their way.
    pub(super) fn can_grant(&self) -> bool {
        self.target_may_add_some && !self.is_revoking() && !self.has_unreported_loss()
    }

    /// Takes up what the target adds, and says whether there was anything.
    pub(super) fn grant(&mut self) -> Result<bool, Full> {
        self.accept_new_names();
        self.target_may_add_some = false;
        self.forget_latest_event();
        let before = self.rows.len();
        for row in self.target.iter().filter(|row| row.topic != UNNAMED) {
            if !contains(&self.rows[..before], row, PartitionRow::key_by_name) {
                self.rows.push(*row)?;
            }
        }
        // A topic that was made again can be in the target under both of its ids.
        Self::sort_and_deduplicate(&mut self.rows, PartitionRow::key_by_name);
        Ok(self.rows.len() > before)
    }

    /// Starts to revoke what the target lacks, and says whether there was anything.
    pub(super) fn revoke_unwanted(&mut self, reason: Reason, deadline: Duration) -> bool {
        self.target_may_lack_some = false;
        self.revoke(reason, deadline, |row, target| !contains(target, row, PartitionRow::key_by_id))
    }

    pub(super) fn revoke_all(&mut self, reason: Reason, deadline: Duration) {
        self.accept_new_names();
        (self.target_may_lack_some, self.target_may_add_some) = (false, false);
        self.unreported_assignment = None;
        self.revoke(reason, deadline, |_, _| true);
    }

    fn revoke(
        &mut self,
        reason: Reason,
        deadline: Duration,
        must_go: fn(&PartitionRow, &[PartitionRow]) -> bool,
    ) -> bool {
        let (mut any_goes, mut needs_event) = (false, false);
        self.rows.retain(|row| {
            let is_active = matches!(row.state, PartitionState::Granted | PartitionState::Owned);
            if !is_active || !must_go(row, &self.target) {
                return true;
            }
            // What the host never heard of needs no hand-over, and is dropped at once.
            let is_announced = row.is_announced();
            (any_goes, needs_event) = (true, needs_event || is_announced);
            row.state = PartitionState::ToRevoke;
            is_announced
        });
        if needs_event {
            self.report_revocation(reason, deadline);
        }
        any_goes
    }

    /// Drops what the host was told to revoke.
    pub(super) fn release(&mut self) {
        self.rows.retain(|row| row.state != PartitionState::Revoking);
        if !self.rows.iter().any(|row| row.state == PartitionState::ToRevoke) {
            self.revocation = None;
        }
    }

    /// It is too late to hand over what is being revoked.
    pub(super) fn lose_revoking(&mut self, reason: Reason) {
        self.revocation = None;
        for row in self.rows.iter_mut() {
            if matches!(row.state, PartitionState::ToRevoke | PartitionState::Revoking) {
                row.state = PartitionState::Lost;
                self.unreported_loss.get_or_insert(reason);
            }
        }
    }

    pub(super) fn lose_all(&mut self, reason: Reason) {
        self.revoke_all(reason, Duration::ZERO);
        self.lose_revoking(reason);
        self.target.clear();
        self.has_unnamed_topics = false;
    }
}

/// Events. Each `take_*` marks the rows that its event lists.
impl<S: Storage> Ownership<S> {
    pub(super) fn has_unreported_loss(&self) -> bool {
        self.unreported_loss.is_some()
    }

    /// Makes a `Lost` event due, even if it will list nothing.
    pub(super) fn report_loss(&mut self, reason: Reason) {
        self.unreported_loss.get_or_insert(reason);
    }

    /// Makes a `Revoke` event due. The deadline of a hand-over under way is never put off.
    pub(super) fn report_revocation(&mut self, reason: Reason, deadline: Duration) {
        let deadline = self.revocation.map_or(deadline, |earlier| earlier.deadline.min(deadline));
        self.revocation = Some(Revocation { reason, deadline, is_reported: false });
    }

    /// Makes an `Assigned` event due, even if it will list nothing.
    pub(super) fn report_assignment(&mut self, reason: Reason) {
        self.unreported_assignment.get_or_insert(reason);
    }

    pub(super) fn take_loss(&mut self) -> Option<Reason> {
        let reason = self.unreported_loss.take()?;
        self.start_event(PartitionState::Lost, PartitionState::Gone);
        Some(reason)
    }

    pub(super) fn take_revocation(&mut self) -> Option<Revocation> {
        self.revocation.as_mut().filter(|revocation| !revocation.is_reported)?.is_reported = true;
        self.start_event(PartitionState::ToRevoke, PartitionState::Revoking);
        self.revocation
    }

    pub(super) fn take_assignment(&mut self) -> Option<Reason> {
        let reason = self.unreported_assignment.take()?;
        self.start_event(PartitionState::Granted, PartitionState::Owned);
        Some(reason)
    }

    fn start_event(&mut self, from: PartitionState, to: PartitionState) {
        self.forget_latest_event();
        for row in self.rows.iter_mut().filter(|row| row.state == from) {
            (row.state, row.is_in_latest_event) = (to, true);
        }
        self.has_rows_in_event = true;
    }

    /// Unmarks the rows of the latest event, and drops those that were kept only for it.
    pub(super) fn forget_latest_event(&mut self) {
        if mem::take(&mut self.has_rows_in_event) {
            self.rows.retain(|row| {
                row.is_in_latest_event = false;
                row.state != PartitionState::Gone
            });
        }
    }
}

/// `rows` must be sorted by `key`.
fn contains(rows: &[PartitionRow], row: &PartitionRow, key: fn(&PartitionRow) -> Key) -> bool {
    rows.binary_search_by_key(&key(row), key).is_ok()
}
