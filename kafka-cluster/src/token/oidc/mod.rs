//! The token providers that properties can ask for: an identity provider's endpoint, and a file.
//!
//! No error here holds a secret, a token, or a part of a URL other than its host.

mod endpoint;

use std::{
    format,
    fs::File,
    io::{self, Read},
    path::PathBuf,
    string::String,
    time::{Duration, SystemTime},
    vec::Vec,
};

use base64ct::{Base64UrlUnpadded, Encoding};
use miniserde::json::{self, Object, Value};

pub(crate) use self::endpoint::{Endpoint, parse_url};
use super::{Token, TokenProvider};

/// The most that is read of a reply or a token's file. Brokers take no login above 512 KiB by default.
const MOST_BYTES: u64 = 1 << 20;

/// Reads a JWT from a file, anew each time.
pub(crate) fn file_provider(path: PathBuf) -> TokenProvider {
    TokenProvider::new(move || {
        let unusable = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
        let bytes = File::open(&path).and_then(read_bounded).map_err(|error| unusable(&error))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let token = text.trim();
        let lifetime = jwt_lifetime(token).ok_or_else(|| unusable(&"it holds no JWT with exp"))?;
        Ok(Token::new(token.into(), lifetime))
    })
}

fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MOST_BYTES => Ok(bytes),
        _ => Err(io::Error::other("it is larger than 1 MiB")),
    }
}

/// The time until a JWT's `exp`, by the system's clock. Its signature is for the broker to check.
fn jwt_lifetime(token: &str) -> Option<Duration> {
    let claims = Base64UrlUnpadded::decode_vec(token.split('.').nth(1)?.trim_end_matches('='));
    let expiry = seconds(object(&claims.ok()?)?.get("exp")?)?;
    Some(expiry.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}

fn object(bytes: &[u8]) -> Option<Object> {
    json::from_str(str::from_utf8(bytes).ok()?).ok()
}

/// Some identity providers put numbers in quotes.
fn seconds(value: &Value) -> Option<Duration> {
    let seconds: f64 = match value {
        Value::Number(number) => format!("{number}").parse().ok()?,
        Value::String(text) => text.parse().ok()?,
        _ => return None,
    };
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

fn text<'a>(object: &'a Object, name: &str) -> Option<&'a String> {
    match object.get(name)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}
