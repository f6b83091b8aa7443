//! A worker's loop. It is a future on both drivers: a task awaits it, and a thread blocks on it.

use std::{
    any::Any,
    boxed::Box,
    future::poll_fn,
    panic::{self, AssertUnwindSafe},
    pin::{Pin, pin},
    string::String,
    sync::Arc,
    task::Poll,
};

use super::{
    error::{Failure, HandlerError},
    pool::Pool,
    scheduler::{Job, Outcome},
};
use crate::driver::OwnedRecord;

pub(super) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub(super) type DeadLetter =
    Arc<dyn Fn(&OwnedRecord, HandlerError) -> BoxFuture<Result<(), HandlerError>> + Send + Sync>;
/// Makes a worker's loop around the handler, which hides the handler's type at the price of one
/// allocation for each worker, and none for each record.
pub(super) type MakeLoop = Box<dyn Fn(Worker) -> BoxFuture<()> + Send>;

pub(super) struct Worker {
    pub index: usize,
    pub pool: Arc<Pool>,
    pub dead_letter: Option<DeadLetter>,
}

impl Worker {
    /// Handles records until the pool closes.
    pub async fn run<F>(self, handler: impl Fn(&OwnedRecord) -> F)
    where
        F: Future<Output = Result<(), HandlerError>>,
    {
        let mut finished = None;
        while let Some(mut job) =
            poll_fn(|cx| self.pool.poll_job(self.index, finished.take(), cx.waker())).await
        {
            let result = catch_panic(self.handle(&mut job, &handler)).await;
            finished = Some((job, result));
        }
    }

    async fn handle<F>(
        &self,
        job: &mut Job<OwnedRecord>,
        handler: &impl Fn(&OwnedRecord) -> F,
    ) -> Result<Outcome, Failure>
    where
        F: Future<Output = Result<(), HandlerError>>,
    {
        let (consumer, receipt) = (&self.pool.consumer, job.record.receipt());
        // No event tells of a seek, and that of a loss may not have been polled yet.
        if !consumer.is_unfinished(receipt) {
            return Ok(Outcome::Done);
        }
        if let Err(error) = handler(&job.record).await {
            if !consumer.is_unfinished(receipt) {
                return Ok(Outcome::Done);
            }
            if job.failures < self.pool.settings.retries {
                if job.failures == 0 {
                    job.record = job.record.compact();
                }
                return Ok(Outcome::Retry((self.pool.clock)()));
            }
            let Some(dead_letter) = &self.dead_letter else { return Err(Failure::Handler(error)) };
            dead_letter(&job.record, error).await.map_err(Failure::DeadLetter)?;
        }
        consumer.ack(receipt);
        Ok(Outcome::Done)
    }
}

async fn catch_panic<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let mut work = pin!(work);
    poll_fn(|cx| {
        panic::catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
            .unwrap_or_else(|payload| Poll::Ready(Err(Failure::Panic(message_of(&*payload)))))
    })
    .await
}

fn message_of(payload: &(dyn Any + Send)) -> String {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)").into()
}
