//! The same calls on either driver.

use std::panic;
use std::time::Duration;

use kafka_consumer::driver::Handle;
use kafka_producer::pipeline::{Error, Outcome, Polled};
use kafka_producer::{Config, blocking, tokio as on_tokio};

use super::service::{Attempt, Ending, Service};
use super::silence::without_warnings;
use super::without_waiting;
use crate::{Cluster, Process};

/// A simulation.
pub(super) trait Driver: Clone {
    type Pipeline;
    type Task;

    fn start(
        &self,
        input: &kafka_consumer::Config<'_>,
        output: &Config<'_>,
    ) -> (Self::Pipeline, Handle, Process);
    /// Gives no outcome unless a commit has ended.
    async fn transact(
        &self,
        pipeline: &mut Self::Pipeline,
        attempt: &mut Attempt,
    ) -> Result<Option<Outcome>, Error>;
    async fn settle(pipeline: &mut Self::Pipeline) -> Result<Option<Outcome>, Error>;
    async fn close(pipeline: Self::Pipeline) -> Result<(), Error>;
    fn spawn(&self, service: Service) -> Self::Task;
    async fn join(task: Self::Task);
    async fn sleep(&self, time: Duration);
    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T;
    fn now(&self) -> Duration;
}

/// The drivers' calls differ only in whether they are awaited.
macro_rules! transact {
    ($driver:ident, $pipeline:ident, $attempt:ident $(, $await:tt)?) => {{
        let transaction = match $attempt.takes_events {
            false => $pipeline.begin($attempt.limit)$(.$await)??,
            true => match $pipeline.poll($attempt.limit)$(.$await)?? {
                Polled::Transaction(transaction) => transaction,
                Polled::Event(_) => return Ok(None),
            },
        };
        for record in transaction.records() {
            $attempt.records += 1;
            transaction.send(&$attempt.copy_of(&record))$(.$await)??;
        }
        if $attempt.records > 0 {
            if $attempt.flushes {
                transaction.flush()$(.$await)??;
            }
            Driver::sleep($driver, $attempt.work).await;
        }
        match $attempt.ending {
            Ending::Commit => {
                $attempt.may_commit = true;
                transaction.commit()$(.$await)?.map(Some)
            }
            Ending::Abort => transaction.abort()$(.$await)?.map(|()| None),
            Ending::Drop => Ok(None),
        }
    }};
}

impl Driver for crate::tokio::Simulation {
    type Pipeline = on_tokio::Pipeline;
    type Task = tokio::task::JoinHandle<()>;

    fn start(
        &self,
        input: &kafka_consumer::Config<'_>,
        output: &Config<'_>,
    ) -> (Self::Pipeline, Handle, Process) {
        let (pipeline, process) = self.pipeline_with_process(input, output).unwrap();
        let consumer = pipeline.consumer().clone();
        (pipeline, consumer, process)
    }

    async fn transact(
        &self,
        pipeline: &mut Self::Pipeline,
        attempt: &mut Attempt,
    ) -> Result<Option<Outcome>, Error> {
        let patience = attempt.patience;
        let work = async { transact!(self, pipeline, attempt, await) };
        let Some(patience) = patience else { return work.await };
        let result = tokio::time::timeout(patience, work).await;
        attempt.is_cancelled = result.is_err();
        result.unwrap_or(Ok(None))
    }

    async fn settle(pipeline: &mut Self::Pipeline) -> Result<Option<Outcome>, Error> {
        pipeline.settle().await
    }

    async fn close(pipeline: Self::Pipeline) -> Result<(), Error> {
        pipeline.close().await
    }

    fn spawn(&self, service: Service) -> Self::Task {
        tokio::task::spawn_local(service.run(self.clone()))
    }

    async fn join(task: Self::Task) {
        task.await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()));
    }

    async fn sleep(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.with(action)
    }

    fn now(&self) -> Duration {
        self.now()
    }
}

impl Driver for crate::blocking::Simulation {
    type Pipeline = blocking::Pipeline;
    type Task = crate::blocking::Thread<()>;

    fn start(
        &self,
        input: &kafka_consumer::Config<'_>,
        output: &Config<'_>,
    ) -> (Self::Pipeline, Handle, Process) {
        let (pipeline, process) = self.pipeline_with_process(input, output).unwrap();
        let consumer = pipeline.consumer().clone();
        (pipeline, consumer, process)
    }

    async fn transact(
        &self,
        pipeline: &mut Self::Pipeline,
        attempt: &mut Attempt,
    ) -> Result<Option<Outcome>, Error> {
        transact!(self, pipeline, attempt)
    }

    async fn settle(pipeline: &mut Self::Pipeline) -> Result<Option<Outcome>, Error> {
        pipeline.settle()
    }

    async fn close(pipeline: Self::Pipeline) -> Result<(), Error> {
        pipeline.close()
    }

    fn spawn(&self, service: Service) -> Self::Task {
        let driver = self.clone();
        self.spawn(|| without_warnings(|| without_waiting(service.run(driver)))).unwrap()
    }

    async fn join(task: Self::Task) {
        task.join();
    }

    async fn sleep(&self, time: Duration) {
        self.sleep(time);
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.with(action)
    }

    fn now(&self) -> Duration {
        self.now()
    }
}
