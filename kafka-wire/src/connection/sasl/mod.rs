//! SASL mechanisms, apart from the Kafka requests that carry their messages.

mod error;
#[cfg(feature = "sasl-oauthbearer")]
mod oauthbearer;
#[cfg(feature = "sasl-plain")]
mod plain;
#[cfg(feature = "sasl-scram")]
mod scram;

use core::fmt;

pub use error::{Mechanisms, SaslError};

/// A SASL mechanism that Kafka knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mechanism {
    /// RFC 4616. It sends the password as it is, so it belongs inside TLS.
    Plain,
    /// RFC 5802 with SHA-256.
    ScramSha256,
    /// RFC 5802 with SHA-512.
    ScramSha512,
    /// RFC 7628. It sends the token as it is, so it belongs inside TLS.
    OAuthBearer,
    /// Kerberos. Brokers may offer it; this crate cannot log in with it.
    Gssapi,
}

impl Mechanism {
    const ALL: [Self; 5] =
        [Self::Plain, Self::ScramSha256, Self::ScramSha512, Self::OAuthBearer, Self::Gssapi];

    /// The name used on the wire and in `sasl.mechanism`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
            Self::OAuthBearer => "OAUTHBEARER",
            Self::Gssapi => "GSSAPI",
        }
    }

    /// The mechanism with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mechanism| mechanism.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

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
            Mechanism::Plain => plain::validate(self),
            #[cfg(feature = "sasl-scram")]
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => scram::validate(self),
            #[cfg(feature = "sasl-oauthbearer")]
            Mechanism::OAuthBearer => oauthbearer::validate(self),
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

    fn write_extensions(&self, separator: &[u8], out: Sink<'_>) {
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

/// Takes a message piece by piece, to count, copy or hash it without a buffer in between.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

fn write_all(out: Sink<'_>, pieces: &[&[u8]]) {
    pieces.iter().for_each(|piece| out(piece));
}

fn require(holds: bool, rule: &'static str) -> Result<(), SaslError> {
    if holds { Ok(()) } else { Err(SaslError::InvalidCredentials { rule }) }
}

/// One login's progress. It always has a message to send, and then awaits the answer to it.
#[derive(Clone)]
pub(super) enum Exchange {
    /// `PLAIN` and `OAUTHBEARER` send their credentials in one message.
    Credentials,
    /// The server rejected an OAuth token, and ends the login once we acknowledge that.
    #[cfg(feature = "sasl-oauthbearer")]
    TokenRejected,
    #[cfg(feature = "sasl-scram")]
    Scram(scram::Exchange),
}

/// What follows the server's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Continue,
    Done,
}

impl Exchange {
    /// `serial` must differ between logins that share `entropy`.
    pub(super) fn start(sasl: &Sasl<'_>, entropy: &[u8; 16], serial: i32) -> Self {
        match sasl.mechanism {
            #[cfg(feature = "sasl-scram")]
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
                Self::Scram(scram::Exchange::start(entropy, serial))
            }
            _ => Self::Credentials,
        }
    }

    pub(super) fn write(&self, sasl: &Sasl<'_>, out: Sink<'_>) {
        match (self, sasl.mechanism) {
            #[cfg(feature = "sasl-plain")]
            (Self::Credentials, Mechanism::Plain) => plain::write(sasl, out),
            #[cfg(feature = "sasl-oauthbearer")]
            (Self::Credentials, Mechanism::OAuthBearer) => oauthbearer::write(sasl, out),
            #[cfg(feature = "sasl-oauthbearer")]
            (Self::TokenRejected, _) => out(oauthbearer::SEPARATOR),
            #[cfg(feature = "sasl-scram")]
            (Self::Scram(exchange), _) => exchange.write(sasl, out),
            _ => {}
        }
    }

    pub(super) fn read(&mut self, sasl: &Sasl<'_>, answer: &[u8]) -> Result<Step, SaslError> {
        match self {
            Self::Credentials if answer.is_empty() => Ok(Step::Done),
            #[cfg(feature = "sasl-oauthbearer")]
            Self::Credentials if sasl.mechanism == Mechanism::OAuthBearer => {
                *self = Self::TokenRejected;
                Ok(Step::Continue)
            }
            Self::Credentials => {
                Err(SaslError::Malformed { what: "a challenge where none is due" })
            }
            #[cfg(feature = "sasl-oauthbearer")]
            Self::TokenRejected => Err(SaslError::Refused),
            #[cfg(feature = "sasl-scram")]
            Self::Scram(exchange) => exchange.read(sasl, answer),
        }
    }
}

// A SCRAM proof lets its holder guess passwords offline.
impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").finish_non_exhaustive()
    }
}
