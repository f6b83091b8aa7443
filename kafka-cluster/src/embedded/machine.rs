//! What the network asks of the client that it runs.

use core::time::Duration;

use crate::{Disconnect, Error, FrameId, Link, Transmit};

/// A client as the network sees it. Most methods pass straight on to those of the same name on a
/// [`Cluster`](crate::Cluster).
pub trait Machine {
    /// Lets time pass, and gives the next thing to do. A request is written to the start of `buffer`.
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
    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect);

    /// The length of the frame that `received` starts with. It is asked after each burst of bytes,
    /// even if the frame is not whole yet.
    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize>;

    /// Takes one frame, or as much of it as fits the receive buffer. The network keeps a frame that
    /// gets an id until [`Transmit::Release`], and [lends](super::Shared::lend) it out meanwhile.
    fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId>;

    /// The network's fixed buffers have no room for a request, a connection or a frame. That does not
    /// pass, so the machine is to close, and tell its application why.
    fn handle_full(&mut self, now: Duration, error: Error);

    /// Wakes the callers who should look again. Says whether this call itself may have given the
    /// machine more to transmit.
    fn wake_callers(&mut self, now: Duration) -> bool;

    /// Whether it needs no more I/O. Then the network closes every connection and ends.
    fn is_stopped(&self) -> bool;

    /// The network has ended, because the machine has stopped or its future was dropped. Wakes every
    /// caller that is left.
    fn handle_end(&mut self);
}
