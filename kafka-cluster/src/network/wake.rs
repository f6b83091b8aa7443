//! Waking the network's thread, and the threads that wait for it.

use std::{
    sync::Arc,
    task::{Wake, Waker},
    thread::{self, Thread},
};

/// Wakes a network from any thread.
#[derive(Debug, Clone)]
pub struct Notifier(Arc<mio::Waker>);

impl Notifier {
    pub(super) fn new(waker: mio::Waker) -> Self {
        Self(Arc::new(waker))
    }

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
