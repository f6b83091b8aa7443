//! Fetching. The host keeps the frames; the consumer keeps only where in them each partition's
//! batches lie.
//!
//! [`plan`] builds requests, [`response`] files their batches under each partition's [`feed`], and
//! [`delivery`] reads them, a batch from each partition in turn.

mod answers;
mod delivery;
mod feed;
mod frames;
#[cfg(feature = "blocking")]
mod lease;
mod plan;
mod response;
mod session;
mod size;

use core::time::Duration;

use kafka_cluster::Route;
use kafka_offsets::tracker::{PartitionView, ReadToken, Tracker};
use kafka_wire::records::Decompressor;

pub(super) use self::feed::FetchAnswer;
#[cfg(feature = "blocking")]
pub(crate) use self::lease::Lease;
use self::{feed::Feed, frames::Frames, session::FetchSession};
use super::{Consumer, waits::WaitTimer};
use crate::{Error, ProblemKind, Storage, config::Tuning, storage::List};

pub(super) struct Fetcher<S: Storage> {
    /// One for each of the tracker's rows, by [`ReadToken::index`].
    feeds: S::Partitions<Feed<S>>,
    pub frames: Frames<S>,
    /// By [`Route::index`], as far as routes have been fetched from.
    sessions: S::Links<FetchSession>,
    /// The index of the route whose turn it is, so that no broker starves the others of buffers.
    pub next_route: usize,
    /// The feeds that may hold batches, and which of them is next.
    stocked: S::Partitions<u32>,
    next_stocked: usize,
    /// The feed whose batch is being delivered.
    current: Option<usize>,
    /// The feed whose batch lies in the host's scratch buffer.
    decompressed: Option<usize>,
    decompressor: Decompressor,
    #[cfg(feature = "alloc")]
    aborted: kafka_wire::records::AbortedIndex,
    /// Counts our own changes, as the tracker's revision counts its. While their sum stands still,
    /// a search that found nothing is not repeated.
    revision: u64,
    nothing_to_deliver_at: Option<u64>,
    /// When the feeds that rest after an error may fetch again.
    rest_until: Option<Duration>,
    untold_faults: bool,
}

impl<S: Storage> Fetcher<S> {
    pub const EMPTY: Self = Self {
        feeds: List::EMPTY,
        frames: Frames::EMPTY,
        sessions: List::EMPTY,
        next_route: 0,
        stocked: List::EMPTY,
        next_stocked: 0,
        current: None,
        decompressed: None,
        decompressor: Decompressor::new(),
        #[cfg(feature = "alloc")]
        aborted: kafka_wire::records::AbortedIndex::new(),
        revision: 0,
        nothing_to_deliver_at: None,
        rest_until: None,
        untold_faults: false,
    };

    pub fn configure(&mut self, tuning: &Tuning) {
        self.decompressor = Decompressor::new().with_limit(tuning.max_decompressed_bytes as usize);
    }

    /// Assigns a partition in the tracker, and makes sure that it has a feed.
    pub fn assign(
        &mut self,
        tracker: &mut Tracker<S::Offsets>,
        topic: &str,
        partition: i32,
    ) -> Result<(), Error> {
        let is_new = tracker.partition(topic, partition).is_none();
        tracker.assign(topic, partition)?;
        let Some(view) = tracker.partition(topic, partition) else { return Ok(()) };
        while self.feeds.len() <= view.reading().index() {
            if self.feeds.append(Feed::new(&view)).is_err() {
                tracker.lose(Duration::ZERO, [(topic, partition)]);
                return Err(Error::Full { table: "PARTITIONS", capacity: self.feeds.len() });
            }
        }
        if is_new {
            self.feeds[view.reading().index()].wait = WaitTimer::STOPPED;
        }
        Ok(())
    }

    pub fn stir(&mut self) {
        self.revision += 1;
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.rest_until
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if self.rest_until.take_if(|until| now >= *until).is_some() {
            self.feeds.iter_mut().for_each(|feed| feed.resting = false);
            self.stir();
        }
    }

    pub fn drop_everything(&mut self) {
        (0..self.feeds.len()).for_each(|index| self.drop_batches(index));
    }

    #[inline]
    pub fn has_faults(&self) -> bool {
        self.untold_faults
    }

    /// The next problem of a partition that is still ours.
    pub fn poll_fault(
        &mut self,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<(ReadToken, ProblemKind)> {
        if !self.untold_faults {
            return None;
        }
        let fault = self.feeds.iter_mut().find_map(|feed| {
            let kind = feed.take_unreported()?;
            tracker.partition_at(feed.reading).map(|_| (feed.reading, kind))
        });
        self.untold_faults = fault.is_some();
        fault
    }

    /// The feed of a partition, emptied first if the partition has moved since it was filled.
    pub fn feed_for(&mut self, view: &PartitionView<'_>) -> &mut Feed<S> {
        let index = view.reading().index();
        if self.feeds[index].reading != view.reading() {
            self.drop_batches(index);
            self.feeds[index].restart(view);
        }
        &mut self.feeds[index]
    }

    /// As [`feed_for`](Self::feed_for) last left it.
    pub fn feed(&self, view: &PartitionView<'_>) -> &Feed<S> {
        &self.feeds[view.reading().index()]
    }

    fn drop_batches(&mut self, index: usize) {
        while let Some(span) = self.feeds[index].pop_span() {
            self.frames.unpin(span.frame);
        }
    }

    pub fn session(&mut self, route: Route) -> &mut FetchSession {
        // Both tables have the same capacity.
        while self.sessions.len() <= route.index()
            && self.sessions.append(FetchSession::NONE).is_ok()
        {}
        &mut self.sessions[route.index()]
    }

    /// The broker that a partition is fetched from.
    pub fn source_of(&self, view: &PartitionView<'_>) -> Option<i32> {
        let feed = &self.feeds[view.reading().index()];
        feed.replica
            .filter(|_| feed.reading == view.reading())
            .map(|(node, _)| node)
            .or(view.leader())
    }

    /// Sends partitions back to their leaders, by their follower and when their time there is up.
    pub fn forget_replicas(&mut self, should_forget: &dyn Fn(i32, Duration) -> bool) {
        for feed in self.feeds.iter_mut() {
            feed.replica.take_if(|&mut (node, until)| should_forget(node, until));
        }
        self.stir();
    }
}

impl<S: Storage> Consumer<S> {
    /// A number that changes whenever acks or the taking of records may have given
    /// [`poll_transmit`](Self::poll_transmit) work. A host whose network runs on another thread
    /// need wake it only then, and after events and other commands.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.tracker.revision() + self.fetcher.revision
    }
}
