//! One partition's share of fetching: its batches, its place in a fetch session, and its health.

use core::{mem, time::Duration};

use kafka_cluster::Route;
use kafka_offsets::tracker::{PartitionView, ReadToken, TopicKey};

use super::{health::Health, queue::BatchQueue};
use crate::{Storage, machine::wait_timer::WaitTimer};

/// What a broker was last asked, which a fetch session remembers from one request to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Asked {
    pub route: Route,
    pub offset: i64,
    pub leader_epoch: i32,
}

/// The list of the request being built that names the partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Listed {
    Nowhere,
    ToFetch,
    ToForget,
}

/// Whether a partition's batches are being read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Active,
    /// It could not deliver at its last turn, or it is split from the others and takes no turns.
    Parked,
    /// It was parked, and lost its batches. It is not fetched again until it can deliver.
    Evicted,
}

/// The reader of a split partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnReader {
    /// With the serial number of its [`Split`](crate::Split).
    Present(u32),
    /// The partition waits for another. The main reader does not expect its records, and in
    /// in-order mode would ack them by passing over them.
    Gone,
}

pub(in crate::machine) struct PartitionFetch<S: Storage> {
    /// It changes with every seek and assignment, and then all but `wait` and `split` start afresh.
    token: ReadToken,
    topic: TopicKey,
    partition: i32,
    pub(super) queue: BatchQueue<S>,
    pub health: Health,
    pub wait: WaitTimer,

    asked: Option<Asked>,
    listed: Listed,
    /// The reply being handled names it.
    is_in_reply: bool,
    /// The follower to read from, and until when (KIP-392).
    replica: Option<(i32, Duration)>,
    is_backing_off: bool,
    /// It is in the table's list of those that may have batches.
    pub(super) is_in_rotation: bool,
    pub(super) pace: Pace,
    /// There is one if it is split from the others.
    pub(super) split: Option<OwnReader>,
    /// That reader has asked in vain, and has not finished a batch since.
    pub(super) is_awaited: bool,
    /// How many fetches in a row have left it out, though its log has more.
    pub(super) times_left_out: u8,
}

impl<S: Storage> PartitionFetch<S> {
    pub(super) fn new(view: &PartitionView<'_>) -> Self {
        Self {
            token: view.reading(),
            topic: view.topic_key(),
            partition: view.partition(),
            queue: BatchQueue::EMPTY,
            health: Health::GOOD,
            wait: WaitTimer::STOPPED,
            asked: None,
            listed: Listed::Nowhere,
            is_in_reply: false,
            replica: None,
            is_backing_off: false,
            is_in_rotation: false,
            pace: Pace::Active,
            split: None,
            is_awaited: false,
            times_left_out: 0,
        }
    }

    /// Starts afresh, once its queue is empty. The queue is kept for its allocation.
    pub(super) fn restart(&mut self, view: &PartitionView<'_>) {
        let queue = mem::replace(&mut self.queue, BatchQueue::EMPTY);
        let Self { wait, is_in_rotation, split, .. } = *self;
        let pace = if split.is_some() { Pace::Parked } else { Pace::Active };
        *self = Self { queue, wait, is_in_rotation, split, pace, ..Self::new(view) };
    }

    #[inline]
    pub(super) fn token(&self) -> ReadToken {
        self.token
    }

    #[inline]
    pub(super) fn name(&self) -> (TopicKey, i32) {
        (self.topic, self.partition)
    }

    /// Whether it has neither batches to deliver nor one that holds it up.
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && !self.health.has_bad_batch()
    }

    pub fn lacks_reader(&self) -> bool {
        self.split == Some(OwnReader::Gone)
    }

    pub(super) fn can_fetch(&self) -> bool {
        let is_held_up = self.is_backing_off || self.health.has_bad_batch();
        !is_held_up && self.pace != Pace::Evicted && self.queue.has_room()
    }

    pub(super) fn set_backing_off(&mut self, is_backing_off: bool) {
        self.is_backing_off = is_backing_off;
    }

    pub(super) fn replica(&self) -> Option<(i32, Duration)> {
        self.replica
    }

    pub(super) fn set_replica(&mut self, replica: Option<(i32, Duration)>) {
        self.replica = replica;
    }

    /// The offset that this route's session was last asked for, if it has the partition.
    pub(super) fn asked_on(&self, route: Route) -> Option<i64> {
        self.asked.filter(|asked| asked.route == route).map(|asked| asked.offset)
    }

    pub(super) fn is_asked_on(&self, route: Route) -> bool {
        self.asked_on(route).is_some()
    }

    /// Decides what a request on `route` says of the partition. An incremental one says only what
    /// the session does not know.
    pub(super) fn ask(&mut self, route: Route, wanted: Option<Asked>, is_incremental: bool) {
        let is_in_session = self.is_asked_on(route);
        self.listed = match wanted {
            Some(_) if !is_incremental || self.asked != wanted => Listed::ToFetch,
            None if is_incremental && is_in_session => Listed::ToForget,
            _ => Listed::Nowhere,
        };
        if is_in_session || wanted.is_some() {
            self.asked = wanted;
        }
    }

    pub(super) fn listed(&self) -> Listed {
        self.listed
    }

    pub(super) fn mark_in_reply(&mut self) {
        self.is_in_reply = true;
    }

    pub(super) fn take_in_reply(&mut self) -> bool {
        mem::take(&mut self.is_in_reply)
    }
}
