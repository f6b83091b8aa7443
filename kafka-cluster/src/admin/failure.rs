//! Why one attempt gave no result, and whether to make another. If a change may have been made,
//! the error says so, whatever happened afterwards.

use std::{boxed::Box, fmt, format, string::String, time::Duration};

use kafka_wire::{ApiKey, ErrorCode, connection};

use super::{Error, ErrorKind};
use crate::Disconnect;

/// What an operation does to the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    /// A change that has the same result and the same answer when it is made twice.
    Repeatable,
    /// A change that must not be sent again if it may have been made: a second "create" would be
    /// told that the topic exists, and a second "delete" could hit a topic that was made since.
    Once,
}

#[derive(Debug, Clone)]
pub(super) struct Failure {
    /// Whom it concerns, in words.
    pub peer: String,
    pub cause: Cause,
}

#[derive(Debug, Clone)]
pub(super) enum Cause {
    /// An error code, with the broker's message or our advice.
    Code(ErrorCode, Option<String>),
    /// The reply says nothing of the item.
    LeftOut,
    Unreadable(connection::Error),
    /// The connection ended with the request in flight.
    Lost(Option<Disconnect>),
    /// The deadline came with the request in flight.
    Unanswered(ApiKey),
    /// The deadline came before the request could be sent.
    NotReady,
    /// No connection was made. With the operating system's words.
    Unreachable {
        cause: Disconnect,
        detail: Option<String>,
        is_final: bool,
    },
    NotListed,
    /// The request was not sent, as the lookup of its leader or coordinator met this.
    Lookup(Box<Cause>),
    Unwritable(connection::Error),
    KeyTooLong,
    NetworkEnded {
        reason: String,
        was_sent: bool,
    },
}

impl Cause {
    /// The error code of a reply as a result.
    pub fn check(code: i16, message: Option<&str>) -> Result<(), Self> {
        match ErrorCode::new(code) {
            ErrorCode::NONE => Ok(()),
            code => Err(Self::Code(code, message.filter(|it| !it.is_empty()).map(String::from))),
        }
    }

    /// Whether the broker may have acted on the request.
    fn may_have_taken_effect(&self) -> bool {
        match *self {
            Self::Code(code, _) => matches!(
                code,
                ErrorCode::REQUEST_TIMED_OUT
                    | ErrorCode::NETWORK_EXCEPTION
                    | ErrorCode::UNKNOWN_SERVER_ERROR
            ),
            Self::LeftOut | Self::Unreadable(_) | Self::Lost(_) | Self::Unanswered(_) => true,
            Self::NetworkEnded { was_sent, .. } => was_sent,
            _ => false,
        }
    }

    fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Code(code, _) => Some(*code),
            Self::Lookup(cause) => cause.code(),
            _ => None,
        }
    }

    fn is_deadline(&self) -> bool {
        match self {
            Self::Lookup(cause) => cause.is_deadline(),
            _ => matches!(self, Self::NotReady | Self::Unanswered(_)),
        }
    }

    /// How the call fails, if another attempt would do no better.
    fn final_kind(&self, is_from_leader: bool) -> Option<ErrorKind> {
        match *self {
            // Metadata has just said that the partition exists, so its leader has not learnt that yet.
            Self::Code(code @ ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, _) => {
                (!is_from_leader).then_some(ErrorKind::Refused(code))
            }
            Self::Code(code, _) => (!code.is_retriable()).then_some(ErrorKind::Refused(code)),
            Self::Unreadable(error) | Self::Unwritable(error) => Some(ErrorKind::Protocol(error)),
            Self::Unreachable { cause, is_final, .. } => {
                is_final.then_some(ErrorKind::Connection(cause))
            }
            Self::Lookup(ref cause) => cause.final_kind(false),
            Self::KeyTooLong => Some(ErrorKind::InvalidArgument),
            Self::NetworkEnded { .. } => Some(ErrorKind::Network),
            Self::LeftOut
            | Self::Lost(_)
            | Self::Unanswered(_)
            | Self::NotReady
            | Self::NotListed => None,
        }
    }
}

impl Failure {
    pub fn while_routing(self) -> Self {
        Self { peer: self.peer, cause: Cause::Lookup(self.cause.into()) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = &self.peer;
        match &self.cause {
            Cause::Code(code, None) => write!(f, "{peer} answered {code}"),
            Cause::Code(code, Some(message)) => write!(f, "{peer} answered {code}: {message}"),
            Cause::LeftOut => write!(f, "{peer} left it out of its reply"),
            Cause::Unreadable(error) => write!(f, "the reply of {peer} cannot be read: {error}"),
            Cause::Lost(None) => write!(f, "the connection to {peer} ended before the reply"),
            Cause::Lost(Some(cause)) => write!(f, "no reply came from {peer}: {cause}"),
            Cause::Unanswered(api) => write!(f, "{peer} has not answered {api}"),
            Cause::NotReady => write!(f, "waiting for {peer}"),
            Cause::Unreachable { cause, detail, .. } => {
                write!(f, "{peer}: {cause}")?;
                detail.iter().try_for_each(|detail| write!(f, " ({detail})"))
            }
            Cause::Lookup(cause) => {
                write!(
                    f,
                    "in the search for its broker, {}",
                    Self { peer: peer.clone(), cause: *cause.clone() }
                )
            }
            Cause::NotListed => write!(f, "the cluster does not list {peer}"),
            Cause::Unwritable(error) => write!(f, "{peer} cannot be asked: {error}"),
            Cause::KeyTooLong => f.write_str("the id is longer than Kafka allows"),
            Cause::NetworkEnded { reason, .. } => write!(f, "the network has ended: {reason}"),
        }
    }
}

/// What the attempts for one item have met so far.
#[derive(Debug, Default)]
pub(super) struct History {
    last: Option<Failure>,
    /// The last one that was not merely the deadline, and so says more about the cause.
    last_before_deadline: Option<Failure>,
    /// The one after which a change may have been made.
    doubt: Option<Failure>,
}

impl History {
    /// Adds a failure, and says how the item fails if it is not to be tried again.
    pub fn add(
        &mut self,
        failure: Failure,
        effect: Effect,
        is_from_leader: bool,
    ) -> Option<ErrorKind> {
        let mut kind = failure.cause.final_kind(is_from_leader);
        if effect != Effect::Read && failure.cause.may_have_taken_effect() {
            self.doubt = Some(failure.clone());
            kind = kind.or((effect == Effect::Once).then_some(ErrorKind::OutcomeUnknown));
        }
        // A coordinator also answers so when its write has timed out. But it is the usual answer of
        // one that is moving, so it is retried in any case.
        let may_be_written =
            matches!(failure.cause, Cause::Code(ErrorCode::COORDINATOR_NOT_AVAILABLE, _));
        if effect != Effect::Read && may_be_written {
            self.doubt = Some(failure.clone());
        }
        if !failure.cause.is_deadline() {
            self.last_before_deadline = Some(failure.clone());
        }
        self.last = Some(failure);
        kind
    }

    /// The error once the deadline has passed.
    pub fn time_out(&self, action: &str, timeout: Duration) -> Error {
        let last_answer = self.last_before_deadline.as_ref().and_then(|it| it.cause.code());
        let prefix = format!("timed out after {timeout:?}: ");
        self.error(ErrorKind::TimedOut { last_answer }, action, &prefix)
    }

    pub fn error(&self, kind: ErrorKind, action: &str, prefix: &str) -> Error {
        let words = |failure: &Option<Failure>| failure.as_ref().map(|it| format!("{it}"));
        let last = words(&self.last).unwrap_or_default();
        let earlier =
            words(&self.doubt).or(words(&self.last_before_deadline)).filter(|it| *it != last);
        let earlier = earlier.map(|it| format!("; before that, {it}")).unwrap_or_default();
        let reason = format!("{prefix}{last}{earlier}");
        match self.doubt {
            Some(_) => Error::new(
                ErrorKind::OutcomeUnknown,
                format!("the request to {action} may or may not have taken effect: {reason}"),
            ),
            None => Error::new(kind, format!("cannot {action}: {reason}")),
        }
    }
}
