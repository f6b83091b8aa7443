//! What stops a member, or makes it refuse a command.

use core::fmt::{self, Write as _};

use super::text::utf8;
use super::ticket::Api;
use crate::code;
use crate::storage::{Full, Table};

/// Why a member stopped, warned, or refused a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Error {
    kind: ErrorKind,
    detail: Excerpt,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ErrorKind {
    /// Another process has taken over this member's instance id.
    Fenced,
    /// Another live process has held this member's instance id for a whole session (KIP-848).
    InstanceIdInUse,
    /// Another member holds this member's instance id, as its own former process does for a session
    /// after a crash (KIP-848). The member keeps trying to join.
    AwaitsInstanceId,
    /// The broker answered with an error. It is final if the member's settings can never work, and
    /// otherwise a warning.
    #[non_exhaustive]
    Refused {
        /// The request.
        api: Api,
        /// Kafka's error code.
        code: i16,
    },
    /// The broker is too old for a configured feature.
    #[non_exhaustive]
    Unsupported {
        /// The request that cannot carry it.
        api: Api,
    },
    /// The broker, or the group's leader, sent something that makes no sense.
    #[non_exhaustive]
    BadReply {
        /// The request that it answered.
        api: Api,
    },
    /// A table is full.
    #[non_exhaustive]
    Full {
        /// What to raise.
        table: Table,
        /// The least that would do.
        needed: usize,
        /// How much it holds.
        capacity: usize,
    },
    /// A request or reply is larger than the host's buffer.
    #[non_exhaustive]
    Oversize {
        /// The size of the frame.
        needed: usize,
    },
    /// The assignor failed.
    Assignor,
    /// The name is not one that Kafka allows for a topic.
    InvalidTopic,
    /// The command does not suit the member's settings or state.
    Misuse,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, detail: impl fmt::Display) -> Self {
        let mut excerpt = Excerpt { bytes: [0; Excerpt::CAPACITY], len: 0, cut: false };
        // An error only says that the text was cut.
        excerpt.cut = write!(excerpt, "{detail}").is_err();
        Self { kind, detail: excerpt }
    }

    /// With the words of another error as its detail, unless the build has no room for them.
    pub(crate) fn caused_by(kind: ErrorKind, cause: impl core::error::Error) -> Self {
        if cfg!(kafka_terse) { Self::new(kind, "") } else { Self::new(kind, cause) }
    }

    pub(super) fn misuse(detail: &str) -> Self {
        Self::new(ErrorKind::Misuse, detail)
    }

    pub(super) fn refused(api: Api, code: i16, message: &str) -> Self {
        Self::new(ErrorKind::Refused { api, code }, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The instance id, topic name or broker's message concerned, cut to 94 bytes and not escaped.
    pub fn detail(&self) -> &str {
        self.detail.as_str()
    }
}

impl From<Full> for Error {
    fn from(Full { table, needed, capacity }: Full) -> Self {
        Self::new(ErrorKind::Full { table, needed, capacity }, "")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = &self.detail;
        match self.kind {
            ErrorKind::Fenced => write!(
                f,
                "fenced: another process has joined with group.instance.id \"{detail}\"; \
                 give each process its own"
            ),
            ErrorKind::InstanceIdInUse => write!(
                f,
                "group.instance.id \"{detail}\" is held by another member, and has been for a \
                 whole session; give each process its own"
            ),
            ErrorKind::AwaitsInstanceId => write!(
                f,
                "waiting for group.instance.id \"{detail}\", which another member holds; after a \
                 crash that lasts until the old session ends"
            ),
            #[cfg(feature = "share")]
            ErrorKind::Refused {
                api: Api::ShareGroupHeartbeat,
                code: code::UNSUPPORTED_VERSION,
            } => f.write_str(
                "the cluster has share groups turned off; turn them on with \
                     `kafka-features upgrade --feature share.version=1`",
            ),
            ErrorKind::Refused { api, code } => {
                write!(f, "the broker refused {api} with error {code}{}", advice(code))?;
                if detail.len > 0 { write!(f, " ({detail})") } else { Ok(()) }
            }
            ErrorKind::Unsupported { api } => {
                write!(f, "the broker has no suitable version of {api}: {detail}")
            }
            ErrorKind::BadReply { api } => write!(f, "bad reply to {api}: {detail}"),
            ErrorKind::Full { table, needed, capacity } => write!(
                f,
                "the member needs at least {needed} in its table {table}, which holds {capacity}; \
                 raise it in `kafka_group::Fixed<..>` or `Config::with_limit`"
            ),
            ErrorKind::Oversize { needed } => {
                write!(
                    f,
                    "a frame of {needed} bytes does not fit the coordinator connection's buffer"
                )
            }
            ErrorKind::Assignor => write!(f, "the assignor failed: {detail}"),
            ErrorKind::InvalidTopic => write!(
                f,
                "\"{detail}\" is not a topic name: use 1 to 249 letters, digits, '.', '_' and '-'"
            ),
            ErrorKind::Misuse => detail.fmt(f),
        }
    }
}

impl core::error::Error for Error {}

fn advice(code: i16) -> &'static str {
    match code {
        code::INCONSISTENT_GROUP_PROTOCOL => {
            ": the group's members have no protocol type or partition.assignment.strategy in \
             common with this one"
        }
        code::COORDINATOR_NOT_AVAILABLE => {
            ": there is no coordinator, as when offsets.topic.replication.factor is above the \
             number of brokers"
        }
        code::INVALID_GROUP_ID => ": group.id is not valid",
        code::INVALID_SESSION_TIMEOUT => {
            ": session.timeout.ms is outside the broker's group.min.session.timeout.ms to \
             group.max.session.timeout.ms"
        }
        code::TOPIC_AUTHORIZATION_FAILED => ": not authorized to describe a subscribed topic",
        code::GROUP_AUTHORIZATION_FAILED => ": not authorized to use the group",
        code::UNSUPPORTED_VERSION => ": it does not have this group.protocol or feature enabled",
        code::INVALID_REQUEST => ": the request is not valid",
        code::GROUP_ID_NOT_FOUND => ": the group cannot be used with this group.protocol",
        code::GROUP_MAX_SIZE_REACHED => ": the group is full",
        code::UNSUPPORTED_ASSIGNOR => ": it has no such group.remote.assignor",
        code::INVALID_REGULAR_EXPRESSION => ": the subscription is not a valid RE2 expression",
        _ => "",
    }
}

/// The start of a text, held inline so that errors need no allocator.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Excerpt {
    bytes: [u8; Self::CAPACITY],
    len: u8,
    cut: bool,
}

impl Excerpt {
    const CAPACITY: usize = 94;

    fn as_str(&self) -> &str {
        utf8(&self.bytes[..self.len.into()])
    }
}

impl fmt::Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = &mut self.bytes[self.len.into()..];
        let len = text.floor_char_boundary(room.len());
        room[..len].copy_from_slice(&text.as_bytes()[..len]);
        self.len += len as u8;
        if len == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.as_str().chars() {
            if c.is_control() { c.escape_default().fmt(f)? } else { f.write_char(c)? }
        }
        f.write_str(if self.cut { "..." } else { "" })
    }
}

impl fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Excerpt {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str:?}", self.as_str());
        if self.cut {
            defmt::write!(f, "...");
        }
    }
}
