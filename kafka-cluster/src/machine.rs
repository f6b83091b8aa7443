//! What every network asks of the client that it runs.

use core::time::Duration;

use crate::{Disconnect, Error, Link, Transmit};

/// A client without I/O, as any network sees it. Most methods pass straight on to those of the same
/// name on a [`Cluster`](crate::Cluster).
///
/// A client implements it once. Who holds its frames and how its callers are woken differs by network,
/// and is left to that network's `Driver`.
pub trait Machine {
    /// Lets time pass, and gives the next thing to do. A request is written to the start of `buffer`,
    /// which grows after [`Error::BufferTooSmall`] if it can.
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

    /// Takes the answer to a [`Transmit::FetchToken`]. A machine that does not pass it on to its
    /// cluster cannot log in with a token provider.
    #[cfg(feature = "sasl-oauthbearer")]
    fn handle_token(&mut self, _now: Duration, _answer: crate::TokenAnswer<'_>) {}

    /// Whether it needs no more I/O. Then the network closes every connection and ends.
    fn is_stopped(&self) -> bool;
}
