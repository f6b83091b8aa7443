//! The fetch state of every partition, and the frames in which their batches lie.
//!
//! There is a row for each of the tracker's, at [`ReadToken::index`]. A frame stays pinned for as
//! long as some row's queue has a span in it.

use core::{
    ops::{Index, IndexMut, Range},
    time::Duration,
};

use kafka_cluster::{FrameId, Route};
use kafka_offsets::tracker::{self, PartitionView, Position, ReadToken, TopicKey, Tracker};
use kafka_wire::{ErrorCode, records::BatchError};

use super::{
    frames::Frames,
    health::BadBatch,
    partition::PartitionFetch,
    queue::{Pushed, Span},
};
use crate::{Error, ProblemKind, Storage, machine::wait_timer::WaitTimer, storage::List};

pub(in crate::machine) struct FetchTable<S: Storage> {
    rows: S::Partitions<PartitionFetch<S>>,
    frames: Frames<S>,
    /// The rows that may hold batches, which take turns to deliver, and whose turn is next.
    rotation: S::Partitions<u32>,
    next_turn: usize,
    changes: u64,
    /// When the rows that back off after an error may fetch again.
    backoff_until: Option<Duration>,
    may_have_unreported: bool,
}

impl<S: Storage> FetchTable<S> {
    pub(super) const EMPTY: Self = Self {
        rows: List::EMPTY,
        frames: Frames::EMPTY,
        rotation: List::EMPTY,
        next_turn: 0,
        changes: 0,
        backoff_until: None,
        may_have_unreported: false,
    };

    /// Makes sure that a partition which is new to the tracker has a row.
    pub fn add(&mut self, view: &PartitionView<'_>) -> Result<(), Error> {
        let index = view.reading().index();
        while self.rows.len() <= index {
            if self.rows.append(PartitionFetch::new(view)).is_err() {
                return Err(Error::Full { table: "PARTITIONS", capacity: self.rows.len() });
            }
        }
        self.rows[index].wait = WaitTimer::STOPPED;
        Ok(())
    }

    /// A partition's row, emptied first if the partition has moved since it was filled.
    pub fn row_for(&mut self, view: &PartitionView<'_>) -> &mut PartitionFetch<S> {
        let index = view.reading().index();
        if self.rows[index].token() != view.reading() {
            self.drop_batches(index);
            self.rows[index].restart(view);
        }
        &mut self.rows[index]
    }

    /// As [`row_for`](Self::row_for) last left it.
    pub fn row(&self, view: &PartitionView<'_>) -> &PartitionFetch<S> {
        &self.rows[view.reading().index()]
    }

    pub(super) fn indices(&self) -> Range<usize> {
        0..self.rows.len()
    }

    pub fn frames(&self) -> &Frames<S> {
        &self.frames
    }

    pub(super) fn frames_mut(&mut self) -> &mut Frames<S> {
        &mut self.frames
    }

    /// A frame that the host may free.
    pub fn poll_released(&mut self) -> Option<FrameId> {
        let frame = self.frames.poll_released()?;
        self.mark_changed();
        Some(frame)
    }

    /// There may be something new to fetch or to deliver.
    pub fn mark_changed(&mut self) {
        self.changes += 1;
    }

    /// Counts the changes here and in the tracker. While it stands still, a search that found
    /// nothing to fetch or deliver is not repeated.
    #[inline]
    pub fn revision(&self, tracker: &Tracker<S::Offsets>) -> u64 {
        tracker.revision() + self.changes
    }

    /// The broker that a partition is fetched from.
    pub fn source_of(&self, view: &PartitionView<'_>) -> Option<i32> {
        let row = self.row(view);
        let replica = row.replica().filter(|_| row.token() == view.reading());
        replica.map(|(node, _)| node).or(view.leader())
    }

    /// Sends partitions back to their leaders, by their follower and when their time there is up.
    pub fn forget_replicas(&mut self, should_forget: &dyn Fn(i32, Duration) -> bool) {
        for row in self.rows.iter_mut() {
            row.set_replica(row.replica().filter(|&(node, until)| !should_forget(node, until)));
        }
        self.mark_changed();
    }

    /// The row that this route was asked to fill, and from which offset, unless the partition has
    /// moved since.
    pub(super) fn awaiting(
        &self,
        tracker: &Tracker<S::Offsets>,
        route: Route,
        topic: Option<TopicKey>,
        partition: i32,
    ) -> Option<(usize, i64)> {
        let view = tracker.partition_of(topic?, partition)?;
        let row = self.row(&view);
        let from = row.asked_on(route)?;
        let is_unmoved = row.token() == view.reading() && view.fetchable()?.offset() == from;
        (is_unmoved && !row.health.has_bad_batch()).then_some((view.reading().index(), from))
    }

    /// Leaves a row out of fetches for a while. All rows share one timer, so it may end sooner.
    pub(super) fn back_off(&mut self, index: usize, until: Duration) {
        self.rows[index].set_backing_off(true);
        self.backoff_until = Some(self.backoff_until.map_or(until, |other| other.min(until)));
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.backoff_until
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if self.backoff_until.take_if(|until| now >= *until).is_some() {
            self.rows.iter_mut().for_each(|row| row.set_backing_off(false));
            self.mark_changed();
        }
    }

    /// Adds a batch to a row's queue. Says whether there was room.
    pub(super) fn push_batch(&mut self, index: usize, batch: Span) -> bool {
        let row = &mut self.rows[index];
        match row.queue.push(batch) {
            Pushed::NoRoom => return false,
            Pushed::SameSpan => {}
            Pushed::NewSpan => self.frames.pin(batch.frame),
        }
        if !row.is_in_rotation {
            row.is_in_rotation = self.rotation.append(index as u32).is_ok();
        }
        true
    }

    /// Moves past a row's first batch, which has this size.
    pub(super) fn pop_batch(&mut self, index: usize, size: u32) {
        if let Some(span) = self.rows[index].queue.pop_batch(size) {
            self.frames.unpin(span.frame);
            self.mark_changed();
        }
    }

    fn drop_batches(&mut self, index: usize) {
        while let Some(span) = self.rows[index].queue.pop_span() {
            self.frames.unpin(span.frame);
        }
    }

    pub(super) fn drop_all_batches(&mut self) {
        self.indices().for_each(|index| self.drop_batches(index));
    }

    #[inline]
    pub(super) fn can_deliver(&self, index: usize, tracker: &Tracker<S::Offsets>) -> bool {
        let row = &self.rows[index];
        !row.queue.is_empty() && tracker.deliverable(row.token()).is_some()
    }

    /// The next row in turn that can deliver. Those that have run out or gone stale leave the
    /// rotation.
    pub(super) fn next_to_deliver(&mut self, tracker: &Tracker<S::Offsets>) -> Option<usize> {
        let mut unseen = self.rotation.len();
        while unseen > 0 {
            let turn = self.next_turn % self.rotation.len();
            let index = self.rotation[turn] as usize;
            if tracker.partition_at(self.rows[index].token()).is_none() {
                self.drop_batches(index);
            }
            if self.rows[index].queue.is_empty() {
                self.rotation.remove_unordered(turn);
                self.rows[index].is_in_rotation = false;
                // The row that has taken its place may be one that was seen, so the count restarts.
                (self.next_turn, unseen) = (turn, self.rotation.len());
                continue;
            }
            (self.next_turn, unseen) = (turn + 1, unseen - 1);
            if self.can_deliver(index, tracker) {
                return Some(index);
            }
        }
        None
    }

    /// Partitions that are paused or wait for acks keep their batches, until they are all that
    /// stands between `route` and a frame. Then their batches are dropped, to be fetched again.
    pub(super) fn evict_blocked(&mut self, route: Route, tracker: &mut Tracker<S::Offsets>) {
        // Once a route has all the frames that it may, those of other routes are no help to it.
        let is_full = self.frames.is_full(route);
        let is_in_the_way = |table: &Self, index: usize| {
            let mut spans = table.rows[index].queue.spans().iter();
            spans.any(|span| !is_full || table.frames.route_of(span.frame) == route)
        };
        let mut indices = self.rotation.iter().map(|&index| index as usize);
        if indices.any(|index| is_in_the_way(self, index) && self.can_deliver(index, tracker)) {
            return;
        }
        for turn in 0..self.rotation.len() {
            let index = self.rotation[turn] as usize;
            if is_in_the_way(self, index) {
                self.drop_batches(index);
                tracker.rewind(self.rows[index].token());
            }
        }
    }

    /// Stops a partition at its delivered position. `next` is where the bad batch ends, if known.
    pub(super) fn stop_at_bad_batch(
        &mut self,
        tracker: &mut Tracker<S::Offsets>,
        index: usize,
        next: Option<Position>,
        size: usize,
        error: Option<BatchError>,
    ) {
        let (topic, partition) = self.rows[index].name();
        tracker.rewind(self.rows[index].token());
        let Some(view) = tracker.partition_of(topic, partition) else { return };
        let Some(first_offset) = view.delivered().map(Position::offset) else { return };
        let next = next.filter(|next| next.offset() > first_offset);
        let next = next.unwrap_or(Position::at(first_offset.saturating_add(1)));
        let batch = BadBatch { first_offset, next, size: size as u32, error };
        self.row_for(&view).health.set_bad_batch(batch);
        self.may_have_unreported = true;
    }

    pub fn skip_bad_batch(
        &mut self,
        tracker: &mut Tracker<S::Offsets>,
        topic: &str,
        partition: i32,
    ) -> Result<(), Error> {
        if tracker.was_just_lost(topic, partition) {
            return Ok(());
        }
        let view = tracker.partition(topic, partition).ok_or(tracker::Error::NotAssigned)?;
        let batch = self.row_for(&view).health.take_bad_batch().ok_or(Error::NothingToSkip)?;
        tracker.skip_to(view.reading(), batch.next);
        self.mark_changed();
        Ok(())
    }

    /// Has a refusal reported at once, unless it is the same as the row's last.
    pub(super) fn announce_refusal(&mut self, index: usize, code: ErrorCode) {
        self.may_have_unreported |= self.rows[index].health.announce_refusal(code);
    }

    #[inline]
    pub fn may_have_problems(&self) -> bool {
        self.may_have_unreported
    }

    /// The next unreported problem of a partition that is still ours.
    pub fn poll_problem(
        &mut self,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<(ReadToken, ProblemKind)> {
        if !self.may_have_unreported {
            return None;
        }
        let problem = self.rows.iter_mut().find_map(|row| {
            let kind = row.health.take_unreported()?;
            tracker.partition_at(row.token()).map(|_| (row.token(), kind))
        });
        self.may_have_unreported = problem.is_some();
        problem
    }
}

impl<S: Storage> Index<usize> for FetchTable<S> {
    type Output = PartitionFetch<S>;

    #[inline]
    fn index(&self, index: usize) -> &Self::Output {
        &self.rows[index]
    }
}

impl<S: Storage> IndexMut<usize> for FetchTable<S> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Self::Output {
        &mut self.rows[index]
    }
}
