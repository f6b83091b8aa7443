//! What this network asks of a client, beside its machine.

use core::time::Duration;

use crate::{Error, FrameId, Link, Machine};

/// A [`Machine`] with the callers who wait for it.
pub trait Driver {
    /// The machine.
    fn machine(&mut self) -> &mut impl Machine;

    /// Takes one frame, or as much of it as fits the receive buffer. The network keeps a frame that
    /// gets an id until [`Transmit::Release`](crate::Transmit::Release), and
    /// [lends](super::Shared::lend) it out meanwhile.
    fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId>;

    /// The network's fixed buffers have no room for a request, a connection or a frame. That does not
    /// pass, so the machine is to close, and tell its application why.
    fn handle_full(&mut self, now: Duration, error: Error);

    /// Wakes the callers who should look again. Says whether this call itself may have given the
    /// machine more to transmit.
    fn wake_callers(&mut self, now: Duration) -> bool;

    /// The network has ended, because the machine has stopped or its future was dropped. Wakes every
    /// caller that is left.
    fn handle_end(&mut self);
}
