//! The share session with one leader. It has one request in flight at a time, since fetches and
//! acknowledgements count on one epoch.
//!
//! A partition leaves a session when that is opened again without it, which releases nothing. So there
//! is no list of partitions to forget, which could outgrow fixed storage.

use core::time::Duration;

use kafka_cluster::TroubleTimer;

pub(super) const OPEN_EPOCH: i32 = 0;
pub(super) const END_EPOCH: i32 = -1;

#[derive(Debug, Clone, Copy)]
pub(super) struct InFlight {
    pub sent_at: Duration,
    /// How many records it may acquire, and in how many partitions.
    pub asked: u32,
    pub partitions: usize,
    /// The broker may hold it until there are records.
    pub may_wait: bool,
}

#[derive(Debug)]
pub(super) struct Session {
    /// That of the next request. There is none while the broker has no session for us.
    pub epoch: Option<i32>,
    pub in_flight: Option<InFlight>,
    /// The broker has a partition in it that we no longer keep there.
    pub has_stale_partition: bool,
    /// The broker leads an assigned partition.
    pub leads: bool,
    /// The last fetch brought nothing, so there is no point in fetching ahead.
    pub is_caught_up: bool,
    /// After a refusal of a whole request: how many there were in a row, and when to try again.
    pub refusals: u32,
    pub retry_at: Duration,
    pub refusal_timer: TroubleTimer,
}

impl Session {
    pub const NONE: Self = Self {
        epoch: None,
        in_flight: None,
        has_stale_partition: false,
        leads: false,
        is_caught_up: false,
        refusals: 0,
        retry_at: Duration::ZERO,
        refusal_timer: TroubleTimer::STOPPED,
    };

    /// A request has gone with this epoch.
    pub fn start_request(&mut self, epoch: i32, request: InFlight) {
        self.has_stale_partition &= epoch != OPEN_EPOCH;
        self.epoch = Some(epoch.checked_add(1).unwrap_or(1));
        self.in_flight = Some(request);
    }
}
