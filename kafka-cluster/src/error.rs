//! Refused settings and refused calls.

use core::fmt;

use kafka_wire::connection::{Mechanism, SaslError};

/// The settings cannot work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// `bootstrap.servers` is empty.
    NoAddress,
    /// An entry of `bootstrap.servers` is not `host:port`.
    #[non_exhaustive]
    BadAddress {
        /// Which entry, from 1.
        position: usize,
    },
    /// A value is outside its range.
    #[non_exhaustive]
    Invalid {
        /// The setting, by its property name.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
    /// A text is longer than the storage holds.
    #[non_exhaustive]
    TooLong {
        /// The setting, by its property name.
        setting: &'static str,
        /// How many bytes fit.
        capacity: usize,
    },
    /// This build cannot log in with the mechanism.
    MissingMechanism(Mechanism),
    /// The mechanism cannot carry the credentials.
    Credentials(SaslError),
    /// The SASL extensions are not a short list of `key=value`.
    BadExtensions,
}

impl ConfigError {
    /// For a client that checks settings of its own.
    pub const fn invalid(setting: &'static str, allowed: &'static str) -> Self {
        Self::Invalid { setting, allowed }
    }

    /// For a client that stores texts of its own.
    pub const fn too_long(setting: &'static str, capacity: usize) -> Self {
        Self::TooLong { setting, capacity }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAddress => f.write_str("bootstrap.servers needs at least one host:port"),
            Self::BadAddress { position } => write!(
                f,
                "entry {position} of bootstrap.servers is not host:port; ports are numbers, and commas separate entries"
            ),
            Self::Invalid { setting, allowed } => write!(f, "{setting} must be {allowed}"),
            Self::TooLong { setting, capacity } => {
                write!(f, "{setting} is longer than the {capacity} bytes that the storage holds")
            }
            Self::MissingMechanism(mechanism) => {
                let feature = match mechanism {
                    Mechanism::Plain => "sasl-plain",
                    Mechanism::ScramSha256 | Mechanism::ScramSha512 => "sasl-scram",
                    Mechanism::OAuthBearer => "sasl-oauthbearer",
                    _ => return write!(f, "sasl.mechanism {mechanism} is not supported"),
                };
                write!(f, "sasl.mechanism {mechanism} needs the Cargo feature {feature}")
            }
            Self::Credentials(error) => error.fmt(f),
            Self::BadExtensions => {
                f.write_str("SASL extensions are up to four key=value pairs, with commas between")
            }
        }
    }
}

impl core::error::Error for ConfigError {}

/// A call was refused, and nothing has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// A table has no room.
    #[non_exhaustive]
    Full {
        /// The parameter of [`Fixed`](crate::Fixed) that sizes it.
        table: &'static str,
        /// How much it holds.
        capacity: usize,
    },
    /// A request does not fit the send buffer. It comes again: pass a larger buffer.
    BufferTooSmall {
        /// The size that will do.
        needed: usize,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { table, capacity } => write!(
                f,
                "the {table} capacity of {capacity} is used up: raise that parameter of `Fixed`"
            ),
            Self::BufferTooSmall { needed } => {
                write!(f, "the send buffer is too small: {needed} bytes are needed")
            }
        }
    }
}

impl core::error::Error for Error {}
