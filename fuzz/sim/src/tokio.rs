//! The tokio driver on a runtime's clock, which is virtual if the runtime is paused.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use kafka_consumer::driver;
use kafka_consumer::tokio::Consumer;
use kafka_producer::pipeline;
use kafka_producer::tokio::{Pipeline, Producer};
use kafka_wire::ErrorCode;
use tokio::runtime;
use tokio::sync::Notify;
use tokio::time::{self, Instant};

use crate::virtual_time::{Process, ProcessHost, World};
use crate::{Cluster, Config, Error};

/// A cluster for real [`Consumer`]s and [`Producer`]s, with no sockets. Its network is a task of the current runtime.
///
/// Use it in `#[tokio::test(start_paused = true)]`. Then tokio moves the clock whenever all tasks
/// wait, and the same seed gives the same run. Use tokio's own `sleep`, `timeout` and `spawn`.
///
/// A clone is the same simulation.
#[derive(Clone, Debug)]
pub struct Simulation(Arc<World>);

impl Simulation {
    /// A running cluster, at the time zero. Its ids and those of its consumers come from `seed`.
    pub fn new(config: Config<'_>, seed: u64) -> Result<Self, Error> {
        let runtime = runtime::Handle::try_current()
            .map_err(|error| Error::new(ErrorCode::INVALID_CONFIG, error))?;
        let (start, changed) = (Instant::now(), Arc::new(Changed(Notify::new())));
        let own = runtime.clone();
        // A thread outside the runtime would read the real clock.
        let clock = move || {
            let _entered = own.enter();
            start.elapsed()
        };
        let world = Arc::new(World::new(config, seed, clock, Arc::clone(&changed).into())?);
        runtime.spawn(NetworkTask(Arc::clone(&world)).run(changed));
        Ok(Self(world))
    }

    /// The nodes' addresses joined by commas, for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.0.bootstrap()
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
        let ([host], process) = ProcessHost::start(&self.0, None);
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
        let ([host], process) = ProcessHost::start(&self.0, None);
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
        let (hosts, process) = ProcessHost::start(&self.0, None);
        Ok((Pipeline::with_hosts(input, output, hosts)?, process))
    }

    /// Lends the cluster with the present time, to read or change. `action` must not wait.
    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.0.with(action)
    }

    /// The time since it was made, on the runtime's clock.
    pub fn now(&self) -> Duration {
        self.0.now()
    }
}

struct Changed(Notify);

impl Wake for Changed {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

struct NetworkTask(Arc<World>);

impl NetworkTask {
    async fn run(self, changed: Arc<Changed>) {
        loop {
            let left =
                self.0.exchange().map_or(Duration::MAX, |at| at.saturating_sub(self.0.now()));
            match left {
                Duration::MAX => changed.0.notified().await,
                _ => _ = time::timeout(left, changed.0.notified()).await,
            }
        }
    }
}

impl Drop for NetworkTask {
    fn drop(&mut self) {
        self.0.end("the simulation's task has ended: its runtime is shut down, or has no timer");
    }
}
