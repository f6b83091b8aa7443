//! The machine's problems, with what the operating system, a broker or a token provider said of them.

use std::{fmt, string::String};

use kafka_cluster::network::Failures;

use crate::ProblemKind;

/// Something went wrong, and the consumer goes on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    cause: crate::Problem<String>,
    detail: Option<String>,
}

impl Problem {
    pub(super) fn new(
        problem: crate::Problem<String>,
        machine: &crate::Consumer<crate::Heap>,
        failures: &Failures,
    ) -> Self {
        let detail = problem.kind().disconnect().and_then(|cause| {
            machine.failure_reason(cause).or_else(|| failures.detail(problem.broker()?, cause))
        });
        Self { detail: detail.map(String::from), cause: problem }
    }

    pub(super) const fn cause(&self) -> &crate::Problem<String> {
        &self.cause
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

    /// Whether a person should know: see [`crate::Problem::needs_attention`].
    pub fn needs_attention(&self) -> bool {
        self.cause.needs_attention()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)?;
        self.detail.iter().try_for_each(|it| write!(f, " ({it})"))
    }
}

impl core::error::Error for Problem {}
