//! What all of this crate's drivers need, whichever network they run on.

use core::time::Duration;

use kafka_cluster::Machine;

use super::consumer::Consumer;
use crate::{Disconnect, Error, Link, Storage, Transmit};

/// How long a close may take, unless the application says.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A drop may be a panic's, which should not linger.
pub(crate) const DROP_TIMEOUT: Duration = Duration::from_secs(5);

/// Each method is the consumer's own of that name.
impl<S: Storage> Machine for Consumer<S> {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, kafka_cluster::Error> {
        match self.poll_transmit(now, buffer) {
            Err(Error::BufferTooSmall { needed }) => {
                Err(kafka_cluster::Error::BufferTooSmall { needed })
            }
            // There is no other error.
            other => Ok(other.unwrap_or_default()),
        }
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.poll_timeout()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.handle_closed(now, link, cause);
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.frame_len(now, link, received)
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped()
    }
}

impl<S: Storage> Consumer<S> {
    /// Leaves the record in hand to the next owner, so that a drain neither acks it nor waits for it.
    pub(crate) fn abandon_held(&mut self) {
        if let Some(receipt) = self.cx.tracker.held() {
            // If fixed storage has no room, the record stays unacked, and a drain waits its time.
            _ = self.cx.tracker.give_back(receipt, Duration::MAX);
        }
    }

    /// Whether a partition's first record waits for the commit of its starting position.
    pub(crate) fn is_committing_start(&self, topic: &str, partition: i32) -> bool {
        self.cx.tracker.partition(topic, partition).is_some_and(|view| view.is_committing_start())
    }

    /// Commits, leaves the group, and then stops with this error.
    #[cfg(feature = "embedded")]
    pub(crate) fn fail(&mut self, now: Duration, error: Error) {
        self.cx.fail(now, error);
        self.reconcile(now);
    }
}
