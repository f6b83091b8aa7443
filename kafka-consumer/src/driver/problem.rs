//! The machine's problems, with what the operating system said of them.

use std::{fmt, string::String};

use crate::{Disconnect, ProblemKind};

/// Something went wrong, and the consumer goes on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    cause: crate::Problem<String>,
    detail: Option<String>,
}

impl Problem {
    /// Takes the words of the last `failure` of a connection, if the problem is about that.
    pub(super) fn new(
        problem: &crate::Problem<&str>,
        failure: &mut Option<(Disconnect, String)>,
    ) -> Self {
        let failure = match problem.kind() {
            ProblemKind::Disconnected(cause)
            | ProblemKind::ClusterUnreachable(cause)
            | ProblemKind::BrokerUnreachable(cause) => failure.take_if(|(of, _)| of == cause),
            _ => None,
        };
        Self { cause: problem.map_name(String::from), detail: failure.map(|(_, words)| words) }
    }

    /// What went wrong.
    pub const fn kind(&self) -> &ProblemKind {
        self.cause.kind()
    }

    /// The topic that it concerns, if any.
    pub fn topic(&self) -> Option<&str> {
        self.cause.topic()
    }

    /// The partition that it concerns, if any.
    pub fn partition(&self) -> Option<i32> {
        self.cause.partition()
    }

    /// The host and port of the broker that it concerns, if any.
    pub fn broker(&self) -> Option<(&str, u16)> {
        self.cause.broker()
    }

    /// Whether records stay unread until someone acts.
    pub fn needs_attention(&self) -> bool {
        self.cause.needs_attention()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)?;
        // It may quote a peer's certificate.
        self.detail.iter().try_for_each(|it| write!(f, " ({})", it.replace(char::is_control, " ")))
    }
}

impl core::error::Error for Problem {}
