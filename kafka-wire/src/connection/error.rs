//! What can go wrong on a connection, and whose fault each error is.

use core::fmt;
use core::time::Duration;

use super::{Mechanism, SaslError};
use crate::{ApiKey, DecodeError, EncodeError, ErrorCode};

/// What went wrong on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The peer closed the connection.
    #[non_exhaustive]
    ClosedByPeer {
        /// How far the connection had come, which hints at the cause.
        phase: Phase,
    },
    /// No reply came in time.
    #[non_exhaustive]
    TimedOut {
        /// The request that went unanswered.
        api: ApiKey,
        /// How long it was allowed.
        after: Duration,
    },
    /// A frame's length prefix is negative.
    #[non_exhaustive]
    NegativeFrameLength {
        /// The prefix.
        declared: i32,
    },
    /// A reply answers no request, or not the oldest one.
    #[non_exhaustive]
    UnexpectedReply {
        /// The correlation id in the reply.
        correlation_id: i32,
        /// That of the oldest request in flight.
        expected: Option<i32>,
    },
    /// A header or a body cannot be read.
    Decode(DecodeError),
    /// A frame is too short to hold a correlation id.
    FrameTooShort,
    /// The broker answered a step of the handshake with an error.
    #[non_exhaustive]
    Rejected {
        /// The step.
        api: ApiKey,
        /// The broker's error.
        code: ErrorCode,
    },
    /// Another broker than the expected one has this address (KIP-1242).
    RebootstrapRequired,

    /// The peer speaks another protocol.
    #[non_exhaustive]
    NotKafka {
        /// What its first bytes look like.
        protocol: ForeignProtocol,
    },
    /// A frame is longer than the limit.
    #[non_exhaustive]
    FrameTooLarge {
        /// Its length.
        len: usize,
        /// The limit.
        max_len: usize,
    },
    /// The broker offers none of the versions of an API that the caller handles.
    #[non_exhaustive]
    NoCommonVersion {
        /// The API.
        api: ApiKey,
        /// The lowest and highest version that the caller handles.
        ours: (i16, i16),
        /// The same for the broker, or `None` if it lacks the API.
        theirs: Option<(i16, i16)>,
    },
    /// The login failed.
    #[non_exhaustive]
    Sasl {
        /// The mechanism tried.
        mechanism: Mechanism,
        /// Why.
        cause: SaslError,
    },

    /// The output does not fit the buffer. Nothing has changed: call again with a larger one.
    #[non_exhaustive]
    BufferTooSmall {
        /// The size that will do.
        needed: usize,
    },
    /// Only the start of a frame was handed over, and all of it is needed.
    #[non_exhaustive]
    Truncated {
        /// The size of the whole frame.
        needed: usize,
    },
    /// The bytes handed over go on past the end of the frame.
    #[non_exhaustive]
    BytesAfterFrame {
        /// The size of the frame.
        len: usize,
    },
    /// A message cannot be written at this version.
    Encode(EncodeError),
    /// A message of one API was asked of, or given for, another.
    #[non_exhaustive]
    WrongApi {
        /// The API of the frame or ticket.
        expected: ApiKey,
        /// The API of the message type.
        given: ApiKey,
    },
    /// The connection is closed, or is negotiating or logging in.
    NotReady,
    /// As many requests are in flight as there is room for.
    #[non_exhaustive]
    Full {
        /// That number.
        capacity: usize,
    },
    /// No request awaits this ticket, as when it was completed already.
    UnknownTicket,
    /// The software name or version breaks the rule at
    /// [`Config::with_software`](super::Config::with_software).
    InvalidSoftware,
}

/// How far a connection had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Phase {
    /// Asking which versions the broker offers.
    Negotiating,
    /// Logging in, for the first time or again.
    LoggingIn,
    /// Awaiting the first reply on a connection that has not logged in.
    FirstRequest,
    /// In ordinary use.
    Established,
}

/// A protocol that is often found where Kafka's was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ForeignProtocol {
    /// A TLS record.
    Tls,
    /// An HTTP request or response.
    Http,
}

/// Whose doing an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Blame {
    /// The peer or the network failed. A new connection may do better.
    Peer,
    /// The two sides do not fit together, and will not until one is configured differently.
    Incompatibility,
    /// The call itself was wrong.
    Caller,
}

impl Error {
    /// Whose doing this is.
    pub const fn blame(&self) -> Blame {
        match self {
            Self::ClosedByPeer { .. }
            | Self::TimedOut { .. }
            | Self::NegativeFrameLength { .. }
            | Self::UnexpectedReply { .. }
            | Self::Decode(_)
            | Self::FrameTooShort
            | Self::Rejected { .. }
            | Self::RebootstrapRequired
            | Self::Sasl { cause: SaslError::Malformed { .. }, .. } => Blame::Peer,
            Self::BufferTooSmall { .. }
            | Self::Truncated { .. }
            | Self::BytesAfterFrame { .. }
            | Self::Encode(_)
            | Self::WrongApi { .. }
            | Self::NotReady
            | Self::Full { .. }
            | Self::UnknownTicket
            | Self::InvalidSoftware
            | Self::Sasl {
                cause: SaslError::InvalidCredentials { .. } | SaslError::ConfigChanged,
                ..
            } => Blame::Caller,
            Self::NotKafka { .. }
            | Self::FrameTooLarge { .. }
            | Self::NoCommonVersion { .. }
            | Self::Sasl { .. } => Blame::Incompatibility,
        }
    }

    /// Whether a new connection with the same settings may succeed.
    pub const fn is_retriable(&self) -> bool {
        matches!(self.blame(), Blame::Peer)
    }

    pub(super) fn check_api(expected: ApiKey, given: ApiKey) -> Result<(), Self> {
        if expected == given { Ok(()) } else { Err(Self::WrongApi { expected, given }) }
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl From<EncodeError> for Error {
    fn from(error: EncodeError) -> Self {
        error.needed().map_or(Self::Encode(error), |needed| Self::BufferTooSmall { needed })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClosedByPeer { phase } => {
                f.write_str("the broker closed the connection")?;
                f.write_str(match phase {
                    Phase::Negotiating => " before it named its versions; does it expect TLS?",
                    Phase::LoggingIn => " during the login; check the credentials",
                    Phase::FirstRequest => " at the first request; does it expect a SASL login?",
                    Phase::Established => "",
                })
            }
            Self::TimedOut { api, after } => {
                write!(f, "no reply to {api} within {} ms", after.as_millis() as u64)
            }
            Self::NegativeFrameLength { declared } => {
                write!(f, "a frame claims a length of {declared}; is the peer speaking Kafka?")
            }
            Self::UnexpectedReply { correlation_id, expected: Some(expected) } => {
                write!(f, "a reply has correlation id {correlation_id} where {expected} is due")
            }
            Self::UnexpectedReply { correlation_id, expected: None } => {
                write!(f, "a reply has correlation id {correlation_id} and no request is in flight")
            }
            Self::Decode(error) => error.fmt(f),
            Self::FrameTooShort => f.write_str("a frame is too short to hold a correlation id"),
            Self::Rejected { api, code } => write!(f, "the broker answered {api} with {code}"),
            Self::RebootstrapRequired => f.write_str(
                "another broker than the expected one has this address; bootstrap again",
            ),
            Self::NotKafka { protocol: ForeignProtocol::Tls } => {
                f.write_str("the peer speaks TLS on a plaintext connection; check the port, or use TLS")
            }
            Self::NotKafka { protocol: ForeignProtocol::Http } => {
                f.write_str("the peer speaks HTTP, not Kafka; check the address and port")
            }
            Self::FrameTooLarge { len, max_len } => {
                write!(f, "a frame of {len} bytes is above the limit of {max_len}")
            }
            Self::NoCommonVersion { api, ours: (min, max), theirs } => {
                write!(f, "{api} is needed in a version from {min} to {max}, and the broker offers ")?;
                match theirs {
                    Some((min, max)) => write!(f, "{min} to {max}"),
                    None => f.write_str("none"),
                }
            }
            Self::Sasl { mechanism, cause } => write!(f, "SASL {mechanism} login failed: {cause}"),
            Self::BufferTooSmall { needed } => {
                write!(f, "the send buffer is too small: {needed} bytes are needed")
            }
            Self::Truncated { needed } => {
                write!(f, "only part of a frame was received: a buffer of {needed} bytes is needed")
            }
            Self::BytesAfterFrame { len } => {
                write!(f, "the bytes go on past a frame of {len}; hand over one frame at a time")
            }
            Self::Encode(error) => error.fmt(f),
            Self::WrongApi { expected, given } => {
                write!(f, "a message type of {given} was used for {expected}")
            }
            Self::NotReady => f.write_str("the connection is not ready; wait for `is_ready`"),
            Self::Full { capacity } => write!(f, "{capacity} requests are in flight already"),
            Self::UnknownTicket => {
                f.write_str("no request awaits this ticket; was it completed already?")
            }
            Self::InvalidSoftware => f.write_str(
                "a software name or version takes only letters, digits, and `-` or `.` between them",
            ),
        }
    }
}

impl core::error::Error for Error {}
