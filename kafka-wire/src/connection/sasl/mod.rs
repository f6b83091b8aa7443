//! The exchange of SASL messages in one login, apart from the Kafka requests that carry them.

mod answer;
mod credentials;
mod error;
mod mechanism;
mod message;
#[cfg(feature = "sasl-oauthbearer")]
mod oauthbearer;
#[cfg(feature = "sasl-plain")]
mod plain;
#[cfg(feature = "sasl-scram")]
mod scram;

use core::fmt;

pub(super) use answer::SaslAnswer;
pub use credentials::Sasl;
pub use error::{Mechanisms, SaslError};
pub use mechanism::Mechanism;
pub(super) use message::{Sink, Step};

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

impl Exchange {
    /// `serial` must differ between logins that share `entropy`.
    pub(super) fn start(sasl: &Sasl<'_>, entropy: &[u8; 16], serial: i32) -> Self {
        match sasl.mechanism() {
            #[cfg(feature = "sasl-scram")]
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
                Self::Scram(scram::Exchange::start(entropy, serial))
            }
            _ => Self::Credentials,
        }
    }

    pub(super) fn write(&self, sasl: &Sasl<'_>, out: Sink<'_>) {
        match (self, sasl.mechanism()) {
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
            #[cfg(feature = "sasl-oauthbearer")]
            Self::Credentials
                if sasl.mechanism() == Mechanism::OAuthBearer && !answer.is_empty() =>
            {
                *self = Self::TokenRejected;
                Ok(Step::Continue)
            }
            // `PLAIN` has no answer. Some services send a greeting, which Java does not read either.
            Self::Credentials => Ok(Step::Done),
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
