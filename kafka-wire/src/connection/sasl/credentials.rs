//! A login's credentials, and which of them each mechanism can carry. No secret is ever printed.

use core::fmt;

use super::message::{Sink, write_all};
use super::{Mechanism, SaslError};

/// A mechanism and the credentials for it. Each constructor has a Cargo feature of its own.
///
/// `Debug` shows the mechanism and nothing else.
#[derive(Clone, Copy)]
pub struct Sasl<'a> {
    mechanism: Mechanism,
    user: &'a str,
    /// The password or the token.
    secret: &'a str,
    extensions: &'a [(&'a str, &'a str)],
    max_iterations: u32,
}

impl<'a> Sasl<'a> {
    const fn new(mechanism: Mechanism, user: &'a str, secret: &'a str) -> Self {
        Self { mechanism, user, secret, extensions: &[], max_iterations: 16_384 }
    }

    /// Any mechanism, chosen at run time. `secret` is the password, or for `OAUTHBEARER` the token,
    /// which has no use for `user`. It is `None` if this build cannot log in with the mechanism.
    pub const fn for_mechanism(
        mechanism: Mechanism,
        user: &'a str,
        secret: &'a str,
    ) -> Option<Self> {
        let built = match mechanism {
            Mechanism::Plain => cfg!(feature = "sasl-plain"),
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => cfg!(feature = "sasl-scram"),
            Mechanism::OAuthBearer => cfg!(feature = "sasl-oauthbearer"),
            Mechanism::Gssapi => false,
        };
        if built { Some(Self::new(mechanism, user, secret)) } else { None }
    }

    /// `PLAIN` with a user name and a password.
    #[cfg(feature = "sasl-plain")]
    pub const fn plain(user: &'a str, password: &'a str) -> Self {
        Self::new(Mechanism::Plain, user, password)
    }

    /// `SCRAM-SHA-256` with a user name and a password. Like Kafka, it does not apply SASLprep.
    #[cfg(feature = "sasl-scram")]
    pub const fn scram_sha_256(user: &'a str, password: &'a str) -> Self {
        Self::new(Mechanism::ScramSha256, user, password)
    }

    /// `SCRAM-SHA-512` with a user name and a password. Like Kafka, it does not apply SASLprep.
    #[cfg(feature = "sasl-scram")]
    pub const fn scram_sha_512(user: &'a str, password: &'a str) -> Self {
        Self::new(Mechanism::ScramSha512, user, password)
    }

    /// `OAUTHBEARER` with a token that the caller obtains and refreshes.
    #[cfg(feature = "sasl-oauthbearer")]
    pub const fn oauthbearer(token: &'a str) -> Self {
        Self::new(Mechanism::OAuthBearer, "", token)
    }

    /// Sends key-value pairs along with an `OAUTHBEARER` (KIP-342) or SCRAM login; `PLAIN` has no
    /// place for them. A delegation token logs in by SCRAM with `("tokenauth", "true")`.
    #[must_use]
    pub const fn with_extensions(mut self, extensions: &'a [(&'a str, &'a str)]) -> Self {
        self.extensions = extensions;
        self
    }

    /// Limits the hashing that a SCRAM server can demand. The default, 16,384 iterations, is the
    /// most that Kafka stores. Fewer than 4,096 are always refused.
    #[must_use]
    pub const fn with_max_iterations(mut self, iterations: u32) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// The mechanism that these credentials are for.
    pub const fn mechanism(&self) -> Mechanism {
        self.mechanism
    }

    /// Checks that the mechanism can carry these credentials. Every login does so first; call it
    /// to find a mistake before connecting.
    ///
    /// # Errors
    ///
    /// [`SaslError::InvalidCredentials`] names the part and the rule that it breaks.
    pub fn validate(&self) -> Result<(), SaslError> {
        match self.mechanism {
            #[cfg(feature = "sasl-plain")]
            Mechanism::Plain => {
                self.validate_password()?;
                require(!self.secret.contains('\0'), "the password holds a NUL character")?;
                require(self.extensions.is_empty(), "PLAIN cannot carry extensions")
            }
            #[cfg(feature = "sasl-scram")]
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
                self.validate_password()?;
                self.validate_extensions(',')
            }
            #[cfg(feature = "sasl-oauthbearer")]
            Mechanism::OAuthBearer => {
                require(!self.secret.is_empty(), "the token is empty")?;
                require(
                    self.secret.bytes().all(|b| b.is_ascii_graphic()),
                    "the token holds a space, a line break or a character that is not printable ASCII",
                )?;
                self.validate_extensions('\x01')
            }
            _ => Ok(()),
        }
    }

    fn validate_password(&self) -> Result<(), SaslError> {
        require(!self.user.is_empty(), "the user name is empty")?;
        require(!self.user.contains('\0'), "the user name holds a NUL character")?;
        require(!self.secret.is_empty(), "the password is empty")
    }

    /// Checks the extensions, whose values must not hold the mechanism's `separator`.
    fn validate_extensions(&self, separator: char) -> Result<(), SaslError> {
        self.extensions.iter().try_for_each(|&(key, value)| {
            let letters = !key.is_empty() && key.bytes().all(|b| b.is_ascii_alphabetic());
            require(
                letters && key != "auth",
                "an extension's key must be letters, and not `auth`",
            )?;
            require(
                !value.is_empty() && !value.contains([separator, '\0']),
                "an extension's value is empty or holds the mechanism's separator",
            )
        })
    }

    pub(super) fn user(&self) -> &'a str {
        self.user
    }

    pub(super) fn secret(&self) -> &'a str {
        self.secret
    }

    pub(super) fn max_iterations(&self) -> u32 {
        self.max_iterations
    }

    pub(super) fn write_extensions(&self, separator: &[u8], out: Sink<'_>) {
        for (key, value) in self.extensions {
            write_all(out, &[separator, key.as_bytes(), b"=", value.as_bytes()]);
        }
    }
}

impl fmt::Debug for Sasl<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sasl").field("mechanism", &self.mechanism).finish_non_exhaustive()
    }
}

fn require(holds: bool, rule: &'static str) -> Result<(), SaslError> {
    if holds { Ok(()) } else { Err(SaslError::InvalidCredentials { rule }) }
}
