//! The process that one consumer runs in, as its driver and as a test see it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{
    io,
    thread::{self, JoinHandle},
};

use kafka_consumer::kafka_cluster::network::{Host, HostedDriver, thread_waker};

use super::signal::Signal;
use super::threads::Threads;
use super::world::World;

/// The process of one consumer in a `Simulation`, for a test to freeze or kill.
#[derive(Clone, Debug)]
pub struct Process {
    world: Arc<World>,
    notified: Arc<Signal>,
}

impl Process {
    /// Stops the consumer's network for `time`, so that it sends no heartbeat and hears nothing. Your
    /// own code goes on. To freeze that too, have the handler sleep meanwhile.
    pub fn freeze(&self, time: Duration) {
        self.world.freeze(&self.notified, time);
    }

    /// Closes the consumer's connections as `kill -9` does: it neither commits nor leaves its group.
    /// Its calls for records then fail, so the loop that makes them ends.
    pub fn kill(&self) {
        self.world.kill(&self.notified);
    }
}

pub(crate) struct ProcessHost {
    process: Process,
    seed: u64,
    /// There are none on tokio, where a thread that waits is parked in real time.
    threads: Option<Arc<Threads>>,
}

impl ProcessHost {
    pub(crate) fn start(
        world: &Arc<World>,
        threads: Option<Arc<Threads>>,
    ) -> (Arc<dyn Host>, Process) {
        let (seed, notified) = world.next_process();
        let process = Process { world: Arc::clone(world), notified };
        (Arc::new(Self { process: process.clone(), seed, threads }), process)
    }
}

impl Host for ProcessHost {
    fn now(&self) -> Duration {
        self.process.world.now()
    }

    fn wall_clock(&self) -> Duration {
        self.process.world.wall_clock()
    }

    fn seed(&self) -> u64 {
        self.seed
    }

    fn notifier(&self) -> Waker {
        Arc::clone(&self.process.notified).into()
    }

    fn start(&self, driver: Arc<dyn HostedDriver>) {
        self.process.world.start(&self.process.notified, driver);
    }

    fn thread_waker(&self) -> Waker {
        if self.threads.is_some() { Signal::of_thread().into() } else { thread_waker() }
    }

    fn park(&self, timeout: Duration) {
        match &self.threads {
            Some(threads) => threads.park(timeout),
            None => thread::park_timeout(timeout),
        }
    }

    fn spawn(
        &self,
        thread: thread::Builder,
        work: Box<dyn FnOnce() + Send>,
    ) -> io::Result<JoinHandle<()>> {
        match &self.threads {
            Some(threads) => threads.spawn(thread, work),
            None => thread.spawn(work),
        }
    }

    fn join(&self, thread: JoinHandle<()>) -> thread::Result<()> {
        match &self.threads {
            Some(threads) => threads.join(thread),
            None => thread.join(),
        }
    }
}
