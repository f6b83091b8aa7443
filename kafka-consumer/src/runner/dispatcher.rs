//! Passes the consumer's records and events to the scheduler, and decides when the run is over.

use std::{
    boxed::Box,
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    string::String,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Waker,
    time::Duration,
    vec::Vec,
};

use kafka_offsets::tracker::Scope;

use super::{
    error::{Error, Failure},
    pool::Pool,
    scheduler::Scheduler,
    settings::Order,
};
use crate::driver::{self, Event, OwnedRecord, Partition};

/// How many records go to the scheduler under one lock.
const RECORDS_PER_TURN: usize = 256;
/// Neither a worker nor a `Stopper` can interrupt the wait for the consumer. So these bound how late
/// a failure or a stop is noticed, while there is work and while there is none.
const BUSY_WAIT: Duration = Duration::from_millis(10);
const IDLE_WAIT: Duration = Duration::from_millis(100);

pub(super) type OnEvent = Box<dyn FnMut(&Event<'_>) + Send>;

/// Stops a [`Runner`](super::Runner) from any thread or task, or from one of its handlers.
#[derive(Debug, Clone)]
pub struct Stopper(pub(super) Arc<AtomicBool>);

impl Stopper {
    /// Asks the runner to drain, commit and close. It returns at once, and `run` returns when that is
    /// done. It only sets a flag, so a signal handler may call it.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(super) struct Dispatcher {
    pub pool: Arc<Pool>,
    stopper: Stopper,
    on_event: Option<OnEvent>,
    partitions: PartitionIndexes,
    key_hasher: RandomState,
    /// The records of this turn, with the keys that order them.
    received: Vec<(Option<u64>, OwnedRecord)>,
    stage: Stage,
    error: Option<Error>,
    /// The concurrency that the consumer was last told of.
    #[cfg(feature = "share")]
    places: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Draining,
    /// The consumer has closed or failed. Only the handlers that run are waited for.
    ConsumerStopped,
}

/// What the driver is to do next.
pub(super) enum Next {
    /// Wait so long for the consumer, and pass on what it has.
    Poll(Duration),
    Sleep(Duration),
    /// End the workers, and close the consumer.
    Close,
}

impl Dispatcher {
    pub fn new(pool: Arc<Pool>, stopper: Stopper, on_event: Option<OnEvent>) -> Self {
        Self {
            pool,
            stopper,
            on_event,
            partitions: PartitionIndexes::default(),
            key_hasher: RandomState::new(),
            received: Vec::new(),
            stage: Stage::Running,
            error: None,
            #[cfg(feature = "share")]
            places: 0,
        }
    }

    /// Takes a record, and says whether this turn has room for another.
    pub fn handle_record(&mut self, record: OwnedRecord) -> bool {
        let key = match self.pool.settings.order {
            Order::Partition => Some(0),
            // Two keys that have the same hash merely wait for each other.
            Order::Key => record.key().map(|key| self.key_hasher.hash_one(key)),
            Order::None => None,
        };
        self.received.push((key, record));
        self.received.len() < RECORDS_PER_TURN
    }

    /// Takes anything but a record.
    pub fn handle_event(&mut self, event: Result<Event<'_>, driver::Error>) {
        // The records that came before the event must be queued before it takes effect.
        self.advance();
        let event = match event {
            Ok(event) => event,
            Err(error) => return self.abort(Some(error).filter(|error| !error.is_closed())),
        };
        match &event {
            // A hand-over that runs out of time ends with no `Lost`, and may leave records queued.
            Event::Assigned { partitions, .. } | Event::Lost { partitions, .. } => {
                self.for_each(partitions, Scheduler::reset);
            }
            Event::Revoked { partitions, .. } => self.for_each(partitions, Scheduler::revoke),
            Event::Closed => self.abort(None),
            _ => {}
        }
        match (&mut self.on_event, event) {
            (Some(on_event), event) => on_event(&event),
            (None, Event::Problem(problem)) if problem.needs_attention() => {
                self.error.get_or_insert(driver::Error::Problem(problem).into());
            }
            (None, _) => {}
        }
    }

    /// Queues the records of this turn, lets time pass, and gives back what will not be handled.
    pub fn advance(&mut self) -> Next {
        let now = (self.pool.clock)();
        let mut state = self.pool.lock();
        if let Some(worker) = state.scheduler.advance(now) {
            state.note_failure(worker, Failure::Timeout(self.pool.settings.handler_timeout));
        }
        if let Some(((index, offset), failure)) = state.failure.take() {
            let (topic, partition) = self.partitions.names[index].clone();
            self.error.get_or_insert(Error::Record { topic, partition, offset, failure });
        }
        let scheduler = &mut state.scheduler;
        if self.error.is_some() || self.stopper.0.load(Ordering::Relaxed) {
            scheduler.stop();
        }
        for (key, record) in self.received.drain(..) {
            let index = self.partitions.index_of(record.topic(), record.partition(), scheduler);
            scheduler.push(index, key, record);
        }
        scheduler.compact_old_records(|record| *record = record.compact());
        let (is_stopping, is_idle) = (scheduler.is_stopping(), scheduler.is_idle());
        let until_retry = scheduler.next_retry().map_or(BUSY_WAIT, |due| due.saturating_sub(now));
        #[cfg(feature = "share")]
        let places = scheduler.places();
        let (given_back, waker) = (scheduler.take_given_back(), state.worker_to_wake());
        drop(state);

        waker.into_iter().for_each(Waker::wake);
        #[cfg(feature = "share")]
        if self.pool.consumer.shared.is_share
            && std::mem::replace(&mut self.places, places) != places
        {
            let places = u32::try_from(places).ok().and_then(std::num::NonZeroU32::new);
            self.pool.consumer.set_concurrency(places.unwrap_or(std::num::NonZeroU32::MAX));
        }
        if is_stopping && self.stage == Stage::Running {
            self.stage = Stage::Draining;
            // The consumer is about to close, so this overrides no pause that will matter again. If
            // it is refused, the records that still come are given back.
            _ = self.pool.consumer.pause(Scope::All);
        }
        if !given_back.is_empty() {
            self.pool.consumer.abandon(&given_back);
        }
        match self.stage {
            Stage::Running if is_idle => Next::Poll(IDLE_WAIT),
            _ if is_idle => Next::Close,
            Stage::Running | Stage::Draining => Next::Poll(until_retry.min(BUSY_WAIT)),
            Stage::ConsumerStopped => Next::Sleep(BUSY_WAIT),
        }
    }

    /// What `run` returns, given what closing the consumer returned.
    pub fn outcome(&mut self, closed: Result<(), driver::Error>) -> Result<(), Error> {
        self.error.take().map_or(closed.map_err(Error::from), Err)
    }

    fn abort(&mut self, error: Option<driver::Error>) {
        self.error = self.error.take().or(error.map(Error::from));
        self.stage = Stage::ConsumerStopped;
        self.pool.lock().scheduler.abort();
    }

    fn for_each(&mut self, partitions: &[Partition], act: fn(&mut Scheduler<OwnedRecord>, usize)) {
        let scheduler = &mut self.pool.lock().scheduler;
        for it in partitions {
            let index = self.partitions.index_of(&it.topic, it.partition, scheduler);
            act(scheduler, index);
        }
    }
}

/// The workers must also end if the run is cancelled, or if the application's callback panics.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.pool.close();
    }
}

/// The scheduler's index for each partition that has ever been ours.
#[derive(Default)]
struct PartitionIndexes {
    names: Vec<(String, i32)>,
    indexes: HashMap<(String, i32), usize>,
    /// Records come in runs of one partition, so this spares most of them the look-up.
    last: usize,
}

impl PartitionIndexes {
    fn index_of<R>(&mut self, topic: &str, partition: i32, scheduler: &mut Scheduler<R>) -> usize {
        if self.names.get(self.last).is_none_or(|last| last.1 != partition || last.0 != topic) {
            self.last = *self.indexes.entry((topic.into(), partition)).or_insert_with_key(|name| {
                self.names.push(name.clone());
                scheduler.add_partition()
            });
        }
        self.last
    }
}
