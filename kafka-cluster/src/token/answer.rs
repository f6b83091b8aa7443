//! What comes of asking for a token.

use core::{fmt, ops::Deref, time::Duration};

/// A token, and for how much longer a broker will accept it. `Debug` does not show the token.
#[derive(Clone, Copy)]
pub struct Token<T> {
    value: T,
    lifetime: Duration,
}

impl<T: Deref<Target = str>> Token<T> {
    /// `lifetime` runs from now, so for a token from a cache it is the time that is left.
    pub const fn new(value: T, lifetime: Duration) -> Self {
        Self { value, lifetime }
    }

    /// The token itself.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The time that it had left when it was made.
    pub const fn lifetime(&self) -> Duration {
        self.lifetime
    }

    /// What a provider has returned, in the form that a machine takes.
    pub fn answer<E: fmt::Display>(result: &Result<Self, E>) -> TokenAnswer<'_> {
        match result {
            Ok(token) => Ok(Token::new(token.value(), token.lifetime)),
            Err(error) => Err(error),
        }
    }
}

impl<T> fmt::Debug for Token<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("lifetime", &self.lifetime).finish_non_exhaustive()
    }
}

/// A token, or why there is none. The reason is shown to the application, so it must hold no secret.
pub type TokenAnswer<'a> = Result<Token<&'a str>, &'a dyn fmt::Display>;

/// Why an attempt to get a token has failed. Another follows after a back-off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TokenError {
    /// The provider gave an error, or panicked.
    Failed,
    /// The provider has not answered within `request.timeout.ms`.
    TimedOut,
    /// The token has expired, or is about to.
    Expired,
    /// The token is empty, has characters that SASL cannot carry, or does not fit the storage.
    Unusable,
}

impl fmt::Display for TokenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed => "the token provider failed",
            Self::TimedOut => "the token provider did not answer within request.timeout.ms",
            Self::Expired => "the token provider gave a token that has expired",
            Self::Unusable => "the token provider gave a token that cannot be used",
        })
    }
}

impl core::error::Error for TokenError {}
