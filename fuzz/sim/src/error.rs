use std::fmt;

use kafka_wire::ErrorCode;

/// Why the cluster refused something: the code that a client would get, and a reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    code: ErrorCode,
    reason: String,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, reason: impl fmt::Display) -> Self {
        Self { code, reason: reason.to_string() }
    }

    /// Kafka's code for it.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The error code and error message of a reply.
    pub(crate) fn parts<T>(result: &Result<T, Self>) -> (i16, Option<&str>) {
        match result {
            Ok(_) => (ErrorCode::NONE.code(), None),
            Err(error) => (error.code.code(), Some(&error.reason)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Error {}

/// Quotes a client's text in a reason, which must stay printable and fit in a reply.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(256).collect::<String>())
}
