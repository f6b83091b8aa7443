//! A cluster with the networks of its consumers, on someone else's clock.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;
use kafka_consumer::kafka_cluster::network::HostedDriver;

use super::network::Network;
use super::signal::Signal;
use crate::{Cluster, Config, Error};

pub(crate) struct World {
    state: Mutex<State>,
    /// A driver reads it while `state` is locked.
    clock: Box<dyn Fn() -> Duration + Send + Sync>,
    /// It is woken when [`exchange`](Self::exchange) has work, or the next timeout may have changed.
    changed: Waker,
    wall_clock: Duration,
    time_limit: Duration,
}

struct State {
    cluster: Cluster,
    networks: Vec<Network>,
    seeds: Rng,
    /// Why no consumer can run any more.
    end: Option<String>,
}

impl World {
    pub(crate) fn new(
        config: Config<'_>,
        seed: u64,
        clock: impl Fn() -> Duration + Send + Sync + 'static,
        changed: Waker,
    ) -> Result<Self, Error> {
        let (cluster, seeds) = (Cluster::new(config, seed)?, Rng::with_seed(!seed));
        Ok(Self {
            state: Mutex::new(State { cluster, networks: Vec::new(), seeds, end: None }),
            clock: Box::new(clock),
            changed,
            wall_clock: Duration::from_millis(config.wall_clock.try_into().unwrap_or(0)),
            time_limit: config.time_limit,
        })
    }

    pub(crate) fn now(&self) -> Duration {
        (self.clock)()
    }

    pub(super) fn wall_clock(&self) -> Duration {
        self.wall_clock.saturating_add(self.now())
    }

    pub(crate) fn bootstrap(&self) -> String {
        let state = self.lock();
        let addresses = (0..).map_while(|node| state.cluster.address(node));
        addresses.map(|(host, port)| format!("{host}:{port}")).collect::<Vec<_>>().join(",")
    }

    /// The action sees all that the consumers had to say, and they see all that it did.
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.exchange();
        let result = action(&mut self.lock().cluster, self.now());
        self.exchange();
        self.changed.wake_by_ref();
        result
    }

    /// Moves bytes until nobody has more to say at this instant. Gives the next time at which someone
    /// will.
    pub(crate) fn exchange(&self) -> Option<Duration> {
        let (now, limit) = (self.now(), self.time_limit);
        if now >= limit {
            self.end(&format!(
                "the simulation has reached its time limit of {limit:?}; if the test needs longer, \
                 use `kafka_sim::Config::with_time_limit`"
            ));
            return None;
        }
        let State { cluster, networks, .. } = &mut *self.lock();
        cluster.handle_timeout(now);
        while networks.iter_mut().fold(false, |any, network| network.serve(now, cluster) | any) {
            let stopped = networks.extract_if(.., |network| network.is_stopped);
            stopped.for_each(|network| network.end("it has been closed", cluster));
        }
        let timeouts = networks.iter().map(|it| it.poll_timeout().unwrap_or(limit).min(limit));
        timeouts.chain(cluster.poll_timeout()).min()
    }

    /// Stops every consumer, and any that is made later.
    pub(crate) fn end(&self, reason: &str) {
        let State { cluster, networks, end, .. } = &mut *self.lock();
        let reason = end.get_or_insert_with(|| reason.into());
        networks.drain(..).for_each(|network| network.end(reason, cluster));
    }

    /// The seed of a new consumer, and the signal that notifies its network and stands for it.
    pub(super) fn next_process(&self) -> (u64, Arc<Signal>) {
        (self.lock().seeds.u64(..), Arc::new(Signal::chained(self.changed.clone())))
    }

    pub(super) fn start(&self, process: &Arc<Signal>, driver: Arc<dyn HostedDriver>) {
        let State { cluster, networks, end, .. } = &mut *self.lock();
        let network = Network::new(driver, Arc::clone(process));
        match end {
            Some(reason) => network.end(reason, cluster),
            None => networks.push(network),
        }
        self.changed.wake_by_ref();
    }

    pub(super) fn freeze(&self, process: &Arc<Signal>, time: Duration) {
        let (until, mut state) = (self.now().saturating_add(time), self.lock());
        let own = state.networks.iter_mut().filter(|it| Arc::ptr_eq(&it.notified, process));
        own.for_each(|network| network.freeze_until(until));
        self.changed.wake_by_ref();
    }

    pub(super) fn kill(&self, process: &Arc<Signal>) {
        let State { cluster, networks, .. } = &mut *self.lock();
        let own = networks.extract_if(.., |it| Arc::ptr_eq(&it.notified, process));
        own.for_each(|network| network.end("its process has been killed", cluster));
        self.changed.wake_by_ref();
    }

    /// An assertion may fail inside [`with`](Self::with), and the consumers must still be dropped.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("now", &self.now()).finish_non_exhaustive()
    }
}
