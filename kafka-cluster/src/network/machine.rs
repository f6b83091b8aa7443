//! What the network asks of the client that it runs.

use std::{sync::MutexGuard, task::Waker, time::Duration, vec::Vec};

use super::{Failure, Frame};
use crate::{Error, Link, Transmit};

/// A client as the network sees it. Most methods pass straight on to those of the same name on a
/// [`Cluster`](crate::Cluster).
pub trait Machine {
    /// Lets time pass, and gives the next thing to do. A request is written to the start of
    /// `buffer`, which grows after [`Error::BufferTooSmall`]. The network does nothing for
    /// [`Transmit::Release`]: a machine drops the frames that it has kept.
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, Error>;

    /// When to call [`poll_transmit`](Self::poll_transmit) again, if nothing happens before.
    fn poll_timeout(&self) -> Option<Duration>;

    /// A connection is made, TLS included.
    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]);

    /// A connection could not be made, or has ended.
    fn handle_closed(&mut self, now: Duration, link: Link, failure: &Failure<'_>);

    /// The length of the frame that `received` starts with. It is asked after each burst of bytes,
    /// even if the frame is not whole yet.
    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize>;

    /// Takes one whole frame.
    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>);

    /// Adds the wakers of the callers who should look again. They are woken once the lock is free.
    /// Says whether this call itself may have given the machine more to transmit.
    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool;

    /// Whether it needs no more I/O. Then the network closes every socket and ends.
    fn is_stopped(&self) -> bool;

    /// The network has ended, for `reason` unless the machine had stopped. Adds every waker that is
    /// left.
    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>);
}

/// A machine behind a lock, and its clock.
pub trait Shared: Send + Sync + 'static {
    /// What the lock guards.
    type Machine: Machine;

    /// Locks the machine. The time is read inside the lock, so the machine never sees it go back.
    fn lock(&self) -> (MutexGuard<'_, Self::Machine>, Duration);
}
