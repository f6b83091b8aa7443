//! Every `Arbitrary` frame is valid and is written back as it was, by each way of writing.

use arbitrary::{Arbitrary, Unstructured};
use kafka_wire::fuzzing::{RequestFrame, ResponseFrame};
use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::{EncodeError, RequestHeader, ResponseHeader};

pub fn run(input: &[u8]) {
    let source = &mut Unstructured::new(input);
    let (is_request, cut): (bool, u16) = source.arbitrary().unwrap();
    if is_request {
        let frame = RequestFrame::arbitrary(source).expect("any input gives a frame");
        let owners = [frame.bytes().to_vec().into()];
        let (header, body) = RequestHeader::decode(after_size(&owners)).unwrap();
        let request = AnyRequest::decode(body, frame.key(), frame.version()).unwrap();
        check(frame.bytes(), cut, |buffer| request.encode_frame(&header, buffer));
        assert_eq!(request.encode_frame_shared(&header, &owners).unwrap().concat(), frame.bytes());
    } else {
        let frame = ResponseFrame::arbitrary(source).expect("any input gives a frame");
        let (key, version, owners) =
            (frame.key(), frame.version(), [frame.bytes().to_vec().into()]);
        let (header, body) = ResponseHeader::decode(after_size(&owners), key, version).unwrap();
        let response = AnyResponse::decode(body, key, version).unwrap();
        check(frame.bytes(), cut, |buffer| response.encode_frame(version, &header, buffer));
        let chunks = response.encode_frame_shared(version, &header, &owners).unwrap();
        assert_eq!(chunks.concat(), frame.bytes());
    }
}

fn after_size([frame]: &[bytes::Bytes; 1]) -> &[u8] {
    &frame[4..]
}

fn check(frame: &[u8], cut: u16, encode: impl Fn(&mut [u8]) -> Result<usize, EncodeError>) {
    let mut buffer = vec![0; frame.len()];
    let too_small = &mut buffer[..usize::from(cut) % frame.len()];
    assert_eq!(encode(too_small).unwrap_err().needed(), Some(frame.len()));
    assert_eq!(encode(&mut buffer), Ok(frame.len()));
    assert_eq!(buffer, frame);
}
