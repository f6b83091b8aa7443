//! The blocking driver on a virtual clock.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, panic};

use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver;
use kafka_producer::blocking::{Pipeline, Producer};
use kafka_producer::pipeline;

use crate::virtual_time::{Process, ProcessHost, Threads};
use crate::{Cluster, Config, Error};

/// A cluster for real [`Consumer`]s and [`Producer`]s, with no sockets and no real waiting.
///
/// The thread that makes it and those that it [spawns](Self::spawn) take turns. One runs until it
/// waits in a consumer, in [`sleep`](Self::sleep) or in [`join`](Thread::join), and the clock moves
/// when all of them wait. So the same seed gives the same run. Other threads may use the consumers
/// too, but the clock does not wait for them.
///
/// A clone is the same simulation.
#[derive(Clone, Debug)]
pub struct Simulation(Arc<Threads>);

impl Simulation {
    /// A running cluster, at the time zero. Its ids and those of its consumers come from `seed`.
    pub fn new(config: Config<'_>, seed: u64) -> Result<Self, Error> {
        Ok(Self(Arc::new(Threads::new(config, seed)?)))
    }

    /// The nodes' addresses joined by commas, for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.0.world.bootstrap()
    }

    /// Makes a consumer, in place of [`Consumer::new`].
    pub fn consumer(&self, config: &kafka_consumer::Config<'_>) -> Result<Consumer, driver::Error> {
        Ok(self.consumer_with_process(config)?.0)
    }

    /// Makes a consumer that the test can freeze or kill.
    pub fn consumer_with_process(
        &self,
        config: &kafka_consumer::Config<'_>,
    ) -> Result<(Consumer, Process), driver::Error> {
        let ([host], process) = ProcessHost::start(&self.0.world, Some(&self.0));
        Ok((Consumer::with_host(config, host)?, process))
    }

    /// Makes a producer, in place of [`Producer::new`].
    pub fn producer(
        &self,
        config: &kafka_producer::Config<'_>,
    ) -> Result<Producer, kafka_producer::driver::Error> {
        Ok(self.producer_with_process(config)?.0)
    }

    /// Makes a producer that the test can freeze or kill.
    pub fn producer_with_process(
        &self,
        config: &kafka_producer::Config<'_>,
    ) -> Result<(Producer, Process), kafka_producer::driver::Error> {
        let ([host], process) = ProcessHost::start(&self.0.world, Some(&self.0));
        Ok((Producer::with_host(config, host)?, process))
    }

    /// Makes a pipeline, in place of [`Pipeline::new`].
    pub fn pipeline(
        &self,
        input: &kafka_consumer::Config<'_>,
        output: &kafka_producer::Config<'_>,
    ) -> Result<Pipeline, pipeline::Error> {
        Ok(self.pipeline_with_process(input, output)?.0)
    }

    /// Makes a pipeline that the test can freeze or kill.
    pub fn pipeline_with_process(
        &self,
        input: &kafka_consumer::Config<'_>,
        output: &kafka_producer::Config<'_>,
    ) -> Result<(Pipeline, Process), pipeline::Error> {
        let (hosts, process) = ProcessHost::start(&self.0.world, Some(&self.0));
        Ok((Pipeline::with_hosts(input, output, hosts)?, process))
    }

    /// Lends the cluster with the present time, to read or change. `action` must not wait.
    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.0.world.with(action)
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        self.0.world.now()
    }

    /// Lets virtual time pass, as a slow handler does. Heartbeats, commits and other threads go on.
    pub fn sleep(&self, time: Duration) {
        self.0.sleep(time);
    }

    /// Runs `work` on a thread that takes turns with the others. It must not wait for them on a
    /// channel or a lock, since they do not run until it gives up its turn.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<Thread<T>> {
        let handle = self.0.spawn(thread::Builder::new(), work)?;
        Ok(Thread { threads: Arc::clone(&self.0), handle })
    }
}

/// A thread of a [`Simulation`].
#[derive(Debug)]
pub struct Thread<T> {
    threads: Arc<Threads>,
    handle: JoinHandle<T>,
}

impl<T> Thread<T> {
    /// Lets virtual time pass until the thread has ended, and gives its result.
    ///
    /// # Panics
    ///
    /// If the thread has panicked.
    pub fn join(self) -> T {
        self.threads.join(self.handle).unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
