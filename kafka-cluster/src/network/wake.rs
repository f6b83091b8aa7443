//! Waking the network's thread, and the threads that wait for it.

use std::{
    sync::Arc,
    task::{Wake, Waker},
    thread::{self, Thread},
};

/// Wakes a network from any thread.
#[derive(Debug, Clone)]
pub struct Notifier(Waker);

impl Notifier {
    pub(super) fn new(waker: mio::Waker) -> Self {
        struct WakePoller(mio::Waker);

        impl Wake for WakePoller {
            fn wake(self: Arc<Self>) {
                self.wake_by_ref();
            }

            fn wake_by_ref(self: &Arc<Self>) {
                // A failed wake means a full counter, and then the network is awake already.
                _ = self.0.wake();
            }
        }

        Self(Arc::new(WakePoller(waker)).into())
    }

    #[cfg(feature = "sasl-oauthbearer")]
    pub(super) fn waker(&self) -> &Waker {
        &self.0
    }

    /// Has the network poll its machine.
    pub fn notify(&self) {
        self.0.wake_by_ref();
    }
}

impl From<Waker> for Notifier {
    fn from(waker: Waker) -> Self {
        Self(waker)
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
