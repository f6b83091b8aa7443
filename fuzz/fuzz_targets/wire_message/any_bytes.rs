//! Any bytes as a request or a response. What is accepted can be walked, printed, written back and
//! passed on at another version. What is not gets an error that says where.

use kafka_fuzz::{check_debug, check_text};
use kafka_wire::inspect::{Field, Inspect};
use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::{
    ApiKey, DecodeError, EncodeError, Json, Owned, RequestHeader, ResponseHeader, fuzzing,
};

/// Gives the message, or returns.
macro_rules! exercise {
    ($any:ident, $body:expr, $key:expr, $version:expr, $other:expr) => {{
        let (key, version, other) = ($key, $version, $other);
        let message = match $any::decode($body, key, version) {
            Ok(message) => message,
            Err(error) => {
                let is_known = key.versions().is_some_and(|known| known.contains(version));
                assert_eq!((error.is_incompatibility(), error.version()), (!is_known, version));
                return check_unreadable(error, $body);
            }
        };
        let written = fuzzing::rewrite(&message, version).expect("what was read can be written");
        let again = $any::decode(&written, key, version).expect("what was written can be read");
        // As text, because a float may be NaN.
        let text = check_debug(&message);
        assert_eq!(text, format!("{again:?}"));
        message.for_each_field(&mut |field, _| assert!(text.contains(field.name()), "{field}"));
        assert_eq!(fuzzing::rewrite(&again, version).as_ref(), Ok(&written));
        let json = serde_json::to_string(&Json::new(&message, version).with_bytes()).unwrap();
        assert!(serde_json::from_str::<serde_json::Value>(&json).unwrap().is_object());
        let mut owned = Owned::new(&message, version).expect("what was read can be owned");
        owned.edit(|message, keep| keep(message)).expect("and be kept again");
        assert_eq!(format!("{owned:?}"), text);
        match fuzzing::rewrite(&message, other) {
            Ok(bytes) => drop($any::decode(&bytes, key, other).expect("it is valid transcoded")),
            Err(error) => check_incompatible(error, other),
        }
        message
    }};
}

/// `other` is a version to transcode to.
pub fn request(frame: &[u8], other: i16) {
    let (header, body) = match RequestHeader::decode(frame) {
        Ok(parts) => parts,
        Err(error) => return check_unreadable(error, frame),
    };
    let key = header.api_key();
    check_text(&key);
    let request = exercise!(AnyRequest, body, key, header.api_version(), other);
    crate::tenants::request(&header, request);

    let (sent, mut frame) = (header.with_api_version(other).with_correlation_id(7), Vec::new());
    if let Err(error) = request.encode_frame_to_vec(&sent, &mut frame) {
        return assert!(error.is_incompatibility() && frame.is_empty(), "{error}");
    }
    let (received, body) = RequestHeader::decode(&frame[4..]).unwrap();
    // The oldest header has no client id.
    let expected = RequestHeader::new(key, other, 7).with_client_id(received.client_id());
    assert_eq!(received, expected.with_unknown_tags(header.unknown_tags()));
    assert!(received.client_id() == header.client_id() || key == ApiKey::CONTROLLED_SHUTDOWN);
    AnyRequest::decode(body, key, other).expect("it is valid as a proxy passes it on");
}

pub fn response(frame: &[u8], key: ApiKey, version: i16, other: i16) {
    let (header, body) = match ResponseHeader::decode(frame, key, version) {
        Ok(parts) => parts,
        Err(error) => return check_unreadable(error, frame),
    };
    assert_eq!(header.correlation_id().to_be_bytes(), frame[..4]);
    let response = exercise!(AnyResponse, body, key, version, other);
    crate::tenants::response(version, &header, response);

    let (sent, mut frame) = (header.with_correlation_id(7), Vec::new());
    if let Err(error) = response.encode_frame_to_vec(other, &sent, &mut frame) {
        return assert!(error.is_incompatibility() && frame.is_empty(), "{error}");
    }
    let (received, body) = ResponseHeader::decode(&frame[4..], key, other).unwrap();
    assert_eq!(received, ResponseHeader::new(7).with_unknown_tags(header.unknown_tags()));
    AnyResponse::decode(body, key, other).expect("it is valid as a proxy passes it on");
}

fn check_unreadable(error: DecodeError, bytes: &[u8]) {
    assert!(error.position() <= bytes.len(), "{:?}", error.kind());
    names_the_place(&check_text(&error), error.message(), error.field());
}

fn check_incompatible(error: EncodeError, version: i16) {
    assert!(error.is_incompatibility() && error.version() == version, "{error}");
    names_the_place(&check_text(&error), error.message(), error.field());
}

fn names_the_place(text: &str, message: &str, field: Option<&Field>) {
    assert!(text.contains(message) && field.is_none_or(|it| text.contains(it.name())), "{text}");
}
