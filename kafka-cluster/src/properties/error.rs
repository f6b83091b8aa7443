//! Why properties were refused.

use std::{fmt, format, string::String};

/// The most bytes that a file, a deserialized map or a single value may have.
pub const MAX_BYTES: usize = 1 << 20;

/// So many bytes of a value are quoted at most.
const LONGEST_QUOTE: usize = 60;

/// A property is unknown, missing, or has a value that it cannot take.
#[derive(Clone, PartialEq, Eq)]
pub struct PropertyError {
    origin: Origin,
    key: String,
    cause: Cause,
}

/// Where a property was written.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Origin {
    Code,
    Line(usize),
    Variable(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cause {
    /// With a real key that is much like it.
    Unknown(Option<&'static str>),
    /// What was written starts with the error's key, and the rest may be its value.
    RunsOn,
    /// What was written is no key, and may be part of a secret.
    Stray,
    Invalid {
        /// The value as it is shown.
        shown: String,
        expected: &'static str,
        hint: Option<&'static str>,
    },
    /// With the reason, which never quotes a secret.
    Unusable(String),
    Missing,
    BadEscape,
    EitherSyntax,
    LastBackslash,
    NotUnicode,
    TooLarge,
}

impl PropertyError {
    /// A key has a value that is not what is `expected`. The message quotes the start of the value.
    pub fn invalid(key: &str, value: &str, expected: &'static str) -> Self {
        Self::new(key, Cause::Invalid { shown: start_of(value), expected, hint: hint(value) })
    }

    /// A key cannot be honoured, for this reason.
    pub fn unusable(key: &str, reason: &str) -> Self {
        Self::new(key, Cause::Unusable(reason.into()))
    }

    pub(super) fn new(key: &str, cause: Cause) -> Self {
        Self { origin: Origin::Code, key: key.into(), cause }
    }

    pub(super) fn on_line(self, line: usize) -> Self {
        self.at(Origin::Line(line))
    }

    pub(super) fn at(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub(super) fn is_stray(&self) -> bool {
        self.cause == Cause::Stray
    }

    /// Shows none of the `secrets`, nor the value if it `is_provided`.
    pub(super) fn without<'a>(
        mut self,
        is_provided: bool,
        secrets: impl Iterator<Item = &'a str>,
    ) -> Self {
        match &mut self.cause {
            Cause::Invalid { shown, .. } if is_provided => *shown = "what its provider gave".into(),
            Cause::Unusable(reason) => secrets.for_each(|secret| blank_out(reason, secret)),
            _ => {}
        }
        self
    }

    /// The key, as it was written. It is empty if the fault is not one key's, or if what was written
    /// may be part of a secret.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The line of the file, from 1.
    pub fn line(&self) -> Option<usize> {
        if let Origin::Line(line) = self.origin { Some(line) } else { None }
    }
}

/// The start of a value, in quotes. A line break that was lost puts the next property in the value, so
/// the quote ends before anything that could be that property's value.
pub(super) fn start_of(value: &str) -> String {
    let start = &value[..value.floor_char_boundary(LONGEST_QUOTE)];
    let ends = |&(index, c): &(usize, char)| {
        c == '=' || ((c == ':' || c.is_whitespace()) && start[..index].contains('.'))
    };
    let start = start.char_indices().find(ends).map_or(start, |(index, _)| &start[..index]);
    format!("{start:?}{}", if start.len() < value.len() { "..." } else { "" })
}

/// Names a habit from other formats, which neither Java nor librdkafka follows, if a value shows one.
pub(super) fn hint(value: &str) -> Option<&'static str> {
    if value.starts_with(['"', '\'', '“', '‘']) {
        Some("quotes are part of a value, so remove them")
    } else if value.split_whitespace().skip(1).any(|word| word.starts_with(['#', ';'])) {
        Some("a comment needs a line of its own")
    } else {
        None
    }
}

/// A reason may quote a value as it is, with escapes, or cut short.
fn blank_out(reason: &mut String, secret: &str) {
    let escaped = format!("{secret:?}");
    for form in [secret, &escaped[1..escaped.len() - 1]] {
        let start = &form[..form.floor_char_boundary(8)];
        // Shorter text is also part of ordinary words, so it counts only in quotes.
        if form.len() < 5 {
            *reason = reason.replace(&format!("\"{form}\""), "\"...\"");
            continue;
        }
        let (mut kept, mut rest) = (String::new(), reason.as_str());
        while let Some(index) = rest.find(start) {
            let same = rest[index..].chars().zip(form.chars()).take_while(|(a, b)| a == b);
            kept.extend([&rest[..index], "..."]);
            rest = &rest[index + same.map(|(c, _)| c.len_utf8()).sum::<usize>()..];
        }
        *reason = kept + rest;
    }
}

const STATE_THE_SYNTAX: &str = "add the line \"# syntax=librdkafka\" to keep every backslash, or \
    \"# syntax=java\" and write each that is to be kept as \\\\";

impl fmt::Display for PropertyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Code => {}
            Origin::Line(line) => write!(f, "line {line}: ")?,
            Origin::Variable(name) => write!(f, "{}: ", name.escape_debug())?,
        }
        let key = self.key.escape_debug();
        let about_key = if self.key.is_empty() { String::new() } else { format!("{key}: ") };
        match &self.cause {
            Cause::Unknown(Some(nearest)) => {
                write!(f, "unknown property \"{key}\"; did you mean {nearest}?")
            }
            Cause::Unknown(None) => write!(f, "unknown property \"{key}\""),
            Cause::RunsOn => write!(
                f,
                "unknown property that starts with \"{key}\"; put = between a key and its value"
            ),
            Cause::Stray => f.write_str(
                "this is not a property, and is not shown in case it is part of a secret; write \
                 key=value, start a comment with #, and to continue a value, end the line before \
                 with a backslash",
            ),
            Cause::Invalid { shown, expected, hint } => {
                write!(f, "{key} is {shown}, and must be {expected}")?;
                hint.map_or(Ok(()), |hint| write!(f, "; {hint}"))
            }
            Cause::Unusable(reason) => write!(f, "{key}: {reason}"),
            Cause::Missing => write!(f, "{key} must be set"),
            Cause::NotUnicode if matches!(self.origin, Origin::Variable(_)) => {
                f.write_str("the value is not UTF-8")
            }
            Cause::NotUnicode => f.write_str(
                "the text is not UTF-8; save the file as UTF-8, or write characters as \\uXXXX",
            ),
            Cause::BadEscape => {
                f.write_str("\\u needs four hexadecimal digits; write a backslash as \\\\")
            }
            Cause::EitherSyntax => write!(
                f,
                "{about_key}Java would read a backslash here as an escape, and librdkafka would \
                 keep it; {STATE_THE_SYNTAX}"
            ),
            Cause::LastBackslash => write!(
                f,
                "{about_key}a line ends with a backslash, so Java would add the next line to the \
                 value, and librdkafka would not; remove it, or {STATE_THE_SYNTAX}"
            ),
            Cause::TooLarge => {
                write!(f, "{about_key}a file or value may have at most {MAX_BYTES} bytes")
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
