//! Running a driver's machine on another network than the thread, and on that network's clock.

use std::{
    boxed::Box,
    io,
    sync::Arc,
    task::Waker,
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{Driver, Shared, wake};

/// Moves the bytes of one client, and tells it the time, in place of a [`Network`](super::Network).
/// `kafka-sim` has one that runs the drivers on a virtual clock.
///
/// A driver may call [`now`](Self::now) and [`wall_clock`](Self::wall_clock), and wake the
/// [`notifier`](Self::notifier), while its machine is locked. So those must not wait for the machine.
pub trait Host: Send + Sync + 'static {
    /// The time since any fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// The time since 1970.
    fn wall_clock(&self) -> Duration;

    /// The seed of the client's jitter and ids, which must differ from every other client's.
    fn seed(&self) -> u64;

    /// What the driver wakes when the machine may have something to transmit.
    fn notifier(&self) -> Waker;

    /// Starts to run the machine, and returns. The host serves it whenever it is notified, bytes have
    /// come or its timeout is due, and calls [`Driver::handle_end`] last.
    fn start(&self, driver: Arc<dyn HostedDriver>);

    /// A waker that ends the calling thread's [`park`](Self::park).
    fn thread_waker(&self) -> Waker {
        wake::thread_waker()
    }

    /// Blocks the calling thread until it is woken, or for up to `timeout` on the host's clock. It may
    /// return early.
    fn park(&self, timeout: Duration) {
        thread::park_timeout(timeout);
    }

    /// Starts a thread that waits through [`park`](Self::park), such as a runner's worker.
    fn spawn(
        &self,
        thread: thread::Builder,
        work: Box<dyn FnOnce() + Send>,
    ) -> io::Result<JoinHandle<()>> {
        thread.spawn(work)
    }

    /// Waits for the end of a thread that it has [started](Self::spawn).
    fn join(&self, thread: JoinHandle<()>) -> thread::Result<()> {
        thread.join()
    }
}

/// Any [`Shared`], as a [`Host`] holds it.
pub trait HostedDriver: Send + Sync {
    /// Lends the driver under its lock, with the time.
    fn with(&self, action: &mut dyn FnMut(&mut dyn Driver, Duration));
}

impl<S: Shared> HostedDriver for S {
    fn with(&self, action: &mut dyn FnMut(&mut dyn Driver, Duration)) {
        let (mut driver, now) = self.lock();
        action(&mut *driver, now);
    }
}
