//! What the network needs of an async runtime.

use core::{cell::RefCell, time::Duration};

use embedded_io_async::{Read, Write};

use crate::{Config, ConfigError, Disconnect};

/// An async runtime's connections, clock and randomness. You can write its futures as `async fn`.
pub trait Runtime {
    /// What guards the machine: a [`RefCell`] if the network and the application run on one thread,
    /// or `std`'s `Mutex` if their tasks must be `Send`.
    type Lock<T>: Lock<T>;

    /// Whether [`connect`](Self::connect) speaks TLS. If not, a client refuses settings that ask for
    /// TLS, as it would otherwise send their secrets in the clear.
    const HAS_TLS: bool = false;

    /// Whether [`now`](Self::now) keeps pace with the system's clock, unlike a test's or a paused one.
    /// Then, with `std` on Linux, a client learns that time has passed from the kernel's coarse clock,
    /// and need not call `now` for every record.
    const IS_REAL_TIME: bool = false;

    /// A connection. Dropping it closes it.
    ///
    /// The network drops a `read` that is waiting when it has something to write, so such a `read`
    /// must not have consumed anything. That holds for `embassy-net`, and for every adapter over
    /// `poll_read`.
    type Stream: Read + Write;

    /// Opens a connection, TLS included. The network drops this future if it takes too long.
    fn connect(&self, to: Address<'_>) -> impl Future<Output = Result<Self::Stream, Disconnect>>;

    /// Waits for so long, which is a minute at most.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;

    /// The time since any fixed moment. It must never go back, and must go on while the computer
    /// sleeps, or a member cannot tell that its session has run out.
    fn now(&self) -> Duration;

    /// Fresh random bytes, for member ids, jitter and SCRAM. With SCRAM they must be unpredictable.
    fn entropy(&self) -> [u8; 16];

    /// Gets a token, if the login is [`Login::from_host`](crate::Login::from_host). The connections
    /// are served meanwhile, and the network drops this future if it takes too long. The text of an
    /// error is shown to the application, so it must hold no secret.
    #[cfg(feature = "sasl-oauthbearer")]
    fn fetch_token(
        &self,
    ) -> impl Future<
        Output = Result<crate::Token<impl core::ops::Deref<Target = str>>, impl core::fmt::Display>,
    > {
        core::future::ready(Err::<crate::Token<&str>, _>("Runtime::fetch_token is not implemented"))
    }
}

/// A seed for a client's machine. Settings that ask for TLS are refused if the runtime has none.
pub fn seed<R: Runtime>(_config: &Config<'_>, runtime: &R) -> Result<u64, ConfigError> {
    #[cfg(feature = "rustls")]
    if _config.tls().is_some() && !R::HAS_TLS {
        let allowed = "PLAINTEXT or SASL_PLAINTEXT, since `Runtime::HAS_TLS` is false";
        return Err(ConfigError::invalid("security.protocol", allowed));
    }
    let entropy = u128::from_le_bytes(runtime.entropy());
    Ok(entropy as u64 ^ (entropy >> 64) as u64)
}

/// Where to connect to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address<'a> {
    /// A host name or an IP address, as the bootstrap list or a broker gave it.
    pub host: &'a str,
    /// The TCP port.
    pub port: u16,
    pub(super) first_address: usize,
}

impl Address<'_> {
    /// Which of the host's addresses to try. After a failure, the next attempt gets the next.
    pub fn choose<T: Copy>(&self, addresses: &[T]) -> Result<T, Disconnect> {
        let index = self.first_address.checked_rem(addresses.len());
        index.map(|index| addresses[index]).ok_or(Disconnect::Unresolved)
    }
}

/// Lends a value to one caller at a time. It is never held across an `await`.
pub trait Lock<T> {
    /// Guards `value`.
    fn new(value: T) -> Self;

    /// Lends the value. `action` does not lock it again.
    fn with<U>(&self, action: impl FnOnce(&mut T) -> U) -> U;
}

impl<T> Lock<T> for RefCell<T> {
    fn new(value: T) -> Self {
        Self::new(value)
    }

    #[inline]
    fn with<U>(&self, action: impl FnOnce(&mut T) -> U) -> U {
        action(&mut self.borrow_mut())
    }
}

#[cfg(feature = "std")]
impl<T> Lock<T> for std::sync::Mutex<T> {
    fn new(value: T) -> Self {
        Self::new(value)
    }

    #[inline]
    fn with<U>(&self, action: impl FnOnce(&mut T) -> U) -> U {
        // After a panic of the application, the machine must still commit and leave its group.
        action(&mut self.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }
}
