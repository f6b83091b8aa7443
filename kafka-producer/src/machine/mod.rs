//! The producer as one machine. [`Producer`] is made of parts that own their state:
//!
//! | Part | Owns |
//! |---|---|
//! | `topics` | the topics, each with its `partition`s, their leaders and their `sequences` |
//! | `batches` | every `batch` with its memory, and the order in which they are reported |
//! | `producer_id` | the id and epoch that new sequences start under |
//! | `transaction` | the phase of the present transaction, and its coordinator |
//! | `offsets` | the consumer offsets that it has yet to commit |
//! | `staging` | the bytes of batches that are split, compressed, or in the format of Kafka 0.10 |
//!
//! `verdict` says what each error code means. The rules that involve several parts are in `api`.

mod api;
mod batch;
mod batches;
mod offsets;
mod partition;
mod producer_id;
mod sequences;
mod staging;
mod topics;
mod transaction;
mod verdict;

use core::{fmt, time::Duration};

use kafka_cluster::{Cluster, ConfigError, Login, Statistics};

use self::{
    batch::Place,
    batches::Batches,
    offsets::Offsets,
    producer_id::ProducerId,
    staging::Staging,
    topics::Topics,
    transaction::{Api, Transaction},
};
use crate::{
    config::{Config, MAX_IN_FLIGHT, Tuning},
    event::{Event, FlushId},
    storage::{List, Storage, Tables},
};

/// A Kafka producer without I/O. See the [crate](crate) for the calling contract.
pub struct Producer<S: Storage> {
    cluster: ProducerCluster<S>,
    tuning: Tuning,
    topics: Topics<S>,
    batches: Batches<S>,
    /// The partitions whose queues are not empty.
    active: S::Batches<Place>,
    /// The batches of the request that is being written.
    selected: S::Batches<u32>,
    staging: Staging<S>,
    producer_id: ProducerId,
    transaction: Transaction<S>,
    offsets: Offsets<S>,
    lifecycle: Lifecycle,
    /// Batches that were begun before this do not linger.
    flush: FlushId,
    /// When a batch is next due, as far as that depends on time alone.
    deadline: Option<Duration>,
    /// The last poll found nothing to send, and nothing but records has come since. No batch can then
    /// be due before `poll_timeout`.
    is_settled: bool,
    /// The time since 1970 when the host's clock was at zero.
    wall_origin: Option<Duration>,
    /// Trouble with fixed sizes that has yet to be reported.
    notice: Option<Event<'static>>,
    /// A topic is wanted that no request in flight asks for.
    has_new_topics: bool,
    last_request: u32,
    revision: u64,
    random: fastrand::Rng,
}

type ProducerCluster<S> = Cluster<<S as Tables>::Cluster, Ticket, MAX_IN_FLIGHT>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lifecycle {
    Running,
    /// It stops when its records have ended, or at the deadline.
    Closing {
        deadline: Duration,
    },
    Stopped,
}

/// What a request was for.
#[derive(Debug, Clone, Copy, Default)]
enum Ticket {
    #[default]
    ProducerId,
    Produce {
        request: u32,
        batches: u32,
    },
    Transaction(Api),
}

impl<S: Storage> Producer<S> {
    /// Makes a producer, which connects once it is given a record. Jitter and the order of partitions
    /// come from `seed`, so it should differ per instance.
    pub fn new(config: &Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let mut producer = Self::vacant();
        producer.configure(config, seed)?;
        Ok(producer)
    }

    /// A producer for a `static`. It takes no record until [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            cluster: Cluster::vacant(),
            tuning: Tuning::DEFAULT,
            topics: Topics::NONE,
            batches: Batches::NONE,
            active: List::EMPTY,
            selected: List::EMPTY,
            staging: Staging::NEW,
            producer_id: ProducerId::MISSING,
            transaction: Transaction::OFF,
            offsets: Offsets::NONE,
            lifecycle: Lifecycle::Stopped,
            flush: FlushId(0),
            deadline: None,
            is_settled: false,
            wall_origin: None,
            notice: None,
            has_new_topics: false,
            last_request: 0,
            revision: 0,
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Sets a [`vacant`](Self::vacant) producer up in place, with no copy of it on the stack. It is
    /// refused once the producer has been given a record, whose outcome would otherwise be lost, or a
    /// `transactional.id`.
    pub fn configure(&mut self, config: &Config<'_>, seed: u64) -> Result<(), ConfigError> {
        if self.topics.was_ever_used() || self.transaction.is_on() {
            return Err(ConfigError::invalid("the producer", "vacant to be configured"));
        }
        config.check()?;
        let software = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        self.random.seed(seed);
        self.cluster.configure(&config.cluster.with_software(software), self.random.u64(..))?;
        if let Some(id) = config.transactional_id {
            self.configure_transactions(id)?;
        }
        self.tuning = config.tuning;
        self.tuning.max_in_flight = self.tuning.max_in_flight.min(MAX_IN_FLIGHT as u32);
        self.batches.set_limit(self.tuning.buffer_memory);
        self.staging.configure(self.tuning.compression, self.transaction.is_on());
        self.lifecycle = Lifecycle::Running;
        Ok(())
    }

    /// Says that `now` is `wall` after 1970. Records that have no timestamp get theirs by this, and
    /// without it they get none.
    pub fn set_wall_clock(&mut self, now: Duration, wall: Duration) {
        self.wall_origin = Some(wall.saturating_sub(now));
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. An error changes nothing.
    pub fn set_login(&mut self, login: Login<'_>) -> Result<(), ConfigError> {
        self.cluster.set_login(login)
    }

    /// What the broker or the token provider said, if the last login or token failed for `cause`.
    pub fn failure_reason(&self, cause: crate::Disconnect) -> Option<&str> {
        self.cluster.failure_reason(cause)
    }

    /// A number that changes whenever a [temporary](crate::SendError::is_temporary) refusal may have
    /// ended.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Counts since the producer was made.
    pub fn statistics(&self) -> Statistics {
        self.cluster.statistics()
    }

    /// The part of `poll_timeout` that a record can bring forward without beginning a batch.
    #[cfg(any(feature = "blocking", feature = "embedded"))]
    #[inline]
    pub(crate) fn next_batch_due(&self) -> Option<Duration> {
        self.deadline
    }

    /// Has `poll_timeout` come no later than `time`.
    fn wake_at(&mut self, time: Duration) {
        self.deadline = Some(self.deadline.map_or(time, |deadline| deadline.min(time)));
    }
}

impl<S: Storage> fmt::Debug for Producer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("lifecycle", &self.lifecycle).finish_non_exhaustive()
    }
}
