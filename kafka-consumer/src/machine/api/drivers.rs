//! What all of this crate's drivers need, whichever network they run on.

use core::time::Duration;

use super::consumer::Consumer;
use crate::{Error, Storage, Transmit};

/// How long a close may take, unless the application says.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A drop may be a panic's, which should not linger.
pub(crate) const DROP_TIMEOUT: Duration = Duration::from_secs(5);

impl<S: Storage> Consumer<S> {
    /// As [`poll_transmit`](Self::poll_transmit), with the error that a network knows.
    pub(crate) fn poll_transmit_for_network(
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
