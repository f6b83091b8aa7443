//! Sizes, headers, API keys and error codes.

use kafka_wire::messages::*;
use kafka_wire::{ApiKey, ErrorCode, Request, RequestHeader, Response, ResponseHeader};

use crate::hex;

fn request<'a>(message: impl Request<'a>, version: i16) -> Vec<u8> {
    let mut frame = Vec::new();
    message.encode_frame_to_vec(version, 7, Some("c"), &mut frame).unwrap();
    frame
}

fn response<'a>(message: impl Response<'a>, version: i16) -> Vec<u8> {
    let mut frame = Vec::new();
    message.encode_frame_to_vec(version, 7, &mut frame).unwrap();
    frame
}

#[test]
fn a_flexible_request_keeps_a_plain_client_id_and_adds_tags() {
    assert_eq!(request(ListGroupsRequest::new(), 2), hex("0000000b 0010 0002 00000007 000163"));
    assert_eq!(
        request(ListGroupsRequest::new(), 3),
        hex("0000000d 0010 0003 00000007 000163 00 00")
    );
}

#[test]
fn the_first_controlled_shutdown_has_no_client_id() {
    let frame = request(ControlledShutdownRequest::new(), 0);
    assert_eq!(frame, hex("0000000c 0007 0000 00000007 00000000"));
}

#[test]
fn only_api_versions_answers_a_flexible_request_with_a_plain_header() {
    assert_eq!(response(HeartbeatResponse::new(), 4), hex("0000000c 00000007 00 00000000 0000 00"));
    let frame = response(ApiVersionsResponse::new(), 3);
    assert_eq!(frame, hex("0000000c 00000007 0000 01 00000000 00"));
    let (header, body) = ResponseHeader::decode(&frame[4..], ApiKey::API_VERSIONS, 3).unwrap();
    assert_eq!((header.correlation_id(), body), (7, &frame[8..]));
}

#[test]
fn the_header_of_an_api_from_the_future_can_be_read() {
    let frame = hex("03e8 0005 00000007 ffff 00 abcd");
    let (header, body) = RequestHeader::decode(&frame).unwrap();
    assert_eq!((header, body), (RequestHeader::new(ApiKey::new(1000), 5, 7), &[0xab, 0xcd][..]));
    assert_eq!(header.api_key().to_string(), "API 1000");
}

#[test]
fn frames_are_appended() {
    let mut buffer = request(ListGroupsRequest::new(), 2);
    let size = ListGroupsRequest::new().encode_frame_to_vec(2, 7, Some("c"), &mut buffer).unwrap();
    assert_eq!(buffer[..size], buffer[size..]);
}

#[test]
fn error_codes_have_names_and_say_whether_to_retry() {
    let facts = |code| (ErrorCode::new(code).name(), ErrorCode::new(code).is_retriable());
    assert_eq!(facts(-1), (Some("UNKNOWN_SERVER_ERROR"), false));
    assert_eq!(facts(0), (Some("NONE"), false));
    assert_eq!(facts(6), (Some("NOT_LEADER_OR_FOLLOWER"), true));
    assert_eq!(facts(82), (Some("FENCED_INSTANCE_ID"), false));
    assert_eq!((facts(9999), ErrorCode::new(9999).code()), ((None, false), 9999));
}
