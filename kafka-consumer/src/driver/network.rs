//! The consumer as the network of `kafka-cluster` sees it.

use std::{
    sync::{Arc, MutexGuard},
    task::Waker,
    thread::JoinHandle,
    time::Duration,
    vec::Vec,
};

use bytes::Bytes;
use kafka_cluster::network::{self, Failure, Frame, Host, Machine, Network};

use super::{
    Error, Handle,
    clock::Clock,
    shared::{Shared, State},
};
use crate::{Config, Link, Transmit};

/// Makes a consumer and starts its thread, which drops `until_end` when it ends.
pub(crate) fn start(
    config: &Config<'_>,
    until_end: impl Send + 'static,
) -> Result<(Handle, JoinHandle<()>), Error> {
    let network =
        Network::new(&config.cluster)?.with_buffer_limit(config.tuning.max_buffered_bytes as usize);
    let clock = Clock::System(network::Clock::start());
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
    let clock = Clock::Host(Arc::clone(&host));
    let shared = Arc::new(Shared::new(config, host.notifier().into(), clock, host.seed())?);
    host.start(Arc::clone(&shared) as _);
    Ok(Handle { shared })
}

impl network::Shared for Shared {
    type Machine = State;

    fn lock(&self) -> (MutexGuard<'_, State>, Duration) {
        Self::lock(self)
    }
}

impl Machine for State {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, kafka_cluster::Error> {
        let transmit = self.machine.poll_transmit_for_network(now, buffer)?;
        if let Some(Transmit::Release { frame, .. }) = transmit {
            self.buffers.set_frame(frame, Bytes::new());
        }
        Ok(transmit)
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.machine.poll_timeout()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.machine.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, failure: &Failure<'_>) {
        self.failures.insert(failure);
        self.machine.handle_closed(now, link, failure.cause());
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.machine.frame_len(now, link, received)
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>) {
        if let Some(id) = self.machine.handle_frame(now, link, &frame) {
            self.buffers.set_frame(id, frame.keep());
        }
    }

    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool {
        let revision = self.machine.revision();
        self.poll_for_application(now, wakers);
        // Asking on behalf of the application may itself free a frame or start a rejoin.
        self.machine.revision() != revision
    }

    fn is_stopped(&self) -> bool {
        self.machine.is_stopped()
    }

    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>) {
        self.end_network(reason);
        self.waiting.wake_all(wakers);
    }
}
