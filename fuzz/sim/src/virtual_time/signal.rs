//! A waker that takes no lock, since it may be woken under any.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};

/// Remembers that it was woken.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    is_set: AtomicBool,
    next: Option<Waker>,
}

impl Signal {
    /// One that also wakes `next`.
    pub(crate) fn chained(next: Waker) -> Self {
        Self { is_set: AtomicBool::new(false), next: Some(next) }
    }

    /// The calling thread's own. A thread that is ending gets a new one each time.
    pub(crate) fn of_thread() -> Arc<Self> {
        thread_local!(static SIGNAL: Arc<Signal> = Arc::default());
        SIGNAL.try_with(Arc::clone).unwrap_or_default()
    }

    /// Whether it has been woken since the last call.
    pub(crate) fn take(&self) -> bool {
        self.is_set.swap(false, SeqCst)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_set.store(true, SeqCst);
        self.next.iter().for_each(Waker::wake_by_ref);
    }
}
