//! The runner on threads.

use std::{boxed::Box, future::ready, sync::Arc, task::Context, time::Duration, vec::Vec};

use super::{
    builder::Runner,
    dispatcher::{Dispatcher, Next},
    error::{Error, HandlerError},
    settings::Order,
    worker::{BoxFuture, MakeLoop},
};
use crate::{
    blocking::Consumer,
    driver::{Event, OwnedRecord},
};

impl Consumer {
    /// Makes a [`Runner`] that calls `handler` for each record, on `concurrency` threads. Take a
    /// [`handle`](Self::handle) first if you want to pause, seek or read statistics meanwhile.
    pub fn into_runner(
        self,
        order: Order,
        concurrency: usize,
        handler: impl Fn(&OwnedRecord) -> Result<(), HandlerError> + Send + Sync + 'static,
    ) -> Runner<Self> {
        let handler = Arc::new(handler);
        let make_loop: MakeLoop = Box::new(move |worker| {
            let handler = Arc::clone(&handler);
            Box::pin(worker.run(move |record| ready(handler(record))))
        });
        Runner::new(self, order, concurrency, make_loop)
    }
}

impl Runner<Consumer> {
    /// Gives a record whose last retry has failed to `dead_letter`, with the error. The record is
    /// acked if that returns `Ok`. If it fails, or if there is none, the run ends with an error.
    pub fn with_dead_letter(
        mut self,
        dead_letter: impl Fn(&OwnedRecord, HandlerError) -> Result<(), HandlerError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.dead_letter =
            Some(Arc::new(move |record, error| Box::pin(ready(dead_letter(record, error)))));
        self
    }

    /// Handles records until it is [stopped](Self::stopper) or something fails. Either way it then
    /// drains, commits and closes the consumer.
    pub fn run(self) -> Result<(), Error> {
        let clock = self.consumer.shared.clock.clone();
        let pool_clock = clock.clone();
        let (mut consumer, mut dispatcher, loops) =
            self.start(Box::new(move || pool_clock.now()))?;
        let spawn = |mut work: BoxFuture<()>| {
            let own = clock.clone();
            clock.spawn("kafka-worker", move || {
                own.block_on(|waker| work.as_mut().poll(&mut Context::from_waker(waker)))
            })
        };
        let threads: Vec<_> =
            loops.into_iter().map(spawn).collect::<Result<_, _>>().map_err(|_| {
                Error::Config("the operating system refused a thread; lower its concurrency")
            })?;
        loop {
            match dispatcher.advance() {
                Next::Poll(timeout) => receive(&mut consumer, &mut dispatcher, timeout),
                Next::Sleep(time) => clock.sleep(time),
                Next::Close => break,
            }
        }
        dispatcher.pool.close();
        for (worker, thread) in threads.into_iter().enumerate() {
            let has_timed_out = dispatcher.pool.lock().scheduler.has_timed_out(worker);
            if !has_timed_out {
                // A handler's panic was caught, and is the run's error.
                _ = clock.join(thread);
            }
        }
        dispatcher.outcome(consumer.close())
    }
}

/// Waits for an event or a record, and after a record takes those that need no wait.
fn receive(consumer: &mut Consumer, dispatcher: &mut Dispatcher, mut timeout: Duration) {
    while let Some(event) = consumer.poll(timeout).transpose() {
        if !matches!(event, Ok(Event::Record(_))) {
            return dispatcher.handle_event(event);
        }
        if !consumer.take_record().is_some_and(|record| dispatcher.handle_record(record)) {
            return;
        }
        timeout = Duration::ZERO;
    }
}
