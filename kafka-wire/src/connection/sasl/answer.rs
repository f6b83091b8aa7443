//! The reply to SaslAuthenticate, as Kafka and the services that imitate it send it.

use crate::codec::read::{self, Parsed};
use crate::messages::SaslAuthenticateResponse;
use crate::{DecodeError, Message};

pub(in crate::connection) struct SaslAnswer<'a> {
    pub error_code: i16,
    pub error_message: Option<&'a str>,
    pub auth_bytes: &'a [u8],
    pub session_lifetime_ms: i64,
}

impl<'a> SaslAnswer<'a> {
    pub fn decode(body: &'a [u8], version: i16) -> Result<Self, DecodeError> {
        match SaslAuthenticateResponse::decode_prefix(body, version) {
            Ok((response, _)) => Ok(Self {
                error_code: response.error_code(),
                error_message: response.error_message(),
                auth_bytes: response.auth_bytes(),
                session_lifetime_ms: response.session_lifetime_ms(),
            }),
            Err(error) => Self::with_null_bytes(body, version).ok_or(error),
        }
    }

    /// The schema does not allow `auth_bytes` to be null, but some services send that for "none".
    fn with_null_bytes(body: &'a [u8], version: i16) -> Option<Self> {
        let is_flexible = SaslAuthenticateResponse::is_flexible(version);
        let (rest, error_code) = read::i16(body).ok()?;
        let (rest, len) = match is_flexible {
            true => compact_len(rest).ok()?,
            false => read::i16(rest).map(|(rest, len)| (rest, i64::from(len))).ok()?,
        };
        let (message, rest) = rest.split_at_checked(len.max(0).try_into().ok()?)?;
        let rest = rest.strip_prefix(if is_flexible { &[0][..] } else { &[0xff; 4] })?;
        Some(Self {
            error_code,
            error_message: str::from_utf8(message).ok().filter(|_| len >= 0),
            auth_bytes: &[],
            session_lifetime_ms: if version > 0 {
                i64::from_be_bytes(*rest.first_chunk()?)
            } else {
                0
            },
        })
    }
}

/// It is -1 for null.
fn compact_len(input: &[u8]) -> Parsed<'_, i64> {
    read::uvarint(input).map(|(rest, len)| (rest, i64::from(len) - 1))
}
