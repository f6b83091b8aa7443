//! The consumer as the network of `kafka-cluster` sees it.

use std::{
    sync::{Arc, MutexGuard},
    task::Waker,
    thread::JoinHandle,
    time::Duration,
    vec::Vec,
};

use bytes::Bytes;
use kafka_cluster::{
    Machine,
    network::{self, Clock, Driver, Failures, Frame, Host, Network},
};

use super::{
    Error, Handle,
    shared::{Shared, State},
};
use crate::{Config, FrameId, Link};

/// Makes a consumer and starts its thread, which drops `until_end` when it ends.
pub(crate) fn start(
    config: &Config<'_>,
    until_end: impl Send + 'static,
) -> Result<(Handle, JoinHandle<()>), Error> {
    let network =
        Network::new(&config.cluster)?.with_buffer_limit(config.tuning.max_buffered_bytes as usize);
    let clock = Clock::start();
    let shared = Arc::new(Shared::new(config, network.notifier(), clock, network::seed()?)?);
    #[cfg(feature = "metrics")]
    let until_end = (
        super::metrics::MetricsThread::start(config, Handle { shared: Arc::clone(&shared) })?,
        until_end,
    );
    let thread = network.start("kafka-consumer", Arc::clone(&shared), until_end)?;
    Ok((Handle { shared }, thread))
}

/// Makes a consumer, and gives it to a host to run.
pub(crate) fn start_on(config: &Config<'_>, host: Arc<dyn Host>) -> Result<Handle, Error> {
    let clock = Clock::of(Arc::clone(&host));
    let shared = Arc::new(Shared::new(config, host.notifier().into(), clock, host.seed())?);
    host.start(Arc::clone(&shared) as _);
    Ok(Handle { shared })
}

impl network::Shared for Shared {
    type Driver = State;

    fn lock(&self) -> (MutexGuard<'_, State>, Duration) {
        Self::lock(self)
    }
}

impl Driver for State {
    fn machine(&mut self) -> &mut dyn Machine {
        &mut self.machine
    }

    fn failures(&mut self) -> &mut Failures {
        &mut self.failures
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>) {
        if let Some(id) = self.machine.handle_frame(now, link, &frame) {
            self.buffers.set_frame(id, frame.keep());
        }
    }

    fn release(&mut self, frame: FrameId) {
        self.buffers.set_frame(frame, Bytes::new());
    }

    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool {
        let revision = self.machine.revision();
        self.poll_for_application(now, wakers);
        // Asking on behalf of the application may itself free a frame or start a rejoin.
        self.machine.revision() != revision
    }

    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>) {
        self.end_network(reason);
        self.waiting.wake_all(wakers);
    }
}
