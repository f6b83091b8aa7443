//! A network for any client: one thread that moves bytes and time between sockets and a
//! [`Machine`]. It resolves names, connects and speaks TLS, and holds no rule of Kafka's protocol.
//!
//! Blocking and async drivers both run on it. A task would not do in its place: a handler that
//! computes or blocks can keep any task, and the runtime's sockets and timers, from being polled
//! until a member's session is over.
//!
//! A driver keeps its machine behind a lock, which it shares with the network through [`Shared`].
//! After each command that may give the machine something to send, it calls [`Notifier::notify`].
//! A caller that waits leaves a [`Waker`] with the machine, which gives it back in
//! [`Machine::collect_wakers`].

mod buffer;
pub(crate) mod channel;
mod failures;
mod poller;
mod resolver;
mod socket;
#[cfg(test)]
mod tests;

use std::{
    fmt, io,
    string::ToString,
    sync::{Arc, MutexGuard},
    task::{Wake, Waker},
    thread::{self, JoinHandle, Thread},
    time::Duration,
    vec::Vec,
};

pub use self::{
    buffer::Frame,
    failures::{Failure, Failures},
};
use self::{poller::Poller, resolver::Resolver};
use crate::{Config, Error, Link, Transmit};

/// A client as the network sees it. Most methods pass straight on to those of the same name on a
/// [`Cluster`](crate::Cluster).
pub trait Machine {
    /// Lets time pass, and gives the next thing to do. A request is written to the start of
    /// `buffer`, which grows after [`Error::BufferTooSmall`]. The network does nothing for
    /// [`Transmit::Release`]: a machine drops the frames that it has kept.
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, Error>;

    /// When to call [`poll_transmit`](Self::poll_transmit) again, if nothing happens before.
    fn poll_timeout(&self) -> Option<Duration>;

    /// A connection is made, TLS included.
    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]);

    /// A connection could not be made, or has ended.
    fn handle_closed(&mut self, now: Duration, link: Link, failure: &Failure<'_>);

    /// The length of the frame that `received` starts with. It is asked after each burst of bytes,
    /// even if the frame is not whole yet.
    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize>;

    /// Takes one whole frame.
    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>);

    /// Adds the wakers of the callers who should look again. They are woken once the lock is free.
    /// Says whether this call itself may have given the machine more to transmit.
    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool;

    /// Whether it needs no more I/O. Then the network closes every socket and ends.
    fn is_stopped(&self) -> bool;

    /// The network has ended, for `reason` unless the machine had stopped. Adds every waker that is
    /// left.
    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>);
}

/// A machine behind a lock, and its clock.
pub trait Shared: Send + Sync + 'static {
    /// What the lock guards.
    type Machine: Machine;

    /// Locks the machine. The time is read inside the lock, so the machine never sees it go back.
    fn lock(&self) -> (MutexGuard<'_, Self::Machine>, Duration);
}

/// A network that is yet to start.
pub struct Network(Poller);

impl Network {
    /// Of the settings, it reads only those of TLS.
    pub fn new(config: &Config<'_>) -> io::Result<Self> {
        Poller::new(config, Resolver::SYSTEM).map(Self)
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

/// Wakes a network from any thread.
#[derive(Debug, Clone)]
pub struct Notifier(Arc<mio::Waker>);

impl Notifier {
    /// Has the network poll its machine.
    pub fn notify(&self) {
        // A failed wake means a full counter, and then the network is awake already.
        _ = self.0.wake();
    }
}

/// A waker that unparks the thread which calls this, for a driver that blocks.
pub fn thread_waker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    std::thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    // A thread that is ending has lost its locals, and may yet wait in a destructor.
    WAKER.try_with(Waker::clone).unwrap_or_else(|_| Arc::new(Unpark(thread::current())).into())
}

/// A seed for a machine, from the operating system.
pub fn seed() -> io::Result<u64> {
    Ok(u128::from_le_bytes(entropy()?) as u64)
}

fn entropy() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// A machine's clock. Unlike `std`'s, it goes on while the computer sleeps, as a broker's does.
#[derive(Debug, Clone, Copy)]
pub struct Clock(boot_time::Instant);

impl Clock {
    /// A clock at zero.
    pub fn start() -> Self {
        Self(boot_time::Instant::now())
    }

    /// The time since it started.
    #[inline]
    pub fn now(&self) -> Duration {
        self.0.elapsed()
    }
}
