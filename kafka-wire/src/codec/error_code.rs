//! The error codes that brokers put in responses.

use core::fmt;

/// An error code of the protocol. Unknown codes are kept.
///
/// Messages hold codes as plain `i16`.
///
/// ```
/// use kafka_wire::ErrorCode;
///
/// let code = ErrorCode::new(16);
/// assert_eq!(code, ErrorCode::NOT_COORDINATOR);
/// assert!(code.is_retriable());
/// assert_eq!(code.to_string(), "NOT_COORDINATOR (16)");
/// assert_eq!(ErrorCode::new(9999).to_string(), "unknown error code 9999");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ErrorCode(i16);

impl ErrorCode {
    /// The error with this number.
    #[inline]
    pub const fn new(code: i16) -> Self {
        Self(code)
    }

    /// Its number.
    #[inline]
    pub const fn code(self) -> i16 {
        self.0
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{name} ({})", self.0),
            None => write!(f, "unknown error code {}", self.0),
        }
    }
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for ErrorCode {}
