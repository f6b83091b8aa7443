//! What goes wrong with connections.

use core::fmt;

use kafka_wire::connection;

/// How many places to keep for the reason of a failed login: none in a build that cannot log in.
pub(crate) const REASONS: usize =
    cfg!(any(feature = "sasl-plain", feature = "sasl-scram", feature = "sasl-oauthbearer"))
        as usize;

/// A connection, or the refresh of a token, has failed, and the cluster goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Problem<'a> {
    /// The broker's host name or address.
    pub host: &'a str,
    /// The broker's port.
    pub port: u16,
    /// How far the trouble goes.
    pub kind: ProblemKind,
    /// Why the last attempt failed.
    pub cause: Disconnect,
    reason: [Option<&'a str>; REASONS],
}

impl<'a> Problem<'a> {
    pub(crate) fn new((host, port): (&'a str, u16), kind: ProblemKind, cause: Disconnect) -> Self {
        Self { host, port, kind, cause, reason: [None; REASONS] }
    }

    pub(crate) fn with_reason(self, mut reasons: impl Iterator<Item = &'a str>) -> Self {
        Self { reason: self.reason.map(|_| reasons.next()), ..self }
    }

    /// Why a login or a token failed, in the words of the broker or the token provider.
    pub fn reason(&self) -> Option<&'a str> {
        *self.reason.first()?
    }
}

/// How far trouble with a connection goes. `Refused` and the two `Unreachable` kinds have lasted
/// `request.timeout.ms`, need a person, and come again each time that their age has doubled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ProblemKind {
    /// One attempt has failed. Further failures in a row are reported ever less often.
    Disconnected,
    /// The broker is reached, and it or we will not go on: as with a wrong password, certificate or
    /// cluster.
    Refused,
    /// No broker answers.
    ClusterUnreachable,
    /// The cluster answers and names this broker, to which every connection fails.
    BrokerUnreachable,
    /// The next token could not be fetched, and the last one still works. It concerns no broker, so
    /// the host is empty. Further failures in a row are reported ever less often.
    #[cfg(feature = "sasl-oauthbearer")]
    TokenRefresh,
}

impl ProblemKind {
    /// Writes `cause`, and what to check.
    pub fn describe(self, cause: Disconnect, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self {
            #[cfg(feature = "sasl-oauthbearer")]
            Self::TokenRefresh => "; the last token is used until it expires",
            Self::Disconnected | Self::Refused => "",
            Self::ClusterUnreachable => {
                "; no other broker answers either, so check bootstrap.servers"
            }
            Self::BrokerUnreachable => {
                "; the cluster gives this address, so check advertised.listeners"
            }
        };
        write!(f, "{cause}{advice}")
    }
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.host.is_empty() {
            write!(f, "broker {}:{}: ", self.host.escape_debug(), self.port)?;
        }
        self.kind.describe(self.cause, f)?;
        self.reason().map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}

impl core::error::Error for Problem<'_> {}

/// Why a connection ended or never began.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Disconnect {
    /// The host name has no address.
    Unresolved,
    /// Nothing listens there.
    Refused,
    /// Connecting took too long.
    TimedOut,
    /// The TLS handshake failed.
    Tls,
    /// The peer closed it.
    Closed,
    /// Any other failure of the transport.
    Io,
    /// What the peer said, or did not say, ended it. The cluster finds these itself.
    Protocol(connection::Error),
    /// The address leads to a broker of the cluster with this id, which is not ours.
    OtherCluster(ClusterId),
    /// There is no token to log in with.
    #[cfg(feature = "sasl-oauthbearer")]
    NoToken(crate::TokenError),
}

/// By the error's kind. `NotFound` counts as a host name that does not resolve, and `InvalidData`,
/// which is what rustls gives, as a failure of TLS.
#[cfg(feature = "std")]
impl From<&std::io::Error> for Disconnect {
    fn from(error: &std::io::Error) -> Self {
        use std::io::ErrorKind;
        match error.kind() {
            ErrorKind::NotFound => Self::Unresolved,
            ErrorKind::ConnectionRefused => Self::Refused,
            ErrorKind::TimedOut => Self::TimedOut,
            ErrorKind::InvalidData => Self::Tls,
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                Self::Closed
            }
            _ => Self::Io,
        }
    }
}

/// As for a reference to the error.
#[cfg(feature = "std")]
impl From<std::io::Error> for Disconnect {
    fn from(error: std::io::Error) -> Self {
        Self::from(&error)
    }
}

/// As for `std`'s kinds of the same names.
#[cfg(feature = "embedded")]
impl From<embedded_io_async::ErrorKind> for Disconnect {
    fn from(kind: embedded_io_async::ErrorKind) -> Self {
        use embedded_io_async::ErrorKind;
        match kind {
            ErrorKind::NotFound => Self::Unresolved,
            ErrorKind::ConnectionRefused => Self::Refused,
            ErrorKind::TimedOut => Self::TimedOut,
            ErrorKind::InvalidData => Self::Tls,
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Self::Closed,
            _ => Self::Io,
        }
    }
}

impl Disconnect {
    /// Whether the broker was reached, and it or we would not go on.
    pub(crate) fn is_refusal(self) -> bool {
        match self {
            Self::Protocol(error) => !error.is_retriable(),
            #[cfg(feature = "sasl-oauthbearer")]
            Self::NoToken(_) => true,
            _ => matches!(self, Self::Tls | Self::OtherCluster(_)),
        }
    }
}

impl fmt::Display for Disconnect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unresolved => "the host name does not resolve",
            Self::Refused => "the connection was refused",
            Self::TimedOut => "connecting timed out",
            Self::Tls => "the TLS handshake failed",
            Self::Closed => "the broker closed the connection",
            Self::Io => "the connection failed",
            Self::Protocol(error) => return error.fmt(f),
            #[cfg(feature = "sasl-oauthbearer")]
            Self::NoToken(error) => return error.fmt(f),
            Self::OtherCluster(id) => {
                let id = id.as_str().escape_debug();
                return write!(
                    f,
                    "it belongs to another cluster, with the id \"{id}\", and is not used"
                );
            }
        })
    }
}

/// A cluster's id, for a report. Of one that is longer than Kafka's own 22 bytes, it is the start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClusterId {
    bytes: [u8; 22],
    len: u8,
}

impl ClusterId {
    pub(crate) fn new(id: &str) -> Self {
        let mut bytes = [0; 22];
        let len = id.floor_char_boundary(bytes.len());
        bytes[..len].copy_from_slice(&id.as_bytes()[..len]);
        Self { bytes, len: len as u8 }
    }

    /// The id, which is empty if the broker gave none.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len.into()]).unwrap_or_default()
    }
}

impl fmt::Debug for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for ClusterId {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str:?}", self.as_str());
    }
}
