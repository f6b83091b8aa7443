//! What happens when the last clone of a producer is dropped.

use std::{
    thread::{self, JoinHandle},
    time::Duration,
};

use super::handle::Handle;

/// For so long, a producer that is dropped goes on sending its records.
const DROP_TIMEOUT: Duration = Duration::from_secs(10);

/// Closes the producer when it is dropped, and waits for its end.
pub(crate) struct Closer {
    handle: Handle,
    /// There is none if a host runs the producer.
    thread: Option<JoinHandle<()>>,
    must_wait: bool,
}

impl Closer {
    pub(super) fn new(handle: Handle, thread: Option<JoinHandle<()>>) -> Self {
        Self { handle, thread, must_wait: true }
    }

    /// Starts to close. Says whether the end is still to come.
    pub fn start(&self) -> bool {
        self.handle.abandon(DROP_TIMEOUT)
    }

    /// Has its drop not wait if a host runs the producer, since that may take the dropping thread.
    #[cfg(feature = "tokio")]
    pub fn leave_to_host(mut self) -> Self {
        self.must_wait = self.thread.is_some();
        self
    }

    #[cfg(feature = "tokio")]
    pub fn must_wait(&self) -> bool {
        self.must_wait
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.start();
        match self.thread.take() {
            // A waker that the network's thread runs can drop the producer there.
            Some(own) if own.thread().id() == thread::current().id() => {}
            // A panic of that thread has failed the records that it had.
            Some(thread) => _ = thread.join(),
            // Any failure has been logged.
            None if self.must_wait => _ = self.handle.block_on(self.handle.closing(DROP_TIMEOUT)),
            None => {}
        }
    }
}
