//! A driver's time and its waits, which are the system's or a host's.

use std::{
    boxed::Box,
    io,
    sync::Arc,
    task::{Poll, Waker},
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use kafka_cluster::network::{self, Host};

use crate::tick::Tick;

#[derive(Clone)]
pub(crate) enum Clock {
    System(network::Clock),
    Host(Arc<dyn Host>),
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Duration {
        match self {
            Self::System(clock) => clock.now(),
            Self::Host(host) => host.now(),
        }
    }

    /// The time, and the tick just before, so that a freeze between the two ends a run.
    #[inline]
    pub fn read(&self) -> (Tick, Duration) {
        match self {
            Self::System(clock) => (Tick::now(), clock.now()),
            Self::Host(host) => (Tick::NEVER, host.now()),
        }
    }

    /// The time since 1970.
    pub fn wall(&self) -> Duration {
        match self {
            Self::System(_) => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            Self::Host(host) => host.wall_clock(),
        }
    }

    /// The moment of an earlier [`read`](Self::read).
    #[inline]
    pub fn moment(&self, (tick, now): (Tick, Duration)) -> Moment {
        match self {
            Self::System(_) => Moment { tick, hosted: None },
            Self::Host(host) => Moment { tick, hosted: Some((Arc::clone(host), now)) },
        }
    }

    /// A waker that ends the calling thread's [`park`](Self::park).
    pub fn thread_waker(&self) -> Waker {
        match self {
            Self::System(_) => network::thread_waker(),
            Self::Host(host) => host.thread_waker(),
        }
    }

    /// Blocks until the thread is woken, or for up to `timeout`.
    pub fn park(&self, timeout: Duration) {
        match self {
            Self::System(_) if timeout.is_zero() => {}
            Self::System(_) if timeout == Duration::MAX => thread::park(),
            Self::System(_) => thread::park_timeout(timeout),
            Self::Host(host) => host.park(timeout),
        }
    }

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
        match self {
            Self::System(_) => thread.spawn(work),
            Self::Host(host) => host.spawn(thread, Box::new(work)),
        }
    }

    pub fn join(&self, thread: JoinHandle<()>) -> thread::Result<()> {
        match self {
            Self::System(_) => thread.join(),
            Self::Host(host) => host.join(thread),
        }
    }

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

/// A short span of a driver's clock.
#[derive(Default)]
pub(crate) struct Moment {
    tick: Tick,
    hosted: Option<(Arc<dyn Host>, Duration)>,
}

impl Moment {
    /// A host is asked only once the tick has failed to match, so the system's clock pays nothing
    /// for it.
    #[inline(always)]
    pub fn is_now(&self) -> bool {
        Tick::now() == self.tick || self.is_now_for_host()
    }

    #[cold]
    fn is_now_for_host(&self) -> bool {
        self.hosted.as_ref().is_some_and(|(host, at)| host.now().as_millis() == at.as_millis())
    }
}
