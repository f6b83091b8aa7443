//! A consumer's own bookkeeping: where each partition stands, what is paused, and what may be
//! committed.
//!
//! # Four offsets
//!
//! Each names the *next* record, and none is ahead of the one before it:
//!
//! | Offset | Moved by | Meaning |
//! |---|---|---|
//! | fetched | [`Tracker::handle_fetched`] | where the next fetch starts |
//! | delivered | [`Tracker::deliver`], [`Tracker::skip_to`] | the application has had all before it |
//! | processed | [`Tracker::ack`] | the lowest unfinished record |
//! | committed | the coordinator's answer | where the next owner starts |
//!
//! # The calling contract
//!
//! The host owns the sockets, the clock and the group membership. Calls may come in any order.
//!
//! - Membership: [`assign`](Tracker::assign), [`revoke`](Tracker::revoke) and
//!   [`lose`](Tracker::lose). After a revocation, tell the group only once
//!   [`poll_released`](Tracker::poll_released) says so.
//! - Metadata: [`handle_topic`](Tracker::handle_topic) and
//!   [`handle_leader`](Tracker::handle_leader), promptly when
//!   [`wants_metadata`](Tracker::wants_metadata). After each reply, say
//!   [who gave it](Tracker::handle_metadata_source), and ask the next broker if the tracker
//!   [wants another](Tracker::wants_another_broker).
//! - Requests: send what [`poll_request`](Tracker::poll_request) gives, and answer every ticket
//!   with [`handle_reply`](Tracker::handle_reply) or [`handle_failure`](Tracker::handle_failure).
//! - Time: call [`handle_timeout`](Tracker::handle_timeout) at
//!   [`poll_timeout`](Tracker::poll_timeout).
//! - The application: pass it everything from [`poll_event`](Tracker::poll_event). A partition is
//!   read only after its [`Event::Assigned`] has been taken. Polling again says that the
//!   application has dealt with the event before.
//!
//! ```
//! use core::time::Duration;
//! use kafka_offsets::Fixed;
//! use kafka_offsets::tracker::{AckMode, Answer, Config, Destination, Event, Position, Tracker};
//!
//! let now = Duration::ZERO;
//! let mut tracker = Tracker::<Fixed>::new(Config::new().with_ack_mode(AckMode::Explicit), 7)?;
//! tracker.assign("orders", 0)?;
//! assert!(matches!(tracker.poll_event(), Some(Event::Assigned(_))));
//!
//! // The coordinator says that the group stopped at offset 40.
//! let ticket = tracker.poll_request(now, Destination::Coordinator).unwrap().ticket();
//! tracker.handle_reply(now, ticket, [Answer::new("orders", 0).with_position(Position::at(40))]);
//!
//! // Two records go out, and the second is finished first.
//! let reading = tracker.partition("orders", 0).unwrap().reading();
//! tracker.handle_fetched(reading, Position::at(42));
//! let first = tracker.deliver(reading, Position::at(40)).unwrap();
//! let second = tracker.deliver(reading, Position::at(41)).unwrap();
//! tracker.ack(second);
//! assert_eq!(tracker.partition("orders", 0).unwrap().processed(), Some(Position::at(40)));
//! tracker.ack(first);
//!
//! tracker.commit(now);
//! let request = tracker.poll_request(now, Destination::Coordinator).unwrap();
//! assert_eq!(request.entries().next().unwrap().position(), Position::at(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assignment;
mod code;
mod commit;
mod config;
mod delivery;
mod error;
mod event;
mod exchange;
mod leader_check;
mod lookup;
mod metadata;
mod notice;
mod partition;
mod pause;
mod place;
mod position;
mod request;
mod table;
mod topic_check;
mod view;
mod wait;
mod window;

use core::{fmt, time::Duration};

use self::{
    assignment::HandOver, commit::Commits, event::News, leader_check::LeaderCheck, lookup::Lookups,
    pause::Pauses, table::Table, topic_check::TopicCheck,
};
pub use self::{
    commit::CommitId,
    config::{AckMode, CommitPolicy, Config, ResetPolicy},
    delivery::{Acked, Reading, Receipt, Receipts},
    error::{CommitError, ConfigError, Error},
    event::{CommitReport, CommitResult, Event},
    notice::Notice,
    pause::Scope,
    place::{Position, Target},
    request::{Answer, Destination, Entry, Request, RequestKind, Ticket, TopicEntries},
    view::{PartitionView, Partitions, TopicKey},
    wait::{LastAnswer, Need},
};
use crate::Storage;

/// The offsets of one consumer. See the [module](self) for the calling contract.
pub struct Tracker<S: Storage> {
    config: Config,
    table: Table<S>,
    pauses: Pauses<S>,
    commits: Commits,
    topic_check: TopicCheck,
    leader_check: LeaderCheck,
    lookups: Lookups,
    hand_over: HandOver,
    news: News,
    /// In in-order mode, the record that the application has in hand.
    held: Option<Receipt>,
    /// The generation in which the assignment is ours, or -1.
    generation: i32,
    /// The source of every ticket and token, so that none is ever given out twice.
    serial: u64,
    random: fastrand::Rng,
}

impl<S: Storage> Tracker<S> {
    /// Makes a tracker that owns nothing. `seed` spreads retries and tells its receipts from
    /// those of other trackers, so it should differ per instance.
    pub fn new(config: Config, seed: u64) -> Result<Self, ConfigError> {
        let mut tracker = Self::vacant();
        tracker.configure(config, seed)?;
        Ok(tracker)
    }

    /// A tracker with the default configuration, for a `static`: see
    /// [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            config: Config::new(),
            table: Table::EMPTY,
            pauses: Pauses::NONE,
            commits: Commits::IDLE,
            topic_check: TopicCheck::NotNeeded,
            leader_check: LeaderCheck::IDLE,
            lookups: Lookups::IDLE,
            hand_over: HandOver::Idle,
            news: News::NONE,
            held: None,
            generation: -1,
            serial: 0,
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Sets a [`vacant`](Self::vacant) tracker up in place, with no copy of it on the stack. Once
    /// it has been assigned a partition, this is refused.
    pub fn configure(&mut self, config: Config, seed: u64) -> Result<(), ConfigError> {
        if !self.table.partitions.is_empty() {
            return Err(ConfigError::AlreadyConfigured);
        }
        config.check()?;
        self.config = config;
        self.random.seed(seed);
        // So that a receipt from another tracker acks nothing here.
        self.serial = self.random.u64(..) >> 2;
        Ok(())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        [
            self.commit_timeout(),
            self.lookups.timeout(),
            self.hand_over.timeout(),
            self.topic_check.timeout(),
            self.leader_check.timeout(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Lets time pass. Calling it early or often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.lookups.handle_timeout(now);
        if self.topic_check.timeout().is_some_and(|until| now >= until) {
            self.topic_check.stop_waiting();
        }
        self.handle_commit_timeout(now);
        self.advance_hand_over(now);
        self.advance_leader_check(now);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// When to try again after `failures` failures in a row: doubling, with 20% jitter (KIP-580).
    fn retry_at(&mut self, now: Duration, failures: u32) -> Duration {
        let doubled = self.config.retry_backoff.saturating_mul(1 << failures.min(16));
        let pause = doubled.min(self.config.retry_backoff_max.max(self.config.retry_backoff));
        now.saturating_add((pause / 100).saturating_mul(self.random.u32(80..=120)))
    }
}

impl<S: Storage> fmt::Debug for Tracker<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker")
            .field("config", &self.config)
            .field("partitions", &self.partitions())
            .finish_non_exhaustive()
    }
}
