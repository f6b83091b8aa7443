//! The fetch state of every partition, and the frames in which their batches lie.
//!
//! There is a row for each of the tracker's, at [`ReadToken::index`]. A frame stays pinned for as
//! long as some row's queue has a span in it.

use core::{
    mem,
    ops::{Index, IndexMut, Range},
    time::Duration,
};

use kafka_cluster::{FrameId, Route};
use kafka_offsets::tracker::{self, PartitionView, Position, ReadToken, TopicKey, Tracker};
use kafka_wire::{ErrorCode, records::BatchError};

use super::{
    eviction::Eviction,
    frames::Frames,
    health::BadBatch,
    partition::{Pace, PartitionFetch},
    queue::{OpenBatch, Pushed, Span},
};
use crate::{Error, ProblemKind, Storage, machine::wait_timer::WaitTimer, storage::List};

pub(in crate::machine) struct FetchTable<S: Storage> {
    rows: S::Partitions<PartitionFetch<S>>,
    frames: Frames<S>,
    /// The rows that may hold batches, which take turns to deliver.
    pub(super) rotation: S::Partitions<u32>,
    /// The frame of the record that the application may still be reading. Until that asks for more,
    /// the memory is in use, and must count.
    in_hand: Option<FrameId>,
    /// The size of the decompressed batches that rows hold.
    shared_bytes: usize,
    /// The application waits until then for enough records to make a batch of its own. Meanwhile only
    /// `max.buffered.bytes` limits how far fetching reads ahead.
    gathering_until: Option<Duration>,
    pub(super) eviction: Eviction,
    /// A fetch may be waiting for a frame to be parked.
    has_waiting_fetch: bool,
    /// One may be waiting for bytes, which the end of a decompressed batch frees too.
    has_fetch_over_budget: bool,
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
        in_hand: None,
        shared_bytes: 0,
        gathering_until: None,
        eviction: Eviction::NONE,
        has_waiting_fetch: false,
        has_fetch_over_budget: false,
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
        (self.rows[index].wait, self.rows[index].split) = (WaitTimer::STOPPED, None);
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

    pub fn frames_mut(&mut self) -> &mut Frames<S> {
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
    /// nothing to fetch is not repeated.
    #[inline]
    pub fn revision(&self, tracker: &Tracker<S::Offsets>) -> u64 {
        tracker.fetch_revision() + self.changes
    }

    /// The same, for a search for something to deliver.
    #[inline]
    pub fn delivery_revision(&self, tracker: &Tracker<S::Offsets>) -> u64 {
        tracker.revision() + self.changes
    }

    /// How many more bytes may be asked for under `budget`, if there is a frame for them.
    pub fn allowance(&self, budget: usize) -> Option<usize> {
        self.frames.allowance(budget.saturating_sub(self.shared_bytes))
    }

    #[cfg(feature = "bytes")]
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    pub(super) fn is_gathering(&self) -> bool {
        self.gathering_until.is_some()
    }

    #[inline]
    pub(super) fn set_gathering(&mut self, until: Option<Duration>) {
        if mem::replace(&mut self.gathering_until, until) != until && until.is_some() {
            self.mark_changed();
        }
    }

    /// A fetch was not sent, and might be once a frame is parked.
    pub(super) fn note_waiting_fetch(&mut self) {
        self.has_waiting_fetch = true;
    }

    pub(super) fn note_fetch_over_budget(&mut self) {
        self.has_fetch_over_budget = true;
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
    /// moved since. One that has been paused since still takes its records.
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
        let is_unmoved =
            row.token() == view.reading() && view.is_reading() && view.fetched()?.offset() == from;
        (is_unmoved && !row.health.has_bad_batch()).then_some((view.reading().index(), from))
    }

    /// Leaves a row out of fetches for a while. All rows share one timer, so it may end sooner.
    pub(super) fn back_off(&mut self, index: usize, until: Duration) {
        self.rows[index].set_backing_off(true);
        self.backoff_until = Some(self.backoff_until.map_or(until, |other| other.min(until)));
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        [self.backoff_until, self.gathering_until, self.eviction.poll_timeout()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if self.backoff_until.take_if(|until| now >= *until).is_some() {
            self.rows.iter_mut().for_each(|row| row.set_backing_off(false));
            self.mark_changed();
        }
        self.gathering_until.take_if(|until| now >= *until);
        if self.eviction.handle_timeout(now) {
            self.mark_changed();
        }
    }

    /// Adds a batch to a row's queue. Says whether there was room.
    pub(super) fn push_batch(&mut self, index: usize, batch: Span) -> bool {
        let row = &mut self.rows[index];
        if row.is_awaited && row.queue.is_empty() {
            // Its reader is about to wake, and an earlier standstill must not cost it the batch.
            self.eviction.note_delivery();
        }
        match row.queue.push(batch) {
            Pushed::NoRoom => return false,
            Pushed::SameSpan => {}
            Pushed::NewSpan => {
                self.frames.pin(batch.frame);
                if row.pace == Pace::Active {
                    self.frames.set_active(batch.frame, true);
                }
            }
        }
        if !row.is_in_rotation {
            row.is_in_rotation = self.rotation.append(index as u32).is_ok();
        }
        true
    }

    pub(super) fn set_open_batch(&mut self, index: usize, batch: Option<OpenBatch>) {
        self.shared_bytes += batch.as_ref().map_or(0, OpenBatch::shared_bytes);
        let former = self.rows[index].queue.set_open_batch(batch);
        self.shared_bytes -= former.as_ref().map_or(0, OpenBatch::shared_bytes);
    }

    /// Moves past a row's first batch, which has this size, and after which `next` lies.
    pub(super) fn finish_batch(
        &mut self,
        tracker: &mut Tracker<S::Offsets>,
        index: usize,
        size: u32,
        next: Position,
    ) {
        // Compaction can remove a batch's last records, and the position must pass them too.
        tracker.skip_to(self.rows[index].token(), next);
        let had_shared_bytes = self.shared_bytes;
        self.set_open_batch(index, None);
        if self.shared_bytes < had_shared_bytes && mem::take(&mut self.has_fetch_over_budget) {
            self.mark_changed();
        }
        if mem::take(&mut self.rows[index].is_awaited) {
            self.wake_waiting_fetch();
        }
        if self.rows[index].queue.pop_batch(size) {
            self.pop_span(index);
        }
    }

    /// Each change makes the next fetch look at every row. So a span's end counts as one only if a
    /// fetch can follow, which as a rule is when the last active span of a frame ends.
    fn pop_span(&mut self, index: usize) {
        let row = &mut self.rows[index];
        let had_room = row.queue.has_room();
        let Some(span) = row.queue.pop_span() else { return };
        let may_fetch = row.pace != Pace::Active || self.frames.set_active(span.frame, false);
        if self.frames.unpin(span.frame) || may_fetch || !had_room {
            self.mark_changed();
        } else {
            self.note_waiting_fetch();
        }
    }

    pub(super) fn drop_batches(&mut self, index: usize) {
        self.set_open_batch(index, None);
        while !self.rows[index].queue.is_empty() {
            self.pop_span(index);
        }
    }

    /// Drops the batches of the rows that pin the largest parked frame, to be fetched again.
    pub(super) fn evict(&mut self, tracker: &mut Tracker<S::Offsets>) {
        let is_awaited = |frame| {
            self.rotation.iter().map(|&index| &self.rows[index as usize]).any(|row| {
                row.is_awaited
                    && row.queue.front().is_some_and(|span| span.frame == frame)
                    && tracker.deliverable(row.token()).is_some()
            })
        };
        let parked = self.frames.parked().filter(|&(frame, _)| {
            Some(frame) != self.in_hand && (self.eviction.is_at_standstill() || !is_awaited(frame))
        });
        let Some((frame, _)) = parked.max_by_key(|&(_, bytes)| bytes) else { return };
        for turn in 0..self.rotation.len() {
            let index = self.rotation[turn] as usize;
            let row = &self.rows[index];
            if row.queue.spans().iter().any(|span| span.frame == frame) {
                let (token, (topic, partition)) = (row.token(), row.name());
                self.drop_batches(index);
                if tracker.partition_at(token).is_some() {
                    tracker.rewind(token);
                    if let Some(view) = tracker.partition_of(topic, partition) {
                        self.row_for(&view).pace = Pace::Evicted;
                    }
                }
            }
        }
    }

    pub(super) fn drop_all_batches(&mut self) {
        self.indices().for_each(|index| self.drop_batches(index));
        self.set_in_hand(None);
    }

    #[inline]
    pub(super) fn set_in_hand(&mut self, frame: Option<FrameId>) {
        frame.inspect(|&frame| self.frames.pin(frame));
        if mem::replace(&mut self.in_hand, frame).is_some_and(|frame| self.frames.unpin(frame)) {
            self.mark_changed();
        }
    }

    pub(super) fn set_pace(&mut self, index: usize, pace: Pace) {
        let former = mem::replace(&mut self.rows[index].pace, pace);
        if former == Pace::Evicted && pace != former {
            self.mark_changed();
        }
        let is_active = pace == Pace::Active;
        if is_active != (former == Pace::Active) {
            let spans = self.rows[index].queue.spans().iter();
            if spans.fold(false, |any, span| self.frames.set_active(span.frame, is_active) | any) {
                self.wake_waiting_fetch();
            }
        }
    }

    fn wake_waiting_fetch(&mut self) {
        if mem::take(&mut self.has_waiting_fetch) {
            self.mark_changed();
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
