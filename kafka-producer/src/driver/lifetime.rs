//! A producer's start, and what happens when its last clone is dropped.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use kafka_cluster::network::{self, Clock, Host};

use super::{error::Error, handle::Handle, state::Shared};
use crate::{config::Config, log, machine::Producer};

/// For so long, a producer that is dropped goes on sending its records.
const DROP_TIMEOUT: Duration = Duration::from_secs(10);

/// Closes the producer when it is dropped, and waits for its end.
pub(crate) struct Closer {
    handle: Handle,
    /// There is none if a host runs the producer.
    thread: Option<JoinHandle<()>>,
    must_wait: bool,
}

/// Makes a producer, and has a thread of its own run it unless there is a `host`.
pub(crate) fn start(
    config: &Config<'_>,
    host: Option<Arc<dyn Host>>,
) -> Result<(Handle, Closer), Error> {
    let machine =
        Producer::new(config, host.as_ref().map_or_else(network::seed, |it| Ok(it.seed()))?)?;
    config.tuning.notice.into_iter().for_each(log::alert);
    let share = |notifier, clock| Arc::new(Shared::new(machine, notifier, clock, &config.tuning));
    let (shared, thread) = match host {
        Some(host) => {
            let shared = share(host.notifier().into(), Clock::of(Arc::clone(&host)));
            host.start(Arc::clone(&shared) as _);
            (shared, None)
        }
        None => {
            let network = network::Network::new(&config.cluster)?;
            let shared = share(network.notifier(), Clock::start());
            (Arc::clone(&shared), Some(network.start("kafka-producer", shared, ())?))
        }
    };
    let handle = Handle::new(shared);
    Ok((handle.clone(), Closer { handle, thread, must_wait: true }))
}

impl Closer {
    /// Starts to close. Says whether the end is still to come.
    pub fn start(&self) -> bool {
        self.handle.abandon(DROP_TIMEOUT)
    }

    /// Has its drop not wait if a host runs the producer, since that may take the dropping thread.
    #[cfg(feature = "tokio")]
    pub fn leave_to_host(mut self) -> Self {
        self.must_wait = self.thread.is_some();
        self
    }

    #[cfg(feature = "tokio")]
    pub fn must_wait(&self) -> bool {
        self.must_wait
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.start();
        match self.thread.take() {
            // A waker that the network's thread runs can drop the producer there.
            Some(own) if own.thread().id() == thread::current().id() => {}
            // A panic of that thread has failed the records that it had.
            Some(thread) => _ = thread.join(),
            // Any failure has been logged.
            None if self.must_wait => _ = self.handle.block_on(self.handle.closing(DROP_TIMEOUT)),
            None => {}
        }
    }
}
