//! Reading tokens and replies, within a limit.

use std::{
    format,
    io::{self, Read},
    string::String,
    time::{Duration, SystemTime},
    vec::Vec,
};

use base64ct::{Base64UrlUnpadded, Encoding};
use miniserde::json::{self, Object, Value};

/// The most that is read of a reply or a token's file. Brokers take no login above 512 KiB by default.
const MOST_BYTES: u64 = 1 << 20;

pub(super) fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MOST_BYTES => Ok(bytes),
        _ => Err(io::Error::other("it is larger than 1 MiB")),
    }
}

/// The time until a JWT's `exp`, by the system's clock. Its signature is for the broker to check.
pub(super) fn jwt_lifetime(token: &str) -> Option<Duration> {
    let claims = Base64UrlUnpadded::decode_vec(token.split('.').nth(1)?.trim_end_matches('='));
    let expiry = seconds(object(&claims.ok()?)?.get("exp")?)?;
    Some(expiry.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}

pub(super) fn object(bytes: &[u8]) -> Option<Object> {
    json::from_str(str::from_utf8(bytes).ok()?).ok()
}

/// Some identity providers put numbers in quotes.
pub(super) fn seconds(value: &Value) -> Option<Duration> {
    let seconds: f64 = match value {
        Value::Number(number) => format!("{number}").parse().ok()?,
        Value::String(text) => text.parse().ok()?,
        _ => return None,
    };
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

pub(super) fn text<'a>(object: &'a Object, name: &str) -> Option<&'a String> {
    match object.get(name)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}
