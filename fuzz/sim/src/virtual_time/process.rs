//! The process that a client runs in, as its drivers and as a test see it.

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

/// The process of one consumer, producer or pipeline in a `Simulation`, for a test to freeze or kill.
#[derive(Clone, Debug)]
pub struct Process {
    world: Arc<World>,
    /// One for each client in it.
    networks: Vec<Arc<Signal>>,
}

impl Process {
    /// Stops its network for `time`, so that it sends no heartbeat and hears nothing. Your
    /// own code goes on. To freeze that too, have the handler sleep meanwhile.
    pub fn freeze(&self, time: Duration) {
        self.networks.iter().for_each(|network| self.world.freeze(network, time));
    }

    /// Closes its connections as `kill -9` does: it neither commits, aborts nor leaves its group.
    /// Its calls for records then fail, so the loop that makes them ends.
    pub fn kill(&self) {
        self.networks.iter().for_each(|network| self.world.kill(network));
    }
}

pub(crate) struct ProcessHost {
    world: Arc<World>,
    notified: Arc<Signal>,
    seed: u64,
    /// There are none on tokio, where a thread that waits is parked in real time.
    threads: Option<Arc<Threads>>,
}

impl ProcessHost {
    /// A process, with a host for each of its `N` clients.
    pub(crate) fn start<const N: usize>(
        world: &Arc<World>,
        threads: Option<&Arc<Threads>>,
    ) -> ([Arc<dyn Host>; N], Process) {
        let mut process = Process { world: Arc::clone(world), networks: Vec::new() };
        let hosts = [(); N].map(|()| {
            let (seed, notified) = world.next_process();
            process.networks.push(Arc::clone(&notified));
            Arc::new(Self { world: Arc::clone(world), notified, seed, threads: threads.cloned() })
                as _
        });
        (hosts, process)
    }
}

impl Host for ProcessHost {
    fn now(&self) -> Duration {
        self.world.now()
    }

    fn wall_clock(&self) -> Duration {
        self.world.wall_clock()
    }

    fn seed(&self) -> u64 {
        self.seed
    }

    fn notifier(&self) -> Waker {
        Arc::clone(&self.notified).into()
    }

    fn start(&self, driver: Arc<dyn HostedDriver>) {
        self.world.start(&self.notified, driver);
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
