//! A network for any client: one thread that moves bytes and time between sockets and a
//! [`Machine`](crate::Machine). It resolves names, connects and speaks TLS, and holds no rule of
//! Kafka's protocol.
//!
//! Blocking and async drivers both run on it. A task would not do in its place: a handler that
//! computes or blocks can keep any task, and the runtime's sockets and timers, from being polled
//! until a member's session is over.
//!
//! A [`Driver`] holds the machine, behind a lock that it shares with the network through [`Shared`].
//! After each command that may give the machine something to send, it calls [`Notifier::notify`].
//! A caller that waits leaves a [`Waker`](std::task::Waker) with the driver, which gives it back
//! in [`Driver::collect_wakers`].
//!
//! A [`Host`] runs the same machine without the thread and its sockets, on a clock of its own.

mod buffer;
mod channel;
mod clock;
mod driver;
mod failures;
mod host;
mod poller;
mod resolver;
mod socket;
pub(crate) mod stream;
mod system;
#[cfg(test)]
mod tests;
mod wake;

use std::{
    fmt, io,
    sync::Arc,
    thread::{self, JoinHandle},
};

pub use self::{
    buffer::Frame,
    clock::Clock,
    driver::{Driver, Shared},
    failures::{Failure, Failures},
    host::{Host, HostedDriver},
    system::seed,
    wake::{Notifier, thread_waker},
};
use self::{poller::Poller, resolver::Resolver};
use crate::Config;
pub use crate::log::alert;

/// A network that is yet to start.
pub struct Network(Poller);

impl Network {
    /// Of the settings, it reads only those of TLS.
    pub fn new(config: &Config<'_>) -> io::Result<Self> {
        Poller::new(config, Resolver::SYSTEM).map(Self)
    }

    /// Keeps spare receive buffers only while they and the frames that are in use stay within so
    /// many bytes.
    #[must_use]
    pub fn with_buffer_limit(self, bytes: usize) -> Self {
        self.0.pool().set_limit(bytes);
        self
    }

    /// What wakes it.
    pub fn notifier(&self) -> Notifier {
        self.0.notifier()
    }

    /// Starts a thread of this name, which runs until the machine has stopped, and then drops
    /// `until_end`.
    pub fn start(
        self,
        name: &str,
        shared: Arc<impl Shared>,
        until_end: impl Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        thread::Builder::new().name(name.into()).spawn(move || {
            self.0.run(&*shared);
            drop(until_end);
        })
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}
