//! The runner as the application sets it up, on either driver.

use std::{boxed::Box, fmt, ops::Deref, sync::Arc, time::Duration, vec::Vec};

use kafka_offsets::tracker::CommitPolicy;

use super::{
    dispatcher::{Dispatcher, OnEvent, Stopper},
    error::Error,
    pool::{Clock, Pool},
    settings::{Order, Settings},
    worker::{BoxFuture, DeadLetter, MakeLoop, Worker},
};
use crate::driver::{Event, Handle};

/// A consumer with a handler and a pool of workers. Either driver's `into_runner` makes one.
///
/// A record is acked when its handler returns `Ok`. When a partition is revoked, and when the runner
/// stops, it *drains*: it finishes the records below the highest that it has started, and leaves the
/// rest to the next owner, who therefore repeats nothing.
#[must_use = "a runner does nothing until it is run"]
pub struct Runner<C> {
    pub(super) consumer: C,
    settings: Settings,
    make_loop: MakeLoop,
    pub(super) dead_letter: Option<DeadLetter>,
    on_event: Option<OnEvent>,
    stopper: Stopper,
}

impl<C: Deref<Target = Handle>> Runner<C> {
    pub(super) fn new(consumer: C, order: Order, concurrency: usize, make_loop: MakeLoop) -> Self {
        let (settings, stopper) = (Settings::new(order, concurrency), Stopper(Arc::default()));
        Self { consumer, settings, make_loop, dead_letter: None, on_event: None, stopper }
    }

    /// Sets how often a record is tried again after its handler has failed. The default is 5.
    pub fn with_retries(mut self, retries: u32) -> Self {
        self.settings.retries = retries;
        self
    }

    /// Sets the wait before the first retry, which doubles for each further one up to `max`. The
    /// defaults are 100 ms and 10 s. A record that waits holds no worker, but the later records of
    /// its key or partition wait with it.
    pub fn with_backoff(mut self, first: Duration, max: Duration) -> Self {
        (self.settings.backoff, self.settings.backoff_max) = (first, max);
        self
    }

    /// Sets how many unfinished records each partition may have. The default is 16 for each worker,
    /// and at least 1,024. `max.unfinished.records` still applies if it is lower.
    ///
    /// A larger backlog lets other keys get further ahead of a slow one, and leaves more to drain.
    ///
    /// In a share group the backlog is what the workers finish in a tenth of a second and a few round
    /// trips, whatever this says.
    pub fn with_backlog(mut self, records: u32) -> Self {
        self.settings.backlog = records;
        self
    }

    /// Sets how long one call of a handler may take before the run ends with
    /// [`Failure::Timeout`](super::Failure). The default is five minutes. A task is then cancelled,
    /// and a thread is left behind.
    pub fn with_handler_timeout(mut self, timeout: Duration) -> Self {
        self.settings.handler_timeout = timeout;
        self
    }

    /// Sets for how long a drain starts and retries records. The default is 30 s. After that it waits
    /// only for the handlers that run, and the next owner may repeat records.
    pub fn with_drain_timeout(mut self, timeout: Duration) -> Self {
        self.settings.drain_timeout = timeout;
        self
    }

    /// Passes each event but the records to `on_event`, until the runner closes the consumer. No
    /// record is received while it runs, so `Assigned` is the moment to seek. `Revoked` comes when
    /// the drain starts.
    ///
    /// Without this, a problem that [needs attention](crate::driver::Problem::needs_attention) ends
    /// the run with an error. With it, no problem does, and `on_event` may use a [`Stopper`].
    pub fn with_events(mut self, on_event: impl FnMut(&Event<'_>) + Send + 'static) -> Self {
        self.on_event = Some(Box::new(on_event));
        self
    }

    /// Gives the means to stop the run.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Gives the consumer, its dispatcher, and the loop of each worker for the driver to spawn.
    pub(super) fn start(self, clock: Clock) -> Result<(C, Dispatcher, Vec<BoxFuture<()>>), Error> {
        self.check()?;
        let Self { consumer, settings, make_loop, dead_letter, on_event, stopper } = self;
        // Unlike a pause, this limit is not the application's to undo, and holds each partition back
        // by itself.
        consumer.set_max_unfinished(settings.backlog.min(consumer.shared.offsets.max_unfinished()));
        let pool = Arc::new(Pool::new(settings, Handle::clone(&consumer), clock));
        let worker = |index| Worker { index, pool: pool.clone(), dead_letter: dead_letter.clone() };
        let loops = (0..settings.concurrency).map(worker).map(make_loop).collect();
        Ok((consumer, Dispatcher::new(pool, stopper, on_event), loops))
    }

    fn check(&self) -> Result<(), Error> {
        #[cfg(feature = "share")]
        if self.consumer.shared.is_share && self.settings.order != Order::None {
            return Err(Error::Config(
                "a share group gives the records of one partition or key to many members, so it cannot \
                 keep their order; use `Order::None`",
            ));
        }
        Err(Error::Config(if !(1..=1_000_000).contains(&self.settings.concurrency) {
            "its concurrency must be from 1 to 1,000,000"
        } else if self.settings.backlog == 0 {
            "its backlog must be at least 1"
        } else if self.settings.handler_timeout.is_zero() {
            "its handler timeout must be above zero"
        } else if self.consumer.shared.offsets.commit_policy() == CommitPolicy::Manual {
            "with manual commits nothing would be committed; remove `enable.auto.commit=false` or \
             `CommitPolicy::Manual`, as automatic commits cover only the records that were handled"
        } else {
            return Ok(());
        }))
    }
}

impl<C> fmt::Debug for Runner<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("settings", &self.settings).finish_non_exhaustive()
    }
}
