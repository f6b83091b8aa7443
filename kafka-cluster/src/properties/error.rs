//! Why properties were refused.

use std::{fmt, string::String};

/// A property is unknown, missing, or has a value that it cannot take.
#[derive(Clone, PartialEq, Eq)]
pub struct PropertyError {
    line: Option<usize>,
    key: String,
    cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cause {
    /// With a real key that is much like it.
    Unknown(Option<&'static str>),
    Invalid {
        value: String,
        expected: &'static str,
    },
    /// With the reason, which never quotes a secret.
    Unusable(String),
    Missing,
    BadEscape,
    NotUnicode,
}

impl PropertyError {
    /// A key has a value that is not what is `expected`. The message quotes the value.
    pub fn invalid(key: &str, value: &str, expected: &'static str) -> Self {
        Self::new(key, Cause::Invalid { value: value.into(), expected })
    }

    /// A key cannot be honoured, for this reason.
    pub fn unusable(key: &str, reason: &str) -> Self {
        Self::new(key, Cause::Unusable(reason.into()))
    }

    pub(super) fn new(key: &str, cause: Cause) -> Self {
        Self { line: None, key: key.into(), cause }
    }

    pub(super) fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// The key, as it was written.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The line of the file, from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for PropertyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        let key = self.key.escape_debug();
        match &self.cause {
            Cause::Unknown(Some(nearest)) => {
                write!(f, "unknown property \"{key}\"; did you mean {nearest}?")
            }
            Cause::Unknown(None) if is_dotted_name(&self.key) => {
                write!(f, "unknown property \"{key}\"")
            }
            // It may be the rest of a private key or a token.
            Cause::Unknown(None) => f.write_str(
                "unknown property; to continue a value, end the line before with a backslash",
            ),
            Cause::Invalid { value, expected } => {
                write!(f, "{key} is {value:?}, and must be {expected}")
            }
            Cause::Unusable(reason) => write!(f, "{key}: {reason}"),
            Cause::Missing => write!(f, "{key} must be set"),
            Cause::NotUnicode => f.write_str(
                "the text is not UTF-8; save the file as UTF-8, or write characters as \\uXXXX",
            ),
            Cause::BadEscape => {
                f.write_str("\\u needs four hexadecimal digits; write a backslash as \\\\")
            }
        }
    }
}

/// The same words, since this is what `main` and `unwrap` print.
impl fmt::Debug for PropertyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for PropertyError {}

fn is_dotted_name(key: &str) -> bool {
    key.contains('.')
        && key.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'))
}
