//! Reading values, for a client that has keys of its own.

use std::time::Duration;

/// A value, or what its text should have been.
pub type Parsed<T> = Result<T, &'static str>;

/// A whole number.
pub fn count(value: &str) -> Parsed<u32> {
    value.parse().map_err(|_| "a whole number from 0 to 4294967295")
}

/// librdkafka's `receive.message.max.bytes`.
pub fn reply_limit(value: &str) -> Parsed<usize> {
    value.parse().ok().filter(|bytes| *bytes >= 1000).ok_or("a whole number of bytes from 1000")
}

/// A time in milliseconds.
pub fn millis(value: &str) -> Parsed<Duration> {
    value.parse().map(Duration::from_millis).map_err(|_| "a whole number of milliseconds")
}

/// `true` or `false`, or librdkafka's `1` or `0`.
pub fn flag(value: &str) -> Parsed<bool> {
    choice(value, &[("true", true), ("false", false), ("1", true), ("0", false)])
        .ok_or("true or false")
}

/// The choice of this name, in any letter case.
pub fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).map(|&(_, choice)| choice)
}

/// Any text.
pub fn text(value: &str) -> Parsed<&str> {
    Ok(value)
}
