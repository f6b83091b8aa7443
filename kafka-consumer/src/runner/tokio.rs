//! The runner on tokio's tasks.

use std::{boxed::Box, future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use tokio::{
    task::{JoinSet, coop},
    time::{self, Instant},
};

use super::{
    builder::Runner,
    dispatcher::{Dispatcher, Next},
    error::{Error, HandlerError},
    settings::Order,
    worker::MakeLoop,
};
use crate::{
    driver::{Event, OwnedRecord},
    tokio::Consumer,
};

impl Consumer {
    /// Makes a [`Runner`] that awaits `handler` for each record, in `concurrency` tasks. Take a
    /// [`handle`](Self::handle) first if you want to pause, seek or read statistics meanwhile.
    pub fn into_runner<F>(
        self,
        order: Order,
        concurrency: usize,
        handler: impl Fn(OwnedRecord) -> F + Send + Sync + 'static,
    ) -> Runner<Self>
    where
        F: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        let make_loop: MakeLoop = Box::new(move |worker| {
            let handler = Arc::clone(&handler);
            // A handler that never waits must still let other tasks run now and then.
            Box::pin(worker.run(move |record| coop::cooperative(handler(record.clone()))))
        });
        Runner::new(self, order, concurrency, make_loop)
    }
}

impl Runner<Consumer> {
    /// Gives a record whose last retry has failed to `dead_letter`, with the error. The record is
    /// acked if that returns `Ok`. If it fails, or if there is none, the run ends with an error.
    pub fn with_dead_letter<F>(
        mut self,
        dead_letter: impl Fn(OwnedRecord, HandlerError) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        self.dead_letter =
            Some(Arc::new(move |record, error| Box::pin(dead_letter(record.clone(), error))));
        self
    }

    /// Handles records until it is [stopped](Self::stopper) or something fails. Either way it then
    /// drains, commits and closes the consumer. The runtime must have its timer enabled.
    ///
    /// Dropping the future cancels the handlers, whose records are not acked, and drops the consumer.
    pub async fn run(self) -> Result<(), Error> {
        let start = Instant::now();
        let (mut consumer, mut dispatcher, loops) =
            self.start(Box::new(move || start.elapsed()))?;
        let mut tasks = JoinSet::from_iter(loops);
        loop {
            match dispatcher.advance() {
                Next::Poll(timeout) => receive(&mut consumer, &mut dispatcher, timeout).await,
                Next::Sleep(time) => time::sleep(time).await,
                Next::Close => break,
            }
        }
        dispatcher.pool.close();
        tasks.abort_all();
        // A handler that has timed out may be blocking its thread, where it cannot be cancelled.
        let has_timed_out = |worker| dispatcher.pool.lock().scheduler.has_timed_out(worker);
        if !(0..tasks.len()).any(has_timed_out) {
            tasks.shutdown().await;
        }
        dispatcher.outcome(consumer.close().await)
    }
}

/// Waits for an event or a record, and after a record takes those that need no wait.
async fn receive(consumer: &mut Consumer, dispatcher: &mut Dispatcher, timeout: Duration) {
    let mut next = time::timeout(timeout, consumer.recv_event()).await.ok();
    while let Some(event) = next {
        if !matches!(event, Ok(Event::Record(_))) {
            return dispatcher.handle_event(event);
        }
        if !consumer.take_record().is_some_and(|record| dispatcher.handle_record(record)) {
            return;
        }
        next = if_ready(consumer.recv_event()).await;
    }
}

async fn if_ready<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    match poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}
