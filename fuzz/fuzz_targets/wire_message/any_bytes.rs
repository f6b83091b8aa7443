//! Any bytes as a request or a response. What is accepted can be walked, printed and written back.

use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::{ApiKey, RequestHeader, ResponseHeader, fuzzing};

macro_rules! exercise {
    ($any:ident, $body:expr, $key:expr, $version:expr, $other:expr) => {{
        let (key, version, other) = ($key, $version, $other);
        let message = match $any::decode($body, key, version) {
            Ok(message) => message,
            Err(error) => return assert!(error.position() <= $body.len(), "{error}"),
        };
        let written = fuzzing::rewrite(&message, version).expect("what was read can be written");
        let again = $any::decode(&written, key, version).expect("what was written can be read");
        // As text, because a float may be NaN.
        assert_eq!(format!("{message:?}"), format!("{again:?}"));
        assert_eq!(fuzzing::rewrite(&again, version).as_ref(), Ok(&written));
        match fuzzing::rewrite(&message, other) {
            Ok(bytes) => drop($any::decode(&bytes, key, other).expect("it is valid transcoded")),
            Err(error) => assert!(error.is_incompatibility(), "{error}"),
        }
    }};
}

/// `other` is a version to transcode to.
pub fn request(frame: &[u8], other: i16) {
    let Ok((header, body)) = RequestHeader::decode(frame) else { return };
    exercise!(AnyRequest, body, header.api_key(), header.api_version(), other);
}

pub fn response(frame: &[u8], key: ApiKey, version: i16, other: i16) {
    let Ok((_, body)) = ResponseHeader::decode(frame, key, version) else { return };
    exercise!(AnyResponse, body, key, version, other);
}
