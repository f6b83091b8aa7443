//! Why certificates or keys cannot be used. No error shows a password or a key.

use std::{fmt, format, string::String};

/// Certificates or a key cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsError {
    pub(crate) part: Option<Part>,
    pub(crate) fault: Fault,
    message: String,
}

/// What was being read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Authorities,
    Certificate,
    Key,
}

/// Which setting of that part is to be put right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Content,
    StorePassword,
    KeyPassword,
}

impl TlsError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { part: None, fault: Fault::Content, message: message.into() }
    }

    /// `password` does not open the store or the key.
    pub(super) fn locked(fault: Fault, password: Option<&str>) -> Self {
        let message = match (fault, password) {
            (Fault::KeyPassword, Some(_)) => "the password of its key is wrong",
            (Fault::KeyPassword, None) => "its key is encrypted, and no password is set",
            (_, Some(_)) => "the password is wrong, or the store has been damaged",
            (_, None) => "it is encrypted, and no password is set",
        };
        Self { fault, ..Self::new(message) }
    }

    pub(super) fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub(super) fn in_part(self, part: Part) -> Self {
        Self { part: Some(part), ..self }
    }
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for TlsError {}
