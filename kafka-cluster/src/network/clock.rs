//! A driver's time and its waits, which are the system's or a host's.

use std::{
    boxed::Box,
    fmt, io,
    sync::Arc,
    task::{Poll, Waker},
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use super::{host::Host, wake::thread_waker};

/// A driver's clock. Unlike `std`'s, the system's goes on while the computer sleeps, as a broker's does.
#[derive(Clone)]
pub struct Clock(Source);

#[derive(Clone)]
enum Source {
    System(boot_time::Instant),
    Host(Arc<dyn Host>),
}

impl Clock {
    /// The system's, at zero.
    pub fn start() -> Self {
        Self(Source::System(boot_time::Instant::now()))
    }

    /// A host's.
    pub fn of(host: Arc<dyn Host>) -> Self {
        Self(Source::Host(host))
    }

    /// Its host, unless it is the system's.
    #[inline]
    pub fn host(&self) -> Option<&Arc<dyn Host>> {
        match &self.0 {
            Source::System(_) => None,
            Source::Host(host) => Some(host),
        }
    }

    /// The time since it started.
    #[inline]
    pub fn now(&self) -> Duration {
        match &self.0 {
            Source::System(start) => start.elapsed(),
            Source::Host(host) => host.now(),
        }
    }

    /// The time since 1970.
    pub fn wall(&self) -> Duration {
        match &self.0 {
            Source::System(_) => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            Source::Host(host) => host.wall_clock(),
        }
    }

    /// A waker that ends the calling thread's [`park`](Self::park).
    pub fn thread_waker(&self) -> Waker {
        match &self.0 {
            Source::System(_) => thread_waker(),
            Source::Host(host) => host.thread_waker(),
        }
    }

    /// Blocks until the thread is woken, or for up to `timeout`.
    pub fn park(&self, timeout: Duration) {
        match &self.0 {
            Source::System(_) if timeout.is_zero() => {}
            Source::System(_) if timeout == Duration::MAX => thread::park(),
            Source::System(_) => thread::park_timeout(timeout),
            Source::Host(host) => host.park(timeout),
        }
    }

    /// Blocks for so long.
    pub fn sleep(&self, time: Duration) {
        let end = self.now().saturating_add(time);
        while let Some(left) = end.checked_sub(self.now()).filter(|left| !left.is_zero()) {
            self.park(left);
        }
    }

    /// Starts a thread that waits on this clock.
    pub fn spawn(
        &self,
        name: &str,
        work: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        let thread = thread::Builder::new().name(name.into());
        match &self.0 {
            Source::System(_) => thread.spawn(work),
            Source::Host(host) => host.spawn(thread, Box::new(work)),
        }
    }

    /// Waits for the end of such a thread.
    pub fn join(&self, thread: JoinHandle<()>) -> thread::Result<()> {
        match &self.0 {
            Source::System(_) => thread.join(),
            Source::Host(host) => host.join(thread),
        }
    }

    /// Runs `poll` on this thread until it is ready.
    pub fn block_on<T>(&self, mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
        let waker = self.thread_waker();
        loop {
            match poll(&waker) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => self.park(Duration::MAX),
            }
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock").field("now", &self.now()).finish_non_exhaustive()
    }
}
