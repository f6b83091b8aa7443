//! Frames that Java's own classes wrote, one for each API, direction and version.

use std::collections::BTreeSet;

use kafka_wire::messages::{AnyRequest, AnyResponse, MetadataRequest};
use kafka_wire::{
    ApiKey, DecodeError, DecodeErrorKind, Message, RequestHeader, ResponseHeader, fuzzing,
};

use crate::hex;

pub struct Vector {
    pub is_request: bool,
    pub key: ApiKey,
    pub version: i16,
    pub frame: Vec<u8>,
}

pub fn vectors() -> impl Iterator<Item = Vector> {
    include_str!("java_vectors.txt").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let words: Vec<_> = line.split(' ').collect();
        Vector {
            is_request: words[0] == "request",
            key: ApiKey::new(words[1].parse().unwrap()),
            version: words[2].parse().unwrap(),
            frame: hex(words[3]),
        }
    })
}

impl Vector {
    /// Reads a frame and writes it back, with its size in front. The body is also written field by
    /// field, and must come out as it went in.
    pub fn round_trip(&self, frame: &[u8]) -> Result<Vec<u8>, DecodeError> {
        let (key, version, mut written) = (self.key, self.version, Vec::new());
        if self.is_request {
            let (header, body) = RequestHeader::decode(frame)?;
            assert_eq!((header.api_key(), header.api_version()), (key, version));
            let request = AnyRequest::decode(body, key, version)?;
            assert_eq!(
                fuzzing::rewrite(&request, version).unwrap(),
                body,
                "v{version} {request:?}"
            );
            request.encode_frame_to_vec(&header, &mut written).unwrap();
        } else {
            let (header, body) = ResponseHeader::decode(frame, key, version)?;
            let response = AnyResponse::decode(body, key, version)?;
            assert_eq!(
                fuzzing::rewrite(&response, version).unwrap(),
                body,
                "v{version} {response:?}"
            );
            response.encode_frame_to_vec(version, &header, &mut written).unwrap();
        }
        Ok(written)
    }
}

#[test]
fn there_is_a_vector_for_every_api_version_and_direction() {
    let present: BTreeSet<_> = vectors().map(|it| (it.key, it.version, it.is_request)).collect();
    let mut wanted = BTreeSet::new();
    for &key in ApiKey::ALL {
        let versions = key.versions().unwrap();
        for version in versions.min()..=versions.max() {
            wanted.extend([(key, version, true), (key, version, false)]);
        }
    }
    assert_eq!(present, wanted);
}

#[test]
fn each_is_written_back_byte_for_byte() {
    for vector in vectors() {
        let written = vector.round_trip(&vector.frame).unwrap();
        assert_eq!(written[..4], (vector.frame.len() as u32).to_be_bytes());
        assert_eq!(written[4..], vector.frame, "{} v{}", vector.key, vector.version);
    }
}

#[test]
fn each_is_refused_when_cut_at_any_byte() {
    for vector in vectors() {
        for end in 0..vector.frame.len() {
            let error = vector.round_trip(&vector.frame[..end]).unwrap_err();
            assert_eq!(error.kind(), DecodeErrorKind::Truncated, "{error}");
            assert!(error.position() <= end, "{error}");
        }
    }
}

#[test]
fn a_response_with_a_byte_too_many_is_refused() {
    for vector in vectors().filter(|vector| !vector.is_request) {
        let error = vector.round_trip(&[&vector.frame[..], &[0]].concat()).unwrap_err();
        assert_eq!(error.kind(), DecodeErrorKind::TrailingBytes, "{error}");
    }
}

#[test]
fn bytes_after_a_request_are_ignored() {
    for vector in vectors().filter(|vector| vector.is_request) {
        let (longer, mut written) = ([&vector.frame[..], &[1, 0, 0]].concat(), Vec::new());
        let (header, body) = RequestHeader::decode(&longer).unwrap();
        let request = AnyRequest::decode(body, vector.key, vector.version).unwrap();
        request.encode_frame_to_vec(&header, &mut written).unwrap();
        assert_eq!(written[4..], vector.frame, "{} v{}", vector.key, vector.version);
    }
}

#[test]
fn librdkafkas_request_for_all_topics_is_read_as_kafka_reads_it() {
    let body = hex("00 00 00 00 01 00 00");
    let all = MetadataRequest::new().with_topics(None).with_allow_auto_topic_creation(false);
    assert_eq!(MetadataRequest::decode(&body, 13), Ok(all));
    assert_eq!(AnyRequest::decode(&body, ApiKey::METADATA, 13), Ok(AnyRequest::Metadata(all)));
}
