//! The network's loop: serve the connections, let the machine have its turn, and sleep.

use core::{fmt, future::poll_fn, pin::pin, task::Poll, time::Duration};

use embassy_futures::{
    select::{Either, select},
    yield_now,
};

use super::{
    connection::Hosted,
    driver::Driver,
    memory::Memory,
    runtime::{Lock, Runtime},
    shared::{Next, Shared},
};

/// No runtime's timer overflows at this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// After so many turns in a row, other tasks get theirs.
const MOST_TURNS: usize = 16;

/// A machine on an async runtime. See the [module](super).
pub struct Network<R: Runtime, T, M: Memory>(Hosted<R, T, M>);

impl<R: Runtime, T: Driver, M: Memory> Network<R, T, M> {
    /// Nothing happens until it [runs](Self::run).
    pub fn new(runtime: R, driver: T, memory: M) -> Self {
        Self(Hosted { runtime, shared: Lock::new(Shared::new(driver, memory)) })
    }

    /// Lends the driver under its lock, with the time. `action` must not call the network.
    #[inline]
    pub fn with<U>(&self, action: impl FnOnce(&mut Shared<T, M>, Duration) -> U) -> U {
        self.0.with(action)
    }

    /// As [`with`](Self::with), without the cost of reading the clock.
    #[inline]
    pub fn lock<U>(&self, action: impl FnOnce(&mut Shared<T, M>) -> U) -> U {
        self.0.shared.with(action)
    }

    /// The runtime that it runs on.
    #[inline]
    pub fn runtime(&self) -> &R {
        &self.0.runtime
    }

    /// Runs until the machine has stopped. Dropping the future closes every connection for good, and
    /// a second call returns at once.
    pub fn run(&self) -> impl Future<Output = ()> {
        // The guard is made here, since the future may be dropped before its first poll.
        let guard = self.0.shared.with(Shared::start).then(|| EndGuard(&self.0));
        async move {
            if let Some(_guard) = guard {
                self.run_until_stopped().await;
            }
        }
    }

    async fn run_until_stopped(&self) {
        let hosted = &self.0;
        let serve = |index| hosted.serve(index);
        let mut links = pin!(M::futures(serve));
        #[cfg(feature = "sasl-oauthbearer")]
        let mut tokens = pin!(hosted.serve_tokens());
        let mut wake_at = Duration::MAX;
        loop {
            let sleep = wake_at.saturating_sub(hosted.runtime.now()).min(LONGEST_SLEEP);
            // The timer is set again only for an earlier time. To wake too early does no harm.
            let earlier = poll_fn(|cx| {
                for _ in 0..MOST_TURNS {
                    let count = hosted.shared.with(|shared| shared.links.count());
                    M::poll_links(links.as_mut(), count, serve, cx);
                    #[cfg(feature = "sasl-oauthbearer")]
                    let _ = tokens.as_mut().poll(cx);
                    match hosted.with(|shared, now| shared.turn(now, cx.waker())) {
                        Next::ServeLinks => {}
                        Next::SleepUntil(at) if at < wake_at => return Poll::Ready(Some(at)),
                        Next::SleepUntil(_) => return Poll::Pending,
                        Next::End => return Poll::Ready(None),
                    }
                }
                cx.waker().wake_by_ref();
                Poll::Pending
            });
            match select(earlier, hosted.runtime.sleep(sleep)).await {
                Either::First(Some(at)) => wake_at = at,
                Either::First(None) => return,
                Either::Second(()) => {
                    wake_at = Duration::MAX;
                    // A timer that is over at once has let no other task run.
                    yield_now().await;
                }
            }
        }
    }
}

/// Wakes every waiting caller when the future ends, even if it is dropped.
struct EndGuard<'a, R: Runtime, T: Driver, M: Memory>(&'a Hosted<R, T, M>);

impl<R: Runtime, T: Driver, M: Memory> Drop for EndGuard<'_, R, T, M> {
    fn drop(&mut self) {
        self.0.shared.with(Shared::end);
    }
}

impl<R: Runtime, T, M: Memory> fmt::Debug for Network<R, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}
